"""Runs one contest: both sides on the same rows, timed, scored and compared."""

import re
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics

from ferrofit._parity.contests import Contest, Shape

#: A column emptier than this would cost more rows than it is worth.
_MOST_GAPS = 0.3


@dataclass(frozen=True)
class Split:
    features: pd.DataFrame
    #: Each row's position among the sorted classes.
    codes: NDArray[Any]
    train: NDArray[np.intp]
    test: NDArray[np.intp]
    n_classes: int
    #: The position of the positive class, if there are two.
    positive: int | None


@dataclass(frozen=True)
class Side:
    fit_seconds: float
    predict_seconds: float
    #: Rows are the true classes, and columns the predicted ones.
    confusion: list[list[int]]
    scores: dict[str, float]


@dataclass(frozen=True)
class Result:
    model: str
    title: str
    reference_name: str
    columns: list[str]
    train_rows: int
    test_rows: int
    ferrofit: Side
    reference: Side
    fit_speedup: float
    predict_speedup: float
    differing_predictions: int
    compared: str
    largest_difference: float
    tolerance: float
    agrees: bool
    notes: list[str]


def plain_columns(features: pd.DataFrame) -> list[str]:
    """The columns for models whose references take neither text nor gaps."""
    numbers = features.select_dtypes("float")
    return list(numbers.columns[numbers.isna().mean() <= _MOST_GAPS])


def compare(name: str, contest: Contest, split: Split, report: Callable[[str], None]) -> Result:
    columns = (
        list(split.features.columns)
        if contest.takes_text_and_gaps
        else plain_columns(split.features)
    )
    cells, notes = split.features[columns], list[str]()
    train, test = _choose_rows(contest, split, cells, notes)
    X_train, X_test = (
        cells.iloc[rows] if contest.takes_text_and_gaps else np.ascontiguousarray(cells.iloc[rows])
        for rows in (train, test)
    )

    def run(side: str, model: Any) -> tuple[Side, NDArray[Any], NDArray[Any]]:
        report(f"{contest.title}: {side}")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fit_seconds, _ = _timed(lambda: model.fit(X_train, split.codes[train]))
            predict_seconds, predicted = _timed(lambda: model.predict(X_test))
            values = getattr(model, contest.method)(X_test)
        messages = dict.fromkeys(_with_names(str(warning.message), columns) for warning in caught)
        notes.extend(f"{side} warned: {message}" for message in list(messages)[:2])
        confusion, scores = _score(split.codes[test], predicted, split)
        return Side(fit_seconds, predict_seconds, confusion, scores), predicted, values

    shape = Shape(len(train), len(columns), split.n_classes)
    ours, our_classes, our_values = run("ferrofit", contest.ours())
    theirs, their_classes, their_values = run(contest.reference_name, contest.reference(shape))
    differs = our_classes != their_classes
    largest = float(np.nan_to_num(np.abs(our_values - their_values), nan=1.0).max())
    is_tied = _margins(their_values, contest) <= 2 * contest.tolerance
    if np.any(differs & is_tied):
        notes.append(
            f"{np.sum(differs & is_tied)} differing prediction(s) are ties within the tolerance."
        )
    return Result(
        model=name,
        title=contest.title,
        reference_name=contest.reference_name,
        columns=columns,
        train_rows=len(train),
        test_rows=len(test),
        ferrofit=ours,
        reference=theirs,
        fit_speedup=theirs.fit_seconds / ours.fit_seconds,
        predict_speedup=theirs.predict_seconds / ours.predict_seconds,
        differing_predictions=int(differs.sum()),
        compared="probability" if contest.method == "predict_proba" else "decision value",
        largest_difference=largest,
        tolerance=contest.tolerance,
        agrees=largest <= contest.tolerance and not np.any(differs & ~is_tied),
        notes=notes,
    )


def _with_names(message: str, columns: list[str]) -> str:
    """One line, with names for column numbers. Arrays are timed, because frames cost more."""

    def named(numbers: re.Match[str]) -> str:
        return ", ".join(repr(columns[int(number)]) for number in numbers[0].split(", "))

    return re.sub(r"(?<=variance of column )\d+(, \d+)*", named, " ".join(message.split()))


def _choose_rows(
    contest: Contest, split: Split, cells: pd.DataFrame, notes: list[str]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    is_usable = cells.notna().all(axis=1).to_numpy() | contest.takes_text_and_gaps
    train, test = (rows[is_usable[rows]] for rows in (split.train, split.test))
    if len(np.unique(split.codes[train])) < 2 or len(test) == 0:
        raise ValueError(
            f"Too few rows without gaps remain for {contest.title}. Leave out the emptiest "
            "columns with --ignore, or pass --models mixed."
        )
    limits = contest.row_limits(Shape(len(train), cells.shape[1], split.n_classes))
    # The split is shuffled, so its first rows are a random sample.
    few_train, few_test = (
        rows[: int(min(len(rows), max(limit, 100)))]
        for rows, limit in zip((train, test), limits, strict=True)
    )
    if len(few_train) + len(few_test) < len(train) + len(test):
        notes.append(
            f"Both sides use a sample, {len(few_train):,} of {len(train):,} training rows and "
            f"{len(few_test):,} of {len(test):,} test rows, because the reference would be slow."
        )
    return few_train, few_test


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The median of several calls after a warm-up. A call that takes seconds is its own warm-up."""
    times: list[float] = []
    while not times or (len(times) < 16 and sum(times) < (0.3 if len(times) > 1 else 2.0)):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times), result


def _margins(values: NDArray[Any], contest: Contest) -> NDArray[Any]:
    """How far each row is from a tie."""
    if contest.method == "decision_function":
        return np.asarray(np.abs(values).reshape(len(values), -1).min(axis=1))
    ranked = np.sort(values, axis=1)
    return np.asarray(ranked[:, -1] - ranked[:, -2])


def _score(
    truth: NDArray[Any], predicted: NDArray[Any], split: Split
) -> tuple[list[list[int]], dict[str, float]]:
    confusion = metrics.confusion_matrix(truth, predicted, labels=range(split.n_classes))
    judged = range(split.n_classes) if split.positive is None else [split.positive]
    (tn, fp), (fn, tp) = metrics.multilabel_confusion_matrix(truth, predicted, labels=judged).sum(0)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, predicted, labels=judged, average="macro", zero_division=0.0
    )
    accuracy = float(np.mean(truth == predicted))
    counts = {"tp": int(tp), "tn": int(tn), "fp": int(fp), "fn": int(fn)}
    rates = {"accuracy": accuracy, "error": 1 - accuracy, "precision": precision, "recall": recall}
    return confusion.tolist(), {**counts, **rates, "f1": f1}
