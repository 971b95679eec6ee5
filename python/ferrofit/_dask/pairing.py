"""Shows that the labels or weights of each block belong to its rows, or refuses them.

A shuffle, a merge or `set_index` leaves rows in whatever order they arrive. Dask runs it anew for
each selection that is persisted or made into an array, so two of those need not match. They do if
their graphs hold the same such steps. Otherwise only an index that names each row can show it.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import dask.array as da
import numpy as np
from dask.utils import key_split
from distributed import Future

from ferrofit._dask.blocks import check_collection, row_blocks

_SHUFFLE = re.compile(r"(?:disk|task|simple|p2p)shuffle-|hashjoinp2p-")
#: Dask names a run of fused steps from its first. A run that begins at the source has no shuffle.
_SOURCE = re.compile(r"(?:array|frompandas|read|read_csv|read_parquet)-")
_CURE = (
    "Pass one data frame with the names of those columns, as in fit(model, frame, 'label'), or "
    "persist the whole frame and select from it afterwards."
)


class Proof(Enum):
    """What the indexes of two blocks must show."""

    #: They come from the same rows, so the indexes need only not contradict that.
    NONE = auto()
    #: They come from separate sources.
    EQUAL = auto()
    #: They may have been shuffled apart.
    EQUAL_AND_UNIQUE = auto()


@dataclass(frozen=True)
class _History:
    """The names of the steps behind a collection."""

    steps: frozenset[str]
    shuffles: frozenset[str]
    #: Results that are already computed, and no longer show whether they were shuffled.
    persisted: frozenset[str]
    is_from_frame: bool

    @staticmethod
    def of(collection: Any, blocks: list[Any]) -> "_History":
        graph = blocks[0].__dask_graph__()
        tasks = {str(key[0]): task for key, task in graph.items() if isinstance(key, tuple)}
        is_done = {
            name: isinstance(task, Future) or hasattr(task, "shape") for name, task in tasks.items()
        }
        return _History(
            frozenset(tasks),
            frozenset(filter(_SHUFFLE.search, tasks)),
            frozenset(name for name in tasks if is_done[name] and not _SOURCE.match(name)),
            not isinstance(collection, da.Array)
            or bool(np.isnan(collection.shape[0]))
            or any("values" in key_split(name) for name in tasks),
        )

    def may_differ_from(self, other: "_History") -> bool:
        """Whether persisting could hide a shuffle in each. Only frames are shuffled."""
        are_apart = self.persisted and other.persisted and self.persisted != other.persisted
        return bool(are_apart) and (self.is_from_frame or other.is_from_frame)


def blocks_beside(X: Any, rows: list[Any], column: Any, name: str) -> tuple[list[Any], Proof]:
    """A block of `column` for each of `rows`, and what is left to check once they are computed."""
    check_collection(column, name)
    are_arrays = isinstance(X, da.Array) and isinstance(column, da.Array)
    if are_arrays and not np.isnan(X.shape[0] + column.shape[0]):
        if X.shape[0] != column.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but {name} has {column.shape[0]}.")
        column = column.rechunk({0: X.chunks[0]})
    blocks = row_blocks(column)
    if len(rows) != len(blocks):
        raise ValueError(
            f"X has {len(rows)} blocks of rows, but {name} has {len(blocks)}; partition them alike."
        )
    ours, theirs = _History.of(X, rows), _History.of(column, blocks)
    if ours.shuffles != theirs.shuffles:
        cause = "do not come from the same shuffle"
    elif ours.may_differ_from(theirs):
        cause = "were persisted apart"
    else:
        return blocks, Proof.NONE if ours.steps & theirs.steps else Proof.EQUAL
    if _has_row_names(X) and _has_row_names(column):
        return blocks, Proof.EQUAL_AND_UNIQUE
    raise ValueError(f"X and {name} {cause}, so their rows may be in different orders. {_CURE}")


def check_not_shuffled(X: da.Array, rows: list[Any]) -> None:
    """Refuse to answer for an array whose rows could not be found again in their frame."""
    if _History.of(X, rows).shuffles:
        raise ValueError(
            "X is an array made from a shuffled or merged frame, so its rows are in another order "
            "than the frame's. Pass the frame or series itself, with any transformer in a "
            "pipeline, or persist the frame before you make the array."
        )


def _has_row_names(collection: Any) -> bool:
    """A merge numbers the rows of each block afresh, and leaves that index unnamed and unsorted."""
    if not hasattr(empty := collection._meta, "iloc"):
        return False
    return bool(collection.known_divisions or any(empty.index.names))


def check_pair(X: Any, column: Any, name: str, proof: Proof) -> None:
    """Refuse two computed blocks whose indexes do not give the proof."""
    if not (hasattr(X, "iloc") and hasattr(column, "iloc")):
        return
    if X.index.equals(column.index):
        if proof is not Proof.EQUAL_AND_UNIQUE or X.index.is_unique:
            return
        cause = "were shuffled or persisted apart, and an index with repeats cannot pair their rows"
    elif X.index.sort_values().equals(column.index.sort_values()):
        cause = "hold the same rows in different orders"
    elif proof is Proof.NONE:
        return
    else:
        cause = "have different indexes, so their rows cannot be paired"
    raise ValueError(f"X and {name} {cause}. {_CURE}")
