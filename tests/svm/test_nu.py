"""`NuSVC` and `OneClassSVM` against scikit-learn's, and against their definitions."""

import re

import ferrofit
import numpy as np
import pytest
from ferrofit import SVC, NuSVC, OneClassSVM
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.spatial.distance import cdist
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

CANCER, DIAGNOSES = datasets.load_breast_cancer(return_X_y=True)
DIGITS, NUMERALS = (part[:500] for part in datasets.load_digits(return_X_y=True))
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(CANCER))
KERNELS = [
    {},
    {"kernel": "linear"},
    {"kernel": "poly", "coef0": 1},
    {"kernel": "sigmoid", "gamma": 1e-4},
]


def dense(table):
    return table.toarray() if sparse.issparse(table) else table


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("name", "X", "y", "weights"),
    [
        ("NuSVC", scale(CANCER), DIAGNOSES, WEIGHTS),
        ("NuSVC", np.c_[DIGITS / 16, np.zeros((500, 400))], NUMERALS, None),
        ("OneClassSVM", scale(CANCER) + 1, None, WEIGHTS),
        ("OneClassSVM", np.c_[DIGITS / 16, np.zeros((500, 400))], None, None),
    ],
    ids=["cancer", "digits", "one class of cancer", "one class of digits"],
)
def test_the_model_is_scikit_learns(name, X, y, weights, container, kernel):
    settings = {"nu": 0.3, "tol": 1e-9, **kernel}
    settings |= {} if y is None else {"decision_function_shape": "ovo"}
    ours = getattr(ferrofit, name)(**settings).fit(container(X), y, weights)
    theirs = getattr(svm, name)(**settings).fit(X, y, weights)
    expected = theirs.decision_function(X)
    # libsvm holds its kernel values in single precision.
    error = 1e-3 * np.abs(expected).max()
    assert_allclose(ours.decision_function(container(X)), expected, atol=error)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-3, atol=error)
    assert_allclose(ours.n_support_, theirs.n_support_, atol=2)
    if kernel == {"kernel": "linear"}:
        assert_allclose(dense(ours.coef_), theirs.coef_, atol=1e-3 * np.abs(theirs.coef_).max())


def far_cell(X):
    X = X.copy()
    X[7, 3] = 999999999
    return X


@pytest.mark.parametrize("nu", [0.12, 0.5])
@pytest.mark.parametrize(
    ("X", "kernel"),
    [
        (scale(CANCER), "rbf"),
        (CANCER, "rbf"),
        (far_cell(scale(CANCER)), "rbf"),
        (CANCER, "linear"),
        (1e-9 * scale(CANCER), "linear"),
        (scale(CANCER) + 1e6, "linear"),
    ],
)
def test_nu_svc_meets_its_optimality_conditions(X, kernel, nu):
    gamma = 1 / np.median(cdist(X, X, "sqeuclidean"))
    model, signs = NuSVC(nu=nu, kernel=kernel, gamma=gamma).fit(X, DIAGNOSES), 2 * DIAGNOSES - 1
    values = np.zeros(len(X))
    values[model.support_] = model.dual_coef_[0]
    if kernel == "rbf":
        decisions = np.exp(-gamma * cdist(X, X, "sqeuclidean")) @ values + model.intercept_
        assert_allclose(model.decision_function(X), decisions, atol=1e-4)
    else:
        decisions = model.decision_function(X)
        plane = values @ (X - X.mean(axis=0))
        assert_allclose(decisions - decisions.mean(), (X - X.mean(axis=0)) @ plane, atol=1e-4)
    shares, margins = signs * values / (np.abs(values).sum() / (nu * len(X))), signs * decisions
    assert shares.min() >= 0
    assert shares.max() <= 1 + 1e-9
    assert abs(signs @ shares) < 1e-6
    assert margins[shares < 1 - 1e-9].min() > 0.999
    assert margins[shares > 0].max() < 1.001
    assert np.mean(margins < 0.999) <= nu <= np.mean(shares > 0)


