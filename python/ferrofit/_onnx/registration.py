"""What skl2onnx asks of a converter: the outputs of each estimator, their shapes, and its nodes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from skl2onnx import get_model_alias, update_registered_converter
from skl2onnx._parse import _apply_zipmap
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
    guess_proto_type,
)
from skl2onnx.common.utils_classifier import get_label_classes

import ferrofit
from ferrofit._base import Classifier
from ferrofit._convert.parts import refusal
from ferrofit._onnx import naive_bayes
from ferrofit._onnx.delegation import delegate
from ferrofit._onnx.graph import LEAST_OPSET, Graph, Tensor
from ferrofit._onnx.inputs import Inputs
from ferrofit._onnx.svc import check_svc, svc_answers

_OWN_LOGITS: dict[type, Callable[[Graph, Inputs, Any], Tensor]] = {
    # skl2onnx has a graph for this one, but it answers a row with a gap with the first class.
    ferrofit.GaussianNB: naive_bayes.gaussian_logits,
    ferrofit.KernelNB: naive_bayes.kernel_logits,
    ferrofit.MixedNB: naive_bayes.mixed_logits,
    ferrofit.WeightedNB: naive_bayes.weighted_logits,
}
_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [True, False],
}


def register() -> None:
    for name in ferrofit.__all__:
        if isinstance(kind := getattr(ferrofit, name), type) and issubclass(kind, Classifier):
            scores = {"raw_scores": [True, False]} if hasattr(kind, "decision_function") else {}
            update_registered_converter(
                kind, f"Ferrofit{name}", _shape, _convert, parser=_parse, options=_OPTIONS | scores
            )


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    """As skl2onnx does for its own classifiers, except that the first input may be text."""
    model._check_fitted()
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


def _wants_scores(holder: Any, model: Any) -> bool:
    is_asked = holder.get_options(model).get("raw_scores", False)
    return bool(is_asked or not hasattr(model, "predict_proba"))


def _shape(operator: Any) -> None:
    scope, model = operator.scope_inst, operator.raw_operator
    rows, width = operator.inputs[0].get_first_dimension(), len(model.classes_)
    if getattr(model, "decision_function_shape", None) == "ovo" and _wants_scores(scope, model):
        width = max(2, math.comb(width, 2))
    operator.outputs[0].set_type(_label_type(scope, model)([rows]))
    operator.outputs[1].type.shape = [rows, width]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, graph = operator.raw_operator, Graph(scope, container)
    if container.target_opset < LEAST_OPSET:
        raise refusal(model, f"its graph needs a target_opset of at least {LEAST_OPSET}.")
    if isinstance(model, ferrofit.SVC):
        check_svc(model)
    inputs = Inputs(graph, model, list(operator.inputs))
    wants_scores = _wants_scores(container, model)
    if type(model) in _OWN_LOGITS:
        logits = _OWN_LOGITS[type(model)](graph, inputs, model)
        numbers = graph.op("ArgMax", logits, axis=1, keepdims=0)
        answers = graph.op("Softmax", logits, axis=1)
    elif isinstance(model, ferrofit.SVC):
        numbers, answers = svc_answers(graph, inputs, model, wants_scores=wants_scores)
    else:
        is_double = not all(isinstance(own.type, FloatTensorType) for own in operator.inputs)
        numbers, answers = delegate(
            graph, inputs, model, is_double=is_double, wants_scores=wants_scores
        )
    labels, outputs = _labels(scope, model), operator.output_full_names
    graph.op("Gather", labels, numbers, output=outputs[0])
    graph.op("Cast", answers, to=guess_proto_type(operator.outputs[1].type), output=outputs[1])
    for output in outputs[2:]:
        graph.op("Identity", labels, output=output)
