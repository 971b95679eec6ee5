"""One read of the training data: some work on every block, and its results combined."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from operator import call
from typing import Any, NamedTuple, TypeVar

import numpy as np
from dask.delayed import delayed
from dask.sizeof import sizeof
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags

from ferrofit._base import Classifier
from ferrofit._dask.blocks import by_name, check_collection, column_names, naming_block, row_blocks
from ferrofit._dask.pairing import Proof, blocks_beside, check_pair
from ferrofit._input.column import Column
from ferrofit._input.matrix import check_features
from ferrofit._input.tables import read_columns
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._targets import TrainingSet, training_set
from ferrofit._validation import Floats, Matrix

_Part = TypeVar("_Part")
_FAN_IN = 16
#: The fan-in for parts of megabytes, which a worker must hold together.
FEW_AT_ONCE = 6
_COLUMN_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


@dataclass(frozen=True)
class Block:
    """A block with rows, on a worker."""

    number: int
    #: An unfitted copy, for this block alone.
    estimator: Classifier
    X: Any
    y: Any
    sample_weight: Any

    def read(self, classes: NDArray[Any] | None = None) -> tuple[TrainingSet, "Census"]:
        """The block as the estimator's own `fit` reads its data."""
        model = self.estimator
        if isinstance(model, CountNB):
            cells = model._cells(self.X, reset=True)
        else:
            takes_sparse = get_tags(model).input_tags.sparse
            cells = check_features(model, self.X, reset=True, accept_sparse=takes_sparse)
        return self._labelled(cells, classes)

    def read_table(self) -> tuple[list[Column], TrainingSet, "Census"]:
        """The columns of a mixed table, of kinds yet to be decided, and its rows without cells."""
        columns = read_columns(self.estimator, self.X, reset=True)
        return columns, *self._labelled(np.empty((len(columns[0].values), 0)), None)

    def _labelled(
        self, cells: Matrix, classes: NDArray[Any] | None
    ) -> tuple[TrainingSet, "Census"]:
        data, classes = training_set(cells, self.y, self.sample_weight, classes)
        state = vars(self.estimator)
        columns = {name: state[name] for name in _COLUMN_ATTRIBUTES if name in state}
        return data, Census(len(data.codes), columns, classes, data.class_totals())


@dataclass(frozen=True)
class Census:
    """What any model needs to know of some rows."""

    rows: int
    #: The fitted attributes that describe the columns.
    columns: dict[str, Any]
    classes: NDArray[Any]
    #: The weight of each class.
    totals: Floats

    @staticmethod
    def merged(parts: Sequence["Census"]) -> "Census":
        if len(widths := sorted({part.columns["n_features_in_"] for part in parts})) > 1:
            raise ValueError(
                f"The blocks of X have {widths} columns, but all need the same ones. For text, use "
                "HashingVectorizer, or one vectorizer that is already fitted."
            )
        classes = np.unique(np.concatenate([part.classes for part in parts]))
        totals = np.sum([part.spread(part.totals, classes) for part in parts], axis=0)
        return Census(sum(part.rows for part in parts), parts[0].columns, classes, totals)

    def describe(self, estimator: Classifier) -> None:
        """Record the columns and the classes on the estimator."""
        estimator.__dict__.pop("feature_names_in_", None)
        estimator.__dict__.update(self.columns, classes_=self.classes.copy())

    def places(self, classes: NDArray[Any]) -> NDArray[np.intp]:
        """Where each class here stands among `classes`."""
        return np.searchsorted(classes, self.classes)

    def spread(self, table: Floats, classes: NDArray[Any]) -> Floats:
        """A table with a row for each class here, with zeros for the others among `classes`."""
        whole = np.zeros((len(classes), *table.shape[1:]))
        whole[self.places(classes)] = table
        return whole


class Bulky:
    """A result that tells Dask its size, so that a worker short of memory can spill it."""

    def __sizeof__(self) -> int:
        return int(sizeof([*vars(self).values()]))


class Job(NamedTuple):
    """One of several things to find in the same read."""

    work: Callable[[TrainingSet], Any]
    combine: Callable[[list[Any]], Any]


