"""Steps that `export` converts itself, since skl2onnx's graphs for them are narrow."""

import copy
from typing import Any

import numpy as np
from skl2onnx.common.data_types import StringTensorType, guess_numpy_type, guess_proto_type
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from ferrofit._convert.nesting import estimators_in, with_replacements
from ferrofit._convert.parts import refusal
from ferrofit._input.categories import as_text, is_gap
from ferrofit._onnx.graph import Graph


class Joined(BaseEstimator):
    """Makes one matrix of a frame's columns, which is all that most steps take."""


def with_gaps_as_text(model: Any) -> Any:
    """To a `OneHotEncoder`, a gap among text is a category, which a graph knows as ""."""
    twins: dict[int, Any] = {}
    for encoder in estimators_in(model, (OneHotEncoder,)):
        columns = [own.copy() for own in getattr(encoder, "categories_", [])]
        for own in columns:
            if own.dtype == object and is_gap(own[-1]) and "" not in own.tolist():
                own[-1] = ""
                twins.setdefault(id(encoder), copy.copy(encoder)).categories_ = columns
    return with_replacements(model, twins) if twins else model


def _parse_joined(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator("SklearnConcat")
    operator.inputs = inputs
    kind = type(inputs[0].type)([None, len(inputs)])
    operator.outputs.append(scope.declare_local_variable("joined", kind))
    return operator.outputs


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx's takes neither doubles, nor text whose gaps are NaN."""
    model, graph, kind = operator.raw_operator, Graph(scope, container), operator.inputs[0].type
    cells = graph.op("Concat", *map(str, operator.input_full_names), axis=1)
    marker, is_marked = model.missing_values, not is_gap(model.missing_values)
    if isinstance(kind, StringTensorType):
        fills = np.array([as_text(own) for own in model.statistics_], dtype=object)
        table: Any = {"keys_strings": [as_text(marker) if is_marked else ""], "values_int64s": [1]}
        flags = graph.op(
            "LabelEncoder", cells, op_domain="ai.onnx.ml", op_version=2, default_int64=0, **table
        )
        gaps = graph.op("Equal", flags, 1)
    else:
        fills = model.statistics_.astype(precision := guess_numpy_type(kind))
        gaps = (
            graph.op("Equal", cells, precision(marker)) if is_marked else graph.op("IsNaN", cells)
        )
    kept = np.flatnonzero([not is_gap(own) for own in model.statistics_])
    parts = [graph.op("Gather", graph.op("Where", gaps, fills, cells), kept, axis=1)]
    if model.add_indicator and len(flagged := model.indicator_.features_):
        if isinstance(kind, StringTensorType):
            raise refusal(model, "it adds flags to text. Use a MissingIndicator beside it.")
        flags = graph.op("Cast", gaps, to=guess_proto_type(kind))
        parts.append(graph.op("Gather", flags, flagged, axis=1))
    graph.op("Concat", *parts, axis=1, output=operator.outputs[0].full_name)


def _shape_imputed(operator: Any) -> None:
    width = len(operator.raw_operator.get_feature_names_out())
    operator.outputs[0].type = type(operator.inputs[0].type)([None, width])


#: As keywords of `convert_sklearn`, so that they change no conversion but ours.
OWN_STEPS = {
    "custom_parsers": {Joined: _parse_joined},
    "custom_conversion_functions": {SimpleImputer: _convert_imputer},
    "custom_shape_calculators": {SimpleImputer: _shape_imputed},
}
