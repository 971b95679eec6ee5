"""Logistic regression and LinearSVC equal their fits on one machine."""

import re

import dask.array as da
import ferrofit.dask
import numpy as np
import pytest
from chunking import awkward_blocks, counting_reads, in_blocks
from ferrofit import LinearSVC, LogisticRegression
from helpers import blobs, each
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """Otherwise the sample would hold every row, and leave the sums over blocks nothing to do."""
    monkeypatch.setattr("ferrofit._dask.sample.MOST_ROWS", 100)


def assert_is_local_fit(model, X, y, weights=None, atol=1e-5):
    expected = clone(model).set_params(tol=1e-7).fit(X, y, weights)
    assert_array_equal(model.classes_, expected.classes_)
    assert vars(model).keys() == vars(expected).keys()
    assert np.shape(model.intercept_) == np.shape(expected.intercept_)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=atol)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (LogisticRegression(), (500, 3, 2)),
        (LogisticRegression(C=np.inf, class_weight={"0": 3}), (500, 3, 3)),
        (LogisticRegression(solver="liblinear", class_weight="balanced"), (9000, 3, 2)),
        (LogisticRegression(solver="liblinear", intercept_scaling=0.1), (200, 3, 2)),
        (LogisticRegression(alpha=30, penalty_factor=[0, 1, 5]), (200, 3, 3)),
        (LogisticRegression(fit_intercept=False), (200, 3, 3)),
        (LogisticRegression(C=0.01), (300, 40, 8)),
        (LinearSVC(), (500, 3, 2)),
        (LinearSVC(C=0.01, class_weight={"0": 3, "1": 0.5}), (500, 3, 2)),
        (LinearSVC(class_weight={"0": 3, "2": 0}), (500, 3, 4)),
        (LinearSVC(class_weight="balanced", intercept_scaling=0.1), (500, 3, 3)),
        (LinearSVC(fit_intercept=False), (500, 3, 3)),
    ],
    ids=str,
    indirect=["model"],
)
@pytest.mark.parametrize("is_weighted", [False, True], ids=["plain", "weighted and sparse"])
def test_equals_the_fit_on_one_machine(model, shape, is_weighted):
    X, y = blobs(*shape)
    weights = np.random.default_rng(0).integers(3, size=len(y)) * (y + 0.5) if is_weighted else None
    X, y, form = X + 3, y.astype(str), sparse.csr_array if is_weighted else None
    assert ferrofit.dask.fit(model, *awkward_blocks(X, y, weights, form)) is model
    assert_is_local_fit(model, X, y, weights)


