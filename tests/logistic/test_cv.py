import numpy as np
import pandas as pd
import pytest
import sklearn
from ferrofit import LogisticRegression, LogisticRegressionCV
from helpers import blobs, column
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import linear_model
from sklearn.metrics import get_scorer, log_loss, make_scorer, recall_score
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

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
    assert type(model.C_) is type(model.l1_ratio_) is float
    assert model.scores_.shape == model.n_iter_.shape == (5, 3, 4)
    assert model.coefs_paths_.shape == (5, 3, 4, 3, 6)


@pytest.mark.parametrize(("classes", "kept"), [(3, [0, 1, 2]), (3, [0, 2]), (2, [0]), (2, [1])])
def test_score_can_be_the_log_loss_even_if_y_lacks_a_class(classes, kept):
    X, y = blobs(classes=classes)
    rows = np.isin(y, kept)
    reference = linear_model.LogisticRegression(C=0.5, solver="newton-cg", tol=1e-10).fit(X, y)
    expected = log_loss(y[rows], reference.predict_proba(X[rows]), labels=range(classes))
    model = LogisticRegressionCV(Cs=[0.5], scoring="neg_log_loss").fit(X, y)
    assert model.score(X[rows], y[rows]) == pytest.approx(-expected)


@pytest.mark.parametrize("unset", [{}, {"scoring": "warn"}])
def test_by_default_the_log_loss_chooses_and_score_is_the_accuracy(unset):
    X, y = blobs(spread=0.5)
    model, weights = LogisticRegressionCV(Cs=CS, **unset).fit(X, y), np.linspace(0, 1, len(y))
    assert_allclose(
        model.scores_, LogisticRegressionCV(Cs=CS, scoring="neg_log_loss").fit(X, y).scores_
    )
    assert model.score(X, y) == pytest.approx(np.mean(model.predict(X) == y))
    assert model.score(X, y, weights) == pytest.approx(
        np.average(model.predict(X) == y, 0, weights)
    )


@pytest.mark.parametrize(("stored", "opened"), [("neg_log_loss", "auto"), ("roc_auc", "roc_auc")])
def test_a_stored_default_scoring_becomes_todays(stored, opened):
    state = LogisticRegressionCV(Cs=1, scoring=stored).fit(*blobs(classes=2)).__getstate__()
    model = LogisticRegressionCV()
    model.__setstate__(state | {"_format": 1})
    assert model.scoring == opened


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


BINARY_SCORERS = "recall precision f1 jaccard average_precision roc_auc neg_brier_score f1_macro"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("scoring", [*BINARY_SCORERS.split(), make_scorer(recall_score)], ids=str)
@pytest.mark.parametrize("labels", [[1, 2], ["no", "yes"], [-1, 1]])
def test_the_second_class_is_positive(scoring, labels):
    X, y = blobs(150, 4, 3)
    y = 1 * (y == 2)
    model = LogisticRegressionCV(Cs=CS, cv=3, scoring=scoring).fit(X, np.take(labels, y))
    for fold, (train, test) in enumerate(StratifiedKFold(3).split(X, y)):
        for place, C in enumerate(CS):
            reference = LogisticRegression(C=C).fit(X[train], y[train])
            expected = get_scorer(scoring)(reference, X[test], y[test])
            assert model.scores_[fold, 0, place] == pytest.approx(expected)
    expected = get_scorer(scoring)(LogisticRegression(C=model.C_).fit(X, y), X, y)
    assert model.score(X, np.take(labels, y)) == pytest.approx(expected)


def test_a_scorer_may_name_its_own_positive_class():
    X, y = blobs(classes=2)
    scorer = make_scorer(recall_score, pos_label="no")
    model = LogisticRegressionCV(Cs=CS, scoring=scorer).fit(X, np.take(["no", "yes"], y))
    assert_allclose(
        model.scores_, LogisticRegressionCV(Cs=CS, scoring="recall").fit(X, 1 - y).scores_
    )


def test_the_splitter_gets_the_labels():
    class Recorder(KFold):
        def split(self, X, y):
            seen.update(y)
            return super().split(X)

    (X, y), seen = blobs(classes=2), set()
    LogisticRegressionCV(Cs=1, cv=Recorder(2)).fit(X, np.take(["no", "yes"], y))
    assert seen == {"no", "yes"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    "scoring",
    [
        "neg_log_loss",
        get_scorer("neg_log_loss"),
        get_scorer("neg_brier_score"),
        make_scorer(log_loss, greater_is_better=False, response_method="predict_proba"),
        "f1_macro",
    ],
    ids=str,
)
def test_a_fold_that_lacks_a_class_warns_by_name(scoring):
    X, y = column([0, 1, 2, 3, 2, 3, 4, 5, 4, 5, 6, 7]), np.repeat(["a", "b", "c"], 4)
    model = LogisticRegressionCV(Cs=CS, cv=KFold(2), scoring=scoring)
    with pytest.warns(UserWarning, match=r"lack the class\(es\) \['a', 'c'\].*StratifiedKFold"):
        assert np.isfinite(model.fit(X, y).scores_).all()
    with pytest.raises(ValueError, match="no fit of every class"):
        model.set_params(refit=False).fit(X, y)


