"""The scores of the linear and count models, shaped (rows, classes), in double precision."""

from itertools import accumulate
from typing import Any

import numpy as np
from skl2onnx.common import data_types

from ferrofit._convert.parts import refusal
from ferrofit._logistic.offset import has_offset
from ferrofit._naive_bayes.multinomial import ComplementNB
from ferrofit._onnx.graph import DOUBLE, INT64, Graph, Tensor
from ferrofit._onnx.inputs import Inputs
from ferrofit._validation import Floats

#: Beside these, NumPy leaves float32 as it is.
_SHORT_INTEGERS = {
    getattr(data_types, f"{k}TensorType") for k in ("Int8", "UInt8", "Int16", "UInt16")
}


def linear_scores(graph: Graph, inputs: Inputs, model: Any, *, wants_scores: bool) -> Tensor:
    """Two classes get (-score, score), or for a softmax (0, score)."""
    if has_offset(model):
        raise refusal(
            model,
            "it was fitted with an offset, for which a graph has no input. Make the offset a "
            "column, and fit it with bounds of (1, 1).",
        )
    scores = _affine(graph, inputs.all_numbers(), *model._weights(model.n_features_in_))
    if len(model.classes_) > 2:
        return scores
    return graph.op("Mul", scores, [-1.0 if wants_scores else 0.0, 1.0])


def multinomial_logits(graph: Graph, inputs: Inputs, model: Any) -> Tensor:
    (logs, priors, _), cells = _finite_logs(model), inputs.all_numbers()
    is_complement = isinstance(model, ComplementNB)
    return _affine(graph, cells, logs, np.zeros(len(priors)) if is_complement else priors)


def bernoulli_logits(graph: Graph, inputs: Inputs, model: Any) -> Tensor:
    (logs, priors, _), cells = _finite_logs(model), inputs.all_numbers()
    if (logs >= 0).any():
        raise _certainty(model)
    if model.binarize is not None:
        # The threshold is compared in the precision that the columns have together.
        kinds = {type(variable.type) for variable, _ in inputs._places}
        is_single = kinds - _SHORT_INTEGERS == {data_types.FloatTensorType}
        threshold = float(np.float32(model.binarize) if is_single else model.binarize)
        cells = graph.op("Cast", graph.op("Greater", cells, threshold), to=DOUBLE)
    absences = np.log(-np.expm1(logs))
    return _affine(graph, cells, logs - absences, priors + absences.sum(axis=1))


def categorical_logits(graph: Graph, inputs: Inputs, model: Any) -> Tensor:
    (logs, priors, sizes), cells = _finite_logs(model), inputs.all_numbers()
    is_below = graph.op("Less", cells, np.array(sizes, dtype=np.float64))
    is_known = graph.op("And", graph.op("GreaterOrEqual", cells, 0.0), is_below)
    inputs.reject(graph.op("Not", is_known))
    codes = graph.op("Cast", graph.op("Where", is_known, cells, 0.0), to=INT64)
    slots = graph.op("Add", codes, list(accumulate(sizes[:-1], initial=0)))
    return graph.op("Add", graph.reduce("Sum", graph.op("Gather", logs.T, slots), [1]), priors)


def _affine(graph: Graph, cells: Tensor, weights: Floats, constants: Floats) -> Tensor:
    return graph.op("Add", graph.op("MatMul", cells, np.atleast_2d(weights).T), constants)


def _finite_logs(model: Any) -> Any:
    tables = model._logs()
    if not np.isfinite(tables.by_slot).all():
        raise _certainty(model)
    return tables


def _certainty(model: Any) -> ValueError:
    return refusal(
        model,
        "a feature has a probability of exactly 0 or 1, so a graph could not rank the classes as "
        "the model does. Fit it with a larger alpha.",
    )
