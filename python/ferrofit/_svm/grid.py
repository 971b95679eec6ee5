"""The grid of an SVM search: where to look, and which point wins."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ferrofit import _ferrofit
from ferrofit._parameters import ARRAY, NON_NEGATIVE, POSITIVE
from ferrofit._searching import check_each
from ferrofit._targets import TrainingSet
from ferrofit._validation import Compressed, Floats, Matrix
from ferrofit._warn import warn

#: The ends of a default grid. `benches/svm_grid.py` measures what they miss.
_COSTS = (0.1, 1000.0)
#: In units of one over the kernel's usual argument.
_GAMMAS = {"rbf": (1 / 16, 16.0), "poly": (1 / 4, 4.0), "sigmoid": (1 / 256, 1.0)}
#: The rows that show the columns' units.
_SAMPLE = 200
#: One over a smaller squared distance could overflow.
_TINY = 1e-280


def make_grid(Cs: Any, gammas: Any, kernel: str, data: TrainingSet) -> tuple[Floats, Floats]:
    """The values of `C` and of `gamma`. A kernel without a `gamma` gets the single value 0."""
    for name, given, rule in [("Cs", Cs, POSITIVE), ("gammas", gammas, NON_NEGATIVE)]:
        if ARRAY.accepts(given):
            check_each("SVCCV", name, given, rule)
    if not ARRAY.accepts(Cs):
        Cs = _spaced(_default_costs(kernel, data), Cs)
    if kernel not in _GAMMAS:
        gammas = [0.0]
    elif not ARRAY.accepts(gammas):
        is_radial = kernel == "rbf"
        unit = (
            1 / _ferrofit.typical_squared_distance(data)
            if is_radial
            else _ferrofit.scaled_gamma(data)
        )
        gammas = unit * _spaced(_GAMMAS[kernel], gammas)
    return np.array(list(Cs), dtype=np.float64), np.array(list(gammas), dtype=np.float64)


def _default_costs(kernel: str, data: TrainingSet) -> tuple[float, float]:
    """C must undo the weights, which multiply it, and a linear kernel's growth with the rows."""
    rows, mean_weight = np.arange(len(data.codes)), 1.0
    if data.weights is not None:
        rows = np.flatnonzero(data.weights)
        mean_weight = float(np.sum(data.weights / len(rows)))
    low, high = (cost / mean_weight for cost in _COSTS)
    if kernel != "linear":
        return low, high
    whole = _ferrofit.typical_squared_distance(data)
    small = _squared_distance_in_small_units(data.X, rows)
    # Beside a huge column, the others count only at the costs that suit their own size.
    return low / whole, high / (small if _TINY < small < whole / 100 else whole)


def _squared_distance_in_small_units(X: Matrix, rows: NDArray[np.intp]) -> float:
    """How far apart two rows would be, if every column had the unit of the smaller ones.

    A unit is the mean difference between unequal cells, so a rare word's is no smaller than 1.
    """
    rows = rows[:: math.ceil(len(rows) / _SAMPLE)]
    cells = X.to_csr() if isinstance(X, Compressed) else X
    sample = sparse.csr_array(cells[rows], dtype=np.float64)
    differences = sample - sample[np.roll(np.arange(len(rows)), len(rows) // 2)]
    if not differences.nnz:
        return 0.0
    columns = np.unique(differences.indices, return_inverse=True)[1]
    units = np.bincount(columns, np.abs(differences.data)) / np.bincount(columns)
    unit = float(np.quantile(units, 0.25, method="lower"))
    return unit * unit * len(columns) / len(rows)


def _spaced(ends: tuple[float, float], count: int) -> Floats:
    return np.geomspace(*ends, count) if count > 1 else np.sqrt([ends[0] * ends[1]])


def mean_scores(scores: Floats) -> Floats:
    """By `gamma` and `C`, over the folds that have any score."""
    return np.asarray(scores[~np.isnan(scores).all(axis=(1, 2))].mean(axis=0))


def best_point(scores: Floats, Cs: Floats, gammas: Floats) -> tuple[int, int, float]:
    """The positions of the winning `gamma` and `C`, and their score. Ties go by `C` first."""
    blank = np.isnan(scores).all(axis=(1, 2))
    if blank.all() or np.isnan(means := mean_scores(scores)).all():
        raise ValueError(
            "No point of the grid has a score on every fold. A fold must train on two classes and "
            "test some weight, the scoring must be defined on it, and its fit must finish. Use "
            "stratified folds, scale the columns, or lower Cs."
        )
    if blank.any():
        warn(
            f"{blank.sum()} of {len(scores)} folds have no score, so the others choose. Use fewer "
            "or stratified folds, so that each trains on and tests every class."
        )
    means = np.where(np.isnan(means), -np.inf, means)
    cost, gamma = np.unravel_index(means.T.argmax(), means.T.shape)
    _warn_of_edges(means, {"gamma": (gammas, int(gamma)), "C": (Cs, int(cost))})
    return int(gamma), int(cost), float(means[gamma, cost])


def _warn_of_edges(means: Floats, choices: dict[str, tuple[Floats, int]]) -> None:
    """An edge that only ties with an inner point is a plateau, unless the whole grid is flat."""
    edges = []
    for axis, (name, (values, place)) in enumerate(choices.items()):
        chosen, bests = values[place], means.max(axis=1 - axis)
        if np.ptp(values) == 0 or values.min() < chosen < values.max():
            continue
        if bests[values != chosen].max() < bests[place] or means.min() == means.max():
            end, way = ("least", "smaller") if chosen == values.min() else ("greatest", "larger")
            edges.append(f"{name}={chosen:.3g} is the {end} tried, so try {way} {name}s")
    if edges:
        warn(f"The best point is on the edge of the grid: {'; '.join(edges)}.")
