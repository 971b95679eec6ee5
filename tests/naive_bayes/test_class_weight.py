"""`WeightedNB`'s `class_weight`, against scikit-learn's meaning of it."""

import numpy as np
import pandas as pd
import pytest
from ferrofit import WeightedNB
from numpy.testing import assert_allclose, assert_array_equal
from routes import assert_graph_agrees, assert_routes_agree
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(6000, 2)), columns=["a", "b"])
Y = np.array(["x", "y", "z"])[
    (np.c_[0 * X.a, X.a - 1, X.b - 2.5] + RNG.gumbel(size=(6000, 3))).argmax(axis=1)
]


@pytest.mark.parametrize("choice", ["balanced", {"y": 3}, {"x": 0.5, "y": 2, "z": 7, "w": 9}])
def test_it_agrees_with_a_weighted_logistic_regression(choice, tmp_path):
    model = WeightedNB(class_weight=choice).fit(X, Y)
    expected = LogisticRegression(class_weight=choice).fit(X, Y).predict_proba(X)
    assert abs(model.predict_proba(X) - expected).mean() < 0.02
    assert_routes_agree(model, X[:50], tmp_path)


def test_whole_weights_are_not_taken_for_repeats():
    coarse, series = X.round(), pd.Series({"z": 20, "x": 1, "y": 5})
    plain, weighted = (WeightedNB(class_weight=own).fit(coarse, Y) for own in (None, series))
    assert_array_equal(weighted.feature_evidence(coarse), plain.feature_evidence(coarse))
    shares = pd.Series(Y).value_counts().sort_index() * series.sort_index()
    assert_allclose(softmax(weighted.intercept_), shares / shares.sum())


def test_balanced_counts_the_sample_weights():
    model = WeightedNB(class_weight="balanced").fit(X, Y, np.where(Y == "x", 0.3, 1.1))
    assert_allclose(softmax(model.intercept_), 1 / 3)


def test_a_class_without_weight_is_never_predicted():
    model = WeightedNB(class_weight={"x": 0}).fit(X, Y)
    assert_array_equal(model.predict_proba(X)[:, 0], 0)
    assert_graph_agrees(model, X[:50])


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"X": 2}, "class_weight refers to 'X'"),
        ({"x": -1}, "class_weight must be finite and not negative"),
        ([0, 0, 0], "class_weight times sample_weight is zero"),
        ([1, 2], "class_weight has 2 entries, but y has 3 classes"),
    ],
)
def test_impossible_weights_are_refused(choice, message):
    with pytest.raises(ValueError, match=message):
        WeightedNB(class_weight=choice).fit(X, Y)
