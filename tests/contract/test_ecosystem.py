"""scikit-learn's estimator checks, and the estimators inside its tools."""

import ferrofit
import numpy as np
import pytest
import sklearn
from helpers import CLASSIFIERS, ESTIMATORS, answers, blobs, counts, each, having, suited, takes
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.feature_selection import RFE
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from sklearn.utils.validation import has_fit_parameter


def exemptions(estimator):
    # scikit-learn exempts its own SVMs and LogisticRegression from these two checks.
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    if hasattr(estimator, "shrinking"):
        infeasible = {"check_class_weight_classifiers": "its weights allow a nu of at most 2e-7"}
        exempt = dict.fromkeys(checks, "weights are not repeats in the default gamma")
        return exempt | (infeasible if isinstance(estimator, ferrofit.NuSVC) else {})
    if isinstance(estimator, ferrofit.LinearSVC):
        return dict.fromkeys(checks, "it asks for seven digits, and the two fits agree to tol")
    if getattr(estimator, "solver", None) == "liblinear" and sklearn.__version__.startswith("1.6"):
        return dict.fromkeys(checks, "the check gives a two-class model's two fits other labels")
    if isinstance(estimator, ferrofit.CategoricalNB) and sklearn.__version__ == "1.6.0":
        return {"check_positive_only_tag_during_fit": "the check crashes on its own integer table"}
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        *(
            type(model)(**{"cv": 3} if hasattr(model, "cv") else {})
            for model in ESTIMATORS
            if not hasattr(model, "estimator")
        ),
        ferrofit.OneVsRestClassifier(ferrofit.LogisticRegression()),
        ferrofit.OneVsRestClassifier(
            ferrofit.SGDLogisticRegression(learning_rate=0.01, random_state=0)
        ),
        ferrofit.KernelNB(kernel="epanechnikov", bandwidth="sj"),
        ferrofit.LogisticRegression(l1_ratio=0.5),
        ferrofit.LogisticRegression(solver="liblinear"),
        ferrofit.LogisticRegression(bounds=(-5, 5), tol=1e-6),
        ferrofit.SVC(kernel="precomputed"),
        ferrofit.SVC(probability="consistent"),
        ferrofit.LinearSVC(loss="hinge"),
    ],
    expected_failed_checks=exemptions,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@each(ESTIMATORS)
def test_feature_names(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(
            StandardScaler(with_mean=not takes(model, "positive_only")), model
        ),
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: BaggingClassifier(model, 3, random_state=0),
        lambda model: StackingClassifier([("only", model)], ferrofit.LogisticRegression(), cv=2),
    ],
)
def test_inside_meta_estimators(model, wrap):
    X, y = blobs(300, spread=3)
    if takes(model, "positive_only"):
        X = np.random.default_rng(0).binomial(
            3, np.where(np.eye(3)[y].repeat(3, axis=1), 0.7, 0.05)
        )
    assert np.mean(wrap(model).fit(X[:200], y[:200]).predict(X[200:]) == y[200:]) > 0.9


@each(CLASSIFIERS)
def test_grid_search_in_processes(model):
    X, y = counts(200)
    X = X.clip(max=3)
    search = GridSearchCV(make_pipeline(model), {"verbose": [False]}, n_jobs=2, cv=3).fit(X, y)
    assert search.best_score_ == pytest.approx(cross_val_score(model, X, y, cv=3).mean())


def one_informative_column():
    X, y = blobs(300, 4, 2, spread=0)
    X[:, 2] += 4 * y - 2
    return X, y


@each(CLASSIFIERS)
def test_permutation_importance(model):
    X, y = one_informative_column()
    X = suited(model, X.clip(0) if takes(model, "positive_only") else X)
    result = permutation_importance(model.fit(X, y), X, y, n_repeats=2, random_state=0)
    assert result.importances_mean.argmax() == 2


@each([*having("sparsify"), ferrofit.SVC(kernel="linear")])
def test_recursive_feature_elimination(model):
    selector = RFE(model, n_features_to_select=1).fit(*one_informative_column())
    assert selector.get_support(indices=True).tolist() == [2]


@each(ESTIMATORS)
def test_metadata_routing(model):
    if not has_fit_parameter(model, "sample_weight") or hasattr(model, "scoring"):
        pytest.skip("it takes no weights, or its scorer must ask for them too")
    X, y = counts(200)
    weights = np.linspace(0.1, 3, len(y))
    expected = answers(clone(model).fit(X, y, sample_weight=weights), X)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(model.set_fit_request(sample_weight="importance"))
        assert_allclose(answers(pipeline.fit(X, y, importance=weights), X), expected)
