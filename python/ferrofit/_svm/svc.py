"""The C-support vector classifier."""

from typing import Any, ClassVar, Self

from ferrofit._base import atomic
from ferrofit._parameters import POSITIVE_OR_INFINITE, Rule
from ferrofit._svm.classifier import CLASSIFIER_RULES, KernelClassifier
from ferrofit._svm.machine import GAMMA


class SVC(KernelClassifier):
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
        A step moves two rows, or all the free ones, or a linear kernel's plane. With -1, a fit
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
        "gamma": GAMMA,
        **CLASSIFIER_RULES,
    }
    _easing = "lower C"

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
        data = self._training_set(X, y, sample_weight)
        self._fit_pairs(X, data, self.gamma, self._settings()._replace(c=self.C))
        return self
