"""Rows keep their labels, weights and predictions, or are refused."""

from itertools import product

import dask
import dask.array as da
import dask.dataframe as dd
import ferrofit
import ferrofit.dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.pipeline import make_pipeline

CURE = "Pass one data frame with the names"
SCHEDULERS = [("threads", "disk"), ("threads", "tasks"), ("distributed", "p2p")]
KEYS = pd.DataFrame({"group": range(40)})
STEPS = {
    "merge": lambda lazy: lazy.merge(dd.from_pandas(KEYS, 3), on="group", broadcast=False),
    "shuffle": lambda lazy: lazy.shuffle("k", ignore_index=True),
    "repeated index": lambda lazy: lazy.set_index("group"),
    "merge and sample": lambda lazy: STEPS["merge"](lazy).sample(frac=1, random_state=0),
}


@pytest.fixture(params=SCHEDULERS, ids="-".join)
def _on_each_scheduler(request, client):
    scheduler, method = request.param
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": method}):
        yield


def labelled_frame(rows=4000):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    return pd.DataFrame(
        {"k": np.arange(rows), "a": rng.normal(1.5 * y), "b": rng.random(rows), "y": y}
    ).assign(group=rng.integers(len(KEYS), size=rows))


def assert_is_local_fit(model, frame):
    expected = clone(model).fit(frame[["a", "b"]], frame.y).predict_proba(frame[["a", "b"]])
    assert_allclose(model.predict_proba(frame[["a", "b"]]), expected, atol=1e-7)


@pytest.mark.parametrize("model", [ferrofit.GaussianNB(), ferrofit.LogisticRegression()], ids=str)
@pytest.mark.usefixtures("_on_each_scheduler")
@pytest.mark.parametrize("step", ["merge", "repeated index"])
def test_shuffled_rows_keep_their_labels(model, step):
    lazy = STEPS[step](dd.from_pandas(frame := labelled_frame(), 3))
    assert_is_local_fit(ferrofit.dask.fit(model, lazy[["a", "b"]], lazy.y), frame)


@pytest.mark.usefixtures("_on_each_scheduler")
@pytest.mark.parametrize("step", STEPS)
def test_labels_and_weights_by_name(step):
    lazy = STEPS[step](dd.from_pandas(frame := labelled_frame(), 3))
    model = ferrofit.dask.fit(ferrofit.GaussianNB(), lazy[["b", "y", "a"]], "y", "b")
    means = [np.average(part.a, weights=part.b) for _, part in frame.groupby("y")]
    assert model.feature_names_in_.tolist() == ["a"]
    assert_allclose(model.theta_.ravel(), means)


def test_a_name_beside_a_collection():
    lazy = dd.from_pandas(frame := labelled_frame(), 3).shuffle("k")
    expected = ferrofit.LinearSVC().fit(frame[["a"]], frame.y, frame.b).coef_
    numbered = lazy[["a", "y"]].rename(columns={"a": 0, "y": 1})
    for data in [(lazy[["a", "b"]], lazy.y, "b"), (numbered, 1, lazy.b)]:
        assert_allclose(ferrofit.dask.fit(ferrofit.LinearSVC(), *data).coef_, expected, 1e-4)


def test_a_name_must_be_a_column():
    lazy, model = dd.from_pandas(labelled_frame(), 3)[["a", "y"]], ferrofit.GaussianNB()
    with pytest.raises(ValueError, match=r"sample_weight='w' is not among .* \['a', 'y'\]"):
        ferrofit.dask.fit(model, lazy, "y", "w")
    with pytest.raises(TypeError, match="X is no data frame"):
        ferrofit.dask.fit(model, lazy.values, "y")


def test_columns_of_parquet_files(tmp_path):
    frame = labelled_frame()
    dd.from_pandas(frame, 8).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    model = ferrofit.dask.fit(ferrofit.GaussianNB(), lazy[["a", "b"]], lazy.y)
    assert_is_local_fit(model, frame)
    assert len(ferrofit.dask.predict(model, lazy[["a", "b"]]).compute()) == len(frame)


def test_arrays_from_one_unordered_source_keep_their_labels():
    table = labelled_frame()[["a", "b", "y"]].to_numpy()
    lazy = da.from_array(table, (500, 3)).map_blocks(
        lambda block: np.random.default_rng().permutation(block)
    )
    model = ferrofit.dask.fit(ferrofit.GaussianNB(), lazy[:, :2], lazy[:, 2])
    assert_allclose(model.theta_, [table[table[:, 2] == k, :2].mean(axis=0) for k in (0, 1)])


def as_array(collection):
    return collection.to_dask_array(lengths=True)


APART = {
    "arrays": lambda X, y: (X.values, y.values),
    "an array and a series": lambda X, y: (X.values, y),
    "persisted": lambda X, y: (X.persist(), y.persist()),
    "one persisted": lambda X, y: (X.persist(), y),
    "persisted arrays": lambda X, y: (as_array(X).persist(), as_array(y).persist()),
    "arrays of persisted": lambda X, y: (as_array(X.persist()), as_array(y.persist())),
    "worked on and persisted": lambda X, y: ((X.values + 0).persist(), (y.values + 0).persist()),
}


