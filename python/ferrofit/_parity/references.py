"""Naive Bayes from SciPy's kernel densities and scikit-learn's categories, with no Rust in it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, special, stats
from sklearn.naive_bayes import CategoricalNB

from ferrofit._parity.copies import copies_by_class
from ferrofit._validation import Floats

#: Maps a column's observed values to their log densities, shaped (rows, classes).
_Evidence = Callable[[NDArray[Any]], Any]


class ReferenceNB:
    """A kernel density for each column of floats, and a categorical one for each other column."""

    def fit(self, X: Any, y: NDArray[Any]) -> Self:
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self._log_priors = np.log(counts / len(y))
        self._features: list[_Evidence | None] = []
        numbers = [column for column in split_columns(X) if column.dtype.kind == "f"]
        copies = copies_by_class(numbers, codes) if numbers else np.empty(0)
        for column in split_columns(X):
            observed = ~pd.isna(column)
            values, own = column[observed], codes[observed]
            samples = [values[own == k] if k in own else values for k in range(len(counts))]
            if not np.any(values != values[:1]):
                self._features.append(None)
            elif column.dtype.kind == "f":
                self._features.append(_number_evidence(samples, values, copies))
            else:
                self._features.append(_category_evidence(samples, values))
        return self

    def predict_proba(self, X: Any) -> Floats:
        joint = np.tile(self._log_priors, (len(X), 1))
        for column, evidence in zip(split_columns(X), self._features, strict=True):
            observed = ~pd.isna(column)
            if evidence is not None and observed.any():
                logs = evidence(column[observed])
                # A huge term that the classes share would swamp the other columns.
                joint[observed] += logs - logs.max(axis=1, keepdims=True)
        return np.asarray(special.softmax(joint, axis=1))

    def predict(self, X: Any) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


def split_columns(X: Any) -> list[NDArray[Any]]:
    return list(X.T) if isinstance(X, np.ndarray) else [X[name].to_numpy() for name in X]


class _Sample(NamedTuple):
    values: Floats
    #: How many rows make one observation.
    copies: float = 1.0

    def size(self) -> float:
        return len(self.values) if self.copies == 1 else max(len(self.values) / self.copies, 2)

    def deviation(self) -> float:
        return float(self.values.std() * np.sqrt(self.size() / max(self.size() - 1, 1)))

    def range(self, end: float) -> float:
        """The distance between the quantiles that leave this share out at each end."""
        if self.copies == 1:
            return float(stats.iqr(self.values, rng=(100 * end, 100 - 100 * end)))
        # A quantile is the mean of one observation's worth of the sorted rows.
        edges, values = np.linspace(0, self.size(), len(self.values) + 1), np.sort(self.values)
        starts = np.array([[end], [1 - end]]) * (self.size() - 1)
        low, high = np.diff((edges - starts).clip(0, 1)) @ (values - values[len(values) // 2])
        return float(high - low)

    def silverman(self) -> float:
        spread = min(self.deviation(), self.range(0.25) / 1.34) or self.deviation()
        return float(0.9 * spread * self.size() ** -0.2)

    def has_long_tail(self) -> bool:
        distinct, middle = len(np.unique(self.values)), self.range(0.25)
        return distinct >= 20 and self.range(0.01) > 8 * middle if middle else distinct >= 8


def _number_evidence(samples: list[Floats], pooled: Floats, copies: Floats) -> _Evidence:
    classes = [_Sample(*own) for own in zip(samples, copies, strict=True)]
    if not any(own.has_long_tail() for own in classes):
        borrowed = _Sample(pooled, copies.max())
        return _kernel_evidence(
            samples, [(own if np.ptp(own.values) else borrowed).silverman() for own in classes]
        )
    centre, width = _linear_part(pooled)

    # Its slope is the same for every class, and so changes no probability.
    def scaled(values: Floats) -> Any:
        return np.arcsinh((values - centre) / width)

    classes = [own._replace(values=scaled(own.values)) for own in classes]
    sizes = [own.size() for own in classes]
    deviation = np.average([own.deviation() for own in classes], weights=sizes)
    bandwidths = [float(0.9 * deviation * np.mean(sizes) ** -0.2)] * len(classes)
    evidence = _kernel_evidence([own.values for own in classes], bandwidths)
    return lambda points: evidence(scaled(points))


def _linear_part(pooled: Floats) -> tuple[float, float]:
    """The centre and half the width of the eighth of the different values that crowds most."""
    points, counts = np.unique(pooled, return_counts=True)
    tolerance = 1e-6
    if len(points) > 8192:
        # So many are read as 32 bands of equal weight, in which no value has over a 256th.
        most = optimize.brentq(lambda cap: counts.clip(max=cap).sum() - 256 * cap, 1, len(pooled))
        edges = np.append(0, counts.clip(max=most).cumsum()) / (8 * most)
        bands = (np.diff((edges - band).clip(0, 1)) @ points for band in range(32))
        points, tolerance = np.fromiter(bands, float), 0.1
    spans = points[len(points) // 8 :] - points[: -(len(points) // 8)]
    first = np.argmax(spans <= (1 + tolerance) * spans.min())
    return (points[first] + points[first + len(points) // 8]) / 2, max(spans.min() / 2, 1e-280)


def _kernel_evidence(samples: list[Floats], bandwidths: list[float]) -> _Evidence:
    # SciPy scales the points before it subtracts them, which costs digits far from zero.
    middles = [np.quantile(sample, 0.5, method="lower") for sample in samples]
    samples = [sample - middle for sample, middle in zip(samples, middles, strict=True)]
    densities = [
        stats.gaussian_kde(sample, bandwidth / sample.std(ddof=1))
        if np.ptp(sample)
        else stats.norm(0.0, bandwidth)
        for sample, bandwidth in zip(samples, bandwidths, strict=True)
    ]

    def log_density(density: Any, points: Floats) -> Any:
        # SciPy's logpdf is several times slower, so it serves only where pdf underflows.
        values = density.pdf(points)
        tails = values < 1e-280
        logs = np.log(np.where(tails, 1.0, values))
        if tails.any():
            logs[tails] = density.logpdf(points[tails])
        return logs

    return lambda points: np.column_stack(
        [
            log_density(density, points - middle)
            for density, middle in zip(densities, middles, strict=True)
        ]
    )


def _category_evidence(samples: list[NDArray[Any]], pooled: NDArray[Any]) -> _Evidence:
    categories = pd.Index(pd.unique(pooled))
    codes = categories.get_indexer(pd.Index(np.concatenate(samples)))
    owners = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    table = CategoricalNB().fit(codes[:, np.newaxis], owners).feature_log_prob_[0]
    # An unseen category has the index -1, and no evidence.
    table = np.vstack([table.T, np.zeros(len(samples))])
    return lambda values: table[categories.get_indexer(pd.Index(values))]
