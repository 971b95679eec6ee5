"""Effects that lie in the difference of related columns, and what a gap does to them."""

import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit import WeightedNB
from ferrofit._parity.weighted import ReferenceWeightedNB
from numpy.testing import assert_allclose
from routes import assert_graph_agrees, assert_routes_agree
from scipy.special import softmax
from sklearn.metrics import log_loss


def accounts(classes=2, seed=0, others=0.0):
    """Assets and debts each say almost nothing alone. Also returns the true probabilities."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(size=(4000, 1)) + 0.15 * rng.normal(size=(4000, 3))
    X = pd.DataFrame(np.exp(logs), columns=["assets", "debts", "rent"])
    X["age"] = rng.normal(size=4000)
    logits = np.outer(4 * (logs[:, 0] - logs[:, 1]) + others * X.age, range(classes))
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), softmax(logits, axis=1)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_effect_is_found_without_a_pair(classes):
    (X, y, _), (new, y_new, truth) = accounts(classes), accounts(classes, seed=1)
    model = WeightedNB().fit(X, y)
    assert model.interactions_ == []
    assert log_loss(y_new, model.predict_proba(new)) < 1.015 * log_loss(y_new, truth)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("seen", "pairs"), [(0, 0), (3, "auto"), (25, 0), (80, "auto")])
@pytest.mark.parametrize("cell", [np.nan, -1])
def test_a_gap_or_a_code_in_one_leaves_no_curve_standing_alone(classes, seen, pairs, cell):
    (X, y, _), (new, y_new, _) = (accounts(classes, seed, others=1) for seed in (0, 1))
    by_age_alone = softmax(np.outer(new.age, range(classes)), axis=1)
    X.loc[: seen - 1, "debts"] = cell
    model = WeightedNB(special_values={"debts": [-1]}, interactions=pairs).fit(X, y)
    chances = model.predict_proba(new.assign(debts=cell))
    assert log_loss(y_new, chances) < 1.03 * log_loss(y_new, by_age_alone)


def test_gaps_that_are_evidence_stay_so():
    X, y, _ = accounts()
    X.loc[:199, ["assets", "debts"]], y[:200] = np.nan, np.arange(200) >= 10
    chances = WeightedNB().fit(X, y).predict_proba(X[:200])
    assert chances[:, 1].mean() == pytest.approx(0.95, abs=0.03)


def test_columns_that_do_not_cancel_keep_their_evidence():
    X, _, _ = accounts()
    y = np.log(X.assets * X.debts) + np.random.default_rng(1).logistic(size=len(X)) > 0
    model = WeightedNB(interactions=0).fit(X, y)
    whole, gappy = (model.feature_evidence(own)[..., 0] for own in (X, X.assign(debts=np.nan)))
    assert_allclose(gappy, whole)


def with_gaps(X):
    return X[:120].assign(
        assets=X.assets.mask(X.index % 3 == 0), debts=X.debts.mask(X.index % 4 == 0)
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_every_route_and_the_reference_agree(classes, tmp_path):
    X, y, _ = accounts(classes)
    X.loc[:9, "debts"] = np.nan
    y = np.where((X.age > 1) & (X.assets > 1), 0, y)
    model, rows = WeightedNB().fit(X, y), with_gaps(X)
    assert model.interactions_
    assert not model.feature_evidence(rows[::12])[..., :2].any()
    expected = ReferenceWeightedNB().fit(X, y).predict_proba(rows)
    assert_allclose(model.predict_proba(rows), expected, atol=1e-5)
    assert_routes_agree(model, rows, tmp_path)
    assert_graph_agrees(model, rows)


def test_the_table_names_what_falls_silent_and_constraints_still_hold():
    X, y, _ = accounts()
    model = WeightedNB(monotonic_cst={"assets": 1, "debts": -1}).fit(X, y)
    table = model.effects_table()
    noted = table[table.level == "(missing): silences assets, debts"]
    assert noted.term.tolist() == ["assets", "debts"]
    line = X[:1].merge(X.assets.sort_values().rename("new"), how="cross")
    chances = model.predict_proba(line.assign(assets=line.pop("new"), debts=np.nan))
    assert np.diff(chances[:, 1]).min() >= 0


@pytest.mark.parametrize("silence", [((4, 0), [0]), ((0, 1), [0]), ((0, 0), [4])])
def test_a_damaged_silence_is_refused(silence, tmp_path):
    model = WeightedNB().fit(*accounts()[:2])
    model._silences = [silence]
    with pytest.raises(ValueError, match="silence"):
        ferrofit.save(model, tmp_path / "model")
