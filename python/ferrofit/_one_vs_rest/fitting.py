"""Fits the model of each label: ours side by side on one checked `X`, and others through joblib."""

import copy
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.multiclass import _ConstantPredictor
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import _num_samples

from ferrofit import _ferrofit
from ferrofit._base import Classifier
from ferrofit._derived import with_state
from ferrofit._input.matrix import check_features
from ferrofit._logistic.regression import LogisticRegression
from ferrofit._logistic.sgd import SGDLogisticRegression
from ferrofit._naive_bayes.bernoulli import BernoulliNB
from ferrofit._naive_bayes.categorical import CategoricalNB
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._naive_bayes.multinomial import ComplementNB, MultinomialNB
from ferrofit._one_vs_rest.batches import batches_of, can_share_sweeps, fit_batch
from ferrofit._one_vs_rest.labels import Labels
from ferrofit._svm.linear import LinearSVC
from ferrofit._validation import Checked, Compressed, Matrix, compress
from ferrofit._warn import holding_warnings, warn

#: The models that can share a checked `X`, with the numbers that each keeps for a column. A
#: subclass is not among them, since it may read `X` in a way of its own.
NUMBERS_PER_COLUMN: dict[type, int] = {
    **dict.fromkeys([LogisticRegression, SGDLogisticRegression, LinearSVC], 1),
    **dict.fromkeys([MultinomialNB, BernoulliNB, CategoricalNB], 4),
    ComplementNB: 5,
}
#: With fewer cells, a label's fit is mostly Python, which threads only slow down.
_LEAST_THREADED_CELLS = 1 << 14

#: Takes an estimator, `X`, a label's flags and the routed parameters, and gives the fitted model.
_Step: TypeAlias = Callable[[Any, Any, Any, dict[str, Any]], Any]


def fit_labels(wrapper: Any, X: Any, labels: Labels, params: dict[str, Any]) -> list[Any]:
    """A new model for each label."""
    X, names = _prepared(wrapper.estimator, X, labels, reset=True), labels.binarizer.classes_
    starts = []
    for model in range(labels.present.shape[1]):
        if (value := labels.constant(model)) is None:
            starts.append(clone(wrapper.estimator))
        else:
            name = names[model] if value else f"not {names[model]}"
            warn(f"Label {name} is present in all training examples.")
            starts.append(_constant(X, value))
    return _run(wrapper, _fit, starts, X, labels, params)


def extend_labels(
    wrapper: Any, earlier: list[Any] | None, X: Any, labels: Labels, params: dict[str, Any]
) -> list[Any]:
    """Each label's model after one more batch. The `earlier` ones are left as they are."""
    if earlier is None:
        X = _prepared(wrapper.estimator, X, labels, reset=True)
        starts = [clone(wrapper.estimator) for _ in range(labels.present.shape[1])]
    else:
        for model, own in enumerate(earlier):
            if is_constant(own) and labels.constant(model) != own.y_[0]:
                raise ValueError(
                    f"Label {labels.binarizer.classes_[model]} never varied in fit, so it has no "
                    "model to add this batch to. Use partial_fit from the first batch on."
                )
        starts = [_detached(own) for own in earlier]
        kinds = {type(own) for own in starts if not is_constant(own)}
        X = _prepared(leader(starts) if len(kinds) == 1 else None, X, labels, reset=False)
    return _run(wrapper, _partial_fit, starts, X, labels, params)


def is_constant(estimator: Any) -> bool:
    return isinstance(estimator, _ConstantPredictor)


def leader(estimators: list[Any]) -> Any:
    """The first model of a label that varies, which shows what they all can do."""
    return next((own for own in estimators if not is_constant(own)), estimators[0])


def _fit(estimator: Any, X: Any, flags: Any, params: dict[str, Any]) -> Any:
    estimator.fit(X, flags, **params)
    return estimator


def _partial_fit(estimator: Any, X: Any, flags: Any, params: dict[str, Any]) -> Any:
    estimator.partial_fit(X, flags, classes=np.array([0, 1]), **params)
    return estimator


def _detached(estimator: Any) -> Any:
    """A copy whose fit cannot change the original. Our own fits only replace attributes."""
    is_ours = isinstance(estimator, Classifier) and type(estimator).__module__ == "ferrofit"
    return with_state(estimator, vars(estimator).copy()) if is_ours else copy.deepcopy(estimator)


@contextmanager
def _seeded(estimators: list[Any]) -> Iterator[None]:
    """Threads would draw from NumPy's global generator in any order, so this draws for them."""
    shuffling = [own for own in estimators if type(own) is SGDLogisticRegression]
    unseeded = [own for own in shuffling if own.random_state is None]
    for own in unseeded:
        own.random_state = check_random_state(None).randint(2**31 - 1)
    yield
    for own in unseeded:
        own.random_state = None


