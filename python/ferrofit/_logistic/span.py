"""What a model's columns can express: a constant, or the columns of a smaller model."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ferrofit._validation import Compressed, Floats, Matrix

#: With each row in this many sums, no two rows are likely to share all of theirs.
_SUMS_PER_ROW = 4


class Span(NamedTuple):
    X: Matrix
    #: Rows without weight take no part.
    weights: Floats | None
    has_intercept: bool

    def own_constant(self) -> list[float] | None:
        """Without an intercept, any combination of the columns that is 1 in every row."""
        if self.has_intercept:
            return None
        mixer = self._mixer()
        ones = mixer.sum(axis=1)[:, np.newaxis]
        parts, is_within = _express(self._mixed(mixer), ones, leeway=0.0)
        return parts[:, 0].tolist() if is_within.all() else None

    def lacks(self, other: "Span") -> list[int]:
        """The columns of another model on these rows, its intercept last, that are not in here."""
        mixer = self._mixer()
        ones, targets = mixer.sum(axis=1), other._mixed(mixer)
        # A column that was rescaled in float32 keeps about seven digits of its spread.
        spreads = _lengths(targets - np.outer(ones, ones @ targets / (ones @ ones)))
        is_within = _express(self._mixed(mixer), targets, leeway=1e-6 * spreads)[1]
        return np.flatnonzero(~is_within).tolist()

    def sums(self) -> Floats:
        """One random sum of the rows, with any intercept first."""
        X = self.X.to_csr() if isinstance(self.X, Compressed) else self.X
        factors = np.random.default_rng(0).random(X.shape[0])
        factors *= 1 if self.weights is None else self.weights > 0
        return np.append([factors.sum()] * self.has_intercept, factors @ X)

    def has_cells(self, given: Any) -> bool:
        if np.shape(given) != self.X.shape:
            return False
        cells = self.X.to_csr() if isinstance(self.X, Compressed) else self.X
        if sparse.issparse(given) or sparse.issparse(cells):
            return sparse.issparse(given) and not (sparse.csr_array(cells) != given).nnz
        return np.array_equal(given, cells)

    def _mixer(self) -> Any:
        """Random sums of rows keep just the linear relations that hold in every row."""
        rng, (rows, columns) = np.random.default_rng(0), self.X.shape
        shape, sums = (rows, _SUMS_PER_ROW), 2 * columns + 32
        factors = rng.random(shape) - 0.5
        if self.weights is not None:
            factors[self.weights == 0] = 0
        starts = _SUMS_PER_ROW * np.arange(rows + 1)
        places = rng.integers(sums, size=factors.size)
        return sparse.csc_array((factors.ravel(), places, starts), shape=(sums, rows))

    def _mixed(self, mixer: Any) -> Floats:
        X = self.X
        mixed = (mixer @ X.to_csr()).toarray() if isinstance(X, Compressed) else mixer @ X
        return np.column_stack([mixed, mixer.sum(axis=1)]) if self.has_intercept else mixed


def _lengths(columns: Floats) -> Floats:
    return np.asarray(np.abs(columns).max(axis=0))


def _express(columns: Floats, targets: Floats, leeway: Any) -> tuple[Floats, Any]:
    """The best combination for each target, and whether only rounding and `leeway` are left."""
    # Bad cells are reported by the pass that computes the errors.
    columns = np.nan_to_num(columns, posinf=0, neginf=0)
    units = np.where(columns.any(axis=0), _lengths(columns), 1.0)
    parts = np.linalg.lstsq(columns / units, targets, rcond=None)[0]
    misses = _lengths(targets - columns / units @ parts)
    return parts / units[:, np.newaxis], misses <= leeway + 1e-13 * np.abs(parts).sum(axis=0)
