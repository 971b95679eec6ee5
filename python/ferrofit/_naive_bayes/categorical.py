"""Naive Bayes for numbered categories."""

from itertools import accumulate, pairwise
from typing import Any, ClassVar

import numpy as np

from ferrofit._base import Layout, Table
from ferrofit._columns import column_labels
from ferrofit._derived import Watched
from ferrofit._input.keyed import by_column
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._naive_bayes.tables import Family, Tables
from ferrofit._parameters import KEYED, NON_NEGATIVE, NONE, Rule, integer
from ferrofit._validation import Floats, as_floats


class CategoricalNB(CountNB):
    """Categorical naive Bayes, for columns whose categories are numbered from 0.

    A fraction is rounded down, and a cell that a sparse matrix does not store is category 0.
    `MixedNB` takes text and gaps as they are.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to the count of every category (Laplace smoothing).
    force_alpha : bool, default=True
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether each class's probability is its share of the training weight. If not, all are equal.
    class_prior : array-like of shape (n_classes,) or dict, default=None
        The probability of each class, which overrules `fit_prior`.
    min_categories : int, array-like of shape (n_features,) or dict, default=None
        The fewest categories that each feature has, to allow for those that training lacks.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The training weight and the log probability of each class.
    n_categories_ : ndarray of shape (n_features,)
        The number of categories of each feature.
    category_count_, feature_log_prob_ : list of ndarray of shape (n_classes, n_categories)
        For each feature, the weight and the log probability of each category in each class.

    Examples
    --------
    >>> from ferrofit import CategoricalNB
    >>> model = CategoricalNB().fit([[0, 1], [0, 0], [2, 2]], ["ham", "ham", "spam"])
    >>> model.predict([[2, 2]]).tolist()
    ['spam']
    """

    _rules: ClassVar[dict[str, Rule]] = CountNB._rules | {
        "alpha": NON_NEGATIVE,
        "min_categories": NONE | integer(1) | KEYED,
    }
    feature_log_prob_ = Watched()

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.min_categories = min_categories

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _family(self) -> Family:
        return Family("categorical")

    def _stream(self) -> None:
        """Every row has a category in every column, so no batch is thin."""

    def _least_sizes(self) -> list[int]:
        if self.min_categories is None:
            return []
        least = np.asarray(by_column(self.min_categories, column_labels(self), "min_categories", 1))
        shape = (self.n_features_in_,)
        if least.dtype.kind not in "iu":
            raise ValueError(
                f"'min_categories' should have integral type. Got {least.dtype} instead."
            )
        if least.shape not in ((), (1,), shape):
            raise ValueError(
                f"'min_categories' should have shape {shape} when an array-like is provided. "
                f"Got {least.shape} instead."
            )
        return list(np.broadcast_to(least.clip(0), shape))

    def _joined(self, name: str, by_class: str) -> Tables:
        """A list of tables, one for each feature, side by side."""
        tables, classes = [as_floats(table) for table in getattr(self, name)], len(self.classes_)
        if [table.shape[:-1] for table in tables] != [(classes,)] * self.n_features_in_:
            raise ValueError(
                f"{name} must hold {self.n_features_in_} tables of the shape "
                f"({classes}, n_categories)."
            )
        sizes = [table.shape[1] for table in tables]
        return Tables(as_floats(np.concatenate(tables, axis=1)), self._per_class(by_class), sizes)

    def _added_to_earlier(self, counts: Tables) -> Tables:
        return self._joined("category_count_", "class_count_").plus(counts)

    def _set_tables(self, counts: Tables, logs: Floats) -> None:
        slots = [slice(*ends) for ends in pairwise(accumulate(counts.sizes, initial=0))]
        self.n_categories_ = np.array(counts.sizes, dtype=np.int64)
        self.category_count_ = [counts.by_slot[:, own].copy() for own in slots]
        self.feature_log_prob_ = [logs[:, own].copy() for own in slots]

    def _logs(self) -> Tables:
        return self._joined("feature_log_prob_", "class_log_prior_")

    def _tables_layout(self) -> Layout:
        sizes = Table((self.n_features_in_,), "i")
        tables = [Table((len(self.classes_), size)) for size in self.n_categories_]
        return {"n_categories_": sizes, "category_count_": tables, "feature_log_prob_": tables}
