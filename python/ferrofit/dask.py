"""Fit and predict on Dask arrays and data frames that are too large for one machine.

The work runs on whichever scheduler Dask is set to use. Rows stay on the workers: only sums, whose
size depends on the model alone, come back.
"""

import copy
import re
import warnings
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from ferrofit import _ferrofit
from ferrofit._base import atomic
from ferrofit._columns import column_labels, naming_columns
from ferrofit._extras import needs_extra
from ferrofit._linear import Fitted
from ferrofit._logistic.offset import has_offset
from ferrofit._logistic.regression import LogisticRegression
from ferrofit._naive_bayes.gaussian import GaussianNB, class_moments, merge_moments
from ferrofit._targets import class_weights, training_set
from ferrofit._validation import Floats, Matrix, as_floats, check_features

with needs_extra("dask"):
    import dask.array as da
    from dask.base import is_dask_collection
    from dask.delayed import delayed

__all__ = ["fit", "predict", "predict_proba"]

_Estimator = TypeVar("_Estimator", GaussianNB, LogisticRegression)
_FAN_IN = 16
_UNORDERED = ("diskshuffle-", "p2pshuffle-", "hashjoinp2p-")
_REFUSALS = {
    "KernelNB": "it keeps every training value",
    "MixedNB": "its kernel densities keep every training value",
    "SVC": "it needs the kernel between every pair of rows",
    "LinearSVC": "its solvers visit single rows many times",
    **dict.fromkeys(
        ("MultinomialNB", "ComplementNB", "BernoulliNB", "CategoricalNB"),
        "it counts in one process; call partial_fit on each block, which gives the same model",
    ),
    "SGDLogisticRegression": "each step needs the one before; call partial_fit on each block",
    "LogisticRegressionCV": "its folds index rows; fit LogisticRegression for each C instead",
}


