"""The one-class support vector machine."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import OutlierMixin
from sklearn.exceptions import ConvergenceWarning

from ferrofit import _ferrofit
from ferrofit._base import Layout, Table, atomic
from ferrofit._derived import State
from ferrofit._parameters import Rule
from ferrofit._svm.machine import GAMMA, MACHINE_RULES, NU, KernelMachine, Machines
from ferrofit._targets import TrainingSet, check_weights
from ferrofit._validation import Floats, as_indices, compress
from ferrofit._warn import warn


class OneClassSVM(OutlierMixin, KernelMachine):
    """Learns a boundary round unlabelled rows, and tells new rows inside it from those outside.

    The model keeps its support vectors, which are rows of the training data.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows lies outside, and at least this share are support
        vectors.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As in `SVC`.

    Attributes
    ----------
    support_, support_vectors_ : ndarray
        The positions of the support vectors in `X`, and their rows.
    dual_coef_ : ndarray of shape (1, n_support)
        Their coefficients, each of which is at most its row's weight. Sparse if `X` was.
    intercept_, offset_, n_support_ : ndarray of shape (1,)
        The constant in `decision_function`, its negative, and the number of support vectors.
    coef_ : ndarray of shape (1, n_features)
        The plane, for the linear kernel only.
    n_iter_ : int
        The steps taken.
    fit_status_, shape_fit_
        As in `SVC`.

    Examples
    --------
    >>> from ferrofit import OneClassSVM
    >>> model = OneClassSVM(nu=0.2, gamma=0.1).fit([[0], [1], [2], [3], [4]])
    >>> model.predict([[2.5], [9]]).tolist()
    [1, -1]
    """

    _rules: ClassVar[dict[str, Rule]] = {"nu": NU, "gamma": GAMMA, **MACHINE_RULES}
    _mark_of_fit = "offset_"
    _easing = "raise nu"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, or for "precomputed" their square kernel matrix.
        y : ignored
            Accepted for the sake of pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts. Zero leaves the row out.

        Returns
        -------
        self
        """
        cells = self._training_cells(X)
        rows = cells.shape[0]
        data = TrainingSet(cells, np.zeros(rows, np.uint32), 1, check_weights(sample_weight, rows))
        self._solve(X, data, self.gamma, self._settings()._replace(nu=self.nu))
        self.n_iter_, self.offset_ = int(self.n_iter_[0]), -self.intercept_
        return self

    def _report_unfinished(self, violation: float, steps: int) -> None:
        if math.isfinite(violation) or steps == self.max_iter:
            return super()._report_unfinished(violation, steps)
        # This is the true optimum, but it says nothing about any row.
        return warn(
            "Under this kernel the rows surround the origin, so no boundary parts them from it: "
            "every decision value is zero but for rounding, and the predictions mean nothing. Use "
            "kernel='rbf', or do not centre the columns.",
            ConvergenceWarning,
        )

    def _linear_planes(self) -> Any:
        duals, vectors = self._dense_dual_coef(1), self.support_vectors_
        if sparse.issparse(vectors):
            return type(vectors)(duals) @ compress(vectors).to_csr(type(vectors))
        return duals @ vectors

    def _model(self) -> _ferrofit.Model:
        is_linear = self._kernel == "linear"
        machines = Machines(
            kernel=self._kernel_spec(),
            support=as_indices(self.support_),
            # The other side of the boundary is the origin, which has no support vectors.
            counts=as_indices(np.pad(self.n_support_, (0, 1))),
            coefficients=self._dense_dual_coef(1),
            intercepts=self._table("intercept_", (1,)),
            planes=compress(sparse.csr_array(self._linear_planes())) if is_linear else None,
            sigmoids=np.empty(0),
            calibration="none",
        )
        return self._model_of(machines)

    def _decisions(self, state: State, X: Any) -> Floats:
        return self._respond(state, X, "scores").ravel()

    def decision_function(self, X: Any) -> Floats:
        """Compute how far each row lies inside the boundary.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score, or for "precomputed" their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive inside, and negative outside.
        """
        return self._decisions(self.__dict__, X)

    def score_samples(self, X: Any) -> Floats:
        """Compute how usual each row is.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            As in `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The decision values plus `offset_`.
        """
        state = self.__dict__
        return np.asarray(self._decisions(state, X) + state["offset_"])

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Tell the rows inside the boundary from those outside.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            As in `decision_function`.

        Returns
        -------
        ndarray of shape (n_samples,)
            1 inside, and -1 for an outlier.
        """
        return np.where(self.decision_function(X) > 0, 1, -1).astype(np.intp, copy=False)

    def _layout(self) -> Layout:
        return {**self._machine_layout(1), "offset_": Table((1,)), "n_iter_": int}
