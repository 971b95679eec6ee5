"""Held-out log loss of `WeightedNB` beside `MixedNB`, logistic regression and additive boosting.

Boosting takes minutes, so `--cache` keeps its losses in a folder for the next run.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import ferrofit
import joblib
import numpy as np
import pandas as pd
import tables
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def one_hot_logistic() -> Any:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(columns, ferrofit.LogisticRegression())


def held_out_loss(model: Any, entry: str, split: int) -> float:
    _, X, y = tables.load(entry)
    train, test = next(StratifiedShuffleSplit(1, test_size=0.3, random_state=split).split(X, y))
    with warnings.catch_warnings(action="ignore"):
        model.fit(X.iloc[train], y[train])
        return float(log_loss(y[test], model.predict_proba(X.iloc[test])))


def boosting_loss(entry: str, split: int, bags: int) -> float:
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(interactions=0, outer_bags=bags, n_jobs=1)
    return held_out_loss(model, entry, split)


def compare(entry: str, splits: int, bags: int, cache: joblib.Memory) -> dict[str, Any]:
    name, X, y = tables.load(entry)
    row = {"table": name, "rows": len(X), "columns": X.shape[1], "classes": len(set(y))}
    models = {
        "class shares": DummyClassifier(),
        "MixedNB": ferrofit.MixedNB(),
        "logistic": one_hot_logistic(),
        "WeightedNB": ferrofit.WeightedNB(),
    }
    for title, model in models.items():
        row[title] = np.mean([held_out_loss(model, entry, split) for split in range(splits)])
    row["EBM"] = np.mean([cache.cache(boosting_loss)(entry, n, bags) for n in range(splits)])
    return row | {"ratio": row["WeightedNB"] / row["EBM"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--bags", type=int, default=8, help="EBM's outer_bags; its default is 14")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    cache = joblib.Memory(options.cache, verbose=0)
    for title, entries in {"Tuning": tables.TUNING, "Held-out": tables.HELD_OUT}.items():
        results = pd.DataFrame(compare(e, options.splits, options.bags, cache) for e in entries)
        print(f"\n{title} tables\n{results.to_string(index=False, float_format='%.3f')}")
        for is_binary, ratios in results.groupby(results.classes == 2).ratio:
            kind = "two classes" if is_binary else "more classes"
            print(f"Over EBM, {kind}: mean {ratios.mean():.3f}, worst {ratios.max():.3f}")


if __name__ == "__main__":
    main()
