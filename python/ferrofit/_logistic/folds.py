"""The folds of a cross-validation, and which of them can be trusted."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from ferrofit._parameters import Rule
from ferrofit._targets import TrainingSet
from ferrofit._validation import Floats, as_indices
from ferrofit._warn import warn

SPLITTER = Rule(
    "a splitter or an iterable of splits",
    lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
)


class Fold(NamedTuple):
    train: NDArray[np.uintp]
    test: NDArray[np.uintp]


def make_folds(
    cv: Any, X: Any, classes: NDArray[Any], codes: NDArray[Any], params: dict[str, Any]
) -> list[Fold]:
    # The default splitter only tells classes apart, which is quickest by their numbers.
    y = codes if cv is None or isinstance(cv, int) else classes[codes]
    splits, everything = (
        check_cv(cv, codes, classifier=True).split(X, y, **params),
        np.arange(len(y)),
    )
    folds = [Fold(*(as_indices(everything[rows]) for rows in split)) for split in splits]
    if not folds:
        raise ValueError("cv yields no splits; if it is a generator, make it a list.")
    return folds


def warn_of_absent_classes(folds: list[Fold], data: TrainingSet, classes: NDArray[Any]) -> None:
    counted = np.ones(len(data.codes), dtype=bool) if data.weights is None else data.weights > 0
    exists, absent = data.class_totals() > 0, np.zeros(len(classes), dtype=bool)
    for train, _ in folds:
        absent |= exists & (np.bincount(data.codes[train], counted[train], len(classes)) == 0)
    if absent.any():
        warn(
            f"The training rows of a fold lack the class(es) {classes[absent].tolist()}, to which "
            "that fold's models give almost no probability. This distorts the scores, and with "
            "refit=False the model. Use stratified folds, such as cv=StratifiedKFold(), "
            "or merge or drop a class of one row."
        )


def deciding_scores(
    scores: Floats, log_scores: Floats, is_weighted: NDArray[np.bool_]
) -> tuple[Floats, NDArray[np.bool_]]:
    """The scores to choose by, and the folds that get a say.

    A fold that tests no weight scores every setting alike, and one that scores NaN compares none.
    """
    voters = is_weighted if is_weighted.any() else ~is_weighted
    is_defined = np.asarray(~np.isnan(scores).any(axis=(1, 2)))
    if is_defined[voters].all():
        return scores, voters
    can_vote = (voters & is_defined).any()
    warn(
        f"The scoring is NaN on {np.sum(voters & ~is_defined)} of {len(scores)} folds, so "
        f"{'the others choose' if can_vote else 'the log loss chooses'} the penalty. Use fewer or "
        "stratified folds, so that each tests every class, or another scoring."
    )
    return (scores, voters & is_defined) if can_vote else (log_scores, voters)
