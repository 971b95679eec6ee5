"""`to_sklearn` and `from_sklearn`. Each library's predictions are the oracle for the other's."""

import copy
import pickle
import warnings

import ferrofit
import joblib
import numpy as np
import pandas as pd
import pytest
from ferrofit import from_sklearn, to_sklearn
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, naive_bayes, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

THEIRS = vars(linear_model) | vars(naive_bayes) | vars(svm)
SHARED = [
    ("GaussianNB", {}),
    ("MultinomialNB", {"alpha": 0.3}),
    ("ComplementNB", {"norm": True}),
    ("BernoulliNB", {"binarize": 1.5}),
    ("CategoricalNB", {"min_categories": 12}),
    ("LogisticRegression", {"C": 0.3}),
    ("LogisticRegression", {"fit_intercept": False}),
    ("LogisticRegressionCV", {"Cs": [0.01, 0.1], "cv": 2}),
    ("LinearSVC", {}),
    ("LinearSVC", {"fit_intercept": False}),
    ("SVC", {"break_ties": True}),
    ("SVC", {"kernel": "linear", "decision_function_shape": "ovo"}),
    ("SVC", {"kernel": "poly", "degree": 2, "coef0": 1.0}),
    ("SVC", {"kernel": "sigmoid", "gamma": 0.01}),
]
each_shared = pytest.mark.parametrize(("name", "params"), SHARED)
each_class_count = pytest.mark.parametrize("classes", [2, 4])


def counts(classes=3, seed=0):
    """Rows that every estimator takes, with text for labels."""
    y = np.arange(120) % classes
    rates = np.random.default_rng(0).uniform(0.5, 3, size=(classes, 5))
    X = np.random.default_rng(seed).poisson(rates[y]).clip(0, 11)
    return X.astype(float), np.array(list("dcba"))[y]


NEW = counts(seed=1)[0]


def assert_same_answers(model, twin, X=NEW, tolerance=1e-10):
    assert_array_equal(twin.predict(X), model.predict(X), strict=True)
    for method in ("decision_function", "predict_proba", "predict_joint_log_proba"):
        assert hasattr(twin, method) == hasattr(model, method)
        if hasattr(model, method):
            assert_allclose(getattr(twin, method)(X), getattr(model, method)(X), 0, tolerance)


@each_class_count
@each_shared
def test_to_sklearn(name, params, classes):
    X, y = counts(classes)
    X, new = (pd.DataFrame(rows, columns=list("vwxyz")) for rows in (X, NEW))
    model = getattr(ferrofit, name)(**params).fit(X, y)
    before = pickle.dumps(model)
    stored = pickle.dumps(to_sklearn(model))
    assert b"ferrofit" not in stored
    assert pickle.dumps(model) == before
    twin = pickle.loads(stored)
    assert type(twin) is THEIRS[name]
    assert_same_answers(model, twin, new)
    assert_same_answers(model, from_sklearn(twin), new)
    with pytest.raises(ValueError, match="feature names"):
        twin.predict(new[list("zyxwv")])

    refitted = clone(twin).fit(X, y)
    public = {key for key in vars(refitted) if key.endswith("_") and not key.startswith("_")}
    assert public == {key for key in vars(twin) if key.endswith("_") and not key.startswith("_")}
    for key in public & {"scores_", "coefs_paths_", "n_iter_", "coef_", "intercept_"}:
        assert shapes(getattr(twin, key)) == shapes(getattr(refitted, key)), key


def shapes(value):
    return {k: v.shape for k, v in value.items()} if isinstance(value, dict) else np.shape(value)


