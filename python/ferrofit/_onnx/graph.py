"""Writes ONNX nodes as expressions, with NumPy values as their constants."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto, helper, numpy_helper

#: The name of a tensor in the graph.
Tensor: TypeAlias = str

FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64
#: The first opset in which `ReduceSum` and `Unsqueeze` take their axes as an input. Our nodes ask
#: for no more, and mean the same in every later one, which another step of a pipeline may bring.
OPSET = 13


class Graph:
    """Adds to the model that skl2onnx is building."""

    def __init__(self, scope: Any, container: Any) -> None:
        self.scope, self.container = scope, container

    def op(
        self, kind: str, *inputs: Any, output: Tensor | None = None, **attributes: Any
    ) -> Tensor:
        """Add a node. An input that is not the name of a tensor becomes a constant."""
        names = [value if type(value) is str else self._constant(value) for value in inputs]
        output = output or self.scope.get_unique_variable_name(kind.lower())
        self._add_node(kind, names, output, attributes)
        return output

    def reduce(self, kind: str, values: Tensor, axes: list[int], *, keep: bool = False) -> Tensor:
        """The "Sum", "Min" or "Max" along some axes."""
        if kind == "Sum":
            return self.op("ReduceSum", values, axes, keepdims=int(keep))
        # `ReduceMin` and `ReduceMax` have no spelling that is valid both before and from opset 18.
        for axis in reversed(axes):
            places = self.op(f"Arg{kind}", values, axis=axis)
            values = self.op("GatherElements", values, places, axis=axis)
        return values if keep else self.op("Squeeze", values, axes)

    def for_each_row(self, rows: Tensor, body: Callable[["Graph", Tensor], Tensor]) -> Tensor:
        """Map each row of doubles to another, so that a batch needs no more scratch than a row."""
        inner, row = _Body(self.scope, self.container), self.scope.get_unique_variable_name("row")
        ends = [[helper.make_tensor_value_info(n, DOUBLE, [None])] for n in (row, body(inner, row))]
        graph = helper.make_graph(inner.nodes, f"each_{row}", ends[0], ends[1], inner.constants)
        return self.op("Scan", rows, body=graph, num_scan_inputs=1)

    def _constant(self, value: Any) -> Tensor:
        array, name = np.asarray(value), self.scope.get_unique_variable_name("constant")
        self._add_constant(name, array.astype(np.int64) if array.dtype.kind in "iu" else array)
        return str(name)

    def _add_constant(self, name: Tensor, array: Any) -> None:
        # `add_initializer` would stand a node of the newest opset in for each repeated constant.
        self.container.initializers.append(numpy_helper.from_array(array, name))

    def _add_node(self, kind: str, inputs: list[Tensor], output: Tensor, attributes: Any) -> None:
        name = self.scope.get_unique_operator_name(kind)
        attributes = {"op_version": OPSET} | attributes
        self.container.add_node(kind, inputs, output, name=name, **attributes)


class _Body(Graph):
    """The inside of a loop, which is a graph of its own."""

    def __init__(self, scope: Any, container: Any) -> None:
        super().__init__(scope, container)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def _add_constant(self, name: Tensor, array: Any) -> None:
        self.constants.append(numpy_helper.from_array(array, name))

    def _add_node(self, kind: str, inputs: list[Tensor], output: Tensor, attributes: Any) -> None:
        self.container.check_white_black_list(kind)
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))


def last_at_most(graph: Graph, cells: Tensor, knots: Any, firsts: Any, lasts: Any) -> Tensor:
    """Bisect for the last knot that is not above each cell, or else its column's first.

    A column's knots rise from its place in `firsts` to that in `lasts`.
    """
    table, found = graph.op("Identity", knots), firsts
    for power in reversed(range(max(1, int(np.max(lasts - firsts)).bit_length()))):
        trial = graph.op("Min", graph.op("Add", found, 1 << power), lasts)
        is_reached = graph.op("LessOrEqual", graph.op("Gather", table, trial), cells)
        found = graph.op("Where", is_reached, trial, found)
    return str(found)
