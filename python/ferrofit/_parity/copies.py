"""Which identical rows the references take as copies of one observation."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ferrofit._validation import Floats

Integers: TypeAlias = NDArray[np.intp]
MOST_VARYING = 5


def patterns_of(columns: Sequence[NDArray[Any]]) -> Integers:
    """Each row's rank among the different rows."""
    ranks = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        codes = pd.factorize(column, sort=column.dtype.kind != "O")[0]
        ranks = np.unique(ranks * (len(column) + 1) + codes, return_inverse=True)[1]
    return ranks


def observations_in(counts: Any, copies: Any) -> Floats:
    return np.asarray(np.floor(counts / copies + 0.25).clip(1))


def varying_among_neighbours(
    columns: Sequence[NDArray[Any]], most: int, is_allowed: Callable[[frozenset[int]], bool]
) -> frozenset[int]:
    """The most columns in which rows often differ from a neighbour that chance cannot explain."""
    cells = np.column_stack([pd.factorize(column)[0] for column in columns])
    most, probes = min(most, MOST_VARYING), []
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
        and is_allowed(varying)
        and 2 * sum(any(len(own - varying) == 1 for own in probe) for probe in probes) <= count
    ]
    return max(telling, key=lambda varying: (len(varying), votes[varying]), default=frozenset())


def copies_by_class(columns: Sequence[NDArray[Any]], codes: Integers) -> Floats:
    """`KernelNB`'s rule: each class's mean number of copies, if it has many."""
    varying = varying_among_neighbours(columns, len(columns) // 2, lambda _: True)
    for kept in [own for j, own in enumerate(columns) if j not in varying], columns:
        patterns = Patterns.of(kept, codes)
        means = np.array([own.mean() for own in patterns.by_class()])
        if len(means) > 1 and means.max() >= 4 and patterns.are_unshared(30):
            return np.where(means >= 4, means, 1.0)
    return np.ones(len(means))


class Patterns(NamedTuple):
    """The different rows of a table."""

    #: How often each is in each class.
    counts: NDArray[np.intp]
    of_row: NDArray[np.intp]

    @classmethod
    def of(cls, columns: Sequence[NDArray[Any]], codes: NDArray[Any]) -> "Patterns":
        of_row = patterns_of(columns)
        return cls(pd.crosstab(of_row, codes).to_numpy(), of_row)

    def by_class(self) -> list[NDArray[np.intp]]:
        return [own[own > 0] for own in self.counts.T]

    def are_unshared(self, fewest: int) -> bool:
        """Whether classes with so many different rows exist, and seldom share one with another."""
        is_held = self.counts > 0
        held, shared = is_held.sum(axis=0), is_held[is_held.sum(axis=1) > 1].sum(axis=0)
        is_large = held >= fewest
        return bool(is_large.any() and np.all((shared <= 0.1 * held)[is_large]))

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

    def dispersion(self, chances: Floats, most: float) -> float | None:
        """The copies beyond the common factors, if unanimous patterns surprise the model."""
        factors = self.common_factors()
        shares = pd.DataFrame(chances / factors).groupby(self.of_row).sum().to_numpy()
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
            most,
        )
        if copies < 1.5 or counts.sum() / copies > 20 * len(counts):
            return None
        return float(copies)
