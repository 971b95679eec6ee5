"""More columns than rows, where fits take routes of their own."""

import numpy as np
import pytest
from ferrofit import LogisticRegression, LogisticRegressionCV
from hard_problems import unsorted
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize


def documents(classes, rows=300, columns=2000):
    rng = np.random.default_rng(0)
    y, X = np.arange(rows) % classes, np.zeros((rows, columns))
    words = (columns ** rng.random((rows, 30))).astype(int)
    words[:, :5] = 50 * y[:, None] + rng.integers(100, size=(rows, 5))
    np.add.at(X, (np.arange(rows)[:, None], words), 1)
    X[:20] = X[20:40]  # Repeated documents, some with another label.
    return X, y


def genes(classes, rows=40, columns=900):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    return 8 + rng.normal(size=(rows, columns)) + 0.3 * rng.normal(size=(classes, columns))[y], y


@pytest.mark.parametrize("classes", [2, 3, 11])
@pytest.mark.parametrize("C", [0.01, 10, 1e4])
@pytest.mark.parametrize("scaling", [normalize, np.array], ids=["unit", "counts"])
def test_text_with_a_ridge(classes, C, scaling):
    X, y = documents(classes)
    X, weights = unsorted(scaling(X)), 1 + np.arange(len(y)) % 3
    ours = LogisticRegression(C=C).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(C=C, solver="newton-cg", tol=1e-11, max_iter=500)
    assert_allclose(ours.predict_proba(X), theirs.fit(X, y, weights).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    "params",
    [{"l1_ratio": 1}, {"l1_ratio": 0.5}, {"bounds": {3: (0, None)}}, {"fit_intercept": False}],
    ids=str,
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("columns", [20, 2000])
def test_the_order_within_sparse_rows_does_not_matter(params, classes, columns):
    X, y = documents(classes)
    X = X[:, :columns]
    X[:, 0] = 1e6 + np.arange(len(y)) % 7 if "fit_intercept" not in params else 1
    rows = unsorted(X)
    order = rows.indices.copy()
    found, expected = (LogisticRegression(**params).fit(own, y) for own in (rows, X))
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-5)
    assert np.array_equal(rows.indices, order)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.float32, sparse.csr_array])
def test_each_point_of_a_path_is_the_fit_of_its_fold(l1_ratio, classes, form):
    X, y = documents(classes, 60, 900) if form is sparse.csr_array else genes(classes)
    X *= np.random.default_rng(0).uniform(1, 1.1, X.shape)  # A lasso has no one best fit with ties.
    X, Cs, folds = form(X), [0.01, 1, 100], list(KFold(3).split(y))
    model = LogisticRegressionCV(Cs=Cs, cv=folds, l1_ratios=[l1_ratio]).fit(X, y)
    for (train, test), scores in zip(folds, model.scores_[:, 0], strict=True):
        for C, score in zip(Cs, scores, strict=True):
            # A warm start keeps the fit from taking the routes under test.
            alone = LogisticRegression(C=C, l1_ratio=l1_ratio, warm_start=True)
            alone.coef_, alone.intercept_ = 0 * model.coef_, 0 * model.intercept_
            logs = alone.fit(X[train], y[train]).predict_log_proba(X[test])
            assert score == pytest.approx(logs[np.arange(len(test)), y[test]].mean(), rel=1e-4)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_gap_in_a_column_without_a_coefficient_is_named(l1_ratio, form):
    X, y = documents(2, 60, 900)
    X[59, 899] = np.nan
    with pytest.raises(ValueError, match="row 59, column 899"):
        LogisticRegression(l1_ratio=l1_ratio).fit(form(X), y)
    folds = [(np.arange(40), np.arange(40, 60))]
    with pytest.raises(ValueError, match="row 59, column 899"):
        LogisticRegressionCV(Cs=2, cv=folds, l1_ratios=[l1_ratio], refit=False).fit(form(X), y)
