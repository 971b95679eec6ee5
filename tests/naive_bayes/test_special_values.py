"""`WeightedNB`'s `special_values`, on tables drawn from known effects."""

import datetime

import ferrofit
import numpy as np
import pandas as pd
import polars as pl
import pytest
from ferrofit import WeightedNB
from numpy.testing import assert_allclose, assert_array_equal
from routes import assert_graph_agrees, assert_routes_agree
from scipy.special import expit, logit


def scores(rows=6000, code=-1.0):
    """Log odds that rise from -2 to 2 with a score from 0 to 100, and are 2 at the `code`."""
    rng = np.random.default_rng(0)
    x, is_coded = rng.uniform(0, 100, rows).round(1), rng.random(rows) < 0.1
    y = rng.random(rows) < expit(np.where(is_coded, 2, x / 25 - 2))
    return pd.DataFrame({"x": np.where(is_coded, code, x)}), y


def log_odds(model, *cells):
    return logit(model.predict_proba([{"x": cell} for cell in cells])[:, 1])


@pytest.mark.parametrize("code", [-1.0, 20.05])
def test_a_code_has_its_own_evidence_and_leaves_the_curve_alone(code):
    X, y = scores(code=code)
    model, near = WeightedNB(special_values={"x": [code]}).fit(X, y), code + np.array([-0.01, 0.5])
    assert_allclose(log_odds(model, code), 2, atol=0.3)
    assert_allclose(log_odds(model, *near), near.clip(0) / 25 - 2, atol=0.5)
    assert log_odds(WeightedNB().fit(X, y), near[0]) > 0


def test_a_code_acts_as_a_gap_would_in_pairs_too(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 100, 4000), "z": rng.normal(size=4000)})
    X.loc[:799, "x"] = 999
    y = rng.random(4000) < expit(np.where(X.x == 999, -2, X.x / 50) * X.z)
    model = WeightedNB(special_values={"x": 999}).fit(X, y)
    gaps = X.replace(999, np.nan)
    assert model.interactions_ == [("x", "z")]
    assert_allclose(model.predict_proba(X), WeightedNB().fit(gaps, y).predict_proba(gaps))
    asked = pd.DataFrame({"x": [999, 998, np.nan, 50], "z": 1.0})
    assert (model.predict_proba(asked)[:2, 1] > [0.2, 0.7]).tolist() == [False, True]
    assert_routes_agree(model, asked, tmp_path)
    assert_graph_agrees(model, pd.concat([asked, X[790:900]]))


