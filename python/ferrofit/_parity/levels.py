"""How `WeightedNB`'s reference cuts a column into levels, and reads a table of them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from ferrofit._validation import Floats


class Levels:
    """A column's categories, or its bands of normal scores, and lastly its gaps."""

    def __init__(self, column: NDArray[Any], codes: NDArray[Any]) -> None:
        observed = ~pd.isna(column)
        values = column[observed]
        self.is_numeric = column.dtype.kind == "f"
        #: The first and last value of each class that has a stretch of them to itself.
        ends = _stretches(values, codes[observed]) if self.is_numeric else []
        if self.is_numeric:
            levels, self.steps = _bands(values, ends)
            bands = pd.Series(values).groupby(levels)
            self.knots = pd.Index((bands.min() + bands.max()) / 2)
        else:
            levels, categories = pd.factorize(values, sort=True)
            self.steps, self.knots = np.empty(0, dtype=np.intp), pd.Index(categories)
        self.of_row = np.full(len(column), len(self.knots))
        self.of_row[observed] = levels
        self.shares = np.bincount(self.of_row, minlength=len(self.knots) + 1) / len(column)
        #: The share of each row's observation that is left out of its level.
        self.parts: Floats = np.ones(len(column))
        #: The same for the levels of one stretch, and otherwise different for each level.
        self.pools = np.arange(len(self.shares))
        for low, high in ends:
            self.pools[self.knots.get_loc(low) : self.knots.get_loc(high)] = self.knots.get_loc(
                high
            )

    def is_at(self, level: int, column: NDArray[Any]) -> Any:
        """For a level that has no knot."""
        return pd.isna(column)

    def read(self, table: Floats, column: NDArray[Any]) -> Any:
        if not self.is_numeric or self.knots.empty:
            places = self.knots.get_indexer(pd.Index(column))
            known = np.where(places[:, np.newaxis] < 0, 0.0, table[places])
        else:
            known = np.column_stack([np.interp(column, self.knots, own) for own in table[:-1].T])
        return np.where(pd.isna(column)[:, np.newaxis], table[-1], known)


def _stretches(values: Floats, codes: NDArray[Any]) -> list[tuple[float, float]]:
    return [
        (own.min(), own.max())
        for own in (values[codes == code] for code in np.unique(codes))
        if len(set(own)) >= 4 and np.sum((values >= own.min()) & (values <= own.max())) == len(own)
    ]


def _bands(values: Floats, ends: list[tuple[float, float]]) -> tuple[Any, Any]:
    """Each value's band, and each band's normal score in steps of 1/32."""
    distinct, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    scores = stats.norm.ppf((np.cumsum(ties) - ties / 2) / max(len(values), 1))
    steps = np.round(32 * scores).clip(-160, 160).astype(np.intp)
    starts = np.diff(steps, prepend=-999) > 0
    for low, high in np.searchsorted(distinct, ends):
        starts[max(low - 1, 0) : low + 2] = starts[high : high + 3] = True
    return np.cumsum(starts)[places] - 1, steps[starts]
