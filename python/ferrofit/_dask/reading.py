"""One read of the training data: some work on every block, and its results combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ferrofit._base import Classifier
from ferrofit._dask.blocks import check_order, naming_block, paired_blocks
from ferrofit._input.matrix import check_features
from ferrofit._targets import TrainingSet, training_set
from ferrofit._validation import Floats

_Part = TypeVar("_Part")
_FAN_IN = 16


@dataclass(frozen=True)
class Block:
    """A block with rows, on a worker."""

    number: int
    X: Any
    y: Any
    sample_weight: Any

    def training_set(
        self, classes: NDArray[Any] | None = None, *, accept_sparse: bool = True
    ) -> tuple[TrainingSet, NDArray[Any]]:
        cells = check_features(BaseEstimator(), self.X, reset=True, accept_sparse=accept_sparse)
        return training_set(cells, self.y, self.sample_weight, classes)


@dataclass(frozen=True)
class Census:
    """What any model needs to know of some rows."""

    rows: int
    features: int
    classes: NDArray[Any]
    #: The weight of each class.
    totals: Floats

    @staticmethod
    def of(data: TrainingSet, classes: NDArray[Any]) -> "Census":
        return Census(len(data.codes), data.X.shape[1], classes, data.class_totals())

    @staticmethod
    def merged(parts: Sequence["Census"]) -> "Census":
        if len(widths := sorted({part.features for part in parts})) > 1:
            raise ValueError(
                f"The blocks of X have {widths} columns, but all need the same ones. For text, use "
                "HashingVectorizer, or one vectorizer that is already fitted."
            )
        classes = np.unique(np.concatenate([part.classes for part in parts]))
        totals = np.sum([part.spread(part.totals, classes) for part in parts], axis=0)
        return Census(sum(part.rows for part in parts), widths[0], classes, totals)

    def spread(self, table: Floats, classes: NDArray[Any]) -> Floats:
        """A table with a row for each class here, with zeros for the others among `classes`."""
        whole = np.zeros((len(classes), *table.shape[1:]))
        whole[np.searchsorted(classes, self.classes)] = table
        return whole


class TrainingBlocks:
    """The training data, as the client knows it."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        self._blocks = paired_blocks(X, y, sample_weight)
        self._empty_frame = None if isinstance(X, da.Array) else X._meta

    def __len__(self) -> int:
        return len(self._blocks)

    def read(self, work: Callable[[Block], _Part], combine: Callable[[list[_Part]], _Part]) -> Any:
        """A delayed result, combined on the workers in a fixed order."""
        shared = delayed(work, traverse=False)
        parts = [delayed(_visit)(shared, n, *block) for n, block in enumerate(self._blocks)]
        while len(parts) > _FAN_IN:
            groups = [parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN)]
            parts = [delayed(_combine)(combine, *group) for group in groups]
        return delayed(_combine_last)(combine, *parts)

    def describe(self, estimator: Classifier, census: Census) -> None:
        """Record the columns and the classes on the estimator."""
        empty = np.empty((0, census.features)) if self._empty_frame is None else self._empty_frame
        validate_data(estimator, empty, skip_check_array=True)
        estimator.classes_ = census.classes.copy()


def _visit(
    work: Callable[[Block], _Part], number: int, X: Any, y: Any, sample_weight: Any
) -> _Part | None:
    if X.shape[0] == y.shape[0] == 0:
        return None
    check_order(X, y, "y")
    check_order(X, sample_weight, "sample_weight")
    with naming_block(number, X):
        return work(Block(number, X, y, sample_weight))


def _combine(combine: Callable[[list[_Part]], _Part], *parts: _Part | None) -> _Part | None:
    present = [part for part in parts if part is not None]
    return combine(present) if present else None


def _combine_last(combine: Callable[[list[_Part]], _Part], *parts: _Part | None) -> _Part:
    if (whole := _combine(combine, *parts)) is None:
        raise ValueError("X has no rows, but at least one is required.")
    return whole
