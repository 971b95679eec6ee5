"""Finds the one spelling that reads a whole column of text, or says why there is none.

Only the distinct cells count, so neither the order of the rows nor their copies can matter.
"""

import re
from collections import Counter
from collections.abc import Sequence, Sized
from typing import Any

from ferrofit._input.text import (
    CLOCK,
    CURRENCY,
    DATE,
    DATE_ORDERS,
    DIGITS,
    DURATION,
    LOCAL_TIME,
    PLAIN,
    PLAIN_NUMBER,
    ZONED_TIME,
    Spelling,
    find_amount,
    marks_a_gap,
    parse_day,
    unit_of,
)

#: So few values lose nothing as categories: "0", "1" and "3+", or "36 months" and "60 months".
SHORT_SCALE = 10
_LEADING_ZERO = re.compile(r"0[0-9]+")
#: No slip of a finger makes "PC 17599", "V45.1", "85123A", "12345-6789" or "10.0.0.1" of a number.
_CODE = re.compile(
    r"[A-Z][A-Z\d./ -]*\d\d(?:\.\d+)?|\d{4,}[A-Z]{1,2}|\d{3,}-\d{3,}|\d+(?:\.\d+){2,}"
)
_BOUND = re.compile(r"[<>≤≥~]=? ?[-+]?[.,]?\d[\d.,]*")
#: Where these are written, a point is the decimal mark.
_POINT_CURRENCIES = ("$", "US$", "£", "¥", "₹", "USD", "GBP")


class UnclearText(ValueError):
    """A column is mostly numbers or times, but a `cell` has none of the `readings`, or several."""

    def __init__(self, label: Any, cell: str, readings: Sequence[Spelling]) -> None:
        super().__init__(label, cell, readings)
        self.label, self.cell, self.readings = label, cell, readings

    @property
    def is_ambiguous(self) -> bool:
        return len(self.readings) > 1

    @property
    def cause(self) -> str:
        opening, kind = f"Column {self.label!r} holds {self.cell!r}", self.readings[0].kind
        examples = " or ".join(reading.example() for reading in self.readings)
        if self.is_ambiguous:
            return f"{opening}, and no cell shows whether its {kind}s are written like {examples}."
        return f"{opening}, which is not a {kind} like the others, written as {examples}."

    def __str__(self) -> str:
        if not self.is_ambiguous:
            cure = "Correct the cell, or empty it if it has no value"
        elif self.readings[0].kind == "number":
            cure = "Convert the column first, as pandas.read_csv does with decimal= and thousands="
        else:
            cure = "Convert the column first, as pandas.to_datetime does with format="
        return f"{self.cause} {cure}."


def find_spelling(label: Any, texts: Sequence[str], decimal: str | None = None) -> Spelling | None:
    """How a column with these distinct cells spells numbers or times. None if it is categories.

    A `decimal` mark that is given settles what the cells themselves leave open.
    """
    if not re.search(r"\d", "".join(texts)):
        return None
    cells = sorted({cell for cell in map(str.strip, texts) if not marks_a_gap(cell)})
    has_points = decimal == "," and any("." in cell for cell in cells)
    if not has_points and all(map(PLAIN_NUMBER.fullmatch, cells)):
        return None if _are_padded_codes(cells) else PLAIN
    candidates = _times(cells) or _durations(cells) or _numbers(cells, decimal)
    fitting = [own for own in candidates if all(own.read(cell) is not None for cell in cells)]
    if len(fitting) > 1:
        differing = (cell for cell in cells if fitting[0].read(cell) != fitting[1].read(cell))
        raise UnclearText(label, next(differing, cells[0]), fitting)
    if fitting:
        _check_bare_numbers(label, cells, fitting[0])
        return fitting[0]
    # Seasons such as "2011-12" and "2012-13" only look like months.
    if not candidates or candidates[0].pattern == "%Y %m":
        return None
    unread = {own: [cell for cell in cells if own.read(cell) is None] for own in candidates}
    closest = min(candidates, key=lambda own: len(unread[own]))
    raise UnclearText(label, unread[closest][0], [closest])


