"""Which rows `WeightedNB`'s reference takes as copies but for a few columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ferrofit._parity.copies import Integers, patterns_of, varying_among_neighbours
from ferrofit._validation import Floats


class Families(NamedTuple):
    #: The columns in which a family's rows may differ.
    varying: frozenset[int]
    of_row: Integers

    @classmethod
    def find(
        cls, columns: Sequence[NDArray[Any]], codes: Integers, groups: Integers, ties: Floats
    ) -> "Families | None":
        """`groups` numbers identical rows of a class. `ties` has each column's chance of one."""

        def room(varying: frozenset[int]) -> float:
            return float(0.1 / max(np.delete(ties, list(varying)).prod(), 1e-300))

        _, rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
        columns, most = [column[rows] for column in columns], int(np.sum(ties < 1)) // 2
        varying = varying_among_neighbours(columns, most, lambda own: room(own) >= 16)
        if len(rows) < 64 or not varying:
            return None
        families = patterns_of([own for j, own in enumerate(columns) if j not in varying])
        counts = pd.crosstab(families, codes[rows]).to_numpy()
        is_small = counts.sum(axis=1) < 20 * np.quantile(counts.sum(axis=1), 0.9, method="lower")
        sizes, squares = counts[is_small].sum(axis=1), np.sum(counts[is_small] ** 2, axis=1)
        copies, by_chance = np.sum(sizes - 1), 1 - np.sum((counts.sum(axis=0) / len(rows)) ** 2)
        agree = np.sum(sizes - squares / sizes) < 0.75 * by_chance * copies
        is_fine = 16 <= len(counts) <= room(varying)
        if len(rows) < 1.25 * (len(rows) - copies) or not (agree and is_fine):
            return None
        apart = len(counts) + np.arange(len(rows))
        return cls(varying, np.where(is_small[families], families, apart)[group_of_row])

    def totals(self, by_row: Floats, *keys: Integers) -> Floats:
        """For each row, the sum over the rows of its family that share its `keys`."""
        return np.asarray(pd.Series(by_row).groupby([self.of_row, *keys]).transform("sum"))
