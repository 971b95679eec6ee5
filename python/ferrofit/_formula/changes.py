"""What a change in one of the user's columns does to the model's matrix, through all its terms."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ferrofit._formula.cells import Cells
from ferrofit._formula.design import Design, Values, stack
from ferrofit._formula.factors import Factor
from ferrofit._logistic.effects import Slope, Switch
from ferrofit._validation import Floats

#: A difference is taken over this share of a cell's size, within the column's spread.
_STEP = 1e-5
#: Slopes that differ by more than this when the step is doubled are those of a jump or a pole.
_ROUGH = 1e-3


class Changes:
    def __init__(self, design: Design, cells: Cells, rows: int) -> None:
        self._design, self._cells, self._rows = design, cells, rows
        self._values = {name: factor.values(cells) for name, factor in design.factors.items()}

    def __iter__(self) -> Iterator[Slope | Switch]:
        factors, seen = self._design.factors.values(), set()
        for column in dict.fromkeys(name for factor in factors for name in factor.readings):
            users = [factor for factor in factors if column in factor.readings]
            steps = [factor for factor in users if self._is_step(factor)]
            cells, is_number = self._cells[column], users[0].readings[column].spelling
            is_discrete = not is_number or np.all((cells == 0) | (cells == 1))
            if is_discrete and not (steps == users and len(users) == 1 and users[0].levels):
                yield self._switch_column(column, users)
                continue
            if smooth := [factor for factor in users if factor not in steps]:
                yield self._slope(column, smooth)
            yield from (self._switch_factor(own) for own in steps if own.name not in seen)
            seen |= {factor.name for factor in steps}

    def _is_step(self, factor: Factor) -> bool:
        """Whether it is categorical, or a flag such as `np.where(age > 65, 1, 0)`."""
        values = self._values[factor.name]
        is_flag = values.shape[1:] == (1,) and np.all((values == 0) | (values == 1))
        return factor.levels is not None or bool(is_flag)

    def _switch_factor(self, factor: Factor) -> Switch:
        if factor.levels is None:
            flags = ({factor.name: np.full((self._rows, 1), flag)} for flag in (0.0, 1.0))
            return self._switch([factor.name], [factor], flags)
        order = _baseline_first(factor.levels, factor.baseline)
        names = [f"{factor.name}[T.{factor.levels[code]}]" for code in order[1:]]
        return self._switch(names, [factor], ({factor.name: np.full(self._rows, c)} for c in order))

    def _switch_column(self, column: str, users: list[Factor]) -> Switch:
        reading, codes = users[0].readings[column], np.unique(self._cells[column])
        names = [column]
        if not reading.spelling:
            levels = [reading.categories[int(code)] for code in codes]
            plain = [f for f in users if f.expression.uses[column] <= {"alone", "C", "quoted"}]
            name, base = (plain[0].name, plain[0].baseline) if plain else (column, levels[0])
            order = _baseline_first(levels, base)
            codes, names = codes[order], [f"{name}[T.{levels[code]}]" for code in order[1:]]
        settings = (self._at(users, column, np.full(self._rows, code)) for code in codes)
        return self._switch(names, users, settings)

    def _switch(self, names: list[str], users: list[Factor], settings: Iterable[Any]) -> Switch:
        return Switch(names, self._columns(users), (self._matrix(users, own) for own in settings))

    def _slope(self, column: str, users: list[Factor]) -> Slope:
        """Differences stay within the fitted range, beyond which a spline may have no value."""
        cells, slopes = self._cells[column], []
        spread = np.abs(cells - cells.mean()).mean()
        step = _STEP * np.clip(np.abs(cells), _STEP * spread, spread)
        for reach in (step, 2 * step):
            low, high = np.clip([cells - reach, cells + reach], cells.min(), cells.max())
            below, above = (
                self._matrix(users, self._at(users, column, own)) for own in (low, high)
            )
            if below is None or above is None or not np.all(high > low):
                return Slope(column, self._columns(users), None)
            slopes.append((above - below).multiply(1 / (high - low)[:, np.newaxis]).tocsr())
        doubts, sizes = (abs(own).sum(axis=0) for own in (slopes[0] - slopes[1], slopes[0]))
        is_smooth = np.all(doubts <= _ROUGH * sizes)
        return Slope(column, self._columns(users), slopes[0] if is_smooth else None)

    def _at(self, users: list[Factor], column: str, cells: Floats) -> Values | None:
        try:
            return {factor.name: factor.values(self._cells | {column: cells}) for factor in users}
        except ValueError:
            return None

    def _terms(self, users: list[Factor]) -> list[int]:
        names = {factor.name for factor in users}
        return [number for number, term in enumerate(self._design.terms()) if term.factors & names]

    def _columns(self, users: list[Factor]) -> list[int]:
        terms = self._design.terms()
        return [column for number in self._terms(users) for column in terms[number].columns]

    def _matrix(self, users: list[Factor], changed: Values | None) -> Any:
        """The columns that hold these factors, or None if the fit says nothing of such rows."""
        blocks = [self._design.blocks[number] for number in self._terms(users)]
        values = {**self._values, **(changed or {})}
        if changed is None or any(block.first_unseen(values) for block in blocks):
            return None
        return stack(blocks, values, self._rows)


def _baseline_first(levels: list[Any], baseline: Any) -> list[int]:
    return sorted(range(len(levels)), key=lambda code: levels[code] != baseline)
