"""The grid of an SVM search: where to look, and which point wins."""

from typing import Any

import numpy as np

from ferrofit import _ferrofit
from ferrofit._parameters import ARRAY, NON_NEGATIVE, POSITIVE
from ferrofit._searching import check_each
from ferrofit._targets import TrainingSet
from ferrofit._validation import Floats
from ferrofit._warn import warn

#: The ends of a default grid. `benches/svm_grid.py` measures what they miss.
_COSTS = (0.1, 1000.0)
#: In units of one over the kernel's usual argument.
_GAMMAS = {"rbf": (1 / 16, 16.0), "poly": (1 / 4, 4.0), "sigmoid": (1 / 256, 1.0)}


def make_grid(Cs: Any, gammas: Any, kernel: str, data: TrainingSet) -> tuple[Floats, Floats]:
    """The values of `C` and of `gamma`. A kernel without a `gamma` gets the single value 0."""
    for name, given, rule in [("Cs", Cs, POSITIVE), ("gammas", gammas, NON_NEGATIVE)]:
        if ARRAY.accepts(given):
            check_each("SVCCV", name, given, rule)
    if not ARRAY.accepts(Cs):
        Cs = _spaced(_linear_costs(data) if kernel == "linear" else _COSTS, Cs)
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


def _linear_costs(data: TrainingSet) -> tuple[float, float]:
    """A linear kernel grows with the square of the rows, and C must undo that."""
    whole = usual = _ferrofit.typical_squared_distance(data)
    if isinstance(data.X, np.ndarray) and (variances := data.X.var(axis=0, dtype=float)).any():
        # Beside a huge column, the others count only at the costs that suit their own size.
        small = 2 * len(variances) * float(np.quantile(variances[variances > 0], 0.25))
        usual = small if 100 * small < whole else whole
    return _COSTS[0] / whole, _COSTS[1] / usual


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
