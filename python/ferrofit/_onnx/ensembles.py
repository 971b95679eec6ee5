"""scikit-learn's classifiers that calibrate or combine the answers of our models.

skl2onnx's own graphs step where isotonic calibration interpolates, and mistake what some members
say: scores for probabilities, or both for votes.
"""

import functools
import itertools
from typing import Any

import numpy as np
from skl2onnx.common.data_types import FloatTensorType
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.multiclass import OneVsOneClassifier

from ferrofit._base import Classifier
from ferrofit._convert.nesting import estimators_in
from ferrofit._convert.parts import refusal
from ferrofit._onnx import outputs
from ferrofit._onnx.graph import DOUBLE, Graph, Tensor, last_at_most
from ferrofit._onnx.inputs import Inputs
from ferrofit._onnx.members import Said, as_input, ask

#: What scikit-learn adds to a probability before it takes the log for a temperature.
_LEAST_CHANCE = 1e-12


def convert_calibrated(graph: Graph, operator: Any) -> None:
    folds = operator.raw_operator.calibrated_classifiers_
    _fill_by_mean(graph, operator, [_calibrated(graph, operator, fold) for fold in folds])


def _calibrated(graph: Graph, operator: Any, fold: Any) -> Tensor:
    member, classes = fold.estimator, fold.classes
    by_scores = hasattr(member, "decision_function")
    if len(member.classes_) != len(classes):
        raise refusal(
            operator.raw_operator, "one of its folds lacks a class. Use stratified folds."
        )
    answers = ask(graph, operator, member, wants_scores=by_scores).answers
    if fold.method == "temperature":
        logits = answers if by_scores else graph.op("Log", graph.op("Add", answers, _LEAST_CHANCE))
        scaled = graph.op("Mul", logits, float(fold.calibrators[0].beta_))
        return _keeping_gaps(graph, graph.op("Softmax", scaled, axis=1), answers)
    columns = [
        _curve(graph, graph.op("Gather", answers, [number], axis=1), calibrator)
        for number, calibrator in enumerate(fold.calibrators, start=len(classes) == 2)
    ]
    if len(classes) == 2:
        chances = graph.op("Concat", graph.op("Sub", 1.0, columns[0]), columns[0], axis=1)
    else:
        chances = graph.op("Concat", *columns, axis=1)
        totals = graph.reduce("Sum", chances, [1], keep=True)
        shares = graph.op("Div", chances, totals)
        chances = graph.op("Where", graph.op("Equal", totals, 0.0), 1 / len(classes), shares)
    return _keeping_gaps(graph, chances, answers)


def _curve(graph: Graph, scores: Tensor, calibrator: Any) -> Tensor:
    if hasattr(calibrator, "a_"):
        logs = graph.op("Add", graph.op("Mul", scores, float(calibrator.a_)), float(calibrator.b_))
        return graph.op("Div", 1.0, graph.op("Add", graph.op("Exp", logs), 1.0))
    knots, heights = (
        np.asarray(own, np.float64) for own in (calibrator.X_thresholds_, calibrator.y_thresholds_)
    )
    scores = graph.op("Min", graph.op("Max", scores, knots[0]), knots[-1])
    below = last_at_most(graph, scores, knots, np.array([0]), np.array([len(knots) - 1]))
    slopes = np.append(np.diff(heights) / np.diff(knots), 0.0)
    knot, slope, height = (graph.op("Gather", own, below) for own in (knots, slopes, heights))
    return graph.op("Add", graph.op("Mul", graph.op("Sub", scores, knot), slope), height)


def convert_bagging(graph: Graph, operator: Any) -> None:
    model, parts = operator.raw_operator, []
    inputs = Inputs(graph, model, list(operator.inputs))
    cells, classes = inputs.all_numbers(), len(model.classes_)
    if graph.container.get_options(model).get("raw_scores"):
        raise refusal(model, "its graph has only probabilities. Leave out the option raw_scores.")
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        own = graph.op("Gather", cells, columns, axis=1)
        own_inputs = as_input(graph, own, len(columns), is_single=inputs.are_single)
        has_chances = hasattr(member, "predict_proba")
        said = ask(graph, operator, member, wants_scores=not has_chances, inputs=own_inputs)
        if has_chances:
            # A member knows the classes by their numbers, and only those of its own sample.
            chances = graph.op("MatMul", said.answers, np.eye(classes)[member.classes_])
        else:
            chances = _vote(graph, said, classes)
        parts.append(graph.op("Where", inputs.rejected(), np.nan, chances))
    _fill_by_mean(graph, operator, parts)


