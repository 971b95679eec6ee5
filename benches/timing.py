"""Times calls within one process."""

import statistics
import time
from collections.abc import Callable
from typing import Any


def median_seconds(call: Callable[[], Any], duration: float = 0.15) -> float:
    """The median time of the calls that fit in `duration`, of which there is at least one."""
    times: list[float] = []
    while sum(times) < duration and len(times) < 3000:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def best_times(tasks: list[Callable[[], Any]], seconds: float = 2.0) -> list[float]:
    """The tasks take turns, so that a slow moment of the machine favours none."""
    times, end = [[] for _ in tasks], time.perf_counter() + seconds
    while len(times[0]) < 3 or time.perf_counter() < end:
        for task, own in zip(tasks, times, strict=True):
            start = time.perf_counter()
            task()
            own.append(time.perf_counter() - start)
    return [min(own) for own in times]
