"""Naive Bayes with a distribution of its own for each column."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from ferrofit import _ferrofit
from ferrofit._base import Layout, Table, atomic
from ferrofit._columns import column_labels, naming_columns
from ferrofit._input.keyed import by_class, resolve_bounds, without_pandas
from ferrofit._naive_bayes.base import NaiveBayes
from ferrofit._naive_bayes.gaussian import DEFAULT_SMOOTHING, GaussianNB
from ferrofit._naive_bayes.kernel import KernelNB, ordered_bandwidths
from ferrofit._naive_bayes.table import HANDLE_UNKNOWN, TableClassifier
from ferrofit._parameters import MAPPING, NON_NEGATIVE, NONE, Rule, one_of
from ferrofit._validation import Floats, as_floats

KINDS = ("gaussian", "kde", "categorical", "poisson")
_Member = TypeVar("_Member", bound=GaussianNB | KernelNB)


class MixedNB(TableClassifier, NaiveBayes):
    """Naive Bayes for a table of numbers, text, categories and gaps.

    Numbers and times get a kernel density, also where they are stored as text. Other text,
    categories and booleans are categorical. A null, or a category that training never saw, adds
    no evidence. This is the textbook model, whose probabilities are overconfident; `WeightedNB`'s
    are not.

    Parameters
    ----------
    distributions : dict or str, default=None
        ``{column name or index: kind}`` for the columns that should differ from the above, or
        one kind for all. The kinds are "gaussian", "kde", "categorical" and "poisson". An integer
        that names a column means that column.
    alpha : float, default=1.0
        Added to the count of every category (Laplace smoothing). It is also the total given to a
        class whose "poisson" counts are all zero, so that one count cannot rule the class out.
    priors : array-like of shape (n_classes,) or dict, default=None
        The probability of each class. By default, its share of the training weight.
    var_smoothing, min_std
        As in `GaussianNB`, for the "gaussian" columns.
    bandwidth, adjust, kernel, min_density, rtol
        As in `KernelNB`, for the "kde" columns. An array of bandwidths covers those alone.
    bounds : pair, list of pairs or dict, default=None
        As in `KernelNB`. One pair applies to every "kde" column. A list or a dict refers to the
        columns of the whole table.
    handle_unknown : {"missing", "error"}, default="missing"
        What a prediction does with a category that training never saw, or with a dict's key that
        is no column: ignore it, or raise an error that names it. A dict that has such a key and
        also lacks a column is always refused.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_prior_ : ndarray of shape (n_classes,)
        The training weight and the probability of each class.
    distributions_ : dict
        The kind of every column, by name, or by index if the columns have no names.
    categories_ : dict
        The categories of each categorical column, sorted.

    Examples
    --------
    >>> import pandas as pd
    >>> from ferrofit import MixedNB
    >>> fruit = pd.DataFrame({"grams": [110, 120, None, 9], "skin": ["tan", "tan", "red", None]})
    >>> model = MixedNB().fit(fruit, ["banana", "banana", "cherry", "cherry"])
    >>> model.distributions_
    {'grams': 'kde', 'skin': 'categorical'}
    >>> model.predict(pd.DataFrame({"grams": [None], "skin": ["red"]})).tolist()
    ['cherry']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "distributions": NONE | MAPPING | one_of(*KINDS),
        "alpha": NON_NEGATIVE,
        **GaussianNB._rules,
        **KernelNB._rules,
        "handle_unknown": HANDLE_UNKNOWN,
    }
    _sources = (*TableClassifier._sources, "_gaussian", "_kde", "_log_chances", "_rates")

    def __init__(
        self,
        *,
        distributions: Mapping[Any, str] | str | None = None,
        alpha: float = 1.0,
        priors: Any = None,
        var_smoothing: float = DEFAULT_SMOOTHING,
        min_std: float = 0.0,
        bandwidth: Any = "silverman",
        adjust: float = 1.0,
        kernel: str = "gaussian",
        bounds: Any = None,
        min_density: float = 0.0,
        rtol: float = 1e-9,
        handle_unknown: str = "missing",
    ) -> None:
        self.distributions = distributions
        self.alpha = alpha
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.min_std = min_std
        self.bandwidth = bandwidth
        self.adjust = adjust
        self.kernel = kernel
        self.bounds = bounds
        self.min_density = min_density
        self.rtol = rtol
        self.handle_unknown = handle_unknown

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
            How many times each row counts.

        Returns
        -------
        self
        """
        columns, data = self._read_training(X, y, sample_weight, KINDS)
        self._prepare(data.class_totals())
        kinds = [kind for kind in KINDS if kind in self.distributions_.values()]
        sets = {kind: data._replace(X=self._cells(columns, kind)) for kind in kinds}
        if "gaussian" in sets:
            with self._member(GaussianNB(), "gaussian") as gaussian:
                gaussian._fit_set(sets["gaussian"], self._labels("gaussian"))
        if "kde" in sets:
            with self._member(KernelNB(), "kde") as kernel:
                kernel._fit_set(sets["kde"], self._labels("kde"))
        if "categorical" in sets:
            table = _ferrofit.categorical_fit(sets["categorical"], self._sizes(), self.alpha)
            self._log_chances = table.reshape(data.n_classes, sum(self._sizes()))
        if "poisson" in sets:
            with naming_columns(self._labels("poisson")):
                rates = _ferrofit.poisson_fit(sets["poisson"], self.alpha)
            self._rates = rates.reshape(data.n_classes, -1)
        return self

    def _prepare(self, totals: Floats) -> None:
        """Settle all that needs no cells, and start with no family."""
        self._set_priors(totals)
        self._kde_bounds()
        self._gaussian: GaussianNB | None = None
        self._kde: KernelNB | None = None
        self._log_chances = self._rates = np.empty((len(totals), 0))

    def _labels(self, kind: str) -> list[Any]:
        return [label for label, own in self.distributions_.items() if own == kind]

    def _kde_bounds(self) -> Floats:
        labels = column_labels(self)
        bounds, own = resolve_bounds(self.bounds, labels), self._positions("kde")
        is_named = isinstance(without_pandas(self.bounds), Mapping)
        is_shared = not is_named and np.all(bounds == bounds[0]) and own
        for position in np.setdiff1d(np.flatnonzero(np.isfinite(bounds).any(axis=1)), own):
            if not is_shared:
                raise ValueError(f"Column {labels[position]!r} has bounds, so it must be 'kde'.")
        return bounds[own]

    @contextmanager
    def _member(self, member: _Member, kind: str) -> Iterator[_Member]:
        """The model of one kind's columns, set up to be fitted, and then kept."""
        labels, defaults = self._labels(kind), member.get_params()
        settings = {name: getattr(self, name) for name in member._rules}
        settings["priors"] = by_class(self.priors, self.classes_, "priors")
        if kind == "kde":
            bandwidth = ordered_bandwidths(self.bandwidth, self.classes_, labels)
            settings |= {"bounds": self._kde_bounds(), "bandwidth": bandwidth}
        member.classes_, member.n_features_in_ = np.arange(len(self.classes_)), len(labels)
        yield member.set_params(**settings)
        # The parameters belong to this estimator, so that each is stored, or replaced, only once.
        setattr(self, f"_{kind}", member.set_params(**defaults))

    def _sizes(self) -> list[int]:
        return [len(categories) for categories in self.categories_.values()]

    def _model(self) -> _ferrofit.Model:
        self._check_columns(KINDS)
        members = [member for member in (self._gaussian, self._kde) if member is not None]
        return _ferrofit.mixed_model(
            distributions=list(self.distributions_.values()),
            members=[member._derived().model for member in members],
            log_chances=as_floats(self._log_chances),
            sizes=self._sizes(),
            rates=as_floats(self._rates),
            priors=self._priors(),
        )

    def _layout(self) -> Layout:
        per_class = Table((len(self.classes_), None))
        return {
            **super()._layout(),
            **self._columns_layout(),
            "_gaussian": (GaussianNB, type(None)),
            "_kde": (KernelNB, type(None)),
            "_log_chances": per_class,
            "_rates": per_class,
        }
