import itertools

import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit import LogisticRegression, logistic_summary
from helpers import X4, X8, Y4, Y8, blobs
from numpy.testing import assert_allclose, assert_array_equal
from public_tables import r_answers, table
from scipy import optimize, sparse, special, stats
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits


def summarise(X, y, sample_weight=None, offset=None, **options):
    model = LogisticRegression(firth=True).fit(X, y, sample_weight, offset=offset)
    return logistic_summary(model, X, y, sample_weight, offset=offset, **options)


def objective(coefficients, X, y):
    """Firth's penalised loss, from its definition."""
    scores = X @ coefficients
    curvature = np.exp(-np.logaddexp(0, scores) - np.logaddexp(0, -scores))
    penalty = -np.linalg.slogdet(X.T * curvature @ X)[1] / 2
    return np.logaddexp(0, (1 - 2 * y) * scores).sum() + penalty


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("name", ["spector", "election", "smoking", "rare", "setosa"])
def test_matches_logistf(name, container):
    X, y, extras = table(name)
    theirs = {key.split(".")[-1]: x for key, x in r_answers().items() if f"{name}.logistf" in key}
    model = LogisticRegression(firth=True).fit(container(X), y, **extras)
    assert_allclose(np.r_[model.intercept_, model.coef_[0]], theirs["coef"], rtol=1e-5)
    ours = logistic_summary(model, container(X), y, **extras)
    frame = ours.to_frame()
    if name == "setosa":
        # logistf's last limit is that of a local maximum. The next test checks ours.
        frame.loc[frame.index[-1], "ci_high"] = theirs["ci_high"][-1]
    for part in ("coef", "std_err", "ci_low", "ci_high"):
        assert_allclose(frame[part], theirs[part], rtol=1e-6, atol=1e-7, err_msg=part)
    # logistf subtracts from 1, so it has no digits below 1e-16.
    assert_allclose(frame.p_value, theirs["p_value"], rtol=1e-5, atol=2e-16)
    full, null = theirs["likelihoods"]
    assert f"penalised log-likelihood {full:.4f}" in repr(ours)
    assert_allclose(ours.lr_test()[:2], [2 * (full - null), X.shape[1]], rtol=1e-8)
    smaller = summarise(container(X.iloc[:, :1]), y, **extras)
    assert_allclose(ours.lr_test(smaller).statistic, theirs["against_first"], rtol=1e-7)


def test_a_limit_that_logistf_stops_short_of():
    X, y, _ = table("setosa")
    frame, X = summarise(X, y).to_frame(), np.c_[np.ones(len(y)), X]
    best = frame.coef.to_numpy()

    def statistic(value):
        starts = np.outer([0.8, 1, 1.2], best[:2] * value / best[2])
        ends = [optimize.minimize(lambda b: objective(np.r_[b, value], X, y), b) for b in starts]
        return 2 * (min(end.fun for end in ends) - objective(best, X, y))

    assert statistic(frame.ci_high.iloc[2]) == pytest.approx(stats.chi2.isf(0.05, 1), abs=1e-4)
    assert statistic(r_answers()["setosa.logistf.ci_high"][2]) < 3.7


