"""`to_sql` on real engines. `make postgres` adds PostgreSQL."""

import datetime

import ferrofit
import numpy as np
import pandas as pd
import pytest
from databases import POSTGRES, connect
from ferrofit import LogisticRegression, WeightedNB, to_sql
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

NASTY = ["it's", 'a "b"', "c\\", "\\'; DROP TABLE cases; --", "%s ? $1 v1", "é\n☃", "Case", "case"]


@pytest.fixture(scope="module", params=["sqlite", "duckdb"] + ["postgresql"] * bool(POSTGRES))
def database(request):
    with connect(request.param) as found:
        yield found


def scored(database, model, frame):
    database.load(frame)
    return database.run(to_sql(model, "cases", dialect=database.dialect))


def assert_agree(database, model, frame):
    found, expected = scored(database, model, frame), model.predict_proba(frame)
    assert list(found)[: frame.shape[1]] == list(frame)
    assert_allclose(found.iloc[:, -expected.shape[1] :].astype(float), expected, 1e-9, 1e-12)
    return found


def draw_classes(rng, logits, classes=2):
    by_class = np.outer(logits, np.linspace(0, 1, classes))
    return (by_class + rng.gumbel(size=by_class.shape)).argmax(axis=1)


def numbers(rows=200, classes=2):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "double": 100 * rng.normal(size=rows),
            "single": rng.normal(size=rows).astype(np.float32),
            "count": rng.integers(-5, 50, rows),
            "flag": rng.random(rows) < 0.4,
        }
    )
    return X, draw_classes(rng, X.double / 100 + X.single + X["count"] / 30 - X.flag, classes)


@pytest.mark.parametrize("classes", [2, 3])
def test_columns_of_every_type_with_pairs_gaps_and_strangers(database, classes):
    X, _ = numbers(1500)
    rng = np.random.default_rng(1)
    X["town"], X["code"] = rng.choice(NASTY, len(X)), rng.choice([-1.5, 7, 300], len(X))
    X["street"] = [f"street {own}" for own in rng.geometric(0.03, len(X))]
    effect = X.single * np.sign(X.double) + (X.town > "b") * (2 * X.flag - X.single) + (X.code == 7)
    y = draw_classes(rng, 2 * (effect + X.street.str.len()) - 18, classes)
    X = X.astype({"flag": "boolean"})
    for name in ("double", "flag", "town", "code"):
        X.loc[rng.random(len(X)) < 0.1, name] = None
    pairs = [("double", "single"), ("flag", "town"), ("single", "town")]
    model = WeightedNB(distributions={"code": "categorical"}, interactions=pairs).fit(X, y)
    assert np.all(model.feature_evidence(X).any(axis=(0, 1))[[4, 5, 6, 7, 8, 9]])
    X = X[:300].copy()
    X.loc[:9, ["town", "street"]], X.loc[5:14, "code"], X.loc[20:29, "town"] = "CASE", 8, "NA"
    X.loc[30:39, "single"], X.loc[40:41, "double"] = np.nan, [1e300, -1e300]
    assert_agree(database, model, X)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_times_and_special_values(database, zone):
    rng, rows = np.random.default_rng(2), 3000
    times = pd.Timestamp("1967-06-01") + pd.to_timedelta(rng.integers(0, 2e14, rows), "us")
    times = times.tz_localize("UTC").tz_convert(zone) if zone else times
    X = pd.DataFrame({"at": times, "wait": pd.to_timedelta(rng.integers(0, 3e8, rows), "ms")})
    X["age"] = np.where(rng.random(rows) < 0.2, rng.choice([-1, 999], rows), rng.normal(size=rows))
    X["pay"] = np.where(rng.random(rows) < 0.2, "won't say", rng.integers(0, 99, rows).astype(str))
    X["day"] = [datetime.date(2020, 1, 1) + datetime.timedelta(own % 900) for own in range(rows)]
    cycles = (1 + np.sin(times.hour / 4)) * (1 + (times.day_of_week > 4)) + np.cos(times.month / 2)
    others = X.wait.dt.days / 2 + (X.age == 999) - (X.pay > "a") + np.arange(rows) % 900 / 400
    y = draw_classes(rng, 1.5 * cycles + others + (times.year - 1980) / 2)
    X.loc[::50, "at"], X.loc[1::25, "at"] = None, times[1]
    codes = {"age": [-1, 999, 998], "pay": ["won't say"], "at": [times[1]]}
    model = WeightedNB(special_values=codes, interactions=[("at", "age")]).fit(X, y)
    assert {"at: hour", "at: weekday", "at: month"} < set(model.effects_table().term)
    X = pd.concat([X[:300], X.loc[[X["at"].idxmin(), X["at"].idxmax()]]], ignore_index=True)
    X.loc[10:49, "at"] += pd.to_timedelta(rng.integers(-20_000, 20_000, 40), "D")
    X.loc[60, "age"], X.loc[61, "pay"], X.loc[62, "wait"] = 998, "?", None
    assert_agree(database, model, X)


