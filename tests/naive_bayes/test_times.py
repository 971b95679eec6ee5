"""What `WeightedNB` makes of dates and times, on tables drawn from known effects."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from ferrofit import WeightedNB
from ferrofit._input.zones import as_zone, clock_changes
from numpy.testing import assert_allclose, assert_array_equal
from routes import assert_graph_agrees, assert_routes_agree
from scipy.special import expit, logit
from sklearn.metrics import log_loss

ZONE = "America/New_York"


def draw(truth, days=400, rows=6000, start="2021-02-10", seed=0):
    rng = np.random.default_rng(seed)
    seconds = rng.integers(days * 86_400, size=rows)
    when = pd.Timestamp(start, tz=ZONE) + pd.to_timedelta(seconds, "s")
    X = pd.DataFrame({"when": when, "x": rng.normal(size=rows)})
    odds = np.asarray(truth(when, seconds // 86_400, X.x.to_numpy()), dtype=float)
    return X, rng.random(rows) < expit(odds), odds


def parts_of(model):
    tables = model._tables()
    return [tables.name(own, "")[2:] for own in range(model.n_features_in_, len(tables.parts))]


def office(when, day, x):
    return 3.0 * ((when.hour >= 9) & (when.hour < 17) & (when.day_of_week < 5)) - 1


@pytest.mark.parametrize(
    ("truth", "days", "parts"),
    [
        (lambda t, day, x: 2.0 * (t.day_of_week == 5) - 1, 35, ["weekday"]),
        (lambda t, day, x: np.cos(t.hour / 3.82), 5, ["hour"]),
        (lambda t, day, x: np.sin(t.day_of_year / 58), 731, ["month"]),
        (office, 400, ["hour", "weekday"]),
        (lambda t, day, x: np.where(t.day_of_week > 4, 1 - x, x), 400, ["weekday"]),
    ],
)
def test_an_effect_that_comes_back_counts_years_later(truth, days, parts):
    model = WeightedNB().fit(*draw(truth, days)[:2])
    later, _, odds = draw(truth, start="2031-01-01", seed=1)
    errors = logit(model.predict_proba(later)[:, 1]) - odds
    assert parts_of(model) == parts
    assert np.mean(errors**2) < 0.08 * odds.var()


@pytest.mark.parametrize("days", [40, 300, 1100])
def test_the_noise_of_days_does_no_harm_later(days):
    noise = np.random.default_rng(days).normal(size=days)
    noise[-3:] = 3
    X, y, _ = draw(lambda t, day, x: x + noise[day], days)
    later, y_later, _ = draw(lambda t, day, x: x + noise[::-1][day], days, start="2025", seed=1)
    model, without = WeightedNB().fit(X, y), WeightedNB().fit(X[["x"]], y)
    assert parts_of(model) == []
    assert log_loss(y_later, model.predict_proba(later)) < 1.01 * log_loss(
        y_later, without.predict_proba(later[["x"]])
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_lasting_change_is_no_season(sign):
    X, y, _ = draw(lambda t, day, x: sign * np.sign(day - 700), 1100)
    assert parts_of(WeightedNB().fit(X, y)) == []


def test_quiet_years_do_not_vouch_for_the_months_of_a_busy_one():
    def spring_of_2023(t, day, x):
        return np.where((t.year == 2023) & (t.month < 6), 1, -9)

    busy, quiet = draw(spring_of_2023, 365, start="2023"), draw(spring_of_2023, 1460, 900, "2019")
    X, y = pd.concat([busy[0], quiet[0]]), np.r_[busy[1], quiet[1]]
    assert parts_of(WeightedNB().fit(X, y)) == []


@pytest.mark.parametrize("days", [120, 180, 250])
def test_part_of_a_season_says_nothing_of_the_next_year(days):
    def season(t, day, x):
        return x + 2 * np.cos((t.day_of_year - 40) / 58)

    (X, y, _), (later, y_later, _) = draw(season, days), draw(season, 365, start="2022", seed=1)
    model, without = WeightedNB().fit(X, y), WeightedNB().fit(X[["x"]], y)
    assert not model.feature_evidence(later)[:, :, 0].any()
    assert log_loss(y_later, model.predict_proba(later)) < 1.003 * log_loss(
        y_later, without.predict_proba(later[["x"]])
    )


@pytest.mark.parametrize(("stray", "count"), [("2202-01-05", 1), ("9999-12-31", 1500)])
def test_a_stray_date_does_not_stretch_the_range(stray, count, tmp_path):
    X, y, _ = draw(lambda t, day, x: 3.0 * (day > 395))
    X["when"] = X.when.dt.tz_localize(None).dt.as_unit("s")
    X.loc[: count - 1, "when"], y[:count] = pd.Timestamp(stray), False
    X.loc[5999, "when"] = pd.Timestamp("1900")
    model = WeightedNB().fit(X, y)
    chances = model.predict_proba([{"when": own, "x": 0} for own in ("2023-01-01", stray)])[:, 1]
    assert_allclose(chances, [y.mean(), 0 if count > 1 else y.mean()], atol=0.15)
    assert_routes_agree(model, X[count - 1 :][:9], tmp_path)


@pytest.fixture(scope="module")
def fitted():
    X, y, _ = draw(lambda t, day, x: office(t, day, x) * (1 + x) + 2 * (t.month == 3), 800, 8000)
    X.loc[::50, "when"] = pd.NaT
    return WeightedNB().fit(X, y), X, y


def test_the_parts_are_those_of_the_local_calendar(fitted, tmp_path):
    model = fitted[0]
    # Each half hour of a leap day and of the days on which the clocks change, and a long span.
    starts = ("2024-02-28", "2024-03-10", "2064-11-02")
    spans = [pd.date_range(day, periods=100, freq="30min", tz="UTC") for day in starts]
    when = pd.date_range("2012", "2070", periods=3000, tz="UTC").append(spans).tz_convert(ZONE)
    X = pd.DataFrame({"when": when, "x": 0.5})
    found = model._tables().readings(model._checked(X))[:, 2:]
    assert_array_equal(found.T, [when.hour, when.day_of_week, when.month - 1])
    later = X[when.year > 2023].assign(own=model.predict_proba(X[when.year > 2023])[:, 1])
    alike = later.groupby([later.when.dt.hour, later.when.dt.day_of_week, later.when.dt.month]).own
    assert alike.nunique().max() == 1 < later.own.nunique()
    assert model.interactions_ == [("when", "x")]
    far = pd.DataFrame(
        {"when": pd.to_datetime(["1901", "2250"], utc=True).tz_convert(ZONE), "x": 1}
    )
    rows = pd.concat([far, fitted[1][:200], X])
    assert_routes_agree(model, rows, tmp_path)
    assert_graph_agrees(model, rows)


def test_an_instant_is_the_same_in_any_zone_unit_and_library(fitted):
    model, X = fitted[0], fitted[1][:300]
    tokyo = X.assign(when=X.when.dt.tz_convert("Asia/Tokyo"))
    for rows in (
        tokyo,
        X.assign(when=X.when.dt.as_unit("ns").dt.tz_convert("UTC")),
        X.assign(when=X.when.dt.as_unit("s")),
        pl.from_pandas(tokyo.assign(when=tokyo.when.dt.as_unit("ms"))),
        tokyo.assign(when=tokyo.when.map(str)),
        tokyo.to_dict("records"),
    ):
        assert_array_equal(model.predict_proba(rows), model.predict_proba(X))
        assert_array_equal(model.predict_proba(rows[:3]), model.predict_proba(X)[:3])


def test_summer_time_is_known_however_the_zone_was_given(fitted):
    model, X, y = fitted
    later = draw(office, rows=300, start="2030")[0]
    for table in (
        pl.from_pandas(X.assign(when=X.when.dt.as_unit("us"))),
        X.assign(when=X.when.dt.tz_convert(f"dateutil/{ZONE}")),
        X.astype({"when": object}),
        X.assign(when=X.when.map(str)),
    ):
        assert_allclose(WeightedNB().fit(table, y).predict_proba(later), model.predict_proba(later))


def test_clock_changes_are_the_published_ones():
    changes = dict(clock_changes(as_zone("Europe/London"), 1.7e9, 1.7e9))
    assert changes[pd.Timestamp("2024-03-31 01:00Z").timestamp()] == 3600
    assert changes[pd.Timestamp("2024-10-27 01:00Z").timestamp()] == 0
    assert clock_changes(as_zone("+05:30"), 0, 1) == [(-np.inf, 19_800)]


def test_dates_give_one_model_in_any_form():
    X, y, _ = draw(lambda t, day, x: 2.0 * (t.day_of_week == 5) - 1, rows=1000, start="1969-06-01")
    days = X.when.dt.tz_localize(None).dt.normalize()
    model = WeightedNB().fit(days.to_frame(), y)
    assert parts_of(model) == ["weekday"]
    for cells in (days.dt.date, days.dt.strftime("%d %b %Y"), days.dt.to_period("D")):
        own = WeightedNB().fit(cells.to_frame(), y)
        assert_array_equal(
            own.predict_proba(cells.to_frame()), model.predict_proba(days.to_frame())
        )
    array = days.to_numpy().astype("datetime64[D]")[:, None]
    assert_array_equal(WeightedNB().fit(array, y).predict(array), model.predict(days.to_frame()))
    saturday = datetime.datetime(1969, 12, 27, 23, 59, 59, 500_000)
    rows = pd.DataFrame({"when": [saturday, saturday + datetime.timedelta(seconds=0.5)]})
    assert model.predict(rows).tolist() == [True, False]
    assert_graph_agrees(model, rows)


def test_durations_of_months_are_read():
    months = np.arange(100).astype("timedelta64[M]")[:, None]
    model = WeightedNB().fit(months, np.arange(100) >= 48)
    assert model.predict(np.array([[3], [5]], "timedelta64[Y]")).tolist() == [False, True]


def test_weights_are_repeats_and_a_row_without_weight_has_no_time():
    X, y, _ = draw(office, rows=1500)
    weights = np.arange(1500) % 3
    X.loc[0, "when"] = pd.Timestamp("2030", tz=ZONE)
    rows = np.arange(1500).repeat(weights)
    weighted, repeated = WeightedNB().fit(X, y, weights), WeightedNB().fit(X.iloc[rows], y[rows])
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


def test_a_listed_pair_covers_a_times_parts(fitted):
    _, X, y = fitted
    listed, additive = (WeightedNB(interactions=own).fit(X, y) for own in ([("x", "when")], 0))
    assert (listed.interactions_, additive.interactions_) == ([("when", "x")], [])
    later, y, _ = draw(lambda t, day, x: office(t, day, x) * (1 + x), start="2030")
    losses = [log_loss(y, own.predict_proba(later)) for own in (listed, additive)]
    assert losses[0] < 0.95 * losses[1]