@pytest.mark.parametrize(
    "counts", [(3, 1, 1, 3), (5, 0, 0, 7), (100_000, 0, 9, 1), (1, 0, 1, 0.01)]
)
def test_a_two_by_two_table_gains_a_half_in_each_cell(counts):
    model = LogisticRegression(firth=True, tol=1e-6).fit([[0], [0], [1], [1]], [0, 1, 0, 1], counts)
    a, b, c, d = np.add(counts, 0.5)
    assert_allclose(
        [model.intercept_[0], model.coef_[0, 0]], np.log([b / a, a * d / (b * c)]), 1e-5
    )


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_ends_lie_on_the_profile_that_scipy_finds(fit_intercept):
    X, y = blobs(14, 2, 2, spread=3)
    model = LogisticRegression(firth=True, fit_intercept=fit_intercept).fit(X, y)
    frame = logistic_summary(model, X, y, alpha=0.2).to_frame()
    X, best = np.c_[np.ones(len(y)), X][:, 1 - fit_intercept :], frame.coef.to_numpy()

    def statistic(term, value):
        def held(others):
            return objective(np.insert(others, term, value), X, y)

        return 2 * (optimize.minimize(held, np.delete(best, term)).fun - objective(best, X, y))

    for term, row in enumerate(frame.itertuples()):
        found = [statistic(term, value) for value in (row.ci_low, row.ci_high, 0)]
        assert_allclose(found, [stats.chi2.isf(0.2, 1)] * 2 + [row.z**2], atol=1e-5)


def test_of_two_maxima_the_higher_is_found_and_the_lower_is_refused():
    X, y = np.array([[1.0], [1], [1], [-100]]), np.array([1, 1, 1, 0])
    grid = np.linspace(0, 3, 3001)
    best = grid[np.argmin([objective(np.array([slope]), X, y) for slope in grid])]
    model = LogisticRegression(firth=True, fit_intercept=False).fit(X, y)
    assert model.coef_[0, 0] == pytest.approx(best, abs=1e-3)
    # Here the far row has no say, and the others give the odds 3.5 to 0.5.
    model.coef_[:] = np.log(7)
    with pytest.raises(ValueError, match="do not maximise"):
        logistic_summary(model, X, y)


def separated(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-4, 5, (rng.integers(8, 13), 2))
    return X, 1 * (stats.rankdata(X @ rng.normal(size=2)) > len(X) / 2)


def profile_on_a_grid(X, y, term, value, reach):
    """The least objective with one of three coefficients held, polished from a grid's best."""
    grid = np.stack(np.meshgrid(*[np.linspace(-reach, reach, 61)] * 2), axis=-1).reshape(-1, 2)
    scores = np.insert(grid, term, value, axis=1) @ X.T
    # The determinant as a sum over sets of three rows, which loses no digits (Cauchy and Binet).
    sets = np.array(list(itertools.combinations(range(len(y)), 3)))
    squares = np.linalg.det(X[sets]).round() ** 2
    curvatures = special.expit(scores) * special.expit(-scores)
    losses = np.logaddexp(0, (1 - 2 * y) * scores).sum(axis=1)
    values = losses - np.log(curvatures[:, sets].prod(axis=2) @ squares + 1e-300) / 2
    start = grid[values.argmin()]
    return optimize.minimize(lambda rest: objective(np.insert(rest, term, value), X, y), start).fun


@pytest.mark.parametrize("seed", [None, *range(6)])
def test_the_profile_is_the_highest_of_several(seed):
    X = np.c_[[-1, 1, -4, -3, 2, 3, -1, -4], [2, 1, -2, -2, 0, 0, 1, 3]]
    X, y = (X, np.array([1, 1, 0, 0, 1, 1, 0, 0])) if seed is None else separated(seed)
    frame, X = summarise(X, y).to_frame(), np.c_[np.ones(len(y)), X]
    least, reach = objective(frame.coef, X, y), frame[["ci_low", "ci_high"]].abs().max(axis=None)
    for term, row in enumerate(frame.itertuples()):
        found = [profile_on_a_grid(X, y, term, at, reach) for at in (row.ci_low, row.ci_high, 0)]
        expected = [stats.chi2.isf(0.05, 1)] * 2 + [row.z**2]
        assert_allclose(2 * (np.array(found) - least), expected, atol=1e-4)


def test_the_null_model_keeps_the_users_own_constant():
    X, y, extras = table("rare")
    dummies = X.assign(other=1 - X.liberal)
    model = LogisticRegression(firth=True, fit_intercept=False).fit(dummies, y, **extras)
    full, null = r_answers()["rare.logistf.likelihoods"]
    test = logistic_summary(model, dummies, y, **extras).lr_test()
    assert_allclose(test[:2], [2 * (full - null), 3], rtol=1e-7)


