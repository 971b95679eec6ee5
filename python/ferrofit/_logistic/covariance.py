"""What the covariance of the estimates says of whole terms: Wald's tests, and collinearity."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ferrofit._logistic.terms import Term
from ferrofit._validation import Floats

#: The customary limit: such a term's errors are over three times what they could be.
_NEARLY_COLLINEAR = 10
_MOST_NAMED = 5
#: A correlation matrix with an eigenvalue below this is singular but for rounding.
_SINGULAR = 1e-11


class Correlations(NamedTuple):
    """Of the estimates, free of the columns' units. One without an error has NaN."""

    matrix: Floats
    #: Each feature's places in the matrix, shaped (features, classes).
    places: NDArray[np.intp]

    @classmethod
    def of(cls, covariance: Floats, classes: int, has_intercept: bool) -> "Correlations":
        places = np.arange(len(covariance)).reshape(classes, -1).T[int(has_intercept) :]
        with np.errstate(all="ignore"):
            errors = np.sqrt(np.diag(covariance))
            return cls(covariance / errors / errors[:, np.newaxis], places)

    def among(self, columns: Iterable[int]) -> Floats:
        places = self.places[list(columns)].ravel()
        return self.matrix[np.ix_(places, places)]

    def wald(self, z: Floats, columns: Sequence[int]) -> float:
        """The statistic against these features all being zero, or NaN if it has no covariance."""
        if not np.isfinite(block := self.among(columns)).all():
            return math.nan
        sizes, directions = np.linalg.eigh(block)
        parts = z[self.places[list(columns)].ravel()] @ directions
        return float(parts**2 @ (1 / sizes)) if np.all(sizes > _SINGULAR) else math.nan


def about_a_constant(covariance: Floats, constant: Sequence[float]) -> Floats:
    """Where the columns make a constant, the covariance as if one of them were the intercept."""
    parts, width = np.array(constant), len(constant)
    errors = np.sqrt(np.diag(covariance)[:width])
    pivot = int(np.argmax(np.nan_to_num(np.abs(parts) / errors)))
    change = np.eye(width)
    change[:, pivot] -= parts / parts[pivot]
    changes = np.kron(np.eye(len(covariance) // width), change)
    return np.asarray(changes @ np.nan_to_num(covariance) @ changes.T)


class Inflation:
    """Fox and Monette's (1992) generalised variance inflation, as a root for each coefficient.

    A term is measured only against those made from other columns: that a square or an interaction
    resembles its parts is no news, and depends on where zero is.
    """

    def __init__(self, correlations: Correlations, terms: Sequence[Term]) -> None:
        is_known: Any = np.isfinite(np.diag(correlations.matrix)[correlations.places]).all(axis=1)
        known = np.flatnonzero(is_known)
        places = correlations.places[known].ravel()
        information = np.zeros_like(correlations.matrix)
        information[np.ix_(places, places)] = np.linalg.inv(correlations.among(known))
        self._correlations = correlations
        self._information = correlations._replace(matrix=information)
        self._terms = [t._replace(columns=[j for j in t.columns if is_known[j]]) for t in terms]
        self._made_from: dict[str, list[int]] = defaultdict(list)
        for term in self._terms:
            for source in term.sources:
                self._made_from[source] += term.columns

    def factors(self) -> list[float]:
        return [self._factor(term) for term in self._terms]

    def note(self) -> list[str]:
        measured = zip(self.factors(), self._terms, strict=True)
        found = [(factor, term) for factor, term in measured if factor >= _NEARLY_COLLINEAR]
        found.sort(key=lambda own: -own[0])
        parts = [
            f"{term.name!r} {factor:,.0f} (mostly with {self._partner(term).name!r})"
            for factor, term in found[:_MOST_NAMED]
        ]
        parts += [f"and {len(found) - _MOST_NAMED} more"] * (len(found) > _MOST_NAMED)
        return [f"Nearly collinear, by variance inflation: {', '.join(parts)}."] * bool(parts)

    def _partner(self, term: Term) -> Term:
        others = [own for own in self._terms if not own.sources & term.sources]
        return min(others, key=lambda other: self._factor(term, other.sources))

    def _factor(self, term: Term, ignored: frozenset[str] = frozenset()) -> float:
        if not term.columns:
            return math.nan
        shared = {j for source in term.sources | ignored for j in self._made_from[source]}
        kin = sorted(shared.difference(term.columns))
        log = (
            _log_determinant(self._correlations.among(kin + term.columns))
            - _log_determinant(self._correlations.among(kin))
            + _log_determinant(self._information.among(term.columns))
        )
        return math.exp(log / self._correlations.places[term.columns].size)


def _log_determinant(matrix: Floats) -> float:
    return float(np.linalg.slogdet(matrix)[1])
