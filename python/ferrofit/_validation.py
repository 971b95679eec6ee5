"""Arrays and sparse matrices as Rust reads them, uncopied where it already can."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from ferrofit import _ferrofit

Floats: TypeAlias = NDArray[np.float64]
FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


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


class Checked(NamedTuple):
    """An `X` that has been checked once for many fits, which then read it as it is."""

    cells: Matrix
    names: NDArray[Any] | None
    #: Any narrower type has been allowed for.
    dtype: np.dtype[Any] = np.dtype(np.float64)

    def record_columns(self, state: dict[str, Any]) -> None:
        state["n_features_in_"] = self.cells.shape[1]
        state.pop("feature_names_in_", None)
        if self.names is not None:
            state["feature_names_in_"] = self.names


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


def unmasked(values: Any) -> Any:
    """A masked array as a plain one with gaps. Anything else is returned as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    cells, kind = np.ma.getdata(values), values.dtype.kind
    if not np.ma.is_masked(values):
        return cells
    if kind in "Mm":
        return np.where(values.mask, np.array("NaT", cells.dtype), cells)
    if kind == "f" or (kind in "iu" and not np.any(np.abs(values.filled(0)) >= 2**53)):
        return np.where(values.mask, np.nan, cells)
    return np.where(values.mask, np.array(None), cells.astype(object))


def readable(array: NDArray[Any]) -> NDArray[np.floating[Any]]:
    flags = array.flags
    if array.dtype not in FLOAT_TYPES:
        return array.astype(np.float64, order="A")
    return array if flags.forc and flags.aligned else array.copy(order="K")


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
