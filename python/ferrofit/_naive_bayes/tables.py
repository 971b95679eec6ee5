"""The tables of a count model, as Rust reads them."""

from typing import NamedTuple

import numpy as np

from ferrofit._validation import Floats


class Family(NamedTuple):
    """What a cell means, as Rust reads it."""

    name: str
    norm: bool = False
    binarize: float | None = None


class Tables(NamedTuple):
    """Counts, or log probabilities. A slot is a feature, or one category of a feature."""

    by_slot: Floats
    by_class: Floats
    #: The number of categories of each feature, in a categorical model alone.
    sizes: list[int]

    def plus(self, other: "Tables") -> "Tables":
        """The counts of both, which have the same classes but may differ in their categories."""
        by_class = self.by_class + other.by_class
        if self.sizes == other.sizes:
            return Tables(self.by_slot + other.by_slot, by_class, self.sizes)
        sizes = np.maximum(self.sizes, other.sizes)
        table = np.zeros((len(by_class), sizes.sum()))
        for part in (self, other):
            # Each feature moves right by the categories that those before it gain.
            gains = sizes - part.sizes
            shifts = np.repeat(gains.cumsum() - gains, part.sizes)
            table[:, np.arange(len(shifts)) + shifts] += part.by_slot
        return Tables(table, by_class, sizes.tolist())
