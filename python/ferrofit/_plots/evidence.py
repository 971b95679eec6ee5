"""The picture that explains one prediction."""

from typing import Any

import numpy as np

from ferrofit._columns import column_labels, term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import label_rows, literal, one_axes, require, shortened
from ferrofit._input.column import Column
from ferrofit._input.tables import read_columns
from ferrofit._naive_bayes.base import NaiveBayes
from ferrofit._naive_bayes.weighted import WeightedNB

with needs_extra("plot"):
    from matplotlib.axes import Axes

_MOST_BARS = 20


def evidence(model: NaiveBayes | WeightedNB, row: Any, *, ax: Axes | None = None) -> Axes:
    """Draw what each feature adds to one prediction's log odds against the runner-up.

    Parameters
    ----------
    model : WeightedNB, GaussianNB, KernelNB or MixedNB
        A fitted model.
    row : array-like or data frame of shape (1, n_features)
        The row to explain. Its 20 strongest features get a bar each, beside their values.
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
    'Evidence for 1 against 2'
    """
    require(model, (NaiveBayes, WeightedNB), "a naive Bayes model")
    row = _as_table(model, row)
    if isinstance(model, WeightedNB):
        terms, base, base_name = model.feature_evidence(row), model.intercept_, "(intercept)"
    else:
        with np.errstate(divide="ignore"):
            base, base_name = np.log(model.class_prior_), "(prior)"
        terms = model.feature_log_likelihood(row)
    if len(terms) != 1 or len(model.classes_) < 2:
        raise ValueError("evidence explains one row, for a model of at least two classes.")
    best, second = np.argsort(-model.predict_log_proba(row)[0], kind="stable")[:2]
    with np.errstate(invalid="ignore"):
        leads = np.nan_to_num(terms[0, best] - terms[0, second], posinf=np.inf, neginf=-np.inf)
    order = np.argsort(-np.abs(leads), kind="stable")
    columns, names = read_columns(model, row, reset=False), term_names(model)
    labels, categories = column_labels(model), getattr(model, "categories_", {})
    bars = []
    for feature in order[:_MOST_BARS]:
        value, is_gap = _cell(columns[feature], categories.get(labels[feature]))
        bars.append((f"{names[feature]} = {value}", leads[feature], is_gap))
    if len(rest := order[_MOST_BARS:]):
        bars.append(("(other features)", leads[rest].sum(), False))
    bars.append((base_name, base[best] - base[second], False))

    lengths = np.array([length for _, length, _ in bars])
    # A zero density is infinite evidence, which is drawn a little longer than the longest bar.
    limit = 1.2 * np.abs(lengths[np.isfinite(lengths)]).max(initial=1.0)
    ax = one_axes(ax, 1.5 + 0.3 * len(bars))
    colours = [f"C{best if length >= 0 else second}" for length in lengths]
    drawn = ax.barh(range(len(bars)), lengths.clip(-limit, limit), color=colours)
    texts = ["no evidence" if is_gap and not size else f"{size:z.2f}" for _, size, is_gap in bars]
    ax.bar_label(drawn, texts, padding=3, fontsize="small")
    label_rows(ax, [name for name, _, _ in bars])
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    title = f"Evidence for {model.classes_[best]} against {model.classes_[second]}"
    ax.set(title=literal(title), xlabel="log odds")
    return ax


def _as_table(model: Any, row: Any) -> Any:
    if np.ndim(row) != 1:
        return row
    if not hasattr(row, "index") or not hasattr(row, "to_frame"):
        return [list(row)]
    # A series has lost the column types, and an interval is read only as a category.
    kinds = zip(row.index, getattr(model, "distributions_", {}).values(), strict=False)
    types = {name: "category" for name, kind in kinds if kind == "categorical"}
    return row.to_frame().T.infer_objects().astype(types)


def _cell(column: Column, categories: list[Any] | None) -> tuple[str, bool]:
    """A cell in words, and whether the model takes it as a gap."""
    found = column.categories()
    if not found:
        return "missing", True
    text = f"{found[0]:.7g}" if isinstance(found[0], float) else shortened(found[0], 30)
    if categories is not None and np.isnan(column.codes(categories)[0]):
        return f"{text} (unseen)", True
    return text, False
