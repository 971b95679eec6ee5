"""The speed table: ferrofit beside the fastest peer, through Python, in one run.

Usage: python benches/compare.py [--only TEXT] [--write]
"""

import argparse
import functools
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ferrofit
import numpy as np
import publish
import workloads
from scipy import sparse, special
from worker import Worker, median_seconds

CORES = os.cpu_count() or 1
ROUNDS = 7
#: A row that has been timed for this many seconds stops after three rounds.
PATIENCE = 10
#: A logistic peer counts when its objective is within this of the best, relatively.
PEER_GAP = 1e-6


class Row(NamedTuple):
    model: str
    data: str
    work: str
    peers: list[str]
    must: float
    goal: float
    ours: str = "ferrofit"

    def penalty(self) -> dict[str, float]:
        C = re.search(r"C=(\d+)", self.ours)
        return {"C": float(C[1]) if C else 1.0, "l1_ratio": float(self.ours.endswith("L1"))}

    def label(self) -> str:
        variant = self.ours.removeprefix("ferrofit").replace(" ", ", ")
        rival = ", against ferroml" if self.peers == ["ferroml"] else ""
        return f"{self.model}: {self.data}, {self.work}{variant}{rival}"


BOTH, LOGISTIC = "fit + predict_proba", "LogisticRegression"
SKLEARN, SVMS = ["scikit-learn"], ["scikit-learn", "intelex"]
BINARY = ["newton-cholesky", "newton-cg", "glum"]
ROWS = [
    Row("GaussianNB", "banana", BOTH, SKLEARN, 10, 25),
    Row("GaussianNB", "tall", "fit", SKLEARN, 15, 30),
    Row("GaussianNB", "tall", "predict_proba", SKLEARN, 15, 30),
    Row("KernelNB", "banana", BOTH, ["KDEpy"], 5, 15),
    Row("KernelNB", "banana", BOTH, ["SciPy"], 150, 500),
    Row("KernelNB", "banana", BOTH, ["SciPy"], 10, 25, "ferrofit rtol=0"),
    Row("KernelNB", "tall-10", BOTH, ["KDEpy"], 5, 12),
    Row(LOGISTIC, "banana", "fit", [*BINARY, "lbfgs"], 8, 15),
    Row(LOGISTIC, "cancer", "fit", BINARY, 5, 12),
    Row(LOGISTIC, "digits", "fit", ["newton-cholesky", "newton-cg"], 3, 10),
    Row(LOGISTIC, "tall", "fit", ["newton-cholesky", "glum"], 5, 12),
    Row(LOGISTIC, "mnist", "fit", ["newton-cg", "intelex"], 2, 5),
    Row(LOGISTIC, "text", "fit", ["newton-cg", "lbfgs", "snapml"], 2, 5),
    Row(LOGISTIC, "text", "fit", ["skglm", "snapml L1"], 2, 5, "ferrofit L1"),
    Row("LogisticRegressionCV", "tall/10", "fit", ["newton-cholesky"], 5, 15),
    Row("SVC", "banana", "fit", SVMS, 4, 10),
    Row("SVC", "banana", "fit", [f"{peer} Platt" for peer in SVMS], 5, 15, "ferrofit Platt"),
    Row("SVC", "banana", "predict", SVMS, 3, 6),
    Row("SVC", "mid", "fit", SVMS, 2, 5),
    Row("SVC", "mid", "predict", SVMS, 2, 4),
    Row("SVC", "mnist", "fit", SVMS, 2, 4),
    Row("SVC", "mnist", "predict", SVMS, 2.5, 5),
]
# ferroml, also in Rust, is the fastest peer on small data. It gets rows of its own, so that the
# ratios to the libraries that people switch from stay visible.
ROWS += [
    row._replace(peers=["ferroml"])
    for row in ROWS
    if row.data in ("banana", "cancer") and row.model in ("GaussianNB", LOGISTIC)
]

