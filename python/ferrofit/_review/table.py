"""The whole model as one frame."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ferrofit._naive_bayes.readings import Apart
from ferrofit._review.intervals import Intervals, windows_on
from ferrofit._review.lines import Detail, Line, column_lines, pair_lines
from ferrofit._review.terms import Events, Pair, Reading, Term, Terms
from ferrofit._validation import Floats

if TYPE_CHECKING:
    from ferrofit._naive_bayes.weighted import WeightedNB

_FIGURES = ("log_odds", "ci_low", "ci_high", "least", "greatest")


class Scorecard(NamedTuple):
    base_points: float
    base_odds: float
    points_to_double: float

    def points(self, log_odds: Floats) -> Floats:
        """For log odds shaped (events, lines), whose first line is the intercept."""
        per_log_odds = self.points_to_double / math.log(2)
        points = 0.0 - per_log_odds * log_odds
        points[:, 0] += self.base_points - per_log_odds * math.log(self.base_odds)
        return points


class _Block(NamedTuple):
    """One term's part of the frame."""

    name: str
    lines: list[Line]
    shares: Floats
    #: Shaped (figures, lines, events).
    figures: Floats


def effects(
    model: "WeightedNB", label: Any, alpha: float, detail: Detail, scorecard: Scorecard
) -> dict[str, Any]:
    """The columns of the frame."""
    terms, events = Terms.of(model), Events.of(model, label)
    intervals, forecast = Intervals(model, terms, events, alpha), model._beyond()
    intercept = [Line("", np.empty(0, np.intp), np.empty(0))], np.ones(1)
    blocks = [_Block("(intercept)", *intercept, _intercept(terms, events, intervals))]
    blocks += _blocks(terms, events, intervals, detail, forecast.switches if forecast else [])
    if forecast:
        terms = Terms.of(forecast.model)
        intervals = Intervals(forecast.model, terms, events, alpha)
        more = _blocks(terms, events, intervals, detail, [])
        blocks += [own._replace(name=f"{own.name} (forecast)") for own in more]
    names = [block.name for block in blocks for _ in block.lines]
    lines = [line for block in blocks for line in block.lines]
    shares, figures = [own.shares for own in blocks], [own.figures for own in blocks]

    count = len(events.numbers)
    by_event = np.concatenate(figures, axis=1).swapaxes(1, 2).reshape(len(_FIGURES), -1)
    classes = {"class": model.classes_[events.numbers].repeat(len(lines))}
    return (classes if len(model.classes_) > 2 else {}) | {
        "term": names * count,
        "level": [line.text for line in lines] * count,
        "lower": [float(line.lower) for line in lines] * count,
        "upper": [float(line.upper) for line in lines] * count,
        "share": np.tile(np.concatenate(shares), count),
        **dict(zip(_FIGURES, by_event + 0.0, strict=True)),
        "points": scorecard.points(by_event[0].reshape(count, -1)).ravel(),
    }


def _blocks(
    terms: Terms, events: Events, intervals: Intervals, detail: Detail, switches: list[Apart]
) -> Iterator[_Block]:
    notes = {
        at: "silences " + ", ".join(terms.readings[own].name for own in sorted(columns))
        for at, columns in terms.tables.silences
    } | dict.fromkeys(switches, "use the forecast")
    every: list[Reading | Pair] = [*sorted(terms.readings, key=lambda own: own.column)]
    for term in every + terms.pairs:
        own = column_lines(term, detail) if isinstance(term, Reading) else pair_lines(term, detail)
        windows = windows_on([line.levels for line in own], len(term.shares))
        shares = windows @ term.shares
        if isinstance(term, Pair):
            distances = intervals.of_pair(term, windows)
        else:
            distances = intervals.of_column(term, windows)
            own = [_noted(line, term, notes) for line in own]
        yield _Block(term.name, own, shares, _figures(term, own, events.contrasts, distances))


def _noted(line: Line, reading: Reading, notes: dict[Apart, str]) -> Line:
    """A line says what else follows for the rows at its level."""
    places = line.levels[:1] - len(reading.knots)
    note = notes.get((reading.number, places.item())) if len(places) else None
    return line._replace(text=f"{line.text}: {note}") if note else line


def _intercept(terms: Terms, events: Events, intervals: Intervals) -> Floats:
    logits = terms.tables.intercepts
    log_odds = logits[events.numbers]
    if len(logits) == 2:
        log_odds = log_odds - logits[1 - events.numbers[0]]
    own = log_odds[np.newaxis]
    return np.array([own, *(own + intervals.of_intercept()), own, own])


def _figures(term: Term, lines: list[Line], contrasts: Floats, distances: Floats) -> Floats:
    """Shaped (figures, lines, events)."""
    means, least, greatest = np.empty((3, len(lines), contrasts.shape[1]))
    for number, line in enumerate(lines):
        shares, corners = term.shares[line.levels], line.corners @ contrasts
        least[number], greatest[number] = corners.min(axis=0), corners.max(axis=0)
        if total := shares.sum():
            means[number] = shares / total @ term.logits[line.levels] @ contrasts
        else:
            means[number] = corners.mean(axis=0)
    means = means.clip(least, greatest)
    return np.array([means, *(means + distances), least, greatest])
