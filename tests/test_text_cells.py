"""Numbers, times, truth values and gaps that are stored as text."""

import csv
import datetime
import io
import pickle
import tracemalloc

import ferrofit
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import each
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer

MODELS = [ferrofit.MixedNB(), ferrofit.WeightedNB()]
STEPS = np.arange(200)
Y = STEPS >= 100
DAYS = pd.date_range("2024-01-01", periods=200)
MOMENTS = pd.date_range("2024-01-01", periods=200, freq="433min")


def table(cells):
    return pd.DataFrame({"x": cells})


def chances(model, trained, asked=None, y=Y):
    model = clone(model).fit(table(trained), y)
    return model.predict_proba(table(trained if asked is None else asked))


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


@each(MODELS)
@pytest.mark.parametrize(
    ("scale", "spell"),
    [
        (0.25, str),
        (0.25, " {} ".format),
        (0.25, "{:.4e}".format),
        (0.25, "{}%".format),
        (0.125, "{:.3f}%".format),
        (0.25, "{} kg".format),
        (0.25, lambda x: str(x).replace(".", ",")),
        (0.25, lambda x: str(x).replace("-", "−")),
        (100, "${:,.0f}".format),
        (100, lambda x: f"{'-' * (x < 0)}£{abs(x):,.2f}"),
        (100, lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}"),
        (100, "USD {:.0f}".format),
        (100.25, "{:,.2f}".format),
        (20_000, "{:,.0f}".format),
        (100, lambda x: f"{x:,.0f}".replace(",", "\u202f")),
        (20_000, lambda x: f"{x:,.0f}".replace(",", ".")),
        (100, lambda x: f"{x:,.1f}".replace(",", "'")),
        (100.25, lambda x: f"{european(x)} €"),
    ],
)
def test_text_that_spells_numbers_is_those_numbers(model, scale, spell, tmp_path):
    trained, asked = scale * (2.0 * STEPS - 100), scale * np.array([-51.0, 99, 101, 251])
    expected = chances(model, trained, asked)
    assert expected[0, 1] < 0.1 < 0.9 < expected[3, 1]
    model.fit(table(list(map(spell, trained.tolist()))), Y)
    ferrofit.save(model, tmp_path / "model")
    for kept in (model, ferrofit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for cells in (list(map(spell, asked.tolist())), asked.tolist()):
            assert_allclose(kept.predict_proba(table(cells)), expected, atol=1e-12)
            assert_allclose(kept.predict_proba([{"x": cells[2]}]), expected[2:3], atol=1e-12)


@each(MODELS)
def test_a_spelling_is_remembered(model):
    for spell, cell, meant in [(european, "1.250", 1250), ("{:,.2f}".format, "1.250", 1.25)]:
        model.fit(table([spell(10.5 * step) for step in STEPS]), Y)
        assert_array_equal(model.predict_proba([{"x": cell}]), model.predict_proba([{"x": meant}]))


@each(MODELS)
@pytest.mark.parametrize("marker", ["?", "", " ", "NA", "n/a", "#N/A", "NaN", "NULL", "-", "."])
@pytest.mark.parametrize("form", [str, float])
def test_a_marker_among_numbers_is_a_gap(model, marker, form):
    cells = [marker if step == 7 else form(step / 10) for step in STEPS]
    assert_allclose(chances(model, cells), chances(model, np.where(STEPS == 7, np.nan, STEPS / 10)))


@each(MODELS)
def test_a_point_is_in_doubt_beside_a_decimal_comma(model):
    frame = pd.DataFrame({"rate": ["0,5", "1,5"], "pay": ["950", "1.250"]})
    with pytest.raises(ValueError, match=r"'pay' holds '1.250', and no cell shows"):
        model.fit(frame, [0, 1])
    assert model.fit(frame.assign(pay=["950", "1.25"]), [0, 1]).categories_ == {}


@each(MODELS)
def test_an_empty_label_is_no_class(model):
    with pytest.raises(ValueError, match="missing label"):
        model.fit(table([1, 2, 3]), ["yes", "", "no"])


@pytest.mark.parametrize("piece", ["1", "1,", "1 234", "A1", "1:1"])
def test_a_huge_cell_is_only_a_category(piece):
    cells = [piece * 200_000 + "x!", "a", "b"]
    assert len(ferrofit.MixedNB().fit(table(cells), [0, 1, 1]).categories_["x"]) == 3


def spelt(form, *others):
    return [*(form.format(step / 2 + 1) for step in STEPS[len(others) :]), *others]


@each(MODELS)
@pytest.mark.parametrize(
    ("cells", "shown", "cure"),
    [
        (["25/11/63", "10/6/64"] * 100, "10/6/64", "Correct the cell"),
        (spelt("{}", "refused"), "refused", "Correct the cell"),
        (spelt("{}", "1O.5"), "1O.5", "Correct the cell"),
        (spelt("{}", "<0.5", "<0.7"), "<0.5", "Correct the cell"),
        (spelt("{}", "0,5"), "0,5", "Correct the cell"),
        (spelt("${}", "€5"), "€5", "Correct the cell"),
        (spelt("{}%", "0.05"), "0.05", "Correct the cell"),
        (spelt("{} kg", "500 g"), "500 g", "Correct the cell"),
        ([f"{1000 + step:,}" for step in STEPS], "1,000", "thousands="),
        ([f"1.{100 + step} €" for step in STEPS], "1.100 €", "thousands="),
        ([f"0{1 + step % 9}/02/{1800 + step}" for step in STEPS], "01/02/1800", "format="),
        ([*DAYS[1:].strftime("%Y-%m-%d"), "2024-02-30"], "2024-02-30", "Correct the cell"),
        ([*DAYS[1:].strftime("%d/%m/%Y"), "01/31/2024"], "01/31/2024", "Correct the cell"),
        ([f"1/{13 + step % 9}/{50 + step // 5}" for step in STEPS], "1/13/50", "Correct the cell"),
        (
            [f"{1 + step // 60}:{step % 60:02}:00" for step in STEPS[1:]] + ["59:30"],
            "59:30",
            "Corr",
        ),
    ],
)
def test_unclear_text_is_refused_with_its_column_cell_and_cure(model, cells, shown, cure):
    with pytest.raises(ValueError, match=f"Column 'x' holds .*{cure}.*'categorical'") as error:
        model.fit(table(cells), Y)
    assert repr(shown) in str(error.value)
    model.set_params(distributions={"x": "categorical"}).fit(table(cells), Y)
    assert model.categories_["x"] == sorted(set(cells))


@each(MODELS)
@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        (STEPS, "many"),
        (STEPS, "1,234"),
        (STEPS, "5%"),
        (STEPS, "2024-01-31"),
        (spelt("${}"), "€5"),
        (DAYS, 1.7e9),
        (DAYS, "01/02/2024"),
        (DAYS, pd.Timestamp("2024-01-31", tz="Asia/Tokyo")),
        (DAYS.tz_localize("UTC"), pd.Timestamp("2024-01-31")),
        (DAYS - DAYS[0], pd.Timestamp("2024-01-31")),
        (STEPS, pd.Timedelta(days=1)),
    ],
)
def test_a_prediction_refuses_what_training_gives_no_reading_for(model, trained, asked):
    model.fit(table(trained), Y)
    for rows in ([{"x": asked}], table([asked]), table([asked] * 5000)):
        with pytest.raises(ValueError, match=r"Column 'x' holds .* must hold"):
            model.predict(rows)


