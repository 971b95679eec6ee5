"""What a count model keeps between batches."""

from typing import Any, NamedTuple

import numpy as np

from ferrofit import _ferrofit
from ferrofit._naive_bayes.tables import Family, Tables
from ferrofit._streams.patched import PatchedTable
from ferrofit._streams.thin import Thin
from ferrofit._validation import Floats, as_floats


class CountStream(NamedTuple):
    counts: PatchedTable
    #: The sum of each class's counts, and its weight.
    sums: Floats
    totals: Floats
    #: The settings of the last batch, which later changes of the parameters leave alone.
    family: Family
    alpha: float

    @property
    def names(self) -> tuple[str, ...]:
        of_all = ("feature_all_",) if self.family.name == "complement" else ()
        return ("feature_count_", "feature_log_prob_", *of_all)

    @property
    def predicts(self) -> bool:
        """Absent words, and weights that are scaled to their sum, depend on every column."""
        return self.family.name != "bernoulli" and not self.family.norm

    def plus(self, rows: Thin, batch: Tables, priors: Any) -> tuple["CountStream", Floats]:
        """The stream with the counts of the rows' columns added, and its log priors."""
        with np.errstate(over="ignore"):
            counts = self.counts.take(rows.columns) + batch.by_slot
            stream = self._replace(
                counts=self.counts.with_columns(rows.columns, counts),
                sums=self.sums + batch.by_slot.sum(axis=1),
                totals=self.totals + batch.by_class,
            )
        # Smoothing the new counts raises now whatever it would raise later.
        return stream, stream._smoothed(counts, priors).by_class

    def values(self) -> tuple[Floats, ...]:
        counts = self.counts.whole()
        of_all = [counts.sum(axis=0)] if "feature_all_" in self.names else []
        return counts, self._smoothed(counts).by_slot, *of_all

    def model_of(self, estimator: Any, rows: Thin) -> _ferrofit.Model:
        logs = rows.padded(self._smoothed(self.counts.take(rows.columns)).by_slot)
        priors = estimator._per_class("class_log_prior_")
        return _ferrofit.count_model(Tables(logs, priors, []), self.family)

    def _smoothed(self, counts: Floats, priors: Any = None) -> Tables:
        vocabulary = self.counts.base.shape[1], self.sums.tolist()
        logs = _ferrofit.smooth_counts(
            Tables(counts, self.totals, []), self.family, as_floats(self.alpha), priors, vocabulary
        )
        return Tables(logs["by_slot"].reshape(counts.shape), logs["by_class"], [])
