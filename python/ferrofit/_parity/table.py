"""Types columns as features and labels, saying what it leaves out and refusing what is unclear."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from ferrofit._parity.codes import are_codes
from ferrofit._parity.dialect import Dialect
from ferrofit._parity.formats import read_columns
from ferrofit._parity.wording import LAYOUT_HINT, QUOTE_HINT, from_shell, listed

Series: TypeAlias = "pd.Series[Any]"

_GAP_WORDS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null"]
#: These are gaps too, except among labels that are text, such as "+" and "-".
_GAP_MARKS = ["?", "-", "--", "."]
#: Digits with a currency, a percent sign, or marks between them that `float` does not read.
#: A date such as 05.01.2024 is text, as it is in any other spelling.
_NUMBER_LIKE = r"(?!\d+\.\d\d?\.\d)[^\w]{0,3}\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s?[^\w]?"
#: What pandas calls the contents of the columns that are read like those of a CSV.
_TEXT_LIKE = ["string", "boolean", "categorical", "decimal", "integer", "floating", "empty"]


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
    # In the published units, Gaussian naive Bayes' smoothing would drown the smallest columns.
    features = (data.data - data.data.mean()) / data.data.std()
    return Table("scikit-learn's breast cancer data, standardised", features, labels)


def find_name(wanted: str, names: Iterable[Any], flag: str, hint: str = "") -> Any:
    """The one of `names` that the user means, whatever its letter case."""
    names, wanted = list(names), unicodedata.normalize("NFC", from_shell(wanted))
    exact = [name for name in names if str(name) == wanted]
    matches = exact or [n for n in names if str(n).casefold() == wanted.strip().casefold()]
    if len(matches) != 1:
        raise ValueError(f"{flag} {wanted!r} must be one of {listed(names, 30)}.{hint}")
    return matches[0]


def read_table(path: Path, dialect: Dialect, target: str | None, ignored: Sequence[str]) -> Table:
    notes: list[str] = []
    cells = read_columns(path, dialect, notes)
    doubts = "".join(f" {note}" for note in notes if "--no-header" in note)
    names = list(cells.columns)
    target = names[-1] if target is None else find_name(target, names, "--target", doubts)
    left_out = {find_name(name, names, "--ignore", doubts) for name in ignored}

    cells = cells[~_is_unlabelled(_as_text(cells[target]), dialect.decimal, notes)]
    columns = {
        name: _read_column(cells[name], dialect.decimal, notes)
        for name in names
        if name != target and name not in left_out
    }
    labels = _read_labels(_as_text(cells[target]), dialect.decimal, notes)
    features = pd.DataFrame(
        {name: values for name, values in columns.items() if values is not None}
    )
    if features.empty:
        raise ValueError(f"No column besides {target!r} can serve as a feature. {LAYOUT_HINT}")
    features, labels = features.reset_index(drop=True), labels.reset_index(drop=True)
    return Table(from_shell(path.name), features, labels, notes)


def _as_text(column: Series) -> Series:
    """The column as a CSV would hold it."""
    text = column.astype(object).where(column.notna(), "").map(str).astype(str)
    return text.str.strip().str.normalize("NFC")


def _is_unlabelled(text: Series, decimal: str, notes: list[str]) -> Series:
    is_gap, is_mark = text.str.casefold().isin(_GAP_WORDS), text.isin(_GAP_MARKS)
    numbers = _parse_numbers(text[~is_gap & ~is_mark], decimal)
    if numbers.notna().all() and numbers.nunique() > 1:
        is_gap |= is_mark
    elif is_mark.any():
        notes.append(
            f"In {text.name!r}, {_spellings(text[is_mark])} counts as a class. Empty the cell if "
            "it means no label."
        )
    if is_gap.any():
        notes.append(
            f"Left out {is_gap.sum()} row(s) with no {text.name!r}: {_spellings(text[is_gap])}."
        )
    return is_gap


def _spellings(text: Series) -> str:
    return listed(text.unique().tolist())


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


def _read_column(column: Series, decimal: str, notes: list[str]) -> "Series | None":
    if column.dtype.kind in "iuf":
        numbers = column.astype(np.float64)
        # Empty and infinite columns get the note and the error that they get in a CSV.
        if numbers.notna().any() and not np.isinf(numbers).any():
            return numbers
    if (kind := pd.api.types.infer_dtype(column)) not in _TEXT_LIKE and column.notna().any():
        kind = (
            "dates or times" if re.search("date|time|period", kind) else "neither numbers nor text"
        )
        notes.append(f"Left out {column.name!r}: it holds {kind}, which no model takes.")
        return None
    return _read_text(_as_text(column), decimal, kind == "categorical", notes)


def _read_text(text: Series, decimal: str, is_nominal: bool, notes: list[str]) -> "Series | None":
    is_gap = text.str.casefold().isin(_GAP_WORDS + _GAP_MARKS)
    name, present = text.name, text[~is_gap]
    if present.empty:
        notes.append(f"Left out {name!r}: it is empty.")
        return None
    if not is_nominal:
        numbers = _parse_numbers(present, decimal)
        unread = present[~np.isfinite(numbers)]
        if numbers.notna().any():
            unread = unread[unread.str.casefold() != "none"]
        if unread.empty:
            return numbers.reindex(text.index)
        if numbers.notna().sum() + unread.str.fullmatch(_NUMBER_LIKE).sum() > len(present) / 2:
            if not are_codes(numbers.dropna(), unread):
                raise ValueError(
                    f"Column {name!r} holds {unread.iloc[0]!r}, which is not a number. "
                    + _cure(unread, decimal, is_first_row=unread.index[0] == text.index[0])
                )
            notes.append(f"{name!r} counts as text, because it holds {_spellings(unread)}.")
    categories = _unify_case(present, notes)
    if categories.nunique() > max(20, len(present) // 2):
        notes.append(f"Left out {name!r}: its text is nearly all different, like names or IDs.")
        return None
    if len(marks := text[is_gap & (text != "")]):
        notes.append(
            f"In {name!r}, {_spellings(marks)} counts as a gap. Rename it if it is a category."
        )
    return categories.reindex(text.index)


def _cure(unread: Series, decimal: str, is_first_row: bool) -> str:
    name, value, other = unread.name, unread.iloc[0], "," if decimal == "." else "."
    is_decimal = other in value and _parse_numbers(unread[:1], other).notna().all()
    grouped = rf"[-+]?[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{decimal}]\d+)?"
    if unread.str.fullmatch(grouped).all():
        cure = f"If {other!r} separates thousands, remove it."
        return cure + (f" If it is the decimal mark, pass --decimal {other}." if is_decimal else "")
    if is_decimal:
        return f"If {other!r} is the decimal mark, pass --decimal {other}; remove it otherwise."
    if value.casefold() == str(name).casefold():
        return "The header is repeated there; delete that row."
    cure = f"Correct the cell, or pass --ignore {name!r}."
    if value.startswith("'") and value.endswith("'"):
        return f"{cure} {QUOTE_HINT}"
    if is_first_row and len(unread) == 1:
        return f"{cure} If that row is the header, pass --skip-rows, or leave out --no-header."
    return cure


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
            f"so it does not hold classes. Name the labels with --target. {LAYOUT_HINT}"
        )
    if len(counts) < 2:
        raise ValueError(
            f"Column {text.name!r} has fewer than two classes; choose another --target. "
            f"{LAYOUT_HINT}"
        )
    for label in counts.index[counts < 2]:
        raise ValueError(
            f"Column {text.name!r} holds {label!r} only once, and a split needs two rows of each "
            "class. Correct or delete that row, or choose another --target."
        )
    return labels
