"""Average marginal effects on the probabilities, with the delta method's standard errors."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ferrofit._logistic.rows import Rows
from ferrofit._logistic.terms import Term
from ferrofit._validation import Floats

#: A variance below this share of its largest parts has lost its digits to cancellation.
_CANCELLED = 1e-12


class Slope(NamedTuple):
    name: str
    columns: list[int]
    #: The derivative of those columns in each row, or None if they have none.
    cells: Any


class Switch(NamedTuple):
    """A change of every row from a baseline to each other level."""

    #: Of the other levels.
    names: list[str]
    columns: list[int]
    #: Those columns at the baseline and then at each level, or None where nothing is known.
    cells: Iterable[Any]


class Effect(NamedTuple):
    name: str
    kind: str
    #: For each class.
    sizes: Floats
    errors: Floats


def changes_of_columns(
    X: Any, names: list[str], terms: list[Term], *, is_piped: bool
) -> Iterator[Slope | Switch]:
    """For a model that knows only its matrix, in which a pipeline may have rescaled any dummies."""
    for term in terms:
        block = X[:, term.columns]
        block = block.toarray() if sparse.issparse(block) else block
        low, high = block.min(axis=0), block.max(axis=0)
        is_high, own = block == high, [names[j] for j in term.columns]
        if np.all(low == high):
            continue
        are_flags = np.all(is_high | (block == low)) and (is_piped or {*low, *high} == {0, 1})
        if not (are_flags and (counts := is_high.sum(axis=1)).max() == 1):
            ones = np.ones((len(block), 1))
            yield from (Slope(names[j], [j], ones) for j in term.columns)
            continue
        # A full set of dummies has no row without one, and its first is the baseline.
        first = int(counts.min())
        levels = np.vstack([low, low + np.diag(high - low)])[first:]
        everywhere = sparse.csr_array(np.ones((len(block), 1)))
        cells = (everywhere @ sparse.csr_array(level[np.newaxis]) for level in levels)
        yield Switch(own[first:], term.columns, cells)


class Averages:
    """Means over the rows, each with its gradient in the estimates, shaped (classes, estimates)."""

    def __init__(self, rows: Rows, X: Any, estimates: Floats, covariance: Floats) -> None:
        self._rows, self._X, self._shares = rows, X, rows.shares()[:, np.newaxis]
        self._first, coefficients = int(rows.has_intercept), rows.by_class(estimates)
        self._scores, self._slopes = rows.scores(X, coefficients), coefficients[self._first :]
        self._chances = softmax(self._scores, axis=1)
        # A coefficient without an error counts as known to the others, as in the table.
        self._lacks_error = np.isnan(rows.by_class(np.diag(covariance)))[self._first :]
        self._covariance = np.where(np.isnan(covariance), 0.0, covariance)
        # In extreme units a variance overflows or vanishes, and every error needs it.
        variances = np.diag(covariance)
        if np.any((variances < np.finfo(np.float64).tiny) | np.isinf(variances)):
            self._lacks_error[:], self._covariance[:] = True, 0.0
        classes = range(rows.data.n_classes)
        self._others = [number for number in classes if number != rows.reference]
        #: Of two classes, the reference only mirrors the other.
        self.classes = self._others if len(classes) == 2 else list(classes)

    def effects(self, change: Slope | Switch) -> Iterator[Effect]:
        if isinstance(change, Slope):
            found = None if change.cells is None else self._slope(change.columns, change.cells)
            yield self._effect(change.name, "slope", change.columns, found)
            return
        columns = change.columns
        rest = self._scores - self._X[:, columns] @ self._slopes[columns]
        means = (None if own is None else self._mean(rest, columns, own) for own in change.cells)
        base = next(means)
        for name, mean in zip(change.names, means, strict=True):
            found = None if base is None or mean is None else mean - base
            yield self._effect(name, "change", columns, found)

    def _effect(self, name: str, kind: str, columns: list[int], found: Floats | None) -> Effect:
        if found is None:
            return Effect(name, kind, *np.full((2, len(self.classes)), np.nan))
        sizes, gradients = found[:, 0], found[:, 1:]
        variances = np.sum(gradients @ self._covariance * gradients, axis=1)
        parts = np.abs(gradients) @ np.sqrt(np.diag(self._covariance))
        is_known = (variances >= _CANCELLED * parts**2) & ~self._lacks_error[columns].any()
        return Effect(name, kind, sizes, np.sqrt(np.where(is_known, variances, np.nan)))

    def _mean(self, rest: Floats, columns: list[int], cells: Any) -> Floats:
        """For each class, the mean probability with these cells, and then its gradient."""
        chances = softmax(rest + cells @ self._slopes[columns], axis=1)
        lines = []
        for number in self.classes:
            own = self._shares * chances[:, [number]]
            by_score = own * (np.equal(self._others, number) - chances[:, self._others])
            gradient = self._by_estimate(by_score)
            gradient[np.add(columns, self._first)] = cells.T @ by_score
            lines.append([own.sum(), *gradient.T.ravel()])
        return np.array(lines)

    def _slope(self, columns: list[int], cells: Any) -> Floats:
        """For each class, the mean derivative of its probability, and then its gradient."""
        chances, others = self._chances, self._others
        leads = cells @ self._slopes[columns]
        leads -= np.sum(chances * leads, axis=1, keepdims=True)
        lines = []
        for number in self.classes:
            own, lead = self._shares * chances[:, [number]], leads[:, [number]]
            by_lead = own * (np.equal(others, number) - chances[:, others])
            gradient = self._by_estimate(by_lead * lead - own * (chances * leads)[:, others])
            gradient[np.add(columns, self._first)] += cells.T @ by_lead
            lines.append([np.sum(own * lead), *gradient.T.ravel()])
        return np.array(lines)

    def _by_estimate(self, by_score: Floats) -> Floats:
        return np.vstack([by_score.sum(axis=0)] * self._first + [self._X.T @ by_score])
