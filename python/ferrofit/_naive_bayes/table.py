"""What the models for a table of mixed columns share: turning its cells into numbers."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ferrofit import _ferrofit
from ferrofit._base import Classifier, Layout
from ferrofit._columns import column_labels
from ferrofit._derived import Watched
from ferrofit._input.categories import UNKNOWN, sort_of
from ferrofit._input.column import Column, check_one_mark, read_cell
from ferrofit._input.keyed import check_integer_keys, column_positions
from ferrofit._input.special import Code, words_of
from ferrofit._input.spellings import UnclearText
from ferrofit._input.tables import read_columns
from ferrofit._input.text import GAP_WORDS, PLAIN, Spelling
from ferrofit._parameters import check_parameter, one_of
from ferrofit._targets import TrainingSet, training_set
from ferrofit._validation import Floats, Matrix

HANDLE_UNKNOWN = one_of("missing", "error")


class Categories(NamedTuple):
    codes: dict[Any, float]
    #: The code of text that is not in `codes`, and of such a number. None leaves it to Python.
    other_text: float | None
    other_numbers: float | None


class Spelt(NamedTuple):
    """A column of numbers or of times, which may come as text."""

    takes_numbers: bool
    read: Callable[[Any], float | None]


class TableRules(NamedTuple):
    """What Rust needs to read a row as `TableClassifier._cells` does."""

    #: For each column: its categories, how it is spelt, or "count".
    kinds: list[Categories | Spelt | str]
    positions: dict[Any, int] | None
    skips_unknown_keys: bool


class TableClassifier(Classifier):
    _sources = (*Classifier._sources, "handle_unknown", "_spellings")
    distributions: Any
    handle_unknown: str
    distributions_ = Watched()
    categories_ = Watched()
    #: The fields of each `Spelling` that is not plain, by the column's position.
    _spellings: dict[int, tuple[Any, ...]]

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any, kinds: Sequence[str]
    ) -> tuple[list[Column], TrainingSet]:
        """Find what each column is, as declared among `kinds` or else by its cells."""
        columns = read_columns(self, X, reset=True)
        names = [column.label for column in columns]
        check_integer_keys(self, names)
        no_cells = np.empty((len(columns[0].values), 0))
        data, self.classes_ = training_set(no_cells, y, sample_weight)
        if "" in self.classes_.tolist():
            raise ValueError("Input y contains an empty cell, a missing label; drop those rows.")
        declared = self._declared_kinds(names, kinds)
        counted = None if data.weights is None else data.weights > 0
        stated = [
            declared.get(n, "categorical" if c.is_nominal else None) for n, c in enumerate(columns)
        ]
        spellings = _find_spellings(columns, stated, self._listed_codes(names))
        distributions, categories = {}, {}
        for label, column, kind, spelling in zip(
            column_labels(self), columns, stated, spellings, strict=True
        ):
            distributions[label] = kind or ("kde" if spelling else "categorical")
            if distributions[label] == "categorical":
                categories[label] = column.categories(counted)
        self._spellings = {n: tuple(own) for n, own in enumerate(spellings) if own and own != PLAIN}
        self.distributions_, self.categories_ = distributions, categories
        return columns, data

    def _declared_kinds(self, names: list[Any], kinds: Sequence[str]) -> dict[int, str]:
        declared = self.distributions or {}
        if isinstance(declared, str):
            return dict.fromkeys(range(len(names)), declared)
        owner, rule = type(self).__name__, one_of(*kinds)
        for key, kind in declared.items():
            check_parameter(owner, f"distributions[{key!r}]", kind, rule)
        positions = column_positions(declared, names, "distributions")
        return dict(zip(positions, declared.values(), strict=True))

    def _listed_codes(self, names: list[Any]) -> list[list[Any]]:
        """Each column's special values, as the user gave them."""
        return [[] for _ in names]

    def _codes(self, position: int) -> list[Code]:
        """A column's special values, as the fit read them."""
        return []

    def _spelling(self, position: int) -> Spelling:
        return Spelling(*self._spellings.get(position, PLAIN))

    def _positions(self, kind: str) -> list[int]:
        return [i for i, own in enumerate(self.distributions_.values()) if own == kind]

    def _check_columns(self, kinds: Sequence[str]) -> None:
        found = self.distributions_
        if len(found) != self.n_features_in_ or {*found.values()} - {*kinds}:
            raise ValueError("distributions_ must give a known kind for each column.")
        if {label for label in found if found[label] == "categorical"} != self.categories_.keys():
            raise ValueError("distributions_ and categories_ must describe the fitted columns.")

    def _cells(
        self, columns: list[Column], only: str | None = None, unknown: float | None = math.nan
    ) -> Floats:
        """The columns, or those of one kind, with each category as its number and a gap as NaN.

        A category that training never saw is `unknown`, or with None is refused.
        """
        kinds = list(self.distributions_.items())
        chosen = range(len(columns)) if only is None else self._positions(only)
        cells = np.empty((len(chosen), len(columns[0].values)))
        for position, out in zip(chosen, cells, strict=True):
            (label, kind), column = kinds[position], columns[position]
            if kind == "categorical":
                out[:] = column.codes(self.categories_[label], unknown)
            else:
                out[:] = column.numbers(self._spelling(position), words_of(self._codes(position)))
            for value in out[(out < 0) | (np.floor(out) < out)] if kind == "poisson" else ():
                raise ValueError(
                    f"Column {column.label!r} is 'poisson' but holds {value}, which is not a "
                    "count; choose another distribution for it."
                )
        return cells.T

    def _unknown(self) -> float | None:
        check_parameter(type(self).__name__, "handle_unknown", self.handle_unknown, HANDLE_UNKNOWN)
        return UNKNOWN if self.handle_unknown == "missing" else None

    def _checked(self, X: Any) -> Matrix:
        return self._cells(read_columns(self, X, reset=False), unknown=self._unknown())

    def _reader(self) -> _ferrofit.Reader:
        unknown, names = self._unknown(), self._names()
        kinds: list[Categories | Spelt | str] = []
        for position, (label, kind) in enumerate(self.distributions_.items()):
            spelling, words = self._spelling(position), words_of(self._codes(position))
            if kind == "categorical":
                kinds.append(_categories(self.categories_[label], unknown))
            elif kind == "poisson":
                kinds.append("count" if spelling.kind == "number" else Spelt(False, lambda _: None))
            else:
                read = functools.partial(read_cell, spelling, words)
                kinds.append(Spelt(spelling.kind == "number", read))
        positions = None if names is None else {name: i for i, name in enumerate(names)}
        rules = TableRules(kinds, positions, skips_unknown_keys=unknown is not None)
        return _ferrofit.Reader(self.n_features_in_, names, rules)

    def _columns_layout(self) -> Layout:
        return {"distributions_": dict, "categories_": dict, "_spellings": dict}

    def _migrate(self, version: int) -> None:
        if version < 3:
            self._spellings = {}


def _find_spellings(
    columns: list[Column], kinds: list[str | None], codes: list[list[Any]]
) -> list[Spelling | None]:
    try:
        found = [
            (column, None if kind == "categorical" else column.spelling(codes=own))
            for column, kind, own in zip(columns, kinds, codes, strict=True)
        ]
        check_one_mark(found)
    except UnclearText as error:
        raise ValueError(f"{error} Or declare the column 'categorical' in distributions.") from None
    return [spelling for _, spelling in found]


def _categories(values: list[Any], unknown: float | None) -> Categories:
    codes: dict[Any, float] = dict.fromkeys(GAP_WORDS, math.nan)
    codes.update((value, float(code)) for code, value in enumerate(values))
    # A cell of another sort than the categories may still mean one of them.
    sorts = set(map(sort_of, values))
    return Categories(codes, *(unknown if sorts == {own} else None for own in ("text", "numbers")))
