"""A column's categories, and which of them a cell is.

Readers type a column by the cells that they happen to see, so the category "7" may arrive as 7,
and True as "TRUE".
"""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from numbers import Number
from typing import Any

from ferrofit._input.text import GAP_WORDS, PLAIN_NUMBER, TRUTHS, marks_a_gap

#: The code of a category that training never saw. A gap's is NaN.
UNKNOWN = -1.0
IGNORING_CURE = "Correct it, or set handle_unknown='missing' to ignore it."


def is_gap(value: Any) -> bool:
    return value is None or bool(value != value)


def sort_of(value: Any) -> str:
    """Values of different sorts are never equal."""
    if isinstance(value, str):
        return "text"
    return "numbers" if isinstance(value, Number) else type(value).__name__


def as_text(value: Any) -> str:
    """A cell as a file would hold it."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def listed(values: Sequence[Any]) -> str:
    return f"[{', '.join(map(repr, values[:20]))}{', ...' * (len(values) > 20)}]"


def find_categories(distinct: Iterable[Any], *, is_nominal: bool) -> list[Any]:
    """The sorted categories among some cells. Those of a nominal column are taken as they are."""
    found = {value for value in distinct if not is_gap(value)}
    if not is_nominal:
        found -= GAP_WORDS
        if any(isinstance(value, str) for value in found):
            found = set(map(as_text, found))
            if all(text.casefold() in TRUTHS for text in found):
                found = {TRUTHS[text.casefold()] for text in found}
    return sorted(found, key=lambda value: (sort_of(value), value))


def _meaning(value: Any) -> Any:
    """What a reader that guesses types would make of a cell."""
    if not isinstance(value, str):
        return value
    if PLAIN_NUMBER.fullmatch(text := value.strip()):
        return int(text) if text.isdigit() and len(text) < 100 else float(text)
    return TRUTHS.get(text.casefold(), value)


class Lookup:
    def __init__(self, label: Any, categories: list[Any]) -> None:
        self._label, self._categories = label, categories
        self._codes = {category: float(code) for code, category in enumerate(categories)}

    def code(self, value: Any, unknown: float | None) -> float:
        """A cell's position among the categories. An `unknown` of None refuses a new one."""
        if (code := self._codes.get(value)) is not None:
            return code
        if is_gap(value) or value in GAP_WORDS:
            return math.nan
        if type(value) not in self._types and self._types:
            code = self._code_of_another_type(value)
        if (code := unknown if code is None else code) is None:
            raise self._refusal(value, IGNORING_CURE)
        return code

    def _code_of_another_type(self, value: Any) -> float | None:
        if (code := self._codes.get(as_text(value))) is not None:
            return code
        meaning, known = _meaning(value), self._by_meaning
        if isinstance(meaning, str) and marks_a_gap(meaning.strip()):
            return math.nan
        codes = known.get(meaning, [])
        if not codes and isinstance(meaning, int | float) and 2**53 <= abs(meaning) < 1e308:
            # A long integer can match a float only once it is rounded in the same way.
            other = float if isinstance(meaning, int) else int
            twins = (own for own in known if type(own) is other and float(own) == float(meaning))
            codes = [code for twin in twins for code in known[twin]]
        if len(codes) > 1 or sort_of(meaning) not in self._sorts:
            raise self._refusal(value, "Convert the column to the type that it had in training.")
        return codes[0] if codes else None

    @functools.cached_property
    def _types(self) -> set[type]:
        return set(map(type, self._categories))

    @functools.cached_property
    def _by_meaning(self) -> dict[Any, list[float]]:
        codes = defaultdict(list)
        for category, code in self._codes.items():
            codes[_meaning(category)].append(code)
        return codes

    @functools.cached_property
    def _sorts(self) -> set[str]:
        return set(map(sort_of, self._by_meaning))

    def _refusal(self, value: Any, cure: str) -> ValueError:
        return ValueError(
            f"Column {self._label!r} holds {value!r}, but its categories are "
            f"{listed(self._categories)}. {cure}"
        )
