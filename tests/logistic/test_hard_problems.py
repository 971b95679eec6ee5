"""Inputs on which a stop that rests on an estimate goes wrong."""

import re
from collections import Counter

import numpy as np
import pytest
from ferrofit import LogisticRegression, logistic_summary
from hard_problems import draw, outcome
from helpers import blobs, column
from numpy.testing import assert_allclose
from optimality import Judge
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer

extended = pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="no extended precision")


def wide_sparse(X):
    return sparse.hstack([X, sparse.csr_array((len(X), 6 * X.shape[1] + 50))], format="csr")


@extended
def test_a_sample_of_hard_problems():
    outcomes = Counter(outcome(*draw(seed)) for seed in range(150))
    assert outcomes == {"optimal": 150}


@extended
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_judge_notices_a_small_gap(classes, l1_ratio):
    X, y = blobs(classes=classes)
    model = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    assert Judge(model, X, y, np.ones(len(y))).verdict() == "optimal"
    model.coef_[0] *= 1.002
    assert Judge(model, X, y, np.ones(len(y))).verdict() == "wrong"


@pytest.mark.parametrize("far", [1e3, 999_999_999, 1e12, 1e15, 3.4e38, 1e100])
@pytest.mark.parametrize("container", [np.array, wide_sparse])
@pytest.mark.parametrize(("C", "slope"), [(1, -0.867807), (np.inf, -1.282293)])
def test_a_far_cell_does_not_hide_its_column(far, container, C, slope):
    X, y = column([*range(1, 9), far]), [1, 1, 1, 0, 1, 0, 0, 0, 0]
    model = LogisticRegression(C=C).fit(container(X), y)
    assert model.coef_[0, 0] == pytest.approx(slope, abs=1e-6)
    if np.isinf(C) and container is np.array:
        assert logistic_summary(model, X, y).to_frame().std_err["x0"] == pytest.approx(0.860413)


@pytest.mark.parametrize("far", [999_999_999, 1e15])
@pytest.mark.parametrize("container", [np.array, wide_sparse])
@pytest.mark.parametrize("params", [{}, {"l1_ratio": 1}, {"C": np.inf}], ids=str)
@pytest.mark.parametrize(("rows", "classes"), [(300, 3), (40_000, 2)])
def test_a_far_row_on_its_own_side_changes_nothing(far, container, params, rows, classes):
    X, y = blobs(rows, 4, classes)
    expected = LogisticRegression(**params).fit(X[1:], y[1:])
    X[0] = far * np.array([1, 0, 0, 0])
    y[0] = expected.predict(X[:1])[0]
    model = LogisticRegression(**params).fit(container(X), y)
    assert_allclose(model.coef_[:, :4], expected.coef_, atol=1e-4 if rows > 1000 else 1e-6)


@extended
@pytest.mark.parametrize("far", [999_999_999, 1e15])
@pytest.mark.parametrize("container", [np.array, wide_sparse])
@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize(("classes", "label"), [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)])
def test_a_far_cell_on_any_side(far, container, C, classes, label):
    X, y = blobs(90, 3, classes)
    X[0, 0], y[0] = far, label
    assert outcome(LogisticRegression(C=C), container(X), y, np.ones(90)) == "optimal"


@extended
@pytest.mark.parametrize("share", [0.1, 0.7])
@pytest.mark.parametrize("is_pure", [False, True])
def test_many_rows_hold_a_far_code(share, is_pure):
    X, y = blobs(200, 2, 2)
    X[: int(200 * share), 0], y[: int(200 * share) * is_pure] = 1e15, 0
    for sign in (1, -1):
        X[int(200 * share) :] *= sign
        assert outcome(LogisticRegression(), X, y, np.ones(200)) == "optimal"


def text(seed, n=10_000, d=20_000, per=40):
    rng = np.random.default_rng(seed)
    cells = np.repeat(np.arange(n), per), (d ** rng.random(n * per)).astype(int)
    X = TfidfTransformer().fit_transform(sparse.csr_matrix((np.ones(n * per), cells), (n, d)))
    return X, (6 * X @ rng.normal(size=d) + rng.logistic(size=n) > 0) * 1


@pytest.mark.parametrize("seed", [22, 23])
def test_weak_l1_on_text(seed):
    X, y = text(seed)
    model = LogisticRegression(l1_ratio=1, C=100).fit(X, y)
    slopes, w = 100 * X.T @ (model.predict_proba(X)[:, 1] - y), model.coef_[0]
    assert abs(slopes).max() < 1 + 1e-6
    assert_allclose(slopes[w != 0], -np.sign(w[w != 0]), atol=1e-6)


def wild_columns(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(30, 70)) * 10 ** rng.uniform(0, 5, 70), 10 ** rng.uniform(-5, 6, 30)


@extended
@pytest.mark.parametrize("container", [np.array, wide_sparse])
@pytest.mark.parametrize("classes", [2, 3])
def test_weights_that_span_many_powers_of_ten(container, classes):
    y = np.arange(30) % classes
    for seed in range(40 if classes == 2 else 5):
        X, weights = wild_columns(seed)
        X = container(X)
        model = LogisticRegression().fit(X, y, weights)
        judge = Judge(model, X, y, weights)
        if (seed, classes) == (4, 2):
            assert judge.objective(judge.start) == pytest.approx(2.239013e-5)
        assert seed > 4 or judge.verdict() == "optimal"


@extended
def test_unscaled_multiclass_l1():
    model, X, y = LogisticRegression(l1_ratio=1), wild_columns(0)[0], np.arange(30) % 10
    assert outcome(model, X, y, np.ones(30)) == "optimal"
    assert model.n_iter_ <= 25


def test_an_offset_that_floats_cannot_hold_warns_and_the_advice_works():
    X, y = blobs(classes=2)
    X[:, 0] += 1e15
    with pytest.warns(ConvergenceWarning, match="too few digits.*centre columns"):
        LogisticRegression().fit(X, y)
    assert LogisticRegression().fit(X - X.mean(axis=0), y).n_iter_ < 10


def test_a_sample_that_misses_a_rare_column_sets_no_step(capsys):
    counts = np.array([[60_000, 40_000], *[[1, 2], [3, 1]] * 30])
    cells = np.random.default_rng(0).permutation(np.repeat(np.arange(counts.size), counts.ravel()))
    levels = sparse.eye_array(len(counts), format="csr")[:, 1:]
    model = LogisticRegression(l1_ratio=1, C=1e4, verbose=1).fit(levels[cells // 2], cells % 2)
    assert_allclose(model.predict_proba(levels), counts / counts.sum(1, keepdims=True), atol=1e-3)
    # No step can gain more than the whole objective.
    steps = re.findall(r"objective (\S+), (\S+) to gain", capsys.readouterr().out)
    assert steps
    assert all(float(gain) < float(objective) for objective, gain in steps)
