import numpy as np
import pandas as pd
import pytest
import sklearn
from ferrofit import LogisticRegression, LogisticRegressionCV
from helpers import blobs
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import GroupKFold, StratifiedKFold

CS = [3.0, 0.001, 0.05]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy"])
@pytest.mark.parametrize("container", [np.array, sparse.csc_array])
def test_scores_equal_a_search_by_hand(classes, scoring, container):
    X, y = blobs(150, 4, classes)
    weights = np.linspace(0.5, 2, 150)
    model = LogisticRegressionCV(Cs=CS, cv=3, scoring=scoring).fit(container(X), y, weights)
    expected = np.empty((3, 1, 3))
    for fold, (train, test) in enumerate(StratifiedKFold(3).split(X, y)):
        for place, C in enumerate(CS):
            reference = linear_model.LogisticRegression(C=C, solver="newton-cg", tol=1e-10)
            reference.fit(X[train], y[train], weights[train])
            score = get_scorer(scoring)(reference, X[test], y[test], sample_weight=weights[test])
            expected[fold, 0, place] = score
            assert_allclose(model.coefs_paths_[fold, 0, place, :, :-1], reference.coef_, atol=1e-6)
    assert_allclose(model.scores_, expected, atol=1e-7)
    assert CS[expected.sum(axis=0).argmax()] == model.C_
    assert_allclose(model.coef_, LogisticRegression(C=model.C_).fit(X, y, weights).coef_, atol=1e-6)


def test_the_future_defaults_and_shapes():
    X, y = blobs()
    model = LogisticRegressionCV(l1_ratios=[0, 0.5, 1], Cs=4).fit(X, y)
    assert model.scoring == "neg_log_loss"
    assert type(model.C_) is type(model.l1_ratio_) is float
    assert model.scores_.shape == model.n_iter_.shape == (5, 3, 4)
    assert model.coefs_paths_.shape == (5, 3, 4, 3, 6)


@pytest.mark.parametrize(("classes", "kept"), [(3, [0, 1, 2]), (3, [0, 2]), (2, [0]), (2, [1])])
def test_score_is_the_negated_log_loss_even_if_y_lacks_a_class(classes, kept):
    X, y = blobs(classes=classes)
    rows = np.isin(y, kept)
    reference = linear_model.LogisticRegression(C=0.5, solver="newton-cg", tol=1e-10).fit(X, y)
    expected = log_loss(y[rows], reference.predict_proba(X[rows]), labels=range(classes))
    score = LogisticRegressionCV(Cs=[0.5]).fit(X, y).score(X[rows], y[rows])
    assert score == pytest.approx(-expected)


def test_a_fold_that_tests_no_weight_has_no_vote():
    X, y = blobs(spread=2)
    folds, weights = list(StratifiedKFold(3).split(X, y)), np.ones(len(y))
    weights[folds[0][1]] = 0
    model, expected = (
        LogisticRegressionCV(Cs=[1e-4, 1], cv=cv, refit=False).fit(X, y, weights)
        for cv in (folds, folds[1:])
    )
    assert model.C_ == 1
    assert_allclose(model.coef_, expected.coef_)


def test_a_gap_is_named_by_its_column():
    X, y = blobs(features=2)
    X[150, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 150, column 'b'"):
        LogisticRegressionCV().fit(pd.DataFrame(X, columns=["a", "b"]), y)


def test_legacy_shapes():
    model = LogisticRegressionCV(Cs=4, use_legacy_attributes=True).fit(*blobs())
    assert model.C_.shape == (3,)
    assert (model.scores_[2].shape, model.coefs_paths_[2].shape) == ((5, 4), (5, 4, 6))


def test_without_refit_the_folds_are_averaged():
    model = LogisticRegressionCV(Cs=CS, refit=False).fit(*blobs())
    best = model.scores_[:, 0].argmax(axis=1)
    assert pytest.approx(np.take(CS, best).mean()) == model.C_
    assert_allclose(model.coef_, model.coefs_paths_[range(5), 0, best].mean(axis=0)[:, :-1])


def test_groups_reach_the_splitter():
    X, y = blobs()
    groups = np.arange(len(y)) % 7
    expected = LogisticRegressionCV(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y).scores_
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegressionCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert_allclose(model.scores_, expected)


def test_verbose_reports_every_fit(capsys):
    LogisticRegressionCV(Cs=CS, cv=2, verbose=1).fit(*blobs())
    assert capsys.readouterr().out.count("test log loss") == 6
