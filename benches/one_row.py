"""Times the prediction of one row in each form that a service may have it in.

ferroml, and onnxruntime with skl2onnx, are timed too if they are installed.
"""

import functools
import timeit
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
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

Timings = Iterator[tuple[str, float]]


def microseconds(call: Callable[..., Any], *arguments: Any) -> float:
    timer = timeit.Timer(functools.partial(call, *arguments))
    number = max(1, int(2e-3 / min(timer.repeat(3, 1))))
    return 1e6 * min(timer.repeat(15, number)) / number


def numeric(model: Any, frame: pd.DataFrame, y: Any) -> Timings:
    X, row = np.ascontiguousarray(frame), frame.iloc[:1]
    plain, named = clone(model).fit(X, y), clone(model).fit(frame, y)
    yield "array", microseconds(plain.predict, X[:1])
    yield "list", microseconds(plain.predict, X[:1].tolist())
    yield "pandas", microseconds(named.predict, row)
    yield "polars", microseconds(named.predict, pl.DataFrame(row.to_dict("list")))
    if plain.__sklearn_tags__().input_tags.sparse:
        yield "sparse", microseconds(plain.predict, sparse.csr_array(X[:1]))


def peers(frame: pd.DataFrame, y: Any) -> Timings:
    X = np.ascontiguousarray(frame)
    yield "the pandas row's own `to_numpy()`", microseconds(frame.iloc[:1].to_numpy)
    with suppress(ImportError):
        from ferroml import linear, naive_bayes

        for model in (naive_bayes.GaussianNB(), linear.LogisticRegression()):
            model.fit(X, y.astype(float))
            yield f"ferroml's `{type(model).__name__}`", microseconds(model.predict, X[:1])
    with suppress(ImportError):
        from onnxruntime import InferenceSession
        from skl2onnx import to_onnx

        row = X[:1].astype(np.float32)
        with warnings.catch_warnings(action="ignore"):
            graph = to_onnx(svm.SVC().fit(X, y), row).SerializeToString()
        yield (
            "onnxruntime with scikit-learn's `SVC`",
            microseconds(InferenceSession(graph).run, None, {"X": row}),
        )


def mixed(model: Any, categories: int) -> Timings:
    """Seven columns of numbers and six of text."""
    rng = np.random.default_rng(0)
    numbers = {f"number {i}": rng.normal(size=5000) for i in range(7)}
    text = {f"text {i}": [f"v{n}" for n in rng.integers(categories, size=5000)] for i in range(6)}
    frame = pd.DataFrame(numbers | text)
    model.fit(frame, frame["number 0"] + rng.normal(size=5000) > 0)
    row = frame.iloc[:1]
    yield "pandas", microseconds(model.predict, row)
    yield "polars", microseconds(model.predict, pl.DataFrame(row.to_dict("list")))
    yield "dict", microseconds(model.predict, row.to_dict("records"))


def table(scratch: Path) -> str:
    X, y, _ = workloads.load("banana", scratch)
    # As `read_csv` makes it, with a block for each column.
    frame = pd.concat([pd.Series(column, name=f"x{i}") for i, column in enumerate(X.T)], axis=1)
    names = ("GaussianNB", "LogisticRegression", "SVC", "KernelNB", "WeightedNB")
    rows = {f"`{name}`": dict(numeric(getattr(ferrofit, name)(), frame, y)) for name in names}
    for kind in (ferrofit.MixedNB, ferrofit.WeightedNB):
        for count in (4, 2000):
            rows[f"`{kind.__name__}`, mixed, {count:,} categories"] = dict(mixed(kind(), count))
    forms = ["array", "list", "pandas", "polars", "sparse", "dict"]
    lines = [f"| model | {' | '.join(forms)} |", "|---|" + "--:|" * len(forms)]
    for title, times in rows.items():
        cells = (f"{times[form]:.1f}" if form in times else "" for form in forms)
        lines.append(f"| {title} | {' | '.join(cells)} |")
    others = "; ".join(f"{name}, {time:.1f}" for name, time in peers(frame, y))
    return "\n".join([*lines, "", f"For comparison: {others}."])
