"""Where the two sides differ, works out from the model's definition whether ferrofit is right."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.spatial.distance import cdist

from ferrofit._validation import Floats

#: Ten times the `tol` of both machines, and a tenth of the difference allowed between them.
_MOST_VIOLATION = 1e-4
#: How near `LinearSVC` comes to its minimum by default, relatively.
_PROMISED_GAP = 1e-8


@dataclass(frozen=True)
class Dispute:
    ours: Any
    theirs: Any
    #: The rows as the reference got them. Ours got them plus `offsets`.
    X_train: Floats
    X_disputed: Floats
    offsets: Floats
    codes: NDArray[Any]


@dataclass(frozen=True)
class Ruling:
    reason: str
    #: What ferrofit must give for the disputed rows, unless its fit has already lost.
    values: Floats | None
    objectives: dict[str, float] | None = None
    is_reference_right_too: bool = False


def lower_objective(dispute: Dispute) -> Ruling:
    """Logistic regression has one optimum, so the fit with the higher objective is not it."""

    def log_probabilities(model: Any, offsets: Floats, X: Floats) -> Floats:
        scores = X @ model.coef_.T + (model.intercept_ + model.coef_ @ offsets)
        if scores.shape[1] == 1:
            scores = np.column_stack([np.zeros(len(X)), scores])
        return np.asarray(special.log_softmax(scores, axis=1))

    def objective(model: Any, offsets: Floats) -> float:
        logs = log_probabilities(model, offsets, dispute.X_train)
        return float(np.sum(model.coef_**2) / 2 - logs[np.arange(len(logs)), dispute.codes].sum())

    ours = objective(dispute.ours, dispute.offsets)
    theirs = objective(dispute.theirs, np.zeros_like(dispute.offsets))
    reason = f"The objective is {ours!r} for ferrofit and {theirs!r} for the reference; lower wins."
    if not np.isfinite([ours, theirs]).all():
        return Ruling(reason, None)
    values = np.exp(log_probabilities(dispute.ours, dispute.offsets, dispute.X_disputed))
    return Ruling(
        reason, values if ours < theirs else None, {"ferrofit": ours, "reference": theirs}
    )


def lower_hinge_objectives(dispute: Dispute) -> Ruling:
    """Each class's squared-hinge machine has one optimum, so ferrofit must lose none of them."""
    classes = np.unique(dispute.codes)
    signs = np.where(dispute.codes[:, None] == classes[int(len(classes) == 2) :], 1.0, -1.0)

    def objectives(model: Any) -> Floats:
        slack = np.maximum(1 - signs * (dispute.X_train @ model.coef_.T + model.intercept_), 0)
        penalty = (np.sum(model.coef_**2, axis=1) + model.intercept_**2) / 2
        return np.asarray(penalty + np.sum(slack**2, axis=0))

    ours, theirs = objectives(dispute.ours), objectives(dispute.theirs)
    totals = {"ferrofit": float(ours.sum()), "reference": float(theirs.sum())}
    reason = (
        f"The objective is {totals['ferrofit']!r} for ferrofit and {totals['reference']!r} for the "
        "reference; lower wins."
    )
    if not np.all(ours <= theirs * (1 + _PROMISED_GAP)):
        return Ruling(reason, None, totals)
    values = dispute.X_disputed @ dispute.ours.coef_.T + dispute.ours.intercept_
    return Ruling(reason, values[:, 0] if len(classes) == 2 else values, totals)


def scale_gamma(X: Floats) -> float:
    """`gamma="scale"`, which depends on the columns' offsets."""
    variance = float((X - X[0, 0]).var())
    return 1 / (X.shape[1] * variance) if variance else 1.0


def optimal_margins(dispute: Dispute) -> Ruling:
    """A machine that meets the KKT conditions is optimal, whatever the other one says."""
    X, (_, codes) = dispute.X_train, np.unique(dispute.codes, return_inverse=True)
    gamma = scale_gamma(X + dispute.offsets)
    pairs = list(combinations(range(codes.max() + 1), 2))
    # With two classes, the second is the positive one.
    sign = -1 if len(pairs) == 1 else 1
    signs = sign * np.column_stack([1.0 * (codes == i) - (codes == j) for i, j in pairs])

    def weights(model: Any) -> Floats:
        by_row = np.zeros((len(X), codes.max()))
        by_row[model.support_] = model.dual_coef_.T
        return np.column_stack(
            [by_row[:, j - 1] * (codes == i) + by_row[:, i] * (codes == j) for i, j in pairs]
        )

    def decisions(model: Any, rows: Floats) -> Floats:
        vectors, coefficients = X[model.support_], weights(model)[model.support_]
        blocks = np.array_split(rows, len(rows) // 256 + 1)
        sums = [
            np.exp(-gamma * cdist(block, vectors, "sqeuclidean")) @ coefficients for block in blocks
        ]
        return np.asarray(np.vstack(sums) + model.intercept_)

    def violation(model: Any) -> float:
        alphas = signs * weights(model)
        slack = np.abs(signs) - signs * decisions(model, X)
        # `nu` fixes the total of a pair's multipliers, as a share of their bounds.
        costs = alphas.sum(0) / (model.nu * np.abs(signs).sum(0)) if hasattr(model, "nu") else 1.0
        # A step along the gradient, kept within the bounds, must move nothing.
        steps = np.clip(alphas + slack, 0.0, costs) - alphas
        return float(max(np.abs(steps).max(), np.abs(weights(model).sum(axis=0)).max()))

    ours, theirs = violation(dispute.ours), violation(dispute.theirs)
    reason = (
        f"The optimality conditions are missed by {ours:.1e} for ferrofit and {theirs:.1e} for the "
        "reference."
    )
    if not ours <= _MOST_VIOLATION:
        return Ruling(reason, None)
    values = decisions(dispute.ours, dispute.X_disputed)
    if is_right_too := theirs <= _MOST_VIOLATION:
        reason += " So both are optimal, and these rows leave the decision values open."
    return Ruling(reason, values[:, 0] if len(pairs) == 1 else values, None, is_right_too)


def exact_gaussian(dispute: Dispute) -> Ruling:
    """Sums the squares as fractions, so that one huge term cannot swamp the others."""
    # A constant column gives every class the same term.
    varies = np.ptp(dispute.X_train, axis=0) > 0
    X, rows = dispute.X_train[:, varies], dispute.X_disputed[:, varies]
    samples = [X[dispute.codes == code] for code in np.unique(dispute.codes)]
    means = np.array([sample.mean(axis=0) for sample in samples])
    variances = np.array([sample.var(axis=0) for sample in samples])
    variances += 1e-9 * X.var(axis=0).max(initial=0.0)
    if not (np.isfinite(variances) & (variances > 0)).all():
        return Ruling("The variances are beyond the range of floats.", None)
    constants = np.log([len(sample) for sample in samples]) - np.log(variances).sum(axis=1) / 2
    exact = np.frompyfunc(Fraction, 1, 1)
    means, variances = exact(means), exact(variances)

    def probabilities(row: Floats) -> Any:
        squares = ((exact(row) - means) ** 2 / variances).sum(axis=1)
        excess = np.minimum(squares - squares.min(), 10**300).astype(float)
        return special.softmax(constants - excess / 2)

    # Fractions are slow, and a side that is wrong in more cells than this has not just rounded.
    if rows.size * len(samples) > 200_000:
        return Ruling("Too many rows differ to work them out exactly.", None)
    reason = f"The {len(rows)} row(s) that differ were worked out again in exact fractions."
    return Ruling(reason, np.array([probabilities(row) for row in rows]))
