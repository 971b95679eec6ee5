"""Which identical rows the references take as copies of one observation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ferrofit._validation import Floats


class Patterns(NamedTuple):
    """The different rows of a table."""

    #: How often each is in each class.
    counts: NDArray[np.intp]
    of_row: NDArray[np.intp]

    @classmethod
    def of(cls, columns: Sequence[NDArray[Any]], codes: NDArray[Any]) -> "Patterns":
        cells = np.column_stack([pd.factorize(column)[0] for column in columns])
        of_row = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
        return cls(pd.crosstab(of_row, codes).to_numpy(), of_row)

    def by_class(self) -> list[NDArray[np.intp]]:
        return [own[own > 0] for own in self.counts.T]

    def are_unshared(self, fewest: int) -> bool:
        """Whether classes with so many different rows exist, and seldom share one with another."""
        is_held = self.counts > 0
        held, shared = is_held.sum(axis=0), is_held[is_held.sum(axis=1) > 1].sum(axis=0)
        is_large = held >= fewest
        return bool(is_large.any() and np.all((shared <= 0.1 * held)[is_large]))

    def copies_by_class(self) -> Floats:
        """`KernelNB`'s rule: each class's mean number of copies, if it has many."""
        means = np.array([own.mean() for own in self.by_class()])
        return np.where((means >= 4) & (len(means) > 1 and self.are_unshared(30)), means, 1.0)

    def are_copies(self, levels: list[NDArray[np.intp]], is_numeric: list[bool]) -> bool:
        """`WeightedNB`'s rule: whether columns with these levels are too fine for chance ties."""
        shares = [np.unique(own, return_counts=True)[1] / len(own) for own in levels]
        held, numbers = np.array([len(own) for own in shares]), np.array(is_numeric)
        has_key = np.any(~numbers & (held == len(self.counts)))
        are_names = has_key and len(self.counts) >= 64 and np.sum(held > 1) > 1
        ties = np.array([own @ own for own in shares])[numbers | ~has_key]
        is_fine = are_names or np.count_nonzero(self.counts) * ties.prod() <= 0.1
        return bool(is_fine) and self.are_unshared(10)

    def whole_groups(self) -> Floats:
        """Each count as one observation, unless it is so large as to be a common case."""
        classes = self.by_class()
        samples = [own if len(own) >= 10 else np.concatenate(classes) for own in classes]
        uppers = np.array([np.quantile(own, 0.9, method="lower") for own in samples])
        return np.where(self.counts < 20 * uppers, self.counts, uppers).astype(np.float64)

    def common_factors(self) -> Floats:
        """What divides each class's counts, unless the table is small or designed."""
        classes = self.by_class()
        if len(set(self.counts.sum(axis=1))) <= 2 or np.count_nonzero(self.counts) < 30:
            return np.ones(len(classes))
        samples = [own if len(own) >= 20 else self.counts.ravel() for own in classes]
        return np.array([np.gcd.reduce(own) for own in samples], dtype=np.float64)

    def overdispersed(self, chances: Floats) -> Floats | None:
        """What an observation of each count weighs, if unanimous patterns surprise the model."""
        factors, shares = self.common_factors(), np.empty(self.counts.shape)
        shares[self.of_row] = chances / factors
        counts, shares = self.counts / factors, shares / shares.sum(axis=1, keepdims=True)
        repeats = counts.sum(axis=1) > 1
        seen, shares = counts[repeats], shares[repeats]
        sizes = seen.sum(axis=1, keepdims=True)
        unanimous = (shares**sizes).sum(axis=1)
        surprise = np.sum(np.count_nonzero(seen, axis=1) == 1) - unanimous.sum()
        if surprise < 4 * np.sqrt(1 + unanimous @ (1 - unanimous)):
            return None
        copies = min(
            np.sum((seen - sizes * shares) ** 2) / np.sum(sizes * shares * (1 - shares)),
            20 * np.quantile(counts[counts > 0], 0.02, method="lower"),
            counts.sum() / 64,
        )
        if copies < 1.5 or counts.sum() / copies > 20 * len(counts):
            return None
        return np.asarray(self.counts / np.floor(counts / copies + 0.25).clip(1))