@pytest.mark.parametrize("classes", [2, 3])
def test_unseen_times_take_the_forecast(database, classes):
    X, _ = numbers(900)
    X["at"] = pd.date_range("2020-01-01", periods=900, freq="8h")
    season = np.sin(X.index / 100)
    X["double"] += 200 * season
    y = draw_classes(np.random.default_rng(1), 4 * season + X.single, classes)
    model = WeightedNB(special_values={"at": ["1999-01-01"]}).fit(X, y)
    X["at"] += pd.to_timedelta(100 * (X.index % 3 - 1), "D")
    X.loc[:1, "at"] = None, pd.Timestamp("1999-01-01")
    assert model.forecast_ is not None
    assert_agree(database, model, X)
    assert_agree(database, model.forecast_, X)


def test_columns_that_cancel_fall_silent_together(database):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        rng.normal(size=(3000, 1)) + 0.15 * rng.normal(size=(3000, 2)), columns=["a", "b"]
    )
    X["c"] = rng.normal(size=3000)
    y = draw_classes(rng, 6 * (X.a - X.b) + X.c * (X.a > 0))
    model = WeightedNB(special_values={"b": [-9]}, interactions=[("a", "c")]).fit(X, y)
    X.loc[:9, "a"], X.loc[5:14, "b"], X.loc[15:19, "b"] = None, None, -9
    assert not model.feature_evidence(X[:20])[..., [0, 1, 3]].any()
    assert_agree(database, model, X[:40])


def test_hundreds_of_columns_with_a_forecast_and_silences(database):
    rng, rows = np.random.default_rng(0), 6000
    sizes, gaps = rng.normal(size=(2, rows, 100))
    X = pd.DataFrame(np.c_[sizes + 0.15 * gaps, sizes - 0.15 * gaps]).add_prefix("x")
    X["at"] = pd.date_range("2020-01-01", periods=rows, freq="h")
    y = draw_classes(rng, 1.2 * gaps[:, :20].sum(axis=1) + 2 * np.sin(X.index / 900))
    model = WeightedNB().fit(X, y)
    assert model.forecast_.effects_table().level.str.contains("silences").sum() > 30
    X = X[:60].mask(rng.random((60, 201)) < 0.02)
    X["at"] += pd.to_timedelta(400 * (X.index % 2), "D")
    assert_agree(database, model, X)


def test_a_cell_is_known_in_another_type(database):
    X = pd.DataFrame({"zip": ["007", "12", "x"] * 40, "flag": [True, False] * 60, "n": range(120)})
    model = WeightedNB().fit(X, (X.zip == "007") & (X.flag | (X.n > 60)))
    assert model.weights_.all()
    assert_agree(database, model, pd.DataFrame({"zip": [7, 12, 5], "flag": [1, 0, 1], "n": 3}))
    texts = {"zip": [7.0, 12, None], "flag": ["TRUE", "false", ""], "n": ["3", " 1e2", "NA"]}
    assert_agree(database, model, pd.DataFrame(texts))


def test_null_is_a_gap_in_a_column_of_text(database):
    days = pd.date_range("2020-01-01", periods=120).astype(str)
    X = pd.DataFrame({"n": [*map(str, range(119)), "refused"], "at": days, "wait": "7:30:15"})
    for number, name in enumerate(X):
        X.loc[number::7, name] = None
    model = WeightedNB(special_values={"n": ["refused"]}).fit(X, X.n.isna() | (X.index > 60))
    assert_agree(database, model, X)


def test_what_python_refuses_gets_no_answer(database):
    X, y = numbers()
    model = LogisticRegression().fit(X, y)
    X = X[:3].assign(double=[np.nan, np.inf, 0])
    assert scored(database, model, X).probability_0.isna().tolist() == [True, True, False]
    X = pd.DataFrame({"town": ["a", "b"] * 20, "at": pd.date_range("2020-01-01", periods=40)})
    model = WeightedNB(handle_unknown="error").fit(X, X.index > 20)
    times = ["2020-01-05", "2020-01-05 10:00+01:00", "01/05/2020", "2020-01-05"]
    found = scored(database, model, pd.DataFrame({"town": list("caaa"), "at": times}))
    assert found.probability_True.isna().tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    "steps",
    [
        [LogisticRegression()],
        [preprocessing.StandardScaler(), ferrofit.LogisticRegressionCV(Cs=2, cv=2)],
        [preprocessing.StandardScaler(with_mean=False), ferrofit.SGDLogisticRegression(epochs=3)],
        [preprocessing.RobustScaler(), preprocessing.MaxAbsScaler(), LogisticRegression()],
        [preprocessing.MinMaxScaler((-1, 2), clip=True), LogisticRegression(C=0.05, l1_ratio=1)],
    ],
    ids=["plain", "cv", "sgd", "two scalers", "clipped"],
)
def test_logistic_models(database, steps):
    for classes in (2, 3):
        X, y = numbers(classes=classes)
        assert_agree(database, make_pipeline(*steps).fit(X[:50], y[:50]), X)


