"""How far the true effect may be from the model's, over some of a term's levels.

The model's effects are smoothed and shrunk, so their own noise understates their error. Instead,
the training rows at those levels are asked directly: their counts of each class, against the counts
that the model expects, bound the error whatever its cause. The interval is then widened, if need
be, to hold the model's value.

A constant can move between terms, so errors are measured from their mean over the rows. For a pair,
they are measured from what its two columns could say alone.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaincinv, ndtri

from ferrofit._parameters import FRACTION, Rule
from ferrofit._review.overlaps import Groups, Joint, solve_jointly
from ferrofit._review.terms import Events, Pair, Reading, Term, Terms
from ferrofit._validation import Floats

ALPHA = Rule("a float in the range (0, 1)", lambda value: FRACTION.accepts(value) and 0 < value < 1)
#: Jeffreys' prior adds this to each count.
_PRIOR_COUNT = 0.5
#: Up to so many rows, the bounds are Clopper and Pearson's. With more, they tend to Jeffreys'.
_HANDFUL = 3
#: Added to the variance of a count, so that rows whose classes are all certain give a finite bound.
_LEAST_VARIANCE = 0.1
#: Errors within the other columns' groups go unseen, and they too weaken a strong effect. So the
#: shift that those columns call for may truly be up to so many times as large.
_SHIFT_DOUBT = 2.0
#: A bound this far from the effect is as good as none.
_FARTHEST = 10.0
#: A band's kernel works on the normal scores of the ranks. It is about half as wide as the model's,
#: so that it shows what that one smooths away, and so many rows beyond each end draw its tails in.
_BANDWIDTH, _TAIL_ROWS = 0.5, 10
_TINY = 1e-100


class Counts(NamedTuple):
    """Poisson counts that say as much as some sets of rows do. Each is shaped (sets, classes)."""

    observed: Floats
    expected: Floats
    #: How fast the log of an expected count follows its class's logit. It is 1 for like rows.
    slopes: Floats
    #: The number of observations, shaped (sets, 1).
    size: Floats

    @classmethod
    def of(cls, tallies: Floats, windows: Any) -> "Counts":
        """Each of the `windows` has a weight for each level of the `tallies`."""
        observed, expected, variances = np.split(windows @ tallies[:, :-1], 3, axis=1)
        total = observed.sum(axis=1, keepdims=True) + _TINY
        unit = (windows.power(2) @ tallies[:, -1:] + _TINY**0.5) / total
        if_alike = expected * (expected @ (1 - np.eye(expected.shape[1]))) / total
        slopes = (variances + _LEAST_VARIANCE * unit) / (if_alike + _LEAST_VARIANCE * unit)
        scales = slopes * unit
        return cls(observed / scales, expected / scales + _TINY, slopes, total / unit)

    def errors(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """The errors of the log odds by one Newton step, and their variances."""
        information = self.slopes**2 * self.expected + _PRIOR_COUNT
        steps = self.slopes * (self.observed - self.expected) / information
        return steps @ contrasts, (1 / information) @ contrasts**2

    def bounds(self, contrasts: Floats, tail: float) -> tuple[Floats, Floats, Floats]:
        """The median errors of the log odds, and the squared distances to their two bounds.

        The classes' bounds are combined as by Zou and Donner (2008).
        """
        shapes = self.observed + _PRIOR_COUNT
        caution = _PRIOR_COUNT * np.minimum(1, _HANDFUL / self.size)
        low, middle, high = (
            np.log(gammaincinv((shapes + side * caution).clip(0.1), share) / expected) / self.slopes
            for side, share, expected in (
                # A class that has no rows here may be rarer than any model expects.
                (-1, tail, np.maximum(self.expected, _PRIOR_COUNT - self.observed)),
                (0, 0.5, self.expected),
                (1, 1 - tail, self.expected),
            )
        )
        below, above = (middle - low) ** 2, (high - middle) ** 2
        rising, falling = contrasts.clip(0) ** 2, contrasts.clip(None, 0) ** 2
        return (
            middle @ contrasts,
            below @ rising + above @ falling,
            above @ rising + below @ falling,
        )


class Intervals:
    """The intervals of one model's terms. They are NaN if its release kept no tallies."""

    def __init__(self, model: Any, terms: Terms, events: Events, alpha: float) -> None:
        self._contrasts, self._tail = events.contrasts, alpha / 2
        self._tallies = np.asarray(model._tallies, dtype=np.float64)
        self._group_numbers = np.asarray(model._groups)
        self._joints: dict[Term, Joint] = {}
        if not len(self._tallies):
            return
        self._first = terms.readings[0]
        overlaps = np.asarray(model._overlaps, dtype=np.float64)
        joined = [own for own in terms.readings if self._numbers(own)[0] < len(overlaps)]
        groups = [self._groups(own, self._members(own)) for own in joined]
        numbers = [self._numbers(own) for own in joined]
        self._joints = dict(zip(joined, solve_jointly(groups, numbers, overlaps), strict=True))

    def of_intercept(self) -> Floats:
        """The distances to the bounds of the classes' shares, as for `of_column`."""
        if not len(self._tallies):
            return np.full((2, 1, self._contrasts.shape[1]), np.nan)
        counts = Counts.of(self._tallies[self._first.cells], _windows_of([self._first.shares > 0]))
        alike = counts.observed * counts.slopes + _TINY
        counts = Counts(alike, alike, np.ones_like(alike), counts.size)
        _, below, above = counts.bounds(self._contrasts, self._tail)
        return np.array([-np.sqrt(below), np.sqrt(above)]).clip(-_FARTHEST, _FARTHEST)

    def of_column(self, reading: Reading, windows: Any) -> Floats:
        """What to add to the log odds for their bounds, shaped (2, windows, events).

        Each of the sparse `windows` has a weight for each level.
        """
        if not len(self._tallies):
            return np.full((2, windows.shape[0], self._contrasts.shape[1]), np.nan)
        members = self._members(reading)
        return self._distances(reading, windows, members, np.ones((members.shape[0], 1)))

    def band(self, reading: Reading) -> Floats:
        """As `of_column`, at each level. A knot's window takes in its neighbours."""
        count, weights = len(reading.knots), sparse.eye(len(reading.shares), format="csr")
        if reading.categories is None and count and len(self._tallies):
            shares = reading.shares[:count]
            counts = Counts.of(self._tallies[reading.cells][:count], _windows_of([shares > 0]))
            size = counts.size.item()
            ranks = size * (shares.cumsum() - shares / 2) / shares.sum()
            places = ndtri((ranks + _TAIL_ROWS) / (size + 2 * _TAIL_ROWS)) * size**0.2 / _BANDWIDTH
            kernel = np.exp(-0.5 * np.subtract.outer(places, places).clip(-12, 12) ** 2)
            weights = sparse.block_diag([kernel, weights[count:, count:]])
        return self.of_column(reading, sparse.csr_array(weights))

    def of_pair(self, pair: Pair, windows: Any) -> Floats:
        """Likewise, for `windows` that cut the pair's grid into rectangles."""
        if not len(self._tallies):
            return np.full((2, windows.shape[0], self._contrasts.shape[1]), np.nan)
        corners = np.unravel_index(windows.indices[windows.indptr[:-1]], pair.shape)
        margins = np.hstack([np.equal.outer(side, np.unique(side)) for side in corners])
        return self._distances(pair, windows, windows, margins)

    def _numbers(self, reading: Reading) -> NDArray[np.intp]:
        return np.unique(self._group_numbers[reading.cells]).astype(np.intp)

    def _members(self, reading: Reading) -> Any:
        own = self._group_numbers[reading.cells]
        return _windows_of(np.equal.outer(self._numbers(reading), own))

    def _groups(self, term: Term, members: Any) -> Groups:
        shares = members @ term.shares
        sums = members @ (term.shares[:, np.newaxis] * term.logits) @ self._contrasts
        errors = Counts.of(self._tallies[term.cells], members).errors(self._contrasts)
        return Groups(shares, sums / (shares[:, np.newaxis] + _TINY), *errors)

    def _distances(self, term: Term, windows: Any, members: Any, shared: Any) -> Floats:
        """The `members` of some groups cover the term. What is `shared` is no error of its own."""
        tallies, groups = self._tallies[term.cells], self._groups(term, members)
        counts = Counts.of(tallies, windows)
        middle, below, above = counts.bounds(self._contrasts, self._tail)
        errors, variances = counts.errors(self._contrasts)

        # What part of each window's information each group has, and each group's say in its centre.
        curvatures = np.split(tallies[:, :-1], 3, axis=1)[2].sum(axis=1) + _TINY
        parts = (windows.multiply(curvatures) @ members.T).toarray()
        parts /= parts.sum(axis=1, keepdims=True) + _TINY**2
        roots = np.sqrt(groups.shares)
        says = parts @ shared @ np.linalg.pinv(roots[:, np.newaxis] * shared, 1e-9) * roots
        # A centre follows the window's own error this far, and the rest of it is independent.
        own = ((says * parts) @ groups.variances / (variances + _TINY)).clip(0, 1)
        middle = (1 - own) * middle + own * errors - says @ groups.errors
        others = (says**2 @ groups.variances - own**2 * variances).clip(0)
        least = most = middle
        if joint := self._joints.get(term):
            centred = parts - says
            shifts = centred @ joint.shifts
            ends = middle + shifts, middle + _SHIFT_DOUBT * shifts
            least, most = np.minimum(*ends), np.maximum(*ends)
            others += ((centred @ joint.covariances) * centred).sum(axis=2).T.clip(0)

        others *= ndtri(self._tail) ** 2
        low = least - np.sqrt((1 - own) ** 2 * below + others)
        high = most + np.sqrt((1 - own) ** 2 * above + others)
        distances = np.array([low.clip(-_FARTHEST, 0), high.clip(0, _FARTHEST)])
        # A window that is its own centre has nothing to be compared with.
        is_alone = (says * parts).sum(axis=1) > 1 - 1e-6
        distances[:, is_alone | (windows @ term.shares == 0)] = [[[-np.inf]], [[np.inf]]]
        return distances


def _windows_of(weights: Any) -> Any:
    return sparse.csr_array(np.asarray(weights, dtype=np.float64))


def windows_on(levels: list[NDArray[np.intp]], count: int) -> Any:
    """A window on each list of `levels`, of which there are `count` in all."""
    ends = np.cumsum([0, *map(len, levels)])
    return sparse.csr_array((np.ones(ends[-1]), np.concatenate(levels), ends), (len(levels), count))
