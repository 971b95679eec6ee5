"""Reads a table of mixed types, one column at a time."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from ferrofit import _ferrofit
from ferrofit._columns import column_labels, column_positions
from ferrofit._parameters import check_parameter, one_of
from ferrofit._targets import number_values
from ferrofit._validation import Floats
from ferrofit._warn import warn

_CATEGORY_TYPES = (str, bool, np.bool_)
#: A step of a scale that is a range, such as "3+", "<1", "2-4", "5more" or "more".
_RANGE = re.compile(
    r"[<>≤≥]=? ?\d+|\d+ ?(\+|(-|to) ?\d+)|(\d+ ?(or |and )?)?(more|less|over|under)( (than )?\d+)?",
    re.IGNORECASE,
)
_CURE = "Correct it, or set handle_unknown='missing' to ignore it."


@dataclass(frozen=True)
class Column:
    label: Any
    #: Numbers with NaN for a gap, or objects with None.
    values: NDArray[Any]
    holds_categories: bool

    def numbers(self) -> Floats:
        try:
            numbers = self.values.astype(np.float64, copy=False)
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"Column {self.label!r} must hold numbers, or be declared 'categorical' in "
                f"distributions: {error}"
            ) from None
        if np.isinf(numbers).any():
            raise ValueError(
                f"Input X contains infinity in column {self.label!r}; replace it, or make it NaN."
            )
        return numbers

    def counts(self) -> Floats:
        numbers = self.numbers()
        for value in numbers[(numbers < 0) | (np.floor(numbers) < numbers)]:
            raise ValueError(
                f"Column {self.label!r} is 'poisson' but holds {value}, which is not a count; "
                "choose another distribution for it."
            )
        return numbers

    def categories(self, rows: NDArray[np.bool_] | slice) -> list[Any]:
        """The distinct values in some rows, sorted."""
        found = {value for value in self._distinct(rows)[0] if not _is_gap(value)}
        return sorted(found, key=lambda value: (isinstance(value, str), value))

    def codes(self, categories: list[Any], *, refuse_unknown: bool = False) -> Floats:
        """Each cell's position among `categories`, or NaN if it is not there."""
        distinct, numbers = self._distinct(slice(None))
        if not refuse_unknown:
            self._warn_of_other_types(distinct, categories)
        if {int, float} <= {*map(type, categories), *map(type, distinct)}:
            # A long integer can match a float only once it is rounded in the same way.
            categories, distinct = (
                [float(v) if type(v) is int else v for v in side] for side in (categories, distinct)
            )
        positions = {category: position for position, category in enumerate(categories)}
        for value in distinct if refuse_unknown else ():
            if value not in positions and not _is_gap(value):
                raise ValueError(
                    f"Column {self.label!r} holds {value!r}, but its categories are "
                    f"{_listed(categories)}. {_CURE}"
                )
        return np.array([positions.get(value, np.nan) for value in distinct], dtype=float)[numbers]

    def _warn_of_other_types(self, distinct: list[Any], categories: list[Any]) -> None:
        known = set(map(sort_of, _one_of_each_type(categories)))
        for value in _one_of_each_type(distinct):
            if known and sort_of(value) not in known:
                warn(
                    f"Column {self.label!r} holds {value!r}, but its categories are "
                    f"{' and '.join(sorted(known))}, such as {categories[0]!r}, so such cells "
                    "count as missing. Convert the column to the type that it had in training."
                )
                return

    def warn_of_stray_text(self, categories: list[Any]) -> None:
        """Warn if a few cells of text have made categories of a column of numbers."""
        stray = [value for value in categories if not _reads_as_number(value)]
        count = len(categories) - len(stray)
        # A short scale, such as "0", "1" and "3+", is meant as categories.
        if count <= 10 and sum(isinstance(v, str) and v.isdigit() for v in categories) == count:
            stray = [value for value in stray if not _RANGE.fullmatch(str(value))]
        if stray and (len(stray) < count or (count and all(map(_marks_a_gap, stray)))):
            warn(
                f"Column {self.label!r} is mostly numbers, but {stray[0]!r} makes it categorical. "
                "Make such cells NaN and the column numeric, or declare it 'categorical' in "
                "distributions."
            )

    def _distinct(self, rows: NDArray[np.bool_] | slice) -> tuple[list[Any], NDArray[np.uint32]]:
        values = self.values
        if not self.holds_categories and not _loses_digits(floats := self.numbers()):
            values = floats
        distinct, numbers = number_values(values[rows])
        return [v.item() if isinstance(v, np.generic) else v for v in distinct.tolist()], numbers


