"""A table as one matrix of numbers, without copying one that Rust can already read.

Nothing here looks for NaN. Rust finds it in the pass that it makes anyway.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import validate_data

from ferrofit import _ferrofit
from ferrofit._input.column import is_number_type
from ferrofit._input.keyed import check_integer_keys
from ferrofit._input.tables import as_array_or_frame, as_frame, read_columns
from ferrofit._validation import FLOAT_TYPES, Checked, Matrix, compress, readable

_CELLS_AT_ONCE = 1 << 15


def check_features(estimator: Any, X: Any, *, reset: bool, accept_sparse: bool = False) -> Matrix:
    """Validate `X`, and record (if `reset`) or check the number and names of its columns."""
    state = vars(estimator)
    if type(X) is Checked:
        X.record_columns(state)
        return X.cells
    array, names = _plain_floats(X)
    if array is not None and reset:
        state["n_features_in_"] = array.shape[1]
        state.pop("feature_names_in_", None)
        if names is not None:
            state["feature_names_in_"] = np.array(names, dtype=object)
    elif array is None or not _has_columns(state, array.shape[1], names):
        # This costs more than a small prediction, so ordinary input never gets here.
        if reset and hasattr(X, "columns"):
            check_integer_keys(estimator, list(X.columns))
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
        array = _dense(estimator, X, reset=reset)
    return readable(array)


def _dense(estimator: Any, X: Any, *, reset: bool) -> NDArray[Any]:
    X = as_array_or_frame(X) if (cells := _listed_numbers(X)) is None else cells
    if not _holds_only_numbers(X):
        columns = read_columns(estimator, X, reset=reset)
        return np.array([column.numbers(is_strict=True) for column in columns]).T
    types = list(FLOAT_TYPES)
    return np.asarray(
        validate_data(estimator, X, reset=reset, dtype=types, ensure_all_finite=False)
    )


def _listed_numbers(X: Any) -> NDArray[Any] | None:
    """Lists of Python's own numbers, which Rust reads several times as fast as NumPy's objects."""
    if type(X) is not list or not X or type(X[0]) not in (list, tuple) or not X[0]:
        return None
    reader, cells = _ferrofit.Reader(len(X[0]), None), np.empty((len(X), len(X[0])))
    step = max(_CELLS_AT_ONCE // len(X[0]), 1)
    for start in range(0, len(X), step):
        if (part := reader.read(X[start : start + step])) is None:
            return None
        cells[start : start + step] = part
    return cells


def _holds_only_numbers(X: Any) -> bool:
    """Such a table converts whole, which is much quicker than by columns if it is wide."""
    if isinstance(X, list | tuple):
        return False
    if isinstance(X, np.ndarray) and X.dtype == object:
        return all(map(is_number_type, set(map(type, X.flat))))
    if hasattr(X, "iloc") and X.ndim == 2:
        return all(dtype.kind in "fiubc" for dtype in set(X.dtypes))
    if (frame := as_frame(X)) is not None:
        return all(dtype.is_float() or dtype.is_integer() for dtype in frame.schema.values())
    return getattr(getattr(X, "dtype", None), "kind", "f") in "fiubc"


def stored_precision(X: Any) -> np.dtype[Any]:
    """The float type that NumPy would give all of `X`'s cells together."""
    if not hasattr(X, "dtype"):
        is_list = isinstance(X, list | tuple)
        X = np.asarray(X[:1] if is_list else X.head(1) if hasattr(X, "head") else X)
    return X.dtype if getattr(X.dtype, "kind", None) == "f" else np.dtype(np.float64)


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
