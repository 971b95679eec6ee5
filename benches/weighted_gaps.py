"""What a gap costs `WeightedNB` in a column whose effect others cancel.

Each figure is the held-out log loss with that column emptied, over that of a fit without it: with
the others silent, and with their curves standing alone.
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import tables
from boosting import split_table
from ferrofit import WeightedNB
from scipy.stats import gmean
from sklearn.metrics import log_loss

#: Its measurements all grow with the crab.
CRABS = "MASS/crabs: sex sp index"
SPLITS = 4


def ratios(entry: str, split: int) -> Iterator[dict[str, Any]]:
    X, X_test, y, y_test = split_table(entry, split)
    model = WeightedNB().fit(X, y)
    unguarded = copy.copy(model)
    unguarded._silences = []
    for column in X.columns[[position for (position, _), _ in model._silences]]:
        fewer = WeightedNB().fit(X.drop(columns=column), y)
        without = log_loss(y_test, fewer.predict_proba(X_test.drop(columns=column)))
        emptied = X_test.assign(**{column: np.nan})
        silent, alone = (log_loss(y_test, own.predict_proba(emptied)) for own in (model, unguarded))
        name = tables.load(entry)[0]
        yield {
            "table": name,
            "column": column,
            "silent": silent / without,
            "alone": alone / without,
        }


if __name__ == "__main__":
    entries = [CRABS, *tables.TUNING, *tables.HELD_OUT]
    found = pd.DataFrame(
        own for entry in entries for split in range(SPLITS) for own in ratios(entry, split)
    ).set_index(["table", "column"])
    print(found.groupby(["table", "column"]).agg(gmean).round(2).to_string())
    print(f"\nOver all {len(found)}:\n{found.agg([gmean, 'max']).round(2)}")