def fit(estimator: _Estimator, X: Any, y: Any) -> _Estimator:
    """Fit an estimator on Dask collections, with the result of fitting on one machine.

    `GaussianNB` reads the data once. `LogisticRegression` reads it several times, so persist the
    data first if it fits in the cluster's memory: one frame, from which `X` and `y` are selected.

    Parameters
    ----------
    estimator : GaussianNB or LogisticRegression
        It is fitted in place. A logistic penalty must be L2 or none, without `bounds` or `firth`.
    X : dask array or data frame of shape (n_samples, n_features)
        Dense, numeric training rows.
    y : dask array or series of shape (n_samples,)
        Their labels.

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
    if not isinstance(estimator, GaussianNB | LogisticRegression):
        name = type(estimator).__name__
        reason = _REFUSALS.get(name, "it is not one of ferrofit's estimators")
        raise ValueError(
            f"{name} cannot be fitted block by block: {reason}. Use ferrofit's GaussianNB or "
            "LogisticRegression, or fit on a sample and use ferrofit.dask.predict."
        )
    return _fit(estimator, X, y)


def predict(model: Any, X: Any) -> Any:
    """Predict classes block by block, lazily.

    Parameters
    ----------
    model : estimator
        Any fitted classifier. It is copied, so a later fit does not change the result.
    X : dask array or data frame of shape (n_samples, n_features)
        The rows to classify.

    Returns
    -------
    dask array of shape (n_samples,)
        In the order of the rows of `X`.

    Examples
    --------
    >>> import dask.array as da
    >>> import ferrofit.dask
    >>> model = ferrofit.SVC().fit([[0], [3]], [0, 1])
    >>> ferrofit.dask.predict(model, da.arange(4.0, chunks=2).reshape(-1, 1)).compute().tolist()
    [0, 0, 1, 1]
    """
    _check_model(model)
    return _map_rows(copy.deepcopy(model).predict, X, np.asarray(model.classes_)[:0])


def predict_proba(model: Any, X: Any) -> Any:
    """Estimate probabilities block by block, lazily.

    Parameters
    ----------
    model : estimator
        Any fitted classifier that has `predict_proba`. It is copied, as in `predict`.
    X : dask array or data frame of shape (n_samples, n_features)
        The rows to classify.

    Returns
    -------
    dask array of shape (n_samples, n_classes)
        In the order of the rows of `X`.

    Examples
    --------
    >>> import dask.array as da
    >>> import ferrofit.dask
    >>> model = ferrofit.GaussianNB().fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> ferrofit.dask.predict_proba(model, da.zeros((1000, 1), chunks=100)).shape
    (1000, 2)
    """
    _check_model(model)
    return _map_rows(copy.deepcopy(model).predict_proba, X, np.empty((0, len(model.classes_))))


def _check_model(model: Any) -> None:
    check_is_fitted(model)
    if has_offset(model):
        raise ValueError(
            "The model was fitted with an offset, which these functions cannot take. Call its own "
            "method on each block, with that block's offset."
        )


def _row_blocks(collection: Any, name: str) -> list[Any]:
    if not is_dask_collection(collection):
        raise TypeError(
            f"{name} must be a Dask array or data frame, not {type(collection).__name__}. For "
            "data in memory, call the estimator's own methods."
        )
    # Optimised apart, X and y would each be partitioned and shuffled in a way of their own.
    if not isinstance(collection, da.Array):
        return list(collection.to_delayed(optimize_graph=False))
    if name == "X" and collection.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but its shape is {collection.shape}.")
    whole_rows = collection.rechunk({1: -1}) if collection.numblocks[1:] > (1,) else collection
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _map_rows(method: Callable[[Any], Any], X: Any, empty: NDArray[Any]) -> Any:
    blocks, shared = _row_blocks(X, "X"), delayed(method, traverse=False)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    answers = [
        da.from_delayed(
            delayed(_in_block)(number, _answer, shared, block, empty),
            (rows, *empty.shape[1:]),
            meta=empty,
        )
        for number, (block, rows) in enumerate(zip(blocks, lengths, strict=True))
    ]
    return da.concatenate(answers)


def _in_block(number: int, work: Callable[..., Any], *arguments: Any) -> Any:
    """Do the work, and say in an error that its row number counts from the start of the block."""
    try:
        return work(*arguments)
    except ValueError as error:
        message, found = re.subn(r"at row \d+", rf"\g<0> of block {number}", str(error), count=1)
        if found:
            raise ValueError(message) from None
        raise


def _answer(method: Callable[[Any], Any], block: Any, empty: NDArray[Any]) -> Any:
    return method(block) if block.shape[0] else empty


def _paired_blocks(X: Any, y: Any) -> list[tuple[Any, Any]]:
    if (
        isinstance(X, da.Array)
        and isinstance(y, da.Array)
        and not np.isnan(X.shape[0] + y.shape[0])
    ):
        if X.shape[0] != y.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but y has {y.shape[0]}.")
        y = y.rechunk({0: X.chunks[0]})
    rows, labels = _row_blocks(X, "X"), _row_blocks(y, "y")
    if len(rows) != len(labels):
        raise ValueError(
            f"X has {len(rows)} blocks of rows, but y has {len(labels)}; partition them alike."
        )
    if _shuffles(rows[0]) != _shuffles(labels[0]):
        warnings.warn(
            "X and y do not come from the same shuffle, so their rows may be in different orders. "
            "Pass two selections from one data frame, such as df[columns] and df[label], and not "
            "arrays made from them one by one.",
            stacklevel=5,
        )
    return list(zip(rows, labels, strict=True))


def _shuffles(block: Any) -> set[str]:
    """The steps behind a block that leave rows in whatever order they arrive."""
    names = {key[0] for key in block.__dask_graph__() if isinstance(key, tuple)}
    return {name for name in names if str(name).startswith(_UNORDERED)}


def _check_order(X: Any, y: Any) -> None:
    if not (hasattr(X, "iloc") and hasattr(y, "iloc")) or X.index.equals(y.index):
        return
    if X.index.sort_values().equals(y.index.sort_values()):
        raise ValueError(
            "X and y hold the same rows in different orders. Select both from one data frame, "
            "after any shuffle, merge or persist()."
        )


def _total(parts: list[Any], combine: Callable[[Any, Any], Any]) -> Any:
    """Combine on the workers, in a fixed order. Empty blocks give None."""
    while len(parts) > 1:
        groups = [parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN)]
        parts = [delayed(_fold)(combine, *group) for group in groups]
    return parts[0].compute()


def _fold(combine: Callable[[Any, Any], Any], *parts: Any) -> Any:
    present = [part for part in parts if part is not None]
    return reduce(combine, present) if present else None


def _cells(block: Any) -> Matrix:
    return check_features(GaussianNB(), block, reset=True)


class _Survey(NamedTuple):
    classes: NDArray[Any]
    moments: Floats
    totals: Floats
    #: The rows of the largest block, and the centres and scales that suit it.
    scaling: tuple[int, list[float]]

    def covering(self, classes: NDArray[Any]) -> "_Survey":
        moments, totals = np.zeros((len(classes), *self.moments.shape[1:])), np.zeros(len(classes))
        own = np.searchsorted(classes, self.classes)
        moments[own], totals[own] = self.moments, self.totals
        return _Survey(classes, moments, totals, self.scaling)


def _survey(X: Any, y: Any, missing_allowed: bool, is_centred: bool) -> _Survey | None:
    if X.shape[0] == y.shape[0] == 0:
        return None
    _check_order(X, y)
    data, classes = training_set(_cells(X), y)
    with naming_columns(list(getattr(X, "columns", range(X.shape[1])))):
        moments, totals = class_moments(data, missing_allowed=missing_allowed)
    scaling = [] if missing_allowed else _ferrofit.linear_scaling(data.X, is_centred).tolist()
    return _Survey(classes, moments, totals, (len(data.codes), scaling))


def _merge(first: _Survey, second: _Survey) -> _Survey:
    classes = np.union1d(first.classes, second.classes)
    first, second = first.covering(classes), second.covering(classes)
    moments = merge_moments(first.moments, second.moments)
    return _Survey(
        classes, moments, first.totals + second.totals, max(first.scaling, second.scaling)
    )


def _block_sum(X: Any, y: Any, request: tuple[Any, ...]) -> Floats | None:
    if X.shape[0] == 0:
        return None
    classes, weights, sent = request
    # An array that came over the network may lie at any address.
    message = {
        name: np.require(value, requirements=["C", "A"]) if isinstance(value, np.ndarray) else value
        for name, value in sent.items()
    }
    data, _ = training_set(_cells(X), y, classes=classes)
    return _ferrofit.logistic_sum(data if weights is None else data.reweighted(weights), message)


def _describe(
    estimator: Any, X: Any, blocks: list[Any], *, missing_allowed: bool, is_centred: bool = False
) -> _Survey:
    """Survey every block, and record the columns and the classes on the estimator."""
    parts = [
        delayed(_in_block)(n, _survey, *block, missing_allowed, is_centred)
        for n, block in enumerate(blocks)
    ]
    survey: _Survey | None = _total(parts, _merge)
    if survey is None:
        raise ValueError("X has no rows, but at least one is required.")
    survey = survey.covering(survey.classes)  # A fresh copy is aligned.
    template = np.empty((0, survey.moments.shape[1])) if isinstance(X, da.Array) else X._meta
    validate_data(estimator, template, skip_check_array=True)
    estimator.classes_ = survey.classes
    return survey


@atomic
def _fit(estimator: _Estimator, X: Any, y: Any) -> _Estimator:
    if isinstance(estimator, GaussianNB):
        survey = _describe(estimator, X, _paired_blocks(X, y), missing_allowed=True)
        return estimator._adopt(survey.moments, survey.totals, column_labels(estimator))

    if estimator.firth or estimator.bounds is not None:
        name = "firth=True" if estimator.firth else "bounds"
        raise ValueError(
            f"A model with {name} cannot be fitted block by block. Drop it, or fit in memory."
        )
    C, l1_ratio = estimator._penalty()
    if l1_ratio > 0 and np.isfinite(C):
        raise ValueError(
            "An L1 penalty cannot be fitted block by block: coordinate descent reads whole "
            "columns. Set l1_ratio=0."
        )
    blocks = _paired_blocks(X, y)
    is_centred = bool(estimator.fit_intercept) and estimator.solver != "liblinear"
    survey = _describe(estimator, X, blocks, missing_allowed=False, is_centred=is_centred)
    settings = estimator._settings(C, l1_ratio)
    estimator._warn_of_ignored_settings()
    estimator._has_offset = False
    weights = class_weights(estimator.class_weight, survey.classes, survey.totals)
    shared: tuple[Any, Any] = survey.classes, None if estimator.class_weight is None else weights

    def ask(message: dict[str, Any]) -> Any:
        request = delayed((*shared, message), traverse=False)
        return as_floats(_total([delayed(_block_sum)(*block, request) for block in blocks], np.add))

    totals, rows = (weights * survey.totals).tolist(), int(survey.totals.sum())
    described = {"scaling": survey.scaling[1], "class_totals": totals, "rows": rows}
    start, verbose = estimator._start(), bool(estimator.verbose)
    fitted = _ferrofit.logistic_fit_remote(ask, described, settings, start, verbose)
    return estimator._adopt(settings, rows, Fitted(**fitted))
