"""The methods for large sparse rows, each judged by the conditions of an optimum."""

import numpy as np
import pytest
import sklearn
from ferrofit import LinearSVC, LogisticRegression, OneVsRestClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.preprocessing import OneHotEncoder, normalize
from threadpoolctl import threadpool_limits

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def documents(rows, words, length, classes):
    """Counts of words from a 1/rank law. A tenth of the rows come again, with another label."""
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    chances = rng.gamma(2, size=(classes, words)) / np.arange(1, words + 1)
    X = rng.multinomial(length, (chances / chances.sum(axis=1)[:, None])[y])
    X[1::10] = X[::10]
    return sparse.csr_array(X, dtype=float), y


def slopes(model, X, y):
    """The gradient of C times the loss, for the coefficients and for the intercepts."""
    if isinstance(model, LinearSVC):
        sides = 2 * y - 1
        errors = (-2 * sides * np.maximum(0, 1 - sides * model.decision_function(X)))[:, None]
    else:
        errors = (model.predict_proba(X) - np.eye(y.max() + 1)[y])[:, -len(model.coef_) :]
    return model.C * (X.T @ errors).T, model.C * errors.sum(axis=0)


def assert_lasso_optimum(model, X, y):
    gradient, used = slopes(model, X, y)[0], model.coef_ != 0
    assert np.abs(gradient).max() < 1 + 1e-5
    assert_allclose(gradient[used], -np.sign(model.coef_[used]), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 5])
def test_a_weak_ridge_on_rows_that_disagree(classes):
    X, y = documents(400, 1500, 40, classes)
    model = LogisticRegression(C=1000).fit(X, y)
    gradient, of_intercepts = slopes(model, X, y)
    # A ridge bounds the distance from the optimum by the gradient.
    assert np.linalg.norm(gradient + model.coef_) < 1e-2 * np.linalg.norm(model.coef_)
    assert np.abs(of_intercepts).max() < 1e-2


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(l1_ratio=1, C=100),
        LogisticRegression(l1_ratio=1, C=100, fit_intercept=False),
        LinearSVC(penalty="l1", C=10),
    ],
    ids=repr,
)
def test_a_weak_lasso_on_short_documents(model):
    X, y = documents(1800, 2500, 8, 2)
    model.fit(X, y)
    assert np.count_nonzero(model.coef_) > 500
    assert_lasso_optimum(model, X, y)


def test_a_lasso_on_whole_sets_of_dummies_in_many_classes():
    rng, y = np.random.default_rng(0), np.arange(1500) % 12
    levels = (rng.integers(8, size=(12, 10))[y] + rng.binomial(6, 0.5, (1500, 10))) % 9
    X = OneHotEncoder().fit_transform(levels)
    assert_lasso_optimum(LogisticRegression(l1_ratio=1, C=10).fit(X, y), X, y)


def tagged():
    X = normalize(documents(300, 400, 8, 2)[0])
    rng = np.random.default_rng(0)
    scores = X @ rng.normal(size=(400, 11)) + rng.logistic(size=(300, 11))
    return X, 1 * (scores > np.linspace(-1, 4, 11))


@pytest.mark.parametrize(
    "params", [{}, {"fit_intercept": False}, {"class_weight": "balanced"}, {"C": 1e4}], ids=str
)
def test_labels_that_share_their_sweeps_get_their_own_models(params):
    X, tags = tagged()
    ours = OneVsRestClassifier(LogisticRegression(tol=1e-6, **params)).fit(X, tags)
    theirs = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12, **params)
    for model, flags in zip(ours.estimators_, tags.T, strict=True):
        assert_allclose(model.predict_proba(X), theirs.fit(X, flags).predict_proba(X), atol=1e-5)


def test_they_take_weights_and_factors_and_any_number_of_threads():
    X, tags = tagged()
    weights, factors = np.arange(300) % 3, 1 + np.arange(400) % 4
    with sklearn.config_context(enable_metadata_routing=True):
        inner = LogisticRegression(tol=1e-6, penalty_factor=factors)
        model = OneVsRestClassifier(inner.set_fit_request(sample_weight=True))
        scores = model.fit(X, tags, sample_weight=weights).decision_function(X)
        with threadpool_limits(1):
            assert_array_equal(
                model.fit(X, tags, sample_weight=weights).decision_function(X), scores
            )
    scaled = X @ sparse.diags(factors**-0.5)
    theirs = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12)
    for own, flags in zip(scores.T, tags.T, strict=True):
        assert_allclose(
            own, theirs.fit(scaled, flags, weights).decision_function(scaled), atol=1e-5
        )


@pytest.mark.parametrize(
    ("cell", "cause"), [(np.nan, "NaN"), (np.inf, "inf"), (1e300, "too large")]
)
def test_a_bad_cell_stops_them_all(cell, cause):
    X, tags = tagged()
    X.data[7] = cell
    with pytest.raises(ValueError, match=cause):
        OneVsRestClassifier(LogisticRegression()).fit(X, tags)
