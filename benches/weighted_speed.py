"""`WeightedNB`'s time to fit, beside additive boosting at its defaults and beside `KernelNB`."""

import argparse
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import ferrofit
import numpy as np
import tables
import workloads
from sklearn.datasets import make_classification


def seconds(work: Callable[[], object], repeats: int) -> float:
    return float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def against_boosting(name: str) -> None:
    from interpret.glassbox import ExplainableBoostingClassifier

    if name == "banana":
        with tempfile.TemporaryDirectory() as scratch:
            X, y, _ = workloads.load("banana", Path(scratch))
    else:
        _, X, y = tables.load("modeldata/wa_churn: churn")
    ours = seconds(lambda: ferrofit.WeightedNB().fit(X, y), 21)
    theirs = seconds(lambda: ExplainableBoostingClassifier(interactions=0, n_jobs=-1).fit(X, y), 1)
    print(f"{name}: {1000 * ours:.1f} ms; EBM {theirs:.1f} s; {theirs / ours:.0f} times as fast")


def against_kernel(name: str) -> None:
    X, y = make_classification(1_000_000, 20, n_informative=10, random_state=0)
    ours = seconds(lambda: ferrofit.WeightedNB().fit(X, y), 3)
    plain = seconds(lambda: ferrofit.KernelNB().fit(X, y).predict_proba(X), 3)
    print(f"{name}: {ours:.2f} s; KernelNB fits and predicts in {plain:.2f} s; {ours / plain:.1f}×")


if __name__ == "__main__":
    races = {"banana": against_boosting, "wa_churn": against_boosting, "million": against_kernel}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=races)
    work = parser.parse_args().work
    races[work](work)
