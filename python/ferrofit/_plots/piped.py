"""Lets a plot of a model take a pipeline that ends in one."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from ferrofit._input.keyed import column_positions
from ferrofit._pipelines import names_after, split_pipeline, through

_Arguments = ParamSpec("_Arguments")
_Drawn = TypeVar("_Drawn")


def takes_pipelines(plot: Callable[_Arguments, _Drawn]) -> Callable[_Arguments, _Drawn]:
    """The plot gets the last step under the pipeline's names, and any `X` as that step sees it."""
    signature = inspect.signature(plot)

    @functools.wraps(plot)
    def draw(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Drawn:
        call = signature.bind(*args, **kwargs)
        given = call.arguments
        given["model"], steps = split_named(given["model"])
        if given.get("X") is not None:
            given["X"] = through(steps, given["X"])[0]
        names, features = getattr(given["model"], "_piped_names", None), given.get("features")
        if names and features is not None:
            features = [features] if isinstance(features, str) else features
            given["features"] = column_positions(features, names, "features")
        return plot(*call.args, **call.kwargs)

    return draw


def split_named(model: Any) -> tuple[Any, list[Any]]:
    """As `split_pipeline`, but `term_names` of the model are those that the steps give."""
    model, steps = split_pipeline(model)
    if not hasattr(model, "feature_names_in_") and (names := names_after(steps)):
        model = copy.copy(model)
        model._piped_names = names
    return model, steps
