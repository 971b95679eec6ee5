"""Naive Bayes in one read: the moments or counts of separate blocks merge exactly."""

import copy
from dataclasses import dataclass
from functools import partial, reduce

from sklearn.base import clone

from ferrofit._base import atomic
from ferrofit._columns import column_labels
from ferrofit._dask.reading import Block, Census, TrainingBlocks
from ferrofit._naive_bayes.counting import CountNB, Tables
from ferrofit._naive_bayes.gaussian import GaussianNB, class_moments, merge_moments
from ferrofit._validation import Floats


@dataclass(frozen=True)
class _Moments:
    census: Census
    table: Floats


@atomic
def fit_gaussian(estimator: GaussianNB, blocks: TrainingBlocks) -> GaussianNB:
    moments: _Moments = blocks.read(_block_moments, _merged_moments).compute()
    blocks.describe(estimator, moments.census)
    table, totals = moments.table.copy(), moments.census.totals.copy()
    return estimator._adopt(table, totals, column_labels(estimator))


def _block_moments(block: Block) -> _Moments:
    data, classes = block.training_set(accept_sparse=False)
    return _Moments(Census.of(data, classes), class_moments(data)[0])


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
    count = partial(_block_counts, clone(estimator))
    counts: _Counts = blocks.read(count, _merged_counts).compute()
    blocks.describe(estimator, counts.census)
    return estimator._adopt(counts.among(counts.census))


def _block_counts(unfitted: CountNB, block: Block) -> _Counts:
    data, classes = block.training_set()
    counter = copy.copy(unfitted)
    counter.n_features_in_ = data.X.shape[1]
    return _Counts(Census.of(data, classes), counter._count(data))


def _merged_counts(parts: list[_Counts]) -> _Counts:
    census = Census.merged([part.census for part in parts])
    return _Counts(census, reduce(Tables.plus, (part.among(census) for part in parts)))
