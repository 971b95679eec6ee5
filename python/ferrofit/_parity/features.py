"""A file's columns as the estimators read them, with the command's own notes and cures."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ferrofit._input.categories import as_text
from ferrofit._input.column import Column, check_one_mark
from ferrofit._input.spellings import UnclearText
from ferrofit._input.tables import as_frame, from_series
from ferrofit._input.text import Spelling
from ferrofit._parity.wording import QUOTE_HINT, listed

Series: TypeAlias = "pd.Series[Any]"


def read_features(
    cells: pd.DataFrame, decimal: str | None, notes: list[str]
) -> tuple[pd.DataFrame, dict[str, Series]]:
    """Columns of floats and of categories; and those that are seconds, with any dates as such."""
    features, read = {}, []
    for series in as_frame(cells).iter_columns():
        name = series.name
        try:
            column = from_series(series)
        except TypeError:
            notes.append(f"Left out {name!r}: it holds neither numbers, times nor text.")
            continue
        try:
            spelling = None if column.is_nominal else column.spelling(decimal)
        except UnclearText as unclear:
            if unclear.readings[0].kind == "number":
                raise ValueError(f"{unclear.cause} {_cure(unclear, cells[name])}") from None
            notes.append(f"Left out {name!r}. {unclear.cause}")
            continue
        values = _numbers(column, spelling, notes) if spelling else _categories(column, notes)
        if values is not None:
            features[name] = values
            read.append((column, spelling))
    try:
        check_one_mark([] if decimal else read)
    except UnclearText as unclear:
        raise ValueError(
            f"{unclear.cause} Another column has a decimal comma. If the point separates "
            "thousands, pass --decimal ,; otherwise use one mark."
        ) from None
    times = {
        column.label: _typed(features[column.label], column, own)
        for column, own in read
        if own and own.kind != "number"
    }
    return pd.DataFrame(features), times


def _typed(seconds: Series, column: Column, spelling: Spelling) -> Series:
    if spelling.kind == "duration":
        return seconds
    times = pd.Series((1e6 * seconds.to_numpy()).round().astype("datetime64[us]"))
    return times.dt.tz_localize("UTC").dt.tz_convert(column.zone()) if spelling.unit else times


def _numbers(column: Column, spelling: Spelling, notes: list[str]) -> "Series | None":
    numbers = pd.Series(column.numbers(spelling))
    if numbers.isna().all():
        notes.append(f"Left out {column.label!r}: it is empty.")
        return None
    return numbers


def _categories(column: Column, notes: list[str]) -> "Series | None":
    name, categories = column.label, column.categories()
    names = dict(enumerate(map(as_text, categories)))
    text = pd.Series(column.codes(categories), name=name).map(names)
    if (present := text.dropna()).empty:
        notes.append(f"Left out {name!r}: it is empty.")
        return None
    present = unify_case(present, notes)
    if present.nunique() > max(20, len(present) // 2):
        notes.append(f"Left out {name!r}: its text is nearly all different, like names or IDs.")
        return None
    if words := sorted(
        {cell for cell in column.values[text.isna()] if isinstance(cell, str)} - {""}
    ):
        notes.append(
            f"In {name!r}, {listed(words)} counts as a gap. Rename it if it is a category."
        )
    # The type keeps the estimators from judging the column anew, by the training rows alone.
    return present.reindex(text.index).astype("category")


def unify_case(text: Series, notes: list[str]) -> Series:
    """Give spellings that differ only in letter case their commonest form."""
    spellings: dict[str, str] = {}
    for spelling in text.value_counts().index:
        spellings.setdefault(spelling.casefold(), spelling)
    if len(spellings) < text.nunique():
        notes.append(f"In {text.name!r}, values that differ only in letter case count as one.")
    return text.str.casefold().map(spellings).astype(object)


def _cure(unclear: UnclearText, cells: Series) -> str:
    name, cell, reading = unclear.label, unclear.cell, unclear.readings[0]
    if unclear.is_ambiguous:
        return "Pass --decimal . or --decimal , to name the decimal mark."
    if cell.casefold() == name.casefold():
        return "The header is repeated there; delete that row."
    cure, other = f"Correct the cell, or pass --ignore {name!r}.", ".,"[reading.pattern != ","]
    if other in cell and reading._replace(pattern=other).read(cell) is not None:
        return f"{cure} If {other!r} is the file's decimal mark, pass --decimal {other}."
    if cell.startswith("'") and cell.endswith("'"):
        return f"{cure} {QUOTE_HINT}"
    if np.flatnonzero(cells == cell).tolist() == [0]:
        return f"{cure} If that row is the header, pass --skip-rows, or leave out --no-header."
    return cure
