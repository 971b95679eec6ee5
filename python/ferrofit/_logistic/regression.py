"""Logistic regression with any penalty."""

import math
import warnings
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ferrofit import _ferrofit
from ferrofit._base import Layout, Table, atomic
from ferrofit._logistic.linear import LinearClassifier, score_count
from ferrofit._parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    POSITIVE_OR_INFINITE,
    RANDOM_STATE,
    VERBOSE,
    Rule,
    integer,
    one_of,
)
from ferrofit._targets import TrainingSet, class_weights, training_set
from ferrofit._validation import Floats, check_features, column_labels, naming_columns

SOLVER_RULES = {
    "dual": BOOLEAN,
    "tol": NON_NEGATIVE,
    "fit_intercept": BOOLEAN,
    "intercept_scaling": POSITIVE,
    "class_weight": CLASS_WEIGHT,
    "random_state": RANDOM_STATE,
    "solver": one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
    "max_iter": integer(0),
    "verbose": VERBOSE,
    "n_jobs": NONE | integer(-(2**31)),
}


class Objective(NamedTuple):
    c: float
    l1_ratio: float
    fit_intercept: bool
    penalised_intercept: float | None
    tol: float
    max_iter: int


def resolve_l1_ratio(penalty: str | None, l1_ratio: float | None) -> float:
    """Reconcile scikit-learn's two spellings. Its default `l1_ratio` of 0 counts as not given."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
    if penalty in ("deprecated", "elasticnet"):
        return float(l1_ratio or 0.0)
    implied = 1.0 if penalty == "l1" else 0.0
    if l1_ratio and l1_ratio != implied:
        raise ValueError(
            f"penalty={penalty!r} contradicts l1_ratio={l1_ratio}. Leave penalty out, and set "
            "l1_ratio alone: 0 is L2, 1 is L1, and anything between is elastic net."
        )
    return implied


class LogisticBase(LinearClassifier):
    """The steps that the plain and the cross-validated estimator share."""

    tol: float
    fit_intercept: bool
    intercept_scaling: float
    class_weight: Any
    solver: str
    max_iter: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear"
        return tags

    def _objective(self, C: float, l1_ratio: float) -> Objective:
        is_liblinear = self.solver == "liblinear"
        if len(self.classes_) < 2:
            raise ValueError(
                "This solver needs samples of at least 2 classes in the data, but the data "
                f"contains only one class: {self.classes_[0]!r}"
            )
        if is_liblinear and len(self.classes_) > 2:
            raise ValueError(
                "The 'liblinear' solver does not support multiclass classification (n_classes "
                ">= 3). Only binary classification is supported; leave solver out for a softmax."
            )
        scaling = self.intercept_scaling if is_liblinear else None
        return Objective(C, l1_ratio, bool(self.fit_intercept), scaling, self.tol, self.max_iter)

    def _with_class_weights(self, data: TrainingSet) -> TrainingSet:
        if self.class_weight is None:
            return data
        return data.reweighted(class_weights(self.class_weight, self.classes_, data.class_totals()))

    def _warn_of(self, ending: str, where: str = "") -> None:
        causes = {
            "separated": (
                f"The classes are separated{where}: some combination of columns never points to "
                "the wrong class, so without a penalty no finite optimum exists. The coefficients "
                "predict well, but their size is arbitrary. Set a finite C."
            ),
            "unfinished": (
                f"The solver failed to converge{where} within max_iter={self.max_iter} Newton "
                "steps. Increase max_iter, or lower C if the classes are nearly separated or the "
                "columns nearly collinear."
            ),
        }
        if ending in causes:
            warnings.warn(causes[ending], ConvergenceWarning, stacklevel=5)


class LogisticRegression(LogisticBase):
    """Logistic regression, binary or softmax, that reaches its optimum on unscaled data.

    It minimises scikit-learn's objective, ``C * sum(weight * log_loss) + penalty``, and chooses
    its method from the shape of the problem.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}, optional
        The older spelling of `l1_ratio` and ``C=np.inf``. A contradictory pair is refused.
    C : float, default=1.0
        The inverse of the penalty's strength. ``np.inf`` means no penalty.
    l1_ratio : float, default=0.0
        0 is L2, 1 is L1, and anything between is elastic net.
    tol : float, default=1e-4
        The objective ends within about ``tol**2`` of its minimum, relatively.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    intercept_scaling : float, default=1
        With ``solver="liblinear"``, the intercept is penalised like the coefficient of a column
        that holds this constant.
    class_weight : dict or "balanced", default=None
        A weight for each class, which multiplies the sample weights.
    solver : str, default="lbfgs"
        Any of scikit-learn's names, with any penalty. Only "liblinear" changes the model.
    max_iter : int, default=100
        The most Newton steps.
    verbose : int, default=0
        Whether to print each step.
    warm_start : bool, default=False
        Whether to start from the previous fit.
    dual, random_state, n_jobs
        Accepted so that existing code runs. They cannot change the optimum.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients: one set for two classes, and otherwise one for each class.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    n_iter_ : ndarray of shape (1,)
        The Newton steps taken.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from ferrofit import LogisticRegression
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(LogisticRegression().fit(X, y).score(X, y), 2)
    0.96
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "penalty": one_of("l1", "l2", "elasticnet", "deprecated") | NONE,
        "C": POSITIVE_OR_INFINITE,
        "l1_ratio": FRACTION | NONE,
        "warm_start": BOOLEAN,
        **SOLVER_RULES,
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        X = check_features(self, X, reset=True, accept_sparse=True)
        data, self.classes_ = training_set(X, y, sample_weight)
        objective, data = self._objective(*self._penalty()), self._with_class_weights(data)
        with naming_columns(column_labels(self)):
            fitted = _ferrofit.logistic_fit(data, objective, self._start(), bool(self.verbose))
        return self._adopt(*fitted)

    def _penalty(self) -> tuple[float, float]:
        """`C` and `l1_ratio`, from either spelling."""
        if self.penalty is None and self.C not in (1.0, math.inf):
            raise ValueError(
                f"penalty=None contradicts C={self.C}. Leave penalty out for a penalised model, "
                "or set C=np.inf for none."
            )
        C = math.inf if self.penalty is None else self.C
        return C, resolve_l1_ratio(self.penalty, self.l1_ratio)

    def _start(self) -> tuple[Floats, Floats] | None:
        shape = (score_count(len(self.classes_)), self.n_features_in_)
        # The optimum does not depend on the start, so a fit of another shape is simply not used.
        if self.warm_start and getattr(getattr(self, "coef_", None), "shape", None) == shape:
            return self._weights(self.n_features_in_)
        return None

    def _adopt(self, coefficients: Floats, intercepts: Floats, steps: int, ending: str) -> Self:
        self._set_weights(coefficients, intercepts)
        self.n_iter_ = np.array([steps], dtype=np.int32)
        self._warn_of(ending)
        return self

    def _layout(self) -> Layout:
        return super()._layout() | {"n_iter_": Table((1,), "i")}
