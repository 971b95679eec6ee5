"""WeightedNB's pairs of columns, on tables whose true probabilities are known."""

import pickle

import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit import WeightedNB, plot
from ferrofit._parity.weighted import ReferenceWeightedNB
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_limits

#: The pair that each truth needs, and its log odds from signs that say nothing alone.
TRUTHS = {
    ("pay", "age"): lambda s: 1.5 * s.pay * s.age,
    ("pay", "town"): lambda s: 2 * np.tanh(s.pay) * s.town,
    ("town", "job"): lambda s: 1.5 * s.town * s.job,
    ("age", "debt"): lambda s: 2 * np.tanh(s.age) * s.debt,
    ("job", "debt"): lambda s: 1.5 * s.job * s.debt,
}


def drawn(pairs, rows=3000, classes=2, seed=0):
    """A table of skewed numbers, text and gaps, its labels, and their true probabilities."""
    rng = np.random.default_rng(seed)
    (pay, age, debt), (town, job) = rng.normal(size=(3, rows)), rng.integers(4, size=(2, rows))
    has_debt = rng.random(rows) < 0.5
    X = pd.DataFrame(
        {
            "pay": np.exp(2 * pay),
            "age": (40 + 8 * age).round(),
            "town": np.array(["Aue", "Hof", "Ulm", None])[town],
            "job": pd.Categorical(job),
            "debt": np.where(has_debt, debt, np.nan),
        }
    )
    signs = {"town": town % 2 * 2 - 1, "job": job // 2 * 2 - 1, "debt": has_debt * 2 - 1}
    signs = pd.DataFrame({"pay": pay, "age": age} | signs)
    logits = np.zeros((rows, classes))
    for number, pair in enumerate(pairs):
        logits[:, -1 - number % classes] += TRUTHS[pair](signs)
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), special.softmax(logits, 1)


def excess(model, X, chances):
    return special.rel_entr(chances, model.predict_proba(X)).sum(axis=1).mean()


def awkward(X):
    """With cells beyond the range, unknown categories, and gaps where training had none."""
    X = X[:300].astype({"job": object})
    X.loc[::7, "pay"], X.loc[::11, "age"], X.loc[::13, "pay"] = 1e30, -5, np.nan
    X.loc[::5, "town"], X.loc[::17, "job"] = "Rome", 9
    return X.astype({"job": "category"})


@pytest.fixture(scope="module", params=[2, 3])
def fitted(request):
    X, y, _ = drawn(TRUTHS, classes=request.param)
    return WeightedNB().fit(X, y), X, y


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("pair", TRUTHS, ids="-".join)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weights", [None, np.arange(3000) % 90 + 60, np.linspace(0.5, 2, 3000)])
def test_finds_the_pair_and_most_of_what_it_says(pair, classes, weights):
    X, y, _ = drawn([pair], classes=classes)
    model, additive = (WeightedNB(interactions=own).fit(X, y, weights) for own in ("auto", 0))
    strengths = model.feature_evidence(X)[:, -1, 5:].var(axis=0)
    assert strengths[model.interactions_.index(pair)] > 0.95 * strengths.sum()
    assert additive.interactions_ == []
    means = np.average(model.predict_proba(X), axis=0, weights=weights)
    assert_allclose(means, np.bincount(y, weights) / np.bincount(y, weights).sum(), atol=0.01)
    X, _, chances = drawn([pair], classes=classes, seed=1)
    assert excess(model, X, chances) < 0.2 * excess(additive, X, chances)


@pytest.mark.parametrize(("rows", "columns"), [(500, 32), (3000, 150)])
def test_finds_two_columns_that_matter_only_together_among_noise(rows, columns):
    X = np.random.default_rng(0).normal(size=(2 * rows, columns))
    y = X[:, 7] * X[:, 21] > 0
    model = WeightedNB().fit(X[:rows], y[:rows])
    assert model.interactions_ == [(7, 21)]
    assert model.score(X[rows:], y[rows:]) > 0.92


@pytest.mark.parametrize("shape", [(30, 4), (200, 10), (2000, 30), (100, 500)])
@pytest.mark.parametrize("kind", ["kde", "categorical"])
@pytest.mark.parametrize("copies", [1, 7])
def test_keeps_no_pair_where_columns_add_up(shape, kind, copies):
    rng = np.random.default_rng(0)
    X = rng.integers(10, size=shape)
    for y in (rng.integers(3, size=len(X)), X[:, 0] + X[:, 1] + 2 * rng.logistic(size=len(X)) > 9):
        assert WeightedNB(distributions=kind).fit(X, y, copies).interactions_ == []


