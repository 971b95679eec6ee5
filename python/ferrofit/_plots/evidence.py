"""The picture that explains one prediction."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ferrofit._columns import column_labels, term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import label_rows, literal, one_axes, require, shortened
from ferrofit._input.keyed import by_column
from ferrofit._input.matrix import check_features, stored_precision
from ferrofit._input.tables import read_columns
from ferrofit._linear import LinearClassifier
from ferrofit._naive_bayes.base import NaiveBayes
from ferrofit._naive_bayes.bernoulli import BernoulliNB
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._naive_bayes.multinomial import ComplementNB
from ferrofit._naive_bayes.weighted import WeightedNB
from ferrofit._pipelines import split_pipeline, through
from ferrofit._plots.weights import class_scores, linear_terms, measure
from ferrofit._review.reasons import term_columns
from ferrofit._review.terms import class_number
from ferrofit._review.wording import describe_cells
from ferrofit._validation import Compressed, Floats

with needs_extra("plot"):
    from matplotlib.axes import Axes

_MOST_BARS = 20


class _Terms(NamedTuple):
    """A row's scores, taken apart."""

    #: Shaped (classes, features).
    by_feature: Floats
    #: The features that take part.
    present: Any
    #: A feature's cell in words, and whether the model has no value for it.
    describe: Callable[[int], tuple[str, bool]]
    #: The name of the part that every row has, and its size in each class.
    bases: dict[str, Floats]


