"""A few rows of a table, as they came, to stand for all its blocks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ferrofit._input.column import Column
from ferrofit._input.tables import read_columns
from ferrofit._targets import TrainingSet
from ferrofit._validation import Floats

#: A column with more different cells than this is judged by a fair sample of them.
MOST_CELLS = 1024
_MOST_SHAPES = 256
_PROBES = 32
_LEADING_ZERO = re.compile(r"(?<![\d.,])0")
_NINES = str.maketrans("012345678", "9" * 9)


def take(X: Any, rows: NDArray[Any]) -> Any:
    return X.take(rows) if isinstance(X, pd.DataFrame) else X[rows]


def stacked(tables: Sequence[Any]) -> Any:
    """The tables one after another, with the types that they would have as one."""
    if not isinstance(tables[0], pd.DataFrame):
        return np.concatenate(tables)
    whole = pd.concat(tables, ignore_index=True)
    for position, dtypes in enumerate(zip(*(table.dtypes for table in tables), strict=True)):
        # pandas makes plain cells of categories that differ from block to block.
        if any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
            whole.isetitem(position, whole.iloc[:, position].astype("category"))
    return whole


def witnesses(X: Any, columns: list[Column]) -> Any:
    """The rows from which `_input` finds the same kind and spelling for each column as from all.

    They hold each different cell, or else those of the lowest hashes and one of each shape, so
    that one "trace" or "007" among a million numbers has its say.
    """
    return take(X, np.unique(np.concatenate([_telling_rows(column) for column in columns])))


def merged_witnesses(parts: list[Any]) -> Any:
    X = stacked(parts)
    return witnesses(X, columns_of(X))


def columns_of(X: Any) -> list[Column]:
    """The columns of a table, with no estimator to record them."""
    return read_columns(BaseEstimator(), X, reset=True)


def _telling_rows(column: Column) -> NDArray[Any]:
    values = column.values
    if values.dtype.kind != "O":
        # These cells matter only if another block has the column as text.
        rows = np.arange(0, len(values), -(-len(values) // MOST_CELLS))
        return np.isnan(values).argmin(keepdims=True) if np.isnan(values[rows]).all() else rows
    cells, places = column._distinct
    rows = np.empty(len(cells), dtype=np.intp)
    rows[places] = np.arange(len(places))
    if len(cells) <= MOST_CELLS:
        return rows
    texts = [str(cell).replace("\0", "") for cell in cells]
    shapes = _LEADING_ZERO.sub("o", "\0".join(texts)).translate(_NINES)
    examples = dict(zip(re.sub("9{5,}", "9999", shapes).split("\0"), rows.tolist(), strict=True))
    by_shape = np.array([*examples.values()])[_lowest_hashes([*examples], _MOST_SHAPES)]
    return np.concatenate([rows[_lowest_hashes(texts, MOST_CELLS)], by_shape])


def _lowest_hashes(texts: list[str], count: int) -> NDArray[np.intp]:
    # Python's own hash differs from one worker to the next.
    hashes = pd.util.hash_array(np.array(texts, dtype=object), categorize=False)
    return np.argpartition(hashes, min(count, len(texts)) - 1)[:count]


@dataclass(frozen=True)
class Probes:
    """Rows drawn at random from those that have weight. Any copies of them are sought later."""

    X: Any
    #: If every row drew a random number, these would be the lowest.
    draws: Floats

    @staticmethod
    def of(X: Any, data: TrainingSet, number: int) -> "Probes":
        rng = np.random.default_rng(number)
        rows = np.arange(len(data.codes)) if data.weights is None else np.flatnonzero(data.weights)
        count = min(_PROBES, len(rows))
        draws = np.cumsum(rng.exponential(size=count) / (len(rows) - np.arange(count)))
        return Probes(take(X, rng.choice(rows, count, replace=False)), draws)

    @staticmethod
    def merged(parts: list["Probes"]) -> "Probes":
        draws = np.concatenate([part.draws for part in parts])
        lowest = np.argsort(draws)[:_PROBES]
        return Probes(take(stacked([part.X for part in parts]), lowest), draws[lowest])
