"""Cuts Dask collections into blocks of whole rows, with the same columns in the same order."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask.array as da
import dask.dataframe as dd

from ferrofit._columns import name_column
from ferrofit._dask.headers import check_headers


def check_collection(collection: Any, name: str) -> None:
    if not isinstance(collection, da.Array | dd.DataFrame | dd.Series | dd.Index):
        raise TypeError(
            f"{name} must be a Dask array or data frame, not {type(collection).__name__}. For "
            "data in memory, call the estimator's own methods."
        )
    if not isinstance(collection, da.Array):
        check_headers(collection)
    elif name == "X" and collection.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but its shape is {collection.shape}.")
    elif collection.ndim == 0:
        raise ValueError(f"{name} must have a value for each row, but its shape is ().")


def row_blocks(collection: Any) -> list[Any]:
    # Optimised apart, X and y would each be partitioned and shuffled in a way of their own.
    if not isinstance(collection, da.Array):
        return list(collection.to_delayed(optimize_graph=False))
    whole_rows = collection.rechunk({1: -1}) if collection.numblocks[1:] > (1,) else collection
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def column_names(collection: Any) -> tuple[Any, ...] | None:
    """The columns that a data frame says it has. Dask does not hold its blocks to them."""
    is_frame = collection.ndim == 2 and not isinstance(collection, da.Array)
    return tuple(collection.columns) if is_frame else None


def by_name(block: Any, number: int, names: tuple[Any, ...] | None) -> Any:
    """The block with the frame's columns, in the frame's order."""
    if names is None or tuple(block.columns.tolist()) == names:
        return block
    missing = [name for name in names if name not in block.columns]
    extra = [name for name in block.columns if name not in names]
    if missing or extra:
        faults = [f"lacks {missing}"] * bool(missing) + [f"also has {extra}"] * bool(extra)
        raise ValueError(
            f"Block {number} of X does not have the frame's columns: it {' and '.join(faults)}. "
            "Give every file or partition the same columns, or select those that they share."
        )
    return block[list(names)]


@contextmanager
def naming_block(number: int, X: Any) -> Iterator[None]:
    """Say in an error that its row number counts from the start of this block."""
    try:
        yield
    except ValueError as error:
        name_column(error, list(X.columns) if hasattr(X, "columns") else None)
        message, found = re.subn(r"at row \d+", rf"\g<0> of block {number}", str(error), count=1)
        if found:
            raise ValueError(message) from None
        raise