@each(MODELS)
@pytest.mark.parametrize(
    "cells",
    [
        [f"{step:05}" for step in STEPS],
        pd.Categorical(STEPS.astype(str)),
        pd.Categorical(["NA", "EU"] * 100),
        ["0", "1", "2", "3+"] * 50,
        ["1", "2", "3", "refused"] * 50,
        ["36 months", "60 months"] * 100,
        [f"{step // 6}{'ABCDEF'[step % 6]}" for step in STEPS],
        [f"{1 + step // 100}.{step // 10 % 10}.{step % 10}" for step in STEPS],
        [f"{2000 + step % 20}-{1 + step % 20:02}" for step in STEPS],
        [*(str(17000 + step) for step in STEPS[3:]), "PC 17599", "A/5 21171", "LINE"],
        spelt("{}", "V45", "E888.1"),
        [f"192.168.100.{step + 50}" for step in STEPS],
        ["+", "-", "?", "none"] * 50,
    ],
)
def test_codes_and_scales_stay_categories(model, cells):
    assert model.fit(table(cells), Y).categories_["x"] == sorted(set(cells))


def test_polars_categories_stay_categories():
    frame = pl.DataFrame({"x": STEPS.astype(str)}).cast(pl.Categorical)
    assert ferrofit.WeightedNB().fit(frame, Y).distributions_ == {"x": "categorical"}


