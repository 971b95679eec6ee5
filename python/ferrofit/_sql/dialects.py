"""All that the engines spell differently. Users' text enters a query only through this module.

Tables of numbers are single literals that are read by position. A `CASE` with a branch for each
entry would take the engines far longer to compile than to run.
"""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ferrofit._validation import Floats

#: The name of the user's row, within a query.
ROW = "ferrofit_row"
#: Names a value that is computed once, and can then be used freely.
Define = Callable[[str], str]


def grouped(parts: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    """Joins parts a few at a time, since engines limit arguments and the depth of an expression."""
    while len(parts) > 1:
        parts = [join(parts[start : start + 50]) for start in range(0, len(parts), 50)]
    return parts[0]


def joined(parts: Sequence[str], operator: str) -> str:
    return grouped(parts, lambda few: f"({f' {operator} '.join(few)})")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character of {text!r}; rename it, and refit.")
    return mark + text.replace(mark, 2 * mark) + mark


class Dialect:
    infinity: ClassVar[str]
    double: ClassVar[str]
    #: Divides whole numbers, and drops the remainder.
    quotient: ClassVar[str] = "/"
    #: Ends a step, so that the engine does not copy its expressions into each of their uses.
    fence: ClassVar[str] = ""
    #: What each step hands on besides its values.
    carried: ClassVar[tuple[str, ...]] = ()
    #: How many terms are worked on side by side.
    most_terms: ClassVar[float] = 40

    def name(self, name: str) -> str:
        return _quoted(name, '"')

    def identity(self, name: str) -> Any:
        """Two names are one to the engine if this is equal."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return _quoted(text, "'")

    def texts(self, texts: Iterable[str]) -> str:
        return f"({', '.join(map(self.text, texts))})"

    def real(self, value: float) -> str:
        """With an exponent, or it would be a decimal."""
        size = self.infinity if math.isinf(value) else self._digits(abs(float(value)))
        size += "e0" * (math.isfinite(value) and "e" not in size)
        return f"(-{size})" if value < 0 else size

    def _digits(self, value: float) -> str:
        return repr(value)

    def greatest(self, values: Sequence[str]) -> str:
        return grouped(values, lambda few: f"greatest({', '.join(few)})")

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS TEXT)"

    def is_text(self, cell: str) -> str:
        raise NotImplementedError

    def number(self, cell: str, *, may_be_boolean: bool) -> str:
        """A cell that is not text, with NULL for a gap."""
        return f"nullif(CAST({cell} AS {self.double}), CAST('NaN' AS {self.double}))"

    def parsed(self, text: str) -> str:
        """The number that a text spells. Otherwise infinity, or an error."""
        raise NotImplementedError

    def has_zone(self, cell: str) -> str:
        """Whether a cell that is not text is a time with a zone."""
        raise NotImplementedError

    def time(self, cell: str, *, is_zoned: bool) -> str:
        """A time or its ISO 8601 text, in seconds since 1970. Otherwise infinity, or an error."""
        raise NotImplementedError

    def duration(self, cell: str) -> str:
        """Likewise for a duration or a time of day."""
        raise NotImplementedError

    def element(self, values: Floats, position: str) -> str:
        """The entry at a position from 0, or NULL for NULL."""
        raise NotImplementedError

    def rank(self, knots: Floats, value: str, define: Define) -> str:
        """How many of the rising `knots` are at most `value`, if that is not NULL."""
        raise NotImplementedError

    def look_up(self, entries: Mapping[str, int], key: str) -> str:
        """The entry for a text, or NULL."""
        raise NotImplementedError

    def query(self, table: str, steps: str, last: str, outputs: list[tuple[str, str]]) -> str:
        """The table's columns, and the named `outputs` of the `last` of the `steps`."""
        raise NotImplementedError


class SQLite(Dialect):
    infinity, double, fence = "9e999", "REAL", " LIMIT -1 OFFSET 0"
    #: The branches of one `CASE` of a search. Its parser allows little nesting.
    _BRANCHES = 5

    def _digits(self, value: float) -> str:
        # It may misread the shortest digits by one bit.
        return f"{value:.17g}"

    def greatest(self, values: Sequence[str]) -> str:
        # With one argument, max would be the aggregate.
        return grouped(values, lambda few: f"max({', '.join(few)})" if len(few) > 1 else few[0])

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS TEXT) COLLATE BINARY"

    def is_text(self, cell: str) -> str:
        return f"typeof({cell}) IN ('text', 'blob')"

    def number(self, cell: str, *, may_be_boolean: bool) -> str:
        return f"CAST({cell} AS REAL)"

    def parsed(self, text: str) -> str:
        # The cast takes any prefix that it can read, but the comparison converts only whole texts.
        return (
            f"CASE WHEN CAST({text} AS NUMERIC) = {text} THEN CAST({text} AS REAL) ELSE 9e999 END"
        )

    def has_zone(self, cell: str) -> str:
        return "NULL"

    def time(self, cell: str, *, is_zoned: bool) -> str:
        # Its own functions round to milliseconds, so the fraction is read apart.
        whole = f"substr({cell}, 1, 19) || ltrim(substr({cell}, 20), '.0123456789')"
        whole = f"CASE WHEN substr({cell}, 20, 1) = '.' THEN {whole} ELSE {cell} END"
        fraction = f"CASE WHEN substr({cell}, 20, 1) = '.' THEN substr({cell}, 20) ELSE 0 END"
        ticks = f"strftime('%s', {whole}) * 1000000 + round(CAST({fraction} AS REAL) * 1e6)"
        return f"coalesce(({ticks}) / 1e6, 9e999)"

    def duration(self, cell: str) -> str:
        # Arithmetic reads the number that a text starts with, as in "2 days 07:30:15".
        days = f"CASE WHEN {cell} LIKE '% day%' THEN {cell} ELSE 0 END"
        clock = f"ltrim(substr({cell}, instr({cell}, ' day') + 1), 'days, +')"
        clock = f"CASE WHEN {cell} LIKE '% day%' THEN {clock} ELSE {cell} END"
        rest = f"substr({cell}, instr({cell}, ':') + 1)"
        seconds = f"86400.0 * {days} + 3600 * {clock} + 60 * {rest} + substr({rest}, 4)"
        is_clock = f"{cell} GLOB '*[0-9]:[0-5][0-9]*' AND {clock} NOT GLOB '*[^0-9:.]*'"
        return f"CASE WHEN {is_clock} THEN {seconds} ELSE 9e999 END"

    def element(self, values: Floats, position: str) -> str:
        # A blob is cut without a scan. A character of it has one byte, or two in UTF-16.
        texts = [repr(own) for own in values.tolist()]
        width = max(map(len, texts))
        blob = f"CAST('{''.join(own.ljust(width) for own in texts)}' AS BLOB)"
        size = f"({width} * length(CAST(' ' AS BLOB)))"
        return f"CAST(substr({blob}, ({position}) * {size} + 1, {size}) AS REAL)"

    def rank(self, knots: Floats, value: str, define: Define) -> str:
        def among(low: int, high: int) -> str:
            if low == high:
                return str(low)
            starts = np.unique(np.linspace(low, high + 1, self._BRANCHES + 1).astype(int)).tolist()
            # Without ifnull, it would compare each constant with all before it, for minutes.
            branches = (
                f"WHEN {value} < ifnull({self.real(knots[stop - 1])}, {value}) "
                f"THEN {among(start, stop - 1)}"
                for start, stop in itertools.pairwise(starts[:-1])
            )
            return f"CASE {' '.join(branches)} ELSE {among(starts[-2], high)} END"

        return among(0, len(knots))

    def look_up(self, entries: Mapping[str, int], key: str) -> str:
        keys, size = list(entries), math.ceil(len(entries) / 8)
        if size <= 8:
            branches = (f"WHEN {self.text(own)} THEN {entries[own]}" for own in keys)
            return f"CASE {key} {' '.join(branches)} END"
        # Each list becomes an index.
        parts = (
            {own: entries[own] for own in keys[start : start + size]}
            for start in range(0, len(keys), size)
        )
        branches = (
            f"WHEN {key} IN {self.texts(own)} THEN {self.look_up(own, key)}" for own in parts
        )
        return f"CASE {' '.join(branches)} END"

    def query(self, table: str, steps: str, last: str, outputs: list[tuple[str, str]]) -> str:
        # It has no lateral join, but json_each may read the row.
        packed = joined([f"json_quote({value})" for _, value in outputs], "|| ',' ||")
        columns = (
            f"json_extract(ferrofit_answers.value, '$[{number}]') AS {self.name(name)}"
            for number, (name, _) in enumerate(outputs)
        )
        return (
            f"SELECT {ROW}.*, {', '.join(columns)}\nFROM {table} AS {ROW} CROSS JOIN json_each((\n"
            f"WITH {steps}\nSELECT '[[' || {packed} || ']]' FROM {last}\n)) AS ferrofit_answers"
        )


