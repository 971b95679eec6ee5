"""The picture of everything that a `WeightedNB` has learnt."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._columns import column_labels
from ferrofit._figures import add_legend, literal, require
from ferrofit._input.categories import UNKNOWN, listed
from ferrofit._input.tables import read_columns
from ferrofit._naive_bayes.weighted import WeightedNB
from ferrofit._parameters import NONE, check_parameter
from ferrofit._plots.columns import ColumnEffect, draw_column, find_shares, shared_limits
from ferrofit._plots.heat_maps import PairEffect, draw_pair
from ferrofit._plots.panels import (
    add_note,
    find_features,
    panels,
)
from ferrofit._plots.piped import takes_pipelines
from ferrofit._review.intervals import ALPHA, Intervals
from ferrofit._review.terms import Events, Pair, Reading, Terms


@takes_pipelines
def effects(
    model: Any,
    X: Any = None,
    *,
    features: Sequence[Any] | None = None,
    label: Any = None,
    alpha: float | None = 0.05,
    ax: Any = None,
) -> NDArray[Any]:
    """Draw what each column and each pair adds to the log odds, in the columns' own units.

    A band or a whisker shows where the true effect lies, given the other terms. It comes from the
    classes of the training rows nearby, so it allows for what the model smoothed or shrank. A model
    of an older release has none.

    All panels share one scale, and beneath each column is its spread. Dotted lines show the effect
    of a gap, and special values stand to the right. A time's hour, weekday and month have panels of
    their own. A long tail gets a log axis, and of many categories the 12 commonest are shown.
    For times beyond training's, draw the model's `forecast_`, if it has one.

    A pair is a heat map, which is grey where training had no rows. Among several classes, it shows
    the one that it matters most to.

    Parameters
    ----------
    model : WeightedNB or Pipeline
        A fitted model.
    X : data frame or array-like, optional
        The rows whose spread to show. By default, the training rows.
    features : name, or list of names, indices or pairs of them, optional
        What to draw. By default, all columns and pairs, starting with the one whose effect varies
        most.
    label : class, optional
        Whose log odds to draw. By default, the second of two classes, or else a line for each.
        Among three or more, log odds are against the classes' mean.
    alpha : float or None, default=0.05
        The bands have the confidence level ``1 - alpha``. None leaves them out.
    ax : Axes or array of Axes, optional
        One for each panel.

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import ferrofit.plot
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> ferrofit.plot.effects(ferrofit.WeightedNB().fit(X, y))[0].get_xlabel()
    'petal ...'
    """
    require(model, WeightedNB, "a WeightedNB")
    check_parameter("effects", "alpha", alpha, ALPHA | NONE)
    terms, events = Terms.of(model), Events.of(model, label)
    chosen = _choose(model, terms, events, features)
    intervals = Intervals(model, terms, events, alpha) if alpha else None
    cells = None
    if X is not None:
        cells = model._cells(read_columns(model, X, reset=False), unknown=UNKNOWN)
        cells = terms.tables.readings(cells)
    axes, columns, pairs = panels(len(chosen), ax), [], []
    for panel, term in zip(axes, chosen, strict=True):
        if isinstance(term, PairEffect):
            pairs.append((panel, term))
        else:
            log_odds = term.logits @ events.contrasts
            distances = intervals.band(term) if intervals else np.full((2, 1, 1), np.nan)
            bounds = np.where(np.isinf(distances), np.nan, log_odds + distances).swapaxes(1, 2)
            columns.append((panel, ColumnEffect(term, log_odds.T, bounds)))

    farthest = max([0.1, *(np.abs(pair.log_odds[pair.shares > 0]).max() for _, pair in pairs)])
    limits = shared_limits([effect for _, effect in columns], farthest)
    labels, forecast = model.classes_[events.numbers], model._beyond()
    for panel, effect in columns:
        panel.set_ylim(limits)
        handles = draw_column(panel, effect, find_shares(terms, effect.reading, cells))
        panel.set_ylabel(literal(f"log odds of {labels[0]}" if len(labels) == 1 else "log odds"))
        if forecast and effect.reading.number in dict(forecast.switches):
            add_note(panel, "beyond: see forecast_")
        if panel is columns[0][0] and len(labels) > 1:
            add_legend(panel, handles, list(labels), fontsize="small")
    for panel, pair in pairs:
        draw_pair(panel, pair, model.classes_[pair.label], farthest)
    return axes


def _choose(
    model: WeightedNB, terms: Terms, events: Events, features: Any
) -> list[Reading | PairEffect]:
    if features is None:
        every: list[Reading | Pair] = [*terms.readings, *terms.pairs]
        every.sort(key=lambda term: -term.variances[events.numbers].sum())
        return [PairEffect.of(own, events) if isinstance(own, Pair) else own for own in every]

    def pairs_of(columns: list[int]) -> list[Reading | PairEffect]:
        found: list[Reading | PairEffect] = []
        for pair in terms.pairs:
            if (own := [side.column for side in pair.sides]) in (columns, columns[::-1]):
                effect = PairEffect.of(pair, events)
                found.append(effect if own == columns else effect.transposed())
        return found

    def find(feature: Any) -> list[Reading | PairEffect]:
        if not isinstance(feature, tuple | list):
            [column] = find_features(model, [feature])
            return [
                *(own for own in terms.readings if own.column == column),
                *pairs_of([column] * 2),
            ]
        if found := pairs_of(find_features(model, feature)):
            return found
        labels, pairs = column_labels(model), sorted(terms.tables.column_pairs())
        cure = ", or draw model.forecast_" * (len(pairs) < len(model.interactions_))
        raise ValueError(
            f"features names the pair {feature!r}, but the model's pairs are "
            f"{listed([(labels[a], labels[b]) for a, b in pairs])}. Choose among those, or list "
            f"it in interactions{cure}."
        )

    features = [features] if isinstance(features, str) else features
    return [term for feature in features for term in find(feature)]