def _listed(values: Sequence[Any]) -> str:
    return f"[{', '.join(map(repr, values[:20]))}{', ...' * (len(values) > 20)}]"


def _loses_digits(numbers: Floats) -> bool:
    """Whether different integers may have become the same float."""
    return bool(np.any(np.abs(numbers) >= 2**53))


def _reads_as_number(value: Any) -> bool:
    try:
        return not isinstance(value, bool) and math.isfinite(float(value))
    except (TypeError, ValueError):
        return False


def _marks_a_gap(value: Any) -> bool:
    letters = "".join(filter(str.isalnum, str(value))).casefold()
    return letters in ("", "na", "nan", "none", "null", "missing", "unknown")


def _one_of_each_type(values: list[Any]) -> list[Any]:
    return list({type(value): value for value in values if not _is_gap(value)}.values())


def sort_of(value: Any) -> str:
    """Values of different sorts are never equal."""
    if isinstance(value, str):
        return "text"
    return "numbers" if isinstance(value, Number) else type(value).__name__


def _is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def read_columns(estimator: Any, X: Any, *, reset: bool) -> list[Column]:
    """Split a frame, an array or a list of dicts, and record (if `reset`) or check its columns."""
    if isinstance(X, Mapping) and not sparse.issparse(X):
        raise TypeError("X is one dict, but it must be a list of rows; pass [X].")
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return _from_dicts(estimator, X, reset=reset)
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        if 0 in frame.shape:
            raise ValueError(f"X has the shape {frame.shape}, but needs a row and a column.")
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return [_from_series(series) for series in frame.iter_columns()]
    # NumPy would turn the numbers in a list of mixed rows into text.
    is_mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
    array = check_array(
        np.array(X, dtype=object) if is_mixed else X,
        dtype=None,
        ensure_all_finite=False,
        estimator=estimator,
    )
    validate_data(estimator, array, reset=reset, skip_check_array=True)
    return [_from_array(position, values) for position, values in enumerate(array.T)]


def describe_columns(
    estimator: Any, columns: list[Column], kinds: Sequence[str], weights: Floats | None
) -> tuple[dict[Any, str], dict[Any, list[Any]]]:
    """Each column's kind, as declared among `kinds` or else by its type, and any categories."""
    declared = _declared_kinds(estimator, [column.label for column in columns], kinds)
    counted = slice(None) if weights is None else weights > 0
    distributions, categories = {}, {}
    for position, (label, column) in enumerate(zip(column_labels(estimator), columns, strict=True)):
        default = "categorical" if column.holds_categories else "kde"
        distributions[label] = declared.get(position, default)
        if distributions[label] == "categorical":
            categories[label] = column.categories(counted)
            if position not in declared:
                column.warn_of_stray_text(categories[label])
    return distributions, categories


def _declared_kinds(estimator: Any, names: list[Any], kinds: Sequence[str]) -> dict[int, str]:
    declared = estimator.distributions or {}
    if isinstance(declared, str):
        return dict.fromkeys(range(len(names)), declared)
    owner, rule = type(estimator).__name__, one_of(*kinds)
    for key, kind in declared.items():
        check_parameter(owner, f"distributions[{key!r}]", kind, rule)
    positions = column_positions(declared, names, "distributions")
    return dict(zip(positions, declared.values(), strict=True))