@pytest.mark.parametrize("events", [[100, 900, 800, 300], [0, 1000, 1000, 0]])
def test_a_table_of_counts_gives_the_frequency_of_each_cell(events):
    X, events = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array(events)
    model = WeightedNB().fit(np.r_[X, X], np.repeat([1, 0], 4), np.r_[events, 1000 - events])
    assert_allclose(model.predict_proba(X)[:, 1], events / 1000, atol=0.04)


def test_a_rare_class_in_one_corner_is_predicted():
    X = np.random.default_rng(0).random((8000, 4))
    y = ((X[:, :2] < 0.1).all(axis=1) | (X[:, :2] > 0.9).all(axis=1)).astype(int)
    predicted = WeightedNB().fit(X[:4000], y[:4000]).predict(X[4000:])
    assert np.sum(predicted != y[4000:]) < 0.25 * y[4000:].sum()


def test_matches_the_reference(fitted):
    model, X, y = fitted
    X = X.astype({"job": object})
    theirs = ReferenceWeightedNB().fit(X, y)
    queries = awkward(X).astype({"job": object})
    assert_allclose(model.predict_proba(awkward(X)), theirs.predict_proba(queries), atol=1e-5)


@pytest.mark.parametrize(("rows", "columns", "values"), [(400, 40, 1000), (3000, 3, 3)])
def test_matches_the_reference_on_a_sample_and_on_counts(rows, columns, values):
    rng = np.random.default_rng(0)
    X = rng.integers(values, size=(rows, columns)) - (values - 1) / 2
    y = 2 * np.sign(X[:, -1] * X[:, -2]) + rng.logistic(size=rows) > 0
    ours, theirs = (kind().fit(X, y) for kind in (WeightedNB, ReferenceWeightedNB))
    assert ours.interactions_ == [(columns - 2, columns - 1)]
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_evidence_adds_up_and_an_unknown_cell_silences_its_pairs(fitted):
    model, X, _ = fitted
    X = awkward(X)
    evidence = model.feature_evidence(X)
    assert evidence.shape == (300, len(model.classes_), 5 + len(model.interactions_))
    logits = evidence.sum(axis=2) + model.intercept_
    assert_allclose(model.predict_log_proba(X), special.log_softmax(logits, axis=1), atol=1e-12)
    assert_allclose(evidence.sum(axis=1), 0, atol=1e-12)
    is_unknown = {"pay": X.pay.isna(), "town": X.town == "Rome", "job": X.job == 9}
    for term, pair in enumerate(model.interactions_, 5):
        expected = np.any([is_unknown.get(name, np.zeros(300, bool)) for name in pair], axis=0)
        assert_array_equal(~evidence[:, :, term].any(axis=1), expected)


def test_a_pair_leaves_to_its_columns_what_they_say_alone():
    X = np.random.default_rng(0).choice([-1, 1], size=(20_000, 2))
    y = X[:, 0] + 0.8 * X.prod(axis=1) + np.random.default_rng(1).logistic(size=20_000) > 0
    evidence = np.diff(WeightedNB().fit(X, y).feature_evidence(X), axis=1)[:, 0]
    assert_allclose(evidence.std(axis=0), [1, 0, 0.8], atol=0.05)


def test_orders_units_repeats_and_threads_change_nothing(fitted):
    model, X, y = fitted
    other = X.assign(age=12 * X.age)[::-1][X.columns[::-1]]
    expected = model.predict_proba(X)
    assert_allclose(
        WeightedNB().fit(other, y[::-1]).predict_proba(other)[::-1], expected, atol=1e-6
    )
    with threadpool_limits(1):
        assert_array_equal(WeightedNB().fit(X, y).predict_proba(X), expected)
    counts = np.arange(3000) % 3
    rows = np.repeat(np.arange(3000), counts)
    expected = WeightedNB().fit(X.iloc[rows], y[rows]).predict_proba(X)
    assert_allclose(WeightedNB().fit(X, y, counts).predict_proba(X), expected, atol=1e-6)


def test_a_gap_may_weigh_next_to_nothing():
    X, y, _ = drawn([("pay", "age")], 500)
    weights = np.where(X.debt.isna(), 1e-300, 1e100)
    model = WeightedNB(interactions=[("pay", "age"), ("age", "debt")]).fit(X, y, weights)
    assert model.score(X, y) > 0.6


