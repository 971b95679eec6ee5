"""The kernel machines in double precision.

ONNX's own `SVMClassifier` holds float32 numbers, which on unscaled columns changes predictions.
"""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ferrofit._convert.parts import refusal
from ferrofit._onnx.graph import DOUBLE, Graph, Tensor
from ferrofit._onnx.inputs import Inputs
from ferrofit._validation import Floats

#: The limits that the estimator puts on a pair's log odds, and on a class's probability.
_MOST_LOG_ODDS, _LEAST_CHANCE = 16.0, 1e-15
#: With probability="consistent", the predicted class leads its equals by this share.
_LEAD = 1e-9
#: A vector whose scaled square is larger would cost its kernels over 1e-10, so it is subtracted.
_MOST_SQUARE = 1e5


def check_svc(model: Any) -> None:
    if model._training_rows is not None:
        raise refusal(
            model,
            "a graph cannot call a Python kernel. Fit it with kernel='precomputed', and give the "
            "graph the kernel's values.",
        )
    if hasattr(model, "predict_proba") and model._calibration == "none":
        raise refusal(model, "probability was set after the fit. Fit it again, or set it to False.")


def svc_answers(
    graph: Graph, inputs: Inputs, model: Any, *, wants_scores: bool
) -> tuple[Tensor, Tensor]:
    """The number of each row's class, and its probabilities or its scores."""
    classes = len(model.classes_)
    decisions = _decisions(graph, inputs.all_numbers(), model)
    scores = _scores(graph, decisions, classes)
    votes = _votes(graph, graph.op("Greater", decisions, 0.0), classes)
    winners = graph.op("ArgMax", scores if model.break_ties and classes > 2 else votes, axis=1)
    numbers = graph.op("Squeeze", winners, [1])
    if not wants_scores:
        chances = _couple(graph, decisions, model)
        if model._calibration == "consistent":
            chances = _favour(graph, chances, graph.op("Equal", winners, np.arange(classes)))
        return numbers, chances
    if classes == 2:
        return numbers, graph.op("Mul", decisions, [1.0, -1.0])
    return numbers, scores if model.decision_function_shape == "ovr" else decisions


def one_class_decisions(graph: Graph, inputs: Inputs, model: Any) -> Tensor:
    """Shaped (rows, 1)."""
    cells = inputs.all_numbers()
    if model._kernel == "linear":
        sums = graph.op("MatMul", cells, _dense(model.coef_).T)
    else:
        sums = graph.op("MatMul", _kernels(graph, cells, model), _dense(model.dual_coef_).T)
    return graph.op("Add", sums, _dense(model.intercept_))


def _dense(table: Any) -> Floats:
    return np.asarray(table.toarray() if sparse.issparse(table) else table, dtype=np.float64)


def _members(classes: int) -> tuple[Floats, Floats]:
    """Which class is each pair's first, and which its second, shaped (pairs, classes)."""
    first, second = np.triu_indices(classes, 1)
    return np.eye(classes)[first], np.eye(classes)[second]


def _decisions(graph: Graph, cells: Tensor, model: Any) -> Tensor:
    """Each pair's decision value, which is positive for its first class."""
    classes, duals = len(model.classes_), _dense(model.dual_coef_)
    if model._kernel == "linear":
        sums = graph.op("MatMul", cells, _dense(model.coef_).T)
    else:
        kernels, blocks = _kernels(graph, cells, model), []
        for start, end in pairwise(accumulate(model.n_support_.tolist(), initial=0)):
            own = graph.op("Slice", kernels, [start], [end], [1])
            blocks.append(graph.op("MatMul", own, duals[:, start:end].T))
        # What each class's vectors add against each other class.
        against = graph.op("Concat", *blocks, axis=1)
        first, second = np.triu_indices(classes, 1)
        places = first * (classes - 1) + second - 1, second * (classes - 1) + first
        sums = graph.op("Add", *(graph.op("Gather", against, own, axis=1) for own in places))
    decisions = graph.op("Add", sums, _dense(model.intercept_))
    return graph.op("Neg", decisions) if classes == 2 else decisions


def _kernels(graph: Graph, cells: Tensor, model: Any) -> Tensor:
    """Shaped (rows, support vectors)."""
    if model._kernel == "precomputed":
        return graph.op("Gather", cells, model.support_, axis=1)
    vectors, gamma = _dense(model.support_vectors_), model._gamma
    if model._kernel != "rbf":
        products = graph.op("Add", graph.op("MatMul", cells, gamma * vectors.T), model._coef0)
        if model._kernel == "sigmoid":
            return graph.op("Tanh", products)
        return graph.op("Pow", products, float(model._degree))
    # Distances come from dot products, which keep their digits only near the origin.
    centre = np.median(vectors, axis=0)
    cells, vectors = graph.op("Sub", cells, centre), vectors - centre
    norms = graph.reduce("Sum", graph.op("Mul", cells, cells), [1], keep=True)
    squares = graph.op("Add", graph.op("Mul", norms, gamma), gamma * (vectors**2).sum(axis=1))
    exponents = graph.op("Sub", graph.op("MatMul", cells, 2 * gamma * vectors.T), squares)
    if len(far := np.flatnonzero(gamma * (vectors**2).sum(axis=1) > _MOST_SQUARE)):
        offsets = graph.op("Sub", graph.op("Unsqueeze", cells, [1]), vectors[far])
        exact = graph.op("Mul", graph.reduce("Sum", graph.op("Mul", offsets, offsets), [2]), -gamma)
        places = np.arange(len(vectors))
        places[far] = len(vectors) + np.arange(len(far))
        exponents = graph.op("Gather", graph.op("Concat", exponents, exact, axis=1), places, axis=1)
    return graph.op("Exp", graph.op("Min", exponents, 0.0))


