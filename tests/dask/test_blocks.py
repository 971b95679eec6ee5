"""Rows keep their labels and weights, and an error says where it is."""

import dask
import dask.array as da
import dask.dataframe as dd
import ferrofit
import ferrofit.dask
import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone


def test_data_frames_keep_their_names_and_gaps():
    X, y = blobs()
    X[::5, 1] = np.nan
    frame = pd.DataFrame(X).add_prefix("x").assign(label=np.array(["a", "b", "c"])[y])
    lazy = dd.from_pandas(frame, 40).map_partitions(lambda part: part[part.index >= 50])
    frame = frame[50:]
    model = ferrofit.dask.fit(ferrofit.GaussianNB(), lazy.drop(columns="label"), lazy.label)
    X = frame.drop(columns="label")
    expected = ferrofit.GaussianNB().fit(X, frame.label)
    assert_array_equal(model.feature_names_in_, X.columns)
    probabilities = ferrofit.dask.predict_proba(model, lazy.drop(columns="label")).compute()
    assert_allclose(probabilities, expected.predict_proba(X), atol=1e-12)


def test_a_gap_is_placed_in_its_block():
    X, y = blobs(30, 2)
    frame, model = pd.DataFrame(X, columns=["a", "b"]), ferrofit.LogisticRegression()
    model.fit(frame, y)
    frame.loc[23, "b"] = np.nan
    lazy = dd.from_pandas(frame.assign(y=y), 3)
    with pytest.raises(ValueError, match="row 3 of block 2, column 'b'"):
        ferrofit.dask.fit(model, lazy[["a", "b"]], lazy.y)
    with pytest.raises(ValueError, match="row 3 of block 2"):
        ferrofit.dask.predict(model, lazy[["a", "b"]]).compute()


def labelled_frame(rows=4000):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    return pd.DataFrame(
        {"k": np.arange(rows), "a": rng.normal(1.5 * y), "b": rng.random(rows), "y": y}
    )


def assert_is_local_fit(model, frame):
    expected = clone(model).fit(frame[["a", "b"]], frame.y).predict_proba(frame[["a", "b"]])
    assert_allclose(model.predict_proba(frame[["a", "b"]]), expected, atol=1e-7)


@pytest.mark.parametrize("model", [ferrofit.GaussianNB(), ferrofit.LogisticRegression()], ids=str)
@pytest.mark.parametrize(
    ("scheduler", "method"), [("threads", "disk"), ("threads", "tasks"), ("distributed", "p2p")]
)
@pytest.mark.parametrize("step", ["merge", "shuffle"])
def test_shuffled_rows_keep_their_labels(model, scheduler, method, step, client):
    frame = labelled_frame()
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": method}):
        lazy, keys = dd.from_pandas(frame, 5), dd.from_pandas(frame[["k"]], 3)
        lazy = lazy.merge(keys, on="k", broadcast=False) if step == "merge" else lazy.shuffle("k")
        assert_is_local_fit(ferrofit.dask.fit(model, lazy[["a", "b"]], lazy.y), frame)


def test_columns_of_parquet_files(tmp_path):
    frame = labelled_frame()
    dd.from_pandas(frame, 8).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    model = ferrofit.dask.fit(ferrofit.GaussianNB(), lazy[["a", "b"]], lazy.y)
    assert_is_local_fit(model, frame)
    assert ferrofit.dask.predict(model, lazy[["a", "b"]]).numblocks == (8,)


def test_arrays_from_one_unordered_source_keep_their_labels():
    table = labelled_frame()[["a", "b", "y"]].to_numpy()
    lazy = da.from_array(table, (500, 3)).map_blocks(
        lambda block: np.random.default_rng().permutation(block)
    )
    model = ferrofit.dask.fit(ferrofit.GaussianNB(), lazy[:, :2], lazy[:, 2])
    assert_allclose(model.theta_, [table[table[:, 2] == k, :2].mean(axis=0) for k in (0, 1)])


def test_rows_that_were_shuffled_apart_are_not_paired_in_silence():
    lazy, model = dd.from_pandas(labelled_frame(), 4), ferrofit.GaussianNB()
    with pytest.raises(ValueError, match="same rows in different orders"):
        ferrofit.dask.fit(model, lazy[["a"]], lazy.y.map_partitions(lambda part: part[::-1]))
    lazy = lazy.shuffle("k")
    with pytest.warns(UserWarning, match="not come from the same shuffle"):
        ferrofit.dask.fit(model, lazy[["a"]].values, lazy.y.values)


def test_weights_from_a_shuffled_frame():
    frame, model = labelled_frame(), ferrofit.LogisticRegression()
    lazy = dd.from_pandas(frame, 4).shuffle("k")
    ferrofit.dask.fit(model, lazy[["a"]], lazy.y, sample_weight=lazy.b)
    assert_allclose(model.coef_, clone(model).fit(frame[["a"]], frame.y, frame.b).coef_, 1e-6)


def test_weights_in_another_order_are_refused():
    lazy = dd.from_pandas(labelled_frame(), 4)
    weights = lazy.b.map_partitions(lambda part: part[::-1])
    with pytest.raises(ValueError, match="X and sample_weight hold the same rows in different"):
        ferrofit.dask.fit(ferrofit.GaussianNB(), lazy[["a"]], lazy.y, weights)


def test_one_number_weighs_every_row():
    model = ferrofit.dask.fit(ferrofit.MultinomialNB(), da.ones((6, 2)), da.arange(6) % 2, 2.5)
    assert_array_equal(model.class_count_, [7.5, 7.5])


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        (np.ones(6), TypeError, "sample_weight must be a Dask array"),
        (da.ones(5), ValueError, "X has 6 rows, but sample_weight has 5"),
        (da.ones(6).sum(), ValueError, "a value for each row"),
        (da.ones((6, 2)), ValueError, "sample_weight.shape"),
        (-da.ones(6), ValueError, "Negative values"),
        (da.full(6, np.nan), ValueError, "sample_weight contains NaN"),
        (da.zeros(6), ValueError, "every weight is zero"),
    ],
)
@pytest.mark.parametrize("kind", ["GaussianNB", "MultinomialNB", "LogisticRegression", "LinearSVC"])
def test_bad_weights(kind, weights, error, message):
    X, model = da.arange(6.0, chunks=3)[:, None], getattr(ferrofit, kind)()
    with pytest.raises(error, match=message):
        ferrofit.dask.fit(model, X, da.arange(6) % 2, weights)
    assert not hasattr(model, "classes_")
