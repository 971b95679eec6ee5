"""Logistic regression on more data than a local cluster's workers may hold, beside dask-ml.

Usage: python benches/out_of_core.py [--blocks 40] [--limit 80] [--solvers newton lbfgs admm]
"""

import argparse
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import dask_ml.linear_model
import ferrofit.dask
import numpy as np
from dask.delayed import delayed
from distributed import Client, LocalCluster
from scipy.special import expit

ROWS, FEATURES = 100_000, 50
WORKERS, WORKER_BYTES = 2, 700_000_000


class Files:
    """Two overlapping classes with correlated columns, in a file for each block."""

    def __init__(self, folder: Path, blocks: int) -> None:
        self.folder, self.blocks = folder, blocks
        rng = np.random.default_rng(0)
        centres = rng.normal(0, 2 / FEATURES**0.5, (2, FEATURES))
        for number in range(blocks):
            X, y = rng.normal(size=(ROWS, FEATURES)), rng.integers(2, size=ROWS)
            X[:, 1:] += 0.5 * X[:, :-1]
            np.save(folder / f"X{number}.npy", X + centres[y])
            np.save(folder / f"y{number}.npy", y)

    def lazy(self) -> tuple[da.Array, da.Array]:
        def joined(name: str, shape: tuple[int, ...], dtype: type) -> da.Array:
            loads = [delayed(load)(self.folder, name, number) for number in range(self.blocks)]
            return da.concatenate([da.from_delayed(block, shape, dtype) for block in loads])

        return joined("X", (ROWS, FEATURES), float), joined("y", (ROWS,), int)

    def reads(self) -> float:
        return (self.folder / "X.reads").stat().st_size / self.blocks

    def forget_reads(self) -> None:
        (self.folder / "X.reads").write_text("")

    def gap(self, model: Any) -> float:
        """What a Newton step in NumPy would gain, as a share of the objective at C = 1."""
        weights, ridge = np.append(model.coef_, model.intercept_), np.append(np.ones(FEATURES), 0)
        value, gradient, hessian = ridge @ weights**2 / 2, ridge * weights, np.diag(ridge)
        for number in range(self.blocks):
            X, y = (np.load(self.folder / f"{name}{number}.npy") for name in "Xy")
            X = np.c_[X, np.ones(ROWS)]
            chances = expit(scores := X @ weights)
            value += np.sum(np.logaddexp(0, scores) - y * scores)
            gradient += (chances - y) @ X
            X *= np.sqrt(chances * (1 - chances))[:, None]
            hessian += X.T @ X
        return float(gradient @ np.linalg.solve(hessian, gradient) / 2 / value)


def load(folder: Path, name: str, number: int) -> Any:
    with open(folder / f"{name}.reads", "a") as log:
        log.write(".")
    return np.load(folder / f"{name}{number}.npy")


@contextmanager
def cluster(module: str) -> Iterator[None]:
    """New workers, which have already imported the contender."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, memory_limit=WORKER_BYTES, **options
        ) as workers,
        Client(workers) as client,
    ):
        client.run(lambda: __import__(module).__name__)
        yield


class OutOfTime(BaseException):
    """Not an Exception, so that no library on the way takes it for a failure of its own."""


def give_up(*_: object) -> None:
    raise OutOfTime


def measure(name: str, module: str, fit: Callable[..., Any], files: Files, limit: int) -> None:
    with cluster(module):
        files.forget_reads()
        X, y = files.lazy()
        signal.alarm(limit)
        start = time.perf_counter()
        try:
            model = fit(X, y)
        except OutOfTime:
            model = None
        seconds = time.perf_counter() - start
        signal.alarm(0)
        gap = "stopped" if model is None else f"{files.gap(model):.0e}"
        print(f"| {name} | {seconds:.1f} s | {files.reads():.3g} | {gap} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=40, help="files of 40 MB")
    parser.add_argument("--limit", type=int, default=80, help="seconds that a fit may take")
    parser.add_argument("--solvers", nargs="*", default=["newton"], help="those of dask-ml")
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, give_up)
    with tempfile.TemporaryDirectory() as folder:
        files = Files(Path(folder), options.blocks)
        print(
            f"{options.blocks * ROWS:,} × {FEATURES}: {files.lazy()[0].nbytes / 1e9:.1f} GB, on "
            f"workers that may hold {WORKERS * WORKER_BYTES / 1e9:.1f} GB together\n\n"
            "| fit | time | reads of the files | objective gap |\n|---|--:|--:|--:|"
        )
        ours = partial(ferrofit.dask.fit, ferrofit.LogisticRegression())
        measure("ferrofit", "ferrofit.dask", ours, files, options.limit)
        for solver in options.solvers:
            theirs = dask_ml.linear_model.LogisticRegression(solver=solver).fit
            measure(f"dask-ml, {solver}", "dask_ml.linear_model", theirs, files, options.limit)


if __name__ == "__main__":
    main()
