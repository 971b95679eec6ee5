"""Labels and weights. Labels of any type reach Rust as class numbers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from ferrofit import _ferrofit
from ferrofit._validation import Floats, Matrix, as_floats, unmasked
from ferrofit._warn import warn

#: Each prediction takes the room of the longest label, if labels are text of a fixed width.
_LONGEST_FIXED_LABEL = 100
_UNKNOWN_LABELS = "The target label(s) {} in y do not exist in the initial classes {}"


class TrainingSet(NamedTuple):
    X: Matrix
    codes: NDArray[np.uint32]
    n_classes: int
    weights: Floats | None

    def class_totals(self) -> Floats:
        return as_floats(np.bincount(self.codes, self.weights, self.n_classes))

    def reweighted(self, class_weights: Floats) -> "TrainingSet":
        factors = class_weights[self.codes]
        return self._replace(weights=factors if self.weights is None else factors * self.weights)


def training_set(
    X: Matrix, y: Any, sample_weight: Any = None, classes: NDArray[Any] | None = None
) -> tuple[TrainingSet, NDArray[Any]]:
    """Pair `X` with its labels and weights. Also returns the classes, found unless given."""
    classes, codes = encode_labels(y, classes)
    if len(codes) != X.shape[0]:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"[{X.shape[0]}, {len(codes)}]"
        )
    return TrainingSet(X, codes, len(classes), check_weights(sample_weight, len(codes))), classes


def number_values(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    """The distinct values in order of appearance, and each value's position among them."""
    if values.dtype.kind in "OT":
        values = np.ascontiguousarray(values, dtype=object)
        numbers, firsts = _ferrofit.number_objects(values)
    else:
        values = np.ascontiguousarray(values)
        numbers, firsts = _ferrofit.number_items(values.view(np.uint8).reshape(-1, values.itemsize))
    return values[firsts], numbers


def encode_labels(
    y: Any, classes: NDArray[Any] | None = None, *, refusal: str = _UNKNOWN_LABELS
) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    """The sorted classes, or the given ones, and the position of each label among them."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    is_listed = isinstance(y, list | tuple)
    # Any one type would make text of a NaN, or every label as wide as the longest.
    labels = np.array(y, dtype=object) if is_listed else np.asarray(unmasked(y))
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    distinct, codes = number_values(labels)
    _check_discrete(distinct)
    if is_listed:
        distinct = _in_their_own_type(distinct)
    listed = distinct.tolist()
    if classes is None:
        try:
            classes = np.unique(distinct) if distinct.dtype.kind == "f" else np.sort(distinct)
        except TypeError:
            kinds = sorted({type(label).__name__ for label in listed})
            raise ValueError(f"Unknown label type: y mixes {kinds}; use one type.") from None
        if len(classes) > max(20, len(labels) // 2):
            warn(
                "The number of unique classes is greater than 50% of the number of samples. "
                "If y is a quantity, use a regressor."
            )
    positions = {label: position for position, label in enumerate(classes.tolist())}
    if unknown := [label for label in listed if label not in positions]:
        raise ValueError(refusal.format(unknown, classes))
    table = [positions[label] for label in listed]
    if table != list(range(len(table))):
        _ferrofit.renumber(codes, table)
    return classes, codes


def _in_their_own_type(labels: NDArray[Any]) -> NDArray[Any]:
    """Distinct objects as an array of numbers or of text, unless that would lose something."""
    listed = labels.tolist()
    if any(isinstance(label, str) and len(label) > _LONGEST_FIXED_LABEL for label in listed):
        return labels
    typed = np.array(listed)
    if typed.dtype.kind == "c":
        _check_discrete(typed)
    return typed if typed.dtype.kind in "Mm" or typed.tolist() == listed else labels


def _check_discrete(distinct: NDArray[Any]) -> None:
    if distinct.dtype.kind == "c":
        raise ValueError("Complex data not supported, but y is complex.")
    for label in distinct if distinct.dtype.kind in "fOMm" else ():
        # pandas' NA is neither equal nor unequal to itself.
        if label is None or not isinstance(label == label, (bool, np.bool_)) or label != label:
            raise ValueError("Input y contains NaN or a missing label; drop those rows.")
        if isinstance(label, (float, np.floating)) and not float(label).is_integer():
            cause = "Input y contains infinity" if np.isinf(label) else f"y holds {label}"
            raise ValueError(
                f"Unknown label type: continuous. {cause}, but a classifier needs discrete classes."
            )


def partial_fit_classes(estimator: Any, classes: Any) -> NDArray[Any]:
    """The classes of an incremental fit, which its first call fixes."""
    known: NDArray[Any] | None = getattr(estimator, "classes_", None)
    if classes is None:
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return known
    given = np.unique(classes)
    _check_discrete(given)
    if known is not None and not np.array_equal(known, given):
        raise ValueError(
            f"`classes={classes!r}` is not the same as on last call to partial_fit, was: {known!r}"
        )
    return given


def check_weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = as_floats(
        check_array(
            unmasked(sample_weight),
            ensure_2d=False,
            ensure_non_negative=True,
            dtype=np.float64,
            input_name="sample_weight",
        )
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(rows,)}!")
    return weights


def class_weights(choice: Any, classes: NDArray[Any], totals: Floats) -> Floats:
    """The weight of each class under the `class_weight` parameter."""
    if choice is None:
        return np.ones(len(classes))
    if isinstance(choice, Mapping):
        labels = classes.tolist()
        unweighted, unknown = [k for k in labels if k not in choice], choice.keys() - labels
        if unweighted and unknown:
            raise ValueError(
                f"The classes, {unweighted}, are not in class_weight, which has {unknown} instead."
            )
        weights = as_floats([choice.get(label, 1.0) for label in labels])
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError(f"class_weight must be finite and not negative, but it is {choice}.")
        return weights
    present = totals > 0
    share = totals.sum() / max(np.count_nonzero(present), 1)
    return as_floats(np.divide(share, totals, out=np.zeros(len(totals)), where=present))
