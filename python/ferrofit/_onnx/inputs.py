"""Reads a model's columns from a graph's inputs: one matrix, or a tensor for each column."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from skl2onnx.common import data_types

from ferrofit._columns import column_labels
from ferrofit._convert.parts import refusal
from ferrofit._onnx.graph import DOUBLE, INT64, Graph, Tensor, last_at_most

_FLOATS = (data_types.FloatTensorType, data_types.DoubleTensorType)
_LABEL_ENCODER = {"op_domain": "ai.onnx.ml", "op_version": 2}


class Inputs:
    def __init__(self, graph: Graph, model: Any, variables: list[Any]) -> None:
        self._graph, self._model, self._labels = graph, model, column_labels(model)
        named = {variable.raw_name: variable for variable in variables}
        if named.keys() == set(self._labels):
            variables = [named[label] for label in self._labels]
        elif len(named) == len(self._labels) and named.keys() & set(self._labels):
            absent = [label for label in self._labels if label not in named]
            raise refusal(model, f"the graph's inputs lack {absent}. Name them as in the fit.")
        widths = [_width(variable) for variable in variables]
        if widths == [None]:
            widths = [len(self._labels)]
        if None in widths or sum(filter(None, widths)) != len(self._labels):
            raise refusal(
                model,
                f"it was fitted on {len(self._labels)} columns, but the graph's inputs have the "
                f"widths {widths}. Give to_onnx a row like those of the fit.",
            )
        #: The input that holds each column, and the column's place in it.
        self._places = [
            (variable, place)
            for variable, width in zip(variables, widths, strict=True)
            for place in range(width or 0)
        ]

    def numbers(self, positions: list[int], precision: int = DOUBLE) -> Tensor:
        """Some columns, shaped (rows, columns)."""
        runs: list[tuple[Any, list[int]]] = []
        for variable, place in (self._places[position] for position in positions):
            if not runs or runs[-1][0] is not variable:
                runs.append((variable, []))
            runs[-1][1].append(place)
        blocks = [self._graph.op("Cast", self._take(*run), to=precision) for run in runs]
        return blocks[0] if len(blocks) == 1 else self._graph.op("Concat", *blocks, axis=1)

    def codes(self, position: int, categories: list[Any]) -> Tensor:
        """Each cell's place among `categories`, or their number if it has none; as one column."""
        graph, (variable, place) = self._graph, self._places[position]
        cells, kind = self._take(variable, [place]), type(variable.type)
        is_text = kind is data_types.StringTensorType
        # An object column of booleans and gaps reaches the graph as "True", "False" and "None".
        if categories and is_text and all(isinstance(own, str | bool) for own in categories):
            return self._look_up(cells, keys_strings=[str(own) for own in categories])
        self._check_numbers(position, categories, kind)
        if not categories:
            zero = graph.op("ConstantOfShape", graph.op("Shape", cells))
            return graph.op("Cast", zero, to=INT64)
        if not (is_text or kind in _FLOATS) and all(isinstance(c, Integral) for c in categories):
            keys = [int(own) for own in categories]
            return self._look_up(graph.op("Cast", cells, to=INT64), keys_int64s=keys)
        # onnxruntime's lookup holds its keys as float32, so doubles are searched for.
        cells, knots = graph.op("Cast", cells, to=DOUBLE), np.array(categories, dtype=np.float64)
        found = last_at_most(graph, cells, knots, np.array([0]), np.array([len(knots) - 1]))
        is_known = graph.op("Equal", graph.op("Gather", knots, found), cells)
        return graph.op("Where", is_known, found, len(knots))

    def _take(self, variable: Any, places: list[int]) -> Tensor:
        cells = str(variable.full_name)
        if len(variable.type.shape) == 1:
            return self._graph.op("Unsqueeze", cells, [1])
        if places == list(range(_width(variable) or len(self._labels))):
            return cells
        return self._graph.op("Gather", cells, places, axis=1)

    def _look_up(self, cells: Tensor, **keys: list[Any]) -> Tensor:
        [count] = map(len, keys.values())
        codes = {"values_int64s": list(range(count)), "default_int64": count}
        attributes: dict[str, Any] = _LABEL_ENCODER | codes | keys
        return self._graph.op("LabelEncoder", cells, **attributes)

    def _check_numbers(self, position: int, categories: list[Any], kind: type) -> None:
        """Refuse a category that this input could never equal, and that would count as a gap."""
        for category in categories:
            if not isinstance(category, Real):
                cure = "Make the whole column text, and declare it as a StringTensorType"
            elif kind is data_types.FloatTensorType and float(np.float32(category)) != category:
                cure = "Declare the column as a DoubleTensorType or an Int64TensorType"
            elif kind is not data_types.Int64TensorType and float(category) != category:
                cure = "Declare the column as an Int64TensorType"
            else:
                continue
            raise refusal(
                self._model,
                f"column {self._labels[position]!r} has the category {category!r}, which its "
                f"input, a {kind.__name__}, cannot hold beside the others. {cure}.",
            )


def _width(variable: Any) -> int | None:
    shape = variable.type.shape
    return 1 if len(shape) == 1 else shape[1] or None if shape else None
