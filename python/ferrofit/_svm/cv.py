"""The support vector classifier with `C` and `gamma` chosen by cross-validation."""

import functools
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer

from ferrofit import _ferrofit
from ferrofit._base import Layout, Table, atomic
from ferrofit._derived import with_state
from ferrofit._parameters import CALLABLE, NONE, Rule
from ferrofit._searching import CV, GRID, SCORER_NAME, Fold, SearchMixin, make_folds
from ferrofit._svm.classifier import CLASSIFIER_RULES, KernelClassifier
from ferrofit._svm.grid import best_point, make_grid
from ferrofit._svm.held_out import FoldScorer, Sample, check_scoring, scorer_params
from ferrofit._svm.svc import SVC
from ferrofit._targets import TrainingSet
from ferrofit._validation import Compressed, Floats
from ferrofit._warn import warn


class _Grid(NamedTuple):
    costs: list[float]
    gammas: list[float]
    folds: list[tuple[NDArray[np.uintp], NDArray[np.uintp], Floats]]
    per_class: bool
    break_ties: bool
    wants_scores: bool


class SVCCV(SearchMixin, KernelClassifier):
    """`SVC` with `C` and `gamma` chosen by cross-validation, and then fitted on all rows.

    The scores are those of ``GridSearchCV(SVC())``, but the fits share their work. It warns if the
    best point is on the edge of the grid. The model keeps its support vectors, which are rows of
    the training data.

    Parameters
    ----------
    Cs : int or array-like, default=5
        The values of `C` to try, or how many to space evenly in log from 0.1 to 1000, over the
        mean sample weight. For the linear kernel, those are divided by the median squared distance
        between rows, and the upper end rises if a few huge columns make that distance.
    gammas : int or array-like, default=5
        The values of `gamma` to try, or how many to space evenly in log. For "rbf" they run from
        1/16 to 16, over the median squared distance between rows. For "poly" they run from 1/4 to
        4 times ``gamma="scale"``, and for "sigmoid" from 1/256 to 1. Other kernels have none.
    cv : int, splitter or iterable, default=None
        The folds. By default, five stratified ones.
    scoring : str or callable, default=None
        What to maximise on the held-out rows, and what `score` gives. None is accuracy. A scorer
        that asks for more than `predict` and `decision_function` costs a separate fit each time.
    cache_size : float, default=200
        Mebibytes for kernel values and for the folds' solutions, over all threads.
    kernel, degree, coef0, shrinking, probability, tol, class_weight, verbose, max_iter
        As in `SVC`.
    decision_function_shape, break_ties, random_state
        As in `SVC`.

    Attributes
    ----------
    C_, gamma_ : float
        The chosen setting. Ties go to the first `C`, and then to the first `gamma`.
    Cs_, gammas_ : ndarray
        The settings tried. A kernel without a `gamma` has the single value 0.
    scores_ : ndarray of shape (n_folds, n_gammas, n_cs)
        The held-out score of every fit. It is NaN where `SVC` would refuse the fit, and that
        point cannot win. Where `C` is so small that every support vector is at its bound, a range
        of intercepts is optimal, and a lone fit may pick another.
    n_splits_ : int
        The number of folds.
    best_score_ : float
        The mean score of the chosen setting.
    classes_, class_weight_, n_support_, support_, support_vectors_, dual_coef_, intercept_
        Those of ``SVC(C=C_, gamma=gamma_)`` on all rows.
    n_iter_, probA_, probB_, coef_, fit_status_, shape_fit_
        The same.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from ferrofit import SVCCV
    >>> model = SVCCV(Cs=[0.1, 1, 10], gammas=[1e-4, 1e-3, 1e-2])
    >>> model.fit(*load_digits(return_X_y=True)).gamma_, model.scores_.shape
    (0.001, (5, 3, 3))
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "Cs": GRID,
        "gammas": GRID,
        "cv": CV,
        "scoring": NONE | CALLABLE | SCORER_NAME,
        **CLASSIFIER_RULES,
    }
    _easing = "lower Cs"

    def __init__(
        self,
        *,
        Cs: Any = 5,
        gammas: Any = 5,
        cv: Any = None,
        scoring: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: int = 0,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    @atomic
    def fit(self, /, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose `C` and `gamma`, and fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, or for "precomputed" their square kernel matrix.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on `C` for each row, and its weight in a score.
        **params
            `groups` for the splitter. With metadata routing, any metadata for it and the scorer.

        Returns
        -------
        self
        """
        self._check_voting()
        check_scoring(self._choosing_scoring(), self.probability)
        data = self._training_set(X, y, sample_weight)
        self.Cs_, self.gammas_ = make_grid(self.Cs, self.gammas, self._kernel, data)
        split_params, score_params = self._route("fit", sample_weight, params)
        sample = self._sample(X, data)
        folds = make_folds(self.cv, sample.X, self.classes_, data.codes, split_params)
        self.scores_ = self._search(data, sample, folds, score_params)
        self.n_splits_ = len(folds)
        gamma, cost, self.best_score_ = best_point(self.scores_, self.Cs_, self.gammas_)
        self.C_, self.gamma_ = float(self.Cs_[cost]), float(self.gammas_[gamma])
        self._fit_pairs(X, data, self.gamma_, self._settings()._replace(c=self.C_))
        return self

    def _sample(self, X: Any, data: TrainingSet) -> Sample:
        """A scorer gets a pandas frame, or the rows of a callable kernel, as they came."""
        is_pairwise = self.kernel == "precomputed"
        if is_pairwise or not (callable(self.kernel) or hasattr(X, "iloc")):
            X = data.X.to_csr() if isinstance(data.X, Compressed) else data.X
        return Sample(X, self.classes_, data.codes, data.weights, is_pairwise)

    def _search(
        self, data: TrainingSet, sample: Sample, folds: list[Fold], params: dict[str, Any]
    ) -> Floats:
        scoring, order = self._choosing_scoring(), np.argsort(self.Cs_)
        params = scorer_params(scoring, params)
        shared = {name: getattr(self, name) for name in CLASSIFIER_RULES} | {"verbose": False}
        grid = _Grid(
            costs=self.Cs_[order].tolist(),
            gammas=self.gammas_.tolist(),
            folds=[(*fold, self._class_weights(data, fold.train)) for fold in folds],
            per_class=self.decision_function_shape == "ovr",
            break_ties=bool(self.break_ties),
            wants_scores=scoring != "accuracy",
        )
        scores = np.full((len(folds), len(self.gammas_), len(self.Cs_)), np.nan)
        violations = np.zeros_like(scores)

        # A fold's fits arrive together, and only one copy of test rows is held.
        @functools.lru_cache(maxsize=1)
        def scorer_of(fold: int) -> FoldScorer:
            return FoldScorer(sample, folds[fold], grid.folds[fold][2], scoring, params)

        def report(
            fold: int, gamma: int, cost: int, codes: Any, decisions: Floats, violation: float
        ) -> None:
            place = fold, gamma, order[cost]
            violations[place] = violation
            if not self._is_refused(violation):
                own = shared | {"C": grid.costs[cost], "gamma": grid.gammas[gamma]}
                scores[place] = scorer_of(fold).score(own, codes, decisions)

        kernel, verbose = self._kernel_spec(), bool(self.verbose)
        _ferrofit.svc_search(data, kernel, self._settings(), grid, report, verbose)
        self._warn_of_unfinished(violations)
        return scores

    def _warn_of_unfinished(self, violations: Floats) -> None:
        if (is_unfinished := violations >= self.tol).any():
            refused = sum(map(self._is_refused, violations[is_unfinished]))
            warn(
                f"{is_unfinished.sum()} of {violations.size} fits in the search did not meet "
                f"their optimality conditions (max_iter={self.max_iter}), the first at "
                f"C={self.Cs_[is_unfinished.any(axis=(0, 1))].min():.3g}. "
                + f"{refused} ended far from them, and score NaN. " * bool(refused)
                + "Scale the columns, for example with StandardScaler, or lower Cs.",
                ConvergenceWarning,
            )

    def _choosing_scoring(self) -> Any:
        return "accuracy" if self.scoring is None else self.scoring

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Score the model with `scoring`, or by default give the accuracy.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Test rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.
        **params
            Metadata for the scorer, when metadata routing is enabled.

        Returns
        -------
        float
            Higher is better.
        """
        scoring = self._choosing_scoring()
        score_params = scorer_params(scoring, self._route("score", sample_weight, params)[1])
        self._check_fitted()
        # A scorer may itself call `score`, which in an `SVC` is the accuracy.
        model = with_state(SVC(), self.__dict__ | {"C": self.C_, "gamma": self.gamma_})
        return float(
            get_scorer(scoring)(model if callable(scoring) else self, X, y, **score_params)
        )

    def _layout(self) -> Layout:
        return {
            **super()._layout(),
            **dict.fromkeys(["C_", "gamma_", "best_score_"], float),
            **dict.fromkeys(["Cs_", "gammas_"], Table((None,))),
            "n_splits_": int,
            "scores_": Table((self.n_splits_, np.size(self.gammas_), np.size(self.Cs_))),
        }
