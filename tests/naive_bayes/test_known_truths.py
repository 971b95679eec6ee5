"""WeightedNB on tables whose true probabilities are known."""

import numpy as np
import pandas as pd
import pytest
from ferrofit import LogisticRegression, WeightedNB
from ferrofit._parity.weighted import ReferenceWeightedNB
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.metrics import log_loss

ROWS = np.arange(2000)
LINE = ROWS[:, np.newaxis].astype(float)

#: Each class's logit, from two numbers and a category of 0 to 19.
TRUTHS = {
    "rare class": lambda a, b, c: [0 * a, 1.5 * a + b - 5],
    "near separation": lambda a, b, c: [0 * a, 25 * (a - 1)],
    "rare category": lambda a, b, c: [0 * a, 9.0 * (c == 7) + b - 5],
    "rare middle": lambda a, b, c: [0 * a, 4 - 200 * a**2],
    "both tails": lambda a, b, c: [0 * a, 2 * a**2 - 7],
    "many classes": lambda a, b, c: [k * a - k**2 / 6 + (c == k + 6) for k in range(-6, 6)],
    "noise": lambda a, b, c: [0 * a + np.log(share) for share in (0.9, 0.09, 0.01)],
}


def drawn(truth, rows, seed):
    """A table with skewed numbers, its labels, and their true probabilities."""
    rng = np.random.default_rng(seed)
    (a, b), c = rng.normal(size=(2, rows)), rng.integers(20, size=rows)
    logits = np.column_stack(TRUTHS[truth](a, b, c))
    X = pd.DataFrame({"a": np.exp(3 * a), "b": b**3, "c": pd.Categorical(c)})
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), special.softmax(logits, 1)


def survey(kind, rows, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "none": np.ones(rows),
        "twice": np.full(rows, 2),
        "ten times": np.full(rows, 10),
        "uneven": rng.integers(1, 6, rows),
        "whole": rng.integers(50, 200, rows),
        "skewed": np.ceil(100 * rng.lognormal(size=rows)),
        "fractional": rng.uniform(500, 5000, rows),
    }[kind]


@pytest.mark.parametrize("truth", TRUTHS)
@pytest.mark.parametrize("weights", ["none", "whole", "fractional"])
def test_finds_the_class_shares_and_nearly_the_true_loss(truth, weights):
    (X, y, _), weights = drawn(truth, 4000, 0), survey(weights, 4000)
    model = WeightedNB().fit(X, y, weights)
    shares = np.bincount(y, weights) / weights.sum()
    errors = np.sqrt(shares * (1 - shares) * (weights @ weights)) / weights.sum()
    means = np.average(model.predict_proba(X), axis=0, weights=weights)
    assert np.all(np.abs(means - shares) < 2 * errors)

    X, _, chances = drawn(truth, 4000, 1)
    excess = special.rel_entr(chances, model.predict_proba(X)).sum(axis=1).mean()
    assert excess < 0.01 * len(shares)


def test_few_rows_of_classes_that_never_overlap_give_sure_answers():
    y = np.arange(1090) % 3
    X = np.random.default_rng(0).normal(size=(1090, 9)) + 4 * np.eye(3)[y].repeat(3, axis=1)
    assert log_loss(y[90:], WeightedNB().fit(X[:90], y[:90]).predict_proba(X[90:])) < 0.01


@pytest.mark.parametrize("truth", TRUTHS)
def test_the_order_of_the_rows_changes_nothing(truth):
    (X, y, _), weights = drawn(truth, 1500, 0), survey("uneven", 1500)
    order = np.argsort(y, kind="stable")[::-1]
    ordered = WeightedNB().fit(X.iloc[order], y[order], weights[order])
    assert_allclose(
        ordered.predict_proba(X), WeightedNB().fit(X, y, weights).predict_proba(X), atol=1e-7
    )


@pytest.mark.parametrize(
    "cuts",
    [[1600], [1980], [40], [1000, 1700], [1000, 1020], [600, 610, 1900], range(50, 2000, 50)],
)
def test_classes_that_one_column_separates_are_all_predicted(cuts):
    y = np.digitize(ROWS, cuts)
    assert_array_equal(WeightedNB().fit(LINE, y).predict(LINE), y)


@pytest.mark.parametrize(("start", "end"), [(1000, 1010), (1000, 1100), (300, 340)])
def test_a_rare_class_amid_another_is_predicted(start, end):
    y = (start <= ROWS) & (end > ROWS)
    assert_array_equal(WeightedNB().fit(LINE, y).predict(LINE), y)


