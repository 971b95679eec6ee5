"""`WeightedNB`'s recipe in NumPy and SciPy, with no Rust in it."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, special, stats

from ferrofit._parity.boosting import Boosting
from ferrofit._parity.observations import Observations
from ferrofit._parity.pairs import Axis, Pair, deal
from ferrofit._parity.references import split_columns
from ferrofit._validation import Floats


class Levels:
    """A column's categories, or its bands of normal scores, and lastly its gaps."""

    def __init__(self, column: NDArray[Any], codes: NDArray[Any]) -> None:
        observed = ~pd.isna(column)
        values = column[observed]
        self.is_numeric = column.dtype.kind == "f"
        #: The first and last value of each class that has a stretch of them to itself.
        ends = _stretches(values, codes[observed]) if self.is_numeric else []
        if self.is_numeric:
            levels, self.steps = _bands(values, ends)
            bands = pd.Series(values).groupby(levels)
            self.knots = pd.Index((bands.min() + bands.max()) / 2)
        else:
            levels, categories = pd.factorize(values, sort=True)
            self.steps, self.knots = np.empty(0, dtype=np.intp), pd.Index(categories)
        self.of_row = np.full(len(column), len(self.knots))
        self.of_row[observed] = levels
        self.shares = np.bincount(self.of_row, minlength=len(self.knots) + 1) / len(column)
        #: The share of each row's observation that is left out of its level.
        self.parts: Floats = np.ones(len(column))
        #: The same for the levels of one stretch, and otherwise different for each level.
        self.pools = np.arange(len(self.shares))
        for low, high in ends:
            self.pools[self.knots.get_loc(low) : self.knots.get_loc(high)] = self.knots.get_loc(
                high
            )

    def read(self, table: Floats, column: NDArray[Any]) -> Any:
        if not self.is_numeric or self.knots.empty:
            places = self.knots.get_indexer(pd.Index(column))
            known = np.where(places[:, np.newaxis] < 0, 0.0, table[places])
        else:
            known = np.column_stack([np.interp(column, self.knots, own) for own in table[:-1].T])
        return np.where(pd.isna(column)[:, np.newaxis], table[-1], known)


def _stretches(values: Floats, codes: NDArray[Any]) -> list[tuple[float, float]]:
    return [
        (own.min(), own.max())
        for own in (values[codes == code] for code in np.unique(codes))
        if len(set(own)) >= 4 and np.sum((values >= own.min()) & (values <= own.max())) == len(own)
    ]


def _bands(values: Floats, ends: list[tuple[float, float]]) -> tuple[Any, Any]:
    """Each value's band, and each band's normal score in steps of 1/32."""
    distinct, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    scores = stats.norm.ppf((np.cumsum(ties) - ties / 2) / max(len(values), 1))
    steps = np.round(32 * scores).clip(-160, 160).astype(np.intp)
    starts = np.diff(steps, prepend=-999) > 0
    for low, high in np.searchsorted(distinct, ends):
        starts[max(low - 1, 0) : low + 2] = starts[high : high + 3] = True
    return np.cumsum(starts)[places] - 1, steps[starts]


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


class _Learnt(NamedTuple):
    rows: _Rows
    intercepts: Floats
    #: Each column's scores by level and class.
    effects: list[Floats]
    #: Each training row's probabilities, with that row left out.
    chances: Floats
    slopes: int


