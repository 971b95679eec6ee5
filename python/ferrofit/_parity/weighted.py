"""`WeightedNB`'s recipe in NumPy and SciPy, with no Rust in it."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, special, stats

from ferrofit._parity.references import split_columns
from ferrofit._validation import Floats


class _Levels:
    """A column's categories, or its bands of normal scores, and lastly its gaps."""

    def __init__(self, column: NDArray[Any]) -> None:
        observed = ~pd.isna(column)
        values = column[observed]
        self.is_numeric = column.dtype.kind == "f"
        if self.is_numeric:
            scores = stats.norm.ppf((stats.rankdata(values) - 0.5) / max(len(values), 1))
            self.scores, levels = np.unique(np.round(32 * scores) / 32, return_inverse=True)
            bands = pd.Series(values).groupby(levels)
            self.knots = pd.Index((bands.min() + bands.max()) / 2)
        else:
            levels, categories = pd.factorize(values)
            self.scores, self.knots = np.empty(0), pd.Index(categories)
        self.of_row = np.full(len(column), len(self.knots))
        self.of_row[observed] = levels
        self.level_scores = np.zeros(len(self.knots) + 1)
        self.level_scores[: len(self.scores)] = self.scores

    def sums(self, by_row: Floats, bandwidth: float) -> Floats:
        """The kernel sum of `by_row` around each level."""
        sums = np.zeros((len(self.knots) + 1, by_row.shape[1]))
        np.add.at(sums, self.of_row, by_row)
        kernel = np.exp(-0.5 * (np.subtract.outer(self.scores, self.scores) / bandwidth) ** 2)
        sums[: len(kernel)] = kernel @ sums[: len(kernel)]
        return sums

    def read(self, table: Floats, column: NDArray[Any]) -> Any:
        if not self.is_numeric or self.knots.empty:
            return table[self.knots.get_indexer(pd.Index(column))]
        lines = np.column_stack([np.interp(column, self.knots, own) for own in table[:-1].T])
        return np.where(np.isnan(column)[:, np.newaxis], table[-1], lines)


class _Term(NamedTuple):
    column: int
    #: Scores by level and class, and by training row and class with that row left out.
    table: Floats
    left_out: Floats
    penalty: float = 1.0


class _Rows(NamedTuple):
    #: One column for each class, with 1 in the row's own.
    truth: Floats
    #: What every row weighs, so that all add up to the effective number of observations.
    weight: float
    #: How many identical rows are left out with each row, itself included.
    copies: Floats

    def sums(self, levels: _Levels, by_row: Floats, bandwidth: float) -> tuple[Floats, Floats]:
        """Kernel sums by level, and by row without that row's copies."""
        sums = self.weight * levels.sums(by_row, bandwidth)
        return sums, sums[levels.of_row] - self.weight * self.copies[:, np.newaxis] * by_row


class ReferenceWeightedNB:
    """Takes each column of floats as numbers, and each other column as categories."""

    def fit(self, X: Any, y: NDArray[Any]) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._levels = [_Levels(column) for column in split_columns(X)]
        truth, copies = np.eye(len(self.classes_))[codes], _copies(X, codes, self._levels)
        rows = _Rows(truth, 1 / copies.mean(), copies)
        bandwidth = 1.06 * (rows.weight * len(y)) ** -0.2
        terms = [_densities(j, own, rows, bandwidth) for j, own in enumerate(self._levels)]
        lasso = _lasso(terms, rows)
        slopes, _, chances = _regress(terms, rows, lasso)
        strengths = [
            term.table[own.of_row].var(axis=1).mean()
            for term, own in zip(terms, self._levels, strict=True)
        ]
        typical = 2 * np.sqrt(np.mean(slopes**2 * strengths))
        derivatives = np.hstack([truth - chances, chances * (1 - chances)])
        for j, own in enumerate(self._levels):
            terms.append(_correction(j, own, rows, derivatives, bandwidth))
            if len(own.scores) > 1:
                terms.append(
                    _correction(j, own, rows, derivatives, bandwidth / 4)._replace(penalty=4.0)
                )
                # A slope of either sign is the difference of two that are at least zero.
                terms += [_trend(j, own, rows, derivatives, size) for size in (typical, -typical)]
        slopes, self._intercepts, _ = _regress(terms, rows, lasso)
        effects = [np.zeros_like(term.table) for term in terms[: len(self._levels)]]
        for term, slope in zip(terms, slopes, strict=True):
            effects[term.column] += slope * term.table
        self._effects = [e.clip(e.max(axis=1, keepdims=True) - np.log(1e4)) for e in effects]
        return self

    def predict_proba(self, X: Any) -> Floats:
        parts = zip(self._levels, self._effects, split_columns(X), strict=True)
        logits = sum(levels.read(effect, column) for levels, effect, column in parts)
        return np.asarray(special.softmax(self._intercepts + logits, axis=1))

    def predict(self, X: Any) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


