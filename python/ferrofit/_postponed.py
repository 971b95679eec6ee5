"""Fitted attributes that are worked out when they are first read.

A postponed attribute is absent from the estimator's dictionary, which holds its source instead.
Once it is read or set, it is an attribute like any other, and its source no longer counts.
"""

from typing import Any, Protocol, TypeAlias

State: TypeAlias = dict[str, Any]
#: Holds the source of each postponed attribute, in a dictionary that is replaced and never edited.
_SOURCES = "_postponed"


class Postponement(Protocol):
    """An immutable source of some attributes."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def values(self) -> tuple[Any, ...]:
        """New objects, one for each of `names`."""


class Postponable:
    """Declares a fitted attribute that may be postponed."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        # Python asks here only if the estimator has no such attribute of its own.
        state = getattr(estimator, "__dict__", {})
        settle(state, self.name)
        if self.name in state:
            return state[self.name]
        kind = (owner or type(estimator)).__name__
        raise AttributeError(f"{kind!r} object has no attribute {self.name!r}")


def postpone(state: State, source: Postponement) -> None:
    for name in source.names:
        state.pop(name, None)
    state[_SOURCES] = state.get(_SOURCES, {}) | dict.fromkeys(source.names, source)


def postponed(state: State, name: str) -> Any:
    """The source of an attribute, unless that or another of its attributes was read or set."""
    source = state.get(_SOURCES, {}).get(name)
    return source if source is not None and state.keys().isdisjoint(source.names) else None


def settle(state: State, name: str) -> None:
    """Work out an attribute if it is postponed, and the others of its source."""
    source = state.get(_SOURCES, {}).get(name)
    if source is not None and name not in state:
        # If two threads get here, both end up with the values of one.
        for own, value in zip(source.names, source.values(), strict=True):
            state.setdefault(own, value)
        drop_spent_sources(state)


def settle_all(state: State) -> None:
    for name in state.get(_SOURCES, ()):
        settle(state, name)
    drop_spent_sources(state)


def drop_spent_sources(state: State) -> None:
    sources = {name: own for name, own in state.get(_SOURCES, {}).items() if name not in state}
    if sources:
        state[_SOURCES] = sources
    else:
        state.pop(_SOURCES, None)