def _from_dicts(estimator: Any, rows: Sequence[Any], *, reset: bool) -> list[Column]:
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(f"Row 0 of X is a dict, so row {number} must be, but it is {row!r}.")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if reset:
        if not keys or not all(isinstance(key, str) for key in keys):
            raise ValueError(f"The keys of X must name its columns in text, not {_listed(keys)}.")
        estimator.n_features_in_ = len(keys)
        estimator.feature_names_in_ = np.array(keys, dtype=object)
    if not hasattr(estimator, "feature_names_in_"):
        raise ValueError(
            "X is a list of dicts, but the model's columns have no names. Fit it on a data frame "
            "or on dicts, or pass lists."
        )
    labels = column_labels(estimator)
    if getattr(estimator, "handle_unknown", None) == "error" and (unknown := {*keys} - {*labels}):
        raise ValueError(
            f"X has the key {next(key for key in keys if key in unknown)!r}, but the columns are "
            f"{_listed(labels)}. {_CURE}"
        )
    return [
        _from_array(label, np.fromiter((row.get(label) for row in rows), object, len(rows)))
        for label in labels
    ]


def _from_series(series: Any) -> Column:
    import narwhals.stable.v2 as nw

    native, label = series.to_native(), series.name
    # A pandas column that NumPy holds needs no conversion, and text alone has no nulls to find.
    if isinstance(getattr(native, "dtype", None), np.dtype):
        values = native.to_numpy()
        is_text = values.dtype.kind == "O" and _ferrofit.are_all_text(np.ascontiguousarray(values))
        if is_text or values.dtype.kind in "fiu":
            return Column(label, values, is_text)
    dtype = series.dtype
    # Long integers keep their digits, which they need as categories. Arrow refuses to round them.
    if dtype.is_numeric() and not (dtype.is_integer() and _has_long_integers(series)):
        return Column(label, np.asarray(series.cast(nw.Float64).to_numpy(), np.float64), False)
    if dtype == nw.Unknown:
        return _from_array(label, series.to_numpy())
    is_null = series.is_null().to_numpy()
    if (
        dtype not in (nw.String, nw.Categorical, nw.Enum, nw.Boolean, nw.Object)
        and not dtype.is_integer()
        and not is_null.all()
    ):
        raise _unsupported(label, dtype)
    values = np.fromiter(series.to_list(), dtype=object, count=len(series))
    values[is_null] = None
    return _from_array(label, values, holds_categories=dtype in (nw.Categorical, nw.Enum))


def _has_long_integers(series: Any) -> bool:
    return any(not _is_gap(end) and abs(int(end)) >= 2**53 for end in (series.min(), series.max()))


def _from_array(label: Any, values: NDArray[Any], holds_categories: bool = False) -> Column:
    if values.dtype.kind in "fiu":
        return Column(label, values, False)
    if values.dtype.kind not in "bUOT":
        raise _unsupported(label, values.dtype)
    values = values.astype(object)
    for kind in (kinds := set(map(type, values))):
        if kind.__name__ == "NAType":
            values[[isinstance(value, kind) for value in values]] = None
        elif not (issubclass(kind, str | None) or hasattr(kind, "__float__") or holds_categories):
            raise _unsupported(label, kind.__name__)
    holds_categories |= any(issubclass(kind, _CATEGORY_TYPES) for kind in kinds)
    return Column(label, values, holds_categories)


class _ColumnTypeError(TypeError, ValueError):
    """A column holds something that no distribution describes."""


def _unsupported(label: Any, kind: Any) -> _ColumnTypeError:
    return _ColumnTypeError(
        f"Column {label!r} has the type {kind}. Each cell of this argument must be a string, a "
        "number or a boolean; convert the column or drop it."
    )
