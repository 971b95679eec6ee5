"""Naive Bayes with kernel density estimates."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._base import Layout, Table, atomic
from ferrofit._columns import column_labels, naming_columns
from ferrofit._derived import Watched
from ferrofit._input.keyed import by_class, by_column, resolve_bounds, without_pandas
from ferrofit._input.matrix import check_features
from ferrofit._naive_bayes.base import NaiveBayes
from ferrofit._parameters import (
    CALLABLE,
    KEYED,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Rule,
    one_of,
)
from ferrofit._targets import TrainingSet, training_set
from ferrofit._validation import Floats, as_floats, as_indices


class Estimate(NamedTuple):
    values: Floats
    places: NDArray[np.uintp]
    bandwidths: Floats
    log_scales: Floats
    bounds: Floats
    kernel: str
    min_density: float
    rtol: float


class KernelNB(NaiveBayes):
    """Naive Bayes with a kernel density estimate for each class and feature.

    Prediction costs the same however many rows the model was trained on. The model keeps the
    training values, each column sorted on its own. `ferrofit.dask.fit` keeps summaries instead.

    Parameters
    ----------
    bandwidth : {"silverman", "scott", "sj"}, float, array-like or callable, default="silverman"
        The kernel's standard deviation: a rule, as in R; a number; one for each feature, or for
        each class and feature; or a function of one class's values of one feature.
    adjust : float, default=1.0
        A multiplier for every bandwidth.
    kernel : {"gaussian", "epanechnikov", "triangular", "uniform"}, default="gaussian"
        The shape of the bump around each training value.
    bounds : pair, list of pairs or dict, default=None
        The lowest and highest possible value, kept by reflection: one pair for all features, a
        pair or None for each, or ``{column name or index: pair}``. None leaves a side open.
    min_density : float, default=0.0
        No density is left below this, which limits how much one feature can count.
    priors : array-like of shape (n_classes,) or dict, default=None
        The probability of each class. By default, its share of the training weight.
    rtol : float, default=1e-9
        Each log density is within ``rtol * max(1, abs(exact))`` of the exact kernel sum. With 0,
        every kernel is summed directly.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_prior_ : ndarray of shape (n_classes,)
        The training weight and the probability of each class.
    bandwidth_ : ndarray of shape (n_classes, n_features)
        The bandwidths in use, after `adjust`. If a rule finds a long tail in a feature, its kernels
        have this width where the values crowd, and widen with their distance from there.

    Examples
    --------
    A class with two modes, which one Gaussian could not describe:

    >>> from ferrofit import KernelNB
    >>> X, y = [[-5], [-4], [4], [5], [-1], [1]], ["outer"] * 4 + ["inner"] * 2
    >>> KernelNB(bandwidth=1.0).fit(X, y).predict([[-4.5], [0], [4.5]]).tolist()
    ['outer', 'inner', 'outer']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "bandwidth": one_of("silverman", "scott", "sj") | POSITIVE | KEYED | CALLABLE,
        "adjust": POSITIVE,
        "kernel": one_of("gaussian", "epanechnikov", "triangular", "uniform"),
        "bounds": NONE | KEYED,
        "min_density": NON_NEGATIVE,
        "priors": NONE | KEYED,
        "rtol": NON_NEGATIVE,
    }
    _sources = (
        *NaiveBayes._sources,
        *("_values", "_places", "_log_scales", "_bounds", "_kernel", "_min_density", "_rtol"),
    )
    bandwidth_ = Watched()

    def __init__(
        self,
        *,
        bandwidth: Any = "silverman",
        adjust: float = 1.0,
        kernel: str = "gaussian",
        bounds: Any = None,
        min_density: float = 0.0,
        priors: Any = None,
        rtol: float = 1e-9,
    ) -> None:
        self.bandwidth = bandwidth
        self.adjust = adjust
        self.kernel = kernel
        self.bounds = bounds
        self.min_density = min_density
        self.priors = priors
        self.rtol = rtol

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
            How much each row counts. Whole numbers are the same as repeating the rows, and the
            scale of other weights has no effect.

        Returns
        -------
        self
        """
        data, self.classes_ = training_set(check_features(self, X, reset=True), y, sample_weight)
        return self._fit_set(data, column_labels(self))

    def _fit_set(self, data: TrainingSet, labels: Sequence[Any]) -> Self:
        bandwidth = self._prepare(data.class_totals(), labels)
        if callable(bandwidth):
            given = _call_per_sample(bandwidth, data)
            bandwidth = _check_bandwidths(given, given.shape, labels)
        with naming_columns(labels):
            return self._adopt(_ferrofit.kde_fit(data, bandwidth, self.adjust), labels)

    def _prepare(self, totals: Floats, labels: Sequence[Any]) -> Any:
        """Settle all that needs no cells. Returns the bandwidth's rule, function or table."""
        self._set_priors(totals)
        self._bounds = resolve_bounds(self.bounds, labels)
        self._kernel = str(self.kernel)
        self._min_density, self._rtol = float(self.min_density), float(self.rtol)
        bandwidth = ordered_bandwidths(self.bandwidth, self.classes_, labels)
        if isinstance(bandwidth, str) or callable(bandwidth):
            return bandwidth
        return _check_bandwidths(bandwidth, (len(totals), len(labels)), labels)

    def _adopt(self, found: dict[str, Any], labels: Sequence[Any]) -> Self:
        shape = (len(self.classes_), len(labels))
        self._values, self._places = found["values"], found["places"].reshape(*shape, 3)
        self.bandwidth_ = found["bandwidths"].reshape(shape)
        self._log_scales = found["log_scales"].reshape(-1, 2)
        with naming_columns(labels):
            # Building the tables checks the values against their bounds.
            self._derived()
        return self

    def _estimate(self) -> Estimate:
        return Estimate(
            as_floats(self._values),
            as_indices(self._places),
            self._table("bandwidth_", (len(self.classes_), self.n_features_in_)),
            as_floats(self._log_scales),
            as_floats(self._bounds),
            self._kernel,
            self._min_density,
            self._rtol,
        )

    def _model(self) -> _ferrofit.Model:
        return _ferrofit.kde_model(self._estimate(), self._priors())

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 3:
            self._log_scales = np.zeros((len(self._bounds), 2))

    def _layout(self) -> Layout:
        shape = (len(self.classes_), self.n_features_in_)
        return super()._layout() | {
            "bandwidth_": Table(shape),
            "_values": Table((None,)),
            "_places": Table((*shape, 3), "u"),
            "_log_scales": Table((self.n_features_in_, 2)),
            "_bounds": Table((self.n_features_in_, 2)),
            "_kernel": str,
            "_min_density": float,
            "_rtol": float,
        }


