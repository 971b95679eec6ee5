"""ferrofit.dask on a real cluster of worker processes."""

import os
import pickle
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import ferrofit
import ferrofit.dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def awkward_blocks(X, y):
    """Sorted by class, so that blocks lack classes, and with empty blocks."""
    order, rows = np.argsort(y), (0, 7, len(y) // 2, 0, len(y) - len(y) // 2 - 7)
    columns = (X.shape[1] + 1) // 2
    return da.from_array(X[order], (rows, columns)), da.from_array(y[order], len(y) // 3)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (ferrofit.GaussianNB(), (500, 3, 3)),
        (ferrofit.LogisticRegression(), (500, 3, 2)),
        (ferrofit.LogisticRegression(C=np.inf, class_weight={"0": 3}), (500, 3, 3)),
        (ferrofit.LogisticRegression(solver="liblinear", class_weight="balanced"), (9000, 3, 2)),
        (ferrofit.LogisticRegression(C=0.01), (300, 40, 8)),
    ],
    ids=str,
)
def test_equals_the_fit_on_one_machine(model, shape):
    X, y = blobs(*shape)
    X, y = X + 3, y.astype(str)
    fitted = ferrofit.dask.fit(model, *awkward_blocks(X, y))
    assert fitted is model
    assert_array_equal(model.classes_, np.unique(y))
    assert_allclose(model.predict_proba(X), clone(model).fit(X, y).predict_proba(X), atol=1e-6)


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


def test_any_model_predicts_lazily():
    X, y = blobs()
    model = ferrofit.SVC().fit(X, y)
    lazy = ferrofit.dask.predict(model, da.from_array(X, ((0, 50, 150), 2)))
    assert isinstance(lazy, da.Array)
    assert_array_equal(lazy.compute(), model.predict(X))


def test_lazy_predictions_ignore_a_later_fit():
    X = np.array([[0.0], [1], [40], [41]])
    model, rows = ferrofit.GaussianNB().fit(X, [0, 0, 1, 1]), da.from_array(X, 2)
    classes, chances = ferrofit.dask.predict(model, rows), ferrofit.dask.predict_proba(model, rows)
    model.fit(X, [1, 1, 0, 0])
    assert_array_equal(classes.compute(), [0, 0, 1, 1])
    assert_allclose(chances.compute()[:, 1], [0, 0, 1, 1])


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


def test_a_worker_killed_in_the_middle_of_a_fit(tmp_path, client):
    X, y = blobs(800)
    log = str(tmp_path / "reads")

    def read(block):
        with open(log, "a") as file:
            file.write(".")
        if os.path.getsize(log) > 10 and not os.path.exists(log + ".died"):
            Path(log + ".died").touch()
            os._exit(1)
        return block

    fragile = da.from_array(X, (200, -1)).map_blocks(read, meta=X[:0])
    model = ferrofit.dask.fit(ferrofit.LogisticRegression(), fragile, da.from_array(y, 200))
    assert os.path.exists(log + ".died")
    assert_allclose(model.coef_, ferrofit.LogisticRegression().fit(X, y).coef_, atol=1e-7)
    client.wait_for_workers(2)


def test_traffic_does_not_grow_with_the_rows(monkeypatch):
    total, sizes = ferrofit.dask._total, []

    def measured(*arguments):
        sizes.append(len(pickle.dumps(answer := total(*arguments))))
        return answer

    monkeypatch.setattr(ferrofit.dask, "_total", measured)
    X = da.random.default_rng(0).normal(size=(400_000, 3), chunks=(100_000, 3))
    ferrofit.dask.fit(ferrofit.LogisticRegression(), X, da.sin(99 * X[:, 0]) > X[:, 1])
    assert max(sizes) < 1000


def test_separation_warns_here_too():
    X = da.arange(40.0, chunks=10).reshape(-1, 1)
    with pytest.warns(ConvergenceWarning, match="separated"):
        ferrofit.dask.fit(ferrofit.LogisticRegression(C=np.inf, tol=1e-3), X, X[:, 0] > 20)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (ferrofit.SVC(), "every pair of rows"),
        (ferrofit.KernelNB(), "every training value"),
        (ferrofit.LogisticRegression(l1_ratio=1), "L1 penalty"),
        (ferrofit.LogisticRegression(), "NaN"),
    ],
)
def test_refusals_give_their_reason(model, reason):
    with pytest.raises(ValueError, match=reason):
        ferrofit.dask.fit(model, da.full((4, 1), np.nan), da.arange(4) % 2)
    assert not hasattr(model, "n_features_in_")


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
    ("scheduler", "method"), [("threads", "disk"), ("threads", "tasks"), (None, "p2p")]
)
@pytest.mark.parametrize("step", ["merge", "shuffle"])
def test_shuffled_rows_keep_their_labels(model, scheduler, method, step, client):
    frame = labelled_frame()
    with dask.config.set({"scheduler": scheduler or client, "dataframe.shuffle.method": method}):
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


def test_a_far_cell_does_not_hide_its_column():
    X, y = np.array([[*range(1, 9), 1e15]]).T, np.array([1, 1, 1, 0, 1, 0, 0, 0, 0])
    model = ferrofit.LogisticRegression(C=np.inf)
    with dask.config.set(scheduler="sync"):
        ferrofit.dask.fit(model, da.from_array(X, (5, 1)), da.from_array(y, 5))
    assert model.coef_[0, 0] == pytest.approx(-1.282293, abs=1e-6)
