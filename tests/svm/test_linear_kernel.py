"""`SVC(kernel="linear")` on hard problems, judged by conditions and bounds made in NumPy."""

import warnings

import numpy as np
import pytest
import threadpoolctl
from ferrofit import SVC, LinearSVC
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

KINDS = ["plain", "unscaled", "repeated", "low rank", "separable", "rare class", "sparse", "whole"]


def unsorted(X):
    """CSR with each row's entries backwards."""
    flipped = sparse.csr_array(X[:, ::-1])
    parts = (flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr)
    return sparse.csr_array(parts, shape=X.shape)


def hard_problem(kind, seed):
    """Dense rows, their labels and weights, and a C."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    rows, columns = [(300, 2), (500, 10), (900, 40), (150, 300)][seed % 4]
    X = rng.normal(size=(rows, columns))
    if kind == "low rank":
        rank = 1 + columns // 10
        X = X[:, :rank] @ rng.normal(size=(rank, columns)) / rank**0.5
    elif kind == "sparse":
        X = rng.random((rows, 600)) * (rng.random((rows, 600)) < 1 / np.arange(2, 602))
    elif kind == "whole":
        X = rng.integers(0, 3, X.shape).astype(float)
    scores = X @ rng.normal(size=X.shape[1])
    scores = scores / scores.std() + (kind != "separable") * rng.normal(size=rows) / 2
    y = 1 * (scores > np.quantile(scores, 0.98 if kind == "rare class" else 0.5))
    if kind == "unscaled":
        X = (X + rng.normal(0, 10, columns)) * 10 ** rng.uniform(-3, 2, columns)
    elif kind == "repeated":
        X[rows // 2 :] = X[rng.integers(0, 20, rows - rows // 2)]
    weights = [np.ones(rows), rng.choice([0, 0.1, 1, 7], rows)][rng.integers(2)]
    weights[[y.argmin(), y.argmax()]] = 1
    return X, y, weights, 10.0 ** rng.integers(-6, 4 if kind == "unscaled" else 7)


def assert_optimal(model, X, y, bounds):
    """libsvm's conditions hold for `dual_coef_`, whatever the solver believes of its plane."""
    signs, beta = 2 * y - 1, np.zeros(len(y))
    beta[model.support_] = sparse.csr_array(model.dual_coef_).toarray()[0]
    alpha, centre = signs * beta, X.mean(axis=0)
    plane = beta @ (X - centre)
    margins = signs * ((X - centre) @ plane + (model.intercept_ + centre @ plane))
    assert abs(beta.sum()) <= 1e-12 * alpha.sum()
    assert np.all((alpha >= 0) & (alpha <= bounds))
    assert np.all(margins[alpha < bounds] >= 1 - 1.05 * model.tol)
    assert np.all(margins[alpha > 0] <= 1 + 1.05 * model.tol)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(16))
def test_hard_problems_end_optimal_in_few_steps(kind, seed):
    X, y, weights, C = hard_problem(kind, seed)
    model = SVC(kernel="linear", C=C, max_iter=30_000)
    assert_optimal(model.fit(unsorted(X) if kind == "sparse" else X, y, weights), X, y, C * weights)


@pytest.mark.parametrize("C", [1, 1e4])
@pytest.mark.parametrize("tol", [0.1, 1e-3, 1e-5])
def test_a_real_table_as_it_comes(C, tol):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    tol = max(tol, C * 1e-8)
    assert_optimal(SVC(kernel="linear", C=C, tol=tol, max_iter=10_000).fit(X, y), X, y, C)


@pytest.mark.parametrize("C", [1e10, np.inf])
def test_a_hard_margin(C):
    X, y = hard_problem("separable", 2)[:2]
    assert_optimal(SVC(kernel="linear", C=C, max_iter=2000).fit(X, y), X, y, C)


