"""`WeightedNB`'s time to fit the large held-out tables, beside LightGBM's; and a tall one."""

import functools
import timeit
import warnings
from statistics import geometric_mean, median
from typing import Any

import ferrofit
import tables
from boosting import StoppedLightGBM, split_table
from quality import LARGE
from sklearn.datasets import make_classification


def seconds(model: Any, X: Any, y: Any) -> float:
    with warnings.catch_warnings(action="ignore"):
        return median(timeit.repeat(functools.partial(model.fit, X, y), number=1, repeat=3))


def main() -> None:
    ratios = []
    for entry in tables.HELD_OUT:
        name, whole, _ = tables.load(entry)
        if len(whole) >= LARGE:
            X, _, y, _ = split_table(entry, 0)
            ours = seconds(ferrofit.WeightedNB(), X, y)
            theirs = min(seconds(StoppedLightGBM(threads), X, y) for threads in (1, 2))
            ratios.append(theirs / ours)
            print(
                f"{name:16}{1e3 * ours:7.1f} ms; LightGBM {1e3 * theirs:7.1f} ms; {ratios[-1]:.1f}×"
            )
    print(f"Geometric mean {geometric_mean(ratios):.1f}×, least {min(ratios):.1f}×")
    X, y = make_classification(1_000_000, 20, n_informative=10, random_state=0)
    for interactions in ("auto", 0):
        own = seconds(ferrofit.WeightedNB(interactions=interactions), X, y)
        print(f"1,000,000 × 20, {interactions=}: {own:.1f} s")


if __name__ == "__main__":
    main()
