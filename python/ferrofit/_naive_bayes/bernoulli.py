"""Naive Bayes for features that are present or absent."""

from typing import Any, ClassVar

import numpy as np

from ferrofit import _ferrofit
from ferrofit._derived import Watched
from ferrofit._input.matrix import stored_precision
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._naive_bayes.tables import Family
from ferrofit._parameters import NON_NEGATIVE, NONE, Rule
from ferrofit._validation import Compressed, Matrix


class BernoulliNB(CountNB):
    """Bernoulli naive Bayes: each feature is present or absent, and both are evidence.

    Parameters
    ----------
    alpha : float, array-like of shape (n_features,) or dict, default=1.0
        Added to every count (Laplace smoothing).
    force_alpha : bool, default=True
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
    binarize : float or None, default=0.0
        A cell above this is present. With None, cells must already lie between 0 and 1.
    fit_prior : bool, default=True
        Whether each class's probability is its share of the training weight. If not, all are equal.
    class_prior : array-like of shape (n_classes,) or dict, default=None
        The probability of each class, which overrules `fit_prior`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The training weight and the log probability of each class.
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weight of each class's rows that have each feature.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The log probability that a row of each class has each feature.

    Examples
    --------
    >>> from ferrofit import BernoulliNB
    >>> model = BernoulliNB().fit([[2, 1, 0], [1, 3, 0], [0, 1, 4]], ["ham", "ham", "spam"])
    >>> model.predict([[0, 1, 2]]).tolist()
    ['spam']
    """

    _rules: ClassVar[dict[str, Rule]] = CountNB._rules | {"binarize": NON_NEGATIVE | NONE}
    _sources = (*CountNB._sources, "binarize")
    # Absent words are evidence. Rust keeps their sum, or every row would cost the vocabulary.
    feature_log_prob_ = Watched()

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.binarize is None
        return tags

    def _cells(self, X: Any, *, reset: bool) -> Matrix:
        """A cell that is the threshold as its own type rounds it is not above the threshold."""
        cells = super()._cells(X, reset=reset)
        if not self.binarize or (twin := self._threshold_in(stored_precision(X))) is None:
            return cells
        if isinstance(cells, Compressed):
            return cells._replace(data=np.where(cells.data == twin, 0.0, cells.data))
        return np.where(cells == twin, 0.0, cells)

    def _threshold_in(self, precision: Any) -> float | None:
        """The threshold in a narrower type, if that rounds it upwards."""
        threshold = float(self.binarize or 0)
        with np.errstate(over="ignore"):
            rounded = float(np.array(threshold).astype(precision))
        return rounded if threshold < rounded < np.inf else None

    def _reader(self) -> _ferrofit.Reader:
        # Only `_cells` knows the precision of X, and a reader of no columns reads nothing.
        is_exact = not (self._threshold_in(np.float32) or self._threshold_in(np.float16))
        return super()._reader() if is_exact else _ferrofit.Reader(0, None)

    def _family(self) -> Family:
        return Family("bernoulli", binarize=self.binarize)
