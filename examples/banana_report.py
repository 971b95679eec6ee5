"""Reproduce the banana report of Ostendorp, Anker and Heinrich: published beside reproduced.

Usage: python examples/banana_report.py data/banana_quality.csv
docs/data.md says where to download the file. This needs pandas, from the "cli" extra.
"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
from ferrofit import SVC, GaussianNB, KernelNB, LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split


def rule_times_deviation(values: np.ndarray) -> float:
    """The bandwidth that gives the report's counts: its own rule, times σ once more."""
    deviation, (low, high) = values.std(ddof=1), np.percentile(values, [25, 75])
    return float(0.9 * min(deviation, (high - low) / 1.34) * len(values) ** -0.2 * deviation)


MODELS = [
    ("Gaussian NB", GaussianNB(), "735/682/117/66"),
    ("KDE NB, rule times sd", KernelNB(bandwidth=rule_times_deviation), "699/699/100/102"),
    ("KDE NB, rule as written", KernelNB(), "-"),
    ("SVC, RBF kernel", SVC(), "781/790/9/20"),
    ("Logistic regression", LogisticRegression(), "-"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", help="the Banana Quality data")
    try:
        table = pd.read_csv(parser.parse_args().csv).dropna(how="all")
        y, X = table["Quality"].to_numpy(), table.loc[:, "Size":"Acidity"].to_numpy(float)
    except (OSError, KeyError, ValueError) as error:
        parser.error(f"that is not Kaggle's banana_quality.csv: {error!r}; see docs/data.md")
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=42, stratify=y)

    def outcome(model: Any) -> str:
        predicted = model.predict(X_test)
        (tn, fp), (fn, tp) = confusion_matrix(y_test, predicted, labels=["Bad", "Good"])
        return f"{f'{tp}/{tn}/{fp}/{fn}':>17}{(tp + tn) / len(y_test):10.6f}"

    print("Counts are TP/TN/FP/FN, and Good is positive.\n")
    print(f"{'model':24}{'published':>16}{'reproduced':>17}{'accuracy':>10}{'fit':>11}")
    for name, model, published in MODELS:
        model.fit(X, y)  # A warm-up for the timed fit.
        start = time.perf_counter()
        model.fit(X, y)
        milliseconds = 1e3 * (time.perf_counter() - start)
        print(f"{name:24}{published:>16}{outcome(model)}{milliseconds:8.1f} ms")

    print(f"\n{'fixed bandwidth':24}{'reproduced':>17}{'accuracy':>10}{'on training':>13}")
    sweep: dict[str, Any] = {"10 times sd": lambda values: 10 * values.std()}
    sweep |= {str(width): width for width in (10, 2, 1, 0.1, 0.05, 0.0001)}
    for name, bandwidth in sweep.items():
        model = KernelNB(bandwidth=bandwidth).fit(X, y)
        print(f"{name:24}{outcome(model)}{model.score(X, y):13.6f}")
    print(
        "\nThe report's KDE counts need its rule times the standard deviation; its accuracy of"
        "\n0.874375 contradicts those counts; and bandwidth 10 does not label every row Good."
        "\nSee docs/reproductions.md."
    )


if __name__ == "__main__":
    main()
