"""Offsets: known parts of the log odds, which have no coefficient."""

import copy
import functools
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score

from ferrofit import _ferrofit
from ferrofit._base import Layout, Response
from ferrofit._input.categories import sort_of
from ferrofit._input.keyed import by_class
from ferrofit._linear import score_count
from ferrofit._logistic.linear import LogisticClassifier
from ferrofit._validation import Floats, as_floats, unmasked

_METHODS = ("decision_function", "predict", "predict_proba", "predict_log_proba", "score")


def in_class_order(offset: Any, classes: NDArray[Any]) -> Any:
    """A frame whose columns are named for the classes, as an array. Anything else is left alone."""
    labels = list(getattr(offset, "columns", ()))
    is_labelled = labels != list(range(len(labels))) and {*labels} & {*classes.tolist()}
    if len(classes) == 2 or not is_labelled:
        return offset
    return np.column_stack(by_class({label: offset[label] for label in labels}, classes, "offset"))


def check_offset(offset: Any, rows: int, n_classes: int) -> Floats | None:
    """A table with a row for each of `X` and a column for each score."""
    if offset is None:
        return None
    scores, labels = score_count(n_classes), list(getattr(offset, "columns", ()))
    if labels != sorted(labels, key=lambda label: (sort_of(label), label)):
        raise ValueError(
            f"offset has the columns {labels}, which are not in the order of the sorted classes. "
            "Put them in that order, and name them for the classes or pass an array."
        )
    try:
        values = np.asarray(unmasked(offset))
        if values.dtype.kind in "cMm":
            raise TypeError(f"its type is {values.dtype}")
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"offset must hold real numbers: {error}.") from None
    shape = (rows,) if scores == 1 else (rows, scores)
    if values.shape not in ((), shape, (rows, scores)):
        raise ValueError(
            f"offset has the shape {values.shape}, but {rows} rows and {n_classes} classes need "
            f"{shape}: a number for each row{' and class' * (scores > 1)}."
        )
    table = values.reshape(rows, scores) if values.ndim else np.full((rows, scores), values)
    if not np.isfinite(table).all():
        row, score = np.argwhere(~np.isfinite(table))[0]
        raise ValueError(
            f"offset is {table[row, score]} at row {row}, but must be finite. Replace that value, "
            "or drop the row."
        )
    return as_floats(table)


def has_offset(model: Any) -> bool:
    """Whether the model was fitted with an offset, so that its coefficients are not all of it."""
    return bool(getattr(model, "_has_offset", False))


class OffsetClassifier(LogisticClassifier):
    """A linear classifier whose predictions take an offset."""

    _has_offset: bool

    def _layout(self) -> Layout:
        return super()._layout() | {"_has_offset": bool}

    def _migrate(self, version: int) -> None:
        if version < 2:
            self._has_offset = False

    def _answer(self, X: Any, response: Response, offset: Any) -> NDArray[Any]:
        state = self.__dict__
        if offset is None and not state.get("_has_offset"):
            return self._ask(X, response)
        if offset is None:
            raise ValueError(
                "This model was fitted with an offset, so its predictions need one too. Pass "
                "offset=, or offset=0 for the log odds without it. Through a Pipeline or a search, "
                "request it with metadata routing, and leave out any named scoring."
            )
        scores = self._ask(X, "scores")
        if self.__dict__ is not state:
            # A refit came between, and the scores and the classes must be those of one model.
            return self._answer(X, response, offset)
        classes = np.asarray(state["classes_"])
        scores += check_offset(in_class_order(offset, classes), len(scores), len(classes))
        if response == "scores":
            return scores
        # The scores are the features of a model that only passes them on.
        count = scores.shape[1]
        answer = _ferrofit.linear_model(np.eye(count), np.zeros(count)).respond(scores, response)
        return classes.take(answer) if response == "class" else answer

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """Compute ``X @ coef_.T + intercept_ + offset``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.
        offset : float or array-like, default=None
            As in `fit`. A model that was fitted with one needs one, if only ``offset=0``.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the log odds of ``classes_[1]``. Otherwise a score for each class.
        """
        scores = self._answer(X, "scores", offset)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        offset : float or array-like, default=None
            As in `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        return self._answer(X, "class", offset)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        offset : float or array-like, default=None
            As in `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Rows that sum to 1, with columns in the order of `classes_`.
        """
        return self._answer(X, "proba", offset)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Estimate log probabilities, which stay accurate where probabilities round to zero.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        offset : float or array-like, default=None
            As in `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        return self._answer(X, "log_proba", offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Compute the share of rows that are predicted correctly.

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

        Returns
        -------
        float
        """
        # A subclass's own `predict` may know nothing of offsets.
        predicted = self.predict(X) if offset is None else self.predict(X, offset=offset)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))


_Model = TypeVar("_Model", bound=OffsetClassifier)


def predicting_with(model: _Model, offset: Any) -> _Model:
    """The model as a scorer needs it, which asks for predictions with `X` alone."""
    if offset is None:
        return model
    bound = copy.copy(model)
    for name in _METHODS:
        method = getattr(model, name)
        setattr(bound, name, functools.wraps(method)(functools.partial(method, offset=offset)))
    return bound
