"""What weights and clusters say of how the rows were sampled, which decides the errors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ferrofit._logistic.regression import LogisticBase
from ferrofit._targets import TrainingSet, class_weights, number_values
from ferrofit._validation import Floats, as_floats, unmasked

#: Each kind of sandwich divides a row's squared gradient by this power of one minus its leverage.
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


class Sample(NamedTuple):
    """A row's weight is its repeats times its emphasis, and only the repeats add rows."""

    #: The rows with their whole weights, which add up to `size`.
    data: TrainingSet
    size: float
    #: None if all rows have the same.
    emphasis: Floats | None
    has_survey_weights: bool
    has_class_weights: bool

    @classmethod
    def of(cls, model: LogisticBase, given: TrainingSet) -> "Sample":
        weights, totals = given.weights, given.class_totals()
        if weights is None and model.class_weight is None:
            return cls(given, float(len(given.codes)), None, False, False)
        factors = class_weights(model.class_weight, model.classes_, totals)
        # Firth's penalty does not grow with the weights, so even equal ones change that fit.
        is_equal = np.ptp(factors) == 0 and (factors[0] == 1 or not getattr(model, "firth", False))
        is_class_weighted = not is_equal and bool(factors @ totals > 0)
        is_survey = weights is not None and not np.allclose(weights, weights.round(), 1e-9, 0)
        if not (is_class_weighted or is_survey):
            return cls(given, float(totals.sum()), None, False, False)
        emphasis = factors[given.codes] if is_class_weighted else np.ones(len(given.codes))
        repeats = np.ones(len(emphasis)) if weights is None else weights
        if is_survey:
            repeats, emphasis = np.sign(repeats), emphasis * repeats / repeats.max()
        size = float(repeats[emphasis > 0].sum())
        emphasis = as_floats(emphasis * size / (emphasis @ repeats))
        data = given._replace(weights=emphasis * repeats)
        return cls(data, size, emphasis, is_survey, is_class_weighted)

    def sandwich_kind(self, robust: bool | str, *, has_clusters: bool) -> str | None:
        """Which sandwich over rows is due, if any."""
        if has_clusters:
            if isinstance(robust, str) and robust != "HC1":
                raise ValueError(
                    f"Errors by clusters have the correction of HC1, not robust={robust!r}. "
                    "Leave out robust, or clusters."
                )
            return None
        if not isinstance(robust, str):
            # As with a cluster for each row.
            if self.has_survey_weights and not robust:
                return "HC1"
            return "HC0" if robust or self.has_class_weights else None
        if LEVERAGE_POWERS[robust] and self.data.n_classes > 2:
            raise ValueError(
                f"robust={robust!r} needs one leverage for each row, and so two classes, but there "
                f"are {self.data.n_classes}. Use robust='HC1'."
            )
        return robust

    def sandwich(self, kind: str, parameters: int) -> Floats:
        """A repeat adds its row's squared gradient again, while emphasis scales that gradient."""
        weights = np.ones(len(self.data.codes)) if self.data.weights is None else self.data.weights
        if self.emphasis is not None:
            weights = weights * self.emphasis
        # With fewer rows than parameters, the columns are refused as collinear or separating.
        return weights * self.size / max(self.size - parameters, 1) if kind == "HC1" else weights

    def describe_weights(self) -> str:
        if self.has_survey_weights:
            return ", for survey weights"
        is_repeated = self.data.weights is not None and self.size > np.count_nonzero(
            self.data.weights
        )
        return ", with weights as repeated rows" if is_repeated else ""


def number_clusters(clusters: Any, rows: int) -> NDArray[np.uint32] | None:
    if clusters is None:
        return None
    clusters = unmasked(clusters)
    # NumPy would turn a NaN in a list of strings into one more string.
    labels = np.asarray(clusters, dtype=None if hasattr(clusters, "__array__") else object)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"clusters has the shape {labels.shape}, but needs {(rows,)}: a label for each row."
        )
    if labels.dtype.kind == "f":
        labels = labels + 0.0  # Labels are told apart by their bits, and -0.0 has its own.
    distinct, numbers = number_values(labels.ravel())
    for label in distinct if distinct.dtype.kind in "fOMm" else ():
        if label is None or type(label).__name__ == "NAType" or label != label:
            raise ValueError("clusters has a missing label. Give every row a cluster, or drop it.")
    return numbers


def count_clusters(numbers: NDArray[np.uint32] | None, data: TrainingSet) -> int | None:
    if numbers is None:
        return None
    if (count := int(np.count_nonzero(np.bincount(numbers, data.weights)))) < 2:
        raise ValueError(
            "All rows are in one cluster, but these errors come from how clusters differ. Pass "
            "labels of at least 2 clusters, or leave clusters out."
        )
    return count
