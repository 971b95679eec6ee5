"""Converts a model, and holds its graph to the model's own answers."""

import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto
from scipy import sparse
from skl2onnx import convert_sklearn, get_model_alias
from skl2onnx.common._registration import get_converter
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from ferrofit._base import Classifier
from ferrofit._convert.nesting import estimators_in
from ferrofit._extras import needs_extra
from ferrofit._onnx.feeds import Feed
from ferrofit._onnx.members import unwrapped
from ferrofit._onnx.parts import Part, parts
from ferrofit._onnx.steps import OWN_STEPS, Joined, with_gaps_as_text
from ferrofit._pipelines import split_pipeline

#: How far a score may be off, as a share of its size if that is above 1.
_DOUBLE_TOLERANCE, _SINGLE_TOLERANCE = 1e-6, 1e-4


class _Fault(Exception):
    """Its message says what is wrong with a graph, to follow the name of the model."""


class _Settings(NamedTuple):
    target_opset: int | None
    options: Mapping[type, Any]


def export(
    model: Any,
    X: Any,
    *,
    target_opset: int | None = None,
    options: Mapping[type, Any] | None = None,
) -> ModelProto:
    """Convert a fitted classifier or pipeline, and return its graph if that agrees with it on `X`.

    Parameters
    ----------
    model : classifier or Pipeline
        Of ferrofit's or scikit-learn's classes.
    X : array-like, sparse matrix or data frame
        Rows as `predict` takes them. The check is only as good as they are, so give many, with
        gaps and rare categories. A frame makes an input for each column, and anything else one
        named "X". Numbers are doubles unless all of `X` is float32, and a gap in text is "".
    target_opset : int, optional
        The newest opset that the graph may use, from 13 upwards.
    options : dict, optional
        skl2onnx's options for its own steps, by class: ``{TfidfVectorizer: {"locale": "C"}}``.

    Returns
    -------
    onnx.ModelProto
        Its outputs are the label, and the probabilities or else the scores. On `X`, every label is
        the model's, and every score is within 1e-6 of it, or 1e-4 for float32.

    Raises
    ------
    ValueError
        If there is no graph, or it disagrees. The message names the first step at fault.

    Examples
    --------
    >>> import numpy as np, onnxruntime
    >>> import ferrofit.onnx
    >>> X = np.array([[0.0], [1], [4], [5]])
    >>> graph = ferrofit.onnx.export(ferrofit.KernelNB().fit(X, ["a", "a", "b", "b"]), X)
    >>> session = onnxruntime.InferenceSession(graph.SerializeToString())
    >>> session.run(None, {"X": np.array([[4.5]])})[0].tolist()
    ['b']
    """
    if not hasattr(model, "predict"):
        raise TypeError(
            f"model must be a fitted classifier or pipeline, not {type(model).__name__}."
        )
    model, settings = unwrapped(model), _Settings(target_opset, options or {})
    try:
        return _proven(model, X, settings)
    except _Fault as fault:
        path, culprit, cause = _first_fault(Part("", model, X), fault, settings)
    place = f"Step {' > '.join(path)!r}, a" if path else "This"
    raise ValueError(
        f"{place} {type(culprit).__name__}{',' * bool(path)} {cause}"
    ) from cause.__cause__


def _proven(model: Any, X: Any, settings: _Settings, *, is_step: bool = False) -> ModelProto:
    """A step is held to its `transform`, even if it could also predict."""
    labels = None if is_step else _as_table(model.predict(X))
    methods = ["transform"] if is_step else ["predict_proba", "decision_function"]
    scores = next((getattr(model, name)(X) for name in methods if hasattr(model, name)), None)
    with needs_extra("onnx"):
        import onnxruntime

    # skl2onnx and onnxruntime raise errors of many types, and only their messages tell them apart.
    try:
        graph: ModelProto = _convert(model, feed := Feed.of(model, X), settings)
    except Exception as error:
        raise _Fault(f"cannot be converted: {_reason(error)}") from error
    try:
        quiet = onnxruntime.SessionOptions()
        quiet.log_severity_level = 4
        session = onnxruntime.InferenceSession(graph.SerializeToString(), quiet)
        names, start = [own.name for own in graph.graph.input], 0
        for batch in feed.batches():
            found = session.run(None, dict(zip(names, batch, strict=True)))
            rows = range(start, start := start + len(batch[0]))
            _compare(found, labels, scores, rows, feed.is_single)
    except _Fault:
        raise
    except Exception as error:
        raise _Fault(f"has a graph that onnxruntime cannot run: {_reason(error)}") from error
    return graph


