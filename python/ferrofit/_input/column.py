"""One column, and what it is: numbers, categories or times."""

import datetime
import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._input.categories import Lookup, as_text, find_categories, is_gap
from ferrofit._input.spellings import UnclearText, find_spelling
from ferrofit._input.text import (
    DURATION,
    GAP_WORDS,
    LOCAL_TIME,
    PLAIN,
    PLAIN_NUMBER,
    ZONED_TIME,
    Spelling,
    marks_a_gap,
    parse_iso,
)
from ferrofit._input.zones import as_zone, common_zone
from ferrofit._targets import number_values
from ferrofit._validation import Floats

#: Cells that are read by their text. pandas' own types for times derive from these.
_SPELT = (str, datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_NOT_NUMBERS = (*_SPELT, bytes, complex, np.complexfloating, np.ndarray)
_NULL_TYPES = ("NAType", "NaTType", "MaskedConstant")
#: About so many of a column's distinct times are asked for their zone.
_ZONE_SAMPLE = 1000


@dataclass(frozen=True)
class Column:
    label: Any
    #: Numbers with NaN for a gap, or objects with None.
    values: NDArray[Any]
    #: What the type of the cells makes of `values`, or None if only the cells can tell.
    typed: Spelling | None
    #: Whether its type is a library's own for categories.
    is_nominal: bool = False
    #: The time zone that its type has, or the name of that.
    typed_zone: Any = None

    @classmethod
    def of(cls, label: Any, values: NDArray[Any], *, is_nominal: bool = False) -> "Column":
        kind = values.dtype.kind
        if kind in "fiu":
            return cls(label, values, PLAIN)
        if kind == "M":
            since_1970 = values.astype("datetime64[us]") - np.datetime64(0, "us")
            return cls(label, since_1970 / np.timedelta64(1, "s"), LOCAL_TIME)
        if kind == "m":
            return cls(label, _seconds(values), DURATION)
        if kind not in "bSUOT":
            raise unsupported(label, values.dtype)
        values = (values.astype(str) if kind == "S" else values).astype(object)
        types = set(map(type, values))
        if nulls := {own for own in types if own.__name__ in _NULL_TYPES}:
            values[[type(value) in nulls for value in values]] = None
        types -= {*nulls, type(None)}
        for own in () if is_nominal else types:
            if not (is_number_type(own) or is_spelt_type(own)):
                raise unsupported(label, own.__name__)
        are_numbers = all(map(is_number_type, types)) and not types & {bool, np.bool_}
        return cls(label, values, PLAIN if are_numbers else None, is_nominal)

    def spelling(self, decimal: str | None = None, codes: Sequence[Any] = ()) -> Spelling | None:
        """How the cells spell numbers or times, or None if they are words or truth values.

        Cells that are among the `codes` have no say.
        """
        if self.typed is not None:
            return self.typed
        texts = self._texts()
        if meant := {_plain_meaning(cell_text(code)) for code in codes}:
            texts = [text for text in texts if _plain_meaning(text) not in meant]
        return PLAIN if GAP_WORDS.issuperset(texts) else find_spelling(self.label, texts, decimal)

    def zone(self) -> datetime.tzinfo:
        """The zone of a column of times that have one."""
        if self.typed_zone is not None:
            return as_zone(self.typed_zone)
        by_text = {cell_text(cell).strip(): cell for cell in self._distinct[0] if not is_gap(cell)}
        texts = sorted(by_text)[:: 1 + len(by_text) // _ZONE_SAMPLE]
        moments = (
            parse_iso(own) if isinstance(by_text[own], str) else by_text[own] for own in texts
        )
        return common_zone(
            [own for own in moments if isinstance(own, datetime.datetime) and own.tzinfo]
        )

    def numbers(
        self,
        spelling: Spelling = PLAIN,
        words: Mapping[str, float] | None = None,
        *,
        is_strict: bool = False,
    ) -> Floats:
        """The cells as a column of this `spelling` has them, with NaN for a gap.

        Each of the `words` is read as the number that it is given.
        For a model that takes only numbers, it `is_strict`: a mark such as "?" is no gap.
        """
        # Among times, a number may be one of the words.
        if self.typed is None or (words and self.typed == PLAIN and spelling.kind != "number"):
            distinct, places = self._distinct
            found = [_number(cell, spelling, words, is_strict) for cell in distinct]
            if None in found:
                raise self._refusal(cell_text(distinct[found.index(None)]), spelling, is_strict)
            numbers = np.array(found)[places]
        else:
            numbers = self.values.astype(np.float64, copy=False)
            if not _agree(self.typed, spelling) and not np.isnan(numbers).all():
                raise self._refusal(self._first_cell(), spelling, is_strict)
        if np.isinf(numbers).any():
            raise ValueError(
                f"Input X contains infinity in column {self.label!r}; replace it, or make it NaN."
            )
        return numbers

    def categories(self, rows: NDArray[np.bool_] | None = None) -> list[Any]:
        """The categories in some rows, or in all, sorted."""
        distinct, places = self._category_cells()
        if rows is not None:
            distinct = [distinct[place] for place in np.unique(places[rows])]
        return find_categories(distinct, is_nominal=self.is_nominal)

    def codes(self, categories: list[Any], unknown: float | None = math.nan) -> Floats:
        """Each cell's position among `categories`: NaN for a gap, and otherwise `unknown`."""
        (distinct, places), lookup = self._category_cells(), Lookup(self.label, categories)
        return np.array([lookup.code(value, unknown) for value in distinct], dtype=float)[places]

    @functools.cached_property
    def _distinct(self) -> tuple[list[Any], NDArray[np.uint32]]:
        """The distinct cells, and each row's place among them."""
        values = self.values
        # From 2**53 on, different integers may become the same float.
        if self.typed and not self.is_nominal:
            floats = self.numbers(self.typed)
            values = values if np.any(np.abs(floats) >= 2**53) else floats
        distinct, places = number_values(values)
        cells = distinct.tolist()
        if values.dtype.kind == "O":
            cells = [cell.item() if _is_numpy_scalar(cell) else cell for cell in cells]
        return cells, places

    def _texts(self) -> list[str]:
        return [cell_text(value) for value in self._distinct[0] if not is_gap(value)]

    def _category_cells(self) -> tuple[list[Any], NDArray[np.uint32]]:
        if self.typed not in (None, PLAIN) and not np.isnan(self.values).all():
            raise ValueError(
                f"Column {self.label!r} holds {self._first_cell()!r}, but is categorical. Convert "
                "its times to text, or leave it out of distributions."
            )
        return self._distinct

    def _first_cell(self) -> str:
        numbers = self.values.astype(np.float64)
        first = float(numbers[~np.isnan(numbers)][0])
        if self.typed == PLAIN:
            return as_text(first)
        if self.typed == DURATION:
            return f"{first:g} seconds"
        return str(np.datetime64(round(first), "s")) + "Z" * (self.typed == ZONED_TIME)

    def _refusal(self, cell: str, spelling: Spelling, is_strict: bool) -> ValueError:
        zone = f" {'with' if spelling.unit else 'without'} a zone" * (spelling.kind == "time")
        cure = (
            "Convert or drop the column; WeightedNB and MixedNB take text and times as they are."
            if is_strict
            else f"Correct it, or make it a gap: {self.label!r} must hold {spelling.kind}s, which "
            f"in text are written as {spelling.example()}."
        )
        return ValueError(
            f"Column {self.label!r} holds {cell!r}, which is not a {spelling.kind}{zone}. {cure}"
        )


def check_one_mark(columns: Sequence[tuple[Column, Spelling | None]]) -> None:
    """By itself, "1.234" is a plain number. In a table that also has "0,5", it may be 1234."""
    if not any(spelling and spelling.pattern == "," for _, spelling in columns):
        return
    for column, spelling in columns:
        if column.typed or not spelling or spelling.kind != "number" or spelling.pattern:
            continue
        point, comma = (spelling._replace(pattern=mark) for mark in ".,")
        dotted = [text for text in map(str.strip, column._texts()) if re.search(r"\d\.", text)]
        if dotted and all(comma.read(text) is not None for text in dotted):
            raise UnclearText(column.label, min(dotted), [point, comma])


def read_cell(spelling: Spelling, words: Mapping[str, float], cell: Any) -> float | None:
    """One cell as `Column.numbers` reads it, or None if it needs that method's checks."""
    kind = type(cell)
    number = _number(cell, spelling, words) if is_spelt_type(kind) or kind in (int, float) else None
    return None if number is None or math.isinf(number) else number


def _number(
    cell: Any, spelling: Spelling, words: Mapping[str, float] | None, is_strict: bool = False
) -> float | None:
    if is_gap(cell):
        return math.nan
    if spelling.kind == "number" and is_number_type(type(cell)):
        return float(cell)
    text = cell_text(cell).strip()
    if words and text in words:
        return words[text]
    if (number := spelling.read(text)) is not None:
        return number
    return math.nan if (text in GAP_WORDS if is_strict else marks_a_gap(text)) else None


def _plain_meaning(text: str) -> float | str:
    return float(text) if PLAIN_NUMBER.fullmatch(text := text.strip()) else text


def is_spelt_type(kind: type) -> bool:
    return issubclass(kind, _SPELT) or kind.__name__ == "Period"


def is_number_type(kind: type) -> bool:
    return hasattr(kind, "__float__") and not issubclass(kind, _NOT_NUMBERS)


def _seconds(durations: NDArray[Any]) -> Any:
    # Months and years have no one length, so NumPy divides them only once they have their mean.
    is_loose = np.datetime_data(durations.dtype)[0] in "YM"
    return (durations.astype("timedelta64[s]") if is_loose else durations) / np.timedelta64(1, "s")


def _is_numpy_scalar(cell: Any) -> bool:
    # The `item` of a time may be its ticks.
    return isinstance(cell, np.generic) and cell.dtype.kind not in "Mm"


def cell_text(cell: Any) -> str:
    """A cell as text that its spelling reads. One of pandas' periods counts as its start."""
    if isinstance(cell, np.timedelta64):
        cell = cell.astype("timedelta64[us]").item()
    elif isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]")
    elif type(cell).__name__ == "Period":
        cell = cell.start_time
    return as_text(cell)


def _agree(typed: Spelling, wanted: Spelling) -> bool:
    """A time with a zone and one without may be a day apart, so neither stands for the other."""
    return typed.kind == wanted.kind and (typed.kind != "time" or typed.unit == wanted.unit)


class _ColumnTypeError(TypeError, ValueError):
    """A column holds something that no model describes."""


def unsupported(label: Any, kind: Any) -> _ColumnTypeError:
    return _ColumnTypeError(
        f"Column {label!r} has the type {kind}. Each cell of this argument must be a string, a "
        "number, a boolean or a time; convert the column or drop it."
    )
