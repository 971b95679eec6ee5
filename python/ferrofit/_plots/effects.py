"""The picture of everything that a `WeightedNB` has learnt."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ferrofit._columns import column_labels, term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import add_legend, literal, require
from ferrofit._input.categories import UNKNOWN
from ferrofit._input.tables import read_columns
from ferrofit._naive_bayes.weighted import Tables, WeightedNB
from ferrofit._plots.panels import (
    add_note,
    draw_bars,
    draw_lines,
    find_features,
    label_categories,
    label_numbers,
    name_axis,
    panels,
)
from ferrofit._plots.piped import takes_pipelines
from ferrofit._plots.spread import Spread, bin_edges, lattice_step
from ferrofit._validation import Floats

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.ticker import EngFormatter

#: The share of a panel's height that shows the data's spread.
_STRIP = 0.16
_BINS = 30


class _Effect(NamedTuple):
    """A column's levels, of which the last is its gaps."""

    knots: Floats
    shares: Floats
    #: Shaped (lines, levels).
    log_odds: Floats

    @classmethod
    def of(cls, tables: Tables, position: int) -> "_Effect":
        own = slice(*tables.starts[position : position + 2])
        logits = tables.weights[position] * tables.evidence[own].T
        lines = np.diff(logits, axis=0) if len(logits) == 2 else logits
        return cls(tables.knots[own], tables.shares[own], lines)

    def importance(self) -> float:
        deviations = self.log_odds - (self.log_odds @ self.shares)[:, np.newaxis]
        return float(np.sum(deviations**2 @ self.shares))


@takes_pipelines
def effects(
    model: Any, X: Any = None, *, features: Sequence[Any] | None = None, ax: Any = None
) -> NDArray[Any]:
    """Draw what each column adds to the log odds, in its own units, with its spread beneath.

    With two classes these are the log odds of the second. With more, each class has a line,
    against the classes' mean. All panels share one scale, and a dotted line shows a gap's effect.

    Parameters
    ----------
    model : WeightedNB or Pipeline
        A fitted model.
    X : data frame or array-like, optional
        The rows whose spread to show. By default, the training rows.
    features : name, or list of names or indices, optional
        The features to draw. By default, all, starting with the one whose effect varies most.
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
    tables, chosen = model._tables(), find_features(model, features)
    found = {position: _Effect.of(tables, position) for position in chosen}
    if features is None:
        chosen.sort(key=lambda position: -found[position].importance())
    cells = (
        None if X is None else model._cells(read_columns(model, X, reset=False), unknown=UNKNOWN)
    )
    axes = panels(len(chosen), ax)
    labels, names, classes = column_labels(model), term_names(model), model.classes_
    reach = np.concatenate([[-0.1, 0.1], *(effect.log_odds.ravel() for effect in found.values())])
    limits = reach.min() - 1.6 * _STRIP * np.ptp(reach), reach.max() + 0.06 * np.ptp(reach)
    measure = f"log odds of {classes[1]}" if len(classes) == 2 else "log odds"
    for panel, position in zip(axes, chosen, strict=True):
        effect, spelling = found[position], model._spelling(position)
        spread, gaps = Spread(effect.knots[:-1], effect.shares[:-1]), effect.shares[-1]
        if cells is not None:
            own = cells[:, position].astype(np.float64)
            is_known = own != UNKNOWN if tables.is_categorical[position] else slice(None)
            spread, gaps = Spread.of(own[is_known]), np.isnan(own).mean()
        if tables.is_categorical[position]:
            handles = _draw_categories(panel, effect, spread, model.categories_[labels[position]])
        else:
            handles = _draw_numbers(panel, effect, spread, is_time=spelling.kind == "time")
        if gaps:
            for number, level in enumerate(effect.log_odds[:, -1]):
                panel.axhline(level, color=f"C{number}", linestyle=":")
            add_note(panel, f"dotted: missing, {100 * gaps:.3g}%", side="left")
        panel.axhline(0, color="0.6", linewidth=0.6, zorder=0)
        panel.set(ylabel=literal(measure), ylim=limits)
        name_axis(panel, names[position], spelling)
        if panel is axes[0] and len(classes) > 2:
            add_legend(panel, handles, list(classes), fontsize="small")
    return axes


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
    (low, high), step = spread.values[[0, -1]], lattice_step(spread.values)
    edges = bin_edges(low, high, step, _BINS)
    label_numbers(ax, bool(step))
    if spread.has_long_tail() and not (is_time or high - low < step * _BINS):
        edges = _compress_tail(ax, spread, step)
    _draw_strip(
        ax, edges[:-1], edges[1:], np.histogram(spread.values, edges, weights=spread.weights)[0]
    )
    return handles


def _compress_tail(ax: Axes, spread: Spread, step: int) -> Floats:
    """Make the axis logarithmic beyond typical values, and return bins that are even along it."""
    sizes = np.abs(spread.values[spread.values != 0])
    typical = max(np.quantile(sizes, 0.1), 1e-12 * sizes.max())
    ax.set_xscale("asinh", linear_width=typical)
    ax.set_xticks(_round_ticks(spread.values[0], spread.values[-1], typical))
    ax.xaxis.set_major_formatter(EngFormatter(sep="") if typical >= 1 else "{x:g}")
    ax.minorticks_off()
    add_note(ax, "log axis")
    ends = np.arcsinh(spread.values[[0, -1]] / typical)
    edges = typical * np.sinh(np.linspace(ends[0] - 1e-9, ends[1] + 1e-9, _BINS + 1))
    return np.unique(np.r_[np.ceil(edges) - 0.5, np.floor(edges[-1]) + 0.5]) if step else edges


def _round_ticks(low: float, high: float, typical: float) -> Floats:
    """Zero and powers of ten, or ones and threes if those are few, that are far enough apart."""
    powers = 10.0 ** np.arange(np.floor(np.log10(typical)), np.log10(max(-low, high)) + 1)
    sizes = np.outer(powers, [1, 3] if len(powers) <= 5 else [1]).ravel()
    sizes = sizes[sizes >= 0.7 * typical]
    ticks = np.r_[-sizes[::-1], 0, sizes]
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    return np.asarray(ticks[:: 1 + len(ticks) // 8])


def _draw_strip(ax: Axes, lefts: Any, rights: Any, weights: Any) -> None:
    heights = _STRIP * weights / (weights.max(initial=0) or 1)
    transform = ax.get_xaxis_transform()
    ax.bar(lefts, heights, rights - lefts, align="edge", color="0.78", transform=transform)
