"""The evidence of a `WeightedNB`'s pairs of columns."""

import numpy as np

from ferrofit._naive_bayes.readings import Tables
from ferrofit._onnx.graph import DOUBLE, INT64, Graph, Tensor


def pair_evidence(graph: Graph, places: Tensor, tables: Tables) -> Tensor:
    """Read each pair's table between its four nearest cells, as (rows, pairs, classes).

    `places` are shaped (rows, readings, 1), and are negative where a cell has no part in pairs.
    """
    shapes = np.array([grid.shape for grid in tables.grids(tables.pair_shares)])
    sizes, table = shapes.prod(axis=1), graph.op("Identity", tables.pair_evidence)
    sides, is_known = [], []
    for columns, bins in zip(tables.pairs.T, shapes.T[:, :, None], strict=True):
        own = graph.op("Gather", places, columns, axis=1)
        is_known.append(graph.op("GreaterOrEqual", own, 0.0))
        # The row of an infinite cell gets no answer, but must still find a cell of the table.
        own = graph.op("Min", graph.op("Where", is_known[-1], own, 0.0), bins - 1.0)
        below = graph.op("Cast", own, to=INT64)
        above = graph.op("Min", graph.op("Add", below, 1), bins - 1)
        sides.append((below, above, graph.op("Sub", own, graph.op("Cast", below, to=DOUBLE))))
    (*lines, down), (*ends, across) = sides

    def blend(low: Tensor, high: Tensor, fraction: Tensor) -> Tensor:
        return graph.op("Add", low, graph.op("Mul", graph.op("Sub", high, low), fraction))

    def along(line: Tensor) -> Tensor:
        start = graph.op(
            "Add", graph.op("Mul", line, shapes[:, 1:]), (sizes.cumsum() - sizes)[:, None]
        )
        cells = (graph.op("Squeeze", graph.op("Add", start, end), [2]) for end in ends)
        low, high = (graph.op("Gather", table, own) for own in cells)
        return blend(low, high, across)

    low, high = map(along, lines)
    return graph.op("Where", graph.op("And", *is_known), blend(low, high, down), 0.0)
