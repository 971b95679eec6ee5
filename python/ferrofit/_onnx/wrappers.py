"""scikit-learn's classifiers that choose a class from the answers of our models.

skl2onnx's own graphs drop a tuned threshold, and compare one-vs-rest scores as probabilities.
"""

import copy
from typing import Any

import numpy as np
from skl2onnx._parse import _parse_sklearn
from skl2onnx.common.data_types import DoubleTensorType
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import _ConstantPredictor, _threshold_for_binary_predict
from sklearn.pipeline import Pipeline

from ferrofit._base import Classifier
from ferrofit._convert.parts import refusal
from ferrofit._onnx import outputs
from ferrofit._onnx.graph import DOUBLE, INT64, Graph, Tensor


def convert_threshold(graph: Graph, operator: Any) -> None:
    """A `TunedThresholdClassifierCV` or a `FixedThresholdClassifier`."""
    model = operator.raw_operator
    inner = getattr(model, "estimator_", model.estimator)
    has_chances = hasattr(inner, "predict_proba")
    by_scores = model.response_method == "decision_function" or not has_chances
    if hasattr(model, "best_threshold_"):
        threshold, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        threshold, positive = model.threshold, model.pos_label
        threshold = (0.0 if by_scores else 0.5) if threshold == "auto" else threshold
    classes = model.classes_.tolist()
    if len(classes) != 2 or (positive is not None and positive not in classes):
        raise refusal(model, f"it needs two classes, its pos_label among them, but has {classes}.")
    number = 1 if positive is None else classes.index(positive)
    deciding = _answers(graph, operator, inner, wants_scores=by_scores)
    own = graph.op("Gather", deciding, number, axis=1)
    numbers = graph.op(
        "Where", graph.op("GreaterOrEqual", own, float(threshold)), number, 1 - number
    )
    if by_scores and has_chances:
        deciding = _answers(graph, operator, inner, wants_scores=False)
    outputs.fill(graph, operator, numbers, deciding)


def convert_one_vs_rest(graph: Graph, operator: Any) -> None:
    model = operator.raw_operator
    has_chances = all(hasattr(own, "predict_proba") for own in model.estimators_)
    wants_scores = outputs.gives_scores(graph.container, model) or not has_chances
    by_scores = all(hasattr(own, "decision_function") for own in model.estimators_)
    deciding = answers = _positives(graph, operator, wants_scores=by_scores)
    if wants_scores != by_scores:
        answers = _positives(graph, operator, wants_scores=wants_scores)
    threshold = float(_threshold_for_binary_predict(model.estimators_[0]))
    if model.multilabel_:
        flags = graph.op("Greater", deciding, threshold)
        graph.op("Cast", flags, to=INT64, output=operator.outputs[0].full_name)
        outputs.fill_answers(graph, operator, answers)
        return
    if len(model.estimators_) == 1:
        flags = graph.op("Greater", graph.op("Squeeze", deciding, [1]), threshold)
        numbers = graph.op("Cast", flags, to=INT64)
        others = graph.op("Sub", 0.0 if wants_scores else 1.0, answers)
        answers = graph.op("Concat", others, answers, axis=1)
    else:
        numbers = graph.op("ArgMax", deciding, axis=1, keepdims=0)
    if not wants_scores:
        totals = graph.reduce("Sum", answers, [1], keep=True)
        answers = graph.op(
            "Div", answers, graph.op("Where", graph.op("Equal", totals, 0.0), 1.0, totals)
        )
    outputs.fill(graph, operator, numbers, answers)


def _positives(graph: Graph, operator: Any, *, wants_scores: bool) -> Tensor:
    """What each of a one-vs-rest's models says for its class, shaped (rows, models)."""
    models = operator.raw_operator.estimators_
    fitted = [own for own in models if not isinstance(own, _ConstantPredictor)]
    if not fitted:
        raise refusal(operator.raw_operator, "its labels never vary. Fit it on more classes.")
    pairs = [_answers(graph, operator, own, wants_scores=wants_scores) for own in fitted]
    # A label that never varies has no model, and reads a neighbour's answer only for its rows.
    varies = np.array([own in fitted for own in models])
    places = 2 * np.maximum(varies.cumsum() - 1, 0) + 1
    columns = graph.op("Gather", graph.op("Concat", *pairs, axis=1), places, axis=1)
    constants = [float(np.ravel(getattr(own, "y_", 0))[0]) for own in models]
    return graph.op("Where", varies, columns, constants)


def _answers(graph: Graph, operator: Any, inner: Any, *, wants_scores: bool) -> Tensor:
    """The probabilities or the scores of a model or a pipeline of two classes, as doubles."""
    # Options go by an object's identity, and one model may be asked for both.
    last = inner = copy.deepcopy(inner.estimator if isinstance(inner, FrozenEstimator) else inner)
    while isinstance(last, Pipeline):
        last = last[-1]
    is_ours, options = isinstance(last, Classifier), {"zipmap": False}
    if wants_scores and not (is_ours and hasattr(last, "decision_function")):
        raise refusal(
            operator.raw_operator,
            f"it needs the decision_function of a {type(last).__name__}, which has no graph. Wrap "
            "one of ferrofit's linear models or support vector machines, or a pipeline of one.",
        )
    for holder in (graph.scope, graph.container):
        holder.add_options(id(last), options | ({"raw_scores": True} if wants_scores else {}))
    answers = _parse_sklearn(graph.scope, inner, list(operator.inputs))[1]
    if is_ours:
        answers.set_type(DoubleTensorType())
    return graph.op("Cast", str(answers.full_name), to=DOUBLE)