@each_class_count
@each_shared
@pytest.mark.parametrize(("precision", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_from_sklearn(name, params, classes, precision, tolerance, tmp_path):
    X, y = counts(classes)
    with warnings.catch_warnings(action="ignore"):
        model = THEIRS[name](**params).fit(X.astype(precision), y)
    twin = from_sklearn(model)
    assert type(twin) is getattr(ferrofit, name)
    ferrofit.save(twin, tmp_path / "model.npz")
    for own in (twin, ferrofit.load(tmp_path / "model.npz"), to_sklearn(twin)):
        assert_same_answers(model, own, tolerance=tolerance)
    assert clone(twin).fit(X, y).predict(NEW).shape == y.shape


@pytest.mark.parametrize(
    "params",
    [
        {"alpha": 4.0},
        {"alpha": 0.0},
        {"penalty": None},
        {"penalty": "l1", "C": 0.2},
        {"l1_ratio": 1.0, "solver": "newton-cg", "dual": True, "n_jobs": 2},
        {"l1_ratio": 0.4, "alpha": 6.0, "solver": "auto"},
        {"solver": "newton-cd-gram", "class_weight": {"d": 3}},
        {"solver": "liblinear", "intercept_scaling": 0.2, "C": 0.1},
        {"solver": "liblinear", "C": np.inf},
    ],
    ids=str,
)
def test_scikit_learn_refits_the_same_model_from_any_spelling(params):
    X, y = counts(2)
    model = ferrofit.LogisticRegression(**params, tol=1e-8, max_iter=20_000).fit(X - 2, y)
    with warnings.catch_warnings(action="ignore"):
        refitted = clone(to_sklearn(model)).set_params(random_state=0).fit(X - 2, y)
    assert_allclose(refitted.predict_proba(NEW - 2), model.predict_proba(NEW - 2), atol=1e-4)


@pytest.mark.parametrize(
    "params",
    [
        {"alphas": [30.0, 2.0]},
        {"Cs": [0.05, 0.5], "penalty": "l1"},
        {"Cs": [0.05, 0.5], "l1_ratios": [0.2, 0.8], "use_legacy_attributes": True},
        {"Cs": [0.05, 0.5], "l1_ratios": [0.2, 0.8], "scoring": "neg_brier_score"},
    ],
    ids=str,
)
def test_cross_validation_keeps_its_grid_and_its_results(params):
    X, y = counts(2)
    X, y = X - 2, y == "d"
    model = ferrofit.LogisticRegressionCV(**params, cv=3, tol=1e-7, max_iter=9000).fit(X, y)
    twin = to_sklearn(model)
    refitted = clone(twin).set_params(random_state=0).fit(X, y)
    # scikit-learn's class scores by what chooses its penalty, and the copy must choose as we do.
    chooser = get_scorer(params.get("scoring", "neg_log_loss"))
    assert twin.score(X, y) == pytest.approx(chooser(model, X, y))
    assert shapes(twin.scores_) == shapes(refitted.scores_)
    for own in (twin, refitted, from_sklearn(refitted)):
        scores = own.scores_[True] if isinstance(own.scores_, dict) else own.scores_
        expected = model.scores_[True] if isinstance(model.scores_, dict) else model.scores_
        assert_allclose(np.sort(scores, axis=None), np.sort(expected, axis=None), atol=1e-4)
        assert_allclose(own.C_, model.C_)
    assert_allclose(from_sklearn(refitted).l1_ratio_, model.l1_ratio_)


def test_an_imported_search_scores_as_it_did():
    X, y = counts()
    model = linear_model.LogisticRegressionCV(Cs=[0.01, 0.1], cv=2).fit(X, y)
    assert from_sklearn(model).score(X, y) == pytest.approx(model.score(X, y))


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (ferrofit.GaussianNB(min_std=1.5), "min_std"),
        (ferrofit.LogisticRegression(firth=True), "firth"),
        (ferrofit.LogisticRegression(bounds=[(0, None), None, None, None, (-1, 1)]), "bounds"),
        (ferrofit.LogisticRegressionCV(Cs=2, penalty_factor=np.arange(5)), "penalty_factor"),
        (ferrofit.BernoulliNB(alpha=[1, 2, 3, 4, 5]), "an alpha for each feature"),
        (ferrofit.LogisticRegression(solver="liblinear", l1_ratio=0.5), "liblinear"),
        (ferrofit.SGDLogisticRegression(epochs=3, random_state=0), "fixed steps"),
    ],
    indirect=["model"],
)
def test_a_setting_that_only_shapes_the_fit_is_named(model, setting):
    with pytest.warns(UserWarning, match=f"{setting}.* Fitting it again") as caught:
        twin = to_sklearn(model.fit(*counts(2)))
    assert [warning.filename for warning in caught] == [__file__]
    assert_same_answers(model, twin)


