"""What must not change a model: the container of a table, and any order. Nor may it change them."""

import csv
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import CLASSIFIERS, ESTIMATORS, answers, counts, each, having, takes, taking
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

X, Y = counts(120)
NAMES = ["d", "a", "c", "b"]
FRAME = pd.DataFrame(X, columns=NAMES)
WEIGHTS = np.linspace(0.5, 2, len(Y))
each_seed = pytest.mark.parametrize("seed", range(3))


def framed(X):
    return pd.DataFrame(X, columns=NAMES)


def as_csv(X):
    return io.StringIO(framed(X).to_csv(index=False))


def masked(X, dtype=float):
    return np.ma.masked_equal(np.nan_to_num(X, nan=-9999).astype(dtype), -9999)


def with_none(X):
    return framed(X).astype(object).where(~np.isnan(X), None)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "tuples": lambda X: tuple(map(tuple, X)),
    "list of arrays": list,
    "objects": lambda X: X.astype(object),
    "None": lambda X: with_none(X).to_numpy().tolist(),
    "text": lambda X: X.astype(str),
    "masked": masked,
    "masked integers": lambda X: masked(X, np.int16),
    "masked objects": lambda X: masked(X).astype(object),
    "masked rows": lambda X: list(masked(X)),
    "masked cells": lambda X: [list(row) for row in masked(X)],
    "pandas": framed,
    "pandas, nullable": lambda X: framed(X).convert_dtypes(),
    "pandas, arrow": lambda X: framed(X).convert_dtypes(dtype_backend="pyarrow"),
    "pandas, objects": lambda X: framed(X).convert_dtypes().astype(object),
    "pandas, text": lambda X: pd.read_csv(as_csv(X), dtype=str),
    "polars": lambda X: pl.from_pandas(framed(X)),
    "polars, integers": lambda X: pl.from_pandas(framed(X)).cast(pl.UInt8),
    "polars, decimals": lambda X: pl.from_pandas(framed(X)).cast(pl.Decimal(5, 1)),
    "polars, text": lambda X: pl.read_csv(as_csv(X), infer_schema=False),
    "arrow": lambda X: pa.Table.from_pandas(framed(X)),
    "dicts": lambda X: with_none(X).to_dict("records"),
    "DictReader": lambda X: list(csv.DictReader(as_csv(X))),
}
each_container = pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)


@each(ESTIMATORS)
@each_container
def test_every_container_gives_the_same_model(model, container):
    expected = answers(clone(model).fit(X, Y), X)
    model.fit(container(X), Y)
    for rows in (slice(None), slice(1)):
        assert_allclose(answers(model, container(X[rows])), expected[rows], rtol=0, atol=1e-12)


@each(ESTIMATORS)
@each_container
def test_a_gap_is_a_gap_in_every_container(model, container):
    gappy = X.copy()
    gappy[::7, 1] = np.nan
    if not takes(model, "allow_nan"):
        for call in (model.fit(container(X), Y).predict, lambda table: model.fit(table, Y)):
            with pytest.raises(ValueError, match="NaN"):
                call(container(gappy))
        return
    expected = answers(clone(model).fit(gappy, Y), gappy)
    model.fit(container(gappy), Y)
    for rows in (slice(None), slice(1)):
        assert_allclose(answers(model, container(gappy[rows])), expected[rows], rtol=0, atol=1e-12)


@each(CLASSIFIERS)
@pytest.mark.parametrize("container", [list, tuple, pd.Series, pl.Series, pa.array, np.ma.array])
@pytest.mark.parametrize("classes", [["a", "b", "cc"], [-1, 2**60, 2**60 + 1]])
def test_labels_and_weights_in_every_container(model, container, classes):
    labels = np.array(classes)[Y]
    arguments = [labels, WEIGHTS][: 1 + has_fit_parameter(model, "sample_weight")]
    expected = answers(clone(model).fit(X, *arguments), X)
    model.fit(X, *(container(argument.tolist()) for argument in arguments))
    assert model.classes_.tolist() == classes
    assert_array_equal(answers(model, X), expected)


def exact(model, folds):
    """The model without what depends on an order by design: folds, steps and a loose `tol`."""
    settings = {"tol": 1e-9, "probability": False, "batch_size": None, "cv": folds}
    return clone(model).set_params(**{k: v for k, v in settings.items() if hasattr(model, k)})


