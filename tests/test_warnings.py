"""A warning names the user's line, from any depth and by any way into the package."""

import dask
import dask.array as da
import ferrofit
import ferrofit.dask
import numpy as np
import pytest
from helpers import blobs

X, Y = blobs()


def in_dask(model):
    return ferrofit.dask.fit(model, da.from_array(X, 50), da.from_array(Y))


CALLS = {
    "max_iter=1": lambda: in_dask(ferrofit.LogisticRegression(max_iter=1)),
    "LinearSVC failed": lambda: in_dask(ferrofit.LinearSVC(max_iter=1)),
    "unique classes": lambda: ferrofit.GaussianNB().fit(X[:30], np.arange(30)),
    "var_smoothing": lambda: ferrofit.GaussianNB().fit(X * [1e9, 1, 1, 1, 1], Y),
}


@pytest.mark.parametrize("words", CALLS)
def test_a_warning_points_at_the_caller(words):
    with dask.config.set(scheduler="sync"), pytest.warns(UserWarning, match=words) as caught:
        CALLS[words]()
    assert {warning.filename for warning in caught} == {__file__}
