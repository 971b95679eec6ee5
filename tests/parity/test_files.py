"""`ferrofit parity` on tables as they are published."""

import datetime
import decimal
import json
import sys

import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit._parity.dialect import Dialect
from ferrofit._parity.table import read_table
from tables import CLEAN, FRAME, X, Y

ROWS = [[repr(a), repr(b), kind] for a, b, kind in FRAME.itertuples(index=False)]
LIBSVM = "".join(f"{2 * y - 1:+} 1:{a} 3:{b} \n" for (a, b, _), y in zip(ROWS, Y, strict=True))
ARFF = """% A comment, with commas
@RELATION things
@attribute größe numeric
@attribute 'net weight' REAL
@attribute Kind {No,Yes}

@data
""" + CLEAN.split("\n", 1)[1]


def lines(pattern, header=("größe", '"net weight"', "Kind")):
    return "".join(pattern.format(*row) + "\n" for row in [header] * bool(header) + ROWS)


def read(path, target=None, ignored=(), **dialect):
    return read_table(path, Dialect(**dialect), target, ignored)


def assert_whole(table, names=("größe", "net weight")):
    assert list(table.features) == list(names)
    assert np.array_equal(table.features, X)
    assert table.labels.tolist() == FRAME.Kind.tolist()


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        (lines("{:24} {:24} {}"), {}),
        (lines("  {:>24}{:>24}{:>5}  "), {}),
        (lines("{:24} {:24} {}"), {"sep": " "}),
        (lines("{:24} {:24} {}"), {"sep": r"\s+"}),
        (lines("{:24} {}\t{}"), {}),
        (lines("{}\t{}\t{}").replace("\t-", "\t\t-"), {}),
        (lines("{:26}{:26}{}").replace('"', ""), {}),
        (lines("{:26}{:26}'{}'").replace('"', "'"), {"quote": "'"}),
        (FRAME.to_csv(index=False, quoting=1, quotechar="'"), {"quote": "'"}),
        (FRAME.to_csv(sep=" "), {}),
        (lines("{}::{}::{}"), {"sep": "::"}),
        (ARFF, {"format": "arff"}),
        (ARFF.replace("{No,Yes}", "{ No , Yes }").replace(",", " , "), {"format": "arff"}),
        (
            ARFF.replace("{No,Yes}", "{ 'No',\t\"Yes\"}").replace(",No", ",'No'", 9),
            {"format": "arff"},
        ),
        (ARFF.replace("No\n", "No, % it's a remark\r\n"), {"format": "arff"}),
        (ARFF.replace(",", "\t").replace("No\tYes", "No,Yes"), {"format": "arff"}),
        (ARFF.replace("REAL", "string").replace("Kind {", "Kind{"), {"format": "arff"}),
    ],
    ids=range(17),
)
def test_layouts(csv, text, dialect):
    assert_whole(read(csv(text), **dialect))


@pytest.mark.parametrize("sep", " \t")
def test_two_separators_around_an_empty_cell(csv, sep):
    frame = FRAME.assign(größe=FRAME.größe.mask(FRAME.index == 3))
    frame = frame[["net weight", "größe", "Kind"]]
    assert read(csv(frame.to_csv(sep=sep, index=False))).features.equals(frame.iloc[:, :2])


@pytest.mark.parametrize("pattern", ["{},{},{}", "{},{},{},", " {:24} {:24} {}"])
def test_no_header(csv, pattern):
    assert_whole(read(csv(lines(pattern, None)), no_header=True), ["1", "2"])


def test_columns_without_a_header_are_counted_from_one(parity, csv):
    path = csv(lines("{2},{0},{1}", None))
    options = ["--no-header", "--target", 1, "--ignore", 3, "--models", "gaussian", "--json"]
    report = json.loads(parity(path, *options)[1])
    assert (report["classes"], report["results"][0]["columns"]) == (["No", "Yes"], ["2"])
    assert report["train_rows"] + report["test_rows"] == 60


