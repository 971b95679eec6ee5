"""The start from a sample leaves a logistic fit at most five reads, in any order of the rows."""

import ferrofit.dask
import numpy as np
import pytest
from chunking import counting_reads
from ferrofit import LogisticRegression
from scipy.special import softmax

ROWS, COLUMNS = 400_000, 5


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """As many rows for each parameter as 50 columns get, and a small share of all the rows."""
    monkeypatch.setattr("ferrofit._dask.sample.MOST_ROWS", 10_000)


def rare_categories(X, rng):
    X[:, 1:] = rng.random((ROWS, COLUMNS - 1)) < [0.1, 1e-2, 1e-3, 1e-4]
    return X


def problem(classes=2, signal=1, rarity=0, columns=lambda X, rng: X):
    rng = np.random.default_rng(0)
    X = columns(rng.normal(size=(ROWS, COLUMNS)), rng)
    scores = signal * X @ rng.normal(size=(COLUMNS, classes)) / COLUMNS**0.5
    scores[:, 0] -= rarity
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


PROBLEMS = {
    "overlapping": {},
    "three classes": {"classes": 3, "signal": 2},
    "a rare class": {"rarity": 9},
    "a rare third class": {"classes": 3, "rarity": 8},
    "hardly overlapping": {"signal": 1000},
    "rare categories": {"signal": 3, "columns": rare_categories},
    "skewed columns": {"columns": lambda X, rng: np.exp(X)},
}
ORDERS = {
    "shuffled": lambda X, y: slice(None),
    "by label": lambda X, y: np.argsort(y, kind="stable"),
    "by a column": lambda X, y: np.argsort(X[:, 0]),
}


def share_left_to_gain(model, X, y, weights):
    """What a Newton step in NumPy would gain, over the objective."""
    scores = model.decision_function(X)
    is_binary = scores.ndim == 1
    chances = softmax(np.c_[0 * scores, scores] if is_binary else scores, axis=1)
    objective = -weights @ np.log(chances[np.arange(len(y)), y]) + 0.5 * np.sum(model.coef_**2)
    residuals = (chances - np.eye(chances.shape[1])[y])[:, int(is_binary) :]
    chances, rows = chances[:, int(is_binary) :], np.c_[X, np.ones(len(X))]
    gradient = (residuals.T * weights) @ rows + np.pad(model.coef_, ((0, 0), (0, 1)))
    hessian = np.block(
        [
            [(rows.T * (weights * p * ((i == j) - q))) @ rows for j, q in enumerate(chances.T)]
            for i, p in enumerate(chances.T)
        ]
    ) + np.diag(np.tile([1.0] * COLUMNS + [0], len(gradient)))
    step = np.linalg.lstsq(hessian, gradient.ravel(), rcond=1e-12)[0]
    return 0.5 * gradient.ravel() @ step / objective


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", PROBLEMS)
def test_at_most_five_reads(name, order):
    X, y = problem(**PROBLEMS[name])
    rows = ORDERS[order](X, y)
    (cells, reads), (labels, label_reads) = counting_reads(X[rows], 8), counting_reads(y[rows], 8)
    model = ferrofit.dask.fit(LogisticRegression(), cells, labels)
    assert label_reads() == reads() <= 5
    assert share_left_to_gain(model, X, y, np.ones(ROWS)) < 1e-11


def test_at_most_five_reads_with_weights_and_empty_blocks():
    X, y = problem(rarity=7)
    rows, weights = np.argsort(y), np.random.default_rng(0).lognormal(size=ROWS)
    X, y = X[rows], y[rows]
    is_kept = np.arange(ROWS) // 50_000 % 3 != 1
    (cells, reads), (labels, _), (lazy_weights, _), (kept, _) = (
        counting_reads(array, 8) for array in (X, y, weights, is_kept)
    )
    model = LogisticRegression(class_weight="balanced")
    ferrofit.dask.fit(model, cells[kept], labels[kept], lazy_weights[kept])
    assert reads() <= 5
    X, y, weights = X[is_kept], y[is_kept], weights[is_kept]
    balanced = weights * (weights.sum() / 2 / np.bincount(y, weights))[y]
    assert share_left_to_gain(model, X, y, balanced) < 1e-11