class ReferenceWeightedNB:
    """Takes each column of floats as numbers, and each other column as categories."""

    #: The column of each reading beyond the columns themselves, and readings that must not pair.
    _sources: Sequence[int] = ()
    _barred: Sequence[set[Any]] = ()

    def _readings(self, X: Any) -> list[NDArray[Any]]:
        return split_columns(X)

    def _cut(self, position: int, column: NDArray[Any], codes: NDArray[Any]) -> Levels:
        return Levels(column, codes)

    def fit(self, X: Any, y: NDArray[Any]) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        columns = self._readings(X)
        self._levels = [self._cut(j, column, codes) for j, column in enumerate(columns)]
        of_row, count = [own.of_row for own in self._levels], len(columns) - len(self._sources)
        ties = np.array([own.shares @ own.shares for own in self._levels[:count]])
        is_numeric = [own.is_numeric for own in self._levels[:count]]
        observations = Observations(columns[:count], codes, of_row[:count], is_numeric, ties)
        for source, own in zip(self._sources, self._levels[count:], strict=True):
            observations.add_reading(source, own.of_row, is_numeric=own.is_numeric)
        self._observations = observations
        self._fit_levels()
        return self

    def _fit_levels(self) -> None:
        observations, of_row = self._observations, [own.of_row for own in self._levels]
        truth = np.eye(len(self.classes_))[observations.codes]
        while True:
            for j, own in enumerate(self._levels):
                own.parts = observations.parts(j)
            learnt = self._learn(truth, observations.copies())
            logits = sum(effect[own] for effect, own in zip(learnt.effects, of_row, strict=True))
            if not observations.revise(special.softmax(learnt.intercepts + logits, axis=1)):
                break
        self._boost(learnt, observations)
        self._rebase(truth.mean(axis=0))

    def _learn(self, truth: Floats, copies: Floats) -> _Learnt:
        rows = _Rows(truth, 1 / copies.mean(), copies)
        terms = [_densities(j, own, rows) for j, own in enumerate(self._levels)]
        lasso = _lasso(terms, rows)
        slopes, _, chances = _regress(terms, rows, lasso)
        strengths = [
            term.table.var(axis=1) @ own.shares
            for term, own in zip(terms, self._levels, strict=True)
        ]
        typical = 2 * np.sqrt(np.mean(slopes**2 * strengths))
        derivatives = rows.derivatives(chances)
        for j, own in enumerate(self._levels):
            terms.append(_correction(j, own, rows, derivatives, 1))
            if len(own.steps) > 1:
                terms.append(_correction(j, own, rows, derivatives, 0.25)._replace(penalty=4.0))
                # A slope of either sign is the difference of two that are at least zero.
                terms += [_trend(j, own, rows, derivatives, size) for size in (typical, -typical)]
        slopes, intercepts, chances = _regress(terms, rows, lasso)
        if steps := _differences(self._levels, rows, chances):
            for j, step in steps.items():
                *_, rising, falling = (n for n, term in enumerate(terms) if term.column == j)
                table = (slopes[rising] - slopes[falling]) * terms[rising].table + step
                for n, own in ((rising, table), (falling, -table)):
                    terms[n] = _Term(j, own, own[self._levels[j].of_row])
            slopes, intercepts, chances = _regress(terms, rows, lasso)
        for _ in range(3):
            gains, scopes = zip(*(_gain(own, rows, chances) for own in self._levels), strict=True)
            if not max(gains):
                break
            j = len(gains) - 1 - int(np.argmax(gains[::-1]))
            own, scope = self._levels[j], scopes[j][:, np.newaxis]
            term = _correction(j, own, rows, rows.derivatives(chances), 0)
            terms.append(_Term(j, scope * term.table, scope[own.of_row] * term.left_out))
            slopes, intercepts, chances = _regress(terms, rows, lasso)
        is_active = slopes > 1e-4
        if truth.shape[1] > 2 and round(rows.weight * len(truth)) < 500:
            factor = _sharpening(list(itertools.compress(terms, is_active)), rows, chances)
            prior = (1 - factor) * np.log(truth.mean(axis=0))
            slopes, intercepts = factor * slopes, factor * intercepts + prior
            chances = special.softmax(factor * np.log(chances) + prior, axis=1)
        effects = [np.zeros_like(term.table) for term in terms[: len(self._levels)]]
        for term, slope in zip(terms, slopes, strict=True):
            effects[term.column] += slope * term.table
        return _Learnt(rows, intercepts, effects, chances, int(is_active.sum()))

    def _boost(self, learnt: _Learnt, observations: Observations) -> None:
        rows, levels, effects = learnt.rows, self._levels, learnt.effects
        size = rows.weight * len(rows.truth)
        self._pairs: list[Pair] = []
        self._axes = axes = [
            Axis.of(own.shares, len(own.knots), own.is_numeric, size) for own in levels
        ]
        bins = [axis.bins[own.of_row] for axis, own in zip(axes, levels, strict=True)]
        hands, order = deal(observations)
        boosting = Boosting(axes, bins, hands, rows.weight, rows.truth, learnt.chances)
        kept = 1.0
        if rows.truth.shape[1] > 2 and round(size) >= 500:
            kept = boosting.refine_columns(order, learnt.slopes)
        self._effects = [kept * effect for effect in effects]
        self._intercepts = kept * learnt.intercepts + (1 - kept) * np.log(rows.truth.mean(axis=0))
        strengths = [
            int(1e3 * np.sqrt(effect.var(axis=1) @ own.shares))
            for effect, own in zip(self._effects, levels, strict=True)
        ]
        boosting.search(sorted(order, key=lambda column: -strengths[column]), size, self._barred)
        self._intercepts += boosting.offsets
        for (first, second), table in sorted(boosting.found.items()):
            if first == second:
                self._effects[first] += axes[first].spread(table[:, 0])
                continue
            pair, *margins = Pair.purified((first, second), table, axes, bins)
            self._pairs.append(pair)
            for column, margin in zip(pair.columns, margins, strict=True):
                self._effects[column] += axes[column].spread(margin)

    def _rebase(self, shares: Floats) -> None:
        """Make the intercepts the class shares. The effects take the rest, by their variances."""
        effects = [
            (effect, own.shares) for effect, own in zip(self._effects, self._levels, strict=True)
        ]
        effects += [
            (pair.table.reshape(pair.shares.size, -1), pair.shares.ravel()) for pair in self._pairs
        ]
        rest, variances = self._intercepts - np.log(shares), []
        for effect, weights in effects:
            rest += (mean := weights @ effect)
            effect[:] -= mean
            variances.append(weights @ (effect - (effect @ shares)[:, np.newaxis]) ** 2)
        total, self._intercepts = np.sum(variances, axis=0).clip(1e-300), np.log(shares)
        for (effect, _), variance in zip(effects, variances, strict=True):
            effect[:] += (rest - rest @ shares) * (variance / total)
        for effect, own in zip(self._effects, self._levels, strict=True):
            effect[own.shares == 0] = 0

    def predict_proba(self, X: Any) -> Floats:
        columns = list(zip(self._levels, self._readings(X), strict=True))
        logits = self._intercepts + sum(
            levels.read(effect, column)
            for (levels, column), effect in zip(columns, self._effects, strict=True)
        )
        for pair in self._pairs:
            first, second = (self._blend(j, columns[j][1]) for j in pair.columns)
            logits += np.einsum("ra,rb,abc->rc", first, second, pair.table, optimize=True)
        return np.asarray(special.softmax(logits, axis=1))

    def _blend(self, position: int, column: NDArray[Any]) -> Floats:
        """What each cell takes from each bin. An unknown one is at place -1, and takes none."""
        axis = self._axes[position]
        return axis.blend(
            self._levels[position].read(axis.places[:, np.newaxis] + 1, column)[:, 0] - 1
        )

    def predict(self, X: Any) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


