"""Which rows `WeightedNB`'s reference takes as copies but for a few columns."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ferrofit._validation import Floats

Integers = NDArray[np.intp]


class Families(NamedTuple):
    #: The columns in which a family's rows may differ.
    varying: frozenset[int]
    of_row: Integers

    @classmethod
    def find(
        cls, columns: Sequence[NDArray[Any]], codes: Integers, groups: Integers, ties: Floats
    ) -> "Families | None":
        """`groups` numbers identical rows of a class. `ties` has each column's chance of one."""
        _, rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
        cells = np.column_stack([pd.factorize(column)[0][rows] for column in columns])
        varying = _varying(cells, ties) if len(rows) >= 128 else None
        if varying is None:
            return None
        rest = np.delete(cells, list(varying), axis=1)
        families = np.unique(rest, axis=0, return_inverse=True)[1].ravel()
        counts = pd.crosstab(families, codes[rows]).to_numpy()
        is_small = 64 * counts.sum(axis=1) <= len(rows)
        sizes, squares = counts[is_small].sum(axis=1), np.sum(counts[is_small] ** 2, axis=1)
        copies, by_chance = np.sum(sizes - 1), 1 - np.sum((counts.sum(axis=0) / len(rows)) ** 2)
        agree = np.sum(sizes - squares / sizes) < 0.75 * by_chance * copies
        is_fine = (len(rows) - copies) * np.delete(ties, list(varying)).prod() <= 0.1
        if len(rows) < 1.25 * (len(rows) - copies) or not (agree and is_fine):
            return None
        apart = len(counts) + np.arange(len(rows))
        return cls(varying, np.where(is_small[families], families, apart)[group_of_row])

    def totals(self, by_row: Floats, *keys: Integers) -> Floats:
        """For each row, the sum over the rows of its family that share its `keys`."""
        return np.asarray(pd.Series(by_row).groupby([self.of_row, *keys]).transform("sum"))


def _varying(cells: Integers, ties: Floats) -> frozenset[int] | None:
    """The most columns in which rows often differ from a neighbour that chance cannot explain."""
    most, probes = min(3, int(np.sum(ties < 1)) // 2), []
    for probe in np.random.default_rng(0).permutation(cells)[:128]:
        differs = cells != probe
        distances = differs.sum(axis=1)
        near = [own for step in range(most + 1) for own in differs[distances == step + 1][:8]]
        probes.append({frozenset(np.flatnonzero(own).tolist()) for own in near})
    votes = Counter(varying for probe in probes for varying in probe)
    telling = [
        varying
        for varying, count in votes.items()
        if len(varying) <= most
        and 8 * count >= len(probes)
        and 64 * np.delete(ties, list(varying)).prod() <= 0.1
        and 2 * sum(any(len(own - varying) == 1 for own in probe) for probe in probes) <= count
    ]
    return max(telling, key=lambda varying: (len(varying), votes[varying]), default=None)
