"""What `WeightedNB`'s options cost in held-out log loss, and in time."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import tables
from boosting import held_out_loss, split_table
from ferrofit import WeightedNB
from scipy.special import expit, logit
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils import compute_sample_weight
from timing import best_times

DRAWS, SPLITS, SIZES, TEST_ROWS = 4, 5, (500, 3000, 20_000), 20_000
#: Log odds from six normal columns, which never fall in "a" or in "b".
RISING: dict[str, Callable[[pd.DataFrame], Any]] = {
    "straight": lambda X: X.a + X.b / 2 + np.sin(2 * X.c),
    "steps": lambda X: 2 * (X.a > 0.5) + 1 * (X.b > -1) - 1 + X.c,
    "flat": lambda X: X.c - X.d**2 / 2,
    "a pair that switches it off": lambda X: 2 * X.a * (X.c > 0) + X.b / 2,
    "four pairs": lambda X: X.a * sum(X[own] > 0 for own in "cdef") * 0.7 + X.b,
    "a pair of both": lambda X: 2 * np.minimum(X.a, X.b) + 1 + X.c,
    "rare": lambda X: X.a + X.b * (X.c > 0) - 4,
}
#: Log odds that do fall in "a", with which "c" is correlated.
FALLING: dict[str, Callable[[pd.DataFrame], Any]] = {
    "backwards": lambda X: -3 * X.a + X.b + X.d,
    "backwards and rare": lambda X: -2 * X.a + X.b + X.c - 5,
    "a valley": lambda X: 2 * X.a**2 - 2 + X.b + X.d,
    "a saddle": lambda X: 3 * X.a * X.d + X.b,
}
#: The directions that anyone in the field would expect, for the later class in sorted order.
EXPECTED = {
    "modeldata/credit_data: Status": {"Income": 1, "Assets": 1, "Seniority": 1, "Amount": -1},
    "modeldata/lending_club: Class": {"int_rate": -1, "inq_last_6mths": -1, "annual_inc": 1},
    "ISLR/Default: default": {"balance": 1},
    "AER/HMDA: deny": {"pirat": 1, "lvrat": 1, "chist": 1, "mhist": 1},
    "AER/CreditCard: card share expenditure": {"reports": -1, "income": 1},
    "modeldata/mlc_churn: churn": {"number_customer_service_calls": 1},
    "survival/flchain: death futime chapter": {"age": 1, "kappa": 1, "lambda": 1},
    "MASS/Pima.te: type": {"glu": 1, "bmi": 1, "ped": 1},
    "carData/TitanicSurvival: survived": {"age": -1},
    "DAAG/spam7: yesno": {"dollar": 1, "bang": 1, "money": 1, "n000": 1},
    "carData/Arrests: released": {"checks": -1},
}


def draw(truth: Callable[[pd.DataFrame], Any], rows: int, seed: int) -> tuple[pd.DataFrame, Any]:
    rng = np.random.default_rng([seed, rows])
    X = pd.DataFrame(rng.normal(size=(rows, 6)), columns=list("abcdef"))
    X["c"] = 0.6 * X.a + 0.8 * X.c if truth in FALLING.values() else X.c
    return X, rng.random(rows) < expit(truth(X))


def drawn_tables(truth: Callable[[pd.DataFrame], Any]) -> Iterator[tuple[Any, ...]]:
    for rows in SIZES:
        for seed in range(DRAWS):
            yield *draw(truth, rows, seed), *draw(truth, TEST_ROWS, DRAWS + seed)


def summary(ratios: list[float]) -> str:
    return f"{gmean(ratios):.3f}, worst {max(ratios):.3f}"


def true_constraints() -> None:
    print("Log loss under true constraints over that without")
    for title, truth in RISING.items():
        models, ratios = [WeightedNB(monotonic_cst={"a": 1, "b": 1}), WeightedNB()], []
        for X, y, X_test, y_test in drawn_tables(truth):
            ours, free = (log_loss(y_test, own.fit(X, y).predict_proba(X_test)) for own in models)
            ratios.append(ours / free)
        print(f"  {title:30}{summary(ratios)}")
    for entry, signs in EXPECTED.items():
        ours, free = (
            sum(held_out_loss(WeightedNB(monotonic_cst=own), entry, n) for n in range(SPLITS))
            for own in (signs, None)
        )
        print(f"  {tables.load(entry)[0]:30}{ours / free:.3f}")


def false_constraints() -> None:
    print("Under a false one: the slope of calibration, and log loss over that without the column")
    for title, truth in FALLING.items():
        slopes, ratios = [], []
        for X, y, X_test, y_test in drawn_tables(truth):
            chances = WeightedNB(monotonic_cst={"a": 1}).fit(X, y).predict_proba(X_test)
            without = WeightedNB().fit(X.iloc[:, 1:], y).predict_proba(X_test.iloc[:, 1:])
            line = LogisticRegression(C=np.inf).fit(logit(chances[:, 1:]), y_test)
            slopes.append(line.coef_[0, 0])
            ratios.append(log_loss(y_test, chances) / log_loss(y_test, without))
        by_size = np.reshape(slopes, (len(SIZES), -1)).mean(axis=1)
        print(f"  {title:30}slopes {by_size.round(2)} at {SIZES} rows; {summary(ratios)}")


def class_weights() -> None:
    ratios = []
    for entry in EXPECTED:
        X, X_test, y, y_test = split_table(entry, 0)
        weights, test_weights = (compute_sample_weight("balanced", own) for own in (y, y_test))
        models = WeightedNB(class_weight="balanced").fit(X, y), WeightedNB().fit(X, y, weights)
        ours, by_row = (
            log_loss(y_test, own.predict_proba(X_test), sample_weight=test_weights)
            for own in models
        )
        ratios.append(ours / by_row)
    print(f"Balanced log loss with class_weight over that with sample_weight: {summary(ratios)}")


def fit_times() -> None:
    def cost(X: pd.DataFrame, y: Any, table: pd.DataFrame, **options: Any) -> float:
        with_it, plain = best_times(
            [lambda: WeightedNB(**options).fit(table, y), lambda: WeightedNB().fit(X, y)]
        )
        return with_it / plain

    print("Time to fit over that without the option")
    for rows in (5000, 100_000):
        X, _ = draw(RISING["flat"], rows, 0)
        rng = np.random.default_rng(0)
        instants = rng.integers(10**8, size=rows) + 1_600_000_000
        when = pd.to_datetime(instants, unit="s", utc=True).tz_convert("Europe/Berlin")
        calendar = (when.day_of_week > 4) + np.cos(when.hour / 3.82) + np.cos(when.month / 1.91)
        odds = RISING["a pair that switches it off"](X) + np.asarray(calendar)
        X, y = X.assign(f=X.f.where(X.f < 1, -9), when=instants), rng.random(rows) < expit(odds)
        cases: dict[str, tuple[pd.DataFrame, dict[str, Any]]] = {
            "special_values": (X, {"special_values": {"f": [-9]}}),
            "true monotonic_cst": (X, {"monotonic_cst": {"a": 1, "b": 1}}),
            "false monotonic_cst": (X, {"monotonic_cst": {"a": -1, "b": -1}}),
            "class_weight": (X, {"class_weight": "balanced"}),
            "a time with all three parts": (X.assign(when=when), {}),
        }
        ratios = {title: cost(X, y, own, **options) for title, (own, options) in cases.items()}
        y = rng.random(rows) < expit(odds + np.sin(instants / 1e7))
        ratios["the same, and a forecast"] = cost(X, y, X.assign(when=when))
        for title, ratio in ratios.items():
            print(f"  {rows:7,} × 7, {title:30}{ratio:.2f}")


def main() -> None:
    parts = {
        own.__name__: own for own in (true_constraints, false_constraints, class_weights, fit_times)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for part in [parts[only]] if only else parts.values():
        part()


if __name__ == "__main__":
    main()
