"""`MixedNB` in blocks. Counts and moments merge exactly, and kernel densities as in `kernel.py`.

What a column is can be decided only for all blocks at once. The first read collects the witnesses
for that, and meanwhile goes by the types of each block. Only if those misled is it done again.
"""

import copy
from collections.abc import Iterable, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._base import atomic
from ferrofit._columns import column_labels, naming_columns
from ferrofit._dask.kernel import Outline, check_bandwidth, fit_densities
from ferrofit._dask.reading import FEW_AT_ONCE, Block, Bulky, Census, TrainingBlocks
from ferrofit._dask.rows import Probes, columns_of, merged_witnesses, witnesses
from ferrofit._input.categories import is_gap
from ferrofit._input.column import Column
from ferrofit._input.text import PLAIN
from ferrofit._naive_bayes.gaussian import GaussianNB, class_moments, merge_moments
from ferrofit._naive_bayes.kernel import KernelNB
from ferrofit._naive_bayes.mixed import KINDS, MixedNB
from ferrofit._targets import TrainingSet, number_values, training_set
from ferrofit._validation import Floats, as_floats

#: Text with more different cells may be numbers, so it is not counted until that is decided.
_MOST_UNDECIDED_CELLS = 1 << 16


class _Tally(NamedTuple):
    """The weight of each class at each of a column's different cells."""

    cells: NDArray[Any]
    weights: Floats

    @staticmethod
    def of(column: Column, data: TrainingSet) -> "_Tally":
        distinct, places = column._distinct
        cells = np.fromiter((None if is_gap(cell) else cell for cell in distinct), object)
        slots = data.codes.astype(np.intp) * len(cells) + places
        weights = np.bincount(slots, data.weights, data.n_classes * len(cells))
        return _Tally(cells, as_floats(weights).reshape(data.n_classes, -1))

    @staticmethod
    def merged(parts: list["_Tally"]) -> "_Tally":
        cells, places = number_values(np.concatenate([part.cells for part in parts]))
        classes = np.hstack([part.weights for part in parts])
        return _Tally(cells, np.array([np.bincount(places, own) for own in classes]))


@dataclass(frozen=True)
class _Sums(Bulky):
    """What the families need of some rows, if the columns have this `meaning`."""

    meaning: tuple[Any, ...]
    census: Census
    #: By the column's position.
    tallies: dict[int, _Tally]
    #: By the kind of column.
    moments: dict[str, Floats]
    outline: Outline | None

    @staticmethod
    def of(
        model: MixedNB, columns: list[Column], data: TrainingSet, census: Census, probes: Any = None
    ) -> "_Sums":
        tallies = {n: _Tally.of(columns[n], data) for n in model._positions("categorical")}
        moments, outline = {}, None
        for kind in ("gaussian", "poisson", "kde"):
            if not model._positions(kind):
                continue
            own = data._replace(X=model._cells(columns, kind))
            with naming_columns(model._labels(kind)):
                if kind == "kde":
                    outline = Outline.of(own, census, probes)
                else:
                    moments[kind] = class_moments(own)[0]
        return _Sums(_meaning(model), census, tallies, moments, outline)

    @staticmethod
    def merged(parts: list["_Sums"]) -> "_Sums":
        census = Census.merged([part.census for part in parts])
        spread = [part._among(census.classes) for part in parts]
        tallies = {n: _Tally.merged([own.tallies[n] for own in spread]) for n in parts[0].tallies}
        moments = {
            kind: reduce(merge_moments, (own.moments[kind] for own in spread))
            for kind in parts[0].moments
        }
        outlines = [part.outline for part in parts if part.outline]
        outline = Outline.merged(outlines) if outlines else None
        return _Sums(parts[0].meaning, census, tallies, moments, outline)

    def _among(self, classes: NDArray[Any]) -> "_Sums":
        spread = partial(self.census.spread, classes=classes)
        tallies = {n: own._replace(weights=spread(own.weights)) for n, own in self.tallies.items()}
        moments = {kind: spread(table) for kind, table in self.moments.items()}
        return replace(self, tallies=tallies, moments=moments)


@dataclass(frozen=True)
class _Survey(Bulky):
    census: Census
    witnesses: Any
    probes: Probes
    #: None unless the types of all the blocks give their columns the same meaning.
    sums: _Sums | None


