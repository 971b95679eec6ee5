"""A block is read as it would be in memory and is left unchanged, and an error says where it is."""

import re

import dask
import dask.array as da
import dask.dataframe as dd
import ferrofit
import ferrofit.dask
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, each
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

SPARSE_MODELS = [
    ferrofit.MultinomialNB(),
    ferrofit.ComplementNB(),
    ferrofit.BernoulliNB(binarize=2),
    ferrofit.CategoricalNB(),
    ferrofit.LogisticRegression(tol=1e-8),
    ferrofit.LinearSVC(tol=1e-8),
]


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


def scores(model, X):
    return (getattr(model, "decision_function", None) or model.predict_joint_log_proba)(X)


def untidy(form, width):
    """Counts whose entries are unsorted and repeated, and their labels."""
    rng = np.random.default_rng(0)
    y, counts = np.arange(120) % 2, rng.integers(1, 4, 480).astype(float)
    rows, columns = np.repeat(np.arange(120), 4), rng.integers(3, size=480)
    counts += 3 * y[rows] * (columns == 0)
    if form is sparse.coo_array:
        return form((counts, (rows, columns)), shape=(120, width)), y
    if form is sparse.csr_array:
        return form((counts, columns, np.arange(0, 481, 4)), shape=(120, width)), y
    order = np.lexsort((rng.random(480), columns))
    starts = np.searchsorted(columns[order], np.arange(width + 1))
    return form((counts[order], rows[order], starts), shape=(120, width)), y


def stored_arrays(X):
    return [X.data, *(X.coords if X.format == "coo" else (X.indices, X.indptr))]


def as_one_block(X):
    return da.from_delayed(dask.delayed(X), X.shape, meta=sparse.csr_array((0, X.shape[1])))


@each(SPARSE_MODELS)
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("width", [3, 8], ids=["full", "mostly empty"])
def test_sparse_blocks_are_not_changed(model, form, width, monkeypatch):
    monkeypatch.setattr("ferrofit._dask.sample.MOST_ROWS", 60)
    X, y = untidy(form, width)
    before, dense = [array.copy() for array in stored_arrays(X)], X.toarray()
    ferrofit.dask.fit(model, as_one_block(X), da.from_array(y))
    labels = ferrofit.dask.predict(model, as_one_block(X)).compute()
    for array, original in zip(stored_arrays(X), before, strict=True):
        assert_array_equal(array, original)
    expected = clone(model).fit(dense, y)
    assert_allclose(scores(model, dense), scores(expected, dense), atol=1e-5)
    assert_array_equal(labels, expected.predict(dense))


@each([ferrofit.GaussianNB(), *SPARSE_MODELS])
def test_dense_blocks_labels_and_weights_are_only_read(model):
    X, y = untidy(sparse.csr_array, 3)
    arrays = X.toarray(), y, np.linspace(0, 2, len(y))
    for array in arrays:
        array.flags.writeable = False
    lazy = [da.from_delayed(dask.delayed(array), array.shape, array.dtype) for array in arrays]
    ferrofit.dask.fit(model, *lazy)
    expected = clone(model).fit(*arrays).predict(arrays[0])
    assert_array_equal(ferrofit.dask.predict(model, lazy[0]).compute(), expected)


def two_files(folder, second):
    """A frame, and the same from two files, of which the second has the given columns."""
    X, y = untidy(sparse.csr_array, 3)
    frame = pd.DataFrame(X.toarray(), columns=["u", "v", "w"]).assign(y=y)
    frame[["u", "v", "y"]][:60].to_csv(folder / "0.csv", index=False)
    frame[second][60:].to_csv(folder / "1.csv", index=False)
    return frame, dd.read_csv(folder / "*.csv")


@each([ferrofit.GaussianNB(), *SPARSE_MODELS])
@pytest.mark.parametrize("is_named", [False, True])
def test_columns_go_by_name(model, is_named, tmp_path):
    frame, lazy = two_files(tmp_path, ["y", "v", "u"])
    X = frame[["u", "v"]]
    # Dask's optimiser would put the columns of a plain selection in order by itself.
    cells = lazy.map_partitions(lambda part: part.drop(columns="y"), enforce_metadata=False)
    ferrofit.dask.fit(model, *((lazy, "y") if is_named else (lazy.drop(columns="y"), lazy.y)))
    expected = clone(model).fit(X, frame.y)
    assert_allclose(scores(model, X), scores(expected, X), atol=1e-5)
    assert_array_equal(ferrofit.dask.predict(model, cells).compute(), expected.predict(X))


