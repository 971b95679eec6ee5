"""Naive Bayes for word counts."""

from typing import Any, ClassVar

from ferrofit._base import Layout, Table
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._naive_bayes.tables import Family, Tables
from ferrofit._parameters import BOOLEAN, Rule
from ferrofit._postponed import Postponable
from ferrofit._validation import Floats


class MultinomialNB(CountNB):
    """Multinomial naive Bayes, for counts or tf-idf: each class draws its words from one urn.

    Parameters
    ----------
    alpha : float, array-like of shape (n_features,) or dict, default=1.0
        Added to every count (Laplace smoothing).
    force_alpha : bool, default=True
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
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
        The weighted sum of each feature in each class.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The log probability that a word of each class is each feature.

    Examples
    --------
    >>> from ferrofit import MultinomialNB
    >>> model = MultinomialNB().fit([[2, 1, 0], [1, 3, 0], [0, 1, 4]], ["ham", "ham", "spam"])
    >>> model.predict([[0, 1, 2]]).tolist()
    ['spam']
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _family(self) -> Family:
        return Family("multinomial")


class ComplementNB(CountNB):
    """Complement naive Bayes (Rennie et al. 2003), which suits classes of unequal size.

    A class scores highly where the words of all the other classes fit a row badly.

    Parameters
    ----------
    alpha : float, array-like of shape (n_features,) or dict, default=1.0
        Added to every count (Laplace smoothing).
    force_alpha : bool, default=True
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
    fit_prior, class_prior
        As in `MultinomialNB`. They set `class_log_prior_`, which only a model of one class uses.
    norm : bool, default=False
        Whether to scale each class's weights to a sum of 1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The training weight and the log probability of each class.
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weighted sum of each feature in each class.
    feature_all_ : ndarray of shape (n_features,)
        The weighted sum of each feature.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The weights: minus the log probability of each feature outside each class.

    Examples
    --------
    >>> from ferrofit import ComplementNB
    >>> model = ComplementNB().fit([[2, 1, 0], [1, 3, 0], [0, 1, 4]], ["ham", "ham", "spam"])
    >>> model.predict([[0, 1, 2]]).tolist()
    ['spam']
    """

    _rules: ClassVar[dict[str, Rule]] = CountNB._rules | {"norm": BOOLEAN}
    feature_all_ = Postponable()

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.norm = norm

    def _family(self) -> Family:
        return Family("complement", norm=bool(self.norm))

    def _set_tables(self, counts: Tables, logs: Floats) -> None:
        super()._set_tables(counts, logs)
        self.feature_all_ = counts.by_slot.sum(axis=0)

    def _tables_layout(self) -> Layout:
        return super()._tables_layout() | {"feature_all_": Table((self.n_features_in_,))}
