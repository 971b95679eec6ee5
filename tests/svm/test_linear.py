"""`LinearSVC`, against scikit-learn's where that converges, and against bounds made in NumPy."""

import os
import pickle
import warnings

import numpy as np
import pytest
import threadpoolctl
from ferrofit import LinearSVC
from helpers import X4, Y4, blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

KINDS = {
    "squared": {},
    "l1": {"penalty": "l1"},
    "hinge": {"loss": "hinge"},
    "joint": {"multi_class": "crammer_singer"},
}
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
CANCER = datasets.load_breast_cancer(return_X_y=True)


def texts(rows=400, words=3000, classes=2):
    """Unsorted sparse rows, some of which repeat others, with noisy labels."""
    rng = np.random.default_rng(0)
    drawn = (words * rng.random((rows, 12)) ** 4).astype(np.int32)
    drawn[-40:, 1:] = drawn[:40, 1:]
    parts = (np.full(drawn.size, 0.3), drawn.ravel(), 12 * np.arange(rows + 1, dtype=np.int32))
    X = sparse.csr_array(parts, shape=(rows, words))
    scores = X @ rng.normal(size=(words, classes)) + 0.3 * rng.normal(size=(rows, classes))
    return X, (scores - scores.mean(axis=0)).argmax(axis=1)


def signed_rows(X, y):
    """The rows with their constant, times their signs, so that margins are `rows @ weights`."""
    return np.c_[X, np.ones(len(y))] * np.where(y == 1, 1, -1)[:, None]


def objective(model, X, y):
    """The objective of a model with C = 1, summed over its machines."""
    weights, scores = np.c_[model.coef_, model.intercept_], model.decision_function(X)
    penalty = np.abs(weights).sum() if model.penalty == "l1" else np.sum(weights**2) / 2
    is_own = y == 1 if scores.ndim == 1 else y[:, None] == model.classes_
    if model.multi_class == "crammer_singer" and scores.ndim == 2:
        return penalty + np.sum(np.max(scores + ~is_own, axis=1) - scores[is_own])
    slack = np.maximum(1 - np.where(is_own, scores, -scores), 0)
    if model.multi_class == "crammer_singer":
        return penalty / 2 + slack.sum()
    return penalty + np.sum(slack if model.loss == "hinge" else slack**2)


@each_kind
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"fit_intercept": False, "C": 0.1},
        {"intercept_scaling": 3, "class_weight": {0: 3, 1: 0.5}},
        {"class_weight": "balanced"},
    ],
    ids=range(4),
)
def test_it_is_scikit_learns_model(kind, classes, settings):
    X, y = blobs(120, 4, classes)
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y))
    expected = svm.LinearSVC(tol=1e-9, max_iter=10**6, random_state=0, **kind, **settings)
    expected.fit(X, y, weights)
    for rows in (X, np.asfortranarray(X), sparse.csc_array(X)):
        model = LinearSVC(tol=1e-9, **kind, **settings).fit(rows, y, weights)
        assert_allclose(model.coef_, expected.coef_, atol=2e-5)
        assert_allclose(model.intercept_, expected.intercept_, atol=2e-5, strict=True)
        assert_allclose(model.decision_function(rows), expected.decision_function(X), atol=1e-4)


@each_kind
@pytest.mark.parametrize("classes", [2, 3])
def test_text(kind, classes):
    X, y = texts(classes=classes)
    before, canonical = pickle.dumps(X), sparse.csr_array(X.toarray())
    expected = svm.LinearSVC(tol=1e-8, max_iter=10**5, random_state=0, **kind).fit(canonical, y)
    for rows in (X, X.toarray()):
        ours = objective(LinearSVC(**kind).fit(rows, y), rows, y)
        assert ours == pytest.approx(objective(expected, canonical, y), rel=1e-6)
    assert pickle.dumps(X) == before


def hard_tables():
    rng = np.random.default_rng(0)
    X, y = blobs(300, 8, 2)
    wide = rng.normal(size=(60, 300))
    return {
        "cancer": CANCER,
        "units": (X * 10.0 ** np.arange(-3, 5), y),
        "wide": (wide * 10 ** rng.uniform(-2, 3, 300) + 50, 1 * (wide[:, 0] > 0)),
        "text": (texts(200, 500)[0].toarray(), texts(200, 500)[1]),
    }


