import numpy as np
import pandas as pd
import pytest
from ferrofit import KernelNB
from helpers import X4, Y4, blobs, column
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

#: Each kernel's reach in bandwidths, and its density on [-1, 1].
COMPACT = {
    "epanechnikov": (5**0.5, lambda u: 0.75 * (1 - u * u)),
    "triangular": (6**0.5, lambda u: 1 - abs(u)),
    "uniform": (3**0.5, lambda u: 0.5 + 0 * u),
}
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "ties": lambda rng, n: rng.poisson(3, n).astype(float),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.7),
    "gaps": lambda rng, n: rng.normal(size=n) + rng.choice([0, 12, 1e4], n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "dense edges": lambda rng, n: rng.random(n),
    "log-normal": lambda rng, n: rng.lognormal(0, 3, n),
}


def exact_log_density(values, queries, bandwidth, weights=None):
    weights = np.ones(len(values)) if weights is None else weights
    exponents = -0.5 * ((queries[:, None] - values) / bandwidth) ** 2 + np.log(weights)
    return logsumexp(exponents, axis=1) - np.log(weights.sum() * bandwidth * np.sqrt(2 * np.pi))


def one_class(values, weights=None, **params):
    return KernelNB(**params).fit(column(values), np.zeros(len(values)), weights)


def log_densities(model, queries):
    """Both routes to a single feature's log density."""
    joint = model.predict_joint_log_proba(column(queries))[:, 0]
    return joint, model.feature_log_likelihood(column(queries))[:, 0, 0]


@settings(max_examples=250)
@given(
    shape=st.sampled_from(list(SHAPES)),
    size=st.sampled_from([1, 7, 100, 700, 6000]),
    bandwidth=st.sampled_from([1e-7, 1e-4, 0.003, 0.05, 0.3, 2.0, 1e5]),
    offset=st.sampled_from([0.0, 1e6, -1e12]),
    unit=st.sampled_from([1.0, 1e-100, 1e100]),
    weighted=st.booleans(),
    rtol=st.sampled_from([1e-9, 1e-9, 1e-4, 1e-12, 0.0]),
    seed=st.integers(0, 999),
)
def test_log_density_is_within_its_bound(
    shape, size, bandwidth, offset, unit, weighted, rtol, seed
):
    rng = np.random.default_rng(seed)
    values, bandwidth = (SHAPES[shape](rng, size) + offset) * unit, bandwidth * unit
    weights = rng.lognormal(0, 6, size) if weighted else None
    beyond = bandwidth * np.r_[np.linspace(0, 12, 25), np.logspace(1, 18, 18)]
    queries = np.r_[
        rng.choice(values, 60) + bandwidth * rng.normal(0, 4, 60),
        rng.uniform(values.min(), values.max(), 20),
        values.min() - beyond,
        values.max() + beyond,
    ]
    exact = exact_log_density(values, queries, bandwidth, weights)
    for ours in log_densities(one_class(values, weights, bandwidth=bandwidth, rtol=rtol), queries):
        assert np.max(np.abs(ours - exact) / np.maximum(1, np.abs(exact))) <= max(rtol, 1e-12)


@pytest.mark.parametrize("kernel", COMPACT)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bandwidth", [1e-3, 0.1, 30])
@pytest.mark.parametrize("spread", [0, 6])
def test_running_sums_never_cancel_beyond_the_bound(kernel, shape, bandwidth, spread):
    rng, (reach, height) = np.random.default_rng(0), COMPACT[kernel]
    values = np.r_[SHAPES[shape](rng, 3000), -1e200, 1e200]
    weights, queries = rng.lognormal(0, spread, len(values)), rng.choice(values[:-2], 60)
    u = (queries[:, None] - values) / (reach * bandwidth)
    terms = np.where(abs(u) < 1, height(u.clip(-1, 1)), 0)
    exact = np.log(terms @ weights / (weights.sum() * reach * bandwidth))
    model = one_class(values, weights if spread else None, kernel=kernel, bandwidth=bandwidth)
    assert_allclose(log_densities(model, queries)[1], exact, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kernel", COMPACT)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rtol", [1e-9, 0])
