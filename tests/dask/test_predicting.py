"""Lazy predictions."""

import dask.array as da
import ferrofit
import ferrofit.dask
import numpy as np
import pytest
from chunking import in_blocks
from helpers import blobs, each
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse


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


@each([ferrofit.BernoulliNB(), ferrofit.LogisticRegression()])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_blocks_give_dense_answers(model, form):
    X, y = blobs()
    model.fit(X := X.clip(0), y.astype(str))
    lazy = in_blocks(X, (0, 50, 0, 150), form)
    assert_array_equal(ferrofit.dask.predict(model, lazy).compute(), model.predict(X))
    assert_allclose(ferrofit.dask.predict_proba(model, lazy).compute(), model.predict_proba(X))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csr_array])
def test_sparse_blocks_that_split_the_columns(form):
    X, y = blobs()
    model, lazy = ferrofit.LinearSVC().fit(X, y), da.from_array(X, (70, 2)).map_blocks(form)
    assert_array_equal(ferrofit.dask.predict(model, lazy).compute(), model.predict(X))
