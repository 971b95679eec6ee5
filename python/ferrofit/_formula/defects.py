"""Separation and collinearity, told in a formula's levels and terms, with their cures."""

from typing import Any

import numpy as np

from ferrofit._columns import name_column
from ferrofit._formula.design import Design, Values
from ferrofit._formula.table import Table
from ferrofit._input.categories import listed
from ferrofit._logistic.diagnosis import collinear_columns

_MOST_NAMED = 8


def refuse_separating_levels(design: Design, values: Values, table: Table) -> None:
    """This names a baseline too, which has no column, and is quick for any number of levels."""
    sizes, classes = np.bincount(table.places), table.classes.tolist()
    found: list[Any] = []
    blamed: list[set[str]] = []
    for block in design.blocks:
        names = {factor.name for factor in block.factors}
        if not block.frees_each_level or any(names > earlier for earlier in blamed):
            continue
        numbers = block.crossing.numbers(values)
        counts = np.zeros((numbers.max() + 1, len(classes)), dtype=int)
        np.add.at(counts, (numbers, table.codes), sizes)
        if len(lacking := np.flatnonzero(counts.any(axis=1) & ~counts.all(axis=1))):
            found += [(block.crossing, number, counts[number]) for number in lacking]
            blamed.append(names)
    if not found:
        return
    causes = [
        f"{crossing.describe(number)} has no {classes[counts.argmin()]!r} in {counts.sum():,} "
        f"row{'s' * bool(counts.sum() > 1)}"
        for crossing, number, counts in found[:_MOST_NAMED]
    ]
    causes += [f"and {len(found) - _MOST_NAMED:,} more"] * (len(found) > _MOST_NAMED)
    cures = _cures(len(classes), "merge each such level with another, or drop its rows")
    raise ValueError(f"Levels separate the classes ({'; '.join(causes)}), {cures}")


def name_defect(error: ValueError, names: list[str], classes: int) -> None:
    """If `error` is such a finding of Rust's, put its message in the columns' names."""
    name_column(error, names)
    if groups := vars(error).pop("collinear", None):
        cause = collinear_columns([[repr(names[j]) for j in group] for group in groups])
        error.args = (f"{cause} Take out of the formula a term that the others determine.",)
    elif columns := vars(error).pop("separating", None):
        cures = _cures(classes, "take those terms out of the formula")
        blamed = listed([names[j] for j in columns])[1:-1]
        error.args = (f"The classes are separated by {blamed}, {cures}",)


def _cures(classes: int, others: str) -> str:
    scope = " for two classes at a time" * (classes > 2)
    return (
        f"so no finite maximum-likelihood estimate exists. Pass firth=True{scope}, which gives "
        f"finite ones, or {others}."
    )
