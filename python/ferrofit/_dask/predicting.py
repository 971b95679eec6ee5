"""Maps a fitted model's method over blocks, lazily."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dask_expr._expr import Elemwise
from dask.delayed import delayed
from dask.task_spec import Task, TaskRef
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ferrofit._dask.blocks import by_name, check_collection, column_names, naming_block, row_blocks
from ferrofit._dask.pairing import check_not_shuffled
from ferrofit._logistic.offset import has_offset

_Method = Callable[[Any], Any]


def check_model(model: Any) -> None:
    check_is_fitted(model)
    if has_offset(model):
        raise ValueError(
            "The model was fitted with an offset, which these functions cannot take. Call its own "
            "method on each block, with that block's offset."
        )


def map_rows(method: _Method, X: Any, empty: NDArray[Any], columns: Any = None) -> Any:
    """The method's answers, as a collection like `X`. `empty` is its answer for no rows."""
    check_collection(X, "X")
    if not isinstance(X, da.Array):
        answerer = _Answerer(method, column_names(X), empty, columns)
        step = _Predict(X.expr, answerer)  # type: ignore[no-untyped-call]
        return dd.get_collection_type(step._meta)(step)
    blocks, shared = row_blocks(X), delayed(method, traverse=False)
    check_not_shuffled(X, blocks)
    answers = [
        da.from_delayed(
            delayed(_answer)(shared, number, block, empty), (rows, *empty.shape[1:]), meta=empty
        )
        for number, (block, rows) in enumerate(zip(blocks, X.chunks[0], strict=True))
    ]
    return da.concatenate(answers)


def _answer(method: _Method, number: int, block: Any, empty: NDArray[Any]) -> Any:
    with naming_block(number, block):
        return method(block) if block.shape[0] else empty


@dataclass(frozen=True, eq=False)
class _Answerer:
    """Answers for a block of a frame, under that block's index."""

    method: _Method
    names: tuple[Any, ...] | None
    empty: NDArray[Any]
    #: Those of the answer, if it is a table.
    columns: Any
    token: str = field(default_factory=lambda: uuid4().hex)

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(self, block: Any, number: int) -> Any:
        cells = by_name(block, number, self.names) if len(block) else block
        values = np.asarray(_answer(self.method, number, cells, self.empty))
        if self.columns is not None:
            return pd.DataFrame(values, block.index, self.columns)
        # pandas would infer one type for the text of an empty block, and another for the rest.
        return pd.Series(values, block.index, object if self.empty.dtype.kind in "OU" else None)


class _Predict(Elemwise):
    """A step of the frame's own query, so that the answers share each of its shuffles.

    `map_partitions` does not tell the optimiser that each row stands alone. After a sort, `head`
    would then pair the answers with other rows than their own.
    """

    _parameters = ["frame", "answerer"]  # noqa: RUF012

    @property
    def _meta(self) -> Any:
        return self.answerer(self.frame._meta, 0)

    def _task(self, name: Any, index: int) -> Task:
        return Task(name, self.answerer, TaskRef((self.frame._name, index)), index)
