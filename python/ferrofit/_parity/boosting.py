"""How `WeightedNB` finds and boosts its pairs, in NumPy."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse, special

from ferrofit._parity.copies import Integers
from ferrofit._parity.pairs import FOLDS, Axis, Hands
from ferrofit._validation import Floats

#: A column alone is a pair with itself.
Columns: TypeAlias = tuple[int, int]


class Boosting:
    """Four models, each of which learns without one fold, and is judged on it."""

    found: dict[Columns, Floats]
    _loss: float

    def __init__(
        self,
        axes: list[Axis],
        bins: list[Integers],
        hands: Hands,
        weight: float,
        truth: Floats,
        chances: Floats,
    ) -> None:
        self._axes, self._bins = axes, [own[hands.rows] for own in bins]
        self._truth, self._prior = truth[hands.rows], np.log(truth.mean(axis=0))
        self._units = weight * hands.units[:, np.newaxis]
        self._weights = weight * hands.copies[:, np.newaxis] * hands.counts[:, np.newaxis]
        self._is_left_out = hands.folds[:, np.newaxis] == np.arange(FOLDS)
        self._first_logits = np.log(chances[hands.rows].clip(np.finfo(np.float64).eps))
        #: With two classes, the first keeps its score.
        self._scored = slice(int(truth.shape[1] == 2), None)
        self._overlap, self._steps = 1 if truth.shape[1] == 2 else 1.5, 0
        self.offsets = np.zeros(truth.shape[1])
        self._restart(1.0)

    def refine_columns(self, order: list[int], slopes: int) -> float:
        """Returns the share of the regression's evidence that the model keeps."""
        to_beat = self._loss + slopes
        self._restart(0.75)
        for _ in range(10):
            if not self._pass([(column, column) for column in order]):
                break
        if self._loss < to_beat:
            self._set_offsets()
            return 0.75
        self._restart(1.0)
        return 1.0

    def search(self, strongest: list[int], size: float, barred: Sequence[set[Any]]) -> None:
        before, first_loss, first_step = dict(self.found), self._loss, self._steps
        coarse = [axis.coarse(size)[own] for axis, own in zip(self._axes, self._bins, strict=True)]
        candidates, count = self._candidates(strongest, coarse), math.comb(len(strongest), 2)
        candidates = [pair for pair in candidates if set(pair) not in barred]
        awake: list[Columns] = []
        kept, is_searching = 0, True
        for number in range(20):
            if is_searching:
                least = max(math.sqrt(2 * math.log(max(count, 1))) + 0.5, 3)
                if self._loss < 0.98 * first_loss:
                    least = math.sqrt(2 * math.log(max(count / (3 * kept + 1), 1)))
                ranked = _rank(candidates, coarse, self._residuals())[:256]
                tried = [pair for z, pair in ranked[: min(4 << number, 100 - kept)] if z > least]
                candidates = [pair for _, pair in ranked[len(tried) :]]
                entered = [pair for pair in tried if self._step(pair, max(4, 5e-4 * self._loss))]
                awake, kept = awake + entered, kept + len(entered)
                is_searching = bool(entered) and kept < 100
            if not awake or not (self._pass(awake) or is_searching):
                break
        if first_loss - self._loss <= 0.005 * first_loss + 0.5 * (self._steps - first_step):
            self.found = before
        else:
            self._set_offsets()

    def _set_offsets(self) -> None:
        """Bring the left-out probabilities to the class shares."""
        self.offsets = np.zeros(len(self._prior))
        for _ in range(3):
            chances = special.softmax(self._logits[self._is_left_out] + self.offsets, axis=1)
            residuals = np.sum(self._weights * (self._truth - chances), axis=0)
            steps = residuals / (np.sum(self._weights * chances * (1 - chances), axis=0) + 2)
            self.offsets[self._scored] += steps[self._scored].clip(-2, 2) / self._overlap

    def _restart(self, share: float) -> None:
        logits = share * self._first_logits + (1 - share) * self._prior
        #: By row, fold and class.
        self._logits = logits[:, np.newaxis].repeat(FOLDS, axis=1)
        self.found = {}
        self._loss = self._left_out_loss()

    def _left_out_loss(self) -> float:
        logs = special.log_softmax(self._logits[self._is_left_out], axis=1)
        return -float(np.sum(self._weights * self._truth * logs))

    def _residuals(self) -> Floats:
        """Each row's left-out residuals, and then their variances."""
        chances = special.softmax(self._logits[self._is_left_out], axis=1)
        parts = self._truth - chances, self._units * chances * (1 - chances)
        return np.hstack([self._weights * own[:, self._scored] for own in parts])

    def _candidates(self, columns: list[int], coarse: list[Integers]) -> list[Columns]:
        """All pairs; or those of the strongest columns, and each other's best two on a sample."""
        leading = len(columns) if len(columns) <= 32 else math.isqrt(16 * len(columns))
        found = [(a, b) for n, b in enumerate(columns[:leading]) for a in columns[:n]]
        sample = self._residuals()[: 32 * len(self._truth) // max(len(columns), 1)]
        for n in range(leading, len(columns) if len(sample) >= 128 else 0):
            partners = [(other, columns[n]) for other in columns[:n]]
            found += [pair for _, pair in _rank(partners, coarse, sample)[:2]]
        return found

    def _pass(self, awake: list[Columns]) -> bool:
        awake[:] = [own for own in awake if self._step(own, max(0.1, 1e-4 * self._loss))]
        before, self._loss = self._loss, self._left_out_loss()
        return before - self._loss > 0.002 * before

    def _step(self, columns: Columns, least: float) -> bool:
        a, b = sorted(columns)
        first, second = (
            self._axes[a],
            self._axes[b] if a != b else self._axes[b]._replace(length=1, ordered=0),
        )
        cells = self._bins[a] * second.length + self._bins[b] * (a != b)
        chances = special.softmax(self._logits, axis=2)
        parts = self._truth[:, np.newaxis] - chances, chances * (1 - chances)
        # By row, derivative, fold and class.
        by_row = np.stack([own[..., self._scored] for own in parts], axis=1)
        training, judging = (
            _sums(
                cells,
                by_row * (self._weights * own)[:, np.newaxis, :, np.newaxis],
                (first.length, second.length),
            )
            for own in (~self._is_left_out, self._is_left_out)
        )
        overlap, best = self._overlap, None
        for width in (0.15, 0.04):
            sums = np.einsum(
                "ia,jb,ab...->ij...",
                first.kernel(width),
                second.kernel(width),
                training,
                optimize=True,
            )
            step = (sums[:, :, 0] / (sums[:, :, 1] + 2)).clip(-2, 2)
            slope, curvature = np.sum(judging[:, :, 0] * step), np.sum(judging[:, :, 1] * step**2)
            length = np.clip(slope / max(curvature, 1e-300), 0, 1.5) / overlap
            if (gain := length * (slope - 0.5 * length * overlap * curvature)) > least:
                least, best = gain, np.zeros((*step.shape[:3], chances.shape[2]))
                best[..., self._scored] = length * step
        if best is not None:
            self._logits += best.reshape(-1, *best.shape[2:])[cells]
            self.found[a, b] = self.found.get((a, b), 0) + best.mean(axis=2)
            self._steps += 1
        return best is not None


def _sums(cells: Integers, by_row: Floats, shape: tuple[int, int]) -> Floats:
    """The sums of `by_row` in each cell of a table."""
    rows = len(cells)
    picks = sparse.csc_array((np.ones(rows), cells, np.arange(rows + 1)), (math.prod(shape), rows))
    return np.asarray(picks @ by_row.reshape(rows, -1)).reshape(*shape, *by_row.shape[1:])


def _rank(
    pairs: list[Columns], bins: list[Integers], residuals: Floats
) -> list[tuple[float, Columns]]:
    """Best first: Pearson's statistic less that of the margins, as a normal deviate."""
    rows, classes = len(residuals), residuals.shape[1] // 2
    free, lengths = 1 if classes == 1 else 1 - 1 / classes, [own.max() + 1 for own in bins]

    def pearson(sums: Floats) -> Floats:
        totals, variances = sums[..., :classes], sums[..., classes:]
        return free * np.array([np.sum(own / (variances + 1)) for own in (totals**2, variances)])

    def surprise(a: int, b: int) -> float:
        sums = _sums(
            bins[a][:rows] * lengths[b] + bins[b][:rows], residuals, (lengths[a], lengths[b])
        )
        cells = pearson(sums)
        parts = cells - pearson(sums.sum(0)) - pearson(sums.sum(1)) + pearson(sums.sum((0, 1)))
        statistic, freedom = parts + max(max(cells[1] / 4, 0.5) - parts[1], 0)
        variance = 2 / (9 * freedom)
        return float((np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance))

    return sorted(
        ((surprise(*own), own) for own in pairs), key=lambda own: -float(np.float32(own[0]))
    )
