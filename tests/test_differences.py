"""The entries of docs/differences.md that no other module tests."""

import ferrofit
import numpy as np
import pytest
import sklearn
from helpers import X4, Y4, blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.multiclass import OneVsRestClassifier


@pytest.mark.filterwarnings("error")
def test_retired_parameters_do_not_warn():
    assert ferrofit.LogisticRegression(penalty="l1", n_jobs=2).fit(X4, Y4).score(X4, Y4) == 1
    assert ferrofit.SVC(probability=True).fit(X4, Y4).probA_.shape == (1,)


def test_solver_settings_change_nothing():
    X, y = blobs()
    model = ferrofit.LogisticRegression(solver="sag", dual=True, random_state=5).fit(X, y)
    assert_array_equal(model.coef_, ferrofit.LogisticRegression().fit(X, y).coef_)


def test_one_vs_rest_takes_the_place_of_multi_class():
    with pytest.raises(TypeError, match="multi_class"):
        ferrofit.LogisticRegression(multi_class="ovr")
    X, y = blobs(300, 4, 3)
    ours, theirs = (
        OneVsRestClassifier(library.LogisticRegression(solver="newton-cg", tol=1e-8)).fit(X, y)
        for library in (ferrofit, linear_model)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_the_solver_starts_from_the_class_shares():
    with pytest.warns(match="max_iter=0"):
        model = ferrofit.LogisticRegression(max_iter=0).fit(X4, [0, 0, 0, 1])
    assert_allclose(model.predict_proba(X4), [[0.75, 0.25]] * 4)


def test_no_callbacks_and_no_array_api():
    model = ferrofit.LogisticRegression()
    assert not hasattr(model, "set_callbacks")
    assert not model.__sklearn_tags__().array_api_support


def test_smoothing_uses_the_weighted_variance():
    model = ferrofit.GaussianNB().fit(X4, Y4, [3, 1, 1, 1])
    assert model.epsilon_ == pytest.approx(1e-9 * np.var([0, 0, 0, 1, 4, 5]), abs=1e-20)


def test_checks_cannot_be_configured_away():
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        with pytest.raises(ValueError, match="NaN"):
            ferrofit.SVC().fit(X4 * np.nan, Y4)
        with pytest.raises(ValueError, match="'C' parameter"):
            ferrofit.SVC(C=-1).fit(X4, Y4)


@pytest.mark.parametrize("given", [sparse.csr_matrix, sparse.csr_array])
@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_the_sparse_interface(given, interface):
    with sklearn.config_context(sparse_interface=interface):
        machine = ferrofit.SVC(kernel="linear").fit(given(X4), Y4)
        linear = ferrofit.LogisticRegression().fit(given(X4), Y4).sparsify()
    kinds = {type(machine.coef_), type(machine.dual_coef_), type(machine.support_vectors_)}
    assert kinds == {sparse.csr_array if interface == "sparray" else given}
    assert sparse.isspmatrix(linear.coef_) == (interface == "spmatrix")
