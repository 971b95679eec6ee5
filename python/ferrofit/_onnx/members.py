"""The graphs of the models inside a wrapper."""

import copy
from typing import Any, NamedTuple

from skl2onnx._parse import _parse_sklearn
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model._base import LinearClassifierMixin
from sklearn.model_selection._search import BaseSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline

from ferrofit._base import Classifier
from ferrofit._convert.nesting import estimators_in
from ferrofit._convert.parts import refusal
from ferrofit._onnx.graph import DOUBLE, FLOAT, Graph, Tensor
from ferrofit._svm.linear import LinearSVC


class Said(NamedTuple):
    label: Tensor
    #: Probabilities or scores as doubles, shaped (rows, classes).
    answers: Tensor


def unwrapped(model: Any) -> Any:
    """A search and a frozen estimator only pass their questions on."""
    if isinstance(model, FrozenEstimator):
        return unwrapped(model.estimator)
    if isinstance(model, BaseSearchCV):
        return unwrapped(model.best_estimator_)
    if isinstance(model, Pipeline):
        model = copy.copy(model)
        model.steps = [(name, unwrapped(step)) for name, step in model.steps]
    return model


def ask(
    graph: Graph, operator: Any, member: Any, *, wants_scores: bool, inputs: Any = None
) -> Said:
    """What a model or a pipeline says of some inputs, by default those of its wrapper."""
    # Options go by an object's identity, and one model may be asked for both.
    last = member = copy.deepcopy(unwrapped(member))
    while isinstance(last, Pipeline):
        last = last[-1]
    if wants_scores and isinstance(last, LinearClassifierMixin):
        twin = _as_ours(last)
        member, last = copy.deepcopy(member, {id(last): twin}), twin
    # The graphs of these wrappers are ours if they hold one of our models.
    is_wrapper = isinstance(last, OneVsRestClassifier | OneVsOneClassifier | StackingClassifier)
    is_ours = isinstance(last, Classifier) or (is_wrapper and estimators_in(last, (Classifier,)))
    if wants_scores and not (is_ours and hasattr(last, "decision_function")):
        raise refusal(
            operator.raw_operator,
            f"it needs the decision_function of a {type(last).__name__}, which has no graph. Wrap "
            "a linear model or one of ferrofit's support vector machines, or a pipeline of one.",
        )
    has_both = wants_scores and hasattr(last, "predict_proba")
    options = {"zipmap": False} | ({"raw_scores": True} if has_both else {})
    for holder in (graph.scope, graph.container):
        holder.add_options(id(last), options)
    label, answers = _parse_sklearn(graph.scope, member, list(inputs or operator.inputs))[:2]
    if is_ours:
        answers.set_type(DoubleTensorType())
    return Said(str(label.full_name), graph.op("Cast", str(answers.full_name), to=DOUBLE))


def _as_ours(linear: Any) -> LinearSVC:
    """A model with the same scores. skl2onnx's own graphs for them take only float32."""
    twin = LinearSVC()
    for name in ("classes_", "coef_", "intercept_", "n_features_in_", "feature_names_in_"):
        if hasattr(linear, name):
            setattr(twin, name, getattr(linear, name))
    return twin


def as_input(graph: Graph, cells: Tensor, width: int, *, is_single: bool = False) -> list[Any]:
    """A matrix of the wrapper's making, for a member to take."""
    kind, number = (FloatTensorType, FLOAT) if is_single else (DoubleTensorType, DOUBLE)
    variable = graph.scope.declare_local_variable("cells", kind([None, width]))
    graph.op("Cast", cells, to=number, output=variable.full_name)
    return [variable]
