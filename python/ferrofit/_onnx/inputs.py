"""Reads a model's columns from a graph's inputs: one matrix, or a tensor for each column."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from skl2onnx.common import data_types
from sklearn.utils import get_tags

from ferrofit._columns import column_labels
from ferrofit._convert.parts import refusal
from ferrofit._input.special import words_of
from ferrofit._input.text import _GAP_MARKS, GAP_WORDS, PLAIN
from ferrofit._onnx.graph import DOUBLE, INT64, Graph, Tensor, last_at_most

_FLOATS = (data_types.FloatTensorType, data_types.DoubleTensorType)
_LABEL_ENCODER = {"op_domain": "ai.onnx.ml", "op_version": 2}


def _cases(words: Iterable[str]) -> set[str]:
    """A graph has no cheap way to fold case, so it is given the usual spellings."""
    return {spell(word) for word in words for spell in (str, str.lower, str.upper, str.title)}


_GAPS_AMONG_NUMBERS = sorted(_cases(_GAP_MARKS) | GAP_WORDS | {"NaT"})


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
        self.are_single = all(type(own.type) is data_types.FloatTensorType for own in variables)
        self._rejections: list[Tensor] = []

    def reject(self, is_bad: Tensor) -> None:
        """Give no answer for a row with any of these cells, which the model would refuse."""
        counts = self._graph.op("Cast", is_bad, to=DOUBLE)
        self._rejections.append(self._graph.reduce("Sum", counts, [1], keep=True))

    def rejected(self) -> Tensor:
        """Whether each row is rejected, as one column."""
        total: Any = np.zeros(1)
        for counts in self._rejections:
            total = self._graph.op("Add", total, counts)
        return self._graph.op("Greater", total, 0.0)

    def all_numbers(self) -> Tensor:
        return self.numbers(list(range(len(self._labels))))

    def numbers(self, positions: list[int]) -> Tensor:
        """Some columns as doubles, shaped (rows, columns)."""
        graph = self._graph
        runs: list[tuple[Any, list[int], dict[str, float]]] = []
        for position in positions:
            self._check_spelling(position)
            (variable, place), words = self._places[position], special_words(self._model, position)
            if not runs or runs[-1][0] is not variable or runs[-1][2] != words:
                runs.append((variable, [], words))
            runs[-1][1].append(place)
        blocks = [self._doubles(*run) for run in runs]
        cells = blocks[0] if len(blocks) == 1 else graph.op("Concat", *blocks, axis=1)
        sizes = graph.op("Abs", cells)
        if get_tags(self._model).input_tags.allow_nan:
            self.reject(graph.op("Equal", sizes, np.inf))
        else:
            self.reject(graph.op("Not", graph.op("Less", sizes, np.inf)))
        return cells

    def codes(self, position: int, categories: list[Any]) -> Tensor:
        """Each cell's place among `categories`, as a column. Next come unknown ones, then gaps."""
        graph, (variable, place) = self._graph, self._places[position]
        kind, unknown, gap = type(variable.type), len(categories), len(categories) + 1
        is_text = kind is data_types.StringTensorType
        # An object column of booleans and gaps reaches the graph as "True", "False" and "None".
        if is_text and all(isinstance(own, str | bool) for own in categories):
            are_truths = bool(categories) and all(isinstance(own, bool) for own in categories)
            codes = dict.fromkeys(_GAPS_AMONG_NUMBERS if are_truths else sorted(GAP_WORDS), gap)
            for code, own in enumerate(categories):
                codes |= dict.fromkeys(
                    sorted(_cases([str(own)])) if are_truths else [str(own)], code
                )
            return self._look_up(self._take(variable, [place]), "strings", codes, unknown)
        self._check_numbers(position, categories, kind)
        are_whole = all(isinstance(own, Integral) for own in categories)
        if categories and are_whole and not (is_text or kind in _FLOATS):
            cells = graph.op("Cast", self._take(variable, [place]), to=INT64)
            return self._look_up(
                cells, "int64s", {int(c): n for n, c in enumerate(categories)}, unknown
            )
        # onnxruntime's lookup holds its keys as float32, so doubles are searched for.
        cells, knots = (
            self._doubles(variable, [place], {}),
            np.array(categories or [np.nan], dtype=np.float64),
        )
        self.reject(graph.op("Equal", graph.op("Abs", cells), np.inf))
        found = last_at_most(graph, cells, knots, np.array([0]), np.array([len(knots) - 1]))
        is_known = graph.op("Equal", graph.op("Gather", knots, found), cells)
        others = graph.op("Where", graph.op("IsNaN", cells), gap, unknown)
        return graph.op("Where", is_known, found, others)

    def _doubles(self, variable: Any, places: list[int], words: dict[str, float]) -> Tensor:
        graph, cells = self._graph, self._take(variable, places)
        if not isinstance(variable.type, data_types.StringTensorType):
            return graph.op("Cast", cells, to=DOUBLE)
        known = dict.fromkeys(_GAPS_AMONG_NUMBERS, np.nan) | words
        found = self._look_up(cells, "strings", {word: n for n, word in enumerate(known)}, -1)
        is_number = graph.op("Less", found, 0)
        digits = graph.op("Where", is_number, cells, np.array(["0"], dtype=object))
        others = graph.op("Gather", list(known.values()), found)
        return graph.op("Where", is_number, graph.op("Cast", digits, to=DOUBLE), others)

    def _take(self, variable: Any, places: list[int]) -> Tensor:
        cells = str(variable.full_name)
        if len(variable.type.shape) == 1:
            return self._graph.op("Unsqueeze", cells, [1])
        if places == list(range(_width(variable) or len(self._labels))):
            return cells
        return self._graph.op("Gather", cells, places, axis=1)

    def _look_up(self, cells: Tensor, kind: str, codes: dict[Any, int], default: int) -> Tensor:
        table = {f"keys_{kind}": list(codes), "values_int64s": list(codes.values())}
        attributes: dict[str, Any] = _LABEL_ENCODER | table | {"default_int64": default}
        return self._graph.op("LabelEncoder", cells, **attributes)

    def _check_spelling(self, position: int) -> None:
        """A graph cannot read "8.9%" or a date.

        Bare numbers may be text only in a matrix of text, or beside special values that are words.
        """
        variable, model = self._places[position][0], self._model
        spelling = model._spelling(position) if hasattr(model, "_spelling") else PLAIN
        if isinstance(variable.type, data_types.StringTensorType):
            is_fit = spelling == PLAIN and _width(variable) != 1
            is_fit |= bool(special_words(model, position))
        else:
            is_fit = (
                spelling.kind != "time" or type(variable.type) is not data_types.FloatTensorType
            )
        if not is_fit:
            units = {"time": "seconds since 1970", "duration": "seconds"}
            raise refusal(
                model,
                f"column {self._labels[position]!r} holds {spelling.kind}s, which a graph cannot "
                f"read from a {type(variable.type).__name__}. Declare it as a DoubleTensorType, "
                f"and give it {units.get(spelling.kind, 'the bare numbers')}, with NaN for a gap.",
            )

    def _check_numbers(self, position: int, categories: list[Any], kind: type) -> None:
        """Refuse a category that this input could never equal, and that would count as unknown."""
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


def special_words(model: Any, position: int) -> dict[str, float]:
    return words_of(model._codes(position)) if hasattr(model, "_codes") else {}


def _width(variable: Any) -> int | None:
    shape = variable.type.shape
    return 1 if len(shape) == 1 else shape[1] or None if shape else None
