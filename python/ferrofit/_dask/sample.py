"""A weighted sample of all the blocks, whose fit is a start near the optimum. It stays on workers.

Each row is drawn with a known chance, and its weight divided by that chance. So the sample's loss
estimates the whole loss, however the rows are ordered. The chances only decide how well.

On made-up tables of 10 to 15 columns, a logistic fit took 4 reads with this start and 19 without
(877 of 1,000,000 rows in one class). A second sample near the boundary saves one read for a rare
class, and so does favouring rows with rare or far cells.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp

from ferrofit._dask.machine import Machine
from ferrofit._dask.reading import Block
from ferrofit._linear import Weights
from ferrofit._targets import TrainingSet, training_set
from ferrofit._validation import Compressed, Floats, Matrix, compress, readable

MOST_ROWS = 200_000
_MOST_CELLS = 5_000_000
#: With fewer rows for each parameter, a sample's fit is no better a start than zero.
LEAST_ROWS_PER_PARAMETER = 5
#: A sample that cannot give a start still shows the centres and scales of the columns.
_ROWS_FOR_SCALING = 256
#: With fewer telling rows for each coefficient, a second sample saves more than the read it costs.
_ENOUGH_TELLING_ROWS = 100


@dataclass(frozen=True)
class Sample:
    X: Any
    labels: NDArray[Any]
    #: Each row's sample weight, over its chance.
    weights: Floats
    chances: Floats

    @staticmethod
    def merged(parts: list["Sample"]) -> "Sample":
        tables = [part.X for part in parts]
        is_sparse = any(map(sparse.issparse, tables))
        return Sample(
            sparse.vstack([*map(sparse.csr_array, tables)]) if is_sparse else np.vstack(tables),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.chances for part in parts]),
        )

    def posed(self, machine: Machine) -> TrainingSet:
        cells = compress(self.X) if sparse.issparse(self.X) else readable(self.X)
        data, _ = training_set(cells, self.labels, self.weights, machine.classes)
        return machine.posed(data)


@dataclass(frozen=True)
class Plan:
    """How large a sample is."""

    blocks: int
    most_rows: int

    def rows(self, X: Any) -> float:
        width = X.nnz / X.shape[0] + 1 if sparse.issparse(X) else X.shape[1]
        rows = min(self.most_rows, _MOST_CELLS / width)
        return float(rows if rows >= LEAST_ROWS_PER_PARAMETER * X.shape[1] else _ROWS_FOR_SCALING)


@dataclass(frozen=True)
class Focus:
    """Favours the rows that a rough fit finds hard, in each score."""

    weights: Weights
    #: The log of the factor from a row's pull on each score to its chance.
    log_factors: Floats


def first_sample(plan: Plan, data: TrainingSet, classes: NDArray[Any], number: int) -> Sample:
    X = _table(data.X)
    return _draw(X, data, classes, _blind_chances(plan, X, data), seed=(0, number))


def focused_sample(plan: Plan, machine: Machine, focus: Focus, block: Block) -> Sample:
    data, _ = block.read(machine.classes)
    X = _table(data.X)
    log_pulls = _log_pulls(machine.posed(data), focus.weights)
    chances = np.exp(np.minimum(log_pulls + focus.log_factors, 0)).sum(axis=1).clip(max=1)
    # The factors are estimates, and must not fill a worker's memory if they are poor.
    chances *= plan.rows(X) / max(chances.sum(), plan.rows(X))
    chances += 0.5 * _blind_chances(plan, X, data)
    return _draw(X, data, machine.classes, chances, seed=(1, block.number))


def focus_if_needed(plan: Plan, machine: Machine, sample: Sample, rough: Weights) -> Focus | None:
    """Where classes hardly overlap, few rows decide the fit, and a blind sample has too few."""
    log_pulls = _log_pulls(data := sample.posed(machine), rough)
    pulls = np.exp(log_pulls - log_pulls.max(axis=0))
    variances = (1 - sample.chances) @ pulls**2
    needed = _ENOUGH_TELLING_ROWS * (data.X.shape[1] + 1)
    if np.all(pulls.sum(axis=0) ** 2 >= needed * variances):
        return None
    rows = plan.rows(sample.X) / log_pulls.shape[1]
    factors = [_log_factor(own, sample.chances, rows) for own in log_pulls.T]
    return Focus(rough, np.array(factors))


def _log_factor(log_pulls: Floats, chances: Floats, rows: float) -> float:
    """The factor at which the whole data would give so many rows, as its sample suggests."""
    log_pulls = log_pulls + np.log(chances)

    def excess(log_factor: float) -> float:
        return float(np.exp(np.minimum(log_pulls + log_factor, 0)) @ (1 / chances) - rows)

    finite = log_pulls[np.isfinite(log_pulls)]
    low, high = -finite.max() - 100, -finite.min()
    return float(high if excess(high) <= 0 else brentq(excess, low, high, xtol=0.01, disp=False))


def _log_pulls(data: TrainingSet, weights: Weights) -> Floats:
    """The log of each row's weight times the size of its residual, in each score."""
    coefficients, intercepts = weights
    scores = _table(data.X) @ coefficients.reshape(len(intercepts), -1).T + intercepts
    rows = np.arange(len(scores))
    if len(intercepts) == 1:
        logs = log_expit(np.where(data.codes[:, None] == 1, -scores, scores))
    else:
        logs = scores - logsumexp(scores, axis=1, keepdims=True)
        logs[rows, data.codes] = -np.inf
        logs[rows, data.codes] = logsumexp(logs, axis=1)
    logs = np.nan_to_num(logs).clip(min=-1e4)
    with np.errstate(divide="ignore"):
        return np.asarray(logs if data.weights is None else logs + np.log(data.weights)[:, None])


