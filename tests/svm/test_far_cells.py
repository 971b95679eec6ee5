"""`SVC` on far cells and huge columns, where sums of kernel values lose their digits."""

import pickle

import ferrofit
import numpy as np
import pytest
from ferrofit import SVC
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

CODE = 999_999_999
YEAR = 3.15e7


def table(rows=2000, classes=2):
    """Three plain columns, their labels, and a year of Unix seconds that says nothing."""
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    X = rng.normal(size=(rows, 3)) + y[:, None] * [1.5, 0.7, 0]
    return X, y, 1.7e9 + rng.uniform(0, YEAR, rows)


def awkward_tables():
    (X, y, seconds), rng = table(), np.random.default_rng(1)

    def edited(*cells):
        copy = X.copy()
        for place, value in cells:
            copy[place] = value
        return copy

    return {
        **{f"a cell of {x:g}": edited(((0, 0), x)) for x in (CODE, -CODE, 1e5, 1e30, -1e30)},
        "two in a row": edited(((0, 0), CODE), ((0, 1), CODE)),
        "whole rows": edited((slice(21), CODE)),
        "scattered": np.where(rng.random(X.shape) < 0.02, CODE, X),
        "in one class": np.where((rng.random(X.shape) < 0.05) & (y[:, None] == 1), CODE, X),
        "of several sizes": edited(((0, 0), -1e12), ((2, 0), 1e7), ((5, 1), 1e9)),
        "seconds": np.c_[X, seconds],
        "nanoseconds": np.c_[X, 1e9 * seconds],
        "milliseconds and a cell": np.c_[
            edited(((0, 0), 1e12)), 1e3 * seconds, 1e3 * seconds[::-1]
        ],
        "an hour": np.c_[X, 1.7e9 + seconds % 3600],
        "start and end": np.c_[X, seconds, seconds + 100 * (y + rng.normal(size=len(y)))],
        "copies": np.c_[X, seconds, seconds, 2 * seconds],
        "heavy tails": np.c_[X, np.exp(6 * rng.normal(size=(len(y), 4)))],
        "all huge": 1e9 * X,
    }


TABLES = awkward_tables()


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


def thinly_filled(X):
    return sparse.hstack([X, sparse.csr_array((len(X), 999))], format="csr")


def assert_optimal(model, X, y, bounds):
    """The margins suit the multipliers, and those add up to the plane but for rounding."""
    signs, beta, plane = 2 * y - 1, np.zeros(len(y)), dense(model.coef_)[0]
    beta[model.support_] = dense(model.dual_coef_)[0]
    alpha, margins = signs * beta, signs * (X @ plane + model.intercept_)
    assert model.fit_status_ == 0
    assert np.all((alpha >= 0) & (alpha <= bounds))
    assert abs(beta.sum()) <= 1e-12 * alpha.sum()
    assert np.all(np.abs(beta @ X - plane) <= 1e-12 * (alpha @ abs(X)) + 1e-9 * alpha.sum() ** 0.5)
    assert np.all(margins[alpha < bounds] >= 1 - 1.05 * model.tol)
    assert np.all(margins[alpha > 0] <= 1 + 1.05 * model.tol)
    assert_allclose(signs * model.decision_function(X), margins, rtol=1e-9, atol=1e-5)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    ("container", "C"), [(np.array, 1e-3), (np.array, 1), (thinly_filled, 1e3)]
)
def test_the_linear_kernel_reaches_its_optimum(name, container, C):
    X, y = container(TABLES[name]), table()[1]
    weights = np.random.default_rng(0).choice([0, 0.1, 1, 7], len(y)) if C > 1 else np.ones(len(y))
    model = SVC(kernel="linear", C=C).fit(X, y, weights)
    assert_optimal(model, X, y, C * weights)
    assert model.n_iter_ < 20_000


@pytest.mark.parametrize("far", [-CODE, -1e30])
def test_a_far_cell_on_its_own_side_is_no_support_vector(far):
    X, y, _ = table()
    theirs = svm.SVC(kernel="linear", tol=1e-6).fit(X[1:], y[1:])
    X[0, 0] = far
    model = SVC(kernel="linear").fit(X, y)
    assert_allclose(model.decision_function(X[1:]), theirs.decision_function(X[1:]), atol=0.01)


