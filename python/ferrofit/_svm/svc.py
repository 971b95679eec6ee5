"""The support vector classifier."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_array, check_random_state
from sklearn.utils.metaestimators import available_if

from ferrofit import _ferrofit
from ferrofit._base import Classifier, Layout, Response, Table, atomic
from ferrofit._derived import Watched
from ferrofit._input.matrix import check_features
from ferrofit._parameters import (
    BOOLEAN,
    CALLABLE,
    CLASS_WEIGHT,
    FINITE,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_OR_INFINITE,
    RANDOM_STATE,
    VERBOSE,
    Rule,
    integer,
    one_of,
)
from ferrofit._svm.planes import pair_planes
from ferrofit._targets import TrainingSet, class_weights, training_set
from ferrofit._validation import (
    Compressed,
    Floats,
    Matrix,
    as_floats,
    as_indices,
    compress,
    readable,
    sparse_container,
)
from ferrofit._warn import warn

#: Without a `max_iter`, a fit whose margins are wrong by more than this is refused.
_WORST_VIOLATION = 0.1


class _Kernel(NamedTuple):
    name: str
    gamma: float
    coef0: float
    degree: int


class _Machines(NamedTuple):
    """The two-class machine of every pair of classes, as Rust reads them."""

    kernel: _Kernel
    support: NDArray[np.uintp]
    counts: NDArray[np.uintp]
    coefficients: Floats
    intercepts: Floats
    planes: Compressed | None
    sigmoids: Floats
    calibration: str


class _Settings(NamedTuple):
    c: float
    class_weights: list[float]
    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int | None
    calibration: str
    seed: int


def _offers_probabilities(model: "SVC") -> bool:
    if model._requested_calibration() == "none":
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def _check_precomputed(X: Any, columns: int | None) -> None:
    if sparse.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported; pass X.toarray().")
    shape = np.asarray(X).shape
    if shape[1:] != (shape[:1] if columns is None else (columns,)):
        # This shape will be refused, but scikit-learn reports a NaN first.
        check_array(X, input_name="X")


class SVC(Classifier):
    """The C-support vector classifier: scikit-learn's model, on every core.

    The model keeps its support vectors, which are rows of the training data.

    Parameters
    ----------
    C : float, default=1.0
        The cost of violating the margin. Larger values regularise less.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable takes two sets of rows, and returns the matrix of their kernel values.
    degree : int, default=3
        The degree of the "poly" kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's coefficient: ``1 / (n_features * X.var())``, ``1 / n_features``, or a number.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    shrinking : bool, default=True
        Whether to set aside variables that have settled. It changes only the speed.
    probability : bool or "consistent", default=False
        True fits Platt scaling on five stratified folds. With "consistent", the most probable
        class is always the one that `predict` returns. Neither changes `predict`.
    tol : float, default=1e-3
        The largest violation of the optimality conditions to accept.
    cache_size : float, default=200
        Mebibytes for kernel values, over all threads.
    class_weight : dict or "balanced", default=None
        A factor on `C` for each class.
    verbose : bool, default=False
        Whether to print progress.
    max_iter : int, default=-1
        The most steps for a pair of classes. -1 is ten million, or 100 a row if that is more.
        A step moves two rows, or with the linear kernel may move the whole plane. With -1, a fit
        that ends far from its optimum raises an error; otherwise an unfinished fit warns.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class, or for each pair.
    break_ties : bool, default=False
        Whether confidence settles a tied vote, which otherwise goes to the first class.
    random_state : int or RandomState, default=None
        Seeds the folds behind `probability`.

    Attributes
    ----------
    classes_, class_weight_, n_support_ : ndarray of shape (n_classes,)
        The labels, their factors on `C`, and their numbers of support vectors.
    support_, support_vectors_ : ndarray
        The positions of the support vectors in `X`, class after class, and their rows.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support)
        Their coefficients, in scikit-learn's layout. Sparse if `X` was.
    intercept_, n_iter_, probA_, probB_ : ndarray of shape (n_pairs,)
        Each pair's intercept, steps taken, and sigmoid (empty without `probability`).
    coef_ : ndarray of shape (n_pairs, n_features)
        Each pair's plane, for the linear kernel only.
    fit_status_ : int
        0 if the fit converged, and otherwise 1.
    shape_fit_ : tuple
        The shape of the training `X`.

    Examples
    --------
    >>> from ferrofit import SVC
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "differ", "differ"]
    >>> SVC(C=10).fit(X, y).predict([[0.9, 0.1], [0.9, 0.9]]).tolist()
    ['differ', 'same']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "C": POSITIVE_OR_INFINITE,
        "kernel": one_of("rbf", "linear", "poly", "sigmoid", "precomputed") | CALLABLE,
        "degree": integer(0, 2**31 - 1),
        "gamma": one_of("scale", "auto") | NON_NEGATIVE,
        "coef0": FINITE,
        "shrinking": BOOLEAN,
        "probability": BOOLEAN | one_of("consistent", "deprecated"),
        "tol": POSITIVE,
        "cache_size": POSITIVE,
        "class_weight": CLASS_WEIGHT,
        "verbose": VERBOSE,
        "max_iter": integer(-1),
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": BOOLEAN,
        "random_state": RANDOM_STATE,
    }
    _sources = (
        *Classifier._sources,
        *("_kernel", "_gamma", "_coef0", "_degree", "_calibration", "_planes"),
        *("decision_function_shape", "break_ties"),
    )
    support_ = Watched()
    support_vectors_ = Watched()
    n_support_ = Watched()
    dual_coef_ = Watched()
    intercept_ = Watched()
    probA_ = Watched()
    probB_ = Watched()

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, or for "precomputed" their square kernel matrix.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on `C` for each row. Zero leaves the row out.

        Returns
        -------
        self
        """
        self._kernel = "precomputed" if callable(self.kernel) else str(self.kernel)
        self._training_rows = X if callable(self.kernel) else None
        cells = self._cells(X, reset=True)
        if self._kernel == "precomputed" and cells.shape[0] != cells.shape[1]:
            raise ValueError(
                "Precomputed matrix must be a square matrix. "
                f"Input is a {cells.shape[0]}x{cells.shape[1]} matrix."
            )
        data, self.classes_ = training_set(cells, y, sample_weight)
        if data.n_classes < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        counted = data._replace(weights=None if data.weights is None else np.sign(data.weights))
        self.class_weight_ = class_weights(self.class_weight, self.classes_, counted.class_totals())
        self._gamma, self._coef0 = self._resolve_gamma(data), float(self.coef0)
        self._degree, self._calibration = int(self.degree), self._requested_calibration()

        fitted = _ferrofit.svc_fit(data, self._kernel_spec(), self._settings(), bool(self.verbose))
        steps, violation = fitted["steps"], fitted["violation"]
        like_input = sparse.csr_matrix if sparse.isspmatrix(X) else sparse.csr_array
        self._adopt(cells, sparse_container(like_input), fitted)
        self.n_iter_ = np.minimum(steps, 2**31 - 1).astype(np.int32)
        self.fit_status_ = 0 if violation < self.tol else 1
        self.shape_fit_ = tuple(
            getattr(X, "shape", cells.shape[: 1 if callable(self.kernel) else 2])
        )
        if self.fit_status_:
            self._report_unfinished(violation, int(steps.max()))
        return self

    def _report_unfinished(self, violation: float, steps: int) -> None:
        outcome = f"After {steps} steps, the optimality conditions fail by {violation:.2g}"
        if self.max_iter == -1 and violation > _WORST_VIOLATION:
            raise ValueError(
                f"{outcome}, so the model would be wrong. Scale the columns, for example with "
                "StandardScaler, replace any far cell such as a code for 'unknown', or lower C. "
                "To accept an unfinished fit, or to allow more steps, set max_iter."
            )
        warn(
            f"Solver terminated early (max_iter={self.max_iter}).  Consider pre-processing "
            "your data with StandardScaler or MinMaxScaler: poor scaling or a large C is the "
            f"usual cause. {outcome}.",
            ConvergenceWarning,
        )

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

    def _resolve_gamma(self, data: TrainingSet) -> float:
        if self._kernel in ("precomputed", "linear"):
            return 0.0
        if self.gamma == "scale":
            return _ferrofit.scaled_gamma(data)
        return 1.0 / data.X.shape[1] if self.gamma == "auto" else float(self.gamma)

    def _requested_calibration(self) -> str:
        if isinstance(self.probability, str):
            return "consistent" if self.probability == "consistent" else "none"
        return "platt" if self.probability else "none"

    def _kernel_spec(self) -> _Kernel:
        return _Kernel(self._kernel, self._gamma, self._coef0, self._degree)

    def _settings(self) -> _Settings:
        shuffles = self._calibration != "none"
        return _Settings(
            c=self.C,
            class_weights=self.class_weight_.tolist(),
            tol=self.tol,
            shrinking=bool(self.shrinking),
            cache_size=self.cache_size,
            max_iter=None if self.max_iter == -1 else self.max_iter,
            calibration=self._calibration,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)) if shuffles else 0,
        )

    def _adopt(self, cells: Matrix, container: Any, fitted: dict[str, Any]) -> None:
        support, counts, sigmoids = fitted["support"], fitted["counts"], fitted["sigmoids"]
        self.intercept_ = fitted["intercepts"]
        self.support_, self.n_support_ = support.astype(np.int32), counts.astype(np.int32)
        self.dual_coef_ = fitted["coefficients"].reshape(len(counts) - 1, len(support))
        self.probA_, self.probB_ = sigmoids[0::2].copy(), sigmoids[1::2].copy()
        self.__dict__.pop("_planes", None)
        if fitted["planes"] is not None:
            shape = (len(self.intercept_), cells.shape[1])
            self._planes = sparse.csr_array(fitted["planes"], shape=shape)
        if self._kernel == "precomputed":
            self.support_vectors_ = np.empty((0, 0))
        elif isinstance(cells, Compressed):
            self.support_vectors_ = cells.to_csr(container)[self.support_]
            self.dual_coef_ = container(self.dual_coef_)
        else:
            self.support_vectors_ = as_floats(cells[self.support_])

    def _kept_planes(self) -> Compressed | None:
        """The linear kernel's planes, which a fit keeps only if `dual_coef_` has too few digits."""
        return compress(self._planes) if "_planes" in vars(self) else None

    def _dense_dual_coef(self) -> Floats:
        table = self.dual_coef_
        table = as_floats(compress(table).to_csr().toarray() if sparse.issparse(table) else table)
        if table.shape != (shape := (len(self.classes_) - 1, len(self.support_))):
            raise ValueError(f"dual_coef_ has the shape {table.shape}, but it must have {shape}.")
        return table

    def _ask(self, X: Any, response: Response) -> NDArray[Any]:
        self._check_fitted()
        if self.break_ties and self.decision_function_shape == "ovo" and response != "scores":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if response in ("proba", "log_proba") and self._calibration == "none":
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return super()._ask(X, response)

    def _checked(self, X: Any) -> Matrix:
        return self._cells(X, reset=False)

    def _reader(self) -> _ferrofit.Reader:
        # A callable kernel must be handed X as it came, and a reader of no columns reads nothing.
        return super()._reader() if self._training_rows is None else _ferrofit.Reader(0, None)

    def _model(self) -> _ferrofit.Model:
        classes = len(self.classes_)
        vectors: Matrix | None = None
        if self._kernel != "precomputed" and len(self.support_):
            stored = self.support_vectors_
            vectors = (
                compress(stored) if sparse.issparse(stored) else np.atleast_2d(as_floats(stored))
            )
        machines = _Machines(
            kernel=self._kernel_spec(),
            support=as_indices(self.support_),
            counts=as_indices(self.n_support_),
            coefficients=self._dense_dual_coef(),
            intercepts=self._table("intercept_", (classes * (classes - 1) // 2,)),
            planes=self._kept_planes(),
            sigmoids=as_floats(np.array([self.probA_, self.probB_]).T),
            calibration=self._calibration,
        )
        return _ferrofit.svc_model(
            machines,
            vectors,
            columns=self.n_features_in_ if self._training_rows is None else self.shape_fit_[0],
            per_class=self.decision_function_shape == "ovr",
            break_ties=bool(self.break_ties),
        )

    def decision_function(self, X: Any) -> Floats:
        """Compute how far each row lies on either side of the boundaries.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score, or for "precomputed" their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, positive for ``classes_[1]``. With more, see
            `decision_function_shape`; a pair's value is positive for its first class.
        """
        scores = self._ask(X, "scores")
        return scores.ravel() if scores.shape[1] == 1 else scores

    @available_if(_offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Estimate the probability of each class. This needs `probability`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Rows that sum to 1, with columns in the order of `classes_`.
        """
        return self._ask(X, "proba")

    @available_if(_offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        """Estimate the log probability of each class. This needs `probability`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        return self._ask(X, "log_proba")

    @property
    def coef_(self) -> Any:
        """Each pair's plane, for the linear kernel. It is derived, and so read-only."""
        self._check_fitted()
        if self._kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        vectors = self.support_vectors_
        if (kept := self._kept_planes()) is None:
            planes = pair_planes(self._dense_dual_coef(), self.n_support_, vectors)
        elif sparse.issparse(vectors):
            planes = kept.to_csr(type(vectors)).copy()
        else:
            planes = kept.to_csr().toarray()
        (planes.data if sparse.issparse(planes) else planes).flags.writeable = False
        return planes

    def _layout(self) -> Layout:
        classes, support = len(self.classes_), np.size(self.support_)
        pairs = classes * (classes - 1) // 2
        sigmoids = Table((0 if self._calibration == "none" else pairs,))
        vectors = (0, 0) if self._kernel == "precomputed" else (support, self.n_features_in_)
        planes = {"_planes": Table((pairs, vectors[1]))} if "_planes" in vars(self) else {}
        return {
            **planes,
            "support_": Table((support,), "i"),
            "support_vectors_": Table(vectors),
            "n_support_": Table((classes,), "i"),
            "dual_coef_": Table((classes - 1, support)),
            "intercept_": Table((pairs,)),
            "probA_": sigmoids,
            "probB_": sigmoids,
            "class_weight_": Table((classes,)),
            "n_iter_": Table((pairs,), "i"),
            "fit_status_": int,
            "shape_fit_": tuple,
            "_kernel": str,
            "_gamma": float,
            "_coef0": float,
            "_degree": int,
            "_calibration": str,
            "_training_rows": type(None),
        }
