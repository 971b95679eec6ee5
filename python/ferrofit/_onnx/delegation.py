"""Hands a model to skl2onnx's own converter, as its scikit-learn twin."""

from typing import Any

import numpy as np
from scipy import sparse
from skl2onnx import get_model_alias
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, Int64TensorType

from ferrofit._convert.estimators import exported
from ferrofit._naive_bayes.categorical import CategoricalNB
from ferrofit._onnx.graph import DOUBLE, FLOAT, Graph, Tensor
from ferrofit._onnx.inputs import Inputs


def delegate(
    graph: Graph, inputs: Inputs, model: Any, *, is_double: bool, wants_scores: bool
) -> tuple[Tensor, Tensor]:
    """The number of each row's class, and its probabilities or its scores."""
    scope, twin = graph.scope, _twin(model)
    # skl2onnx's graph for this one holds float32 tables, whatever the input.
    is_double &= not isinstance(model, CategoricalNB)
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


def _twin(model: Any) -> Any:
    # A graph is never fitted again, so the settings that the twin lacks do not matter.
    twin = exported(model).model
    # skl2onnx passes some labels through float32, so it is given their numbers.
    twin.classes_ = np.arange(len(twin.classes_))
    if sparse.issparse(getattr(twin, "coef_", None)):
        twin.densify()
    if hasattr(twin, "solver"):
        # From some solvers' names, skl2onnx concludes that the model is one-vs-rest.
        twin.solver = "lbfgs"
    return twin
