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


def absent_classes(folds: list[Fold], data: TrainingSet) -> NDArray[np.bool_]:
    """For each fold and class, whether only the fold's training rows lack it."""
    counted = np.ones(len(data.codes), dtype=bool) if data.weights is None else data.weights > 0
    counts = [np.bincount(data.codes[train], counted[train], data.n_classes) for train, _ in folds]
    return np.asarray((np.array(counts) == 0) & (data.class_totals() > 0))


def check_absences(
    absent: NDArray[np.bool_], voters: NDArray[np.bool_], classes: Any, *, is_averaged: bool
) -> NDArray[np.bool_]:
    """The `voters` that remain. A fit that rules a class out would spoil a mean of fits."""
    if not absent.any():
        return voters
    cause = f"The training rows of a fold lack the class(es) {classes[absent.any(axis=0)].tolist()}"
    cure = (
        "Use stratified folds, such as cv=StratifiedKFold(), or merge or drop a class of one row."
    )
    voters = voters & ~absent.any(axis=1) if is_averaged else voters
    if not voters.any():
        raise ValueError(f"{cause}, and refit=False has no fit of every class to average. {cure}")
    effect = "that fold is not averaged" if is_averaged else "its log loss leaves them out"
    warn(f"{cause}, so {effect}. {cure}")
    return voters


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