def test_extreme_logits_follow_the_closed_form(database):
    model = LogisticRegression().fit([[0], [1]], [0, 1])
    model.coef_, model.intercept_ = np.array([[1.0]]), np.zeros(1)
    X = pd.DataFrame({"x0": [-1e300, -800, -740, -600, -40, 0, 40, 740, 1e300]})
    found = scored(database, model, X)
    assert_allclose(found.probability_1, expit(X.x0), rtol=1e-12, atol=1e-300)
    assert_allclose(found.probability_0, expit(-X.x0), rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize(("kind", "columns"), [(LogisticRegression, 1050), (WeightedNB, 200)])
def test_wide_tables(database, kind, columns):
    rng = np.random.default_rng(3)
    # DuckDB takes seconds to plan for a thousand columns.
    y, columns = np.arange(200) % 2, min(columns, 250) if database.dialect == "duckdb" else columns
    X = pd.DataFrame(rng.binomial(2, 0.4 + 0.2 * y, (columns, 200)).T, dtype="int16").add_prefix(
        "c"
    )
    model = kind().fit(X, y)
    if kind is WeightedNB:
        # Every column takes part, as it would with more rows.
        model.weights_ = np.full(columns, 0.1)
        model._evidence = rng.normal(size=model._evidence.shape)
    assert_agree(database, model, X[:5])


def test_names_and_labels_stay_text(database):
    X, y = numbers()
    X.columns, labels = NASTY[:3] + NASTY[4:5], np.array(NASTY[2:4])[y]
    model = FixedThresholdClassifier(WeightedNB(), threshold=0.3).fit(X, labels)
    database.load(X, NASTY[3])
    found = database.run(to_sql(model, NASTY[3], dialect=database.dialect))
    assert list(found)[4:] == ["prediction", *(f"probability_{own}" for own in model.classes_)]
    assert_array_equal(found.prediction, model.predict(X))


def test_a_misspelt_column_is_an_error(database):
    X = pd.DataFrame({"town": ["a", "b"] * 20})
    model = WeightedNB().fit(X, X.town)
    with pytest.raises(Exception, match="town"):
        scored(database, model, X.rename(columns={"town": "city"}))
    schema = "public" if database.dialect == "postgresql" else "main"
    found = database.run(
        to_sql(model, (schema, "cases"), dialect=database.dialect, columns=["city"])
    )
    assert_allclose(found.iloc[:, 1:], model.predict_proba(X))


def test_thresholds_give_the_decision(database):
    X, y = numbers()
    piped = make_pipeline(preprocessing.StandardScaler(), LogisticRegression())
    by_scores = {"threshold": 0.8, "pos_label": False, "response_method": "decision_function"}
    for model in (
        TunedThresholdClassifierCV(piped, cv=2, thresholds=9),
        make_pipeline(piped[0], FixedThresholdClassifier(piped[1], **by_scores)),
        FixedThresholdClassifier(FrozenEstimator(WeightedNB().fit(X, y > 0)), threshold=0.2),
    ):
        found = assert_agree(database, model.fit(X, y > 0), X)
        assert_array_equal(found.prediction, model.predict(X))
        assert np.any(found.prediction != (found.probability_True > 0.5))


def test_classes_without_weight(database):
    X, y = numbers(classes=3)
    assert_agree(database, WeightedNB().fit(X, y, y > 0), X)
    assert_agree(database, WeightedNB().fit(X, y, y > 1), X)


def test_refusals_name_their_cause():
    X, y = numbers()
    model = LogisticRegression().fit(X, y)
    binned = X.assign(flag=pd.cut(X.double, 3))
    for other, options, cause in [
        (ferrofit.LinearSVC().fit(X, y), {}, "This LinearSVC"),
        (make_pipeline(SimpleImputer(), LogisticRegression()).fit(X, y), {}, "This SimpleImputer"),
        (make_pipeline(preprocessing.StandardScaler(), WeightedNB()).fit(X, y), {}, "Scaler"),
        (LogisticRegression().fit(X, y, offset=y / 9), {}, "offset"),
        (WeightedNB().fit(binned[["flag"]], y), {}, "column 'flag'. Convert them to text"),
        (model, {"dialect": "oracle"}, "'dialect' parameter"),
        (model, {"columns": ["a"]}, "1 names, but the model has 4"),
        (model, {"columns": list("aAbc")}, "'a' and 'A' have one name"),
        (model, {"columns": list("\0abc")}, "NUL"),
    ]:
        with pytest.raises(ValueError, match=cause):
            to_sql(other, "cases", **options)
    for unfitted in (WeightedNB(), TunedThresholdClassifierCV(model)):
        with pytest.raises(NotFittedError):
            to_sql(unfitted, "cases")
