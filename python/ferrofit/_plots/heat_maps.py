"""The picture of what a pair of a `WeightedNB`'s columns adds to the log odds."""

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ferrofit._columns import column_labels, term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import literal, shortened
from ferrofit._naive_bayes.weighted import Tables, WeightedNB
from ferrofit._plots.panels import Side, axis_of, label_categories, name_axis, scale_numbers
from ferrofit._plots.spread import Spread
from ferrofit._validation import Floats

with needs_extra("plot"):
    from matplotlib import colormaps
    from matplotlib.axes import Axes

#: The part of an axis of numbers that its gaps get, and the space before them.
_GAP_STRIP, _GAP_SPACE = 0.08, 0.025
#: A cell is drawn if training had rows within this share of each axis.
_REACH = 0.06


class PairEffect(NamedTuple):
    positions: tuple[int, int]
    #: By the bins of each column, as are the log odds.
    shares: Floats
    log_odds: Floats
    #: The class whose log odds they are.
    label: int
    importance: float

    @classmethod
    def all_of(cls, tables: Tables) -> list["PairEffect"]:
        """With more than two classes, each pair shows the class that it matters most to."""
        found = []
        for (first, second), shares, logits in zip(
            tables.pairs.tolist(),
            tables.grids(tables.pair_shares),
            tables.grids(tables.pair_evidence),
            strict=True,
        ):
            is_binary = logits.shape[2] == 2
            lines = np.diff(logits) if is_binary else logits
            variances = np.tensordot(shares, (lines - np.tensordot(shares, lines)) ** 2)
            best = int(variances.argmax())
            own = (first, second), shares, lines[..., best], best + is_binary, variances.sum()
            found.append(cls(*own))
        return found

    def transposed(self) -> "PairEffect":
        first, second = self.positions
        return self._replace(
            positions=(second, first), shares=self.shares.T, log_odds=self.log_odds.T
        )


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


def draw_pair(ax: Axes, model: WeightedNB, tables: Tables, pair: PairEffect, reach: float) -> None:
    """The colours span the log odds within `reach` of zero."""
    across = _lay_out(ax, "x", model, tables, pair.positions[0])
    up = _lay_out(ax, "y", model, tables, pair.positions[1])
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
    bar.set_label(literal(f"log odds of {shortened(model.classes_[pair.label], 20)}"))


def _lay_out(ax: Axes, side: Side, model: WeightedNB, tables: Tables, position: int) -> _Strips:
    own, spelling = tables.levels(position), model._spelling(position)
    knots, shares, places = tables.knots[own], tables.shares[own], tables.places[own]
    has_gaps = not np.isnan(places[-1])
    if tables.is_categorical[position] or len(knots) == 1:
        categories = model.categories_.get(column_labels(model)[position], [])
        names = [categories[int(code)] for code in knots[:-1]] + ["missing"] * has_gaps
        shown = label_categories(ax, names, shares[: len(names)], side)
        name_axis(ax, term_names(model)[position], spelling._replace(kind="number"), side)
        return _Strips(np.arange(len(shown) + 1.0) - 0.5, places[shown], 0)

    scale_numbers(ax, Spread(knots[:-1], shares[:-1]), side, is_time=spelling.kind == "time")
    axis = axis_of(ax, side)
    scale = axis.get_transform()
    spots = scale.transform(knots[:-1])
    margin = min(np.diff(spots), default=max(1.0, abs(spots[0]))) / 2
    edges = np.r_[spots[0] - margin, (spots[:-1] + spots[1:]) / 2, spots[-1] + margin]
    ax.set(**{f"{side}lim": scale.inverted().transform(edges[[0, -1]])})
    name_axis(ax, term_names(model)[position], spelling, side)
    ordered = int(places[-2]) + 1
    if not has_gaps:
        return _Strips(scale.inverted().transform(edges), places[:-1], ordered)
    beyond = edges[-1] + np.ptp(edges) * np.array([-0.1, _GAP_SPACE, _GAP_SPACE + _GAP_STRIP])
    _add_gap_tick(axis, *scale.inverted().transform([edges[0], beyond[0], beyond[1:].mean()]))
    edges = scale.inverted().transform(np.r_[edges, beyond[1:]])
    ax.set(**{f"{side}lim": edges[[0, -1]]})
    return _Strips(edges, np.r_[places[:-1], np.nan, places[-1]], ordered)


def _add_gap_tick(axis: Any, low: float, high: float, middle: float) -> None:
    """Keep the other ticks between `low` and `high`, where they leave room for it."""
    axis.set_ticks([tick for tick in axis.get_majorticklocs() if low <= tick <= high])
    axis.set_ticks([middle], ["missing"], minor=True, size="x-small")