def _copies(X: Any, codes: NDArray[Any], levels: list[_Levels]) -> Any:
    """Identical rows of a class are copies of one observation, unless chance explains them."""
    cells = np.column_stack([pd.factorize(column)[0] for column in split_columns(X)])
    patterns = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    counts = pd.crosstab(patterns, codes).to_numpy()
    is_held, is_shared = counts > 0, np.count_nonzero(counts, axis=1) > 1
    ties = [
        np.sum((np.bincount(own.of_row) / len(X)) ** 2) for own in levels if len(own.scores) > 1
    ]
    shared = is_held[is_shared].sum(axis=0) > 0.1 * is_held.sum(axis=0)
    if is_held.sum() * np.prod(ties) > 0.1 or shared.any():
        return np.ones(len(X))
    medians = np.array([np.quantile(own[own > 0], 0.5, method="higher") for own in counts.T])
    copies = np.where(counts < 20 * medians, counts, medians)
    return np.where(is_held.sum(axis=0) >= 10, copies, 1.0)[patterns, codes]


def _densities(column: int, levels: _Levels, rows: _Rows, bandwidth: float) -> _Term:
    def evidence(counts: Floats) -> Any:
        ratios = (counts + 1) / (counts.sum(axis=1, keepdims=True) * rows.truth.mean(axis=0) + 1)
        return np.log(0.02 + ratios / ratios.mean(axis=1, keepdims=True))

    return _Term(column, *map(evidence, rows.sums(levels, rows.truth, bandwidth)))


def _correction(
    column: int, levels: _Levels, rows: _Rows, derivatives: Floats, bandwidth: float
) -> _Term:
    def step(sums: Floats) -> Any:
        residuals, curvatures = np.hsplit(sums, 2)
        return (1 - 1 / residuals.shape[1]) * residuals / (curvatures + 2)

    return _Term(column, *map(step, rows.sums(levels, derivatives, bandwidth)))


def _trend(
    column: int, levels: _Levels, rows: _Rows, derivatives: Floats, strength: float
) -> _Term:
    scores, (residuals, curvatures) = levels.level_scores[levels.of_row], np.hsplit(derivatives, 2)
    slopes = scores @ residuals / (scores**2 @ curvatures + 2 / rows.weight)
    table = np.outer(levels.level_scores, slopes * strength / (slopes.std() or 1.0))
    return _Term(column, table, table[levels.of_row])


def _lasso(terms: list[_Term], rows: _Rows) -> float:
    """Light, unless neither the best column nor the average one gains more than noise would."""
    shares, scores = rows.truth.mean(axis=0), np.array([term.left_out for term in terms])
    scores -= (scores @ shares)[..., np.newaxis]
    slopes = rows.weight * (scores * rows.truth).sum(axis=(1, 2))
    curvatures = rows.weight * (scores**2 @ shares).sum(axis=1)
    freedom = np.mean(curvatures / (curvatures + 2)) or 1.0
    gains = 0.5 * slopes.clip(0) ** 2 / (curvatures + 2) / freedom
    log = max(np.log(len(terms)), 0.5)
    heavy = np.sqrt(2 * log * np.mean(curvatures + 2))
    signal = max(gains.max() / (3.3 * log), gains.mean() / 0.55)
    return float(np.exp(np.interp(signal, [0.7, 1], np.log([heavy, 0.5]))))


def _regress(terms: list[_Term], rows: _Rows, lasso: float) -> tuple[Floats, Floats, Floats]:
    """The terms' slopes, the intercepts, and the probabilities of the training rows."""
    truth, design = rows.truth, np.array([term.left_out for term in terms])
    # Neither shift changes the model, and both speed the solver up.
    design -= design.mean(axis=2, keepdims=True)
    means = design.mean(axis=1)
    design = (design - means[:, np.newaxis]).reshape(len(terms), -1)
    scales = np.sqrt(np.r_[2 + (design**2).sum(axis=1) / truth.shape[1], truth.sum(axis=0)])
    factors = np.array([term.penalty for term in terms])

    def unpack(point: Floats) -> tuple[Floats, Floats, Floats]:
        slopes, intercepts = np.split(point / scales, [len(terms)])
        logits = (slopes @ design).reshape(truth.shape) + intercepts
        return slopes, intercepts - slopes @ means, special.log_softmax(logits, axis=1)

    def objective(point: Floats) -> tuple[float, Floats]:
        slopes, _, logs = unpack(point)
        errors = rows.weight * (np.exp(logs) - truth)
        by_slope = design @ errors.ravel() + factors * (lasso + 2 * slopes)
        gradient = np.r_[by_slope, errors.sum(axis=0)]
        loss = -rows.weight * np.sum(truth * logs)
        return loss + factors @ (lasso * slopes + slopes**2), gradient / scales

    bounds = [(0, None)] * len(terms) + [(None, None)] * truth.shape[1]
    options = {"ftol": 0, "gtol": 1e-9, "maxcor": 30}
    point, lowest = np.zeros(len(scales)), np.inf
    # L-BFGS-B can stall at a bound, and a fresh start frees it.
    for _ in range(10):
        found = optimize.minimize(
            objective, point, method="L-BFGS-B", jac=True, bounds=bounds, options=options
        )
        if not found.fun < lowest:
            break
        point, lowest = found.x, found.fun
    slopes, intercepts, logs = unpack(point)
    return slopes, intercepts, np.exp(logs)
