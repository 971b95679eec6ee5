"""A row's values, ordered into steps. SQL has no variables, so each step selects from the last."""

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ferrofit._sql.dialects import ROW, Dialect, joined

#: Quoted text comes first, so that a name within it is passed over.
_USES = re.compile(r"""'[^']*'|"[^"]*"|\b(v\d+)\b""")

#: Writes what a term adds to each score, or "" for nothing.
Term: TypeAlias = Callable[["Program"], list[str]]


class Program:
    """Values come in blocks. Only a block's results outlive it, which keeps the steps narrow."""

    def __init__(self, dialect: Dialect, names: Sequence[str]) -> None:
        self.dialect, self.names = dialect, names
        self._selects: list[str] = []
        self._count = 0
        #: This block's values: the name of each expression, and the step of each name.
        self._defined: dict[str, str] = {}
        self._steps: dict[str, int] = {}

    def cell(self, column: int) -> str:
        """It is read once, since PostgreSQL limits how often a step may refer to the row."""
        # SQLite would take an unknown name for text, if the row's name did not come before it.
        return self.define(f"{ROW}.{self.dialect.name(self.names[column])}")

    def define(self, expression: str) -> str:
        """The name of a value, which is computed once, in the first step that can."""
        if expression not in self._defined:
            used = (self._steps.get(name, 0) for name in _USES.findall(expression))
            name = self._defined[expression] = self._new_name()
            self._steps[name] = 1 + max(used, default=0)
        return self._defined[expression]

    def end_block(self, results: Sequence[str]) -> list[str]:
        """The names of the `results`. All other names are forgotten."""
        steps: list[list[str]] = [[] for _ in range(max(self._steps.values(), default=0))]
        for expression, name in self._defined.items():
            steps[self._steps[name] - 1].append(f"{expression} AS {name}")
        for step in steps:
            self._select(["*"] * bool(self._selects or self.dialect.carried) + step)
        self._defined, self._steps = {}, {}
        names = [self._new_name() for _ in results]
        self._select([*self.dialect.carried, *map("{} AS {}".format, results, names)])
        return names

    def add_up(self, starts: Sequence[float], terms: Sequence[Term]) -> list[str]:
        """The names of some scores, each of which is its start and its part of every term."""
        scores = [f"CAST({self.dialect.real(own)} AS {self.dialect.double})" for own in starts]
        size = int(min(self.dialect.most_terms, len(terms))) or 1
        for first in range(0, len(terms) or 1, size):
            parts = zip(scores, *(term(self) for term in terms[first : first + size]), strict=True)
            scores = self.end_block([joined(list(filter(None, own)), "+") for own in parts])
        return scores

    def query(self, table: str, outputs: list[tuple[str, str]]) -> str:
        names = self.end_block([value for _, value in outputs])
        steps, last = ",\n".join(self._selects), f"ferrofit_{len(self._selects)}"
        named = [(label, name) for (label, _), name in zip(outputs, names, strict=True)]
        return self.dialect.query(table, steps, last, named)

    def _new_name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def _select(self, columns: list[str]) -> None:
        number, listed = len(self._selects), ",\n  ".join(columns)
        source = f"\n  FROM ferrofit_{number}" if number or self.dialect.carried else ""
        self._selects.append(
            f"ferrofit_{number + 1} AS (SELECT {listed}{source}{self.dialect.fence})"
        )