def _blind_chances(plan: Plan, X: Any, data: TrainingSet) -> Floats:
    """Half of a block's rows are shared equally by its classes, and half by its columns."""
    totals = data.class_totals()
    shares = np.divide(1, totals * np.count_nonzero(totals), where=totals > 0, out=0 * totals)
    chances = shares[data.codes] * (1 if data.weights is None else data.weights)
    return np.asarray((chances + _leverages(X)) * (0.5 * plan.rows(X) / plan.blocks))


def _leverages(X: Any) -> Floats:
    """Each row's share of the columns' squares. Far cells and rare categories have much."""
    with np.errstate(all="ignore"):
        if sparse.issparse(X):
            # SciPy sorts and sums entries in place, and these are the caller's arrays.
            squares = X.copy()
            squares.sum_duplicates()
            squares.data **= 2
            shares = squares @ np.nan_to_num(1 / squares.sum(axis=0), posinf=0)
        else:
            inverses = np.nan_to_num(1 / np.einsum("ij,ij->j", X, X), posinf=0)
            shares = np.einsum("ij,ij,j->i", X, X, inverses)
    shares = np.nan_to_num(shares, posinf=0).astype(np.float64)
    return np.asarray(shares / max(shares.sum(), 1))


def _table(cells: Matrix) -> Any:
    return cells.to_csr() if isinstance(cells, Compressed) else cells


def _draw(
    X: Any, data: TrainingSet, classes: NDArray[Any], chances: Floats, seed: tuple[int, int]
) -> Sample:
    weights = np.ones(len(chances)) if data.weights is None else data.weights
    counted = np.flatnonzero(weights)
    chances = np.where(weights > 0, chances.clip(max=1), 0)
    # One row of each class is certain, so that the sample lacks none.
    certain = np.full(data.n_classes, -1)
    certain[data.codes[counted]] = counted
    chances[certain[certain >= 0]] = 1
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(chances)) < chances)
    return Sample(X[rows], classes[data.codes[rows]], weights[rows] / chances[rows], chances[rows])
