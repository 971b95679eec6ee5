"""Which columns of `WeightedNB`'s reference cancel each other."""

import numpy as np

from ferrofit._validation import Floats


def cancelling(curves: dict[int, Floats]) -> list[list[int]]:
    """Each column that others cancel, followed by those. A curve is by training row and class."""
    variances = {j: np.mean(np.sum(own**2, axis=1)) for j, own in curves.items()}
    strong = sorted(variances, key=lambda j: -np.float32(variances[j]))[:64]
    strong = [j for j in strong if variances[j] > 0.05 * 0.35]
    if not strong:
        return []
    flat = np.array([curves[j].ravel() for j in strong])
    covariances = flat @ flat.T / len(curves[strong[0]])
    groups = (_group(first, covariances) for first in range(len(strong)))
    return [[strong[own] for own in group] for group in groups if group]


def _group(first: int, covariances: Floats) -> list[int]:
    group, own = [first], covariances.diagonal()
    variances = [own[first]]
    while variances[-1] > 0:
        correlations = covariances[group].sum(axis=0) / np.sqrt(variances[-1] * own)
        correlations[group] = correlations[own <= 0.05 * variances[-1]] = 0
        if correlations.min() >= -0.5:
            break
        group.append(int(correlations.argmin()))
        variances.append(covariances[np.ix_(group, group)].sum())
    return group[: np.argmin(variances) + 1] if min(variances) < own[first] - 0.35 else []
