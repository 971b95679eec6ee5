"""What every estimator does with data frames: sparse ones, and errors that name a column."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import ESTIMATORS, NAMED, answers, counts, each
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

X, Y = counts(60, 3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
NUMERIC = [model for model in ESTIMATORS if not hasattr(model, "distributions")]


@each(ESTIMATORS)
@pytest.mark.parametrize("fill", [0.0, 1.0])
def test_a_frame_of_sparse_columns(model, fill):
    dense = FRAME.where(FRAME > 0, fill)
    frame = dense.astype(pd.SparseDtype(float, fill))
    expected = answers(clone(model).fit(dense, Y), dense)
    assert_allclose(answers(model.fit(frame, Y), frame), expected, atol=1e-9)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]


def test_a_frame_of_sparse_columns_stays_sparse():
    frame = pd.DataFrame.sparse.from_spmatrix(sparse.csr_array(X)).astype(pd.SparseDtype(float, 0))
    assert sparse.issparse(clone(NAMED["SVC"]).fit(frame, Y).support_vectors_)


@each(NUMERIC)
@pytest.mark.parametrize(
    ("table", "label"),
    [
        (FRAME.assign(b="x"), "'b'"),
        (FRAME.assign(b=pd.Categorical(["x"] * 60)), "'b'"),
        (FRAME.assign(b=pd.Timestamp("2020-01-01")), "'b'"),
        (FRAME.assign(b=[1.5] * 59 + ["?"]), "'b'"),
        (pl.DataFrame({"a": X[:, 0], "b": ["x"] * 60, "c": X[:, 2]}), "'b'"),
        (FRAME.assign(b=pd.Timestamp("2020-01-01", tz="UTC")), "'b'"),
        (FRAME.assign(b=pd.Timedelta(days=1)), "'b'"),
        (FRAME.astype(int).astype("datetime64[s]"), "'a'"),
        (pl.from_pandas(FRAME).cast(pl.Int32).cast(pl.Date), "'a'"),
        (X.astype(int).astype("datetime64[us]"), "0"),
        (X.astype(int).astype("timedelta64[ns]"), "0"),
        (list(X.astype(int).astype("datetime64[ns]")), "0"),
        ([[1.0, np.timedelta64(5, "ns"), 2.0]] * 60, "1"),
        ([[1.0, "x", 2.0]] * 60, "1"),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_text_and_times_are_named_by_their_column(model, table, label):
    for call in (model.fit(FRAME, Y).predict, lambda table: model.fit(table, Y)):
        with pytest.raises((TypeError, ValueError), match=f"Column {label} holds .* not a number"):
            call(table)


@each(ESTIMATORS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_cell_is_named_by_its_column(model, value):
    if np.isnan(value) and model.__sklearn_tags__().input_tags.allow_nan:
        pytest.skip("it takes gaps")
    bad = FRAME.copy()
    bad.loc[41, "b"] = value
    model.fit(FRAME, Y)
    for name in ("fit", "partial_fit", "score"):
        if hasattr(model, name):
            with pytest.raises(ValueError, match="column 'b'"):
                getattr(model, name)(bad, Y)
    for name in ("predict", "predict_proba", "decision_function", "feature_log_likelihood"):
        if hasattr(model, name):
            with pytest.raises(ValueError, match="column 'b'"):
                getattr(model, name)(bad)
