"""Naive Bayes on blocks equals scikit-learn's on one machine."""

import dask.array as da
import ferrofit
import ferrofit.dask
import numpy as np
import pytest
from chunking import awkward_blocks, counting_reads, in_blocks
from helpers import blobs, each
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes
from sklearn.base import clone

COUNT_MODELS = [
    ferrofit.MultinomialNB(alpha=np.arange(1.0, 6), fit_prior=False),
    ferrofit.ComplementNB(norm=True),
    ferrofit.BernoulliNB(binarize=2, class_prior=[0.2, 0.3, 0.5]),
    ferrofit.CategoricalNB(alpha=0.5),
    ferrofit.CategoricalNB(min_categories=[1, 40, 1, 1, 30]),
]


def counts():
    """Later classes have more categories, so that blocks differ in those too."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    weights = rng.integers(3, size=300) * 0.7
    return rng.poisson(1 + y[:, None] * np.arange(5)), np.array(["a", "bb", "ccc"])[y], weights


@each(COUNT_MODELS)
@pytest.mark.parametrize("form", [None, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_count_models(model, form, is_weighted):
    X, y, weights = counts()
    weights = weights if is_weighted else None
    ferrofit.dask.fit(model, *awkward_blocks(X, y, weights, form))
    expected = getattr(naive_bayes, type(model).__name__)(**model.get_params()).fit(X, y, weights)
    assert vars(model).keys() == vars(clone(model).fit(X, y)).keys()
    assert_array_equal(model.classes_, expected.classes_)
    assert_allclose(model.class_count_, expected.class_count_)
    assert_allclose(model.predict_joint_log_proba(X), expected.predict_joint_log_proba(X), 1e-12)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_gaussian(is_weighted):
    X, y = blobs(500, 3)
    weights = np.random.default_rng(0).random(500) if is_weighted else None
    model = ferrofit.GaussianNB(var_smoothing=0)
    ferrofit.dask.fit(model, *awkward_blocks(X, y, weights))
    expected = naive_bayes.GaussianNB(var_smoothing=0).fit(X, y, weights)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-12)


@each([ferrofit.GaussianNB(), *COUNT_MODELS])
def test_one_read_of_many_blocks_some_without_weight(model):
    X, y, weights = counts()
    weights[:30] = 0
    lazy, reads = counting_reads(X, 50)
    ferrofit.dask.fit(model, lazy, da.from_array(y), da.from_array(weights))
    assert reads() == 1
    assert_allclose(model.predict_proba(X), clone(model).fit(X, y, weights).predict_proba(X), 1e-9)


@each([ferrofit.GaussianNB(), *COUNT_MODELS])
def test_a_fit_forgets_the_last_and_can_be_continued(model):
    X, y, _ = counts()
    ferrofit.dask.fit(model.fit(X, y[::-1]), in_blocks(X[:200], (90, 110)), da.from_array(y[:200]))
    model.partial_fit(X[200:], y[200:])
    assert_allclose(model.predict_proba(X), clone(model).fit(X, y).predict_proba(X), 1e-9)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ferrofit.MultinomialNB(), "Negative values.* column 1"),
        (ferrofit.BernoulliNB(binarize=None), "set binarize"),
        (ferrofit.CategoricalNB(min_categories=[2, 2, 2]), "min_categories"),
    ],
    ids=str,
)
def test_bad_cells_and_settings(model, message):
    X = np.array([[0.0, 1], [1, 0], [1, 1], [0, -1]])
    with pytest.raises(ValueError, match=message):
        ferrofit.dask.fit(model, in_blocks(X, (2, 2), sparse.csr_array), da.arange(4) % 2)
    assert not hasattr(model, "classes_")


def test_gaussian_refuses_sparse_blocks_as_it_does_in_memory():
    with pytest.raises(TypeError, match="dense data is required"):
        ferrofit.dask.fit(
            ferrofit.GaussianNB(), in_blocks(np.eye(4), (2, 2), sparse.csr_array), da.arange(4) % 2
        )
