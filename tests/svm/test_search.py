"""`SVCCV` against `GridSearchCV`."""

import signal
import sys
import warnings

import ferrofit
import ferrofit.plot
import numpy as np
import pandas as pd
import pytest
import sklearn
from ferrofit import SVC, SVCCV
from helpers import blobs
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn import datasets, model_selection, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from threadpoolctl import threadpool_limits

X, Y = blobs(150)
CS, GAMMAS = [10, 0.1, 1], [0.3, 0.03]
RNG = np.random.default_rng(0)
WEIGHTS, GROUPS = RNG.uniform(0.2, 3, 150), RNG.integers(7, size=150)
WIDE = np.c_[X, RNG.normal(size=(150, 200)) * (RNG.random((150, 200)) < 0.02)]


def decision_sum(model, X, y, sample_weight=None):
    """A score that moves with every decision value, as the accuracy does not."""
    scores = model.decision_function(X).reshape(len(y), -1)
    return np.mean(np.sin(np.arange(scores.size)).reshape(scores.shape) * scores)


def assert_same_scores(
    X, y, *, peer=svm.SVC, Cs=CS, gammas=GAMMAS, fit=None, atol=1e-4, **settings
):
    settings = {"cv": 3, "scoring": decision_sum, "tol": 1e-7} | settings
    ours = SVCCV(Cs=Cs, gammas=gammas, **settings).fit(X, y, **fit or {})
    outer = {name: settings.pop(name) for name in ("cv", "scoring")}
    grid = {"C": Cs, "gamma": ours.gammas_}
    search = GridSearchCV(peer(**settings), grid, **outer).fit(X, y, **fit or {})
    splits = [search.cv_results_[f"split{fold}_test_score"] for fold in range(search.n_splits_)]
    assert_allclose(
        ours.scores_, np.reshape(splits, (len(splits), len(Cs), -1)).swapaxes(1, 2), atol=atol
    )
    assert ours.best_score_ == pytest.approx(search.best_score_, abs=atol)
    return ours, search


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1},
        {"kernel": lambda a, b: (a @ b.T + 1) ** 2 / 50},
        {"class_weight": "balanced", "cv": model_selection.KFold(4), "Cs": [1, 10]},
        {"shrinking": False},
        {"class_weight": {0: 3}, "decision_function_shape": "ovo"},
        {"cv": model_selection.ShuffleSplit(12, train_size=0.3, test_size=0.2, random_state=0)},
        {"cv": [(RNG.integers(100, size=100), np.arange(100, 150))]},
        {"cache_size": 0.01},
    ],
    ids=lambda settings: ",".join(settings),
)
def test_the_decisions_are_those_of_a_grid_search(settings, classes):
    assert_same_scores(X, Y % classes, atol=3e-4, **settings)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("cache_size", [200, 0.15])
def test_costly_kernels(container, cache_size):
    assert_same_scores(container(WIDE), Y, cache_size=cache_size)


def test_where_a_range_of_intercepts_is_optimal_the_search_takes_that_of_a_lone_fit():
    assert_same_scores(X, Y % 2, Cs=[0.1], class_weight="balanced", cv=model_selection.KFold(4))


def test_a_precomputed_kernel():
    model, _ = assert_same_scores(X @ X.T, Y, kernel="precomputed", atol=1e-3)
    assert model.gammas_.tolist() == [0]
    assert model.scores_.shape == (3, 1, 3)


@pytest.mark.parametrize(("columns", "cache_size"), [(2, 200), (60, 200), (60, 20)])
def test_more_rows_than_one_matrix_takes(columns, cache_size):
    X, y = blobs(2700, columns, 2, spread=1.5 / columns**0.5)
    grid = {"Cs": [0.1, 3], "gammas": [0.3 / columns]}
    assert_same_scores(X, y, peer=SVC, cache_size=cache_size, tol=1e-5, **grid)


@pytest.mark.parametrize("scoring", [None, "f1_macro", "roc_auc", "balanced_accuracy"])
def test_scorers_and_the_choice(scoring):
    y = np.array(["no", "yes"])[Y % 2]
    ours, search = assert_same_scores(X, y, scoring=scoring, atol=1e-12)
    assert search.best_params_ == {"C": ours.C_, "gamma": ours.gamma_}
    plain = SVC(C=ours.C_, gamma=ours.gamma_, tol=1e-7).fit(X, y)
    assert_array_equal(ours.decision_function(X), plain.decision_function(X))
    assert ours.score(X, y) == pytest.approx(search.score(X, y))
    assert_allclose(
        ferrofit.to_sklearn(ours).decision_function(X), plain.decision_function(X), atol=1e-8
    )


