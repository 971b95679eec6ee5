"""Hands a model to skl2onnx's own converter, as its scikit-learn twin."""

import copy
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from skl2onnx import get_model_alias
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, Int64TensorType

from ferrofit._convert.estimators import exported
from ferrofit._convert.parts import refusal
from ferrofit._naive_bayes.categorical import CategoricalNB
from ferrofit._onnx.graph import DOUBLE, FLOAT, Graph, Tensor
from ferrofit._onnx.inputs import Inputs
from ferrofit._svm.svc import SVC


def delegate(
    graph: Graph, inputs: Inputs, model: Any, *, is_double: bool, wants_scores: bool
) -> tuple[Tensor, Tensor]:
    """The number of each row's class, and its probabilities or its scores."""
    scope, twin = graph.scope, _twin(model, wants_scores)
    # skl2onnx's graphs for these two hold float32 tables, whatever the input.
    is_double &= not isinstance(model, SVC | CategoricalNB)
    kind = DoubleTensorType if is_double else FloatTensorType
    columns = list(range(model.n_features_in_))
    cells = scope.declare_local_variable("cells", kind([None, len(columns)]))
    numbers = inputs.numbers(columns, DOUBLE if is_double else FLOAT)
    graph.op("Identity", numbers, output=cells.full_name)
    cells.init_status(is_fed=True)

    operator = scope.declare_local_operator(get_model_alias(type(twin)), twin)
    operator.inputs.append(cells)
    operator.outputs.append(scope.declare_local_variable("class_number", Int64TensorType()))
    operator.outputs.append(scope.declare_local_variable("answers", kind()))
    if wants_scores:
        for holder in (scope, graph.container):
            holder.add_options(id(twin), {"raw_scores": True})
    return operator.outputs[0].full_name, operator.outputs[1].full_name


def _twin(model: Any, wants_scores: bool) -> Any:
    if isinstance(model, SVC) and wants_scores:
        model = copy.copy(model).set_params(probability=False)
    twin, _, caveats = exported(model)
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=2)
    # skl2onnx passes some labels through float32, so it is given their numbers.
    twin.classes_ = np.arange(len(twin.classes_))
    for name in vars(twin).keys() & {"coef_", "dual_coef_", "support_vectors_"}:
        if sparse.issparse(table := getattr(twin, name)):
            setattr(twin, name, table.toarray())
    if hasattr(twin, "solver"):
        # From some solvers' names, skl2onnx concludes that the model is one-vs-rest.
        twin.solver = "lbfgs"
    return twin


def check_svc(model: SVC) -> None:
    """Refuse the settings that skl2onnx would ignore."""
    if model._kernel == "precomputed":
        raise refusal(
            model,
            "ONNX has no precomputed or callable kernel. Fit it with 'rbf', 'linear', 'poly' or "
            "'sigmoid'.",
        )
    if model.break_ties and len(model.classes_) > 2:
        raise refusal(
            model,
            "ONNX gives a tied vote to the first class, whatever break_ties says. Call "
            "set_params(break_ties=False); the largest of the graph's scores breaks ties.",
        )