@pytest.mark.parametrize("name", ["GaussianNB", "MultinomialNB", "BernoulliNB", "CategoricalNB"])
def test_partial_fit_continues_in_the_other_library(name, tmp_path):
    X, y = counts()
    whole, params = np.vstack([X, X[:9] // 2]), {"var_smoothing": 0} if name == "GaussianNB" else {}
    expected = THEIRS[name](**params).fit(whole, [*y, *y[:9]])
    for kind, convert in [(THEIRS[name], from_sklearn), (getattr(ferrofit, name), to_sklearn)]:
        joblib.dump(kind(**params).fit(X, y), path := tmp_path / convert.__name__)
        twin = convert(joblib.load(path, mmap_mode="r")).partial_fit(whole[120:], y[:9])
        assert_same_answers(expected, twin, X)
    assert_same_answers(expected, from_sklearn(twin), X)


@pytest.mark.parametrize("kind", [ferrofit.LogisticRegression, ferrofit.LogisticRegressionCV])
def test_an_offset_is_refused(kind):
    X, y = counts(2)
    with pytest.raises(ValueError, match="fitted with an offset"):
        to_sklearn(kind().fit(X, y, offset=X[:, 0]))


def test_sparse_and_edited_coefficients():
    X, y = counts(2)
    theirs = linear_model.LogisticRegression().fit(X, y).sparsify()
    assert_same_answers(theirs, ours := from_sklearn(theirs))
    assert sparse.issparse(ours.coef_)
    assert_same_answers(ours, to_sklearn(ours))
    ours.coef_, ours.intercept_ = [1, 0, -2, 0, 0], 0.5
    assert_allclose(to_sklearn(ours).decision_function(X), X[:, 0] - 2 * X[:, 2] + 0.5)


def dot_products(first, second):
    return first @ second.T


@each_class_count
@pytest.mark.parametrize("form", ["csr_array", "csr_matrix", "precomputed", "callable"])
def test_svc_on_other_forms_of_rows(form, classes):
    (X, y), new, kernel = counts(classes), NEW, "rbf"
    if form == "precomputed":
        X, new, kernel = X @ X.T, NEW @ X.T, form
    elif form == "callable":
        X, kernel = sparse.coo_matrix(X), dot_products
    else:
        X, new = getattr(sparse, form)(X), getattr(sparse, form)(NEW)
    for kind, convert in [(svm.SVC, from_sklearn), (ferrofit.SVC, to_sklearn)]:
        model = kind(kernel=kernel, C=0.1).fit(X, y)
        assert_same_answers(model, convert(model), new)


@each_class_count
@pytest.mark.parametrize(("kind", "convert"), [(svm.SVC, from_sklearn), (ferrofit.SVC, to_sklearn)])
def test_svc_probabilities_come_with_their_caveat(kind, convert, classes):
    model = kind(probability=True, random_state=0).fit(*counts(classes))
    with pytest.warns(UserWarning, match="probabilities can differ by about 0.005"):
        twin = convert(model)
    assert_array_equal(twin.predict(NEW), model.predict(NEW))
    assert_allclose(twin.decision_function(NEW), model.decision_function(NEW), atol=1e-10)
    assert_allclose(twin.predict_proba(NEW), model.predict_proba(NEW), atol=0.006)


def test_svc_converts_as_it_was_fitted():
    model = ferrofit.SVC(kernel="poly", probability="consistent").fit(*counts())
    with pytest.raises(ValueError, match=r"set_params\(probability=False\)"):
        to_sklearn(model)
    model.set_params(probability=False, kernel="rbf", degree=1, coef0=9.0)
    assert_same_answers(model, to_sklearn(model))


def test_svc_checks_its_own_result(monkeypatch):
    ours, theirs = ferrofit.SVC().fit(*counts()), svm.SVC().fit(*counts())
    edited = copy.deepcopy(theirs)
    edited.intercept_ = edited.intercept_ + 0.01
    with pytest.raises(ValueError, match=r"differ from its own by 0\.01"):
        from_sklearn(edited)
    del theirs._gamma
    with pytest.raises(ValueError, match=r"does not store it as ferrofit expects.*_gamma"):
        from_sklearn(theirs)
    X, y = counts()
    with pytest.raises(ValueError, match="centre the columns"):
        to_sklearn(ferrofit.SVC(kernel="linear").fit(X + 1e8, y))
    monkeypatch.setattr(svm.SVC, "_dense_predict", lambda self, X: self._renamed)
    with pytest.raises(ValueError, match=r"does not store it as ferrofit expects.*_renamed"):
        to_sklearn(ours)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda lib: make_pipeline(StandardScaler(), make_pipeline("passthrough", lib["SVC"]())),
        lambda lib: CalibratedClassifierCV(lib["SVC"](), cv=2),
        lambda lib: OneVsRestClassifier(lib["LogisticRegression"]()),
        lambda lib: BaggingClassifier(lib["GaussianNB"](), 2, random_state=0),
        lambda lib: VotingClassifier(
            [("a", lib["MultinomialNB"]()), ("b", DecisionTreeClassifier(random_state=0))],
            voting="soft",
        ),
    ],
)
def test_estimators_inside_others(wrap):
    ours, theirs = wrap(vars(ferrofit)).fit(*counts()), wrap(THEIRS).fit(*counts())
    plain, fast = to_sklearn(ours), from_sklearn(theirs)
    assert b"ferrofit" not in pickle.dumps(plain)
    assert b"ferrofit" in pickle.dumps(ours)
    assert_same_answers(ours, plain)
    assert b"ferrofit" in pickle.dumps(fast)
    assert_same_answers(theirs, fast)


