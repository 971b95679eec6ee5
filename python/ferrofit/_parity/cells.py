"""Reads a CSV into named columns of text."""

import csv
import io
import re
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np
import pandas as pd

from ferrofit._input.text import PLAIN_NUMBER
from ferrofit._parity.dialect import Dialect
from ferrofit._parity.rows import choose_separator, split_rows
from ferrofit._parity.wording import LAYOUT_HINT, QUOTE_HINT, from_shell, listed

_LIBSVM_ROW = r"[-+]?[\w.]+(?:,\d+)*(?:\s+(?:qid|\d+):[-+\w.]+)+\s*(?:#.*)?"
#: Excel takes its separator from such a first line.
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding=encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path.name} is not {encoding} text ({error}). Pass its --encoding, such as cp1252 or "
            "utf-16, or --format parquet; unpack an archive, or save a workbook as CSV, first."
        ) from None


def read_cells(path: Path, dialect: Dialect, notes: list[str]) -> pd.DataFrame:
    """Every cell as stripped text under its column's name, without the empty rows."""
    everything = [f"{line}\n" for line in read_text(path, dialect.encoding).split("\n")]
    named, skipped = dialect.sep and from_shell(dialect.sep), dialect.skip_rows
    if declared := _SEP_LINE.fullmatch(everything[0]):
        named, skipped = named or declared[1], max(skipped, 1)
    lines = list(dropwhile(str.isspace, everything[skipped:]))
    if dialect.format is None:
        _refuse_other_formats(path, lines)
    quote, hint = dialect.quote or '"', LAYOUT_HINT
    try:
        sep = choose_separator(named, lines, quote)
        quoted = _single_quoted(lines, sep) if dialect.quote is None else []
        if any(quoted):
            hint = f"{QUOTE_HINT} {hint}"
            if quoted[0] or np.mean(quoted) > 0.5:
                hint = f"""{QUOTE_HINT} To keep them as text, pass --quote '"'."""
                raise ValueError("it has single quotes around cells")
        rows = split_rows(lines, sep, quote, len(everything) - len(lines) + 1, notes)
    except (ValueError, csv.Error, re.error) as error:
        raise ValueError(f"Cannot read {path.name} as a table: {error}. {hint}") from None
    cells = pd.DataFrame(rows, dtype=str).apply(lambda column: column.str.normalize("NFC"))
    return _number_columns(cells) if dialect.no_header else _name_columns(cells, notes)


def _refuse_other_formats(path: Path, lines: list[str]) -> None:
    """These would split into cells, and give a table that means nothing."""
    # A lone word is left aside, because LIBSVM writes a row of zeros as its label.
    telling = (line.strip() for line in lines if not re.match(r"\s*(?:[#%]|[-+\w.]*\s*$)", line))
    sample = list(islice(telling, 50))
    if any(re.match(r"@attribute\s+\S+\s+\S|@data$", line, re.IGNORECASE) for line in sample):
        name = "ARFF"
    elif sum(bool(re.fullmatch(_LIBSVM_ROW, line)) for line in sample) > len(sample) / 2:
        name = "LIBSVM"
    else:
        return
    raise ValueError(
        f"{path.name} looks like {name}. Pass --format {name.lower()}, or --format csv if it is a "
        "plain table."
    )


def _single_quoted(lines: list[str], sep: str) -> list[bool]:
    """Whether each line has a whole cell in single quotes."""
    edge = r"\s" if sep == " " else re.escape(sep) if len(sep) == 1 else sep
    cell = re.compile(rf"(?:^|{edge}) *'(?:[^']|'')*' *(?:{edge}|$)")
    return [
        "'" in line and bool(cell.search(re.sub(r'"[^"]*"', "x", line)))
        for line in lines
        if not line.isspace()
    ]


def _number_columns(cells: pd.DataFrame) -> pd.DataFrame:
    filled = np.flatnonzero((cells != "").any())
    if len(filled) < 2:
        raise ValueError("The file has fewer than two columns. Name the separator with --sep.")
    # A separator at the end of each line must not make an empty column the target.
    width = filled[-1] + 1
    return cells.iloc[:, :width].set_axis([str(n + 1) for n in range(width)], axis=1)


def _name_columns(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    if len(cells) < 2:
        raise ValueError("The file has no rows below a header. Check the file, and --skip-rows.")
    header, body = cells.iloc[0], cells.iloc[1:]
    names, is_named = header[header != ""].tolist(), (header != "").to_numpy()
    # One full column without a name is an exported index. More mean that this is no header.
    is_filled = ((body != "").mean() > 0.5).to_numpy()
    if len(names) < 2 or np.count_nonzero(is_filled[1:] & ~is_named[1:]) >= len(names):
        raise ValueError(f"The header, {listed(names)}, does not name the columns. {LAYOUT_HINT}")
    is_number = header[is_named].map(_is_number).astype(bool)
    is_decimal = is_number & ~header[is_named].str.isdigit()
    recurs = (body == header).any()[is_named]
    is_like_data = is_number | recurs
    is_odd = is_decimal.any() or len(set(names)) < len(names)
    if is_decimal.mean() > 0.5 or (is_odd and recurs.any() and is_like_data.all()):
        raise ValueError(
            f"The first row, {listed(names)}, is data. Pass --no-header, or lower --skip-rows."
        )
    # Whole numbers and words can be names, so this is no error.
    if is_number.mean() > 0.5 or recurs.any():
        notes.append(f"The header, {listed(names)}, looks like data. If it is, pass --no-header.")
    if not is_named.all():
        stray = int((body.loc[:, ~is_named] != "").to_numpy().sum())
        notes.append(f"Left out {sum(~is_named)} unnamed column(s), with {stray} filled cell(s).")
    body = body.loc[:, is_named].set_axis(distinct_names(names, notes), axis=1)
    return body[(body != "").any(axis=1)]


def _is_number(cell: str) -> bool:
    return bool(PLAIN_NUMBER.fullmatch(cell.replace(",", ".")))


def distinct_names(names: list[str], notes: list[str]) -> list[str]:
    """The names that pandas gives these columns: "a" and "a" become "a" and "a.1"."""
    if len(set(names)) == len(names):
        return names
    header = pd.DataFrame(columns=names).to_csv(index=False, quoting=csv.QUOTE_ALL)
    distinct = pd.read_csv(io.StringIO(header)).columns.tolist()
    renamed = [new for new, old in zip(distinct, names, strict=True) if new != old]
    notes.append(f"Some columns share a name, so the later ones are called {listed(renamed)}.")
    return distinct
