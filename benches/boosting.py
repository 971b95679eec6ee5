"""The boosted peers of `WeightedNB`, and the held-out loss of any model on a public table."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import tables
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split


def split_table(entry: str, split: int) -> list[Any]:
    """Training and test rows, and their labels. Text becomes categories, as LightGBM needs."""
    _, X, y = tables.load(entry)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    return list(train_test_split(X, y, test_size=0.3, random_state=split, stratify=y))


def held_out_loss(model: Any, entry: str, split: int) -> float:
    X, X_test, y, y_test = split_table(entry, split)
    with warnings.catch_warnings(action="ignore"):
        return float(log_loss(y_test, model.fit(X, y).predict_proba(X_test)))


class StoppedLightGBM:
    """LightGBM's defaults, stopped after 20 rounds without a gain on 15 % of the rows."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        import lightgbm

        X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.15, random_state=0, stratify=y)
        self.model = lightgbm.LGBMClassifier(n_estimators=2000, n_jobs=self.threads, verbose=-1)
        stop = lightgbm.early_stopping(20, verbose=False)
        self.model.fit(X, y, eval_set=[(X_stop, y_stop)], callbacks=[stop])
        return self

    def predict_proba(self, X: pd.DataFrame) -> Any:
        return np.asarray(self.model.predict_proba(X))


def lightgbm_loss(entry: str, split: int) -> float:
    return held_out_loss(StoppedLightGBM(threads=1), entry, split)


def ebm_loss(entry: str, split: int, bags: int, has_pairs: bool) -> float:
    from interpret.glassbox import ExplainableBoostingClassifier

    options = {} if has_pairs else {"interactions": 0}
    model = ExplainableBoostingClassifier(outer_bags=bags, n_jobs=1, **options)
    return held_out_loss(model, entry, split)