@pytest.mark.parametrize(
    "scoring",
    [
        "neg_log_loss",
        lambda model, X, y: model.score(X, y) - model.n_support_.sum() / 1000,
        lambda model, X, y: model.score(X[::2], y[::2]),
    ],
)
def test_a_scorer_that_needs_more_than_the_held_out_answers(scoring):
    settings = {"probability": True, "random_state": 0, "scoring": scoring}
    ours, search = assert_same_scores(X, Y, peer=SVC, atol=1e-12, **settings)
    assert ours.score(X, Y) == search.score(X, Y)


def test_ties_between_classes_are_broken_alike():
    X, y = blobs(300, 2, 5, spread=0.2)
    assert_same_scores(X, y, scoring=None, break_ties=True, Cs=[3], atol=1e-12)


def test_weights_and_groups():
    fit = {"sample_weight": WEIGHTS, "groups": GROUPS}
    plain = SVCCV(Cs=CS, gammas=GAMMAS, cv=GroupKFold(3), tol=1e-7)
    found = clone(plain).fit(X, Y, **fit).scores_
    for fold, (train, test) in enumerate(GroupKFold(3).split(X, Y, GROUPS)):
        for (row, column), score in np.ndenumerate(found[fold]):
            peer = svm.SVC(C=CS[column], gamma=GAMMAS[row], tol=1e-7)
            peer.fit(X[train], Y[train], WEIGHTS[train])
            assert score == pytest.approx(peer.score(X[test], Y[test], WEIGHTS[test]))
    with sklearn.config_context(enable_metadata_routing=True):
        plain.set_params(scoring=make_scorer(accuracy_score).set_score_request(sample_weight=True))
        assert_allclose(plain.set_fit_request(sample_weight=True).fit(X, Y, **fit).scores_, found)
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        plain.set_params(scoring=lambda model, X, y: model.score(X, y)).fit(X, Y, **fit)


@pytest.mark.parametrize("scoring", [None, decision_sum])
def test_a_fold_that_lacks_a_class(scoring):
    cv = [(np.flatnonzero(Y != 1)[:70], np.arange(110, 150)), (np.arange(100), np.arange(100, 150))]
    assert_same_scores(X, Y, cv=cv, scoring=scoring)


def test_a_fold_without_a_score_has_no_say():
    good, bad = (np.arange(100), np.arange(100, 150)), (np.flatnonzero(Y == 0), np.arange(50))
    with pytest.warns(UserWarning, match="1 of 2 folds have no score"):
        model = SVCCV(cv=[bad, good]).fit(X, Y)
    assert np.isnan(model.scores_[0]).all()
    assert model.best_score_ == model.scores_[1].max()
    with pytest.raises(ValueError, match="No point of the grid has a score"):
        SVCCV(cv=[bad]).fit(X, Y)


def test_unfinished_fits_are_reported():
    with pytest.warns(ConvergenceWarning) as caught:
        SVCCV(Cs=[1], gammas=[1], max_iter=5).fit(X, Y)
    assert "5 of 5 fits in the search" in str(caught[0].message)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_default_grid_follows_the_rows_and_not_a_far_cell(container):
    cells = 1000 * WIDE
    cells[3, 2] = 999999999
    usual = np.median(pdist(cells, "sqeuclidean"))
    model = SVCCV(cv=2).fit(container(cells), Y)
    assert_allclose(model.Cs_, [0.1, 1, 10, 100, 1000])
    assert_allclose(model.gammas_ * usual, [1 / 16, 1 / 4, 1, 4, 16])
    assert_allclose(SVCCV(kernel="linear", cv=2).fit(container(cells), Y).Cs_ * usual, model.Cs_)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (
            {"Cs": [0.1, 0.001, 0.03], "gammas": [0.001]},
            "C=0.1 is the greatest tried, so try larger Cs",
        ),
        ({"Cs": [1], "gammas": [0.01, 0.1, 1]}, "gamma=0.01 is the least tried"),
        ({"Cs": [1], "gammas": [1e-6, 1e-3, 1]}, None),
        # Every one of these costs gives the hard margin.
        (
            {"Cs": [100, 1000, 10_000], "gammas": [1e-3, 1]},
            "grid: gamma=0.001 is the least tried, so try smaller gammas.$",
        ),
    ],
)
def test_the_edge_of_the_grid(grid, message):
    X, y = (part[:400] for part in datasets.load_digits(return_X_y=True))
    with (
        pytest.warns(UserWarning, match=message)
        if message
        else warnings.catch_warnings(action="error")
    ):
        SVCCV(cv=2, **grid).fit(X, y)