def test_nu_svc_is_the_svc_of_its_bound():
    X = scale(CANCER)
    model = NuSVC(nu=0.2, tol=1e-7).fit(X, DIAGNOSES)
    twin = SVC(C=np.abs(model.dual_coef_).max(), tol=1e-7).fit(X, DIAGNOSES)
    assert_allclose(model.decision_function(X), twin.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("weights", [None, np.linspace(1, 3, 130)])
def test_an_infeasible_nu_names_the_greatest_feasible_one(weights):
    X, y = blobs(130)[0], np.repeat([0, 1, 2], [90, 29, 11])
    totals = np.bincount(y, weights)
    with pytest.raises(ValueError, match="specified nu is infeasible") as caught:
        NuSVC().fit(X, y, weights)
    named = float(re.search(r"at most ([\d.]+)", str(caught.value))[1])
    greatest = 2 * totals[2] / (totals[0] + totals[2])
    assert greatest - 1e-4 < named <= greatest
    for nu in (named, greatest):
        assert NuSVC(nu=nu, probability=True).fit(X, y, weights).fit_status_ == 0


def test_class_weights_weigh_the_rows():
    X, y = blobs(130)[0], np.repeat([0, 1], [119, 11])
    model = NuSVC(nu=0.9, class_weight="balanced", tol=1e-8).fit(X, y)
    expected = svm.NuSVC(nu=0.9, tol=1e-8).fit(X, y, 1 / np.bincount(y)[y]).decision_function(X)
    assert_allclose(model.decision_function(X), expected, atol=1e-4)
    assert model.set_params(nu=1).fit(X, y, np.linspace(1, 9, 130)).fit_status_ == 0


def test_a_nu_that_leaves_no_margin_is_refused():
    X, y = blobs(100, 2, 2)
    signed = (2 * y - 1)[:, None] * np.c_[X, np.ones(100)]
    # The greatest nu at which the classes' reduced hulls still meet.
    least = (
        -optimize.linprog(-np.ones(100), A_eq=signed.T, b_eq=np.zeros(3), bounds=(0, 1)).fun / 100
    )
    assert NuSVC(nu=least + 0.01, kernel="linear").fit(X, y).fit_status_ == 0
    with pytest.raises(ValueError, match=r"no margin.*raise nu"):
        NuSVC(nu=least - 0.01, kernel="linear").fit(X, y)
    for cells in (np.zeros((100, 2)), np.ones((100, 2))):
        for kernel in ("linear", "rbf"):
            with pytest.raises(ValueError, match="no margin"):
                NuSVC(nu=1, kernel=kernel).fit(cells, y)


@pytest.mark.parametrize("kind", [NuSVC, OneClassSVM])
def test_an_unfinished_fit_warns(kind):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model = kind(nu=0.1, max_iter=3).fit(scale(CANCER), DIAGNOSES)
    assert model.fit_status_ == 1
    assert model.n_iter_ == 3


@pytest.mark.parametrize("nu", [0.002, 0.1, 0.9])
@pytest.mark.parametrize("unit", [1, 1e-9, 1e6])
def test_one_class_meets_its_optimality_conditions(nu, unit):
    X = far_cell(scale(CANCER))
    model = OneClassSVM(nu=nu, gamma=0.03).fit(X, sample_weight=unit * WEIGHTS)
    values = np.zeros(len(X))
    values[model.support_] = model.dual_coef_[0]
    scores = np.exp(-0.03 * cdist(X, X, "sqeuclidean")) @ values
    assert_allclose(model.score_samples(X), scores, rtol=1e-8)
    assert values.sum() == pytest.approx(nu * unit * WEIGHTS.sum())
    shares, margins = values / (unit * WEIGHTS), scores / model.offset_
    assert shares.max() <= 1
    assert margins[shares < 1].min() > 0.999
    assert margins[shares > 0].max() < 1.001
    assert_array_equal(model.predict(X), np.where(model.decision_function(X) > 0, 1, -1))


def test_one_class_has_no_classes_and_takes_any_kernel():
    X = np.abs(blobs(60)[0])
    linear = OneClassSVM(kernel="linear", tol=1e-9).fit(X)
    assert not hasattr(linear, "classes_")
    for model, cells in [
        (OneClassSVM(kernel="precomputed", tol=1e-9), X @ X.T),
        (OneClassSVM(kernel=lambda a, b: a @ b.T, tol=1e-9), X),
    ]:
        assert_allclose(
            model.fit(cells).decision_function(cells), linear.decision_function(X), atol=1e-6
        )


def test_one_class_at_the_ends_of_its_range():
    X = blobs(40)[0]
    assert_array_equal(OneClassSVM(nu=1).fit(X).dual_coef_, np.ones((1, 40)))
    assert OneClassSVM().fit(X[:1]).dual_coef_.tolist() == [[0.5]]


def test_rows_that_surround_the_origin_are_reported():
    with pytest.warns(ConvergenceWarning, match="surround the origin"):
        model = OneClassSVM(kernel="linear").fit(scale(blobs(100, 3)[0]))
    assert np.abs(model.coef_).max() < 1e-6


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("name", ["NuSVC", "OneClassSVM"])
def test_conversion_both_ways(name, container, kernel):
    X, y = blobs(90, spread=2)
    X = np.abs(X) @ np.abs(X).T if kernel == "precomputed" else container(np.abs(X))
    for library, convert in [(ferrofit, ferrofit.to_sklearn), (svm, ferrofit.from_sklearn)]:
        model = getattr(library, name)(kernel=kernel, nu=0.79, tol=1e-6).fit(X, y)
        twin = convert(model)
        assert type(twin) is getattr(svm if library is ferrofit else ferrofit, name)
        assert_allclose(twin.decision_function(X), model.decision_function(X), atol=1e-7)
        assert_array_equal(twin.n_support_, model.n_support_)
        assert_allclose(
            convert(model).fit(X, y).decision_function(X), model.decision_function(X), atol=0.05
        )


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_one_class_as_a_graph(kernel):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("skl2onnx", exc_type=ImportError)
    from ferrofit.onnx import export

    X, queries = np.split(np.abs(blobs(120)[0]), 2)
    model = OneClassSVM(kernel=kernel).fit(X)
    session = onnxruntime.InferenceSession(export(model, queries).SerializeToString())
    labels, scores = session.run(None, {"X": np.r_[queries, np.full((1, 5), np.nan)]})
    assert_array_equal(labels.ravel(), [*model.predict(queries), 0])
    assert_allclose(scores.ravel(), [*model.decision_function(queries), np.nan], atol=1e-8)


@pytest.mark.parametrize("cell", [999_999, 999_999_999])
def test_one_class_flags_its_share_beside_a_far_cell(cell):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    X[0, 0] = cell
    assert np.mean(OneClassSVM(nu=0.2).fit_predict(X) < 0) == pytest.approx(0.2, abs=0.04)
