"""Splits a frame, an array, a list of rows or a list of dicts into its columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from ferrofit import _ferrofit
from ferrofit._columns import column_labels
from ferrofit._input.categories import IGNORING_CURE, is_gap, listed
from ferrofit._input.column import Column, unsupported
from ferrofit._input.text import PLAIN, ZONED_TIME
from ferrofit._validation import unmasked


def read_columns(estimator: Any, X: Any, *, reset: bool) -> list[Column]:
    """Split `X`, and record (if `reset`) or check the number and names of its columns."""
    X = as_array_or_frame(X)
    if isinstance(X, list | tuple):
        return _from_dicts(estimator, X, reset=reset)
    if (frame := as_frame(X)) is not None:
        if 0 in frame.shape:
            raise ValueError(f"X has the shape {frame.shape}, but needs a row and a column.")
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return [from_series(series) for series in frame.iter_columns()]
    array = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator)
    validate_data(estimator, array, reset=reset, skip_check_array=True)
    return [Column.of(position, values) for position, values in enumerate(array.T)]


def as_array_or_frame(X: Any) -> Any:
    """`X` with a gap for each masked cell. A list becomes an array, unless its rows are dicts."""
    if isinstance(X, Mapping) and not sparse.issparse(X):
        raise TypeError("X is one dict, but it must be a list of rows; pass [X].")
    if isinstance(X, Iterator):
        raise TypeError("X can be read only once, but it must be a list of rows; pass list(X).")
    if isinstance(X, list | tuple) and not (X and isinstance(X[0], Mapping)):
        if X and all(isinstance(row, np.ndarray) for row in X):
            X = np.ma.array(X) if any(map(np.ma.is_masked, X)) else np.array(X)
        else:
            # Any other type would round long integers, or make each cell as wide as the longest.
            X = np.array(X, dtype=object)
    return unmasked(X)


def as_frame(X: Any) -> Any:
    """`X` as a frame of narwhals, or None if it is no data frame."""
    if isinstance(X, np.ndarray):
        return None
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def from_series(series: Any) -> Column:
    """One column of a frame of narwhals."""
    import narwhals.stable.v2 as nw

    native, label = series.to_native(), series.name
    # A pandas column that NumPy holds needs no conversion, and text alone has no nulls to find.
    if isinstance(getattr(native, "dtype", None), np.dtype):
        values = native.to_numpy()
        is_text = values.dtype.kind == "O" and _ferrofit.are_all_text(np.ascontiguousarray(values))
        return Column(label, values, None) if is_text else Column.of(label, values)
    dtype = series.dtype
    # Long integers keep their digits, which they need as categories. Arrow refuses to round them.
    if dtype.is_numeric() and not (dtype.is_integer() and _has_long_integers(series)):
        return Column(label, np.asarray(series.cast(nw.Float64).to_numpy(), np.float64), PLAIN)
    if getattr(dtype, "time_zone", None):
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        zone = getattr(getattr(native, "dtype", None), "tz", None) or dtype.time_zone
        return replace(from_series(in_utc), typed=ZONED_TIME, typed_zone=zone)
    if dtype.is_temporal() or dtype == nw.Unknown:
        return Column.of(label, series.to_numpy())
    is_null = series.is_null().to_numpy()
    if dtype.is_nested() and not is_null.all():
        raise unsupported(label, dtype)
    values = np.fromiter(series.to_list(), dtype=object, count=len(series))
    values[is_null] = None
    if dtype == nw.String:
        return Column(label, values, None)
    return Column.of(label, values, is_nominal=dtype in (nw.Categorical, nw.Enum))


def _has_long_integers(series: Any) -> bool:
    ends = Column.of(None, np.array([series.min(), series.max()], dtype=object)).values
    return any(not is_gap(end) and abs(int(end)) >= 2**53 for end in ends)


def _from_dicts(estimator: Any, rows: Sequence[Any], *, reset: bool) -> list[Column]:
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(f"Row 0 of X is a dict, so row {number} must be, but it is {row!r}.")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if reset:
        _check_new_keys(keys, rows)
        estimator.n_features_in_ = len(keys)
        estimator.feature_names_in_ = np.array(keys, dtype=object)
    if not hasattr(estimator, "feature_names_in_"):
        raise ValueError(
            "X is a list of dicts, but the model's columns have no names. Fit it on a data frame "
            "or on dicts, or pass lists."
        )
    labels = column_labels(estimator)
    if unknown := {*keys} - {*labels}:
        _check_unknown_keys(unknown, rows, labels, getattr(estimator, "handle_unknown", None))
    return [
        Column.of(label, np.fromiter((row.get(label) for row in rows), object, len(rows)))
        for label in labels
    ]


def _check_new_keys(keys: list[Any], rows: Sequence[Any]) -> None:
    if not keys or not all(isinstance(key, str) for key in keys):
        raise ValueError(f"The keys of X must name its columns in text, not {listed(keys)}.")
    first_spellings: dict[str, str] = {}
    for key in keys:
        first = first_spellings.setdefault(key.strip().casefold(), key)
        if first != key and not any(first in row and key in row for row in rows):
            raise ValueError(
                f"Some rows of X have the key {first!r}, and others {key!r}. Spell it one way."
            )


def _check_unknown_keys(
    unknown: set[Any], rows: Sequence[Any], labels: list[Any], handle_unknown: str | None
) -> None:
    """A key that is no column is ignored only where it cannot be a misspelt one."""
    for number, row in enumerate(rows):
        if not (strange := [key for key in row if key in unknown]):
            continue
        if absent := [label for label in labels if label not in row]:
            raise ValueError(
                f"Row {number} of X has the key {strange[0]!r}, which is no column, and lacks "
                f"{listed(absent)}. Correct or remove the key, or give None for each gap."
            )
        if handle_unknown == "error":
            raise ValueError(
                f"X has the key {strange[0]!r}, but the columns are {listed(labels)}. "
                f"{IGNORING_CURE}"
            )
