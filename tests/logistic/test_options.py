"""Offsets, penalty factors and bounds."""

import pickle

import dask.array as da
import ferrofit.dask
import numpy as np
import pandas as pd
import pytest
import sklearn
from ferrofit import LogisticRegression, LogisticRegressionCV
from helpers import X4, X8, Y4, Y8, blobs, each
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Judge
from public_tables import r_answers, table
from scipy import sparse, special
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

BOTH = [LogisticRegression(), LogisticRegressionCV(Cs=2, cv=2)]
# As in r_answers.R.
FACTORS = [3, 0, 1, 40, 0.5, 2]
BOUNDS = {
    "TVnews": (0, None),
    "selfLR": (None, 0.9),
    2: (-0.4, np.inf),
    "age": (None, 0),
    -1: (-0.01, 0.02),
}


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(("name", "bounds"), [("glmnet", None), ("glmnet.bounded", BOUNDS)])
def test_matches_glmnet(name, bounds, l1_ratio):
    X, y, extras = table("election")
    options = {"penalty_factor": FACTORS, "bounds": bounds, "tol": 1e-6}
    for model in (
        LogisticRegression(C=0.05, l1_ratio=l1_ratio, **options),
        LogisticRegressionCV(Cs=[0.05], l1_ratios=[l1_ratio], **options),
    ):
        ours = np.r_[model.fit(X, y, **extras).intercept_, model.coef_[0]]
        assert_allclose(ours, r_answers()[f"election.{name}.{l1_ratio}"], rtol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_softmax_matches_glmnet(l1_ratio):
    X, y, _ = table("parties")
    model = LogisticRegression(C=0.05, l1_ratio=l1_ratio, penalty_factor=FACTORS, tol=1e-6)
    model.fit(X, y, offset=np.outer(X.age**2, [0, 1, 2]) / 5000)
    expected = r_answers()[f"parties.glmnet.{l1_ratio}"]
    assert_allclose(model.predict_proba(X[:8], offset=0).T.ravel(), expected, rtol=1e-6)
    assert model.coef_[:, 1].sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("seed", range(48))
def test_any_mixture_reaches_its_optimum(seed):
    rng = np.random.default_rng(seed)
    classes, is_sparse = [2, 3][seed % 2], seed % 4 > 1
    X, y = blobs(600, 24 if is_sparse else 6, classes, seed, spread=0.3)
    X *= 10 ** rng.uniform(-2, 2, X.shape[1])
    X = sparse.csr_array(X * (rng.random(X.shape) < 0.1)) if is_sparse else X + 5
    weights, factors = rng.integers(0, 3, len(y)), rng.choice([0, 0.1, 1, 30], X.shape[1])
    choices = [[-np.inf, np.inf], [0, np.inf], [-np.inf, 0], [-0.1, 0.2], [0.05, 0.3], [0.1, 0.1]]
    bounds = np.array(choices)[rng.choice(len(choices) if seed % 3 else 1, X.shape[1])]
    offset = rng.normal(rng.choice([0, 20]), 1, (len(y), 1 if classes == 2 else classes))
    model = LogisticRegression(
        C=rng.choice([0.01, 1, np.inf]),
        l1_ratio=rng.choice([0, 0.5, 1]),
        penalty_factor=factors,
        bounds=bounds,
    ).fit(X, y, weights, offset=offset)
    assert_array_equal(model.coef_, model.coef_.clip(*bounds.T))
    assert Judge(model, X, y, weights, factors, bounds, offset).verdict() == "optimal"


def test_factors_by_name():
    X, y, _ = table("election")
    expected = LogisticRegression(C=0.01, penalty_factor=FACTORS).fit(X, y).coef_
    named = pd.Series(FACTORS, X.columns)[::-1]
    for factors in (named, named.drop("ClinLR").to_dict(), pd.Series(FACTORS)):
        model = LogisticRegression(C=0.01, penalty_factor=factors).fit(X, y)
        assert_array_equal(model.coef_, expected)


def test_only_an_open_and_unpenalised_column_separates():
    with pytest.warns(ConvergenceWarning, match="separated.*firth=True"):
        LogisticRegression(penalty_factor=[0]).fit(X4, Y4)
    assert LogisticRegression(C=np.inf, bounds={0: (None, 2)}).fit(X4, Y4).coef_ == 2


@each(BOTH)
@pytest.mark.parametrize("classes", [2, 3])
def test_every_prediction_takes_the_offset(model, classes):
    X, y = blobs(classes=classes)
    offset = np.random.default_rng(0).normal(size=(len(y), classes)[: 1 + (classes > 2)])
    model.fit(X, y, offset=offset)
    scores = (X @ model.coef_.T + model.intercept_).reshape(offset.shape) + offset
    logs = special.log_softmax(np.c_[0 * scores, scores] if classes == 2 else scores, axis=1)
    for method, expected in [
        ("decision_function", scores),
        ("predict_log_proba", logs),
        ("predict_proba", np.exp(logs)),
        ("predict", logs.argmax(axis=1)),
    ]:
        for rows in (X, sparse.csr_array(X)):
            assert_allclose(getattr(model, method)(rows, offset=offset), expected)
        with pytest.raises(ValueError, match=r"fitted with an offset.*offset=0"):
            getattr(model, method)(X)
    assert_allclose(model.decision_function(X, offset=0), scores - offset, atol=1e-12)
    assert model.score(X, y, offset=offset) == pytest.approx(np.mean(logs.argmax(axis=1) == y))
    for forgetful in (model, make_pipeline(model)):
        with pytest.raises(ValueError, match="fitted with an offset"):
            forgetful.score(X, y)


@each(BOTH)
def test_the_offset_is_remembered_until_the_next_fit(model, tmp_path):
    ferrofit.save(model.fit(X8, Y8, offset=Y8), tmp_path / "model")
    for stored in (ferrofit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="fitted with an offset"):
            stored.predict(X8)
    assert_array_equal(model.fit(X8, Y8).predict(X8), clone(model).fit(X8, Y8).predict(X8))


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [("neg_log_loss", lambda y, p: -log_loss(y, p)), ("roc_auc", roc_auc_score)],
)
def test_folds_are_fitted_and_scored_with_their_options(scoring, metric):
    X, y, extras = table("election")
    offset, folds = extras["offset"], list(KFold(3, shuffle=True, random_state=0).split(X))
    options = {"penalty_factor": FACTORS, "bounds": BOUNDS, "tol": 1e-6}
    search = LogisticRegressionCV(Cs=[0.001, 1], cv=folds, scoring=scoring, refit=False, **options)
    search.fit(X, y, offset=offset)
    for (fold, _, c), score in np.ndenumerate(search.scores_):
        (train, test), model = folds[fold], LogisticRegression(C=search.Cs_[c], **options)
        model.fit(X.iloc[train], y[train], offset=offset[train])
        chances = model.predict_proba(X.iloc[test], offset=offset[test])[:, 1]
        assert score == pytest.approx(metric(y[test], chances))
    assert search.coef_[0, 1] <= 0.9


