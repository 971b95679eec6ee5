import dataclasses
import json
import subprocess
import sys

import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit._parity.contests import CONTESTS
from ferrofit._parity.dialect import Dialect
from ferrofit._parity.table import read_table
from helpers import blobs
from tables import CLEAN, FIRST, FRAME, HEADER, REST


def counts(result):
    sides = (result["ferrofit"]["scores"], result["reference"]["scores"])
    return {tuple(scores[key] for key in ("tp", "tn", "fp", "fn")) for scores in sides}


def test_with_no_arguments():
    result = subprocess.run(
        [sys.executable, "-m", "ferrofit", "parity"], capture_output=True, text=True
    )
    assert result.returncode == 0
    assert result.stdout.count("agree: 0 differing") == 5
    assert "[5/5]" in result.stderr
    assert "warn" not in (result.stdout + result.stderr).lower()


def test_the_published_tables(parity, data_file, tmp_path):
    status, out, _ = parity(data_file("quality"), "--json", "--save-split", tmp_path)
    report = json.loads(out)
    assert (status, report["positive"]) == (0, "Good")
    published = [(735, 682, 117, 66), (708, 695, 104, 93), (717, 678, 121, 84), (781, 790, 9, 20)]
    in_the_report = [result for result in report["results"] if result["model"] != "weighted"]
    assert [counts(result) for result in in_the_report] == [{row} for row in published]
    scores = report["results"][0]["ferrofit"]["scores"]
    rates = [0.885625, 0.8626760563380281, 0.9176029962546817, 0.8892921960072595]
    assert [scores[key] for key in ("accuracy", "precision", "recall", "f1")] == pytest.approx(
        rates
    )
    for part in ("train", "test"):
        assert pd.read_csv(tmp_path / f"{part}.csv").equals(pd.read_csv(data_file(part)))


def test_a_spreadsheet_with_unused_columns_and_a_stray_cell(csv):
    lines = [line + "," * 18 for line in CLEAN.splitlines()]
    lines[20] += "stray"
    table = read_table(csv("\r\n".join(lines)), Dialect(), None, [])
    assert table.features.assign(Kind=table.labels.tolist()).equals(FRAME)
    assert table.notes == ["Left out 18 unnamed column(s), with 1 filled cell(s)."]


def test_the_positive_class_can_be_chosen(parity, data_file):
    out = parity(data_file("quality"), "--json", "--models", "Gaussian", "--positive", "bad")[1]
    assert counts(json.loads(out)["results"][0]) == {(682, 735, 66, 117)}


class Contrary(ferrofit.GaussianNB):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize("wrong", [Contrary, lambda: ferrofit.GaussianNB(var_smoothing=1e-2)])
def test_it_can_fail(parity, csv, monkeypatch, wrong):
    monkeypatch.setitem(CONTESTS, "gaussian", dataclasses.replace(CONTESTS["gaussian"], ours=wrong))
    status, out, _ = parity(csv(CLEAN), "--models", "gaussian")
    assert status == 1
    assert "DISAGREE" in out


