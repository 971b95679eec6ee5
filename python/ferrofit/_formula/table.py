"""The rows that take part. Those that are alike are fitted as one, with all their weight."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ferrofit._formula.cells import Cells, Reading, complete_rows, distinct_rows, learn, take, whole
from ferrofit._formula.factors import Factor
from ferrofit._formula.grammar import Parsed, Use
from ferrofit._input.categories import listed
from ferrofit._targets import encode_labels
from ferrofit._validation import Floats

#: A response with more is likely a quantity or a name.
_MOST_CLASSES = 20


class Roles(NamedTuple):
    """The names of the columns that are no predictors."""

    weights: str | None
    offset: str | None
    clusters: str | None


class Table(NamedTuple):
    #: Of the columns that a prediction needs.
    readings: dict[str, Reading]
    #: Before any row was left out.
    every: Cells
    #: The distinct rows, and the number of each one's class.
    distinct: Cells
    codes: NDArray[np.uint32]
    classes: NDArray[Any]
    #: The response's first level, which R takes for the reference.
    first_level: Any
    #: For each row, its position among the distinct ones, its weight and its cluster.
    places: NDArray[np.intp]
    weights: Floats | None
    clusters: Floats | None
    n_dropped: int
    #: How many each column has, in words.
    gaps: str


def read_table(frame: Any, parsed: Parsed, roles: Roles, context: Mapping[str, Any]) -> Table:
    readings, every = _read(frame, parsed.uses(), roles)
    # A cluster's label is taken as it is written, whatever else its column is to the formula.
    labels = {} if roles.clusters is None else learn(frame, {roles.clusters: {"C"}})[1]
    is_kept = complete_rows(labels | every)
    counts = {name: np.count_nonzero(np.isnan(own)) for name, own in (labels | every).items()}
    gaps = ", ".join(f"{count:,} in {name!r}" for name, count in counts.items() if count)
    n_dropped = len(is_kept) - int(np.count_nonzero(is_kept))
    if roles.weights is not None:
        is_kept &= every[roles.weights] > 0
    if not is_kept.any():
        raise ValueError(f"No row has both weight and no gap. The gaps are: {gaps or 'none'}.")
    kept = every if is_kept.all() else take(every, is_kept)
    response = Factor.of(parsed.response, readings, context)
    levels, numbers = _response(response, every, kept)
    classes, order = encode_labels(levels)
    needed = [name for expression in parsed.predictors.values() for name in expression.uses]
    needed += [roles.offset] if roles.offset else []
    readings = {name: readings[name] for name in needed}
    rows, places = distinct_rows([numbers, *(kept[name] for name in readings)])
    return Table(
        readings=readings,
        every=every,
        distinct={name: kept[name][rows] for name in readings},
        codes=order[numbers[rows]],
        classes=classes,
        first_level=levels[0],
        places=places,
        weights=None if roles.weights is None else kept[roles.weights],
        clusters=None if roles.clusters is None else labels[roles.clusters][is_kept],
        n_dropped=n_dropped,
        gaps=gaps,
    )


def _read(frame: Any, uses: dict[str, set[Use]], roles: Roles) -> tuple[dict[str, Reading], Cells]:
    quantities = [name for name in (roles.weights, roles.offset) if name is not None]
    readings, cells = learn(frame, uses | {q: uses.get(q, set()) | {"alone"} for q in quantities})
    for name in quantities:
        if (spelling := readings[name].spelling) is None or spelling.kind != "number":
            raise ValueError(
                f"Column {name!r} gives weights or an offset, so it must hold numbers."
            )
    if roles.weights is not None and np.any(cells[roles.weights] < 0):
        raise ValueError(f"Column {roles.weights!r} holds negative weights. Correct them.")
    return readings, cells


def _response(factor: Factor, every: Cells, kept: Cells) -> tuple[list[Any], NDArray[np.intp]]:
    """Its levels, and each row's position among them."""
    rows, places = distinct_rows([kept[name] for name in factor.readings])
    values = factor.fit(every, take(kept, rows))
    if factor.levels is not None:
        if len(factor.levels) > _MOST_CLASSES:
            raise ValueError(
                f"The response {factor.name!r} has {len(factor.levels):,} levels, and logit takes "
                f"{_MOST_CLASSES}. Merge some, or compare it, as in I(x == 'yes')."
            )
        return factor.levels, values[places]
    found = whole(np.unique(values).tolist())
    if values.shape[1] > 1 or len(found) != 2 or not isinstance(found[0], int):
        raise ValueError(
            f"The response {factor.name!r} must have two whole values, such as 0 and 1, but has "
            f"{listed(found)}. Compare it, as in I(x > 0), or write C(x) for several classes."
        )
    return found, (values[:, 0] == found[1]).astype(np.intp)[places]
