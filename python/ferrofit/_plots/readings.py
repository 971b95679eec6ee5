"""The axis of a `WeightedNB`'s column, or of a calendar part of one."""

import calendar
from typing import Any

from ferrofit._extras import needs_extra
from ferrofit._figures import literal
from ferrofit._plots.panels import Side, axis_of, name_axis, scale_numbers
from ferrofit._plots.spread import Spread
from ferrofit._review.terms import Reading
from ferrofit._review.wording import MISSING, as_code

with needs_extra("plot"):
    from matplotlib.axes import Axes


def has_curve(reading: Reading) -> bool:
    """Otherwise its levels are drawn as categories."""
    return reading.categories is None and len(reading.knots) > 1


def knot_names(reading: Reading) -> list[Any]:
    """For a reading that has no curve."""
    return reading.categories or ["any value"] * len(reading.knots)


def apart_names(reading: Reading) -> dict[int, str]:
    """The levels of the special values and of the gaps."""
    codes = enumerate(reading.codes, len(reading.knots))
    names = {level: as_code(code, reading.spelling) for level, code in codes}
    return names | {len(reading.shares) - 1: MISSING}


def lay_out_numbers(ax: Axes, reading: Reading, spread: Spread, side: Side) -> float | None:
    """As `scale_numbers`, but hours and months have ticks of their own."""
    if reading.part == "hour":
        axis_of(ax, side).set_ticks(range(0, 24, 6))
    elif reading.part == "month":
        axis_of(ax, side).set_ticks(range(0, 12, 3), calendar.month_abbr[1::3])
    else:
        return scale_numbers(ax, spread, side, is_time=reading.spelling.kind == "time")
    return None


def name_reading(ax: Axes, reading: Reading, side: Side) -> None:
    if has_curve(reading):
        name_axis(ax, reading.name, reading.spelling, side)
    else:
        axis_of(ax, side).set_label_text(literal(reading.name))
