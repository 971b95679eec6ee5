"""Keeps what is worked out from a fitted array, for as long as nobody can have edited the array."""

import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np


class WatchedArray:
    """A fitted attribute that is stored, read, edited and replaced like any other.

    An edit in place leaves no trace, and looking for one costs a pass over the array. But to edit
    it, someone must first read the attribute or already hold the array, and both can be seen.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self._kept: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None or self._name not in vars(estimator):
            raise AttributeError(f"{self._name} exists only once the model is fitted")
        self._kept.pop(estimator, None)
        return vars(estimator)[self._name]

    def __set__(self, estimator: Any, array: Any) -> None:
        self._kept.pop(estimator, None)
        vars(estimator)[self._name] = array

    def __delete__(self, estimator: Any) -> None:
        self.__get__(estimator)
        del vars(estimator)[self._name]

    def derived(self, estimator: Any, derive: Callable[[Any], Any]) -> Any:
        """`derive(array)`, from an earlier call if the array is certainly the same."""
        state, kept = vars(estimator), self._kept.get(estimator)
        if kept is not None and kept[0]() is state[self._name]:
            return kept[1]
        can_keep = self._has_no_other_holder(state)
        result = derive(state[self._name])
        if can_keep:
            self._kept[estimator] = weakref.ref(state[self._name]), result
        return result

    def _has_no_other_holder(self, state: dict[str, Any]) -> bool:
        if not isinstance(state[self._name], np.ndarray):
            return False
        if isinstance(state[self._name], np.memmap):
            return bool(state[self._name].mode == "r")
        # One reference is the holder's, and one the argument's. A view refers to the array's base.
        return sys.getrefcount(state[self._name]) == 2 and (
            not isinstance(state[self._name].base, np.ndarray)
            or sys.getrefcount(state[self._name].base) == 2
        )
