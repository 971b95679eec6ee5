"""The picture of everything that a `WeightedNB` has learnt."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ferrofit._columns import column_labels, term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import add_legend, literal, require
from ferrofit._input.categories import UNKNOWN, listed
from ferrofit._input.tables import read_columns
from ferrofit._naive_bayes.weighted import Tables, WeightedNB
from ferrofit._plots.heat_maps import PairEffect, draw_pair
from ferrofit._plots.panels import (
    BINS,
    add_note,
    draw_bars,
    draw_lines,
    find_features,
    label_categories,
    name_axis,
    panels,
    scale_numbers,
)
from ferrofit._plots.piped import takes_pipelines
from ferrofit._plots.spread import Spread, bin_edges, lattice_step
from ferrofit._validation import Floats

with needs_extra("plot"):
    from matplotlib.axes import Axes

#: The share of a panel's height that shows the data's spread.
_STRIP = 0.16


class _Effect(NamedTuple):
    """A column's levels, of which the last is its gaps."""

    position: int
    knots: Floats
    shares: Floats
    #: Shaped (lines, levels).
    log_odds: Floats

    @classmethod
    def of(cls, tables: Tables, position: int) -> "_Effect":
        own = tables.levels(position)
        logits = tables.weights[position] * tables.evidence[own].T
        lines = np.diff(logits, axis=0) if len(logits) == 2 else logits
        return cls(position, tables.knots[own], tables.shares[own], lines)

    @property
    def importance(self) -> float:
        deviations = self.log_odds - (self.log_odds @ self.shares)[:, np.newaxis]
        return float(np.sum(deviations**2 @ self.shares))


