import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from ferrofit import LogisticRegression, LogisticRegressionCV, logistic_summary
from helpers import X8, Y4, Y8, blobs, column
from numpy.testing import assert_allclose
from public_tables import r_answers, table
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight


def summarise(X, y, sample_weight=None, fit_intercept=True, **options):
    model = LogisticRegression(C=np.inf, fit_intercept=fit_intercept)
    model.fit(X, y, sample_weight, offset=options.get("offset"))
    return logistic_summary(model, X, y, sample_weight, **options)


def test_matches_r_on_banana(banana):
    summary = summarise(banana.X, banana.y)
    frame = summary.to_frame()
    expected = {
        "intercept": [1.73036004587, 0.07223521285, 8.28995e-127],
        "Weight": [0.99671395627, 0.03496852226, 1.06992e-178],
        "Softness": [0.07594752113, 0.02193459998, 5.35275e-04],
        "Acidity": [-0.09109429148, 0.02232211223, 4.48618e-05],
    }
    assert list(frame.index) == ["intercept", *banana.X.columns]
    ours = frame.loc[list(expected), ["coef", "std_err", "p_value"]]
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
        part.T.ravel() for part in (theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues)
    ]
    ends = theirs.conf_int(0.1).reshape(-1, 2)
    expected = np.column_stack([*columns, ends, np.exp(columns[0]), np.exp(ends)])
    frame = ours.to_frame()
    assert " ".join(frame.columns) == (
        "coef std_err z p_value ci_low ci_high odds_ratio odds_ratio_low odds_ratio_high"
    )
    assert_allclose(ours.covariance, theirs.cov_params(), rtol=1e-7)
    assert_allclose(frame, expected, rtol=1e-7)
    count = theirs.params.size
    criteria = -2 * theirs.llf + count * np.array([0, 2, np.log(500)])
    assert_allclose([-2 * ours.log_likelihood, ours.aic, ours.bic], criteria)


@pytest.mark.parametrize("robust", [False, True, "HC1", "HC3"])
def test_whole_weights_are_repeats(robust):
    X, y = blobs(classes=2 if robust == "HC3" else 3)
    repeats = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = summarise(X, y, repeats, robust=robust)
    repeated = summarise(X.repeat(repeats, axis=0), y.repeat(repeats), robust=robust)
    assert_allclose(weighted.to_frame(), repeated.to_frame(), rtol=1e-7)
    assert weighted.bic == pytest.approx(repeated.bic)
    assert "weights as repeated rows" in repr(weighted)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("is_survey", [False, True])
@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_each_sandwich_is_that_of_the_last_least_squares_step(kind, is_survey, container):
    X, y = blobs(60, 3, 2, spread=0.5)
    weights = np.random.default_rng(0).uniform(500, 5000, 60) if is_survey else np.ones(60)
    fit = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=weights).fit(tol=1e-13)
    # statsmodels' own logistic models give HC0 under all four names.
    step = sm.WLS(fit.resid_working, fit.model.exog, weights * fit.mu * (1 - fit.mu))
    ours = summarise(container(X), y, weights, robust=kind)
    assert_allclose(ours.covariance, step.fit(cov_type=kind).cov_params(), rtol=1e-6)
    assert kind in repr(ours)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"robust": value}, "'robust' parameter") for value in ("no", "hc3", "", None, 2)),
        ({"alpha": "0.05"}, "'alpha' parameter"),
        ({"robust": "HC3"}, "two classes"),
        ({"robust": "HC2", "clusters": np.arange(200)}, "correction of HC1"),
    ],
)
def test_other_kinds_of_error_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        summarise(*blobs(), **options)


def survey(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=400)
    return column(x), x + rng.logistic(size=400) > 0, rng.uniform(500, 5000, 400)


