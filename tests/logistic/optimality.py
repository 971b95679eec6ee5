"""An independent judge of logistic fits: a duality gap, in NumPy's extended precision.

For any probabilities q that the rows might have, entropy gives a lower bound on the objective. The
judge finds good ones by Newton steps of its own, solved by QR, from the fit that it judges.
"""

import numpy as np
from scipy import linalg, sparse

LONG = np.longdouble
TOLERANCE = 1e-8
#: A breach of the conditions below this share of its terms is rounding.
ROUNDING = 1e-11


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
        if not moving.any():
            return np.zeros_like(breaches)
        leads = np.eye(chances.shape[1]) - chances[:, None, :]
        others = chances @ (1 - np.eye(chances.shape[1]))
        leads[:, *np.diag_indices(chances.shape[1])] = others
        roots = (np.sqrt(self.weights * chances)[:, :, None] * leads)[:, :, -len(breaches) :]
        if not self.is_binary:
            # Without a ridge, moving all classes together changes nothing, so one of them stays.
            stiffest = ((roots**2).sum(axis=1).T @ self.X**2).argmax(axis=0)
            is_flat = moving.all(axis=0) & (self.ridge[0] == 0)
            moving = moving & ~(is_flat & (np.arange(len(moving))[:, None] == stiffest))
        scores, columns = np.nonzero(moving)
        rows = (roots[:, :, scores] * self.X[:, None, columns]).reshape(-1, len(scores))
        sizes = np.sqrt((rows**2).sum(axis=0) + self.ridge[moving]) + 1e-100
        rows = np.r_[rows, np.diag(np.sqrt(self.ridge[moving]))] / sizes
        R = linalg.qr(np.r_[rows.astype(float), 1e-11 * np.eye(len(sizes))], mode="r")[0]
        step, solution = np.zeros_like(breaches), 0 * sizes
        for _ in range(3):
            rest = -breaches[moving] / sizes - rows.T @ (rows @ solution)
            solution += linalg.cho_solve((R[: len(sizes)], False), rest.astype(float))
        step[moving] = solution / sizes
        return step

    def lower_bound(self, point, chances, step):
        """From the probabilities that `step` predicts, if they meet the conditions to rounding."""
        changes = self.scores(step)
        changes -= np.take_along_axis(changes, chances.argmax(axis=1)[:, None], axis=1)
        growth = changes - (chances * changes).sum(axis=1, keepdims=True)
        likely = chances * np.maximum(1 + growth, 0)
        likely /= likely.sum(axis=1, keepdims=True)
        breaches, sizes = self.residuals(likely, point + step, point)
        # What is left of a breach is charged to the ridge, or to the lasso.
        breaches, value = np.maximum(abs(breaches) - ROUNDING * sizes, 0), self.objective(point)
        with np.errstate(divide="ignore", invalid="ignore"):
            costs = np.fmin(breaches**2 / (2 * self.ridge), 2 * value * breaches / self.lasso)
        ratios = np.divide(likely, chances, out=np.ones_like(likely), where=likely > 0)
        divergence = (self.weights * (likely * np.log(ratios) - (likely - chances))).sum()
        return value - divergence - (self.ridge * step**2).sum() / 2 - np.nansum(costs)

    def descend(self, point, step):
        """The best of many lengths. A coefficient stops at zero if it has a lasso."""

        def moved(length):
            there = np.clip(point + length * step, self.low, self.high)
            return np.where((self.lasso > 0) & (there * point < 0), 0, there)

        lengths = np.r_[1, 0, 4.0 ** np.arange(-20, 6)]
        return min((moved(length) for length in lengths), key=self.objective)

    def verdict(self):
        """Either "optimal" or "wrong" if that can be shown, and otherwise "undecided"."""
        point, value = self.start, self.objective(self.start)
        for _ in range(40):
            chances = np.exp(self.log_chances(point))
            breaches, sizes = self.residuals(chances, point, point)
            is_free = ((point != 0) | (self.lasso == 0)) & (self.low < point) & (point < self.high)
            steps = [self.newton_step(chances, breaches, is_free)]
            if (leaving := ~is_free & (abs(breaches) > ROUNDING * sizes)).any():
                leaving &= self.newton_step(chances, breaches, is_free | leaving) * breaches < 0
                steps.append(self.newton_step(chances, breaches, is_free | leaving))
            bound = max(self.lower_bound(point, chances, step) for step in [*steps, 0 * point])
            if value - bound <= TOLERANCE * value:
                return "optimal"
            point = min((self.descend(point, step) for step in steps), key=self.objective)
            if self.objective(point) < value * (1 - TOLERANCE):
                return "wrong"
        return "undecided"
