"""How many rows make one observation in `WeightedNB`'s reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._parity.clumps import Groups
from ferrofit._parity.copies import Integers, Patterns, observations_in, patterns_of
from ferrofit._parity.families import Families
from ferrofit._validation import Floats


class Observations:
    def __init__(
        self,
        columns: Sequence[NDArray[Any]],
        codes: Integers,
        levels: list[Integers],
        is_numeric: list[bool],
        ties: Floats,
    ) -> None:
        self.codes, self.levels, self._is_numeric = codes, levels, is_numeric
        self._sources = list(range(len(columns)))
        self._patterns = patterns = Patterns.of(columns, codes)
        #: A number for each row, which identical rows of one class share.
        self.groups = patterns_of([patterns.of_row, codes])
        self._sizes = patterns.counts[patterns.of_row, codes]
        self.families = Families.find(columns, codes, self.groups, ties)
        self._are_counts = not (self.families or patterns.are_copies(levels, is_numeric))
        #: How many of a row's identical rows belong to one observation.
        self.units: Floats = (
            patterns.common_factors()[codes]
            if self._are_counts
            else patterns.whole_groups()[patterns.of_row, codes]
        )
        self._rows = rows = np.unique(self.groups, return_index=True)[1]
        counts = (self._sizes / self.units).round().clip(1).astype(np.intp)
        cells = [column[rows] for column in columns]
        self._groups = Groups(cells, np.transpose(levels)[rows], codes[rows], counts[rows])
        self._clumps = None if self.families else self._groups.clumps()

    def add_reading(self, column: int, levels: Integers, *, is_numeric: bool) -> None:
        """Further levels of a column, which say nothing new about copies."""
        self.levels, self._is_numeric = [*self.levels, levels], [*self._is_numeric, is_numeric]
        self._sources.append(column)

    def copies(self) -> Floats:
        """How many rows are left out with each row, itself included."""
        if self.families is None:
            return self.units
        return self.families.totals(self.units / self._sizes, self.codes)

    def parts(self, column: int) -> Floats:
        """The share of those that is in the row's own category. A kernel reaches all numbers."""
        source = self._sources[column]
        if not self.families or self._is_numeric[column] or source not in self.families.varying:
            return np.ones(len(self.codes))
        each = self.units / self._sizes
        return self.families.totals(each, self.codes, self.levels[column]) / self.copies()

    def revise(self, chances: Floats) -> bool:
        """Whether a model with these probabilities shows more copies than were known."""
        clumps, self._clumps = self._clumps, None
        if clumps and clumps.varying:
            if found := clumps.families(self._groups, chances[self._rows]):
                families, observations = found
                self.families = families._replace(of_row=families.of_row[self.groups])
                self.units = self._sizes / observations[self.groups]
            return found is not None
        if not (clumps and self._are_counts):
            return False
        if copies := self._patterns.dispersion(chances, clumps.most_copies):
            self.units = self._sizes / observations_in(self._sizes / self.units, copies)
        return copies is not None
