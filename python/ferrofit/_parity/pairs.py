"""The bins, folds and tables of `WeightedNB`'s pairs, in NumPy."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ferrofit._parity.copies import Integers, observations_in
from ferrofit._parity.observations import Observations
from ferrofit._validation import Floats

FOLDS = 4


def resolution(size: float) -> int:
    return int(np.clip(2.27 * np.cbrt(size) + 1e-9, 6, 64))


class Axis(NamedTuple):
    """A column's bins: neighbouring numbers or its commonest categories, any strays, and gaps."""

    length: int
    #: How many of the first bins are neighbours.
    ordered: int
    #: Each level's bin, and where it reads a table. A gap that training never saw is at -1.
    bins: Integers
    places: Floats

    @classmethod
    def of(cls, shares: Floats, knots: int, is_numeric: bool, size: float) -> "Axis":
        strays = np.argsort(-shares[knots:-1].astype(np.float32), kind="stable").argsort()
        most, has_gaps, shares = resolution(size), bool(shares[-1]), shares[:knots]
        bins = np.arange(len(shares))
        if not is_numeric:
            ranks = np.argsort(-shares.astype(np.float32), kind="stable").argsort()
            bins = ranks.clip(max=most - 1)
        elif len(shares) > most:
            roots = np.sqrt(shares)
            slots = np.floor((roots.cumsum() - roots / 2) / roots.sum() * most + 1e-9)
            bins = np.unique(slots, return_inverse=True)[1]
        filled, places = int(bins.max(initial=-1)) + 1, bins.astype(np.float64)
        if is_numeric and filled:
            runs = pd.Series(shares).groupby(bins)
            is_past = runs.cumsum() >= (0.5 - 1e-9) * runs.transform("sum")
            middles = is_past.groupby(bins).idxmax().to_numpy()
            places = np.interp(np.arange(len(bins)), middles, np.arange(filled))
        gaps = filled + len(strays)
        bins = np.r_[bins, filled + strays, gaps]
        places = np.r_[places, filled + strays, gaps if has_gaps else -1]
        return cls(gaps + has_gaps, filled * is_numeric, bins, places)

    def blend(self, places: Floats) -> Floats:
        """What each of `places` takes from each bin."""
        return np.asarray((1 - np.abs(places[:, np.newaxis] - np.arange(self.length))).clip(0))

    def spread(self, by_bin: Floats) -> Floats:
        """Scores by bin and class, as scores by level and class."""
        return self.blend(self.places) @ by_bin

    def kernel(self, width: float) -> Floats:
        kernel, bins = np.eye(self.length), np.arange(self.ordered)
        if self.ordered > 2:
            distances = np.abs(np.subtract.outer(bins, bins)) / (self.ordered - 1)
            kernel[: self.ordered, : self.ordered] = np.exp(-distances / width)
        return kernel

    def coarse(self, size: float) -> Integers:
        """Each bin's bin in the tables that rank the pairs."""
        bins, merged = (
            np.arange(self.length),
            min(self.ordered, np.clip(resolution(size) // 4, 3, 8)),
        )
        neighbours = (2 * bins + 1) * merged // max(2 * self.ordered, 1)
        return np.where(bins < self.ordered, neighbours, bins - self.ordered + merged)


class Pair(NamedTuple):
    columns: tuple[int, int]
    #: By the bins of each column, and by class.
    table: Floats
    shares: Floats

    @classmethod
    def purified(
        cls, columns: tuple[int, int], table: Floats, axes: list[Axis], bins: list[Integers]
    ) -> tuple["Pair", Floats, Floats]:
        """The pair without the means of its lines, and those for each of its columns."""
        shares = np.zeros(table.shape[:2])
        np.add.at(shares, (bins[columns[0]], bins[columns[1]]), 1 / len(bins[0]))
        weights, overall = shares[..., np.newaxis], np.tensordot(shares, table)
        down, across = (axes[column].kernel(0.1) for column in columns)
        first, second = overall / 2 + 0 * table[:, 0], overall / 2 + 0 * table[0]
        for _ in range(8):
            rest = weights * (table - first[:, np.newaxis] - second)
            first += down @ rest.sum(1) / (down @ weights.sum(1)) / 2
            second += across @ rest.sum(0) / (across @ weights.sum(0)) / 2
        rest = np.ascontiguousarray(table - first[:, np.newaxis] - second)
        return cls(columns, rest, shares), first, second


class Hands(NamedTuple):
    """The observations of each group of identical rows that fell to each fold, fold after fold."""

    #: Any one of the rows.
    rows: Integers
    folds: Integers
    counts: Floats
    #: How many rows make one observation.
    copies: Floats
    #: The same, with the rest of their family.
    units: Floats


def deal(observations: Observations) -> tuple[Hands, list[int]]:
    """The folds, by a hash of the rows' levels; and the varying columns, by a hash of theirs."""
    codes, levels, families = observations.codes, observations.levels, observations.families
    _, rows, sizes = np.unique(observations.groups, return_index=True, return_counts=True)
    copies = observations.copies()
    totals = sizes if families is None else families.totals(np.ones(len(codes)), codes)[rows]
    counts = observations_in(totals, copies[rows])
    order = sorted(
        (j for j, own in enumerate(levels) if np.ptp(own)),
        key=lambda j: int(_mix(codes[rows] << 32 | levels[j][rows]) @ counts.astype(np.uint64)),
    )
    keys = _mix(codes[rows])
    for rank, j in enumerate(order, 1):
        keys += _mix(rank << 32 | levels[j][rows])
    shuffled = np.lexsort((families.of_row[rows] if families else sizes, sizes, keys))
    rows, sizes, counts = rows[shuffled], sizes[shuffled], counts[shuffled]
    seeds = 3 * np.arange(len(rows))
    units = sizes / counts
    if families is not None:
        _, firsts, places = np.unique(families.of_row[rows], return_index=True, return_inverse=True)
        seeds, units = seeds[firsts[places]], copies[rows]
    left, right = _halves(counts, seeds)
    dealt = np.array([*_halves(left, seeds + 1), *_halves(right, seeds + 2)])
    folds, which = dealt.nonzero()
    return Hands(
        rows[which], folds, dealt[folds, which], (sizes / counts)[which], units[which]
    ), order


def _halves(counts: Floats, seeds: Integers) -> tuple[Floats, Floats]:
    coins = _mix(seeds)[:, np.newaxis] >> np.arange(63, -1, -1, dtype=np.uint64) & np.uint64(1)
    heads = np.sum(coins * (np.arange(64) < counts[:, np.newaxis]), axis=1, dtype=np.float64)
    heads = np.where(counts <= 64, heads, np.floor(counts / 2 + (heads - 32) * np.sqrt(counts) / 8))
    return heads, counts - heads


def _mix(seeds: Any) -> NDArray[np.uint64]:
    """SplitMix64."""
    bits = (seeds.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(bits ^ bits >> np.uint64(31))
