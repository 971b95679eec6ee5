"""The logits of the naive Bayes models that take gaps, in double precision.

Evidence is shaped (rows, columns, classes), and logits (rows, classes).
"""

from typing import Any

import numpy as np

from ferrofit._convert.parts import refusal
from ferrofit._onnx.graph import DOUBLE, Graph, Tensor
from ferrofit._onnx.inputs import Inputs
from ferrofit._onnx.kernels import kernel_logs
from ferrofit._validation import as_floats


def gaussian_logits(graph: Graph, inputs: Inputs, model: Any) -> Tensor:
    cells = inputs.all_numbers()
    return _posterior(graph, [_skip_gaps(graph, cells, _normal_logs(graph, cells, model))], model)


def kernel_logits(graph: Graph, inputs: Inputs, model: Any) -> Tensor:
    cells = inputs.all_numbers()
    return _posterior(graph, [_skip_gaps(graph, cells, kernel_logs(graph, cells, model))], model)


def mixed_logits(graph: Graph, inputs: Inputs, model: Any) -> Tensor:
    evidence, start = [], 0
    for kind, log_densities, member in (
        ("gaussian", _normal_logs, model._gaussian),
        ("kde", kernel_logs, model._kde),
        ("poisson", _poisson_logs, model),
    ):
        if positions := model._positions(kind):
            cells = inputs.numbers(positions)
            evidence.append(_skip_gaps(graph, cells, log_densities(graph, cells, member)))
            if kind == "poisson":
                inputs.reject(_is_no_count(graph, cells))
    for position, categories in categorical_columns(model):
        logs, start = model._log_chances.T[start : start + len(categories)], start + len(categories)
        table = np.vstack([logs, np.zeros((2, len(model.classes_)))])
        evidence.append(graph.op("Gather", table, inputs.codes(position, categories)))
    return _posterior(graph, evidence, model)


def categorical_columns(model: Any) -> list[tuple[int, list[Any]]]:
    if model.categories_ and getattr(model, "handle_unknown", "missing") == "error":
        raise refusal(
            model,
            "a graph cannot report an unknown category, as handle_unknown='error' asks. Call "
            "set_params(handle_unknown='missing'), and check rows against categories_ yourself.",
        )
    return list(zip(model._positions("categorical"), model.categories_.values(), strict=True))


def _skip_gaps(graph: Graph, cells: Tensor, logs: Tensor) -> Tensor:
    return graph.op("Where", graph.op("IsNaN", graph.op("Unsqueeze", cells, [2])), 0.0, logs)


def _normal_logs(graph: Graph, cells: Tensor, model: Any) -> Tensor:
    scales = np.sqrt(0.5 / np.maximum(as_floats(model.var_).T, np.finfo(np.float64).tiny))
    offsets = graph.op("Sub", graph.op("Unsqueeze", cells, [2]), as_floats(model.theta_).T)
    distances = graph.op("Mul", offsets, scales)
    return graph.op("Sub", np.log(scales / np.sqrt(np.pi)), graph.op("Mul", distances, distances))


def _is_no_count(graph: Graph, cells: Tensor) -> Tensor:
    # Adding 2⁵² rounds any fraction away, and older runtimes have no `Floor` for doubles.
    small = graph.op("Min", cells, 2.0**52)
    rounded = graph.op("Sub", graph.op("Add", small, 2.0**52), 2.0**52)
    has_fraction = graph.op("Greater", graph.op("Abs", graph.op("Sub", rounded, small)), 0.0)
    return graph.op("Or", has_fraction, graph.op("Less", cells, 0.0))


def _poisson_logs(graph: Graph, cells: Tensor, model: Any) -> Tensor:
    """Without the count's factorial, which cancels as long as no class has a rate of zero."""
    # A column of nothing but zeros treats the classes alike, as any equal rates do.
    rates = np.where(model._rates.any(axis=0), model._rates, 1.0).T
    if not rates.all():
        raise refusal(
            model,
            "a class has a 'poisson' rate of zero, and ranking the classes then takes a factorial, "
            "which ONNX lacks. Fit it with alpha above 0.",
        )
    counts = graph.op("Unsqueeze", cells, [2])
    return graph.op("Sub", graph.op("Mul", counts, np.log(rates)), rates)


def _posterior(graph: Graph, evidence: list[Tensor], model: Any) -> Tensor:
    """The classes with the fewest zero densities share the probability, by all their others."""
    logs, priors = graph.op("Concat", *evidence, axis=1), as_floats(model.class_prior_)
    is_zero = graph.op("Equal", logs, -np.inf)
    zeros = graph.reduce("Sum", graph.op("Cast", is_zero, to=DOUBLE), [1])
    zeros = graph.op("Add", zeros, np.where(priors > 0, 0.0, np.inf))
    is_out = graph.op("Greater", zeros, graph.reduce("Min", zeros, [1], keep=True))

    # Each column is measured from its best class, or a huge shared term would swamp the others.
    best = graph.reduce("Max", logs, [2], keep=True)
    best = graph.op("Where", graph.op("Greater", best, -np.finfo(np.float64).max), best, 0.0)
    leads = graph.op("Sub", graph.op("Where", is_zero, 0.0, logs), best)
    log_priors = np.log(np.where(priors > 0, priors, 1.0))
    logits = graph.op("Add", graph.reduce("Sum", leads, [1]), log_priors)
    return graph.op("Where", is_out, -np.inf, logits)
