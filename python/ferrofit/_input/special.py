"""Special values: cells such as -1, 9999-12-31 or "refused", which are codes and no quantities.

A code is kept as the number that its cells are read as, or else as a word.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ferrofit._input.categories import is_gap
from ferrofit._input.column import Column, cell_text, is_number_type, is_spelt_type
from ferrofit._input.text import Spelling
from ferrofit._parameters import ARRAY
from ferrofit._validation import Floats

Code: TypeAlias = float | str
#: The cells that hold a column's words are read as multiples of this.
_WORD = -1e300
#: Strays are at most one in so many of the distinct times at each end, and at most so many.
_RARITY, _MOST_STRAYS = 20, 16
#: With fewer times, only the first and the last can be strays, and only beyond twenty years.
_LONG_VOID = 20 * 365.25 * 86_400


def listed_codes(given: Any, label: Any) -> list[Any]:
    """One column's entry of `special_values`. A gap needs no listing to get its own evidence."""
    codes = list(given) if ARRAY.accepts(given) else [given]
    for code in codes:
        kind = type(code)
        is_cell = is_spelt_type(kind) or (is_number_type(kind) and not math.isinf(code))
        if not (is_cell or code is None):
            raise ValueError(
                f"special_values has {code!r} for column {label!r}. List finite numbers, times or "
                "words."
            )
    # Its shortest digits are the number that a float32 was meant to be.
    return [float(str(x)) if isinstance(x, np.float32) else x for x in codes if not is_gap(x)]


def read_codes(codes: list[Any], column: Column, spelling: Spelling) -> list[Code]:
    """The distinct `codes` of a column with this `spelling`."""
    found: list[Code] = []
    for code in codes:
        text = cell_text(code).strip()
        is_number = is_number_type(type(code))
        number = float(code) if is_number and spelling.kind == "number" else spelling.read(text)
        if number is not None and math.isfinite(number):
            found.append(number)
            continue
        # Only a column of text can hold a number among times, or a date that is none.
        is_typed_time = column.typed is not None and spelling.kind != "number"
        if not (is_number or isinstance(code, str)) or (is_typed_time and re.search(r"\d", text)):
            raise ValueError(
                f"special_values has {code!r} for column {column.label!r}, which holds "
                f"{spelling.kind}s. Give it as one of those, such as {spelling.example()!r}."
            )
        found.append(text)
    return list(dict.fromkeys(found))


def stray_times(times: Floats) -> list[float]:
    """Placeholders and slips, such as 9999-12-31: times beyond a void longer than the usual range.

    As the end of a curve, one would put all later times between itself and the last few days.
    """
    distinct = np.unique(times)
    if len(distinct) < 3:
        return []
    few = min(max(len(distinct) // _RARITY, 1), _MOST_STRAYS)
    usual = distinct[-1 - few] - distinct[few]
    if len(distinct) < _RARITY:
        usual = max(usual, _LONG_VOID)
    voids = np.flatnonzero(np.diff(distinct) > usual) + 1
    start, end = voids[voids <= few].max(initial=0), voids[voids > few].min(initial=len(distinct))
    return [*distinct[:start].tolist(), *distinct[end:].tolist()]


def words_of(codes: Sequence[Code]) -> dict[str, float]:
    """The number that each word among a column's `codes` is read as."""
    return {code: _WORD * (1 + n) for n, code in enumerate(codes) if isinstance(code, str)}


def spans_of(
    codes: Sequence[Code], cells: Floats, label: Any, spelling: Spelling
) -> list[tuple[float, float]]:
    """The lowest and highest cell that is each code, given the column's training `cells`."""
    words = words_of(codes)
    numbers = np.array([words[code] if isinstance(code, str) else code for code in codes])
    with np.errstate(over="ignore", under="ignore"):
        rounded = numbers.astype(np.float32).astype(np.float64)
    spans = []
    for number, single in zip(numbers.tolist(), rounded.tolist(), strict=True):
        low, high = number, number
        if spelling.kind == "number" and 0 < abs(single - number) < 1e-6 * abs(number):
            alike = numbers[rounded == single]
            near = cells[(min(number, single) <= cells) & (cells <= max(number, single))]
            if len(alike) > 1 and single in near and not np.isin(cells, alike).any():
                raise ValueError(
                    f"Column {label!r} holds {single}, which is how float32 rounds each of the "
                    f"special_values {alike.tolist()}. Read the column as float64, or list one."
                )
            # A column that has both the code and its rounding keeps them apart.
            if len(alike) == 1 and not (number in near and np.ptp(near)):
                low, high = sorted((number, single))
        spans.append((low, high))
    return spans