@dataclass(frozen=True)
class _Recipe:
    """How a worker makes a `Block` of what Dask has computed."""

    unfitted: Classifier
    names: tuple[Any, ...] | None
    #: The columns of the frame that are "y" or "sample_weight", and no features.
    named: dict[str, Any]
    #: What must be checked of those that are collections of their own.
    proofs: dict[str, Proof]

    def block(self, number: int, X: Any, y: Any, sample_weight: Any) -> Block:
        X, beside = by_name(X, number, self.names), {"y": y, "sample_weight": sample_weight}
        for name, proof in self.proofs.items():
            check_pair(X, beside[name], name, proof)
        if self.named:
            beside |= {name: X[column] for name, column in self.named.items()}
            X = X.drop(columns=list(self.named.values()))
        return Block(number, copy.copy(self.unfitted), X, **beside)


class TrainingBlocks:
    """The training data, as the client knows it."""

    def __init__(self, estimator: Classifier, X: Any, y: Any, sample_weight: Any) -> None:
        check_collection(X, "X")
        names, given = column_names(X), {"y": y, "sample_weight": sample_weight}
        named = {name: value for name, value in given.items() if _is_name(name, value, names)}
        lazy = {name: value for name, value in given.items() if name not in named}
        if sample_weight is None or np.isscalar(sample_weight):
            lazy.pop("sample_weight", None)
        # A frame that stands alone can be optimised, and then reads only the columns it needs.
        rows = row_blocks(X if lazy else X.optimize())
        beside, proofs = {name: [value] * len(rows) for name, value in given.items()}, {}
        for name, column in lazy.items():
            beside[name], proofs[name] = blocks_beside(X, rows, column, name)
        self._blocks = list(zip(rows, *beside.values(), strict=True))
        self._recipe = _Recipe(clone(estimator), names, named, proofs)

    def __len__(self) -> int:
        return len(self._blocks)

    def read(
        self,
        work: Callable[[Block], _Part],
        combine: Callable[[list[_Part]], _Part],
        fan_in: int = _FAN_IN,
    ) -> Any:
        """A delayed result, combined on the workers in a fixed order."""
        shared = delayed(partial(_visit, work, self._recipe), traverse=False)
        parts = [delayed(call)(shared, n, *block) for n, block in enumerate(self._blocks)]
        while len(parts) > fan_in:
            groups = [parts[start : start + fan_in] for start in range(0, len(parts), fan_in)]
            parts = [delayed(_combine)(combine, *group) for group in groups]
        return delayed(_combine_last)(combine, *parts)

    def do(self, rows: Callable[[Block], TrainingSet], jobs: dict[Any, Job]) -> dict[Any, Any]:
        """The result of each job on the `rows` of all blocks. No job takes no read."""
        if not jobs:
            return {}
        works = [job.work for job in jobs.values()]
        combines = [job.combine for job in jobs.values()]
        results = self.read(
            partial(_work_all, rows, works), partial(_combine_all, combines), FEW_AT_ONCE
        )
        return dict(zip(jobs, results.compute(), strict=True))


def _work_all(rows: Callable[[Block], TrainingSet], works: list[Any], block: Block) -> list[Any]:
    data = rows(block)
    return [work(data) for work in works]


def _combine_all(combines: list[Any], parts: list[list[Any]]) -> list[Any]:
    return [combine([part[n] for part in parts]) for n, combine in enumerate(combines)]


def _is_name(parameter: str, value: Any, names: tuple[Any, ...] | None) -> bool:
    # A number is a weight for every row, but it cannot be a label for every row.
    if not isinstance(value, (str, Integral) if parameter == "y" else str):
        return False
    if names is None:
        raise TypeError(
            f"{parameter}={value!r} names a column, but X is no data frame. Pass {parameter} as a "
            "Dask array or series."
        )
    if value not in names:
        raise ValueError(f"{parameter}={value!r} is not among the columns of X, {list(names)}.")
    return True


def _visit(
    work: Callable[[Block], _Part], recipe: _Recipe, number: int, X: Any, y: Any, sample_weight: Any
) -> _Part | None:
    if X.shape[0] == 0 and ("y" in recipe.named or y.shape[0] == 0):
        return None
    block = recipe.block(number, X, y, sample_weight)
    with naming_block(number, block.X):
        return work(block)


def _combine(combine: Callable[[list[_Part]], _Part], *parts: _Part | None) -> _Part | None:
    present = [part for part in parts if part is not None]
    return combine(present) if present else None


def _combine_last(combine: Callable[[list[_Part]], _Part], *parts: _Part | None) -> _Part:
    if (whole := _combine(combine, *parts)) is None:
        raise ValueError("X has no rows, but at least one is required.")
    return whole
