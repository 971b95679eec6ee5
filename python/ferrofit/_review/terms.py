"""The terms of a fitted `WeightedNB`, each with its own part of the stored tables."""

import calendar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ferrofit._columns import column_labels, term_names
from ferrofit._input.categories import listed
from ferrofit._input.text import PLAIN, Spelling
from ferrofit._naive_bayes.readings import PARTS, Tables
from ferrofit._validation import Floats

if TYPE_CHECKING:
    from ferrofit._naive_bayes.weighted import WeightedNB


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    #: Where its levels lie among those of all the terms.
    cells: slice
    #: Each level's share of the training rows.
    shares: Floats
    #: What each level adds to each class's logit.
    logits: Floats

    @property
    def variances(self) -> Floats:
        """Those of each class's logit, over the training rows."""
        return np.asarray(self.shares @ (self.logits - self.shares @ self.logits) ** 2)


@dataclass(frozen=True, eq=False)
class Reading(Term):
    """A column, or a calendar part of one. Its levels are its knots, its spans and its gaps."""

    number: int
    column: int
    part: str
    spelling: Spelling
    knots: Floats
    #: What each knot stands for, or None if they are numbers.
    categories: list[Any] | None
    #: The lowest and highest cell of each level that stands apart.
    spans: Floats
    #: The special values, which have the first spans. Any others are the times beyond training's.
    codes: list[Any]
    places: Floats


@dataclass(frozen=True, eq=False)
class Pair(Term):
    """Its levels are the cells of a grid, whose second side changes fastest."""

    sides: tuple[Reading, Reading]
    shape: tuple[int, ...]


class Terms(NamedTuple):
    tables: Tables
    readings: list[Reading]
    pairs: list[Pair]

    @classmethod
    def of(cls, model: "WeightedNB") -> "Terms":
        # This checks the fitted attributes against each other.
        model._derived()
        tables, labels, names = model._tables(), column_labels(model), term_names(model)
        readings = [
            _reading(model, tables, number, labels[column], names[column])
            for number, column in enumerate(tables.sources)
        ]
        pairs, start = [], len(tables.shares)
        grids = tables.grids(tables.pair_shares), tables.grids(tables.pair_evidence)
        for (first, second), shares, logits in zip(tables.pairs, *grids, strict=True):
            sides = readings[first], readings[second]
            name, cells = f"{sides[0].name} × {sides[1].name}", slice(start, start + shares.size)
            flat = shares.ravel(), logits.reshape(shares.size, -1)
            pairs.append(Pair(name, cells, *flat, sides, shares.shape))
            start = cells.stop
        return cls(tables, readings, pairs)

    def importances(self) -> Floats:
        """Each column's standard deviation of the logits, if it has half of each of its pairs."""
        variances = np.zeros(np.count_nonzero(self.tables.parts == 0))
        for reading in self.readings:
            variances[reading.column] += reading.variances.sum()
        for pair in self.pairs:
            np.add.at(variances, [side.column for side in pair.sides], pair.variances.sum() / 2)
        return np.sqrt(variances)


def _reading(model: "WeightedNB", tables: Tables, number: int, label: Any, name: str) -> Reading:
    own, knots = tables.levels(number), tables.knots[tables.ordered(number)]
    column, part = int(tables.sources[number]), PARTS[tables.parts[number]]
    known = model.categories_.get(label) if part == "value" else calendar.day_abbr
    return Reading(
        name=tables.name(number, name),
        cells=slice(int(own.start), int(own.stop)),
        shares=tables.shares[own],
        logits=tables.weights[number] * tables.evidence[own],
        number=number,
        column=column,
        part=part,
        spelling=model._spelling(column) if part == "value" else PLAIN,
        knots=knots,
        categories=[known[int(own)] for own in knots] if tables.is_categorical[number] else None,
        spans=tables.spans_of(number),
        codes=list(model._codes(column)) if part == "value" else [],
        places=tables.places[own],
    )


def class_number(classes: NDArray[Any], label: Any) -> int:
    # Times are labels both as NumPy's scalars and as Python's.
    for form in (classes.tolist(), list(classes)):
        if np.ndim(label) == 0 and label in form:
            return int(form.index(label))
    raise ValueError(f"label={label!r} is no class; choose among {listed(classes.tolist())}.")


class Events(NamedTuple):
    """The classes whose log odds are shown: against the other, or else the classes' mean."""

    numbers: list[int]
    #: Shaped (classes, events). It turns logits into log odds.
    contrasts: Floats

    @classmethod
    def of(cls, model: "WeightedNB", label: Any) -> "Events":
        count = len(model.classes_)
        numbers = [1] if count == 2 else list(range(count))
        if label is not None:
            numbers = [class_number(model.classes_, label)]
        # A class that had no weight has no logit.
        is_present = np.isfinite(model.intercept_)
        centring = (np.eye(count) - 1 / is_present.sum()) * np.outer(is_present, is_present)
        return cls(numbers, centring[:, numbers] * (2 if count == 2 else 1))
