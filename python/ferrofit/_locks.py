"""Makes the fits of one estimator take turns. The lock is beside it, and so is never stored."""

import os
import threading
from typing import Any

#: The lock of the fit that is running, by its estimator's `id`.
_RUNNING: dict[int, Any] = {}
if hasattr(os, "register_at_fork"):
    # The threads that hold these do not exist in the child.
    os.register_at_fork(after_in_child=_RUNNING.clear)


class FittingTurn:
    __slots__ = ("_key", "_lock")

    def __init__(self, estimator: object) -> None:
        self._key, self._lock = id(estimator), threading.Lock()

    def __enter__(self) -> None:
        self._lock.acquire()
        while (running := _RUNNING.setdefault(self._key, self._lock)) is not self._lock:
            with running:
                pass

    def __exit__(self, *error: object) -> None:
        _RUNNING.pop(self._key, None)
        self._lock.release()
