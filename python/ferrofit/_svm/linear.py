"""The linear support vector classifier."""

from typing import Any, ClassVar, NamedTuple, Self

from sklearn.exceptions import ConvergenceWarning

from ferrofit import _ferrofit
from ferrofit._base import Layout, atomic
from ferrofit._input.matrix import check_features
from ferrofit._linear import Fitted, LinearClassifier
from ferrofit._parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    POSITIVE,
    RANDOM_STATE,
    VERBOSE,
    Rule,
    integer,
    one_of,
)
from ferrofit._targets import class_weights, training_set
from ferrofit._warn import warn


class _Settings(NamedTuple):
    machine: str
    c: float
    class_weights: list[float]
    intercept_scaling: float | None
    tol: float
    max_iter: int


class LinearSVC(LinearClassifier):
    """A linear support vector classifier that reaches its optimum on unscaled data.

    It minimises scikit-learn's objective, ``C * sum(weight * loss) + penalty``, and stops when a
    duality gap proves that it is there.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" sets coefficients to zero, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The cost of a row whose margin is below 1.
    tol : float, default=1e-4
        The objective ends within ``tol**2`` of its minimum, relatively. For the plain hinge and
        "crammer_singer" it ends within ``tol / 100``.
    C : float, default=1.0
        The inverse of the penalty's strength.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        One machine for each class against the rest, or one joint machine. As in scikit-learn, that
        has its own hinge and an L2 penalty, whatever `loss` and `penalty` say.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    intercept_scaling : float, default=1
        The intercept is penalised like the coefficient of a column that holds this constant.
    class_weight : dict or "balanced", default=None
        Multiplies `C` for each class. With three or more classes and "ovr", it does so only in
        that class's own machine, as in scikit-learn.
    verbose : int, default=0
        Whether to print each step.
    max_iter : int, default=1000
        The most steps for each machine.
    dual, random_state
        Accepted so that existing code runs. They cannot change the optimum.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients: one set for two classes, and otherwise one for each class.
    intercept_ : ndarray of shape (1,) or (n_classes,), or float
        The intercepts, or 0.0 without `fit_intercept`.
    n_iter_ : int
        The most steps that a machine took.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from ferrofit import LinearSVC
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(LinearSVC(loss="hinge").fit(X, y).score(X, y), 2)
    0.96
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
        "dual": BOOLEAN | one_of("auto"),
        "tol": POSITIVE,
        "C": POSITIVE,
        "multi_class": one_of("ovr", "crammer_singer"),
        "fit_intercept": BOOLEAN,
        "intercept_scaling": POSITIVE,
        "class_weight": CLASS_WEIGHT,
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
        "max_iter": integer(0),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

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
        settings = _Settings(
            self._machine(),
            self.C,
            list(class_weights(self.class_weight, self.classes_, data.class_totals())),
            self.intercept_scaling if self.fit_intercept else None,
            self.tol,
            self.max_iter,
        )
        return self._adopt(Fitted(**_ferrofit.linear_svc_fit(data, settings, bool(self.verbose))))

    def _adopt(self, fitted: Fitted) -> Self:
        self._set_weights(fitted.coefficients, fitted.intercepts)
        self.n_iter_ = fitted.steps
        if not self.fit_intercept:
            self.intercept_ = 0.0
        if fitted.ending != "reached":
            self._warn_of(fitted.ending)
        return self

    def _machine(self) -> str:
        if self.multi_class == "crammer_singer":
            return self.multi_class
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise ValueError(
                "Unsupported set of arguments: The combination of penalty='l1' and loss='hinge' is "
                f"not supported, Parameters: penalty='l1', loss='hinge', dual={self.dual!r}. "
                "Use loss='squared_hinge' or penalty='l2'."
            )
        return f"{self.loss} {self.penalty}"

    def _warn_of(self, ending: str) -> None:
        cause = (
            f"It ran out of steps (max_iter={self.max_iter}). Increase the number of iterations."
            if ending == "unfinished"
            else "Rounding keeps it from proving that this is the optimum. Centre and scale the "
            "columns, or lower C."
        )
        warn(f"LinearSVC failed to converge. {cause}", ConvergenceWarning)

    def _layout(self) -> Layout:
        layout = super()._layout() | {"n_iter_": int}
        return layout | {"intercept_": float} if isinstance(self.intercept_, float) else layout