@pytest.mark.parametrize("table", hard_tables())
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
def test_the_hinge_has_a_gap_below_1e_6(table, C):
    X, y = hard_tables()[table]
    rows = signed_rows(X, y)
    fits = [LinearSVC(loss="hinge", C=C, tol=tol).fit(X, y) for tol in (1e-4, 1e-7)]
    weights, tight = (np.r_[fit.coef_[0], fit.intercept_] for fit in fits)
    # Any multipliers between 0 and C bound the minimum. The tight fit only suggests good ones.
    slack = 1 - rows @ tight
    alphas, on_margin = np.where(slack > 1e-5, C, 0.0), np.abs(slack) <= 1e-5
    if on_margin.any():
        alphas[on_margin] = optimize.lsq_linear(
            rows[on_margin].T, tight - alphas @ rows, (0, C), method="bvls", tol=1e-15
        ).x.clip(0, C)
    bound = alphas.sum() - np.sum((alphas @ rows) ** 2) / 2
    objective = weights @ weights / 2 + C * np.maximum(1 - rows @ weights, 0).sum()
    assert objective - bound <= 1e-6 * objective


@pytest.mark.parametrize("table", hard_tables())
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
def test_the_squared_hinge_is_within_1e_8(table, C):
    X, y = hard_tables()[table]
    rows, model = signed_rows(X, y), LinearSVC(C=C).fit(X, y)
    weights = np.r_[model.coef_[0], model.intercept_]
    # The dual is a non-negative least-squares problem.
    system = np.r_[rows.T, np.eye(len(y)) / np.sqrt(2 * C)]
    target = np.r_[np.zeros(rows.shape[1]), np.full(len(y), np.sqrt(2 * C))]
    alphas = optimize.nnls(system, target, maxiter=10**5)[0]
    bound = alphas.sum() - np.sum((system @ alphas) ** 2) / 2
    objective = weights @ weights / 2 + C * np.sum(np.maximum(1 - rows @ weights, 0) ** 2)
    assert objective - bound <= 1e-8 * objective


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_l1_meets_its_optimality_conditions_on_unscaled_columns(C):
    rows, model = signed_rows(*CANCER), LinearSVC(penalty="l1", C=C).fit(*CANCER)
    weights = np.r_[model.coef_[0], model.intercept_]
    pull = 2 * C * np.maximum(1 - rows @ weights, 0) @ rows
    assert 0 < np.count_nonzero(weights) < len(weights)
    assert np.abs(pull).max() <= 1.001
    assert_allclose(pull[weights != 0], np.sign(weights[weights != 0]), atol=1e-3)


@pytest.mark.parametrize(("rows", "C"), [(400, 0.1), (400, 2), (400, 1000), (3000, 1)])
@pytest.mark.parametrize("scaling", [None, 3])
def test_l1_on_text_meets_its_optimality_conditions(rows, C, scaling):
    X, y = texts(rows, 20 * rows)
    X, weights = sparse.hstack([X, X], format="csr"), np.arange(rows) % 7
    settings = {"fit_intercept": bool(scaling), "intercept_scaling": scaling or 1}
    model = LinearSVC(penalty="l1", C=C, **settings).fit(X, y, weights)
    signs, coefficients = 2 * y - 1, np.r_[model.coef_[0], model.intercept_]
    slopes = 2 * C * weights * signs * np.maximum(1 - signs * model.decision_function(X), 0)
    pull, used = np.r_[slopes @ X, slopes.sum() * (scaling or 0)], coefficients != 0
    assert np.abs(pull).max() <= 1.001
    assert_allclose(pull[used], np.sign(coefficients[used]), atol=1e-3)
    assert np.abs(model.coef_).reshape(2, -1).min(axis=0).max() == 0, "two copies are in use"


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_rows_that_nearly_repeat_need_few_steps(loss):
    X, y = texts(2000, 20_000)
    assert LinearSVC(loss=loss).fit(X, y).n_iter_ <= 8


def test_the_joint_machine_finds_the_widest_margins_on_unscaled_columns():
    X, y = datasets.load_wine(return_X_y=True)
    model, rows = LinearSVC(multi_class="crammer_singer", C=1e4).fit(X, y), np.c_[X, y * 0 + 1]
    # The classes are separable, so this is the shortest w with `leads @ w >= 1`.
    classes = np.eye(3)
    leads = np.array(
        [
            np.kron(classes[k] - classes[j], row)
            for row, k in zip(rows, y, strict=True)
            for j in {0, 1, 2} - {k}
        ]
    )
    system, target = np.r_[leads.T, [np.ones(len(leads))]], np.eye(leads.shape[1] + 1)[-1]
    residual = system @ optimize.nnls(system, target, maxiter=10**5)[0] - target
    expected = (-residual[:-1] / residual[-1]).reshape(3, -1)
    assert_allclose(np.c_[model.coef_, model.intercept_], expected, atol=3e-3)


