"""Kernel naive Bayes with a learnt weight for each column, and with pairs of columns."""

import copy
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ferrofit import _ferrofit
from ferrofit._base import Layout, ProbabilisticClassifier, Table, atomic
from ferrofit._columns import column_labels
from ferrofit._derived import Watched, with_state
from ferrofit._input.column import Column
from ferrofit._input.keyed import by_class, by_column, column_positions, without_pandas
from ferrofit._input.special import Code, listed_codes, read_codes, spans_of, stray_times
from ferrofit._input.zones import clock_changes
from ferrofit._naive_bayes.fits import fit_layout, fit_state
from ferrofit._naive_bayes.readings import PARTS, Apart, Tables
from ferrofit._naive_bayes.table import HANDLE_UNKNOWN, TableClassifier
from ferrofit._parameters import ARRAY, KEYED, MAPPING, NONE, POSITIVE, Rule, integer, one_of
from ferrofit._review.methods import Reviewable
from ferrofit._targets import TrainingSet, class_weights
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


class Settings(NamedTuple):
    """The parameters as Rust reads them, with each column by its position."""

    categorical: list[int]
    adjust: float
    pairs: int | list[list[int]] | None
    monotonic: list[tuple[int, int]]
    #: A column, and the lowest and highest cell of one of its codes.
    special_values: list[tuple[int, float, float]]
    times: list[int]
    #: A column, an instant, and the column's offset from UTC from then on.
    clock_changes: list[tuple[int, float, int]]


class Forecast(NamedTuple):
    """The `model` answers for a row at any of the `switches`."""

    switches: list[Apart]
    model: "WeightedNB"


