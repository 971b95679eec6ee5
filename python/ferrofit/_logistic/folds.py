"""Which folds of a logistic search can be trusted, and the setting that they choose."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._searching import Fold
from ferrofit._targets import TrainingSet
from ferrofit._validation import Floats
from ferrofit._warn import warn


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


def choose(
    scores: Floats, Cs: Floats, selection: str, *, is_pooled: bool
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each fold's choice of C and of ratio, from `scores` by fold, ratio and C.

    Ties go to the first C, and then to the first ratio.
    """
    is_pooled |= selection != "best"
    deciding = np.broadcast_to(scores.sum(axis=0), scores.shape) if is_pooled else scores
    best = deciding.transpose(0, 2, 1).reshape(len(scores), -1).argmax(axis=1)
    cs, ratios = np.unravel_index(best, scores.shape[:0:-1])
    if selection == "one_standard_error":
        cs = np.full_like(cs, _strongest_near(scores[:, ratios[0]], cs[0], Cs))
    return cs, ratios


def _strongest_near(scores: Floats, best: int, Cs: Floats) -> int:
    """The least C whose mean score is within one standard error of that of the `best`."""
    if len(scores) < 2:
        raise ValueError(
            "selection='one_standard_error' needs the scores of at least two folds, to tell how "
            "much they vary. Use more folds, or selection='best'."
        )
    if not np.isfinite(scores[:, best]).all():
        return best
    means, error = scores.mean(axis=0), scores[:, best].std(ddof=1) / len(scores) ** 0.5
    near = np.flatnonzero(means >= means[best] - error)
    return int(near[Cs[near].argmin()])
