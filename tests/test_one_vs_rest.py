"""`OneVsRestClassifier`, against scikit-learn's wrapper round the same estimator."""

import copy
import importlib
import pickle
import sys
import tracemalloc

import ferrofit
import numpy as np
import pandas as pd
import pytest
import sklearn
from ferrofit import LinearSVC, LogisticRegression, MultinomialNB, OneVsRestClassifier
from helpers import counts
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn import linear_model, multiclass, naive_bayes, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

pytestmark = pytest.mark.filterwarnings("ignore:Label .* is present in all")

X, CODES = counts(120, 30, 4)
TAGS = 1 * (X[:, :5] + X[:, 5:10] > 2)
#: The first tag is never present, and the last is always.
WITH_CONSTANTS = np.c_[0 * CODES, TAGS, 0 * CODES + 1]
TARGETS = {
    "two classes": np.array(["no", "yes"])[CODES % 2],
    "classes": np.array(list("dbca"))[CODES],
    "tags": TAGS,
    "sparse tags": sparse.csr_array(WITH_CONSTANTS[:, 1:]),
}
SHARING = [
    LogisticRegression(tol=1e-8),
    ferrofit.SGDLogisticRegression(epochs=3, learning_rate=0.01, random_state=0),
    LinearSVC(tol=1e-6),
    MultinomialNB(),
    MultinomialNB(alpha=0),
    ferrofit.ComplementNB(),
    ferrofit.BernoulliNB(binarize=1.5),
    ferrofit.CategoricalNB(),
]
OTHERS = [
    ferrofit.GaussianNB(),
    ferrofit.LogisticRegressionCV(Cs=2, cv=2),
    linear_model.RidgeClassifier(),
    DecisionTreeRegressor(max_depth=2, random_state=0),
]


def dense(table):
    return table.toarray() if sparse.issparse(table) else table


def assert_alike(model, expected, rows, tolerance=1e-9):
    assert_array_equal(dense(model.predict(rows)), dense(expected.predict(rows)), strict=True)
    assert sparse.issparse(model.predict(rows)) == sparse.issparse(expected.predict(rows))
    for name in ("predict_proba", "decision_function"):
        if hasattr(model.estimator, name):
            assert_allclose(getattr(model, name)(rows), getattr(expected, name)(rows), 0, tolerance)


@pytest.mark.parametrize("inner", [*SHARING, *OTHERS], ids=repr)
@pytest.mark.parametrize("target", TARGETS)
def test_it_is_scikit_learns_model(inner, target):
    for rows in (X, sparse.csr_array(X))[: 1 + (inner in SHARING)]:
        ours = OneVsRestClassifier(inner).fit(rows, TARGETS[target])
        theirs = multiclass.OneVsRestClassifier(inner).fit(rows, TARGETS[target])
        assert_alike(ours, theirs, rows)
        assert_alike(ours, theirs, rows[:1])
    for name in ("classes_", "n_classes_", "multilabel_", "n_features_in_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ("predict_proba", "decision_function", "partial_fit"):
        assert hasattr(ours, name) == hasattr(theirs, name)
    flags = ours.label_binarizer_.transform(TARGETS[target])
    assert_array_equal(dense(flags), dense(theirs.label_binarizer_.transform(TARGETS[target])))


@pytest.mark.parametrize("inner", [*SHARING[:4], *SHARING[5:]], ids=repr)
def test_our_models_predict_with_one_product(inner, monkeypatch):
    model, answered = OneVsRestClassifier(inner).fit(X, TAGS), []
    product = ferrofit._ferrofit.score_leads
    monkeypatch.setattr(
        ferrofit._ferrofit, "score_leads", lambda *a: answered.append(product(*a)) or answered[-1]
    )
    for rows in (X, sparse.csc_array(X)):
        model.predict(rows)
    assert [leads.shape for leads in answered] == [TAGS.shape] * 2


@pytest.mark.parametrize("target", ["classes", "tags", "sparse tags"])
def test_labels_may_be_predicted_a_few_at_a_time(target, monkeypatch):
    model = OneVsRestClassifier(LinearSVC()).fit(X, TARGETS[target])
    expected = dense(model.predict(X))
    monkeypatch.setattr("ferrofit._one_vs_rest.scoring._BLOCK_CELLS", 3 * len(X))
    monkeypatch.setattr("ferrofit._one_vs_rest.scoring._LEAST_BLOCK", 1)
    assert_array_equal(dense(model.predict(X)), expected, strict=True)


@pytest.mark.parametrize("inner", [LinearSVC(), MultinomialNB(), naive_bayes.GaussianNB()])
def test_labels_that_never_vary(inner):
    with pytest.warns(UserWarning, match="is present in all training examples") as caught:
        model = OneVsRestClassifier(inner).fit(X, WITH_CONSTANTS)
    assert [str(own.message)[:12] for own in caught] == ["Label not 0 ", "Label 6 is p"]
    alone = [clone(inner).fit(X, tag).predict(X) for tag in TAGS.T]
    assert_array_equal(model.predict(X), np.column_stack([0 * CODES, *alone, 0 * CODES + 1]))
    for name in ("predict_proba", "decision_function"):
        assert hasattr(model, name) == hasattr(inner, name)
        if hasattr(model, name):
            assert_array_equal(getattr(model, name)(X)[:, [0, -1]], WITH_CONSTANTS[:, [0, -1]])
    assert model.fit(X, WITH_CONSTANTS[:, [0, -1]]).predict(X[:1]).tolist() == [[0, 1]]
    assert model.fit(X, ["only"] * len(X)).predict(X[:1]).tolist() == ["only"]


@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, pd.DataFrame, np.float32, np.bool_, sparse.coo_array, lambda y: 2 * y - 1],
)
def test_tags_in_any_form(form):
    expected = OneVsRestClassifier(MultinomialNB()).fit(X, TAGS).predict(X)
    model = OneVsRestClassifier(MultinomialNB()).fit(X, form(TAGS))
    assert_array_equal(dense(model.predict(X)), expected)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([["a"], ["a", "b"]] * 60, "MultiLabelBinarizer"),
        ([{"a"}, {"b"}] * 60, "MultiLabelBinarizer"),
        ([["a", "b"]] * 120, "MultiLabelBinarizer"),
        (TAGS / 2, "Multioutput"),
        (TAGS + 1, "Multioutput"),
        (np.where(TAGS, np.nan, 0), "NaN"),
        (TAGS[1:], "inconsistent numbers of samples"),
        (None, "requires y"),
    ],
)
def test_bad_tags(y, message):
    with pytest.raises(ValueError, match=message):
        OneVsRestClassifier(LinearSVC()).fit(X, y)


