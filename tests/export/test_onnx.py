"""ONNX graphs, run by onnxruntime, against the estimators' own answers."""

import doctest
import importlib

import ferrofit
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

onnxruntime = pytest.importorskip("onnxruntime")
# Beside scikit-learn 1.10, skl2onnx 1.20 is installed but fails to import.
skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
onnx = pytest.importorskip("onnx")
ferrofit_onnx = importlib.import_module("ferrofit.onnx")

NAMES = [name for name in ferrofit.__all__ if isinstance(getattr(ferrofit, name), type)]
# Its graph has other outputs, which svm/test_nu.py checks.
NAMES.remove("OneClassSVM")
QUICK = {
    "OneVsRestClassifier": {"estimator": ferrofit.LogisticRegression()},
    "LogisticRegressionCV": {"Cs": 2, "cv": 2},
    "SGDLogisticRegression": {"random_state": 0},
}
#: The tolerances of docs/deploying.md.
DOUBLE, SINGLE = 1e-8, 2e-5


def run(model, X, options=None, **settings):
    """Convert the model for rows like `X`, and return the graph's outputs for them."""
    options = {"zipmap": False} if options is None else options
    graph = skl2onnx.to_onnx(model, X[:1], options=options, **settings)
    onnx.checker.check_model(graph)
    if type(model).__module__ == "ferrofit" and options.get("zipmap") != "columns":
        assert {own.version for own in graph.opset_import if not own.domain} == {13}
    threads = onnxruntime.SessionOptions()
    threads.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), threads)
    columns = [X] if isinstance(X, np.ndarray) else [X[[name]].to_numpy() for name in X]
    names = [own.name for own in session.get_inputs()]
    return session.run(None, dict(zip(names, columns, strict=True)))


def scores_of(model, X):
    scores = model.decision_function(X)
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def assert_same_answers(model, X, tolerance=DOUBLE, **settings):
    labels, answers = run(model, X, **settings)
    expected = model.predict_proba(X) if hasattr(model, "predict_proba") else scores_of(model, X)
    assert_allclose(answers, expected, rtol=0, atol=tolerance)
    # Where two classes are exactly as probable, rounding picks the label.
    is_tied = np.diff(np.sort(expected)[:, -2:]).ravel() < 1e-14
    assert_array_equal(labels[~is_tied], model.predict(X)[~is_tied])


def counts(classes=3, seed=0):
    y = np.arange(120) % classes
    rates = np.random.default_rng(0).uniform(0.5, 3, size=(classes, 5))
    return np.random.default_rng(seed).poisson(rates[y]).astype(float), np.array(list("dcéa"))[y]


