"""A user's rows as the inputs of a graph: one matrix, or a column for each of a table's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from skl2onnx.common import data_types
from sklearn.pipeline import Pipeline

from ferrofit._base import Classifier
from ferrofit._columns import column_labels, term_names
from ferrofit._convert.nesting import estimators_in
from ferrofit._input.categories import as_text, is_gap
from ferrofit._input.column import Column
from ferrofit._input.matrix import stored_precision
from ferrofit._input.tables import as_array_or_frame, as_frame, from_series, read_columns
from ferrofit._input.text import PLAIN, Spelling
from ferrofit._onnx.inputs import special_words
from ferrofit._pipelines import split_pipeline

_TYPES = {
    "float32": data_types.FloatTensorType,
    "float64": data_types.DoubleTensorType,
    "int64": data_types.Int64TensorType,
    "object": data_types.StringTensorType,
}
#: Sparse rows become dense, and a kernel makes many numbers of each, so they go in batches.
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 1 << 22, 1024


class Feed(NamedTuple):
    #: By the name of each input, a matrix, which may be sparse.
    tables: dict[str, Any]

    @classmethod
    def of(cls, model: Any, X: Any) -> "Feed":
        if sparse.issparse(X):
            return cls({"X": sparse.csr_array(X, dtype=_precision(X))})
        X, reader = as_array_or_frame(X), _reader(model)
        is_matrix = isinstance(X, np.ndarray) and (X.dtype.kind in "fiub" or reader is None)
        if is_matrix:
            flat = _cells(Column.of("X", X.ravel()), None, _precision(X))
            return cls({"X": flat.reshape(len(X), -1)})
        if reader is not None:
            columns, names = read_columns(reader, X, reset=False), term_names(reader)
        elif (frame := as_frame(X)) is not None:
            columns = [from_series(series) for series in frame.iter_columns()]
            names = [
                own.label if isinstance(own.label, str) else f"x{own.label}" for own in columns
            ]
        else:
            return cls.of(model, np.asarray(X))
        precision = _precision(X)
        cells = [
            _with_words(own, reader._spelling(j), words)
            if (words := special_words(reader, j))
            else _cells(own, _spelling(reader, j), precision)
            for j, own in enumerate(columns)
        ]
        return cls({name: own[:, np.newaxis] for name, own in zip(names, cells, strict=True)})

    @property
    def is_single(self) -> bool:
        return any(table.dtype == np.float32 for table in self.tables.values())

    def types(self) -> list[tuple[str, Any]]:
        return [
            (name, _TYPES[table.dtype.name]([None, table.shape[1]]))
            for name, table in self.tables.items()
        ]

    def batches(self) -> Iterator[list[NDArray[Any]]]:
        tables = list(self.tables.values())
        step = int(np.clip(_CELLS_AT_ONCE // sum(own.shape[1] for own in tables), 1, _ROWS_AT_ONCE))
        for start in range(0, tables[0].shape[0], step):
            parts = (table[start : start + step] for table in tables)
            yield [part.toarray() if sparse.issparse(part) else part for part in parts]


def _reader(model: Any) -> Any:
    """One of our estimators that reads the rows as they come, and so knows what its text spells."""
    if split_pipeline(model)[1]:
        return None
    lines = [line for line in estimators_in(model, (Pipeline,)) if len(line) > 1]
    piped = set(map(id, estimators_in(lines, (Classifier,))))
    labels = column_labels(model) if hasattr(model, "n_features_in_") else None
    for own in estimators_in(model, (Classifier,)):
        if hasattr(own, "n_features_in_") and id(own) not in piped and column_labels(own) == labels:
            return own
    return None


def _spelling(reader: Any, position: int) -> Spelling | None:
    if not hasattr(reader, "distributions_"):
        return None if reader is None else PLAIN
    is_categorical = list(reader.distributions_.values())[position] == "categorical"
    return None if is_categorical else reader._spelling(position)


def _precision(X: Any) -> Any:
    return np.float32 if stored_precision(X) == np.float32 else np.float64


def _with_words(column: Column, spelling: Spelling, words: dict[str, float]) -> NDArray[Any]:
    """Text, of which each cell is a bare number or one of the column's special values."""
    texts = {number: word for word, number in words.items()}
    numbers = column.numbers(spelling, words).tolist()
    return np.array([texts.get(own, repr(own)) for own in numbers], dtype=object)


def _cells(column: Column, spelling: Spelling | None, precision: Any) -> NDArray[Any]:
    """Numbers with NaN for a gap, or text with "" for one."""
    values = column.values
    if spelling := spelling or column.typed:
        numbers = column.numbers(spelling)
        # A long integer may be a category, which no float could tell from its neighbours.
        is_long = values.dtype.kind == "i" and np.any(np.abs(numbers) >= 2**53)
        return values.astype(np.int64) if is_long else numbers.astype(precision)
    if set(map(type, values)) <= {bool, np.bool_}:
        return values.astype(precision)
    return np.array(["" if is_gap(cell) else as_text(cell) for cell in values], dtype=object)