@pytest.mark.parametrize("start", [0, 700, 1985])
def test_a_rare_class_is_predicted_among_others_that_are_noise(start):
    is_rare = np.isin(ROWS, range(start, start + 15))
    y = np.where(is_rare, 2, np.random.default_rng(0).integers(2, size=2000))
    assert_array_equal(WeightedNB().fit(LINE, y).predict(LINE) == 2, is_rare)


@pytest.mark.parametrize("categories", [5, 20, 100])
@pytest.mark.parametrize("is_tallied", [False, True])
def test_a_class_of_one_category_is_predicted(categories, is_tallied):
    codes, weights = np.unique(ROWS % categories, return_counts=True)
    X = (codes if is_tallied else ROWS % categories)[:, np.newaxis]
    model = WeightedNB(distributions="categorical")
    model.fit(X, X[:, 0] == 3, weights if is_tallied else None)
    assert_array_equal(model.predict(codes[:, np.newaxis]), codes == 3)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_end_row_does_not_set_its_tail(sign):
    y = np.where(ROWS < 1000, ROWS % 10 == 0, ROWS % 10 != 9)
    queries = sign * np.array([[-1000], [0], [500], [1500], [1999], [3000]])
    chances = WeightedNB().fit(sign * LINE, y).predict_proba(queries)[:, 1]
    assert_allclose(chances, [0.1] * 3 + [0.9] * 3, atol=0.04)


@pytest.mark.parametrize("kind", ["twice", "ten times", "uneven", "whole", "skewed"])
@pytest.mark.parametrize(
    ("columns", "values", "distribution"),
    [(8, 20, "categorical"), (3, 10, "categorical"), (3, 5, "categorical"), (2, 30, "kde")],
)
def test_copies_and_survey_weights_leak_no_label(kind, columns, values, distribution):
    rng = np.random.default_rng(0)
    X, y = rng.integers(values, size=(3000, columns)), rng.random(3000) < 0.5
    weights, model = survey(kind, 500), WeightedNB(distributions=distribution)
    chances = model.fit(X[:500], y[:500], weights).predict_proba(X[500:])
    assert log_loss(y[500:], chances) < np.log(2) + 0.015
    rows = np.repeat(np.arange(500), weights.astype(int))
    assert_allclose(model.fit(X[rows], y[rows]).predict_proba(X[500:]), chances, atol=1e-6)


@pytest.mark.parametrize("kind", ["twice", "ten times", "whole", "fractional"])
def test_weights_on_a_single_column_of_categories_leak_no_label(kind):
    rng = np.random.default_rng(0)
    X, y = rng.integers(100, size=(3000, 1)), rng.random(3000) < 0.5
    model = WeightedNB(distributions="categorical").fit(X[:500], y[:500], survey(kind, 500))
    assert log_loss(y[500:], model.predict_proba(X[500:])) < np.log(2) + 0.015


def test_copied_rows_do_not_make_their_names_evidence():
    rng = np.random.default_rng(0)
    X = np.c_[np.arange(300), rng.integers(2, size=300)]
    y = rng.random(300) < 0.2 + 0.6 * X[:, 1]
    model = WeightedNB(distributions="categorical").fit(X.repeat(3, axis=0), y.repeat(3))
    assert model.weights_[0] == 0
    assert_allclose(model.predict_proba([[-5, 0], [-5, 1]])[:, 1], [0.2, 0.8], atol=0.07)


def panel(people, extras, seed):
    """Four rows of each person, which share five columns of noise and differ in the `extras`."""
    rng, rows = np.random.default_rng(seed), np.arange(4 * people)
    columns = {
        "id": [f"{seed}-{row}" for row in rows],
        "row": rows.astype(float),
        "visit": rows % 4.0,
        "time": rng.random(len(rows)),
        "clinic": pd.Categorical(rng.integers(100, size=len(rows))),
    }
    X = pd.DataFrame(rng.normal(size=(people, 5)).repeat(4, axis=0), columns=list("abcde"))
    return X.assign(**{name: columns[name] for name in extras.split()}), rng


@pytest.mark.parametrize(
    "extras", ["id", "row", "visit", "clinic", "id time", "id visit", "row time visit"]
)
def test_copies_that_differ_in_a_few_columns_leak_no_label(extras):
    (X, rng), (new, _) = panel(500, extras, 0), panel(1000, extras, 1)
    chances = WeightedNB().fit(X, (rng.random(500) < 0.5).repeat(4)).predict_proba(new)
    assert -np.log(chances).mean() < np.log(2) + 0.015


