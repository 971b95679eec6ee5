"""The four count models, against scikit-learn's and against closed forms."""

import pickle
import tracemalloc

import ferrofit
import numpy as np
import pandas as pd
import polars as pl
import pytest
import threadpoolctl
from ferrofit import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from helpers import each
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

MODELS = [MultinomialNB(), ComplementNB(), BernoulliNB(), CategoricalNB()]
METHODS = ["predict_proba", "predict_log_proba", "predict_joint_log_proba"]


def counts(rows=300, features=21, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    return rng.poisson(rng.gamma(1, 0.6, (classes, features))[y]), y


X, Y = counts()
WEIGHTS = np.random.default_rng(1).uniform(0, 2, len(Y)) * (np.arange(len(Y)) % 7 > 0)


def unsorted(X):
    X = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((X.data, X.shape[1] - 1 - X.indices, X.indptr), shape=X.shape)


def with_repeats(X):
    X = unsorted(X)
    return sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)


def assert_same_attributes(model, expected):
    for name in (name for name in vars(expected) if name.endswith("_")):
        ours, theirs = getattr(model, name), getattr(expected, name)
        for pair in (
            zip(ours, theirs, strict=True) if isinstance(theirs, list) else [(ours, theirs)]
        ):
            assert np.shape(pair[0]) == np.shape(pair[1])
            assert_allclose(*pair, rtol=1e-12, atol=1e-12, err_msg=name)


@each(
    [
        *MODELS,
        MultinomialNB(alpha=np.linspace(0.1, 2, 21), fit_prior=False),
        ComplementNB(norm=True, alpha=0.3),
        BernoulliNB(binarize=1, alpha=0.01),
        CategoricalNB(min_categories=15, alpha=2),
    ]
)
@pytest.mark.parametrize("classes", [1, 2, 11])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_it_is_scikit_learns_model(model, classes, weights):
    X, y = counts(classes=classes)
    expected = getattr(naive_bayes, type(model).__name__)(**model.get_params()).fit(X, y, weights)
    for store in (
        np.asarray,
        np.asfortranarray,
        sparse.csc_matrix,
        lambda X: sparse.csr_array(X, dtype=np.float32),
        unsorted,
        with_repeats,
        lambda X: with_repeats(X.T).T,
    ):
        assert_same_attributes(model.fit(store(X), y, weights), expected)
        assert_array_equal(model.predict(store(X)), expected.predict(X))
        for method, rows in zip(METHODS * 2, [X] * 3 + [X[:1]] * 3, strict=True):
            theirs = getattr(expected, method)(rows)
            assert_allclose(getattr(model, method)(store(rows)), theirs, atol=1e-11)


@each(MODELS)
@pytest.mark.parametrize("size", [1, 7, 200])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_any_batching_gives_the_same_model(model, size, store):
    rows = np.argsort(Y, kind="stable")[1::3]
    weights = WEIGHTS + 0.1
    expected = clone(model).fit(X[rows], Y[rows], weights[rows])
    for batch in np.split(rows, range(size, len(rows), size)):
        model.partial_fit(store(X[batch]), Y[batch], [0, 1, 2], weights[batch])
    assert_same_attributes(model, expected)


@each([*MODELS, ComplementNB(norm=True)])
@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("fit_prior", [True, False])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_no_smoothing_empty_rows_and_empty_classes_give_no_nan(model, alpha, fit_prior, store):
    rows = store([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]])
    model.set_params(alpha=alpha, fit_prior=fit_prior)
    if isinstance(model, CategoricalNB):
        model.set_params(min_categories=2)
    model.partial_fit(rows, [0, 0, 1, 2], classes=[0, 1, 2, 3])
    queries = store((np.arange(16)[:, None] >> np.arange(4)) & 1)
    assert not np.isnan(np.asarray(model.feature_log_prob_)).any()
    assert not any(np.isnan(getattr(model, method)(queries)).any() for method in METHODS)
    assert_allclose(model.predict_proba(queries).sum(axis=1), 1)
    if fit_prior and not isinstance(model, ComplementNB):
        assert not model.predict_proba(queries)[:, 3].any()