@takes_pipelines
def effects(
    model: Any, X: Any = None, *, features: Sequence[Any] | None = None, ax: Any = None
) -> NDArray[Any]:
    """Draw what each column and each pair adds to the log odds, in the columns' own units.

    With two classes these are the log odds of the second. With more, each class has a line,
    against the classes' mean. All panels share one scale, and a dotted line shows a gap's effect.
    Beneath each column is its spread.

    A pair is a heat map, which is grey where training had no rows. With more than two classes,
    it shows the class that it matters most to.

    Parameters
    ----------
    model : WeightedNB or Pipeline
        A fitted model.
    X : data frame or array-like, optional
        The rows whose spread to show. By default, the training rows.
    features : name, or list of names, indices or pairs of them, optional
        What to draw. By default, all columns and pairs, starting with the one whose effect varies
        most.
    ax : Axes or array of Axes, optional
        One for each feature.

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
    tables = model._tables()
    chosen = _choose(model, tables, features)
    cells = (
        None if X is None else model._cells(read_columns(model, X, reset=False), unknown=UNKNOWN)
    )
    axes = panels(len(chosen), ax)
    columns = [
        (panel, own) for panel, own in zip(axes, chosen, strict=True) if type(own) is _Effect
    ]
    pairs = [
        (panel, own) for panel, own in zip(axes, chosen, strict=True) if type(own) is PairEffect
    ]
    farthest = max([0.1, *(np.abs(pair.log_odds[pair.shares > 0]).max() for _, pair in pairs)])
    reach = np.concatenate(
        [[-farthest, farthest], *(effect.log_odds.ravel() for _, effect in columns)]
    )
    limits = reach.min() - 1.6 * _STRIP * np.ptp(reach), reach.max() + 0.06 * np.ptp(reach)
    for panel, effect in columns:
        panel.set_ylim(limits)
        handles = _draw_column(panel, model, effect, cells)
        if panel is columns[0][0] and len(model.classes_) > 2:
            add_legend(panel, handles, list(model.classes_), fontsize="small")
    for panel, pair in pairs:
        draw_pair(panel, model, tables, pair, farthest)
    return axes


def _choose(model: WeightedNB, tables: Tables, features: Any) -> list[_Effect | PairEffect]:
    pairs = PairEffect.all_of(tables)
    if features is None:
        columns = [_Effect.of(tables, position) for position in range(model.n_features_in_)]
        every: list[_Effect | PairEffect] = [*columns, *pairs]
        return sorted(every, key=lambda effect: -effect.importance)
    by_positions = {own.positions: own for pair in pairs for own in (pair, pair.transposed())}

    def find(feature: Any) -> _Effect | PairEffect:
        if not isinstance(feature, tuple | list):
            return _Effect.of(tables, *find_features(model, [feature]))
        if found := by_positions.get(tuple(find_features(model, feature))):  # type: ignore[arg-type]
            return found
        raise ValueError(
            f"features names the pair {feature!r}, but the model's pairs are "
            f"{listed(model.interactions_)}. Choose among those, or list it in interactions."
        )

    return [find(feature) for feature in ([features] if isinstance(features, str) else features)]


def _draw_column(ax: Axes, model: WeightedNB, effect: _Effect, cells: Floats | None) -> list[Any]:
    position, classes = effect.position, model.classes_
    spelling, categories = (
        model._spelling(position),
        model.categories_.get(column_labels(model)[position]),
    )
    spread, gaps = Spread(effect.knots[:-1], effect.shares[:-1]), effect.shares[-1]
    if cells is not None:
        own = cells[:, position].astype(np.float64)
        is_known = slice(None) if categories is None else own != UNKNOWN
        spread, gaps = Spread.of(own[is_known]), np.isnan(own).mean()
    if categories is None:
        handles = _draw_numbers(ax, effect, spread, is_time=spelling.kind == "time")
    else:
        handles = _draw_categories(ax, effect, spread, categories)
    if gaps:
        for number, level in enumerate(effect.log_odds[:, -1]):
            ax.axhline(level, color=f"C{number}", linestyle=":")
        add_note(ax, f"dotted: missing, {100 * gaps:.3g}%", side="left")
    ax.axhline(0, color="0.6", linewidth=0.6, zorder=0)
    ax.set_ylabel(literal(f"log odds of {classes[1]}" if len(classes) == 2 else "log odds"))
    name_axis(ax, term_names(model)[position], spelling)
    return handles


def _draw_categories(ax: Axes, effect: _Effect, spread: Spread, categories: list[Any]) -> list[Any]:
    shares = np.bincount(spread.values.astype(int), spread.weights, len(categories))
    shown = label_categories(ax, categories, np.asarray(shares, dtype=np.float64))
    places = np.arange(len(shown))
    handles = draw_bars(ax, places, effect.log_odds[:, shown])
    _draw_strip(ax, places - 0.4, places + 0.4, shares[shown])
    return handles


def _draw_numbers(ax: Axes, effect: _Effect, spread: Spread, *, is_time: bool) -> list[Any]:
    handles = draw_lines(ax, effect.knots[:-1], effect.log_odds[:, :-1])
    if not len(spread.values):
        return handles
    ends, step = spread.values[[0, -1]], lattice_step(spread.values)
    edges = bin_edges(ends[0], ends[1], step, BINS)
    if typical := scale_numbers(ax, spread, "x", is_time=is_time):
        # These bins are even along the logarithmic axis.
        low, high = np.arcsinh(ends / typical)
        edges = typical * np.sinh(np.linspace(low - 1e-9, high + 1e-9, BINS + 1))
        edges = np.unique(np.r_[np.ceil(edges) - 0.5, np.floor(edges[-1]) + 0.5]) if step else edges
    _draw_strip(
        ax, edges[:-1], edges[1:], np.histogram(spread.values, edges, weights=spread.weights)[0]
    )
    return handles


def _draw_strip(ax: Axes, lefts: Any, rights: Any, weights: Any) -> None:
    heights = _STRIP * weights / (weights.max(initial=0) or 1)
    transform = ax.get_xaxis_transform()
    ax.bar(lefts, heights, rights - lefts, align="edge", color="0.78", transform=transform)
