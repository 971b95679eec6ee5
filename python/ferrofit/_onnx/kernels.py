"""Kernel density estimates as exact sums over the training values."""

import math
from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ferrofit._onnx.graph import Graph, Tensor
from ferrofit._validation import Floats

#: Where each kernel ends, in bandwidths, and its height at the centre.
_REACH_AND_HEIGHT = {
    "gaussian": (math.inf, 1 / math.sqrt(2 * math.pi)),
    "epanechnikov": (math.sqrt(5), 0.75 / math.sqrt(5)),
    "triangular": (math.sqrt(6), 1 / math.sqrt(6)),
    "uniform": (math.sqrt(3), 0.5 / math.sqrt(3)),
}
#: A bandwidth over this many times the width of the bounds gives a flat density.
_FLAT_WIDTHS = 3


class _Density(NamedTuple):
    """One class's estimate for one column."""

    column: int
    values: Floats
    weights: Floats | None
    bandwidth: float
    #: Rows of (base, sign, anchor), each of which maps x to base + sign · (x - anchor).
    mirrors: Floats


def kernel_logs(graph: Graph, cells: Tensor, model: Any) -> Tensor:
    """A `KernelNB`'s log densities, shaped (rows, columns, classes). Those of gaps mean nothing."""
    bandwidths, (low, high) = np.asarray(model.bandwidth_, dtype=np.float64).T, model._bounds.T
    bounds = [_scaled(*own) for own in zip(model._bounds, model._log_scales, strict=True)]
    widths = np.broadcast_to(np.diff(bounds), bandwidths.shape)
    scaled_cells, log_slopes = _scale_cells(graph, cells, model._log_scales)
    is_empty = model._places[..., 1].T == 0
    is_flat = (bandwidths > _FLAT_WIDTHS * widths) & ~is_empty
    # Densities of like size are summed together, which keeps both the nodes and the padding few.
    groups: dict[Any, dict[int, _Density]] = defaultdict(dict)
    for slot in np.flatnonzero(~(is_empty | is_flat)).tolist():
        own = _density(model, *divmod(slot, bandwidths.shape[1]))
        size = round(4 * math.log2(len(own.values)))
        groups[size, len(own.mirrors), own.weights is None][slot] = own

    # The densities that need no sum read the leading zero, and then get their constant.
    first = graph.op("Gather", cells, [0], axis=1)
    blocks = [graph.op("Expand", 0.0, graph.op("Shape", first))]
    sources, count = np.zeros(bandwidths.size, dtype=np.int64), 1
    for group in groups.values():
        densities = list(group.values())
        points = graph.op("Gather", scaled_cells, [own.column for own in densities], axis=1)
        blocks.append(graph.for_each_row(points, partial(_log_sums, densities, model._kernel)))
        sources[list(group)], count = count + np.arange(len(group)), count + len(group)
    joined = graph.op("Concat", *blocks, axis=1)
    logs = graph.op("Gather", joined, sources.reshape(bandwidths.shape), axis=1)
    logs = graph.op("Add", logs, np.where(is_flat, -np.log(widths), 0.0))
    if log_slopes is not None:
        logs = graph.op("Add", logs, graph.op("Unsqueeze", log_slopes, [2]))

    points = graph.op("Unsqueeze", cells, [2])
    is_below = graph.op("Less", points, np.where(is_empty, -np.inf, low[:, None]))
    is_above = graph.op("Greater", points, np.where(is_empty, np.inf, high[:, None]))
    # A distance whose square overflows leaves NaN.
    is_zero = graph.op("Or", graph.op("Or", is_below, is_above), graph.op("IsNaN", logs))
    logs = graph.op("Where", is_zero, -np.inf, logs)
    return graph.op("Max", logs, math.log(model._min_density)) if model._min_density else logs


def _scaled(values: Floats, log_scale: Floats) -> Floats:
    """The values on a column's logarithmic scale. A width of zero is no scale."""
    centre, width = log_scale
    if not width:
        return values
    offsets = values - centre
    logs = np.log(np.abs(offsets) + np.hypot(offsets, width)) - np.log(width)
    return np.asarray(np.copysign(width * logs, offsets))