def _reason(error: Exception) -> str:
    if ours := str(error).partition("cannot be converted: ")[2]:
        return ours
    cure = " skl2onnx may take this step only with X as float32." * ("double" in str(error).lower())
    return textwrap.shorten(str(error), 500) + cure


def _convert(model: Any, feed: Feed, settings: _Settings) -> Any:
    model, types = with_gaps_as_text(model), feed.types()
    last = split_pipeline(model)[0]
    options: dict[Any, Any] = dict(settings.options)
    if is_classifier(last):
        allowed = get_converter(get_model_alias(type(last))).get_allowed_options() or ()
        options[id(last)] = {"zipmap": False} if "zipmap" in allowed else {}
    takes_columns = isinstance(model, Classifier) or estimators_in(model, (ColumnTransformer,))
    if len(types) > 1 and len({type(kind) for _, kind in types}) == 1 and not takes_columns:
        model = Pipeline([("joined", Joined()), ("model", model)])
    name, opset = type(last).__name__, settings.target_opset
    return convert_sklearn(model, name, types, target_opset=opset, options=options, **OWN_STEPS)


def _compare(found: list[Any], labels: Any, scores: Any, rows: range, is_single: bool) -> None:
    cure = " If rounding is the cause, pass X as float64." * is_single
    if scores is not None:
        tolerance = _SINGLE_TOLERANCE if is_single else _DOUBLE_TOLERANCE
        theirs, own = _as_table(_safe_indexing(scores, np.array(rows))), _as_table(found[-1])
        # Of two classes, a model has the second's score, and a graph has both.
        own = own[:, 1:] if (theirs.shape[1], own.shape[1]) == (1, 2) else own
        if own.shape != theirs.shape:
            raise _Fault(f"gives answers of the shape {theirs.shape}, but its graph {own.shape}.")
        if len(misses := np.argwhere(~_are_close(own, theirs, tolerance))):
            row, column = misses[0]
            raise _Fault(
                f"differs from its graph: in row {rows[row]} of X, its column {column} is "
                f"{theirs[row, column]}, and the graph's is {own[row, column]}.{cure}"
            )
    if labels is not None:
        theirs, own = _as_table(labels[rows]), _as_table(found[0])
        for row in np.flatnonzero(np.any(own != theirs, axis=1))[:1]:
            raise _Fault(
                f"differs from its graph: row {rows[row]} of X has the label "
                f"{theirs[row].squeeze().tolist()!r}, and the graph says "
                f"{own[row].squeeze().tolist()!r}, although any scores agree. If the classes tie "
                "in that row, leave it out."
            )


def _as_table(values: Any) -> NDArray[Any]:
    table = values.toarray() if sparse.issparse(values) else np.asarray(values)
    return np.asarray(table.reshape(len(table), -1))


def _are_close(own: NDArray[Any], theirs: NDArray[Any], tolerance: float) -> NDArray[np.bool_]:
    if own.dtype == object:
        return np.asarray(own == theirs.astype(str))
    theirs = theirs.astype(np.float64)
    is_near = np.abs(own - theirs) <= tolerance * np.maximum(np.abs(theirs), 1)
    return np.asarray(is_near | (np.isnan(own) & np.isnan(theirs)))


def _first_fault(whole: Part, fault: _Fault, settings: _Settings) -> tuple[list[str], Any, _Fault]:
    """The innermost part that is wrong by itself, given what the parts before it should give."""
    part = None
    for part in parts(whole):
        try:
            _proven(part.model, part.X, settings, is_step=part.is_step)
        except _Fault as own:
            path, culprit, cause = _first_fault(part, own, settings)
            return [part.name, *path], culprit, cause
    if part and isinstance(whole.model, Pipeline):
        fault.args = (f"is right by itself, but after the graphs of the earlier steps it {fault}",)
        return [part.name], part.model, fault
    return [], whole.model, fault
