"""Maps a fitted model's method over blocks, lazily."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ferrofit._dask.blocks import naming_block, row_blocks
from ferrofit._logistic.offset import has_offset


def check_model(model: Any) -> None:
    check_is_fitted(model)
    if has_offset(model):
        raise ValueError(
            "The model was fitted with an offset, which these functions cannot take. Call its own "
            "method on each block, with that block's offset."
        )


def map_rows(method: Callable[[Any], Any], X: Any, empty: NDArray[Any]) -> Any:
    """The method's answers as one Dask array. `empty` is its answer for no rows."""
    blocks, shared = row_blocks(X, "X"), delayed(method, traverse=False)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    answers = [
        da.from_delayed(
            delayed(_answer)(shared, number, block, empty), (rows, *empty.shape[1:]), meta=empty
        )
        for number, (block, rows) in enumerate(zip(blocks, lengths, strict=True))
    ]
    return da.concatenate(answers)


def _answer(method: Callable[[Any], Any], number: int, block: Any, empty: NDArray[Any]) -> Any:
    with naming_block(number, block):
        return method(block) if block.shape[0] else empty