def test_survey_weights_add_no_rows_and_have_no_scale():
    X, y, weights = survey(0)
    ours = summarise(X, y, weights)
    assert ours.n_obs == 400
    assert "(HC1) errors, for survey weights" in repr(ours)
    for same in (
        summarise(X, y, weights * 1e-12),
        summarise(X, y, weights, clusters=np.arange(400)),
        summarise(np.r_[X, X], np.r_[y, y], np.r_[weights, 0 * weights]),
    ):
        assert_allclose(same.covariance, ours.covariance, rtol=1e-7)
        assert same.bic == pytest.approx(ours.bic)
    with pytest.raises(ValueError, match="not valid with survey weights"):
        ours.lr_test()


def test_intervals_under_survey_weights_cover_the_true_slope():
    slopes = [summarise(*survey(seed)).to_frame().loc["x0"] for seed in range(200)]
    assert 0.9 < np.mean([slope.ci_low < 1 < slope.ci_high for slope in slopes]) < 0.99


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", ["election", "parties"])
@pytest.mark.parametrize("form", ["column", "dummies"])
def test_the_null_model_keeps_the_users_own_constant(form, name, container):
    X, y, extras = table(name)
    own = np.full(len(y), 0.001) if form == "column" else np.eye(3)[X.educ.astype(int) % 3]
    X = np.c_[X.age, own]
    ours = summarise(container(X), y, None, False, **extras)
    theirs, null = (
        (sm.Logit(y, part, **extras) if extras else sm.MNLogit(y, part)).fit(disp=0)
        for part in (X, np.ones(len(y)))
    )
    assert ours.pseudo_r2 == pytest.approx(1 - theirs.llf / null.llf)
    assert_allclose(ours.lr_test()[:2], [2 * (theirs.llf - null.llf), theirs.df_model])


def test_a_column_far_from_zero_is_no_constant():
    X, y = blobs(features=1, classes=2)
    assert summarise(X + 1e9, y, None, False).null_log_likelihood == pytest.approx(-200 * np.log(2))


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


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("name", ["spector", "election", "smoking"])
def test_matches_glm(name, container):
    X, y, extras = table(name)
    ours, smaller = (summarise(container(part), y, **extras) for part in (X, X.iloc[:, :2]))
    assert_allclose(ours.to_frame().coef, r_answers()[f"{name}.glm.coef"], rtol=1e-9)
    assert_allclose(ours.covariance.ravel(), r_answers()[f"{name}.glm.covariance"], rtol=1e-8)
    deviance, null, middle = r_answers()[f"{name}.glm.deviances"]
    assert_allclose([ours.log_likelihood, ours.null_log_likelihood], [-deviance / 2, -null / 2])
    assert ours.pseudo_r2 == pytest.approx(1 - deviance / null, rel=1e-8)
    assert ours.n_obs == extras.get("sample_weight", np.ones(len(y))).sum()
    for test, statistic, df in [
        (ours.lr_test(), null - deviance, X.shape[1]),
        (ours.lr_test(smaller), middle - deviance, X.shape[1] - 2),
    ]:
        expected = [statistic, df, stats.chi2.sf(statistic, df)]
        assert_allclose([test.statistic, test.df, test.p_value], expected, rtol=1e-7)


def test_the_null_model_of_several_classes():
    X, y, _ = table("parties")
    ours, theirs = summarise(X, y), sm.MNLogit(y, sm.add_constant(X)).fit(disp=0)
    assert_allclose(ours.lr_test(), [theirs.llr, theirs.df_model, theirs.llr_pvalue], rtol=1e-6)
    assert_allclose([ours.null_log_likelihood, ours.pseudo_r2], [theirs.llnull, theirs.prsquared])
    # An offset that is a multiple of a column only moves its coefficients.
    shifted = summarise(X, y, offset=np.outer(X.age, [0, 0.01, 0.03]))
    change = (ours.to_frame() - shifted.to_frame()).xs("age", level="term")
    assert_allclose(change[["coef", "std_err"]], [[0.01, 0], [0.03, 0]], atol=1e-10)


