"""What the models for a table of mixed columns share: turning its cells into numbers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ferrofit import _ferrofit
from ferrofit._base import Classifier
from ferrofit._derived import Watched
from ferrofit._naive_bayes.columns import Column, read_columns, sort_of
from ferrofit._parameters import check_parameter, one_of
from ferrofit._validation import Floats, Matrix

HANDLE_UNKNOWN = one_of("missing", "error")


class Categories(NamedTuple):
    codes: dict[Any, float]
    #: Whether text that is no category is missing without a word, and the same for a number.
    skips_text: bool
    skips_numbers: bool


class TableRules(NamedTuple):
    """What Rust needs to read a row as `TableClassifier._cells` does."""

    categories: list[Categories | None]
    counts: list[int]
    positions: dict[Any, int] | None
    skips_unknown_keys: bool


class TableClassifier(Classifier):
    _sources = (*Classifier._sources, "handle_unknown")
    handle_unknown: str
    distributions_ = Watched()
    categories_ = Watched()

    def _positions(self, kind: str) -> list[int]:
        return [i for i, own in enumerate(self.distributions_.values()) if own == kind]

    def _check_columns(self, kinds: Sequence[str]) -> None:
        found = self.distributions_
        if len(found) != self.n_features_in_ or {*found.values()} - {*kinds}:
            raise ValueError("distributions_ must give a known kind for each column.")
        if {label for label in found if found[label] == "categorical"} != self.categories_.keys():
            raise ValueError("distributions_ and categories_ must describe the fitted columns.")

    def _cells(
        self, columns: list[Column], only: str | None = None, *, refuse_unknown: bool = False
    ) -> Floats:
        """The columns, or those of one kind, with each category as its number and a gap as NaN."""
        kinds = list(self.distributions_.items())
        chosen = range(len(columns)) if only is None else self._positions(only)
        cells = np.empty((len(chosen), len(columns[0].values)))
        for position, out in zip(chosen, cells, strict=True):
            (label, kind), column = kinds[position], columns[position]
            if kind == "categorical":
                out[:] = column.codes(self.categories_[label], refuse_unknown=refuse_unknown)
            else:
                out[:] = column.counts() if kind == "poisson" else column.numbers()
        return cells.T

    def _checked(self, X: Any) -> Matrix:
        columns = read_columns(self, X, reset=False)
        return self._cells(columns, refuse_unknown=self.handle_unknown == "error")

    def _reader(self) -> _ferrofit.Reader:
        check_parameter(type(self).__name__, "handle_unknown", self.handle_unknown, HANDLE_UNKNOWN)
        skips, names, known = self.handle_unknown == "missing", self._names(), self.categories_
        rules = TableRules(
            categories=[
                _categories(known[label], skips) if label in known else None
                for label in self.distributions_
            ],
            counts=self._positions("poisson"),
            positions=None if names is None else {name: i for i, name in enumerate(names)},
            skips_unknown_keys=skips,
        )
        return _ferrofit.Reader(self.n_features_in_, names, rules)


def _categories(values: list[Any], skips_unknown: bool) -> Categories:
    # A cell of another sort than the categories earns a warning, which only Python gives.
    sorts = set(map(sort_of, values)) if skips_unknown else set()
    codes = {value: float(code) for code, value in enumerate(values)}
    return Categories(codes, "text" in sorts, "numbers" in sorts)
