"""Reads Weka's ARFF format. SciPy's reader drops surplus values, and names no line in an error."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from ferrofit._input.text import PLAIN_NUMBER
from ferrofit._parity.wording import listed

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_COMMENT = re.compile(rf"({_QUOTED})|(?:^|(?<=\s))%.*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"(?:^|,)\s*+((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class _Attribute(NamedTuple):
    name: str
    is_numeric: bool = False
    #: The values that a nominal attribute declares.
    levels: frozenset[str] | None = None

    def read(self, text: str) -> Any:
        if text in ("?", ""):
            return None
        if self.is_numeric and not PLAIN_NUMBER.fullmatch(text):
            raise ValueError(f"{self.name!r} is numeric, but holds {text!r}")
        if self.levels is not None and text not in self.levels:
            raise ValueError(f"{self.name!r} holds {text!r}, not {listed(sorted(self.levels))}")
        return float(text) if self.is_numeric else text

    def column(self, cells: tuple[Any, ...]) -> "pd.Series[Any]":
        kind = float if self.is_numeric else object if self.levels is None else "category"
        return pd.Series(cells, dtype=kind, name=self.name)


def read_arff(text: str) -> pd.DataFrame:
    """Numeric attributes as floats, nominal ones as categories, and strings and dates as text."""
    attributes: list[_Attribute] = []
    rows: list[list[Any]] | None = None
    for number, line in _lines(text):
        try:
            if rows is not None:
                rows.append(_row(line, attributes))
            elif line.lower().startswith("@attribute"):
                attributes.append(_attribute(line))
            elif line.lower() == "@data":
                rows = []
        except ValueError as error:
            raise ValueError(f"in line {number}, {error}") from None
    if rows is None or not attributes:
        raise ValueError("it has no @data line below @attribute lines")
    if not rows:
        return pd.DataFrame()
    return pd.concat(map(_Attribute.column, attributes, zip(*rows, strict=True)), axis=1)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if content := (_COMMENT.sub(r"\1", line) if "%" in line else line).strip():
            yield number, content


def _attribute(line: str) -> _Attribute:
    if not (declaration := _ATTRIBUTE.fullmatch(line)):
        raise ValueError("the attribute lacks a name or a type")
    name, kind = _unquoted(declaration[1]), declaration[2]
    if kind.startswith("{") and kind.endswith("}"):
        return _Attribute(name, levels=frozenset(_values(kind[1:-1])))
    if not re.match("numeric|real|integer|string|date", kind, re.IGNORECASE):
        raise ValueError(f"the type {kind!r} is not numeric, string, date or values in braces")
    return _Attribute(name, is_numeric=not kind.lower().startswith(("string", "date")))


def _row(line: str, attributes: list[_Attribute]) -> list[Any]:
    if line.startswith("{"):
        raise ValueError("the row is sparse, and only full rows are read")
    values, width = _values(line), len(attributes)
    if len(values) == 1 < width:
        values = list(map(_unquoted, line.split("\t") if "\t" in line else _WORD.findall(line)))
    if len(values) < width or any(values[width:]):
        raise ValueError(f"there are {len(values)} values for {width} attributes")
    return list(map(_Attribute.read, attributes, values))


def _values(text: str) -> list[str]:
    # The added blank keeps an empty first value apart from the comma after it.
    return list(map(_unquoted, _VALUE.findall(f" {text}")))


def _unquoted(text: str) -> str:
    text = text.strip()
    if not (text.startswith(("'", '"')) and re.fullmatch(_QUOTED, text)):
        return text
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1]).strip()