@pytest.mark.parametrize(
    "grid", [{"Cs": []}, {"Cs": [1, 0]}, {"Cs": [np.inf]}, {"gammas": [-1]}, {"gammas": ["scale"]}]
)
def test_a_bad_grid(grid):
    with pytest.raises(ValueError, match=f"The '{next(iter(grid))}' parameter of SVCCV"):
        SVCCV(**grid).fit(X, Y)


@pytest.mark.parametrize("kind", [SVCCV, ferrofit.LogisticRegressionCV])
@pytest.mark.parametrize(
    "cv",
    [
        [3, 4],
        Y,
        {"folds": 3},
        [([0, 1], [2], [3])],
        [([0, 150], [2])],
        [([0.5, 1], [2])],
        [(Y[:9] > 0, Y[:9] == 0)],
        [(0, 1)],
        [(None, None)],
        [([], [1])],
        [],
        StratifiedKFold,
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_a_junk_cv_is_named(kind, cv):
    with pytest.raises(ValueError, match=r"\bcv (is|has|yields)"):
        kind(cv=cv).fit(X, Y)


def test_progress(capsys):
    SVCCV(Cs=CS, gammas=GAMMAS, verbose=1).fit(X, Y % 2)
    assert capsys.readouterr().out.count("folds 1 to 5 of 5") == 6


def test_the_same_bits_on_any_number_of_threads():
    X, y = blobs(2700, 3, 2)
    found = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            found.append(SVCCV(Cs=[0.1, 1], gammas=2, scoring=decision_sum).fit(X, y).scores_)
    assert_array_equal(*found)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a timer signal")
def test_ctrl_c_stops_a_search_and_keeps_the_model():
    model = SVCCV(Cs=20, gammas=20)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*blobs(50_000))
    signal.signal(signal.SIGALRM, before)
    assert not hasattr(model, "classes_")


def test_an_error_in_the_scorer_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        SVCCV(scoring=lambda *_: 1 / 0).fit(X, Y)


def test_the_plot_shows_each_mean_and_frames_the_choice():
    model = SVCCV(Cs=CS, gammas=GAMMAS).fit(X, Y)
    ax = ferrofit.plot.search_grid(model)
    means = ax.images[0].get_array()
    assert_allclose(means, model.scores_.mean(axis=0)[::-1, [1, 2, 0]])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.1", "1", "10"]
    column, row = np.add(ax.patches[0].get_xy(), 0.5).astype(int)
    assert means[row, column] == model.best_score_
    assert not ferrofit.plot.search_grid(SVCCV(kernel="linear").fit(X, Y)).get_ylabel()
    pyplot.close("all")


@pytest.mark.filterwarnings("ignore:The best point is on the edge")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_a_linear_grid_reaches_the_columns_beside_a_huge_one(container):
    X, y = blobs(300, 3, 2, spread=3)
    seconds = 1.7e9 + np.random.default_rng(0).uniform(0, 3.15e7, 300)
    for others in (X, y + X[:, 0] / 100):
        rows = container(np.c_[others, seconds])
        assert SVCCV(kernel="linear", cv=2).fit(rows, y).score(rows, y) > 0.9


@pytest.mark.filterwarnings("ignore:The best point is on the edge")
def test_rare_flags_and_constants_do_not_stretch_a_linear_grid():
    X, y = blobs(200, 3, 2)
    for extra in (np.eye(200), np.full((200, 5), 0.1)):
        Cs = SVCCV(kernel="linear", Cs=2, cv=2).fit(np.c_[X, extra], y).Cs_
        assert Cs[1] / Cs[0] == pytest.approx(1e4)


@pytest.mark.filterwarnings("ignore:The best point is on the edge")
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_default_grid_ignores_weightless_rows_and_the_scale_of_weights(kernel):
    X, y = blobs(100, 3, 2)
    plain = SVCCV(kernel=kernel, gammas=1, cv=2).fit(X, y)
    padded, weights = np.r_[X, X * [1e9, 1, 1]], np.repeat([4096, 0], 100)
    folds = [(np.r_[0:50, 100:150], np.r_[50:100])]
    weighted = SVCCV(kernel=kernel, gammas=1, cv=folds).fit(padded, np.r_[y, y], weights)
    assert_allclose(4096 * weighted.Cs_, plain.Cs_)


def test_a_score_of_probabilities_asks_for_them():
    with pytest.raises(ValueError, match="Set probability=True"):
        SVCCV(scoring="neg_log_loss").fit(*blobs(60, 3, 2))


def test_masked_groups_are_refused():
    X, y = blobs(60, 3, 2)
    with pytest.raises(ValueError, match="NaN"):
        SVCCV(cv=GroupKFold(2)).fit(X, y, groups=np.ma.masked_equal(np.arange(60) % 5, 0))