def test_a_code_that_training_never_saw_adds_nothing_and_changes_nothing():
    X, y = scores(1000)
    X = X.replace(-1, np.nan)
    model = WeightedNB(special_values={"x": [999, "refused", np.nan]}).fit(X, y)
    assert_array_equal(model.feature_evidence([{"x": 999}, {"x": "refused"}]), 0)
    assert_allclose(model.predict_proba(X), WeightedNB().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("code", [999.9, np.float32(999.9), 99_999_999])
def test_a_code_is_known_as_float32_rounds_it(code):
    X, y = scores(1000, float(str(code)))
    single = X.astype(np.float32)
    for table in (X, single, pl.from_pandas(single)):
        model = WeightedNB(special_values={"x": [code]}).fit(table, y)
        for rows in (X, single, single[:50]):
            assert np.ptp(model.predict_proba(rows)[X.x[: len(rows)] > 100, 1]) == 0
        assert_array_equal(model._tables().knots > 100, False)
    assert_graph_agrees(model, single)


def test_a_value_that_float32_would_confuse_with_a_code_stays_a_value():
    X, y = scores(1000, 99_999_999.0)
    X.loc[:9, "x"] = 1e8
    model = WeightedNB(special_values={"x": [99_999_999]}).fit(X, y)
    assert np.nanmax(model._tables().knots) == 1e8
    with pytest.raises(ValueError, match=r"'x' holds 100000000.0, which is how float32 rounds"):
        WeightedNB(special_values={"x": [99_999_998, 99_999_999]}).fit(X.astype(np.float32), y)


@pytest.mark.parametrize(
    ("spell", "cell", "code"),
    [
        (str, "-1", -1),
        (str, "-1.0", "-1"),
        ("{}%".format, "-1", -1),
        (float, "refused", "refused"),
        ("${}".format, " refused", "refused"),
        (str, "?", "?"),
    ],
)
def test_codes_in_text_give_the_same_model(spell, cell, code, tmp_path):
    X, y = scores(600)
    expected = WeightedNB(special_values={"x": [-1]}).fit(X, y).predict_proba(X)
    text = pd.DataFrame({"x": [cell if x == -1 else spell(x) for x in X.x]})
    model = WeightedNB(special_values={"x": [code]}).fit(text, y)
    assert_allclose(model.predict_proba(text), expected)
    assert_routes_agree(model, text, tmp_path)
    assert_graph_agrees(model, text)


@pytest.mark.parametrize("code", ["1900-01-01", datetime.date(1900, 1, 1), pd.Timestamp("1900")])
def test_a_date_may_be_a_code_which_has_no_weekday(code, tmp_path):
    rng = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2024") + pd.to_timedelta(rng.integers(200, size=3000), "D"))
    odds = np.where(days.dt.day_of_week == 0, -3.0, 0)
    days[:300], odds[:300] = pd.Timestamp("1900"), 1
    X, y = days.to_frame("x"), rng.random(3000) < expit(odds)
    model = WeightedNB(special_values={"x": [code]}).fit(X, y)
    assert_allclose(log_odds(model, "1900-01-01", "1900-01-08", "1900-01-09"), [1, -3, 0], atol=0.6)
    assert_routes_agree(model, X[280:], tmp_path)
    assert_graph_agrees(model, X[280:400])
    refitted = ferrofit.load(tmp_path / "model").fit(X, y)
    assert_array_equal(refitted.predict_proba(X), model.predict_proba(X))


def test_a_set_of_codes_is_saved(tmp_path):
    X = pd.DataFrame({"x": np.arange(-2.0, 98)})
    assert_routes_agree(WeightedNB(special_values={"x": {-1, -2}}).fit(X, X.x < 30), X, tmp_path)


def test_a_column_of_nothing_but_codes():
    X = pd.DataFrame({"x": [-1, -2, np.nan] * 50})
    model = WeightedNB(special_values={"x": [-1, -2]}).fit(X, [0, 1, 0] * 50)
    assert model.predict(X[:3]).tolist() == [0, 1, 0]
    assert_array_equal(model.feature_evidence([{"x": 5}]), 0)
    assert_graph_agrees(model, pd.DataFrame({"x": [-1, -2, np.nan, 5]}))


def test_a_huge_cell_is_refused_by_its_own_columns_name():
    X = pd.DataFrame({"a": [1.0, 2.0], "x": [1.0, 1e308]})
    with pytest.raises(ValueError, match="column 'x' holds values too large"):
        WeightedNB(special_values={"x": [-1]}).fit(X, [0, 1])
    assert WeightedNB(special_values={"x": [1e308]}).fit(X, [0, 1]).n_features_in_ == 2


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ({"y": [1]}, "special_values refers to 'y'"),
        ([[1]], "special_values has 1 entries, but X has 2 columns"),
        ({"x": [np.inf]}, "special_values has inf for column 'x'"),
        ({"x": [[1, 2]]}, r"special_values has \[1, 2\] for column 'x'"),
        ({"x": [datetime.date(1900, 1, 1)]}, "column 'x', which holds numbers"),
        ({"t": [0]}, "special_values has 0 for column 't', which holds times"),
        ({"t": ["1900-01-01"]}, r"column 't', which holds times.*\+01:00"),
    ],
)
def test_impossible_codes_are_refused_by_name(codes, message):
    X = pd.DataFrame({"x": [1.0, 2.0], "t": pd.date_range("2024", periods=2, tz="UTC")})
    with pytest.raises(ValueError, match=message):
        WeightedNB(special_values=codes).fit(X, [0, 1])
