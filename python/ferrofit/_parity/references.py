"""Naive Bayes from SciPy's kernel densities and scikit-learn's categories, with no Rust in it."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special, stats
from sklearn.naive_bayes import CategoricalNB

from ferrofit._validation import Floats

#: Maps a column's observed values to their log densities, shaped (rows, classes).
_Evidence = Callable[[NDArray[Any]], Any]


class ReferenceNB:
    """A kernel density for each column of floats, and a categorical one for each other column."""

    def fit(self, X: Any, y: NDArray[Any]) -> Self:
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self._log_priors = np.log(counts / len(y))
        self._features = []
        for column in split_columns(X):
            observed = ~pd.isna(column)
            values, own = column[observed], codes[observed]
            samples = [values[own == k] if k in own else values for k in range(len(counts))]
            describe = _kernel_evidence if column.dtype.kind == "f" else _category_evidence
            varies = bool(np.any(values != values[:1]))
            self._features.append(describe(samples, values) if varies else None)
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


def _silverman(values: Floats) -> float:
    deviation, quartiles = values.std(ddof=1), stats.iqr(values) / 1.34
    return float(0.9 * (min(deviation, quartiles) or deviation) * len(values) ** -0.2)


def _kernel_evidence(samples: list[Floats], pooled: Floats) -> _Evidence:
    # SciPy scales the points before it subtracts them, which costs digits far from zero.
    middles = [np.quantile(sample, 0.5, method="lower") for sample in samples]
    samples = [sample - middle for sample, middle in zip(samples, middles, strict=True)]
    densities = [
        stats.gaussian_kde(sample, _silverman(sample) / sample.std(ddof=1))
        if np.ptp(sample)
        else stats.norm(0.0, _silverman(pooled))
        for sample in samples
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
