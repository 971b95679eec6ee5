"""Fit and predict on Dask arrays and data frames that are too large for one machine.

The work runs on whichever scheduler Dask is set to use. Rows stay on the workers: only sums, whose
size depends on the model alone, come back.
"""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_outlier_detector

from ferrofit._base import Classifier
from ferrofit._extras import needs_extra
from ferrofit._logistic.regression import LogisticRegression
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._naive_bayes.gaussian import GaussianNB
from ferrofit._svm.linear import LinearSVC

with needs_extra("dask"):
    from ferrofit._dask.linear import fit_linear_svc, fit_logistic
    from ferrofit._dask.naive_bayes import fit_counts, fit_gaussian
    from ferrofit._dask.predicting import check_model, map_rows
    from ferrofit._dask.reading import TrainingBlocks

__all__ = ["fit", "predict", "predict_proba"]

_Estimator = TypeVar("_Estimator", bound=Classifier)
_FITS: dict[type[Classifier], Callable[[Any, TrainingBlocks], Any]] = {
    GaussianNB: fit_gaussian,
    CountNB: fit_counts,
    LogisticRegression: fit_logistic,
    LinearSVC: fit_linear_svc,
}
_REFUSALS = {
    "KernelNB": "it keeps every training value",
    "MixedNB": "its kernel densities keep every training value",
    "WeightedNB": "it ranks every training value",
    **dict.fromkeys(
        ["SVC", "SVCCV", "NuSVC", "OneClassSVM"], "it needs the kernel between every pair of rows"
    ),
    "SGDLogisticRegression": "each step needs the one before; call partial_fit on each block",
    "LogisticRegressionCV": "its folds index rows; fit LogisticRegression for each C instead",
}


def fit(estimator: _Estimator, X: Any, y: Any, sample_weight: Any = None) -> _Estimator:
    """Fit an estimator on Dask collections, with the result of fitting on one machine.

    Naive Bayes reads the data once. A linear model reads it several times, so persist the data
    first if it fits in the cluster's memory. With the estimator's `verbose`, each read is printed.

    Parameters
    ----------
    estimator : estimator
        `GaussianNB`, `MultinomialNB`, `ComplementNB`, `BernoulliNB`, `CategoricalNB`,
        `LogisticRegression` or `LinearSVC`, which is fitted in place. A logistic penalty must be
        L2 or none, without `bounds` or `firth`. A `LinearSVC` needs its default `loss`, `penalty`
        and `multi_class`.
    X : dask array or data frame of shape (n_samples, n_features)
        Numeric training rows. An array's blocks may be SciPy sparse matrices, except for
        `GaussianNB`.
    y : column name, or dask array or series of shape (n_samples,)
        Their labels. A column of `X` that is named here is no feature. A collection is refused if
        it may have been shuffled apart from `X`.
    sample_weight : column name, or dask array or series of shape (n_samples,), default=None
        How many times each row counts, given like `y`.

    Returns
    -------
    estimator
        The ordinary fitted estimator, which no longer needs Dask.

    Examples
    --------
    >>> import dask.array as da
    >>> import ferrofit.dask
    >>> X = da.arange(100.0, chunks=25).reshape(-1, 1)
    >>> model = ferrofit.dask.fit(ferrofit.GaussianNB(), X, X[:, 0] >= 50)
    >>> model.theta_.ravel().tolist()
    [24.5, 74.5]
    """
    for kind, fit_blocks in _FITS.items():
        if isinstance(estimator, kind):
            fit_blocks(estimator, TrainingBlocks(estimator, X, y, sample_weight))
            return estimator
    name = type(estimator).__name__
    reason = _REFUSALS.get(name, "it needs all the rows at once")
    raise ValueError(
        f"{name} cannot be fitted block by block: {reason}. Use ferrofit's GaussianNB, a count "
        "model, LogisticRegression or LinearSVC, or fit on a sample and use ferrofit.dask.predict."
    )


def predict(model: Any, X: Any) -> Any:
    """Predict classes block by block, lazily.

    Parameters
    ----------
    model : estimator
        Any fitted classifier. It is copied, so a later fit does not change the result.
    X : dask array or data frame of shape (n_samples, n_features)
        The rows to classify. An array's blocks may be SciPy sparse matrices.

    Returns
    -------
    dask array or series of shape (n_samples,)
        For a frame, a series with its index, which `assign` pairs with the frame's rows.

    Examples
    --------
    >>> import dask.array as da
    >>> import ferrofit.dask
    >>> model = ferrofit.SVC().fit([[0], [3]], [0, 1])
    >>> ferrofit.dask.predict(model, da.arange(4.0, chunks=2).reshape(-1, 1)).compute().tolist()
    [0, 0, 1, 1]
    """
    check_model(model)
    labels = [1, -1] if is_outlier_detector(model) else model.classes_
    return map_rows(copy.deepcopy(model).predict, X, np.asarray(labels)[:0])


def predict_proba(model: Any, X: Any) -> Any:
    """Estimate probabilities block by block, lazily.

    Parameters
    ----------
    model : estimator
        Any fitted classifier that has `predict_proba`. It is copied, as in `predict`.
    X : dask array or data frame of shape (n_samples, n_features)
        The rows to classify. An array's blocks may be SciPy sparse matrices.

    Returns
    -------
    dask array or data frame of shape (n_samples, n_classes)
        For a frame, a frame with its index, whose columns are named by the classes.

    Examples
    --------
    >>> import dask.array as da
    >>> import ferrofit.dask
    >>> model = ferrofit.GaussianNB().fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> ferrofit.dask.predict_proba(model, da.zeros((1000, 1), chunks=100)).shape
    (1000, 2)
    """
    check_model(model)
    model = copy.deepcopy(model)
    return map_rows(model.predict_proba, X, np.empty((0, len(model.classes_))), model.classes_)
