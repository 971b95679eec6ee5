"""Where a column's values lie, which decides its axis and its histogram."""

import math
from typing import NamedTuple

import numpy as np

from ferrofit._validation import Floats


class Spread(NamedTuple):
    """Rising values, and their weights."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, cells: Floats) -> "Spread":
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        return cls(values, counts.astype(float))

    def quantiles(self, levels: Floats | list[float]) -> Floats:
        ends = np.cumsum(self.weights)
        return np.asarray(self.values[np.searchsorted(ends, np.multiply(levels, ends[-1]))])

    def bulk(self) -> tuple[float, float]:
        """The range within Tukey's outer fences. One dominant value, often zero, has no say."""
        is_minor = self.weights <= self.weights.sum() / 3
        rest = Spread(self.values[is_minor], self.weights[is_minor]) if is_minor.any() else self
        low, high = rest.quantiles([0.25, 0.75])
        reach = 3 * (high - low)
        inside = self.values[
            ~is_minor | (self.values >= low - reach) & (self.values <= high + reach)
        ]
        return float(inside[0]), float(inside[-1])

    def is_one_spike(self) -> bool:
        """Whether one value among many would dwarf the rest."""
        return len(self.values) > 10 and bool(self.weights.max() > 2 / 3 * self.weights.sum())

    def has_long_tail(self) -> bool:
        """Whether the bulk would fill under half of an axis that showed every value."""
        low, high = self.bulk()
        return bool(0 < high - low < (self.values[-1] - self.values[0]) / 2)


def lattice_step(values: Floats) -> int:
    """The step that whole numbers go up in, or zero for other values."""
    if not len(values) or np.any(values % 1) or np.abs(values).max() >= 2**50:
        return 0
    return int(np.gcd.reduce((values - values[0]).astype(np.int64)))


def bin_edges(low: float, high: float, step: int, most: int) -> Floats:
    """Even bins. On a lattice each holds as many of its points, or they would draw a comb."""
    if not step:
        return np.histogram_bin_edges([low, high], most)
    points = round((high - low) / step) + 1
    each = math.ceil(points / most)
    return low + step * (each * np.arange(math.ceil(points / each) + 1, dtype=np.float64) - 0.5)
