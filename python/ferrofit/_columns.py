"""Columns as tables, plots and errors name them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def column_labels(estimator: Any) -> list[Any]:
    """The name of each column that the estimator was fitted on, or else its position."""
    return list(getattr(estimator, "feature_names_in_", range(estimator.n_features_in_)))


def term_names(estimator: Any) -> list[str]:
    """The columns as tables and plots name them."""
    if names := getattr(estimator, "_piped_names", None):
        return list(names)
    return [name if isinstance(name, str) else f"x{name}" for name in column_labels(estimator)]


def name_column(error: ValueError, labels: Sequence[Any] | None) -> None:
    """Put a column's label in place of its position in an error from Rust, once."""
    position = vars(error).pop("column", None)
    if position is not None and labels is not None:
        error.args = (str(error).replace(f"column {position}", f"column {labels[position]!r}", 1),)


@contextmanager
def naming_columns(labels: Sequence[Any]) -> Iterator[None]:
    """For work on some of an estimator's columns. Its `fit` and predictions name all of them."""
    try:
        yield
    except ValueError as error:
        name_column(error, labels)
        raise
