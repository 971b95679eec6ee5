"""`WeightedNB`'s reading of times, against a reference that has pandas' calendar."""

import json

import numpy as np
import pandas as pd
import pytest
from ferrofit import WeightedNB
from ferrofit._parity.times import ReferenceTimedNB
from numpy.testing import assert_allclose


def visits(edges):
    rng = np.random.default_rng(0)
    days = rng.uniform(0, 1100, 1200)
    when = pd.Timestamp("2019-03-01", tz="America/Chicago") + pd.to_timedelta(days, "D").round("s")
    calendar = 2 * (when.day_of_week > 4) + 2 * np.cos(when.hour / 3.8) + 2 * (when.month > 6)
    X = pd.DataFrame({"when": when.as_unit("s"), "x": rng.normal(size=1200)})
    scores = np.asarray(calendar) + days / 300 + X.x + rng.logistic(size=1200)
    X.loc[:39, "when"], X.loc[40:79, "when"] = pd.NaT, pd.Timestamp("9999-12-30", tz=when.tz)
    return X, np.digitize(scores, edges)


@pytest.mark.parametrize("edges", [[3], [2, 5]])
def test_the_reference_agrees_within_the_range_and_beyond(edges):
    X, y = visits(edges)
    moved = [X[80:].assign(when=X.when[80:] + pd.Timedelta(days=own)) for own in (-900, 900)]
    ours, theirs = (kind().fit(X, y) for kind in (WeightedNB, ReferenceTimedNB))
    assert ours._parts.tolist() == [0, 0, 1, 2, 3]
    for rows in (X, *moved):
        assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-6)


def test_the_reference_agrees_on_which_times_the_forecast_keeps():
    X, y = visits([3])
    X, y, rng = X[80:], y[80:], np.random.default_rng(1)
    ages = pd.to_timedelta(rng.integers(7000, 30_000, len(X)), "D")
    X = X.assign(born=X.when - ages, left=X.when + ages / 100)
    X.loc[80:84, "left"] += pd.Timedelta(days=1500)
    y = y * (ages.days < 20_000)
    ours, theirs = (kind().fit(X, y) for kind in (WeightedNB, ReferenceTimedNB))
    table = ours.forecast_.effects_table()
    assert table.term[table.level == "any value"].tolist() == ["when", "left"]
    later = X.assign(when=X.when + pd.Timedelta(days=900), left=X.left + pd.Timedelta(days=900))
    later["born"] += pd.Timedelta(days=900)
    for rows in (X, later, X.assign(when=X.when.mask(X.x > 0), left=X.left.mask(X.x > 1))):
        assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-6)


def test_the_command_checks_the_model_with_its_calendar(csv, parity):
    X, y = visits([3])
    path = csv(X[["when"]].assign(label=y).to_csv(index=False))
    status, out, _ = parity(path, "--models", "weighted,mixed", "--json")
    weighted, mixed = json.loads(out)["results"]
    assert (status, weighted["verdict"], mixed["verdict"]) == (0, "agree", "agree")
    accuracies = [own["ferrofit"]["scores"]["accuracy"] for own in (weighted, mixed)]
    assert accuracies[0] > accuracies[1] + 0.05
