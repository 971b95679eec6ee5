"""Data and estimators that several test modules use."""

import ferrofit
import numpy as np
import pytest
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags

X4, Y4 = np.array([[0.0], [1], [4], [5]]), np.array([0, 0, 1, 1])
X8, Y8 = np.array([[0.0]] * 4 + [[1.0]] * 4), np.array([0, 0, 0, 1, 0, 1, 1, 1])

#: Settings that make a fit quick or repeatable, or that turn on more of it.
_SETTINGS = {
    "LogisticRegressionCV": {"Cs": 3, "cv": 2},
    # The classes of a test overlap so much that a smaller nu may leave no margin.
    "NuSVC": {
        "nu": 0.95,
        "tol": 1e-10,
        "class_weight": "balanced",
        "probability": True,
        "random_state": 0,
    },
    "OneClassSVM": {"tol": 1e-10},
    "OneVsRestClassifier": {"estimator": ferrofit.LogisticRegression(tol=1e-9)},
    "SGDLogisticRegression": {"epochs": 20, "learning_rate": 1e-3, "random_state": 0},
    "SVC": {"probability": True, "random_state": 0},
    "SVCCV": {"Cs": [1, 10], "gammas": 2, "cv": 2, "tol": 1e-10},
}
#: Every public estimator, so that a new one is tested without being listed.
NAMED = {
    name: kind(**_SETTINGS.get(name, {}))
    for name in ferrofit.__all__
    if isinstance(kind := getattr(ferrofit, name), type) and issubclass(kind, BaseEstimator)
}
ESTIMATORS = list(NAMED.values())
CLASSIFIERS = list(filter(is_classifier, ESTIMATORS))


def takes(model, tag):
    return getattr(get_tags(model).input_tags, tag)


def taking(tag):
    """The estimators with this one of scikit-learn's input tags."""
    return [model for model in ESTIMATORS if takes(model, tag)]


def having(name):
    """The estimators with this method or parameter."""
    return [model for model in ESTIMATORS if hasattr(model, name)]


def suited(model, X):
    """Any numbers, as cells that the model takes. Whole numbers from 0 to 7 stay as they are."""
    if takes(model, "categorical"):
        return np.minimum(np.abs(X), 7).round()
    return np.abs(X) if takes(model, "positive_only") else X


def answers(model, X):
    """The finest answer that any classifier has: its probabilities, or else its scores."""
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)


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


def counts(rows=90, features=4, classes=3, seed=0):
    """Overlapping classes, in small whole numbers that every estimator takes."""
    X, y = blobs(rows, features, classes, seed)
    return (1.5 * X + 1).round().clip(0, 7) + 0.0, y


def column(values):
    return np.asarray(values, dtype=float).reshape(-1, 1)
