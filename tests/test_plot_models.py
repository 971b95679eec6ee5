"""Plots of linear and count models, and of pipelines."""

import ferrofit
import numpy as np
import pytest
from ferrofit import LinearSVC, LogisticRegression, plot
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, Y = load_iris(return_X_y=True, as_frame=True)
TEXTS = ["win a free prize", "free cash now", "free free", "see you at lunch", "late for lunch"]
LABELS = ["spam"] * 3 + ["ham"] * 2


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def bars(ax):
    names = [label.get_text() for label in ax.get_yticklabels()]
    return dict(zip(names, (bar.get_width() for bar in ax.patches), strict=True))


@pytest.mark.parametrize(
    "name", ["LinearSVC", "LogisticRegression", "MultinomialNB", "ComplementNB", "BernoulliNB"]
)
def test_the_strongest_words_of_a_class(name):
    model = make_pipeline(CountVectorizer(), getattr(ferrofit, name)()).fit(TEXTS, LABELS)
    assert list(bars(plot.coefficients(model, top=2))) == ["free", "lunch"]
    assert list(bars(plot.coefficients(model, top=2, label="ham"))) == ["lunch", "free"]
    words = model[0].get_feature_names_out()
    assert bars(plot.coefficients(model[1], feature_names=words)) == bars(plot.coefficients(model))


@pytest.mark.parametrize("name", ["LogisticRegression", "MultinomialNB", "BernoulliNB"])
def test_a_bar_is_what_one_more_adds_against_the_other_classes(name):
    model = getattr(ferrofit, name)().fit(1 * (X.median() < X).to_numpy(), Y)
    logs = model.predict_log_proba(np.vstack([np.zeros(4), np.eye(4)]))
    leads = logs[:, 1] - logs[:, [0, 2]].mean(axis=1)
    found = bars(plot.coefficients(model, label=1))
    assert_allclose([found[f"x{j}"] for j in range(4)], leads[1:] - leads[0], atol=1e-9)


def test_weights_per_sd_as_ratios_and_by_category():
    model = LogisticRegression().fit(X, Y == 1)
    found = bars(plot.coefficients(model, per_sd=X, odds_ratio=True))
    assert_allclose([1 + found[name] for name in X], np.exp(model.coef_[0] * X.std(ddof=0)))
    counted = ferrofit.CategoricalNB().fit([[0], [0], [1], [1]], [0, 0, 1, 1])
    assert bars(plot.coefficients(counted)) == pytest.approx(
        {"x0 = 1": np.log(3), "x0 = 0": -np.log(3)}
    )
    with pytest.raises(ValueError, match="a model with odds"):
        plot.coefficients(LinearSVC().fit(X, Y), odds_ratio=True)
    with pytest.raises(TypeError, match="a linear model"):
        plot.coefficients(ferrofit.GaussianNB().fit(X, Y))


def test_a_formulas_effects_per_sd_take_its_frame():
    frame = X.set_axis(list("abcd"), axis=1).assign(y=Y == 1)
    frame.loc[0, "b"] = np.nan
    summary = ferrofit.logit("y ~ np.log(b)", frame)
    [drawn] = plot.coefficients(summary, per_sd=frame).lines[0].get_xdata()
    assert_allclose(drawn, summary.to_frame().coef.iloc[1] * np.log(frame.b).std(ddof=0))


@pytest.mark.parametrize("kind", [LinearSVC, LogisticRegression, ferrofit.SGDLogisticRegression])
def test_the_evidence_of_a_linear_model_adds_up_to_its_lead(kind):
    model = make_pipeline(StandardScaler(), kind()).fit(X, Y)
    second, best = np.sort(model.decision_function(X[60:61])[0])[-2:]
    assert_allclose(sum(bars(plot.evidence(model, X[60:61])).values()), best - second)
    model = make_pipeline(CountVectorizer(), kind()).fit(TEXTS, LABELS)
    found = bars(ax := plot.evidence(model, "lunch lunch for free"))
    assert set(found) == {"lunch = 2", "for = 1", "free = 1", "(intercept)"}
    assert_allclose(sum(found.values()), -model.decision_function(["lunch lunch for free"])[0])
    assert ax.get_xlabel() == ("score" if kind is LinearSVC else "log odds")


def test_plots_take_the_end_of_a_pipeline_with_its_names():
    def piped(model):
        return make_pipeline(StandardScaler(), model).fit(X, Y)

    name, model = X.columns[2], piped(ferrofit.MixedNB())
    [panel] = plot.densities(model, X, Y, features=name)
    [plain] = plot.densities(model[1], model[0].transform(X), Y, features=[2])
    assert (panel.get_xlabel(), plain.get_xlabel()) == (name, "x2")
    assert_allclose(*([bar.get_height() for bar in own.patches] for own in (panel, plain)))
    assert plot.effects(piped(ferrofit.WeightedNB()), X, features=name)[0].get_xlabel() == name
    legend = plot.regularization_path(piped(ferrofit.LogisticRegressionCV(Cs=3))).get_legend()
    assert set(X) < {text.get_text() for text in legend.get_texts()}
    model = piped(ferrofit.SGDLogisticRegression())
    assert_allclose(plot.loss_curve(model).lines[0].get_ydata(), model[1].loss_curve_)
    model = piped(LinearSVC())
    assert_allclose(plot.weights_image(model).images[0].get_array().ravel(), model[1].coef_[2])
