"""The scorers of `LogisticRegressionCV`, told what one fold's labels cannot tell them."""

import copy
import inspect
from typing import Any

from numpy.typing import NDArray
from sklearn import metrics

from ferrofit._parameters import CALLABLE, NONE, one_of
from ferrofit._searching import SCORER_NAME

LOG_LOSS = "neg_log_loss"
#: Our default, and how scikit-learn 1.9 and 1.10 spell theirs.
_UNSET = ("auto", "warn")
SCORING = NONE | CALLABLE | one_of(*_UNSET) | SCORER_NAME


def choosing_scoring(scoring: Any) -> Any:
    """What chooses the penalty."""
    return LOG_LOSS if scoring in _UNSET else scoring or "accuracy"


def reported_scoring(scoring: Any) -> Any:
    """What `score` gives. Searches compare it across classifiers, whose own is the accuracy."""
    return "accuracy" if scoring in _UNSET else choosing_scoring(scoring)


def scorer_for(scoring: Any, classes: NDArray[Any], *, is_fold: bool) -> Any:
    """A scorer whose positive class is the second, and which knows of classes that `y` lacks.

    Metrics of predicted classes average over the labels that they are told of. As in scikit-learn,
    they are told on a fold alone, so that all folds average over the same ones.
    """
    scorer = metrics.get_scorer(scoring)
    # scikit-learn has no public way to read a scorer's metric, or to add an argument to it.
    if not hasattr(scorer, "_score_func"):
        return scorer
    accepted, known = inspect.signature(scorer._score_func).parameters, {}
    if "labels" in accepted and (is_fold or scorer._response_method != "predict"):
        known["labels"] = classes
    if len(classes) == 2 and "pos_label" in accepted and accepted["pos_label"].default in (1, None):
        known["pos_label"] = classes[1]
    scorer = copy.copy(scorer)
    scorer._kwargs = known | scorer._kwargs
    return scorer
