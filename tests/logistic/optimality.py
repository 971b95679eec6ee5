"""An independent judge of logistic fits: a duality gap, in NumPy's extended precision.

For any probabilities q that the rows might have, entropy gives a lower bound on the objective. The
judge finds good ones by Newton steps of its own, solved by QR, from the fit that it judges.
"""

import numpy as np
from scipy import linalg, sparse

LONG = np.longdouble
TOLERANCE = 1e-8


class Judge:
    def __init__(self, model, X, y, weights, factors=1.0, bounds=None, offset=0.0):
        X = (X.toarray() if sparse.issparse(X) else X).astype(LONG)
        self.is_binary, scores = len(model.classes_) == 2, len(model.coef_)
        self.start = np.c_[model.coef_, model.intercept_].astype(LONG)
        # The shift keeps an offset from costing the QR its digits.
        centres = np.median(X, axis=0) * model.fit_intercept
        self.start[:, -1] += self.start[:, :-1] @ centres
        self.X = np.c_[X - centres, np.full(len(X), LONG(model.fit_intercept))]
        self.truth = np.eye(len(model.classes_), dtype=bool)[y]
        self.weights, self.offset = weights.astype(LONG)[:, None], offset
        strength = np.tile(np.r_[np.ones(X.shape[1]) * factors / model.C, 0], (scores, 1))
        self.lasso, self.ridge = strength * model.l1_ratio, strength * (1 - model.l1_ratio)
        self.low, self.high = np.full((2, *self.start.shape), [[[-np.inf]], [[np.inf]]])
        if bounds is not None:
            self.low[:, :-1], self.high[:, :-1] = bounds.T

    def scores(self, point, offset=0.0):
        scores = self.X @ point.T + offset
        return np.c_[np.zeros_like(scores), scores] if self.is_binary else scores

    def log_chances(self, point):
        scores = self.scores(point, self.offset)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log1p(np.sort(np.exp(scores), axis=1)[:, :-1].sum(axis=1, keepdims=True))

    def objective(self, point):
        penalty = self.lasso * abs(point) + self.ridge * point**2 / 2
        return penalty.sum() - (self.weights * self.log_chances(point))[self.truth].sum()

    def residuals(self, chances, point, signs_from):
        """The breaches of the optimality conditions, and the sizes of the terms behind them."""
        wrong = np.where(self.truth, 0, chances)
        errors = (self.weights * (wrong - self.truth * wrong.sum(axis=1, keepdims=True))).T
        errors = errors[-len(point) :]
        slopes = errors @ self.X + self.ridge * point
        up = slopes + np.where(signs_from >= 0, self.lasso, -self.lasso)
        down = slopes + np.where(signs_from > 0, self.lasso, -self.lasso)
        up, down = np.minimum(up, 0) * (signs_from < self.high), np.maximum(down, 0)
        return up + down * (signs_from > self.low), abs(errors) @ abs(self.X) + self.lasso

    def newton_step(self, chances, breaches, moving):
        leads = np.eye(chances.shape[1]) - chances[:, None, :]
        others = chances @ (1 - np.eye(chances.shape[1]))
        leads[:, *np.diag_indices(chances.shape[1])] = others
        roots = (np.sqrt(self.weights * chances)[:, :, None] * leads)[:, :, -len(breaches) :]
        scores, columns = np.nonzero(moving)
        rows = (roots[:, :, scores] * self.X[:, None, columns]).reshape(-1, len(scores))
        sizes = np.sqrt((rows**2).sum(axis=0) + self.ridge[moving]) + 1e-100
        floor = np.sqrt(self.ridge[moving] / sizes**2 + 1e-20)
        R = linalg.qr(np.r_[rows / sizes, np.diag(floor)].astype(float), mode="r")[0][: len(sizes)]
        step = np.zeros_like(breaches)
        step[moving] = (
            -linalg.cho_solve((R, False), (breaches[moving] / sizes).astype(float)) / sizes
        )
        return step

    def lower_bound(self, point, chances, step):
        """From the probabilities that `step` predicts, if they meet the conditions to rounding."""
        changes = self.scores(step)
        changes -= np.take_along_axis(changes, chances.argmax(axis=1)[:, None], axis=1)
        growth = changes - (chances * changes).sum(axis=1, keepdims=True)
        growth[chances == 0] = 0
        if growth.min() <= -1:
            return -np.inf
        breaches, sizes = self.residuals(chances * (1 + growth), point + step, point)
        # What is left of a breach is charged to the ridge, or to the lasso.
        breaches, value = np.maximum(abs(breaches) - 1e-13 * sizes, 0), self.objective(point)
        with np.errstate(divide="ignore", invalid="ignore"):
            costs = np.fmin(breaches**2 / (2 * self.ridge), 2 * value * breaches / self.lasso)
        divergence = (self.weights * chances * ((1 + growth) * np.log1p(growth) - growth)).sum()
        return value - divergence - (self.ridge * step**2).sum() / 2 - np.nansum(costs)

    def descend(self, point, step):
        """The best of many lengths. A coefficient stops at zero if it has a lasso."""

        def moved(length):
            there = np.clip(point + length * step, self.low, self.high)
            return np.where((self.lasso > 0) & (there * point < 0), 0, there)

        lengths = np.r_[1, 4.0 ** np.arange(-20, 6)]
        return min((moved(length) for length in lengths), key=self.objective)

    def verdict(self):
        """Either "optimal" or "wrong" if that can be shown, and otherwise "undecided"."""
        point, value = self.start, self.objective(self.start)
        for _ in range(40):
            chances = np.exp(self.log_chances(point))
            breaches = self.residuals(chances, point, point)[0]
            is_free = ((point != 0) | (self.lasso == 0)) & (self.low < point) & (point < self.high)
            moving = is_free | (breaches != 0)
            step = self.newton_step(chances, breaches, moving) if moving.any() else 0 * point
            if (leaves_wrongly := ~is_free & (step * breaches > 0)).any():
                step = self.newton_step(chances, breaches, moving & ~leaves_wrongly)
            if value - self.lower_bound(point, chances, step) <= TOLERANCE * value:
                return "optimal"
            point = self.descend(point, step)
            if self.objective(point) < value * (1 - TOLERANCE):
                return "wrong"
        return "undecided"
