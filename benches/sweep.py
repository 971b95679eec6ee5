"""Shapes beyond the speed table, beside scikit-learn: a search for cliffs. Also checks growth.

Usage: python benches/sweep.py [MODEL | growth]
"""

import functools
import sys
import time
import warnings
from typing import Any

import ferrofit
import numpy as np
import pandas as pd
from publish import duration
from sklearn import linear_model, naive_bayes, svm
from threadpoolctl import threadpool_limits
from worker import median_seconds, peak_bytes

SHAPES = [
    (100, 2, 2),
    (100, 50, 3),
    (100, 5000, 2),
    (1000, 20, 100),
    (2000, 2000, 2),
    (1000, 5000, 10),
    (5000, 10, 10),
    (5000, 300, 30),
    (20_000, 100, 100),
    (100_000, 3, 2),
    (100_000, 2, 5),
    (100_000, 500, 2),
    (1_000_000, 10, 10),
    (10_000_000, 2, 2),
]
FORMS = {
    "float32": lambda X, y: (X.astype(np.float32), y),
    "Fortran": lambda X, y: (np.asfortranarray(X), y),
    "frame, text labels": lambda X, y: (pd.DataFrame(X).add_prefix("x"), pd.Series(y).astype(str)),
    "1 thread": lambda X, y: (X, y),
}
MODELS = {
    "GaussianNB": (ferrofit.GaussianNB, naive_bayes.GaussianNB),
    "LogisticRegression": (ferrofit.LogisticRegression, linear_model.LogisticRegression),
    "SVC": (ferrofit.SVC, svm.SVC),
}


def make_data(rows: int, features: int, classes: int) -> tuple[Any, Any]:
    """Overlapping classes, with correlated columns."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(rows) % classes)
    X = rng.normal(size=(rows, features))
    X[:, 1:] += 0.5 * X[:, :-1]
    X += rng.normal(0, 2 / features**0.5, (classes, features))[y]
    return X, y


def objective(model: Any, X: Any, y: Any) -> float:
    own = model.predict_log_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    return float(np.sum(model.coef_.astype(float) ** 2) / 2 - own.sum(dtype=float))


def race(name: str, X: Any, y: Any, label: str) -> None:
    ours, theirs = (make() for make in MODELS[name])
    note = ""
    ours.fit(X, y)
    if name == "LogisticRegression":
        # The fair peer is the loosest lbfgs that comes within 1e-6 of our objective.
        for tol in (1e-4, 1e-5, 1e-6, 1e-8):
            gap = objective(theirs.set_params(tol=tol, max_iter=2000).fit(X, y), X, y)
            if (gap := gap / objective(ours, X, y) - 1) <= 1e-6:
                break
        note = f"peer's gap {gap:.0e}"
    cells = []
    for method, arguments in (("fit", (X, y)), ("predict", (X[:100_000],))):
        times = []
        for model in (ours, theirs):
            time.sleep(0.15)
            times.append(median_seconds(functools.partial(getattr(model, method), *arguments)))
        cells.append(f"{method} {duration(times[0]):>9} {times[1] / times[0]:6.1f}x")
    print(f"{name:19}{label:36}", *cells, note, sep="  ", flush=True)


def growth() -> None:
    for make in (ferrofit.GaussianNB, ferrofit.KernelNB, ferrofit.LogisticRegression):
        costs = []
        for rows in (1_000_000, 10_000_000):
            fit = functools.partial(make().fit, *make_data(rows, 20, 2))
            costs.append((peak_bytes(fit), median_seconds(fit, 3)))
        memory, seconds = np.divide(costs[1], costs[0])
        print(f"{make.__name__} at ten times the rows: {seconds:.1f}x time, {memory:.1f}x memory")


def main() -> None:
    warnings.simplefilter("ignore")
    for name in (name for name in MODELS if name in (sys.argv[1:] or MODELS)):
        for shape in SHAPES:
            if name != "SVC" or (shape[0] <= 5000 and np.prod(shape) < 4e7):
                race(name, *make_data(*shape), "{:,} x {:,}, {} classes".format(*shape))
        for form, convert in FORMS.items():
            data = make_data(4000 if name == "SVC" else 200_000, 30, 3)
            with threadpool_limits(1 if form == "1 thread" else None):
                race(name, *convert(*data), form)
    if sys.argv[1:] in ([], ["growth"]):
        growth()


if __name__ == "__main__":
    main()
