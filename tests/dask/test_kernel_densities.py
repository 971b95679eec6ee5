"""`KernelNB` from the summaries of blocks, against the fit on every value."""

import pickle

import dask.array as da
import ferrofit
import ferrofit.dask
import ferrofit.plot
import numpy as np
import pytest
from chunking import awkward_blocks, counting_reads, in_blocks
from ferrofit import KernelNB
from helpers import blobs
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

ROWS = 40_000


def hard_columns(rows, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.4).astype(int)
    normal, share = rng.normal(size=(7, rows)) + 0.4 * y, rng.random((5, rows))
    columns = [
        np.exp(normal[0]),
        np.exp(3 * normal[1]),
        rng.standard_t(3, rows) + 0.3 * y,
        10 ** (-50 * share[0] ** (1 + y)),
        np.where(share[1] < 0.6, 0, np.exp(normal[2])),
        np.where(share[2] < 0.3, 0, np.exp(0.7 * normal[3])),
        np.where(share[3] < 1e-3, 1e12 * share[3], normal[4]),
        np.where(share[4] < 0.2, np.nan, 1.7e9 + 1e3 * normal[5]),
        normal[6].round(1),
    ]
    return np.column_stack(columns), y


def on_dask(model, X, y, weights=None, blocks=3):
    rows = -(-len(y) // blocks)
    beside = [None if own is None else da.from_array(own, rows, name=False) for own in (y, weights)]
    return ferrofit.dask.fit(clone(model), in_blocks(X, rows), *beside)


def assert_agrees(model, X, y, weights=None, points=None, blocks=3, atol=1e-5):
    found, expected = on_dask(model, X, y, weights, blocks), clone(model).fit(X, y, weights)
    points = X[:: 1 + len(X) // 1000] if points is None else points
    assert vars(found).keys() == vars(expected).keys()
    assert_allclose(found.predict_proba(points), expected.predict_proba(points), 0, atol)
    return found, expected


@pytest.mark.parametrize(("sorted_by", "blocks"), [(None, 1), (None, 20), (0, 3), (6, 3)])
def test_hard_columns_however_they_are_cut(sorted_by, blocks):
    X, y = hard_columns(ROWS)
    order = slice(None) if sorted_by is None else np.argsort(X[:, sorted_by])
    points = hard_columns(2000, seed=1)[0]
    found, expected = assert_agrees(KernelNB(), X[order], y[order], None, points, blocks)
    is_plain = expected._log_scales[:, 1] == 0
    assert is_plain.sum() == 6
    assert_allclose(found.bandwidth_[:, is_plain], expected.bandwidth_[:, is_plain], 1e-9)


def test_the_density_is_scipys():
    X, y = blobs(ROWS, 1, 2)
    points, model = np.linspace(-7, 7, 29), on_dask(KernelNB(), X, y)
    for number, values in enumerate([X[y == 0, 0], X[y == 1, 0]]):
        deviation = values.std(ddof=1)
        bandwidth = 0.9 * min(deviation, stats.iqr(values) / 1.34) * len(values) ** -0.2
        expected = stats.gaussian_kde(values, bandwidth / deviation).logpdf(points)
        assert_allclose(model.feature_log_likelihood(points[:, None])[:, number, 0], expected, 1e-7)


@pytest.mark.parametrize(
    "settings",
    [
        {"bandwidth": "scott", "priors": [0.9, 0.1], "min_density": 0.01},
        {"bandwidth": "sj", "bounds": (0, None)},
        {"bandwidth": [[0.1, 2], [0.3, 1]], "rtol": 0},
        {"bandwidth": 1e-4},
        {"adjust": 0.02},
        {"kernel": "epanechnikov", "bounds": {0: (0, 1e3)}},
        {"kernel": "triangular", "adjust": 0.3},
        {"kernel": "uniform"},
    ],
    ids=str,
)
def test_parameters(settings):
    X, y = hard_columns(ROWS)
    assert_agrees(KernelNB(**settings), X[:, :2], y, points=X[:300, :2] * 1.01, atol=1e-4)


@pytest.mark.parametrize("kind", ["whole", "fractional", "fractional in one block", "tiny"])
def test_weights(kind):
    X, y = hard_columns(ROWS)
    weights = np.random.default_rng(0).integers(4, size=ROWS) * {"tiny": 1e-200}.get(kind, 1.0)
    weights[: {"fractional": ROWS, "fractional in one block": 9}.get(kind, 0)] *= 0.37
    assert_agrees(KernelNB(), X[:, [0, 1, 7, 8]], y, weights)


def test_few_values_give_the_same_model():
    X, y = blobs(300, 5)
    X[y == 0, 1], X[y == 1, 2], X[:, 3], X[:, 4] = np.nan, 5, np.nan, np.exp(4 * X[:, 4])
    weights = np.where(y == 2, 0, np.linspace(0, 2, 300))
    for own in None, weights:
        model = ferrofit.dask.fit(KernelNB(), *awkward_blocks(X, y, own))
        expected = KernelNB().fit(X, y, own)
        assert_allclose(model.predict_joint_log_proba(X), expected.predict_joint_log_proba(X), 1e-8)


@pytest.mark.parametrize("rows", [200, 10_000])
@pytest.mark.parametrize("has_id", [False, True])
def test_copies_in_other_blocks_are_one_observation(rows, has_id):
    X, y = blobs(rows, 3, 2)
    copied = np.c_[np.tile(X, (5, 1)), np.arange(5 * rows) * has_id]
    (lazy, reads), labels = counting_reads(copied, 5), da.from_array(np.tile(y, 5))
    model = ferrofit.dask.fit(KernelNB(), lazy, labels)
    assert_allclose(model.bandwidth_, KernelNB().fit(copied, np.tile(y, 5)).bandwidth_, 1e-9)
    assert_allclose(model.bandwidth_[:, :3], KernelNB().fit(X, y).bandwidth_, 1e-9)
    assert reads() <= 3


def test_more_different_rows_than_hashes(monkeypatch):
    monkeypatch.setattr("ferrofit._dask.copies.MANY_HASHES", 5000)
    X, y = blobs(16_000, 2, 2)
    model = on_dask(KernelNB(), X, y, np.full(len(y), 50))
    assert_allclose(model.bandwidth_, KernelNB().fit(X, y).bandwidth_, 0.01)


def test_rounded_rows_are_no_copies():
    X, y = blobs(ROWS, 2, 2)
    assert_agrees(KernelNB(), X.round(1), y, atol=1e-8)


def test_the_size_does_not_grow_and_two_reads_are_enough():
    sizes = []
    for rows in ROWS, 10 * ROWS:
        X, y = blobs(rows, 2, 2)
        lazy, reads = counting_reads(np.exp(X), 4)
        sizes.append(len(pickle.dumps(ferrofit.dask.fit(KernelNB(), lazy, da.from_array(y)))))
        assert reads() == 2
    assert max(sizes) < 4 * 16 * 8192
    assert sizes[1] < 1.15 * sizes[0]


def test_kernels_too_narrow_for_any_summary(monkeypatch):
    monkeypatch.setattr("ferrofit._dask.kernel._FINEST", 1)
    with pytest.warns(UserWarning, match="column 0 are too narrow"):
        on_dask(KernelNB(bandwidth=1e-5), *blobs(ROWS, 1, 2))


def test_it_saves_plots_and_exports(tmp_path):
    X, y = hard_columns(ROWS)
    model, points = on_dask(KernelNB(), X[:, :2], y), X[:20, :2]
    ferrofit.save(model, tmp_path / "model")
    assert_array_equal(
        ferrofit.load(tmp_path / "model").predict_proba(points), model.predict_proba(points)
    )
    ax = pyplot.subplots()[1]
    ferrofit.plot.densities(model, features=[0], ax=ax)
    assert len(ax.lines) >= 2
    pyplot.close("all")
    pytest.importorskip("onnxruntime")
    assert (
        pytest.importorskip("ferrofit.onnx", exc_type=ImportError).export(model, points).graph.node
    )


@pytest.mark.parametrize(
    ("cell", "settings", "message"),
    [(np.inf, {}, "row 7 of block 1"), (-1e-9, {"bounds": (0, None)}, "-0.000000001|-1e-9")],
)
def test_one_bad_cell_is_refused(cell, settings, message):
    X, y = blobs(ROWS, 1, 2)
    X, model = np.abs(X), KernelNB(**settings)
    X[ROWS // 2 + 7] = cell
    with pytest.raises(ValueError, match=message):
        ferrofit.dask.fit(model, in_blocks(X, ROWS // 2), da.from_array(y))
    assert not hasattr(model, "classes_")
