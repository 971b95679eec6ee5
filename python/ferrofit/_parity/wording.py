"""Phrases that several messages share."""

from collections.abc import Sequence
from typing import Any

LAYOUT_HINT = (
    "If a title is above the header, pass --skip-rows N; if there is no header, pass --no-header; "
    "or name the separator with --sep."
)
QUOTE_HINT = """If cells are in single quotes, pass --quote "'"."""


def listed(names: Sequence[Any], most: int = 5) -> str:
    return ", ".join(map(repr, names[:most])) + ", ..." * (len(names) > most)


def from_shell(argument: str) -> str:
    """The text that was typed. In an ASCII locale, Python leaves its UTF-8 bytes undecoded."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")