def _call_per_sample(rule: Any, data: TrainingSet) -> Floats:
    X = np.asarray(data.X)
    counted = np.ones(len(X), dtype=bool) if data.weights is None else data.weights > 0
    bandwidths = np.ones((data.n_classes, X.shape[1]))
    for feature, column in enumerate(X.T):
        observed = counted & np.isfinite(column)
        for number in range(data.n_classes if observed.any() else 0):
            own = observed & (data.codes == number)
            bandwidths[number, feature] = rule(as_floats(column[own if own.any() else observed]))
    return bandwidths


def ordered_bandwidths(bandwidths: Any, classes: NDArray[Any], labels: Sequence[Any]) -> Any:
    """Labelled bandwidths are by column, or by class and then by column."""
    given = without_pandas(bandwidths)
    entries = given.values() if isinstance(given, Mapping) else given
    if not isinstance(given, Mapping | list) or not any(map(KEYED.accepts, entries)):
        return by_column(given, labels, "bandwidth")
    return [by_column(row, labels, "bandwidth") for row in by_class(given, classes, "bandwidth")]


def _check_bandwidths(given: Any, shape: tuple[int, ...], labels: Sequence[Any]) -> Floats:
    given = np.asarray(given, dtype=np.float64)
    if given.shape not in ((), shape[1:], shape, (shape[0], 1)):
        raise ValueError(
            f"bandwidth has the shape {given.shape}; give one number, {shape[1:]} for the "
            f"features, or {shape} for the classes and features."
        )
    bandwidths = as_floats(np.broadcast_to(given, shape))
    for number, feature in np.argwhere(~(np.isfinite(bandwidths) & (bandwidths > 0))):
        raise ValueError(
            f"The bandwidth of column {labels[feature]!r} for class number {number} is "
            f"{bandwidths[number, feature]}; it must be finite and above zero."
        )
    return bandwidths
