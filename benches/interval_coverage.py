"""How often the 95 % interval of `logistic_summary` covers a true slope, by simulation."""

from typing import Any

import numpy as np
from ferrofit import LogisticRegression, logistic_summary
from scipy.special import expit, ndtr

TRIALS = 4000
SLOPES = np.array([1.0, -0.5])


def draw(rng: np.random.Generator, rows: int, intercept: float) -> tuple[Any, Any]:
    """A 0/1 column and a normal one, with labels from the logistic model."""
    X = np.c_[np.arange(rows) % 3 == 0, rng.normal(size=rows)]
    return X, rng.random(rows) < expit(intercept + X @ SLOPES)


def class_weights(rng: np.random.Generator) -> Any:
    X, y = draw(rng, 2000, -3)
    return logistic_summary(LogisticRegression(C=np.inf, class_weight="balanced").fit(X, y), X, y)


def clusters(rng: np.random.Generator, is_told: bool = True) -> Any:
    """100 clusters of 10. Their rows share noise, and yet each follows the logistic model."""
    groups = np.arange(1000) // 10

    def correlated() -> Any:
        return (rng.normal(size=100)[groups] + rng.normal(size=1000)) / np.sqrt(2)

    X = np.c_[groups % 3 == 0, correlated()]
    y = ndtr(correlated()) < expit(X @ SLOPES - 0.5)
    model = LogisticRegression(C=np.inf).fit(X, y)
    return logistic_summary(model, X, y, clusters=groups if is_told else None)


def firth(rng: np.random.Generator, rows: int, intercept: float) -> Any:
    while not (data := draw(rng, rows, intercept))[1].any():
        pass
    return logistic_summary(LogisticRegression(firth=True).fit(*data), *data)


def main() -> None:
    cases = {
        "balanced class weights, 2,000 rows, 8 % events": class_weights,
        "100 clusters of 10 rows": clusters,
        "the same without `clusters=`": lambda rng: clusters(rng, is_told=False),
        "Firth, 40 rows": lambda rng: firth(rng, 40, -1),
        "Firth, 500 rows, 2 % events": lambda rng: firth(rng, 500, -4.5),
    }
    print("| case | 0/1 column | normal column |\n|---|--:|--:|")
    for name, case in cases.items():
        rng = np.random.default_rng(0)
        ends = np.array([case(rng).to_frame()[["ci_low", "ci_high"]][1:] for _ in range(TRIALS)])
        shares = np.mean((ends[..., 0] < SLOPES) & (ends[..., 1] > SLOPES), axis=0)
        print("| {} | {:.1f} % | {:.1f} % |".format(name, *100 * shares), flush=True)


if __name__ == "__main__":
    main()
