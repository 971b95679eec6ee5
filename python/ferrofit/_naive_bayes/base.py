"""The predictions and explanations that every naive Bayes model makes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._base import Layout, ProbabilisticClassifier, Response, Table
from ferrofit._columns import column_labels, naming_columns
from ferrofit._validation import Floats, Matrix, as_floats, check_features


class Part(NamedTuple):
    """A family of densities as Rust reads it, and the cells that it describes."""

    family: tuple[Any, ...]
    cells: Matrix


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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _family(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def _parts(self, X: Any) -> list[Part]:
        return [Part(self._family(), check_features(self, X, reset=False))]

    def _families(self) -> list[tuple[tuple[Any, ...], list[int]]]:
        """Each part's family, and where its columns are in `X`."""
        return [(self._family(), list(range(self.n_features_in_)))]

    def _layout(self) -> Layout:
        per_class = Table((len(self.classes_),))
        return {"class_count_": per_class, "class_prior_": per_class}

    def _set_priors(self, totals: Floats) -> None:
        given = None if self.priors is None else as_floats(self.priors)
        if given is not None:
            if given.shape != totals.shape:
                raise ValueError("Number of priors must match number of classes.")
            if not np.isclose(given.sum(), 1.0):
                raise ValueError("The sum of the priors should be 1.")
            if np.any(given < 0):
                raise ValueError("Priors must be non-negative.")
        self.class_count_ = totals
        self.class_prior_ = _ferrofit.class_priors(given, totals)

    def _respond(self, X: Any, response: Response) -> NDArray[Any]:
        self._check_fitted()
        parts, priors = self._parts(X), self._table("class_prior_", (len(self.classes_),))
        return _ferrofit.bayes_respond(parts, priors, response)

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
        self._check_fitted()
        parts, labels = self._parts(X), column_labels(self)
        out = np.empty((parts[0].cells.shape[0], len(self.classes_), self.n_features_in_))
        for part, (_, columns) in zip(parts, self._families(), strict=True):
            own = out if len(parts) == 1 else np.empty((*out.shape[:2], part.cells.shape[1]))
            with naming_columns([labels[column] for column in columns]):
                _ferrofit.bayes_explain(part, own)
            if own is not out:
                out[:, :, columns] = own
        return out
