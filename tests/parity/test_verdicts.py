"""Who is blamed when the two sides of `ferrofit parity` differ, and the status that says so."""

import dataclasses
import json
import os
import subprocess
import sys
import warnings

import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit._parity.contests import CONTESTS
from helpers import blobs
from sklearn import linear_model, metrics, naive_bayes, svm
from sklearn.model_selection import train_test_split
from tables import CLEAN

X, Y = blobs(90, 2, 2)
ROWS = np.arange(90)
TRAIN, TEST = train_test_split(ROWS, test_size=0.2, random_state=42, stratify=Y)
FOR_ANY_NUMBERS = [name for name, contest in CONTESTS.items() if contest.need is None]
# A huge column makes gamma="scale" so small that no nu leaves a margin, and NuSVC refuses.
FOR_ANY_NUMBERS.remove("nu_svc")
NOISE = np.random.default_rng(1).normal(size=90)


def table(X=X, y=Y, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns, y=y).to_csv(index=False)


@pytest.fixture
def contest(parity, csv, monkeypatch):
    """Run one model, with parts of its contest replaced."""

    def run(model, text, **parts):
        monkeypatch.setitem(CONTESTS, model, dataclasses.replace(CONTESTS[model], **parts))
        status, out, _ = parity(csv(text), "--models", model, "--json")
        return status, json.loads(out)["results"][0]

    return run


@pytest.mark.parametrize("model", FOR_ANY_NUMBERS)
@pytest.mark.parametrize("column", [1e9 + ROWS, 1e15 + NOISE, 1e15 / 7], ids=range(3))
def test_an_offset_is_no_disagreement(contest, model, column):
    status, result = contest(model, table(id=column))
    assert (status, result["verdict"]) == (0, "agree")
    assert "'id' centred" in result["notes"][0]


@pytest.mark.parametrize("model", FOR_ANY_NUMBERS)
@pytest.mark.parametrize(
    "column",
    [
        1.7e12 + 1e10 * NOISE,
        np.where(TEST[0] == ROWS, 1e15, 0),
        np.where(TRAIN[0] == ROWS, 1e15, 0),
    ],
    ids=range(3),
)
def test_timestamps_and_far_cells_are_no_disagreement(contest, model, column):
    status, result = contest(model, table(far=column))
    assert (status, result["agrees"]) == (0, True)


def test_ferrofit_gets_the_rows_as_they_are(contest):
    class Single(ferrofit.GaussianNB):
        def fit(self, X, y):
            return super().fit(X.astype(np.float32), y)

    assert contest("gaussian", table(id=1e7 + NOISE), ours=Single)[0] == 1


def machine(kind, C):
    return kind(C=C, tol=1e-5, decision_function_shape="ovo")


SPOILT = {
    "linear_svc": (lambda: ferrofit.LinearSVC(C=0.5), lambda _: svm.LinearSVC(C=0.5)),
    "logistic": (
        lambda: ferrofit.LogisticRegression(C=0.5),
        lambda _: linear_model.LogisticRegression(C=0.5),
    ),
    "svc": (lambda: machine(ferrofit.SVC, 0.5), lambda _: machine(svm.SVC, 0.5)),
    "gaussian": (
        lambda: ferrofit.GaussianNB(var_smoothing=0.1),
        lambda _: naive_bayes.GaussianNB(var_smoothing=0.1),
    ),
}


@pytest.mark.parametrize("model", SPOILT)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_the_side_that_is_wrong_is_blamed(contest, model, classes, offset):
    X, y = blobs(90, 2, classes)
    text, sound, (ours, reference) = table(X + offset, y), CONTESTS[model], SPOILT[model]
    status, result = contest(model, text, reference=reference)
    assert (status, result["verdict"], result["agrees"]) == (0, "reference failed", True)
    status, result = contest(model, text, ours=ours, reference=sound.reference)
    assert (status, result["verdict"], result["agrees"]) == (1, "disagree", False)


def test_a_table_of_counts_brings_in_the_count_models(parity, csv):
    counts = np.random.default_rng(0).poisson(1 + Y[:, None] * [0, 1, 2])
    counts[TEST[0], 0] = 40  # A category that training lacks.
    status, out, _ = parity(csv(table(counts)), "--json")
    verdicts = {result["model"]: result["verdict"] for result in json.loads(out)["results"]}
    assert status == 0
    for model in ("linear_svc", "multinomial", "complement", "bernoulli", "categorical"):
        assert verdicts[model] == "agree"