def test_a_fold_that_tests_only_an_unseen_class_has_no_vote():
    X, y = blobs()
    folds, unseen = list(KFold(3).split(X)), (np.flatnonzero(y < 2), np.flatnonzero(y == 2))
    with pytest.warns(UserWarning, match="lack the class"):
        model = LogisticRegressionCV(cv=[unseen, *folds]).fit(X, y)
    assert model.C_ == LogisticRegressionCV(cv=folds).fit(X, y).C_


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_of_one_row_distorts_neither_the_scores_nor_the_mean():
    X, y = blobs(classes=2)
    y[0] = 2
    with pytest.warns(UserWarning, match="lack the class"):
        model = LogisticRegressionCV(Cs=[1], refit=False).fit(X, y)
    fits = []
    for score, (train, test) in zip(model.scores_, StratifiedKFold().split(X, y), strict=True):
        if 0 in train:
            fits.append(linear_model.LogisticRegression(tol=1e-8).fit(X[train], y[train]))
        else:
            # Two classes of a softmax share the penalty that one set of coefficients would bear.
            fit = linear_model.LogisticRegression(C=2, tol=1e-8).fit(X[train], y[train])
            expected = log_loss(y[test[1:]], fit.predict_proba(X[test[1:]]))
            assert score.item() == pytest.approx(-expected, rel=1e-4)
    assert_allclose(model.intercept_, np.mean([fit.intercept_ for fit in fits], axis=0), atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_a_fold_that_scores_nan_has_no_vote():
    X, y = blobs(classes=2)
    folds = list(StratifiedKFold(3).split(X, y))
    one_class = (np.arange(200), np.flatnonzero(y))
    for cv, expected, message in [
        ([one_class, *folds], LogisticRegressionCV(cv=folds, scoring="roc_auc"), "the others"),
        ([one_class], LogisticRegressionCV(cv=[one_class]), "the log loss"),
    ]:
        with pytest.warns(UserWarning, match=f"NaN on 1 of .* {message}"):
            model = LogisticRegressionCV(cv=cv, scoring="roc_auc").fit(X, y)
        assert_allclose(model.coef_, expected.fit(X, y).coef_)


@pytest.mark.parametrize("row", [0, 150, 199])
def test_a_gap_in_wide_sparse_rows_is_named_in_any_fold(row):
    X = sparse.eye_array(200, 900, format="csr")
    X.data[row] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row {row}, column {row}"):
        LogisticRegressionCV().fit(X, np.arange(200) % 2)


def test_class_weights_do_not_weigh_the_scores():
    X, y = blobs(classes=2)
    fold, weights = (np.arange(100), np.arange(100, 200)), {0: 1, 1: 9}
    model = LogisticRegressionCV(Cs=[1], cv=[fold], class_weight=weights).fit(X, y)
    fit = LogisticRegression(class_weight=weights).fit(X[:100], y[:100])
    assert model.scores_.item() == pytest.approx(-log_loss(y[100:], fit.predict_proba(X[100:])))


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("ratios", [[1], [0, 1]])
def test_one_standard_error_takes_the_strongest_penalty_that_is_as_good(ratios, refit):
    X, y = blobs(200, 20, 2, spread=0.3)
    Cs = np.random.default_rng(0).permutation(np.logspace(-3, 2, 25))
    settings = {"Cs": Cs, "l1_ratios": ratios, "refit": refit, "tol": 1e-8}
    model = LogisticRegressionCV(selection="one_standard_error", **settings).fit(X, y)
    best = LogisticRegressionCV(**settings | {"refit": True}).fit(X, y)
    scores = best.scores_[:, ratios.index(best.l1_ratio_)]
    at_best = scores[:, Cs.tolist().index(best.C_)]
    expected = Cs[scores.mean(axis=0) >= at_best.mean() - stats.sem(at_best)].min()
    assert (model.C_, model.l1_ratio_) == (expected, best.l1_ratio_)
    assert expected < best.C_
    paths = best.coefs_paths_[:, ratios.index(best.l1_ratio_), Cs.tolist().index(expected)]
    plain = LogisticRegression(C=expected, l1_ratio=best.l1_ratio_, tol=1e-8).fit(X, y)
    assert_allclose(model.coef_, plain.coef_ if refit else paths.mean(axis=0)[:, :-1], atol=1e-6)


def test_one_fold_has_no_standard_error():
    model = LogisticRegressionCV(selection="one_standard_error", cv=[(range(99), range(99, 200))])
    with pytest.raises(ValueError, match="at least two folds"):
        model.fit(*blobs())
