import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit import plot
from helpers import blobs, each
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import integrate, sparse, special, stats
from sklearn import naive_bayes
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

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


def test_panels_that_share_an_axis_cut_off_no_peak():
    axes = pyplot.subplots(1, 2, sharey=True)[1]
    plot.densities(ferrofit.GaussianNB().fit(ARRAY[:, :2] * [10, 1], Y), ax=axes)
    bottom, top = axes[0].get_ylim()
    assert bottom == 0
    assert top > max(line.get_ydata().max() for line in axes[1].lines)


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


def texts(labels):
    return [label.get_text() for label in labels]


def test_category_labels_never_touch():
    rng = np.random.default_rng(0)
    jobs = pd.DataFrame({"job": [f"a long job title, number {n}" for n in rng.geometric(0.1, 300)]})
    for draw, model in [(plot.densities, ferrofit.MixedNB), (plot.effects, ferrofit.WeightedNB)]:
        [panel] = draw(model().fit(jobs, Y))
        labels = panel.get_xticklabels()
        assert len(set(texts(labels))) == 12
        assert all(label.get_rotation() > 30 for label in labels)
        assert panel.get_title("right") == f"the 12 commonest of {jobs.job.nunique()}"


@each([ferrofit.GaussianNB(), ferrofit.KernelNB()])
def test_a_long_tail_leaves_room_for_the_rest(model):
    values = np.exp(2 * ARRAY[:, :1])
    [panel] = plot.densities(model.fit(values, Y), values, Y)
    hidden = np.mean(values > panel.get_xlim()[1])
    assert panel.get_xlim()[1] < values.max() / 2
    assert 0 < hidden < 0.1
    assert float(panel.get_title("right").split("%")[0]) == pytest.approx(100 * hidden, abs=1)


def test_a_column_of_mostly_zeros_has_log_heights():
    debts = np.where(np.arange(300) % 7, 0, np.exp(ARRAY[:, 0]))[:, np.newaxis]
    assert plot.densities(ferrofit.KernelNB().fit(debts, Y))[0].get_yscale() == "log"


@pytest.mark.parametrize("step", [1, 6])
def test_whole_numbers_draw_no_comb(step):
    values, y = step * np.tile(np.arange(55.0), 20)[:, np.newaxis], np.arange(1100) // 550
    [panel] = plot.densities(ferrofit.KernelNB(bandwidth=0.1 * step).fit(values, y), values, y)
    assert_allclose(panel.lines[0].get_ydata(), 1 / (55 * step), rtol=1e-4)
    assert_allclose([bar.get_height() for bar in panel.containers[0]][:-1], 1 / (55 * step))


def test_evidence_shows_values_and_gaps():
    table = X.assign(d=Y, town="Ulm")
    row = table.iloc[[0]].assign(_hidden=2.5, c=np.nan, d=NAMES[0], town="Aue")
    ax = plot.evidence(ferrofit.MixedNB().fit(table, Y), row)
    bars = dict(zip(texts(ax.get_yticklabels()), texts(ax.texts), strict=True))
    assert bars["c = missing"] == bars["town = Aue (unseen)"] == "no evidence"
    assert {"_hidden = 2.5", r"d = \$\nope\$"} < bars.keys()


def test_weighted_evidence_adds_up_to_the_log_odds():
    wide, y = blobs(300, 25, 3)
    model = ferrofit.WeightedNB().fit(wide, y)
    second, best = np.sort(model.predict_log_proba(wide[:1])[0])[-2:]
    bars = plot.evidence(model, wide[0]).containers[0]
    assert sum(bar.get_width() for bar in bars) == pytest.approx(best - second)


def test_effects_are_the_true_log_odds_in_order_of_importance():
    rng = np.random.default_rng(0)
    weak, strong, town = rng.normal(size=(3, 20_000))
    y = rng.random(20_000) < special.expit(0.3 * weak + 1.5 * strong + np.sign(town))
    table = pd.DataFrame({"weak": weak, "pay": np.exp(2 * strong), "town": town > 0})
    pay, town, weak = plot.effects(ferrofit.WeightedNB().fit(table, y))
    assert [panel.get_xlabel() for panel in (pay, town, weak)] == ["pay", "town", "weak"]
    assert (pay.get_xscale(), weak.get_xscale()) == ("asinh", "linear")
    assert pay.get_ylim() == weak.get_ylim()
    drawn = np.interp(np.exp([-2, 0, 2]), *pay.lines[0].get_data())
    assert_allclose(np.diff(drawn), 1.5, atol=0.2)
    assert np.ptp([bar.get_height() for bar in town.containers[0]]) == pytest.approx(2, abs=0.1)