@pytest.mark.parametrize(
    ("second", "fault"),
    [(["u", "w", "y"], r"lacks \['v'\] and also has \['w'\]"), (["u", "v", "w", "y"], "also has")],
)
def test_a_block_with_other_columns_is_refused(second, fault, tmp_path):
    frame, lazy = two_files(tmp_path, second)
    model = ferrofit.GaussianNB().fit(frame[["u", "v", "y"]], frame.y)
    for arguments in [(lazy, "y"), (lazy.drop(columns="y"), lazy.y)]:
        with pytest.raises(ValueError, match=f"Block 1 of X .* {fault}"):
            ferrofit.dask.fit(model, *arguments)
    with pytest.raises(ValueError, match=f"Block 1 of X .* {fault}"):
        ferrofit.dask.predict(model, lazy).compute()


def test_a_reordered_file_that_dask_mislabels_is_refused(tmp_path):
    frame, _ = two_files(tmp_path, ["u", "v", "y"])
    model = ferrofit.dask.fit(
        ferrofit.GaussianNB(), dd.read_csv(tmp_path / "*.csv", blocksize=200), "y"
    )
    assert_allclose(model.theta_, frame.groupby("y")[["u", "v"]].mean())
    two_files(tmp_path, ["v", "u", "y"])
    lazy = dd.read_csv(tmp_path / "*.csv", blocksize=200)
    with pytest.raises(ValueError, match=r"1\.csv orders its columns .* blocksize=None"):
        ferrofit.dask.fit(model, lazy, "y")
    with pytest.raises(ValueError, match="blocksize=None"):
        ferrofit.dask.predict(model, lazy[["u", "v"]])


def outcome(fit, X):
    """The fitted model's scores for `X`, or the reason why there are none."""
    try:
        return scores(fit(), X)
    except ValueError as error:
        return re.sub(r" of block \d+", "", str(error))


def awkward_tables():
    X, _ = untidy(sparse.csr_array, 3)
    frame = pd.DataFrame(X.toarray(), columns=["a", "b", "c"])
    is_gap = frame.index == 5
    return {
        "masked": np.ma.masked_array(
            np.where(is_gap[:, None], -9999, frame), np.c_[is_gap, is_gap, is_gap]
        ),
        "nullable": frame.astype({"a": "Int64", "b": "Float32"}).assign(c=frame.c > 2),
        "nullable with a gap": frame.assign(a=frame.a.astype("Int64").mask(is_gap)),
        "times": frame.assign(a=pd.to_datetime(frame.a, unit="D")),
        "numbers as text": frame.astype({"b": str}),
        "words": frame.assign(b="many"),
        "single precision": (frame / 10).astype(np.float32),
    }


@each([ferrofit.GaussianNB(), ferrofit.BernoulliNB(binarize=0.1), ferrofit.LinearSVC(tol=1e-8)])
@pytest.mark.parametrize("kind", awkward_tables())
def test_cells_mean_what_they_mean_in_memory(model, kind):
    X, y = awkward_tables()[kind], np.arange(120) % 2
    lazy = dd.from_pandas(X, chunksize=40) if hasattr(X, "iloc") else da.from_array(X, (40, 2))
    given = outcome(lambda: ferrofit.dask.fit(model, lazy, da.from_array(y, 40)), X)
    expected = outcome(lambda: clone(model).fit(X, y), X)
    if isinstance(expected, str):
        # Any of the blocks may be the first to fail, and shows a cell of its own.
        assert re.sub(r"\d", "", given) == re.sub(r"\d", "", expected)
    else:
        assert_allclose(given, expected, atol=1e-5)
        assert_array_equal(ferrofit.dask.predict(model, lazy).compute(), model.predict(X))


@pytest.mark.parametrize(
    ("model", "labelled", "in_order"),
    [
        (ferrofit.GaussianNB(), {"priors": {1: 0.9, 0: 0.1}}, [0.1, 0.9]),
        (ferrofit.MultinomialNB(), {"alpha": {"v": 50.0, "u": 1.0}}, [1.0, 50.0]),
        (ferrofit.CategoricalNB(), {"min_categories": {"v": 90, "u": 1}}, [1, 90]),
        (ferrofit.LogisticRegression(), {"penalty_factor": {"v": 0, "u": 500}}, [500, 0]),
    ],
    ids=range(4),
)
def test_parameters_go_by_their_labels(model, labelled, in_order, tmp_path):
    (frame, lazy), [(name, values)] = two_files(tmp_path, ["y", "v", "u"]), labelled.items()
    X = frame[["u", "v"]]
    ferrofit.dask.fit(model.set_params(**{name: pd.Series(values)}), lazy, "y")
    expected = clone(model).set_params(**{name: in_order}).fit(X, frame.y)
    assert_allclose(scores(model, X), scores(expected, X), atol=1e-4)
