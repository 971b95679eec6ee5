"""The terms of a logistic regression, after any scalers."""

import functools
from typing import Any

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from ferrofit._convert.parts import refusal
from ferrofit._logistic.linear import LogisticClassifier
from ferrofit._sql.cells import amount
from ferrofit._sql.program import Program, Term
from ferrofit._validation import Floats

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


def linear_terms(model: LogisticClassifier, scalers: list[Any]) -> tuple[Floats, list[Term]]:
    """Each class's intercept, and the terms of the other classes' scores against the first's."""
    if getattr(model, "_has_offset", False):
        raise refusal(model, "it needs an offset for each row. Fit it without one.")
    for scaler in scalers:
        if type(scaler) not in _SCALERS:
            names = ", ".join(kind.__name__ for kind in _SCALERS)
            raise refusal(scaler, f"the steps that to_sql writes are {names}. Do it in a view.")
        check_is_fitted(scaler)
    slopes, intercepts = model._weights(model._width())
    slopes = np.atleast_2d(slopes)
    if not (np.isfinite(slopes).all() and np.isfinite(intercepts).all()):
        raise refusal(model, "its coefficients are not all finite.")
    if len(model.classes_) == 2:
        intercepts = np.r_[0, intercepts]
    else:
        slopes = slopes[1:] - slopes[0]
    used = np.flatnonzero(slopes.any(axis=0)).tolist()
    return intercepts, [functools.partial(_term, own, slopes[:, own], scalers) for own in used]


def _term(column: int, slopes: Floats, scalers: list[Any], program: Program) -> list[str]:
    value = amount(program, column, may_be_boolean=True)
    for scaler in scalers:
        value = _scaled(program, value, scaler, column)
    value = program.define(value) if scalers and len(slopes) > 1 else value
    return [f"{program.dialect.real(slope)} * {value}" if slope else "" for slope in slopes]


def _scaled(program: Program, value: str, scaler: Any, column: int) -> str:
    real, infinity = program.dialect.real, program.dialect.infinity
    if isinstance(scaler, MinMaxScaler):
        value = f"({value} * {real(scaler.scale_[column])} + {real(scaler.min_[column])})"
    else:
        # A StandardScaler has a mean even where it does not subtract it.
        centres = scaler.mean_ if getattr(scaler, "with_mean", False) else None
        if (centres := getattr(scaler, "center_", centres)) is not None:
            value = f"({value} - {real(centres[column])})"
        if scaler.scale_ is not None:
            value = f"({value} / {real(scaler.scale_[column])})"
    if not getattr(scaler, "clip", False):
        return value
    (low, high), value = map(real, getattr(scaler, "feature_range", (-1, 1))), program.define(value)
    return (
        f"CASE WHEN abs({value}) = {infinity} THEN NULL WHEN {value} < {low} THEN {low} "
        f"WHEN {value} > {high} THEN {high} ELSE {value} END"
    )