def test_compact_kernels_equal_their_definition(kernel, shape, rtol):
    rng = np.random.default_rng(0)
    values, weights = SHAPES[shape](rng, 3000) + 1e6, rng.uniform(0.5, 2, 3000)
    queries = rng.choice(values, 200) + rng.normal(size=200)
    reach, density = 0.3 * COMPACT[kernel][0], COMPACT[kernel][1]
    u = (queries[:, None] - values) / reach
    exact = np.where(abs(u) < 1, density(u), 0) @ weights / (weights.sum() * reach)
    model = one_class(values, weights, bandwidth=0.3, kernel=kernel, rtol=rtol)
    for ours in log_densities(model, queries):
        assert_allclose(np.exp(ours), exact, rtol=1e-9)


@pytest.mark.parametrize("kernel", ["gaussian", *COMPACT])
def test_the_bandwidth_is_the_standard_deviation(kernel):
    grid = np.linspace(-20, 20, 400_001)
    density = np.exp(log_densities(one_class([0], bandwidth=2, kernel=kernel), grid)[0])
    assert_allclose([density.sum() * 1e-4, density @ grid**2 * 1e-4], [1, 4], rtol=1e-4)


def test_far_tails_do_not_underflow():
    likelihoods = KernelNB(bandwidth=1).fit(X4, Y4).feature_log_likelihood([[100]])
    assert_allclose(likelihoods.ravel(), [-4902.112085714, -4514.112085714], atol=1e-8)


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0] * 7 + [4], 0.8397297), ([0, 1, 2, 3, 4], 0.9735846), (np.arange(5) * 1000, 973.5846)],
)
def test_silverman_matches_r(values, expected):
    assert one_class(values).bandwidth_[0, 0] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("rule", "expected", "rtol"),
    [
        ("silverman", [[0.3203112099, 0.3513324787], [0.3916034323, 0.3901066288]], 1e-9),
        ("scott", [[0.3772554250, 0.4137915860], [0.4612218203, 0.4594589183]], 1e-9),
        ("sj", [[0.38648, 0.21059], [0.45059, 0.45109]], 2e-3),
    ],
)
def test_rules_match_r_on_banana(banana, rule, expected, rtol):
    model = KernelNB(bandwidth=rule).fit(banana.X[["Size", "Softness"]], banana.y)
    assert_allclose(model.bandwidth_, expected, rtol=rtol)


@pytest.mark.parametrize("rule", ["silverman", "scott", "sj"])
@pytest.mark.parametrize(("unit", "offset"), [(1e-120, 0), (1e120, 0), (1, 1e6)])
def test_units_change_no_probability(rule, unit, offset):
    X, y = blobs()
    expected = KernelNB(bandwidth=rule).fit(X, y).predict_proba(X)
    X = X * unit + offset
    assert_allclose(KernelNB(bandwidth=rule).fit(X, y).predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("rule", ["silverman", "scott", "sj"])
def test_whole_weights_are_repeats(rule):
    X, y = blobs()
    repeats = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = KernelNB(bandwidth=rule).fit(X, y, repeats)
    repeated = KernelNB(bandwidth=rule).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_allclose(weighted.bandwidth_, repeated.bandwidth_, rtol=1e-9)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-8)


def test_weights_that_sum_to_one_keep_the_sample_size():
    X, y = blobs()
    weighted = KernelNB().fit(X, y, np.full(len(y), 1 / len(y)))
    assert_allclose(weighted.bandwidth_, KernelNB().fit(X, y).bandwidth_, rtol=1e-9)


@pytest.mark.parametrize("constant", [[3, 3, 3], [3]])
def test_a_constant_class_borrows_its_bandwidth(constant):
    values = np.array([*constant, 0, 1, 5, 9], dtype=float)
    model = KernelNB().fit(column(values), np.arange(len(values)) >= len(constant))
    spread = min(values.std(ddof=1), np.subtract(*np.percentile(values, [75, 25])) / 1.34)
    assert model.bandwidth_[0, 0] == pytest.approx(0.9 * spread * len(values) ** -0.2)


@pytest.mark.parametrize("kernel", ["gaussian", "uniform"])
@pytest.mark.parametrize("query", [7, 9, 1e9, 1e300])
def test_a_feature_constant_everywhere_has_no_effect(kernel, query):
    X, y = blobs(401, 2)
    model = KernelNB(kernel=kernel).fit(np.c_[X, np.full(401, 7)], y)
    expected = KernelNB(kernel=kernel).fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(np.c_[X, np.full(401, query)]), expected, atol=1e-9)


