"""Decides whether two sets of predictions count as the same."""

from itertools import combinations
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ferrofit._parity.contests import Contest
from ferrofit._parity.referees import Ruling

Verdict: TypeAlias = Literal["agree", "reference failed", "disagree"]


def verdict_from(
    ruling: Ruling,
    values: NDArray[Any],
    classes: NDArray[Any],
    codes: NDArray[Any],
    contest: Contest,
) -> Verdict:
    """A better fit is not enough: ferrofit's predictions must also follow from it."""
    if ruling.values is None:
        return "disagree"
    known, support = np.unique(codes), ruling.values
    if support.ndim == 1:
        support = np.column_stack([-support, support])
    elif contest.is_pairwise:
        firsts, seconds = np.transpose(list(combinations(range(len(known)), 2)))
        winners = np.where(support > 0, firsts, seconds)
        support = np.array([np.bincount(row, minlength=len(known)) for row in winners], dtype=float)
    if is_apart(values, classes, ruling.values, known[support.argmax(axis=1)], contest).any():
        return "disagree"
    return "agree" if ruling.is_reference_right_too else "reference failed"


def is_apart(
    values: NDArray[Any],
    classes: NDArray[Any],
    right_values: NDArray[Any],
    right_classes: NDArray[Any],
    contest: Contest,
) -> NDArray[np.bool_]:
    """The rows whose values differ, or whose classes differ without a tie."""
    is_close = (np.abs(values - right_values) <= contest.tolerance).reshape(len(values), -1)
    is_tied = _margins(right_values, contest) <= 2 * contest.tolerance
    return np.asarray(~is_close.all(axis=1) | ((classes != right_classes) & ~is_tied))


def _margins(values: NDArray[Any], contest: Contest) -> NDArray[Any]:
    """How far each row is from a tie."""
    if contest.is_pairwise or values.ndim == 1:
        return np.asarray(np.abs(values).reshape(len(values), -1).min(axis=1))
    ranked = np.sort(values, axis=1)
    return np.asarray(ranked[:, -1] - ranked[:, -2])
