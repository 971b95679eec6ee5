"""`WeightedNB` from a sample of bounded size, drawn in one read and fitted on the client.

Each class has a priority sample (Duffield, Lund and Thorup 2007): the rows whose weight over a
random number is highest. That merges, and is the same draw however the rows are cut or sorted.
Small classes are kept whole, and the others share the rest equally. The sample is fitted as it is,
which makes the most of a rare class, and the intercepts are then moved to the true class shares.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._base import atomic
from ferrofit._dask.reading import Block, Bulky, Census, TrainingBlocks
from ferrofit._dask.rows import MOST_CELLS, columns_of, merged_witnesses, stacked, take, witnesses
from ferrofit._naive_bayes.weighted import WeightedNB
from ferrofit._targets import TrainingSet
from ferrofit._validation import Floats

#: By default the sample has so many cells, within these numbers of rows.
_CELLS = 5_000_000
_FEWEST_ROWS, _MOST_ROWS = 50_000, 1_000_000
#: Where classes hardly overlap, shares say little of the intercepts, and rounds barely move them.
_MOST_ROUNDS = 100


@dataclass(frozen=True)
class _Sample(Bulky):
    census: Census
    witnesses: Any
    #: The rows, block by block. To join them would take a worker as much memory again.
    tables: list[Any]
    codes: NDArray[Any]
    weights: Floats
    priorities: Floats
    #: For each class, the highest priority of a row that was left out.
    thresholds: Floats

    def cut(self, most: int | None) -> "_Sample":
        if most is None:
            most = min(max(_CELLS // self.witnesses.shape[1], _FEWEST_ROWS), _MOST_ROWS)
        thresholds, is_kept = self.thresholds.copy(), self.priorities > self.thresholds[self.codes]
        counts = np.bincount(self.codes[is_kept], minlength=len(thresholds))
        quota = _quota(counts, most)
        for number in np.flatnonzero(counts > quota):
            own = self.priorities[self.codes == number]
            thresholds[number] = np.partition(own, -quota - 1)[-quota - 1]
        is_kept = self.priorities > thresholds[self.codes]
        runs = np.split(is_kept, np.cumsum([len(table) for table in self.tables], dtype=int))[:-1]
        tables = [
            table if run.all() else take(table, np.flatnonzero(run))
            for table, run in zip(self.tables, runs, strict=True)
            if run.any()
        ]
        by_row = {name: getattr(self, name)[is_kept] for name in ("codes", "weights", "priorities")}
        return replace(self, tables=tables, thresholds=thresholds, **by_row)


def _quota(counts: NDArray[Any], most: int) -> int:
    """The most rows that a class may keep, if all classes together may keep `most`."""
    counts = np.sort(counts)
    shares = (most - np.cumsum(counts) + counts) // np.arange(len(counts), 0, -1)
    return max(int(shares.max()), 1)


def _draw(most: int | None, block: Block) -> _Sample:
    columns, data, census = block.read_table()
    for column in columns:
        # Infinity is refused, whether or not its row is drawn.
        if column.typed:
            column.numbers(column.typed)
    weights = np.ones(census.rows) if data.weights is None else data.weights
    priorities = weights / (1 - np.random.default_rng(block.number).random(census.rows))
    shown, none_yet = witnesses(block.X, columns), np.zeros(data.n_classes)
    return _Sample(census, shown, [block.X], data.codes, weights, priorities, none_yet).cut(most)


def _merged(most: int | None, parts: list[_Sample]) -> _Sample:
    census = Census.merged([part.census for part in parts])
    return _Sample(
        census,
        merged_witnesses([part.witnesses for part in parts]),
        [table for part in parts for table in part.tables],
        np.concatenate([part.census.places(census.classes)[part.codes] for part in parts]),
        np.concatenate([part.weights for part in parts]),
        np.concatenate([part.priorities for part in parts]),
        np.max([part.census.spread(part.thresholds, census.classes) for part in parts], axis=0),
    ).cut(most)


@atomic
def fit_weighted(estimator: WeightedNB, blocks: TrainingBlocks, most: int | None) -> WeightedNB:
    # Each part may be a whole sample, so a worker holds only two at a time.
    sample: _Sample = blocks.read(partial(_draw, most), partial(_merged, most), 2).compute()
    sample = replace(sample, tables=[stacked(sample.tables or [sample.witnesses[:0]])])
    if not sample.thresholds.any():
        return _fit(estimator, sample, sample.weights)
    codes, totals = sample.codes, sample.census.totals
    weights = np.maximum(sample.weights, sample.thresholds[codes])
    if np.any(sample.weights != 1):
        weights *= np.bincount(codes)[codes] / np.bincount(codes, weights)[codes]
    else:
        weights = sample.weights
    choice, estimator.class_weight = estimator.class_weight, None
    _fit(estimator, sample, weights)
    estimator.class_weight = choice
    if estimator.handle_unknown == "error":
        _check_every_category_is_known(estimator, sample)
    one_row_each = np.empty((len(totals), 0)), np.arange(len(totals), dtype=np.uint32), len(totals)
    shifts = estimator._class_shifts(TrainingSet(*one_row_each, totals))
    chances = estimator.predict_proba(sample.tables[0])
    estimator.intercept_ = estimator.intercept_ + _shifts(chances, codes, weights, totals) + shifts
    return estimator


def _fit(estimator: WeightedNB, sample: _Sample, weights: Floats) -> WeightedNB:
    """Rows of no weight bring in each class, and each spelling, that the sample lacks."""
    X, classes = sample.tables[0], sample.census.classes
    if len(weights) == sample.census.rows:
        return estimator.fit(X, classes[sample.codes], weights if np.any(weights != 1) else None)
    extra = np.arange(max(len(sample.witnesses), len(classes)))
    return estimator.fit(
        stacked([X, take(sample.witnesses, extra % len(sample.witnesses))]),
        classes[np.concatenate([sample.codes, extra % len(classes)])],
        np.concatenate([weights, 0 * extra]),
    )


def _shifts(chances: Floats, codes: NDArray[Any], weights: Floats, totals: Floats) -> Floats:
    """What to add to the logits, so that each class's mean probability is its true share.

    The ratio of the true to the sampled shares would do for a perfect model (Prentice and Pyke
    1979). Proportional fitting starts there.
    """
    is_present, shares = totals > 0, totals / totals.sum()
    sampled = np.bincount(codes, weights, len(totals))
    factors = np.divide(shares, sampled, out=np.zeros(len(totals)), where=is_present)
    weights = weights * factors[codes]
    for _ in range(_MOST_ROUNDS):
        predicted = factors * (weights / (chances @ factors) @ chances)
        ratios = np.divide(shares, predicted, out=np.ones(len(totals)), where=predicted > 0)
        factors *= ratios
        if np.abs(ratios - 1).max() < 1e-6:
            break
    logs = np.log(factors, out=np.zeros(len(totals)), where=is_present)
    return np.asarray(logs - logs[is_present].mean())


def _check_every_category_is_known(estimator: WeightedNB, sample: _Sample) -> None:
    """Otherwise the model would refuse rows that it was trained on, as never seen."""
    columns = columns_of(sample.witnesses)
    for position, known in zip(
        estimator._positions("categorical"), estimator.categories_.values(), strict=True
    ):
        column = columns[position]
        if len(column._distinct[0]) >= MOST_CELLS or np.any(column.codes(known, -1) < 0):
            raise ValueError(
                f"handle_unknown='error' needs every category of column {column.label!r}, but the "
                "sample may lack some. Raise max_samples, or use handle_unknown='missing'."
            )
