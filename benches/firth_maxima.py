"""Counts the Firth fits and profile limits that stop at a local maximum, on small separated tables.

The judge shares nothing with the solver. It starts from many sets of rows that would determine the
coefficients, and climbs by alternating leverages and Newton steps on the rows that they augment.

    python benches/firth_maxima.py [tables]
"""

import sys
from collections import Counter
from typing import Any

import numpy as np
from ferrofit import LogisticRegression, logistic_summary
from scipy import special, stats

RISE = stats.chi2.isf(0.05, 1) / 2


def separated_table(seed: int) -> tuple[Any, Any]:
    """Two to five columns of whole, normal or long-tailed numbers, which separate the classes."""
    rng = np.random.default_rng(seed)
    while True:
        shape = rng.integers(8, 31), rng.integers(2, 6)
        draws = rng.integers(-4, 5, shape), rng.normal(size=shape), rng.standard_t(2, shape)
        X = 1.0 * draws[seed % 3]
        y = X @ rng.normal(size=shape[1]) > rng.normal()
        if 1 < y.sum() < len(y) - 1:
            return X, 1 * y


def least_objective(X: Any, y: Any, start: Any, held: int | None = None) -> float:
    """The least that is found from 200 starts, with one coefficient `held` as in `start`."""
    rng, (rows, width) = np.random.default_rng(0), X.shape
    free = [j for j in range(width) if j != held]
    leverages = 1.0 * (rng.random((200, rows)).argsort(axis=1) < width)
    points, least, ridge = np.tile(start, (200, 1)), np.inf, 1e-12 * np.eye(width)
    for step in range(70):
        scores = points @ X.T
        chances = special.expit(scores)
        curvatures = chances * special.expit(-scores)
        information = X.T * curvatures[:, None] @ X
        loss = np.logaddexp(0, (1 - 2 * y) * scores).sum(axis=1)
        least = min(least, np.min(loss - np.linalg.slogdet(information)[1] / 2))
        if step >= 30:
            leverages = curvatures * (X @ np.linalg.inv(information + ridge) * X).sum(axis=2)
        slopes = (chances - y + leverages * (chances - 0.5)) @ X[:, free]
        hessians = X.T * (curvatures * (1 + leverages))[:, None] @ X + ridge
        moves = np.linalg.solve(hessians[:, free][:, :, free], slopes[..., None])[..., 0]
        swings = np.abs(moves @ X[:, free].T).max(axis=1, keepdims=True)
        points[:, free] -= moves / np.maximum(1, swings / (2 + 0.2 * np.abs(scores).max()))
    return float(least)


def faults(X: Any, y: Any) -> Counter[str]:
    try:
        table = logistic_summary(LogisticRegression(firth=True).fit(X, y), X, y).to_frame()
    except ValueError:
        return Counter(refused=1)
    X, best, found = np.c_[np.ones(len(y)), X], table.coef.to_numpy(), Counter[str]()
    scores = X @ best
    information = X.T * (special.expit(scores) * special.expit(-scores)) @ X
    ours = np.logaddexp(0, (1 - 2 * y) * scores).sum() - np.linalg.slogdet(information)[1] / 2
    found["fits that are not the highest"] += least_objective(X, y, best) < ours - 1e-3
    covariance = np.linalg.inv(information)
    for term, row in enumerate(table.itertuples()):
        for end in (row.ci_low, row.ci_high):
            found["limits"] += 1
            if np.isnan(end):
                found["limits that are unknown"] += 1
                continue
            step = (end - row.coef) * covariance[term] / covariance[term, term]
            rises = [least_objective(X, y, best + k * step, term) - ours for k in (1, 1.5)]
            found["limits that are too narrow"] += min(rises) < RISE - 0.01
    return found


if __name__ == "__main__":
    totals = Counter[str]()
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 60):
        totals.update(faults(*separated_table(seed)))
    print({name: int(count) for name, count in totals.items()})