def test_a_slow_reference_gets_a_sample(parity, monkeypatch):
    limited = dataclasses.replace(CONTESTS["svc"], row_limits=lambda shape: (200, 100))
    monkeypatch.setitem(CONTESTS, "svc", limited)
    [result] = json.loads(parity("--models", "svc", "--json")[1])["results"]
    assert (result["train_rows"], result["test_rows"]) == (200, 100)
    assert "200 of 455 training rows" in result["notes"][0]


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        (CLEAN.replace("\n", "\r\n"), {}),
        ("\ufeff" + CLEAN, {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", "\t"), {"sep": r"\t"}),
        (CLEAN.replace(",", ", "), {}),
        (CLEAN.replace("\n", "\n\n,,\n"), {}),
        (CLEAN.replace("\n", ",,,\n"), {}),
        ("\n \n" + CLEAN, {}),
        (FRAME.to_csv(), {}),
        (CLEAN.replace("Yes", "YES", 2).replace("No\n", "no \n", 1), {}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
        (CLEAN, {"encoding": "cp1252"}),
        (CLEAN, {"encoding": "utf-16"}),
        ("My table\n\n" + CLEAN, {"skip_rows": 2}),
        (CLEAN.replace(",", "|"), {}),
        (CLEAN.replace(",", "::"), {"sep": "::"}),
        (FRAME.to_csv(index=False, sep=" "), {}),
        (FRAME.to_csv(index=False, quoting=1).replace(",", ", "), {}),
        (HEADER + (FIRST + "".join(REST)).replace("\n", ",\n"), {}),
        ("\ufeff" + CLEAN, {"encoding": "utf-8"}),
        (CLEAN.replace(",", ";").replace(".", ","), {}),
        ("sep=;\r\n" + CLEAN.replace(",", ";"), {}),
        ('\ufeff"sep=:"\n' + CLEAN.replace(",", ":"), {}),
        ("SEP=\t\n" + CLEAN.replace(",", "\t"), {}),
        ("sep=,,,\n" + CLEAN, {"skip_rows": 1}),
        ("sep=;\nMy table\n" + CLEAN.replace(",", ";"), {"skip_rows": 2}),
    ],
    ids=range(27),
)
def test_files_as_people_save_them(csv, text, dialect):
    table = read_table(csv(text, dialect.get("encoding", "utf-8")), Dialect(**dialect), "kind", [])
    assert table.features.equals(FRAME.iloc[:, :2])
    assert table.labels.tolist() == FRAME.Kind.tolist()


@pytest.mark.parametrize(
    ("text", "arguments", "mentions"),
    [
        ("", [], ["table"]),
        (HEADER, [], ["no rows"]),
        ("My table\n" + CLEAN, [], ["--skip-rows"]),
        ("My table,,\n" + CLEAN, [], ["--skip-rows"]),
        (CLEAN, ["--skip-rows", 1], ["header"]),
        (CLEAN, ["--sep", ";"], ["--sep"]),
        (CLEAN, ["--encoding", "ascii"], ["--encoding"]),
        (CLEAN, ["--decimal", ","], ["'größe'", "--decimal ."]),
        (CLEAN + "12 kg,1,No\n", [], ["'größe'", "'12 kg'", "--ignore"]),
        (CLEAN + "1,inf,No\n", [], ["'net weight'", "infinity"]),
        ("a,k\n" + "x,No\ny,Yes\n" * 9 + "a,k\n", [], ["header is repeated"]),
        ("a,k\n1,0.5\n2,0.7\n3,0.8\n", [], ["does not hold classes"]),
        (CLEAN + CLEAN, [], ["header is repeated"]),
        (CLEAN + "1,2,No,4\n", [], ["line 62"]),
        ("x,x,No\n" + "x,y,No\ny,x,Yes\n" * 9, [], ["is data", "--no-header"]),
        (CLEAN, ["--target", "größe"], ["'größe'", "--target"]),
        (CLEAN, ["--target", "colour"], ["'colour'", "'Kind'"]),
        (CLEAN, ["--positive", "Maybe"], ["'Maybe'", "'Yes'"]),
        (CLEAN, ["--models", "forest"], ["'forest'", "'svc'"]),
        (CLEAN, ["--test-size", 0.001], ["--test-size"]),
        (FRAME.to_csv(index_label=False), [], ["one name short", "row names"]),
        ("a;k\n" + "1,200;No\n350;Yes\n" * 9, [], ["'1,200'", "--decimal . or --decimal ,"]),
        ("a;b;k\n" + "0,5;1.200;No\n2;350;Yes\n" * 9, [], ["'1.200'", "--decimal ,"]),
        (CLEAN + '",1,No\n' + FIRST, [], ["quotes from line 62"]),
        (CLEAN, ["--plot", "picture.foo"], ["--plot", "'.foo'", "png"]),
    ],
    ids=range(25),
)
def test_bad_input_gets_one_line(parity, csv, text, arguments, mentions):
    status, out, error = parity(csv(text), *arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert [mention for mention in mentions if mention not in error] == []


@pytest.mark.parametrize("decimal", ".,")
def test_commas_in_the_names_are_no_separator(csv, decimal):
    frame = FRAME.set_axis(["weight, kg", "size, cm", "k"], axis=1)
    text = frame.to_csv(index=False, sep=";", decimal=decimal)
    assert read_table(csv(text), Dialect(decimal=decimal), None, []).features.equals(
        frame.iloc[:, :2]
    )


@pytest.mark.parametrize(
    ("text", "note", "labels"),
    [
        ('a,t,k\n1,",0\n2,x,1\n3,",1\n' + "4,x,0\n" * 2 + "5,y,1\n", "lines '2-4'", [1, 0, 0, 1]),
        ("1,2,No\n" + "3,4,No\n5,6,Yes\n" * 2, "looks like data", ["No", "Yes"] * 2),
        ("red,No\n" + "red,No\ntan,Yes\n" * 2, "looks like data", ["No", "Yes"] * 2),
        ("a,k\n" + "1,None\n2,Mild\n" * 2, "'None' counts as a class", ["None", "Mild"] * 2),
        ("area,k\n" + "NA,0\nEU,1\nAS,1\n" * 2, "'area', 'NA' counts as a gap", [0, 1, 1] * 2),
        ("a,k\n" + "1,0\n2,1\n3,?\n" * 2, "2 row(s) with no 'k': '?'", [0, 1] * 2),
        ("a,k\n" + "1,+\n2,-\n" * 2, "'-' counts as a class", ["+", "-"] * 2),
    ],
    ids=range(7),
)
def test_a_doubtful_reading_gets_a_note(csv, text, note, labels):
    table = read_table(csv(text), Dialect(), None, [])
    assert table.labels.tolist() == labels
    assert [note in given for given in table.notes] == [True]


@pytest.mark.parametrize("lone", [["Maybe"], ["Maybe", "Never"]])
def test_the_only_row_of_a_class_goes_to_training(parity, csv, tmp_path, lone):
    path = csv(HEADER + "".join(f"1,1,{label}\n" for label in lone) + FIRST + "".join(REST))
    status, out, _ = parity(path, "--json", "--save-split", tmp_path)
    report = json.loads(out)
    assert (status, report["train_rows"], report["test_rows"]) == (0, 48 + len(lone), 12)
    assert "only one row has 'Maybe'" in report["notes"][0]
    assert set(pd.read_csv(tmp_path / "train.csv").Kind) == {"No", "Yes", *lone}


@pytest.mark.parametrize("header", ["a,a,a,k", "a,a,a.1,k", "k,a,b,k", '"a,b","a,b",c,k'])
def test_a_repeated_name_is_changed_as_pandas_does(csv, header):
    path = csv(f"{header}\n" + "1.5,2.5,3.5,No\n4.5,5.5,6.5,Yes\n" * 2)
    table, expected = read_table(path, Dialect(), None, []), pd.read_csv(path)
    assert table.features.equals(expected.iloc[:, :3])
    assert table.labels.name == expected.columns[3]
    assert "share a name" in table.notes[0]


@pytest.mark.parametrize("half", ["train.csv", "test.csv"])
def test_a_saved_split_replaces_no_other_file(parity, csv, tmp_path, half):
    folder = tmp_path / "split"
    arguments = [csv(CLEAN), "--models", "gaussian", "--save-split", folder]

    def files():
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    assert parity(*arguments)[0] == 0
    saved = files()
    assert (parity(*arguments)[0], files()) == (0, saved)
    (folder / half).unlink()
    rest = files()
    status, _, error = parity(*arguments, "--seed", 1)
    assert (status, "is not this split" in error, files()) == (2, True, rest)
    assert (parity(*arguments)[0], files()) == (0, saved)


def test_a_failed_save_leaves_no_half(parity, csv, tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    status, _, error = parity(csv(CLEAN), "--save-split", folder := tmp_path / "split")
    assert (status, "No space" in error, list(folder.iterdir())) == (2, True, [])


def test_a_missing_file(parity, tmp_path):
    status, _, error = parity(tmp_path / "absent.csv")
    assert status == 2
    assert "absent.csv" in error


def test_text_gaps_and_three_classes(parity, csv, tmp_path):
    X, y = blobs(300, 3, 3, spread=2)
    rows = np.arange(300)
    frame = pd.DataFrame(X, columns=["a", "b", "rare"]).assign(
        a=lambda frame: frame.a.mask(rows % 10 == 0),
        rare=lambda frame: frame.rare.mask(rows % 4 > 0),
        town=np.array(["Ulm", "Aue", "Hof", ""])[(y + rows // 7) % 4],
        name=[f"row {row}" for row in rows],
        label=np.array(["[bold]x", r"$\y$", "_z"])[y],
    )
    picture = tmp_path / "parity.png"
    status, out, _ = parity(csv(frame.to_csv(index=False)), "--json", "--plot", picture)
    report = json.loads(out)
    used = {result["model"]: result["columns"] for result in report["results"]}
    assert status == 0
    assert used.pop("mixed") == used.pop("weighted") == ["a", "b", "rare", "town"]
    assert used == {model: ["a", "b"] for model in ("gaussian", "kde", "logistic", "svc")}
    assert all(
        word in " ".join(report["notes"]) for word in ("'name'", "'town'", "'rare'", "30 row")
    )
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_labels_are_not_markup(parity, csv):
    out = parity(csv(CLEAN.replace("Yes", "[red]\x1b[2J[/x]")), "--models", "gaussian")[1]
    assert r"[red]\x1b[2J[/x]" in out
