"""Reproduce a from-scratch tutorial's 92.78 % on the digits 0 and 1, and explain it.

Usage: python examples/digits_tutorial.py [PICTURE.png]
This needs matplotlib, from the "plot" extra.
"""

import argparse
import math
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import ferrofit.plot
import matplotlib.pyplot as plt
import numpy as np
from ferrofit import SGDLogisticRegression
from sklearn.datasets import load_digits

RATE, EPOCHS = 1e-4, 100
X, y = load_digits(n_class=2, return_X_y=True)


def in_python() -> list[float]:
    weights, examples = [1.0] * 64, list(zip(X.tolist(), y.tolist(), strict=True))
    for _ in range(EPOCHS):
        for pixels, label in examples:
            score = sum(w * x for w, x in zip(weights, pixels, strict=True))
            step = RATE * (label - 1 / (1 + math.exp(-score)))
            weights = [w + step * x for w, x in zip(weights, pixels, strict=True)]
    return weights


def in_numpy() -> np.ndarray:
    weights = np.ones(64)
    for _ in range(EPOCHS):
        weights += RATE * (y - 1 / (1 + np.exp(-X @ weights))) @ X
    return weights


def in_rust(batch_size: int | None) -> SGDLogisticRegression:
    return SGDLogisticRegression(
        learning_rate=RATE,
        epochs=EPOCHS,
        batch_size=batch_size,
        initial_weight=1.0,
        fit_intercept=False,
        shuffle=False,
    ).fit(X, y)


def report_time(name: str, train: Callable[[], Any]) -> None:
    train()  # A warm-up for the timed run.
    start = time.perf_counter()
    weights = train()
    milliseconds = 1e3 * (time.perf_counter() - start)
    print(f"{name:28}{milliseconds:9.1f} ms   norm of the weights {np.linalg.norm(weights):.12f}")


def draw(model: SGDLogisticRegression, path: str) -> None:
    figure, (curve, before, after) = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
    untrained = deepcopy(model)
    untrained.coef_ = np.ones_like(model.coef_)
    ferrofit.plot.loss_curve(model, ax=curve).set_title("Training loss")
    ferrofit.plot.weights_image(untrained, ax=before).set_title("Weights before")
    ferrofit.plot.weights_image(model, ax=after).set_title("Weights after: red is for 1")
    figure.savefig(path)
    plt.close(figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="digits_tutorial.png")
    picture, model = parser.parse_args().picture, in_rust(batch_size=1)

    probabilities = 1 / (1 + np.exp(-model.decision_function(X)))
    for rule, predicted in [("int(p)", probabilities.astype(int)), ("p > 0.5", model.predict(X))]:
        right = np.sum(predicted == y)
        print(f"Right with {rule + ':':9}{right} of {len(y)} = {100 * right / len(y):.2f} %")
    print(
        "\nThe tutorial truncates each probability with int(p), so a row counts as a 1 only where"
        "\np rounds to exactly 1.0. The model itself gets every row right.\n"
    )
    report_time("pure Python, row by row", in_python)
    report_time("Rust, row by row", lambda: in_rust(1).coef_)
    report_time("NumPy, the whole set", in_numpy)
    report_time("Rust, the whole set", lambda: in_rust(None).coef_)
    draw(model, picture)
    print(f"\nDrew the loss curve and the weights in {picture}")


if __name__ == "__main__":
    main()