@pytest.mark.parametrize("container", [np.array, np.asfortranarray, unsorted])
@pytest.mark.parametrize("classes", [2, 3])
def test_it_is_scikit_learns_model(container, classes):
    X, _, weights, _ = hard_problem("sparse", 2)
    X, y, weights = X[:, :400], blobs(len(X), 2, classes)[1], weights + 0.5
    X[:, [3, 300]] = 5 + np.random.default_rng(0).random((len(X), 2))
    params = {"kernel": "linear", "tol": 1e-8, "C": 0.3, "class_weight": {0: 2.5}}
    ours = SVC(**params).fit(container(X), y, weights)
    theirs = svm.SVC(**params).fit(X - 5 * (X > 4), y, weights)
    assert ours.n_iter_.max() < theirs.n_iter_.min() / 5
    assert_array_equal(ours.support_, theirs.support_)
    assert_allclose(sparse.csr_array(ours.dual_coef_).toarray(), theirs.dual_coef_, atol=1e-4)
    expected = theirs.decision_function(X - 5 * (X > 4))
    assert_allclose(ours.decision_function(container(X)), expected, atol=1e-4)


def test_sparse_rows_calibrate_as_their_kernel_matrix_does():
    X, y = hard_problem("sparse", 1)[:2]
    params = {"probability": True, "random_state": 0, "tol": 1e-8}
    ours = SVC(kernel="linear", **params).fit(unsorted(X), y)
    expected = SVC(kernel="precomputed", **params).fit(X @ X.T, y).predict_proba(X @ X.T)
    assert_allclose(ours.predict_proba(X), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["plain", "sparse"])
@pytest.mark.parametrize("max_iter", [0, 1, 2, 12])
def test_a_fit_cut_short_warns_and_keeps_the_constraints(kind, max_iter):
    X, y = hard_problem(kind, 2)[:2]
    with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}"):
        model = SVC(kernel="linear", C=1000, tol=1e-7, max_iter=max_iter).fit(X, y)
    assert (model.n_iter_.tolist(), model.fit_status_) == ([max_iter], 1)
    alpha = model.dual_coef_[0] * (2 * y[model.support_] - 1)
    assert np.all((alpha > 0) & (alpha <= 1000))
    assert abs(model.dual_coef_.sum()) < 1e-8


@pytest.mark.parametrize("unit", [0, 1e-200, 1e-20, 1e20, 1e140, 1e200])
@pytest.mark.parametrize("C", [1e-300, 1, 1e300, np.inf])
def test_extremes_give_a_finite_model_or_a_clear_error(unit, C):
    X, y = hard_problem("plain", 2)[:2]
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = SVC(kernel="linear", C=C, max_iter=3000).fit(X * unit, y)
        outcome = np.r_[model.dual_coef_[0], model.intercept_]
    except ValueError as error:
        outcome = str(error)
    assert "too large" in outcome if isinstance(outcome, str) else np.isfinite(outcome).all()


def test_the_same_bits_on_any_number_of_threads():
    X, y = blobs(6000, 30, 3, spread=0.3)
    fits = []
    for threads in (1, 3):
        with threadpoolctl.threadpool_limits({"_ferrofit": threads}):
            fits.append(SVC(kernel="linear", C=10).fit(X, y))
    assert_array_equal(fits[0].dual_coef_, fits[1].dual_coef_)
    assert_array_equal(fits[0].intercept_, fits[1].intercept_)


@pytest.mark.parametrize(
    "model", [SVC(kernel="linear", C=10, max_iter=20_000), LinearSVC(loss="hinge", C=10)], ids=str
)
def test_tall_sparse_rows_converge_in_any_order(model):
    rng = np.random.default_rng(0)
    columns = rng.permuted(np.tile(np.arange(60), (400, 1)), axis=1)[:, :6].ravel()
    X = sparse.csr_array((30 * rng.normal(size=2400), columns, 6 * np.arange(401)))
    y = X @ rng.normal(size=60) + 60 * rng.normal(size=400) > 0
    expected = clone(model).fit(X.sorted_indices(), y).decision_function(X)
    assert_allclose(clone(model).fit(X, y).decision_function(X), expected, atol=0.02)


def test_unsorted_rows_with_an_offset_column_give_the_dense_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 300)) * (rng.random((200, 300)) < 0.03)
    X[:, 150] = 1e6 + rng.normal(size=200)
    y, model = X[:, 150] + X[:, :50].sum(axis=1) > 1e6, SVC(kernel="linear", tol=1e-8)
    found = clone(model).fit(unsorted(X), y).decision_function(unsorted(X))
    assert_allclose(found, model.fit(X, y).decision_function(X), atol=1e-5)
