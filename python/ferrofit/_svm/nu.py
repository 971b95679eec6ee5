"""The nu-support vector classifier."""

from typing import Any, ClassVar, Self

from ferrofit._base import atomic
from ferrofit._parameters import Rule
from ferrofit._svm.classifier import CLASSIFIER_RULES, KernelClassifier
from ferrofit._svm.machine import GAMMA, NU
from ferrofit._targets import TrainingSet, class_weights
from ferrofit._validation import Floats


class NuSVC(KernelClassifier):
    """`SVC` with a share of the rows, `nu`, in place of the cost `C`.

    The model keeps its support vectors, which are rows of the training data.

    Parameters
    ----------
    nu : float, default=0.5
        In each pair of classes, at most this share of the rows violates the margin, and at least
        this share are support vectors. It cannot exceed twice the smaller class's share. If it is
        too small for the classes' overlap there is no margin, and the fit raises an error.
    class_weight : dict or "balanced", default=None
        A factor on the weight of each class's rows. With "balanced", no `nu` is too large.
    kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size, verbose, max_iter
        As in `SVC`.
    decision_function_shape, break_ties, random_state
        As in `SVC`.

    Attributes
    ----------
    classes_, class_weight_, n_support_, support_, support_vectors_, dual_coef_, intercept_
        As in `SVC`.
    n_iter_, probA_, probB_, coef_, fit_status_, shape_fit_
        As in `SVC`.

    Examples
    --------
    >>> from ferrofit import NuSVC
    >>> X, y = [[0], [1], [2], [3], [6], [7], [8], [9]], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> NuSVC(nu=0.5, kernel="linear").fit(X, y).support_.tolist()
    [2, 3, 4, 5]
    """

    _rules: ClassVar[dict[str, Rule]] = {"nu": NU, "gamma": GAMMA, **CLASSIFIER_RULES}
    _easing = "raise nu"

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        self.nu = nu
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

    def _class_weights(self, data: TrainingSet, rows: Any) -> Floats:
        """Here "balanced" adds up the rows' weights, which decide the feasible `nu`."""
        return class_weights(self.class_weight, self.classes_, data.class_totals())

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
            How many times each row counts. Zero leaves the row out.

        Returns
        -------
        self
        """
        data = self._training_set(X, y, sample_weight)
        self._fit_pairs(X, data, self.gamma, self._settings()._replace(nu=self.nu))
        return self
