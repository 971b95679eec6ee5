"""Every implementation in the speed table. Each imports its library only when it is made."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, Self

import numpy as np
from glmnet import Glmnet
from rows import OWN_SEARCH
from scipy import special, stats
from sklearn.model_selection import GridSearchCV

#: A first fit may spend this many seconds on loading data or compiling code.
WARM_UP = {"skglm": 60.0, "glmnet": 3.0}
OWN_THREADS = ("ferrofit", "intelex", "snapml", "skglm", "glum", "ferroml", "glmnet")
SERIAL = ("liblinear", "dual liblinear", "LinearSVC", "glmnet")


def make(model: str, name: str, rows: int, tol: float | None, **params: Any) -> Any:
    """The peer `name` for one of our models. Without `tol`, it stops where it does by default."""
    threads = int(os.environ["OMP_NUM_THREADS"])
    match name:
        case "ferrofit":
            return getattr(import_module("ferrofit"), model)(**params)
        case _ if model == "SVCCV":
            machine = make("SVC", "ferrofit" if name == OWN_SEARCH else name, rows, tol)
            grid = {"C": params["Cs"], "gamma": params["gammas"]}
            return GridSearchCV(machine, grid, n_jobs=threads)
        case "glmnet":
            return Glmnet(tol, **params)
        case "KDEpy" | "SciPy":
            return PeerKernelNB(name)
        case "EBM":
            boosting = import_module("interpret.glassbox").ExplainableBoostingClassifier
            return boosting(interactions=0, n_jobs=threads)
        case "LinearSVC":
            return make("LinearSVC", "liblinear", rows, tol, loss="hinge")
        case "dual liblinear":
            # Its tolerance is on the dual's slopes, and means far more digits.
            return make(model, "liblinear", rows, tol and 100 * tol, dual=True, **params)
        case "lbfgs on float64":
            return OnFloat64(make(model, "lbfgs", rows, tol, **params))
        case "ferroml" if model == "GaussianNB":
            return Ferroml("naive_bayes", model)
        case "ferroml":
            return Ferroml("linear", model, l2_penalty=1, tol=tol)
        case "glum":
            glm = import_module("glum").GeneralizedLinearRegressor
            return glm(family="binomial", alpha=1 / rows, l1_ratio=0, gradient_tol=tol)
        case "skglm":
            lasso = import_module("skglm").SparseLogisticRegression
            return lasso(alpha=1 / rows, tol=(tol or 1e-2) / 100)
        case "snapml":
            own = {"penalty": "l1", "dual": False} if params.get("l1_ratio") else {}
            snap = import_module("snapml").LogisticRegression
            return snap(fit_intercept=True, tol=tol, max_iter=100, n_jobs=threads, **own)
    return _sklearn(model, name, tol, params)


def _sklearn(model: str, name: str, tol: float | None, params: dict[str, Any]) -> Any:
    """scikit-learn's estimator or Intel's, where a logistic peer's `name` is that of its solver."""
    package = "sklearnex" if name == "intelex" else "sklearn"
    module = "linear_model" if "Logistic" in model else "svm" if "SV" in model else "naive_bayes"
    own: dict[str, Any] = {} if tol is None else {"tol": tol, "max_iter": 10_000}
    if "Logistic" in model:
        own["solver"] = "newton-cg" if name == "intelex" else name
    if model == "LogisticRegressionCV":
        own |= {"scoring": "neg_log_loss", "l1_ratios": (0.0,), "use_legacy_attributes": False}
    if name == "liblinear":
        own["random_state"] = 0
    if name == "liblinear" and "Logistic" in model and "solver" not in params and tol:
        # A large constant leaves the intercept almost unpenalised, as the others' is.
        own["intercept_scaling"] = 1e4
    return getattr(import_module(f"{package}.{module}"), model)(**own | params)


class OnFloat64:
    """Rounding can stop a solver short on float32, so this converts the rows first."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any) -> Any:
        return self.model.fit(X.astype(float), y)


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
        if self.library == "SciPy":
            return stats.gaussian_kde(values, bandwidth / deviation)
        grid, density = import_module("KDEpy").FFTKDE(bw=bandwidth).fit(values).evaluate(1024)
        return lambda points: np.interp(points, grid, density)

    def feature_log_likelihood(self, X: Any) -> Any:
        logs = [[np.log(f(x)) for f, x in zip(own, X.T, strict=True)] for own in self.densities]
        return np.transpose(logs, (2, 0, 1))

    def predict_proba(self, X: Any) -> Any:
        joint = [sum(np.log(f(x)) for f, x in zip(own, X.T, strict=True)) for own in self.densities]
        return special.softmax(np.transpose(joint) + self.log_priors, axis=1)
