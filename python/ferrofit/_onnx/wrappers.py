"""scikit-learn's classifiers that choose a class from the answers of our models.

skl2onnx's own graphs drop a tuned threshold, and compare one-vs-rest scores as probabilities.
"""

from typing import Any

import numpy as np
from sklearn.multiclass import _ConstantPredictor, _threshold_for_binary_predict

from ferrofit._convert.parts import refusal
from ferrofit._one_vs_rest.classifier import OneVsRestClassifier
from ferrofit._one_vs_rest.fitting import leader
from ferrofit._onnx import outputs
from ferrofit._onnx.graph import INT64, Graph, Tensor
from ferrofit._onnx.members import ask
from ferrofit._thresholds import Threshold


def convert_threshold(graph: Graph, operator: Any) -> None:
    """A `TunedThresholdClassifierCV` or a `FixedThresholdClassifier`."""
    inner, positive, least, by_scores = Threshold.of(operator.raw_operator)
    deciding = ask(graph, operator, inner, wants_scores=by_scores).answers
    own = graph.op("Gather", deciding, positive, axis=1)
    numbers = graph.op("Where", graph.op("GreaterOrEqual", own, least), positive, 1 - positive)
    if by_scores and hasattr(inner, "predict_proba"):
        deciding = ask(graph, operator, inner, wants_scores=False).answers
    outputs.fill(graph, operator, numbers, deciding)


def convert_one_vs_rest(graph: Graph, operator: Any) -> None:
    model = operator.raw_operator
    has_chances = all(hasattr(own, "predict_proba") for own in model.estimators_)
    wants_scores = outputs.gives_scores(graph.container, model) or not has_chances
    by_scores = all(hasattr(own, "decision_function") for own in model.estimators_)
    deciding = answers = _positives(graph, operator, wants_scores=by_scores)
    if wants_scores != by_scores:
        answers = _positives(graph, operator, wants_scores=wants_scores)
    # scikit-learn asks the first model, even if that is a constant.
    is_ours = isinstance(model, OneVsRestClassifier)
    first = leader(model.estimators_) if is_ours else model.estimators_[0]
    threshold = float(_threshold_for_binary_predict(first))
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
    pairs = [ask(graph, operator, own, wants_scores=wants_scores).answers for own in fitted]
    # A label that never varies has no model, and reads a neighbour's answer only for its rows.
    varies = np.array([own in fitted for own in models])
    places = 2 * np.maximum(varies.cumsum() - 1, 0) + 1
    columns = graph.op("Gather", graph.op("Concat", *pairs, axis=1), places, axis=1)
    constants = [float(np.ravel(getattr(own, "y_", 0))[0]) for own in models]
    return graph.op("Where", varies, columns, constants)
