import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from ferrofit import LogisticRegression, logistic_summary
from helpers import X8, Y4, Y8, blobs, column
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.utils.class_weight import compute_sample_weight


def summarise(X, y, sample_weight=None, fit_intercept=True, **options):
    model = LogisticRegression(C=np.inf, fit_intercept=fit_intercept).fit(X, y, sample_weight)
    return logistic_summary(model, X, y, sample_weight, **options)


def test_matches_r_on_banana(banana):
    summary = summarise(banana.X, banana.y)
    table = summary.to_frame()
    expected = {
        "intercept": [1.73036004587, 0.07223521285, 8.28995e-127],
        "Weight": [0.99671395627, 0.03496852226, 1.06992e-178],
        "Softness": [0.07594752113, 0.02193459998, 5.35275e-04],
        "Acidity": [-0.09109429148, 0.02232211223, 4.48618e-05],
    }
    assert list(table.index) == ["intercept", *banana.X.columns]
    ours = table.loc[list(expected), ["coef", "std_err", "p_value"]]
    assert_allclose(ours, list(expected.values()), rtol=1e-5)
    assert_allclose(
        [summary.log_likelihood, summary.aic], [-1833.03002953, 3682.06005906], rtol=1e-10
    )


@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_the_two_by_two_table(offset, container):
    row = summarise(container(X8 + offset), Y8).to_frame().loc["x0"]
    assert_allclose(row[["odds_ratio", "std_err", "p_value"]], [9, 1.632993, 0.178457], rtol=1e-5)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("classes", "reference"), [(2, 0), (2, 1), (4, 0), (4, 2)])
def test_matches_statsmodels(robust, fit_intercept, classes, reference):
    X, y = blobs(500, 3, classes)
    X = X * [1, 100, 0.01] + [0, 50, 0]
    renumbered = np.where(y == reference, 0, y + (y < reference))
    theirs = sm.MNLogit(renumbered, sm.add_constant(X) if fit_intercept else X)
    theirs = theirs.fit(disp=0, tol=1e-12, cov_type="HC0" if robust else "nonrobust")
    ours = summarise(X, y, None, fit_intercept, alpha=0.1, robust=robust, reference=reference)
    columns = [
        table.T.ravel() for table in (theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues)
    ]
    expected = np.column_stack([*columns, theirs.conf_int(0.1).reshape(-1, 2), np.exp(columns[0])])
    table = ours.to_frame()
    assert " ".join(table.columns) == "coef std_err z p_value ci_low ci_high odds_ratio"
    assert_allclose(table, expected, rtol=1e-7)
    count = theirs.params.size
    criteria = -2 * theirs.llf + count * np.array([0, 2, np.log(500)])
    assert_allclose([-2 * ours.log_likelihood, ours.aic, ours.bic], criteria)


@pytest.mark.parametrize("robust", [False, True])
def test_weights_are_repeats(robust):
    X, y = blobs()
    repeats = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = summarise(X, y, repeats, robust=robust)
    repeated = summarise(X.repeat(repeats, axis=0), y.repeat(repeats), robust=robust)
    assert_allclose(weighted.to_frame(), repeated.to_frame(), rtol=1e-7)
    assert weighted.bic == pytest.approx(repeated.bic)


def test_names_stay_text_in_html():
    html = summarise(pd.DataFrame({"<b>&": X8[:, 0]}), np.array(["<i>", "<u>"])[Y8])._repr_html_()
    assert "&lt;b&gt;&amp;" in html
    assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))


def test_a_penalised_model_is_refused():
    with pytest.raises(ValueError, match=r"C=np\.inf"):
        logistic_summary(LogisticRegression().fit(X8, Y8), X8, Y8)


@pytest.mark.parametrize("classes", [2, 3])
def test_collinear_columns_are_named(classes):
    X, y = blobs(features=3, classes=classes)
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match="'total' is a linear combination of 'a', 'c', so"):
        summarise(frame.assign(total=frame.a + 2 * frame.c + 1), y)
    with pytest.raises(ValueError, match="'one' is constant"):
        summarise(frame.assign(one=1.0), y)


def test_other_data_is_refused():
    model = LogisticRegression(C=np.inf).fit(*blobs(seed=0))
    with pytest.raises(ValueError, match="data that the model was fitted on"):
        logistic_summary(model, *blobs(seed=1))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("values", [[0, 1, 2, 3], [0, 1, 1, 3]])
def test_separation_is_refused(values):
    with pytest.raises(ValueError, match="separated"):
        summarise(column(values), Y4)


def test_a_gap_is_named_by_its_column():
    frame = pd.DataFrame({"dose": X8[:, 0]})
    model = LogisticRegression(C=np.inf).fit(frame, Y8)
    with pytest.raises(ValueError, match="NaN at row 4, column 'dose'"):
        logistic_summary(model, frame.mask(frame > 0), Y8)


def rare_noise(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(2000, 1)), rng.random(2000) < 0.02


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 30, 1: 900}])
def test_class_weights_get_a_sandwich(class_weight, robust):
    X, y = rare_noise(0)
    repeats = np.arange(2000) % 3
    model = LogisticRegression(C=np.inf, class_weight=class_weight).fit(X, y, repeats)
    ours = logistic_summary(model, X, y, repeats, robust=robust)
    X, y = sm.add_constant(X.repeat(repeats, axis=0)), y.repeat(repeats)
    weights = compute_sample_weight(class_weight, 1 * y)
    theirs = sm.GLM(y, X, sm.families.Binomial(), var_weights=weights).fit(
        cov_type="HC0", tol=1e-12
    )
    assert_allclose(ours.to_frame()[["coef", "std_err"]].T, [theirs.params, theirs.bse], rtol=1e-6)
    assert ours.bic - ours.aic == pytest.approx(2 * (np.log(len(y)) - 2))
    assert "robust" in repr(ours)


def test_noise_is_rarely_significant_under_class_weights():
    def slope(seed):
        model = LogisticRegression(C=np.inf, class_weight="balanced").fit(*rare_noise(seed))
        return logistic_summary(model, *rare_noise(seed)).to_frame().loc["x0"]

    assert slope(0).std_err == pytest.approx(0.170, abs=5e-4)
    assert 0.02 < np.mean([slope(seed).p_value < 0.05 for seed in range(300)]) < 0.09


def test_equal_class_weights_change_nothing():
    model = LogisticRegression(C=np.inf, class_weight={0: 5, 1: 5}).fit(X8, Y8)
    assert repr(logistic_summary(model, X8, Y8)) == repr(summarise(X8, Y8))
