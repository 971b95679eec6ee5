"""Reconciles the spellings of the penalty that scikit-learn has had: 1.6's, 1.8's and 1.10's."""

import math
import warnings
from typing import Any

import numpy as np

from ferrofit._parameters import ARRAY
from ferrofit._validation import Floats

#: What scikit-learn gives a retired parameter that was left out.
LEFT_OUT = "deprecated"


def is_set(value: Any, default: float) -> bool:
    """Whether a parameter says anything that its default does not."""
    return bool(ARRAY.accepts(value) or value not in (default, LEFT_OUT))


def refuse_both(new: str, old: str) -> ValueError:
    return ValueError(
        f"You must set either {new!r} or the deprecated {old!r}, but not both. They are two "
        f"spellings of one strength: {new} = 1 / {old}."
    )


def inverse(strengths: Any) -> Floats:
    """Turns `alpha` into `C`, and back."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(np.divide(1.0, strengths, dtype=np.float64))


def resolve_c(penalty: str | None, C: Any, alpha: float) -> float:
    if alpha == 1:
        return math.inf if penalty is None else 1.0 if C == LEFT_OUT else float(C)
    if is_set(C, 1):
        raise refuse_both("alpha", "C")
    return math.inf if penalty is None else float(inverse(alpha))


def resolve_l1_ratio(penalty: str | None, l1_ratio: float | None) -> float:
    """A `penalty` that is given decides, as it does in scikit-learn."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
    if penalty in (LEFT_OUT, "elasticnet"):
        return float(l1_ratio or 0.0)
    return 1.0 if penalty == "l1" else 0.0


def warn_of_ignored_ratio(penalty: str | None, name: str, ratios: Any) -> None:
    """The default ratio of 0 counts as not given."""
    for ratio in [r for r in ratios if r and r != resolve_l1_ratio(penalty, r)][:1]:
        warnings.warn(
            f"{name} parameter is only used when penalty is 'elasticnet'. Got (penalty={penalty}). "
            f"Inconsistent values: penalty={penalty} with l1_ratio={ratio}, which is ignored. "
            f"Leave penalty out, and set {name} alone: 0 is L2, and 1 is L1.",
            stacklevel=4,
        )


def warn_of_ignored_strength(penalty: str | None, C: Any, alpha: float) -> None:
    if penalty is None and (C not in (1, math.inf, LEFT_OUT) or alpha not in (0, 1)):
        warnings.warn(
            "Setting penalty=None will ignore the C and l1_ratio parameters, and alpha. Leave "
            "penalty out for a penalised model.",
            stacklevel=4,
        )