def test_without_an_intercept_the_null_model_has_no_terms():
    X, y, extras = table("election")
    assert summarise(X, y, None, False).null_log_likelihood == pytest.approx(-len(y) * np.log(2))
    ours = summarise(X, y, None, False, **extras)
    expected = -np.logaddexp(0, (1 - 2 * y) * extras["offset"]).sum()
    assert (ours.null_log_likelihood, ours.lr_test().df) == (pytest.approx(expected), 6)


def test_likelihood_ratios_that_mean_nothing_are_refused():
    X, y, extras = table("election")
    full, part = summarise(X, y), X[["selfLR"]]
    for smaller, message in [
        (summarise(part[1:], y[1:]), "same rows"),
        (summarise(part, y, **extras), "same rows"),
        (summarise(part, y, 1 + y), "same rows"),
        (full, "larger model"),
        (summarise(part, y, robust=True), "not valid with robust"),
        (summarise(part, y, clusters=X.age), "not valid with clusters"),
        (logistic_summary(LogisticRegression(firth=True).fit(part, y), part, y), "firth=True"),
    ]:
        with pytest.raises(ValueError, match=message):
            full.lr_test(smaller)
    with pytest.raises(ValueError, match="not nested"):
        summarise(X[["age", "educ"]], y).lr_test(summarise(part, y))
    with pytest.raises(TypeError, match="result of logistic_summary"):
        full.lr_test(LogisticRegression())


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_nesting_is_read_from_the_columns_and_not_their_names(container):
    X, y, _ = table("election")
    levels = np.eye(7)[X.selfLR.astype(int) - 1]
    full = summarise(container(np.c_[levels, X.age + 1e6]), y, None, False)
    smaller = summarise(container(stats.zscore(X[["selfLR", "age"]].to_numpy()).astype("f4")), y)
    assert full.lr_test(smaller).df == 5
    for foreign in (X.educ, X.age + (X.index == 9)):
        with pytest.raises(ValueError, match=r"not nested.*\['x1'\]"):
            full.lr_test(summarise(container(np.c_[X.selfLR, foreign]), y))
    with pytest.raises(ValueError, match=r"not nested.*\['intercept'\]"):
        summarise(X, y, None, False).lr_test(summarise(X[["age"]], y))


def test_a_pickled_summary_holds_no_rows_and_compares_by_names():
    X, y, _ = table("election")
    full, smaller = summarise(X.drop(columns="educ"), y), summarise(X[["age"]], y)
    stored = pickle.dumps(full)
    assert len(stored) < 3000
    assert pickle.loads(stored).lr_test(smaller) == full.lr_test(smaller)
    with pytest.raises(ValueError, match=r"lacks the terms \['educ'\]"):
        pickle.loads(stored).lr_test(summarise(X[["educ"]], y))


def test_the_offset_must_be_that_of_the_fit():
    X, y, extras = table("election")
    model = LogisticRegression(C=np.inf)
    with pytest.raises(ValueError, match="fitted with an offset"):
        logistic_summary(model.fit(X, y, **extras), X, y)
    with pytest.raises(ValueError, match="fitted without an offset"):
        logistic_summary(model.fit(X, y), X, y, **extras)


