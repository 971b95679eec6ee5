"""What the kernel machines share: their kernel, their support vectors, and the solver's verdict."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from ferrofit import _ferrofit
from ferrofit._base import Layout, Predictor, Table
from ferrofit._derived import Watched
from ferrofit._input.matrix import check_features
from ferrofit._parameters import (
    BOOLEAN,
    CALLABLE,
    FINITE,
    NON_NEGATIVE,
    POSITIVE,
    VERBOSE,
    Rule,
    integer,
    one_of,
)
from ferrofit._targets import TrainingSet
from ferrofit._validation import (
    Compressed,
    Floats,
    Matrix,
    as_floats,
    compress,
    readable,
    sparse_container,
)
from ferrofit._warn import warn

#: Without a `max_iter`, a fit whose margins are wrong by more than this is refused.
_WORST_VIOLATION = 0.1
GAMMA = one_of("scale", "auto") | NON_NEGATIVE
NU = Rule("a float in the range (0, 1]", lambda value: POSITIVE.accepts(value) and value <= 1)
MACHINE_RULES = {
    "kernel": one_of("rbf", "linear", "poly", "sigmoid", "precomputed") | CALLABLE,
    "degree": integer(0, 2**31 - 1),
    "coef0": FINITE,
    "shrinking": BOOLEAN,
    "tol": POSITIVE,
    "cache_size": POSITIVE,
    "verbose": VERBOSE,
    "max_iter": integer(-1),
}


class _Kernel(NamedTuple):
    name: str
    gamma: float
    coef0: float
    degree: int


class Machines(NamedTuple):
    """The two-class machine of every pair of classes, as Rust reads them."""

    kernel: _Kernel
    support: NDArray[np.uintp]
    counts: NDArray[np.uintp]
    coefficients: Floats
    intercepts: Floats
    planes: Compressed | None
    sigmoids: Floats
    calibration: str


class Settings(NamedTuple):
    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int | None
    class_weights: list[float]
    c: float = 1.0
    nu: float | None = None
    calibration: str = "none"
    seed: int = 0


def _check_precomputed(X: Any, columns: int | None) -> None:
    if sparse.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported; pass X.toarray().")
    shape = np.asarray(X).shape
    if shape[1:] != (shape[:1] if columns is None else (columns,)):
        # This shape will be refused, but scikit-learn reports a NaN first.
        check_array(X, input_name="X")


class KernelMachine(Predictor):
    _sources: ClassVar[tuple[str, ...]] = (
        *Predictor._sources,
        *("_kernel", "_gamma", "_coef0", "_degree"),
    )
    #: How to make the problem easier, besides mending the columns.
    _easing: ClassVar[str]
    kernel: Any
    degree: int
    coef0: float
    shrinking: bool
    tol: float
    cache_size: float
    verbose: bool | int
    max_iter: int
    support_ = Watched()
    support_vectors_ = Watched()
    n_support_ = Watched()
    dual_coef_ = Watched()
    intercept_ = Watched()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _training_cells(self, X: Any) -> Matrix:
        """Begin a fit: fix the kernel, except for its `gamma`, and read `X`."""
        self._kernel = "precomputed" if callable(self.kernel) else str(self.kernel)
        self._training_rows = X if callable(self.kernel) else None
        self._gamma, self._coef0, self._degree = 0.0, float(self.coef0), int(self.degree)
        cells = self._cells(X, reset=True)
        if self._kernel == "precomputed" and cells.shape[0] != cells.shape[1]:
            raise ValueError(
                "Precomputed matrix must be a square matrix. "
                f"Input is a {cells.shape[0]}x{cells.shape[1]} matrix."
            )
        return cells

    def _cells(self, X: Any, *, reset: bool) -> Matrix:
        """What Rust reads: the rows, or their kernel values against the training rows."""
        if self._training_rows is None:
            if self._kernel == "precomputed":
                _check_precomputed(X, None if reset else self.n_features_in_)
            return check_features(self, X, reset=reset, accept_sparse=True)
        if reset:
            self.__dict__.pop("feature_names_in_", None)
            self.__dict__.pop("n_features_in_", None)
        values = self.kernel(X, self._training_rows)
        values = np.asarray(values.toarray() if sparse.issparse(values) else values)
        if values.ndim != 2 or not (reset or values.shape[1] == self.shape_fit_[0]):
            raise ValueError(
                f"The kernel returned the shape {values.shape}, but it must return a row for each "
                "row of its first argument, and a column for each row of its second."
            )
        return readable(values)

    def _has_gamma(self) -> bool:
        return self._kernel not in ("precomputed", "linear")

    def _resolve_gamma(self, gamma: float | str, data: TrainingSet) -> float:
        if not self._has_gamma():
            return 0.0
        if gamma == "scale":
            return _ferrofit.scaled_gamma(data)
        return 1.0 / data.X.shape[1] if gamma == "auto" else float(gamma)

    def _kernel_spec(self) -> _Kernel:
        return _Kernel(self._kernel, self._gamma, self._coef0, self._degree)

    def _settings(self) -> Settings:
        max_iter = None if self.max_iter == -1 else self.max_iter
        return Settings(self.tol, bool(self.shrinking), self.cache_size, max_iter, [])

    def _solve(
        self, X: Any, data: TrainingSet, gamma: float | str, settings: Settings
    ) -> dict[str, Any]:
        """Fit, and set the attributes that every machine has. Returns all that Rust gave."""
        self._gamma = self._resolve_gamma(gamma, data)
        fitted = _ferrofit.svc_fit(data, self._kernel_spec(), settings, bool(self.verbose))
        support, counts, cells = fitted["support"], fitted["counts"], data.X
        self.intercept_ = fitted["intercepts"]
        self.support_ = support.astype(np.int32)
        self.n_support_ = counts[: data.n_classes].astype(np.int32)
        self.dual_coef_ = fitted["coefficients"].reshape(len(counts) - 1, len(support))
        if self._kernel == "precomputed":
            self.support_vectors_ = np.empty((0, 0))
        elif isinstance(cells, Compressed):
            like_input = sparse.csr_matrix if sparse.isspmatrix(X) else sparse.csr_array
            container = sparse_container(like_input)
            self.support_vectors_ = cells.to_csr(container)[self.support_]
            self.dual_coef_ = container(self.dual_coef_)
        else:
            self.support_vectors_ = as_floats(cells[self.support_])
        self.n_iter_: Any = np.minimum(fitted["steps"], 2**31 - 1).astype(np.int32)
        self.fit_status_ = 0 if fitted["violation"] < self.tol else 1
        self.shape_fit_ = tuple(
            getattr(X, "shape", cells.shape[: 1 if callable(self.kernel) else 2])
        )
        if self.fit_status_:
            self._report_unfinished(fitted["violation"], int(fitted["steps"].max()))
        return fitted

    def _is_refused(self, violation: float) -> bool:
        return self.max_iter == -1 and violation > _WORST_VIOLATION

    def _report_unfinished(self, violation: float, steps: int) -> None:
        outcome = f"After {steps} steps, " + (
            f"the optimality conditions fail by {violation:.2g}"
            if math.isfinite(violation)
            else "the classes have no margin between them"
        )
        if self._is_refused(violation):
            raise ValueError(
                f"{outcome}, so the model would be wrong. Scale the columns, for example with "
                "StandardScaler, replace any far cell such as a code for 'unknown', or "
                f"{self._easing}. To accept an unfinished fit, or to allow more steps, set "
                "max_iter."
            )
        warn(
            f"Solver terminated early (max_iter={self.max_iter}).  Consider pre-processing "
            f"your data with StandardScaler or MinMaxScaler, or {self._easing}. {outcome}.",
            ConvergenceWarning,
        )

    def _dense_dual_coef(self, rows: int) -> Floats:
        table = self.dual_coef_
        table = as_floats(compress(table).to_csr().toarray() if sparse.issparse(table) else table)
        if table.shape != (shape := (rows, len(self.support_))):
            raise ValueError(f"dual_coef_ has the shape {table.shape}, but it must have {shape}.")
        return table

    def _checked(self, X: Any) -> Matrix:
        return self._cells(X, reset=False)

    def _reader(self) -> _ferrofit.Reader:
        # A callable kernel must be handed X as it came, and a reader of no columns reads nothing.
        return super()._reader() if self._training_rows is None else _ferrofit.Reader(0, None)

    def _model_of(
        self, machines: Machines, *, per_class: bool = False, break_ties: bool = False
    ) -> _ferrofit.Model:
        vectors: Matrix | None = None
        if self._kernel != "precomputed" and len(self.support_):
            stored = self.support_vectors_
            vectors = (
                compress(stored) if sparse.issparse(stored) else np.atleast_2d(as_floats(stored))
            )
        columns = self.n_features_in_ if self._training_rows is None else self.shape_fit_[0]
        return _ferrofit.svc_model(machines, vectors, columns, per_class, break_ties)

    def _linear_planes(self) -> Any:
        raise NotImplementedError

    @property
    def coef_(self) -> Any:
        """The planes, for the linear kernel. It is derived, and so read-only."""
        self._check_fitted()
        if self._kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        planes = self._linear_planes()
        (planes.data if sparse.issparse(planes) else planes).flags.writeable = False
        return planes

    def _machine_layout(self, classes: int) -> Layout:
        support, sides = np.size(self.support_), max(classes, 2)
        vectors = (0, 0) if self._kernel == "precomputed" else (support, self.n_features_in_)
        return {
            "support_": Table((support,), "i"),
            "support_vectors_": Table(vectors),
            "n_support_": Table((classes,), "i"),
            "dual_coef_": Table((sides - 1, support)),
            "intercept_": Table((math.comb(sides, 2),)),
            "fit_status_": int,
            "shape_fit_": tuple,
            "_kernel": str,
            "_gamma": float,
            "_coef0": float,
            "_degree": int,
            "_training_rows": type(None),
        }
