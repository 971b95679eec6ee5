"""What all estimators share: all-or-nothing fitting, predictions, and their stored state."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Concatenate, Literal, NamedTuple, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ferrofit import _ferrofit
from ferrofit._columns import name_column
from ferrofit._derived import Derived, State, Watched, adopt_state, derived, with_state
from ferrofit._input.matrix import check_features, read_small_frame
from ferrofit._locks import FittingTurn
from ferrofit._parameters import Rule, check_parameter
from ferrofit._validation import Floats, Matrix, as_table

#: The version of the fitted state, in model files and in pickles alike.
FORMAT = 3

Response: TypeAlias = Literal["class", "scores", "proba", "log_proba"]


class Table(NamedTuple):
    """An array, or a sparse matrix, of one of NumPy's `kinds`. A `None` length is free."""

    shape: tuple[int | None, ...]
    kinds: str = "f"


#: Each fitted attribute that defines a model, with its shape or its types.
Layout: TypeAlias = dict[str, Table | list[Table] | type | tuple[type, ...]]


class Predictor(BaseEstimator):
    """An estimator that answers through a Rust model, which it builds from its attributes."""

    _rules: ClassVar[dict[str, Rule]]
    #: What `_model` and `_reader` depend on, besides the attributes that are `Watched`.
    _sources: ClassVar[tuple[str, ...]] = ("n_features_in_",)
    #: An attribute that every fit sets, and nothing else does.
    _mark_of_fit: ClassVar[str]
    n_features_in_: int
    feature_names_in_ = Watched()

    def _layout(self) -> Layout:
        """The fitted attributes to store, besides the classes and the columns."""
        raise NotImplementedError

    def _shared_layout(self) -> Layout:
        """The classes and the columns, as far as the model has them."""
        names = Table((self.n_features_in_,), "O")
        has_names = "feature_names_in_" in vars(self)
        return {"n_features_in_": int, **({"feature_names_in_": names} if has_names else {})}

    def _model(self) -> _ferrofit.Model:
        """Build the Rust model from the fitted attributes."""
        raise NotImplementedError

    def _reader(self) -> _ferrofit.Reader:
        """Build what reads the ordinary forms of `X` without `_checked`."""
        return _ferrofit.Reader(self._width(), self._names())

    def _width(self) -> int:
        """The number of columns that a prediction needs."""
        return self.n_features_in_

    def _checked(self, X: Any) -> Matrix:
        """Any `X` as the model reads it, with every warning and error that it deserves."""
        return check_features(self, X, reset=False, accept_sparse=True)

    def _migrate(self, version: int) -> None:
        """Add the fitted attributes that a model stored in an older format lacks."""

    def _names(self) -> list[Any] | None:
        return list(self.feature_names_in_) if "feature_names_in_" in vars(self) else None

    def _derived(self) -> Derived:
        return derived(self, self.__dict__, _build)

    def _converted(self, X: Any, state: State, reader: _ferrofit.Reader) -> Matrix:
        """An `X` that the `reader` does not take as it is."""
        cells = read_small_frame(reader, X)
        return with_state(self, state)._checked(X) if cells is None else cells

    def _respond(self, state: State, X: Any, response: Response) -> NDArray[Any]:
        """A fit replaces the `state` whole, so all that is read from it belongs to one model."""
        try:
            kept = derived(self, state, _build)
            cells: Matrix | None = kept.reader.read(X)
            if cells is None:
                cells = self._converted(X, state, kept.reader)
            return kept.model.respond(cells, response)
        except ValueError as error:
            name_column(error, state.get("feature_names_in_"))
            raise

    def _check_parameters(self) -> None:
        for name, rule in self._rules.items():
            check_parameter(type(self).__name__, name, getattr(self, name), rule)

    def __sklearn_is_fitted__(self) -> bool:
        return self._mark_of_fit in vars(self)

    def _check_fitted(self) -> None:
        if self._mark_of_fit not in self.__dict__:
            check_is_fitted(self)

    def _table(self, name: str, shape: tuple[int, ...]) -> Floats:
        """A fitted attribute as Rust reads it. Users may have replaced it with anything."""
        return as_table(name, getattr(self, name), shape)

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


def _build(estimator: Predictor) -> Derived:
    estimator._check_fitted()
    return Derived(estimator._model(), estimator._reader())


class Classifier(ClassifierMixin, Predictor):
    _sources: ClassVar[tuple[str, ...]] = ("classes_", *Predictor._sources)
    _mark_of_fit = "classes_"
    classes_: NDArray[Any]

    def _shared_layout(self) -> Layout:
        return {"classes_": Table((None,), "biufSUMmO"), **super()._shared_layout()}

    def _ask(self, X: Any, response: Response) -> NDArray[Any]:
        """A table with a row for each of `X`, or for "class" a vector of labels."""
        state = self.__dict__
        answer = self._respond(state, X, response)
        if response != "class":
            return answer
        # Indexing starts sooner, and `take` copies text faster.
        classes = np.asarray(state["classes_"])
        return classes[answer] if len(answer) < 64 else classes.take(answer)

    def _explain(self, X: Any) -> Floats:
        """What each term adds to each class's score, shaped (rows, classes, terms)."""
        state = self.__dict__
        try:
            kept = derived(self, state, _build)
            cells: Matrix | None = kept.reader.read(X)
            if cells is None:
                cells = self._converted(X, state, kept.reader)
            terms = kept.model.explain(cells)
        except ValueError as error:
            name_column(error, state.get("feature_names_in_"))
            raise
        return terms.reshape(cells.shape[0], len(state["classes_"]), -1)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify, in any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        return self._ask(X, "class")


class ProbabilisticClassifier(Classifier):
    def predict_proba(self, X: Any) -> Floats:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify, in any form that `fit` takes.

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
            The rows to classify, in any form that `fit` takes.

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


Estimator = TypeVar("Estimator", bound=Predictor)
Arguments = ParamSpec("Arguments")


def atomic(
    fit: Callable[Concatenate[Estimator, Arguments], Estimator],
) -> Callable[Concatenate[Estimator, Arguments], Estimator]:
    """Check the parameters, fit a shallow copy, and take over its attributes in one step.

    So a failed fit changes nothing, and a prediction on another thread sees one whole model.
    Fits of one estimator take turns, so that each batch adds to all those before it.
    Fitting must replace attributes, and never change one in place.
    """

    @functools.wraps(fit)
    def guarded(self: Estimator, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Estimator:
        self._check_parameters()
        with FittingTurn(self):
            twin = with_state(self, self.__dict__.copy())
            try:
                fit(twin, *args, **kwargs)
            except ValueError as error:
                name_column(error, getattr(twin, "feature_names_in_", None))
                raise
            adopt_state(self, twin)
        return self

    return guarded