def shares(seed=0, rows=300):
    """Columns between 0 and 1 with gaps: fine, tied, constant and empty. The classes are uneven."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
    X = rng.beta(1 + y[:, None], 2, size=(rows, 6))
    X[:, 3], X[:, 4], X[:, 5] = X[:, 3].round(1), 0.5, np.nan
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


def strays():
    """New rows for `shares`, many of them outside its range."""
    rng = np.random.default_rng(1)
    X = rng.uniform(-0.3, 1.3, size=(200, 6))
    X[:5, 0], X[5:10, 4], X[10] = [-40, 300, 0, 1, 1e200], 1e6, np.nan
    X[rng.random(X.shape) < 0.1] = np.nan
    return X


def table(seed=0, rows=300):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=rows)
    X = pd.DataFrame(
        {
            "home town": np.array(["Oslo", "Łódź", "Lima", "Pune"])[y + rng.integers(2, size=rows)],
            "income": rng.lognormal(y),
            "height": rng.normal(y).astype(np.float32),
            "visits": rng.poisson(1 + y),
            "member": rng.random(rows) < 0.2 + 0.3 * y,
            "account": 2**60 + y + rng.integers(2 + seed, size=rows),
            "dose": 0.1 * (y + rng.integers(3 + seed, size=rows)),
            "agreed": (rng.random(rows) < 0.2 + 0.3 * y).astype(object),
        }
    )
    for name in ("home town", "income", "height", "dose", "agreed"):
        X[name] = X[name].mask((rng.random(rows) < 0.05 + 0.1 * y) & (X.index > 0))
    return X, y


def test_the_example():
    assert doctest.testmod(importlib.import_module(ferrofit_onnx.export.__module__)) == (0, 6)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", NAMES)
def test_every_estimator(name, classes):
    X, y = counts(classes)
    model = getattr(ferrofit, name)(**QUICK.get(name, {})).fit(X, y)
    assert_same_answers(model, X)
    assert_same_answers(model, X.astype(np.float32), SINGLE, target_opset=13)
    frame = pd.DataFrame(X.astype(np.int64), columns=list("vwxyz"))
    assert_same_answers(model.fit(frame, y), frame, SINGLE)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "triangular", "uniform"])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"bounds": {0: (0, None), 1: (None, 1), 2: (0, 1), 5: (0, 1)}},
        {"bounds": (0, 1), "bandwidth": [[0.4], [2.0], [3.5]]},
        {"min_density": 0.05, "bounds": (0, None)},
        {"priors": [0.5, 0.0, 0.5], "adjust": 0.2},
    ],
    ids=str,
)
def test_kernels_bounds_floors_and_zero_densities(kernel, params):
    X, y = shares()
    weights = np.random.default_rng(0).uniform(size=len(y)) if "priors" in params else None
    model = ferrofit.KernelNB(kernel=kernel, rtol=0, **params).fit(X, y, weights)
    assert_same_answers(model, strays())


@pytest.mark.parametrize("kind", [ferrofit.GaussianNB, ferrofit.KernelNB, ferrofit.WeightedNB])
def test_gaps_and_far_values(kind):
    X, y = shares()
    model = kind().fit(X, y)
    assert_same_answers(model, np.vstack([X, strays()[5:]]))


@pytest.mark.parametrize(
    "model",
    [
        ferrofit.MixedNB(
            distributions={
                "height": "gaussian",
                "visits": "poisson",
                "account": "categorical",
                "dose": "categorical",
            },
            bounds={"income": (0, None)},
        ),
        ferrofit.MixedNB(alpha=0),
        ferrofit.WeightedNB(),
        ferrofit.WeightedNB(distributions={"account": "categorical", "dose": "categorical"}),
    ],
    indirect=True,
)
def test_tables_with_text_gaps_and_unknown_categories(model):
    (X, y), new = table(), table(seed=1)[0]
    new.loc[1:20, "home town"] = "Atlantis"
    assert_same_answers(model.fit(X, y), new)
    shuffled = new[new.columns[::-1]]
    assert_allclose(run(model, shuffled)[1], model.predict_proba(new), atol=DOUBLE)


@pytest.mark.parametrize("kind", [ferrofit.MixedNB, ferrofit.WeightedNB])
def test_a_matrix_of_text_and_numbers(kind):
    X, y = table()
    X = X[["home town", "income", "visits"]].assign(nothing=np.nan).to_numpy()
    model = kind(distributions={2: "categorical", 3: "categorical"}).fit(X, y)
    assert_same_answers(model, X, SINGLE)


@pytest.mark.parametrize("name", ["LogisticRegression", "LinearSVC", "SVC", "WeightedNB"])
def test_pipelines(name):
    X, y = table()
    X = X[["home town", "height"]].dropna().rename(columns={"home town": "town"})
    steps = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["town"]), (StandardScaler(), ["height"])
    )
    model = make_pipeline(steps, getattr(ferrofit, name)()).fit(X, y[X.index])
    assert_same_answers(model, X, 1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(ferrofit.SVC(), cv=2),
        CalibratedClassifierCV(ferrofit.LinearSVC(), cv=2),
        OneVsRestClassifier(ferrofit.LogisticRegression()),
        OneVsRestClassifier(ferrofit.LinearSVC()),
        OneVsRestClassifier(ferrofit.MultinomialNB()),
        OneVsRestClassifier(ferrofit.SVC(probability=True, random_state=0)),
        OneVsRestClassifier(make_pipeline(StandardScaler(), ferrofit.SVC())),
        OneVsRestClassifier(GaussianNB()),
        CalibratedClassifierCV(OneVsRestClassifier(ferrofit.LinearSVC()), cv=2),
        VotingClassifier(
            [("a", ferrofit.KernelNB()), ("b", ferrofit.LogisticRegression())],
            voting="soft",
            flatten_transform=False,
        ),
    ],
    indirect=True,
)
def test_ensembles(model, classes):
    X, y = counts(classes)
    assert_same_answers(model.fit(X, np.unique(y, return_inverse=True)[1]), X.astype("f4"), SINGLE)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        ferrofit.LogisticRegression(solver="newton-cholesky"),
        ferrofit.LogisticRegression(l1_ratio=1.0, alpha=5.0, fit_intercept=False),
        ferrofit.LinearSVC(fit_intercept=False),
        ferrofit.SVC(kernel="linear", decision_function_shape="ovo", C=0.05),
        ferrofit.SVC(kernel="poly", degree=2, coef0=1.0, C=0.05),
        ferrofit.SVC(kernel="sigmoid", gamma=0.01),
    ],
    indirect=True,
)
def test_settings_and_sparse_fits(model, classes):
    X, y = counts(classes)
    model.fit(sparse.csr_array(X), y)
    assert_same_answers(model.sparsify() if hasattr(model, "sparsify") else model, X)
    assert_allclose(
        run(model, X, {"zipmap": False, "raw_scores": True})[1], scores_of(model, X), 0, DOUBLE
    )


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("probability", [True, "consistent"])
@pytest.mark.parametrize("break_ties", [False, True])
def test_svc_probabilities_and_tied_votes(classes, probability, break_ties):
    (X, y), new = counts(classes), np.random.default_rng(0).uniform(0, 5, size=(1000, 5))
    model = ferrofit.SVC(probability=probability, break_ties=break_ties, random_state=0).fit(X, y)
    assert_same_answers(model, new)
    scores = run(model, new, {"zipmap": False, "raw_scores": True})[1]
    assert_allclose(scores, scores_of(model, new), atol=DOUBLE)


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize("inner", [ferrofit.LinearSVC, ferrofit.LogisticRegression])
def test_one_vs_rest_with_several_labels_a_row(inner):
    X = counts()[0]
    flags = 1 * np.c_[X[:, 0] > 1, X[:, 0] < 0, X[:, 1] + X[:, 2] > 3, X[:, 0] >= 0]
    assert_same_answers(OneVsRestClassifier(inner()).fit(X, flags), X)


@pytest.mark.parametrize(
    "model",
    [
        TunedThresholdClassifierCV(ferrofit.LogisticRegression(), cv=2),
        TunedThresholdClassifierCV(make_pipeline(StandardScaler(), ferrofit.LinearSVC()), cv=2),
        TunedThresholdClassifierCV(
            ferrofit.LogisticRegression(), cv=2, response_method="decision_function"
        ),
        FixedThresholdClassifier(ferrofit.WeightedNB(), threshold=0.2),
        FixedThresholdClassifier(ferrofit.SVC(), threshold=0.9, pos_label="no"),
        FixedThresholdClassifier(CalibratedClassifierCV(ferrofit.SVC(), cv=2), threshold=0.2),
    ],
    indirect=True,
)
def test_a_threshold_is_kept(model):
    X, y = counts(4)
    model.fit(X, np.where(y == "d", "yes", "no"))
    assert (model.predict(X) != model.estimator_.predict(X)).any()
    assert_same_answers(model, X, SINGLE)
    assert_array_equal(run(model, X, {})[0], model.predict(X))


def test_a_threshold_for_a_frozen_model_of_a_frame():
    X, y = table()
    frozen = FrozenEstimator(ferrofit.WeightedNB().fit(X, y == 0))
    assert_same_answers(FixedThresholdClassifier(frozen, threshold=0.1).fit(X, y == 0), X)


def test_bernoulli_near_certainty_and_at_its_threshold():
    y = np.arange(1000) % 2
    model = ferrofit.BernoulliNB(alpha=1e-6, binarize=0.1).fit(1.0 * y[:, None], y)
    for kind in (np.float32, np.float64):
        labels, chances = run(model, np.array([[0], [0.1], [1]], dtype=kind))
        assert labels.tolist() == [0, 0, 1]
        assert_allclose(chances.min(axis=1), 2e-9, rtol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        *(getattr(ferrofit, name)(**QUICK.get(name, {})) for name in NAMES),
        ferrofit.SVC(probability=True),
        ferrofit.MixedNB(distributions="poisson"),
        ferrofit.BernoulliNB(binarize=None),
        OneVsRestClassifier(ferrofit.LinearSVC()),
    ],
    indirect=True,
)
def test_a_row_that_the_model_refuses_gets_no_answer(model):
    def is_refused(row):
        try:
            model.predict(row[np.newaxis])
        except (ValueError, IndexError):
            return True
        return False

    (X, y), rows = counts(), np.ones((7, 5))
    X = X.clip(max=1) if getattr(model, "binarize", 0) is None else X
    rows[:, 2] = [1, np.nan, np.inf, -np.inf, -1, 0.5, 99]
    for labels, nothing in [(y, ""), (1 * (y == "d"), -(2**63))]:
        model.fit(X, labels)
        (found, answers), expected = run(model, rows), list(map(is_refused, rows))
        assert_array_equal(found == nothing, expected)
        assert_array_equal(np.isnan(answers).all(axis=1), expected)


def test_another_step_may_raise_the_opset():
    X, y = counts()
    graph = skl2onnx.to_onnx(ferrofit.KernelNB().fit(X, y), X, options={"zipmap": False})
    next(own for own in graph.opset_import if not own.domain).version = 21
    onnx.checker.check_model(graph, full_check=True)


@pytest.mark.parametrize("kind", [ferrofit.MixedNB, ferrofit.WeightedNB])
def test_numbers_and_times_that_were_read_from_text(kind):
    days, y = np.arange(200), np.arange(200) % 50 > 20
    X = pd.DataFrame(
        {
            "rate": [f"{day % 50 / 10}%" for day in days],
            "day": (np.datetime64("2024-01-01") + days).astype(str),
            "job": np.where(days % 7, np.where(y, "clerk", "nurse"), "NA"),
        }
    )
    model = kind().fit(X, y)
    X.loc[1:4, "job"] = ["", "NULL", "pilot", "?"]
    numbers = X.assign(rate=days % 50 / 10, day=1704067200 + 86400 * days)
    assert_allclose(run(model, numbers)[1], model.predict_proba(X), atol=DOUBLE)
    for rows, reason in [
        (numbers.assign(rate=X.rate), "'rate' holds numbers.*DoubleTensorType"),
        (numbers.assign(day=X.day), "seconds since 1970"),
        (numbers.astype({"day": np.float32}), "seconds since 1970"),
    ]:
        with pytest.raises(ValueError, match=reason):
            run(model, rows)


def test_svc_keeps_the_digits_that_float32_would_lose():
    X, y = counts(2)
    assert_same_answers(ferrofit.SVC().fit(X / 3 + 1e8, y), X / 3 + 1e8)
    assert_same_answers(ferrofit.SVC(kernel="linear").fit(X / 3 + 1e4, y), X / 3 + 1e4)


def test_svc_with_a_precomputed_kernel_and_a_class_without_weight():
    X, y = counts(4)
    model = ferrofit.SVC(kernel="precomputed", C=0.1).fit(X @ X.T, y, sample_weight=y != "c")
    assert_same_answers(model, counts(4, seed=1)[0] @ X.T)


def test_an_offset_is_refused_and_settings_of_the_fit_are_not():
    X, y = counts(2)
    assert_same_answers(ferrofit.LogisticRegression(firth=True).fit(X, y), X)
    with pytest.raises(ValueError, match="fitted with an offset"):
        run(ferrofit.LogisticRegression().fit(X, y, offset=X[:, 0]), X)


@pytest.mark.parametrize("kind", [ferrofit.MultinomialNB, ferrofit.KernelNB])
def test_labels_and_options(kind):
    X, y = counts(2)
    for labels in (y == "d", np.where(y == "d", 2**40 + 1, -7), (y == "d").astype(np.uint8)):
        assert_same_answers(kind().fit(X, labels), X)
    model = kind().fit(X, y)
    labels, maps = run(model, X, {})
    assert_array_equal(labels, model.predict(X))
    assert_allclose(pd.DataFrame(maps)[model.classes_], model.predict_proba(X), atol=1e-7)
    columns = run(model, X, {"zipmap": "columns"})[1:]
    assert_allclose(np.column_stack(columns), model.predict_proba(X), atol=1e-7)
    assert_array_equal(run(model, X, {"nocl": True})[0], model.predict(X) == "d")
    assert run(model, X, {"zipmap": False, "output_class_labels": True})[2].tolist() == ["c", "d"]


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (ferrofit.SVC(kernel=lambda a, b: a @ b.T), "cannot call a Python kernel"),
        (ferrofit.MultinomialNB(alpha=0), "a larger alpha"),
        (ferrofit.MixedNB(distributions="poisson", alpha=0), "rate of zero"),
    ],
    indirect=["model"],
)
def test_a_setting_that_a_graph_cannot_express_is_refused(model, reason):
    X, y = counts()
    X[y == "d", 0] = 0
    with pytest.raises(ValueError, match=reason):
        run(model.fit(X, y), X)


@pytest.mark.parametrize("kind", [ferrofit.MixedNB, ferrofit.WeightedNB])
def test_a_graph_cannot_refuse_unknown_categories(kind):
    X, y = table()
    model, numeric = kind().fit(X, y), kind().fit(X[["income"]], y)
    model.handle_unknown = numeric.handle_unknown = "error"
    with pytest.raises(ValueError, match="handle_unknown='error'"):
        run(model, X)
    assert_same_answers(numeric, X[["income"]])


def test_inputs_that_do_not_fit_the_model_are_refused():
    X, y = table()
    model = ferrofit.MixedNB(distributions={"dose": "categorical", "account": "categorical"})
    with pytest.raises(NotFittedError):
        run(model, X)
    model.fit(X, y)
    for rows, reason in [
        (X.iloc[:, 1:], "fitted on 8 columns"),
        (X.rename(columns={"income": "pay"}), r"inputs lack \['income'\]"),
        (X.assign(**{"home town": 1.0}), "'home town' has the category 'Lima'.*StringTensorType"),
        (X.astype({"dose": np.float32}), r"'dose' has the category 0\.1.*DoubleTensorType"),
        (X.astype({"account": np.float64}), "'account' has the category.*an Int64TensorType"),
    ]:
        with pytest.raises(ValueError, match=reason):
            run(model, rows)
    with pytest.raises(ValueError, match="target_opset of at least 13"):
        run(model, X, target_opset=12)


def test_far_support_vectors_keep_their_kernels():
    X, y = counts(2)
    X[:6, 0] = 999_999_999
    assert_same_answers(ferrofit.SVC(gamma=0.001).fit(X, y), X)