def test_a_far_cell_on_the_wrong_side_silences_its_column():
    X, y, _ = table()
    theirs = svm.SVC(kernel="linear", tol=1e-6).fit(X[1:, 1:], y[1:])
    X[0, 0] = CODE
    found = SVC(kernel="linear").fit(X, y).decision_function(X[1:])
    assert_allclose(found, theirs.decision_function(X[1:, 1:]), atol=0.01)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, thinly_filled])
@pytest.mark.parametrize("classes", [2, 3])
def test_seconds_give_the_model_of_a_smaller_unit(container, classes):
    # In either unit, the column's slope is too small for its penalty to matter.
    X, y, seconds = table(300, classes)
    tame, X = np.c_[X, 50 * ((seconds - 1.7e9) / YEAR - 0.5)], container(np.c_[X, seconds])
    params = {"kernel": "linear", "class_weight": {0: 2}, "decision_function_shape": "ovo"}
    model = SVC(**params, probability=True, random_state=0).fit(X, y)
    expected = svm.SVC(**params, tol=1e-5).fit(tame, y).decision_function(tame)
    assert_allclose(model.decision_function(X), expected, atol=0.01)
    assert_allclose(model.decision_function(dense(X[:1])), expected[:1], atol=0.01)
    expected = clone(model).fit(tame, y).predict_proba(tame)
    assert_allclose(model.predict_proba(X), expected, atol=0.01)


@pytest.mark.parametrize("C", [1, np.inf])
def test_a_date_that_separates_the_classes(C):
    X, _, seconds = table()
    X, y = np.c_[X, seconds], 1 * (seconds > 1.71e9)
    assert_optimal(SVC(kernel="linear", C=C).fit(X, y), X, y, C)


def test_many_words_beside_a_date():
    rng = np.random.default_rng(0)
    words = sparse.random(300, 2500, 0.01, random_state=0, format="csr")
    y = 1 * (words @ rng.normal(size=2500) > 0)
    X = sparse.csr_array(sparse.hstack([words, table(300)[2][:, None]]))
    assert_optimal(SVC(kernel="linear").fit(X, y), X, y, 1)


@pytest.mark.parametrize("container", [np.array, thinly_filled])
def test_the_plane_is_stored_with_the_model_and_goes_with_a_refit(container, tmp_path):
    X, y = container(TABLES["nanoseconds"]), table()[1]
    model = SVC(kernel="linear").fit(X, y)
    ferrofit.save(model, tmp_path / "model.npz")
    for twin in (ferrofit.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.decision_function(X), model.decision_function(X))
    with pytest.raises(ValueError, match="loses those digits"):
        ferrofit.to_sklearn(model)
    plain = container(np.c_[table()[0], y])
    assert_array_equal(model.fit(plain, y).decision_function(plain) > 0, y)


def test_sparse_rows_that_share_a_far_cell_keep_their_distances():
    X, y, _ = table(200)
    X[:60, 2] = CODE
    X = np.c_[X, np.zeros((200, 999))]
    queries = X + 0.5 * (np.arange(X.shape[1]) == 500)

    def kernel(rows):
        return np.exp(-0.3 * cdist(rows, X, "sqeuclidean"))

    theirs = svm.SVC(kernel="precomputed", tol=1e-6).fit(kernel(X), y)
    model = SVC(gamma=0.3, tol=1e-6).fit(sparse.csr_array(X), y)
    expected = theirs.decision_function(kernel(queries))
    assert_allclose(model.decision_function(sparse.csr_array(queries)), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["a cell of 1e+09", "a cell of -1e+09", "a cell of 100000"])
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_polynomial_kernel_is_right_or_says_so(name, degree, recwarn):
    X, y = TABLES[name][:100], table()[1][:100]
    model = SVC(kernel="poly", degree=degree, gamma=1, coef0=1, max_iter=50_000).fit(X, y)
    if model.fit_status_:
        assert recwarn.pop(ConvergenceWarning)
        return
    signs, beta, X = 2 * y - 1, np.zeros(100), X.astype(np.longdouble)
    beta[model.support_] = model.dual_coef_[0]
    margins = signs * ((X @ X.T + 1) ** degree @ beta + model.intercept_)
    assert np.all(margins[signs * beta < 1] >= 0.99)
    assert np.all(margins[signs * beta > 0] <= 1.01)


def test_a_fit_that_ends_far_from_its_optimum_is_refused():
    X, y = 1e9 * np.arange(4.0)[:, None], [0, 1, 0, 1]
    with pytest.raises(ValueError, match=r"the model would be wrong.*StandardScaler"):
        SVC(kernel="poly", gamma=1, degree=1).fit(X, y)
