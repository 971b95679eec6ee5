"""The terms of a `WeightedNB`.

A cell is first given a slot: 1 more than its level, or than the level below it if it lies between
two knots. Slot 0 is an unknown category, or a number below the first knot. NULL is a refused cell.
"""

import functools

import numpy as np

from ferrofit._naive_bayes.readings import FARTHEST, STEPS, Apart
from ferrofit._naive_bayes.weighted import WeightedNB
from ferrofit._review.terms import Pair, Reading, Terms
from ferrofit._sql import cells
from ferrofit._sql.program import Program, Term
from ferrofit._validation import Floats

#: The place of a cell that has no part in pairs.
_NOWHERE = -1.0


def weighted_terms(model: WeightedNB) -> tuple[Floats, list[Term]]:
    """Each class's intercept, and the terms of the other classes' scores against the first's."""
    terms, is_strict = Terms.of(model), model._unknown() is None
    writer, forecast = _Writer(terms, is_strict=is_strict), model._beyond()
    if forecast is None:
        return terms.tables.intercepts, writer.terms()

    def switched(is_within: bool, term: Term, program: Program) -> list[str]:
        within = writer.is_at_none(forecast.switches, program)
        return [f"{within if is_within else f'(1 - {within})'} * ({own})" for own in term(program)]

    found: list[Term] = []
    beyond = _Writer(Terms.of(forecast.model), is_strict=is_strict)
    for is_within, own in ((True, writer), (False, beyond)):
        found += [functools.partial(switched, is_within, term) for term in own.terms()]
    return terms.tables.intercepts, found


