"""Parameters with an entry for each column or class: a dict, a pandas series, or a sequence."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._input.categories import listed
from ferrofit._parameters import ARRAY
from ferrofit._validation import Floats

#: The parameters, of any estimator, that take labels. Among columns, an integer is a position.
BY_CLASS = ("priors", "class_prior", "class_weight")
BY_COLUMN = (
    *("alpha", "bandwidth", "bounds", "min_categories", "penalty_factor"),
    *("monotonic_cst", "special_values"),
)


def without_pandas(given: Any) -> Any:
    """A series or a frame as a dict by its index, or as a list if that only numbers the rows."""
    if not hasattr(given, "iloc"):
        return given
    keys = given.index.tolist()
    if given.ndim == 1:
        values = given.tolist()
    else:
        values = [without_pandas(row) for _, row in given.iterrows()]
    if keys == list(range(len(keys))):
        return values
    if len(set(keys)) < len(keys):
        raise ValueError(f"A parameter's labels must differ, but they are {listed(keys)}.")
    return dict(zip(keys, values, strict=True))


def by_column(given: Any, labels: Sequence[Any], parameter: str, default: Any = ...) -> Any:
    """Labelled entries as a list in the order of the columns. Anything else is returned as it is.

    Without a `default`, every column needs an entry.
    """
    if not isinstance(given := without_pandas(given), Mapping):
        return _unmasked(given, parameter)
    positions = column_positions(given, labels, parameter)
    return _in_order(dict(zip(positions, given.values(), strict=True)), labels, parameter, default)


def by_class(given: Any, classes: NDArray[Any], parameter: str, default: Any = ...) -> Any:
    """Labelled entries as a list in the order of the classes, like `by_column`."""
    if not isinstance(given := without_pandas(given), Mapping):
        return _unmasked(given, parameter)
    # Times are keys both as NumPy's scalars and as Python's.
    positions = {label: n for form in (classes, classes.tolist()) for n, label in enumerate(form)}
    for key in given:
        if key not in positions:
            raise ValueError(
                f"{parameter} refers to {key!r}, but the classes are {listed(classes.tolist())}. "
                "Label it by those, or give an array in their order."
            )
    entries = {positions[key]: value for key, value in given.items()}
    return _in_order(entries, classes.tolist(), parameter, default)


def _in_order(entries: dict[int, Any], labels: Sequence[Any], parameter: str, default: Any) -> Any:
    if default is ... and (absent := [own for n, own in enumerate(labels) if n not in entries]):
        raise ValueError(f"{parameter} has no entry for {listed(absent)}; give one for each.")
    return [entries.get(position, default) for position in range(len(labels))]


def _unmasked(given: Any, parameter: str) -> Any:
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        raise ValueError(f"{parameter} has masked entries; fill them in.")
    return given


def column_positions(keys: Iterable[Any], labels: Sequence[Any], parameter: str) -> list[int]:
    """Find columns by their names or their positions."""
    named = {label: position for position, label in enumerate(labels)}

    def find(key: Any) -> int:
        if key in named:
            return named[key]
        if isinstance(key, (int, np.integer)) and -len(labels) <= key < len(labels):
            return int(key) % len(labels)
        is_nameless = isinstance(key, str) and not any(isinstance(own, str) for own in labels)
        cure = is_nameless * (
            " X has no names here: fit on a data frame, or give positions. RFE drops the names and "
            "moves the positions, so select the columns first."
        )
        raise ValueError(
            f"{parameter} refers to {key!r}, but the columns are {listed(list(labels))}.{cure}"
        )

    return [find(key) for key in keys]


def check_integer_keys(estimator: Any, names: list[Any]) -> None:
    """Refuse a key that is the name of one of a frame's columns, and the position of another."""
    misleading = {name for n, name in enumerate(names) if isinstance(name, Integral) and name != n}
    for parameter in BY_COLUMN if misleading else ():
        given = without_pandas(getattr(estimator, parameter, None))
        for key in misleading & given.keys() if isinstance(given, Mapping) else ():
            raise ValueError(
                f"In {parameter}, {key} could be a position or the column named {key}. Name the "
                "columns with strings, or give a list in their order."
            )


def resolve_bounds(bounds: Any, labels: Sequence[Any], *, may_meet: bool = False) -> Floats:
    """The lowest and highest value of each column, from any spelling of `bounds`."""
    if is_one_pair(bounds):
        pairs = [without_pandas(bounds)]
    elif len(pairs := by_column(bounds, labels, "bounds", None)) != len(labels):
        raise ValueError(f"bounds has {len(pairs)} entries, but X has {len(labels)} columns.")
    ends = [_ends(pair) for pair in pairs]
    for label, pair, (low, high) in zip(labels, pairs, ends, strict=False):
        if not (low < high or (may_meet and low == high and math.isfinite(low))):
            raise ValueError(
                f"The bounds of column {label!r} must be a pair (low, high) with low "
                f"{'at or ' * may_meet}below high, but they are {pair!r}."
            )
    return np.full((len(labels), 2), ends, dtype=np.float64)


def is_one_pair(bounds: Any) -> bool:
    """Whether `bounds` are the same for every column."""
    if bounds is None or isinstance(bounds := without_pandas(bounds), Mapping):
        return bounds is None
    return len(bounds) == 2 and not any(hasattr(side, "__len__") for side in bounds)


def _ends(pair: Any) -> tuple[float, float]:
    """The two ends as numbers, or NaN if `pair` is no pair of them."""
    if pair is None:
        return -math.inf, math.inf
    # A frame of bounds has a row like this for each column.
    if isinstance(pair, Mapping):
        pair = list(pair.values())
    if type(pair) is not tuple and not ARRAY.accepts(pair):
        return math.nan, math.nan
    try:
        low, high = pair
        return -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError):
        return math.nan, math.nan
