import numpy as np
import pytest
from ferrofit import SVC
from helpers import X4, Y4, blobs, column
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": "auto", "C": 30, "class_weight": "balanced"},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 3, "coef0": 1.0},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": -0.5},
    {"kernel": rbf_kernel},
]


@pytest.mark.parametrize("params", KERNELS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_agrees_with_scikit_learn(params, classes, shape):
    (X, y), queries = blobs(401, 5, classes), blobs(50, 5, seed=1)[0]
    params = {**params, "tol": 1e-7, "decision_function_shape": shape, "break_ties": shape == "ovr"}
    weights = np.linspace(0.5, 2, len(y))
    ours, theirs = SVC(**params).fit(X, y, weights), svm.SVC(**params).fit(X, y, weights)
    assert_allclose(ours.decision_function(queries), theirs.decision_function(queries), atol=1e-3)
    assert_array_equal(ours.predict(queries), theirs.predict(queries))
    for name in ("support_", "n_support_", "support_vectors_", "class_weight_", "shape_fit_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    for name in ("dual_coef_", "intercept_", *["coef_"] * (params["kernel"] == "linear")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=2e-3)


def test_a_precomputed_kernel():
    X, y = blobs()
    model = SVC(kernel="precomputed", tol=1e-7).fit(rbf_kernel(X), y)
    expected = svm.SVC(gamma="auto", tol=1e-7).fit(X, y).decision_function(X[:9] + 1)
    assert_allclose(model.decision_function(rbf_kernel(X[:9] + 1, X)), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("density", [0.03, 0.5])
def test_wide_data_whether_sparse_or_dense(kernel, density):
    X = sparse.csr_array(sparse.random(300, 700, density, random_state=0))
    y, dense = np.arange(300) % 4, X.toarray()
    params = {"kernel": kernel, "tol": 1e-7, "decision_function_shape": "ovo"}
    expected = svm.SVC(**params).fit(dense, y).decision_function(dense)
    for rows in (X, dense):
        model = SVC(**params).fit(rows, y)
        assert sparse.issparse(model.dual_coef_) == sparse.issparse(rows)
        for queries in (X, dense):
            assert_allclose(model.decision_function(queries), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_narrow_sparse_rows_give_the_bits_of_dense_ones(kernel):
    X, y = blobs()
    X[X < 0] = 0
    dense, other = (SVC(kernel=kernel).fit(rows, y) for rows in (X, sparse.csr_array(X)))
    assert_array_equal(other.dual_coef_.toarray(), dense.dual_coef_)


@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.parametrize("classes", [2, 7])
def test_dense_rows_that_are_mostly_zeros(offset, classes):
    X, y = blobs(333, 200, classes)
    X[X < 0.8] = 0
    shifted = X + offset * (np.arange(200) == 3)
    X = shifted - offset * (np.arange(200) == 3)
    params = {"gamma": 0.005, "tol": 1e-9, "decision_function_shape": "ovo"}
    model, theirs = SVC(**params).fit(shifted, y), svm.SVC(**params).fit(X, y)
    assert_allclose(model.decision_function(shifted), theirs.decision_function(X), atol=1e-5)
    alone, together = model.decision_function(shifted[:5]), model.decision_function(shifted)[:5]
    assert_allclose(alone, together, rtol=0, atol=1e-12)


@settings(max_examples=80)
@given(
    rows=st.sampled_from([2, 9, 150, 1500]),
    features=st.sampled_from([1, 6, 90]),
    kernel=st.sampled_from(["rbf", "linear", "poly", "sigmoid"]),
    C=st.sampled_from([0.01, 1.0, 30.0]),
    shrinking=st.booleans(),
    cache_size=st.sampled_from([0.05, 1, 200]),
    seed=st.integers(0, 999),
)
def test_kkt_conditions(rows, features, kernel, C, shrinking, cache_size, seed):
    X, y = blobs(rows, features, 2, seed, spread=1.2 / features**0.5)
    X, weights = X.round(1), np.random.default_rng(seed).choice([0.5, 1, 2], rows)
    params = {"gamma": 0.5 / features, "coef0": 0.3, "degree": 2}
    model = SVC(C=C, kernel=kernel, shrinking=shrinking, cache_size=cache_size, **params)
    signs, beta = 2 * y - 1, np.zeros(rows)
    model.fit(X, y, weights)
    beta[model.support_] = model.dual_coef_[0]
    gram = pairwise_kernels(X, metric=kernel, filter_params=True, **params)
    alpha, margins = signs * beta, signs * (gram @ beta + model.intercept_)
    assert abs(beta.sum()) < 1e-9 * C
    assert np.all((alpha >= 0) & (alpha <= C * weights))
    assert np.all(margins[alpha < C * weights] >= 1 - 1.001e-3)
    assert np.all(margins[alpha > 0] <= 1 + 1.001e-3)
    assert_allclose(signs * model.decision_function(X), margins, atol=1e-7)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("offset", [1e5, 1e9])
def test_an_offset_costs_no_precision(container, offset):
    X = container(X4 + offset)
    decisions = SVC(kernel="linear").fit(X, Y4).decision_function(X)
    assert_allclose(decisions, [-5 / 3, -1, 1, 5 / 3], atol=1e-5)
    expected = svm.SVC(tol=1e-8).fit(X4, Y4).decision_function(X4)
    assert_allclose(SVC(tol=1e-8).fit(X, Y4).decision_function(X), expected, atol=1e-5)


@pytest.mark.parametrize("probability", [True, "consistent"])
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("y", [Y4, [0, 1, 1, 1], [0, 1, 0, 1]])
def test_probabilities_never_run_backwards(probability, seed, y):
    model = SVC(probability=probability, random_state=seed).fit(column([0, 1, 2, 3]), y)
    queries = column(np.linspace(-2, 5, 50))
    rising = model.predict_proba(queries)[np.argsort(model.decision_function(queries)), 1]
    assert np.all(np.diff(rising) >= 0)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 4])
def test_platt_scaling_is_as_good_as_scikit_learns(classes):
    X, y = blobs(3000, 5, classes)
    train, queries = (X[:1500], y[:1500]), X[1500:]
    ours, theirs = (kind(probability=True, random_state=0).fit(*train) for kind in (SVC, svm.SVC))
    assert np.abs(ours.predict_proba(queries) - theirs.predict_proba(queries)).mean() < 0.01
    assert (
        log_loss(y[1500:], ours.predict_proba(queries))
        < log_loss(y[1500:], theirs.predict_proba(queries)) + 0.01
    )
    assert_allclose(ours.probA_, theirs.probA_, rtol=0.15)
    assert_array_equal(
        ours.decision_function(queries), SVC().fit(*train).decision_function(queries)
    )


@pytest.mark.parametrize("classes", [2, 3, 6])
@pytest.mark.parametrize("break_ties", [False, True])
def test_consistent_probabilities_agree_with_predict(classes, break_ties):
    X, y = blobs(600, 2, classes)
    y[:300] = 0
    model = SVC(probability="consistent", break_ties=break_ties, random_state=0, C=10).fit(X, y)
    queries = np.random.default_rng(0).normal(0, 2, (5000, 2))
    assert_array_equal(model.predict_proba(queries).argmax(axis=1), model.predict(queries))
    assert_array_equal(model.predict_log_proba(queries).argmax(axis=1), model.predict(queries))
    assert_allclose(model.predict_proba(queries).sum(axis=1), 1, atol=1e-12)


def test_a_class_without_weight():
    X, y = column([0, 1, 4, 5, 8, 9]), [0, 0, 1, 1, 2, 2]
    model = SVC(kernel="linear", probability=True).fit(X, y, [0, 0, 1, 1, 1, 1])
    assert_array_equal(model.predict(X), [1, 1, 1, 1, 2, 2])
    assert_array_equal(model.support_, [3, 4])
    assert model.predict_proba(X)[:, 0].max() < 1e-6


def test_a_row_without_weight_is_no_row():
    X, y = blobs()
    kept = np.arange(len(y)) % 3 > 0
    X[~kept] *= 100
    params = {"class_weight": "balanced", "tol": 1e-7}
    ours, theirs = SVC(**params).fit(X, y, kept), svm.SVC(**params).fit(X[kept], y[kept])
    assert_array_equal(ours.support_, np.flatnonzero(kept)[theirs.support_])
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def test_a_badly_scaled_problem_ends():
    X, y = column([0, 1000, 2000, 3000]), [0, 1, 0, 1]
    assert_allclose(SVC(kernel="linear").fit(X, y).coef_, [[2 / 3000]], rtol=1e-2)
    assert_allclose(SVC(kernel="linear").fit(X * 1e6, y).coef_, [[2 / 3e9]], rtol=1e-2)
    with pytest.warns(ConvergenceWarning, match="max_iter=50"):
        assert_array_equal(SVC(kernel="linear", max_iter=50).fit(X, y).n_iter_, [50])


def test_verbose_reports_each_pair(capsys):
    SVC(verbose=True).fit(*blobs())
    assert capsys.readouterr().out.count("support vectors") == 3


@pytest.mark.parametrize(
    ("params", "X", "y", "message"),
    [
        ({"C": 0}, X4, Y4, "'C' parameter"),
        ({"kernel": "cubic"}, X4, Y4, "'kernel' parameter"),
        ({"probability": "yes"}, X4, Y4, "'probability' parameter"),
        ({}, X4, [1, 1, 1, 1], "number of classes"),
        ({"kernel": "precomputed"}, X4, Y4, "square"),
        ({"kernel": "poly", "gamma": 1e300}, X4, Y4, "not finite"),
    ],
)
def test_bad_input(params, X, y, message):
    with pytest.raises(ValueError, match=message):
        SVC(**params).fit(X, y)


def beside_empty_columns(X, count=2**23):
    return sparse.hstack([sparse.csr_array((len(X), count)), X], format="csr")


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, beside_empty_columns])
@pytest.mark.parametrize("classes", [2, 3])
def test_an_offset_costs_the_planes_no_digits(container, classes):
    X, y = blobs(120, 3, classes)
    params = {"kernel": "linear", "tol": 1e-7, "decision_function_shape": "ovo"}
    theirs, far = svm.SVC(**params).fit(X, y), container(X + 1e9)
    model = SVC(**params).fit(far, y)
    planes = sparse.csr_array(model.coef_)[:, -3:].toarray()
    assert_allclose(planes, theirs.coef_, atol=1e-4)
    decisions = model.decision_function(far)
    assert_allclose(decisions, theirs.decision_function(X), atol=1e-3)
    assert_allclose(((X + 1e9) @ planes.T + model.intercept_).squeeze(), decisions, atol=1e-4)


@pytest.mark.parametrize(("kernel", "offset"), [("rbf", 1e9), ("rbf", 0), ("poly", 0)])
def test_wide_rows_with_an_offset_and_with_columns_that_training_lacks(kernel, offset):
    X, y = blobs(120, 3)
    X, queries = np.c_[np.zeros(120), X], blobs(40, 4, seed=1)[0]
    params, shift = {"kernel": kernel, "gamma": 0.3, "tol": 1e-7}, [0, 0, 0, offset]
    model = SVC(**params).fit(beside_empty_columns(X + shift, 999), y)
    expected = svm.SVC(**params).fit(X, y).decision_function(queries)
    wide = beside_empty_columns(queries + shift, 999)
    for rows in (wide, wide.toarray()):
        assert_allclose(model.decision_function(rows), expected, atol=1e-4)