def test_every_spelling_of_the_bandwidth():
    X, y = blobs(features=2, classes=3)
    table = np.arange(1.0, 7).reshape(3, 2)
    deviations = [X[y == k].std(axis=0) for k in range(3)]
    for given_as, expected in [(2, 2), ([1, 2], [1, 2]), (table, table), (np.std, deviations)]:
        model = KernelNB(bandwidth=given_as, adjust=0.5).fit(X, y)
        assert_allclose(model.bandwidth_, 0.5 * np.broadcast_to(expected, (3, 2)))


@pytest.mark.parametrize("bandwidth", [0, -1, np.nan, "normal", [1, 2, 3], [0], lambda values: 0])
def test_bad_bandwidths(bandwidth):
    with pytest.raises(ValueError, match="bandwidth"):
        KernelNB(bandwidth=bandwidth).fit(X4, Y4)


def test_density_does_not_leak_past_a_bound():
    model = one_class(np.linspace(0, 1, 100), bandwidth=0.05, bounds=(0, 1))
    density = np.exp(log_densities(model, [0, 1, -0.01, 1.01])[0])
    assert_allclose(density, [1, 1, 0, 0], atol=0.08)


@pytest.mark.parametrize("bandwidth", [0.002, 0.05, 0.7, 2.9, 50])
@pytest.mark.parametrize("bounds", [(2, 3), (2, None), (None, 3)])
@pytest.mark.parametrize("size", [20, 500])
def test_bounds_sum_every_reflection(bandwidth, bounds, size):
    values, queries = 2 + np.random.default_rng(0).beta(1, 4, size), np.linspace(2, 3, 41)
    mirror = 2 if bounds[0] else 3
    farthest = int(5 * bandwidth) + 2  # Ten bandwidths away, a kernel is below 1e-21.
    shifts = 2.0 * np.arange(-farthest, farthest + 1) if all(bounds) else np.zeros(1)
    images = np.add.outer(np.r_[values, 2 * mirror - values], shifts).ravel()
    exact = exact_log_density(images, queries, bandwidth) + np.log(len(images) / size)
    for ours in log_densities(one_class(values, bandwidth=bandwidth, bounds=bounds), queries):
        assert_allclose(ours, exact, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kernel", COMPACT)
@pytest.mark.parametrize("bandwidth", [0.05, 1.3])
def test_bounded_compact_kernels_integrate_to_one(kernel, bandwidth):
    model = one_class([0, 0.1, 0.95], bandwidth=bandwidth, kernel=kernel, bounds=(0, 1))
    midpoints = (np.arange(50_000) + 0.5) / 50_000
    assert np.exp(log_densities(model, midpoints)[0]).mean() == pytest.approx(1, abs=1e-3)


def test_bounds_by_name_and_their_errors():
    X = pd.DataFrame({"free": X4[:, 0], "age": X4[:, 0]})
    for bounds in ({"age": (0, None)}, {1: (0, np.inf)}, [None, (0, None)]):
        free, age = KernelNB(bounds=bounds).fit(X, Y4).feature_log_likelihood(X[:1])[0, 0]
        assert age - free == pytest.approx(np.log(2))
    for bounds, message in [
        ({"age": (1, 9)}, "column 'age' holds 0, outside"),
        ({"age": (9, 1)}, "low below high"),
        ({"size": (0, 1)}, "refers to 'size'"),
    ]:
        with pytest.raises(ValueError, match=message):
            KernelNB(bounds=bounds).fit(X, Y4)


@pytest.mark.parametrize("kernel", ["gaussian", "uniform"])
def test_min_density_is_a_floor(kernel):
    values, queries = np.random.default_rng(0).normal(size=500), np.linspace(-30, 30, 200)
    plain = log_densities(one_class(values, kernel=kernel), queries)[0]
    for floored in log_densities(one_class(values, kernel=kernel, min_density=0.01), queries):
        assert_allclose(floored, np.maximum(plain, np.log(0.01)), atol=1e-12)


def test_when_every_class_has_zero_density():
    X, y = np.array([[0.0] * 3, [0.0] * 3, [10.0] * 3]), [0, 0, 1]
    model = KernelNB(kernel="uniform", bandwidth=1).fit(X, y)
    queries = [[5, 5, 5], [0, 10, 5], [0, 10, 10], [5, 5, 0]]
    assert_allclose(model.predict_proba(queries), [[2 / 3, 1 / 3]] * 2 + [[0, 1], [1, 0]])
    assert_array_equal(model.predict_joint_log_proba(queries), -np.inf)
