"""Rows with far fewer entries than there are columns, as a table of the columns that they use."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ferrofit import _ferrofit
from ferrofit._base import Classifier, Response
from ferrofit._columns import name_column
from ferrofit._derived import State, with_state
from ferrofit._postponed import postponed, settle_all
from ferrofit._validation import Compressed, Floats, Matrix, compress

#: A model of fewer columns is copied in less time than its columns are looked up.
_LEAST_COLUMNS = 1 << 11
#: Rust scores rows in place if there are this many columns for each entry and row.
_IN_PLACE = 4


class Thin(NamedTuple):
    #: Those in use, rising.
    columns: NDArray[np.intp]
    cells: Compressed

    def padded(self, table: Floats) -> Floats:
        """A table of the columns in use, with zeros for any that `cells` has beyond them."""
        padded = np.zeros((len(table), self.cells.shape[1]))
        padded[:, : table.shape[1]] = table
        return padded

    @contextmanager
    def naming_columns(self) -> Iterator[None]:
        """Makes an error name the column of `X`."""
        try:
            yield
        except ValueError as error:
            if (position := vars(error).get("column")) is not None:
                name_column(error, self.columns.tolist())
                vars(error)["column"] = int(self.columns[position])
            raise


def thin(cells: Matrix, *, to_predict: bool = False) -> Thin | None:
    """The rows without their empty columns, if they have some entries but mostly such columns.

    Rows `to_predict` keep enough of those to be scored by the same arithmetic as before.
    """
    if not isinstance(cells, Compressed):
        return None
    (rows, width), entries = cells.shape, len(cells.data)
    least = _IN_PLACE * (entries + rows) + 1
    if width < max(2 * least, _LEAST_COLUMNS):
        return None
    _ferrofit.check_matrix(cells)
    if cells.format != "csr":
        cells = compress(cells.to_csr())
    # Rust takes no table without columns, so an empty row counts as using the first.
    columns = np.unique(cells.indices).astype(np.intp) if entries else np.zeros(1, np.intp)
    shape = rows, least if to_predict else len(columns)
    return Thin(columns, cells._replace(indices=columns.searchsorted(cells.indices), shape=shape))


def narrowed_models(
    estimators: list[Any], cells: Matrix
) -> tuple[Matrix, list[_ferrofit.Model]] | None:
    """Thin rows, and models of their columns alone, if all `estimators` are amid a stream."""
    streams = [_predicting_stream(own, vars(own)) for own in estimators]
    if None in streams or (rows := thin(cells, to_predict=True)) is None:
        return None
    if not np.isfinite(rows.cells.data).all():
        return None
    return rows.cells, [
        stream.model_of(own, rows) for stream, own in zip(streams, estimators, strict=True)
    ]


def _predicting_stream(estimator: Any, state: State) -> Any:
    stream = postponed(state, getattr(estimator, "_streamed", ""))
    return stream if stream is not None and stream.predicts else None


class StreamingClassifier(Classifier):
    """Between thin batches, its tables are a stream, which is asked for the columns that rows use.

    A stream is a `Postponement` that, if it `predicts`, has a `model_of(estimator, rows)`.
    """

    #: An attribute that the stream stands for.
    _streamed: str

    def _ask(self, X: Any, response: Response) -> NDArray[Any]:
        state = self.__dict__
        if self._streamed not in state and _predicting_stream(self, state) and sparse.issparse(X):
            model = with_state(self, state)
            if (narrowed := narrowed_models([model], model._checked(X))) is not None:
                cells, [own] = narrowed
                answer = own.respond(cells, response)
                return np.asarray(model.classes_)[answer] if response == "class" else answer
        return super()._ask(X, response)

    def __getstate__(self) -> dict[str, Any]:
        model = with_state(self, self.__dict__)
        settle_all(model.__dict__)
        return super(StreamingClassifier, model).__getstate__()