REAL_ROWS = [
    Row(LOGISTIC, "letter", "fit", ["lbfgs", "newton-cg"], 4, 10),
    Row(LOGISTIC, "bengali", "fit", ["newton-cg"], 4, 10),
    Row(LOGISTIC, "probe", "fit", ["lbfgs C=10"], 3.5, 10, "ferrofit C=10"),
    Row(LOGISTIC, "wide", "fit", ["lbfgs", "newton-cg"], 5, 12),
    Row(LOGISTIC, "words", "fit", ["newton-cg C=10", "lbfgs C=10"], 3, 8, "ferrofit C=10"),
    Row(LOGISTIC, "chars", "fit", ["newton-cg C=10", "lbfgs C=10"], 3, 8, "ferrofit C=10"),
    Row(LOGISTIC, "words", "fit", ["liblinear C=10 L1"], 2, 6, "ferrofit C=10 L1"),
    Row(LOGISTIC, "words", "fit", ["liblinear C=100 L1"], 10, 40, "ferrofit C=100 L1"),
    Row("MultinomialNB", "chars", "fit", SKLEARN, 4, 10),
    Row("MultinomialNB", "chars", "predict_proba", SKLEARN, 4, 8),
    Row("BernoulliNB", "chars", "fit", SKLEARN, 4, 10),
    Row("BernoulliNB", "chars", "predict_proba", SKLEARN, 4, 8),
    Row("CategoricalNB", "letter's integers", BOTH, SKLEARN, 10, 30),
    Row("LinearSVC", "words", "fit", ["liblinear"], 1.5, 4),
    Row("LinearSVC", "chars", "fit", ["liblinear"], 1.5, 4),
    Row("LinearSVC", "chars", "fit", ["liblinear hinge"], 2, 8, "ferrofit hinge"),
    Row("LinearSVC", "letter", "fit", ["liblinear"], 8, 25),
]
TABLES = {"real": REAL_ROWS, "shapes": ROWS}


class Entry(NamedTuple):
    """A prepared contender."""

    name: str
    worker: Worker
    evidence: Any
    times: list[float]


@functools.cache
def worker_for(library: str, threads: int) -> Worker:
    return Worker(threads)


def objective(row: Row, data: workloads.Workload, weights: Any) -> float:
    coefficients, intercepts = weights
    coefficients = coefficients.astype(float)
    scores = data.X @ coefficients.T + intercepts
    logs = special.log_softmax(
        np.c_[0 * scores, scores] if len(intercepts) == 1 else scores, axis=1
    )
    penalty = np.abs(coefficients) if row.ours.endswith("L1") else coefficients**2 / 2
    return float(penalty.sum() / row.penalty()["C"] - logs[np.arange(len(data.y)), data.y].sum())


def hinge_gaps(row: Row, data: workloads.Workload, *fits: Any) -> Any:
    """How far each `LinearSVC` is above the lowest objective, among them and a far tighter fit."""
    loss, power = ("hinge", 1) if row.ours.endswith("hinge") else ("squared_hinge", 2)
    tight = ferrofit.LinearSVC(loss=loss, tol=1e-8).fit(data.X, data.y)
    signs = np.where(data.y[:, None] == tight.classes_[-len(tight.coef_) :], 1, -1)

    def value(coefficients: Any, intercepts: Any) -> float:
        slack = np.maximum(1 - signs * (data.X @ coefficients.T + intercepts), 0)
        return float(np.sum(slack**power) + (np.sum(coefficients**2) + np.sum(intercepts**2)) / 2)

    values = np.array([value(*fit) for fit in (*fits, (tight.coef_, tight.intercept_))])
    return values / values.min() - 1


def prepare_peers(
    row: Row, data: workloads.Workload, ours: Entry, scratch: Path
) -> Iterator[Entry]:
    """Each peer at one thread and at all, with the loosest tolerance that is accurate enough."""
    is_solved = (row.model, row.work) == (LOGISTIC, "fit")
    enough = objective(row, data, ours.evidence) * (1 + PEER_GAP) if is_solved else 0
    for name in row.peers:
        tolerances = [1e-3, 1e-4, 1e-5, 1e-6, 1e-8]
        for threads in sorted({CORES, 1}, reverse=True):
            worker = worker_for(name.split()[0], threads)
            for tol in tolerances.copy():
                try:
                    evidence = worker.ask(
                        "prepare", row.model, name, row.data, row.work, tol, scratch
                    )
                except RuntimeError as error:
                    print(f"  {name} did not run: {error}", file=sys.stderr)
                    break
                if not is_solved or objective(row, data, evidence) <= enough:
                    yield Entry(f"{name.split()[0]} ({threads})", worker, evidence, [])
                    break
                tolerances.remove(tol)
        if not tolerances:
            print(f"  {name} never came within {PEER_GAP} of the optimum", file=sys.stderr)


