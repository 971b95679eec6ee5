import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit import plot
from helpers import blobs, each
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import integrate, stats

#: Matplotlib would fail to typeset the first, and would hide the second from a legend.
NAMES = [r"$\nope$", "_hidden", "c", "d"]
ARRAY, CODES = blobs(300, 4, 3)
X, Y = pd.DataFrame(ARRAY, columns=NAMES), np.array(NAMES)[CODES]


@pytest.fixture(autouse=True)
def every_figure_renders():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


def test_densities_are_the_fitted_ones():
    axes = plot.densities(ferrofit.GaussianNB().fit(X, Y), X, Y, features=["c", 0])
    grid, density = axes[0].lines[1].get_data()
    own = ARRAY[CODES == 1, 2]
    assert_allclose(density, stats.norm.pdf(grid, own.mean(), own.std()), rtol=1e-6)
    assert len(axes) == 2
    assert axes[0].get_legend().get_texts()[1].get_text() == "_hidden"


def test_densities_of_every_kind_add_up_to_one():
    table = X.assign(c=CODES * 2, d=Y)
    axes = pyplot.subplots(2, 2)[1]
    plot.densities(ferrofit.MixedNB(distributions={"c": "poisson"}).fit(table, Y), table, ax=axes)
    grid, density = axes[0, 0].lines[0].get_data()
    assert integrate.trapezoid(density, grid) == pytest.approx(1, abs=0.01)
    for panel in axes[1]:
        assert sum(bar.get_height() for bar in panel.containers[2]) == pytest.approx(1, abs=0.01)


@each([ferrofit.GaussianNB(var_smoothing=0), ferrofit.KernelNB()])
def test_a_narrow_class_is_drawn_whole(model):
    values = ARRAY[:, :1] * np.array([[1e-3], [1], [1e3]])[CODES]
    for line in plot.densities(model.fit(values, CODES))[0].lines:
        grid, density = line.get_data()
        assert integrate.trapezoid(density, grid) == pytest.approx(1, abs=0.01)


def test_one_feature_by_name_and_labels_in_a_column():
    model = ferrofit.GaussianNB().fit(X, Y)
    [panel] = plot.densities(model, X, pd.DataFrame({"y": Y}), features="_hidden")
    assert (panel.get_xlabel(), len(panel.containers)) == ("_hidden", 3)
    with pytest.raises(ValueError, match="features is empty"):
        plot.densities(model, features=[])


def test_evidence_for_a_series_that_holds_an_interval():
    table = pd.DataFrame({"band": pd.cut([1, 1, 9, 9], 2), "town": ["a", "a", "b", "b"]})
    bars = plot.evidence(ferrofit.MixedNB().fit(table, [0, 0, 1, 1]), table.iloc[0]).containers[0]
    assert_allclose([bar.get_width() for bar in bars], np.log([3, 3, 1]))


@pytest.mark.parametrize("row", [X.iloc[[5]], X.iloc[5]])
def test_evidence_adds_up_to_the_log_odds(row):
    model = ferrofit.KernelNB(priors=[0.5, 0.3, 0.2]).fit(X, Y)
    second, best = np.sort(model.predict_log_proba(X.iloc[[5]])[0])[-2:]
    bars = plot.evidence(model, row).containers[0]
    assert sum(bar.get_width() for bar in bars) == pytest.approx(best - second)


def test_coefficients_show_their_intervals():
    summary = ferrofit.logistic_summary(ferrofit.LogisticRegression(C=np.inf).fit(X, Y), X, Y)
    ax = pyplot.subplots()[1]
    assert plot.coefficients(summary, ax=ax) is ax
    intervals = np.array(ax.containers[1].lines[2][0].get_segments())[:, :, 0]
    assert_allclose(intervals, summary.to_frame().loc["c"][["ci_low", "ci_high"]][1:])


def test_the_path_marks_the_chosen_strength():
    model = ferrofit.LogisticRegressionCV(l1_ratios=[1]).fit(X, Y)
    *paths, mark = plot.regularization_path(model, label="c").lines
    assert [path.get_ydata()[0] for path in paths] == [0] * 4
    assert mark.get_xdata()[0] == model.C_


def test_the_loss_curve_and_the_weights():
    model = ferrofit.SGDLogisticRegression().fit(X, Y)
    assert_allclose(plot.loss_curve(model).lines[0].get_ydata(), model.loss_curve_)
    image = plot.weights_image(model, label=NAMES[0]).images[0].get_array()
    assert_allclose(image, model.coef_[0].reshape(2, 2))
    with pytest.raises(ValueError, match="shape="):
        plot.weights_image(model, (3, 3))
    with pytest.raises(TypeError, match="naive Bayes"):
        plot.densities(model)
