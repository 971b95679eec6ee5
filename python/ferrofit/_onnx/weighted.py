"""The logits of a `WeightedNB`: a table for each reading of a column, and for each pair."""

from typing import Any

import numpy as np

from ferrofit._naive_bayes.readings import FARTHEST, PARTS, STEPS, Apart, Tables
from ferrofit._onnx.graph import DOUBLE, INT64, Graph, Tensor, last_at_most
from ferrofit._onnx.inputs import Inputs
from ferrofit._onnx.naive_bayes import categorical_columns
from ferrofit._onnx.pairs import pair_evidence
from ferrofit._validation import Floats


def weighted_logits(graph: Graph, inputs: Inputs, model: Any) -> Tensor:
    logits, forecast = _logits(graph, inputs, model), model._beyond()
    if forecast is None:
        return logits
    switches = [(own, [True]) for own in forecast.switches]
    is_beyond = _is_marked(graph, inputs, model._tables(), switches)
    return graph.op("Where", is_beyond, _logits(graph, inputs, forecast.model), logits)


def _is_marked(
    graph: Graph, inputs: Inputs, tables: Tables, levels: list[tuple[Apart, Any]]
) -> Tensor:
    """Each of the `levels` has a line of marks. A row has the marks of the levels that it is at."""
    total: Any = np.zeros(1)
    for column in sorted({column for (column, _), _ in levels}):
        cells, spans = inputs.numbers([column]), tables.spans_of(column)
        marks = np.zeros((len(spans) + 2, len(levels[0][1])))
        for (own, place), line in levels:
            if own == column:
                marks[place] = line
        places = graph.op("Where", graph.op("IsNaN", cells), len(spans), len(spans) + 1)
        for place, (low, high) in reversed(list(enumerate(spans))):
            places = graph.op("Where", _is_within(graph, cells, low, high), place, places)
        total = graph.op("Add", total, graph.op("Gather", marks, graph.op("Squeeze", places, [1])))
    return graph.op("Greater", total, 0.0)


def _logits(graph: Graph, inputs: Inputs, model: Any) -> Tensor:
    tables, classes = model._tables(), len(model.classes_)
    has_pairs, found = len(tables.pairs) > 0, []
    lengths = np.diff(tables.starts.astype(np.int64))
    table = tables.evidence * np.repeat(tables.weights, lengths)[:, None]
    # The last row is for a cell that has no level.
    table = np.vstack([table, np.zeros(classes)])
    if has_pairs:
        # A level's place among the bins is read with its evidence. A negative one is no place.
        table = np.c_[table, np.r_[np.nan_to_num(tables.places, nan=-1), -1]]

    def look_up(reading: int, count: int, codes: Tensor) -> Tensor:
        """The codes are `count` values from zero, then an unknown one, and then a gap."""
        levels, own = tables.ordered(reading), np.tile(table[-1], (count + 2, 1))
        knots, own[-1] = tables.knots[levels], table[tables.apart(reading).stop]
        if tables.is_categorical[reading]:
            own[knots.astype(np.int64)] = table[levels]
        else:
            own[:count] = np.transpose([np.interp(range(count), knots, x) for x in table[levels].T])
        return graph.op("Gather", own, codes)

    if order := model._positions("kde"):
        found.append(_interpolate(graph, inputs.numbers(order), order, tables, table))
    for position, categories in categorical_columns(model):
        found.append(look_up(position, len(categories), inputs.codes(position, categories)))
        order.append(position)
    for reading in range(model.n_features_in_, len(tables.sources)):
        column, steps = int(tables.sources[reading]), STEPS[PARTS[tables.parts[reading]]]
        count, times = steps[-1][2] // steps[-1][3], inputs.numbers([column])
        has_time = _has_time(graph, times, tables.spans_of(column))
        part = _local_seconds(graph, graph.op("Where", has_time, times, 0.0), *tables.zone(column))
        for factor, plus, modulus, divisor in steps:
            part = graph.op("Add", graph.op("Mul", part, factor), plus)
            part = graph.op("Div", graph.op("Mod", part, modulus), divisor)
        found.append(look_up(reading, count, graph.op("Where", has_time, part, count + 1)))
        order.append(reading)
    evidence = graph.op("Concat", *found, axis=1)
    if tables.silences:
        marks = [(at, np.isin(tables.sources[order], own)) for at, own in tables.silences]
        is_silent = graph.op("Unsqueeze", _is_marked(graph, inputs, tables, marks), [2])
        evidence = graph.op("Where", is_silent, table[-1], evidence)
    if has_pairs:
        places = graph.op("Slice", evidence, [classes], [classes + 1], [2])
        pairs = pair_evidence(graph, graph.op("Gather", places, np.argsort(order), axis=1), tables)
        evidence = graph.op(
            "Concat", graph.op("Slice", evidence, [0], [classes], [2]), pairs, axis=1
        )
    return graph.op("Add", graph.reduce("Sum", evidence, [1]), tables.intercepts)


