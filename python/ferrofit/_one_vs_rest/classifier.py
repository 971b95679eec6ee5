"""The one-vs-rest wrapper."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, MultiOutputMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if

from ferrofit._base import Classifier, Layout, atomic
from ferrofit._derived import with_state
from ferrofit._one_vs_rest import scoring
from ferrofit._one_vs_rest.fitting import extend_labels, fit_labels, is_constant, leader
from ferrofit._one_vs_rest.labels import MULTILABEL, model_count, read_labels
from ferrofit._parameters import NONE, VERBOSE, Rule, integer
from ferrofit._targets import partial_fit_classes
from ferrofit._validation import Floats, sparse_container


def _models_have(name: str) -> Callable[[Any], bool]:
    def check(wrapper: Any) -> bool:
        first = leader(vars(wrapper).get("estimators_") or [wrapper.estimator])
        # The inner AttributeError says which model lacks the method.
        getattr(wrapper.estimator if is_constant(first) else first, name)
        return True

    return check


class OneVsRestClassifier(MultiOutputMixin, MetaEstimatorMixin, Classifier):
    """A two-class model for each class, or for each tag of rows that may have several.

    Round ferrofit's linear and count models, it checks `X` once, fits the labels across the cores,
    and predicts with one product.

    Parameters
    ----------
    estimator : estimator
        Any classifier or regressor. Its `decision_function` decides if it has one, and otherwise
        its `predict_proba`, or a regressor's `predict`.
    n_jobs : int, default=None
        The most labels to fit at once. Round ferrofit's linear and count models, None is one for
        each thread. Round any other estimator, it is joblib's.
    verbose : int, default=0
        Whether to report progress.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted, or the number of each tag's column.
    n_classes_ : int
        How many there are.
    estimators_ : list of estimator
        The model of each label. Two classes share one, and a label that never varied has a
        constant.
    multilabel_ : bool
        Whether `y` was a table of tags.
    label_binarizer_ : LabelBinarizer
        Turns labels into that table, and back.

    Examples
    --------
    >>> from ferrofit import LinearSVC, OneVsRestClassifier
    >>> X, tags = [[0, 0], [4, 0], [0, 4], [4, 4]], [[0, 0], [1, 0], [0, 1], [1, 1]]
    >>> OneVsRestClassifier(LinearSVC()).fit(X, tags).predict([[5, 5], [0, 3]]).tolist()
    [[1, 1], [0, 1]]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": Rule("an object with a fit method", lambda own: hasattr(own, "fit")),
        "n_jobs": NONE | integer(-(2**31)),
        "verbose": VERBOSE,
    }
    estimators_: list[Any]
    label_binarizer_: LabelBinarizer

    def __init__(self, estimator: Any, *, n_jobs: int | None = None, verbose: int = 0) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.pairwise, tags.input_tags.sparse = inner.pairwise, inner.sparse
        return tags

    @property
    def multilabel_(self) -> bool:
        return bool(self.label_binarizer_.y_type_ == MULTILABEL)

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    @atomic
    def fit(self, /, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit a model for each label.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, in any form that `estimator` takes.
        y : {array-like, sparse matrix} of shape (n_samples,) or (n_samples, n_tags)
            Their classes, or a table with a 1 for each tag that a row has.
        **fit_params
            What `estimator` has requested by metadata routing.

        Returns
        -------
        self
        """
        params, labels = self._routed("fit", fit_params), read_labels(y)
        return self._adopt(labels.binarizer, fit_labels(self, X, labels, params))

    @available_if(_models_have("partial_fit"))  # type: ignore[untyped-decorator]
    @atomic
    def partial_fit(
        self, /, X: Any, y: Any, classes: Any = None, **partial_fit_params: Any
    ) -> Self:
        """Add a batch of rows to each label's model. A batch that fails changes none of them.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows.
        y : {array-like, sparse matrix} of shape (n_samples,) or (n_samples, n_tags)
            Their classes or tags, as in `fit`.
        classes : array-like of shape (n_classes,), default=None
            Every class that may ever appear, or ``range(n_tags)``. The first call must give it.
        **partial_fit_params
            What `estimator` has requested by metadata routing.

        Returns
        -------
        self
        """
        params = self._routed("partial_fit", partial_fit_params)
        labels = read_labels(y, partial_fit_classes(self, classes))
        earlier = vars(self).get("estimators_")
        binarizer = labels.binarizer if earlier is None else self.label_binarizer_
        if labels.binarizer.y_type_ != binarizer.y_type_:
            raise ValueError(
                f"This batch's y is {labels.binarizer.y_type_}, but the model was fitted on "
                f"{binarizer.y_type_}. Give every batch's labels in the same form."
            )
        return self._adopt(binarizer, extend_labels(self, earlier, X, labels, params))

    def _routed(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        if params and not get_config()["enable_metadata_routing"]:
            raise ValueError(
                f"Passing extra keyword arguments to {type(self).__name__}.{method} is only "
                "supported if enable_metadata_routing=True, which you can set using "
                f"`sklearn.set_config`. Extra parameters passed are: {set(params)}"
            )
        return dict(process_routing(self, method, **params).estimator[method])

    def _adopt(self, binarizer: LabelBinarizer, estimators: list[Any]) -> Self:
        self.label_binarizer_, self.estimators_ = binarizer, estimators
        self.classes_ = binarizer.classes_
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(leader(estimators), name):
                setattr(self, name, getattr(leader(estimators), name))
        return self

    def _as_now(self) -> Self:
        """The fitted model, which a fit on another thread then leaves alone."""
        model = with_state(self, self.__dict__)
        model._check_fitted()
        return model

    def predict(self, X: Any) -> Any:
        """Predict the class, or the tags, of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,), or table of shape (n_samples, n_tags)
            Labels from `classes_`, or a table of 0 and 1, which is sparse if `y` was.
        """
        model = self._as_now()
        binarizer, estimators = model.label_binarizer_, model.estimators_
        if binarizer.y_type_ == "multiclass":
            return model.classes_[scoring.best(estimators, X)]
        if binarizer.y_type_ == MULTILABEL and binarizer.sparse_input_:
            return sparse_container(sparse.csr_matrix)(scoring.sparse_presence(estimators, X))
        flags = scoring.table(estimators, X, "presence").astype(int, copy=False)
        return flags if binarizer.y_type_ == MULTILABEL else model.classes_[flags[:, 0]]

    @available_if(_models_have("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Estimate the probability of each label.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Each tag's own probability, or those of the classes, scaled to a sum of 1.
        """
        model = self._as_now()
        if model.label_binarizer_.y_type_ != "multiclass":
            chances = scoring.table(model.estimators_, X, "probability")
            return chances if model.multilabel_ else np.hstack([1 - chances, chances])
        shares = scoring.table(model.estimators_, X, "share")
        totals = shares.sum(axis=1, keepdims=True)
        shares /= np.where(totals == 0, 1, totals)
        return shares

    @available_if(_models_have("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """Compute the score of each label's model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            A label that never varied scores 0 if it was absent, and 1 if it was present.
        """
        scores = scoring.table(self._as_now().estimators_, X, "decision")
        return scores.ravel() if scores.shape[1] == 1 else scores

    def get_metadata_routing(self) -> Any:
        """Say that the metadata of `fit` and `partial_fit` goes to `estimator`.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
        """
        mapping = MethodMapping()
        for method in ("fit", "partial_fit"):
            mapping.add(caller=method, callee=method)
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def _layout(self) -> Layout:
        return {"estimators_": list, "label_binarizer_": LabelBinarizer}

    def _check_parts(self) -> None:
        """Refuse stored models that do not belong together."""
        binarizer = self.label_binarizer_
        is_sound = (
            binarizer.y_type_ in (MULTILABEL, "multiclass" if self.n_classes_ > 2 else "binary")
            and isinstance(binarizer.sparse_input_, bool)
            and np.array_equal(binarizer.classes_, self.classes_)
            and len(self.estimators_) == model_count(binarizer) > 0
            and all(map(self._is_label_model, self.estimators_))
        )
        if not is_sound:
            raise ValueError("estimators_ does not hold a two-class model for each label")

    def _is_label_model(self, own: Any) -> bool:
        if is_constant(own):
            is_of_one_label = isinstance(own.y_, np.ndarray) and own.y_.tolist() in ([0], [1])
        else:
            is_of_one_label = (
                isinstance(own, Classifier) and len(vars(own).get("classes_", ())) == 2
            )
        return is_of_one_label and own.n_features_in_ == self.n_features_in_
