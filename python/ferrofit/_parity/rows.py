"""Cuts the lines of a text table into rows of equally many cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

from ferrofit._parity.wording import listed

#: The cells of each row that holds anything, by the number of its first line.
Rows: TypeAlias = dict[int, list[str]]

_BLANKS = r"\s+"
_ALIASES = {r"\t": "\t", "tab": "\t", _BLANKS: " "}


def choose_separator(named: str | None, lines: list[str], quote: str) -> str:
    """The separator in the header that cuts the most lines into equally many cells."""
    if not lines:
        raise ValueError("it has no rows")
    if named:
        return _ALIASES.get(named, named)
    sample = [line for line in lines[:50] if not line.isspace()]
    votes = {}
    # A tie goes to the earliest, because commas also occur in names and numbers.
    for sep in "\t;|,":
        reader = csv.reader(sample, delimiter=sep, quotechar=quote, skipinitialspace=True)
        widths = [len(row) for row in reader]
        if widths[0] > 1:
            votes[sep] = max(Counter(width for width in widths if width > 1).values())
    if not votes:
        return " " if len(sample[0].split()) > 1 else csv.Sniffer().sniff(sample[0]).delimiter
    best = max(votes, key=votes.__getitem__)
    is_rare = votes[best] <= len(sample) / 2
    # Spaces beside a tab only pad a cell. Between two values, they show that tabs pad too.
    is_padding = best == "\t" and any(re.search(r"\S  +\S|\d [-+.]?\d", line) for line in sample)
    if is_rare or is_padding:
        words = csv.reader(_untabbed(sample), delimiter=" ", quotechar=quote, skipinitialspace=True)
        if _is_even(words):
            return " "
    return best


def split_rows(
    lines: list[str], sep: str, quote: str, first: int, notes: list[str]
) -> list[list[str]]:
    """The rows below line `first`, and on it. A longer separator is a regular expression."""
    if sep == " ":
        return _split_at_blanks(lines, quote, first, notes)
    if len(sep) > 1:
        return _align(_split_at_pattern(lines, sep, quote, first))
    rows = _split_at_mark(lines, sep, quote, first, notes)
    if sep == "\t" and _is_padded(rows):
        notes.append("Runs of tabs count as one separator, because that fills every cell.")
        return [list(filter(None, row)) for row in rows.values()]
    return _align(rows)


def _split_at_mark(lines: list[str], sep: str, quote: str, first: int, notes: list[str]) -> Rows:
    reader = csv.reader(lines, delimiter=sep, quotechar=quote, skipinitialspace=True, strict=True)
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
            f"Quotes join lines {listed(joined)} into one row each. If those are separate rows, "
            "remove the quotes."
        )
    return _stripped(rows.items())


def _split_at_pattern(lines: list[str], pattern: str, quote: str, first: int) -> Rows:
    def unquoted(cell: str) -> str:
        is_quoted = len(cell) > 1 and cell[0] == cell[-1] == quote
        return cell[1:-1].replace(quote * 2, quote) if is_quoted else cell

    rows = ([unquoted(cell or "") for cell in re.split(pattern, line.strip())] for line in lines)
    return _stripped(enumerate(rows, first))


def _split_at_blanks(lines: list[str], quote: str, first: int, notes: list[str]) -> list[list[str]]:
    """A short row is never filled up here: nothing shows which of its cells is missing."""
    rows = _split_at_mark(_untabbed(lines), " ", quote, first, notes)
    if _is_even(rows.values()):
        return list(rows.values())
    # A program that writes one space between cells writes two around an empty one.
    singly = [row for row in csv.reader(lines, delimiter=" ", quotechar=quote) if any(row)]
    if _is_even(singly) and all(singly[0][1:]):
        return list(_stripped(enumerate(singly)).values())
    widely = _split_at_pattern(lines, r"\s{2,}|\t", quote, first)
    if _is_even(widely.values()):
        notes.append("Columns are two or more spaces apart; a single space is part of a cell.")
        return list(widely.values())
    aligned = _align(rows)
    for line, row in rows.items():
        if len(row) < len(aligned[0]):
            raise ValueError(
                f"line {line} has {len(row)} cell(s) between blanks, but the first row has "
                f"{len(aligned[0])}. Write NA in an empty cell, and quote a name that holds a space"
            )
    return aligned


def _untabbed(lines: list[str]) -> list[str]:
    return [line.replace("\t", " ").strip() + "\n" for line in lines]


def _stripped(rows: Iterable[tuple[int, list[str]]]) -> Rows:
    stripped = {line: [cell.strip() for cell in row] for line, row in rows}
    return {line: row for line, row in stripped.items() if any(row)}


def _is_even(rows: Iterable[list[str]]) -> bool:
    widths = {len(row) for row in rows}
    return len(widths) == 1 and min(widths) > 1


def _is_padded(rows: Rows) -> bool:
    """Whether every row has equally many filled cells, but not in the same places."""
    places = [tuple(n for n, cell in enumerate(row) if cell) for row in rows.values()]
    if len(set(places)) < 2 or len(set(map(len, places))) > 1:
        return False
    # An unnamed index and an empty column give equal counts too, but in rows of one length.
    return not (places[0][0] > places[1][0] and _is_even(rows.values()))


def _align(rows: Rows) -> list[list[str]]:
    """Give each row the first one's width, and refuse filled cells beyond it."""
    width = len(next(iter(rows.values()), []))
    long = [line for line, row in rows.items() if any(row[width:])]
    if long and width > 1 and all(len(row) == width + 1 for row in list(rows.values())[1:]):
        raise ValueError(
            "the header is one name short. If the rows begin with row names, as R writes them, "
            'begin the header with "" and a separator; otherwise add the missing name'
        )
    for line in long:
        raise ValueError(
            f"line {line} has {len(rows[line])} cells, but the first row has {width}. Quote a "
            "cell that holds the separator"
        )
    return [row[:width] + [""] * (width - len(row)) for row in rows.values()]
