import numpy as np
import pytest
from ferrofit import LogisticRegression, LogisticRegressionCV
from helpers import X8, Y4, Y8, blobs, column
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import log_softmax
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning


def log_probabilities(model, X):
    scores = X @ model.coef_.T + model.intercept_
    return log_softmax(np.c_[0 * scores, scores] if scores.shape[1] == 1 else scores, axis=1)


def objective(model, X, y, C=1.0, l1_ratio=0.0):
    loss, w = -log_probabilities(model, X)[np.arange(len(y)), y].sum(), model.coef_
    return loss + (l1_ratio * np.abs(w).sum() + (1 - l1_ratio) * np.square(w).sum() / 2) / C


def violation(model, X, y, weights):
    """The largest breach of the optimality conditions, in units of each column's size."""
    errors = np.exp(log_probabilities(model, X)) - np.eye(len(model.classes_))[y]
    errors = (errors * weights[:, None])[:, -len(model.coef_) :]
    w, lasso = model.coef_, model.l1_ratio / model.C
    slopes = (X.T @ errors).T + (1 - model.l1_ratio) / model.C * w
    breaches = np.where(w == 0, np.maximum(abs(slopes) - lasso, 0), slopes + lasso * np.sign(w))
    sizes = np.sqrt(weights @ (X * X) * weights.sum()) + 1e-300
    of_intercept = abs(errors.sum(axis=0)).max() / weights.sum() if model.fit_intercept else 0
    return max((abs(breaches) / sizes).max(), of_intercept)


def wide_sparse(rows=400, features=900, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.csr_array(sparse.random(rows, features, 0.02, random_state=seed))
    scores = X @ rng.normal(0, 3, (features, classes)) + rng.gumbel(size=(rows, classes))
    return X, scores.argmax(axis=1)


def tight_reference(X, y, sample_weight=None, **params):
    model = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, max_iter=500)
    return model.set_params(**params).fit(X, y, sample_weight)


@settings(max_examples=150)
@given(
    shape=st.sampled_from([(40, 1), (300, 7), (61, 130), (9000, 3), (25, 450), "sparse"]),
    classes=st.sampled_from([2, 3, 6]),
    C=st.sampled_from([1e-3, 1.0, 100.0]),
    l1_ratio=st.sampled_from([0.0, 0.5, 1.0]),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 999),
)
def test_optimality_conditions(shape, classes, C, l1_ratio, fit_intercept, seed):
    rng = np.random.default_rng(seed)
    if shape == "sparse":
        X, y = wide_sparse(classes=classes, seed=seed)
    else:
        X, y = blobs(*shape, classes, seed)
        X = (X + X[:, :1] + rng.normal(size=shape[1])) * 10 ** rng.uniform(-2, 2, shape[1])
    weights = rng.choice([0, 0.5, 1, 1, 1, 1, 3], len(y))
    model = LogisticRegression(C=C, l1_ratio=l1_ratio, fit_intercept=fit_intercept)
    assert violation(model.fit(X, y, weights), X, y, weights) < 1e-6


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("container", [sparse.csr_array, np.asarray])
def test_l1_on_one_hot_columns(container, fit_intercept, classes):
    rng = np.random.default_rng(0)
    X = np.eye(30)[rng.integers(30, size=(2001, 4))].reshape(2001, -1)
    y = (X @ rng.normal(size=(120, classes)) + rng.gumbel(size=(2001, classes))).argmax(axis=1)
    model = LogisticRegression(l1_ratio=1, fit_intercept=fit_intercept).fit(container(X), y)
    assert violation(model, X, y, np.ones(2001)) < 1e-6


def test_unscaled_columns_converge():
    X, y = load_breast_cancer(return_X_y=True)
    assert objective(LogisticRegression().fit(X, y), X, y) == pytest.approx(53.794611230, rel=1e-10)


def rare_features():
    X, y = blobs(60_000, 20, 2)
    X[:, :5] = 0
    X[np.arange(25) * 1999, np.arange(25) % 5] = 50
    return X, y


def outlier():
    X, y = blobs(500, 3, 2)
    X[0, 0] = 999_999_999
    return X, y


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize(
    "data",
    [
        lambda: load_digits(return_X_y=True),
        lambda: blobs(60_000, 20, 2),
        lambda: blobs(20_000, 6, 4),
        lambda: blobs(700, 600, 2),
        lambda: wide_sparse(classes=2),
        rare_features,
    ],
)
def test_defaults_reach_the_optimum(data):
    X, y = data()
    best = objective(tight_reference(X, y), X, y)
    assert objective(LogisticRegression().fit(X, y), X, y) <= best * (1 + 1e-8)


