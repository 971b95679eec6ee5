"""Finds and replaces estimators inside pipelines and ensembles."""

import copy
from collections.abc import Iterable, Iterator
from types import MethodType
from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin


def estimators_in(model: Any, kinds: tuple[type, ...]) -> list[Any]:
    """Every instance of `kinds` that `model` is or holds, however deeply."""
    return [value for value in _walk(model, kinds) if isinstance(value, kinds)]


def _walk(model: Any, leaves: tuple[type, ...]) -> Iterator[Any]:
    seen, waiting = set(), [model]
    while waiting:
        if id(value := waiting.pop()) not in seen:
            seen.add(id(value))
            yield value
            is_leaf = isinstance(value, leaves) and not isinstance(value, MetaEstimatorMixin)
            waiting.extend(() if is_leaf else _held_by(value))


def _held_by(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, MethodType):
        return [value.__self__]
    if isinstance(value, BaseEstimator) or type(value).__module__.startswith("sklearn."):
        return getattr(value, "__dict__", {}).values()
    return ()


def with_replacements(model: Any, replacements: dict[int, Any]) -> Any:
    """A deep copy, in which the object with each `id` is replaced."""
    from sklearn.feature_selection import SelectFromModel
    from sklearn.model_selection._search import BaseSearchCV

    for search in estimators_in(model, (BaseSearchCV,)):
        if any(id(own) in replacements for own in _walk(search, ())):
            raise TypeError(
                f"A {type(search).__name__} cannot be converted, because its grid and its results "
                "name the parameters of one library. Convert its best_estimator_."
            )
    copies = dict(replacements)
    result = copy.deepcopy(model, copies)
    # A selector's default threshold depends on how its estimator spells the penalty.
    for selector in estimators_in(model, (SelectFromModel,)):
        twin = copies[id(selector)]
        if hasattr(selector, "estimator_") and twin.threshold_ != selector.threshold_:
            twin.threshold = selector.threshold_
    return result
