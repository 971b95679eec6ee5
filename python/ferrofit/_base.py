"""What all estimators share: all-or-nothing fitting, predictions, and their stored state."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Concatenate, Literal, NamedTuple, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ferrofit._columns import name_column
from ferrofit._parameters import Rule, check_parameter
from ferrofit._validation import Floats, as_table

#: The version of the fitted state, in model files and in pickles alike.
FORMAT = 2

Response: TypeAlias = Literal["class", "scores", "proba", "log_proba"]


class Table(NamedTuple):
    """An array, or a sparse matrix, of one of NumPy's `kinds`. A `None` length is free."""

    shape: tuple[int | None, ...]
    kinds: str = "f"


#: Each fitted attribute that defines a model, with its shape or its types.
Layout: TypeAlias = dict[str, Table | list[Table] | type | tuple[type, ...]]


class Classifier(ClassifierMixin, BaseEstimator):
    _rules: ClassVar[dict[str, Rule]]
    classes_: NDArray[Any]
    n_features_in_: int

    def _layout(self) -> Layout:
        """The fitted attributes to store, besides the classes and the columns."""
        raise NotImplementedError

    def _respond(self, X: Any, response: Response) -> NDArray[Any]:
        """A table with a row for each of `X`, or for "class" a vector of class numbers."""
        raise NotImplementedError

    def _migrate(self, version: int) -> None:
        """Add the fitted attributes that a model stored in an older format lacks."""

    def _ask(self, X: Any, response: Response) -> NDArray[Any]:
        try:
            return self._respond(X, response)
        except ValueError as error:
            name_column(error, getattr(self, "feature_names_in_", None))
            raise

    def _check_parameters(self) -> None:
        for name, rule in self._rules.items():
            check_parameter(type(self).__name__, name, getattr(self, name), rule)

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    def _check_fitted(self) -> None:
        if "classes_" not in self.__dict__:
            check_is_fitted(self)

    def _table(self, name: str, shape: tuple[int, ...]) -> Floats:
        """A fitted attribute as Rust reads it. Users may have replaced it with anything."""
        return as_table(name, getattr(self, name), shape)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        numbers = self._ask(X, "class")
        return np.asarray(self.classes_).take(numbers)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        check_format(version := state.pop("_format", FORMAT))
        super().__setstate__(state)
        # A parameter that came after the model was stored has its default.
        for name in self._rules.keys() - vars(self).keys():
            owner = next(kind for kind in type(self).__mro__ if "_rules" in vars(kind))
            setattr(self, name, inspect.signature(owner).parameters[name].default)
        if version < FORMAT and self.__sklearn_is_fitted__():
            self._migrate(version)


class ProbabilisticClassifier(Classifier):
    def predict_proba(self, X: Any) -> Floats:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Rows that sum to 1, with columns in the order of `classes_`.
        """
        return self._ask(X, "proba")

    def predict_log_proba(self, X: Any) -> Floats:
        """Estimate log probabilities, which stay accurate where probabilities round to zero.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        return self._ask(X, "log_proba")


def check_format(version: Any) -> None:
    if version not in range(1, FORMAT + 1):
        raise ValueError(
            f"the model has format {version!r}, and this release reads formats up to {FORMAT}; "
            "upgrade ferrofit"
        )


Estimator = TypeVar("Estimator", bound=Classifier)
Arguments = ParamSpec("Arguments")


def atomic(
    fit: Callable[Concatenate[Estimator, Arguments], Estimator],
) -> Callable[Concatenate[Estimator, Arguments], Estimator]:
    """Check the parameters, then fit, and put the estimator back as it was if that fails.

    So fitting must replace attributes, and never change one in place.
    """

    @functools.wraps(fit)
    def guarded(self: Estimator, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Estimator:
        self._check_parameters()
        before = self.__dict__.copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException as error:
            if isinstance(error, ValueError):
                name_column(error, getattr(self, "feature_names_in_", None))
            self.__dict__ = before
            raise

    return guarded
