"""Gaussian naive Bayes."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from ferrofit import _ferrofit
from ferrofit._base import Layout, Table, atomic
from ferrofit._columns import column_labels, naming_columns
from ferrofit._derived import Watched
from ferrofit._input.matrix import check_features
from ferrofit._naive_bayes.base import NaiveBayes
from ferrofit._parameters import KEYED, NON_NEGATIVE, NONE, Rule
from ferrofit._targets import TrainingSet, partial_fit_classes, training_set
from ferrofit._validation import Floats, as_floats
from ferrofit._warn import warn

DEFAULT_SMOOTHING = 1e-9


def class_moments(data: TrainingSet) -> tuple[Floats, Floats]:
    """The weight, mean and variance of each class and feature, and each class's total weight."""
    found = _ferrofit.class_moments(data)
    return found["moments"].reshape(data.n_classes, -1, 3), found["totals"]


def merge_moments(first: Floats, second: Floats) -> Floats:
    return _ferrofit.merge_moments(as_floats(first), as_floats(second)).reshape(first.shape)


class GaussianNB(NaiveBayes):
    """Gaussian naive Bayes: scikit-learn's model, with missing values allowed.

    Parameters
    ----------
    priors : array-like of shape (n_classes,) or dict, default=None
        The probability of each class. By default, its share of the training weight.
    var_smoothing : float, default=1e-9
        This share of the largest feature variance is added to every variance.
    min_std : float, default=0.0
        No standard deviation is left below this, after smoothing.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_prior_ : ndarray of shape (n_classes,)
        The training weight and the probability of each class.
    theta_, var_ : ndarray of shape (n_classes, n_features)
        The mean and the smoothed variance of each class and feature.
    epsilon_ : float
        What smoothing added to every variance.

    Examples
    --------
    >>> from ferrofit import GaussianNB
    >>> model = GaussianNB().fit([[0, 7], [1, 8], [4, 1], [5, 2]], ["a", "a", "b", "b"])
    >>> model.predict([[4.5, float("nan")]]).tolist()
    ['b']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "priors": NONE | KEYED,
        "var_smoothing": NON_NEGATIVE,
        "min_std": NON_NEGATIVE,
    }
    theta_ = Watched()
    var_ = Watched()

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = DEFAULT_SMOOTHING, min_std: float = 0.0
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.min_std = min_std

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows. NaN cells are skipped.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        data, self.classes_ = training_set(check_features(self, X, reset=True), y, sample_weight)
        return self._fit_set(data, column_labels(self))

    @atomic
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The result is that of `fit` on all the rows so far.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows. NaN cells are skipped.
        y : array-like of shape (n_samples,)
            Their labels.
        classes : array-like of shape (n_classes,), default=None
            Every label that may ever appear. The first call must give it.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        is_first = not self.__sklearn_is_fitted__()
        classes = partial_fit_classes(self, classes)
        X = check_features(self, X, reset=is_first)
        data, self.classes_ = training_set(X, y, sample_weight, classes)
        if is_first:
            return self._fit_set(data, column_labels(self))
        moments, totals = class_moments(data)
        moments = merge_moments(self._table("_moments", moments.shape), moments)
        totals += self._table("class_count_", totals.shape)
        return self._adopt(moments, totals, column_labels(self))

    def _fit_set(self, data: TrainingSet, labels: Sequence[Any]) -> Self:
        with naming_columns(labels):
            return self._adopt(*class_moments(data), labels)

    def _adopt(self, moments: Floats, totals: Floats, labels: Sequence[Any]) -> Self:
        self._set_priors(totals)
        smoothed = _ferrofit.smooth_moments(moments, self.var_smoothing, self.min_std)
        self._moments, self.epsilon_, erased = moments, smoothed["epsilon"], smoothed["erased"]
        self.theta_ = smoothed["means"].reshape(moments.shape[:2])
        self.var_ = smoothed["variances"].reshape(moments.shape[:2])
        # Someone who raised var_smoothing is asking for this effect.
        if erased and self.var_smoothing <= DEFAULT_SMOOTHING:
            names = ", ".join(repr(labels[column]) for column in erased[:5])
            warn(
                f"var_smoothing adds {self.epsilon_:.3g} to every variance, which is more than "
                f"the whole variance of column {names}{', ...' if len(erased) > 5 else ''}, "
                "and hides that evidence. Scale the columns, for example with StandardScaler, "
                "or lower var_smoothing."
            )
        return self

    def _model(self) -> _ferrofit.Model:
        shape = (len(self.classes_), self.n_features_in_)
        means, variances = self._table("theta_", shape), self._table("var_", shape)
        return _ferrofit.gaussian_model(means, variances, self._priors())

    def _layout(self) -> Layout:
        shape = (len(self.classes_), self.n_features_in_)
        return super()._layout() | {
            "theta_": Table(shape),
            "var_": Table(shape),
            "epsilon_": float,
            "_moments": Table((*shape, 3)),
        }
