"""A lock for each estimator that is being fitted, kept beside it so that it is never stored."""

import os
import threading
import weakref
from contextlib import AbstractContextManager
from typing import Any


class _Locks:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.guard = threading.Lock()
        #: By the estimator's `id`. A lock lasts only while a fit holds it or waits for it.
        self.in_use: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


_LOCKS = _Locks()
if hasattr(os, "register_at_fork"):
    # The threads that hold locks do not exist in the child.
    os.register_at_fork(after_in_child=_LOCKS.reset)


def fitting_lock(estimator: object) -> AbstractContextManager[Any]:
    with _LOCKS.guard:
        lock: AbstractContextManager[Any] = _LOCKS.in_use.setdefault(
            id(estimator), threading.RLock()
        )
    return lock