def _most(part: Sized, whole: Sized) -> bool:
    return 2 * len(part) > len(whole)


def _times(cells: list[str]) -> list[Spelling]:
    dates = list(filter(None, map(DATE.fullmatch, cells)))
    if not _most(dates, cells):
        return []
    middle = dates[len(dates) // 2]
    if ZONED_TIME.read(middle.string) is not None:
        return [ZONED_TIME]
    # Every order reads a date of ISO 8601, so the other dates alone can tell them apart.
    days = {date["day"] for date in dates if not re.fullmatch(r"\d{4}-\d\d-\d\d", date["day"])}
    if not days:
        return [LOCAL_TIME]
    # With points, the day never follows the month, nor does a short year come first.
    has_points = any(re.search(r"\d\.\d", day) for day in days)
    orders = [own for own in DATE_ORDERS if not (has_points and own.startswith(("%m", "%y")))]
    parsed = {order: [day for day in days if parse_day(day, order)] for order in orders}
    return [Spelling("time", order) for order in orders if _most(parsed[order], days)]


def _durations(cells: list[str]) -> list[Spelling]:
    is_clock = _most(list(filter(CLOCK.fullmatch, cells)), cells)
    return [DURATION, Spelling("duration", "h:mm")] if is_clock else []


def _numbers(cells: list[str], decimal: str | None) -> list[Spelling]:
    amounts = {cell: amount for cell in cells if (amount := find_amount(cell))}
    unit = _common_unit([unit_of(amount) for amount in amounts.values()])
    numbers = {
        cell: amount["digits"]
        for cell, amount in amounts.items()
        if unit_of(amount) == unit or not _is_word(unit_of(amount))
    }
    others = [cell for cell in cells if cell not in numbers]
    # A bound such as "<0.5" is no number, but it speaks for a column of them.
    if not numbers or 2 * sum(not _BOUND.fullmatch(cell) for cell in others) >= len(cells):
        return []
    if others and _are_scale_or_codes(list(numbers), others):
        return []
    marks = [decimal] if decimal else _possible_marks(list(numbers.values()), unit)
    return [Spelling("number", mark, unit) for mark in marks]


def _is_word(unit: str) -> bool:
    return unit[:1].isalpha() and not CURRENCY.fullmatch(unit)


def _common_unit(units: list[str]) -> str:
    """A word is a unit only if most cells have it, unlike the letter of a seat or of "2nd"."""
    for unit, count in Counter(filter(None, units)).most_common(1):
        if not _is_word(unit) or (count > SHORT_SCALE and 2 * count > len(units)):
            return unit
    return ""


def _possible_marks(digits: list[str], unit: str) -> list[str]:
    """The decimal marks to try. "1,234" may have either, and so may "1.234 €", but not "1.234"."""
    if unit in _POINT_CURRENCIES and all(map(DIGITS["."].fullmatch, digits)):
        return ["."]
    most_points = 0 if CURRENCY.fullmatch(unit) else 1
    is_open = any("," in own or own.count(".") > most_points for own in digits)
    return [".", ","] if is_open else [""]


def _are_padded_codes(numbers: list[str]) -> bool:
    return any(map(_LEADING_ZERO.fullmatch, numbers)) and all(map(str.isdigit, numbers))


def _are_scale_or_codes(numbers: list[str], others: list[str]) -> bool:
    """Whether the `others` show that a column's numbers are no quantities."""
    if len(numbers) <= SHORT_SCALE and all(number.lstrip("-").isdigit() for number in numbers):
        return True
    codes = list(filter(_CODE.fullmatch, others))
    return _are_padded_codes(numbers) or (len(codes) > 1 and _most(codes, others))


def _check_bare_numbers(label: Any, cells: list[str], spelling: Spelling) -> None:
    """Beside "5%", "0.05" may be the same share. Beside "5 kg", "300" may be grams."""
    if spelling.kind == "number" and spelling.unit and not CURRENCY.fullmatch(spelling.unit):
        for cell in cells:
            if spelling.unit not in cell and spelling.read(cell) != 0:
                raise UnclearText(label, cell, [spelling])