@pytest.mark.parametrize("closeness", [1e-2, 1e-3, 1e-4, 1e-5])
@pytest.mark.parametrize("shape", [(500, 6, 2), (40_000, 6, 2), (900, 5, 3), (3000, 70, 9)])
def test_nearly_collinear_columns_need_more_than_single_precision(shape, closeness):
    X, y = blobs(*shape, spread=0.2)
    mixed = np.c_[X[:, 0], X[:, :1] + closeness * X[:, 1:3], X[:, 3:]]
    # Without a penalty, mixing the columns changes no probability.
    best = objective(tight_reference(X, y, C=np.inf), X, y, np.inf)
    ours = objective(LogisticRegression(C=np.inf).fit(mixed, y), mixed, y, np.inf)
    assert ours == pytest.approx(best, rel=1e-8)


@pytest.mark.parametrize("unit", [1e-200, 1e-40, 1e40, 1e200])
def test_weights_beyond_the_range_of_single_precision(unit):
    X, y = blobs(301, 5, 3)
    model = LogisticRegression(C=1 / unit).fit(X, y, np.full(301, unit))
    assert_allclose(model.coef_, tight_reference(X, y).coef_, atol=1e-7)


@pytest.mark.parametrize("label", [0, 1])
def test_a_huge_outlier_does_not_stop_the_solver(label):
    X, y = outlier()
    y[0] = label
    model = LogisticRegression().fit(X, y)
    # The row is either fitted at no cost, or pins its column's coefficient to zero.
    rivals = [tight_reference(X[1:], y[1:]), tight_reference(X[1:] * [0, 1, 1], y[1:])]
    rivals[1].coef_[0, 0] = 1e-7 if label else -1e-7
    assert objective(model, X, y) <= min(objective(rival, X, y) for rival in rivals) * (1 + 1e-8)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 2.0, 1: 0.5}])
