"""Shapes beyond the speed table, beside scikit-learn: a search for cliffs. Also checks growth.

Usage: python benches/sweep.py [GaussianNB | LogisticRegression | L1 | SVC | growth]
"""

import functools
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import ferrofit
import numpy as np
import pandas as pd
from publish import duration
from scipy import sparse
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
    "sparse, 5 % full": lambda X, y: (_widened(X), y),
    "1 thread": lambda X, y: (X, y),
}


class Model(NamedTuple):
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    #: Whether scikit-learn finishes this shape within a minute or so, if it fits it at all.
    takes: Callable[[int, int, int], bool] = lambda rows, features, classes: True
    form_shape: tuple[int, int, int] = (200_000, 30, 3)


_L1 = {"l1_ratio": 1, "solver": "liblinear"}
MODELS = {
    "GaussianNB": Model(ferrofit.GaussianNB, naive_bayes.GaussianNB),
    "LogisticRegression": Model(ferrofit.LogisticRegression, linear_model.LogisticRegression),
    "L1": Model(
        functools.partial(ferrofit.LogisticRegression, **_L1),
        functools.partial(linear_model.LogisticRegression, **_L1),
        lambda rows, features, classes: classes == 2,
        (100_000, 30, 2),
    ),
    "SVC": Model(
        ferrofit.SVC,
        svm.SVC,
        lambda rows, features, _: rows <= 5000,
        (4000, 30, 3),
    ),
}


def make_data(rows: int, features: int, classes: int) -> tuple[Any, Any]:
    """Overlapping classes, with correlated columns."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(rows) % classes)
    X = rng.normal(size=(rows, features))
    X[:, 1:] += 0.5 * X[:, :-1]
    X += rng.normal(0, 2 / features**0.5, (classes, features))[y]
    return X, y


def _widened(X: Any) -> Any:
    """Each cell moved to one of twenty columns of its own."""
    columns = 20 * np.arange(X.shape[1]) + np.random.default_rng(0).integers(20, size=X.shape)
    return sparse.csr_matrix((X.ravel(), columns.ravel(), np.arange(len(X) + 1) * X.shape[1]))


def objective(model: Any, X: Any, y: Any) -> float:
    own = model.predict_log_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    weights = model.coef_.astype(float)
    # liblinear penalises the intercept too.
    penalty = np.abs(np.c_[weights, model.intercept_]) if model.l1_ratio else weights**2 / 2
    return float(penalty.sum() - own.sum(dtype=float))


def race(name: str, X: Any, y: Any, label: str) -> None:
    ours, theirs = MODELS[name].ours(), MODELS[name].theirs()
    note = ""
    ours.fit(X, y)
    if isinstance(ours, ferrofit.LogisticRegression):
        # The fair peer has the loosest tolerance that comes within 1e-6 of our objective.
        for tol in (1e-4, 1e-5, 1e-6, 1e-8):
            gap = objective(theirs.set_params(tol=tol, max_iter=2000).fit(X, y), X, y)
            if (gap := gap / objective(ours, X, y) - 1) <= 1e-6:
                break
        note = f"peer's gap {gap:.0e}"
    cells = []
    for method, arguments in (
        ("fit", (X, y)),
        ("predict", (X[:100_000],)),
    ):
        times = []
        for model in (ours, theirs):
            time.sleep(0.15)
            times.append(median_seconds(functools.partial(getattr(model, method), *arguments)))
        cells.append(f"{method} {duration(times[0]):>9} {times[1] / times[0]:6.1f}x")
    print(f"{name:19}{label:36}", *cells, note, sep="  ", flush=True)


def growth() -> None:
    for make in (ferrofit.GaussianNB, ferrofit.KernelNB, ferrofit.LogisticRegression):
        fits = [functools.partial(make().fit, *make_data(rows, 20, 2)) for rows in (10**6, 10**7)]
        small, large = (peak_bytes(fit) for fit in fits)
        # The sizes take turns, so that a change in the machine's speed reaches both.
        times = np.median([[median_seconds(fit, 1) for fit in fits] for _ in range(5)], axis=0)
        print(
            f"{make.__name__} at ten times the rows: "
            f"{times[1] / times[0]:.1f}x time, {large / small:.1f}x memory"
        )


def main() -> None:
    warnings.simplefilter("ignore")
    for name, model in MODELS.items():
        if name not in (sys.argv[1:] or MODELS):
            continue
        for shape in (shape for shape in SHAPES if model.takes(*shape)):
            race(name, *make_data(*shape), "{:,} x {:,}, {} classes".format(*shape))
        for form, convert in FORMS.items():
            if name != "GaussianNB" or "sparse" not in form:
                with threadpool_limits(1 if form == "1 thread" else None):
                    race(name, *convert(*make_data(*model.form_shape)), form)
    if sys.argv[1:] in ([], ["growth"]):
        growth()


if __name__ == "__main__":
    main()
