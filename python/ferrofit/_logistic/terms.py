"""The terms of a model: the columns that stand together for one factor, spline or interaction."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ferrofit._columns import term_names
from ferrofit._validation import Compressed, Matrix


class Term(NamedTuple):
    name: str
    #: Positions among the model's features.
    columns: list[int]
    #: What it is the product of. An interaction contains each term whose factors it has.
    factors: frozenset[str]
    #: The user's columns that it is made from.
    sources: frozenset[str]

    @classmethod
    def simple(cls, name: str, columns: Iterable[int]) -> "Term":
        return cls(name, list(columns), frozenset([name]), frozenset([name]))


def nested_pairs(terms: Sequence[Term]) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """For each term, the columns that the larger and the smaller model of its test leave out.

    Neither has the interactions that contain the term, or the test would depend on the baselines.
    """
    interactions = [term for term in terms if len(term.factors) > 1]
    for term in terms:
        above = [j for own in interactions if own.factors > term.factors for j in own.columns]
        yield tuple(sorted(above)), tuple(sorted(above + term.columns))


def find_terms(X: Matrix, names: list[str], steps: list[Any]) -> list[Term]:
    """Group the columns that a pipeline made from one, and the dummies that came ready made."""
    inputs = term_names(steps[0]) if steps and hasattr(steps[0], "n_features_in_") else []
    known, terms = set(inputs), []
    for source, run in itertools.groupby(range(len(names)), lambda j: _source(names[j], known)):
        if source:
            terms.append(Term.simple(source, run))
        else:
            terms += _with_dummies_joined(X, names, list(run))
    return terms


def _source(name: str, inputs: set[str]) -> str | None:
    """scikit-learn names an encoder's columns "step__input_level"."""
    starts = [0, *(at + 2 for at in range(len(name)) if name.startswith("__", at))]
    if not inputs or any(name[start:] in inputs for start in starts):
        return None
    ends = [at for at, letter in enumerate(name) if letter == "_"]
    found = (name[start:end] for start in starts for end in ends if name[start:end] in inputs)
    return max(found, key=len, default=None)


def _with_dummies_joined(X: Any, names: list[str], run: list[int]) -> Iterator[Term]:
    """Neighbours are one factor if they are named "factor_level", 0 or 1, and never both 1."""
    start = 0
    while start < len(run):
        end, name, total = start + 1, names[run[start]], None
        while end < len(run) and (stem := _stem(names[run[start]], names[run[end]])):
            X = X.to_csr().tocsc() if isinstance(X, Compressed) else X
            total = _flags(X, run[start]) if total is None else total
            total = total + _flags(X, run[end])
            if not np.all(total <= 1):
                break
            end, name = end + 1, min(name, stem, key=len)
        yield Term.simple(name, run[start:end])
        start = end


def _stem(first: str, second: str) -> str:
    pairs = zip(first.split("_")[:-1], second.split("_")[:-1], strict=False)
    shared = "_".join(word for word, _ in itertools.takewhile(lambda own: own[0] == own[1], pairs))
    # "step__" only says which transformer the columns came through.
    return "" if shared.endswith("_") else shared


def _flags(X: Any, column: int) -> Any:
    """A column if it holds only 0 and 1, and otherwise NaN."""
    cells = X[:, column] if isinstance(X, np.ndarray) else X[:, [column]].toarray().ravel()
    are_flags = all(np.all((own == 0) | (own == 1)) for own in (cells[:16], cells))
    return cells if are_flags else np.nan