@each(MODELS)
@pytest.mark.parametrize(
    ("times", "cells"),
    [
        *[
            (DAYS, DAYS.strftime(form))
            for form in ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y"]
        ],
        *[
            (DAYS, DAYS.strftime(form))
            for form in ("%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y")
        ],
        *[
            (MOMENTS, MOMENTS.strftime(form))
            for form in ("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%m/%d/%Y %I:%M %p")
        ],
        (MOMENTS, MOMENTS.tz_localize("UTC").tz_convert("Europe/Rome").map(str)),
        (MOMENTS, MOMENTS.tz_localize("UTC").tz_convert("Europe/Rome")),
        (MOMENTS, MOMENTS.as_unit("s")),
        (MOMENTS, MOMENTS.as_unit("ns")),
        (MOMENTS, MOMENTS.astype(object)),
        (DAYS, DAYS.date),
        (DAYS, pd.array(DAYS.date, dtype="date32[pyarrow]")),
        (months := pd.date_range("2001", periods=200, freq="MS"), months.strftime("%b-%Y")),
        (months, months.strftime("%Y-%m")),
        (months, months.strftime("%Y %b")),
    ],
)
def test_times_are_seconds_in_any_spelling(model, times, cells):
    seconds = (times - pd.Timestamp("1970")).total_seconds()
    assert_allclose(chances(model, cells), chances(model, seconds), atol=1e-12)


@each(MODELS)
def test_a_time_is_the_same_in_any_unit_and_library(model):
    days = DAYS.where(STEPS != 7)
    expected = chances(model, (days - pd.Timestamp("1970")).total_seconds())
    # Without a time, and with one such row in training, nothing speaks against the class shares.
    expected[7] = 0.5
    model.fit(table(days.as_unit("us")), Y)
    for frame in (
        table(days.as_unit("s")),
        table(days.strftime("%Y-%m-%d")),
        pl.from_pandas(table(days)),
        pl.from_pandas(table(days)).cast(pl.Date),
        pa.Table.from_pandas(table(days)),
        table(days).to_dict("records"),
        [{"x": day} for day in days.to_numpy().astype("datetime64[ns]")],
    ):
        assert_allclose(model.predict_proba(frame), expected, atol=1e-12)
    model.fit(days.to_numpy().astype("datetime64[ns]")[:, None], Y)
    assert_allclose(model.predict_proba(days.to_numpy().astype("datetime64[D]")[:, None]), expected)


@each(MODELS)
def test_durations_and_times_of_day_are_seconds(model):
    spans = pd.to_timedelta(7 * STEPS, "min")
    clocks = [datetime.time(*divmod(7 * step, 60)) for step in range(200)]
    expected = chances(model, 420.0 * STEPS)
    forms = [spans, spans.as_unit("s"), spans.map(str), clocks]
    for cells in (
        *forms,
        *([clock.strftime(f) for clock in clocks] for f in ("%H:%M", "%I:%M %p")),
    ):
        assert_allclose(chances(model, cells), expected, atol=1e-12)


