"""Moves far columns to zero. That changes no model here, and spares a reference its digits."""

import sys
from typing import Any

import pandas as pd

#: A column this many times its spread from zero is far.
FAR = 1e3


def offsets(train: pd.DataFrame, ratio: float) -> "pd.Series[Any]":
    """The middle value of each column that is over `ratio` times its spread from zero."""
    numbers = train.select_dtypes("float")
    # A value of the column itself is subtracted from its neighbours without rounding.
    middles = pd.Series(
        {name: numbers[name].quantile(0.5, "lower") for name in numbers}, dtype=float
    )
    distances = (numbers - middles).abs()
    # The median, so that one far cell does not pass for spread.
    spreads = distances.where(distances > 0).median().fillna(0.0)
    return middles[middles.abs() / ratio > spreads]


def too_far(train: pd.DataFrame, tolerance: float) -> "pd.Series[Any]":
    """The offsets at which rounding a fitted mean can alone use up the tolerance."""
    far = offsets(train, tolerance / (100 * sys.float_info.epsilon))
    return far[(train[far.index].nunique() > 1).to_numpy(dtype=bool)]


def centred(cells: pd.DataFrame, offsets: "pd.Series[Any]") -> pd.DataFrame:
    moved = cells.copy(deep=not offsets.empty)
    for name, offset in offsets.items():
        moved[name] -= offset
    return moved