def test_each_printed_interval_is_named_for_its_scale():
    _, header, _, slope, *footer = repr(summarise(X8, Y8, alpha=0.1)).splitlines()
    margin = stats.norm.ppf(0.95) * np.sqrt(8 / 3)
    ends = np.log(9) + np.array([-margin, margin])
    for name, values in [("coef", ends), ("odds_ratio", np.exp(ends))]:
        end = header.index(f"{name} 90% CI") + len(f"{name} 90% CI")
        assert slope[:end].endswith("[{:.5g}, {:.5g}]".format(*values))
    assert footer[0].startswith("n = 8,")


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", ["election", "parties"])
def test_clusters_match_statsmodels(name, container):
    X, y, _ = table(name)
    groups = np.array(X.age * 4 + X.educ % 4, dtype=int)
    X = pd.get_dummies(X[["selfLR", "TVnews"]], columns=["TVnews"], drop_first=True, dtype=float)
    theirs = sm.MNLogit(y, sm.add_constant(X))
    theirs = theirs.fit(disp=0, tol=1e-12, cov_type="cluster", cov_kwds={"groups": groups})
    ours = summarise(container(X), y, clusters=[f"group {group}" for group in groups])
    assert_allclose(ours.covariance, theirs.cov_params(), rtol=1e-7)
    assert f"{len(set(groups))} clusters" in repr(ours)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_clusters_with_weights_and_an_offset():
    X, y, extras = table("election")
    repeats, groups = (np.arange(len(y)) % 3) * (X.age != 30), X.age.to_numpy(dtype=int)
    model = LogisticRegression(C=np.inf, class_weight={0: 1, 1: 4}).fit(X, y, repeats, **extras)
    ours = logistic_summary(model, X, y, repeats, clusters=groups, **extras)
    rows = np.arange(len(y)).repeat(repeats)
    theirs = sm.GLM(
        y[rows],
        sm.add_constant(X.to_numpy()[rows]),
        sm.families.Binomial(),
        offset=extras["offset"][rows],
        var_weights=1 + 3 * y[rows],
    ).fit(tol=1e-13, cov_type="cluster", cov_kwds={"groups": groups[rows]})
    assert_allclose(ours.covariance, theirs.cov_params(), rtol=1e-6)


@pytest.mark.parametrize(
    ("clusters", "message"),
    [
        (["a"] * 8, "one cluster"),
        ([0.0, -0.0] * 4, "one cluster"),
        ([0, 1] * 3, r"shape \(6,\)"),
        (["a", "b", "c", np.nan] * 2, "missing label"),
        (np.ma.masked_equal([1, 2, 3, -9] * 2, -9), "missing label"),
        (pd.array([1, 2, 3, None] * 2), "missing label"),
    ],
)
def test_bad_clusters(clusters, message):
    with pytest.raises(ValueError, match=message):
        summarise(X8, Y8, clusters=clusters)


def test_clusters_that_cannot_give_an_error_are_marked():
    with pytest.warns(UserWarning, match="no valid errors for 'intercept', 'x0'|only 2 clusters"):
        summary = summarise(X8, Y8, clusters=X8[:, 0])
    assert summary.to_frame().p_value.isna().all()
    assert "no valid errors" in repr(summary)


def test_a_coefficient_on_its_bound_is_marked():
    X, y, _ = table("election")
    bounds = {"ClinLR": (-0.5, None), "selfLR": (0, None)}
    with pytest.warns(UserWarning, match="without valid errors: 'ClinLR'\\."):
        ours = logistic_summary(LogisticRegression(C=np.inf, bounds=bounds).fit(X, y), X, y)
    frame, rest = ours.to_frame(), sm.add_constant(X.drop(columns="ClinLR"))
    assert frame.loc["ClinLR"].dropna().to_dict() == {"coef": -0.5, "odds_ratio": np.exp(-0.5)}
    theirs = sm.Logit(y, rest, offset=-0.5 * X.ClinLR).fit(disp=0, tol=1e-12)
    assert_allclose(frame.drop("ClinLR")[["coef", "std_err"]].T, [theirs.params, theirs.bse])
    assert ours.aic == pytest.approx(theirs.aic)
    assert np.isnan(ours.covariance).sum() == 2 * len(frame) - 1
    assert all("On a bound" in shown for shown in (repr(ours), ours._repr_html_()))
    with pytest.raises(ValueError, match="on its bound"):
        ours.lr_test()


