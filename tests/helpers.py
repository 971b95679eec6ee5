"""Data and estimators that several test modules use."""

import ferrofit
import numpy as np
import pytest

X4, Y4 = np.array([[0.0], [1], [4], [5]]), np.array([0, 0, 1, 1])
X8, Y8 = np.array([[0.0]] * 4 + [[1.0]] * 4), np.array([0, 0, 0, 1, 0, 1, 1, 1])

ESTIMATORS = [
    ferrofit.GaussianNB(),
    ferrofit.KernelNB(),
    ferrofit.MixedNB(),
    ferrofit.LogisticRegression(),
    ferrofit.LogisticRegressionCV(Cs=3, cv=2),
    ferrofit.SGDLogisticRegression(epochs=20, learning_rate=1e-3, random_state=0),
    ferrofit.SVC(probability=True, random_state=0),
]


def each(estimators):
    """Run a test on a new copy of each estimator, which it receives as `model`."""
    return pytest.mark.parametrize(
        "model", estimators, indirect=True, ids=lambda model: type(model).__name__
    )


def blobs(rows=200, features=5, classes=3, seed=0, spread=0.7):
    """Overlapping classes, each of which has rows."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    centres = spread * rng.normal(size=(classes, features))
    return centres[y] + rng.normal(size=(rows, features)), y


def column(values):
    return np.asarray(values, dtype=float).reshape(-1, 1)
