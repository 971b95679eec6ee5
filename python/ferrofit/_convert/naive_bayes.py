"""The naive Bayes models, whose attributes are the same in both libraries."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ferrofit._columns import column_labels
from ferrofit._convert.parts import Parts, refusal
from ferrofit._input.keyed import BY_CLASS, BY_COLUMN, by_class, by_column, without_pandas


def _drop_labels(model: Any, parts: Parts) -> None:
    """scikit-learn would refuse a dict, and read a series by position."""
    for name in parts.params.keys() & {*BY_CLASS, *BY_COLUMN}:
        if not isinstance(given := without_pandas(parts.params[name]), Mapping):
            continue
        if not parts.state:
            parts.leave_out(name)
            parts.lost.append(f"{name} by label")
        elif name in BY_CLASS:
            parts.params[name] = by_class(given, model.classes_, name)
        else:
            default = 1 if name == "min_categories" else ...
            parts.params[name] = by_column(given, column_labels(model), name, default)


def export_gaussian(model: Any, parts: Parts) -> None:
    _drop_labels(model, parts)
    if parts.state:
        _check_variances(model)
        del parts.state["_moments"]


def import_gaussian(model: Any, parts: Parts) -> None:
    if state := parts.state:
        _check_variances(model)
        unsmoothed = np.maximum(state["var_"] - state["epsilon_"], 0.0)
        moments = np.broadcast_arrays(state["class_count_"][:, None], state["theta_"], unsmoothed)
        state["_moments"] = np.stack(moments, axis=-1)


def _check_variances(model: Any) -> None:
    if not np.all(np.asarray(model.var_) > 0):
        raise refusal(
            model,
            "a variance is zero, for which scikit-learn predicts NaN. Fit it with var_smoothing "
            "above 0, on data that is not constant.",
        )


def export_counts(model: Any, parts: Parts) -> None:
    _drop_labels(model, parts)
    if _is_bernoulli(model) and np.ndim(parts.params.get("alpha", 1)):
        parts.leave_out("alpha")
        parts.lost.append("an alpha for each feature")
    if parts.state:
        _check_logs(model, parts)


def import_counts(model: Any, parts: Parts) -> None:
    if state := parts.state:
        _check_logs(model, parts)
        if "n_categories_" in state:
            # After partial_fit, scikit-learn's describes the last batch alone.
            sizes = [table.shape[1] for table in state["category_count_"]]
            state["n_categories_"] = np.array(sizes, dtype=np.int64)


def _is_bernoulli(model: Any) -> bool:
    return hasattr(model, "binarize")


def _check_logs(model: Any, parts: Parts) -> None:
    logs = np.concatenate([np.ravel(table) for table in parts.state["feature_log_prob_"]])
    if not np.isfinite(logs).all() or (_is_bernoulli(model) and np.any(np.exp(logs) >= 1)):
        raise refusal(
            model,
            "a feature has a probability of exactly 0 or 1, for which scikit-learn can predict "
            "NaN. Fit it with a larger alpha.",
        )