def test_bounds_that_leave_no_valid_error_are_refused():
    X, y, _ = table("parties")
    with pytest.raises(ValueError, match="on its bound"):
        logistic_summary(LogisticRegression(C=np.inf, bounds=(-0.1, 0.1)).fit(X, y), X, y)
    model = LogisticRegression(C=np.inf, bounds=(None, 0), fit_intercept=False).fit(X8, Y8)
    with pytest.raises(ValueError, match="not on a bound"):
        logistic_summary(model, X8, Y8)


def test_one_error_names_every_collinear_column():
    X, y, _ = table("election")
    X = X.assign(twice=2 * X.age, one=1.0, gap=X.selfLR - X.ClinLR)
    message = (
        "'twice' is a linear combination of 'age'; 'one' is constant; 'gap' is a linear "
        "combination of 'selfLR', 'ClinLR', so .* Drop 'twice', 'one', 'gap',"
    )
    with pytest.raises(ValueError, match=message):
        summarise(X, y)
    with pytest.raises(ValueError, match=message):
        LogisticRegression(firth=True).fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_separating_columns_are_named():
    X, y, extras = table("rare")
    with pytest.raises(ValueError, match=r"separated by 'liberal', 'hint', so .* firth=True"):
        summarise(X.assign(hint=y * (X.age > 60)), y, **extras)
    X, y, _ = table("setosa")
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(y), 3)), columns=list("abc"))
    with pytest.raises(ValueError, match="separated by 'length', 'width', so"):
        summarise(noise.join(X), y)
    X, y, _ = table("parties")
    with pytest.raises(ValueError, match="separated by 'hint', so"):
        summarise(X.assign(hint=(y != 1) * (X.age > 60)), y)


def voters():
    X, y, _ = table("election")
    return X.assign(school=np.array(["low", "mid", "top"])[np.digitize(X.educ, [4, 6])]), y


def encoder(**options):
    return make_column_transformer(
        (StandardScaler(), ["age"]), (OneHotEncoder(drop="first"), ["school"]), **options
    )


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(encoder(), model),
        lambda model: make_pipeline(encoder(sparse_threshold=1), "passthrough", model),
        lambda model: make_pipeline(
            encoder(), make_pipeline(StandardScaler(with_std=False), model)
        ),
        lambda model: make_pipeline(
            encoder(), FunctionTransformer(feature_names_out="one-to-one"), model
        ),
    ],
)
def test_a_pipeline_names_its_terms(wrap):
    X, y = voters()
    ours = logistic_summary(wrap(LogisticRegression(C=np.inf)).fit(X, y), X, y).to_frame()[1:]
    names = ["standardscaler__age", "onehotencoder__school_mid", "onehotencoder__school_top"]
    assert list(ours.index) == names
    columns = np.c_[np.ones(len(y)), stats.zscore(X.age), X.school == "mid", X.school == "top"]
    theirs = sm.Logit(y, columns).fit(disp=0)
    assert_allclose(ours[["coef", "std_err"]].T, [theirs.params[1:], theirs.bse[1:]])


def test_pipelines_without_names_and_with_faults():
    X, y = voters()
    model = LogisticRegression(C=np.inf)
    unnamed = make_pipeline(encoder(), FunctionTransformer(np.tanh), model).fit(X, y)
    assert list(logistic_summary(unnamed, X, y).to_frame().index) == ["intercept", "x0", "x1", "x2"]
    every_level = make_pipeline(OneHotEncoder(), model).fit(X[["school"]], y)
    with pytest.raises(ValueError, match="'school_top' is a linear combination of 'school_low'"):
        logistic_summary(every_level, X[["school"]], y)
    with pytest.raises(NotFittedError):
        logistic_summary(make_pipeline(encoder(), LogisticRegression()), X, y)
    with pytest.raises(TypeError, match="not ColumnTransformer"):
        logistic_summary(make_pipeline(encoder()), X, y)
    with pytest.raises(ValueError, match="penalised"):
        logistic_summary(make_pipeline(encoder(), LogisticRegressionCV(Cs=1)).fit(X, y), X, y)
