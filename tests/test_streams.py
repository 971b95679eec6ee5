"""Batches of a few hashed rows, which must give the ordinary model without visiting all of it."""

import copy
import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ferrofit
import numpy as np
import pytest
from ferrofit._streams.patched import PatchedTable
from helpers import each
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes
from sklearn.base import clone

CLASSES = [0, 1, 2]
SGD = ferrofit.SGDLogisticRegression(learning_rate=0.1, initial_weight=0.25, shuffle=False)
THIN_PREDICTIONS = [SGD, ferrofit.MultinomialNB(alpha=0.1), ferrofit.ComplementNB()]
COUNTING = [*THIN_PREDICTIONS[1:], ferrofit.ComplementNB(norm=True), ferrofit.BernoulliNB()]
MODELS = [SGD, *COUNTING]


def hashed(rows=40, columns=4099, seed=0):
    """Unsorted rows of five entries, of which some repeat. The first row is empty."""
    rng = np.random.default_rng(seed)
    indices = columns - 1 - 37 * rng.zipf(1.5, 5 * rows - 5) % columns
    cells = rng.integers(1, 4, len(indices)) + 0.0, indices, np.r_[0, 5 * np.arange(rows)]
    return sparse.csr_array(cells, shape=(rows, columns)), np.arange(rows) % 3


X, Y = hashed()


def streamed(model, rows=X, labels=Y, size=2):
    for start in range(0, len(labels), size):
        model.partial_fit(rows[start : start + size], labels[start : start + size], CLASSES)
    return model


def table_name(model):
    return "feature_count_" if hasattr(model, "alpha") else "coef_"


def test_every_version_of_a_patched_table_keeps_its_values():
    rng, plain = np.random.default_rng(0), np.zeros((2, 5000))
    versions = [(PatchedTable(plain), plain)]
    for step in range(300):
        table, plain = versions[-1][0], versions[-1][1].copy()
        columns = np.unique(rng.integers(5000, size=rng.integers(30)))
        assert_array_equal(table.take(columns), plain[:, columns])
        plain[:, columns] = step + rng.random((2, len(columns)))
        versions.append((table.with_columns(columns, plain[:, columns]), plain))
        assert len(table.patches) <= 4
    for table, plain in versions[::10]:
        assert_array_equal(table.whole(), plain)


@each(COUNTING)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
def test_streamed_counts_are_those_of_one_fit(model, form):
    theirs = getattr(naive_bayes, type(model).__name__)(**model.get_params()).fit(X.toarray(), Y)
    whole, model = clone(model).fit(X, Y), streamed(model, form(X))
    for name in whole._layout():
        assert_array_equal(getattr(model, name), getattr(whole, name), name)
        assert_allclose(getattr(model, name), getattr(theirs, name), rtol=1e-12, err_msg=name)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("batch_size", [1, None])
def test_streamed_steps_are_those_of_dense_rows(classes, batch_size):
    thin, plain = (clone(SGD).set_params(batch_size=batch_size) for _ in range(2))
    for start in range(0, 40, 4):
        rows, labels = X[start : start + 4], Y[start : start + 4] % classes
        thin.partial_fit(rows, labels, range(classes))
        plain.partial_fit(rows.toarray(), labels, range(classes))
    for name in ("coef_", "intercept_", "loss_curve_"):
        assert_allclose(getattr(thin, name), getattr(plain, name), rtol=1e-10)
    assert type(thin.loss_curve_) is list


@each([*MODELS, ferrofit.MultinomialNB(alpha=0), *map(ferrofit.OneVsRestClassifier, MODELS[:2])])
def test_reading_a_model_changes_no_bit_of_its_predictions(model):
    before = streamed(model, X / 3).predict_proba(X[:20]), model.predict(X[:20])
    for own in (pickle.loads(pickle.dumps(model)), model):
        assert_array_equal(own.predict_proba(X[:20]), before[0])
        assert_array_equal(own.predict(X[:20]), before[1])


@each([*MODELS, ferrofit.OneVsRestClassifier(ferrofit.MultinomialNB())])
def test_a_batch_and_a_prediction_do_not_visit_the_table(model, monkeypatch):
    rows, labels = hashed(8, 2**17)
    predicts = not (hasattr(model, "binarize") or getattr(model, "norm", False))
    streamed(model, rows, labels)
    # The tables that Rust makes escape tracemalloc, but it would first need this one.
    monkeypatch.setattr(PatchedTable, "whole", None)
    tracemalloc.start()
    for row in range(8):
        model.partial_fit(rows[[row]], labels[[row]])
        assert not predicts or model.predict(rows[[row]]).shape == (1,)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**18


