"""The predictions and explanations that every naive Bayes model makes."""

from typing import Any

import numpy as np

from ferrofit import _ferrofit
from ferrofit._base import Layout, ProbabilisticClassifier, Table
from ferrofit._derived import Watched
from ferrofit._input.keyed import by_class
from ferrofit._input.matrix import check_features
from ferrofit._validation import Floats, Matrix, as_floats


class JointClassifier(ProbabilisticClassifier):
    def predict_joint_log_proba(self, X: Any) -> Floats:
        """Compute log P(class) + log P(row | class).

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        return self._ask(X, "scores")


class NaiveBayes(JointClassifier):
    """A model with a density for each class and column."""

    priors: Any
    class_prior_ = Watched()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any) -> Matrix:
        return check_features(self, X, reset=False)

    def _priors(self) -> Floats:
        return self._table("class_prior_", (len(self.classes_),))

    def _layout(self) -> Layout:
        per_class = Table((len(self.classes_),))
        return {"class_count_": per_class, "class_prior_": per_class}

    def _set_priors(self, totals: Floats) -> None:
        given = None
        if self.priors is not None:
            given = as_floats(by_class(self.priors, self.classes_, "priors"))
            if given.shape != totals.shape:
                raise ValueError("Number of priors must match number of classes.")
            if not np.isclose(given.sum(), 1.0):
                raise ValueError("The sum of the priors should be 1.")
            if np.any(given < 0):
                raise ValueError("Priors must be non-negative.")
        self.class_count_ = totals
        self.class_prior_ = _ferrofit.class_priors(given, totals)

    def feature_log_likelihood(self, X: Any) -> Floats:
        """Compute each cell's log density under each class: the evidence behind a prediction.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        ndarray of shape (n_samples, n_classes, n_features)
            Zero for a missing cell. Its sum over features, plus the log priors, is
            `predict_joint_log_proba`.
        """
        return self._explain(X)
