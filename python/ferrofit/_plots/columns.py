"""The picture of what one of a `WeightedNB`'s columns adds to the log odds."""

from typing import Any, NamedTuple

import numpy as np

from ferrofit._extras import needs_extra
from ferrofit._figures import literal, shortened
from ferrofit._plots.panels import (
    BINS,
    add_note,
    draw_bars,
    draw_lines,
    label_categories,
)
from ferrofit._plots.readings import (
    apart_names,
    has_curve,
    knot_names,
    lay_out_numbers,
    name_reading,
)
from ferrofit._plots.spread import Spread, bin_edges, lattice_step
from ferrofit._review.terms import Reading, Terms
from ferrofit._validation import Floats

with needs_extra("plot"):
    from matplotlib.axes import Axes

#: The share of a panel's height that shows the data's spread.
_STRIP = 0.16
#: The bands may reach beyond the effects by this share of their range, and then so many log odds.
_BAND_ROOM = 0.15, 0.5
#: The part of an axis of numbers that each special value gets.
_CODE_ROOM = 0.11


class ColumnEffect(NamedTuple):
    reading: Reading
    #: Shaped (events, levels).
    log_odds: Floats
    #: The lower and the upper ones, each shaped likewise. NaN is not drawn.
    bounds: Floats


def shared_limits(effects: list[ColumnEffect], least: float) -> tuple[float, float]:
    """A scale for all the `effects` and some of their bands, which reaches `least` from zero."""
    heights = np.concatenate([[-least, least], *(own.log_odds.ravel() for own in effects)])
    bounds = np.nan_to_num(np.concatenate([heights, *(own.bounds.ravel() for own in effects)]))
    room = _BAND_ROOM[0] * np.ptp(heights) + _BAND_ROOM[1]
    low, high = max(bounds.min(), heights.min() - room), min(bounds.max(), heights.max() + room)
    return min(low, heights.min() - 1.6 * _STRIP * (high - low)), high + 0.04 * (high - low)


class Shares(NamedTuple):
    """Where some rows lie in a column."""

    by_level: Floats
    #: That of its ordinary numbers.
    spread: Spread


def find_shares(terms: Terms, reading: Reading, cells: Floats | None) -> Shares:
    count, size = len(reading.knots), len(reading.shares)
    if cells is None:
        return Shares(reading.shares, Spread(reading.knots, reading.shares[:count]))
    values = cells[:, reading.number]
    levels = terms.tables.level_of(reading.number, values) - reading.cells.start
    is_code = (count <= levels) & (levels < count + len(reading.codes))
    by_level = np.bincount(levels[levels >= 0], minlength=size) / len(values)
    spread = Spread.of(values[~is_code])
    return Shares(by_level, spread._replace(weights=spread.weights / len(values)))


def draw_column(ax: Axes, effect: ColumnEffect, shares: Shares) -> list[Any]:
    if has_curve(effect.reading):
        handles = _draw_numbers(ax, effect, shares)
    else:
        handles = _draw_categories(ax, effect, shares.by_level)
    if (gaps := shares.by_level[-1]) and effect.reading.part == "value":
        for number, level in enumerate(effect.log_odds[:, -1]):
            ax.axhline(level, color=f"C{number}", linestyle=":")
        # Its whiskers stand in the left margin.
        places = 0.02 + 0.012 * np.arange(len(effect.log_odds))[:, np.newaxis]
        _draw_whiskers(ax, places, effect.bounds[..., -1:], transform=ax.get_yaxis_transform())
        add_note(ax, f"dotted: missing, {100 * gaps:.3g}%", side="left")
    ax.axhline(0, color="0.6", linewidth=0.6, zorder=0)
    return handles


def _draw_categories(ax: Axes, effect: ColumnEffect, shares: Floats) -> list[Any]:
    reading = effect.reading
    names = [*knot_names(reading), *list(apart_names(reading).values())[:-1]]
    shown = label_categories(ax, names, shares[: len(names)])
    places = np.arange(len(shown))
    handles = draw_bars(ax, places, effect.log_odds[:, shown])
    _draw_whiskers(ax, _side_by_side(places, 0.8, effect), effect.bounds[..., shown], "0.2")
    _draw_strip(ax, places - 0.4, places + 0.4, shares[shown])
    name_reading(ax, reading, "x")
    return handles