@each(BOTH)
def test_the_offset_is_routed_as_metadata(model):
    X, y, extras = table("election")
    plain, offset = clone(model), extras["offset"]
    train, test = folds = np.arange(600), np.arange(600, len(y))
    plain.fit(X.iloc[train], y[train], offset=offset[train])
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(offset=True).set_score_request(offset=True)
        pipeline = make_pipeline(model.set_predict_proba_request(offset="known"))
        pipeline.fit(X.iloc[train], y[train], offset=offset[train])
        chances = pipeline.predict_proba(X, known=offset)
        [score] = cross_val_score(model, X, y, cv=[folds], params=extras)
    assert_array_equal(chances, plain.predict_proba(X, offset=offset))
    assert score == plain.score(X.iloc[test], y[test], offset=offset[test])


@each(BOTH)
@pytest.mark.parametrize(
    ("params", "offset", "message"),
    [
        ({}, np.zeros(7), r"offset has the shape \(7,\), but 8 rows"),
        ({}, np.zeros((8, 2)), r"offset has the shape \(8, 2\)"),
        ({}, np.where(Y8, np.nan, 0), "offset is nan at row 3"),
        ({}, np.ma.masked_equal(Y8, 1), "offset is nan at row 3"),
        ({}, ["x"] * 8, "offset must hold real numbers"),
        ({}, 1j * Y8, "offset must hold real numbers"),
        ({"penalty_factor": [-1]}, 1, "penalty_factor of column 'dose' is -1"),
        ({"penalty_factor": [np.inf]}, 1, "must be finite"),
        ({"penalty_factor": [1, 1]}, 1, r"penalty_factor has the shape \(2,\)"),
        ({"penalty_factor": ["x"]}, 1, "penalty_factor must hold a number"),
        ({"penalty_factor": {"doze": 0}}, 1, "penalty_factor refers to 'doze'"),
        ({"bounds": {"dose": (1, 0)}}, 1, "bounds of column 'dose'"),
        ({"bounds": {"dose": (np.nan, 0)}}, 1, "bounds of column 'dose'"),
        ({"bounds": {"dose": ("x", 0)}}, 1, "bounds of column 'dose'"),
        ({"bounds": {"dose": 0}}, 1, "bounds of column 'dose'"),
        ({"bounds": {"doze": (0, 1)}}, 1, "bounds refers to 'doze'"),
    ],
)
def test_bad_input_leaves_the_earlier_fit(model, params, offset, message):
    X = pd.DataFrame({"dose": X8[:, 0]})
    before = model.fit(X, Y8).predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(X, 1 - Y8 if params else Y8, offset=offset)
    assert_array_equal(model.predict_proba(X), before)


def test_several_classes_need_an_offset_for_each():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"need \(200, 3\)"):
        LogisticRegression().fit(X, y, offset=y)


def test_an_offsets_columns_are_never_matched_to_the_wrong_classes():
    X, y = blobs()
    y, offset = np.array(list("abc"))[y], pd.DataFrame(X[:, :3] ** 2, columns=list("abc"))
    turned, model = offset[list("cab")], LogisticRegressionCV(Cs=[1], cv=2)
    plain = LogisticRegression().fit(X, y, offset=offset.to_numpy())
    found = model.fit(X, y, offset=turned).predict_proba(X, offset=turned)
    assert_allclose(found, plain.predict_proba(X, offset=offset.to_numpy()), atol=1e-5)
    with pytest.raises(ValueError, match="offset refers to 'z'"):
        plain.predict(X, offset=offset.rename(columns={"c": "z"}))
    with pytest.raises(ValueError, match="not in the order"):
        plain.fit(X, y, offset=turned.add_prefix("known "))


def test_dask_honours_factors_and_refuses_the_rest():
    X, y = blobs(classes=2)
    blocks = da.from_array(X, chunks=(100, -1)), da.from_array(y, chunks=100)
    model = LogisticRegression(C=0.01, penalty_factor=FACTORS[:5])
    assert_allclose(ferrofit.dask.fit(clone(model), *blocks).coef_, model.fit(X, y).coef_, 1e-5)
    for name, value in [("firth", True), ("bounds", (0, 1))]:
        with pytest.raises(ValueError, match=name):
            ferrofit.dask.fit(LogisticRegression(**{name: value}), *blocks)
    with pytest.raises(ValueError, match="offset"):
        ferrofit.dask.predict(model.fit(X, y, offset=y), blocks[0])
