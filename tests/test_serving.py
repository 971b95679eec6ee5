"""A few rows in any form, from a model that may be edited or refitted meanwhile."""

import copy
import gc
import pickle
import sys
import threading
import weakref

import ferrofit
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import ESTIMATORS, blobs, each
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import pairwise_kernels

X, Y = blobs(91, 4)
X = np.abs(2 * X).round()
NAMES = list("abcd")


def scores(model, rows):
    names = ("decision_function", "predict_joint_log_proba", "predict_proba")
    return next(getattr(model, name) for name in names if hasattr(model, name))(rows)


def rebuilt(model):
    """A model with the same attributes that has never predicted."""
    return pickle.loads(pickle.dumps(model))


@each(ESTIMATORS)
@pytest.mark.parametrize("count", [1, 3, 9])
def test_a_few_rows_in_any_form_equal_those_of_a_batch(model, count):
    named = clone(model).fit(pd.DataFrame(X, columns=NAMES), Y)
    expected, rows = scores(model.fit(X, Y), X)[:count], X[:count]
    forms = [rows, rows.astype(int), rows.tolist(), list(rows), list(map(tuple, rows.tolist()))]
    forms += [pd.DataFrame(rows), rows.astype(object), np.asfortranarray(X)[:count]]
    if model.__sklearn_tags__().input_tags.sparse:
        forms += [sparse.csr_array(rows), sparse.csc_matrix(rows)]
    for form in forms:
        assert_allclose(scores(model, form), expected, atol=1e-9)
    frame = pd.DataFrame(rows, columns=NAMES)
    for form in (frame, frame.astype({"a": int, "b": "Int64"}), pl.DataFrame(rows, NAMES)):
        assert_allclose(scores(named, form), expected, atol=1e-9)


@each(ESTIMATORS)
def test_one_row_is_checked_like_many(model):
    frame = pd.DataFrame(X, columns=NAMES)
    model.fit(frame, Y).predict(frame[:1])
    for wrong in (frame[:1][NAMES[::-1]], pl.DataFrame(X[:1], list("abce"))):
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(wrong)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X[:1].tolist())
    with pytest.raises(ValueError, match="column 'b'"):
        model.predict(frame[:1].assign(b=np.inf))
    model.feature_names_in_[0] = "z"
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[:1])
    model.fit(X, Y)
    for wrong in ([[1, 2, 3]], [[1, 2, 3, 4], [1]], [1, 2, 3, 4], [], [[1, 2, 3, 1j]]):
        with pytest.raises((ValueError, TypeError)):
            model.predict(wrong)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid", "linear"])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_few_rows_of_an_svc_equal_the_kernel_sum(kernel, count):
    X, y = blobs(150, 5, 2)
    settings = {"gamma": 0.1, "coef0": 0.5, "degree": 3}
    model = ferrofit.SVC(kernel=kernel, **settings).fit(X, y)
    values = pairwise_kernels(X, model.support_vectors_, kernel, filter_params=True, **settings)
    expected = values @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X[:count]), expected[:count], atol=1e-9)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        *[(ferrofit.GaussianNB(), name) for name in ("theta_", "var_", "class_prior_")],
        (ferrofit.KernelNB(), "bandwidth_"),
        (ferrofit.MixedNB(), "class_prior_"),
        *[(ferrofit.WeightedNB(), name) for name in ("weights_", "intercept_")],
        *[(ferrofit.LogisticRegression(), name) for name in ("coef_", "intercept_")],
        *[(ferrofit.SVC(), name) for name in ("support_vectors_", "dual_coef_", "intercept_")],
        *[(ferrofit.MultinomialNB(), name) for name in ("feature_log_prob_", "class_log_prior_")],
        (ferrofit.BernoulliNB(), "feature_log_prob_"),
        (ferrofit.CategoricalNB(), "feature_log_prob_"),
    ],
)
def test_every_kind_of_edit_is_seen(model, name):
    model = clone(model).fit(X, Y)
    seen = [scores(model, X[:2])]

    def array(holder):
        value = getattr(holder, name)
        return value[0] if isinstance(value, list) else value

    def check():
        for _ in range(3):
            answer = scores(model, X[:2])
        assert not np.array_equal(answer, seen[-1])
        assert_array_equal(answer, scores(rebuilt(model), X[:2]))
        seen.extend(scores(model, X[:2]) for _ in range(2))

    array(model)[...] *= 1.1
    check()
    stored = vars(model)[name]
    (stored[0] if isinstance(stored, list) else stored)[...] *= 1.1
    del stored
    check()
    view = array(model)[:]
    for _ in range(2):
        view *= 1.1
        check()
    del view
    scores(model, X[:2])
    twin = copy.copy(model)
    scores(model, X[:2])
    array(twin)[...] *= 1.1
    check()
    if not isinstance(getattr(model, name), list):
        setattr(model, name, (1.1 * array(model)).astype(np.float32))
        check()
        array(model)[...] *= 1.1
        check()


