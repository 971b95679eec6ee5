"""What each column adds to the scores of a linear or a count model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._extras import needs_extra
from ferrofit._figures import label_rows, one_axes, shortened
from ferrofit._input.matrix import check_features
from ferrofit._linear import LinearClassifier
from ferrofit._logistic.linear import LogisticClassifier
from ferrofit._naive_bayes.bernoulli import BernoulliNB
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._validation import Compressed, Floats

with needs_extra("plot"):
    from matplotlib.axes import Axes


def measure(model: Any) -> str:
    """What a difference between two classes' scores is."""
    is_margin = isinstance(model, LinearClassifier) and not isinstance(model, LogisticClassifier)
    return "score" if is_margin else "log odds"


def class_scores(model: Any, rows: Any) -> Floats:
    """Shaped (rows, classes), and highest for the class that is predicted."""
    if not isinstance(model, LinearClassifier):
        return np.asarray(model.predict_log_proba(rows))
    scores = model.decision_function(rows)
    return _by_class(model, scores.reshape(len(scores), -1).T).T


def linear_terms(model: LinearClassifier, row: Any) -> tuple[Floats, Any, Any, dict[str, Floats]]:
    """The fields of the evidence's `_Terms`. A cell of zero, as of an absent word, adds nothing."""
    table = check_features(model, row, reset=False, accept_sparse=True)
    cells = (table.to_csr().toarray() if isinstance(table, Compressed) else table)[0]
    slopes, intercepts = _linear(model)

    def describe(column: int) -> tuple[str, bool]:
        return f"{cells[column]:.{4 if abs(cells[column]) < 1000 else 7}g}", False

    return slopes * cells, np.flatnonzero(cells), describe, {"(intercept)": intercepts}


def _linear(model: LinearClassifier) -> tuple[Floats, Floats]:
    slopes, intercepts = model._weights(model._width())
    return _by_class(model, np.atleast_2d(slopes)), _by_class(model, intercepts)


def _by_class(model: Any, scores: Floats) -> Floats:
    """Two classes share one score, which is the second's lead over the first."""
    return np.concatenate([0 * scores, scores]) if len(model.classes_) == 2 else scores


def leads(model: LinearClassifier | CountNB, number: int) -> Floats:
    """What one more of each column, or each category, adds for a class against the others' mean."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if isinstance(model, LinearClassifier):
            table = _linear(model)[0]
        else:
            table = model._logs().by_slot
            table = table - np.log(-np.expm1(table)) if isinstance(model, BernoulliNB) else table
        found = table[number] - np.delete(table, number, axis=0).mean(axis=0)
    if not np.isfinite(found).all():
        raise ValueError("A probability of 0 or 1 is infinite evidence. Fit with a larger alpha.")
    return np.asarray(found)


def slot_names(model: Any, names: list[str]) -> list[str]:
    """A `CategoricalNB` has a weight for each category of each column."""
    if not isinstance(model, CountNB) or not (sizes := model._logs().sizes):
        return names
    return [f"{name} = {k}" for name, size in zip(names, sizes, strict=True) for k in range(size)]


def strongest(sizes: Floats, most: int) -> NDArray[np.intp]:
    """In falling order: all, or else the first and the last, as evenly as their signs allow."""
    order = np.argsort(-sizes, kind="stable")
    if len(order) <= most:
        return order
    above, below = order[sizes[order] > 0], order[sizes[order] < 0]
    first = min(len(above), most - min(len(below), most // 2))
    return np.concatenate([above[:first], below[max(len(below) - most + first, 0) :]])


def draw_weights(
    ax: Axes | None, names: list[str], sizes: Floats, colours: list[str], *, are_ratios: bool
) -> Axes:
    """Bars that start at no effect, each beside its figure."""
    ax = one_axes(ax, 1.5 + 0.25 * len(names))
    start, ends = (1.0, np.exp(sizes)) if are_ratios else (0.0, sizes)
    ax.barh(range(len(names)), ends - start, left=start, color=colours)
    label_rows(ax, [shortened(name, 60) for name in names], baseline=start)
    figures = ax.secondary_yaxis("right")
    texts = [f"{end:.{4 if are_ratios else 3}g}".replace("-", "−") for end in ends]
    figures.set_ticks(range(len(names)), texts)
    figures.tick_params(length=0, labelsize="small")
    ax.use_sticky_edges = False
    return ax
