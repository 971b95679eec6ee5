"""The steps of a pipeline that stand between a user's rows and the model."""

import copy
from typing import Any

from sklearn.pipeline import Pipeline


def split_pipeline(model: Any) -> tuple[Any, list[Any]]:
    """The estimator that ends any pipelines, and the steps before it as they are fitted now."""
    steps = []
    while isinstance(model, Pipeline):
        steps += [copy.copy(own) for _, own in model.steps[:-1] if own not in (None, "passthrough")]
        model = model.steps[-1][1]
    return model, steps


def through(steps: list[Any], X: Any) -> tuple[Any, list[str] | None]:
    """What the `steps` make of `X`, and their names for its columns."""
    for step in steps:
        X = step.transform(X)
    return X, names_after(steps)


def names_after(steps: list[Any]) -> list[str] | None:
    names = None
    for step in steps:
        try:
            # A step that was given a frame knows its columns, whatever came before it.
            names = step.get_feature_names_out(getattr(step, "feature_names_in_", names))
        except AttributeError:
            names = None
    return None if names is None else [str(name) for name in names]
