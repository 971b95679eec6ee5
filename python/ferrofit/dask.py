"""Fit and predict on Dask arrays and data frames that are too large for one machine.

The work runs on whichever scheduler Dask is set to use. What comes back from the workers does not
grow with the rows: sums, summaries, or a sample of bounded size.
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
from ferrofit._naive_bayes.kernel import KernelNB
from ferrofit._naive_bayes.mixed import MixedNB
from ferrofit._naive_bayes.weighted import WeightedNB
from ferrofit._parameters import NONE, check_parameter, integer
from ferrofit._svm.linear import LinearSVC

with needs_extra("dask"):
    from ferrofit._dask.kernel import fit_kernel
    from ferrofit._dask.linear import fit_linear_svc, fit_logistic
    from ferrofit._dask.mixed import fit_mixed
    from ferrofit._dask.naive_bayes import fit_counts, fit_gaussian
    from ferrofit._dask.predicting import check_model, map_rows
    from ferrofit._dask.reading import TrainingBlocks
    from ferrofit._dask.weighted import fit_weighted

__all__ = ["fit", "predict", "predict_proba"]

_Estimator = TypeVar("_Estimator", bound=Classifier)
_FITS: dict[type[Classifier], Callable[[Any, TrainingBlocks], Any]] = {
    GaussianNB: fit_gaussian,
    KernelNB: fit_kernel,
    MixedNB: fit_mixed,
    CountNB: fit_counts,
    LogisticRegression: fit_logistic,
    LinearSVC: fit_linear_svc,
}
_REFUSALS = {
    **dict.fromkeys(
        ["SVC", "SVCCV", "NuSVC", "OneClassSVM"], "it needs the kernel between every pair of rows"
    ),
    "SGDLogisticRegression": "each step needs the one before; call partial_fit on each block",
    "LogisticRegressionCV": "its folds index rows; fit LogisticRegression for each C instead",
}


def fit(
    estimator: _Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    max_samples: int | None = None,
) -> _Estimator:
    """Fit an estimator on Dask collections, with the result of fitting on one machine.

    `KernelNB` and `MixedNB` read the data up to three times, and other naive Bayes models once. A
    linear model reads it several times, so persist the data first if it fits in the cluster's
    memory. With the estimator's `verbose`, each read is printed.

    Parameters
    ----------
    estimator : estimator
        Any naive Bayes model, `LogisticRegression` or `LinearSVC`, which is fitted in place. A
        `bandwidth` cannot be a function. A logistic penalty must be L2 or none, without `bounds`
        or `firth`. A `LinearSVC` needs its default `loss`, `penalty` and `multi_class`.
    X : dask array or data frame of shape (n_samples, n_features)
        Training rows, with any cells that the estimator's own `fit` takes. For the count models
        and the linear ones, an array's blocks may be SciPy sparse matrices.
    y : column name, or dask array or series of shape (n_samples,)
        Their labels. A column of `X` that is named here is no feature. A collection is refused if
        it may have been shuffled apart from `X`.
    sample_weight : column name, or dask array or series of shape (n_samples,), default=None
        How many times each row counts, given like `y`.
    max_samples : int, default=None
        For `WeightedNB` alone: the most rows in its sample. By default it has 5,000,000 cells,
        but no fewer rows than 50,000 and no more than 1,000,000.

    Returns
    -------
    estimator
        The ordinary fitted estimator, which no longer needs Dask.

    Notes
    -----
    A kernel density keeps up to 8,192 different values as they are, and then equals the one in
    memory. Of more, it keeps about that many weighted points, or up to 16 times as many if its
    kernels need them, and probabilities agree within 1e-3. Whether a column has a long
    tail, and whether rows are copies, are judged from summaries too, so a table at the very
    threshold of either rule may fall on its other side.

    `WeightedNB` is fitted on the client, on a sample that keeps small classes whole. Its intercepts
    are then moved to the classes' exact shares. A category that the sample lacks is unknown.

    Examples
    --------
    >>> import dask.array as da
    >>> import ferrofit.dask
    >>> X = da.arange(100.0, chunks=25).reshape(-1, 1)
    >>> model = ferrofit.dask.fit(ferrofit.GaussianNB(), X, X[:, 0] >= 50)
    >>> model.theta_.ravel().tolist()
    [24.5, 74.5]
    """
    name = type(estimator).__name__
    if isinstance(estimator, WeightedNB):
        check_parameter("ferrofit.dask.fit", "max_samples", max_samples, NONE | integer(1))
        fit_weighted(estimator, TrainingBlocks(estimator, X, y, sample_weight), max_samples)
        return estimator
    if max_samples is not None:
        raise ValueError(f"max_samples is for WeightedNB alone, but {name} is fitted on every row.")
    for kind, fit_blocks in _FITS.items():
        if isinstance(estimator, kind):
            fit_blocks(estimator, TrainingBlocks(estimator, X, y, sample_weight))
            return estimator
    reason = _REFUSALS.get(name, "it needs all the rows at once")
    raise ValueError(
        f"{name} cannot be fitted block by block: {reason}. Use one of ferrofit's naive Bayes "
        "models, LogisticRegression or LinearSVC, or fit on a sample and use ferrofit.dask.predict."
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
