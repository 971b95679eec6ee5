"""The route sets the time of a linear fit, and never its answer."""

import re

import ferrofit
import numpy as np
import pytest
from ferrofit import LinearSVC, LogisticRegression, LogisticRegressionCV, _ferrofit
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Judge
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.base import clone

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

#: Switching these off, one more at a time, leads down through every route that a table can take.
LADDERS = {
    "wide": ["Sweeps", "RowSpace", "Screening", "MergedCopies", "Continuation"],
    "tall": ["Subsample", "FusedHessian", "ProjectedSteps"],
    "four": ["Subsample", "FusedHessian"],
    "six": ["Sweeps", "SingleGradients", "Sketch"],
    "thirty": ["ProjectedSteps"],
}
SHORTCUTS = [name for name, _ in _ferrofit.shortcuts()]


@pytest.fixture(autouse=True)
def restore_shortcuts():
    yield
    _ferrofit.switch_off_shortcuts([])


def wide(seed):
    """Each of 125 thinly filled columns comes four times, once negated."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 125)) * (rng.random((40, 125)) < 0.12)
    y = 1 * (X @ rng.normal(size=125) > 0)
    return np.c_[X, -X, X, X][:, rng.permutation(500)], y


def tall(seed, classes=2):
    X, y = blobs(2000 if classes == 2 else 7700, 4, classes, seed, spread=0.3)
    return np.c_[-X[:, 2], X], y


def many_classes(seed):
    X, y = blobs(240, 32, 6, seed, spread=0.3)
    return np.c_[X, X[:, :2]], y


TABLES = {"wide": wide, "tall": tall, "four": lambda seed: tall(seed, 4), "six": many_classes}


def options(kind, columns):
    rng = np.random.default_rng(0)
    factors, bounds = np.ones(columns), np.tile([-np.inf, np.inf], (columns, 1))
    if kind == "factors":
        factors = rng.choice([0.5, 1, 1, 1, 1, 1, 1, 3], columns)
    elif kind == "exempt":
        factors[3] = 0
    elif kind == "bounds":
        bounds[:4] = [(-0.02, 0.02), (0, np.inf), (-np.inf, 0), (0.01, 0.5)]
    return factors, bounds


def along_every_route(model, table, X, y, capsys):
    """The coefficients and intercepts of each fit, and the plans that were printed."""
    fits, ladder = [], LADDERS[table]
    for off in [*(ladder[:count] for count in range(len(ladder) + 1)), SHORTCUTS]:
        _ferrofit.switch_off_shortcuts(off)
        for form in (np.array, sparse.csr_array) if table == "wide" else [np.array]:
            model.set_params(verbose=1).fit(form(X), y)
            fits.append(np.c_[model.coef_, model.intercept_])
    return fits, "\n".join(re.findall("plan: .*", capsys.readouterr().out))


def logistic_routes(table, l1_ratio, kind):
    """What must have been tried, for the test to mean anything."""
    if l1_ratio:
        first = {"wide": ["promising", "merging"], "six": []}.get(table, ["one row in"])
        return [*first, "coordinate descent"]
    if kind == "bounds":
        return ["coordinate descent", *["span", "merging", "conjugate"] * (table == "wide")]
    routes = {
        "wide": ["span", "merging", "conjugate", *["sweep"] * (kind != "exempt")],
        "six": ["sketch", "conjugate gradients until"],
    }
    return [*routes.get(table, ["one row in", "with each gradient"]), "factoring the Hessian"]


@pytest.mark.parametrize("kind", ["plain", "factors", "exempt", "bounds"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("table", TABLES)
def test_every_logistic_route_ends_at_the_same_optimum(table, l1_ratio, kind, capsys):
    X, y = TABLES[table](seed=len(kind) + int(2 * l1_ratio))
    factors, bounds = options(kind, X.shape[1])
    model = LogisticRegression(C=3, l1_ratio=l1_ratio, tol=1e-6)
    model.set_params(penalty_factor=factors, bounds=list(map(tuple, bounds)))
    fits, plans = along_every_route(model, table, X, y, capsys)
    assert [route for route in logistic_routes(table, l1_ratio, kind) if route not in plans] == []
    rows = np.c_[X, np.ones(len(y))]
    for fit in fits:
        # Where the loss is flat, only an elastic net's weak ridge holds the coefficients.
        assert_allclose(fit, fits[-1], atol=5e-3 if l1_ratio == 0.5 else 2e-5)
        leads = rows @ (fit - fits[-1]).T
        assert_allclose(leads - leads[:, :1] * (len(fit) > 1), 0, atol=1e-4)
    if np.finfo(np.longdouble).eps < 1e-18:
        assert Judge(model, X, y, np.ones(len(y)), factors, bounds).verdict() == "optimal"


@pytest.mark.parametrize(("l1_ratio", "kind"), [(0, "bounds"), (0.5, "factors"), (1, "plain")])
def test_so_do_projected_steps_in_many_classes(l1_ratio, kind, capsys):
    X, y = blobs(2200, 9, 30, spread=0.3)
    factors, bounds = options(kind, X.shape[1])
    model = LogisticRegression(l1_ratio=l1_ratio, tol=1e-6, penalty_factor=factors)
    model.set_params(bounds=list(map(tuple, bounds)))
    fits, plans = along_every_route(model, "thirty", X, y, capsys)
    assert re.search("sketch, cut back.*\n.*coordinate descent", plans)
    assert_allclose(fits[0], fits[-1], atol=2e-5)


@pytest.mark.parametrize("C", [1, 100])
def test_sweeps_finish_on_raw_counts_in_many_classes(C, capsys):
    """Every document is mostly the same few words, so rows that move at once overshoot."""
    rng, y = np.random.default_rng(0), np.arange(300) % 10
    chances = rng.gamma(2, size=(10, 3000)) / np.arange(1, 3001)
    X = sparse.csr_array(rng.multinomial(100, (chances / chances.sum(axis=1)[:, None])[y]))
    model = LogisticRegression(C=C, verbose=1).fit(X, y)
    assert "iteration 3" not in capsys.readouterr().out
    gradient = C * (model.predict_proba(X) - np.eye(10)[y]).T @ X + model.coef_
    assert np.linalg.norm(gradient) < 1e-3 * np.linalg.norm(model.coef_)


@pytest.mark.parametrize(
    ("table", "params", "routes"),
    [
        ("wide", {}, ["multipliers", "span", "merging", "conjugate", "factoring"]),
        ("wide", {"penalty": "l1"}, ["promising", "merging", "smaller C", "descent until"]),
        ("wide", {"loss": "hinge"}, ["sweep", "plan: take Newton steps by the method"]),
        ("four", {}, ["one row in", "with each gradient", "factoring the Hessian"]),
        ("four", {"penalty": "l1"}, ["one row in", "plan: take Newton steps by coordinate"]),
        (
            "six",
            {"multi_class": "crammer_singer", "C": 0.01},
            ["sweep", "plan: take Newton steps by the"],
        ),
    ],
)
def test_so_does_every_route_of_linear_svc(table, params, routes, capsys):
    fits, plans = along_every_route(LinearSVC(tol=1e-8, **params), table, *TABLES[table](0), capsys)
    assert [route for route in routes if route not in plans] == []
    for fit in fits:
        assert_allclose(fit, fits[-1], atol=1e-4)


def copied_block():
    X = np.zeros((8, 60))
    X[:4, :4] = 1
    return X, np.array([1] * 4 + [0] * 4)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("params", "shares"),
    [
        ({}, [1, 0, 0, 0]),
        ({"penalty_factor": np.ones(60)}, [1, 0, 0, 0]),
        ({"penalty_factor": {0: 2}}, [0, 1, 0, 0]),
        ({"max_iter": 9, "tol": 1e-3}, [1, 0, 0, 0]),
        ({"warm_start": True}, [1, 0, 0, 0]),
        ({"bounds": {0: (0, np.log(39))}}, [0.5, 0.5, 0, 0]),
    ],
)
def test_the_first_copy_takes_all_that_a_lasso_gives(form, params, shares):
    X, y = copied_block()
    model = LogisticRegression(l1_ratio=1, C=10, **params)
    model.coef_, model.intercept_ = np.eye(1, 60, 3), np.zeros(1)
    model.fit(form(X), y)
    # At the optimum, each class's four rows are wrong with a probability of 1 / (4 C).
    assert_allclose(model.coef_[0], 2 * np.log(39) * np.r_[shares, [0] * 56], rtol=1e-5)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_so_it_does_in_a_search_and_in_linear_svc(form):
    X, y = copied_block()
    for model in (LogisticRegressionCV(Cs=[5, 10], cv=2, l1_ratios=[1]), LinearSVC(penalty="l1")):
        assert_array_equal(np.flatnonzero(model.fit(form(X), y).coef_), [0])


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("table", ["wide", "tall"])
def test_factors_and_a_warm_start_keep_the_route(table, form, l1_ratio, capsys):
    X, y = TABLES[table](0)
    cold = LogisticRegression(l1_ratio=l1_ratio, C=3, verbose=1)
    warm = clone(cold).set_params(warm_start=True, C=100, verbose=0).fit(form(X), y)
    warm.set_params(C=3, verbose=1)
    for model in (cold, warm, clone(cold).set_params(penalty_factor=np.ones(X.shape[1]))):
        assert_allclose(model.fit(form(X), y).coef_, cold.coef_, atol=1e-4)
    plans = re.findall("plan: .*", capsys.readouterr().out)
    assert plans == plans[:1] * 3


def test_an_unknown_shortcut_is_refused():
    with pytest.raises(ValueError, match="shortcut"):
        _ferrofit.switch_off_shortcuts(["Guessing"])


@pytest.mark.parametrize("shape", [(6000, 200), (300, 260)])
@pytest.mark.parametrize("name", ["LogisticRegression", "LinearSVC"])
def test_products_from_the_curved_rows_reach_the_optimum(name, shape, capsys):
    X, y = blobs(*shape, 2, spread=0.1)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    peer = {
        "LogisticRegression": linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12),
        "LinearSVC": svm.LinearSVC(dual=False, tol=1e-12, max_iter=10_000),
    }[name].fit(X, y, weights)
    _ferrofit.switch_off_shortcuts(["Sweeps"])
    model = getattr(ferrofit, name)(verbose=1).fit(X, y, weights)
    assert "conjugate gradients" in capsys.readouterr().out
    assert_allclose(model.coef_, peer.coef_, atol=1e-4 * np.abs(peer.coef_).max())
