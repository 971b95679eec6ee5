"""Keeps what is built from an estimator's attributes, for as long as they stay as they were.

It is kept beside the estimator and not on it, so it is never stored, copied or compared.

A replaced attribute is another object, which is quick to see. An edit in place leaves no trace, so
every call compares the public attributes with a copy of their bytes.
"""

import functools
import sys
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from ferrofit import _ferrofit
from ferrofit._postponed import Postponable, drop_spent_sources, settle

State: TypeAlias = dict[str, Any]
_Estimator = TypeVar("_Estimator")


@dataclass(frozen=True, slots=True)
class Derived:
    model: _ferrofit.Model
    reader: _ferrofit.Reader


class Watched(Postponable):
    """Declares a fitted attribute whose edits in place the model must follow.

    If it `is_lent`, Rust reads a plain float64 array in place, and so sees its edits unaided.
    """

    def __init__(self, *, is_lent: bool = False) -> None:
        self.is_lent = is_lent


@dataclass(slots=True)
class _Entry:
    sources: _ferrofit.Sources
    derived: Derived
    #: Arrays of objects are compared by their addresses, which these keep from being used again.
    held: list[Any]
    owner: weakref.ref[Any] | None = None


#: By the estimator's `id`, because a subclass need not be hashable.
_ENTRIES: dict[int, _Entry] = {}


def derived(estimator: Any, state: State, build: Callable[[Any], Derived]) -> Derived:
    """What `build` makes of the estimator in this `state`, from an earlier call if that holds."""
    entry = _ENTRIES.get(id(estimator))
    if entry is not None and entry.sources.are_in(state):
        return entry.derived
    kind: type = type(estimator)
    plain: list[Any] = []
    others: list[Any] = []
    for own in _watched_attributes(kind):
        if own.name not in state:
            settle(state, own.name)
        value = state.get(own.name)
        if value is None or (own.is_lent and _is_lendable(value)):
            continue
        if type(value) is np.ndarray and not value.dtype.hasobject:
            plain.append(value)
        else:
            others += _editable_parts([value])
    if not all(map(_is_comparable, others)):
        return build(with_state(estimator, state))
    held = [part.copy() for part in others if isinstance(part, np.ndarray) and part.dtype.hasobject]
    # The copies come first, so that an edit during the build is seen by the next call.
    sources = _ferrofit.Sources(state, _source_names(kind), plain + others)
    entry = _Entry(sources, build(with_state(estimator, state)), held)
    _keep(estimator, entry)
    return entry.derived


def with_state(estimator: _Estimator, state: State) -> _Estimator:
    """A second estimator whose attributes are `state` itself, whatever becomes of the first."""
    twin = object.__new__(type(estimator))
    twin.__dict__ = state
    return twin


def adopt_state(estimator: Any, twin: Any) -> None:
    """Give an estimator all its twin's attributes in one step, and what was built from them."""
    drop_spent_sources(twin.__dict__)
    estimator.__dict__ = twin.__dict__
    _ENTRIES.pop(id(estimator), None)
    if (entry := _ENTRIES.pop(id(twin), None)) is not None:
        _keep(estimator, entry)


def _keep(estimator: Any, entry: _Entry) -> None:
    # The weak reference that the callback receives serves as the default of `pop`.
    entry.owner = weakref.ref(estimator, functools.partial(_ENTRIES.pop, id(estimator)))
    _ENTRIES[id(estimator)] = entry


@functools.lru_cache
def _watched_attributes(kind: type) -> tuple[Watched, ...]:
    members = {name: own for base in reversed(kind.__mro__) for name, own in vars(base).items()}
    return tuple(member for member in members.values() if type(member) is Watched)


@functools.lru_cache
def _source_names(kind: Any) -> tuple[str, ...]:
    names = [*(attribute.name for attribute in _watched_attributes(kind)), *kind._sources]
    return tuple(map(sys.intern, names))


def _is_lendable(value: Any) -> bool:
    is_float = isinstance(value, np.ndarray) and value.dtype == np.float64
    return is_float and value.flags.c_contiguous and value.flags.aligned


def _editable_parts(values: Iterable[Any]) -> Iterator[Any]:
    """Whatever can be edited in place, among `values` and within them."""
    inner: Iterable[Any]
    for value in values:
        if isinstance(value, np.ndarray):
            if not (isinstance(value, np.memmap) and value.mode == "r"):
                yield value
            inner = value.ravel().tolist() if value.dtype == object else ()
        elif isinstance(value, tuple):
            inner = value
        elif sparse.issparse(value):
            inner = [vars(value)]
        elif isinstance(value, Hashable):
            continue
        else:
            yield value
            inner = value.values() if isinstance(value, dict) else ()
            inner = value if isinstance(value, list) else inner
        # Thousands of categories have only a type or two, which is quicker to look at.
        if any(kind.__hash__ is None or issubclass(kind, tuple) for kind in set(map(type, inner))):
            yield from _editable_parts(inner)


def _is_comparable(part: Any) -> bool:
    """False for such as a data frame or a masked array, whose model is built for every call."""
    if type(part) in (np.ndarray, np.memmap, np.matrix):
        return bool(part.dtype == object or not part.dtype.hasobject)
    return isinstance(part, list | dict)
