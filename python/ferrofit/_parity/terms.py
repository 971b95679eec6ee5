"""The terms of `WeightedNB`'s reference, and the regression that weighs them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from ferrofit._parity.levels import Levels
from ferrofit._validation import Floats


class Term(NamedTuple):
    column: int
    #: Scores by level and class, and by training row and class with that row left out.
    table: Floats
    left_out: Floats
    penalty: float = 1.0


class Rows(NamedTuple):
    #: One column for each class, with 1 in the row's own.
    truth: Floats
    #: What every row weighs, so that all add up to the effective number of observations.
    weight: float
    #: How many identical rows are left out with each row, itself included.
    copies: Floats

    def bandwidth(self) -> float:
        return float(1.06 * (self.weight * len(self.truth)) ** -0.2)

    def scores(self, levels: Levels) -> Floats:
        """Each level's normal score with the tails drawn in, or zero if it has none."""
        least = min(150 / (self.weight * len(self.truth) * self.bandwidth()), 0.25)
        lengths = (np.exp(-0.5 * ((np.arange(160) + 0.5) / 32) ** 2) / least).clip(max=1)
        places = np.sign(levels.steps) * np.r_[0, lengths.cumsum().round()][np.abs(levels.steps)]
        return np.pad(places / 32, (0, len(levels.shares) - len(places)))

    def sums(self, levels: Levels, by_row: Floats, width: float) -> tuple[Floats, Floats]:
        """Sums under a kernel of `width` bandwidths by level, and by row without that row's copies.

        A width of zero sums each stretch, and each other level alone.
        """
        sums = np.zeros((len(levels.shares), by_row.shape[1]))
        if width:
            np.add.at(sums, levels.of_row, self.weight * by_row)
            scores = self.scores(levels)[: len(levels.steps)] / (width * self.bandwidth())
            kernel = np.exp(-0.5 * np.subtract.outer(scores, scores) ** 2)
            sums[: len(kernel)] = kernel @ sums[: len(kernel)]
        else:
            np.add.at(sums, levels.pools[levels.of_row], self.weight * by_row)
            sums = sums[levels.pools]
        left_out = self.weight * self.copies * levels.parts
        return sums, sums[levels.of_row] - left_out[:, np.newaxis] * by_row

    def derivatives(self, chances: Floats) -> Floats:
        return np.hstack([self.truth - chances, chances * (1 - chances)])


def densities(column: int, levels: Levels, rows: Rows) -> Term:
    def evidence(counts: Floats) -> Any:
        ratios = (counts + 1) / (counts.sum(axis=1, keepdims=True) * rows.truth.mean(axis=0) + 1)
        return np.log(0.02 + ratios / ratios.mean(axis=1, keepdims=True))

    return Term(column, *map(evidence, rows.sums(levels, rows.truth, 1)))


def correction(column: int, levels: Levels, rows: Rows, derivatives: Floats, width: float) -> Term:
    def step(sums: Floats) -> Any:
        residuals, curvatures = np.hsplit(sums, 2)
        return (1 - 1 / residuals.shape[1]) * residuals / (curvatures + 2)

    return Term(column, *map(step, rows.sums(levels, derivatives, width)))


def trend(column: int, levels: Levels, rows: Rows, derivatives: Floats, strength: float) -> Term:
    by_level = rows.scores(levels)
    scores, (residuals, curvatures) = by_level[levels.of_row], np.hsplit(derivatives, 2)
    slopes = scores @ residuals / (scores**2 @ curvatures + 2 / rows.weight)
    table = np.outer(by_level, slopes * strength / (slopes.std() or 1.0))
    return Term(column, table, table[levels.of_row])


def differences(levels: list[Levels], rows: Rows, chances: Floats) -> dict[int, Floats]:
    """What a Newton step on the lines of all the numbers adds to each, if that is beyond chance."""
    lines = {j: rows.scores(own) for j, own in enumerate(levels) if len(own.steps) > 1}
    if not 2 <= len(lines) <= 256:
        return {}
    design = np.transpose([*(lines[j][levels[j].of_row] for j in lines), np.ones(len(chances))])
    residuals, curvatures = np.hsplit(rows.weight * rows.derivatives(chances), 2)
    gradients, classes = residuals.T @ design, chances.shape[1]
    hessians = [(design.T * own) @ design + 2 * np.eye(len(design.T)) for own in curvatures.T]
    steps = (1 - 1 / classes) * np.linalg.solve(hessians, gradients[..., np.newaxis])[..., 0]
    freedom, errors = len(lines) * (classes - 1), np.sum(rows.truth * residuals)
    if np.sum(gradients * steps) <= max(2 * freedom + 4 * np.sqrt(2 * freedom), 0.002 * errors):
        return {}
    return {j: np.outer(lines[j], own) for j, own in zip(lines, steps.T, strict=False)}


def gain(levels: Levels, rows: Rows, chances: Floats) -> tuple[float, Any]:
    """What correcting some levels alone would gain, or zero if that is too little; and which."""
    residuals, curvatures = np.hsplit(rows.weight * rows.derivatives(chances), 2)
    copies = rows.copies * levels.parts
    by_row = np.hstack([residuals, copies[:, np.newaxis] * residuals**2, curvatures])
    pools, sizes = np.unique(levels.pools, return_counts=True)
    sums = pd.DataFrame(by_row).groupby(levels.pools[levels.of_row]).sum()
    # With two classes, one's residuals are the other's with the sign changed.
    classes = slice(1 if chances.shape[1] == 2 else None)
    totals, squares, curvatures = (own[:, classes] for own in np.hsplit(sums.to_numpy(), 3))
    gains = 0.5 * (totals**2 - squares) / (curvatures + 2)
    chance = 4 * np.sqrt(0.5 * np.sum((curvatures / (curvatures + 2)) ** 2))
    if gains.sum() > max(chance, 0.1 * rows.weight * np.sum(rows.truth * (1 - chances))):
        return float(gains.sum()), np.ones(len(levels.pools))
    in_stretches = float(gains[sums.index.isin(pools[sizes > 1])].sum())
    return in_stretches if in_stretches > 1 else 0.0, np.isin(levels.pools, pools[sizes > 1])


def sharpening(terms: list[Term], rows: Rows, chances: Floats) -> float:
    """The best factor on all the evidence, once a Newton step has taken each row out of the fit."""
    truth, prior = rows.truth, np.log(rows.truth.mean(axis=0))
    intercepts = [np.broadcast_to(own, truth.shape) for own in np.eye(len(prior))[1:]]
    design = np.array([*(term.left_out for term in terms), *intercepts])
    design -= np.sum(design * chances, axis=2, keepdims=True)
    hessian = rows.weight * np.tensordot(design * chances, design, axes=([1, 2], [1, 2]))
    hessian += np.diag([2 * term.penalty for term in terms] + [0] * len(intercepts))
    gradients = rows.weight * rows.copies * np.sum(design * (chances - truth), axis=2)
    changes = np.einsum("trc,tr->rc", design, np.linalg.solve(hessian, gradients))
    evidence, factor = np.log(chances) + changes - prior, 1.0
    for _ in range(6):
        own = special.softmax(prior + factor * evidence, axis=1)
        centred = evidence - np.sum(own * evidence, axis=1, keepdims=True)
        slope = factor - 1 - rows.weight * np.sum(truth * centred)
        factor = max(factor - slope / (1 + rows.weight * np.sum(own * centred**2)), 1.0)
    return factor


def choose_lasso(terms: list[Term], rows: Rows) -> float:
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


def regress(terms: list[Term], rows: Rows, lasso: float) -> tuple[Floats, Floats, Floats]:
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