@each(MODELS)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_no_smoothing_is_the_limit_of_little_smoothing(model, store):
    X, y = counts(40, 9)
    expected = getattr(naive_bayes, type(model).__name__)(alpha=1e-11).fit(X, y).predict_proba(X)
    assert_allclose(
        model.set_params(alpha=0).fit(X, y).predict_proba(store(X)), expected, atol=1e-8
    )


def test_a_row_that_rules_out_every_class_goes_to_the_least_ruled_out():
    model = MultinomialNB(alpha=0).fit([[3, 0], [0, 3]], ["a", "b"])
    assert_array_equal(model.predict_proba([[2, 1], [1, 1]]), [[1, 0], [0.5, 0.5]])
    assert_array_equal(model.predict_joint_log_proba([[2, 1]]), [[-np.inf, -np.inf]])


@pytest.mark.parametrize("alpha", [0, [1, 1e-11]])
def test_an_unforced_alpha_is_raised_with_a_warning(alpha):
    with pytest.warns(UserWarning, match="alpha too small") as caught:
        model = MultinomialNB(alpha=alpha, force_alpha=False).fit([[1, 0]], [0])
    assert caught[0].filename == __file__
    assert_allclose(np.exp(model.feature_log_prob_[0, 1]), 1e-10 / (1 + np.max(alpha)))


@pytest.mark.parametrize(
    ("alpha", "message"),
    [([1, -0.1], "greater than 0"), ([1, 2, 3], "Got 3 elements"), ([1, np.nan], "alpha must be")],
)
def test_a_bad_array_of_alphas(alpha, message):
    with pytest.raises(ValueError, match=message):
        MultinomialNB(alpha=alpha).fit([[1, 0]], [0])


def test_bernoulli_takes_an_alpha_for_each_feature():
    model = BernoulliNB(alpha=[1, 2, 3]).fit([[1, 0, 1], [1, 0, 0], [0, 1, 0]], [0, 0, 1])
    assert_allclose(np.exp(model.feature_log_prob_), [[3 / 4, 2 / 6, 4 / 8], [1 / 3, 3 / 5, 3 / 7]])


@each([*MODELS[:2], BernoulliNB(binarize=None), MODELS[3]])
@pytest.mark.parametrize(
    ("value", "message"),
    [(-1, "Negative values.*column 'x4' holds -1; "), (np.nan, "NaN.*'x4'"), (np.inf, "inf.*'x4'")],
)
def test_a_bad_cell_is_named_and_loses_nothing(model, value, message):
    frame = pd.DataFrame(1.0 * (X > 0)).add_prefix("x")
    before = pickle.dumps(model.fit(frame, Y))
    frame.loc[17, "x4"] = value
    for call in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=message):
            call(frame, Y)
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="column 4"):
        model.fit(sparse.csr_array(frame.to_numpy()), Y)


@each(MODELS)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_predicting_names_a_cell_that_is_not_finite(model, store, value):
    queries = X.astype(float)
    queries[290, 4] = value
    with pytest.raises(ValueError, match="row 290, column 4"):
        model.fit(X, Y).predict(store(queries))


def test_what_cannot_be_a_category_or_a_flag():
    model = CategoricalNB().fit(pd.DataFrame({"a": [0, 1], "b": [0, 2]}), [0, 1])
    with pytest.raises(ValueError, match=r"'b' holds the category 3.*0 to 2.*min_categories"):
        model.predict(pd.DataFrame({"a": [0], "b": [3]}))
    with pytest.raises(ValueError, match=r"column 1 needs .* categories.*OrdinalEncoder"):
        model.fit([[0, 1e15], [1, 0]], [0, 1])
    with pytest.raises(ValueError, match=r"column 1 holds values above 1.*binarize"):
        BernoulliNB(binarize=None).fit([[0, 9], [1, 0]], [0, 1])
    with pytest.raises(ValueError, match="too large"):
        MultinomialNB().fit([[1e308, 1e308], [1, 0]], [0, 1])


@each(MODELS[:3])
def test_sparse_rows_stay_sparse(model):
    rows = sparse.eye_array(100_000, 300_000, format="csr")
    y = np.arange(100_000) % 2
    assert_array_equal(model.fit(rows, y).predict(rows), y)


