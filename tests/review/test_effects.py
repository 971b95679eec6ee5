"""The table, the reasons and the importances of a `WeightedNB`."""

import pickle
from pathlib import Path

import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit import WeightedNB
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit, softmax
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel

STORED = Path(__file__).parent.parent / "stored/format_2"


@pytest.fixture(scope="module")
def loans():
    rng, rows = np.random.default_rng(0), 4000
    X = pd.DataFrame(
        {
            "debt": np.exp(rng.normal(size=rows)),
            "age": np.where(rng.random(rows) < 0.1, -1, rng.integers(18, 80, rows)),
            "home": rng.choice(["own", "rent", None], rows),
            "noise": rng.normal(size=rows),
        },
        index=[f"loan {number}" for number in range(rows)],
    )
    risk = np.log(X.debt) * (1 + 1.5 * (X.home == "rent")) + 1.5 * (X.age < 0) - X.age / 40
    y = np.where(rng.random(rows) < expit(risk), "bad", "good")
    model = WeightedNB(special_values={"age": [-1]}, interactions=[("debt", "home")])
    return model.fit(X, y), X, y


def rows_on(text, cells):
    """The rows of a level, as a reader of its text would find them."""
    is_code = (cells == -1) & (cells.name == "age")
    if text in ("(missing)", "-1 (special)"):
        return cells.isna() if text == "(missing)" else is_code
    if cells.name == "home" or text == "any value":
        return (cells == text) | (text == "any value")
    ends = [float(own) for own in text.replace(" to", ",").strip("(]≤> ").split(",")]
    forms = {"≤": (-np.inf, *ends), ">": (*ends, np.inf), "(": ends}
    lower, upper = forms.get(text[0], (ends[0] - 1, ends[-1]))
    return (lower < cells) & (cells <= upper) & ~is_code


def test_each_line_says_what_the_model_does_with_its_rows(loans):
    model, X, y = loans
    table, evidence = model.effects_table(label="bad"), model.feature_evidence(X)
    assert table.log_odds[0] == pytest.approx(logit(np.mean(y == "bad")))
    assert table.term.value_counts().max() <= 12
    for term, name in enumerate([*X, "debt × home"]):
        added, counts = evidence[:, 0, term] - evidence[:, 1, term], np.zeros(len(X))
        for line in table[table.term == name].itertuples():
            sides = zip(line.level.split(" & "), name.split(" × "), strict=True)
            rows = np.all([rows_on(text, X[column]) for text, column in sides], axis=0)
            counts += rows
            assert rows.mean() == pytest.approx(line.share, abs=0.005)
            assert np.all(
                (line.least - 1e-9 <= added[rows]) & (added[rows] <= line.greatest + 1e-9)
            )
            assert not rows.any() or added[rows].mean() == pytest.approx(line.log_odds, abs=0.03)
            assert line.ci_low <= line.log_odds <= line.ci_high
        assert_array_equal(counts, 1)


def test_the_other_label_mirrors_the_table(loans):
    bad, good = loans[0].effects_table(label="bad"), loans[0].effects_table()
    mirrored = -good[["log_odds", "ci_high", "ci_low", "greatest", "least"]]
    assert_allclose(bad[["log_odds", "ci_low", "ci_high", "least", "greatest"]], mirrored)


@pytest.mark.parametrize("classes", [2, 3])
def test_points_add_up_to_the_odds(classes):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({name: rng.choice(list("abc"), 600) for name in ("p", "q")})
    y = ((X.p == "a") * 1 + (X.q == "b") + rng.binomial(1, 0.3, 600)) % classes
    model = WeightedNB(interactions=0).fit(X, y)
    table = model.effects_table(base_points=500, base_odds=20, points_to_double=40)
    lines = table[table.term.isin(["(intercept)"]) | (table.level == "a")]
    [chances] = model.predict_proba([{"p": "a", "q": "a"}])
    if classes == 2:
        assert lines.points.sum() == pytest.approx(500 + 40 * np.log2(chances[0] / chances[1] / 20))
    else:
        sums = lines.groupby("class")[["log_odds", "points"]].sum()
        assert_allclose(softmax(sums.log_odds), chances)
        assert_allclose(np.diff(sums.points), -40 * np.diff(np.log2(chances)))
        own = model.effects_table(label=2, base_points=500, base_odds=20, points_to_double=40)
        pd.testing.assert_frame_equal(own, table[table["class"] == 2].reset_index(drop=True))


def test_many_levels_share_lines_unless_asked_not_to():
    X = pd.DataFrame({"shop": [f"s{n % 100:02}" for n in range(950)], "n": np.arange(950) % 30})
    model = WeightedNB(interactions=0).fit(X, X.n > 9)
    table = model.effects_table(max_categories=2, max_ranges=3).groupby("term")["level"].agg(list)
    assert table["shop"] == ["s00", "s01", "(98 others)", "(missing)", "(unseen)"]
    assert (len(table["n"]), table["n"][0]) == (4, "≤ 9")
    assert len(model.effects_table(max_categories=None, max_ranges=None)) == 1 + 102 + 31


