"""Cells and ranges as text, in their columns' own units."""

import calendar
import math
from datetime import timedelta
from typing import Any

import numpy as np

from ferrofit._columns import column_labels
from ferrofit._input.categories import UNKNOWN, as_text
from ferrofit._input.column import Column
from ferrofit._input.text import PLAIN, Spelling
from ferrofit._review.terms import Reading

MISSING = "missing"
_DURATION_STEPS = (86_400, 3600, 900, 60)


def spelling_of(model: Any, position: int) -> Spelling:
    return model._spelling(position) if hasattr(model, "_spelling") else PLAIN


def as_date(seconds: float) -> str:
    """A time in seconds since 1970, with a clock only if it is not midnight."""
    moment = np.datetime64(round(1000 * seconds), "ms")
    return str(np.datetime_as_string(moment, unit="auto")).replace("T", " ")


def as_amount(number: float, spelling: Spelling, digits: int = 15) -> str:
    if spelling.kind == "duration":
        return "-" * (number < 0) + str(timedelta(seconds=abs(number)))
    if spelling.kind == "time":
        return f"{as_date(number)} {spelling.unit}".strip()
    return f"{number:z.{digits if number % 1 else 15}g} {spelling.unit}".strip()


def as_code(code: Any, spelling: Spelling) -> str:
    return code if isinstance(code, str) else as_amount(float(code), spelling)


def as_range(lower: float, upper: float, reading: Reading, step: int) -> str:
    """The values above `lower` and up to `upper`. Whole numbers go up in this `step`."""

    def text(value: float) -> str:
        if reading.part == "month":
            return calendar.month_abbr[int(value) + 1]
        return as_amount(float(value), reading.spelling)

    if math.isinf(lower):
        return "any value" if math.isinf(upper) else f"≤ {text(upper)}"
    if math.isinf(upper):
        return f"> {text(lower)}"
    if step != 1 or reading.spelling.kind != "number":
        return f"({text(lower)}, {text(upper)}]"
    return text(upper) if upper == lower + 1 else f"{text(lower + 1)} to {text(upper)}"


def roundest(low: float, high: float, spelling: Spelling) -> float:
    """The plainest value from `low` on, and below `high`."""
    low, high = float(low), float(high)
    middle = low / 2 + high / 2
    near: list[float] = []
    if spelling.kind == "time":
        moment = np.datetime64(round(middle), "s")
        starts = (
            moment.astype(f"M8[{unit}]") + np.array([0, 1], f"m8[{unit}]") for unit in "YMDhm"
        )
        near = [float(own) for pair in starts for own in pair.astype("M8[s]").astype(np.int64)]
    elif spelling.kind == "duration":
        near = [size * (middle // size + more) for size in _DURATION_STEPS for more in (0, 1)]
    coarsest = -math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(max(coarsest, -307), coarsest + 16):
        near += [round(middle, digits), round(low, digits)]
    return next((value for value in near if low <= value < high), low)


def describe_cells(model: Any, position: int, column: Column, rows: Any) -> list[tuple[str, bool]]:
    """The cell of each of some `rows` as text, and whether the model has no value for it."""
    categories = getattr(model, "categories_", {}).get(column_labels(model)[position])
    if categories is not None:
        codes, cells = column.codes(categories, UNKNOWN)[rows], column.values[rows]
        return list(map(_describe_category, codes.tolist(), cells.tolist()))
    spelling = spelling_of(model, position)
    return [
        (MISSING, True) if math.isnan(number) else (as_amount(number, spelling, 7), False)
        for number in column.numbers(spelling)[rows].tolist()
    ]


def _describe_category(code: float, cell: Any) -> tuple[str, bool]:
    if math.isnan(code):
        return MISSING, True
    return (f"{as_text(cell)} (unseen)", True) if code == UNKNOWN else (as_text(cell), False)