@pytest.mark.parametrize("params", [{"l1_ratio": 1.0}, {"penalty": "l1"}])
def test_a_selector_keeps_its_columns(params):
    selector = SelectFromModel(ferrofit.LogisticRegression(**params))
    model = make_pipeline(selector, ferrofit.GaussianNB()).fit(*counts())
    assert_same_answers(model, to_sklearn(model))


@pytest.mark.parametrize(
    "model",
    [
        ferrofit.GaussianNB(var_smoothing=0),
        ferrofit.MultinomialNB(alpha=0),
        ferrofit.BernoulliNB(alpha=0),
        ferrofit.CategoricalNB(alpha=0),
    ],
    indirect=True,
)
def test_a_model_that_scikit_learn_answers_with_nan_is_refused(model):
    with pytest.raises(ValueError, match=r"scikit-learn (can )?predicts? NaN"):
        to_sklearn(model.fit([[0, 1], [0, 2], [1, 0], [2, 0]], [0, 0, 1, 1]))


@pytest.mark.parametrize(
    ("classes", "settings", "reason"),
    [
        (3, {"multi_class": "ovr"}, "one-vs-rest"),
        (3, {"solver": "liblinear"}, "one-vs-rest"),
        (2, {"multi_class": "multinomial"}, "half the log odds"),
    ],
)
def test_retired_logistic_models_are_refused(classes, settings, reason):
    model = linear_model.LogisticRegression().fit(*counts(classes))
    vars(model).update(settings)
    with pytest.raises(ValueError, match=reason):
        from_sklearn(model)


def test_what_is_not_a_shared_class_is_refused():
    X, y = counts()
    for kind in (ferrofit.KernelNB, ferrofit.MixedNB, ferrofit.WeightedNB):
        with pytest.raises(TypeError, match=rf"no class like {kind.__name__}.*ferrofit\.onnx"):
            to_sklearn(make_pipeline(StandardScaler(), kind()).fit(X, y))
    for kind, convert in [(svm.SVC, from_sklearn), (ferrofit.SVC, to_sklearn)]:
        with pytest.raises(TypeError, match="Mine is a subclass"):
            convert(type("Mine", (kind,), {})().fit(X, y))
        with pytest.raises(TypeError, match="best_estimator_"):
            convert(GridSearchCV(kind(), {"C": [1]}, cv=2).fit(X, y))
        with pytest.raises(TypeError, match="SVR neither is nor holds"):
            convert(svm.SVR().fit(X, X[:, 0]))
        with pytest.raises(NotFittedError):
            convert(kind())


def test_a_linear_svc_leaves_its_own_planes_behind():
    X, y = blobs(100, 3, 2, spread=0.3)
    model = ferrofit.SVC(kernel="linear").fit(X, y)
    model._planes = sparse.csr_array(model.coef_)
    plain = ferrofit.to_sklearn(model)
    assert "_planes" not in vars(plain)
    assert_allclose(plain.decision_function(X), model.decision_function(X), atol=1e-9)
