"""Fitted models to and from scikit-learn's classes."""

from collections.abc import Callable
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ferrofit._base import Predictor
from ferrofit._convert.estimators import Converted, exported, imported, shared_classes
from ferrofit._convert.nesting import estimators_in, with_replacements
from ferrofit._convert.one_vs_rest import WRAPPERS, export_wrappers, import_wrappers
from ferrofit._warn import warn


def to_sklearn(model: Any) -> Any:
    """Copy a model into the installed scikit-learn's classes, to be used without ferrofit.

    The copy predicts the same classes, and its scores agree to rounding. Its penalty is respelled
    for the installed release, and a solver that could not fit it is replaced, so it can be fitted
    again, or continue `partial_fit`. It takes the input that scikit-learn takes, which for
    `GaussianNB` means no NaN. Metadata routing requests are not copied.

    - A setting that scikit-learn lacks gives a warning that a new fit would give another model:
      `min_std`, `penalty_factor`, `bounds`, `firth`, "liblinear" with an elastic net, or a
      `BernoulliNB`'s `alpha` for each feature.
    - `SGDLogisticRegression` becomes a `LogisticRegression`, with that warning, and `SVCCV` the
      `SVC` that it chose.
    - A `LogisticRegressionCV` with the default scoring gets ``scoring="neg_log_loss"``, which
      chooses the same `C`, and which the copy's `score` then reports.
    - ``SVC(probability=True)`` gives a warning, because scikit-learn stops iterating early, and
      its probabilities can differ by about 0.005.
    - An SVM's copy relies on private attributes, so it is tried on up to 32 support vectors.

    Parameters
    ----------
    model : estimator
        A fitted ferrofit estimator, or a `Pipeline` or ensemble that holds some. It is not changed.

    Returns
    -------
    estimator
        A new model, whose pickle does not mention ferrofit.

    Raises
    ------
    TypeError
        If scikit-learn has no such class, as for `KernelNB`, `MixedNB`, `WeightedNB` or a subclass.
    ValueError
        If scikit-learn's class could not make the same predictions: with
        ``probability="consistent"``, an offset, a variance of zero, or a probability of zero from
        ``alpha=0``.

    Examples
    --------
    >>> from ferrofit import GaussianNB, to_sklearn
    >>> plain = to_sklearn(GaussianNB().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]))
    >>> type(plain).__module__, plain.predict([[4.5]]).tolist()
    ('sklearn.naive_bayes', ['b'])
    """
    return _convert(model, (Predictor,), exported, export_wrappers)


def from_sklearn(model: Any) -> Any:
    """Copy a scikit-learn model into ferrofit's classes, without fitting it again.

    The copy predicts the same classes, and its scores agree to rounding, which for a float32 model
    is float32's. What `to_sklearn` says of SVMs, zeros and subclasses holds here too. It refuses a
    search, whose `best_estimator_` converts, and two retired kinds of logistic regression:
    one-vs-rest with more than two classes, and ``multi_class="multinomial"`` with two.

    Parameters
    ----------
    model : estimator
        A fitted estimator of a class that both libraries have, or a `Pipeline` or ensemble that
        holds some. It is not changed.

    Returns
    -------
    estimator
        A new model. Steps that ferrofit has no class for are copied as they are.

    Raises
    ------
    TypeError
        If ferrofit has no such class, or if it is a subclass.
    ValueError
        If ferrofit's class could not make the same predictions.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from ferrofit import from_sklearn
    >>> fast = from_sklearn(SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]))
    >>> type(fast).__module__, fast.predict([[4.5]]).tolist()
    ('ferrofit', ['b'])
    """
    return _convert(model, tuple(shared_classes().values()), imported, import_wrappers)


def _convert(
    model: Any,
    kinds: tuple[type, ...],
    convert: Callable[[Any], Converted],
    convert_wrappers: Callable[[Any], list[str]],
) -> Any:
    found = estimators_in(model, (Predictor, *shared_classes().values(), *WRAPPERS))
    if not found:
        names = ", ".join(sorted(kind.__name__ for kind in (*shared_classes(), WRAPPERS[0])))
        raise TypeError(
            f"This {type(model).__name__} neither is nor holds an estimator that both ferrofit and "
            f"scikit-learn have. Those are {names}."
        )
    check_is_fitted(model)
    members = [own for own in found if isinstance(own, kinds) and not isinstance(own, WRAPPERS)]
    results = {id(own): convert(own) for own in members}
    copy = with_replacements(model, {key: result.model for key, result in results.items()})
    messages = [text for own in results.values() for text in own.warnings()]
    for message in dict.fromkeys(messages + convert_wrappers(copy)):
        warn(message)
    return copy
