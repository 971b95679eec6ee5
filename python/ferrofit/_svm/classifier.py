"""What the kernel classifiers share: a machine for each pair of classes, and their votes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from ferrofit import _ferrofit
from ferrofit._base import Classifier, Layout, Response, Table
from ferrofit._derived import Watched
from ferrofit._parameters import BOOLEAN, CLASS_WEIGHT, RANDOM_STATE, one_of
from ferrofit._svm.machine import MACHINE_RULES, KernelMachine, Machines, Settings
from ferrofit._svm.planes import pair_planes
from ferrofit._targets import TrainingSet, class_weights, training_set
from ferrofit._validation import Compressed, Floats, as_floats, as_indices, compress

CLASSIFIER_RULES = {
    **MACHINE_RULES,
    "probability": BOOLEAN | one_of("consistent", "deprecated"),
    "class_weight": CLASS_WEIGHT,
    "decision_function_shape": one_of("ovr", "ovo"),
    "break_ties": BOOLEAN,
    "random_state": RANDOM_STATE,
}


def _offers_probabilities(model: "KernelClassifier") -> bool:
    if model._requested_calibration() == "none":
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(KernelMachine, Classifier):
    _sources = (
        *KernelMachine._sources,
        *("classes_", "_calibration", "_planes", "decision_function_shape", "break_ties"),
    )
    probability: bool | str
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    random_state: Any
    probA_ = Watched()
    probB_ = Watched()

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        data, self.classes_ = training_set(self._training_cells(X), y, sample_weight)
        if data.n_classes < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        self.class_weight_ = self._class_weights(data, slice(None))
        return data

    def _class_weights(self, data: TrainingSet, rows: Any) -> Floats:
        """As in scikit-learn, "balanced" counts the `rows`, and does not add up their weights."""
        counted = None if data.weights is None else np.sign(data.weights[rows])
        counts = as_floats(np.bincount(data.codes[rows], counted, data.n_classes))
        return class_weights(self.class_weight, self.classes_, counts)

    def _requested_calibration(self) -> str:
        if isinstance(self.probability, str):
            return "consistent" if self.probability == "consistent" else "none"
        return "platt" if self.probability else "none"

    def _fit_pairs(self, X: Any, data: TrainingSet, gamma: float | str, settings: Settings) -> None:
        self._calibration = self._requested_calibration()
        settings = settings._replace(class_weights=self.class_weight_.tolist())
        if self._calibration != "none":
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            settings = settings._replace(calibration=self._calibration, seed=seed)
        fitted = self._solve(X, data, gamma, settings)
        self.probA_, self.probB_ = fitted["sigmoids"][0::2].copy(), fitted["sigmoids"][1::2].copy()
        self.__dict__.pop("_planes", None)
        if fitted["planes"] is not None:
            shape = (len(self.intercept_), data.X.shape[1])
            self._planes = sparse.csr_array(fitted["planes"], shape=shape)

    def _kept_planes(self) -> Compressed | None:
        """The linear kernel's planes, which a fit keeps only if `dual_coef_` has too few digits."""
        return compress(self._planes) if "_planes" in vars(self) else None

    def _linear_planes(self) -> Any:
        vectors = self.support_vectors_
        if (kept := self._kept_planes()) is None:
            duals = self._dense_dual_coef(len(self.classes_) - 1)
            return pair_planes(duals, self.n_support_, vectors)
        if sparse.issparse(vectors):
            return kept.to_csr(type(vectors)).copy()
        return kept.to_csr().toarray()

    def _check_voting(self) -> None:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")

    def _ask(self, X: Any, response: Response) -> NDArray[Any]:
        self._check_fitted()
        if self.break_ties and response != "scores":
            self._check_voting()
        if response in ("proba", "log_proba") and self._calibration == "none":
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return super()._ask(X, response)

    def _model(self) -> _ferrofit.Model:
        classes = len(self.classes_)
        machines = Machines(
            kernel=self._kernel_spec(),
            support=as_indices(self.support_),
            counts=as_indices(self.n_support_),
            coefficients=self._dense_dual_coef(classes - 1),
            intercepts=self._table("intercept_", (classes * (classes - 1) // 2,)),
            planes=self._kept_planes(),
            sigmoids=as_floats(np.array([self.probA_, self.probB_]).T),
            calibration=self._calibration,
        )
        per_class = self.decision_function_shape == "ovr"
        return self._model_of(machines, per_class=per_class, break_ties=bool(self.break_ties))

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

    def _layout(self) -> Layout:
        classes = len(self.classes_)
        pairs = math.comb(classes, 2)
        sigmoids = Table((0 if self._calibration == "none" else pairs,))
        planes = {"_planes": Table((pairs, self.n_features_in_))} if "_planes" in vars(self) else {}
        return {
            **planes,
            **self._machine_layout(classes),
            "probA_": sigmoids,
            "probB_": sigmoids,
            "class_weight_": Table((classes,)),
            "n_iter_": Table((pairs,), "i"),
            "_calibration": str,
        }
