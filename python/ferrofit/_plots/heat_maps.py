"""The picture of what a pair of a `WeightedNB`'s columns adds to the log odds."""

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ferrofit._extras import needs_extra
from ferrofit._figures import literal, shortened
from ferrofit._plots.panels import Side, axis_of, label_categories
from ferrofit._plots.readings import (
    apart_names,
    has_curve,
    knot_names,
    lay_out_numbers,
    name_reading,
)
from ferrofit._plots.spread import Spread
from ferrofit._review.terms import Events, Pair, Reading
from ferrofit._validation import Floats

with needs_extra("plot"):
    from matplotlib import colormaps
    from matplotlib.axes import Axes

#: The part of an axis of numbers that its gaps or a special value get, and the space before it.
_GAP_STRIP, _GAP_SPACE = 0.08, 0.025
#: A cell is drawn if training had rows within this share of each axis.
_REACH = 0.06


class PairEffect(NamedTuple):
    sides: tuple[Reading, Reading]
    #: By the bins of each side, as are the log odds.
    shares: Floats
    log_odds: Floats
    #: The class whose log odds they are.
    label: int

    @classmethod
    def of(cls, pair: Pair, events: Events) -> "PairEffect":
        """Among several events, it shows the one that it matters most to."""
        best = int(pair.variances[events.numbers].argmax())
        log_odds = (pair.logits @ events.contrasts[:, best]).reshape(pair.shape)
        return cls(pair.sides, pair.shares.reshape(pair.shape), log_odds, events.numbers[best])

    def transposed(self) -> "PairEffect":
        return PairEffect(self.sides[::-1], self.shares.T, self.log_odds.T, self.label)


class _Strips(NamedTuple):
    """The strips across one axis of a heat map."""

    edges: Floats
    #: Where each lies among the column's bins, or NaN if it is left blank.
    places: Floats
    #: How many of the first bins are neighbours.
    ordered: int

    def blend(self, bins: int) -> Floats:
        """What each strip takes from each bin."""
        return np.asarray((1 - np.abs(self.places[:, np.newaxis] - np.arange(bins))).clip(0))


def draw_pair(ax: Axes, pair: PairEffect, label: Any, reach: float) -> None:
    """The colours span the log odds within `reach` of zero."""
    across, up = _lay_out(ax, "x", pair.sides[0]), _lay_out(ax, "y", pair.sides[1])
    is_seen = (pair.shares > 0).astype(float)
    for number, own in enumerate((across, up)):
        neighbours = np.moveaxis(is_seen, number, 0)[: own.ordered]
        neighbours[:] = maximum_filter1d(neighbours, 1 + 2 * round(_REACH * own.ordered), axis=0)
    left, right = up.blend(is_seen.shape[1]), across.blend(len(is_seen)).T
    heights = np.where(left @ is_seen.T @ right >= 0.5, left @ pair.log_odds.T @ right, np.nan)
    colours = colormaps["RdBu_r"].with_extremes(bad="0.8")
    mesh = ax.pcolormesh(
        across.edges, up.edges, heights, cmap=colours, vmin=-reach, vmax=reach, rasterized=True
    )
    ax.tick_params(which="major", labelsize=8)
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    bar.set_label(literal(f"log odds of {shortened(label, 20)}"))


def _lay_out(ax: Axes, side: Side, reading: Reading) -> _Strips:
    knots, places, count = reading.knots, reading.places, len(reading.knots)
    apart = {own: name for own, name in apart_names(reading).items() if not np.isnan(places[own])}
    if not has_curve(reading):
        levels = np.array([*range(count), *apart], dtype=np.intp)
        names = [*knot_names(reading), *apart.values()]
        shown = levels[label_categories(ax, names, reading.shares[levels], side)]
        name_reading(ax, reading, side)
        return _Strips(np.arange(len(shown) + 1.0) - 0.5, places[shown], 0)

    lay_out_numbers(ax, reading, Spread(knots, reading.shares[:count]), side)
    axis = axis_of(ax, side)
    scale = axis.get_transform()
    spots, unscale = scale.transform(knots), scale.inverted().transform
    margin = np.diff(spots).min() / 2
    edges = np.r_[spots[0] - margin, (spots[:-1] + spots[1:]) / 2, spots[-1] + margin]
    ax.set(**{f"{side}lim": unscale(edges[[0, -1]])})
    name_reading(ax, reading, side)
    ordered = int(places[count - 1]) + 1
    if not apart:
        return _Strips(unscale(edges), places[:count], ordered)
    widths = np.ptp(edges) * np.tile([_GAP_SPACE, _GAP_STRIP], len(apart))
    beyond = edges[-1] + widths.cumsum()
    # The other ticks leave room for these.
    low, high = unscale([edges[0], edges[-1] - 0.1 * np.ptp(edges)])
    axis.set_ticks([tick for tick in axis.get_majorticklocs() if low <= tick <= high])
    names = [literal(shortened(name, 12)) for name in apart.values()]
    slant = 50 * (side == "x" and len(apart) > 1)
    middles = unscale(beyond.reshape(-1, 2).mean(axis=1))
    axis.set_ticks(middles, names, minor=True, size="x-small", rotation=slant)
    edges = unscale(np.r_[edges, beyond])
    ax.set(**{f"{side}lim": edges[[0, -1]]})
    strips = np.ravel([(np.nan, places[level]) for level in apart])
    return _Strips(edges, np.r_[places[:count], strips], ordered)
