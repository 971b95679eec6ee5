"""What each parameter may be. A wrong one raises scikit-learn's `InvalidParameterError`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import InvalidParameterError


@dataclass(frozen=True)
class Rule:
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def _is_real(value: Any) -> bool:
    # Plain types come first, because a check against an abstract class is slow.
    return isinstance(value, (float, int, Real))


def integer(least: int, most: int = 2**63 - 1) -> Rule:
    return Rule(
        f"an int in the range [{least}, {'inf)' if most == 2**63 - 1 else f'{most}]'}",
        lambda value: isinstance(value, (int, Integral)) and least <= int(value) <= most,
    )


def one_of(*names: str) -> Rule:
    return Rule(
        f"a str among {{{', '.join(map(repr, names))}}}",
        lambda value: isinstance(value, str) and value in names,
    )


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("a bool", lambda value: isinstance(value, (bool, np.bool_)))
CALLABLE = Rule("a callable", callable)
MAPPING = Rule("a dict", lambda value: isinstance(value, Mapping))
ARRAY = Rule(
    "an array-like",
    lambda value: hasattr(value, "__len__") and not isinstance(value, (str, Mapping)),
)
#: An entry for each column, or for each class.
KEYED = ARRAY | MAPPING
FINITE = Rule("a finite float", lambda value: _is_real(value) and math.isfinite(value))
POSITIVE = Rule("a float in the range (0, inf)", lambda x: _is_real(x) and 0 < x < math.inf)
NON_NEGATIVE = Rule("a float in the range [0, inf)", lambda x: _is_real(x) and 0 <= x < math.inf)
POSITIVE_OR_INFINITE = Rule("a float in the range (0, inf]", lambda x: _is_real(x) and x > 0)
FRACTION = Rule("a float in the range [0, 1]", lambda x: _is_real(x) and 0 <= x <= 1)
VERBOSE = integer(0) | BOOLEAN
CLASS_WEIGHT = NONE | MAPPING | one_of("balanced")
RANDOM_STATE = (
    NONE
    | integer(0, 2**32 - 1)
    | Rule("a numpy.random.RandomState", lambda value: isinstance(value, np.random.RandomState))
)


def check_parameter(owner: str, name: str, value: Any, rule: Rule) -> None:
    if not rule.accepts(value):
        raise InvalidParameterError(
            f"The {name!r} parameter of {owner} must be {rule.description}. Got {value!r} instead."
        )
