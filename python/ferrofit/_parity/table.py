"""Reads a CSV into features and labels, saying what it leaves out and refusing what is unclear."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

Series: TypeAlias = "pd.Series[Any]"

_GAPS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "--", "."]
#: Digits with a currency, a percent sign, or marks between them that `float` does not read.
_NUMBER_LIKE = r"[^\w]{0,3}\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s?[^\w]?"
_LAYOUT_HINT = (
    "If a title is above the header, pass --skip-rows N; or name the separator with --sep."
)


@dataclass(frozen=True)
class Dialect:
    sep: str | None = None
    decimal: str = "."
    encoding: str = "utf-8-sig"
    skip_rows: int = 0


@dataclass
class Table:
    source: str
    #: Columns of floats and columns of text, with NaN for a gap.
    features: pd.DataFrame
    labels: Series
    notes: list[str] = field(default_factory=list)


def bundled_table() -> Table:
    data = load_breast_cancer(as_frame=True)
    labels = pd.Series(data.target_names[data.target], name="diagnosis", dtype=object)
    return Table("scikit-learn's breast cancer data", data.data, labels)


def find_name(wanted: str, names: Iterable[Any], flag: str) -> Any:
    """The one of `names` that the user means, whatever its letter case."""
    names = list(names)
    exact = [name for name in names if str(name) == wanted]
    matches = exact or [n for n in names if str(n).casefold() == wanted.strip().casefold()]
    if len(matches) != 1:
        raise ValueError(f"{flag} {wanted!r} must be one of {_listed(names, 30)}.")
    return matches[0]


def _listed(names: Sequence[Any], most: int = 5) -> str:
    return ", ".join(map(repr, names[:most])) + ", ..." * (len(names) > most)


def read_table(path: Path, dialect: Dialect, target: str | None, ignored: Sequence[str]) -> Table:
    notes: list[str] = []
    cells = _name_columns(_read_cells(path, dialect), notes)
    target = cells.columns[-1] if target is None else find_name(target, cells.columns, "--target")
    left_out = {find_name(name, cells.columns, "--ignore") for name in ignored}

    is_unlabelled = cells[target].str.casefold().isin(_GAPS[:-4])
    if is_unlabelled.any():
        notes.append(f"Left out {is_unlabelled.sum()} row(s) with no {target!r}.")
        cells = cells[~is_unlabelled]
    columns = {
        name: _read_column(cells[name], dialect.decimal, notes)
        for name in cells.columns
        if name != target and name not in left_out
    }
    labels = _read_labels(cells[target], dialect.decimal, notes)
    features = pd.DataFrame(
        {name: values for name, values in columns.items() if values is not None}
    )
    if features.empty:
        raise ValueError(f"No column besides {target!r} can serve as a feature. {_LAYOUT_HINT}")
    return Table(path.name, features.reset_index(drop=True), labels.reset_index(drop=True), notes)


def _read_cells(path: Path, dialect: Dialect) -> pd.DataFrame:
    """Every cell as stripped text, without the empty rows."""
    if dialect.skip_rows < 0:
        raise ValueError(f"--skip-rows must not be negative, but it is {dialect.skip_rows}.")
    try:
        text = io.StringIO(path.read_text(encoding=dialect.encoding))
        # pandas sniffs the separator from the first line that it is given, even an empty one.
        empty_rows = len(list(takewhile(str.isspace, islice(text, dialect.skip_rows, None))))
        text.seek(0)
        cells = pd.read_csv(
            text,
            sep={r"\t": "\t", "tab": "\t"}.get(dialect.sep or "", dialect.sep),
            engine="python",
            skiprows=dialect.skip_rows + empty_rows,
            header=None,
            dtype=str,
            keep_default_na=False,
        )
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path.name} is not {dialect.encoding} text ({error}). Pass its --encoding, such as "
            "cp1252 or utf-16; save a workbook as CSV first."
        ) from None
    except (ValueError, csv.Error, re.error) as error:
        raise ValueError(f"Cannot read {path.name} as a table: {error}. {_LAYOUT_HINT}") from None
    cells = cells.fillna("").apply(lambda column: column.str.strip().str.normalize("NFC"))
    return pd.DataFrame(cells[(cells != "").any(axis=1)])


def _name_columns(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    if len(cells) < 2:
        raise ValueError("The file has no rows below a header. Check the file, and --skip-rows.")
    header, body = cells.iloc[0], cells.iloc[1:]
    names, is_named = header[header != ""].tolist(), (header != "").to_numpy()
    # One full column without a name is an exported index. More mean that this is no header.
    is_filled = ((body != "").mean() > 0.5).to_numpy()
    if len(names) < 2 or np.count_nonzero(is_filled[1:] & ~is_named[1:]) >= len(names):
        raise ValueError(f"The header, {_listed(names)}, does not name the columns. {_LAYOUT_HINT}")
    if sum(bool(re.fullmatch(r"-?\d*[.,]\d+", name)) for name in names) > len(names) / 2:
        raise ValueError(
            f"The first row, {_listed(names)}, is data. Add a header, or lower --skip-rows."
        )
    for name in header[is_named & header.duplicated()]:
        raise ValueError(f"Two columns are named {name!r}; rename one. {_LAYOUT_HINT}")
    if not is_named.all():
        stray = int((body.loc[:, ~is_named] != "").to_numpy().sum())
        notes.append(f"Left out {sum(~is_named)} unnamed column(s), with {stray} filled cell(s).")
    body = body.loc[:, is_named].set_axis(names, axis=1)
    return body[(body != "").any(axis=1)]


def _parse_numbers(text: Series, decimal: str) -> Series:
    """NaN for whatever is not a plain number with this decimal mark."""
    mark = re.escape(decimal)
    text = text.str.replace("−", "-")
    is_number = text.str.fullmatch(
        rf"[-+]?(?:[0-9]+{mark}?[0-9]*|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    # Python's own conversion rounds correctly, and the fast ones may not.
    numbers = text[is_number].str.replace(decimal, ".").astype(object).astype(float)
    return numbers.reindex(text.index)


def _read_column(text: Series, decimal: str, notes: list[str]) -> "Series | None":
    name, present = text.name, text[~text.str.casefold().isin(_GAPS)]
    if present.empty:
        notes.append(f"Left out {name!r}: it is empty.")
        return None
    numbers = _parse_numbers(present, decimal)
    unread = present[~np.isfinite(numbers)]
    if (numbers.notna().any() and unread.str.casefold().eq("none").all()) or unread.empty:
        return numbers.reindex(text.index)
    if numbers.notna().sum() + unread.str.fullmatch(_NUMBER_LIKE).sum() > len(present) / 2:
        value, other = unread.iloc[0], "," if decimal == "." else "."
        cure = f"Correct the cell, or pass --ignore {name!r}."
        if _parse_numbers(unread[:1], other).notna().all() and other in value:
            cure = f"If {other!r} is the decimal mark, pass --decimal {other}; remove it otherwise."
        elif value.casefold() == str(name).casefold():
            cure = "The header is repeated there; delete that row."
        elif unread.index[0] == text.index[0] and len(unread) == 1:
            cure += " If that row is the header, pass --skip-rows."
        raise ValueError(f"Column {name!r} holds {value!r}, which is not a number. {cure}")
    categories = _unify_case(present, notes)
    if categories.nunique() > max(20, len(present) // 2):
        notes.append(f"Left out {name!r}: its text is nearly all different, like names or IDs.")
        return None
    return categories.reindex(text.index)


def _unify_case(text: Series, notes: list[str]) -> Series:
    """Give spellings that differ only in letter case their commonest form."""
    spellings: dict[str, str] = {}
    for spelling in text.value_counts().index:
        spellings.setdefault(spelling.casefold(), spelling)
    if len(spellings) < text.nunique():
        notes.append(f"In {text.name!r}, values that differ only in letter case count as one.")
    return text.str.casefold().map(spellings).astype(object)


def _read_labels(text: Series, decimal: str, notes: list[str]) -> Series:
    numbers = _parse_numbers(text, decimal)
    is_whole = bool(((numbers % 1 == 0) & (numbers.abs() < 2**53)).all())
    labels = numbers.astype(np.int64) if is_whole else _unify_case(text, notes)
    counts = labels.value_counts()
    if len(counts) > max(20, len(labels) // 5):
        raise ValueError(
            f"Column {text.name!r} has {len(counts)} different values, such as {text.iloc[0]!r}, "
            f"so it does not hold classes. Name the labels with --target. {_LAYOUT_HINT}"
        )
    if len(counts) < 2:
        raise ValueError(
            f"Column {text.name!r} has fewer than two classes; choose another --target. "
            f"{_LAYOUT_HINT}"
        )
    for label in counts.index[counts < 2]:
        raise ValueError(
            f"Column {text.name!r} holds {label!r} only once, and a split needs two rows of each "
            "class. Correct or delete that row, or choose another --target."
        )
    return labels
