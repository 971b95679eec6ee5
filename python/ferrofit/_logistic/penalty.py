"""Reads the penalty from its spellings: those of scikit-learn 1.6, 1.8 and 1.10, and our own."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ferrofit._input.keyed import by_column
from ferrofit._parameters import ARRAY
from ferrofit._validation import Floats
from ferrofit._warn import warn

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


def resolve_factors(given: Any, labels: Sequence[Any]) -> Floats:
    """Each column's factor, from a number for each or a dict of those that are not 1."""
    given = by_column(given, labels, "penalty_factor", default=1.0)
    try:
        factors = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"penalty_factor must hold a number for each column: {error}.") from None
    if factors.shape != (len(labels),):
        raise ValueError(
            f"penalty_factor has the shape {factors.shape}, but needs {(len(labels),)}: a number "
            "for each column."
        )
    for column in np.flatnonzero(~(np.isfinite(factors) & (factors >= 0)))[:1]:
        raise ValueError(
            f"The penalty_factor of column {labels[column]!r} is {factors[column]}, but must be "
            "finite and not negative. 0 leaves a column unpenalised."
        )
    return factors


def refuse_penalty_with_firth(penalty: str | None, C: float, l1_ratio: float) -> None:
    """The default penalty counts as not given, so that ``firth=True`` is enough."""
    if math.inf != C and (C != 1 or l1_ratio > 0 or penalty != LEFT_OUT):
        raise ValueError(
            "firth=True is a penalty of its own, and takes no other. Leave out C, alpha, "
            "l1_ratio and penalty, or set firth=False."
        )


def warn_of_ignored_ratio(penalty: str | None, name: str, ratios: Any) -> None:
    """The default ratio of 0 counts as not given."""
    for ratio in [r for r in ratios if r and r != resolve_l1_ratio(penalty, r)][:1]:
        warn(
            f"{name} parameter is only used when penalty is 'elasticnet'. Got (penalty={penalty}). "
            f"Inconsistent values: penalty={penalty} with l1_ratio={ratio}, which is ignored. "
            f"Leave penalty out, and set {name} alone: 0 is L2, and 1 is L1."
        )


def warn_of_ignored_strength(penalty: str | None, C: Any, alpha: float) -> None:
    if penalty is None and (C not in (1, math.inf, LEFT_OUT) or alpha not in (0, 1)):
        warn(
            "Setting penalty=None will ignore the C and l1_ratio parameters, and alpha. Leave "
            "penalty out for a penalised model."
        )
