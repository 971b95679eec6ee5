"""Held-out log loss of `WeightedNB`, with and without pairs, beside LightGBM and EBM.

EBM takes minutes, so `--cache` keeps the peers' losses in a folder for the next run.
"""

import argparse
from pathlib import Path
from typing import Any

import ferrofit
import joblib
import numpy as np
import pandas as pd
import tables
from boosting import ebm_loss, held_out_loss, lightgbm_loss
from scipy.stats import gmean
from sklearn.dummy import DummyClassifier

#: On a smaller table, one split says little, and EBM needs its bags.
LARGE = 2000


def compare(entry: str, cache: joblib.Memory) -> dict[str, Any]:
    name, X, y = tables.load(entry)
    splits, bags = (1, 1) if len(X) >= LARGE else (3, 4)
    losses = {
        "class shares": lambda split: held_out_loss(DummyClassifier(), entry, split),
        "MixedNB": lambda split: held_out_loss(ferrofit.MixedNB(), entry, split),
        "WeightedNB": lambda split: held_out_loss(ferrofit.WeightedNB(), entry, split),
        "LightGBM": lambda split: cache.cache(lightgbm_loss)(entry, split),
        "EBM": lambda split: cache.cache(ebm_loss)(entry, split, bags, True),
        "additive": lambda split: held_out_loss(ferrofit.WeightedNB(interactions=0), entry, split),
        "additive EBM": lambda split: cache.cache(ebm_loss)(entry, split, bags, False),
    }
    if len(X) < LARGE:
        del losses["EBM"]
    row = {"table": name, "rows": len(X), "columns": X.shape[1], "classes": len(set(y))}
    return row | {title: np.mean([*map(loss, range(splits))]) for title, loss in losses.items()}


def report(results: pd.DataFrame) -> None:
    print(results.to_string(index=False, float_format="%.3f", na_rep=""))
    large, is_binary = results[results.rows >= LARGE], results.classes == 2
    for rows, title, ours, theirs in (
        (large, "large tables", "WeightedNB", "LightGBM"),
        (large, "large tables", "WeightedNB", "EBM"),
        (large, "large tables", "additive", "LightGBM"),
        (results, "all tables", "WeightedNB", "additive"),
        (results[is_binary], "two classes", "additive", "additive EBM"),
        (results[~is_binary], "more classes", "additive", "additive EBM"),
    ):
        if len(rows):
            ratios = rows[ours] / rows[theirs]
            print(f"{ours} over {theirs}, {title}: {gmean(ratios):.3f}, worst {ratios.max():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the tables that chose the constants")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    cache = joblib.Memory(options.cache, verbose=0)
    entries = tables.TUNING if options.tuning else tables.HELD_OUT
    report(pd.DataFrame(compare(entry, cache) for entry in entries))


if __name__ == "__main__":
    main()
