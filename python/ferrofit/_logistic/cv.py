"""Logistic regression with its penalty chosen by cross-validation."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._base import Layout, Table, atomic
from ferrofit._input.matrix import check_features
from ferrofit._linear import Fitted, Weights, score_count
from ferrofit._logistic.folds import absent_classes, check_absences, choose, deciding_scores
from ferrofit._logistic.offset import in_class_order, predicting_with
from ferrofit._logistic.penalty import (
    LEFT_OUT,
    inverse,
    is_set,
    refuse_both,
    resolve_l1_ratio,
    warn_of_ignored_ratio,
)
from ferrofit._logistic.regression import SOLVER_RULES, LogisticBase, LogisticRegression
from ferrofit._logistic.scoring import (
    LOG_LOSS,
    SCORING,
    choosing_scoring,
    reported_scoring,
    scorer_for,
)
from ferrofit._parameters import (
    ARRAY,
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    POSITIVE_OR_INFINITE,
    Rule,
    one_of,
)
from ferrofit._searching import CV, GRID, Fold, SearchMixin, check_each, for_rows, make_folds
from ferrofit._targets import TrainingSet, check_weights, training_set
from ferrofit._validation import Compressed, Floats, as_floats


class LogisticRegressionCV(SearchMixin, LogisticBase):
    """Logistic regression with `C` and `l1_ratio` chosen by cross-validation.

    Each fold follows a warm-started path, and folds run in parallel without copying `X`. The
    attributes are shaped as in scikit-learn 1.10.

    Parameters
    ----------
    alphas : int or array-like, default=10
        The strengths to try, which are ``1 / Cs``, or how many to space evenly in log from 1e4 to
        1e-4. Set one or the other.
    Cs : int or array-like, default=10
        The values of `C` to try, or how many to space evenly in log from 1e-4 to 1e4.
    l1_ratios : array-like, default=None
        The values of `l1_ratio` to try. By default 0 alone, which is L2.
    cv : int, splitter or iterable, default=None
        The folds. By default, five stratified ones.
    scoring : str, callable or None, default="auto"
        What to maximise on the held-out rows, and what `score` gives. With "auto", the log loss
        chooses and `score` is the accuracy. None is accuracy for both. Of two classes, the
        second is the positive one, unless the scorer names another.
    selection : {"best", "one_standard_error"}, default="best"
        The latter takes, at the best ratio, the strongest penalty whose mean score is within one
        standard error of the best, as glmnet's ``lambda.1se``.
    refit : bool, default=True
        Whether to fit the chosen setting on all rows. Otherwise the folds' fits are averaged:
        with "best", each at its own best setting.
    verbose : int, default=0
        Whether to print each point of each path.
    use_legacy_attributes : bool, default=False
        Whether to shape the attributes as scikit-learn did before 1.10.
    fit_intercept, penalty, solver, tol, max_iter, class_weight, intercept_scaling
        As in `LogisticRegression`.
    penalty_factor, bounds
        As in `LogisticRegression`.
    dual, n_jobs, random_state
        Accepted so that existing code runs. They cannot change the result.

    Attributes
    ----------
    classes_, coef_, intercept_, solver_
        As in `LogisticRegression`.
    alpha_, C_, l1_ratio_ : float
        The chosen setting. Without `refit`, the mean of the folds' choices.
    alphas_, Cs_, l1_ratios_ : ndarray
        The settings tried.
    scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_cs)
        The held-out score and the Newton steps of every fit.
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_cs, len(coef_), n_terms)
        The coefficients of every fit, followed by the intercept if there is one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ferrofit import LogisticRegressionCV
    >>> model = LogisticRegressionCV(Cs=[0.01, 1, 10]).fit(*load_iris(return_X_y=True))
    >>> model.C_, model.scores_.shape
    (10.0, (5, 1, 3))
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "alphas": GRID,
        "Cs": GRID | one_of(LEFT_OUT),
        "l1_ratios": ARRAY | NONE | one_of("warn"),
        "cv": CV,
        "penalty": one_of("l1", "l2", "elasticnet", "deprecated"),
        "scoring": SCORING,
        "selection": one_of("best", "one_standard_error"),
        "refit": BOOLEAN,
        "use_legacy_attributes": BOOLEAN | one_of("warn", LEFT_OUT),
        **SOLVER_RULES,
    }

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "auto",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | str = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        selection: str = "best",
    ) -> None:
        self.alphas = alphas
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.selection = selection

    @atomic
    def fit(
        self, /, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, **params: Any
    ) -> Self:
        """Choose the penalty, and fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts, in fitting and in scoring.
        offset : float or array-like, default=None
            As in `LogisticRegression.fit`. The held-out rows are scored with theirs.
        **params
            `groups` for the splitter. With metadata routing, any metadata for it and the scorer.

        Returns
        -------
        self
        """
        X = check_features(self, X, reset=True, accept_sparse=True)
        data, self.classes_ = training_set(X, y, sample_weight)
        self._set_grid()
        self._name_solver(bool(self.l1_ratios_.any()), X.shape[0])
        split_params, score_params = self._route("fit", sample_weight, params)
        rows = X.to_csr() if isinstance(X, Compressed) else X
        folds = make_folds(self.cv, rows, self.classes_, data.codes, split_params)

        data = self._with_class_weights(data)
        offset = self._adopt_offset(in_class_order(offset, self.classes_), data)
        given = score_params.get("sample_weight")
        test_weights = as_floats(check_weights(1.0 if given is None else given, X.shape[0]))
        absent = absent_classes(folds, data)
        # A class that a fold never saw has an infinite log loss, whatever the penalty.
        tested = [
            fold._replace(test=fold.test[~lacks[data.codes[fold.test]]])
            for fold, lacks in zip(folds, absent, strict=True)
        ]
        # A fold with nothing left to test has no vote, but its path is still fitted.
        fitted = [own if len(own.test) else fold for own, fold in zip(tested, folds, strict=True)]
        paths, log_scores = self._fit_paths(data, offset, fitted, test_weights)
        scores = log_scores
        if choosing_scoring(self.scoring) != LOG_LOSS:
            labels = self.classes_[data.codes]
            scores = self._score_paths(paths, rows, labels, offset, folds, score_params)
            tested = folds
        is_weighted = np.array([test_weights[fold.test].any() for fold in tested])
        deciding, voters = deciding_scores(scores, log_scores, is_weighted)
        voters = check_absences(absent, voters, self.classes_, is_averaged=not self.refit)
        self._choose(data, offset, paths, deciding, np.flatnonzero(voters))
        self.coefs_paths_: Any = paths if self.fit_intercept else paths[..., :-1].copy()
        self.scores_: Any = scores
        if self.use_legacy_attributes and not isinstance(self.use_legacy_attributes, str):
            self._reshape_to_legacy()
        return self

    def _set_grid(self) -> None:
        if is_set(self.alphas, 10):
            if is_set(self.Cs, 10):
                raise refuse_both("alphas", "Cs")
            self.alphas_ = _grid("alphas", self.alphas, NON_NEGATIVE, 4)
            self.Cs_ = inverse(self.alphas_)
        else:
            self.Cs_ = _grid("Cs", self.Cs if is_set(self.Cs, 10) else 10, POSITIVE_OR_INFINITE, -4)
            self.alphas_ = inverse(self.Cs_)
        ratios = self.l1_ratios if ARRAY.accepts(self.l1_ratios) else [None]
        check_each("LogisticRegressionCV", "l1_ratios", ratios, FRACTION | NONE)
        warn_of_ignored_ratio(self.penalty, "l1_ratios", ratios)
        self.l1_ratios_ = np.array([resolve_l1_ratio(self.penalty, ratio) for ratio in ratios])

    def _fit_paths(
        self, data: TrainingSet, offset: Floats | None, folds: list[Fold], test_weights: Floats
    ) -> tuple[Floats, Floats]:
        """The parameters and the negated log loss, by fold, ratio and C."""
        # Strong penalties come first, so that each fit is a good start for the next.
        grid = [(r, c) for r in range(len(self.l1_ratios_)) for c in np.argsort(self.Cs_)]
        shared = self._settings(self.Cs_[0], self.l1_ratios_[0])
        settings = [shared._replace(c=self.Cs_[c], l1_ratio=self.l1_ratios_[r]) for r, c in grid]
        shape = (len(folds), len(self.l1_ratios_), len(self.Cs_))
        paths = np.empty((*shape, score_count(data.n_classes), self.n_features_in_ + 1))
        scores, steps, endings = np.empty(shape), np.empty(shape, dtype=np.int32), set()
        verbose = bool(self.verbose)
        results = _ferrofit.logistic_paths(data, offset, test_weights, folds, settings, verbose)
        for fold, path in enumerate(results):
            for (r, c), point in zip(grid, path, strict=True):
                fitted = Fitted(**point["fit"])
                table = fitted.coefficients.reshape(len(fitted.intercepts), -1)
                paths[fold, r, c] = np.column_stack([table, fitted.intercepts])
                scores[fold, r, c], steps[fold, r, c] = -point["test_loss"], fitted.steps
                endings.add(fitted.ending)
        for ending in sorted(endings):
            self._warn_of(ending, " in a fold")
        self.n_iter_ = steps
        return paths, scores

    def _score_paths(
        self,
        paths: Floats,
        X: Any,
        y: NDArray[Any],
        offset: Floats | None,
        folds: list[Fold],
        params: dict[str, Any],
    ) -> Floats:
        scores = np.empty(paths.shape[:3])
        model = LogisticRegression(solver=self.solver)
        model.classes_, model.n_features_in_ = self.classes_, self.n_features_in_
        scorer = scorer_for(choosing_scoring(self.scoring), self.classes_, is_fold=True)
        for fold, (_, test) in enumerate(folds):
            own = for_rows(params, test, len(y))
            X_test, y_test, own_offset = X[test], y[test], None if offset is None else offset[test]
            for r, c in np.ndindex(scores.shape[1:]):
                model.set_params(C=self.Cs_[c], l1_ratio=self.l1_ratios_[r])
                model._set_weights(paths[fold, r, c, :, :-1], paths[fold, r, c, :, -1])
                scores[fold, r, c] = scorer(
                    predicting_with(model, own_offset), X_test, y_test, **own
                )
        return scores

    def _choose(
        self,
        data: TrainingSet,
        offset: Floats | None,
        paths: Floats,
        scores: Floats,
        folds: NDArray[np.intp],
    ) -> None:
        cs, ratios = choose(scores[folds], self.Cs_, self.selection, is_pooled=bool(self.refit))
        mean = paths[folds, ratios, cs].mean(axis=0)
        weights = Weights(as_floats(mean[:, :-1]), as_floats(mean[:, -1]))
        voters = slice(1 if self.refit or self.selection != "best" else None)
        C, alpha = self.Cs_[cs[voters]].mean(), self.alphas_[cs[voters]].mean()
        # The mean is taken in the spelling that was used, as in scikit-learn.
        self.C_: Any = float(inverse(alpha) if is_set(self.alphas, 10) else C)
        self.alpha_: Any = float(inverse(C) if is_set(self.Cs, 10) else alpha)
        self.l1_ratio_: Any = float(self.l1_ratios_[ratios[voters]].mean())
        if self.refit:
            settings = self._settings(self.C_, self.l1_ratio_)
            fitted = Fitted(**_ferrofit.logistic_fit(data, offset, settings, weights, False))
            weights = Weights(fitted.coefficients, fitted.intercepts)
            self._warn_of(fitted.ending)
        elif (bounds := self._bounds()) is not None:
            # A mean of coefficients on a bound can round past it.
            weights = weights._replace(coefficients=np.clip(weights.coefficients, *bounds.T))
        self._set_weights(*weights)

    def _reshape_to_legacy(self) -> None:
        """Key the results by class, put C before the ratio, and drop an unused ratio axis."""
        keys = self.classes_[-len(self.intercept_) :]
        ratios = slice(None) if ARRAY.accepts(self.l1_ratios) else 0
        paths, scores, steps = (
            table.swapaxes(1, 2)[:, :, ratios]
            for table in (self.coefs_paths_, self.scores_, self.n_iter_)
        )
        self.coefs_paths_ = {key: paths[..., score, :] for score, key in enumerate(keys)}
        self.scores_, self.n_iter_ = dict.fromkeys(keys, scores), steps[np.newaxis]
        self.alpha_, self.C_, self.l1_ratio_ = (
            np.full(len(keys), value) for value in (self.alpha_, self.C_, self.l1_ratio_)
        )

    def _choosing_scoring(self) -> Any:
        return choosing_scoring(self.scoring)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, **params: Any
    ) -> float:
        """Score the model with `scoring`, or by default give the accuracy.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Test rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        offset : float or array-like, default=None
            As in `decision_function`.
        **params
            Metadata for the scorer, when metadata routing is enabled.

        Returns
        -------
        float
            Higher is better.
        """
        score_params = self._route("score", sample_weight, params)[1]
        self._check_fitted()
        scorer = scorer_for(reported_scoring(self.scoring), self.classes_, is_fold=False)
        return float(scorer(predicting_with(self, offset), X, y, **score_params))

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 2:
            self.alphas_ = inverse(self.Cs_)
            self.alpha_ = inverse(self.C_) if np.ndim(self.C_) else float(inverse(self.C_))
        # That was the default, which is not told apart from a choice.
        if version < 3 and self.scoring == LOG_LOSS:
            self.scoring = "auto"

    def _layout(self) -> Layout:
        layout = super()._layout() | dict.fromkeys(["alphas_", "Cs_", "l1_ratios_"], Table((None,)))
        if isinstance(getattr(self, "scores_", None), dict):
            tables: Layout = dict.fromkeys(["alpha_", "C_", "l1_ratio_", "n_iter_"], np.ndarray)
            return layout | tables | {"scores_": dict, "coefs_paths_": dict}
        grid = (len(self.scores_), np.size(self.l1_ratios_), np.size(self.Cs_))
        return layout | {
            "alpha_": float,
            "C_": float,
            "l1_ratio_": float,
            "scores_": Table(grid),
            "n_iter_": Table(grid, "i"),
            "coefs_paths_": Table((*grid, score_count(len(self.classes_)), None)),
        }


def _grid(name: str, given: Any, rule: Rule, first_power: int) -> Floats:
    values = given if ARRAY.accepts(given) else np.logspace(first_power, -first_power, given)
    check_each("LogisticRegressionCV", name, values, rule)
    return np.array(values, dtype=np.float64)
