"""Every implementation in the speed table. Each imports its library only when it is made."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, Self

import numpy as np
from scipy import special, stats

#: Takes the number of rows, and a tolerance if the solver has one.
Factory = Callable[[int, float], Any]


def _plain(module: str, name: str, **params: Any) -> Factory:
    return lambda rows, tol: getattr(import_module(module), name)(**params)


def _logistic(module: str, **params: Any) -> Factory:
    def make(rows: int, tol: float) -> Any:
        return import_module(module).LogisticRegression(tol=tol, max_iter=3000, **params)

    return make


def _glum(rows: int, tol: float) -> Any:
    glm = import_module("glum").GeneralizedLinearRegressor
    return glm(family="binomial", alpha=1 / rows, l1_ratio=0, gradient_tol=tol)


def _skglm(rows: int, tol: float) -> Any:
    return import_module("skglm").SparseLogisticRegression(alpha=1 / rows, tol=tol / 100)


def _snapml(**params: Any) -> Factory:
    def make(rows: int, tol: float) -> Any:
        threads = int(os.environ["OMP_NUM_THREADS"])
        model = import_module("snapml").LogisticRegression
        return model(fit_intercept=True, tol=tol, max_iter=100, n_jobs=threads, **params)

    return make


class Ferroml:
    """ferroml's estimators, which want labels as floats."""

    def __init__(self, module: str, name: str, **params: Any) -> None:
        self.make, self.params = getattr(import_module(f"ferroml.{module}"), name), params

    def fit(self, X: Any, y: Any) -> Any:
        return self.make(**self.params).fit(X, y.astype(float))


class PeerKernelNB:
    """Naive Bayes around another library's kernel density, with Silverman's rule."""

    def __init__(self, library: str) -> None:
        self.library = library

    def fit(self, X: Any, y: Any) -> Self:
        self.log_priors = np.log(np.bincount(y) / len(y))
        classes = range(len(self.log_priors))
        self.densities = [[self._density(column) for column in X[y == k].T] for k in classes]
        return self

    def _density(self, values: Any) -> Callable[[Any], Any]:
        deviation = values.std(ddof=1)
        low, high = np.percentile(values, [25, 75])
        bandwidth = 0.9 * min(deviation, (high - low) / 1.34) * len(values) ** -0.2
        if self.library == "scipy":
            return stats.gaussian_kde(values, bandwidth / deviation)
        grid, density = import_module("KDEpy").FFTKDE(bw=bandwidth).fit(values).evaluate(1024)
        return lambda points: np.interp(points, grid, density)

    def feature_log_likelihood(self, X: Any) -> Any:
        logs = [[np.log(f(x)) for f, x in zip(own, X.T, strict=True)] for own in self.densities]
        return np.transpose(logs, (2, 0, 1))

    def predict_proba(self, X: Any) -> Any:
        joint = [sum(np.log(f(x)) for f, x in zip(own, X.T, strict=True)) for own in self.densities]
        return special.softmax(np.transpose(joint) + self.log_priors, axis=1)


_LINEAR = "sklearn.linear_model"

#: For each model, its implementations by name.
CONTENDERS: dict[str, dict[str, Factory]] = {
    "GaussianNB": {
        "ferrofit": _plain("ferrofit", "GaussianNB"),
        "scikit-learn": _plain("sklearn.naive_bayes", "GaussianNB"),
        "ferroml": lambda rows, tol: Ferroml("naive_bayes", "GaussianNB"),
    },
    "KernelNB": {
        "ferrofit": _plain("ferrofit", "KernelNB"),
        "ferrofit rtol=0": _plain("ferrofit", "KernelNB", rtol=0),
        "KDEpy": lambda rows, tol: PeerKernelNB("KDEpy"),
        "SciPy": lambda rows, tol: PeerKernelNB("scipy"),
    },
    "LogisticRegression": {
        "ferrofit": _plain("ferrofit", "LogisticRegression"),
        "ferrofit L1": _plain("ferrofit", "LogisticRegression", l1_ratio=1),
        "scikit-learn": _plain(_LINEAR, "LogisticRegression"),
        "lbfgs": _logistic(_LINEAR),
        "newton-cholesky": _logistic(_LINEAR, solver="newton-cholesky"),
        "newton-cg": _logistic(_LINEAR, solver="newton-cg"),
        "intelex": _logistic("sklearnex.linear_model", solver="newton-cg"),
        "ferrofit C=10": _plain("ferrofit", "LogisticRegression", C=10),
        "lbfgs C=10": _logistic(_LINEAR, C=10),
        "newton-cg C=10": _logistic(_LINEAR, C=10, solver="newton-cg"),
        **{
            f"ferrofit C={C} L1": _plain("ferrofit", "LogisticRegression", C=C, l1_ratio=1)
            for C in (10, 100)
        },
        # A large constant leaves liblinear's intercept almost unpenalised, as the others' is.
        **{
            f"liblinear C={C} L1": _logistic(
                _LINEAR, C=C, l1_ratio=1, solver="liblinear", intercept_scaling=1e4, random_state=0
            )
            for C in (10, 100)
        },
        "glum": _glum,
        "skglm": _skglm,
        "snapml": _snapml(),
        "snapml L1": _snapml(penalty="l1", dual=False),
        "ferroml": lambda rows, tol: Ferroml("linear", "LogisticRegression", l2_penalty=1, tol=tol),
    },
    "LogisticRegressionCV": {
        "ferrofit": _plain("ferrofit", "LogisticRegressionCV"),
        "newton-cholesky": _plain(
            _LINEAR,
            "LogisticRegressionCV",
            solver="newton-cholesky",
            scoring="neg_log_loss",
            l1_ratios=(0.0,),
            use_legacy_attributes=False,
        ),
    },
    **{
        name: {
            "ferrofit": _plain("ferrofit", name),
            "scikit-learn": _plain("sklearn.naive_bayes", name),
        }
        for name in ("MultinomialNB", "BernoulliNB", "CategoricalNB")
    },
    "LinearSVC": {
        "ferrofit": _plain("ferrofit", "LinearSVC"),
        "ferrofit hinge": _plain("ferrofit", "LinearSVC", loss="hinge"),
        "liblinear": _plain("sklearn.svm", "LinearSVC", random_state=0),
        "liblinear hinge": _plain("sklearn.svm", "LinearSVC", loss="hinge", random_state=0),
    },
    "SVC": {
        "ferrofit": _plain("ferrofit", "SVC"),
        "ferrofit Platt": _plain("ferrofit", "SVC", probability=True),
        "scikit-learn": _plain("sklearn.svm", "SVC"),
        "scikit-learn Platt": _plain("sklearn.svm", "SVC", probability=True),
        "intelex": _plain("sklearnex.svm", "SVC"),
        "intelex Platt": _plain("sklearnex.svm", "SVC", probability=True),
    },
}
