"""Reads a cell as a number, a time or a category, whatever type its column has in the database.

A gap is NULL. A cell that a prediction in Python would refuse is infinite.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ferrofit._input.categories import as_text, listed, sort_of
from ferrofit._input.text import GAP_WORDS, PLAIN, TRUTHS, Spelling
from ferrofit._sql.program import Program

#: The marks of a gap among numbers and times, in lower case.
_GAP_MARKS = sorted({"?", "-", "--", ".", "nat"} | {word.lower() for word in GAP_WORDS})


def amount(
    program: Program,
    column: int,
    spelling: Spelling = PLAIN,
    words: Mapping[str, float] | None = None,
    *,
    may_be_boolean: bool = False,
) -> str:
    """A number, or a time or a duration in seconds. The `words` stand for numbers."""
    sql, cell = program.dialect, program.cell(column)
    text = f"trim({sql.as_text(cell)})"
    typed = sql.number(cell, may_be_boolean=may_be_boolean)
    # With a decimal comma, the engine would misread "1.900".
    spelt = sql.infinity if spelling.pattern == "," else sql.parsed(text)
    if spelling.kind == "duration":
        typed, spelt = sql.duration(cell), sql.duration(text)
    elif spelling.kind == "time":
        typed, spelt = _time(program, cell, text, is_zoned=bool(spelling.unit))
    known = "".join(
        f"WHEN {text} = {sql.text(word)} THEN {sql.real(number)} "
        for word, number in (words or {}).items()
    )
    return program.define(
        f"CASE WHEN {cell} IS NULL THEN NULL WHEN {sql.is_text(cell)} THEN CASE {known}"
        f"WHEN lower({text}) IN {sql.texts(_GAP_MARKS)} THEN NULL ELSE {spelt} END ELSE {typed} END"
    )


def _time(program: Program, cell: str, text: str, *, is_zoned: bool) -> tuple[str, str]:
    """A time with a zone and one without do not stand for each other."""
    sql, negation = program.dialect, "" if is_zoned else "NOT "
    clock = f"substr({text}, 11)"
    has_zone = " OR ".join(f"{clock} LIKE '%{mark}%'" for mark in ("+", "-", "Z", "UTC"))
    is_iso = f"{text} LIKE '____-__-__%' AND {negation}({has_zone})"
    typed, spelt = (
        f"CASE WHEN {is_fit} THEN {sql.time(own, is_zoned=is_zoned)} ELSE {sql.infinity} END"
        for is_fit, own in ((f"{negation}({sql.has_zone(cell)})", cell), (is_iso, text))
    )
    return typed, spelt


def position_among(program: Program, values: list[Any], number: str) -> str:
    """Where a number is among rising `values`, from 1, or NULL if it is none of them."""
    sql, knots = program.dialect, np.array(values, dtype=np.float64)
    rank = program.define(sql.rank(knots, number, program.define))
    return f"CASE WHEN {number} = {sql.element(np.r_[knots[:1], knots], rank)} THEN {rank} END"


def category(program: Program, column: int, categories: list[Any], gap: int) -> str:
    """The position of a cell among the `categories` from 1, or `gap`, or NULL if it is unknown."""
    sql, cell = program.dialect, program.cell(column)
    positions = {own: position for position, own in enumerate(categories, 1)}
    key, gaps = sql.as_text(cell), dict.fromkeys(sorted(GAP_WORDS), gap)
    sorts = set(map(sort_of, categories))
    if categories and all(isinstance(own, bool) for own in categories):
        entries = {text: positions[own] for own in positions for text in _spellings(own)}
        gaps = dict.fromkeys(_GAP_MARKS, gap)
        found = sql.look_up(gaps | entries, program.define(f"lower(trim({key}))"))
    elif sorts == {"numbers"} and not any(abs(own) >= 2**53 for own in categories):
        cell = amount(program, column, may_be_boolean=True)
        found = position_among(program, categories, cell)
    else:
        entries = {as_text(own): positions[own] for own in positions}
        if len(entries) < len(positions) or not sorts <= {"text", "numbers"}:
            raise ValueError(
                f"SQL has no values like the categories {listed(categories)} of column "
                f"{program.names[column]!r}. Convert them to text, and refit."
            )
        key = program.define(key)
        found = sql.look_up(gaps | entries, key)
        if aliases := _aliases(entries):
            plain = f"CASE WHEN {key} LIKE '%.%0' THEN rtrim(rtrim({key}, '0'), '.') ELSE {key} END"
            plain = program.define(f"CASE WHEN NOT ({sql.is_text(cell)}) THEN {plain} END")
            found = f"coalesce({found}, {sql.look_up(aliases, plain)})"
    return f"CASE WHEN {cell} IS NULL THEN {gap} ELSE {found} END"


def _spellings(truth: bool) -> list[str]:
    return [str(truth).lower(), str(int(truth)), str(float(truth))]


def _aliases(entries: dict[str, int]) -> dict[str, int]:
    """What a column of numbers or booleans would make of text such as "007" or "TRUE"."""
    found = []
    for text, position in entries.items():
        if (truth := TRUTHS.get(text.casefold())) is not None:
            found += [(own, position) for own in _spellings(truth)]
        elif (number := PLAIN.read(text.strip())) is not None:
            found.append((text.lstrip("0") or "0" if text.isdigit() else as_text(number), position))
    counts = Counter(alias for alias, _ in found)
    return {own: entries.get(own, at) for own, at in found if counts[own] == 1 or own in entries}