class DuckDB(Dialect):
    infinity, double, quotient = "CAST('inf' AS DOUBLE)", "DOUBLE", "//"
    carried, most_terms = (ROW,), math.inf

    def is_text(self, cell: str) -> str:
        return f"typeof({cell}) = 'VARCHAR'"

    def parsed(self, text: str) -> str:
        return f"coalesce(TRY_CAST({text} AS DOUBLE), {self.infinity})"

    def has_zone(self, cell: str) -> str:
        return f"typeof({cell}) = 'TIMESTAMP WITH TIME ZONE'"

    def time(self, cell: str, *, is_zoned: bool) -> str:
        ticks = f"epoch_us(CAST({cell} AS TIMESTAMP{'TZ' * is_zoned}))"
        return f"coalesce({ticks} / 1e6, {self.infinity})"

    def duration(self, cell: str) -> str:
        return f"epoch(CAST(CAST({cell} AS TEXT) AS INTERVAL))"

    def element(self, values: Floats, position: str) -> str:
        return f"CAST('{values.tolist()}' AS DOUBLE[])[{position} + 1]"

    def rank(self, knots: Floats, value: str, define: Define) -> str:
        """A step for each bit, which halves the knots that are left."""
        bits, found = len(knots).bit_length(), "0"
        padded = np.r_[knots, np.full(2**bits - len(knots), np.inf)]
        for bit in reversed(range(bits)):
            middle = self.element(padded[2**bit - 1 :: 2 ** (bit + 1)], found)
            found = define(f"2 * {found} + CAST({value} >= {middle} AS BIGINT)")
        return found

    def look_up(self, entries: Mapping[str, int], key: str) -> str:
        code = f"CAST(enum_code(TRY_CAST({key} AS ENUM{self.texts(entries)})) AS BIGINT)"
        return f"CAST('{list(entries.values())}' AS BIGINT[])[{code} + 1]"

    def query(self, table: str, steps: str, last: str, outputs: list[tuple[str, str]]) -> str:
        # The row travels through the steps as one struct.
        columns = ", ".join(f"{value} AS {self.name(name)}" for name, value in outputs)
        return (
            f"WITH ferrofit_0 AS (SELECT {ROW} FROM {table} AS {ROW}),\n{steps}\n"
            f"SELECT {ROW}.*, {columns} FROM {last}"
        )


