"""The steps and the members of a fitted model, each with the rows that it is given."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import _safe_indexing

from ferrofit._onnx.members import unwrapped


class Part(NamedTuple):
    name: str
    model: Any
    X: Any
    #: Whether its job is to transform.
    is_step: bool = False


def parts(whole: Part) -> Iterator[Part]:
    """In the order in which they work."""
    model, X = whole.model, whole.X
    if isinstance(model, Pipeline):
        for number, (name, step) in enumerate(model.steps, start=1):
            if step not in (None, "passthrough"):
                yield Part(name, step, X, whole.is_step or number < len(model))
                X = step.transform(X) if number < len(model) else X
    elif isinstance(model, ColumnTransformer):
        for name, step, columns in model.transformers_:
            if not isinstance(step, str) and model._transformer_to_input_indices[name]:
                yield Part(name, step, _safe_indexing(X, columns, axis=1), is_step=True)
    elif isinstance(model, FeatureUnion):
        steps = (own for own in model.transformer_list if not isinstance(own[1], str))
        yield from (Part(name, step, X, is_step=True) for name, step in steps)
    else:
        yield from (Part(name, unwrapped(own), rows) for name, own, rows in _members(model, X))


def _members(model: Any, X: Any) -> Iterator[tuple[str, Any, Any]]:
    if hasattr(model, "calibrated_classifiers_"):
        yield from (("estimator", fold.estimator, X) for fold in model.calibrated_classifiers_)
    elif hasattr(model, "estimators_features_"):
        cells = X.tocsc() if sparse.issparse(X) else np.asarray(X)
        for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
            yield "estimator", member, cells[:, columns]
    elif hasattr(model, "named_estimators_"):
        yield from (
            (name, own, X) for name, own in model.named_estimators_.items() if own != "drop"
        )
        if hasattr(model, "final_estimator_"):
            yield "final_estimator", model.final_estimator_, model.transform(X)
    elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        yield "estimator", getattr(model, "estimator_", model.estimator), X