@pytest.mark.parametrize("classes", [2, 4])
def test_agrees_with_scikit_learn(class_weight, classes):
    X, y = blobs(301, 5, classes)
    ours = LogisticRegression(C=0.3, class_weight=class_weight).fit(X, y, np.ones(301) * 2)
    theirs = tight_reference(X, y, np.ones(301) * 2, C=0.3, class_weight=class_weight)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    for method in ("predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-7)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("offset", [2000, 1e9])
def test_an_offset_does_not_stop_the_solver(container, offset):
    model = LogisticRegression(C=np.inf).fit(container(X8 + offset), Y8)
    assert model.coef_[0, 0] == pytest.approx(np.log(9), rel=1e-7)


def test_an_offset_in_a_wide_sparse_matrix():
    X, y = wide_sparse()
    extra = column(y + np.random.default_rng(0).normal(size=len(y)))
    fits = [LogisticRegression().fit(sparse.hstack([X, extra + shift]), y) for shift in (0, 1e9)]
    assert_allclose(fits[1].coef_, fits[0].coef_, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_without_a_penalty_units_change_nothing(classes):
    X, y = blobs(classes=classes)
    moved = X * [1e-140, 1e-6, 1, 1e7, 1e140] + [0, 1, -1e6, 1e12, 0]
    expected = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    model = LogisticRegression(C=np.inf).fit(moved, y)
    assert_allclose(model.predict_proba(moved), expected, atol=1e-7)


def test_collinear_columns_without_a_penalty():
    X, y = blobs()
    doubled = np.c_[X, X[:, 0] - X[:, 1], np.ones(len(y))]
    expected = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    model = LogisticRegression(C=np.inf).fit(doubled, y)
    assert_allclose(model.predict_proba(doubled), expected, atol=1e-7)


def test_log_probabilities_do_not_round_to_infinity():
    log_proba = LogisticRegression().fit(X8, Y8).predict_log_proba([[100]])
    assert log_proba[0, 0] == pytest.approx(-66.53768, abs=0.01)


def partly_separated(classes):
    X, y = blobs(2000, 3, classes)
    return np.c_[X, (y == 1) & (np.arange(2000) % 50 == 0)], y


@pytest.mark.parametrize(
    "data",
    [
        (column([0, 1, 2, 3]), Y4),
        (column([0, 1, 1, 3]), Y4),
        partly_separated(2),
        partly_separated(3),
        blobs(30, 400, 3),
        wide_sparse(),
    ],
)
def test_separation_warns_and_stays_usable(data):
    X, y = data
    with pytest.warns(ConvergenceWarning, match="separated.*no finite optimum"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert objective(model, X, y, np.inf) < objective(tight_reference(X, y), X, y, np.inf)


def test_running_out_of_iterations_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = LogisticRegression(max_iter=2).fit(*load_breast_cancer(return_X_y=True))
    assert_array_equal(model.n_iter_, [2])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("scaling", [0.2, 5.0])
def test_liblinear_keeps_its_penalised_intercept(l1_ratio, scaling):
    X, y = blobs(classes=2)
    params = {"l1_ratio": l1_ratio, "solver": "liblinear", "intercept_scaling": scaling, "C": 0.2}
    ours = LogisticRegression(**params).fit(X + 1, y)
    theirs = linear_model.LogisticRegression(**params, tol=1e-9, max_iter=9999, random_state=0)
    theirs.fit(X + 1, y)
    assert_allclose(
        np.c_[ours.coef_, ours.intercept_], np.c_[theirs.coef_, theirs.intercept_], atol=1e-5
    )
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


def test_a_warm_start_is_quick_and_a_wild_one_is_harmless():
    X, y = blobs()
    model = LogisticRegression(warm_start=True).fit(X, y)
    optimum = model.coef_
    assert_array_equal(model.fit(X, y).n_iter_, [1])
    model.coef_ = optimum * -1e200
    assert_allclose(model.fit(X, y).coef_, optimum, atol=1e-7)


def test_sparsify_and_densify():
    X, y = blobs(features=30)
    model = LogisticRegression(l1_ratio=1, C=0.05).fit(X, y)
    coefficients, expected = model.coef_, model.predict_proba(X)
    assert 0 < model.sparsify().coef_.nnz < coefficients.size / 2
    assert_array_equal(model.predict_proba(X), expected)
    assert_array_equal(model.densify().coef_, coefficients)


def test_a_class_without_weight_is_never_predicted():
    X, y = blobs()
    model = LogisticRegression().fit(X, y, y != 1)
    assert model.predict_proba(X)[:, 1].max() < 1e-12
    assert violation(model, X, y, 1.0 * (y != 1)) < 1e-7


def test_a_million_columns_are_never_made_dense():
    X, y = wide_sparse()
    spread = sparse.csr_array((X.data, X.indices * 1000, X.indptr), shape=(len(y), 10**6))
    for l1_ratio in (0, 1):
        model = LogisticRegression(l1_ratio=l1_ratio)
        assert_allclose(
            model.fit(spread, y).coef_[:, :900_000:1000], model.fit(X, y).coef_, atol=1e-5
        )


def ngrams(classes):
    """Words of which most have three copies, as the n-grams of a rare phrase do."""
    X, y = wide_sparse(120, 400, classes)
    return sparse.hstack([X, X[:, 50:], X[:, 50:]], format="csr"), y


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("data", [ngrams, lambda classes: blobs(40, 600, classes, spread=0.1)])
def test_wide_data_reaches_the_optimum_alone_and_on_folds(data, classes, l1_ratio):
    X, y = data(classes)
    weights, train = np.arange(len(y)) % 4, np.arange(5, len(y))[::-1]
    model = LogisticRegression(C=30, l1_ratio=l1_ratio).fit(X[train], y[train], weights[train])
    assert violation(model, X[train], y[train], weights[train]) < 1e-6
    search = LogisticRegressionCV(Cs=[1, 30], l1_ratios=[l1_ratio], cv=[(train, np.arange(5))])
    path = search.fit(X, y, weights).coefs_paths_[0, 0, 1]
    model.coef_, model.intercept_ = path[:, :-1], path[:, -1]
    assert violation(model, X[train], y[train], weights[train]) < 1e-6


def test_a_lasso_uses_one_of_several_copies():
    X, y = ngrams(2)
    coefficients = LogisticRegression(C=30, l1_ratio=1).fit(X, y).coef_[0]
    assert (coefficients[50:400].any(), coefficients[400:].any()) == (True, False)
