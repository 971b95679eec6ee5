"""What the linear classifiers share: coefficients and the predictions made from them."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from ferrofit import _ferrofit
from ferrofit._base import Classifier, Layout, Table
from ferrofit._derived import Watched
from ferrofit._validation import Floats, Matrix, as_floats, compress, sparse_container


class Weights(NamedTuple):
    coefficients: Floats
    intercepts: Floats


class Fitted(NamedTuple):
    """What Rust's fit of a linear model found, and how it ended."""

    coefficients: Floats
    intercepts: Floats
    steps: int
    ending: str


def score_count(n_classes: int) -> int:
    """Two classes share one set of coefficients. More have a set each."""
    return 1 if n_classes == 2 else n_classes


class LinearClassifier(Classifier):
    coef_ = Watched(is_lent=True)
    intercept_ = Watched()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _weights(self, features: int) -> Weights:
        """The coefficients and intercepts as Rust reads them, however the user has set them."""
        scores, coefficients = score_count(len(self.classes_)), self.coef_
        if type(coefficients) is not np.ndarray and sparse.issparse(coefficients):
            coefficients = compress(coefficients).to_csr().toarray()
        coefficients = as_floats(coefficients)
        if (scores, features) not in (coefficients.shape, (1, *coefficients.shape)):
            raise ValueError(
                f"coef_ has the shape {coefficients.shape}, but {len(self.classes_)} classes and "
                f"{features} features need {(scores, features)}."
            )
        return Weights(coefficients, self._intercepts())

    def _intercepts(self) -> Floats:
        scores, intercepts = score_count(len(self.classes_)), as_floats(self.intercept_)
        if intercepts.shape != (scores,):
            if np.ndim(self.intercept_):
                raise ValueError(f"intercept_ has the shape {intercepts.shape}, not {(scores,)}.")
            intercepts = intercepts.repeat(scores)
        return intercepts

    def _set_weights(self, coefficients: Floats, intercepts: Floats) -> None:
        self.coef_, self.intercept_ = coefficients.reshape(len(intercepts), -1), intercepts

    def _width(self) -> int:
        # A model that was put together from known coefficients has no `n_features_in_`.
        return int(getattr(self, "n_features_in_", None) or np.shape(self.coef_)[-1])

    def _checked(self, X: Any) -> Matrix:
        cells = super()._checked(X)
        if cells.shape[1] != self._width():
            raise ValueError(
                f"coef_ has the shape {np.shape(self.coef_)}, but X has {cells.shape[1]} features."
            )
        return cells

    def _model(self) -> _ferrofit.Model:
        return _ferrofit.linear_model(*self._weights(self._width()))

    def _layout(self) -> Layout:
        scores = score_count(len(self.classes_))
        return {"coef_": Table((scores, self.n_features_in_)), "intercept_": Table((scores,))}

    def decision_function(self, X: Any) -> Floats:
        """Compute ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the score of ``classes_[1]``, which in logistic regression is its
            log odds. Otherwise a score for each class.
        """
        scores = self._ask(X, "scores")
        return scores.ravel() if scores.shape[1] == 1 else scores

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which is smaller after an L1 penalty.

        Returns
        -------
        self
        """
        self._check_fitted()
        self.coef_ = sparse_container(sparse.csr_matrix)(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again.

        Returns
        -------
        self
        """
        self._check_fitted()
        if sparse.issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self