class WeightedNB(Reviewable, TableClassifier, ProbabilisticClassifier):
    """Kernel naive Bayes whose probabilities can be trusted, for numbers, text and gaps.

    Each column's class densities give evidence, and logistic regression learns how far to trust
    it, from rows that were left out of those densities. So copied columns are not counted twice,
    and noise is ignored. A gap is evidence too, and a category that training never saw is none.
    Pairs of columns that act together get a table of their own. A time also counts by its local
    hour, weekday and month, where their effects come back.

    Parameters
    ----------
    distributions : dict or str, default=None
        ``{column name or index: kind}``, or one kind for all. By default, numbers and times are
        "kde", also where they are stored as text. Other text, categories and booleans are
        "categorical". Use it for numbers that are codes.
    interactions : "auto", int or list of pairs, default="auto"
        The pairs of columns to learn: those that pay on left-out rows, up to 100 or up to this
        number, or else the listed ones, by name or index. With 0 the model is additive. A
        `forecast_` has pairs of its own, under the same limit.
    monotonic_cst : dict or array-like, default=None
        ``{column name or index: 1 or -1}``, or 1, -1 or 0 for each column. With 1, the probability
        of ``classes_[1]`` never falls as the column rises, whatever the others hold. With -1 it
        never rises. Gaps and special values stand outside the order. It needs two classes.
    special_values : dict, default=None
        ``{column name or index: codes}``. Each code, such as -1, a date or a word among numbers,
        gets evidence of its own, and has no place on the column's curve.
    class_weight : dict or "balanced", default=None
        How much a row of each class counts, as in scikit-learn. It multiplies the classes' odds.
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
    forecast_ : WeightedNB or None
        If a time's curve matters, the model without that curve. It answers for the rows whose time
        lies beyond those of training, with its own `weights_` and `feature_importances_`. It is a
        copy, and only an edit of this model's `intercept_` reaches the original.
    feature_importances_ : ndarray of shape (n_features,)
        How much each column moves the logits, with half of each of its pairs. They sum to 1.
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
        "monotonic_cst": NONE | KEYED,
        "special_values": NONE | KEYED,
        "class_weight": NONE | KEYED | one_of("balanced"),
        "adjust": POSITIVE,
        "handle_unknown": HANDLE_UNKNOWN,
    }
    _sources = (*TableClassifier._sources, "_starts", "_knots", "_shares", "_evidence")
    _sources += ("_places", "_pairs", "_pair_shares", "_pair_evidence")
    _sources += ("_read_from", "_parts", "_spans", "_zones", "_special", "_silences", "_forecast")
    #: The codes of each column that has any, by its position, in the order of their levels.
    _special: dict[int, list[Code]]
    #: Only if there is one: its switches, and the attributes in which it differs.
    _forecast: tuple[list[Apart], dict[str, Any]]
    _silences: list[tuple[Apart, list[int]]]
    intercept_ = Watched()
    weights_ = Watched()

    def __init__(
        self,
        *,
        distributions: Mapping[Any, str] | str | None = None,
        interactions: str | int | Sequence[Sequence[Any]] = "auto",
        monotonic_cst: Any = None,
        special_values: Any = None,
        class_weight: Any = None,
        adjust: float = 1.0,
        handle_unknown: str = "missing",
    ) -> None:
        self.distributions = distributions
        self.interactions = interactions
        self.monotonic_cst = monotonic_cst
        self.special_values = special_values
        self.class_weight = class_weight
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
        self._special, shifts = self._read_codes(columns), self._class_shifts(data)
        is_ready = type(X) is np.ndarray and X.dtype in (np.float64, np.float32)
        cells = readable(X) if is_ready and not self.categories_ else self._cells(columns)
        settings = self._settle(columns, cells, data)
        fits, switches = _ferrofit.weighted_fit(data._replace(X=cells), settings)
        main, *forecast = (fit_state(own, len(columns), data.n_classes) for own in fits)
        self.__dict__.pop("_forecast", None)
        self.__dict__.update(main, intercept_=fits[0]["intercepts"] + shifts)
        if forecast:
            self._forecast = switches, forecast[0]
        return self

    @property
    def interactions_(self) -> list[tuple[Any, Any]]:
        """The pairs of columns that the model has learnt, with those of its forecast."""
        model = self._snapshot()
        pairs, labels = model._tables().column_pairs(), column_labels(model)
        if forecast := model._beyond():
            pairs |= forecast.model._tables().column_pairs()
        return [(labels[first], labels[second]) for first, second in sorted(pairs)]

    @property
    def forecast_(self) -> "WeightedNB | None":
        """A copy of the model that answers for times beyond training's, if that is another."""
        forecast = self._snapshot()._beyond()
        return copy.deepcopy(forecast.model) if forecast else None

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

    def _settle(self, columns: list[Column], cells: Any, data: TrainingSet) -> Settings:
        """Read the parameters against the training cells. Stray times join the special values."""
        names = [column.label for column in columns]
        pairs, orders = self._requested_pairs(names), self._requested_orders(names)
        found = Settings(self._positions("categorical"), self.adjust, pairs, orders, [], [], [])
        counted = slice(None) if data.weights is None else data.weights > 0
        for position in sorted({*self._special, *self._spellings}):
            column, spelling = columns[position], self._spelling(position)
            own = as_floats(cells[counted, position])
            spans = spans_of(self._codes(position), own, column.label, spelling)
            if spelling.kind == "time":
                found.times.append(position)
                times = own[~np.isnan(own) & ~np.isin(own, spans)]
                if position not in dict(orders) and (strays := stray_times(times)):
                    self._special[position] = [*self._codes(position), *strays]
                    spans, times = (
                        [*spans, *zip(strays, strays, strict=True)],
                        times[~np.isin(times, strays)],
                    )
                if spelling.unit and len(times):
                    changes = clock_changes(column.zone(), times.min(), times.max())
                    found.clock_changes.extend((position, *change) for change in changes)
            found.special_values.extend((position, *span) for span in spans)
        return found

    def _listed_codes(self, names: list[Any]) -> list[list[Any]]:
        given = _for_each(self.special_values, names, "special_values", None)
        return [listed_codes(own, name) for own, name in zip(given, names, strict=True)]

    def _read_codes(self, columns: list[Column]) -> dict[int, list[Code]]:
        """A categorical column needs none, since each of its values has evidence of its own."""
        listed = self._listed_codes([column.label for column in columns])
        return {
            position: read_codes(listed[position], columns[position], self._spelling(position))
            for position in self._positions("kde")
            if listed[position]
        }

    def _codes(self, position: int) -> list[Code]:
        return self._special.get(position, [])

    def _class_shifts(self, data: TrainingSet) -> Floats:
        """What the class weights add to the logits.

        The weighted log loss is lowest where each class's true odds are multiplied by its weight.
        Weighing the rows would reach for the same, with fewer observations in effect.
        """
        if self.class_weight is None:
            return np.zeros(data.n_classes)
        choice, totals = without_pandas(self.class_weight), data.class_totals()
        labels = self.classes_.tolist()
        # As in scikit-learn, a weight may be for a class that a fold lacks, if none is left out.
        if isinstance(choice, Mapping) and all(label in choice for label in labels):
            choice = [choice[label] for label in labels]
        if KEYED.accepts(choice):
            listed = by_class(choice, self.classes_, "class_weight", 1.0)
            if len(listed) != len(labels):
                raise ValueError(
                    f"class_weight has {len(listed)} entries, but y has {len(labels)} classes."
                )
            choice = dict(zip(labels, listed, strict=True))
        weights = class_weights(choice, self.classes_, totals)
        if not (is_counted := (weights > 0) & (totals > 0)).any():
            raise ValueError("class_weight times sample_weight is zero for every row; raise one.")
        logs = np.log(weights, out=np.full(len(weights), -np.inf), where=is_counted)
        return as_floats(logs - logs[is_counted].mean())

    def _requested_orders(self, names: list[Any]) -> list[tuple[int, int]]:
        orders, kinds = [], list(self.distributions_.values())
        for position, sign in enumerate(_for_each(self.monotonic_cst, names, "monotonic_cst", 0)):
            opening = f"monotonic_cst has {sign!r} for column {names[position]!r}"
            if not isinstance(sign, Real) or sign not in (1, -1, 0):
                raise ValueError(f"{opening}, but it must be 1, -1 or 0.")
            if sign and len(self.classes_) > 2:
                raise ValueError(
                    f"{opening}, which needs two classes, but y has {len(self.classes_)}. Fit one "
                    "class against the rest."
                )
            if sign and kinds[position] == "categorical":
                raise ValueError(
                    f"{opening}, whose categories have no order. Convert it to numbers, or if it "
                    "holds numbers or booleans, declare it 'kde' in distributions."
                )
            if sign:
                orders.append((position, 1 if sign == 1 else -1))
        return orders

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
        forecast = self._beyond()
        beyond = (forecast.switches, forecast.model._tables()) if forecast else None
        return _ferrofit.weighted_model(self._tables(), beyond)

    def _beyond(self) -> Forecast | None:
        """The forecast, whose model shares this one's arrays."""
        state, names = dict(vars(self)), fit_layout(0, 0).keys()
        match state.pop("_forecast", None):
            case None:
                return None
            case (list(switches), dict(own)) if own.keys() == names:
                return Forecast(switches, with_state(self, state | own))
        raise ValueError("The model is corrupt: its forecast is incomplete.")

    def _tables(self) -> Tables:
        self._check_tallies(len(self._shares), len(self._pair_shares))
        sources, parts = as_indices(self._read_from), as_indices(self._parts)
        if sources.shape != parts.shape or np.any(sources >= self.n_features_in_):
            raise ValueError("The model is corrupt: a table belongs to no column.")
        is_categorical = np.array([kind == "categorical" for kind in self.distributions_.values()])
        return Tables(
            self._table("intercept_", (len(self.classes_),)),
            self._table("weights_", (self.n_features_in_,))[sources],
            is_categorical[sources] | (parts == PARTS.index("weekday")),
            as_indices(self._starts),
            as_floats(self._knots),
            as_floats(self._shares),
            as_floats(self._evidence),
            as_floats(self._places),
            as_indices(self._pairs),
            as_floats(self._pair_shares),
            as_floats(self._pair_evidence),
            sources,
            parts,
            as_floats(self._spans),
            as_floats(self._zones),
            self._silences,
        )

    def _layout(self) -> Layout:
        return {
            **self._columns_layout(),
            **fit_layout(self.n_features_in_, len(self.classes_)),
            **({"_forecast": tuple} if "_forecast" in vars(self) else {}),
            "intercept_": Table((len(self.classes_),)),
            "_special": dict,
        }

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 3:
            self._forget_tallies()
            self._places, self._pairs = np.zeros(np.shape(self._knots)), np.empty((0, 2), np.uintp)
            self._pair_shares, self._pair_evidence = np.empty(0), np.empty((0, len(self.classes_)))
            self._read_from = np.arange(self.n_features_in_, dtype=np.uintp)
            self._parts, self._special = np.zeros_like(self._read_from), {}
            self._spans, self._zones, self._silences = np.empty((0, 2)), np.empty((0, 3)), []


def _for_each(given: Any, names: list[Any], parameter: str, default: Any) -> list[Any]:
    """A parameter's entry for each column."""
    entries = list(by_column({} if given is None else given, names, parameter, default))
    if len(entries) != len(names):
        raise ValueError(
            f"{parameter} has {len(entries)} entries, but X has {len(names)} columns. Give a dict "
            "by column, or an entry for each."
        )
    return entries
