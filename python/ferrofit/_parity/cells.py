"""Reads a CSV into named columns of text."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

LAYOUT_HINT = (
    "If a title is above the header, pass --skip-rows N; or name the separator with --sep."
)


@dataclass(frozen=True)
class Dialect:
    sep: str | None = None
    decimal: str = "."
    encoding: str = "utf-8-sig"
    skip_rows: int = 0


def listed(names: Sequence[Any], most: int = 5) -> str:
    return ", ".join(map(repr, names[:most])) + ", ..." * (len(names) > most)


def read_cells(path: Path, dialect: Dialect, notes: list[str]) -> pd.DataFrame:
    """Every cell as stripped text under its column's name, without the empty rows."""
    if dialect.skip_rows < 0:
        raise ValueError(f"--skip-rows must not be negative, but it is {dialect.skip_rows}.")
    try:
        text = path.read_text(encoding=dialect.encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path.name} is not {dialect.encoding} text ({error}). Pass its --encoding, such as "
            "cp1252 or utf-16; save a workbook as CSV first."
        ) from None
    everything = [f"{line}\n" for line in text.split("\n")]
    lines = list(dropwhile(str.isspace, everything[dialect.skip_rows :]))
    try:
        sep = {r"\t": "\t", "tab": "\t"}.get(dialect.sep or "", dialect.sep) or _sniff(lines[:50])
        rows = _align(_split(lines, sep, len(everything) - len(lines) + 1, notes))
    except (ValueError, csv.Error, re.error) as error:
        raise ValueError(f"Cannot read {path.name} as a table: {error}. {LAYOUT_HINT}") from None
    cells = pd.DataFrame(rows, dtype=str)
    return _name_columns(cells.apply(lambda column: column.str.normalize("NFC")), notes)


def _sniff(lines: list[str]) -> str:
    """The separator in the header that cuts the most lines into equally many cells."""
    if not lines:
        raise ValueError("it has no rows")
    votes = {}
    # A tie goes to the earliest, because commas also occur in names and numbers.
    for sep in "\t;|,":
        widths = [len(row) for row in csv.reader(lines, delimiter=sep, skipinitialspace=True)]
        if widths[0] > 1:
            votes[sep] = max(Counter(width for width in widths if width > 1).values())
    return max(votes, key=votes.__getitem__) if votes else csv.Sniffer().sniff(lines[0]).delimiter


def _split(lines: list[str], sep: str, first: int, notes: list[str]) -> dict[int, list[str]]:
    """The rows that hold anything, by line number. A longer separator is a regular expression."""
    if len(sep) > 1:
        rows = {first + n: re.split(sep, line.strip()) for n, line in enumerate(lines)}
    else:
        reader = csv.reader(lines, delimiter=sep, skipinitialspace=sep != " ", strict=True)
        rows, start, joined = {}, first, []
        try:
            for row in reader:
                rows[start], end = row, first + reader.line_num - 1
                if end > start:
                    joined.append(f"{start}-{end}")
                start = end + 1
        except csv.Error as error:
            raise ValueError(f"{error}; check the quotes from line {start} on") from None
        if joined:
            notes.append(
                f"Double quotes join lines {listed(joined)} into one row each. If those are "
                "separate rows, remove the quotes."
            )
    stripped = {line: [cell.strip() for cell in row] for line, row in rows.items()}
    return {line: row for line, row in stripped.items() if any(row)}


def _align(rows: dict[int, list[str]]) -> list[list[str]]:
    """Give each row the header's width, and refuse filled cells beyond it."""
    width = len(next(iter(rows.values()), []))
    long = [line for line, row in rows.items() if any(row[width:])]
    if long and width > 1 and all(len(row) == width + 1 for row in list(rows.values())[1:]):
        raise ValueError(
            "the header is one name short. If the rows begin with row names, as R writes them, "
            "begin the header with a separator; otherwise add the missing name"
        )
    for line in long:
        raise ValueError(f"line {line} has {len(rows[line])} cells, but the header has {width}")
    return [row[:width] + [""] * (width - len(row)) for row in rows.values()]


def _name_columns(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    if len(cells) < 2:
        raise ValueError("The file has no rows below a header. Check the file, and --skip-rows.")
    header, body = cells.iloc[0], cells.iloc[1:]
    names, is_named = header[header != ""].tolist(), (header != "").to_numpy()
    # One full column without a name is an exported index. More mean that this is no header.
    is_filled = ((body != "").mean() > 0.5).to_numpy()
    if len(names) < 2 or np.count_nonzero(is_filled[1:] & ~is_named[1:]) >= len(names):
        raise ValueError(f"The header, {listed(names)}, does not name the columns. {LAYOUT_HINT}")
    if sum(bool(re.fullmatch(r"-?\d*[.,]\d+", name)) for name in names) > len(names) / 2:
        raise ValueError(
            f"The first row, {listed(names)}, is data. Add a header, or lower --skip-rows."
        )
    for name in header[is_named & header.duplicated()]:
        raise ValueError(
            f"Two columns are named {name!r}; rename one, or add a header if that row is data. "
            f"{LAYOUT_HINT}"
        )
    # Whole numbers and words can be names, so this is no error.
    is_like_data = header.str.fullmatch(r"[-+]?\d+(?:[.,]\d+)?") | (body == header).any()
    if is_like_data[is_named].mean() > 0.5:
        notes.append(f"The header, {listed(names)}, looks like data. If it is, add a header.")
    if not is_named.all():
        stray = int((body.loc[:, ~is_named] != "").to_numpy().sum())
        notes.append(f"Left out {sum(~is_named)} unnamed column(s), with {stray} filled cell(s).")
    body = body.loc[:, is_named].set_axis(names, axis=1)
    return body[(body != "").any(axis=1)]