def test_the_loss_curve_is_not_copied_at_each_batch():
    model = clone(SGD).partial_fit(np.eye(3), CLASSES, CLASSES)
    model.loss_curve_ = [1.0] * 100_000
    model.partial_fit(np.eye(3), CLASSES)
    tracemalloc.start()
    model.partial_fit(np.eye(3), CLASSES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    assert len(model.loss_curve_) == 100_002


@each(MODELS)
def test_what_was_taken_earlier_is_not_changed_by_later_batches(model):
    expected = streamed(clone(model))
    twin = copy.copy(streamed(model))
    table = getattr(model, table_name(model))
    streamed(model)
    assert_array_equal(table, getattr(expected, table_name(model)))
    assert_array_equal(twin.predict_proba(X), expected.predict_proba(X))
    # Nor does it change the model any more.
    table[:] = 7
    assert_array_equal(model.predict_proba(X), streamed(expected).predict_proba(X))


@each(MODELS)
@pytest.mark.parametrize("is_replaced", [False, True])
def test_an_edit_between_batches_is_seen(model, is_replaced):
    name, plain = table_name(model), streamed(clone(model), X.toarray())
    streamed(model)
    for own in (model, plain):
        if is_replaced:
            setattr(own, name, np.full((3, X.shape[1]), 2.0))
        else:
            getattr(own, name)[1] += 1
    assert_allclose(model.predict_proba(X[:3]), plain.predict_proba(X[:3]), atol=1e-12)
    streamed(model), streamed(plain, X.toarray())
    assert_allclose(model.predict_proba(X[:3]), plain.predict_proba(X[:3]), atol=1e-12)


def test_a_new_alpha_counts_from_the_next_batch():
    model = streamed(ferrofit.MultinomialNB()).set_params(alpha=5.0)
    assert_array_equal(
        model.feature_log_prob_, ferrofit.MultinomialNB().fit(X, Y).feature_log_prob_
    )
    for alpha in (5.0, 2.0, np.linspace(1, 2, X.shape[1])):
        streamed(model.set_params(alpha=alpha), X[:2], Y[:2])
        smoothed = copy.copy(model).feature_count_ + alpha
        assert_allclose(np.exp(model.feature_log_prob_), smoothed / smoothed.sum(1, keepdims=True))


@each(MODELS)
def test_a_new_fit_forgets_the_stream(model):
    expected = pickle.dumps(clone(model).fit(X, Y).predict_proba(X[:3]))
    assert pickle.dumps(streamed(model).fit(X, Y).predict_proba(X[:3])) == expected
    assert vars(model).keys() == vars(clone(model).fit(X, Y)).keys()


@pytest.mark.parametrize(
    ("model", "value", "message"),
    [
        *[(model, np.nan, "NaN.*column 3000|column 3000.*NaN") for model in MODELS],
        (ferrofit.MultinomialNB(), -1.0, "column 3000"),
        (ferrofit.MultinomialNB(), 1e308, "too large|overflow"),
        (ferrofit.BernoulliNB(binarize=None), 1000.0, "column 3000"),
        (clone(SGD).set_params(learning_rate=1e10), 1e308, "diverged"),
    ],
    indirect=["model"],
)
def test_a_failed_batch_changes_nothing(model, value, message):
    flags = sparse.csr_array(X.toarray() > 0)
    expected, bad = streamed(clone(model), flags), sparse.lil_array((2, X.shape[1]))
    bad[0, 10], bad[1, 3000], bad[1, 3001] = 1, value, value
    with pytest.raises(ValueError, match=message):
        streamed(model, flags).partial_fit(bad, [0, 1])
    if np.isnan(value):
        with pytest.raises(ValueError, match=message):
            model.predict(bad)
    for name in expected._layout():
        assert_array_equal(getattr(model, name), getattr(expected, name))


@each(MODELS[:2])
def test_threads_lose_no_batch_and_see_whole_models(model):
    alone, batch = clone(model).partial_fit(X, Y, CLASSES), (X[1:4], Y[1:4])
    whole = {alone.predict_proba(X[:4]).tobytes()}
    whole |= {alone.partial_fit(*batch).predict_proba(X[:4]).tobytes() for _ in range(60)}
    model.partial_fit(X, Y, CLASSES)
    is_done, interval = threading.Event(), sys.getswitchinterval()

    def watch():
        while not is_done.is_set():
            assert model.predict_proba(X[:4]).tobytes() in whole
            assert copy.copy(model).predict_proba(X[:4]).tobytes() in whole

    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        watcher = pool.submit(watch)
        try:
            list(pool.map(lambda _: model.partial_fit(*batch), range(60)))
        finally:
            is_done.set()
            sys.setswitchinterval(interval)
        watcher.result()
    assert_array_equal(getattr(model, table_name(model)), getattr(alone, table_name(model)))
