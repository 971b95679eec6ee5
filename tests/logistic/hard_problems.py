"""Seeded problems that are hard for a logistic solver, and how ours fares on them.

`make hard` runs thousands, as in `python tests/logistic/hard_problems.py 5000`.
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
from ferrofit import LogisticRegression
from optimality import Judge
from scipy import sparse

#: Rows, columns, the share of cells that are filled, and the most classes; each with its chance.
#: Between them they take every route through the solver.
SHAPES = {
    (12, 2, 1, 4): 0.1,
    (60, 5, 1, 4): 0.225,
    (150, 12, 1, 4): 0.15,
    (20, 40, 1, 4): 0.15,
    (4000, 2, 1, 4): 0.05,
    (90, 80, 0.06, 4): 0.13,
    (50, 30, 1, 6): 0.05,
    (25, 200, 1, 3): 0.04,
    (15, 500, 1, 2): 0.03,
    (25, 300, 0.02, 2): 0.04,
    (90, 260, 1, 2): 0.01,
    (200, 34, 1, 7): 0.02,
    (3000, 150, 0.06, 3): 0.005,
}


def unsorted(X):
    """Sparse rows whose columns fall, as a vectoriser may leave them."""
    turned = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((turned.data, X.shape[1] - 1 - turned.indices, turned.indptr), X.shape)


def draw(seed):
    """An unfitted model, and `X`, `y` and weights for it."""
    rng = np.random.default_rng(seed)

    def happens(chance):
        return rng.random() < chance

    rows, columns, fill, most = list(SHAPES)[rng.choice(len(SHAPES), p=list(SHAPES.values()))]
    classes, is_sparse = min(rng.choice([2, 2, 3, most]), most), fill < 1
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < fill)
    X = np.sign(X) if fill < 0.05 else X  # Words, many of which occur in just the same rows.
    signal = rng.choice([0.3, 1, 10]) * rng.normal(size=(columns, classes)) / np.sqrt(columns)
    y = (X @ signal + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    if happens(0.2):  # A rare class.
        y[y == 0] = 1
    y[:classes] = np.arange(classes)
    if happens(0.2):  # Copied columns.
        X[:, -1] = X[:, 0] * rng.choice([1, -1, 3])
    if happens(0.15) and not is_sparse:  # An offset.
        X[:, 0] += 10 ** rng.uniform(0, 8)
    if happens(0.4):  # Wild scales.
        X *= 10 ** rng.uniform(*rng.choice([(0, 5), (-6, 6)]), columns)
    for _ in range(rng.choice([0, 1, 3], p=[0.65, 0.25, 0.1])):  # Far cells, on either side.
        column = rng.integers(columns)
        size = np.median(abs(X[:, column] - np.median(X[:, column]))) or 1
        X[rng.integers(rows), column] += rng.choice([-1, 1]) * size * 10 ** rng.uniform(3, 15)
    weights = 10 ** rng.uniform(-5, 6, rows) if happens(0.25) else np.ones(rows)
    has_room = rows >= 2000 and np.bincount(y).min() > 100 and np.ptp(weights) == 0
    model = LogisticRegression(
        C=np.inf if has_room and happens(0.7) else 10 ** rng.uniform(-3, 4),
        l1_ratio=rng.choice([0, 0, 0.5, 1, 1]),
        fit_intercept=not happens(0.1),
    )
    return model, (unsorted if seed % 2 else sparse.csr_array)(X) if is_sparse else X, y, weights


def outcome(model, X, y, weights):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y, weights)
    return "warned" if caught else Judge(model, X, y, weights).verdict()


if __name__ == "__main__":
    seeds = defaultdict(list)
    for seed in range(*map(int, sys.argv[1:])):
        seeds[outcome(*draw(seed))].append(seed)
    for name in ("optimal", "warned", "wrong", "undecided"):
        print(f"{len(seeds[name]):6} {name}", *[seeds[name]] * (name != "optimal"))
    sys.exit(bool(seeds["wrong"]))