def _interpolate(
    graph: Graph, cells: Tensor, columns: list[int], tables: Tables, table: Floats
) -> Tensor:
    """Rows of `table`, on straight lines between each column's knots and level beyond them."""
    firsts, ends = np.transpose([(own.start, own.stop) for own in map(tables.ordered, columns)])
    gaps, knots = tables.starts[1:][columns].astype(np.int64) - 1, tables.knots
    lasts = np.maximum(firsts, ends - 1)
    # The level of a cell that is not on the line, or else -1. Without knots there is no line.
    levels = np.where(firsts < ends, -1, len(table) - 1)
    apart = graph.op("Where", graph.op("IsNaN", cells), gaps, levels)
    spans = [tables.spans_of(column) for column in columns]
    for rank in reversed(range(max(map(len, spans)))):
        low, high = np.transpose([own[rank] if rank < len(own) else [np.nan] * 2 for own in spans])
        apart = graph.op("Where", _is_within(graph, cells, low, high), ends + rank, apart)

    widths = np.diff(knots, append=np.nan)
    widths[lasts] = np.inf
    below = last_at_most(graph, cells, knots, firsts, lasts)
    offsets = graph.op("Sub", cells, graph.op("Gather", knots, below))
    shares = graph.op("Div", offsets, graph.op("Gather", widths, below))
    is_on_line = graph.op("Equal", apart, -1)
    shares = graph.op("Where", is_on_line, graph.op("Max", shares, 0.0), 0.0)
    above = graph.op("Min", graph.op("Add", below, 1), lasts)
    rows = graph.op("Identity", table)
    low = graph.op("Gather", rows, graph.op("Where", is_on_line, below, apart))
    rise = graph.op("Sub", graph.op("Gather", rows, above), low)
    return graph.op("Add", low, graph.op("Mul", rise, graph.op("Unsqueeze", shares, [2])))


def _is_within(graph: Graph, cells: Tensor, low: Any, high: Any) -> Tensor:
    return graph.op(
        "And", graph.op("GreaterOrEqual", cells, low), graph.op("LessOrEqual", cells, high)
    )


def _has_time(graph: Graph, times: Tensor, spans: Floats) -> Tensor:
    """Whether each cell is neither a gap nor a special value."""
    lacks = graph.op("IsNaN", times)
    for low, high in spans[np.isfinite(spans).all(axis=1)]:
        lacks = graph.op("Or", lacks, _is_within(graph, times, low, high))
    return graph.op("Not", lacks)


def _local_seconds(graph: Graph, times: Tensor, since: Floats, offsets: Floats) -> Tensor:
    change = last_at_most(graph, times, since, np.array([0]), np.array([len(since) - 1]))
    times = graph.op("Min", graph.op("Max", times, -FARTHEST), FARTHEST)
    # A cast rounds towards zero, and older runtimes have no `Floor` for doubles.
    whole = graph.op("Cast", times, to=INT64)
    is_above = graph.op("Greater", graph.op("Cast", whole, to=DOUBLE), times)
    whole = graph.op("Sub", whole, graph.op("Cast", is_above, to=INT64))
    return graph.op("Add", whole, graph.op("Gather", offsets.astype(np.int64), change))