def _densities(column: int, levels: Levels, rows: _Rows) -> _Term:
    def evidence(counts: Floats) -> Any:
        ratios = (counts + 1) / (counts.sum(axis=1, keepdims=True) * rows.truth.mean(axis=0) + 1)
        return np.log(0.02 + ratios / ratios.mean(axis=1, keepdims=True))

    return _Term(column, *map(evidence, rows.sums(levels, rows.truth, 1)))


def _correction(
    column: int, levels: Levels, rows: _Rows, derivatives: Floats, width: float
) -> _Term:
    def step(sums: Floats) -> Any:
        residuals, curvatures = np.hsplit(sums, 2)
        return (1 - 1 / residuals.shape[1]) * residuals / (curvatures + 2)

    return _Term(column, *map(step, rows.sums(levels, derivatives, width)))


def _trend(column: int, levels: Levels, rows: _Rows, derivatives: Floats, strength: float) -> _Term:
    by_level = rows.scores(levels)
    scores, (residuals, curvatures) = by_level[levels.of_row], np.hsplit(derivatives, 2)
    slopes = scores @ residuals / (scores**2 @ curvatures + 2 / rows.weight)
    table = np.outer(by_level, slopes * strength / (slopes.std() or 1.0))
    return _Term(column, table, table[levels.of_row])


def _differences(levels: list[Levels], rows: _Rows, chances: Floats) -> dict[int, Floats]:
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


def _gain(levels: Levels, rows: _Rows, chances: Floats) -> tuple[float, Any]:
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


def _sharpening(terms: list[_Term], rows: _Rows, chances: Floats) -> float:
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
