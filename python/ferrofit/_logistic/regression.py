"""Logistic regression with any penalty."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ferrofit import _ferrofit
from ferrofit._base import Layout, Table, atomic
from ferrofit._columns import column_labels, term_names
from ferrofit._input.keyed import resolve_bounds
from ferrofit._input.matrix import check_features
from ferrofit._linear import Fitted, Weights, score_count
from ferrofit._logistic.diagnosis import name_defect
from ferrofit._logistic.offset import OffsetClassifier, check_offset
from ferrofit._logistic.penalty import (
    LEFT_OUT,
    refuse_penalty_with_firth,
    resolve_c,
    resolve_factors,
    resolve_l1_ratio,
    warn_of_ignored_ratio,
    warn_of_ignored_strength,
)
from ferrofit._parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    FRACTION,
    KEYED,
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
from ferrofit._validation import Floats
from ferrofit._warn import warn

SOLVER_RULES = {
    "dual": BOOLEAN | one_of(LEFT_OUT),
    "tol": NON_NEGATIVE,
    "fit_intercept": BOOLEAN,
    "intercept_scaling": POSITIVE | one_of(LEFT_OUT),
    "class_weight": CLASS_WEIGHT,
    "random_state": RANDOM_STATE,
    "solver": one_of(
        "auto",
        "lbfgs",
        "liblinear",
        "newton-cd",
        "newton-cd-gram",
        "newton-cg",
        "newton-cholesky",
        "sag",
        "saga",
    ),
    "max_iter": integer(0),
    "verbose": VERBOSE,
    "n_jobs": NONE | integer(-(2**31)),
    "penalty_factor": NONE | KEYED,
    "bounds": NONE | KEYED,
}

#: Programs filter warnings by how they begin, which in scikit-learn depends on the solver.
_OPENINGS = {
    "liblinear": "Liblinear failed to converge, increase the number of iterations.",
    **dict.fromkeys(
        ["sag", "saga"], "The max_iter was reached which means the coef_ did not converge."
    ),
}


class FitSettings(NamedTuple):
    c: float
    l1_ratio: float
    fit_intercept: bool
    penalised_intercept: float | None
    tol: float
    max_iter: int
    firth: bool
    factors: Floats | None
    bounds: Floats | None


class LogisticBase(OffsetClassifier):
    """The steps that the plain and the cross-validated estimator share."""

    tol: float
    fit_intercept: bool
    intercept_scaling: Any
    class_weight: Any
    solver: str
    max_iter: int
    penalty_factor: Any
    bounds: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear"
        return tags

    def _settings(self, C: float, l1_ratio: float) -> FitSettings:
        is_liblinear = self.solver == "liblinear"
        if len(self.classes_) < 2:
            raise ValueError(
                "This solver needs samples of at least 2 classes in the data, but the data "
                f"contains only one class: {self.classes_[0]!r}"
            )
        if is_liblinear and len(self.classes_) > 2:
            raise ValueError(
                "The 'liblinear' solver does not support multiclass classification (n_classes "
                ">= 3). Only binary classification is supported; leave solver out for a softmax, "
                "or wrap the model in OneVsRestClassifier."
            )
        constant = 1.0 if self.intercept_scaling == LEFT_OUT else self.intercept_scaling
        scaling = constant if is_liblinear else None
        plain = C, l1_ratio, bool(self.fit_intercept), scaling, self.tol, self.max_iter
        return FitSettings(*plain, firth=False, factors=self._factors(), bounds=self._bounds())

    def _factors(self) -> Floats | None:
        given = self.penalty_factor
        return None if given is None else resolve_factors(given, column_labels(self))

    def _bounds(self) -> Floats | None:
        if self.bounds is None:
            return None
        bounds = resolve_bounds(self.bounds, column_labels(self), may_meet=True)
        return bounds if np.isfinite(bounds).any() else None

    def _adopt_offset(self, offset: Any, data: TrainingSet) -> Floats | None:
        self._has_offset = offset is not None
        return check_offset(offset, len(data.codes), data.n_classes)

    def _name_solver(self, has_lasso: bool, rows: int) -> None:
        """Report "auto" as scikit-learn resolves it. No name but "liblinear" changes our fit."""
        lasso_solver = "newton-cd-gram" if rows >= self.n_features_in_ else "newton-cd"
        automatic = lasso_solver if has_lasso else "lbfgs"
        self.solver_ = automatic if self.solver == "auto" else str(self.solver)

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 2:
            self.solver_ = str(self.solver)

    def _layout(self) -> Layout:
        return super()._layout() | {"solver_": str}

    def _with_class_weights(self, data: TrainingSet) -> TrainingSet:
        if self.class_weight is None:
            return data
        return data.reweighted(class_weights(self.class_weight, self.classes_, data.class_totals()))

    def _warn_of(self, ending: str, where: str = "") -> None:
        opening = _OPENINGS.get(self.solver, f"{self.solver} failed to converge.")
        causes = {
            "separated": (
                f"The classes are separated{where}: some combination of columns never points to "
                "the wrong class, so without a penalty no finite optimum exists. The coefficients "
                "predict well, but their size is arbitrary. Set a finite C, with a penalty_factor "
                "above 0 for those columns, or for two classes firth=True."
            ),
            "imprecise": (
                f"The solver could not show that it reached the optimum{where}, because 64-bit "
                "floats hold too few digits for this data. Replace any huge code for a missing "
                "value, centre columns that are far from zero, and drop columns that are nearly "
                "copies of others."
            ),
            "unfinished": (
                f"{opening} The Newton solver did not converge after {self.max_iter} iterations"
                f"{where} (max_iter={self.max_iter}). Increase the number of iterations."
            ),
        }
        if ending in causes:
            warn(causes[ending], ConvergenceWarning)


class LogisticRegression(LogisticBase):
    """Logistic regression, binary or softmax, that reaches its optimum on unscaled data.

    It minimises scikit-learn's objective, ``C * sum(weight * log_loss) + penalty``, and chooses
    its method from the shape of the problem.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}, optional
        The older spelling of `l1_ratio` and ``C=np.inf``. If given, it decides, and a setting
        that it overrules gives a warning. The default, "deprecated", means that it is not given.
    alpha : float, default=1.0
        The penalty's strength, which is ``1 / C``. Set one or the other.
    C : float, default=1.0
        The inverse of the penalty's strength. ``np.inf`` means no penalty.
    l1_ratio : float, default=0.0
        0 is L2, 1 is L1, and anything between is elastic net.
    tol : float, default=1e-4
        The objective ends within ``tol**2`` of its minimum, relatively.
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
    penalty_factor : array-like of shape (n_features,) or dict, default=None
        Multiplies each column's whole penalty, so 0 leaves it unpenalised. A dict, by name or
        position, leaves the other columns at 1.
    bounds : dict, pair or list of pairs, default=None
        The lowest and highest coefficient: ``{column name or position: (low, high)}``, one pair
        for all columns, or a pair or None for each. None leaves an end open.
    firth : bool, default=False
        Whether to use Firth's correction in place of the penalty, for two classes. Its estimates
        are finite under separation, and less biased when events are rare.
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
    solver_ : str
        `solver`, with "auto" replaced by the name that scikit-learn would choose.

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
        "alpha": NON_NEGATIVE,
        "C": POSITIVE_OR_INFINITE | one_of(LEFT_OUT),
        "l1_ratio": FRACTION | NONE,
        "warm_start": BOOLEAN,
        "firth": BOOLEAN,
        **SOLVER_RULES,
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float = 1.0,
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
        penalty_factor: Any = None,
        bounds: Any = None,
        firth: bool = False,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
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
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.firth = firth

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class &= not self.firth
        return tags

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        offset : float or array-like of shape (n_samples,), default=None
            A known part of each row's log odds, which gets no coefficient. Beyond two classes it
            is added to the scores, and has the shape (n_samples, n_classes).

        Returns
        -------
        self
        """
        data, settings, offset = self._pose(X, y, sample_weight, offset)
        start = self._start()
        try:
            fitted = _ferrofit.logistic_fit(data, offset, settings, start, bool(self.verbose))
        except ValueError as error:
            name_defect(error, term_names(self), data.n_classes)
            raise
        return self._adopt(settings, len(data.codes), Fitted(**fitted))

    def _pose(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
    ) -> tuple[TrainingSet, FitSettings, Floats | None]:
        """The problem as Rust reads it. This records the columns and the classes."""
        X = check_features(self, X, reset=True, accept_sparse=True)
        data, self.classes_ = training_set(X, y, sample_weight)
        settings, data = self._settings(*self._penalty()), self._with_class_weights(data)
        offset = self._adopt_offset(offset, data)
        self._warn_of_ignored_settings()
        return data, settings, offset

    def _penalty(self) -> tuple[float, float]:
        """`C` and `l1_ratio`, from any spelling."""
        C = resolve_c(self.penalty, self.C, self.alpha)
        l1_ratio = resolve_l1_ratio(self.penalty, self.l1_ratio)
        if self.firth:
            refuse_penalty_with_firth(self.penalty, C, l1_ratio)
        return np.inf if self.firth else C, l1_ratio

    def _settings(self, C: float, l1_ratio: float) -> FitSettings:
        settings = super()._settings(C, l1_ratio)
        if not self.firth:
            return settings
        if len(self.classes_) > 2:
            raise ValueError(
                "Only binary classification is supported with firth=True, but y has "
                f"{len(self.classes_)} classes. Fit two at a time, or set a finite C instead."
            )
        for name, given in (("penalty_factor", settings.factors), ("bounds", settings.bounds)):
            if given is not None:
                raise ValueError(f"firth=True takes no {name}. Leave out one or the other.")
        return settings._replace(firth=True)

    def _warn_of_ignored_settings(self) -> None:
        warn_of_ignored_ratio(self.penalty, "l1_ratio", [self.l1_ratio])
        warn_of_ignored_strength(self.penalty, self.C, self.alpha)

    def _start(self) -> Weights | None:
        shape = (score_count(len(self.classes_)), self.n_features_in_)
        # The optimum does not depend on the start, so a fit of another shape is simply not used.
        if self.warm_start and getattr(getattr(self, "coef_", None), "shape", None) == shape:
            return self._weights(self.n_features_in_)
        return None

    def _adopt(self, settings: FitSettings, rows: int, fitted: Fitted) -> Self:
        self._name_solver(settings.l1_ratio > 0 and settings.c < np.inf, rows)
        self._set_weights(fitted.coefficients, fitted.intercepts)
        self.n_iter_ = np.array([fitted.steps], dtype=np.int32)
        self._warn_of(fitted.ending)
        return self

    def _layout(self) -> Layout:
        return super()._layout() | {"n_iter_": Table((1,), "i")}
