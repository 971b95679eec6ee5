"""Naive Bayes in one read: the moments or counts of separate blocks merge exactly."""

from dataclasses import dataclass
from functools import reduce
from typing import cast

from ferrofit._base import atomic
from ferrofit._columns import column_labels
from ferrofit._dask.reading import Block, Census, TrainingBlocks
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._naive_bayes.gaussian import GaussianNB, class_moments, merge_moments
from ferrofit._naive_bayes.tables import Tables
from ferrofit._validation import Floats


@dataclass(frozen=True)
class _Moments:
    census: Census
    table: Floats


@atomic
def fit_gaussian(estimator: GaussianNB, blocks: TrainingBlocks) -> GaussianNB:
    moments: _Moments = blocks.read(_block_moments, _merged_moments).compute()
    moments.census.describe(estimator)
    table, totals = moments.table.copy(), moments.census.totals.copy()
    return estimator._adopt(table, totals, column_labels(estimator))


def _block_moments(block: Block) -> _Moments:
    data, census = block.read()
    return _Moments(census, class_moments(data)[0])


def _merged_moments(parts: list[_Moments]) -> _Moments:
    census = Census.merged([part.census for part in parts])
    tables = (part.census.spread(part.table, census.classes) for part in parts)
    return _Moments(census, reduce(merge_moments, tables))


@dataclass(frozen=True)
class _Counts:
    census: Census
    tables: Tables

    def among(self, whole: Census) -> Tables:
        by_slot, by_class = (self.census.spread(table, whole.classes) for table in self.tables[:2])
        return Tables(by_slot, by_class, self.tables.sizes)


@atomic
def fit_counts(estimator: CountNB, blocks: TrainingBlocks) -> CountNB:
    counts: _Counts = blocks.read(_block_counts, _merged_counts).compute()
    counts.census.describe(estimator)
    return estimator._adopt(counts.among(counts.census))


def _block_counts(block: Block) -> _Counts:
    data, census = block.read()
    return _Counts(census, cast(CountNB, block.estimator)._count(data))


def _merged_counts(parts: list[_Counts]) -> _Counts:
    census = Census.merged([part.census for part in parts])
    return _Counts(census, reduce(Tables.plus, (part.among(census) for part in parts)))
