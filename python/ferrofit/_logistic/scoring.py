"""The scorers of `LogisticRegressionCV`."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from ferrofit._parameters import Rule

LOG_LOSS = "neg_log_loss"
SCORER_NAME = Rule(
    "a name from sklearn.metrics.get_scorer_names()",
    lambda name: isinstance(name, str) and name in ("warn", *metrics.get_scorer_names()),
)
_PROBABILITY_METRICS = {
    LOG_LOSS: "log_loss",
    "neg_brier_score": "brier_score_loss",
    "d2_brier_score": "d2_brier_score",
    "d2_log_loss_score": "d2_log_loss_score",
    "top_k_accuracy": "top_k_accuracy_score",
}


def scorer_for(scoring: Any, classes: NDArray[Any], y: Any) -> Any:
    """Metrics of probabilities must be told the classes when `y` lacks some."""
    if scoring not in list(_PROBABILITY_METRICS) or len(np.unique(y)) >= len(classes):
        return metrics.get_scorer(scoring)
    metric = getattr(metrics, _PROBABILITY_METRICS[scoring])
    known = {"labels": classes, "pos_label": classes[-1]}
    return metrics.make_scorer(
        metric,
        greater_is_better=not scoring.startswith("neg_"),
        response_method="predict_proba",
        **{key: known[key] for key in known.keys() & inspect.signature(metric).parameters},
    )