def _constant(X: Any, value: int) -> Any:
    own = _ConstantPredictor()
    if not isinstance(X, Checked):
        return own.fit(X, np.array([value]))
    own.y_ = np.array([value])
    X.record_columns(vars(own))
    return own


def _prepared(estimator: Any, X: Any, labels: Labels, *, reset: bool) -> Any:
    """`X` as every label's model reads it, without a further check or copy."""
    rows, count = labels.present.shape
    if type(estimator) in NUMBERS_PER_COLUMN:
        estimator._check_parameters()
        probe = _detached(estimator)
        if isinstance(probe, CountNB):
            cells = probe._cells(X, reset=reset)
        else:
            cells = check_features(probe, X, reset=reset, accept_sparse=True)
        if reset:
            _ferrofit.ensure_room_for_labels(
                count, NUMBERS_PER_COLUMN[type(probe)] * cells.shape[1]
            )
        X = Checked(_tidied(cells) if count > 1 else cells, vars(probe).get("feature_names_in_"))
    given = X.cells.shape[0] if isinstance(X, Checked) else _num_samples(X)
    if given != rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{given}, {rows}]"
        )
    if not rows:
        raise ValueError("Found 0 sample(s) while a minimum of 1 is required.")
    return X


def _tidied(cells: Matrix) -> Matrix:
    """Sparse cells by rows, sorted and with narrow indices, so that no fit needs its own copy."""
    if not isinstance(cells, Compressed):
        return cells
    rows = cells.to_csr()
    if not rows.has_canonical_format:
        rows = rows.copy() if cells.format == "csr" else rows
        rows.sum_duplicates()
    tidy = compress(sparse.csr_array(rows))
    is_narrow = max(tidy.shape) <= np.iinfo(np.int32).max
    return tidy._replace(indices=tidy.indices.astype(np.int32, copy=False)) if is_narrow else tidy


def _run(
    wrapper: Any, step: _Step, starts: list[Any], X: Any, labels: Labels, params: dict[str, Any]
) -> list[Any]:
    models = [model for model, own in enumerate(starts) if not is_constant(own)]
    if not isinstance(X, Checked):
        results = Parallel(n_jobs=wrapper.n_jobs, verbose=wrapper.verbose)(
            delayed(step)(starts[model], X, labels.column(model), params) for model in models
        )
        fitted = dict(zip(models, results, strict=True))
        return [fitted.get(model, own) for model, own in enumerate(starts)]

    is_batched = len(models) > 1 and step is _fit and can_share_sweeps(wrapper.estimator, X, params)
    batches = batches_of(models) if is_batched else [[model] for model in models]

    def work(batch: list[int]) -> None:
        own, flags = [starts[model] for model in batch], [labels.column(model) for model in batch]
        if is_batched:
            fit_batch(own, X, flags, params)
        else:
            step(own[0], X, flags[0], params)
        for model in batch if wrapper.verbose else ():
            sys.stderr.write(f"[ferrofit] fitted label {model + 1} of {len(starts)}\n")

    with _seeded(starts):
        _side_by_side(work, batches, _thread_count(wrapper.n_jobs, X.cells, len(batches)))
    return starts


def _thread_count(n_jobs: int | None, cells: Matrix, models: int) -> int:
    size = len(cells.data) if isinstance(cells, Compressed) else cells.size
    most = min(models, _ferrofit.thread_limit()) if size >= _LEAST_THREADED_CELLS else 1
    return max(min(most, n_jobs) if n_jobs and n_jobs > 0 else most, 1)


def _side_by_side(work: Callable[[list[int]], None], items: list[list[int]], threads: int) -> None:
    """Do the work for each item. An error or Ctrl-C stops the work that is under way."""
    halt, share = _ferrofit.Halt(), _ferrofit.thread_limit() // threads

    def enlist() -> None:
        halt.obey()
        _ferrofit.set_thread_limit(share)

    def run(item: list[int]) -> list[tuple[str, type[Warning]]]:
        with holding_warnings() as held:
            work(item)
        return held

    if threads == 1:
        results = list(map(run, items))
    else:
        pool = ThreadPoolExecutor(threads, "ferrofit-label", enlist)
        try:
            results = list(pool.map(run, items))
        finally:
            halt.call()
            pool.shutdown(cancel_futures=True)
    for message, category in dict.fromkeys(own for held in results for own in held):
        warn(message, category)