@each([LogisticRegression(tol=1e-6), LinearSVC(C=0.1, tol=1e-6)])
@pytest.mark.parametrize(("columns", "classes"), [(100, 3), (600, 2)])
def test_thinly_filled_blocks_among_dense_ones(model, columns, classes):
    rng = np.random.default_rng(0)
    X, y = (rng.random((300, columns)) < 0.03) * 1.0, rng.integers(classes, size=300)
    X[:, 1] = 10 + y + rng.normal(size=300)
    blocks = [in_blocks(X[:200], (50, 150), sparse.csc_matrix), in_blocks(X[200:], (100,))]
    ferrofit.dask.fit(model, da.concatenate(blocks), da.from_array(y))
    assert_is_local_fit(model, X, y, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_empty_columns_keep_their_places(classes):
    (used, y), X = blobs(300, 3, classes), np.zeros((300, 200))
    X[:, [7, 90, 199]], X[250:, 120] = used, y[250:]
    model = LogisticRegression(penalty_factor=np.arange(200.0), warm_start=True)
    lazy = in_blocks(X, (100, 200), sparse.csc_array)
    for _ in ("cold", "warm"):
        assert_is_local_fit(ferrofit.dask.fit(model, lazy, da.from_array(y)), X, y)
        assert_array_equal(model.coef_.any(axis=0), X.any(axis=0))


def test_sparse_blocks_without_a_cell():
    lazy = in_blocks(np.zeros((8, 100)), (4, 4), sparse.csr_array)
    model = ferrofit.dask.fit(LogisticRegression(), lazy, da.arange(8) > 1)
    assert model.intercept_ == pytest.approx(np.log(3))


def test_a_far_sparse_column_that_one_row_lacks():
    rng = np.random.default_rng(0)
    X, y = (rng.random((3000, 100)) < 0.03) * 1.0, rng.integers(2, size=3000)
    X[:, 1] = 1e9 + y + rng.normal(size=3000)
    X[np.argmin(y), 1] = 0
    lazy = in_blocks(X, (1000, 2000), sparse.csr_array)
    assert_is_local_fit(ferrofit.dask.fit(LogisticRegression(), lazy, da.from_array(y)), X, y)


@each([LogisticRegression(), LinearSVC()])
def test_a_block_and_a_class_without_weight(model):
    X, y = blobs(300)
    weights = (y > 0) * (np.arange(300) >= 100) * 1.0
    expected = clone(model).fit(X, y, weights)
    X[0, 0] = 1e300
    ferrofit.dask.fit(model, da.from_array(X, 100), da.from_array(y), da.from_array(weights))
    assert_allclose(model.coef_, expected.coef_, atol=1e-5)


def test_a_warm_start_is_used():
    X, y = blobs(2000)
    model, (lazy, reads) = LogisticRegression(warm_start=True).fit(X, y), counting_reads(X, 4)
    ferrofit.dask.fit(model, lazy, da.from_array(y))
    assert reads() == 2


@each([LogisticRegression(max_iter=1), LinearSVC(max_iter=1)])
def test_running_out_of_steps_warns(model):
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        ferrofit.dask.fit(model, da.from_array(X, 50), da.from_array(y))
    assert model.n_iter_ == 1


@each([LogisticRegression(), LinearSVC()])
def test_verbose_reports_every_read(model, capsys):
    X, y = blobs(2000)
    ferrofit.dask.fit(model, da.from_array(X, 500), da.from_array(y))
    assert not capsys.readouterr().out
    lazy, reads = counting_reads(X, 4)
    ferrofit.dask.fit(model.set_params(verbose=1), lazy, da.from_array(y))
    printed = capsys.readouterr().out
    assert re.findall(r"read (\d+) of 4 blocks", printed) == [str(n + 1) for n in range(reads())]
    assert "iteration 1: objective" in printed


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (LogisticRegression(l1_ratio=1), "L1 penalty"),
        (LogisticRegression(penalty="elasticnet", l1_ratio=0.5), "L1 penalty"),
        (LogisticRegression(firth=True), "firth=True"),
        (LogisticRegression(bounds=(0, 1)), "bounds"),
        (LinearSVC(penalty="l1"), "L1 penalty"),
        (LinearSVC(loss="hinge"), "loss='hinge'"),
        (LinearSVC(multi_class="crammer_singer"), "multi_class='crammer_singer'"),
        (LinearSVC(C=-1), "'C' parameter"),
    ],
    ids=str,
)
def test_settings_are_refused_before_any_read(model, reason):
    lazy, reads = counting_reads(np.ones((4, 1)), 2)
    with pytest.raises(ValueError, match=reason):
        ferrofit.dask.fit(model, lazy, da.arange(4) % 2)
    assert reads() == 0


@each([LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bad_data_leaves_the_model_unfitted(model, form):
    X, y = np.arange(8.0).reshape(4, 2), da.arange(4) % 2
    for labels, weights in [(0 * y, None), (y, y)]:
        with pytest.raises(ValueError, match="2 classes"):
            ferrofit.dask.fit(model, in_blocks(X, (2, 2), form), labels, weights)
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match=r"NaN.* row 1 of block 1, column 1"):
        ferrofit.dask.fit(model, in_blocks(X, (2, 2), form), y)
    assert not hasattr(model, "n_features_in_")


def test_separation_warns_here_too():
    X = da.arange(40.0, chunks=10).reshape(-1, 1)
    with pytest.warns(ConvergenceWarning, match="separated"):
        ferrofit.dask.fit(LogisticRegression(C=np.inf, tol=1e-3), X, X[:, 0] > 20)


def test_a_far_cell_does_not_hide_its_column():
    X, y = np.array([[*range(1, 9), 1e15]]).T, np.array([1, 1, 1, 0, 1, 0, 0, 0, 0])
    model = LogisticRegression(C=np.inf)
    ferrofit.dask.fit(model, da.from_array(X, (5, 1)), da.from_array(y, 5))
    assert model.coef_[0, 0] == pytest.approx(-1.282293, abs=1e-6)