def test_times_and_durations_keep_their_units():
    rng = np.random.default_rng(2)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(2922) // 2, "D")
    X = pd.DataFrame({"day": days, "wait": pd.to_timedelta(rng.choice([30, 90], 2922), "min")})
    model = WeightedNB().fit(X, rng.random(2922) < expit(2.0 * (days.day_of_week == 6) - 1))
    table = model.effects_table(max_ranges=2).set_index(["term", "level"])
    assert {"before 2020-01-01", "after 2023-12-31"} < set(table.loc["day"].index)
    assert list(table.loc["wait"].index) == ["≤ 1:00:00", "> 1:00:00", "(missing)"]
    assert table.loc["day: weekday"].log_odds.idxmax() == "Sun"
    assert model.reasons(X[8:9]).iloc[0][["term", "value"]].tolist() == ["day", "2020-01-05"]


def test_reasons_are_the_strongest_adverse_terms(loans):
    model, X, _ = loans
    X = X[:50].assign(home=["boat", *X.home[1:50]])
    reasons, names = model.reasons(X, label="bad", top=2), np.array([*X, "debt × home"])
    for key, added in zip(X.index, -np.diff(model.feature_evidence(X), axis=1)[:, 0], strict=True):
        own, order = reasons[reasons.index == key], np.argsort(-added)[: min(2, sum(added > 0))]
        assert (list(own.term), list(own["rank"])) == (list(names[order]), [1, 2][: len(order)])
        assert_allclose(own.log_odds, added[order])
    row = {"debt": 12345678, "age": -1, "home": "rent", "noise": None}
    values = model.reasons([row], label="bad").set_index("term").value
    assert (values["age"], values["debt × home"]) == ("-1", "12345678 & rent")
    assert model.reasons([dict.fromkeys(X) | {"home": "boat"}], label="bad").empty


def test_reasons_among_several_classes_are_for_the_likeliest():
    X = pd.DataFrame({"colour": ["red", "green", "blue"] * 20})
    model = WeightedNB().fit(X, X.colour.str.upper())
    reasons = model.reasons(X[:3])
    assert list(reasons["class"]) == list(reasons.value.str.upper()) == ["RED", "GREEN", "BLUE"]
    assert list(model.reasons(X[:3], label="BLUE").index) == [2]


def test_importances_follow_the_truth_and_share_out_pairs():
    rng = np.random.default_rng(3)
    X = rng.choice([-1.0, 1.0], (8000, 5))
    y = rng.random(8000) < expit(0.2 * X[:, 0] + 0.5 * X[:, 1] + 0.5 * X[:, 2] * X[:, 3])
    sizes = np.array([0.2, 0.5, 0.5 / 2**0.5, 0.5 / 2**0.5, 0])
    assert_allclose(WeightedNB().fit(X, y).feature_importances_, sizes / sizes.sum(), atol=0.02)
    for selector in (RFE(WeightedNB(), n_features_to_select=3), SelectFromModel(WeightedNB())):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 2, 3]
    assert_array_equal(WeightedNB().fit(0 * X[:9], y[:9]).feature_importances_, 0)


def test_a_model_of_an_older_release_has_a_table_without_intervals():
    pickled = pickle.loads((STORED / "weighted.pickle").read_bytes())
    for model in (pickled, ferrofit.load(STORED / "weighted.npz")):
        table = model.effects_table()
        assert table.ci_low.isna().all()
        assert np.isfinite(table.points).all()
        assert model.feature_importances_.sum() == pytest.approx(1)


def test_a_saved_model_has_the_same_table(loans, tmp_path):
    ferrofit.save(loans[0], tmp_path / "model")
    loaded = ferrofit.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.effects_table(), loans[0].effects_table())


@pytest.mark.parametrize(
    ("X", "y", "weights"),
    [
        ([[1.0]], [0], None),
        ([[np.nan, 1], [np.nan, 1]], [0, 1], None),
        ([[-1e150], [1e150], [0], [5e-324]] * 9, [0, 1, 0, 1] * 9, None),
        ([[0, 1], [1, 0], [2, 2]] * 9, [0, 1, 2] * 9, [0, 1, 1] * 9),
        ([[0], [1]] * 9, [0, 1] * 9, [1e-300, 1e-10] * 9),
    ],
)
def test_odd_tables_have_no_silent_nan(X, y, weights):
    model = WeightedNB(interactions=[(0, 1)] if len(X[0]) > 1 else 0).fit(X, y, weights)
    assert model.effects_table().drop(columns=["lower", "upper"]).notna().all(axis=None)
    assert np.isfinite(model.feature_importances_).all()


def test_wrong_requests_are_refused_by_name(loans):
    model, X, _ = loans
    with pytest.raises(
        ValueError, match=r"label='Bad' is no class; choose among \['bad', 'good'\]"
    ):
        model.reasons(X, label="Bad")
    for name in ("alpha", "base_odds", "points_to_double", "max_ranges", "max_categories"):
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            model.effects_table(**{name: 0})
    with pytest.raises(NotFittedError):
        WeightedNB().effects_table()
    assert not hasattr(WeightedNB(), "feature_importances_")
