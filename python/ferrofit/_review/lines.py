"""Gathers a term's levels into the few lines that a table has for it."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ferrofit._input.categories import as_text
from ferrofit._review.terms import Pair, Reading
from ferrofit._review.wording import MISSING, as_amount, as_code, as_range, roundest
from ferrofit._validation import Floats

#: Ranges are cut as if the logits also rose by this much for each normal score of the ranks. Cuts
#: that followed every small bend would gather its noise, and their intervals would miss.
_EVENNESS = 0.7
#: A level with more of the rows than this is mostly one value.
_WIDEST_BAND = 0.02
_NO_LEVELS = np.empty(0, np.intp)


class Line(NamedTuple):
    text: str
    levels: NDArray[np.intp]
    #: The logits at every point of the line where they can be least or greatest.
    corners: Floats
    #: A line of numbers has those above `lower`, up to `upper`.
    lower: float = math.nan
    upper: float = math.nan


class Detail(NamedTuple):
    """The most lines that a column's numbers get, and the most categories that get their own."""

    ranges: int
    categories: int


def column_lines(reading: Reading, detail: Detail) -> list[Line]:
    """Every cell that the column can have is on one of these."""
    count, logits = len(reading.knots), reading.logits
    if reading.categories is None:
        starts = _run_starts(logits[:count], reading.shares[:count], detail.ranges)
        lines = _ranges(reading, starts, logits)
    else:
        lines = _categories(reading, np.arange(count), detail.categories, logits)
    lines += _apart(reading, logits)
    if reading.categories is not None and reading.part == "value":
        lines.append(Line("(unseen)", _NO_LEVELS, 0 * logits[:1]))
    # The parts of a gap add nothing.
    return lines if reading.part == "value" else lines[:-1]


def pair_lines(pair: Pair, detail: Detail) -> list[Line]:
    """A pair adds nothing to a row that is on none of these."""
    detail = Detail(math.isqrt(2 * detail.ranges), math.isqrt(detail.categories))
    shares, logits = pair.shares.reshape(pair.shape), pair.logits.reshape(*pair.shape, -1)
    across = _side(pair.sides[0], shares, logits, detail)
    down = _side(pair.sides[1], shares.T, logits.swapaxes(0, 1), detail)
    lines = []
    for first in across:
        strip = np.tensordot(first.corners, logits, 1)
        for second in down:
            cells = np.add.outer(first.levels * pair.shape[1], second.levels).ravel()
            corners = (second.corners @ strip).reshape(-1, logits.shape[2])
            lines.append(Line(f"{first.text} & {second.text}", cells, corners))
    return lines


def _side(reading: Reading, shares: Floats, logits: Floats, detail: Detail) -> list[Line]:
    """The lines of a grid's first side. Their levels are bins, and their corners blends of bins."""
    count, places = len(reading.knots), reading.places[:, np.newaxis]
    margins = shares.sum(axis=1)
    bins = np.nan_to_num(reading.places, nan=-1).astype(np.intp)
    if reading.categories is None and count:
        # A bin ends where the running shares of the bins and of the levels meet.
        own, ordered = reading.shares[:count], bins[count - 1] + 1
        bins[:count] = margins[: ordered - 1].cumsum().searchsorted(own.cumsum() - own / 2)
        profiles = (logits * np.sqrt(shares.sum(axis=0))[:, np.newaxis]).reshape(len(shares), -1)
        starts = _run_starts(profiles[:ordered], margins[:ordered], detail.ranges)
        starts = np.unique(bins[:count].searchsorted(starts).clip(max=count - 1))
        lines = _ranges(reading, starts, places)
    else:
        lines = _categories(reading, bins[:count], detail.categories, places)
    apart = [line for line in _apart(reading, places) if bins[line.levels[0]] >= 0]
    for _, sharing in itertools.groupby(
        sorted(apart, key=lambda line: bins[line.levels[0]]), lambda line: bins[line.levels[0]]
    ):
        first, *others = sharing
        lines.append(first._replace(text=", ".join(line.text for line in (first, *others))))
    return [
        line._replace(
            levels=np.unique(bins[line.levels]),
            corners=_blends(np.unique(line.corners)[:, np.newaxis], len(shares)),
        )
        for line in lines
    ]


def _blends(places: Floats, bins: int) -> Floats:
    return np.asarray((1 - np.abs(places - np.arange(bins))).clip(0))