class _Writer:
    def __init__(self, terms: Terms, *, is_strict: bool) -> None:
        self._terms, self._is_strict = terms, is_strict
        self._classes = np.flatnonzero(np.isfinite(terms.tables.intercepts))

    def terms(self) -> list[Term]:
        _, readings, pairs = self._terms
        readings = [
            own for own in readings if own.logits.any() or (self._is_strict and own.categories)
        ]
        every: list[Reading | Pair] = [*readings, *(own for own in pairs if own.logits.any())]
        return [functools.partial(self._term, own) for own in every]

    def is_at_none(self, levels: list[Apart], program: Program) -> str:
        """1 if the row is at none of these `levels`, and otherwise 0."""
        sql, factors = program.dialect, []
        for column in sorted(dict(levels)):
            reading = self._terms.readings[column]
            value = self._value(reading, program)
            cases = [f"BETWEEN {sql.real(low)} AND {sql.real(high)}" for low, high in reading.spans]
            whens = (
                f"WHEN {value} {case} THEN {int((column, place) not in levels)}"
                for place, case in enumerate([*cases, "IS NULL"])
            )
            factors.append(program.define(f"CASE {' '.join(whens)} ELSE 1 END"))
        return program.define(" * ".join(factors))

    def _term(self, term: Reading | Pair, program: Program) -> list[str]:
        if isinstance(term, Pair):
            scores, columns = self._pair(term, program), {side.column for side in term.sides}
        else:
            scores, columns = self._reading(term, program), {term.column}
        levels = [at for at, silent in self._terms.tables.silences if columns & set(silent)]
        if not levels:
            return scores
        counts = self.is_at_none(levels, program)
        return [f"{counts} * ({own})" for own in scores]

    def _reading(self, reading: Reading, program: Program) -> list[str]:
        found = self._locate(reading, program)
        return [_read(program, reading, own, 0.0, *found) for own in self._scores(reading.logits)]

    def _pair(self, pair: Pair, program: Program) -> list[str]:
        sql, define = program.dialect, program.define
        across, down = (
            define(_read(program, own, own.places, _NOWHERE, *self._locate(own, program)))
            for own in pair.sides
        )
        line, column = (define(f"CAST(floor({own}) AS INTEGER)") for own in (across, down))
        cell = define(f"{line} * {pair.shape[1]} + {column}")

        def bilinear(grid: Floats) -> str:
            # Only a side of numbers can lie between two bins.
            tables = {"": grid}
            for axis, fraction in enumerate([f"({across} - {line})", f"({down} - {column})"]):
                if pair.sides[axis].categories is None:
                    tables |= {
                        f"{factors}{fraction} * ": np.diff(
                            own, 1, axis, append=own.take([-1], axis)
                        )
                        for factors, own in tables.items()
                    }
            parts = (factors + sql.element(own.ravel(), cell) for factors, own in tables.items())
            is_nowhere = f"{across} < 0 OR {down} < 0"
            return f"CASE WHEN {is_nowhere} THEN 0 * {cell} ELSE {' + '.join(parts)} END"

        return [bilinear(own.reshape(pair.shape)) for own in self._scores(pair.logits)]

    def _scores(self, logits: Floats) -> Floats:
        return np.asarray(logits.T[self._classes[1:]] - logits.T[self._classes[0]])

    def _locate(self, reading: Reading, program: Program) -> tuple[str, str | None]:
        """A cell's slot, and for numbers how far it is towards the next knot."""
        sql, define = program.dialect, program.define
        knots, gap = reading.knots, len(reading.shares)
        if reading.categories is not None and reading.part == "value":
            slot = cells.category(program, reading.column, reading.categories, gap)
            return define(slot if self._is_strict else f"coalesce({slot}, 0)"), None
        value = self._value(reading, program)
        if reading.categories is not None:
            rank = f"coalesce({cells.position_among(program, knots.tolist(), value)}, 0)"
        else:
            rank = sql.rank(knots, value, define)
        apart = "".join(
            f"WHEN {value} BETWEEN {sql.real(low)} AND {sql.real(high)} THEN {slot} "
            for slot, (low, high) in enumerate(reading.spans, len(knots) + 1)
        )
        slot = define(
            f"CASE WHEN {value} IS NULL THEN {gap} WHEN abs({value}) = {sql.infinity} THEN NULL "
            f"{apart}ELSE {rank} END"
        )
        if reading.categories is not None or len(knots) < 2:
            return slot, None
        below, width = (sql.element(own, f"{slot} - 1") for own in (knots[:-1], np.diff(knots)))
        is_inside = f"{slot} BETWEEN 1 AND {len(knots) - 1}"
        return slot, define(f"CASE WHEN {is_inside} THEN ({value} - {below}) / {width} ELSE 0 END")

    def _value(self, reading: Reading, program: Program) -> str:
        sql, define, whole = program.dialect, program.define, self._terms.readings[reading.column]
        codes = list(zip(whole.codes, whole.spans, strict=False))
        words = {code: span[0] for code, span in codes if isinstance(code, str)}
        value = cells.amount(program, whole.column, whole.spelling, words)
        if reading is whole:
            return value

        part = f"CAST(floor({value}) AS BIGINT)"
        since, offsets = self._terms.tables.zone(whole.column)
        if offsets.any():
            offset = sql.element(offsets, sql.rank(since[1:], value, define))
            part += f" + CAST({offset} AS BIGINT)"
        is_code = "".join(
            f" AND {value} NOT BETWEEN {sql.real(low)} AND {sql.real(high)}"
            for _, (low, high) in codes
        )
        part = define(f"CASE WHEN abs({value}) < {sql.real(FARTHEST)}{is_code} THEN {part} END")
        for times, plus, modulus, divisor in STEPS[reading.part]:
            # The engines' remainder has the sign of what is divided.
            remainder = f"(({times} * {part} + {plus}) % {modulus} + {modulus}) % {modulus}"
            part = define(f"{remainder} {sql.quotient} {divisor}")
        return define(
            f"CASE WHEN abs({value}) = {sql.infinity} THEN {value} "
            f"ELSE CAST({part} AS {sql.double}) END"
        )


def _read(
    program: Program,
    reading: Reading,
    by_level: Floats,
    nothing: float,
    slot: str,
    fraction: str | None,
) -> str:
    """A table's value for a cell. A cell without a level, and a NaN, give `nothing`."""
    sql, count = program.dialect, len(reading.knots)
    first = by_level[0] if reading.categories is None and count else nothing
    values = np.nan_to_num(np.r_[first, by_level], nan=nothing)
    if fraction is None:
        return sql.element(values, slot)
    rises = np.zeros_like(values)
    rises[1:count] = np.diff(values[1 : count + 1])
    return f"({sql.element(values, slot)} + {fraction} * {sql.element(rises, slot)})"