def test_a_model_that_does_not_suit_the_table_says_what_it_needs(parity, csv):
    status, _, error = parity(csv(table()), "--models", "multinomial")
    assert status == 2
    assert "whole numbers from 0" in " ".join(error.split())


def test_the_objectives_are_penalised_log_losses(contest):
    result = contest("logistic", table(), reference=SPOILT["logistic"][1])[1]
    for side, C in [("ferrofit", 1.0), ("reference", 0.5)]:
        fit = linear_model.LogisticRegression(C=C, tol=1e-10).fit(X[TRAIN], Y[TRAIN])
        loss = metrics.log_loss(Y[TRAIN], fit.predict_proba(X[TRAIN]), normalize=False)
        assert result["objectives"][side] == pytest.approx(loss + np.sum(fit.coef_**2) / 2, 1e-5)


def test_a_better_fit_does_not_excuse_wrong_predictions(contest):
    class Contrary(ferrofit.LogisticRegression):
        def predict(self, X):
            return 1 - super().predict(X)

    assert contest("logistic", table(), ours=Contrary, reference=SPOILT["logistic"][1])[0] == 1


def test_a_failed_reference_is_named_in_the_tables(parity, csv, monkeypatch):
    spoilt = dataclasses.replace(CONTESTS["logistic"], reference=SPOILT["logistic"][1])
    monkeypatch.setitem(CONTESTS, "logistic", spoilt)
    out = parity(csv(table()), "--models", "logistic")[1]
    assert "The reference failed in: logistic." in out
    assert "agree" not in out.lower()


def test_deprecations_are_no_notes(contest):
    class Retiring(naive_bayes.GaussianNB):
        def fit(self, X, y):
            warnings.warn("soon gone", FutureWarning, stacklevel=1)
            return super().fit(X, y)

    assert contest("gaussian", table(), reference=lambda _: Retiring())[1]["notes"] == []


@pytest.mark.parametrize("kind", [ValueError, ZeroDivisionError])
def test_a_reference_that_raises_costs_only_its_own_verdict(parity, csv, monkeypatch, kind):
    def fail(*_):
        raise kind("singular")

    monkeypatch.setattr(svm.SVC, "fit", fail)
    status, out, _ = parity(csv(CLEAN), "--models", "svc,gaussian", "--json")
    report = json.loads(out)
    assert (status, report["agrees"], len(report["results"])) == (3, False, 1)
    assert f"scikit-learn raised {kind.__name__}: singular" in report["notes"][-1]


@pytest.mark.parametrize("kind", [KeyError, BaseException, SystemExit])
def test_a_crash_is_no_disagreement(parity, monkeypatch, kind):
    def fail():
        raise kind(1)

    monkeypatch.setattr("ferrofit._parity.command.bundled_table", fail)
    status, _, error = parity()
    assert (status, kind.__name__ in error) == (3, True)


def command(*arguments):
    return [sys.executable, "-m", "ferrofit", "parity", *arguments, "--models", "gaussian"]


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe differently")
def test_a_closed_pipe(csv):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(command(csv(CLEAN)), stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, "Error" in result.stderr) == (141, False)


def test_an_ascii_locale(csv):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run(
        command(csv(CLEAN.replace("Yes", "是")), "--positive", "是", "--ignore", "größe"),
        env={**os.environ, **locale, "PYTHONIOENCODING": "ascii"},
        capture_output=True,
        encoding="ascii",
    )
    assert result.returncode == 0, result.stderr
    assert r"positive class '\u662f'" in result.stdout
    assert "Every model agrees" in result.stdout


@pytest.mark.parametrize("classes", [2, 3])
def test_the_nu_machines_agree_and_are_drawn(parity, csv, tmp_path, classes):
    path, picture = csv(table(*blobs(200, 4, classes))), tmp_path / "parity.png"
    status, out, _ = parity(path, "--models", "nu_svc,one_class", "--json", "--plot", str(picture))
    nu_svc, one_class = json.loads(out)["results"]
    assert (status, nu_svc["verdict"], one_class["verdict"]) == (0, "agree", "agree")
    assert one_class["train_rows"] == pytest.approx(160 / classes, abs=1)
    assert picture.exists()
