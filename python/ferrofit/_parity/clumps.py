"""Copies that differ in a few columns while the others are coarse, for `WeightedNB`'s reference."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ferrofit._parity.copies import MOST_VARYING, Integers, Patterns, observations_in, patterns_of
from ferrofit._parity.families import Families
from ferrofit._validation import Floats


class Groups(NamedTuple):
    """One row of each group of identical rows of a class."""

    columns: Sequence[NDArray[Any]]
    #: By row and column.
    levels: Integers
    codes: Integers
    #: How many observations each holds, unless other groups have copies of them.
    counts: Integers

    def clumps(self) -> "Clumps | None":
        """The clumps or the runs in which the fewest columns vary."""
        fewest = max(0.75 * len(self.codes), 64)
        names = [j for j, own in enumerate(self.columns) if len(pd.unique(own)) >= fewest]
        if len(names) > MOST_VARYING:
            return None
        found = [self._runs(j) for j in names if self.columns[j].dtype.kind == "f"]
        found.append(self._by_dispersion(names))
        return min(filter(None, found), key=lambda own: len(own.varying), default=None)

    def _varied(self) -> list[int]:
        return [j for j, own in enumerate(self.levels.T) if np.ptp(own)]

    def _squares(self, keys: NDArray[Any]) -> float:
        """The sum of the squared counts of the groups that share a key."""
        sums = np.bincount(pd.factorize(keys)[0], self.counts)
        return float(sums @ sums)

    def _by_dispersion(self, names: list[int]) -> "Clumps | None":
        rest, total = [j for j in self._varied() if j not in names], self.counts.sum()
        hashes = np.random.default_rng(0).integers(2**63, size=self.levels.shape[1]) | 1
        varying, parts = list(names), self.levels * hashes
        while len(rest) > 1:
            keys = parts[:, rest].sum(axis=1)
            squares, steps = self._squares(keys), len(varying) - len(names)
            ties = np.array([self._squares(parts[:, j]) for j in rest]) / total**2
            wider = np.array([self._squares(keys - parts[:, j]) for j in rest])
            dispersions = (squares - ties * wider) / (total * (1 - ties))
            if dispersions.min() >= 1.5:
                return Clumps(varying, patterns_of([keys]), 2 * dispersions.min())
            if steps == 2 or (steps and squares >= 1.25 * total):
                return None
            varying.append(rest.pop(np.argmin(dispersions if len(rest) > 2 else -ties)))
        return Clumps(varying, patterns_of([parts[:, rest].sum(axis=1)])) if rest else None

    def _runs(self, numbers: int) -> "Clumps | None":
        cells = self.columns[numbers]
        order = np.argsort(cells)[: np.sum(~np.isnan(cells))]
        sample, lasting = self.levels[order[:1000]], []
        for j in self._varied():
            by_chance = len(sample) - np.sum(np.bincount(sample[:, j]) ** 2) / len(sample)
            if j != numbers and 1.5 * np.count_nonzero(np.diff(sample[:, j])) <= by_chance:
                lasting.append(j)
        varying = [j for j in self._varied() if j not in lasting]
        if not lasting or len(varying) > MOST_VARYING:
            return None
        runs = -1 - np.arange(len(cells))
        runs[order] = np.r_[0, np.diff(self.levels[order][:, lasting], axis=0).any(axis=1).cumsum()]
        return Clumps(varying, patterns_of([runs]))


class Clumps(NamedTuple):
    #: The columns in which the rows of a clump may differ.
    varying: list[int]
    of_group: Integers
    most_copies: float = np.inf

    def families(self, groups: Groups, chances: Floats) -> tuple[Families, Floats] | None:
        """If the groups prove copies, their families, and the observations that each is part of."""
        members = np.arange(len(groups.codes)).repeat(groups.counts)
        patterns = Patterns.of([self.of_group[members]], groups.codes[members])
        dispersion = patterns.dispersion(chances[members], self.most_copies)
        copies = (patterns.common_factors() * (dispersion or 1.0))[groups.codes]
        if np.all(copies == 1):
            return None
        tallies = self.of_group * chances.shape[1] + groups.codes
        levels = pd.DataFrame(groups.levels[:, self.varying])
        tied = levels.groupby(tallies)
        spans = (tied.max() - tied.min()).sum() / (levels.max() + 2)
        places = pd.Series(patterns_of(list(levels.to_numpy().T[spans.argsort(kind="stable")])))
        ranks = places.groupby(tallies).rank(method="min").to_numpy() - 1
        sizes = np.bincount(tallies)[tallies]
        runs = ranks * observations_in(sizes, copies) // sizes
        families = Families(frozenset(self.varying), patterns_of([tallies, runs]))
        return families, observations_in(families.totals(groups.counts.astype(np.float64)), copies)