def _scale_cells(graph: Graph, cells: Tensor, log_scales: Floats) -> tuple[Tensor, Tensor | None]:
    """The cells as `_scaled` places them, and the log of its slope if any column has a scale."""
    centres, widths = log_scales.T
    has_scale = widths > 0
    if not has_scale.any():
        return cells, None
    widths = np.where(has_scale, widths, 1.0)
    offsets = graph.op("Sub", cells, centres)
    distances = graph.op("Abs", offsets)
    # Measured in the larger of the two, neither square can overflow.
    units = graph.op("Max", distances, widths)
    far, near = graph.op("Div", distances, units), graph.op("Div", widths, units)
    roots = graph.op(
        "Sqrt", graph.op("Add", graph.op("Mul", far, far), graph.op("Mul", near, near))
    )
    log_units = graph.op("Sub", graph.op("Log", units), np.log(widths))
    logs = graph.op("Add", graph.op("Log", graph.op("Add", far, roots)), log_units)
    scaled = graph.op(
        "Mul", logs, graph.op("Where", graph.op("Less", offsets, 0.0), -widths, widths)
    )
    log_slopes = graph.op("Sub", 0.0, graph.op("Add", graph.op("Log", roots), log_units))
    return graph.op("Where", has_scale, scaled, cells), graph.op(
        "Where", has_scale, log_slopes, 0.0
    )


def _density(model: Any, column: int, number: int) -> _Density:
    start, length, is_weighted = model._places[number, column].tolist()
    values = model._values[start : start + length]
    weights = model._values[start + length : start + 2 * length] if is_weighted else None
    distinct, places = np.unique(values, return_inverse=True)
    if is_weighted or 2 * len(distinct) < length:
        values, weights = distinct, np.bincount(places, weights).astype(np.float64)
    bandwidth, log_scale = float(model.bandwidth_[number][column]), model._log_scales[column]
    values, (low, high) = _scaled(values, log_scale), _scaled(model._bounds[column], log_scale)
    # Ten bandwidths beyond the farthest true value, a Gaussian no longer changes the sum.
    reach = min(_REACH_AND_HEIGHT[model._kernel][0] * bandwidth, high - low + 10 * bandwidth)
    return _Density(column, values, weights, bandwidth, _mirrors(low, high, reach))


def _mirrors(low: float, high: float, reach: float) -> Floats:
    """The identity, and each reflection in the bounds that can bring a point within `reach`."""
    mirrors, width = [(0.0, 1.0, 0.0)], high - low
    for near, far, outward in ((low, high, -1), (high, low, 1)):
        if math.isfinite(near):
            mirrors.append((near, -1.0, near))
        for copy in range(1, 1 + int(reach / width)) if math.isfinite(width) else ():
            base = near + outward * copy * width
            mirrors.append((base, 1.0, far) if copy % 2 else (base, -1.0, near))
    return np.array(mirrors)


def _padded(rows: list[Any], filler: float) -> Floats:
    table = np.full((len(rows), 1, max(map(len, rows))), filler)
    for out, row in zip(table, rows, strict=True):
        out[0, : len(row)] = row
    return table


def _log_sums(densities: list[_Density], kernel: str, graph: Graph, points: Tensor) -> Tensor:
    """The log of each density at its point. Terms are shaped (densities, mirrors, values)."""
    reach, height = _REACH_AND_HEIGHT[kernel]
    bandwidths = np.array([own.bandwidth for own in densities]).reshape(-1, 1, 1)
    images = graph.op("Unsqueeze", points, [1, 2])
    if len(densities[0].mirrors) > 1:
        base, sign, anchor = np.split(np.array([own.mirrors for own in densities]), 3, axis=2)
        images = graph.op("Add", graph.op("Mul", graph.op("Sub", images, anchor), sign), base)
    offsets = graph.op("Sub", images, _padded([own.values for own in densities], np.inf))

    if kernel == "gaussian":
        distances = graph.op("Mul", offsets, math.sqrt(0.5) / bandwidths)
        squares = graph.op("Mul", distances, distances)
        # Terms are relative to the nearest value's, so that a far tail cannot underflow.
        nearest = graph.reduce("Min", squares, [1, 2], keep=True)
        terms = graph.op("Exp", graph.op("Sub", nearest, squares))
    else:
        terms = _compact_terms(graph, kernel, graph.op("Abs", offsets), reach * bandwidths)
    if densities[0].weights is not None:
        terms = graph.op("Mul", terms, _padded([own.weights for own in densities], 0.0))
    totals = [len(own.values) if own.weights is None else own.weights.sum() for own in densities]
    means = graph.op("Div", graph.reduce("Sum", terms, [1, 2]), np.array(totals, dtype=np.float64))
    logs = graph.op("Add", graph.op("Log", means), np.log(height / bandwidths.ravel()))
    if kernel == "gaussian":
        return graph.op("Sub", logs, graph.op("Squeeze", nearest, [1, 2]))
    return logs


def _compact_terms(graph: Graph, kernel: str, distances: Tensor, reaches: Floats) -> Tensor:
    heights: Any = 1.0
    if kernel != "uniform":
        shares = graph.op("Div", distances, reaches)
        drops = shares if kernel == "triangular" else graph.op("Mul", shares, shares)
        heights = graph.op("Sub", 1.0, drops)
    return graph.op("Where", graph.op("Less", distances, reaches), heights, 0.0)
