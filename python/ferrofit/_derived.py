"""Keeps what is built from an estimator's attributes, for as long as they stay as they were.

It is kept beside the estimator and not on it, so it is never stored, copied or compared.

A replaced attribute is another object, which is quick to see. An edit in place leaves no trace, and
looking for one costs a pass over the array. But to edit an array, someone must first read the
attribute or already hold the array, and both can be seen. Only then are the contents compared.
"""

import functools
import sys
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from ferrofit import _ferrofit

State: TypeAlias = dict[str, Any]
_Estimator = TypeVar("_Estimator")


@dataclass(frozen=True, slots=True)
class Derived:
    model: _ferrofit.Model
    reader: _ferrofit.Reader


class Watched:
    """A fitted attribute that is stored, read, edited and replaced like any other.

    If it `is_lent`, Rust reads a plain float64 array in place, and so sees its edits unaided.
    """

    def __init__(self, *, is_lent: bool = False) -> None:
        self.is_lent = is_lent

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None or self.name not in (state := estimator.__dict__):
            kind = (owner or type(estimator)).__name__
            raise AttributeError(f"{kind!r} object has no attribute {self.name!r}")
        # Holding the value first means that another thread sees either the holder or the read.
        value = state[self.name]
        note_read(estimator)
        return value

    def __set__(self, estimator: Any, value: Any) -> None:
        estimator.__dict__[self.name] = value

    def __delete__(self, estimator: Any) -> None:
        self.__get__(estimator)
        del estimator.__dict__[self.name]


class _Entry:
    def __init__(self, estimator: Any, state: State, build: Callable[[Any], Derived]) -> None:
        kind: type = type(estimator)
        watched = _watched_attributes(kind)
        self.sources = _ferrofit.Sources(state, _source_names(kind))
        self.copied = [
            attribute.name
            for attribute in watched
            if attribute.name in state
            and not (attribute.is_lent and _is_lendable(state[attribute.name]))
        ]
        self.contents = [_contents(state[name]) for name in self.copied]
        self.derived = build(with_state(estimator, state))
        #: Nothing can have been edited while these two are equal.
        self.reads, self.reads_when_unshared = 0, -1
        self.owner: weakref.ref[Any] | None = None

    def is_unedited(self, state: State) -> bool:
        reads = self.reads
        is_unshared = all(_is_unshared(state, name) for name in self.copied)
        if self.contents != [_contents(state[name]) for name in self.copied]:
            return False
        if is_unshared:
            self.reads_when_unshared = reads
        return True


#: By the estimator's `id`, because a subclass need not be hashable.
_ENTRIES: dict[int, _Entry] = {}


def derived(estimator: Any, state: State, build: Callable[[Any], Derived]) -> Derived:
    """What `build` makes of the estimator in this `state`, from an earlier call if that holds."""
    entry = _ENTRIES.get(id(estimator))
    if (
        entry is None
        or not entry.sources.are_in(state)
        or not (entry.reads == entry.reads_when_unshared or entry.is_unedited(state))
    ):
        entry = _Entry(estimator, state, build)
        _keep(estimator, entry)
        # Reads are counted only from here, so the contents need one more look. A large model takes
        # it now, to spare the next call. A tiny one waits, as a grid search makes no next call.
        if not all(_is_tiny(state[name]) for name in entry.copied):
            entry.is_unedited(state)
    return entry.derived


def note_read(estimator: Any) -> None:
    """Record that someone has been handed an attribute, and may edit it."""
    if (entry := _ENTRIES.get(id(estimator))) is not None:
        entry.reads += 1


def with_state(estimator: _Estimator, state: State) -> _Estimator:
    """A second estimator whose attributes are `state` itself, whatever becomes of the first."""
    twin = object.__new__(type(estimator))
    twin.__dict__ = state
    return twin


def adopt_state(estimator: Any, twin: Any) -> None:
    """Give an estimator all its twin's attributes in one step, and what was built from them."""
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


def _is_tiny(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size <= 1000


def _is_lendable(value: Any) -> bool:
    is_float = isinstance(value, np.ndarray) and value.dtype == np.float64
    return is_float and value.flags.c_contiguous and value.flags.aligned


def _is_constant(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return isinstance(value, np.memmap) and value.mode == "r"
    return isinstance(value, Hashable) and not isinstance(value, tuple)


def _are_scalars(values: Any) -> bool:
    kinds = set(map(type, values))
    return all(issubclass(kind, Hashable) and not issubclass(kind, tuple) for kind in kinds)


def _contents(value: Any) -> Any:
    """A copy that compares equal to a later one only if `value` has not been edited."""
    if isinstance(value, np.ndarray):
        if _is_constant(value):
            return None
        cells = _contents(value.tolist()) if value.dtype.hasobject else value.tobytes()
        return value.dtype, value.shape, cells
    if isinstance(value, list | tuple):
        return list(value) if _are_scalars(value) else list(map(_contents, value))
    if sparse.issparse(value):
        return _contents(vars(value))
    if isinstance(value, dict):
        return list(value), _contents(list(value.values()))
    return value if _is_constant(value) else object()


def _is_unshared(state: State, name: str) -> bool:
    """Whether the attribute, and all the memory behind it, can be reached only through `state`."""
    if _is_constant(state[name]):
        return True
    parts: list[Any] = []
    if not _list_editable_parts(state[name], parts):
        return False
    # A part is held by its owner, by `parts` and by the call. `Sources` holds the first one too.
    return list(map(sys.getrefcount, parts)) == [4] + [3] * (len(parts) - 1)


def _list_editable_parts(value: Any, parts: list[Any]) -> bool:
    """Append `value` and the containers within it. False if one is of an unknown kind."""
    parts.append(value)
    inner: list[Any]
    if isinstance(value, np.ndarray | memoryview):
        # A view refers to the owner of the memory, and not to the array that it was taken from.
        base = value.obj if isinstance(value, memoryview) else value.base
        if isinstance(value, np.ndarray) and value.dtype.hasobject and not _are_scalars(value.flat):
            return False
        return base is None or _list_editable_parts(base, parts)
    if isinstance(value, list):
        inner = [] if _are_scalars(value) else value
    elif sparse.issparse(value):
        inner = [part for part in vars(value).values() if part is not value.shape]
    elif isinstance(value, dict):
        inner = list(value.values())
    else:
        # The last is how Rust hands over a vector.
        return type(value).__name__ in ("bytes", "bytearray", "PySliceContainer")
    return all(_is_constant(part) or _list_editable_parts(part, parts) for part in inner)
