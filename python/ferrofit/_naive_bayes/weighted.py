"""Kernel naive Bayes with a learnt weight for each column, and with pairs of columns."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._base import Layout, ProbabilisticClassifier, Table, atomic
from ferrofit._columns import column_labels
from ferrofit._derived import Watched
from ferrofit._input.keyed import column_positions
from ferrofit._naive_bayes.table import HANDLE_UNKNOWN, TableClassifier
from ferrofit._parameters import ARRAY, MAPPING, NONE, POSITIVE, Rule, integer, one_of
from ferrofit._validation import Floats, as_floats, as_indices, readable

_KINDS = ("kde", "categorical")
#: `True` would be read as one pair.
_COUNT = Rule(
    integer(0).description, lambda value: integer(0).accepts(value) and not isinstance(value, bool)
)
_PAIRS = Rule(
    "a list of pairs of columns",
    lambda value: (
        ARRAY.accepts(value) and all(ARRAY.accepts(pair) and len(pair) == 2 for pair in value)
    ),
)


class Tables(NamedTuple):
    """The model as Rust reads it. Each column has a run of levels, whose last is for its gaps."""

    intercepts: Floats
    weights: Floats
    is_categorical: NDArray[np.bool_]
    starts: NDArray[np.uintp]
    knots: Floats
    shares: Floats
    evidence: Floats
    #: Where each level lies among its column's bins, or NaN if it has no part in pairs.
    places: Floats
    pairs: NDArray[np.uintp]
    pair_shares: Floats
    pair_evidence: Floats

    def levels(self, position: int) -> slice:
        return slice(*self.starts[position : position + 2])

    def grids(self, by_cell: Floats) -> list[Floats]:
        """Each pair's part of `by_cell`, with an axis for the bins of each of its columns."""
        bins = np.fmax.reduceat(self.places, self.starts[:-1].astype(np.intp)) + 1
        shapes = bins[self.pairs].astype(np.intp)
        parts = np.split(by_cell, shapes.prod(axis=1).cumsum())[:-1]
        return [
            part.reshape(*shape, *part.shape[1:]) for part, shape in zip(parts, shapes, strict=True)
        ]


class WeightedNB(TableClassifier, ProbabilisticClassifier):
    """Kernel naive Bayes whose probabilities can be trusted, for numbers, text and gaps.

    Each column's class densities give evidence, and logistic regression learns how far to trust
    it, from rows that were left out of those densities. So copied columns are not counted twice,
    and noise is ignored. A gap is evidence too, and a category that training never saw is none.
    Pairs of columns that act together get a table of their own.

    Parameters
    ----------
    distributions : dict or str, default=None
        ``{column name or index: kind}``, or one kind for all. By default, numbers and times are
        "kde", also where they are stored as text. Other text, categories and booleans are
        "categorical". Use it for numbers that are codes.
    interactions : "auto", int or list of pairs, default="auto"
        The pairs of columns to learn: those that pay on left-out rows, up to 100 or up to this
        number, or else the listed ones, by name or index. With 0 the model is additive.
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
        How strongly each column counts alone: 0 is not at all, and 1 is as in plain naive Bayes.
    interactions_ : list of tuples
        The pairs, by name, or by index if the columns have no names, in the order of the columns.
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
        "interactions": one_of("auto") | _COUNT | _PAIRS,
        "adjust": POSITIVE,
        "handle_unknown": HANDLE_UNKNOWN,
    }
    _sources = (*TableClassifier._sources, "_starts", "_knots", "_shares", "_evidence")
    _sources += ("_places", "_pairs", "_pair_shares", "_pair_evidence")
    intercept_ = Watched()
    weights_ = Watched()

    def __init__(
        self,
        *,
        distributions: Mapping[Any, str] | str | None = None,
        interactions: str | int | Sequence[Sequence[Any]] = "auto",
        adjust: float = 1.0,
        handle_unknown: str = "missing",
    ) -> None:
        self.distributions = distributions
        self.interactions = interactions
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
        pairs = self._requested_pairs([column.label for column in columns])
        is_ready = not categorical and type(X) is np.ndarray and X.dtype in (np.float64, np.float32)
        cells = readable(X) if is_ready else self._cells(columns)
        fitted = _ferrofit.weighted_fit(data._replace(X=cells), categorical, self.adjust, pairs)
        self.intercept_, self.weights_ = fitted["intercepts"], fitted["weights"]
        self._starts, self._knots = fitted["starts"], fitted["knots"]
        self._shares = fitted["shares"]
        self._evidence = fitted["evidence"].reshape(-1, data.n_classes)
        self._places, self._pairs = fitted["places"], fitted["pairs"].reshape(-1, 2)
        self._pair_shares = fitted["pair_shares"]
        self._pair_evidence = fitted["pair_evidence"].reshape(-1, data.n_classes)
        return self

    @property
    def interactions_(self) -> list[tuple[Any, Any]]:
        """The pairs of columns that the model has learnt."""
        self._check_fitted()
        labels = column_labels(self)
        return [(labels[first], labels[second]) for first, second in self._pairs]

    def feature_evidence(self, X: Any) -> Floats:
        """Compute what each column, and then each pair, adds to each class's logit.

        Parameters
        ----------
        X : data frame, list of dicts or array-like of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        ndarray of shape (n_samples, n_classes, n_features + len(interactions_))
            Its sum over the last axis, plus `intercept_`, is the logits, whose softmax is
            `predict_proba`. Its sum over classes is zero. It includes the columns' weights.
        """
        return self._explain(X)

    def _requested_pairs(self, names: list[Any]) -> int | list[list[int]] | None:
        if isinstance(self.interactions, str):
            return None
        if isinstance(self.interactions, Integral | int):
            return int(self.interactions)
        pairs = [column_positions(pair, names, "interactions") for pair in self.interactions]
        for first, second in pairs:
            if first == second:
                raise ValueError(
                    f"interactions pairs column {names[first]!r} with itself; a pair needs two."
                )
        return pairs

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
            as_floats(self._places),
            as_indices(self._pairs),
            as_floats(self._pair_shares),
            as_floats(self._pair_evidence),
        )

    def _layout(self) -> Layout:
        return self._columns_layout() | {
            "intercept_": Table((len(self.classes_),)),
            "weights_": Table((self.n_features_in_,)),
            "_starts": Table((self.n_features_in_ + 1,), "u"),
            "_knots": Table((None,)),
            "_shares": Table((None,)),
            "_evidence": Table((None, len(self.classes_))),
            "_places": Table((None,)),
            "_pairs": Table((None, 2), "u"),
            "_pair_shares": Table((None,)),
            "_pair_evidence": Table((None, len(self.classes_))),
        }

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 3:
            self._places, self._pairs = np.zeros(np.shape(self._knots)), np.empty((0, 2), np.uintp)
            self._pair_shares, self._pair_evidence = np.empty(0), np.empty((0, len(self.classes_)))
