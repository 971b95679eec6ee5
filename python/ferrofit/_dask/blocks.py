"""Cuts Dask collections into blocks of whole rows, and keeps each row with its label and weight."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection

from ferrofit._columns import name_column
from ferrofit._warn import warn

_UNORDERED = ("diskshuffle-", "p2pshuffle-", "hashjoinp2p-")


def row_blocks(collection: Any, name: str) -> list[Any]:
    if not is_dask_collection(collection):
        raise TypeError(
            f"{name} must be a Dask array or data frame, not {type(collection).__name__}. For "
            "data in memory, call the estimator's own methods."
        )
    # Optimised apart, X and y would each be partitioned and shuffled in a way of their own.
    if not isinstance(collection, da.Array):
        return list(collection.to_delayed(optimize_graph=False))
    if name == "X" and collection.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but its shape is {collection.shape}.")
    whole_rows = collection.rechunk({1: -1}) if collection.numblocks[1:] > (1,) else collection
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def paired_blocks(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """The rows, labels and weights of each block, not yet computed."""
    rows = row_blocks(X, "X")
    labels = _blocks_beside(X, rows, y, "y")
    if sample_weight is None or np.isscalar(sample_weight):
        weights = [sample_weight] * len(rows)
    else:
        weights = _blocks_beside(X, rows, sample_weight, "sample_weight")
    return list(zip(rows, labels, weights, strict=True))


def _blocks_beside(X: Any, rows: list[Any], column: Any, name: str) -> list[Any]:
    are_arrays = isinstance(X, da.Array) and isinstance(column, da.Array)
    if isinstance(column, da.Array) and column.ndim == 0:
        raise ValueError(f"{name} must have a value for each row, but its shape is ().")
    if are_arrays and not np.isnan(X.shape[0] + column.shape[0]):
        if X.shape[0] != column.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but {name} has {column.shape[0]}.")
        column = column.rechunk({0: X.chunks[0]})
    blocks = row_blocks(column, name)
    if len(rows) != len(blocks):
        raise ValueError(
            f"X has {len(rows)} blocks of rows, but {name} has {len(blocks)}; partition them alike."
        )
    if _shuffles(rows[0]) != _shuffles(blocks[0]):
        warn(
            f"X and {name} do not come from the same shuffle, so their rows may be in different "
            "orders. Pass selections from one data frame, such as df[columns] and df[label], and "
            "not arrays made from them one by one."
        )
    return blocks


def _shuffles(block: Any) -> set[str]:
    """The steps behind a block that leave rows in whatever order they arrive."""
    names = {key[0] for key in block.__dask_graph__() if isinstance(key, tuple)}
    return {name for name in names if str(name).startswith(_UNORDERED)}


def check_order(X: Any, column: Any, name: str) -> None:
    """Refuse two computed blocks whose indexes show that their rows do not match."""
    if not (hasattr(X, "iloc") and hasattr(column, "iloc")) or X.index.equals(column.index):
        return
    if X.index.sort_values().equals(column.index.sort_values()):
        raise ValueError(
            f"X and {name} hold the same rows in different orders. Select both from one data "
            "frame, after any shuffle, merge or persist()."
        )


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