def _draw_numbers(ax: Axes, effect: ColumnEffect, shares: Shares) -> list[Any]:
    reading, spread, count = effect.reading, shares.spread, len(effect.reading.knots)
    handles = draw_lines(ax, reading.knots, effect.log_odds[:, :count])
    for number, (low, high) in enumerate(effect.bounds[..., :count].swapaxes(0, 1)):
        ax.fill_between(reading.knots, low, high, color=f"C{number}", alpha=0.2, linewidth=0)
    edges = weights = np.zeros(0)
    if len(spread.values):
        ends, step = spread.values[[0, -1]], lattice_step(spread.values)
        edges = bin_edges(ends[0], ends[1], step, BINS)
        if typical := lay_out_numbers(ax, reading, spread, "x"):
            # These bins are even along the logarithmic axis.
            low, high = np.arcsinh(ends / typical)
            edges = typical * np.sinh(np.linspace(low - 1e-9, high + 1e-9, BINS + 1))
            if step:
                edges = np.unique(np.r_[np.ceil(edges) - 0.5, np.floor(edges[-1]) + 0.5])
        weights = np.histogram(spread.values, edges, weights=spread.weights)[0]
    _draw_strip(ax, edges[:-1], edges[1:], weights)
    name_reading(ax, reading, "x")
    if reading.codes:
        _draw_codes(ax, effect, shares.by_level)
    return handles


def _draw_codes(ax: Axes, effect: ColumnEffect, shares: Floats) -> None:
    """The special values stand to the right of the numbers, each above its name and its share."""
    names, scale = apart_names(effect.reading), ax.xaxis.get_transform()
    levels, limits = list(names)[:-1], ax.get_xlim()
    low, high = scale.transform(limits)
    room, unscale = _CODE_ROOM * (high - low), scale.inverted().transform
    spots = high + room * (np.arange(len(levels)) + 0.5)
    last = unscale([high - 0.4 * room])[0]
    ticks = {own.get_position()[0]: own.get_text() for own in ax.get_xticklabels()}
    ticks = {place: text for place, text in ticks.items() if limits[0] <= place <= last}
    stride = 1 + len(ticks) // 6
    ax.set_xticks(list(ticks)[::stride], list(ticks.values())[::stride])
    texts = [f"{literal(shortened(names[own], 10))}\n{100 * shares[own]:.2g}%" for own in levels]
    slant = 90 * (max(len(names[own]) for own in levels) > 4 and len(levels) > 1)
    ax.set_xticks(unscale(spots), texts, minor=True, size="x-small", rotation=slant)
    places = np.array([unscale(own) for own in _side_by_side(spots, 0.6 * room, effect)])
    for number, own in enumerate(places):
        ax.plot(own, effect.log_odds[number, levels], "o", color=f"C{number}", markersize=4)
    _draw_whiskers(ax, places, effect.bounds[..., levels])
    ax.axvline(limits[1], color="0.6", linewidth=0.6)
    ax.set_xlim(limits[0], unscale([spots[-1] + room / 2])[0])


def _side_by_side(middles: Any, width: float, effect: ColumnEffect) -> Floats:
    """A place for each event around each of the `middles`."""
    count = len(effect.log_odds)
    return np.asarray(middles + width * ((np.arange(count)[:, np.newaxis] + 0.5) / count - 0.5))


def _draw_whiskers(
    ax: Axes, places: Floats, bounds: Floats, colour: str = "", **style: Any
) -> None:
    for number, (own, low, high) in enumerate(zip(places, *bounds, strict=True)):
        ax.vlines(own, low, high, colour or f"C{number}", linewidth=1, **style)


def _draw_strip(ax: Axes, lefts: Any, rights: Any, weights: Any) -> None:
    heights = _STRIP * weights / (weights.max(initial=0) or 1)
    transform = ax.get_xaxis_transform()
    ax.bar(lefts, heights, rights - lefts, align="edge", color="0.78", transform=transform)
