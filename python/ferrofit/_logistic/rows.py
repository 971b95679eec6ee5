"""The rows that a summary was made of, for the questions that are asked of it later."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from ferrofit import _ferrofit
from ferrofit._linear import Fitted, score_count
from ferrofit._logistic.regression import FitSettings
from ferrofit._targets import TrainingSet
from ferrofit._validation import Compressed, Floats, compress, readable

#: A likelihood ratio is a small difference of large sums, so its fits aim near the rounding.
_TOLERANCE, _MOST_STEPS = 1e-6, 1000


def maximise(data: TrainingSet, offset: Any, has_intercept: bool, *, firth: bool = False) -> Fitted:
    """The fit without a penalty. The caller judges how it ended."""
    settings = FitSettings(
        math.inf, 0.0, has_intercept, None, _TOLERANCE, _MOST_STEPS, firth, None, None
    )
    return Fitted(**_ferrofit.logistic_fit(data, offset, settings, None, False))


class Rows(NamedTuple):
    #: With the weights of the likelihood.
    data: TrainingSet
    #: The weights of an average, which leave out any class weights.
    weights: Floats | None
    offset: Floats | None
    has_intercept: bool
    reference: int

    def matrix(self) -> Any:
        """The cells as an array of doubles, or as a sparse one whose columns are quick to take."""
        X = self.data.X
        return X.to_csr().tocsc() if isinstance(X, Compressed) else X.astype(np.float64, copy=False)

    def shares(self) -> Floats:
        weights = np.ones(len(self.data.codes)) if self.weights is None else self.weights
        return np.asarray(weights / weights.sum())

    def by_class(self, estimates: Floats) -> Floats:
        """A summary's estimates shaped (terms, classes), with zeros for the reference."""
        table = estimates.reshape(self.data.n_classes - 1, -1).T
        return np.insert(table, self.reference, 0.0, axis=1)

    def scores(self, X: Any, coefficients: Floats) -> Floats:
        """Shaped (rows, classes), from coefficients that have any intercepts first."""
        first = int(self.has_intercept)
        scores = np.asarray(X @ coefficients[first:] + coefficients[:first].sum(axis=0))
        if self.offset is not None:
            scores[:, -self.offset.shape[1] :] += self.offset
        return scores

    def log_likelihood(self, scores: Floats) -> float:
        logs = log_softmax(scores, axis=1)[np.arange(len(scores)), self.data.codes]
        return float(logs.sum() if self.data.weights is None else logs @ self.data.weights)

    def best_without(self, X: Any, columns: Sequence[int]) -> float:
        """The highest log-likelihood of `X` less some columns, or NaN if it is not found."""
        kept = np.setdiff1d(np.arange(X.shape[1]), columns)
        # A fit needs a column, and one of zeros changes nothing.
        X = X[:, kept] if len(kept) else np.zeros((X.shape[0], 1))
        cells = readable(X) if isinstance(X, np.ndarray) else compress(X.tocsr())
        fit = maximise(self.data._replace(X=cells), self.offset, self.has_intercept)
        count = score_count(self.data.n_classes)
        own = np.column_stack([fit.intercepts, fit.coefficients.reshape(count, -1)]).T
        own = np.pad(own[1 - self.has_intercept :], [(0, 0), (self.data.n_classes - count, 0)])
        return math.nan if fit.ending == "unfinished" else self.log_likelihood(self.scores(X, own))
