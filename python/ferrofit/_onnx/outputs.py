"""A graph's outputs: their types and shapes, and the nodes that fill them."""

import math
from typing import Any

import numpy as np
from skl2onnx import get_model_alias
from skl2onnx._parse import _apply_zipmap
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
    guess_proto_type,
)
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.utils.validation import check_is_fitted

from ferrofit._convert.parts import refusal
from ferrofit._onnx.graph import Graph, Tensor


def declare(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    """As skl2onnx does for its own classifiers, except that the first input may be text."""
    check_is_fitted(model)
    options = scope.get_options(model, {"zipmap": True, "output_class_labels": False})
    has_zipmap = options["zipmap"] and hasattr(model, "predict_proba")
    has_doubles = any(isinstance(variable.type, DoubleTensorType) for variable in inputs)
    # A ZipMap takes float32 alone.
    kind = DoubleTensorType if has_doubles and not has_zipmap else FloatTensorType
    label_kind = _label_type(scope, model)
    operator = scope.declare_local_operator(get_model_alias(type(model)), model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("label", label_kind()))
    operator.outputs.append(scope.declare_local_variable("probabilities", kind()))
    if options["output_class_labels"]:
        if has_zipmap:
            raise refusal(model, "the option output_class_labels needs the option zipmap=False.")
        labels = label_kind([len(model.classes_)])
        operator.outputs.append(scope.declare_local_variable("class_labels", labels))
    if has_zipmap:
        return list(_apply_zipmap(options["zipmap"], scope, model, kind(), operator.outputs))
    return list(operator.outputs)


def set_shapes(operator: Any) -> None:
    scope, model = operator.scope_inst, operator.raw_operator
    rows, width = operator.inputs[0].get_first_dimension(), len(model.classes_)
    if getattr(model, "decision_function_shape", None) == "ovo" and gives_scores(scope, model):
        width = max(2, math.comb(width, 2))
    operator.outputs[0].set_type(_label_type(scope, model)([rows]))
    operator.outputs[1].type.shape = [rows, width]


def declare_outliers(
    scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None
) -> list[Any]:
    """As skl2onnx does for its own outlier detectors."""
    check_is_fitted(model)
    has_doubles = any(isinstance(variable.type, DoubleTensorType) for variable in inputs)
    kind = DoubleTensorType if has_doubles else FloatTensorType
    operator = scope.declare_local_operator(get_model_alias(type(model)), model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("label", Int64TensorType()))
    operator.outputs.append(scope.declare_local_variable("scores", kind()))
    return list(operator.outputs)


def set_outlier_shapes(operator: Any) -> None:
    for output in operator.outputs:
        output.type.shape = [operator.inputs[0].get_first_dimension(), 1]


def fill_outliers(graph: Graph, operator: Any, decisions: Tensor) -> None:
    """The label is 1 inside, -1 outside, and 0 where the decision is NaN."""
    labels = graph.op("Where", graph.op("Greater", decisions, 0.0), 1, -1)
    label = operator.output_full_names[0]
    graph.op("Where", graph.op("IsNaN", decisions), 0, labels, output=label)
    fill_answers(graph, operator, decisions)


def gives_scores(holder: Any, model: Any) -> bool:
    is_asked = holder.get_options(model).get("raw_scores", False)
    return bool(is_asked or not hasattr(model, "predict_proba"))


def fill(graph: Graph, operator: Any, numbers: Tensor, answers: Tensor) -> None:
    """From the number of each row's class. A row whose `answers` are NaN gets no class's label."""
    labels, outputs = _labels(graph.scope, operator.raw_operator), operator.output_full_names
    is_rejected = graph.op("IsNaN", graph.reduce("Sum", answers, [1]))
    numbers = graph.op("Where", is_rejected, len(labels), numbers)
    graph.op("Gather", np.append(labels, _no_label(labels)), numbers, output=outputs[0])
    fill_answers(graph, operator, answers)
    for output in outputs[2:]:
        graph.op("Identity", labels, output=output)


def fill_answers(graph: Graph, operator: Any, answers: Tensor) -> None:
    output = operator.outputs[1]
    graph.op("Cast", answers, to=guess_proto_type(output.type), output=output.full_name)


def _no_label(labels: Any) -> Any:
    spare, step = ("", "?") if labels.dtype == object else (-(2**63), 1)
    while spare in labels.tolist():
        spare += step  # type: ignore[operator]
    return spare


def _labels(scope: Any, model: Any) -> Any:
    labels = np.asarray(get_label_classes(scope, model))
    if all(isinstance(label, str) for label in labels):
        return labels.astype(object)
    if labels.dtype.kind not in "biuf" or labels.astype(np.int64).tolist() != labels.tolist():
        raise refusal(
            model,
            f"a graph's labels are text or 64-bit integers, and these are {labels.dtype}. Convert "
            "them before fitting, or pass the option nocl=True to get class numbers.",
        )
    return labels.astype(np.int64)


def _label_type(scope: Any, model: Any) -> Any:
    return StringTensorType if _labels(scope, model).dtype == object else Int64TensorType
