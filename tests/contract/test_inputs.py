"""What every estimator does with unusual and with bad input."""

import pickle
import warnings

import ferrofit
import numpy as np
import pandas as pd
import pytest
from helpers import (
    CLASSIFIERS,
    ESTIMATORS,
    NAMED,
    answers,
    blobs,
    counts,
    each,
    having,
    suited,
    takes,
    taking,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.validation import has_fit_parameter

TAKING_SPARSE = taking("sparse")


def misaligned(X):
    copy = np.ndarray(X.shape, X.dtype, bytearray(X.nbytes + 1), offset=1)
    copy[:] = X
    return copy


def read_only(X):
    return np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "misaligned": misaligned,
    "read-only": read_only,
    "list": lambda X: X.tolist(),
    "frame": pd.DataFrame,
}


@each(ESTIMATORS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int32])
def test_layout_and_type_change_no_bit(model, layout, dtype):
    X, y = blobs(203, 7)
    X = suited(model, 3 * X).astype(dtype)
    expected = answers(clone(model).fit(X.astype(float), y), X.astype(float))
    X = LAYOUTS[layout](X)
    assert_array_equal(answers(model.fit(X, y), X), expected, strict=True)


@each(ESTIMATORS)
def test_a_row_alone_and_in_a_batch(model):
    X, y = blobs(700, 11)
    queries = suited(model, 3 * X)
    together = answers(
        model.fit(queries if takes(model, "categorical") else suited(model, X), y), queries
    )
    alone = [answers(model, queries[[row]])[0] for row in range(0, 700, 13)]
    assert_allclose(alone, together[::13], rtol=0, atol=1e-12)


@each(
    [
        *having("predict_proba"),
        ferrofit.LogisticRegression(l1_ratio=1),
        ferrofit.KernelNB(kernel="uniform"),
    ]
)
@settings(max_examples=40)
@given(
    rows=st.sampled_from([6, 13, 67, 259]),
    features=st.sampled_from([1, 3, 9, 17]),
    classes=st.sampled_from([2, 3]),
    magnitudes=st.lists(st.integers(-150, 150), min_size=2, max_size=2),
    layout=st.sampled_from(["fortran", "strided"]),
    seed=st.integers(0, 999),
)
def test_probabilities_are_always_sound(model, rows, features, classes, magnitudes, layout, seed):
    X, y = blobs(rows, features, classes, seed)
    units = 10 ** np.random.default_rng(seed).uniform(*sorted(magnitudes), features)
    X = LAYOUTS[layout](suited(model, X * units))
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
    for queries in (X, X[:1], X * 1e-100):
        probabilities = model.predict_proba(queries)
        assert probabilities.min() >= 0
        assert_allclose(probabilities.sum(axis=1), 1, atol=1e-12)
        assert not np.isnan(getattr(model, "predict_log_proba", model.predict_proba)(queries)).any()


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "a", "ccc"]),
        np.array(["b", "a", "ccc"], dtype=object),
        np.array([2.0, -1.0, 7.0]),
        np.array([5, -3, 9], dtype=np.int16),
        np.array([0, -1, 127], dtype=np.int8),
        np.array([255, 0, 256], dtype=np.int32),
        np.array([0, -256, 256]),
        np.array([5, -3, 9], dtype=">i8"),
        np.array(["2021", "2020", "2022"], dtype="datetime64[D]"),
        pd.Categorical(["b", "a", "ccc"]),
    ],
)
def test_any_label_type(model, labels):
    X, y = blobs()
    X = suited(model, X)
    expected = clone(model).fit(X, np.array([1, 0, 2])[y]).predict(X)
    assert_array_equal(model.fit(X, labels[y]).predict(X), np.sort(np.asarray(labels))[expected])


def scrambled(X):
    """The same matrix with its entries reversed and each split in two."""
    X = sparse.csr_array(X[:, ::-1])
    parts = (X.data.repeat(2) / 2, X.shape[1] - 1 - X.indices.repeat(2), 2 * X.indptr)
    return sparse.csr_array(parts, shape=X.shape)


def with_wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@each([*TAKING_SPARSE, ferrofit.LogisticRegression(l1_ratio=1)])
@pytest.mark.parametrize(
    "container",
    [
        sparse.csr_matrix,
        sparse.csc_matrix,
        sparse.csc_array,
        sparse.coo_array,
        scrambled,
        with_wide_indices,
    ],
)
@pytest.mark.parametrize("features", [6, 200])
def test_sparse_input_equals_dense(model, container, features):
    X, y = blobs(150, features)
    X = suited(model, X)
    X[np.random.default_rng(0).random(X.shape) > 4 / features] = 0
    model.set_params(**{"tol": 1e-8} if hasattr(model, "tol") else {})
    expected = answers(clone(model).fit(X, y), X)
    stored = container(X)
    before = pickle.dumps(stored)
    assert_allclose(answers(model.fit(stored, y), stored), expected, atol=1e-5)
    assert pickle.dumps(stored) == before


@each(TAKING_SPARSE)
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("indices", 3, 10**6),
        ("indices", 3, -1),
        ("indptr", 2, 10**6),
        ("indptr", -1, 10**6),
        ("indptr", 0, 1),
    ],
)
def test_corrupt_sparse_indices(model, container, name, place, value):
    X, y = blobs(30)
    X = suited(model, X)
    corrupt = container(X)
    getattr(corrupt, name)[place] = value
    for call in (model.fit(X, y).predict, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="corrupt"):
            call(corrupt)