def evidence(
    model: Any,
    row: Any,
    *,
    label: Any = None,
    feature_names: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw what each feature adds to one prediction's log odds, beside the row's probability.

    The bars add up to the whole. For a `LinearSVC` they are scores.

    Parameters
    ----------
    model : estimator or Pipeline
        Any of ferrofit's naive Bayes or linear models, fitted, or a pipeline that ends in one.
    row : array-like, data frame or sparse matrix of shape (1, n_features), or str
        The row to explain, or the text if the pipeline takes text. Its 20 strongest features get
        a bar each, beside their values.
    label : class, optional
        The class that bars to the right speak for, against the likeliest other. By default, the
        predicted class.
    feature_names : array-like of shape (n_features,), optional
        Such as a vectorizer's words. By default, the model's or the pipeline's names.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import ferrofit.plot
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> ferrofit.plot.evidence(ferrofit.GaussianNB().fit(X, y), X.iloc[[60]]).get_title()
    'Evidence for 1 against 2\\nprobability of 1: over 99.9%'
    """
    model, steps = split_pipeline(model)
    require(
        model, (NaiveBayes, WeightedNB, CountNB, LinearClassifier), "a naive Bayes or linear model"
    )
    row, piped_names = through(steps, _as_table(model, row, is_piped=bool(steps)))
    labels, logs = column_labels(model), class_scores(model, row)
    if len(logs) != 1 or len(model.classes_) < 2:
        raise ValueError("evidence explains one row, for a model of at least two classes.")
    names = piped_names or term_names(model)
    if feature_names is not None:
        names = list(by_column(feature_names, labels, "feature_names"))
    if len(names) != len(labels):
        raise ValueError(f"feature_names has {len(names)} entries, for {len(labels)} columns.")
    if isinstance(model, LinearClassifier):
        terms = _Terms(*linear_terms(model, row))
    else:
        terms = (_count_terms if isinstance(model, CountNB) else _table_terms)(model, row)
    pairs = term_columns(model)[len(names) :]
    names = [*names, *(" × ".join(shortened(names[j], 28) for j in pair) for pair in pairs)]
    ranking = np.argsort(-logs[0], kind="stable").tolist()
    best = ranking[0] if label is None else class_number(model.classes_, label)
    second = next(number for number in ranking if number != best)
    with np.errstate(invalid="ignore"):
        leads = terms.by_feature[best] - terms.by_feature[second]
    leads = np.nan_to_num(leads, posinf=np.inf, neginf=-np.inf)
    order = terms.present[np.argsort(-np.abs(leads[terms.present]), kind="stable")]
    bars = []
    for feature in order[:_MOST_BARS]:
        value, is_gap = terms.describe(feature)
        bars.append((f"{shortened(names[feature], 60)} = {value}", leads[feature], is_gap))
    if len(rest := order[_MOST_BARS:]):
        bars.append(("(other features)", leads[rest].sum(), False))
    bars += [(name, base[best] - base[second], False) for name, base in terms.bases.items()]

    lengths = np.array([length for _, length, _ in bars], dtype=np.float64)
    # A zero density is infinite evidence, which is drawn a little longer than the longest bar.
    limit = 1.2 * np.abs(lengths[np.isfinite(lengths)]).max(initial=1.0)
    ax = one_axes(ax, 1.5 + 0.3 * len(bars), max(6.4, 3.6 + 0.08 * max(len(b[0]) for b in bars)))
    colours = [f"C{best if length >= 0 else second}" for length in lengths]
    drawn = ax.barh(range(len(bars)), lengths.clip(-limit, limit), color=colours)
    texts = ["no evidence" if is_gap and not size else f"{size:z.2f}" for _, size, is_gap in bars]
    ax.bar_label(drawn, texts, padding=3, fontsize="small")
    label_rows(ax, [name for name, _, _ in bars])
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    title = f"Evidence for {model.classes_[best]} against {model.classes_[second]}"
    ax.set(title=literal(title), xlabel=measure(model))
    if hasattr(model, "predict_proba"):
        chance = _as_percent(model.predict_proba(row)[0, best])
        ax.set_title(literal(f"{title}\nprobability of {model.classes_[best]}: {chance}"))
    return ax


def _as_percent(chance: float) -> str:
    """Rounding never makes a class look certain or impossible."""
    if chance > 0.999:
        return "over 99.9%"
    return f"{100 * chance:.3g}%" if chance >= 1e-5 else "under 0.001%"


def _as_table(model: Any, row: Any, *, is_piped: bool) -> Any:
    if isinstance(row, str | Mapping):
        return [row]
    if np.ndim(row) != 1:
        return row
    if hasattr(row, "tocsr") or np.ma.isMaskedArray(row):
        return row.reshape(1, -1)
    # A list of one dict is a table already, and so is one text for a pipeline.
    if len(row) == 1 and isinstance(next(iter(row)), (Mapping, str) if is_piped else Mapping):
        return row
    if not hasattr(row, "index") or not hasattr(row, "to_frame"):
        return [list(row)]
    # A series has lost the column types, and an interval is read only as a category.
    kinds = zip(row.index, getattr(model, "distributions_", {}).values(), strict=False)
    types = {name: "category" for name, kind in kinds if kind == "categorical"}
    types = {} if is_piped else types
    return row.to_frame().T.infer_objects().astype(types)


def _table_terms(model: Any, row: Any) -> _Terms:
    if isinstance(model, WeightedNB):
        terms, bases = model.feature_evidence(row)[0], {"(intercept)": model.intercept_}
    else:
        with np.errstate(divide="ignore"):
            bases = {"(prior)": np.log(model.class_prior_)}
        terms = model.feature_log_likelihood(row)[0]
    columns = read_columns(model, row, reset=False)
    positions = term_columns(model)

    def describe(term: int) -> tuple[str, bool]:
        cells = [describe_cells(model, j, columns[j], [0])[0] for j in positions[term]]
        return ", ".join(shortened(text, 40) for text, _ in cells), any(gap for _, gap in cells)

    return _Terms(terms, np.arange(len(positions)), describe, bases)


def _count_terms(model: CountNB, row: Any) -> _Terms:
    table = check_features(model, row, reset=False, accept_sparse=True)
    cells = (table.to_csr().toarray() if isinstance(table, Compressed) else table)[0].astype(float)
    (logs, priors, sizes), present = model._logs(), np.arange(len(cells))
    with np.errstate(divide="ignore"):
        if sizes:
            terms = logs[:, np.cumsum(sizes) - sizes + cells.astype(int)]
        elif isinstance(model, BernoulliNB):
            threshold = np.array(model.binarize, dtype=stored_precision(row))
            flags = cells if model.binarize is None else 1.0 * (cells > threshold)
            terms = _times(flags, logs) + _times(1 - flags, np.log(-np.expm1(logs)))
        else:
            terms, present = _times(cells, logs), np.flatnonzero(cells)
    bases = {} if isinstance(model, ComplementNB) else {"(prior)": priors}
    return _Terms(terms, present, lambda j: (f"{cells[j]:.4g}", False), bases)


def _times(amounts: Floats, logs: Floats) -> Floats:
    """An amount of zero adds nothing, even where its probability is zero."""
    return amounts * np.where(amounts != 0, logs, 0.0)