def convert_voting(graph: Graph, operator: Any) -> None:
    model, parts = operator.raw_operator, []
    for member in model.estimators_:
        said = ask(graph, operator, member, wants_scores=not hasattr(member, "predict_proba"))
        is_soft = model.voting == "soft"
        parts.append(said.answers if is_soft else _vote(graph, said, len(model.classes_)))
    _fill_by_mean(graph, operator, parts, model._weights_not_none)


def convert_one_vs_one(graph: Graph, operator: Any) -> None:
    model = operator.raw_operator
    if model.pairwise_indices_ is not None:
        raise refusal(model, "its members take precomputed kernels. Export an SVC by itself.")
    if len(model.classes_) == 2:
        raise refusal(model, "it has two classes, and so one member. Export that model by itself.")
    units, votes, leads = np.eye(len(model.classes_)), [], []
    for member, pair in zip(model.estimators_, itertools.combinations(units, 2), strict=True):
        said = ask(graph, operator, member, wants_scores=hasattr(member, "decision_function"))
        votes.append(graph.op("MatMul", _vote(graph, said, 2), np.array(pair)))
        leads.append(graph.op("MatMul", said.answers, np.array([0 * pair[0], pair[1] - pair[0]])))
    confidence = _total(graph, leads)
    scale = graph.op("Mul", graph.op("Add", graph.op("Abs", confidence), 1.0), 3.0)
    scores = graph.op("Add", _total(graph, votes), graph.op("Div", confidence, scale))
    outputs.fill(graph, operator, graph.op("ArgMax", scores, axis=1, keepdims=0), scores)


def convert_stacking(graph: Graph, operator: Any) -> None:
    model, columns = operator.raw_operator, []
    if not isinstance(model.classes_, np.ndarray):
        raise refusal(model, "it has several labels for each row. Export a model for each.")
    for member, method in zip(model.estimators_, model.stack_method_, strict=True):
        by_scores = method == "decision_function" or not hasattr(member, "predict_proba")
        said = ask(graph, operator, member, wants_scores=by_scores)
        if method == "predict":
            numbers = np.arange(len(model.classes_), dtype=np.float64)[:, np.newaxis]
            columns.append(graph.op("MatMul", _vote(graph, said, len(numbers)), numbers))
        elif len(model.classes_) == 2:
            columns.append(graph.op("Gather", said.answers, [1], axis=1))
        else:
            columns.append(said.answers)
    if model.passthrough:
        columns.append(Inputs(graph, model, list(operator.inputs)).all_numbers())
    final, wants_scores = model.final_estimator_, outputs.gives_scores(graph.container, model)
    cells = graph.op("Concat", *columns, axis=1)
    # Many of skl2onnx's own graphs take only float32.
    are_single = all(isinstance(own.type, FloatTensorType) for own in operator.inputs)
    is_single = are_single and not estimators_in(final, (Classifier,))
    own_inputs = as_input(graph, cells, final.n_features_in_, is_single=is_single)
    said = ask(graph, operator, final, wants_scores=wants_scores, inputs=own_inputs)
    outputs.fill(graph, operator, said.label, _keeping_gaps(graph, said.answers, columns[0]))


def _vote(graph: Graph, said: Said, classes: int) -> Tensor:
    is_chosen = graph.op("Equal", graph.op("Reshape", said.label, [-1, 1]), np.arange(classes))
    return _keeping_gaps(graph, graph.op("Cast", is_chosen, to=DOUBLE), said.answers)


def _keeping_gaps(graph: Graph, values: Tensor, answers: Tensor) -> Tensor:
    """A row that a member has no answer for gets none from the wrapper."""
    is_rejected = graph.op("IsNaN", graph.reduce("Sum", answers, [1], keep=True))
    return graph.op("Where", is_rejected, np.nan, values)


def _total(graph: Graph, parts: list[Tensor]) -> Tensor:
    return functools.reduce(functools.partial(graph.op, "Add"), parts)


def _fill_by_mean(graph: Graph, operator: Any, parts: list[Tensor], weights: Any = None) -> None:
    weights = np.ones(len(parts)) if weights is None else np.asarray(weights, np.float64)
    total = _total(graph, [graph.op("Mul", *own) for own in zip(parts, weights, strict=True)])
    chances = graph.op("Div", total, weights.sum())
    outputs.fill(graph, operator, graph.op("ArgMax", chances, axis=1, keepdims=0), chances)


CONVERTERS = {
    CalibratedClassifierCV: convert_calibrated,
    BaggingClassifier: convert_bagging,
    VotingClassifier: convert_voting,
    StackingClassifier: convert_stacking,
    OneVsOneClassifier: convert_one_vs_one,
}
