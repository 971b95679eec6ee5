"""The one-vs-rest wrapper, whose attributes are the same in both libraries."""

from typing import Any

from sklearn import multiclass
from sklearn.dummy import DummyClassifier

from ferrofit._convert.nesting import estimators_in
from ferrofit._one_vs_rest.classifier import OneVsRestClassifier
from ferrofit._one_vs_rest.fitting import leader
from ferrofit._one_vs_rest.scoring import threshold

WRAPPERS = (OneVsRestClassifier, multiclass.OneVsRestClassifier)


def export_wrappers(copy: Any) -> list[str]:
    """Make scikit-learn's of each wrapper in a copy. Returns the caveats, which are none."""
    for wrapper in _recast(copy, *WRAPPERS):
        if _misleads_scikit_learn(wrapper):
            # With a classifier's tags, the constant has the threshold of a score.
            wrapper.estimators_[0].__sklearn_tags__ = DummyClassifier().__sklearn_tags__
    return []


def import_wrappers(copy: Any) -> list[str]:
    """Make ours of each wrapper in a copy. Returns the caveats."""
    caveat = (
        "The first label of this OneVsRestClassifier never varied, so scikit-learn predicts the "
        "others only if their scores are above 0.5. The converted model asks for 0."
    )
    return [caveat for own in _recast(copy, *WRAPPERS[::-1]) if _misleads_scikit_learn(own)]


def _recast(copy: Any, source: type, target: type) -> list[Any]:
    wrappers = estimators_in(copy, (source,))
    for wrapper in wrappers:
        if type(wrapper) is source:
            wrapper.__class__ = target
        elif source is OneVsRestClassifier:
            raise TypeError(
                f"{type(wrapper).__name__} is a subclass, and its own behaviour would be lost in "
                "conversion. Fit the class that it derives from, or keep the model as it is."
            )
    return [own for own in wrappers if type(own) is target and hasattr(own, "estimators_")]


def _misleads_scikit_learn(wrapper: Any) -> bool:
    """scikit-learn takes every label's threshold from the first, even if that is a constant."""
    return threshold(wrapper.estimators_[0]) != threshold(leader(wrapper.estimators_))