def _ranges(reading: Reading, starts: NDArray[np.intp], by_level: Floats) -> list[Line]:
    knots, count = reading.knots, len(reading.knots)
    if not count:
        return []
    step = int(not np.any(knots % 1) and np.abs(knots).max() < 2**50)
    tails = reading.spans[len(reading.codes) :]
    first = max([-math.inf, *tails[np.isinf(tails[:, 0]), 1]])
    last = min([math.inf, *tails[np.isinf(tails[:, 1]), 0]])
    cuts = [_cut_before(start, reading, step) for start in starts[1:]]
    lines = []
    for (start, stop), (lower, upper) in zip(
        itertools.pairwise([*starts, count]), itertools.pairwise([first, *cuts, last]), strict=True
    ):
        ends = [np.interp([lower + step, upper], knots, own[:count]) for own in by_level.T]
        corners = np.vstack([by_level[start:stop], np.transpose(ends)])
        # The ends of a time's range have lines of their own.
        shown = lower if start else -math.inf, upper if stop < count else math.inf
        text = as_range(*shown, reading, step)
        lines.append(Line(text, np.arange(start, stop), corners, lower, upper))
    return lines


def _cut_before(level: int, reading: Reading, step: int) -> float:
    """Two bands of values meet about halfway between their knots. Ties may end anywhere there."""
    low, high = reading.knots[level - 1 : level + 1].tolist()
    is_tied = reading.shares[level - 1 : level + 1] > _WIDEST_BAND
    # A round date is worth more to a reader than the last few rows are.
    margins = np.where(is_tied | (reading.spelling.kind != "number"), 0, 0.6 * (high / 2 - low / 2))
    cut = roundest(low + margins[0], high - margins[1], reading.spelling)
    cut = cut if cut < high else low
    return math.floor(cut) if step else cut


def _categories(
    reading: Reading, bins: NDArray[np.intp], most: int, by_level: Floats
) -> list[Line]:
    """The rarer ones share a line. Lines of like effects would make findings out of their noise."""
    is_alone = np.bincount(bins)[bins] == 1
    order = np.argsort(-reading.shares[: len(bins)], kind="stable")
    named = np.sort(order[is_alone[order]][: most + (len(bins) == most + 1)])
    names, rest = reading.categories or [], np.setdiff1d(order, named)
    lines = [Line(as_text(names[own]), np.array([own]), by_level[[own]]) for own in named]
    return lines + [Line(f"({len(rest):,} others)", rest, by_level[rest])] * (len(rest) > 0)


def _apart(reading: Reading, by_level: Floats) -> list[Line]:
    """The special values, the times beyond those of training, and the gaps."""
    texts = [f"{as_code(code, reading.spelling)} (special)" for code in reading.codes]
    for low, high in reading.spans[len(texts) :].tolist():
        word, end = ("before", high) if math.isinf(low) else ("after", low)
        # It lies a moment beyond the last time of training.
        end = roundest(end - 2, end + 2, reading.spelling)
        texts.append(f"{word} {as_amount(end, reading.spelling)}")
    return [
        Line(text, np.array([level]), by_level[[level]])
        for level, text in enumerate([*texts, f"({MISSING})"], len(reading.knots))
    ]


def _run_starts(values: Floats, shares: Floats, most: int) -> NDArray[np.intp]:
    """Where the runs of levels start whose means are nearest to the `values` (Fisher 1958)."""
    count = len(shares)
    if count <= most:
        return np.arange(count)
    if not np.ptp(values, axis=0).any():
        return np.zeros(1, np.intp)
    weights = np.r_[0, shares.cumsum()]
    scores = ndtri(((weights[1:] - shares / 2) / weights[-1]).clip(1e-6, 1 - 1e-6))
    values = np.column_stack([values, _EVENNESS * scores])
    sums = np.vstack([0 * values[0], (shares[:, np.newaxis] * values).cumsum(axis=0)])
    products = sums @ sums.T
    squares = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    # What one mean for the levels from i to before j explains of the sum of squares.
    gains = squares / (weights - weights[:, np.newaxis]).clip(1e-9)
    gains[np.tril_indices(count + 1)] = -np.inf
    best, choices = gains[0], []
    for _ in range(most - 1):
        totals = best[:, np.newaxis] + gains
        choices.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
    starts = [count]
    for choice in reversed(choices):
        starts.append(int(choice[starts[-1]]))
    return np.array([0, *starts[:0:-1]])
