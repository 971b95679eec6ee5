"""Runs one contest: both sides on the same rows, timed, scored and compared."""

import re
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics

from ferrofit._parity.centring import FAR, centred, offsets, too_far
from ferrofit._parity.contests import Contest, Shape
from ferrofit._parity.referees import Dispute
from ferrofit._parity.verdicts import Verdict, is_apart, verdict_from
from ferrofit._parity.wording import listed


class ContestError(Exception):
    """A side gave no answer, so there is no verdict."""


@dataclass(frozen=True)
class Split:
    features: pd.DataFrame
    #: The columns for the models that take only complete numbers.
    plain: list[str]
    #: Each row's position among the sorted classes.
    codes: NDArray[Any]
    train: NDArray[np.intp]
    test: NDArray[np.intp]
    n_classes: int
    #: The position of the positive class, if there are two.
    positive: int | None
    #: The features that have a date, as times, for the models that read a calendar.
    dated: dict[str, "pd.Series[Any]"] = field(default_factory=dict)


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
    #: False only if the verdict is "disagree".
    agrees: bool
    verdict: Verdict
    #: Each side's, if they settled a difference.
    objectives: dict[str, float] | None
    notes: list[str]


def compare(name: str, contest: Contest, split: Split, report: Callable[[str], None]) -> Result:
    columns = list(split.features.columns) if contest.takes_text_and_gaps else split.plain
    cells, notes = split.features[columns], list[str]()
    if contest.reads_calendars:
        cells = pd.DataFrame({**cells, **split.dated})
    train, test = _choose_rows(contest, split, cells, notes)
    if contest.is_one_class:
        split, train = _commonest_class(split, train)
    cells, far = _centre(contest, cells, train, notes)
    if contest.is_one_class:
        notes.append("Both sides learn the commonest class alone, which counts as positive.")

    def inputs(cells: pd.DataFrame) -> list[Any]:
        parts = [cells.iloc[train], cells.iloc[test]]
        return parts if contest.takes_text_and_gaps else list(map(np.ascontiguousarray, parts))

    def run(side: str, model: Any, X_train: Any, X_test: Any) -> tuple[Side, Any, Any]:
        report(f"{contest.title}: {side}")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            # These speak to whoever wrote the call, and say nothing about the data.
            for category in (DeprecationWarning, FutureWarning, PendingDeprecationWarning):
                warnings.simplefilter("ignore", category)
            try:
                fit_seconds, _ = _timed(lambda: model.fit(X_train, split.codes[train]))
                predict_seconds, predicted = _timed(lambda: model.predict(X_test))
                values = getattr(model, contest.method)(X_test)
            except Exception as error:
                cause = _with_names(str(error), columns)
                if side == "ferrofit" and isinstance(error, ValueError):
                    raise ValueError(f"{contest.title}: {cause}") from None
                raise ContestError(
                    f"{contest.title}: {side} raised {type(error).__name__}: {cause}"
                ) from None
        messages = dict.fromkeys(_with_names(str(warning.message), columns) for warning in caught)
        notes.extend(f"{side} warned: {message}" for message in list(messages)[:2])
        predicted = predicted.clip(0) if contest.is_one_class else predicted
        confusion, scores = _score(split.codes[test], predicted, split)
        return Side(fit_seconds, predict_seconds, confusion, scores), predicted, values

    our_inputs, their_inputs = inputs(cells), inputs(centred(cells, far))
    model, reference = (
        contest.ours(),
        contest.reference(Shape(len(train), len(columns), split.n_classes)),
    )
    if contest.shared:
        for side in (model, reference):
            side.set_params(**contest.shared(cells.to_numpy(), split.codes[train]))
    if contest.pinned and len(far):
        reference.set_params(**contest.pinned(our_inputs[0]))
    ours, our_classes, our_values = run("ferrofit", model, *our_inputs)
    theirs, their_classes, their_values = run(contest.reference_name, reference, *their_inputs)

    differs = our_classes != their_classes
    is_disputed = is_apart(our_values, our_classes, their_values, their_classes, contest)
    if n_ties := np.sum(differs & ~is_disputed):
        notes.append(f"{n_ties} differing prediction(s) are ties within the tolerance.")
    verdict: Verdict = "disagree" if is_disputed.any() else "agree"
    objectives = None
    if verdict == "disagree" and contest.referee:
        (X_train, X_test), codes = their_inputs, split.codes[train]
        moved = far.reindex(columns, fill_value=0.0).to_numpy()
        with np.errstate(all="ignore"):
            ruling = contest.referee(
                Dispute(model, reference, X_train, X_test[is_disputed], moved, codes)
            )
        notes.append(ruling.reason)
        objectives = ruling.objectives
        verdict = verdict_from(
            ruling, our_values[is_disputed], our_classes[is_disputed], codes, contest
        )
    if verdict == "disagree" and not np.isfinite(their_values).all():
        raise ContestError(
            f"{contest.title}: {contest.reference_name} gave values that are not finite. Look for "
            "huge cells."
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
        largest_difference=float(np.nan_to_num(np.abs(our_values - their_values), nan=1.0).max()),
        tolerance=contest.tolerance,
        agrees=verdict != "disagree",
        verdict=verdict,
        objectives=objectives,
        notes=notes,
    )


def _commonest_class(split: Split, train: NDArray[np.intp]) -> tuple[Split, NDArray[np.intp]]:
    """The split as that class against the rest, and the class's training rows."""
    is_usual = split.codes == np.bincount(split.codes[train]).argmax()
    return replace(split, codes=1 * is_usual, n_classes=2, positive=1), train[is_usual[train]]


def _centre(
    contest: Contest, cells: pd.DataFrame, train: NDArray[np.intp], notes: list[str]
) -> tuple[pd.DataFrame, "pd.Series[Any]"]:
    """The cells for ferrofit, and the offsets to take from them for the reference."""
    if contest.need:
        return cells, pd.Series(dtype=float)
    if len(hopeless := too_far(cells.iloc[train], contest.tolerance)):
        cells = centred(cells, hopeless)
        notes.append(
            f"Both sides get {listed(list(hopeless.index))} centred: so far from zero, a float "
            "cannot hold a mean or an intercept to the tolerance."
        )
    if len(far := offsets(cells.iloc[train], FAR)):
        notes.append(
            f"The reference gets {listed(list(far.index))} centred. That is the same problem, and "
            "spares it digits."
        )
    return cells, far


def _with_names(message: str, columns: list[str]) -> str:
    """One line, with names for column numbers. Arrays are timed, because frames cost more."""

    def named(numbers: re.Match[str]) -> str:
        return ", ".join(repr(columns[int(number)]) for number in numbers[0].split(", "))

    return re.sub(
        r"(?<=variance of column )\d+(, \d+)*|(?<=column )\d+(?= holds)",
        named,
        " ".join(message.split()),
    )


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