@each(MODELS)
@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        (["0", "1", "3+"], [0, 1]),
        (["007", "012", "900"], [7.0, 12.0]),
        ([0, 1, 3], ["0", "1.0"]),
        ([0, "1", "1 or 2"], ["0", 1]),
        (["true", "FALSE", "TRUE"], [True, False]),
        ([True, False, True], ["TRUE", "false"]),
        (["True", "False", "Maybe"], [True, False]),
    ],
)
def test_a_category_is_known_in_another_type(model, trained, asked):
    model.set_params(distributions="categorical").fit(table(trained * 20), [0, 1, 0] * 20)
    expected = model.predict_proba(table(trained))[:2]
    assert expected[0, 1] < 0.2 < 0.8 < expected[1, 1]
    for rows in (table(asked), [{"x": cell} for cell in asked], table(asked * 2500)):
        assert_array_equal(model.predict_proba(rows)[:2], expected)


def as_a_file():
    """Breast cancer, with the other kinds of column and the gaps that real files have."""
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    rng, rows = np.random.default_rng(0), len(y)

    def choice(*cells):
        return np.array(cells)[(y + rng.integers(len(cells) - 1, size=rows)) % len(cells)]

    X = X.iloc[:, :8].assign(
        ward=choice("east", "west", "NA", "", "None", "?"),
        smokes=choice("TRUE", "", "FALSE"),
        visits=choice("1", "2", "NA", "7"),
        dose=choice("0.5", "?", "1.5", "2.25"),
        rate=choice("8.90%", "12.50%", "", "20.00%"),
        seen=choice("2024-01-31", "2024-03-01", "", "2025-07-04"),
        empty="",
    )
    return X.to_csv(index=False), y


@each(MODELS)
def test_a_file_gives_one_model_whoever_reads_it(model):
    text, y = as_a_file()
    tables = [
        pd.read_csv(io.StringIO(text)),
        pd.read_csv(io.StringIO(text), dtype=str),
        pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False),
        pd.read_csv(io.StringIO(text), parse_dates=["seen"], dtype_backend="pyarrow"),
        pl.read_csv(io.StringIO(text)),
        pl.read_csv(io.StringIO(text), try_parse_dates=True),
        pl.read_csv(io.StringIO(text), infer_schema=False),
        list(csv.DictReader(io.StringIO(text))),
    ]
    first = clone(model).fit(tables[0], y)
    assert first.categories_ == {"ward": ["?", "east", "west"], "smokes": [False, True]}
    for X in tables:
        model.fit(X, y)
        assert (model.distributions_, model.categories_) == (
            first.distributions_,
            first.categories_,
        )
        for rows in (tables[0], X, tables[-1]):
            assert_allclose(model.predict_proba(rows), first.predict_proba(tables[0]), atol=1e-9)
            assert_allclose(model.predict_proba(rows[:3]), first.predict_proba(X)[:3], atol=1e-9)


@each(MODELS)
def test_a_list_keeps_long_integers_beside_floats(model):
    ids = [2**60, 2**60 + 1]
    model.set_params(distributions={0: "categorical"})
    model.fit([[ids[n % 2], 0.5] for n in range(40)], [ids[n % 2] for n in range(40)])
    assert model.categories_ == {0: ids}
    assert model.predict([[ids[1], 0.5], [str(ids[0]), 0.5]]).tolist() == ids[::-1]


@each(MODELS)
def test_one_long_cell_in_a_list_widens_no_other(model):
    rows = [["a", "b", "c", 1.5, step, "d"] for step in range(5000)]
    labels = ["yes", "no"] * 2500
    rows[0][0] = labels[0] = "x" * 2000
    tracemalloc.start()
    try:
        model.fit(rows, labels).predict(rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # One column of text that wide would take 40 MB.
    assert peak < 10e6
