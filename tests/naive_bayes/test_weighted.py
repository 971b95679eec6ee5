"""WeightedNB against its NumPy reference, and against data whose true probabilities are known."""

import ferrofit
import numpy as np
import pandas as pd
import polars as pl
import pytest
from ferrofit import WeightedNB
from ferrofit._parity.weighted import ReferenceWeightedNB
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits


def messy(rows=600, classes=2, seed=0):
    X, y = blobs(rows, 5, classes, seed)
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "skewed": np.exp(3 * X[:, 0]),
            "code": X[:, 1].round(),
            "gaps": np.where(rng.random(rows) < 0.1 * (1 + y), np.nan, X[:, 2]),
            "zeros": np.maximum(X[:, 3], 0),
            "copy": X[:, 0],
            "town": np.array(["Aue", "Hof", "Ulm", None])[(2 * X[:, 4]).astype(int) % 4],
            "flag": X[:, 1] > 0,
            "id": [f"row {row}" for row in range(rows)],
            "flat": 1.0,
            "empty": np.nan,
        }
    )
    return table, y


def independent(rows, seed=0):
    """Columns that are independent within each class, and the true log odds."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    X = rng.normal(size=(rows, 3)) + (y[:, np.newaxis] - 0.5)
    return X, y, X.sum(axis=1)


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_matches_the_reference(classes):
    X, y = messy(classes=classes)
    ours, theirs = (kind().fit(X[:400], y[:400]) for kind in (WeightedNB, ReferenceWeightedNB))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_matches_the_reference_on_a_wide_table(classes):
    X, y = blobs(90, 600, classes, spread=0.2)
    ours, theirs = (kind().fit(X[:60], y[:60]) for kind in (WeightedNB, ReferenceWeightedNB))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_matches_the_reference_on_too_many_terms_for_a_hessian():
    X, y = blobs(700, 165, 2, spread=0.1)
    ours, theirs = (kind().fit(X, y) for kind in (WeightedNB, ReferenceWeightedNB))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shift", [0, 0.5, 0.7, 0.9])
def test_matches_the_reference_on_a_faint_signal(classes, shift):
    X, y = np.random.default_rng(0).normal(size=(90, 40)), np.arange(90) % classes
    X[:, :3] += shift * (y[:, np.newaxis] == 1)
    ours, theirs = (kind().fit(X, y) for kind in (WeightedNB, ReferenceWeightedNB))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_matches_the_reference_on_enough_rows_to_sample_the_curvature():
    X, y = blobs(20_000, 2, 3)
    X, y = X[np.argsort(y)], np.sort(y)
    ours, theirs = (kind().fit(X, y) for kind in (WeightedNB, ReferenceWeightedNB))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_matches_the_reference_where_a_class_begins_abruptly(classes):
    X = np.random.default_rng(0).random((1500, 2)).round(3)
    y = np.digitize(X[:, 0], [0.5, 0.51]) % classes
    ours, theirs = (kind().fit(X[:1000], y[:1000]) for kind in (WeightedNB, ReferenceWeightedNB))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("values", [4, 8, 40])
@pytest.mark.parametrize("copies", [[3], [1, 2, 3, 4, 5], [20, 33, 47]])
def test_matches_the_reference_on_copies_of_coarse_rows(values, copies):
    rng = np.random.default_rng(0)
    codes = rng.integers(values, size=(400, 3))
    X = pd.DataFrame(
        {"a": codes[:, 0] / 2, "b": codes[:, 1] / 2, "c": [f"c{n}" for n in codes[:, 2]]}
    )
    y = rng.random(400) < 0.2 + 0.6 * codes[:, 0] / values
    rows = np.repeat(np.arange(300), rng.choice(copies, 300))
    ours, theirs = (kind().fit(X.iloc[rows], y[rows]) for kind in (WeightedNB, ReferenceWeightedNB))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_finds_the_true_probabilities_and_trusts_independent_columns_fully():
    X, y, log_odds = independent(40_000)
    model = WeightedNB().fit(np.exp(X), y)
    errors = model.predict_proba(np.exp(X))[:, 1] - special.expit(log_odds)
    assert np.abs(errors).mean() < 0.01
    # The kernel and the floor flatten the densities a little, and the weights make up for it.
    assert_allclose(model.weights_, 1, atol=0.1)


def test_copies_share_one_weight():
    X, y, _ = independent(3000)
    copied = X[:, [0, 0, 0, 0, 1, 2]]
    plain, model = WeightedNB().fit(X, y), WeightedNB().fit(copied, y)
    assert_allclose(model.weights_[:4], plain.weights_[0] / 4, rtol=0.05)
    assert np.abs(model.predict_proba(copied) - plain.predict_proba(X)).mean() < 0.01


def test_a_column_that_only_corrects_another_is_used():
    rng = np.random.default_rng(0)
    signal, nuisance = rng.normal(size=(2, 8000))
    y = rng.random(8000) < special.expit(2 * signal)
    X = np.c_[signal + nuisance, nuisance]
    chances = WeightedNB().fit(X[:4000], y[:4000]).predict_proba(X[4000:])
    assert log_loss(y[4000:], chances) < 1.02 * log_loss(y[4000:], special.expit(2 * signal[4000:]))


@pytest.mark.parametrize("weights", [None, np.arange(600) % 3 + 2, np.linspace(50, 900, 600)])
def test_names_and_constants_get_no_weight(weights):
    X, y = messy()
    learnt = dict(zip(X, WeightedNB().fit(X, y, weights).weights_, strict=True))
    assert [learnt[name] for name in ("id", "flat", "empty")] == [0, 0, 0]


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.6, 0.3, 0.1]])
def test_noise_gives_about_the_class_shares(shares):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6000, 20)), rng.choice(len(shares), 6000, p=shares)
    X[:, :5] = rng.integers(200, size=(6000, 5))
    model = WeightedNB(distributions=dict.fromkeys(range(5), "categorical"))
    chances = model.fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    assert log_loss(y[1000:], chances) < 1.03 * special.entr(shares).sum()


@pytest.mark.parametrize("shape", [(50, 300), (100, 1000), (1000, 500)])
@pytest.mark.parametrize("kind", ["kde", "categorical"])
def test_wide_noise_gives_about_the_class_shares(shape, kind):
    rows, columns = shape
    X = np.random.default_rng(0).integers(20, size=(2 * rows, columns))
    y = np.arange(rows) % 2
    model = WeightedNB(distributions=dict.fromkeys(range(columns), kind)).fit(X[:rows], y)
    assert log_loss(y, model.predict_proba(X[rows:])) < 1.05 * np.log(2)


def test_a_far_cell_counts_as_the_end_of_the_range():
    X, y = load_breast_cancer(return_X_y=True)
    model = WeightedNB().fit(X, y)
    for far, ends in [(1.7e308, X.max(axis=0)), (-1.7e308, X.min(axis=0))]:
        assert_array_equal(model.feature_evidence([[far] * 30]), model.feature_evidence([ends]))


def test_gaps_are_evidence_and_unseen_categories_are_not():
    y = np.repeat([0, 1, 0, 1], [900, 100, 100, 900])
    for value in (1.5, "known"):
        model = WeightedNB().fit(pd.DataFrame({"x": [value] * 1000 + [None] * 1000}), y)
        chances = model.predict_proba(pd.DataFrame({"x": [value, None]}))
        assert_allclose(chances[:, 1], [0.1, 0.9], atol=0.01)
    assert_allclose(model.predict_proba(pd.DataFrame({"x": ["new"]})), 0.5)
    X, y = blobs()
    assert not WeightedNB().fit(X, y).feature_evidence([[np.nan] * 5]).any()


def test_a_class_of_one_row_stays_rare():
    X, y = messy()
    y[0] = 2
    chances = WeightedNB().fit(X, y).predict_proba(X)[:, 2]
    assert 0.2 / 600 < chances.mean() < 5 / 600
    assert chances.max() < 0.1


def test_one_class_and_a_class_without_weight():
    X, y = blobs()
    assert_array_equal(WeightedNB().fit(X, 0 * y).predict_proba(X), 1)
    chances = WeightedNB().fit(X, y, y > 0).predict_proba(X)
    assert_array_equal(chances[:, 0], 0)
    assert_allclose(chances[:, 1:], WeightedNB().fit(X[y > 0], y[y > 0]).predict_proba(X))
    with pytest.raises(ValueError, match="zero"):
        WeightedNB().fit(X, y, np.zeros(len(y)))


@pytest.mark.parametrize("classes", [2, 4])
def test_evidence_adds_up_and_follows_the_weights(classes):
    X, y = messy(classes=classes)
    model = WeightedNB().fit(X, y)
    evidence = model.feature_evidence(X)
    assert evidence.shape == (600, classes, 10)
    assert model.weights_.min() >= 0
    model.weights_ = model.weights_ * (factors := np.arange(10) / 5)
    logits = evidence @ factors + model.intercept_
    assert_allclose(model.predict_log_proba(X), special.log_softmax(logits, axis=1), atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_whole_weights_are_repeats_and_other_weights_have_no_scale(classes):
    X, y = messy(classes=classes)
    X, counts = X.drop(columns="id"), np.arange(600) % 4
    rows = np.repeat(np.arange(600), counts)
    expected = WeightedNB().fit(X.iloc[rows], y[rows]).predict_proba(X)
    assert_allclose(WeightedNB().fit(X, y, counts).predict_proba(X), expected, atol=1e-7)
    expected = WeightedNB().fit(X, y).predict_proba(X)
    for weight in (1e-300, 1 / 600, 1000.5, 1e300):
        assert_allclose(WeightedNB().fit(X, y, weight).predict_proba(X), expected, atol=1e-7)


def test_copies_of_a_row_do_not_vouch_for_each_other():
    X, y = blobs(300, 10, 2)
    expected = WeightedNB().fit(X, y).predict_proba(X)
    assert_allclose(WeightedNB().fit(X, y, 100).predict_proba(X), expected, atol=1e-7)
    rows = np.repeat(np.arange(300), np.r_[200, 1 + 4 * y[1:]])
    ours, theirs = (kind().fit(X[rows], y[rows]) for kind in (WeightedNB, ReferenceWeightedNB))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("kind", ["kde", "categorical"])
def test_a_table_of_counts_gives_its_frequencies(kind):
    ages, cases = np.arange(40), np.linspace(100, 900, 40).round()
    X = np.c_[ages, 2000 - ages]
    model = WeightedNB(distributions=kind)
    model.fit(np.r_[X, X], np.repeat([1, 0], 40), np.r_[cases, 1000 - cases])
    assert_allclose(model.predict_proba(X)[:, 1], cases / 1000, atol=0.02)


def test_weights_that_balance_the_classes_move_the_odds():
    X, y, log_odds = independent(20_000)
    chances = WeightedNB().fit(X, y, np.where(y, 4.5, 0.5)).predict_proba(X)[:, 1]
    assert np.abs(chances - special.expit(log_odds + np.log(9))).mean() < 0.015


def test_only_a_narrow_bandwidth_follows_a_quick_wave():
    X = np.linspace(0, 1, 3000)[:, np.newaxis]
    y = np.sin(40 * X[:, 0]) > 0
    narrow, wide = (WeightedNB(adjust=adjust).fit(X, y).score(X, y) for adjust in (1e-300, 1e300))
    assert narrow > 0.9 > 0.6 > wide


@pytest.mark.parametrize("classes", [2, 3])
def test_the_same_bits_from_any_threads_or_frame(classes, tmp_path):
    X, y = messy(6000, classes)
    with threadpool_limits(1):
        ferrofit.save(WeightedNB().fit(X, y), tmp_path / "model")
    other = pl.from_pandas(X)
    expected = ferrofit.load(tmp_path / "model").predict_proba(X)
    assert_array_equal(WeightedNB().fit(other, y).predict_proba(other), expected)


def test_bad_input_is_named_and_leaves_the_model():
    X, y = messy()
    model = WeightedNB().fit(X, y)
    expected = model.predict_proba(X)
    for cell, message in [(np.inf, "infinity in column 'copy'"), (1e305, "column 'copy' holds")]:
        with pytest.raises(ValueError, match=message):
            model.fit(X.assign(copy=cell), y)
    with pytest.raises(ValueError, match=r"distributions\['code'\]. parameter of WeightedNB"):
        model.set_params(distributions={"code": "poisson"}).fit(X, y)
    assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize("name", ["weights_", "intercept_", "_starts", "_knots", "_evidence"])
def test_a_damaged_model_is_refused(name):
    X, y = blobs()
    model = WeightedNB().fit(X, y)
    whole = getattr(model, name)
    damaged = {"_starts": whole[::-1], "_knots": whole[:3]}.get(name, whole * np.nan)
    for value in (whole[1:], damaged):
        setattr(model, name, value)
        with pytest.raises(ValueError, match=r"shape|size|inconsistent"):
            model.predict(X)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_table_beyond_any_memory_is_refused():
    with pytest.raises(MemoryError, match="rows by columns by classes"):
        WeightedNB().fit(np.zeros((1_000_000, 4)), np.arange(1_000_000))
