"""What the kernel densities' rule for copies needs to know of rows that repeat in any blocks."""

from dataclasses import dataclass
from itertools import groupby, islice
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._targets import TrainingSet
from ferrofit._validation import Floats, as_floats

#: So many hashes count a class's different rows to 1.6 %, which rules copies out of most tables.
FEW_HASHES = 1 << 12
#: Up to so many different rows the count is exact, and beyond it within about 0.1 %.
MANY_HASHES = 1 << 20
#: A probe keeps so many sets of columns of each size, so that they do not grow with the blocks.
_MOST_OF_A_SIZE = 32
_RANGE = 2.0**64

#: For each probe, the sets of columns in which alone another row differs from it.
Neighbours: TypeAlias = list[list[list[int]]]


def find_neighbours(probes: Floats, data: TrainingSet) -> Neighbours:
    return _ferrofit.kde_neighbours(data, as_floats(probes.copy()))


def merged_neighbours(parts: list[Neighbours]) -> Neighbours:
    probes = ({tuple(own) for part in probe for own in part} for probe in zip(*parts, strict=True))
    by_size = (groupby(sorted(sorted(probe), key=len), len) for probe in probes)
    return [
        [list(own) for _, sets in probe for own in islice(sets, _MOST_OF_A_SIZE)]
        for probe in by_size
    ]


def _lowest(hashes: NDArray[np.uint64], count: int) -> NDArray[np.uint64]:
    # Asked for no counts, NumPy would use a hash table, which is ten times slower here.
    return np.unique(hashes, return_counts=True)[0][:count].copy()


@dataclass(frozen=True)
class RowHashes:
    """The lowest hashes of each class's different rows."""

    most: int
    #: None if the weights cannot be repeats.
    by_class: list[NDArray[np.uint64]] | None

    @staticmethod
    def of(most: int, varying: tuple[int, ...], data: TrainingSet) -> "RowHashes":
        """Rows count as the same if they differ only in the `varying` columns."""
        if varying:
            data = data._replace(X=np.delete(np.asarray(data.X), varying, axis=1))
        return RowHashes(most, _ferrofit.kde_lowest_hashes(data, most))

    @staticmethod
    def merged(parts: list["RowHashes"]) -> "RowHashes":
        most, lists = parts[0].most, [part.by_class for part in parts if part.by_class is not None]
        if len(lists) < len(parts):
            return RowHashes(most, None)
        classes = zip(*lists, strict=True)
        return RowHashes(most, [_lowest(np.concatenate(own), most) for own in classes])

    def spread(self, places: NDArray[np.intp], classes: int) -> "RowHashes":
        """With each class at its place among more of them."""
        if self.by_class is None:
            return self
        own = dict(zip(places.tolist(), self.by_class, strict=True))
        return RowHashes(self.most, [own.get(n, np.empty(0, np.uint64)) for n in range(classes)])

    def copies(self, totals: Floats, *, gives_benefit_of_doubt: bool = False) -> list[float] | None:
        """How many rows make one observation in each class. None if weights cannot be repeats."""
        if self.by_class is None:
            return None
        counts = np.array([len(own) for own in self.by_class])
        # A class's hashes are all those in this share of their range.
        reaches = [own[-1] / _RANGE if len(own) == self.most else 1.0 for own in self.by_class]
        different = counts / reaches
        known = [own[own / _RANGE <= min(reaches)] for own in self.by_class]
        hashes, holders = np.unique(np.concatenate(known), return_counts=True)
        shared = np.array([np.sum(holders[np.searchsorted(hashes, own)] > 1) for own in known])
        if gives_benefit_of_doubt:
            different, shared = 0.9 * different, shared - 4 * np.sqrt(shared)
        shared = shared * (different / [max(len(own), 1) for own in known])
        return _ferrofit.kde_copies(totals.tolist(), different.tolist(), shared.tolist())

    def leave_doubt(self, totals: Floats) -> bool:
        """Whether they are only a sample, and more of them might show copies."""
        is_sample = any(len(own) == self.most for own in self.by_class or ())
        return is_sample and max(self.copies(totals, gives_benefit_of_doubt=True) or [1]) > 1
