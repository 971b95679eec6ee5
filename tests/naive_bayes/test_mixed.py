"""MixedNB, and what all naive Bayes models share: missing values and explanations."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from ferrofit import GaussianNB, KernelNB, MixedNB
from helpers import blobs, column, each
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from sklearn.naive_bayes import CategoricalNB

FAMILY = [GaussianNB(var_smoothing=0), KernelNB(), MixedNB(distributions={0: "gaussian"})]
TABLE = {
    "weight": [1.0, 2.0, None, 7.0, 8.0, 9.5],
    "colour": ["red", "red", "blue", None, "blue", "green"],
    "ripe": [True, None, True, False, False, True],
    "seeds": [0, 1, 2, 5, None, 7],
}
LABELS = ["a", "a", "a", "b", "b", "b"]


def with_gaps(seed=0):
    X, y = blobs(900, 4, seed=seed)
    X[np.random.default_rng(seed).random(X.shape) < 0.2] = np.nan
    return X, y


@each(FAMILY)
def test_a_missing_cell_is_skipped(model):
    X, y = with_gaps()
    likelihoods = model.fit(X, y).feature_log_likelihood(X)
    for feature in (0, 3):
        seen = ~np.isnan(X[:, feature])
        is_gaussian = isinstance(model, GaussianNB) or (isinstance(model, MixedNB) and feature == 0)
        alone = GaussianNB(var_smoothing=0) if is_gaussian else KernelNB()
        cells = column(X[seen, feature])
        expected = alone.fit(cells, y[seen]).feature_log_likelihood(cells)[:, :, 0]
        assert_allclose(likelihoods[seen, :, feature], expected, rtol=1e-7)
        assert not likelihoods[~seen, :, feature].any()


@each(FAMILY)
def test_explanations_add_up(model):
    X, y = with_gaps()
    model.fit(X, y)
    total = model.feature_log_likelihood(3 * X).sum(axis=2) + np.log(model.class_prior_)
    assert_allclose(total, model.predict_joint_log_proba(3 * X), rtol=1e-12, atol=1e-12)


@each(FAMILY)
def test_nothing_observed_gives_the_priors(model):
    model.set_params(priors=[0.2, 0.3, 0.5]).fit(*with_gaps())
    assert_allclose(model.predict_proba(np.full((1, 4), np.nan)), [[0.2, 0.3, 0.5]])


@pytest.mark.parametrize("kind", ["gaussian", "kde", "categorical", "poisson"])
def test_a_class_without_values_uses_those_of_all_classes(kind):
    X, y = column([np.nan, np.nan, 1, 2, 2, 5, 7]), [0, 0, 1, 1, 1, 2, 2]
    model = MixedNB(distributions=kind)
    pooled = clone(model).fit(X[2:], np.zeros(5)).feature_log_likelihood(X[2:])
    assert_allclose(model.fit(X, y).feature_log_likelihood(X[2:])[:, 0], pooled[:, 0])


@each([*FAMILY, MixedNB(distributions="categorical")])
def test_a_feature_without_values_has_no_effect(model):
    X, y = blobs(features=2)
    X = X.round()
    expected = clone(model).fit(X, y).predict_proba(X)
    model.fit(np.c_[X, np.full(len(y), np.nan)], y)
    assert_allclose(model.predict_proba(np.c_[X, X[:, 0]]), expected, atol=1e-12)


@each([*FAMILY, KernelNB(min_density=0.1), MixedNB(distributions="categorical")])
@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_infinity_is_an_error(model, infinity):
    X, y = with_gaps()
    model.fit(X, y)
    X[500, 2] = infinity
    for call in (model.predict, model.feature_log_likelihood, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match=r"infinity.*column 2"):
            call(X)


@pytest.mark.parametrize(
    ("kind", "other"), [("gaussian", GaussianNB), ("kde", KernelNB), ("categorical", CategoricalNB)]
)
def test_one_kind_of_column_equals_the_plain_model(kind, other):
    X, y = blobs()
    X, weights = np.digitize(X, [-1, 0, 1]), np.linspace(1, 2, len(y))
    mixed = MixedNB(distributions=dict.fromkeys(range(5), kind)).fit(X, y, weights)
    expected = other().fit(X, y, weights).predict_joint_log_proba(X)
    assert_allclose(mixed.predict_joint_log_proba(X), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(TABLE),
        pd.DataFrame(TABLE).convert_dtypes(),
        pd.DataFrame(TABLE).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(TABLE).astype({"colour": "category"}),
        pd.DataFrame(TABLE).astype(object),
        pl.DataFrame(TABLE),
        pl.DataFrame(TABLE).cast({"colour": pl.Categorical}),
        [list(row) for row in zip(*TABLE.values(), strict=True)],
    ],
)
def test_a_table_as_it_comes(frame):
    model = MixedNB(distributions={3: "poisson"}, bandwidth=1.0).fit(frame, LABELS)
    assert list(model.distributions_.values()) == ["kde", "categorical", "categorical", "poisson"]
    assert list(model.categories_.values()) == [["blue", "green", "red"], [False, True]]
    likelihoods = np.exp(model.feature_log_likelihood(frame))
    near, far = stats.norm.pdf(1, [1, 2]).mean(), stats.norm.pdf(1, [7, 8, 9.5]).mean()
    expected = [[near, 3 / 6, 3 / 4, np.exp(-1)], [far, 1 / 5, 2 / 5, np.exp(-6)]]
    assert_allclose(likelihoods[0], expected)
    assert_allclose(likelihoods[5, :, 3], stats.poisson.pmf(7, [1, 6]))
    assert_allclose(likelihoods[[2, 3, 1, 4], :, range(4)], 1)


@pytest.mark.parametrize("library", [pd, pl])
def test_an_unseen_category_is_missing(library):
    model = MixedNB().fit(library.DataFrame(TABLE), LABELS)
    unseen = {"weight": [None], "colour": ["mauve"], "ripe": [None], "seeds": [None]}
    assert_allclose(model.predict_proba(library.DataFrame(unseen)), [[0.5, 0.5]])


def test_a_category_seen_only_without_weight_is_unseen():
    model = MixedNB().fit(pd.DataFrame(TABLE), LABELS, [1, 1, 1, 1, 1, 0])
    assert model.categories_["colour"] == ["blue", "red"]


def test_without_alpha_a_poisson_rate_of_zero_rules_out_any_count():
    model = MixedNB(distributions="poisson", alpha=0).fit(column([0, 0, 2, 4]), [0, 0, 1, 1])
    assert_allclose(model.predict_proba([[1], [1e308]]), [[0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("frame", "params", "message"),
    [
        (pd.DataFrame({"span": pd.interval_range(0, 6)}), {}, "'span' has the type Interval"),
        (pl.DataFrame({"nested": [[1]] * 6}), {}, "'nested' has the type List"),
        (pd.DataFrame(TABLE), {"distributions": {"colour": "kde"}}, "'colour' must hold numbers"),
        (
            pd.DataFrame(TABLE),
            {"distributions": {"weight": "poisson"}},
            "9.5, which is not a count",
        ),
        (pd.DataFrame(TABLE), {"distributions": {"color": "kde"}}, "refers to 'color'"),
        (pd.DataFrame(TABLE), {"distributions": {"ripe": "normal"}}, "Got 'normal'"),
        (pd.DataFrame(TABLE), {"bounds": {"ripe": (0, 1)}}, "'ripe' has bounds"),
        (pd.DataFrame(TABLE), {"bounds": {"seeds": (1, 9)}}, "column 'seeds' holds 0"),
    ],
)
def test_refusals_name_the_column(frame, params, message):
    with pytest.raises(ValueError, match=message):
        MixedNB(**params).fit(frame, LABELS)


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        (["few", "some", "many"], [0, 1]),
        ([0, 1, 3], ["none at all", "one"]),
        (pd.cut([0, 1, 3], 3), [0, 1]),
        (["01", "001", "2"], [1, 2]),
    ],
)
def test_cells_that_cannot_be_told_among_the_categories_are_refused(trained, asked):
    model = MixedNB(distributions="categorical").fit(pd.DataFrame({"kids": trained}), [0, 1, 1])
    with pytest.raises(ValueError, match=r"'kids' holds .* Convert the column"):
        model.predict(pd.DataFrame({"kids": asked}))


def test_an_integer_in_distributions_that_is_also_a_name_is_that_name():
    frame = pd.DataFrame([[0.0, 0, 0], [0, 0, 0]], columns=[1, 2, 3])
    model = MixedNB(distributions={1: "poisson"}, bounds=[None, (0, None), None], bandwidth=1.0)
    # Reflection doubles the density at a bound.
    expected = [1, 2 * stats.norm.pdf(0), stats.norm.pdf(0)]
    assert_allclose(np.exp(model.fit(frame, [0, 1]).feature_log_likelihood(frame)[0, 0]), expected)


IDS = [2**60, 2**60 + 1]


@pytest.mark.parametrize(
    "X",
    [
        np.array([IDS]).T,
        pd.DataFrame({"id": IDS}),
        pd.DataFrame({"id": [*IDS, None]}, dtype="Int64"),
        pl.DataFrame({"id": [*IDS, None]}),
        pd.DataFrame({"id": [*IDS, None]}, dtype="int64[pyarrow]"),
        pd.DataFrame({"id": IDS}, dtype="uint64[pyarrow]"),
        pa.table({"id": [*IDS, None]}),
    ],
)
def test_long_integers_stay_different_categories(X):
    model = MixedNB(distributions="categorical", priors=[0.5, 0.5]).fit(X, [0, 1, 1][: len(X)])
    assert list(model.categories_.values()) == [IDS]
    assert_allclose(model.predict_proba(X)[:2, 0], [2 / 3, 1 / 3])


@pytest.mark.parametrize(("trained", "asked"), [(float, np.int64), (np.int64, float)])
def test_long_integers_match_their_floats(trained, asked):
    X = np.array([[2**60 + 1], [2**61 + 1]])
    model = MixedNB(distributions="categorical").fit(X.astype(trained), [0, 1])
    assert_allclose(model.predict_proba(X.astype(asked))[:, 0], [2 / 3, 1 / 3])


@pytest.mark.parametrize("dtype", ["int64[pyarrow]", "Int64"])
def test_long_integers_are_numbers_in_any_frame(dtype):
    plain, y = pd.DataFrame({"time": [-(2**60), 2**59, 2**61 + 1, 2**62]}), [0, 0, 1, 1]
    expected = MixedNB().fit(plain, y).predict_proba(plain)
    assert_allclose(
        MixedNB().fit(plain.astype(dtype), y).predict_proba(plain.astype(dtype)), expected
    )


@pytest.mark.parametrize("cells", ["1 2 3 4 ? 6 7 8 9 10", "0 1 NA", "1 -", "0 1 ? n/a"])
def test_a_gap_marker_leaves_a_short_scale_numbers(cells):
    model = MixedNB().fit(pd.DataFrame({"score": cells.split() * 2}), [0, 1] * len(cells.split()))
    assert model.distributions_ == {"score": "kde"}


@pytest.mark.parametrize("cells", ["2 4 more", "2 3 4 5more", "<1 1 2 3-5 >5", "a b ?", "1 2 3+ ?"])
def test_ranges_in_a_short_scale_are_categories(cells):
    model = MixedNB().fit(pd.DataFrame({"size": cells.split() * 2}), [0, 1] * len(cells.split()))
    assert model.categories_ == {"size": sorted(cells.split())}


@pytest.mark.parametrize("alpha", [1.0, 0.2])
def test_a_rate_of_zero_is_lifted_and_no_other(alpha):
    X, y = np.array([[0, 0]] * 4 + [[1, 0], [2, 0]]), [0, 0, 0, 0, 1, 1]
    model = MixedNB(distributions="poisson", alpha=alpha).fit(X, y)
    rates = [[alpha / 4, 0], [1.5, 0]]
    assert_allclose(model.feature_log_likelihood([[1, 0]])[0], stats.poisson.logpmf([1, 0], rates))
    assert_allclose(model.predict_proba([[1, 3]]), model.predict_proba([[1, 0]]))