@atomic
def fit_mixed(estimator: MixedNB, blocks: TrainingBlocks) -> MixedNB:
    check_bandwidth(estimator.bandwidth)
    survey: _Survey = blocks.read(_survey, _merged_surveys, FEW_AT_ONCE).compute()
    classes, totals = survey.census.classes, survey.census.totals
    # An empty label sorts first, and is refused here.
    any_labels = classes[:1].repeat(len(survey.witnesses))
    columns, _ = estimator._read_training(survey.witnesses, any_labels, None, KINDS)
    survey.census.describe(estimator)
    estimator._prepare(totals.copy())
    reader = _reader(estimator)
    probes = reader._cells(columns_of(survey.probes.X), "kde")
    sums = survey.sums
    if sums is None or sums.meaning != _meaning(estimator):
        sums = blocks.read(
            partial(_block_sums, reader, probes), _Sums.merged, FEW_AT_ONCE
        ).compute()

    _fit_categories(estimator, columns, sums.tallies)
    if "poisson" in sums.moments:
        estimator._rates = _rates(sums.moments["poisson"], estimator.alpha)
    if "gaussian" in sums.moments:
        with estimator._member(GaussianNB(), "gaussian") as gaussian:
            gaussian._adopt(
                sums.moments["gaussian"].copy(), totals.copy(), reader._labels("gaussian")
            )
    if sums.outline:
        read = partial(blocks.do, partial(_kernel_rows, reader, classes))
        with estimator._member(KernelNB(), "kde") as kernel:
            fit_densities(kernel, reader._labels("kde"), sums.outline, probes, read)
    return estimator


def _meaning(model: MixedNB) -> tuple[Any, ...]:
    return [*model.distributions_.values()], model._spellings


def _reader(estimator: MixedNB) -> MixedNB:
    """A copy for the workers, which the rest of the fit leaves as it is."""
    reader = copy.copy(estimator)
    del reader.classes_, reader.categories_
    return reader


def _survey(block: Block) -> _Survey:
    columns, data, census = block.read_table()
    model, sums = cast(MixedNB, block.estimator), None
    declared = model._declared_kinds([column.label for column in columns], KINDS)
    kinds = [
        declared.get(n, "kde" if column.typed and not column.is_nominal else "categorical")
        for n, column in enumerate(columns)
    ]
    model.distributions_ = dict(zip(column_labels(model), kinds, strict=True))
    model._spellings = {
        n: tuple(column.typed)
        for n, column in enumerate(columns)
        if column.typed not in (None, PLAIN)
    }
    # If the fault is in the cells and not in the guess, the next read reports it.
    with suppress(ValueError):
        if _are_few(columns[n]._distinct[0] for n in model._positions("categorical")):
            sums = _Sums.of(model, columns, data, census)
    probes = Probes.of(block.X, data, block.number)
    return _Survey(census, witnesses(block.X, columns), probes, sums)


def _merged_surveys(parts: list[_Survey]) -> _Survey:
    sums = [part.sums for part in parts if part.sums]
    agree = len(sums) == len(parts) and all(own.meaning == sums[0].meaning for own in sums)
    are_few = _are_few(tally.cells for own in sums for tally in own.tallies.values())
    return _Survey(
        Census.merged([part.census for part in parts]),
        merged_witnesses([part.witnesses for part in parts]),
        Probes.merged([part.probes for part in parts]),
        _Sums.merged(sums) if agree and are_few else None,
    )


def _are_few(columns: Iterable[Sized]) -> bool:
    return all(len(cells) <= _MOST_UNDECIDED_CELLS for cells in columns)


def _block_sums(reader: MixedNB, probes: Floats, block: Block) -> _Sums:
    return _Sums.of(reader, *block.read_table(), probes)


def _kernel_rows(reader: MixedNB, classes: NDArray[Any], block: Block) -> TrainingSet:
    """Text is slow to read, so the other columns are left alone."""
    X, positions = block.X, reader._positions("kde")
    read = columns_of(X.iloc[:, positions] if hasattr(X, "iloc") else X[:, positions])
    own = dict(zip(positions, read, strict=True))
    cells = reader._cells([own.get(n, read[0]) for n in range(X.shape[1])], "kde")
    return training_set(cells, block.y, block.sample_weight, classes)[0]


def _fit_categories(model: MixedNB, columns: list[Column], tallies: dict[int, _Tally]) -> None:
    """Each class's weight at a cell stands as one row."""
    labels, categories, tables = column_labels(model), {}, [model._log_chances]
    for position, (cells, weights) in tallies.items():
        witness = columns[position]
        column = Column.of(witness.label, cells, is_nominal=witness.is_nominal)
        own = categories[labels[position]] = column.categories(weights.sum(axis=0) > 0)
        classes, places = np.nonzero(weights)
        codes = column.codes(own)[places, None]
        rows = TrainingSet(codes, classes.astype(np.uint32), len(weights), weights[classes, places])
        table = _ferrofit.categorical_fit(rows, [len(own)], model.alpha)
        tables.append(table.reshape(len(weights), len(own)))
    model.categories_, model._log_chances = categories, np.hstack(tables)


def _rates(moments: Floats, alpha: float) -> Floats:
    """Each class's mean count, with its weight, stands as one row."""
    classes = np.arange(len(moments), dtype=np.uint32)
    columns = (
        TrainingSet(means[:, None].copy(), classes, len(classes), weights.copy())
        for weights, means, _ in moments.transpose(1, 2, 0)
    )
    return np.column_stack([_ferrofit.poisson_fit(rows, alpha) for rows in columns])
