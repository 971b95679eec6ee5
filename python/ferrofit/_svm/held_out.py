"""Scores the fits of an SVM search from their answers for the held-out rows."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from ferrofit._base import Response
from ferrofit._searching import Fold, for_rows
from ferrofit._svm.svc import SVC
from ferrofit._targets import check_weights
from ferrofit._validation import Floats
from ferrofit._warn import warn


class Sample(NamedTuple):
    """The search's data as a scorer or a fold's own `SVC` takes it."""

    X: Any
    classes: NDArray[Any]
    codes: NDArray[np.uint32]
    weights: Floats | None
    is_pairwise: bool

    def rows(self, rows: NDArray[np.uintp], fold: Fold) -> tuple[Any, NDArray[Any]]:
        X = self.X[np.ix_(rows, fold.train)] if self.is_pairwise else _safe_indexing(self.X, rows)
        return X, self.classes[self.codes[rows]]

    def fit(self, model: SVC, fold: Fold) -> SVC:
        weights = None if self.weights is None else self.weights[fold.train]
        return model.fit(*self.rows(fold.train, fold), weights)


class _FoldSVC(SVC):
    """What a scorer receives. It knows its classes and scores for the test rows.

    Anything else, such as a probability or `n_support_`, comes from a fit of its own.
    """

    _test_rows: Any
    _answers: dict[Response, NDArray[Any]]
    _fitted: Callable[[], SVC]

    def _ask(self, X: Any, response: Response) -> NDArray[Any]:
        if X is self._test_rows and response in self._answers:
            return self._answers[response].copy()
        return self._fitted()._ask(X, response)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not name.endswith("_"):
            raise AttributeError(f"'SVC' object has no attribute {name!r}")
        return getattr(self._fitted(), name)


def check_scoring(scoring: Any, probability: bool | str) -> None:
    # scikit-learn has no public way to read what a scorer asks of a model.
    if not probability and getattr(get_scorer(scoring), "_response_method", "") == "predict_proba":
        raise ValueError(
            f"scoring={scoring!r} needs probabilities. Set probability=True, or choose a score of "
            "classes or decision values, such as 'roc_auc'."
        )


def scorer_params(scoring: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Without the weights, if the scorer cannot take them, as in `GridSearchCV`."""
    scorer = get_scorer(scoring)
    # scikit-learn has no public way to read a scorer's metric.
    accepted = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    if "sample_weight" not in params or any(
        own.name == "sample_weight" or own.kind == own.VAR_KEYWORD for own in accepted
    ):
        return params
    warn("The scoring takes no sample_weight, so the scores are not weighted.")
    return {name: value for name, value in params.items() if name != "sample_weight"}


class FoldScorer:
    """Scores the fits of one fold."""

    def __init__(
        self,
        sample: Sample,
        fold: Fold,
        class_weights: Floats,
        scoring: Any,
        params: dict[str, Any],
    ) -> None:
        self.sample, self.fold, self.scoring = sample, fold, scoring
        weights = check_weights(params.get("sample_weight"), len(sample.codes))
        self.weights = None if weights is None else weights[fold.test]
        self.params = for_rows(params, fold.test, len(sample.codes))
        trained = sample.codes[fold.train]
        self.lacks_a_class = np.count_nonzero(np.bincount(trained)) < len(sample.classes)
        counted = 1.0 if sample.weights is None else sample.weights[fold.train]
        self.has_scores = (
            np.count_nonzero(np.bincount(trained, class_weights[trained] * counted)) > 1
            and len(fold.test) > 0
            and (self.weights is None or self.weights.any())
        )

    @functools.cached_property
    def test(self) -> tuple[Any, NDArray[Any]]:
        return self.sample.rows(self.fold.test, self.fold)

    def score(self, params: dict[str, Any], codes: NDArray[np.uint32], scores: Floats) -> float:
        """The score of `SVC(**params)`, whose answers these are, or NaN if it has none."""
        if not self.has_scores:
            return np.nan
        if self.scoring == "accuracy":
            is_right = codes == self.sample.codes[self.fold.test]
            return float(np.average(is_right, weights=self.weights))
        fitted = functools.cache(lambda: self.sample.fit(SVC(**params), self.fold))
        # A fit without some class has answers of another shape.
        if self.lacks_a_class:
            model = fitted()
        else:
            model = _FoldSVC(**params)
            model.classes_ = self.sample.classes
            model._test_rows, model._fitted = self.test[0], fitted
            model._answers = {
                "class": model.classes_[codes],
                "scores": scores.reshape(len(codes), -1),
            }
        return float(get_scorer(self.scoring)(model, *self.test, **self.params))