@each(MODELS[:3])
def test_one_row_copies_nothing_the_size_of_the_vocabulary(model, monkeypatch):
    rows = sparse.eye_array(2, 300_000, format="csr")
    model.fit(rows, [0, 1]).predict(rows)
    monkeypatch.delattr(ferrofit._ferrofit, "count_model")
    tracemalloc.start()
    predicted, peak = model.predict(rows[[1]]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predicted == [1]
    assert peak < 300_000


@each(MODELS[:3])
@pytest.mark.parametrize("restore", [lambda m: m, lambda m: pickle.loads(pickle.dumps(m))])
def test_predictions_follow_every_edit(model, restore):
    reference = getattr(naive_bayes, type(model).__name__)().fit(X, Y)
    model = restore(model.fit(X, Y))

    def check():
        reference.feature_log_prob_ = np.array(vars(model)["feature_log_prob_"])
        assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-12)

    check()
    model.feature_log_prob_[0, 1] -= 1
    check()
    view = model.feature_log_prob_[1]
    check()
    view -= 1
    check()
    model.feature_log_prob_ = (model.feature_log_prob_ - 1).tolist()
    check()


@each(MODELS)
@pytest.mark.parametrize("name", ["feature_log_prob_", "class_log_prior_"])
@pytest.mark.parametrize("damage", [lambda a: a[:-1], lambda a: [row * np.nan for row in a]])
def test_damaged_attributes_raise(model, name, damage):
    setattr(model.fit(X, Y), name, damage(getattr(model, name)))
    with pytest.raises(ValueError, match=r"shape|inconsistent"):
        model.predict(X)


@each(MODELS)
def test_the_same_bits_on_any_number_of_threads(model):
    X, y = counts(20_000, 40)
    weights, answers = np.random.default_rng(0).random(len(y)), []
    for rows in (X, sparse.csr_array(X)):
        for threads in (1, 3):
            with threadpoolctl.threadpool_limits({"_ferrofit": threads}):
                answers.append(model.fit(rows, y, weights).predict_proba(rows))
        assert_array_equal(answers[-1], answers[-2])


@each(MODELS)
def test_parameters_and_feature_names_are_checked(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)
    for name in model.get_params():
        with pytest.raises(InvalidParameterError, match=f"The '{name}' parameter"):
            clone(model).set_params(**{name: object()}).fit(X, Y)
    with pytest.raises(ValueError, match="a prior must be"):
        model.set_params(class_prior=[-1, 1, 1]).fit(X, Y)


@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.5, 0.7])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    "container", [np.asarray, list, pd.DataFrame, pl.DataFrame, sparse.csr_array]
)
def test_a_threshold_is_compared_in_the_precision_of_the_cells(threshold, dtype, container):
    if dtype is np.float16 and container in (pl.DataFrame, sparse.csr_array):
        pytest.skip("it has no half precision")
    cells = np.array([[threshold], [threshold], [0.9], [0.9]], dtype=dtype)
    cells[3] = np.nextafter(cells[0], dtype(1))
    X = container(cells)
    model = ferrofit.BernoulliNB(binarize=threshold).fit(X, [0, 0, 1, 1])
    assert model.feature_count_.tolist() == [[0], [2]]
    assert model.predict(X).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("binarize", [0.0, 1.5])
@pytest.mark.parametrize("least", [-2, 0, 1, 2])
def test_entries_that_share_a_column_are_one_flag(binarize, least):
    rng, y = np.random.default_rng(0), np.arange(3000) % 9 > 0
    cells = rng.integers(least, 4, 60_000) + 0.0, rng.integers(30, size=60_000)
    rows = sparse.csr_array((*cells, 20 * np.arange(3001)))
    flags, model = rows.toarray() > binarize, BernoulliNB(binarize=binarize).fit(rows, y)
    assert_array_equal(model.feature_count_, [flags[~y].sum(axis=0), flags[y].sum(axis=0)])


def test_flags_are_counted_past_sixteen_bits():
    # One task counts all these rows, since they have few entries for so wide a table.
    columns = np.c_[np.zeros((70_000, 2), int), 2 * np.arange(1, 70_001)].ravel()
    rows = sparse.csr_array((np.ones(len(columns)), columns, 3 * np.arange(70_001)))
    model = BernoulliNB().fit(rows, np.zeros(70_000))
    assert model.feature_count_[0].tolist() == [70_000] + [0, 1] * 70_000
