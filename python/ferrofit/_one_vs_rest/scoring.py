"""What the model of each label says of some rows: ours in one product, and others one by one."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.base import is_classifier, is_regressor

from ferrofit import _ferrofit
from ferrofit._columns import name_column
from ferrofit._logistic.cv import LogisticRegressionCV
from ferrofit._logistic.offset import has_offset
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._one_vs_rest.fitting import NUMBERS_PER_COLUMN, is_constant
from ferrofit._streams.thin import narrowed_models
from ferrofit._validation import Floats, Matrix

#: A "share" is in proportion to a row's probabilities, and the highest "rank" is its class.
Question: TypeAlias = Literal["decision", "probability", "share", "presence", "rank"]
#: The positions of some labels, and a table of rows by those labels.
_Block: TypeAlias = tuple[list[int], NDArray[Any]]

#: A prediction holds this many scores at a time, or those of `_LEAST_BLOCK` labels.
_BLOCK_CELLS, _LEAST_BLOCK = 1 << 23, 8
#: Below these log odds, a probability is their exponential to the last digit.
_FAINT = -40.0


def table(estimators: list[Any], X: Any, question: Question) -> NDArray[Any]:
    """The answers, shaped (rows, labels)."""
    whole = None
    for positions, answers in _blocks(estimators, X, question):
        if len(positions) == len(estimators):
            return answers
        if whole is None:
            whole = np.empty(
                (len(answers), len(estimators)), int if question == "presence" else float
            )
        whole[:, positions] = answers
    assert whole is not None
    return whole


def best(estimators: list[Any], X: Any) -> NDArray[np.intp]:
    """The position of each row's highest label, or the first of them."""
    highest, winners = np.array(-np.inf), np.array(0)
    for positions, ranks in _blocks(estimators, X, "rank"):
        own, rank = np.take(positions, ranks.argmax(axis=1)), ranks.max(axis=1)
        winners, highest = np.where(rank > highest, own, winners), np.fmax(rank, highest)
    return winners


def sparse_presence(estimators: list[Any], X: Any) -> Any:
    """A CSR array with a 1 for each label of each row, made without a dense table of them all."""
    rows, columns = [], []
    for positions, flags in _blocks(estimators, X, "presence"):
        own_rows, own_columns = np.divmod(np.flatnonzero(flags), len(positions))
        rows.append(own_rows)
        columns.append(np.take(positions, own_columns))
    places = np.concatenate(rows), np.concatenate(columns)
    ones = np.ones(len(places[0]), dtype=int)
    return sparse.csr_array((ones, places), shape=(len(flags), len(estimators)))


def threshold(estimator: Any) -> float:
    """Where a label's model, by its score or else its probability, says that it is present."""
    return 0.0 if hasattr(estimator, "decision_function") and is_classifier(estimator) else 0.5


def _blocks(estimators: list[Any], X: Any, question: Question) -> Iterator[_Block]:
    varying = {n: own for n, own in enumerate(estimators) if not is_constant(own)}
    constants = {n: own.y_[0] for n, own in enumerate(estimators) if n not in varying}
    kinds = set(map(type, varying.values()))
    is_fused = len(kinds) == 1 and kinds <= {*NUMBERS_PER_COLUMN, LogisticRegressionCV}
    if is_fused and not any(map(has_offset, varying.values())):
        blocks = _in_one_product(varying, X, question)
    else:
        blocks = (([n], _ask(own, X, question)[:, None]) for n, own in varying.items())
    rows = None
    for positions, answers in blocks:
        rows = len(answers)
        yield positions, answers
    if constants:
        rows = len(estimators[0].predict(X)) if rows is None else rows
        values = np.array(list(constants.values()), dtype=bool if question == "presence" else float)
        yield list(constants), np.tile(values, (rows, 1))


def _ask(estimator: Any, X: Any, question: Question) -> NDArray[Any]:
    if question == "presence":
        return _ask(estimator, X, "rank") > threshold(estimator)
    if question == "rank" and is_regressor(estimator):
        return np.ravel(estimator.predict(X))
    if question == "decision" or (question == "rank" and hasattr(estimator, "decision_function")):
        return np.ravel(estimator.decision_function(X))
    return np.asarray(estimator.predict_proba(X))[:, 1]


def _in_one_product(models: dict[int, Any], X: Any, question: Question) -> Iterator[_Block]:
    positions, estimators = list(models), list(models.values())
    first = estimators[0]
    is_counting = isinstance(first, CountNB)
    try:
        cells, built = _cells_and_models(estimators, X)
        step = len(built)
        if question in ("presence", "rank"):
            step = max(_BLOCK_CELLS // max(cells.shape[0], 1), _LEAST_BLOCK)
        for start in range(0, len(built), step):
            leads = _leads(built[start : start + step], cells, is_counting)
            yield positions[start : start + step], _answers(leads, question, is_counting)
    except ValueError as error:
        name_column(error, vars(first).get("feature_names_in_"))
        raise


def _cells_and_models(estimators: list[Any], X: Any) -> tuple[Matrix, list[_ferrofit.Model]]:
    first = estimators[0]
    if sparse.issparse(X):
        cells = first._checked(X)
        if (narrowed := narrowed_models(estimators, cells)) is not None:
            return narrowed
    else:
        reader = first._derived().reader
        if (cells := reader.read(X)) is None:
            cells = first._converted(X, vars(first), reader)
    return cells, [own._derived().model for own in estimators]


def _leads(models: list[_ferrofit.Model], cells: Matrix, is_counting: bool) -> Floats:
    """The score of each label, or for a count model its log odds."""
    if (leads := _ferrofit.score_leads(models, cells)) is not None:
        return leads
    if is_counting:
        return np.hstack([np.diff(own.respond(cells, "log_proba")) for own in models])
    return np.hstack([own.respond(cells, "scores") for own in models])


def _answers(leads: Floats, question: Question, is_counting: bool) -> NDArray[Any]:
    if question == "presence":
        return leads > 0
    if question == "rank" and is_counting:
        # As in scikit-learn, classes tie if their probabilities round to 1.
        leads[leads > 0] = expit(leads[leads > 0])
    if question == "share":
        # Probabilities that would all underflow are raised by one factor.
        peaks = leads.max(axis=1)
        faint = np.flatnonzero(np.isfinite(peaks) & (peaks < _FAINT))
        leads[faint] = leads[faint] - peaks[faint, None] + _FAINT
    return expit(leads, out=leads) if question in ("probability", "share") else leads
