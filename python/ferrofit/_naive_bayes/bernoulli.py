"""Naive Bayes for features that are present or absent."""

from typing import Any, ClassVar

from ferrofit._derived import Watched
from ferrofit._naive_bayes.counting import CountNB, Family
from ferrofit._parameters import NON_NEGATIVE, NONE, Rule


class BernoulliNB(CountNB):
    """Bernoulli naive Bayes: each feature is present or absent, and both are evidence.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count (Laplace smoothing).
    force_alpha : bool, default=True
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
    binarize : float or None, default=0.0
        A cell above this is present. With None, cells must already lie between 0 and 1.
    fit_prior : bool, default=True
        Whether each class's probability is its share of the training weight. If not, all are equal.
    class_prior : array-like of shape (n_classes,), default=None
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

    def _family(self) -> Family:
        return Family("bernoulli", binarize=self.binarize)
