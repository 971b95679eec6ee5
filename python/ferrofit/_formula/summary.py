"""What `logit` returns: a summary that remembers how its columns were made."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ferrofit._formula.cells import Cells, Reading, complete_rows, frame_of, read, take
from ferrofit._formula.changes import Changes
from ferrofit._formula.design import Design
from ferrofit._logistic.effects import Slope, Switch
from ferrofit._logistic.regression import LogisticRegression
from ferrofit._logistic.results import LogisticSummary
from ferrofit._validation import Floats


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FormulaSummary(LogisticSummary):
    """The result of `logit`: a `LogisticSummary` that also predicts on a frame.

    Attributes
    ----------
    formula : str
        As it was given.
    classes_ : ndarray of shape (n_classes,)
        The response's labels, sorted.
    baselines : dict
        For each factor, the level against which its others are measured.
    n_dropped : int
        The number of rows that had gaps, and were left out.
    """

    formula: str
    classes_: NDArray[Any]
    baselines: dict[str, Any]
    n_dropped: int
    _design: Design
    _model: LogisticRegression
    #: Of the columns that a prediction needs.
    _readings: dict[str, Reading]
    _offset: str | None
    #: What became of the user's rows and levels.
    _remarks: list[str]
    #: The distinct rows of the fit.
    _distinct: Cells | None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_distinct": None}

    def predict(self, data: Any) -> NDArray[Any]:
        """Predict the likeliest class of each row.

        Parameters
        ----------
        data : data frame, or list of dicts
            With the formula's predictors and any offset. Other columns are ignored.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.

        Raises
        ------
        ValueError
            If a row has a gap, or a level that the fit did not see.
        """
        X, offset = self._new_rows(data)
        return self._model.predict(X, offset=offset)

    def predict_proba(self, data: Any) -> Floats:
        """Estimate the probability of each class.

        Parameters
        ----------
        data : data frame, or list of dicts
            As in `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Rows that sum to 1, with columns in the order of `classes_`.
        """
        X, offset = self._new_rows(data)
        return self._model.predict_proba(X, offset=offset)

    def _new_rows(self, data: Any) -> tuple[Any, Floats | None]:
        frame = frame_of(data)
        cells = read(frame, self._readings)
        for name, own in cells.items():
            if len(gaps := np.flatnonzero(np.isnan(own))):
                raise ValueError(
                    f"Column {name!r} has a gap in {len(gaps):,} rows, first in row {gaps[0]}, so "
                    "they have no prediction. Fill the gaps, or leave those rows out."
                )
        X = with_a_column(self._design.transform(cells, len(frame)))
        return X, None if self._offset is None else cells[self._offset]

    def _as_the_model_sees(self, X: Any) -> Any:
        cells = read(frame_of(X), self._readings)
        is_complete = complete_rows(cells)
        return self._design.transform(take(cells, is_complete), int(is_complete.sum()))

    def _changes(self, X: Any) -> Iterable[Slope | Switch]:
        assert self._distinct is not None
        return Changes(self._design, self._distinct, X.shape[0])

    def _remarks_and_notes(self) -> list[str]:
        return self._remarks + super()._remarks_and_notes()


def with_a_column(X: Any) -> Any:
    """A model needs a column, so that of an intercept alone has it as one of ones."""
    return X if X.shape[1] else sparse.csr_array(np.ones((X.shape[0], 1)))
