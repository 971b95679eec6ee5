"""A grid with one panel for each feature, and the axes of numbers, times and categories."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ferrofit._columns import column_labels
from ferrofit._extras import needs_extra
from ferrofit._figures import literal, shortened
from ferrofit._input.keyed import column_positions
from ferrofit._input.text import Spelling
from ferrofit._plots.spread import Spread, lattice_step
from ferrofit._review.wording import as_date
from ferrofit._validation import Floats

with needs_extra("plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.dates import AutoDateLocator, num2date
    from matplotlib.ticker import EngFormatter

Side: TypeAlias = Literal["x", "y"]

#: The bars of a histogram.
BINS = 30
_MOST_CATEGORIES = 12
#: The characters that fit side by side beneath a panel.
_AXIS_CHARACTERS = 36
#: Seconds since 1970 that are well within the years that `datetime` holds.
_CALENDAR = (-3e10, 2e11)


def find_features(model: Any, features: Sequence[Any] | None) -> list[int]:
    labels = column_labels(model)
    features = [features] if isinstance(features, str) else features
    return column_positions(labels if features is None else features, labels, "features")


def panels(count: int, ax: Any) -> NDArray[Any]:
    """The first `count` of the given axes, or else new ones."""
    if not count:
        raise ValueError("features is empty; name at least one, or leave it out to draw all.")
    if ax is not None:
        if np.size(ax) < count:
            raise ValueError(f"ax has {np.size(ax)} axes, but {count} features need one each.")
        return np.ravel(ax)[:count]
    columns = min(count, 2 if count == 4 else 3)
    rows = math.ceil(count / columns)
    size = (3.8 * columns, 2.9 * rows)
    axes = np.ravel(pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1])
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def add_note(ax: Axes, text: str, side: Literal["left", "right"] = "right") -> None:
    ax.set_title(text, loc=side, fontsize="x-small", color="0.35", pad=3)


def axis_of(ax: Axes, side: Side) -> Any:
    return ax.xaxis if side == "x" else ax.yaxis


def label_numbers(ax: Axes, are_whole: bool, side: Side = "x") -> None:
    """Few enough ticks that long numbers do not touch."""
    ax.locator_params(side, nbins=5, steps=[1, 2, 5, 10], integer=are_whole)


def scale_numbers(ax: Axes, spread: Spread, side: Side, *, is_time: bool) -> float | None:
    """Make a long-tailed axis logarithmic beyond a typical size, and return that size."""
    (low, high), step = spread.values[[0, -1]], lattice_step(spread.values)
    label_numbers(ax, bool(step), side)
    if is_time or high - low < step * BINS or not spread.has_long_tail():
        return None
    sizes = np.abs(spread.values[spread.values != 0])
    typical, axis = float(max(np.quantile(sizes, 0.1), 1e-12 * sizes.max())), axis_of(ax, side)
    (ax.set_xscale if side == "x" else ax.set_yscale)("asinh", linear_width=typical)
    axis.set_ticks(_round_ticks(low, high, typical))
    axis.set_major_formatter(EngFormatter(sep="") if typical >= 1 else "{x:g}")
    axis.set_ticks([], minor=True)
    _add_axis_note(ax, "log axis", side)
    return typical


def _round_ticks(low: float, high: float, typical: float) -> Floats:
    """Zero and powers of ten, or ones and threes if those are few, that are far enough apart."""
    powers = 10.0 ** np.arange(np.floor(np.log10(typical)), np.log10(max(-low, high)) + 1)
    sizes = np.outer(powers, [1, 3] if len(powers) <= 5 else [1]).ravel()
    sizes = sizes[sizes >= 0.7 * typical]
    ticks = np.r_[-sizes[::-1], 0, sizes]
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    return np.asarray(ticks[:: 1 + len(ticks) // 8])


def _add_axis_note(ax: Axes, text: str, side: Side) -> None:
    add_note(ax, text if side == "x" else f"y: {text}", "right" if side == "x" else "left")


def name_axis(ax: Axes, name: str, spelling: Spelling, side: Side = "x") -> None:
    """Once its limits are set. Times are drawn as seconds since 1970, and ticked as dates."""
    unit, axis = "seconds" if spelling.kind == "duration" else spelling.unit, axis_of(ax, side)
    axis.set_label_text(literal(f"{name} ({unit})" if unit else name))
    if spelling.kind == "time":
        low, high = ax.get_xlim() if side == "x" else ax.get_ylim()
        ends = (datetime.fromtimestamp(end, UTC) for end in np.clip([low, high], *_CALENDAR))
        days = AutoDateLocator(minticks=3, maxticks=7).tick_values(*ends)  # type: ignore
        ticks = [own for day in days if low <= (own := num2date(day).timestamp()) <= high]  # type: ignore
        axis.set_ticks(ticks, map(as_date, ticks), rotation=30 * (side == "x"), ha="right", size=8)


def label_categories(
    ax: Axes, categories: list[Any], shares: Floats, side: Side = "x"
) -> NDArray[np.intp]:
    """Label the axis with as many of the commonest categories as it holds, and say which."""
    shown = np.sort(np.argsort(-shares, kind="stable")[:_MOST_CATEGORIES])
    if len(shown) < len(categories):
        _add_axis_note(ax, f"the {len(shown)} commonest of {len(categories):,}", side)
    names = [shortened(categories[number], 20) for number in shown]
    axis_of(ax, side).set_ticks(range(len(names)), map(literal, names))
    if side == "y":
        ax.tick_params("y", labelsize=8)
    elif len(names) * (1 + max(map(len, names), default=0)) > _AXIS_CHARACTERS:
        pyplot.setp(ax.get_xticklabels(), rotation=50, ha="right", rotation_mode="anchor", size=8)
    return shown


def draw_bars(ax: Axes, places: Any, heights: Floats) -> list[Any]:
    """A group of bars at each place, with a colour for each row of `heights`."""
    width = 0.8 / len(heights)
    return [
        ax.bar(places - 0.4 + (number + 0.5) * width, own, width, color=f"C{number}")
        for number, own in enumerate(heights)
    ]


def draw_lines(ax: Axes, points: Floats, heights: Floats) -> list[Any]:
    """A line for each row of `heights`, with dots if there are few points."""
    style = ".-" if len(points) <= 30 else "-"
    return [ax.plot(points, own, style, color=f"C{k}")[0] for k, own in enumerate(heights)]