@pytest.mark.parametrize(
    ("step", "way"),
    [*product(["merge", "shuffle", "repeated index"], APART), ("merge and sample", "persisted")],
)
def test_rows_that_may_be_shuffled_apart_are_refused(step, way):
    lazy = STEPS[step](dd.from_pandas(labelled_frame(400), 3))
    with pytest.raises(ValueError, match=f"X and y .*{CURE}"):
        ferrofit.dask.fit(ferrofit.GaussianNB(), *APART[way](lazy[["a"]], lazy.y))


@pytest.mark.usefixtures("_on_each_scheduler")
@pytest.mark.parametrize("way", ["arrays", "persisted"])
def test_so_are_weights(way):
    lazy = STEPS["repeated index"](dd.from_pandas(labelled_frame(400), 3))
    rows, weights = APART[way](lazy[["a", "y"]], lazy.b)
    data = (rows, "y") if way == "persisted" else (rows[:, :1], rows[:, 1])
    with pytest.raises(ValueError, match=f"X and sample_weight .*{CURE}"):
        ferrofit.dask.fit(ferrofit.GaussianNB(), *data, weights)


@pytest.mark.parametrize("way", [way for way in APART if way != "worked on and persisted"])
def test_selections_straight_from_files_are_paired(way, tmp_path):
    dd.from_pandas(frame := labelled_frame(400), 3).to_csv(tmp_path / "*.csv", index=False)
    lazy = dd.read_csv(tmp_path / "*.csv")
    model = ferrofit.dask.fit(ferrofit.GaussianNB(), *APART[way](lazy[["a"]], lazy.y))
    assert_allclose(model.theta_.ravel(), frame.groupby("y").a.mean())


@pytest.mark.usefixtures("_on_each_scheduler")
def test_pairings_that_can_be_shown():
    lazy = dd.from_pandas(frame := labelled_frame(400), 3)
    whole, indexed = STEPS["merge"](lazy).persist(), lazy.set_index("b")
    for X, y in [
        (whole[["a"]], whole.y),
        (whole[["a"]].values, whole.y.values),
        (indexed[["a"]].persist(), indexed.y.persist()),
        (lazy[["a"]].persist(), lazy.y.persist()),
        (lazy[["a"]].reset_index(drop=True), lazy.y),
        [(da.from_array(cells.to_numpy(), 150) + 0).persist() for cells in (frame[["a"]], frame.y)],
    ]:
        model = ferrofit.dask.fit(ferrofit.GaussianNB(), X, y)
        assert_allclose(model.theta_.ravel(), frame.groupby("y").a.mean())


def test_indexes_that_disagree_are_refused():
    lazy, model = dd.from_pandas(frame := labelled_frame(), 4), ferrofit.GaussianNB()
    with pytest.raises(ValueError, match="same rows in different orders"):
        ferrofit.dask.fit(model, lazy[["a"]], lazy.y.map_partitions(lambda part: part[::-1]))
    # `from_pandas` sorts the rows by their index, and these labels have lost theirs.
    drawn = frame.sample(400, random_state=0)
    X, y = dd.from_pandas(drawn[["a"]], 1), dd.from_pandas(pd.Series(drawn.y.to_numpy()), 1)
    with pytest.raises(ValueError, match="different indexes"):
        ferrofit.dask.fit(model, X, y)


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


@pytest.mark.usefixtures("_on_each_scheduler")
@pytest.mark.parametrize("step", STEPS)
def test_predictions_are_assigned_to_their_rows(step):
    frame = labelled_frame(400).assign(y=lambda frame: np.where(frame.y, "yes", "no"))
    model = ferrofit.LogisticRegression().fit(frame[["a"]], frame.y)
    lazy = STEPS[step](dd.from_pandas(frame, 3))
    lazy = lazy.assign(
        label=ferrofit.dask.predict(model, lazy[["a"]]),
        chance=ferrofit.dask.predict_proba(model, lazy[["a"]])["yes"],
    )
    for part in lazy.compute(), lazy.head(20), lazy[lazy.b > 0.5].compute():
        assert part.label.tolist() == model.predict(part[["a"]]).tolist()
        assert_allclose(part.chance, model.predict_proba(part[["a"]])[:, 1])


def test_shuffled_text_is_predicted_as_a_series_and_not_as_an_array():
    frame = labelled_frame(400).assign(text=lambda frame: np.where(frame.y, "win now", "see you"))
    hasher = HashingVectorizer(n_features=64, alternate_sign=False)
    pipeline = make_pipeline(hasher, ferrofit.MultinomialNB()).fit(frame.text, frame.y)
    lazy = STEPS["merge"](dd.from_pandas(frame, 3))
    both = lazy.assign(label=ferrofit.dask.predict(pipeline, lazy.text)).compute()
    assert both.label.tolist() == both.y.tolist()
    words = lazy.text.map_partitions(hasher.transform, meta=hasher.transform([""])[:0])
    with pytest.raises(ValueError, match="Pass the frame or series itself"):
        ferrofit.dask.predict(pipeline[-1], words)
