"""Columns as users name them: in parameters, in tables and plots, and in errors."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ferrofit._parameters import ARRAY
from ferrofit._validation import Floats


def column_labels(estimator: Any) -> list[Any]:
    """The name of each column that the estimator was fitted on, or else its position."""
    return list(getattr(estimator, "feature_names_in_", range(estimator.n_features_in_)))


def term_names(estimator: Any) -> list[str]:
    """The columns as tables and plots name them."""
    return [name if isinstance(name, str) else f"x{name}" for name in column_labels(estimator)]


def column_positions(keys: Iterable[Any], labels: Sequence[Any], parameter: str) -> list[int]:
    """Find columns by their names or their positions."""
    named = {label: position for position, label in enumerate(labels)}

    def find(key: Any) -> int:
        if key in named:
            return named[key]
        if isinstance(key, (int, np.integer)) and -len(labels) <= key < len(labels):
            return int(key) % len(labels)
        shown = ", ".join(map(repr, labels[:50])) + ", ..." * (len(labels) > 50)
        raise ValueError(f"{parameter} refers to {key!r}, but the columns are [{shown}].")

    return [find(key) for key in keys]


def resolve_bounds(bounds: Any, labels: Sequence[Any], *, may_meet: bool = False) -> Floats:
    """The lowest and highest value of each column, from any spelling of `bounds`."""
    resolved = np.empty((len(labels), 2))
    resolved[:] = -np.inf, np.inf
    if bounds is None:
        return resolved
    if isinstance(bounds, Mapping):
        pairs = dict(zip(column_positions(bounds, labels, "bounds"), bounds.values(), strict=True))
    elif len(bounds) == 2 and not any(ARRAY.accepts(side) for side in bounds):
        pairs = dict.fromkeys(range(len(labels)), bounds)
    elif len(bounds) == len(labels):
        pairs = dict(enumerate(bounds))
    else:
        raise ValueError(f"bounds has {len(bounds)} entries, but X has {len(labels)} columns.")
    ends = [_ends(pair) for pair in pairs.values()]
    for (column, pair), (low, high) in zip(pairs.items(), ends, strict=True):
        if not (low < high or (may_meet and low == high and math.isfinite(low))):
            raise ValueError(
                f"The bounds of column {labels[column]!r} must be a pair (low, high) with low "
                f"{'at or ' * may_meet}below high, but they are {pair!r}."
            )
    resolved[list(pairs)] = np.reshape(ends, (-1, 2))
    return resolved


def _ends(pair: Any) -> tuple[float, float]:
    """The two ends as numbers, or NaN if `pair` is no pair of them."""
    if pair is None:
        return -math.inf, math.inf
    if type(pair) is not tuple and not ARRAY.accepts(pair):
        return math.nan, math.nan
    try:
        low, high = pair
        return -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError):
        return math.nan, math.nan


def name_column(error: ValueError, labels: Sequence[Any] | None) -> None:
    """Put a column's label in place of its position in an error from Rust, once."""
    position = vars(error).pop("column", None)
    if position is not None and labels is not None:
        error.args = (str(error).replace(f"column {position}", f"column {labels[position]!r}", 1),)


@contextmanager
def naming_columns(labels: Sequence[Any]) -> Iterator[None]:
    """For work on some of an estimator's columns. Its `fit` and predictions name all of them."""
    try:
        yield
    except ValueError as error:
        name_column(error, labels)
        raise
