"""Logistic regression by plain gradient steps."""

from typing import Any, ClassVar, NamedTuple, Self

from sklearn.utils import check_random_state

from ferrofit import _ferrofit
from ferrofit._base import Layout, atomic
from ferrofit._input.matrix import check_features
from ferrofit._linear import Weights
from ferrofit._logistic.linear import LogisticClassifier
from ferrofit._parameters import BOOLEAN, FINITE, NONE, POSITIVE, RANDOM_STATE, Rule, integer
from ferrofit._postponed import Postponable, postpone, postponed
from ferrofit._streams.descent import CoefficientStream, LossCurve
from ferrofit._streams.patched import PatchedTable
from ferrofit._streams.thin import StreamingClassifier, Thin, thin
from ferrofit._targets import TrainingSet, partial_fit_classes, training_set


class _Schedule(NamedTuple):
    learning_rate: float
    epochs: int
    batch_size: int | None
    initial_weight: float
    fit_intercept: bool
    shuffle_seed: int | None


class SGDLogisticRegression(StreamingClassifier, LogisticClassifier):
    """Logistic regression, binary or softmax, by gradient steps of a fixed size.

    Each step is ``w += learning_rate * sum((y - p) * x)`` over a batch: a sum, not a mean. There
    is no penalty and no stopping rule. For the optimum, use `LogisticRegression`.

    Parameters
    ----------
    learning_rate : float, default=1e-4
        The factor on the gradient.
    epochs : int, default=100
        Passes over the data in `fit`.
    batch_size : int or None, default=1
        Rows in a step. None is the whole set.
    initial_weight : float, default=0.0
        Where every coefficient starts. Intercepts start at zero.
    fit_intercept : bool, default=True
        Whether to learn an intercept.
    shuffle : bool, default=True
        Whether to visit the rows in a new random order each epoch.
    random_state : int or RandomState, default=None
        Seeds that order.

    Attributes
    ----------
    classes_, coef_, intercept_ : ndarray
        As in `LogisticRegression`.
    loss_curve_ : list of float
        The mean log loss on the training rows after each epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from ferrofit import SGDLogisticRegression
    >>> X, y = load_digits(n_class=2, return_X_y=True)
    >>> model = SGDLogisticRegression(random_state=0).fit(X, y)
    >>> model.score(X, y), len(model.loss_curve_)
    (1.0, 100)
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "learning_rate": POSITIVE,
        "epochs": integer(1),
        "batch_size": NONE | integer(1),
        "initial_weight": FINITE,
        "fit_intercept": BOOLEAN,
        "shuffle": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _streamed = "coef_"
    loss_curve_ = Postponable()

    def __init__(
        self,
        *,
        learning_rate: float = 1e-4,
        epochs: int = 100,
        batch_size: int | None = 1,
        initial_weight: float = 0.0,
        fit_intercept: bool = True,
        shuffle: bool = True,
        random_state: Any = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.batch_size = batch_size
        self.initial_weight = initial_weight
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Start from `initial_weight`, and make `epochs` passes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        self
        """
        X = check_features(self, X, reset=True, accept_sparse=True)
        data, self.classes_ = training_set(X, y)
        weights, self.loss_curve_ = self._descend(data, self.epochs, None, 0)
        self._set_weights(*weights)
        return self

    @atomic
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Make one pass over these rows, from where the model stands.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        classes : array-like of shape (n_classes,), default=None
            Every label that may ever appear. The first call must give it.

        Returns
        -------
        self
        """
        is_first = not self.__sklearn_is_fitted__()
        classes = partial_fit_classes(self, classes)
        X = check_features(self, X, reset=is_first, accept_sparse=True)
        data, self.classes_ = training_set(X, y, classes=classes)
        curve = LossCurve(0) if is_first else self._curve()
        if not is_first and (rows := thin(X)) is not None:
            losses = self._descend_thin(rows, data, curve.length)
        else:
            start = None if is_first else self._weights(X.shape[1])
            weights, losses = self._descend(data, 1, start, curve.length)
            self._set_weights(*weights)
        postpone(self.__dict__, curve.plus(losses))
        return self

    def _curve(self) -> LossCurve:
        return postponed(self.__dict__, "loss_curve_") or LossCurve(0).plus(self.loss_curve_)

    def _descend_thin(self, rows: Thin, data: TrainingSet, earlier_epochs: int) -> list[float]:
        if (stream := postponed(self.__dict__, "coef_")) is None:
            whole = self._weights(self.n_features_in_).coefficients
            stream = CoefficientStream(PatchedTable(whole.reshape(-1, self.n_features_in_).copy()))
        start = Weights(stream.table.take(rows.columns), self._intercepts())
        with rows.naming_columns():
            weights, losses = self._descend(data._replace(X=rows.cells), 1, start, earlier_epochs)
        table = weights.coefficients.reshape(start.coefficients.shape)
        self.intercept_ = weights.intercepts
        postpone(self.__dict__, CoefficientStream(stream.table.with_columns(rows.columns, table)))
        return losses

    def _descend(
        self, data: TrainingSet, epochs: int, start: Weights | None, earlier_epochs: int
    ) -> tuple[Weights, list[float]]:
        """The new weights, and the loss after each epoch."""
        seed = None
        if self.shuffle and len(data.codes) > 1:
            # The epochs so far move the seed on, so that each partial_fit gets a new order.
            seed = int(check_random_state(self.random_state).randint(2**31 - 1)) + earlier_epochs
        schedule = _Schedule(
            self.learning_rate,
            epochs,
            self.batch_size,
            self.initial_weight,
            bool(self.fit_intercept),
            seed,
        )
        fitted = _ferrofit.sgd_fit(data, schedule, start)
        return Weights(fitted["coefficients"], fitted["intercepts"]), fitted["losses"]

    def _layout(self) -> Layout:
        return super()._layout() | {"loss_curve_": list}