def test_classes_that_are_all_improbable_still_share_the_probability():
    model = OneVsRestClassifier(LogisticRegression()).fit(X, CODES)
    expected = softmax(model.decision_function(X), axis=1)
    for own in model.estimators_:
        own.intercept_ -= 1000
    assert_allclose(model.predict_proba(X), expected, atol=1e-12)


def test_edits_of_the_models_are_seen():
    model = OneVsRestClassifier(LogisticRegression()).fit(X, TAGS)
    model.predict(X)
    model.estimators_[0].coef_[0, 3] += 1
    model.estimators_[1].sparsify()
    for other in (model.estimators_[2], linear_model.RidgeClassifier().fit(X, TAGS[:, 2])):
        model.estimators_[2] = other
        expected = np.column_stack([own.decision_function(X) for own in model.estimators_])
        assert_allclose(model.decision_function(X), expected, atol=1e-9)


def test_raw_text_and_kernels_reach_the_estimator_as_they_are():
    texts = [" ".join(f"w{word}" for word in np.flatnonzero(row)) for row in X]
    inner = make_pipeline(CountVectorizer(), MultinomialNB())
    theirs = multiclass.OneVsRestClassifier(inner).fit(texts, TAGS)
    assert_alike(OneVsRestClassifier(inner).fit(texts, TAGS), theirs, texts)
    linear, given = (OneVsRestClassifier(ferrofit.SVC(kernel=k)) for k in ("linear", "precomputed"))
    assert_allclose(cross_val_score(given, X @ X.T, CODES), cross_val_score(linear, X, CODES))


def test_parameters_by_column_name_and_routed_weights():
    frame, weights = pd.DataFrame(X).add_prefix("x"), np.linspace(0.1, 3, len(X))
    inner = LogisticRegression(bounds={"x2": (0, 0)})
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        OneVsRestClassifier(inner).fit(frame, TAGS, sample_weight=weights)
    with sklearn.config_context(enable_metadata_routing=True):
        model = OneVsRestClassifier(inner.set_fit_request(sample_weight="size"))
        model.fit(frame, TAGS, size=weights)
    for own, tag in zip(model.estimators_, TAGS.T, strict=True):
        assert_array_equal(own.coef_, clone(inner).fit(frame, tag, weights).coef_)
        assert own.feature_names_in_.tolist() == list(frame)


@pytest.mark.parametrize("inner", [MultinomialNB(), naive_bayes.MultinomialNB()])
@pytest.mark.parametrize("target", ["two classes", "classes", "tags"])
def test_batches_add_up_and_a_failed_one_changes_nothing(inner, target):
    y, model = TARGETS[target], OneVsRestClassifier(inner)
    whole = clone(model).fit(X, y)
    earlier = copy.copy(model.partial_fit(X[:1], y[:1], whole.classes_))
    stored = pickle.dumps(earlier)
    assert_alike(model.partial_fit(X[1:], y[1:]), whole, X)
    assert pickle.dumps(earlier) == stored
    model.estimators_[-1].set_params(class_prior=[1, 1, 1])
    stored = pickle.dumps(model)
    with pytest.raises(ValueError, match="priors"):
        model.partial_fit(X, y)
    assert pickle.dumps(model) == stored