X, Y = counts(30, 5)
BAD_FITS = {
    "1-d": ((X[:, 0], Y), "Reshape your data"),
    "no rows": ((X[:0], Y[:0]), "0 sample"),
    "no columns": ((X[:, :0], Y), "0 feature"),
    "short y": ((X, Y[:-1]), "inconsistent numbers of samples"),
    "2-d y": ((X, np.c_[Y, Y]), "1d array"),
    "continuous y": ((X, Y + 0.5), "continuous"),
    "missing label": ((X, np.array(["a", None, "b"], dtype=object)[Y]), "missing label"),
    "missing label in a list": ((X, ["a", np.nan, "b"] * 10), "missing label"),
    "masked label": ((X, np.ma.masked_equal(Y, 1)), "missing label"),
    "mixed labels in a list": ((X, ["a", 1, "b"] * 10), "mixes"),
    "mixed labels": ((X, np.array(["a", 1, "b"], dtype=object)[Y]), "mixes"),
    "infinity": ((np.where(X[29, 1] == X, np.inf, X), Y), "infinity"),
    "negative weight": ((X, Y, Y - 1), "Negative values"),
    "masked weight": ((X, Y, np.ma.masked_equal(Y + 1, 3)), "sample_weight contains NaN"),
    "short weights": ((X, Y, [1, 2]), "sample_weight.shape"),
    "no weight": ((X, Y, 0 * Y), "weight is zero"),
}


@each(ESTIMATORS)
@pytest.mark.parametrize("case", BAD_FITS)
def test_a_failed_fit_names_its_cause_and_loses_nothing(model, case):
    arguments, message = BAD_FITS[case]
    if len(arguments) == 3 and not has_fit_parameter(model, "sample_weight"):
        pytest.skip("it takes no weights")
    if len(arguments) == 2 and arguments[0] is X and not is_classifier(model):
        pytest.skip("it takes no labels")
    with pytest.raises(ValueError, match=message):
        clone(model).fit(*arguments)
    before = pickle.dumps(model.fit(pd.DataFrame(X[:, :2], columns=["a", "b"]), Y > 0))
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert pickle.dumps(model) == before


@each(having("partial_fit"))
def test_a_failed_partial_fit_loses_nothing(model):
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, Y)
    before = pickle.dumps(model.partial_fit(X, Y, [0, 1, 2]))
    for arguments, message in [
        ((X, Y + 1), "do not exist"),
        BAD_FITS["infinity"],
        ((X, Y, [0, 1]), "not the same"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
    assert pickle.dumps(model) == before


@each(ESTIMATORS)
def test_bad_predictions(model):
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    with pytest.raises(ValueError, match=r"X has 4 features, but .* is expecting 5"):
        model.fit(X, Y).predict(X[:, :4])


@each(ESTIMATORS)
def test_every_parameter_is_checked(model):
    for name in model.get_params(deep=False):
        with pytest.raises(InvalidParameterError, match=f"The '{name}' parameter"):
            clone(model).set_params(**{name: object()}).fit(X, Y)


@each(ESTIMATORS)
@pytest.mark.parametrize(
    "damage",
    [
        lambda a: a[:-1],
        lambda a: a.T[::-1],
        lambda a: a[:0],
        lambda a: np.r_[a, a],
        lambda a: a * -7,
        lambda a: a * np.nan,
    ],
)
def test_overwritten_attributes_never_crash(model, damage):
    model.fit(X, Y)
    for name, value in list(vars(model).items()):
        if isinstance(value, np.ndarray) and value.dtype.kind in "fi" and value.size:
            setattr(model, name, damage(value))
            try:
                with warnings.catch_warnings(action="ignore"):
                    assert not np.isnan(answers(model, X)).any(), name
            except ValueError:
                pass
            setattr(model, name, value)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        *[(NAMED["GaussianNB"], name) for name in ("theta_", "var_", "class_prior_", "classes_")],
        (NAMED["KernelNB"], "bandwidth_"),
        (NAMED["MixedNB"], "class_prior_"),
        *[(NAMED["LogisticRegression"], name) for name in ("coef_", "intercept_", "classes_")],
        *[
            (NAMED["SVC"], name)
            for name in ("dual_coef_", "support_vectors_", "n_support_", "intercept_")
        ],
    ],
)
def test_attributes_of_the_wrong_shape_raise(model, name):
    model = clone(model).fit(X, Y)
    setattr(model, name, getattr(model, name)[:-1])
    with pytest.raises(ValueError, match=r"shape|size"):
        model.predict(X)


@each([ferrofit.GaussianNB(), ferrofit.LogisticRegression()])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_tiny_prediction_follows_every_edit_as_a_large_one_does(model, dtype, classes):
    X, y = blobs(3000, 4, classes)
    X, name = X.astype(dtype), "theta_" if isinstance(model, ferrofit.GaussianNB) else "coef_"
    model.fit(X, y).predict(X[:2])
    getattr(model, name)[0, 1] += 1
    for convert in (np.asarray, np.asfortranarray, np.float32, np.ndarray.tolist):
        setattr(model, name, convert(getattr(model, name)))
        for method in (model.predict, model.predict_proba, model.predict_log_proba):
            assert_array_equal(method(X[:2]), method(X)[:2], strict=True)


@each(ESTIMATORS)
def test_a_tiny_prediction_warns_of_missing_column_names(model):
    X, y = counts()
    model.fit(pd.DataFrame(X).add_prefix("x"), y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X[:1])
