"""`WeightedNB`'s `monotonic_cst`: the order holds everywhere, and costs little."""

import numpy as np
import pandas as pd
import pytest
from ferrofit import WeightedNB
from numpy.testing import assert_allclose
from routes import assert_graph_agrees, assert_routes_agree
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss


def draw(truth, rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    X = X.assign(b=X.b.round(1), c=0.6 * X.a + 0.8 * X.c, kind=rng.choice(list("pqr"), rows))
    return X, rng.random(rows) < expit(truth(X))


def least_rise(model, contexts, column, values):
    """The lowest step of the probability along some values, in any of the contexts."""
    rows = contexts.loc[contexts.index.repeat(len(values))]
    chances = model.predict_proba(rows.assign(**{column: np.tile(values, len(contexts))}))
    return np.diff(chances[:, 1].reshape(len(contexts), -1)).min()


@pytest.mark.parametrize("seed", range(6))
def test_the_order_holds_at_every_value_whatever_the_rest(seed, tmp_path):
    rng = np.random.default_rng(seed)
    w = rng.normal(size=6)
    X, y = draw(
        lambda X: (
            X.a * (w[0] + w[1] * X.b + w[2] * X.d + 2 * (X.kind == "p"))
            + w[3] * np.sin(3 * X.a)
            + X.b * (w[4] + w[5] * X.c)
        ),
        [800, 3000][seed % 2],
    )
    X = X.mask(rng.random(X.shape) < 0.03)
    X.loc[::9, "a"] = 0.123
    pairs = "auto" if seed < 4 else [("a", "b"), ("a", "c"), ("kind", "a"), ("b", "d")]
    model = WeightedNB(
        monotonic_cst={"a": 1, "b": -1}, special_values={"a": [0.123]}, interactions=pairs
    ).fit(X, y)
    # Contexts that training never had: columns shuffled apart, far values and unknown categories.
    contexts = X[:60].apply(lambda own: rng.permutation(own)).replace("r", "new")
    contexts["d"] *= 3
    values = np.r_[-1e9, np.linspace(-4, 4, 801), 1e9]
    assert any("a" in pair for pair in model.interactions_)
    assert least_rise(model, contexts, "a", values) >= 0
    assert least_rise(model, contexts, "b", values[::-1]) >= 0
    if seed == 5:
        assert_routes_agree(model, contexts, tmp_path)
        assert_graph_agrees(model, contexts)


def test_a_true_constraint_costs_under_one_per_cent():
    def truth(X):
        return 2 * X.a * (X.d > 0) + X.a * (X.kind == "p") - np.maximum(X.b, 0) + X.c**2 / 3

    (X, y), (X_test, y_test) = draw(truth), draw(truth, 20_000, 1)
    ours, free = (WeightedNB(monotonic_cst=own).fit(X, y) for own in ([1, -1, 0, 0, 0], None))
    assert ("a", "d") in ours.interactions_
    losses = [log_loss(y_test, own.predict_proba(X_test)) for own in (ours, free)]
    assert losses[0] < 1.01 * losses[1]


@pytest.mark.parametrize(
    "truth",
    [
        lambda X: -3 * X.a + X.b,
        lambda X: -2 * X.a + X.b + X.c - 4,
        lambda X: 2 * X.a**2 - 2 + X.b,
        lambda X: 3 * X.a * X.d + X.b,
    ],
)
def test_a_false_constraint_leaves_a_calibrated_model(truth):
    (X, y), (X_test, y_test) = draw(truth, 10_000), draw(truth, 20_000, 1)
    chances = WeightedNB(monotonic_cst={"a": 1}).fit(X, y).predict_proba(X_test)[:, 1]
    line = LogisticRegression(C=1e6).fit(logit(chances)[:, None], y_test)
    without = WeightedNB().fit(X.iloc[:, 1:], y).predict_proba(X_test.iloc[:, 1:])
    assert_allclose(line.coef_, 1, atol=0.1)
    assert_allclose(chances.mean(), y_test.mean(), atol=0.015)
    assert log_loss(y_test, chances) < 1.01 * log_loss(y_test, without)


def test_gaps_and_codes_stand_outside_the_order():
    x = np.tile([-1, np.nan, 0, 1, 2, 3], 200)
    y = np.tile([1, 1, 0, 0, 1, 1], 200)
    model = WeightedNB(monotonic_cst=[1], special_values={0: [-1]}).fit(x[:, None], y)
    assert model.predict(x[:6, None]).tolist() == y[:6].tolist()


def test_a_time_in_order_has_no_calendar_and_does_not_end_on_its_last_days():
    rng = np.random.default_rng(0)
    days = rng.integers(300, size=6000)
    X = pd.DataFrame({"when": np.datetime64("2024-01-01") + days})
    y = rng.random(6000) < expit(days / 300 + (days % 7 == 0) + 4 * (days > 296))
    model = WeightedNB(monotonic_cst={"when": 1}).fit(X, y)
    assert least_rise(model, X[:1], "when", np.datetime64("2023-12-01") + np.arange(400)) >= 0
    assert_allclose(logit(model.predict_proba([{"when": "2025-01-01"}])[0, 1]), 1.1, atol=0.4)


def test_booleans_have_an_order_once_they_are_declared_numbers():
    X, y = pd.DataFrame({"flag": [False, True] * 50}), [0, 1] * 50
    with pytest.raises(ValueError, match=r"column 'flag', whose categories have no order.*'kde'"):
        WeightedNB(monotonic_cst={"flag": 1}).fit(X, y)
    model = WeightedNB(monotonic_cst={"flag": -1}, distributions={"flag": "kde"}).fit(X, y)
    assert_allclose(model.predict_proba(X), 0.5, atol=0.01)


@pytest.mark.parametrize(
    ("signs", "classes", "message"),
    [
        ({"A": 1}, 2, "monotonic_cst refers to 'A'"),
        ([1, 0], 2, "monotonic_cst has 2 entries, but X has 5 columns"),
        ({"a": 2}, 2, "monotonic_cst has 2 for column 'a', but it must be 1, -1 or 0"),
        ({"a": "up"}, 2, "monotonic_cst has 'up' for column 'a'"),
        ({"b": -1}, 3, "column 'b', which needs two classes, but y has 3"),
    ],
)
def test_impossible_constraints_are_refused_by_name(signs, classes, message):
    with pytest.raises(ValueError, match=message):
        WeightedNB(monotonic_cst=signs).fit(draw(lambda X: X.a, 30)[0], np.arange(30) % classes)
