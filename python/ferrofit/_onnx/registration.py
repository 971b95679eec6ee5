"""Tells skl2onnx how to convert each estimator, and the wrappers that it gets wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np
from skl2onnx import get_model_alias, update_registered_converter
from skl2onnx._parse import _parse_sklearn_classifier
from skl2onnx.common._registration import get_converter, get_shape_calculator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier

import ferrofit
from ferrofit._base import Classifier
from ferrofit._convert.nesting import estimators_in
from ferrofit._convert.parts import refusal
from ferrofit._onnx import ensembles, linear, naive_bayes, outputs, weighted, wrappers
from ferrofit._onnx.graph import OPSET, Graph, Tensor
from ferrofit._onnx.inputs import Inputs
from ferrofit._onnx.svc import check_svc, one_class_decisions, svc_answers
from ferrofit._svm.classifier import KernelClassifier

_LOGITS: dict[type, Callable[[Graph, Inputs, Any], Tensor]] = {
    ferrofit.GaussianNB: naive_bayes.gaussian_logits,
    ferrofit.KernelNB: naive_bayes.kernel_logits,
    ferrofit.MixedNB: naive_bayes.mixed_logits,
    ferrofit.WeightedNB: weighted.weighted_logits,
    ferrofit.MultinomialNB: linear.multinomial_logits,
    ferrofit.ComplementNB: linear.multinomial_logits,
    ferrofit.BernoulliNB: linear.bernoulli_logits,
    ferrofit.CategoricalNB: linear.categorical_logits,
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
            _register(kind, _convert, _OPTIONS | scores)
    update_registered_converter(
        ferrofit.OneClassSVM,
        "FerrofitOneClassSVM",
        outputs.set_outlier_shapes,
        _convert_one_class,
        parser=outputs.declare_outliers,
    )
    _register(FixedThresholdClassifier, wrappers.convert_threshold, _OPTIONS)
    _take_over(TunedThresholdClassifierCV, wrappers.convert_threshold)
    _take_over(OneVsRestClassifier, wrappers.convert_one_vs_rest)
    _take_over(ferrofit.OneVsRestClassifier, wrappers.convert_one_vs_rest, OneVsRestClassifier)
    for wrapper, convert in ensembles.CONVERTERS.items():
        _take_over(wrapper, convert)


def _register(kind: type, convert: Callable[[Graph, Any], None], options: Any) -> None:
    update_registered_converter(
        kind,
        f"Ferrofit{kind.__name__}",
        outputs.set_shapes,
        lambda scope, operator, container: convert(_graph(scope, operator, container), operator),
        parser=outputs.declare,
        options=options,
    )


def _take_over(kind: type, convert: Callable[[Graph, Any], None], like: type | None = None) -> None:
    """Convert a wrapper that holds one of our models, and leave any other to skl2onnx."""
    alias, their_alias = get_model_alias(kind), get_model_alias(like or kind)
    their_converter, their_shapes = get_converter(their_alias), get_shape_calculator(their_alias)

    def is_ours(model: Any) -> bool:
        return bool(estimators_in(model, (Classifier,)))

    def has_our_outputs(model: Any) -> bool:
        return is_ours(model) and not getattr(model, "multilabel_", False)

    def parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
        declare = outputs.declare if has_our_outputs(model) else _parse_sklearn_classifier
        return declare(scope, model, inputs, custom_parsers)

    def set_shapes(operator: Any) -> None:
        (outputs.set_shapes if has_our_outputs(operator.raw_operator) else their_shapes)(operator)

    def convert_any(scope: Any, operator: Any, container: Any) -> None:
        if is_ours(operator.raw_operator):
            convert(_graph(scope, operator, container), operator)
        else:
            their_converter._fct(scope, operator, container)

    options = their_converter.get_allowed_options()
    update_registered_converter(kind, alias, set_shapes, convert_any, parser=parse, options=options)


def _graph(scope: Any, operator: Any, container: Any) -> Graph:
    if container.target_opset < OPSET:
        raise refusal(operator.raw_operator, f"its graph needs a target_opset of at least {OPSET}.")
    # skl2onnx passes the outputs through these two, and would ask for their newest versions.
    # It fills its table of versions at the first question.
    container._get_op_version("", "Cast")
    container._op_versions |= {("", "Identity"): [OPSET], ("", "Cast"): [OPSET]}
    return Graph(scope, container)


def _convert(graph: Graph, operator: Any) -> None:
    model = operator.raw_operator
    if isinstance(model, KernelClassifier):
        check_svc(model)
    inputs = Inputs(graph, model, list(operator.inputs))
    wants_scores = outputs.gives_scores(graph.container, model)
    if isinstance(model, KernelClassifier):
        numbers, answers = svc_answers(graph, inputs, model, wants_scores=wants_scores)
    else:
        if type(model) in _LOGITS:
            scores = _LOGITS[type(model)](graph, inputs, model)
        else:
            scores = linear.linear_scores(graph, inputs, model, wants_scores=wants_scores)
        numbers = graph.op("ArgMax", scores, axis=1, keepdims=0)
        answers = scores if wants_scores else graph.op("Softmax", scores, axis=1)
    outputs.fill(graph, operator, numbers, graph.op("Where", inputs.rejected(), np.nan, answers))


def _convert_one_class(scope: Any, operator: Any, container: Any) -> None:
    graph, model = _graph(scope, operator, container), operator.raw_operator
    check_svc(model)
    inputs = Inputs(graph, model, list(operator.inputs))
    decisions = one_class_decisions(graph, inputs, model)
    outputs.fill_outliers(graph, operator, graph.op("Where", inputs.rejected(), np.nan, decisions))
