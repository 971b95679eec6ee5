"""One contender in a process of its own, so that its idle threads cannot slow another's."""

import contextlib
import ctypes
import multiprocessing
import os
import statistics
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from contenders import CONTENDERS


def median_seconds(call: Callable[[], Any], duration: float = 0.15) -> float:
    """The median time of the calls that fit in `duration`, of which there is at least one."""
    times: list[float] = []
    while sum(times) < duration and len(times) < 3000:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_bytes(call: Callable[[], Any]) -> float:
    """How far the call raises the resident memory. This needs Linux and glibc."""

    def read(field: str) -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[1])

    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = read("VmRSS")
        call()
        return read("VmHWM") - before
    return float("nan")


class Runner:
    def prepare(
        self, model: str, name: str, data: str, work: str, tol: float, scratch: Path
    ) -> Any:
        """Set up a call and warm it up. Returns what its accuracy is judged by."""
        X, y, queries = workloads.load(data, scratch)
        if name == "skglm":
            X = X.tocsc()
        method = "predict" if model == "SVC" else "predict_proba"

        def fit() -> Any:
            return CONTENDERS[model][name](len(y), tol).fit(X, y)

        fitted = fit()
        if work.startswith("fit +"):
            self.call = lambda: getattr(fit(), method)(queries)
        else:
            self.call = fit if work.startswith("fit") else lambda: getattr(fitted, method)(queries)
        if model == "KernelNB":
            return fitted.feature_log_likelihood(queries[:: max(1, len(y) // 64 * (len(y) > 1e5))])
        if model == "SVC":
            return fitted.predict(queries), len(fitted.support_)
        if model == "LogisticRegressionCV":
            return fitted.scores_
        if work == "fit" and model in ("LogisticRegression", "LinearSVC"):
            return np.atleast_2d(fitted.coef_), np.ravel(fitted.intercept_)
        return fitted.predict_proba(queries[:10_000])

    def time(self) -> float:
        return median_seconds(self.call)

    def memory(self) -> float:
        return peak_bytes(self.call)

    def release(self) -> None:
        self.call = bool


def _serve(connection: Connection) -> None:
    warnings.simplefilter("ignore")
    runner = Runner()
    while True:
        method, arguments = connection.recv()
        try:
            connection.send(getattr(runner, method)(*arguments))
        except Exception as error:
            connection.send(RuntimeError(f"{type(error).__name__}: {error}"))


class Worker:
    def __init__(self, threads: int) -> None:
        context, before = multiprocessing.get_context("spawn"), dict(os.environ)
        self._connection, theirs = context.Pipe()
        for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
            os.environ[f"{library}_NUM_THREADS"] = str(threads)
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        os.environ.clear()
        os.environ.update(before)
        if hasattr(os, "sched_setaffinity") and process.pid:
            # Some libraries read no variable, but count the cores that they may use.
            os.sched_setaffinity(process.pid, sorted(os.sched_getaffinity(0))[:threads])

    def ask(self, method: str, *arguments: Any) -> Any:
        self._connection.send((method, arguments))
        answer = self._connection.recv()
        if isinstance(answer, RuntimeError):
            raise answer
        return answer