def halves(rows):
    first, second = np.flatnonzero(rows % 2), np.flatnonzero(rows % 2 == 0)
    return [(first, second), (second, first)]


@each(ESTIMATORS)
@each_seed
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_order_of_rows_and_of_named_columns_changes_nothing(model, seed, is_weighted):
    rng = np.random.default_rng(seed)
    X, y = counts(120, classes=2 + seed, seed=seed)
    frame = framed(X if takes(model, "categorical") else X * rng.uniform(0.9, 1, X.shape))

    def fitted(rows, names):
        weights = [WEIGHTS[rows]] * (is_weighted and has_fit_parameter(model, "sample_weight"))
        own = exact(model, halves(rows)).fit(frame.iloc[rows][names], y[rows], *weights)
        return answers(own, frame[names])

    shuffled = fitted(rng.permutation(len(y)), list(map(str, rng.permutation(NAMES))))
    assert_allclose(shuffled, fitted(np.arange(len(y)), NAMES), atol=2e-5)


@each(ESTIMATORS)
def test_a_prediction_never_takes_named_columns_by_position(model):
    expected = answers(model.fit(FRAME, Y), FRAME)
    backwards = FRAME[NAMES[::-1]]
    assert_allclose(answers(model, backwards.to_dict("records")), expected, rtol=0, atol=1e-12)
    # A frame is refused, as scikit-learn's checks demand.
    for frame in (backwards, backwards[:1], backwards.astype(str), pl.from_pandas(backwards)):
        with pytest.raises(ValueError, match="same order"):
            model.predict(frame)


def unsorted(X, kind):
    """A sparse matrix whose indices SciPy would sort, and whose zeros it would drop, in place."""
    stored = sparse.csr_array(
        (X[:, ::-1].ravel(), np.tile([3, 2, 1, 0], len(X)), 4 * np.arange(121))
    )
    return stored if kind == "csr" else sparse.csc_array(X) if kind == "csc" else stored.tocoo()


def use_every_method(model, table, labels, weights):
    model.fit(table, labels, *[weights] * has_fit_parameter(model, "sample_weight"))
    for name in dir(type(model)):
        is_answer = name.startswith(("predict", "decision_f", "feature_ev", "feature_log_li"))
        if is_answer and hasattr(model, name):
            getattr(model, name)(table)
    for name in ("score", "partial_fit"):
        if hasattr(model, name):
            getattr(model, name)(table, labels)


@each(ESTIMATORS)
@pytest.mark.parametrize(
    "container",
    [np.copy, np.asfortranarray, np.float32, *CONTAINERS.values()],
    ids=["C", "F", "float32", *CONTAINERS],
)
def test_the_callers_data_is_never_changed(model, container):
    cells = X.copy()
    cells[::7, 1] = np.nan if takes(model, "allow_nan") else 0
    given = container(cells), np.uint32(2 - Y), WEIGHTS.copy()
    before = [repr(np.ma.getdata(np.asarray(part, dtype=object)).tolist()) for part in given]
    if hasattr(model, "class_weight"):
        model.set_params(class_weight="balanced")
    use_every_method(model, *given)
    assert [repr(np.asarray(part, dtype=object).tolist()) for part in given] == before


@each(taking("sparse"))
@pytest.mark.parametrize("kind", ["csr", "csc", "coo"])
def test_the_callers_sparse_matrix_is_never_changed(model, kind):
    before = pickle.dumps(matrix := unsorted(X, kind))
    use_every_method(model, matrix, Y, WEIGHTS)
    assert pickle.dumps(matrix) == before


@each(ESTIMATORS)
def test_a_model_keeps_none_of_the_callers_arrays(model):
    cells, labels = X.copy(), Y.copy()
    expected = answers(clone(model).fit(X, Y), X)
    model.fit(cells, labels)
    cells[:], labels[:] = 0, 0
    assert_array_equal(answers(model, X), expected)
    assert not is_classifier(model) or model.classes_.tolist() == [0, 1, 2]


@each(having("partial_fit"))
def test_threads_lose_no_batch(model):
    X, y = counts(2000, 20)
    alone = clone(model)
    for _ in range(40):
        alone.partial_fit(X, y, [0, 1, 2])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.partial_fit(X, y, [0, 1, 2]), range(40)))
    assert_array_equal(answers(model, X), answers(alone, X))
    if hasattr(model, "class_count_"):
        assert_array_equal(model.class_count_, 40 * np.bincount(y))
