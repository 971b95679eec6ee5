"""The intervals of a `WeightedNB`'s effects, against known truths and closed forms."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from ferrofit import WeightedNB
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from scipy.stats import norm
from threadpoolctl import threadpool_limits

BENCH = runpy.run_path(Path(__file__).parents[2] / "benches/effect_coverage.py")


def lines_of(model, term, **options):
    table = model.effects_table(**options)
    return table[(table.term == term) & (table.share > 0)].set_index("level")


def two_by_two(counts):
    X = pd.DataFrame({"group": np.repeat(list("aabb"), counts)})
    return X, np.repeat([0, 1, 0, 1], counts)


def test_intervals_hold_known_effects_about_as_often_as_they_say():
    found = BENCH["coverage"](BENCH["Setting"](1000, 12, correlation=0.6))
    assert 0.92 < np.mean([share for share, _ in found.values()]) < 0.98
    assert min(share for share, _ in found.values()) > 0.85


def test_they_also_hold_effects_that_nearly_cancel():
    found = BENCH["coverage"](BENCH["Setting"](4000, 8, correlation=0.97, cancels=True))
    assert found["smooth"][0] > 0.85


@pytest.mark.parametrize("alpha", [0.05, 0.3])
def test_two_even_groups_get_half_of_woolfs_interval(alpha):
    counts = np.array([700, 300, 450, 550])
    line = lines_of(WeightedNB().fit(*two_by_two(counts)), "group", alpha=alpha).loc["b"]
    half = norm.isf(alpha / 2) * np.sqrt(np.sum(1 / counts)) / 2
    assert (line.ci_high - line.ci_low) / 2 == pytest.approx(half, rel=0.02)


def test_the_intercept_has_the_interval_of_the_class_shares():
    line = WeightedNB().fit(*two_by_two([400, 10, 300, 20])).effects_table().iloc[0]
    expected = logit(sm.stats.proportion_confint(30, 730, method="jeffreys"))
    assert_allclose([line.ci_low, line.ci_high], expected, atol=0.01)


def test_two_rows_are_no_finding_but_twenty_are():
    for events in (2, 20):
        line = lines_of(WeightedNB().fit(*two_by_two([700, 300, 0, events])), "group").loc["b"]
        assert (line.ci_low > 0) == (events == 20)


def test_weights_that_balance_the_classes_add_no_certainty():
    X, y = two_by_two([900, 20, 900, 60])
    X["noise"] = np.random.default_rng(0).normal(size=len(y))
    plain, weighted, shifted = (
        lines_of(model, "group").eval("ci_high - ci_low")
        for model in (
            WeightedNB().fit(X, y),
            WeightedNB().fit(X, y, np.where(y, 22.5, 1)),
            WeightedNB(class_weight="balanced").fit(X, y),
        )
    )
    assert_allclose(shifted, plain)
    assert weighted.sum() == pytest.approx(plain.sum(), rel=0.05)


def test_related_columns_widen_intervals_as_in_a_regression():
    rng = np.random.default_rng(1)
    first = rng.random(20_000) < 0.5
    X = pd.DataFrame({"first": first, "second": first ^ (rng.random(20_000) < 0.03)})
    y = rng.random(20_000) < expit(0.6 * X["first"] + 0.4 * X.second - 1)
    fit = sm.Logit(y, sm.add_constant(X.astype(float))).fit(disp=0)
    lines = lines_of(WeightedNB(interactions=0).fit(X, y), "first")
    bounds = (
        lines.loc["True", ["ci_low", "ci_high"]].to_numpy()
        - lines.loc["False", ["ci_high", "ci_low"]]
    )
    assert_allclose(bounds.astype(float), fit.conf_int().loc["first"], atol=0.01)


def test_a_cell_that_its_columns_explain_alone_has_no_bounds():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(["a", "b"], (2000, 2)), columns=["first", "second"])
    y = (X["first"] == X.second) ^ (rng.random(2000) < 0.2)
    X[:30] = "alone"
    lines = lines_of(WeightedNB().fit(X, y), "first × second")
    widths = lines.ci_high - lines.ci_low
    assert widths.pop("alone & alone") == np.inf
    assert widths.between(0.1, 1).tolist() == [True] * 4


def test_the_tallies_are_the_models_own_counts_on_any_threads():
    rng = np.random.default_rng(2)
    X = rng.integers(0, 9, (30_000, 2)).astype(float)
    y = (
        np.outer((X[:, 0] - 4) * (X[:, 1] - 4) / 9, range(3)) + rng.gumbel(size=(30_000, 3))
    ).argmax(1)
    model = WeightedNB().fit(X, y)
    chances = model.predict_proba(X)
    parts = np.c_[np.eye(3)[y], chances, chances * (1 - chances), np.ones(len(y))]
    for cells, sums in (X[:, 1], model._tallies[10:19]), (X @ [9, 1], model._tallies[20:]):
        expected = pd.DataFrame(parts).groupby(cells).sum().to_numpy()
        assert_allclose(sums / sums[:, -1:], expected / expected[:, -1:], rtol=1e-5)
    with threadpool_limits(1):
        pd.testing.assert_frame_equal(
            WeightedNB().fit(X, y).effects_table(), model.effects_table(), rtol=1e-9
        )


def test_a_column_of_names_does_not_keep_their_classes():
    model = WeightedNB().fit([[f"person {number}"] for number in range(50)], np.arange(50) % 2)
    assert np.ptp(model._tallies[:50], axis=0).max() == 0