@each_kind
def test_weights_are_repeats(kind):
    X, y = blobs(90, 3, 3)
    repeats = np.arange(90) % 4
    expected = LinearSVC(tol=1e-9, **kind).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_allclose(LinearSVC(tol=1e-9, **kind).fit(X, y, repeats).coef_, expected.coef_, atol=1e-5)


@each_kind
def test_a_class_without_weight_is_never_predicted(kind):
    X, y = blobs(90, 3, 3, spread=3)
    model = LinearSVC(**kind).fit(X, y, y != 1)
    assert set(model.predict(X[y != 1])) == {0, 2}


@each_kind
def test_the_same_bits_whatever_the_threads_the_layout_and_the_seed(kind):
    for X, y in (blobs(3000, 12, 3), texts(2000, classes=3)):
        fits = []
        for threads in (1, 3):
            with threadpoolctl.threadpool_limits({"_ferrofit": threads}):
                fits.append(LinearSVC(random_state=threads, **kind).fit(X, y).coef_)
            X = X if sparse.issparse(X) else np.asfortranarray(X)
        assert_array_equal(*fits)


@each_kind
@pytest.mark.parametrize("max_iter", [0, 2])
def test_running_out_of_steps_warns(kind, max_iter):
    with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}") as caught:
        model = LinearSVC(max_iter=max_iter, **kind).fit(*CANCER)
    assert model.n_iter_ == max_iter
    assert caught[0].filename == __file__


@each_kind
@pytest.mark.parametrize("unit", [0, 1e-200, 1e-20, 1e20, 1e140, 1e200])
@pytest.mark.parametrize("C", [1e-300, 1, 1e300])
@pytest.mark.parametrize("table", [blobs(30, 3, 3), texts(50, 200)], ids=["dense", "text"])
def test_extremes_give_a_finite_model_or_a_clear_error(kind, unit, C, table):
    X, y = table
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            outcome = LinearSVC(C=C, fit_intercept=bool(unit), **kind).fit(X * unit, y).coef_
    except ValueError as error:
        outcome = str(error)
    assert "too large" in outcome if isinstance(outcome, str) else np.isfinite(outcome).all()


@each_kind
def test_a_failed_fit_names_its_cause_and_loses_nothing(kind):
    model = LinearSVC(**kind).fit(X4, Y4)
    before = pickle.dumps(model)
    for arguments, message in [
        ((np.where(X4 == 4, np.nan, X4), Y4), "NaN at row 2"),
        ((X4, 0 * Y4), "at least 2 classes"),
        ((X4, Y4, Y4), "at least 2 classes"),
        ((X4, Y4, 0 * Y4), "weight is zero"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_crowded_margin_goes_over_to_newtons_method(classes, order, capsys):
    X, y = blobs(2000, 60, classes, spread=0.1)
    weights, settings = np.linspace(0, 2, len(y)), {"C": 3, "class_weight": {0: 2}}
    model = LinearSVC(tol=1e-7, verbose=1, **settings).fit(np.asarray(X, order=order), y, weights)
    output = capsys.readouterr().out
    assert "step 1, ascent" in output
    assert "step 2, ascent" not in output
    assert "iteration 1" in output
    expected = svm.LinearSVC(dual=False, tol=1e-12, **settings).fit(X, y, weights)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-5)


def test_parameters_and_feature_names_are_checked():
    check_dataframe_column_names_consistency("LinearSVC", LinearSVC())
    for name in LinearSVC().get_params():
        with pytest.raises(InvalidParameterError, match=f"The '{name}' parameter"):
            LinearSVC(**{name: object()}).fit(X4, Y4)
    with pytest.raises(ValueError, match="penalty='l1' and loss='hinge' is not supported"):
        LinearSVC("l1", "hinge").fit(X4, Y4)
    assert not hasattr(LinearSVC(), "predict_proba")


@pytest.mark.skipif(os.name != "posix", reason="it needs signals")
def test_ctrl_c_stops_a_fit_and_keeps_the_model(run_python):
    script = """
        import os, signal, threading
        from ferrofit import LinearSVC
        from helpers import blobs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X, y = blobs(60_000, 60, 300, spread=0.2)
        for kind in ({}, {"loss": "hinge"}, {"multi_class": "crammer_singer"}):
            model = LinearSVC(**kind).fit(*blobs())
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                model.fit(X, y)
            except KeyboardInterrupt:
                print(model.coef_.shape)
    """
    assert run_python(script, OMP_NUM_THREADS="2") == "(3, 5)\n" * 3