def test_effects_show_each_class_the_gaps_and_the_given_rows():
    table = X.assign(c=X.c.mask(CODES == 0), d=Y, empty=np.nan, flat=1.0, blank=None)
    model = ferrofit.WeightedNB(distributions={"blank": "categorical"}).fit(table, Y)
    assert len(plot.effects(model)) == 7
    rows = table[CODES < 2]
    c, d = plot.effects(model, rows, features=["c", "d"])
    assert texts(c.get_legend().get_texts())[1:] == NAMES[1:3]
    assert c.get_title("left") == "dotted: missing, 50%"
    gap = model.feature_evidence(table[CODES == 0])[0, :, 2]
    assert_allclose([line.get_ydata()[0] for line in c.lines[3:6]], gap)
    assert [bar.get_height() > 0 for bar in d.containers[-1]] == [True, True, False]
    with pytest.raises(TypeError, match="WeightedNB"):
        plot.effects(ferrofit.MixedNB().fit(table, Y))


def test_effects_have_the_tables_intervals_for_the_chosen_label():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"home": rng.choice(["own", "rent"], 900), "debt": rng.normal(size=900)})
    table.loc[:99, "debt"] = 99
    y = rng.random(900) < special.expit((table.home == "rent") + table.debt.clip(-3, 3) % 3 - 2)
    model = ferrofit.WeightedNB(special_values={"debt": [99]}, interactions=0).fit(table, y)
    lines = model.effects_table(label=False).set_index("level")[["ci_low", "ci_high"]]
    home, debt = plot.effects(model, table, features=["home", "debt"], label=False)
    assert home.get_ylabel() == "log odds of False"
    assert_allclose(
        np.array(home.collections[0].get_segments())[..., 1], lines.loc[["own", "rent"]]
    )
    band, code = debt.collections
    assert_allclose(code.get_segments()[0][:, 1], lines.loc["99 (special)"])
    assert texts(debt.get_xticklabels(minor=True)) == ["99\n11%"]
    assert debt.get_xlim()[1] < 6
    outline = band.get_paths()[0].vertices
    knots = debt.lines[0].get_xdata()
    end, middle = (np.ptp(outline[outline[:, 0] == own, 1]) for own in knots[[0, len(knots) // 2]])
    assert end > 2 * middle > 0
    assert not plot.effects(model, features="debt", alpha=None)[0].collections[0].get_paths()


def test_a_time_has_a_panel_for_each_of_its_parts():
    times = pd.date_range("2020-01-01", periods=2000, freq="7h")
    table, y = pd.DataFrame({"at": times}), (times.hour > 11) & (times.day_of_week < 5)
    whole, *parts = plot.effects(ferrofit.WeightedNB().fit(table, y), table, features="at")
    assert (whole.get_xlabel(), whole.get_title("right")) == ("at", "")
    assert [own.get_xlabel() for own in parts[:2]] == ["at: hour", "at: weekday"]
    assert [bar.get_height() > 0 for bar in parts[1].containers[0]] == [True] * 5 + [False] * 2
    assert texts(parts[1].get_xticklabels())[5:] == ["Sat", "Sun"]


def test_a_time_whose_curve_matters_points_to_the_forecast():
    table = pd.DataFrame({"at": pd.date_range("2020-01-01", periods=300), "x": np.arange(300) % 9})
    model = ferrofit.WeightedNB().fit(table, table.index > 100)
    assert plot.effects(model)[0].get_title("right") == "beyond: see forecast_"
    [flat] = plot.effects(model.forecast_, table, features="at")
    flat.figure.draw_without_rendering()
    assert (flat.get_title("right"), texts(flat.get_xticklabels())) == ("", ["any value"])


def test_evidence_for_a_label_shows_its_probability():
    model = ferrofit.GaussianNB().fit(ARRAY, Y)
    [chances] = model.predict_proba(ARRAY[:1])
    worst, best = chances.argmin(), chances.argmax()
    ax = plot.evidence(model, ARRAY[0], label=model.classes_[worst])
    total = sum(bar.get_width() for bar in ax.containers[0])
    assert total == pytest.approx(np.log(chances[worst] / chances[best]))
    assert float(ax.get_title().split(": ")[-1][:-1]) == pytest.approx(100 * chances[worst], 0.01)
    with pytest.raises(ValueError, match="label='other' is no class"):
        plot.evidence(model, ARRAY[0], label="other")


def test_coefficients_in_small_units_and_on_other_scales():
    table, y = (
        pd.DataFrame({"pence": [0] * 40 + [1e6] * 40}),
        np.repeat([0, 1, 0, 1], [30, 10, 10, 30]),
    )
    summary = ferrofit.logistic_summary(
        ferrofit.LogisticRegression(C=np.inf).fit(table, y), table, y
    )
    # The log of the odds ratio 9, whose standard error is √(2/30 + 2/10).
    [figures] = plot.coefficients(summary).child_axes
    assert texts(figures.get_yticklabels()) == ["2.2e−06  [1.19e−06, 3.21e−06]"]
    ax = plot.coefficients(summary, odds_ratio=True, per_sd=table)
    assert ax.containers[0].lines[0].get_xdata() == pytest.approx([3])
    assert ax.get_xscale() == "log"
    assert ax.get_xlabel().startswith("odds ratio per SD")
    assert (ax.get_title(), ax.get_legend()) == ("Effects on the odds of 1", None)
    with pytest.raises(ValueError, match="model's columns"):
        plot.coefficients(summary, per_sd=table.rename(columns={"pence": "pounds"}))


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


@pytest.mark.parametrize("is_transformed", [False, True])
def test_an_effect_per_sd_is_the_same_after_a_scaler(is_transformed):
    rows, y = 10 * ARRAY[:, :2], CODES == 0
    plain = ferrofit.LogisticRegression(C=np.inf).fit(rows, y)
    model = make_pipeline(StandardScaler(), ferrofit.LogisticRegression(C=np.inf)).fit(rows, y)
    summary = ferrofit.logistic_summary(model, rows, y)
    given = model[:-1].transform(rows) if is_transformed else rows
    model.fit(rows / 7, y)
    drawn = plot.coefficients(summary, per_sd=given).containers[0].lines[0].get_xdata()
    assert_allclose(np.array(drawn, dtype=float), plain.coef_[0] * rows.std(axis=0), rtol=1e-5)
    with pytest.raises(ValueError, match="'odds_ratio' parameter"):
        plot.coefficients(summary, odds_ratio="no")


def test_per_sd_takes_the_rows_of_a_pipeline_and_leaves_out_a_constant():
    table, y = X.assign(one=0.1, d=np.where(np.arange(300) % 2, "odd", "even")), CODES == 0
    steps = make_column_transformer(("passthrough", ["one"]), (OneHotEncoder(drop="first"), ["d"]))
    model = make_pipeline(steps, ferrofit.LogisticRegression(C=np.inf, fit_intercept=False))
    ax = plot.coefficients(ferrofit.logistic_summary(model.fit(table, y), table, y), per_sd=table)
    effect = special.logit(y[1::2].mean()) - special.logit(y[::2].mean())
    assert ax.containers[0].lines[0].get_xdata() == pytest.approx([effect / 2], abs=1e-6)


@pytest.mark.parametrize("name", ["MultinomialNB", "ComplementNB", "BernoulliNB", "CategoricalNB"])
def test_the_evidence_of_counts_adds_up_to_the_log_odds(name):
    wide, y = blobs(300, 40, 3)
    counts = np.abs(wide).round()
    logs = getattr(naive_bayes, name)().fit(counts, y).predict_log_proba(counts[:1])
    model = getattr(ferrofit, name)().fit(counts, y)
    for row in (counts[0], sparse.csr_array(counts)[0]):
        widths = [bar.get_width() for bar in plot.evidence(model, row).containers[0]]
        assert sum(widths) == pytest.approx(np.diff(np.sort(logs))[0, -1])


def test_evidence_names_the_words_of_a_text():
    model = make_pipeline(CountVectorizer(), ferrofit.MultinomialNB())
    model.fit(["win win cash", "lunch at one"], ["spam", "ham"])
    text, words = "win, win at lunch", model[0].get_feature_names_out()
    for ax in (
        plot.evidence(model, text),
        plot.evidence(model[1], model[0].transform([text]), feature_names=words),
    ):
        assert texts(ax.get_yticklabels()) == ["win = 2", "at = 1", "lunch = 1", "(prior)"]
        assert_allclose([bar.get_width() for bar in ax.containers[0]], np.log([9, 0.5, 0.5, 1]))


@pytest.mark.parametrize("are_text", [False, True])
def test_times_are_shown_as_dates_and_text_as_its_numbers(are_text):
    days = np.datetime64("2024-01-01") + np.arange(300)
    rates = ["?", *(f"{abs(value):.1f}%" for value in ARRAY[1:, 0])]
    table = pd.DataFrame({"day": days.astype(str) if are_text else days, "rate": rates})
    for kind, draw in [(ferrofit.MixedNB, plot.densities), (ferrofit.WeightedNB, plot.effects)]:
        model = kind().fit(table, Y)
        day, rate = draw(model, table, features=["day", "rate"])
        ticks = dict(zip(texts(day.get_xticklabels()), day.get_xticks(), strict=True))
        assert ticks["2024-07-01"] == 1719792000
        assert rate.get_xlabel() == "rate (%)"
        bars = texts(plot.evidence(model, table.iloc[0]).get_yticklabels())
        assert {"day = 2024-01-01", "rate = missing"} < set(bars)
