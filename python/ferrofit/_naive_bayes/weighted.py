"""Kernel naive Bayes with a learnt weight for each column."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._base import Layout, ProbabilisticClassifier, Table, atomic
from ferrofit._derived import Watched
from ferrofit._naive_bayes.table import HANDLE_UNKNOWN, TableClassifier
from ferrofit._parameters import MAPPING, NONE, POSITIVE, Rule, one_of
from ferrofit._validation import Floats, as_floats, as_indices, readable

_KINDS = ("kde", "categorical")


class Tables(NamedTuple):
    """The model as Rust reads it. Each column has a run of levels, whose last is for its gaps."""

    intercepts: Floats
    weights: Floats
    is_categorical: NDArray[np.bool_]
    starts: NDArray[np.uintp]
    knots: Floats
    shares: Floats
    evidence: Floats


class WeightedNB(TableClassifier, ProbabilisticClassifier):
    """Kernel naive Bayes whose probabilities can be trusted, for numbers, text and gaps.

    Each column's class densities give evidence, and logistic regression learns how far to trust
    it, from rows that were left out of those densities. So copied columns are not counted twice,
    and noise is ignored. A gap is evidence too, and a category that training never saw is none.

    Parameters
    ----------
    distributions : dict or str, default=None
        ``{column name or index: kind}``, or one kind for all. By default, numbers and times are
        "kde", also where they are stored as text. Other text, categories and booleans are
        "categorical". Use it for numbers that are codes.
    adjust : float, default=1.0
        A multiplier for the bandwidth. A larger one gives smoother effects.
    handle_unknown : {"missing", "error"}, default="missing"
        What a prediction does with a category that training never saw, or with a dict's key that
        is no column: ignore it, or raise an error that names it. A dict that has such a key and
        also lacks a column is always refused.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    weights_ : ndarray of shape (n_features,)
        How strongly each column counts: 0 is not at all, and 1 is as in plain naive Bayes.
    intercept_ : ndarray of shape (n_classes,)
        Each class's logit before any evidence.
    distributions_ : dict
        The kind of every column, by name, or by index if the columns have no names.
    categories_ : dict
        The categories of each categorical column, sorted.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ferrofit import WeightedNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = WeightedNB().fit(X.assign(name=[f"plant {n}" for n in X.index]), y)
    >>> float(model.weights_[-1])
    0.0
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "distributions": NONE | MAPPING | one_of(*_KINDS),
        "adjust": POSITIVE,
        "handle_unknown": HANDLE_UNKNOWN,
    }
    _sources = (*TableClassifier._sources, "_starts", "_knots", "_shares", "_evidence")
    intercept_ = Watched()
    weights_ = Watched()

    def __init__(
        self,
        *,
        distributions: Mapping[Any, str] | str | None = None,
        adjust: float = 1.0,
        handle_unknown: str = "missing",
    ) -> None:
        self.distributions = distributions
        self.adjust = adjust
        self.handle_unknown = handle_unknown

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : data frame, list of dicts or array-like of shape (n_samples, n_features)
            Training rows, as they come. A key that a dict lacks is a gap.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. Whole numbers are the same as repeating the rows.

        Returns
        -------
        self
        """
        columns, data = self._read_training(X, y, sample_weight, _KINDS)
        categorical = self._positions("categorical")
        is_ready = not categorical and type(X) is np.ndarray and X.dtype in (np.float64, np.float32)
        cells = readable(X) if is_ready else self._cells(columns)
        fitted = _ferrofit.weighted_fit(data._replace(X=cells), categorical, self.adjust)
        self.intercept_, self.weights_ = fitted["intercepts"], fitted["weights"]
        self._starts, self._knots = fitted["starts"], fitted["knots"]
        self._shares = fitted["shares"]
        self._evidence = fitted["evidence"].reshape(-1, data.n_classes)
        return self

    def feature_evidence(self, X: Any) -> Floats:
        """Compute what each cell adds to each class's logit, with its column's weight included.

        Parameters
        ----------
        X : data frame, list of dicts or array-like of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        ndarray of shape (n_samples, n_classes, n_features)
            Its sum over features, plus `intercept_`, is the logits, whose softmax is
            `predict_proba`. Its sum over classes is zero.
        """
        return self._explain(X)

    def _model(self) -> _ferrofit.Model:
        self._check_columns(_KINDS)
        return _ferrofit.weighted_model(self._tables())

    def _is_categorical(self) -> NDArray[np.bool_]:
        return np.array([kind == "categorical" for kind in self.distributions_.values()])

    def _tables(self) -> Tables:
        return Tables(
            self._table("intercept_", (len(self.classes_),)),
            self._table("weights_", (self.n_features_in_,)),
            self._is_categorical(),
            as_indices(self._starts),
            as_floats(self._knots),
            as_floats(self._shares),
            as_floats(self._evidence),
        )

    def _layout(self) -> Layout:
        return self._columns_layout() | {
            "intercept_": Table((len(self.classes_),)),
            "weights_": Table((self.n_features_in_,)),
            "_starts": Table((self.n_features_in_ + 1,), "u"),
            "_knots": Table((None,)),
            "_shares": Table((None,)),
            "_evidence": Table((None, len(self.classes_))),
        }
