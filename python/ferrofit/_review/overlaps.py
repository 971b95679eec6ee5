"""What related columns add to each other's intervals.

Where two columns go together, an error in one can hide the opposite error in the other. So the
errors of a few groups of each column are solved for jointly, as in a regression.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from ferrofit._validation import Floats

#: The other columns' errors have a prior, or a small table could bound nothing. These are its
#: standard deviations: as a share of the column's effect, and for each group alone.
_SCALE_ERROR, _GROUP_ERROR = 0.5, 0.5


class Groups(NamedTuple):
    """A term, cut into a few groups. All but the shares are shaped (groups, events)."""

    shares: Floats
    log_odds: Floats
    #: As they appear if the other terms are taken to be right.
    errors: Floats
    variances: Floats


class Joint(NamedTuple):
    """What to add to a column's `Groups` because the other columns may be wrong too."""

    #: Shaped (groups, events).
    shifts: Floats
    #: Shaped (events, groups, groups).
    covariances: Floats


def solve_jointly(
    columns: list[Groups], numbers: list[NDArray[np.intp]], overlaps: Floats
) -> list[Joint]:
    """`numbers` says where each column's groups are in the upper triangle of `overlaps`."""
    order = np.concatenate(numbers)
    overlaps = (overlaps + np.triu(overlaps, 1).T)[np.ix_(order, order)]
    roots = np.sqrt(overlaps.diagonal()).clip(1e-100)
    cosines = overlaps / roots / roots[:, np.newaxis]
    np.fill_diagonal(cosines, 1)
    by_event = [
        _solve(
            [Groups(shares, *(own[:, event] for own in rest)) for shares, *rest in columns], cosines
        )
        for event in range(columns[0].errors.shape[1])
    ]
    return [
        Joint(
            np.transpose([own.shifts for own in found]),
            np.array([own.covariances for own in found]),
        )
        for found in zip(*by_event, strict=True)
    ]


def _solve(columns: list[Groups], cosines: Floats) -> list[Joint]:
    """For one event. Each column's answer has a prior on the errors of all but itself."""
    precisions = 1 / np.concatenate([own.variances for own in columns]).clip(1e-12)
    priors = [np.linalg.inv(_prior(own)) for own in columns]
    information = cosines * np.sqrt(np.outer(precisions, precisions))
    covariance = np.linalg.inv(information + block_diag(*priors))
    means = covariance @ (precisions * np.concatenate([own.errors for own in columns]))
    found, start = [], 0
    for column, prior in zip(columns, priors, strict=True):
        own = slice(start, start := start + len(prior))
        precision = np.linalg.inv(covariance[own, own])
        without_prior = np.linalg.inv(precision - prior)
        shifts = without_prior @ precision @ means[own] - column.errors
        found.append(Joint(shifts, without_prior - np.diag(column.variances)))
    return found


def _prior(column: Groups) -> Floats:
    effect = _SCALE_ERROR * (column.log_odds - column.shares @ column.log_odds)
    return np.asarray(np.outer(effect, effect) + _GROUP_ERROR**2 * np.eye(len(effect)))
