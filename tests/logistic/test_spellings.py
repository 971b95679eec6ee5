"""Every way that scikit-learn, from 1.6 to 1.10, has had to write a penalty or a solver."""

import ferrofit
import numpy as np
import pytest
from ferrofit import LogisticRegression, LogisticRegressionCV
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV

X, Y = blobs()
SOLVERS = "auto lbfgs newton-cd newton-cd-gram newton-cg newton-cholesky sag saga"


@pytest.mark.parametrize("solver", SOLVERS.split())
@pytest.mark.parametrize(
    ("other", "plain"),
    [
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "l2"}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
        ({"alpha": 4, "l1_ratio": 0.5}, {"C": 0.25, "l1_ratio": 0.5}),
        ({"alpha": 4, "C": "deprecated"}, {"C": 0.25}),
        ({"alpha": 0}, {"C": np.inf}),
    ],
)
def test_every_solver_takes_every_spelling(solver, other, plain):
    expected = LogisticRegression(**plain).fit(X, Y).coef_
    assert_array_equal(LogisticRegression(solver=solver, **other).fit(X, Y).coef_, expected)


@pytest.mark.parametrize(
    "name", ["LogisticRegression", "LogisticRegressionCV", "SVC", "GaussianNB"]
)
@pytest.mark.filterwarnings("error")
def test_the_parameters_of_the_installed_scikit_learn(name):
    from sklearn.utils import all_estimators

    params = dict(all_estimators())[name]().get_params()
    expected = getattr(ferrofit, name)().fit(X, Y).predict(X)
    assert_array_equal(getattr(ferrofit, name)(**params).fit(X, Y).predict(X), expected)


@pytest.mark.parametrize(
    ("params", "meaning", "message"),
    [
        ({"penalty": "l2", "l1_ratio": 1}, {}, "Inconsistent values: penalty=l2 with l1_ratio=1"),
        ({"penalty": "l1", "l1_ratio": 0.5}, {"l1_ratio": 1}, "only used when penalty is 'elast"),
        ({"penalty": None, "C": 3}, {"C": np.inf}, "penalty=None will ignore the C"),
        ({"penalty": None, "alpha": 3}, {"C": np.inf}, "penalty=None will ignore"),
    ],
)
def test_a_penalty_overrules_other_settings_with_a_warning(params, meaning, message):
    with pytest.warns(UserWarning, match=message):
        model = LogisticRegression(**params).fit(X, Y)
    assert_array_equal(model.coef_, LogisticRegression(**meaning).fit(X, Y).coef_)


def test_every_candidate_of_an_old_grid_fits():
    grid = {"penalty": ["l1", "l2", "elasticnet", None], "l1_ratio": [0.5], "C": [0.1, 10]}
    with pytest.warns(UserWarning, match="only used when|will ignore"):
        search = GridSearchCV(LogisticRegression(), grid, error_score="raise").fit(X, Y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).sum() == 8


def test_a_penalty_overrules_the_ratios_of_a_search():
    with pytest.warns(UserWarning, match="l1_ratios parameter is only used"):
        model = LogisticRegressionCV(Cs=2, penalty="l1", l1_ratios=[0.5]).fit(X, Y)
    assert model.l1_ratio_ == 1


@pytest.mark.parametrize(
    "model", [LogisticRegression(alpha=2, C=3), LogisticRegressionCV(alphas=3, Cs=[1, 2])]
)
def test_two_strengths_are_refused(model):
    with pytest.raises(ValueError, match="but not both"):
        model.fit(X, Y)


@pytest.mark.parametrize(
    ("params", "rows", "name"),
    [
        ({"solver": "sag"}, 200, "sag"),
        ({"solver": "auto"}, 200, "lbfgs"),
        ({"solver": "auto", "l1_ratio": 1}, 200, "newton-cd-gram"),
        ({"solver": "auto", "l1_ratio": 1}, 4, "newton-cd"),
        ({"solver": "auto", "l1_ratio": 1, "alpha": 0}, 200, "lbfgs"),
    ],
)
def test_the_name_of_the_solver(params, rows, name):
    assert LogisticRegression(**params).fit(X[:rows], np.arange(rows) % 2).solver_ == name


def test_alphas_are_inverse_cs():
    by_alpha = LogisticRegressionCV(alphas=[0.5, 64, 0]).fit(X, Y)
    by_c = LogisticRegressionCV(Cs=[2, 1 / 64, np.inf]).fit(X, Y)
    for name in ("alphas_", "Cs_", "alpha_", "C_", "scores_", "coef_"):
        assert_array_equal(getattr(by_alpha, name), getattr(by_c, name))
    assert_allclose(LogisticRegressionCV(alphas=3).fit(X, Y).alphas_, [1e4, 1, 1e-4])


def test_without_refit_the_mean_is_taken_in_the_spelling_used():
    model = LogisticRegressionCV(alphas=np.logspace(2, -2, 9), refit=False).fit(X, Y)
    chosen = model.alphas_[model.scores_[:, 0].argmax(axis=1)]
    assert np.ptp(chosen) > 0
    assert_allclose([model.alpha_, model.C_], [chosen.mean(), 1 / chosen.mean()])


@pytest.mark.skipif(
    "alpha" not in linear_model.LogisticRegression().get_params(), reason="it needs 1.10"
)
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_alpha_means_what_it_does_in_scikit_learn(l1_ratio):
    params = {"alpha": 7, "l1_ratio": l1_ratio, "solver": "newton-cd-gram", "tol": 1e-10}
    theirs = linear_model.LogisticRegression(**params).fit(X, Y)
    assert_allclose(LogisticRegression(**params).fit(X, Y).coef_, theirs.coef_, atol=1e-6)