def _votes(graph: Graph, first_wins: Tensor, classes: int) -> Tensor:
    firsts, seconds = _members(classes)
    swings = graph.op("MatMul", graph.op("Cast", first_wins, to=DOUBLE), firsts - seconds)
    return graph.op("Add", swings, seconds.sum(axis=0))


def _scores(graph: Graph, decisions: Tensor, classes: int) -> Tensor:
    """Each class's votes, plus its confidence squeezed to under a third of a vote."""
    confidence = graph.op("MatMul", decisions, np.subtract(*_members(classes)))
    scale = graph.op("Mul", graph.op("Add", graph.op("Abs", confidence), 1.0), 3.0)
    votes = _votes(graph, graph.op("GreaterOrEqual", decisions, 0.0), classes)
    return graph.op("Add", votes, graph.op("Div", confidence, scale))


def _couple(graph: Graph, decisions: Tensor, model: Any) -> Tensor:
    """The probabilities that agree best with each pair's (Wu, Lin and Weng 2004)."""
    classes = len(model.classes_)
    logs = graph.op("Add", graph.op("Mul", decisions, _dense(model.probA_)), _dense(model.probB_))
    odds = graph.op("Exp", graph.op("Min", graph.op("Max", logs, -_MOST_LOG_ODDS), _MOST_LOG_ODDS))
    second = graph.op("Div", odds, graph.op("Add", odds, 1.0))
    first = graph.op("Sub", 1.0, second)
    losses = [
        graph.op("MatMul", graph.op("Mul", chance, chance), members)
        for chance, members in zip((second, first), _members(classes), strict=True)
    ]
    diagonal = graph.op("Add", *losses)
    crossed = graph.op("Neg", graph.op("Mul", first, second))
    entries = graph.op("Concat", diagonal, crossed, graph.op("Sub", diagonal, diagonal), axis=1)
    # The last column reads a zero. Adding 1 makes it the right side, and the matrix definite.
    places, pairs = np.full((classes, classes + 1), -1), np.triu_indices(classes, 1)
    places[np.diag_indices(classes)] = np.arange(classes)
    places[pairs] = places[pairs[::-1]] = classes + np.arange(len(pairs[0]))
    system = graph.op("Add", graph.op("Gather", entries, places, axis=1), 1.0)
    chances = graph.op("Max", _solve(graph, system, classes), _LEAST_CHANCE)
    return graph.op("Div", chances, graph.reduce("Sum", chances, [1], keep=True))


def _solve(graph: Graph, system: Tensor, size: int) -> Tensor:
    """Gauss-Jordan elimination, which needs no pivoting in a positive definite matrix."""
    for step, unit in enumerate(np.eye(size)):
        row = graph.op("Gather", system, [step], axis=1)
        row = graph.op("Div", row, graph.op("Gather", row, [step], axis=2))
        factors = graph.op("Sub", graph.op("Gather", system, [step], axis=2), unit[:, None])
        system = graph.op("Sub", system, graph.op("Mul", factors, row))
    return graph.op("Gather", system, size, axis=2)


def _favour(graph: Graph, chances: Tensor, is_winner: Tensor) -> Tensor:
    """Level the winner with the classes above it, and put it ahead by a hair."""
    # Each class offers a pool: the winner, and all that are as probable as that class.
    others = graph.op("Unsqueeze", chances, [1])
    is_above = graph.op("GreaterOrEqual", others, graph.op("Unsqueeze", chances, [2]))
    is_member = graph.op("Or", is_above, graph.op("Unsqueeze", is_winner, [1]))
    members = graph.op("Cast", is_member, to=DOUBLE)
    totals = graph.reduce("Sum", graph.op("Mul", members, others), [2])
    means = graph.op("Div", totals, graph.reduce("Sum", members, [2]))
    level = graph.reduce("Max", means, [1], keep=True)
    # What the others lose by being held under the level goes to the winner.
    rivals = graph.op("Min", chances, graph.op("Mul", level, 1 - _LEAD))
    rivals = graph.op("Where", is_winner, 0.0, rivals)
    rest = graph.op("Sub", 1.0, graph.reduce("Sum", rivals, [1], keep=True))
    return graph.op("Where", is_winner, rest, rivals)
