"""Converts one estimator: takes it apart, lets its family translate the parts, and rebuilds it."""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ferrofit._base import Predictor
from ferrofit._convert import linear, naive_bayes, svc
from ferrofit._convert.parts import Parts
from ferrofit._logistic.cv import LogisticRegressionCV
from ferrofit._logistic.regression import LogisticRegression
from ferrofit._logistic.sgd import SGDLogisticRegression
from ferrofit._naive_bayes.bernoulli import BernoulliNB
from ferrofit._naive_bayes.categorical import CategoricalNB
from ferrofit._naive_bayes.gaussian import GaussianNB
from ferrofit._naive_bayes.multinomial import ComplementNB, MultinomialNB
from ferrofit._parameters import ARRAY
from ferrofit._svm.cv import SVCCV
from ferrofit._svm.linear import LinearSVC
from ferrofit._svm.machine import KernelMachine
from ferrofit._svm.nu import NuSVC
from ferrofit._svm.one_class import OneClassSVM
from ferrofit._svm.svc import SVC

_COMMON = ("classes_", "n_features_in_", "feature_names_in_")


class _Family(NamedTuple):
    outward: Callable[[Any, Parts], None]
    inward: Callable[[Any, Parts], None]


_COUNTS = _Family(naive_bayes.export_counts, naive_bayes.import_counts)
_FAMILIES: dict[type, _Family] = {
    GaussianNB: _Family(naive_bayes.export_gaussian, naive_bayes.import_gaussian),
    **dict.fromkeys([MultinomialNB, ComplementNB, BernoulliNB, CategoricalNB], _COUNTS),
    LogisticRegression: _Family(linear.export_logistic, linear.import_logistic),
    LogisticRegressionCV: _Family(linear.export_logistic_cv, linear.import_logistic_cv),
    LinearSVC: _Family(linear.export_linear_svc, linear.import_linear_svc),
    SVC: _Family(svc.export_svc, svc.import_svc),
    NuSVC: _Family(svc.export_nu_svc, svc.import_nu_svc),
    OneClassSVM: _Family(svc.export_one_class, svc.import_one_class),
}


class Converted(NamedTuple):
    model: Any
    lost: list[str]
    caveats: list[str]

    def warnings(self) -> list[str]:
        refitting = (
            f"The converted {type(self.model).__name__} predicts as the original does, but it has "
            f"no equivalent of {' or '.join(self.lost)}. Fitting it again would give another model."
        )
        return [refitting] * bool(self.lost) + self.caveats


@functools.cache
def shared_classes() -> dict[type, type]:
    """scikit-learn's class for each of ours. Importing these would slow `import ferrofit`."""
    from sklearn import linear_model, naive_bayes, svm

    classes = vars(linear_model) | vars(naive_bayes) | vars(svm)
    return {ours: classes[ours.__name__] for ours in _FAMILIES}


def exported(model: Predictor) -> Converted:
    """One of our estimators as scikit-learn's."""
    kind = type(model)
    translate: Callable[[Any, Parts], None]
    if kind is SGDLogisticRegression:
        target, translate = shared_classes()[LogisticRegression], linear.export_sgd
    elif kind is SVCCV:
        target, translate = shared_classes()[SVC], svc.export_search
    elif kind in _FAMILIES:
        target, translate = shared_classes()[kind], _FAMILIES[kind].outward
    elif kind.__module__ == "ferrofit":
        raise TypeError(
            f"scikit-learn has no class like {kind.__name__}. To predict without ferrofit, import "
            "ferrofit.onnx and convert the model with skl2onnx.to_onnx."
        )
    else:
        raise _subclass_refusal(model)
    model._check_parameters()
    names = [*_COMMON, *model._layout()] if model.__sklearn_is_fitted__() else []
    state = {name: _copied(getattr(model, name)) for name in names if hasattr(model, name)}
    parts = Parts(target, model.get_params(deep=False), state)
    translate(model, parts)
    return _checked(model, _built(model, parts), parts)


def imported(model: Any) -> Converted:
    """One of scikit-learn's estimators as ours."""
    target = {theirs: ours for ours, theirs in shared_classes().items()}.get(type(model))
    if target is None:
        raise _subclass_refusal(model)
    state = {
        name: _copied(value)
        for name, value in vars(model).items()
        if name.endswith("_") and not name.startswith("_")
    }
    parts = Parts(target, model.get_params(deep=False), state)
    _FAMILIES[target].inward(model, parts)
    twin = _built(model, parts)
    twin._check_parameters()
    if parts.state:
        for name in parts.state.keys() - {*_COMMON, *twin._layout()}:
            delattr(twin, name)
        twin.__setstate__({})
    return _checked(model, twin, parts)


def _subclass_refusal(model: Any) -> TypeError:
    return TypeError(
        f"{type(model).__name__} is a subclass, and its own behaviour would be lost in conversion. "
        "Fit the class that it derives from, or keep the model as it is."
    )


def _copied(value: Any) -> Any:
    """A copy in double precision that owns its memory, even if `value` is mapped from a file."""
    if isinstance(value, list):
        return [_copied(item) for item in value]
    if isinstance(value, np.ndarray):
        return np.array(value, dtype=np.float64 if value.dtype.kind == "f" else None, order="C")
    if sparse.issparse(value):
        return value.astype(np.float64)
    return value.item() if isinstance(value, np.generic) else copy.deepcopy(value)


def _built(model: Any, parts: Parts) -> Any:
    accepted, usual = parts.defaults, type(model)().get_params()
    for name in sorted(parts.params.keys() - accepted.keys()):
        value = parts.params.pop(name)
        if ARRAY.accepts(value) or value != usual[name]:
            parts.lost.append(name)
    twin = parts.target(**parts.params)
    for name, value in parts.state.items():
        setattr(twin, name, value)
    if "classes_" in parts.state:
        # Labels keep their type, even a narrow float.
        twin.classes_ = np.array(model.classes_)
    return twin


def _checked(model: Any, twin: Any, parts: Parts) -> Converted:
    if parts.state and any(isinstance(own, KernelMachine) for own in (model, twin)):
        svc.check_agreement(model, twin)
    return Converted(twin, parts.lost, parts.caveats)
