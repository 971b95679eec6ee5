"""Copies of rows that differ in a few columns, such as an ID, while the others are coarse."""

import numpy as np
import pandas as pd
import pytest
from ferrofit import KernelNB, MixedNB, WeightedNB
from ferrofit._parity.features import read_features
from ferrofit._parity.references import ReferenceNB
from ferrofit._parity.weighted import ReferenceWeightedNB
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

UNEVEN = range(1, 8)


def panel(shape, extras, copies=(4,), seed=0, people=500):
    """Rows with `shape` (columns, categories), or measurements, and the person of each."""
    rng, (columns, categories) = np.random.default_rng(seed), shape
    person = np.arange(people).repeat(rng.choice(copies, people))
    rows = np.arange(len(person))
    X = pd.DataFrame(rng.random((people, columns))[person]).add_prefix("x")
    X = (X * categories).astype(int).astype("category") if categories else X
    varying = {
        "id": [f"{seed}-{row}" for row in rng.permutation(rows)],
        "row": rows / len(rows),
        "time": rng.random(len(rows)),
        "day": rng.integers(365, size=len(rows)).astype(float),
        "weekday": pd.Categorical(rng.integers(7, size=len(rows))),
        "visit": (rows - person.searchsorted(person)).astype(float),
    }
    return X.assign(**{name: varying[name] for name in extras.split()}), person


def noise(person, classes=2):
    return np.random.default_rng(7).integers(classes, size=person[-1] + 1)[person]


def excess_over_chance(model, X):
    chances = model.predict_proba(X)
    return -np.log(chances * chances.shape[1]).mean()


@pytest.mark.parametrize("extras", ["id", "row", "id time", "visit", "weekday", "row day visit"])
@pytest.mark.parametrize("copies", [(2,), (4,), UNEVEN])
@pytest.mark.parametrize("shape", [(3, 10), (2, 5)])
def test_copies_of_coarse_rows_leak_no_label(shape, copies, extras):
    (X, person), (new, _) = panel(shape, extras, copies), panel(shape, extras, copies, seed=1)
    assert excess_over_chance(WeightedNB().fit(X, noise(person)), new) < 0.015


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("weights", [None, 0.37, 90])
def test_nor_do_they_without_pairs_or_with_weights(classes, weights):
    (X, person), (new, _) = panel((2, 30), "id"), panel((2, 30), "id", seed=1)
    weights = weights and weights * (1 + person % 3)
    model = WeightedNB(interactions=0).fit(X, noise(person, classes), weights)
    assert excess_over_chance(model, new) < 0.015


@pytest.mark.parametrize(("people", "extras"), [(40, "id"), (500, "id row time day visit")])
def test_nor_do_few_families_or_many_varying_columns(people, extras):
    (X, person), (new, _) = panel((6, 0), extras, people=people), panel((6, 0), extras, seed=1)
    assert excess_over_chance(WeightedNB().fit(X, noise(person)), new) < 0.05


@pytest.mark.parametrize("extras", ["", "id", "time", "visit"])
@pytest.mark.parametrize(("copies", "people"), [((1,), 2000), ((4,), 1500)])
def test_a_true_pair_is_not_taken_for_copies(copies, people, extras):
    (X, _), (new, _) = (panel((2, 5), extras, copies, seed, people) for seed in (0, 1))
    y, truth = ((own.x0.astype(int) + own.x1.astype(int)) % 2 for own in (X, new))
    assert log_loss(truth, WeightedNB().fit(X, y).predict_proba(new)) < 0.05


def test_separate_rows_that_a_fine_pair_decides_are_not_copies():
    X = np.random.default_rng(0).integers(10, size=(3000, 2))
    model = WeightedNB(distributions="categorical").fit(X[:2000], X[:2000].sum(axis=1) % 2)
    assert_array_equal(model.predict(X[2000:]), X[2000:].sum(axis=1) % 2)


@pytest.mark.parametrize(
    ("shape", "extras", "copies"),
    [
        ((3, 10), "id", (4,)),
        ((3, 10), "id time", UNEVEN),
        ((3, 5), "visit", UNEVEN),
        ((3, 10), "weekday", (4,)),
        ((2, 5), "row", UNEVEN),
    ],
)
def test_they_fit_alike_in_any_order_and_in_the_reference(shape, extras, copies):
    (X, person), rng = panel(shape, extras, copies), np.random.default_rng(2)
    a, b = (X[name].astype(int) / (shape[1] - 1) - 0.5 for name in ("x0", "x1"))
    y = (2 * a + 16 * a * b + rng.logistic(size=500)[person] > 0).to_numpy()
    chances, rows = WeightedNB().fit(X, y).predict_proba(X), rng.permutation(len(y))
    for other in WeightedNB(), ReferenceWeightedNB():
        other.fit(X.iloc[rows, ::-1], y[rows])
        assert_allclose(other.predict_proba(X.iloc[:, ::-1]), chances, atol=1e-5)


@pytest.mark.parametrize("kind", [KernelNB, MixedNB])
@pytest.mark.parametrize("extras", ["row", "visit", "time visit"])
def test_a_varying_column_leaves_the_bandwidths_of_copies(kind, extras):
    X, person = panel((4, 0), extras, (10,), people=100)
    model, y = kind().fit(X, noise(person)), noise(person)
    if kind is KernelNB:
        singles = kind().fit(X.iloc[::10, :4], y[::10])
        assert_allclose(model.bandwidth_[:, :4], singles.bandwidth_)
    expected = ReferenceNB().fit(X, y).predict_proba(X[:50])
    assert_allclose(model.predict_proba(X[:50]), expected, atol=1e-6)


def test_the_reference_gets_numbers_stored_as_text_as_the_estimator_reads_them():
    X, person = panel((2, 0), "visit", (2,), people=150)
    y = X.x0 + noise(person) > 1
    text = (1000 * X).round(2).astype(str).mask(X > 0.97).assign(code=[f"0{n % 3}" for n in person])
    features, _ = read_features(text, None, [])
    expected = ReferenceWeightedNB().fit(features, y).predict_proba(features)
    assert_allclose(WeightedNB().fit(text, y).predict_proba(text), expected, atol=1e-5)