@pytest.mark.parametrize("first", ["7,8,No", "Ann,Ulm,No", "7,Ulm,0"])
def test_a_first_row_that_may_be_data_names_the_option(csv, first):
    assert "--no-header" in read(csv(f"{first}\n" + "1,2,No\n3,4,0\n" * 2)).notes[0]


def with_column(others):
    cells = [str(17000 + 37 * n) for n in range(60 - len(others))] + others
    return FRAME.assign(extra=cells).to_csv(index=False)


@pytest.mark.parametrize(
    "others",
    [
        ["PC 17599", "A/5 21171", "STON/O2. 3101282", "C.A. 24579", "LINE"],
        ["C536379", "C536383"],
        [f"8512{n}A" for n in range(6)],
        [f"12345-678{n}" for n in range(6)],
    ],
    ids=range(4),
)
def test_codes_are_left_out(csv, others):
    table = read(csv(with_column(others)), "Kind")
    assert_whole(table)
    assert "Left out 'extra'" in table.notes[-1]


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%Y-%m-%d %H:%M", "%m/%d/%y"])
def test_dates_are_seconds_since_1970(csv, form):
    days = pd.date_range("2024-01-05", periods=60).strftime(form)
    table = read(csv(FRAME.assign(day=days).to_csv(index=False)), "Kind")
    assert table.features.day.tolist() == [(19727 + n) * 86400 for n in range(60)]


def test_times_go_to_the_models_that_take_them(csv, parity, tmp_path):
    frame = FRAME.assign(day=pd.date_range("2024-01-05", periods=60).strftime("%d.%m.%Y"))
    options = ["--target", "Kind", "--models", "mixed,logistic", "--json", "--save-split", tmp_path]
    status, out, _ = parity(csv(frame.to_csv(index=False)), *options)
    used = [result["columns"][2:] for result in json.loads(out)["results"]]
    assert (status, used) == (0, [["day"], []])
    assert set(pd.read_csv(tmp_path / "test.csv").day) < set(frame.day)


def test_dates_in_a_doubtful_order_are_left_out(csv):
    table = read(csv(FRAME.assign(day=["01/02/2024", "03/04/2024"] * 30).to_csv()), "Kind")
    assert_whole(table)
    assert "Left out 'day'. Column 'day' holds '01/02/2024'" in table.notes[-1]


@pytest.mark.parametrize(
    ("cells", "decimal", "numbers"),
    [
        (["8.90%", "12%", "?"], None, [8.9, 12, np.nan]),
        (["$1,900", "($20.50)", "NA"], None, [1900, -20.5, np.nan]),
        (["8,90 %", "12 %", "0,5 %"], None, [8.9, 12, 0.5]),
        (["1,200,000.5", "1,200", "7"], None, [1200000.5, 1200, 7]),
        (["1,200", "350", "2,500"], ".", [1200, 350, 2500]),
        (["1,200", "350", "2,500"], ",", [1.2, 350, 2.5]),
        (["1.200", "350", "2.500"], ",", [1200, 350, 2500]),
    ],
    ids=str,
)
def test_numbers_as_people_write_them(csv, cells, decimal, numbers):
    frame = pd.DataFrame({"rate": cells * 20, "k": Y})
    table = read(csv(frame.to_csv(index=False)), decimal=decimal)
    np.testing.assert_array_equal(table.features.rate, numbers * 20)


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize(
    "cells", [["01067", "20095", "80331"], ["+", "-", "?"], ["true", "FALSE", "True"]], ids=str
)
def test_categories_are_those_of_the_estimators(csv, cells, decimal):
    frame = pd.DataFrame({"code": cells * 20, "k": Y})
    table = read(csv(frame.to_csv(index=False)), decimal=decimal)
    expected = ferrofit.MixedNB().fit(frame[["code"]], Y).categories_["code"]
    assert sorted(table.features.code.unique()) == list(map(str, expected))


@pytest.mark.parametrize("last", ["PC 17599", "3+", "5more"])
def test_a_few_codes_are_categories(csv, last):
    cells = ["0", "1", "2", last] * 15
    table = read(csv(FRAME.assign(extra=cells).to_csv(index=False)), "Kind")
    assert table.features.extra.tolist() == cells