class PostgreSQL(Dialect):
    infinity, double, fence = "CAST('Infinity' AS float8)", "float8", " OFFSET 0"

    def identity(self, name: str) -> Any:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        # This form means the same whatever standard_conforming_strings is.
        return "E" * ("\\" in text) + _quoted(text, "'").replace("\\", "\\\\")

    def is_text(self, cell: str) -> str:
        return f"pg_typeof({cell}) = ANY('{{text,varchar,bpchar}}'::regtype[])"

    def number(self, cell: str, *, may_be_boolean: bool) -> str:
        if may_be_boolean:
            # Only text is a type that both booleans and floats can be cast to without loss.
            cell = (
                f"CASE pg_typeof({cell}) WHEN 'bool'::regtype THEN {cell}::text::bool::int "
                f"WHEN 'real'::regtype THEN {cell}::text::real ELSE {cell}::text::float8 END"
            )
        return super().number(cell, may_be_boolean=False)

    def parsed(self, text: str) -> str:
        return f"CAST({text} AS float8)"

    def has_zone(self, cell: str) -> str:
        return f"pg_typeof({cell}) = 'timestamptz'::regtype"

    def time(self, cell: str, *, is_zoned: bool) -> str:
        return f"extract(epoch FROM CAST({cell} AS timestamp{'tz' * is_zoned}))::float8"

    def duration(self, cell: str) -> str:
        return f"extract(epoch FROM CAST({cell} AS interval))::float8"

    def _array(self, values: Floats) -> str:
        return f"'{{{','.join(map(repr, values.tolist()))}}}'::float8[]"

    def element(self, values: Floats, position: str) -> str:
        return f"({self._array(values)})[{position} + 1]"

    def rank(self, knots: Floats, value: str, define: Define) -> str:
        return f"width_bucket({value}, {self._array(knots)})"

    def look_up(self, entries: Mapping[str, int], key: str) -> str:
        # This refuses the texts that JSON could spell, but the engine could not read.
        self.texts(entries)
        return f"({self.text(json.dumps(entries, ensure_ascii=False))}::jsonb -> {key})::int"

    def query(self, table: str, steps: str, last: str, outputs: list[tuple[str, str]]) -> str:
        columns = (f"ferrofit_answers.{value} AS {self.name(name)}" for name, value in outputs)
        # Taking one of a million copies makes the planner think a row cheap. Otherwise it would
        # compile the query to machine code, which can take far longer than running it.
        return (
            f"SELECT {ROW}.*, {', '.join(columns)}\nFROM {table} AS {ROW} CROSS JOIN LATERAL (\n"
            f"WITH {steps}\nSELECT *, generate_series(1, 1000000) FROM {last} LIMIT 1\n"
            ") AS ferrofit_answers"
        )


DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}