def test_two_measurements_are_enough_to_show_copies_with_an_id():
    (X, rng), (new, _) = panel(500, "id", 0), panel(1000, "id", 1)
    model = WeightedNB().fit(X[["a", "b", "id"]], (rng.random(500) < 0.5).repeat(4))
    assert -np.log(model.predict_proba(new[["a", "b", "id"]])).mean() < np.log(2) + 0.015


@pytest.mark.parametrize("column", ["visit", "clinic"])
def test_a_column_that_varies_among_copies_is_learnt(column):
    def effect(X):
        return 2 * (X[column].astype(float).to_numpy() % 2) - 1

    (X, rng), (new, _) = panel(1000, f"id {column}", 0), panel(1000, f"id {column}", 1)
    y = effect(X) + 2 * rng.logistic(size=1000).repeat(4) > 0
    truth = special.expit(np.outer(effect(new), [-0.5, 0.5]))
    # A model without the column is 0.03 from the truth.
    assert special.rel_entr(truth, WeightedNB().fit(X, y).predict_proba(new)).sum(1).mean() < 0.015


def test_copies_that_differ_fit_alike_in_any_order_by_weight_and_in_the_reference():
    X, rng = panel(300, "clinic time", 0)
    y = (4 * X.a * X.b + X.c + X.time + rng.logistic(size=300).repeat(4) > 0).to_numpy()
    weights = survey("uneven", len(y))
    model = WeightedNB().fit(X, y, weights)
    rows = rng.permutation(np.arange(len(y)).repeat(weights))
    for other in WeightedNB(), ReferenceWeightedNB():
        chances = other.fit(X.iloc[rows, ::-1], y[rows]).predict_proba(X.iloc[:, ::-1])
        assert_allclose(chances, model.predict_proba(X), atol=1e-5)


#: R's `Titanic` and `UCBAdmissions`, with the class as the first axis.
COUNTS = {
    "Titanic": np.reshape(
        [
            [0, 0, 35, 0, 0, 0, 17, 0, 118, 154, 387, 670, 4, 13, 89, 3],
            [5, 11, 13, 0, 1, 13, 14, 0, 57, 14, 75, 192, 140, 80, 76, 20],
        ],
        (2, 2, 2, 4),
    ),
    "UCBAdmissions": np.reshape(
        [
            [512, 353, 120, 138, 53, 22, 89, 17, 202, 131, 94, 24],
            [313, 207, 205, 279, 138, 351, 19, 8, 391, 244, 299, 317],
        ],
        (2, 2, 6),
    ),
}


@pytest.mark.parametrize("counts", COUNTS.values(), ids=COUNTS)
def test_a_true_table_of_counts_fits_as_well_as_its_logit_model(counts):
    y, *columns = np.indices(counts.shape).reshape(counts.ndim, -1)
    X, weights = pd.DataFrame(np.transpose(columns)).astype("category"), counts.ravel()
    dummies = pd.get_dummies(X, drop_first=True).astype(float)
    ours = WeightedNB().fit(X, y, weights).predict_proba(X)
    best = LogisticRegression(C=np.inf).fit(dummies, y, weights).predict_proba(dummies)
    assert (
        log_loss(y, ours, sample_weight=weights) < log_loss(y, best, sample_weight=weights) + 0.002
    )


@pytest.mark.parametrize("events", [(20, 20, 45), (0, 0, 50), (200, 0, 25)])
def test_an_unknown_category_gives_the_class_shares_and_a_gap_its_own(events):
    sizes = [200, 200, 50]
    X = pd.DataFrame({"job": np.repeat(["clerk", "nurse", None], sizes)})
    y = np.concatenate([np.arange(size) < count for size, count in zip(sizes, events, strict=True)])
    model = WeightedNB().fit(X, y)
    assert not model.feature_evidence([{"job": "pilot"}]).any()
    unknown, gap = model.predict_proba(pd.DataFrame({"job": ["pilot", None]}))[:, 1]
    assert unknown == pytest.approx(sum(events) / 450)
    assert gap == pytest.approx(events[2] / 50, abs=0.06)


@pytest.mark.parametrize("truth", TRUTHS)
@pytest.mark.parametrize(("column", "cell"), [("a", np.nan), ("c", np.nan), ("c", 99)])
def test_a_cell_that_training_never_saw_keeps_the_class_shares(truth, column, cell):
    X, y, _ = drawn(truth, 4000, 0)
    model, unseen = WeightedNB().fit(X, y), X.assign(**{column: cell})
    assert not model.feature_evidence(unseen)[:, :, X.columns.get_loc(column)].any()
    assert_allclose(model.predict_proba(unseen).mean(axis=0), np.bincount(y) / len(y), atol=0.02)
