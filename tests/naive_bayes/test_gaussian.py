import numpy as np
import pandas as pd
import pytest
from ferrofit import GaussianNB
from helpers import X4, Y4, blobs, column
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import naive_bayes


@pytest.mark.parametrize("classes", [1, 2, 7])
@pytest.mark.parametrize("features", [1, 3, 13])
@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_scikit_learn(classes, features, weighted):
    X, y = blobs(3001, features, classes)
    weights = np.random.default_rng(1).uniform(0.1, 3, len(y)) if weighted else None
    ours, theirs = GaussianNB().fit(X, y, weights), naive_bayes.GaussianNB().fit(X, y, weights)
    for name in ("theta_", "var_", "class_count_", "class_prior_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9)
    for method in ("predict_proba", "predict_log_proba", "predict_joint_log_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), rtol=1e-9, atol=1e-9)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@given(st.integers(0, 99), st.lists(st.integers(1, 59), max_size=8, unique=True))
def test_any_batching_gives_the_same_model(seed, cuts):
    X, y = blobs(60, seed=seed)
    rng = np.random.default_rng(seed)
    X, weights = X * [1, 10, 100, 1, 1] + 1000, rng.integers(0, 3, 60).astype(float)
    X[rng.random(X.shape) < 0.2], weights[0] = np.nan, 1.0
    whole, batched = GaussianNB().fit(X, y, weights), GaussianNB()
    for rows in np.split(np.arange(60), sorted(cuts)):
        batched.partial_fit(X[rows], y[rows], [0, 1, 2], weights[rows])
    for name in ("theta_", "var_", "class_prior_", "epsilon_"):
        assert_allclose(getattr(batched, name), getattr(whole, name), rtol=1e-10)


def test_smoothing_comes_from_all_batches():
    model = GaussianNB().partial_fit([[0], [2e5]], [0, 0], classes=[0, 1])
    model.partial_fit([[1], [1.1]], [1, 1])
    assert model.predict_proba([[0.5]])[0, 1] == pytest.approx(0.999983, abs=1e-6)


@pytest.mark.parametrize("query", [5, 6, 1e200])
def test_no_variance_anywhere_gives_the_priors(query):
    model = GaussianNB().fit([[5], [5], [5]], [0, 1, 1])
    assert_allclose(model.predict_proba([[query]]), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize("far", [7, 1e3, 1e5, 1e150, 1e300])
def test_a_shared_term_does_not_swamp_the_rest(far):
    model = GaussianNB().fit(np.c_[X4, np.full(4, 7)], Y4)
    assert_allclose(model.predict_proba([[5, far]]), [[expit(-40), 1]], rtol=1e-5)


def test_a_term_shared_by_the_leading_classes_only():
    X = np.c_[[0, 1, 4, 5, 0, 1], [7, 7, 7, 7, 6, 6]]
    model = GaussianNB().fit(X, [0, 0, 1, 1, 2, 2])
    assert_allclose(model.predict_proba([[5, 1e5]]), [[expit(-40), 1, 0]], rtol=1e-5)


@pytest.mark.parametrize("query", [1e17, 1e100, 1e200])
def test_equal_variances_still_decide_far_queries(query):
    assert_array_equal(GaussianNB().fit(X4, Y4).predict([[query], [-query]]), [1, 0])


def test_a_row_without_weight_is_no_row():
    model = GaussianNB().fit(np.r_[X4, [[1e7]]], [*Y4, 1], [1, 1, 1, 1, 0])
    assert_allclose(model.predict_proba([[0]]), [[1, expit(-40)]], rtol=1e-5)


def test_single_precision_sums_do_not_drift():
    X = np.tile(np.float32([[1000.1] * 2, [1001.1] * 2]), (200_000, 1))
    model = GaussianNB().fit(X, np.repeat([0, 1], 200_000))
    assert_allclose(model.theta_, 1000.6, atol=1e-4)
    assert_allclose(model.var_, 0.25, rtol=1e-6)


def test_smoothing_that_erases_a_column_warns_by_name():
    X = pd.DataFrame({"narrow": [0, 0.001, 0.01, 0.011], "wide": [-1e6, 1e6, -1e6, 1e6]})
    with pytest.warns(UserWarning, match="column 'narrow'.*StandardScaler"):
        model = GaussianNB().fit(X, Y4)
    assert_allclose(model.predict_proba(X), 0.5, atol=1e-7)


def test_min_std_is_a_floor():
    model = GaussianNB(min_std=1.0).fit(column([0, 1, 10, 20]), Y4)
    assert_allclose(model.var_, [[1], [25]], rtol=1e-7)


@pytest.mark.parametrize(
    ("priors", "message"),
    [([1.0], "Number of priors"), ([0.5, 0.6], "sum of the priors"), ([-1, 2], "non-negative")],
)
def test_bad_priors(priors, message):
    with pytest.raises(ValueError, match=message):
        GaussianNB(priors=priors).fit(X4, Y4)


def test_values_too_large_to_square_name_their_column():
    with pytest.raises(ValueError, match="column 'b' holds values too large"):
        GaussianNB().fit(pd.DataFrame({"a": X4[:, 0], "b": X4[:, 0] * 1e200}), Y4)
