"""Kernel densities of columns that no single bandwidth suits, and of weighted rows."""

import ferrofit
import numpy as np
import pytest
from ferrofit import KernelNB, MixedNB
from ferrofit._parity.references import ReferenceNB
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.metrics import log_loss

SHAPES = {
    "p-values": lambda rng, n: 10 ** (-50 * rng.random(n)),
    "near one": lambda rng, n: 1 - 10 ** (-10 * rng.random(n)),
    "both signs": lambda rng, n: rng.choice([-1, 1], n) * 10 ** (-30 * rng.random(n)),
    "log-normal": lambda rng, n: rng.lognormal(0, 5, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "Zipf": lambda rng, n: rng.zipf(1.5, n).astype(float),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.25),
    "nearly all zero": lambda rng, n: rng.lognormal(0, 2, n) * (rng.random(n) < 0.02),
    "spike and slab": lambda rng, n: rng.normal(size=n) * rng.choice([1e-3, 1e-3, 3], n),
}


def with_noise(shape, rows=2000):
    rng, y = np.random.default_rng(0), np.arange(rows) % 2
    X = rng.normal(size=(rows, 3)) + y[:, np.newaxis] * [1.5, 0.7, 0]
    return np.c_[X, SHAPES[shape](rng, rows)], y


@pytest.mark.parametrize("kind", [KernelNB, MixedNB])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_skewed_column_of_noise_drowns_no_other(kind, shape):
    X, y = with_noise(shape, 6000)
    noisy, clean = (
        kind().fit(own[:1000], y[:1000]).score(own[1000:], y[1000:]) for own in (X, X[:, :3])
    )
    assert noisy > clean - 0.01


@pytest.mark.parametrize("rule", ["silverman", "scott", "sj"])
def test_a_skewed_column_keeps_its_signal(rule):
    y = np.arange(6000) % 2
    X = np.exp(5 * np.random.default_rng(0).normal(2 * y))[:, np.newaxis]
    model = KernelNB(bandwidth=rule).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > stats.norm.cdf(1) - 0.015


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weight", [1, 5])
def test_matches_the_reference(shape, weight):
    X, y = with_noise(shape, 900)
    rows = np.repeat(np.arange(600), 1 + (weight - 1) * (1 + np.arange(600) % 3))
    ours, theirs = (kind().fit(X[rows], y[rows]) for kind in (KernelNB, ReferenceNB))
    assert_allclose(ours.predict_proba(X[600:]), theirs.predict_proba(X[600:]), atol=1e-7)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("bounds", [None, (0, None), (0, 1)])
def test_the_density_integrates_to_one(kernel, bounds):
    values = 10 ** (-40 * np.random.default_rng(0).random((500, 1)))
    model = KernelNB(kernel=kernel, bounds=bounds).fit(values, np.zeros(500))
    side = np.logspace(-50, 30, 40_001)
    grid = np.r_[-side[::-1], side][:, np.newaxis]
    logs = model.predict_joint_log_proba(grid)[:, 0]
    assert_allclose(logs, model.feature_log_likelihood(grid)[:, 0, 0], rtol=1e-8, atol=1e-8)
    assert integrate.trapezoid(np.exp(logs), grid[:, 0]) == pytest.approx(1, abs=1e-3)


def test_units_and_far_cells_do_no_harm():
    X, y = with_noise("log-normal")
    model = KernelNB().fit(X, y)
    for unit in (1e-120, 1e120):
        scaled = KernelNB().fit(X * unit, y)
        assert_allclose(scaled.bandwidth_, unit * model.bandwidth_)
        assert_allclose(scaled.predict_proba(X * unit), model.predict_proba(X), atol=1e-7)
        assert np.isfinite(scaled.predict_proba([[0, 0, 0, 1.7e308], [0, 0, 0, -1.7e308]])).all()


def test_a_given_bandwidth_is_on_the_plain_scale():
    X, y = with_noise("Cauchy", 200)
    logs = KernelNB(bandwidth=2).fit(X, y).feature_log_likelihood([[0, 0, 0, 3]])
    assert np.exp(logs[0, 0, 3]) == pytest.approx(stats.norm.pdf(3, X[y == 0, 3], 2).mean())


def test_the_scale_is_stored_and_checked(tmp_path):
    X, y = with_noise("p-values", 300)
    ferrofit.save(model := KernelNB().fit(X, y), tmp_path / "model")
    assert_allclose(ferrofit.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    model._log_scales = -model._log_scales
    with pytest.raises(ValueError, match="inconsistent"):
        model.predict(X)


@pytest.mark.parametrize("bounds", [None, {3: (-1, 1)}])
def test_onnx_agrees(bounds):
    runtime, onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx")
    pytest.importorskip("ferrofit.onnx")
    X, y = with_noise("both signs", 600)
    model, X[-1, 3] = KernelNB(bounds=bounds).fit(X[:300], y[:300]), np.nan
    graph = onnx.to_onnx(model, X[:1], options={"zipmap": False})
    chances = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})[1]
    assert_allclose(chances, model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("kind", [KernelNB, MixedNB])
@pytest.mark.parametrize("is_whole", [False, True])
def test_survey_weights_do_not_narrow_the_bandwidth(kind, is_whole):
    rng, y = np.random.default_rng(0), np.arange(3000) % 2
    X = rng.normal(size=(3000, 3)) + 0.4 * y[:, np.newaxis]
    weights = rng.uniform(500, 5000, 300).round(0 if is_whole else 3)
    chances = kind().fit(X[:300], y[:300], weights).predict_proba(X[300:])
    assert log_loss(y[300:], chances) < 0.68


def test_fractional_weights_have_no_scale():
    X, y = with_noise("Cauchy", 300)
    weights = np.random.default_rng(0).uniform(1, 9, 300)
    expected = KernelNB().fit(X, y, weights).bandwidth_
    for unit in (1e-9, 1e9):
        assert_allclose(KernelNB().fit(X, y, unit * weights).bandwidth_, expected)


@pytest.mark.parametrize("kind", ["copies", "counts"])
def test_copies_are_one_observation_and_counts_are_many(kind):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    values = rng.normal(size=100).repeat(2) if kind == "counts" else rng.normal(size=200)
    own = values[y == 0].repeat(10 if kind == "counts" else 1)
    silverman = 0.9 * min(own.std(ddof=1), stats.iqr(own) / 1.34) * len(own) ** -0.2
    X = values[:, np.newaxis]
    for model in KernelNB().fit(X, y, 10), KernelNB().fit(X.repeat(10, axis=0), y.repeat(10)):
        assert model.bandwidth_[0, 0] == pytest.approx(silverman)
