"""A table that takes new values for a few columns without a copy, and without losing the old."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ferrofit._validation import Floats

#: A patch is merged with the one before unless that is so many times as long, so they stay few.
_GROWTH = 4
#: Merging patches up to this length costs less than searching another.
_SHORT = 128


class _Patch(NamedTuple):
    #: They rise.
    columns: NDArray[np.intp]
    #: A row for each of the columns.
    values: Floats

    def under(self, newer: "_Patch") -> "_Patch":
        # Of equal columns, `unique` gives the first.
        both = np.concatenate([newer.columns, self.columns])
        columns, firsts = np.unique(both, return_index=True)
        return _Patch(columns, np.concatenate([newer.values, self.values])[firsts])


class PatchedTable(NamedTuple):
    """A log-structured merge (O'Neil et al. 1996) over a table.

    No array here is ever changed or handed out, so any number of versions and threads share them.
    """

    base: Floats
    #: From the oldest, which is the longest.
    patches: tuple[_Patch, ...] = ()

    def take(self, columns: NDArray[np.intp]) -> Floats:
        """A new table of these columns."""
        table = self.base.take(columns, axis=1)
        for patch in self.patches:
            places = patch.columns.searchsorted(columns)
            is_patched = patch.columns.take(places, mode="clip") == columns
            table[:, is_patched] = patch.values[places[is_patched]].T
        return table

    def with_columns(self, columns: NDArray[np.intp], table: Floats) -> "PatchedTable":
        """The version in which some rising `columns` hold `table`."""
        if not len(columns):
            return self
        *older, newest = *self.patches, _Patch(columns, table.T.copy())
        while older and len(older[-1].columns) < max(_GROWTH * len(newest.columns), _SHORT):
            newest = older.pop().under(newest)
        patched = PatchedTable(self.base, (*older, newest))
        # So many columns have paid for a copy, which keeps the patches a fraction of the table.
        is_due = _GROWTH * len(newest.columns) > self.base.shape[1]
        return PatchedTable(patched.whole()) if is_due else patched

    def whole(self) -> Floats:
        """A new table of all columns."""
        table = self.base.copy()
        for patch in self.patches:
            table[:, patch.columns] = patch.values.T
        return table
