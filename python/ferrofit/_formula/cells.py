"""A frame's columns as numbers with NaN for a gap, and back as the series that expressions take."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ferrofit._formula.grammar import Use, absent_column
from ferrofit._input.categories import UNKNOWN, listed
from ferrofit._input.column import Column, check_one_mark
from ferrofit._input.spellings import UnclearText
from ferrofit._input.tables import as_frame, from_series
from ferrofit._input.text import Spelling
from ferrofit._validation import Floats

#: The cells of each column by its name. A category is its position among the column's.
Cells = dict[str, Floats]
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Reading(NamedTuple):
    """What a column's cells mean, as the fit found it."""

    #: None for categories.
    spelling: Spelling | None
    categories: list[Any]
    #: Whether the column's own type has an order.
    is_ordered: bool = False
    #: Whether expressions take it as pandas' categories or times, and not as objects or seconds.
    is_typed: bool = False

    def cells(self, column: Column) -> Floats:
        if self.spelling:
            return column.numbers(self.spelling)
        codes = column.codes(self.categories, UNKNOWN)
        if len(unseen := np.flatnonzero(codes == UNKNOWN)):
            raise unseen_level(column.label, column.values[unseen[:1]].tolist()[0], self.categories)
        return codes

    def series(self, cells: Floats) -> "pd.Series[Any]":
        if self.spelling and self.is_typed:
            kind = "datetime64[us]" if self.spelling.kind == "time" else "timedelta64[us]"
            return pd.Series(np.round(1e6 * cells).astype(np.int64).astype(kind))
        if self.spelling:
            return pd.Series(cells, copy=True)
        categories = pd.Index(self.categories, tupleize_cols=False)
        if self.is_typed and categories.dtype != bool:
            return pd.Series(
                pd.Categorical.from_codes(cells.astype(int), categories, self.is_ordered)
            )
        return pd.Series(categories.take(cells.astype(int)))


def unseen_level(name: str, level: Any, known: list[Any]) -> ValueError:
    return ValueError(
        f"{name!r} has the level {level!r}, but the model knows only {listed(known)}. Correct it, "
        "or leave its rows out."
    )


def frame_of(data: Any) -> Any:
    """A frame of narwhals, from any library's, from a dict of columns or from a list of dicts."""
    if isinstance(data, Mapping) and not any(map(np.ndim, data.values())):
        data = [data]
    if isinstance(data, Mapping | list):
        data = pd.DataFrame(data, dtype=object)
    if (frame := as_frame(data)) is None or not len(frame):
        kind = type(data).__name__ if frame is None else "an empty one"
        raise ValueError(f"data must be a pandas or polars data frame with rows, not {kind}.")
    # pandas numbers the columns of an array, and "." must stand for those too.
    return frame.rename({name: str(name) for name in frame.columns if not isinstance(name, str)})


def read(frame: Any, readings: Mapping[str, Reading]) -> Cells:
    return {name: reading.cells(_column(frame, name)) for name, reading in readings.items()}


def learn(frame: Any, uses: Mapping[str, Collection[Use]]) -> tuple[dict[str, Reading], Cells]:
    columns = {name: _column(frame, name) for name in uses}
    readings = {name: _reading(frame[name], own, set(uses[name])) for name, own in columns.items()}
    check_one_mark([(columns[name], reading.spelling) for name, reading in readings.items()])
    return readings, {name: readings[name].cells(column) for name, column in columns.items()}


def take(cells: Cells, rows: Any) -> Cells:
    return {name: own[rows] for name, own in cells.items()}


def complete_rows(cells: Cells) -> NDArray[np.bool_]:
    return np.asarray(~np.any([np.isnan(own) for own in cells.values()], axis=0))


def distinct_rows(columns: list[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """One of each set of rows that are alike, and each row's set."""
    places, count = np.zeros(len(columns[0]), dtype=np.intp), 1
    for column in columns:
        codes, values = pd.factorize(column)
        places, sets = pd.factorize(places * len(values) + codes)
        if (count := len(sets)) == len(places):
            break
    rows = np.empty(count, dtype=np.intp)
    rows[places] = np.arange(len(places))
    return rows, places


def _column(frame: Any, name: str) -> Column:
    if name not in frame.columns:
        raise absent_column(name, frame.columns)
    return from_series(frame[name])


def _reading(series: Any, column: Column, uses: set[Use]) -> Reading:
    is_factor, is_written = uses <= {"C", "quoted"}, bool(uses & {"quoted", "compared", "accessor"})
    if column.is_nominal:
        categories = _in_their_own_order(series, column.categories())
        reading = Reading(None, categories, nw.is_ordered_categorical(series), is_typed=True)
    elif (spelling := _spelling(column, is_factor or is_written)) is None:
        categories = column.categories()
        if not is_written and all(_WHOLE_NUMBER.fullmatch(str(own)) for own in categories):
            categories = sorted(map(int, categories))
        reading = Reading(None, categories, is_typed=uses <= {"alone", "C", "quoted"})
    elif spelling.kind != "number":
        return _reading_of_times(
            column.label, spelling, uses, is_typed=is_factor or is_written or "dates" in uses
        )
    else:
        reading = Reading(None, whole(column.categories()), is_typed=True)
        reading = reading if is_factor else Reading(spelling, [])
    if "compared" in uses and not any(isinstance(own, str) for own in reading.categories):
        raise ValueError(
            f"The formula compares {column.label!r} with text, but that column holds none. Write "
            "its values without quotes."
        )
    return reading


def _spelling(column: Column, prefers_text: bool) -> Spelling | None:
    """Text that the formula takes as such may spell anything. Only dates are then still read."""
    try:
        spelling = column.spelling()
    except UnclearText as error:
        if prefers_text and error.readings[0].kind != "time":
            return None
        raise
    is_text = prefers_text and not column.typed and spelling and spelling.kind != "time"
    return None if is_text else spelling


def _reading_of_times(name: str, spelling: Spelling, uses: set[Use], is_typed: bool) -> Reading:
    if spelling.unit and uses & {"compared", "accessor", "dates"}:
        raise ValueError(
            f"{name!r} holds times with a zone, whose hours and days depend on it. Convert them to "
            "local times without a zone."
        )
    return Reading(spelling, [], is_typed=is_typed)


def whole(levels: list[Any]) -> list[Any]:
    """A column of whole numbers is read as floats, but its levels are named as it was written."""
    are_whole = all(isinstance(own, float) and own.is_integer() for own in levels)
    return [int(own) for own in levels] if are_whole else levels


def _in_their_own_order(series: Any, present: list[Any]) -> list[Any]:
    """The first category of pandas or of a polars Enum is the baseline, as it is in R."""
    if not (series.implementation.is_pandas_like() or nw.is_ordered_categorical(series)):
        return present
    known = set(present)
    return [own for own in series.cat.get_categories().to_list() if own in known]
