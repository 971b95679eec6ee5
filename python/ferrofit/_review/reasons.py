"""The terms that count most against each row."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ferrofit._columns import column_labels, term_names
from ferrofit._input.tables import read_columns
from ferrofit._review.terms import Events
from ferrofit._review.wording import describe_cells

if TYPE_CHECKING:
    from ferrofit._naive_bayes.weighted import WeightedNB


def term_columns(model: Any) -> list[list[int]]:
    """The positions of the columns behind each term of a model's evidence."""
    positions = {label: position for position, label in enumerate(column_labels(model))}
    pairs = [[positions[own] for own in pair] for pair in getattr(model, "interactions_", ())]
    return [[position] for position in positions.values()] + pairs


def strongest(model: "WeightedNB", X: Any, label: Any, top: int) -> tuple[Any, dict[str, Any]]:
    """The position in `X` of each line's row, and the columns of the frame."""
    evidence, events = model.feature_evidence(X), Events.of(model, label)
    chosen = np.zeros(len(evidence), np.intp)
    if len(events.numbers) > 1:
        chosen = (evidence.sum(axis=2) + model.intercept_).argmax(axis=1)
    log_odds = np.einsum("rct,rc->rt", evidence, events.contrasts.T[chosen])
    order = np.argsort(-log_odds, axis=1, kind="stable")[:, :top]
    rows, ranks = np.nonzero(np.take_along_axis(log_odds, order, axis=1) > 0)
    terms = order[rows, ranks]

    columns, behind, names = (
        read_columns(model, X, reset=False),
        term_columns(model),
        term_names(model),
    )
    values = np.empty(len(rows), object)
    for term in np.unique(terms):
        lines = np.flatnonzero(terms == term)
        cells = (describe_cells(model, own, columns[own], rows[lines]) for own in behind[term])
        values[lines] = [" & ".join(text for text, _ in own) for own in zip(*cells, strict=True)]
    titles = np.array([" × ".join(names[position] for position in own) for own in behind], object)
    classes = {"class": model.classes_[events.numbers][chosen[rows]]}
    return rows, (classes if len(model.classes_) > 2 else {}) | {
        "rank": ranks + 1,
        "term": titles[terms],
        "value": values,
        "log_odds": log_odds[rows, terms],
    }
