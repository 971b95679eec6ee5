"""The published figures of docs/reproductions.md."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from ferrofit import SVC, GaussianNB, KernelNB, LogisticRegression, SGDLogisticRegression
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_digits

EXAMPLES = Path(__file__).parent.parent / "examples"


def rule_times_deviation(values):
    deviation = values.std(ddof=1)
    return 0.9 * min(deviation, stats.iqr(values) / 1.34) * len(values) ** -0.2 * deviation


@pytest.mark.parametrize(
    ("model", "counts"),
    [
        (GaussianNB(), (735, 682, 117, 66)),
        (KernelNB(bandwidth=rule_times_deviation), (699, 699, 100, 102)),
        (KernelNB(), (708, 695, 104, 93)),
        (KernelNB(rtol=0), (708, 695, 104, 93)),
        (KernelNB(bandwidth=10), (620, 732, 67, 181)),
        (KernelNB(bandwidth=lambda values: 10 * values.std()), (0, 799, 0, 801)),
        (KernelNB(bandwidth=2), (659, 727, 72, 142)),
        (KernelNB(bandwidth=1), (689, 713, 86, 112)),
        (KernelNB(bandwidth=0.1), (710, 692, 107, 91)),
        (KernelNB(bandwidth=0.05), (704, 696, 103, 97)),
        (KernelNB(bandwidth=0.0001), (640, 570, 229, 161)),
        (SVC(), (781, 790, 9, 20)),
        (SVC(probability=True), (781, 790, 9, 20)),
        (LogisticRegression(), (717, 678, 121, 84)),
    ],
    ids=lambda value: str(value) if isinstance(value, tuple) else type(value).__name__,
)
def test_the_reports_counts(banana, model, counts):
    assert banana.counts(model.fit(banana.X, banana.y)) == counts


def test_a_tiny_bandwidth_memorises_the_training_rows(banana):
    assert KernelNB(bandwidth=0.0001).fit(banana.X, banana.y).score(banana.X, banana.y) == 1


@pytest.mark.parametrize(
    ("batch_size", "norm", "total", "truncated"),
    [(1, 5.750782433495, 28.652984101255, 334), (None, 5.796887530583, 28.713565241439, 331)],
)
def test_the_tutorials_weights(batch_size, norm, total, truncated):
    X, y = load_digits(n_class=2, return_X_y=True)
    model = SGDLogisticRegression(
        batch_size=batch_size, initial_weight=1, fit_intercept=False, shuffle=False
    ).fit(X, y)
    assert_allclose([np.linalg.norm(model.coef_), model.coef_.sum()], [norm, total], rtol=1e-11)
    assert model.score(X, y) == 1
    assert np.sum((1 / (1 + np.exp(-model.decision_function(X)))).astype(int) == y) == truncated


def run_example(name, argument, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, str(argument)])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_banana_example(data_file, monkeypatch, capsys):
    output = run_example("banana_report.py", data_file("quality"), monkeypatch, capsys)
    for published in ("735/682/117/66", "699/699/100/102", "781/790/9/20"):
        assert output.count(published) == 2
    assert "640/570/229/161" in output


def test_the_digits_example(tmp_path, monkeypatch, capsys):
    output = run_example("digits_tutorial.py", tmp_path / "digits.png", monkeypatch, capsys)
    assert "334 of 360 = 92.78 %" in output
    assert (tmp_path / "digits.png").read_bytes().startswith(b"\x89PNG")


def test_the_spam_example(public_file, monkeypatch, capsys):
    output = run_example("sms_spam.py", public_file("sms.tsv"), monkeypatch, capsys)
    rows = [line.split()[1:3] for line in output.splitlines()[1:6]]
    assert rows == [
        ["MultinomialNB()", "198/1353/8/15"],
        ["ComplementNB()", "202/1340/21/11"],
        ["BernoulliNB()", "177/1360/1/36"],
        ["LinearSVC()", "194/1358/3/19"],
        ["LinearSVC(loss='hinge')", "195/1358/3/18"],
    ]


def test_the_bengali_example(public_file, tmp_path, monkeypatch, capsys):
    folder = public_file("bengali_digits_train.npz").parent
    monkeypatch.chdir(tmp_path)
    output = run_example("bengali_digits.py", folder, monkeypatch, capsys)
    right = dict(line.split()[:2] for line in output.splitlines()[1:5])
    assert right == {
        "GaussianNB": "813",
        "BernoulliNB": "855",
        "LogisticRegression": "899",
        "SVC": "966",
    }
    assert (tmp_path / "bengali_digits.png").read_bytes().startswith(b"\x89PNG")
