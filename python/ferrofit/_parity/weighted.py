"""`WeightedNB`'s recipe in NumPy and SciPy, with no Rust in it."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ferrofit._parity.boosting import Boosting
from ferrofit._parity.levels import Levels
from ferrofit._parity.observations import Observations
from ferrofit._parity.pairs import Axis, Pair, deal
from ferrofit._parity.references import split_columns
from ferrofit._parity.silences import cancelling
from ferrofit._parity.terms import (
    Rows,
    Term,
    choose_lasso,
    correction,
    densities,
    differences,
    gain,
    regress,
    sharpening,
    trend,
)
from ferrofit._validation import Floats

#: A level of a group's first column, at which the whole group gives no evidence.
_Silence = tuple[int, list[int]]


class _Learnt(NamedTuple):
    rows: Rows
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
        self._fit_levels(columns)
        return self

    def _fit_levels(self, columns: list[NDArray[Any]]) -> None:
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
        self._silences = self._find_silences(columns, learnt.rows)

    def _find_silences(self, columns: list[NDArray[Any]], rows: Rows) -> list[_Silence]:
        curves, found = {}, []
        for j, own in enumerate(self._levels[: len(columns) - len(self._sources)]):
            if (count := len(own.steps)) > 1:
                scores = self._effects[j] - self._effects[j].mean(axis=1, keepdims=True)
                scores -= np.average(scores[:count], 0, own.shares[:count])
                curves[j] = scores[own.of_row] * (own.of_row < count)[:, np.newaxis]
        for group in cancelling(curves):
            own = self._levels[group[0]]
            for level in range(len(own.knots), len(own.shares)):
                is_own = own.of_row == level
                some = [column[is_own] for column in columns]
                before, after = (
                    -np.sum(rows.truth[is_own] * self._log_chances(some, silences))
                    for silences in ([], [(level, group)])
                )
                if rows.weight * (after - before) < 2 + 2 * np.sqrt(rows.weight * is_own.sum()):
                    found.append((level, group))
        return found

    def _learn(self, truth: Floats, copies: Floats) -> _Learnt:
        rows = Rows(truth, 1 / copies.mean(), copies)
        terms = [densities(j, own, rows) for j, own in enumerate(self._levels)]
        lasso = choose_lasso(terms, rows)
        slopes, _, chances = regress(terms, rows, lasso)
        strengths = [
            term.table.var(axis=1) @ own.shares
            for term, own in zip(terms, self._levels, strict=True)
        ]
        typical = 2 * np.sqrt(np.mean(slopes**2 * strengths))
        derivatives = rows.derivatives(chances)
        for j, own in enumerate(self._levels):
            terms.append(correction(j, own, rows, derivatives, 1))
            if len(own.steps) > 1:
                terms.append(correction(j, own, rows, derivatives, 0.25)._replace(penalty=4.0))
                # A slope of either sign is the difference of two that are at least zero.
                terms += [trend(j, own, rows, derivatives, size) for size in (typical, -typical)]
        slopes, intercepts, chances = regress(terms, rows, lasso)
        if steps := differences(self._levels, rows, chances):
            for j, step in steps.items():
                *_, rising, falling = (n for n, term in enumerate(terms) if term.column == j)
                table = (slopes[rising] - slopes[falling]) * terms[rising].table + step
                for n, own in ((rising, table), (falling, -table)):
                    terms[n] = Term(j, own, own[self._levels[j].of_row])
            slopes, intercepts, chances = regress(terms, rows, lasso)
        for _ in range(3):
            gains, scopes = zip(*(gain(own, rows, chances) for own in self._levels), strict=True)
            if not max(gains):
                break
            j = len(gains) - 1 - int(np.argmax(gains[::-1]))
            own, scope = self._levels[j], scopes[j][:, np.newaxis]
            term = correction(j, own, rows, rows.derivatives(chances), 0)
            terms.append(Term(j, scope * term.table, scope[own.of_row] * term.left_out))
            slopes, intercepts, chances = regress(terms, rows, lasso)
        is_active = slopes > 1e-4
        if truth.shape[1] > 2 and round(rows.weight * len(truth)) < 500:
            factor = sharpening(list(itertools.compress(terms, is_active)), rows, chances)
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
        return np.asarray(np.exp(self._log_chances(self._readings(X), self._silences)))

    def _log_chances(self, columns: list[NDArray[Any]], silences: list[_Silence]) -> Floats:
        sources = [*range(len(columns) - len(self._sources)), *self._sources]
        counts = np.ones((len(columns), len(columns[0]), 1))
        for level, group in silences:
            is_at = self._levels[group[0]].is_at(level, columns[group[0]])
            counts[np.ix_(np.isin(sources, group), is_at)] = 0
        logits = self._intercepts + sum(
            counts[j] * levels.read(self._effects[j], columns[j])
            for j, levels in enumerate(self._levels)
        )
        for pair in self._pairs:
            first, second = (counts[j] * self._blend(j, columns[j]) for j in pair.columns)
            logits += np.einsum("ra,rb,abc->rc", first, second, pair.table, optimize=True)
        return np.asarray(special.log_softmax(logits, axis=1))

    def _blend(self, position: int, column: NDArray[Any]) -> Floats:
        """What each cell takes from each bin. An unknown one is at place -1, and takes none."""
        axis = self._axes[position]
        return axis.blend(
            self._levels[position].read(axis.places[:, np.newaxis] + 1, column)[:, 0] - 1
        )

    def predict(self, X: Any) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