@pytest.mark.parametrize(
    "form", [np.asfortranarray, lambda a: a.repeat(2, 1)[:, ::2], np.ndarray.tolist, pd.DataFrame]
)
def test_an_edit_is_seen_in_whatever_form_a_table_was_given(form):
    model = ferrofit.GaussianNB().fit(X, Y)
    model.theta_ = table = form(model.theta_)
    before = scores(model, X[:2])
    if isinstance(table, pd.DataFrame):
        table.iloc[0, 0] += 1
    else:
        table[0][0] += 1
    assert not np.array_equal(scores(model, X[:2]), before)
    assert_array_equal(scores(model, X[:2]), scores(rebuilt(model), X[:2]))


def test_an_edited_category_is_seen():
    frame = pd.DataFrame({"colour": ["red", "blue"] * 5})
    model = ferrofit.MixedNB().fit(frame, [0, 1] * 5)
    assert model.predict(frame[:2]).tolist() == [0, 1]
    vars(model)["categories_"]["colour"][:] = ["red", "blue"]
    assert model.predict(frame[:2]).tolist() == [1, 0]


def test_sparse_attributes_and_parameters_are_followed():
    model = ferrofit.LogisticRegression().fit(X, Y).sparsify()
    for _ in range(3):
        expected = X @ model.coef_.toarray().T + model.intercept_
        assert_allclose([model.decision_function(X) for _ in range(3)], [expected] * 3)
        model.coef_.data[0] += 1
    model = ferrofit.SVC().fit(*blobs(classes=4))
    for shape, width in [("ovr", 4), ("ovo", 6)]:
        model.set_params(decision_function_shape=shape)
        assert model.decision_function(np.zeros((1, 5))).shape == (1, width)


@each(ESTIMATORS)
def test_the_model_is_built_once_and_never_stored(model, monkeypatch):
    stored = pickle.dumps(model.fit(X, Y))
    model.predict(X[:1])
    monkeypatch.setattr(type(model), "_model", None)
    model.predict(X)
    assert pickle.dumps(model) == stored


def test_nothing_outlives_its_estimator():
    model = ferrofit.KernelNB().fit(X, Y)
    model.predict(X)
    values = weakref.ref(model._values)
    del model
    gc.collect()
    assert values() is None


@each(ESTIMATORS)
def test_a_read_only_memory_map(model, tmp_path):
    joblib.dump(model.fit(X, Y), tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    for rows in (X[:1], X, X[:1]):
        assert_array_equal(scores(mapped, rows), scores(model, rows))


@each([model for model in ESTIMATORS if not isinstance(model, ferrofit.LogisticRegressionCV)])
def test_a_prediction_during_a_refit_is_of_one_model(model):
    labels = [np.array(["a", "b", "c"])[Y], np.array(["z", "y"])[Y % 2]]
    expected = [clone(model).fit(X, y).predict(X).tolist() for y in labels]
    model.fit(X, labels[0])
    refits = threading.Thread(target=lambda: [model.fit(X, y) for y in labels * 8])
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        refits.start()
        while refits.is_alive():
            assert model.predict(X).tolist() in expected
    finally:
        refits.join()
        sys.setswitchinterval(interval)
    assert model.predict(X).tolist() == expected[1]


@pytest.mark.parametrize("kind", ["LogisticRegression", "SGDLogisticRegression", "LinearSVC"])
@pytest.mark.parametrize("table", [list, np.array, sparse.csr_array])
def test_a_linear_model_put_together_from_known_coefficients(kind, table):
    model = getattr(ferrofit, kind)()
    model.classes_, model.coef_, model.intercept_ = ["no", "yes"], table([[1.0, 2.0]]), [-4.0]
    rows = [[1.0, 2.0], [1.0, 0.0]]
    for X in (rows, np.array(rows), sparse.csr_array(rows)):
        assert model.decision_function(X).tolist() == [1, -3]
        assert model.predict(X).tolist() == ["yes", "no"]
    with pytest.raises(ValueError, match="features"):
        model.predict([[1.0, 2.0, 3.0]])