@pytest.mark.parametrize(
    "others",
    [["17O00", "l7000", "17x00"], ["unknown"]]
    + [[form.format(n) for n in range(10, 20)] for form in ["{} kg", "{}kg", "1O{}"]],
    ids=range(5),
)
def test_faulty_numbers_are_no_codes(csv, others):
    with pytest.raises(ValueError, match="which is not a number") as error:
        read(csv(with_column(others)), "Kind")
    assert repr(others[0]) in str(error.value)


@pytest.mark.parametrize(
    ("name", "text", "arguments", "mentions"),
    [
        ("t.csv", lines("{},{},{}", None), [], ["--no-header"]),
        ("t.csv", "1e-3,2e-3,No\n" * 9, [], ["--no-header"]),
        ("t.csv", "1,1,No\n" * 9, [], ["--no-header"]),
        ("t.csv", "1,2,No\n" * 9, ["--target", "3"], ["--no-header"]),
        ("t.csv", CLEAN, ["--no-header"], ["'größe'", "leave out --no-header"]),
        ("t.txt", lines("{:26}{:26}{}") + "1.5    No\n", [], ["line 62", "NA"]),
        ("t.csv", lines("{},{},'{}'"), [], ['--quote "\'"']),
        ("t.csv", FRAME.to_csv(quoting=1, quotechar="'"), [], ['--quote "\'"']),
        ("t.csv", CLEAN + "1,2,'No, never'\n", [], ['--quote "\'"']),
        ("t", LIBSVM, [], ["LIBSVM", "--format libsvm"]),
        ("t.txt", "# made today\n-1\n" + LIBSVM, ["--no-header"], ["--format libsvm"]),
        ("t.txt", ARFF, [], ["ARFF", "--format arff"]),
        ("t.svm", CLEAN, [], ["LIBSVM", "index:value"]),
        ("t.svm", "", [], ["no rows"]),
        ("t.svm", LIBSVM + "1 2000000000:1\n", [], ["2,000,000,000 columns"]),
        ("t.svm", LIBSVM + "1 99999999999:1\n", [], ["LIBSVM"]),
        ("t.svm", "1 9000:1\n" * 6000, [], ["6,000 rows", "too large"]),
        ("t.svm", LIBSVM + "1 1:inf\n", [], ["'1'", "infinity"]),
        ("t.svm", LIBSVM, ["--sep", ","], ["--sep does not apply"]),
        ("t.arff", CLEAN, [], ["ARFF", "@data"]),
        ("t.arff", ARFF + "1,2\n", [], ["line 68", "2 values for 3"]),
        ("t.arff", ARFF + "1,2,No,4\n", [], ["line 68", "4 values for 3"]),
        ("t.arff", ARFF + "1,2,No,{5}\n", [], ["line 68", "4 values for 3"]),
        ("t.arff", ARFF + "1,2,Maybe\n", [], ["line 68", "'Maybe'"]),
        ("t.arff", ARFF + "1,two,No\n", [], ["line 68", "'net weight'", "'two'"]),
        ("t.arff", ARFF + "{0 1,2 No}\n", [], ["line 68", "sparse", "CSV"]),
        ("t.arff", ARFF.replace("REAL", "relational"), [], ["line 4", "'relational'"]),
        ("t.csv", "sep=;\n" + CLEAN.replace(",", ";") + "1;2;No;4\n", [], ["line 63"]),
        ("t.parquet", CLEAN, [], ["Parquet", "--format"]),
    ],
    ids=range(29),
)
def test_a_refusal_names_the_cure(parity, tmp_path, name, text, arguments, mentions):
    (path := tmp_path / name).write_text(text, encoding="utf-8")
    status, out, error = parity(path, *arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert [mention for mention in mentions if mention not in error] == []


def test_single_quotes_can_be_text(csv):
    assert set(read(csv(lines("{},{},'{}'")), quote='"').labels) == {"'No'", "'Yes'"}
    table = read(csv(CLEAN.replace("Yes", "it's").replace("No", "'tis")))
    assert set(table.labels) == {"it's", "'tis"}


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_columns_keep_their_indices(csv, parity, first):
    path = csv(LIBSVM.replace(" 1:", f" {first}:"))
    table = read(path, format="libsvm")
    expected = {str(n): 0.0 for n in range(first, 4)} | {str(first): X[:, 0], "3": X[:, 1]}
    assert table.features.equals(pd.DataFrame(expected))
    assert table.labels.tolist() == list(2 * Y - 1)
    assert parity(path, "--format", "libsvm", "--positive", "+1", "--models", "gaussian")[0] == 0


def test_arff_types(tmp_path):
    header = "@relation r\n@attribute day date yyyy-MM-dd\n@attribute n integer\n"
    header += "@attribute grade {1,2}\n@attribute k {süß,sauer}\n@data\n"
    rows = "2024-01-02,1,1,süß\n?,?,2,sauer\n2024-01-03,3,?,süß\n2024-01-04,4,1,sauer\n?,5,1,?\n"
    (path := tmp_path / "t.ARFF").write_text(header + rows, encoding="utf-8")
    table = read(path)
    assert table.features.astype(object).fillna(-1).to_dict("list") == {
        "day": [19724 * 86400, -1, 19725 * 86400, 19726 * 86400],
        "n": [1, -1, 3, 4],
        "grade": ["1", "2", -1, "1"],
    }
    assert table.labels.tolist() == ["süß", "sauer"] * 2


def test_quoted_arff_values(csv):
    header = "@relation r\n@attribute a {'x, y', 'it\\'s', '5 %'}\n@attribute k {0,1}\n@data\n"
    table = read(csv(header + "'x, y',0\n\"it's\",1\n'5 %' ,0\n,1\n"), format="arff")
    assert table.features.a.astype(object).fillna(-1).tolist() == ["x, y", "it's", "5 %", -1]


def test_parquet_types(parity, tmp_path):
    kept = {
        "single": np.float32([0.1, 0.2, 0.4] * 20),
        "count": pd.array([1, None, 3] * 20, dtype="Int64"),
        "price": [decimal.Decimal("1.10"), None, decimal.Decimal("2.25")] * 20,
        "flag": [True, None, False] * 20,
        "grade": pd.Categorical(["1", None, "2"] * 20),
        "stamp": pd.date_range("2024-01-01", periods=60, tz="UTC"),
        "day": [datetime.date(2024, 1, 2), None] * 30,
        "wait": pd.to_timedelta(range(60), "s"),
    }
    dropped = {
        "tags": [[1, 2], []] * 30,
        "blob": [b"\xff"] * 60,
        "nothing": [None] * 60,
        "gaps": np.nan,
    }
    frame = FRAME.assign(**kept, **dropped).set_axis(pd.Index([7] * 60, name="site"))
    frame.to_parquet(path := tmp_path / "t.parquet")
    table = read(path, "Kind")
    assert list(table.features) == ["größe", "net weight", *kept]
    assert np.array_equal(table.features.iloc[:, :3], np.column_stack([X, kept["single"]]))
    assert table.features.iloc[:3, 3:].astype(object).fillna(-1).to_numpy().T.tolist() == [
        [1, -1, 3],
        [1.1, -1, 2.25],
        ["True", -1, "False"],
        ["1", -1, "2"],
        [19723 * 86400, 19724 * 86400, 19725 * 86400],
        [19724 * 86400, -1, 19724 * 86400],
        [0, 1, 2],
    ]
    assert [name for name in ["site", *dropped] if repr(name) not in " ".join(table.notes)] == []
    assert read(path, "count").labels.tolist() == [1, 3] * 20
    assert parity(path, "--target", "flag", "--models", "mixed")[0] == 0


def test_parquet_without_pyarrow(parity, csv, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    status, _, error = parity(csv(CLEAN), "--format", "parquet")
    assert (status, "pyarrow is not installed" in error, ".[cli]" in error) == (2, True, True)