def test_units_and_the_reference_change_nothing_else():
    X, y, _ = table("setosa")
    plain, ends = summarise(X, y).to_frame()[1:], ["ci_low", "ci_high"]
    moved = summarise(X * [1e100, 1e-3] + [0, 100], y).to_frame()[1:]
    assert_allclose(moved[ends].T * [1e100, 1e-3], plain[ends].T, rtol=1e-6)
    assert_allclose(moved.z, plain.z, rtol=1e-6)
    turned = summarise(X, y, reference=1).to_frame()[1:]
    assert_allclose(-turned[["z", "ci_high", "ci_low"]], plain[["z", *ends]])


def test_wide_sparse_rows_equal_dense_ones():
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(40)[np.arange(400) % 40, 1:], 50 + rng.random(400)]
    y = rng.random(400) < 0.1
    assert_allclose(summarise(sparse.csr_array(X), y).to_frame(), summarise(X, y).to_frame(), 1e-5)


def test_any_number_of_threads_gives_the_same_bits():
    X, y = blobs(6000, 4, 2)
    with threadpool_limits(1):
        alone = summarise(X, y).to_frame()
    assert_array_equal(alone, summarise(X, y).to_frame())


def test_a_saved_model_gives_the_same_summary(tmp_path):
    X, y, extras = table("rare")
    model = LogisticRegression(firth=True).fit(X, y, **extras)
    ferrofit.save(model, tmp_path / "model")
    loaded = ferrofit.load(tmp_path / "model")
    assert repr(logistic_summary(loaded, X, y, **extras)) == repr(summarise(X, y, **extras))


@pytest.mark.parametrize("none", [{"C": np.inf}, {"alpha": 0}, {"penalty": None}])
def test_every_spelling_of_no_penalty_is_taken(none):
    assert LogisticRegression(firth=True, **none).fit(X8, Y8).coef_ == pytest.approx(np.log(49 / 9))


@pytest.mark.parametrize(
    "other",
    [
        {"C": 2},
        {"alpha": 2},
        {"l1_ratio": 1},
        {"penalty": "l2"},
        {"bounds": (0, None)},
        {"penalty_factor": [2]},
    ],
)
def test_other_penalties_are_refused(other):
    with pytest.raises(ValueError, match=f"firth=True .*{next(iter(other))}"):
        LogisticRegression(firth=True, **other).fit(X8, Y8)


def test_bad_data_is_refused():
    model = LogisticRegression(firth=True)
    with pytest.raises(ValueError, match="3 classes"):
        model.fit(*blobs())
    with pytest.raises(ValueError, match="NaN at row 4"):
        model.fit(np.where(X8, np.nan, X8), Y8)
    with pytest.raises(ValueError, match="data that the model was fitted on"):
        logistic_summary(model.fit(X4, Y4), X4, 1 - Y4)


def test_a_profile_takes_no_sandwich():
    with pytest.raises(ValueError, match="not valid with robust"):
        summarise(X8, Y8, robust=True)
    with pytest.raises(ValueError, match="not valid with clusters"):
        summarise(X8, Y8, clusters=np.arange(8))
    with pytest.raises(ValueError, match="not valid with survey weights"):
        summarise(X8, Y8, np.linspace(500, 600, 8))
    for weights in ({0: 1, 1: 2}, {0: 2, 1: 2}):
        model = LogisticRegression(firth=True, class_weight=weights).fit(X8, Y8)
        with pytest.raises(ValueError, match="not valid with class weights"):
            logistic_summary(model, X8, Y8)


def test_too_few_steps_warn():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert LogisticRegression(firth=True, max_iter=1).fit(*table("setosa")[:2]).n_iter_ == 1
