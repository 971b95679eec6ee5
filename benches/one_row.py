"""Times the prediction of one row in each form that a service may have it in.

ferroml, and onnxruntime with skl2onnx, are timed too if they are installed.
"""

import timeit
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import ferrofit
import numpy as np
import pandas as pd
import polars as pl
import workloads
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from timing import best_times

Call = Callable[[], Any]
Calls = Iterator[tuple[str, Call]]


def microseconds(calls: list[Call]) -> dict[Call, float]:
    """The best time of each call, from batches, because one call is too short for the clock."""
    sizes = [max(1, int(2e-3 / best)) for best in best_times(calls, seconds=0)]
    batches = [partial(timeit.Timer(call).timeit, n) for call, n in zip(calls, sizes, strict=True)]
    return dict(zip(calls, 1e6 * np.divide(best_times(batches, seconds=15), sizes), strict=True))


def numeric(model: Any, frame: pd.DataFrame, y: Any) -> Calls:
    X, row = np.ascontiguousarray(frame), frame.iloc[:1]
    plain, named = clone(model).fit(X, y), clone(model).fit(frame, y)
    yield "array", partial(plain.predict, X[:1])
    yield "list", partial(plain.predict, X[:1].tolist())
    yield "pandas", partial(named.predict, row)
    yield "polars", partial(named.predict, pl.DataFrame(row.to_dict("list")))
    if plain.__sklearn_tags__().input_tags.sparse:
        yield "sparse", partial(plain.predict, sparse.csr_array(X[:1]))


def peers(frame: pd.DataFrame, y: Any) -> Calls:
    X = np.ascontiguousarray(frame)
    yield "the pandas row's own `to_numpy()`", frame.iloc[:1].to_numpy
    with suppress(ImportError):
        from ferroml import linear, naive_bayes

        for model in (naive_bayes.GaussianNB(), linear.LogisticRegression()):
            model.fit(X, y.astype(float))
            yield f"ferroml's `{type(model).__name__}`", partial(model.predict, X[:1])
    with suppress(ImportError):
        from onnxruntime import InferenceSession
        from skl2onnx import to_onnx

        row = X[:1].astype(np.float32)
        with warnings.catch_warnings(action="ignore"):
            graph = to_onnx(svm.SVC().fit(X, y), row).SerializeToString()
        yield (
            "onnxruntime with scikit-learn's `SVC`",
            partial(InferenceSession(graph).run, None, {"X": row}),
        )


def mixed(model: Any, categories: int) -> Calls:
    """Seven columns of numbers and six of text."""
    rng = np.random.default_rng(0)
    numbers = {f"number {i}": rng.normal(size=5000) for i in range(7)}
    text = {f"text {i}": [f"v{n}" for n in rng.integers(categories, size=5000)] for i in range(6)}
    frame = pd.DataFrame(numbers | text)
    model.fit(frame, frame["number 0"] + rng.normal(size=5000) > 0)
    row = frame.iloc[:1]
    yield "pandas", partial(model.predict, row)
    yield "polars", partial(model.predict, pl.DataFrame(row.to_dict("list")))
    yield "dict", partial(model.predict, row.to_dict("records"))


def table(scratch: Path) -> str:
    X, y, _ = workloads.load("banana", scratch)
    # As `read_csv` makes it, with a block for each column.
    frame = pd.concat([pd.Series(column, name=f"x{i}") for i, column in enumerate(X.T)], axis=1)
    names = ("GaussianNB", "LogisticRegression", "SVC", "KernelNB", "WeightedNB")
    rows = {f"`{name}`": dict(numeric(getattr(ferrofit, name)(), frame, y)) for name in names}
    for kind in (ferrofit.MixedNB, ferrofit.WeightedNB):
        for count in (4, 2000):
            rows[f"`{kind.__name__}`, mixed, {count:,} categories"] = dict(mixed(kind(), count))
    others = dict(peers(frame, y))
    times = microseconds([call for calls in (*rows.values(), others) for call in calls.values()])
    forms = ["array", "list", "pandas", "polars", "sparse", "dict"]
    lines = [f"| model | {' | '.join(forms)} |", "|---|" + "--:|" * len(forms)]
    for title, calls in rows.items():
        cells = (f"{times[calls[form]]:.1f}" if form in calls else "" for form in forms)
        lines.append(f"| {title} | {' | '.join(cells)} |")
    comparison = "; ".join(f"{name}, {times[call]:.1f}" for name, call in others.items())
    return "\n".join([*lines, "", f"For comparison: {comparison}."])
