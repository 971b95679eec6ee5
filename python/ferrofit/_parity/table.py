"""Parts a file into features and labels, and says what it leaves out."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from ferrofit._input.column import Column
from ferrofit._input.text import GAP_WORDS, marks_a_gap
from ferrofit._parity.dialect import Dialect
from ferrofit._parity.features import Series, read_features, unify_case
from ferrofit._parity.formats import read_columns
from ferrofit._parity.wording import LAYOUT_HINT, from_shell, listed

#: A column emptier than this would cost more rows than it is worth.
_MOST_GAPS = 0.3


@dataclass
class Table:
    source: str
    #: Columns of floats and columns of categories, with NaN for a gap.
    features: pd.DataFrame
    labels: Series
    notes: list[str] = field(default_factory=list)
    #: The features that are seconds, with their cells as the file has them.
    times: dict[str, Series] = field(default_factory=dict)
    #: Those that have a date, in pandas' type for times.
    dated: dict[str, Series] = field(default_factory=dict)

    def plain_columns(self) -> list[str]:
        """The columns for models that take neither text nor times, nor in their references gaps."""
        numbers = self.features.select_dtypes("float").drop(columns=list(self.times))
        return list(numbers.columns[numbers.isna().mean() <= _MOST_GAPS])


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
    cells = cells.reset_index(drop=True)
    features, times = read_features(cells.drop(columns=[*left_out, target]), dialect.decimal, notes)
    labels = _read_labels(_as_text(cells[target]), dialect.decimal, notes)
    if features.empty:
        raise ValueError(f"No column besides {target!r} can serve as a feature. {LAYOUT_HINT}")
    dated = {name: own for name, own in times.items() if own.dtype.kind == "M"}
    as_given = {name: cells[name] for name in times}
    return Table(from_shell(path.name), features, labels, notes, as_given, dated)


def _as_text(column: Series) -> Series:
    """The column as a CSV would hold it."""
    text = column.astype(object).where(column.notna(), "").map(str).astype(str)
    return text.str.strip().str.normalize("NFC")


def _is_unlabelled(text: Series, decimal: str | None, notes: list[str]) -> Series:
    # "None" is a common class: no disorder, no damage.
    is_gap = text.isin(GAP_WORDS - {"None"})
    is_mark = ~is_gap & text.isin(list(filter(marks_a_gap, text.unique())))
    numbers = _as_numbers(text[~is_gap & ~is_mark], decimal)
    if numbers is not None and numbers.nunique() > 1:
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


def _as_numbers(text: Series, decimal: str | None) -> "Series | None":
    """The labels as numbers, if they are nothing else."""
    column = Column(text.name, text.to_numpy(object), None)
    with suppress(ValueError):
        spelling = column.spelling(decimal)
        if spelling and spelling.kind == "number" and not spelling.unit:
            return pd.Series(column.numbers(spelling), text.index, name=text.name)
    return None


def _read_labels(text: Series, decimal: str | None, notes: list[str]) -> Series:
    numbers = _as_numbers(text, decimal)
    if numbers is not None and ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all():
        labels = numbers.astype(np.int64)
    else:
        labels = unify_case(text, notes)
    counts = labels.value_counts()
    lone = counts.index[counts == 1].tolist()
    if len(counts) > max(20, len(labels) // 5) or len(lone) > max(1, len(labels) / 2):
        raise ValueError(
            f"Column {text.name!r} has {len(counts)} different values, such as {text.iloc[0]!r}, "
            f"so it does not hold classes. Name the labels with --target. {LAYOUT_HINT}"
        )
    if len(counts) < 2:
        raise ValueError(
            f"Column {text.name!r} has fewer than two classes; choose another --target. "
            f"{LAYOUT_HINT}"
        )
    if str(text.name).casefold() in [str(label).casefold() for label in lone]:
        raise ValueError(
            f"The header is repeated among the rows, in {text.name!r}; delete that row."
        )
    if lone:
        notes.append(
            f"In {text.name!r}, only one row has {listed(lone)}, so it goes to training. If that "
            "is a slip and no class, correct it."
        )
    return labels
