"""The tables of a `WeightedNB`, which has one for each reading of a column.

The first readings are the columns themselves. Any others are calendar parts of times.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ferrofit._validation import Floats

PARTS = ("value", "hour", "weekday", "month")
_DAY = 86_400
#: From local seconds since 1970 to each part. A step is `(times * x + plus) % modulus // divisor`.
#: The month's find the day of an era, of a century and of a year that starts in March.
STEPS = {
    "hour": [(1, 0, _DAY, 3600)],
    "weekday": [(1, 3 * _DAY, 7 * _DAY, _DAY)],
    "month": [
        (1, 719_468 * _DAY, 146_097 * _DAY, _DAY),
        (4, 3, 146_097, 4),
        (4, 3, 1461, 4),
        (5, 2, 12 * 153, 153),
        (1, 2, 12, 1),
    ],
}
#: A time is taken as no further from 1970 than so many seconds, so that it fits an integer.
FARTHEST = 1e15
#: A level without a knot: its column, and its place among that column's spans and lastly gaps.
Apart: TypeAlias = tuple[int, int]


class Tables(NamedTuple):
    """The model as Rust reads it.

    A reading has a run of levels: its rising knots, those that stand apart, and lastly its gaps.
    """

    intercepts: Floats
    weights: Floats
    is_categorical: NDArray[np.bool_]
    starts: NDArray[np.uintp]
    #: NaN for a level that stands apart, and for the gaps.
    knots: Floats
    shares: Floats
    evidence: Floats
    #: Where each level lies among its reading's bins, or NaN if it has no part in pairs.
    places: Floats
    pairs: NDArray[np.uintp]
    pair_shares: Floats
    pair_evidence: Floats
    #: Each reading's column, and its position in `PARTS`.
    sources: NDArray[np.uintp]
    parts: NDArray[np.uintp]
    #: The lowest and highest cell of each level that stands apart. A special value's are finite,
    #: and the times before and after the training range have an infinite end.
    spans: Floats
    #: Rows of a column, an instant, and how far the column's clocks are ahead of UTC from then on.
    zones: Floats
    #: A row at such a level gets no evidence from the columns beside it, alone or in pairs.
    silences: list[tuple[Apart, list[int]]]

    def levels(self, reading: int) -> slice:
        return slice(*self.starts[reading : reading + 2])

    def ordered(self, reading: int) -> slice:
        """The levels that have a knot."""
        own = self.levels(reading)
        return slice(int(own.start), int(own.start) + int(np.sum(~np.isnan(self.knots[own]))))

    def apart(self, reading: int) -> slice:
        """The levels that have a span."""
        return slice(self.ordered(reading).stop, int(self.starts[reading + 1]) - 1)

    def spans_of(self, reading: int) -> Floats:
        """A cell has the level of the first of these that holds it, if any does."""
        own = self.apart(reading)
        if own.start == own.stop:
            return self.spans[:0]
        first = np.count_nonzero(np.isnan(self.knots[: own.start])) - reading
        return self.spans[first : first + own.stop - own.start]

    def zone(self, column: int) -> tuple[Floats, Floats]:
        """Rising instants, of which the first is minus infinity, and the offset from each on."""
        own = self.zones[self.zones[:, 0] == column]
        return (own[:, 1], own[:, 2]) if len(own) else (np.array([-np.inf]), np.zeros(1))

    def name(self, reading: int, label: Any) -> Any:
        """What to call a reading of the column with this label."""
        return f"{label}: {PARTS[self.parts[reading]]}" if self.parts[reading] else label

    def readings(self, cells: Floats) -> Floats:
        """The columns' cells, and after them their calendar parts."""
        parts = [self._part(own, cells) for own in range(cells.shape[1], len(self.sources))]
        return np.column_stack([cells, *parts]) if parts else cells

    def _part(self, reading: int, cells: Floats) -> Floats:
        column = int(self.sources[reading])
        times, (since, offsets) = cells[:, column], self.zone(column)
        is_gap = np.isnan(times)
        for low, high in self.spans_of(column):
            is_gap |= np.isfinite([low, high]).all() & (low <= times) & (times <= high)
        times = np.where(is_gap, 0.0, times).clip(-FARTHEST, FARTHEST)
        x = (np.floor(times) + offsets[since.searchsorted(times, "right") - 1]).astype(np.int64)
        for factor, plus, modulus, divisor in STEPS[PARTS[self.parts[reading]]]:
            x = (factor * x + plus) % modulus // divisor
        return np.where(is_gap, np.nan, x)

    def level_of(self, reading: int, values: Floats) -> NDArray[np.intp]:
        """Each value's level among all, which for a number is the nearest. It is -1 if none is."""
        own, apart = self.ordered(reading), self.apart(reading)
        knots, found = self.knots[own], np.full(len(values), -1)
        if len(knots):
            nearest = (knots[:-1] / 2 + knots[1:] / 2).searchsorted(values)
            is_known = (knots[nearest] == values) | ~self.is_categorical[reading]
            found[is_known] = own.start + nearest[is_known]
        for level, (low, high) in reversed(list(enumerate(self.spans_of(reading), apart.start))):
            found[(low <= values) & (values <= high)] = level
        found[np.isnan(values)] = apart.stop
        return found

    def column_pairs(self) -> set[tuple[int, int]]:
        """The pairs of different columns whose readings are paired, each with the lower first."""
        return {(a, b) for a, b in np.sort(self.sources[self.pairs]).tolist() if a != b}

    def grids(self, by_cell: Floats) -> list[Floats]:
        """Each pair's part of `by_cell`, with an axis for the bins of each of its readings."""
        bins = np.fmax.reduceat(self.places, self.starts[:-1].astype(np.intp)) + 1
        shapes = bins[self.pairs].astype(np.intp)
        parts = np.split(by_cell, shapes.prod(axis=1).cumsum())[:-1]
        return [
            part.reshape(*shape, *part.shape[1:]) for part, shape in zip(parts, shapes, strict=True)
        ]
