"""What the four count models share: counting, smoothing and predicting."""

from typing import Any, ClassVar, Self

import numpy as np

from ferrofit import _ferrofit
from ferrofit._base import Layout, Table, atomic
from ferrofit._columns import column_labels
from ferrofit._derived import Watched
from ferrofit._input.keyed import by_class, by_column
from ferrofit._input.matrix import check_features
from ferrofit._naive_bayes.base import JointClassifier
from ferrofit._naive_bayes.tables import Family, Tables
from ferrofit._parameters import BOOLEAN, KEYED, NON_NEGATIVE, NONE, Rule
from ferrofit._postponed import Postponable, postpone, postponed
from ferrofit._streams.counts import CountStream
from ferrofit._streams.patched import PatchedTable
from ferrofit._streams.thin import StreamingClassifier, Thin, thin
from ferrofit._targets import TrainingSet, partial_fit_classes, training_set
from ferrofit._validation import Floats, Matrix, as_floats
from ferrofit._warn import warn

_LEAST_UNFORCED_ALPHA = 1e-10


class CountNB(StreamingClassifier, JointClassifier):
    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": NON_NEGATIVE | KEYED,
        "force_alpha": BOOLEAN,
        "fit_prior": BOOLEAN,
        "class_prior": NONE | KEYED,
    }
    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any
    class_log_prior_ = Watched()
    feature_log_prob_ = Watched(is_lent=True)
    feature_count_ = Postponable()
    _streamed = "feature_log_prob_"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True
        return tags

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        data, self.classes_ = training_set(self._cells(X, reset=True), y, sample_weight)
        return self._adopt(self._count(data))

    @atomic
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The result is that of `fit` on all the rows so far.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        classes : array-like of shape (n_classes,), default=None
            Every label that may ever appear. The first call must give it.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        self
        """
        is_first = not self.__sklearn_is_fitted__()
        classes = partial_fit_classes(self, classes)
        X = self._cells(X, reset=is_first)
        data, self.classes_ = training_set(X, y, sample_weight, classes)
        if is_first:
            return self._adopt(self._count(data))
        if (rows := thin(X)) is not None and (stream := self._stream()) is not None:
            return self._add_thin(stream, rows, data)
        return self._adopt(self._added_to_earlier(self._count(data)))

    def _stream(self) -> CountStream | None:
        """The model as a stream, unless a batch must visit the whole table, or refuse it."""
        if KEYED.accepts(self.alpha):
            return None
        family, alpha = self._family(), float(self._smoothing()[0])
        totals = self._per_class("class_count_")
        stream: CountStream | None = postponed(self.__dict__, self._streamed)
        if stream is not None and (stream.family, stream.alpha) == (family, alpha):
            return stream if np.array_equal(stream.totals, totals) else None
        counts = self._table("feature_count_", (len(totals), self.n_features_in_))
        most = totals + alpha if family.name == "bernoulli" else np.inf
        if not (counts.min() >= 0 and np.all(counts.max(axis=1) <= most)):
            return None
        return CountStream(PatchedTable(counts.copy()), counts.sum(axis=1), totals, family, alpha)

    def _add_thin(self, stream: CountStream, rows: Thin, data: TrainingSet) -> Self:
        with rows.naming_columns():
            batch = self._count(data._replace(X=rows.cells))
            stream, self.class_log_prior_ = stream.plus(rows, batch, self._priors())
        self.class_count_ = stream.totals.copy()
        postpone(self.__dict__, stream)
        return self

    def _cells(self, X: Any, *, reset: bool) -> Matrix:
        return check_features(self, X, reset=reset, accept_sparse=True)

    def _checked(self, X: Any) -> Matrix:
        return self._cells(X, reset=False)

    def _family(self) -> Family:
        raise NotImplementedError

    def _least_sizes(self) -> list[int]:
        return []

    def _count(self, data: TrainingSet) -> Tables:
        counts = _ferrofit.count_cells(data, self._family(), self._least_sizes())
        return Tables(**counts)._replace(by_slot=counts["by_slot"].reshape(data.n_classes, -1))

    def _added_to_earlier(self, counts: Tables) -> Tables:
        table = self._table("feature_count_", counts.by_slot.shape)
        return counts.plus(Tables(table, self._per_class("class_count_"), []))

    def _adopt(self, counts: Tables) -> Self:
        family, alpha = self._family(), self._smoothing()
        logs = _ferrofit.smooth_counts(counts, family, alpha, self._priors(), None)
        self.class_count_, self.class_log_prior_ = counts.by_class, logs["by_class"]
        self._set_tables(counts, logs["by_slot"].reshape(counts.by_slot.shape))
        return self

    def _set_tables(self, counts: Tables, logs: Floats) -> None:
        self.feature_count_, self.feature_log_prob_ = counts.by_slot, logs

    def _smoothing(self) -> Floats:
        given = self.alpha
        if KEYED.accepts(given):
            given = by_column(given, column_labels(self), "alpha")
        alpha = as_floats(given)
        if np.ndim(given) and alpha.shape != (self.n_features_in_,):
            raise ValueError(
                "When alpha is an array, it should contains `n_features`. "
                f"Got {alpha.size} elements instead of {self.n_features_in_}."
            )
        if (least := alpha.min()) < 0:
            raise ValueError("All values in alpha must be greater than 0.")
        if least < _LEAST_UNFORCED_ALPHA and not self.force_alpha:
            warn(
                "alpha too small will result in numeric errors, setting alpha = "
                f"{_LEAST_UNFORCED_ALPHA:.1e}. Use `force_alpha=True` to keep alpha unchanged."
            )
            return np.maximum(alpha, _LEAST_UNFORCED_ALPHA)
        return alpha

    def _priors(self) -> list[float] | None:
        count = len(self.classes_)
        if self.class_prior is None:
            return None if self.fit_prior else [1 / count] * count
        given = as_floats(by_class(self.class_prior, self.classes_, "class_prior"))
        if given.shape != (count,):
            raise ValueError("Number of priors must match number of classes.")
        return list(given)

    def _per_class(self, name: str) -> Floats:
        return self._table(name, (len(self.classes_),))

    def _model(self) -> _ferrofit.Model:
        return _ferrofit.count_model(self._logs(), self._family())

    def _logs(self) -> Tables:
        table = self._table("feature_log_prob_", (len(self.classes_), self.n_features_in_))
        return Tables(table, self._per_class("class_log_prior_"), [])

    def _layout(self) -> Layout:
        per_class = Table((len(self.classes_),))
        return {"class_count_": per_class, "class_log_prior_": per_class} | self._tables_layout()

    def _tables_layout(self) -> Layout:
        table = Table((len(self.classes_), self.n_features_in_))
        return {"feature_count_": table, "feature_log_prob_": table}