def test_pairs_can_be_limited_or_listed():
    X, y, _ = drawn(TRUTHS)
    assert set(WeightedNB().fit(X, y).interactions_) == set(TRUTHS)
    assert len(WeightedNB(interactions=2).fit(X, y).interactions_) == 2
    listed = [("job", "town"), (1, 0), ("town", "job"), ("pay", "flat")]
    for labels in (0 * y, y):
        model = WeightedNB(interactions=listed).fit(X.assign(flat=np.nan), labels)
        assert model.interactions_ == [("pay", "age"), ("pay", "flat"), ("town", "job")]
    spreads = model.feature_evidence(X.assign(flat=np.nan))[:, 1, 6:].std(axis=0)
    assert np.sign(spreads.round(1)).tolist() == [1, 0, 1]
    assert WeightedNB(interactions=[]).fit(X, y).interactions_ == []


@pytest.mark.parametrize(
    ("interactions", "message"),
    [
        *((own, "a list of pairs") for own in (True, -1, 0.5, "all", ("pay", "age"), [[0, 1, 2]])),
        ([("pay", "Age")], "interactions refers to 'Age'"),
        ([("pay", 0)], "'pay' with itself"),
    ],
)
def test_wrong_interactions_are_named(interactions, message):
    model = WeightedNB(interactions=interactions)
    with pytest.raises(ValueError, match=message):
        model.fit(*drawn([], 50)[:2])
    with pytest.raises(NotFittedError):
        _ = model.interactions_


def test_pairs_are_saved_and_serve_one_row(fitted, tmp_path):
    model, X, _ = fitted
    X = awkward(X)
    ferrofit.save(model, tmp_path / "model")
    for copy in (ferrofit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.interactions_ == model.interactions_
        by_row = [copy.predict_proba([row])[0] for row in X.to_dict("records")]
        assert_allclose(by_row, model.predict_proba(X), atol=1e-14)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("_pairs", lambda own: own + 3),
        ("_pairs", lambda own: own[1:]),
        ("_places", lambda own: own + 1),
        ("_places", lambda own: own - 1),
        ("_places", lambda own: own * 1e30),
        ("_pair_evidence", lambda own: own[1:]),
        ("_pair_evidence", lambda own: own * np.nan),
    ],
)
def test_damaged_pairs_are_refused(fitted, name, damage):
    model = pickle.loads(pickle.dumps(fitted[0]))
    setattr(model, name, damage(getattr(model, name)))
    with pytest.raises(ValueError, match=r"size|inconsistent"):
        model.predict(fitted[1])


def test_onnx_reads_the_pairs(fitted):
    onnxruntime = pytest.importorskip("onnxruntime")
    import ferrofit.onnx

    model, X, _ = fitted
    X = awkward(X).astype({"job": float}).fillna({"town": ""})
    session = onnxruntime.InferenceSession(ferrofit.onnx.export(model, X).SerializeToString())
    feed = {name: X[[name]].to_numpy() for name in X}
    assert_allclose(session.run(None, feed)[1], model.predict_proba(X), atol=1e-12)


def test_a_heat_map_shows_the_evidence_in_the_columns_units():
    X, y, _ = drawn([("age", "debt")])
    model = WeightedNB().fit(X, y)
    axes = plot.effects(model)
    assert (len(axes), axes[0].get_xlabel(), axes[0].get_ylabel()) == (6, "age", "debt")
    [panel] = plot.effects(model, features=[("debt", "age")])
    [mesh] = panel.collections
    assert [label.get_text() for label in panel.get_xticklabels(minor=True)] == ["missing"]
    for age in (30, 50):
        line = mesh.get_array()[np.searchsorted(mesh.get_coordinates()[:, 0, 1], age) - 1]
        expected = np.diff(model.feature_evidence([{"age": age}])[0, :, 5])
        assert line[-1] == pytest.approx(expected[0])
    with pytest.raises(ValueError, match=r"pairs are \[\('age', 'debt'\)\]"):
        plot.effects(model, features=[("pay", "age")])


def test_every_kind_of_pair_is_drawn_and_named(fitted):
    model, X, _ = fitted
    axes = plot.effects(model, features=model.interactions_)
    assert [(own.get_xlabel(), own.get_ylabel()) for own in axes] == model.interactions_
    ax = plot.evidence(model, X.iloc[[0]].assign(town="Hof", job=1))
    assert "town × job = Hof, 1" in [label.get_text() for label in ax.get_yticklabels()]
    second, best = np.sort(model.predict_log_proba(X.iloc[[0]].assign(town="Hof", job=1))[0])[-2:]
    assert sum(bar.get_width() for bar in ax.containers[0]) == pytest.approx(best - second)
