"""One contender in a process of its own, so that its idle threads cannot slow another's."""

import atexit
import contextlib
import ctypes
import os
import pickle
import select
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import contenders
import numpy as np
import workloads
from rows import KERNEL_MACHINES, Row
from timing import median_seconds

_THREADED = ("OMP", "OPENBLAS", "MKL", "NUMBA")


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
    """What a worker can be asked to do."""

    def load(self, row: Row, name: str, scratch: Path) -> None:
        """Read the data and import the library, neither of which should count."""
        self.row, self.name, self.data = row, name, workloads.load(row.data, scratch)
        if name == "skglm":
            self.data = self.data._replace(X=self.data.X.tocsc())
        self.make(1e-3 if name == "glum" else None)

    def make(self, tol: float | None) -> Any:
        return contenders.make(self.row.model, self.name, len(self.data.y), tol, **self.row.params)

    def fit(self, tol: float | None) -> float:
        """Fit once, which also warms up. Returns the time."""
        start = time.perf_counter()
        self.tol, self.fitted = tol, self.make(tol).fit(self.data.X, self.data.y)
        return time.perf_counter() - start

    def evidence(self) -> Any:
        """What the last fit's accuracy is judged by."""
        model, fitted, (_, y, queries) = self.row.model, self.fitted, self.data
        if model == "KernelNB":
            return fitted.feature_log_likelihood(queries[:: max(1, len(y) // 64 * (len(y) > 1e5))])
        if model == "LogisticRegressionCV":
            scores = fitted.scores_
            scores = next(iter(scores.values())) if isinstance(scores, dict) else scores
            return np.reshape(scores, (-1, self.row.params.get("Cs", 10))).mean(axis=0)
        if model in ("LogisticRegression", "LinearSVC") and self.row.work == "fit":
            return np.atleast_2d(fitted.coef_), np.ravel(fitted.intercept_)
        if model == "SVCCV":
            if hasattr(fitted, "cv_results_"):
                return fitted.cv_results_["mean_test_score"]
            return fitted.scores_.mean(axis=0).T.ravel()
        if model in KERNEL_MACHINES:
            return fitted.predict(queries)
        return fitted.predict_proba(queries[:10_000])

    def _call(self, work: str) -> Callable[[], Any]:
        fits, method = work.startswith("fit"), work.split()[-1]

        def call() -> Any:
            model = self.make(self.tol).fit(self.data.X, self.data.y) if fits else self.fitted
            return model if method == "fit" else getattr(model, method)(self.data.queries)

        return call

    def time(self, work: str) -> float:
        return median_seconds(self._call(work))

    def memory(self, work: str) -> float:
        return peak_bytes(self._call(work))

    def release(self) -> None:
        vars(self).clear()


def _serve() -> None:
    warnings.simplefilter("ignore")
    runner, answers = Runner(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not mix with the answers.
    while sys.stdin.buffer.peek():
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = getattr(runner, method)(*arguments)
        except Exception as error:
            answer = RuntimeError(f"{type(error).__name__}: {error}")
        pickle.dump(answer, answers)
        answers.flush()


class Worker:
    def __init__(self, python: str, threads: int) -> None:
        limits = {f"{name}_NUM_THREADS": str(threads) for name in _THREADED}
        self._process = subprocess.Popen(
            [python, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | limits,
            process_group=0,
        )
        atexit.register(self._end)
        if hasattr(os, "sched_setaffinity"):
            # Some libraries read no variable, but count the cores that they may use.
            os.sched_setaffinity(self._process.pid, sorted(os.sched_getaffinity(0))[:threads])

    def _end(self) -> None:
        """End the worker and any pool that it started, which would otherwise outlive it."""
        if self.is_alive():
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, method: str, *arguments: Any, seconds: float | None = None) -> Any:
        """Call a `Runner`'s method. If that takes over `seconds`, the worker is ended."""
        pickle.dump((method, arguments), self._process.stdin)
        self._process.stdin.flush()
        if not select.select([self._process.stdout], [], [], seconds)[0]:
            self._end()
            raise TimeoutError
        answer = pickle.load(self._process.stdout)
        if isinstance(answer, RuntimeError):
            raise answer
        return answer


if __name__ == "__main__":
    _serve()
