"""Logistic models of several labels at once, which read each sparse row once for them all."""

from typing import Any

import numpy as np

from ferrofit import _ferrofit
from ferrofit._columns import name_column
from ferrofit._linear import Fitted
from ferrofit._logistic.regression import LogisticRegression
from ferrofit._validation import Checked, Compressed

#: As many numbers as one vector instruction handles.
_LABELS_IN_A_BATCH = 8


def can_share_sweeps(estimator: Any, X: Checked, params: dict[str, Any]) -> bool:
    if type(estimator) is not LogisticRegression or not isinstance(X.cells, Compressed):
        return False
    cost, l1_ratio = estimator._penalty()
    return cost < np.inf and l1_ratio == 0 and not estimator.verbose and "offset" not in params


def batches_of(labels: list[int]) -> list[list[int]]:
    """Of nearly equal sizes, which do not depend on the threads."""
    return [own.tolist() for own in np.array_split(labels, -(-len(labels) // _LABELS_IN_A_BATCH))]


def fit_batch(
    models: list[LogisticRegression], X: Checked, flags: list[Any], params: dict[str, Any]
) -> None:
    """Fit new models with the same parameters, each to its own `flags`."""
    posed = [model._pose(X, own, **params) for model, own in zip(models, flags, strict=True)]
    (first, settings, _), others = posed[0], [data for data, _, _ in posed[1:]]
    try:
        fits = _ferrofit.logistic_fit_side_by_side(first, others, settings)
    except ValueError as error:
        name_column(error, getattr(models[0], "feature_names_in_", None))
        raise
    for model, fitted in zip(models, fits, strict=True):
        model._adopt(settings, len(first.codes), Fitted(**fitted))