def test_a_batch_cannot_revive_a_constant():
    model = OneVsRestClassifier(MultinomialNB()).fit(X, WITH_CONSTANTS)
    assert model.partial_fit(X, WITH_CONSTANTS).estimators_[1].class_count_.sum() == 240
    with pytest.raises(ValueError, match="Label 0 never varied"):
        model.partial_fit(X, 1 - WITH_CONSTANTS)


@pytest.mark.parametrize("inner", [LinearSVC(), ferrofit.SGDLogisticRegression(epochs=1)])
def test_threads_change_no_bit(inner):
    rows, tags, scores = np.tile(X, (5, 1)), np.tile(TAGS, (5, 1)), []
    for threads in (1, 3):
        np.random.seed(0)  # noqa: NPY002
        with threadpool_limits(threads):
            model = OneVsRestClassifier(inner).fit(rows, tags)
        scores.append(model.decision_function(X))
        assert model.estimators_[0].get_params() == inner.get_params()
    assert_array_equal(*scores)


def test_a_warning_from_the_threads_names_the_caller():
    model = OneVsRestClassifier(LogisticRegression(max_iter=1))
    with threadpool_limits(2), pytest.warns(ConvergenceWarning) as caught:
        model.fit(np.tile(X, (5, 1)), np.tile(TAGS, (5, 1)))
    assert [own.filename for own in caught] == [__file__]


def test_x_is_converted_once():
    rows = sparse.csc_array(np.tile(X, (100, 10)).astype(np.int16))
    tracemalloc.start()
    OneVsRestClassifier(MultinomialNB()).fit(rows, np.tile(TAGS, (100, 4)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * 12 * rows.nnz


@pytest.mark.skipif(sys.platform != "linux", reason="other systems promise any amount of memory")
def test_models_that_cannot_fit_in_memory_are_refused_with_their_size():
    rows, tags = sparse.eye(20_000, 2**26, format="csr"), sparse.eye(20_000, format="csr")
    with pytest.raises(MemoryError, match=r"a model for each label.* \d"):
        OneVsRestClassifier(LinearSVC()).fit(rows, tags)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends itself a signal")
def test_ctrl_c_stops_the_threads_and_keeps_the_model(run_python):
    script = """
        import os, signal, threading
        from ferrofit import *
        from helpers import blobs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = OneVsRestClassifier(SGDLogisticRegression()).fit(*blobs(classes=3))
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            model.set_params(estimator__epochs=10**9).fit(*blobs(5000, classes=5))
        except KeyboardInterrupt:
            print(model.n_classes_, any("label" in own.name for own in threading.enumerate()))
    """
    assert run_python(script, OMP_NUM_THREADS="2") == "3 False\n"


each_stored = pytest.mark.parametrize("inner", [LinearSVC(), LogisticRegression(), MultinomialNB()])
each_target = pytest.mark.parametrize(
    "y", [*TARGETS.values(), WITH_CONSTANTS], ids=[*TARGETS, "constants"]
)


@each_stored
@each_target
def test_saving_and_converting(inner, y, tmp_path):
    model = OneVsRestClassifier(inner, n_jobs=2).fit(X, y)
    ferrofit.save(model, tmp_path / "model")
    loaded = ferrofit.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    assert_alike(loaded, model, X, tolerance=0)
    plain = ferrofit.to_sklearn(model)
    assert b"ferrofit" not in pickle.dumps(plain)
    assert_alike(model, plain, X)
    back = ferrofit.from_sklearn(plain)
    assert type(back) is OneVsRestClassifier
    assert_alike(back, model, X)


def test_models_that_do_not_belong_together_are_not_saved(tmp_path):
    model = OneVsRestClassifier(LinearSVC()).fit(X, TAGS)
    for wrong in (
        [],
        [LinearSVC()],
        [LinearSVC().fit(X, CODES)],
        [LinearSVC().fit(TAGS, CODES > 1)],
    ):
        model.estimators_[4:] = wrong
        with pytest.raises(ValueError, match="a two-class model for each label"):
            ferrofit.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="use pickle"):
        ferrofit.save(OneVsRestClassifier(OTHERS[2]).fit(X, TAGS), tmp_path / "model")


def test_importing_a_model_with_the_wrong_threshold_warns():
    theirs = multiclass.OneVsRestClassifier(svm.LinearSVC()).fit(X, WITH_CONSTANTS)
    with pytest.warns(UserWarning, match="first label"):
        model = ferrofit.from_sklearn(theirs)
    assert_array_equal(model.predict(X), theirs.decision_function(X) > 0)


@each_stored
@each_target
def test_onnx_gives_the_same_labels(inner, y):
    pytest.importorskip("skl2onnx", exc_type=ImportError)
    runtime = pytest.importorskip("onnxruntime")
    model = OneVsRestClassifier(inner).fit(X, y)
    graph = importlib.import_module("ferrofit.onnx").export(model, X)
    labels = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})[0]
    assert labels.tolist() == dense(model.predict(X)).tolist()
