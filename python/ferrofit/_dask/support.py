"""The columns that sparse blocks use. The others have no say in a linear fit, and need not travel.

Hashed text leaves most of its million columns empty, and their coefficients are zero.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._validation import Compressed, Floats, Matrix, as_floats, compress


@dataclass(frozen=True)
class Support:
    #: A bit for each column, or None if all are kept.
    bits: NDArray[np.uint8] | None
    width: int

    @staticmethod
    def of(cells: Matrix) -> "Support":
        if not isinstance(cells, Compressed):
            return Support(None, cells.shape[1])
        is_used = np.zeros(cells.shape[1], dtype=bool)
        # A model needs a column, even if no cell is stored.
        is_used[0] = is_used[cells.to_csr().indices] = True
        return Support(np.packbits(is_used), cells.shape[1])

    @staticmethod
    def merged(parts: list["Support"]) -> "Support":
        bits = [part.bits for part in parts if part.bits is not None]
        return Support(
            np.bitwise_or.reduce(bits) if len(bits) == len(parts) else None, parts[0].width
        )

    def if_narrow(self) -> "Support":
        """Every read has to select the columns anew, which pays only if that drops many."""
        return self if 2 * self._is_kept().sum() <= self.width else Support(None, self.width)

    def cells(self, cells: Matrix) -> Matrix:
        if self.bits is None or not isinstance(cells, Compressed):
            return cells
        return compress(cells.to_csr()[:, np.flatnonzero(self._is_kept())])

    def narrowed(self, table: Floats) -> Floats:
        """The kept part of a table with a number for each column."""
        return as_floats(table[..., self._is_kept()])

    def widened(self, coefficients: Floats, scores: int) -> Floats:
        whole = np.zeros((scores, self.width))
        whole[:, self._is_kept()] = coefficients.reshape(scores, -1)
        return whole.ravel()

    def _is_kept(self) -> NDArray[Any]:
        if self.bits is None:
            return np.ones(self.width, dtype=bool)
        return np.unpackbits(self.bits, count=self.width).view(bool)