def accuracy(row: Row, data: workloads.Workload, ours: Entry, peer: Entry, scratch: Path) -> str:
    if row.model == "SVC":
        return f"{np.mean(ours.evidence[0] == peer.evidence[0]):.2%} equal predictions"
    if row.model == "LinearSVC":
        gaps = hinge_gaps(row, data, ours.evidence, peer.evidence)
        return "objective gap {:.0e}; peer {:.0e}".format(*gaps)
    if row.model == "KernelNB":
        direct = ("KernelNB", "ferrofit rtol=0", row.data, row.work, 0, scratch)
        exact = peer.evidence if "SciPy" in peer.name else ours.worker.ask("prepare", *direct)
        errors = [np.abs(entry.evidence - exact).max() for entry in (ours, peer)]
        return f"log density off by {errors[0]:.0e}" + f"; peer {errors[1]:.2g}" * bool(errors[1])
    if (row.model, row.work) == (LOGISTIC, "fit"):
        tight = ferrofit.LogisticRegression(tol=0, **row.penalty())
        tight.fit(data.X, data.y)
        candidates = [ours.evidence, peer.evidence, (tight.coef_, tight.intercept_)]
        values = np.array([objective(row, data, weights) for weights in candidates])
        return "objective gap {:.0e}; peer {:.0e}".format(*(values / values.min() - 1))
    what = "fold scores" if row.model == "LogisticRegressionCV" else "probabilities"
    return f"{what} differ by {np.abs(ours.evidence - peer.evidence).max():.0e}"


@functools.cache
def machine_limits() -> tuple[float, float]:
    """Bytes read and operations done in a second on all cores, as BLAS achieves them."""
    values, square = np.ones(50_000_000), np.ones((2000, 2000))
    reading = min(median_seconds(lambda: values @ values) for _ in range(5))
    multiplying = min(median_seconds(lambda: square @ square) for _ in range(5))
    return values.nbytes / reading, 2 * 2000**3 / multiplying


def least_seconds(row: Row, data: workloads.Workload, ours: Entry) -> float:
    """The time to read the data once, or to compute the kernel values that are needed."""
    X = data.X if row.work.startswith("fit") else data.queries
    size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    operations = 0.0
    if row.model == "SVC":
        operations = ours.evidence[1] * (2 * np.count_nonzero(X) + 20 * len(X))
    elif row.ours.endswith("rtol=0"):
        operations = 30 * X.size * len(data.queries)
    bandwidth, rate = machine_limits()
    return max(size / bandwidth, operations / rate)


def measure(row: Row, scratch: Path) -> publish.Measurement | None:
    data, worker = workloads.load(row.data, scratch), worker_for("ferrofit", CORES)
    evidence = worker.ask("prepare", row.model, row.ours, row.data, row.work, 0, scratch)
    ours = Entry("ferrofit", worker, evidence, [])
    peers = list(prepare_peers(row, data, ours, scratch))
    if not peers:
        return None
    running = peers
    for done in range(ROUNDS):
        if done >= 3 and sum(sum(entry.times) for entry in (ours, *peers)) > PATIENCE:
            break
        for entry in (ours, *running):
            time.sleep(0.15)  # The last contender's threads may still be spinning.
            entry.times.append(entry.worker.ask("time"))
        best = min(min(entry.times) for entry in peers)
        running = [entry for entry in running if min(entry.times) < 1.6 * best]
    peer = min(peers, key=lambda entry: statistics.median(entry.times))
    print(
        "  " + ", ".join(f"{e.name} {publish.duration(min(e.times))}" for e in peers),
        file=sys.stderr,
    )
    measurement = publish.Measurement(
        label=row.label(),
        ours=ours.times,
        peer_name=peer.name,
        peer=peer.times,
        must=row.must,
        goal=row.goal,
        memory=worker.ask("memory"),
        limit=least_seconds(row, data, ours),
        accuracy=accuracy(row, data, ours, peer, scratch),
    )
    for entry in (ours, *peers):
        entry.worker.ask("release")
    return measurement


def kde_growth(scratch: Path) -> float:
    """How much longer KernelNB takes to predict after training on 100 times the rows."""
    X, y, _ = workloads.load("tall-10", scratch)
    models = [ferrofit.KernelNB().fit(X[:rows], y[:rows]) for rows in (10_000, 1_000_000)]
    calls = [functools.partial(model.predict_proba, X[-100_000:]) for model in models]
    small, large = np.median([[median_seconds(call) for call in calls] for _ in range(ROUNDS)], 0)
    return float(large / small)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="the rows whose label has this; or real, or shapes"
    )
    parser.add_argument("--write", action="store_true", help="update those rows in the docs")
    options = parser.parse_args()
    for name, rows in TABLES.items():
        chosen = [row for row in rows if options.only in row.label() or options.only == name]
        if not chosen:
            continue
        with tempfile.TemporaryDirectory() as folder:
            measurements = []
            for row in chosen:
                print(row.label(), file=sys.stderr, flush=True)
                if measurement := measure(row, Path(folder)):
                    measurements.append(measurement)
                    print(f"  {measurement.ratio():.1f}x", file=sys.stderr, flush=True)
            has_kde = any(row.model == "KernelNB" for row in chosen)
            growth = kde_growth(Path(folder)) if has_kde else None
        text = publish.table(measurements, growth, machine_limits())
        print(text)
        if options.write:
            publish.write(name, text, is_whole=chosen == rows)


if __name__ == "__main__":
    main()
