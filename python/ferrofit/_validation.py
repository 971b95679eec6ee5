"""Turns feature matrices into what Rust reads, without copying those that it already can.

Nothing here looks for NaN or infinity. Rust finds them in the pass that it makes anyway.
"""

import re
import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import validate_data

from ferrofit import _ferrofit

Floats: TypeAlias = NDArray[np.float64]
_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


class Compressed(NamedTuple):
    """The arrays of a CSR or CSC matrix, whose indices have not been checked."""

    data: Floats
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, int]
    format: str

    def to_csr(self, container: Any = sparse.csr_array) -> Any:
        _ferrofit.check_matrix(self)
        stored = sparse.csr_array if self.format == "csr" else sparse.csc_array
        return container(stored((self.data, self.indices, self.indptr), shape=self.shape))


Matrix: TypeAlias = NDArray[np.floating[Any]] | Compressed


def as_floats(values: Any) -> Floats:
    """An aligned float64 array in C order, which is `values` itself if that is one."""
    array = np.ascontiguousarray(values, dtype=np.float64)
    return array if array.flags.aligned else array.copy()


def as_table(name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    table = as_floats(values)
    if table.shape != shape:
        raise ValueError(f"{name} has the shape {table.shape}, but this model needs {shape}.")
    return table


def as_indices(values: Any) -> NDArray[np.uintp]:
    return np.require(values, dtype=np.uintp, requirements=["C", "A"])


def check_features(estimator: Any, X: Any, *, reset: bool, accept_sparse: bool = False) -> Matrix:
    """Validate `X`, and record (if `reset`) or check the number and names of its columns."""
    state = vars(estimator)
    array, names = _plain_floats(X)
    if array is not None and reset:
        state["n_features_in_"] = array.shape[1]
        state.pop("feature_names_in_", None)
        if names is not None:
            state["feature_names_in_"] = np.array(names, dtype=object)
    elif array is None or not _has_columns(state, array.shape[1], names):
        # This costs more than a small prediction, so ordinary input never gets here.
        cells = X
        if _is_sparse_frame(X):
            if accept_sparse and all(dtype.fill_value == 0 for dtype in X.dtypes):
                cells = X.sparse.to_coo()
            else:
                X = X.sparse.to_dense()
        if accept_sparse and sparse.issparse(cells):
            compressed = compress(cells)
            if reset or cells is not X or not _has_columns(state, X.shape[1], None):
                validate_data(estimator, X, reset=reset, skip_check_array=True)
            return compressed
        try:
            array = validate_data(
                estimator, X, reset=reset, dtype=list(_FLOAT_TYPES), ensure_all_finite=False
            )
        except (TypeError, ValueError) as error:
            _name_unreadable_column(error, X)
            raise
    return readable(array)


def read_small_frame(reader: _ferrofit.Reader, X: Any) -> Matrix | None:
    """A few rows of pandas or polars, read by their values: to ask for their types takes longer."""
    kind = type(X)
    library = kind.__module__.partition(".")[0] if kind.__name__ == "DataFrame" else None
    if library not in ("pandas", "polars"):
        return None
    names = X.columns if library == "polars" else np.asarray(X.columns).tolist()
    if (rows := len(X)) > 1 and rows * len(names) > _ferrofit.MOST_CELLS:
        return None
    if library == "polars":
        return reader.read(X.rows(), names)
    # As in scikit-learn, only text counts as a name.
    return reader.read(X.to_numpy(), names if any(isinstance(n, str) for n in names) else None)


def _is_sparse_frame(X: Any) -> bool:
    # pandas offers this accessor only if every column is sparse.
    return hasattr(X, "columns") and hasattr(getattr(X, "sparse", None), "to_coo") and X.size > 0


def _name_unreadable_column(error: Exception, X: Any) -> None:
    """If a cell that is no number caused `error`, begin its message with that cell's column."""
    if not re.search(r"could not (convert|be promoted)|float\(\) argument", str(error)):
        return
    if hasattr(X, "columns"):
        columns: Any = ((name, np.asarray(X[name])) for name in X.columns)
    else:
        columns = enumerate(np.atleast_2d(np.asarray(X, dtype=object)).T)
    for label, cells in columns:
        for value in () if cells.dtype.kind in "fiub" else cells.flat:
            if cells.dtype.kind in "Mm" or not _is_number_or_gap(value):
                error.args = (
                    f"Column {label!r} holds {str(value)!r}, which is not a number. Encode or "
                    f"drop it; WeightedNB and MixedNB take text as it is. ({error})",
                )
                return


def _is_number_or_gap(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return value is None or type(value).__name__ == "NAType"
    return True


def readable(array: NDArray[Any]) -> NDArray[np.floating[Any]]:
    flags = array.flags
    if array.dtype not in _FLOAT_TYPES:
        return array.astype(np.float64, order="A")
    return array if flags.forc and flags.aligned else array.copy(order="K")


def _plain_floats(X: Any) -> tuple[NDArray[Any] | None, list[str] | None]:
    """The values and column names of an array or data frame that needs no further checks."""
    names = None
    if type(X) is not np.ndarray:
        pandas = sys.modules.get("pandas")
        if pandas is None or type(X) is not pandas.DataFrame:
            return None, None
        names = X.columns.tolist()
        is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in X.dtypes)
        if not is_plain or set(map(type, names)) != {str} or len(set(names)) < len(names):
            return None, None
        X = X.to_numpy()
    return (X, names) if X.ndim == 2 and X.size and X.dtype.kind in "fiub" else (None, None)


def _has_columns(state: dict[str, Any], count: int, names: list[str] | None) -> bool:
    known = state.get("feature_names_in_")
    same_names = names is None if known is None else names == list(known)
    return same_names and state.get("n_features_in_") == count


def compress(X: Any) -> Compressed:
    """Take a SciPy matrix apart without running SciPy code that trusts its indices."""
    if X.ndim != 2:
        raise ValueError(f"Expected 2D input, got shape {X.shape}. Reshape your data.")
    if X.dtype.kind not in "fiub":
        raise ValueError(f"Complex data not supported, but X has the type {X.dtype}.")
    if X.format == "coo":
        X = sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)  # The constructor checks.
    elif X.format == "bsr":
        X.check_format(full_check=True)
    if X.format not in ("csr", "csc"):
        X = X.tocsr()
    indices, indptr = _as_signed(X.indices), _as_signed(X.indptr)
    # SciPy allows unused room after the last entry.
    used = slice(max(int(indptr[-1]), 0) if indptr.size else 0)
    return Compressed(as_floats(X.data[used]), indices[used], indptr, X.shape, X.format)


def _as_signed(indices: NDArray[Any]) -> NDArray[Any]:
    array = np.ascontiguousarray(indices, np.int32 if indices.dtype == np.int32 else np.int64)
    return array if array.flags.aligned else array.copy()


def sparse_container(preferred: Any) -> Any:
    """The CSR type for a fitted attribute: arrays if scikit-learn is configured for them."""
    return sparse.csr_array if get_config().get("sparse_interface") == "sparray" else preferred
