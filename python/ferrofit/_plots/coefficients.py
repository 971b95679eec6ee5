"""The picture of a summary's intervals, or of a model's strongest weights."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from ferrofit._columns import term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import add_legend, label_rows, literal, one_axes, require
from ferrofit._input.keyed import by_column
from ferrofit._linear import LinearClassifier
from ferrofit._logistic.summary import COLUMNS, LogisticSummary
from ferrofit._naive_bayes.bernoulli import BernoulliNB
from ferrofit._naive_bayes.categorical import CategoricalNB
from ferrofit._naive_bayes.counting import CountNB
from ferrofit._parameters import BOOLEAN, check_parameter, integer
from ferrofit._pipelines import through
from ferrofit._plots.piped import split_named
from ferrofit._plots.weights import draw_weights, leads, measure, slot_names, strongest
from ferrofit._validation import Floats, unmasked

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

#: A log axis overflows not far beyond the exponential of this.
_LARGEST_LOG_ODDS = 200


def coefficients(
    summary: Any,
    *,
    odds_ratio: bool = False,
    per_sd: Any = None,
    label: Any = None,
    top: int = 20,
    feature_names: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a summary's coefficients with their intervals, or a model's strongest ones.

    Intercepts are left out. A summary's dot is hollow if its interval allows for no effect. A
    model's bar is what one more of a column, such as a word, adds for a class against the others.

    Parameters
    ----------
    summary : LogisticSummary, linear model, count model or Pipeline
        The result of `logit` or `logistic_summary`. Or a fitted logistic regression, `LinearSVC`
        or naive Bayes model of counts, alone or at the end of a pipeline.
    odds_ratio : bool, default=False
        Whether to draw odds ratios, on a log axis, in place of log odds.
    per_sd : array-like of shape (n_samples, n_features), optional
        Data as the fit took it, usually the training rows. Each effect is then that of one
        standard deviation of its column, so that different units can be compared.
    label : class, optional
        The class to draw. By default, all of a summary's, or a model's last.
    top : int, default=20
        The most bars of a model: half for the class, and half against it.
    feature_names : array-like of shape (n_features,), optional
        Such as a vectorizer's words. By default, the model's or the pipeline's names.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import ferrofit.plot
    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> model = ferrofit.LogisticRegression(C=float("inf")).fit(X, y)
    >>> ferrofit.plot.coefficients(ferrofit.logistic_summary(model, X, y)).get_xlabel()
    'log odds against 0, with 95% interval'
    >>> ferrofit.plot.coefficients(model).get_title()
    'Weights for 1 against 0'
    """
    source, steps = split_named(summary)
    kinds = (LogisticSummary, LinearClassifier, CountNB)
    require(source, kinds, "a logistic_summary, a linear model or a naive Bayes model of counts")
    check_parameter("coefficients", "odds_ratio", odds_ratio, BOOLEAN)
    check_parameter("coefficients", "top", top, integer(1))
    is_summary = isinstance(source, LogisticSummary)
    names = source._terms()[source._has_intercept :] if is_summary else term_names(source)
    deviations = None
    if per_sd is not None:
        X = unmasked(per_sd)
        deviations = _deviations(
            source._as_the_model_sees(X) if is_summary else through(steps, X)[0], names
        )
    if feature_names is not None:
        given = list(map(str, by_column(feature_names, names, "feature_names")))
        if len(given) != len(names):
            raise ValueError(f"feature_names has {len(given)} entries, for {len(names)} columns.")
        names = given
    if is_summary:
        return _draw_intervals(ax, source, names, deviations, label, odds_ratio)
    return _draw_strongest(ax, source, names, deviations, label, odds_ratio, top)


def _draw_strongest(
    ax: Axes | None,
    model: Any,
    names: list[str],
    deviations: Floats | None,
    label: Any,
    odds_ratio: bool,
    top: int,
) -> Axes:
    classes, slots = model.classes_.tolist(), slot_names(model, names)
    if len(classes) < 2 or (odds_ratio and measure(model) != "log odds"):
        raise ValueError("coefficients needs two classes, and odds_ratio a model with odds.")
    if deviations is not None and isinstance(model, BernoulliNB | CategoricalNB):
        raise ValueError("This model's weights are for categories, not units. Leave out per_sd.")
    number = place_of(label, classes)
    sizes = leads(model, number) * (1 if deviations is None else deviations)
    shown = strongest(sizes, top)
    if odds_ratio:
        _check_drawable(sizes[shown])
    rival, other = (classes[1 - number], f"C{1 - number}") if len(classes) == 2 else (None, "0.6")
    colours = [f"C{number}" if size > 0 else other for size in sizes[shown]]
    ax = draw_weights(ax, [slots[j] for j in shown], sizes[shown], colours, are_ratios=odds_ratio)
    if odds_ratio:
        _use_ratio_axis(ax, np.exp(np.ptp(np.append(sizes[shown], 0))))
    unit = ("odds ratio" if odds_ratio else measure(model)) + " per SD" * (deviations is not None)
    count = f"; the {len(shown)} strongest of {len(slots):,}" * (len(shown) < len(slots))
    title = f"Weights for {classes[number]} against {'the others' if rival is None else rival}"
    ax.set(title=literal(title), xlabel=unit + count)
    return ax


def _check_drawable(log_odds: Floats) -> None:
    if np.abs(log_odds).max(initial=0) > _LARGEST_LOG_ODDS:
        raise ValueError("An odds ratio is too extreme to draw; pass per_sd=X, or rescale X.")


def place_of(label: Any, classes: list[Any]) -> int:
    if label is not None and label not in classes:
        raise ValueError(f"label={label!r} has no coefficients; choose among {classes}.")
    return len(classes) - 1 if label is None else classes.index(label)


def _draw_intervals(
    ax: Axes | None,
    summary: LogisticSummary,
    names: list[str],
    deviations: Floats | None,
    label: Any,
    odds_ratio: bool,
) -> Axes:
    classes, first = summary._classes(), int(summary._has_intercept)
    tables = summary._table.reshape(len(classes), -1, len(COLUMNS))[:, first:]
    if label is not None:
        tables, classes = tables[[place_of(label, classes)]], [label]
    estimates = tables[..., [COLUMNS.index(name) for name in ("coef", "ci_low", "ci_high")]]
    if deviations is not None:
        # A constant column is an intercept by another name.
        varies = (deviations > 0) | (not deviations.any())
        estimates = (estimates * deviations[:, np.newaxis])[:, varies]
        names = list(itertools.compress(names, varies))
    is_clear = (estimates[..., 1] > 0) | (estimates[..., 2] < 0)
    if odds_ratio:
        _check_drawable(estimates)
        estimates = np.exp(estimates)
    ax = one_axes(ax, 1.6 + len(names) * (0.15 + 0.15 * len(classes)), width=7.6)
    offsets = 0.8 * ((np.arange(len(classes)) + 0.5) / len(classes) - 0.5)
    rows, handles = np.add.outer(offsets, np.arange(len(names))), []
    for number, (middle, low, high) in enumerate(estimates.transpose(0, 2, 1)):
        own, unclear, margins = rows[number], ~is_clear[number], [middle - low, high - middle]
        style: dict[str, Any] = {"color": f"C{number}", "markersize": 5}
        handles.append(ax.errorbar(middle, own, xerr=margins, fmt="o", capsize=3, **style))
        ax.plot(middle[unclear], own[unclear], "o", markerfacecolor="white", zorder=3, **style)
    if len(classes) == 1:
        ax.set_title(literal(f"Effects on the odds of {classes[0]}"))
    else:
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
        add_legend(ax, handles, classes, ncols=min(len(classes), 3), **above)
    label_rows(ax, names, baseline=float(odds_ratio))
    figures = ax.secondary_yaxis("right")
    figures.set_ticks(rows.ravel(), [_interval(*each) for each in estimates.reshape(-1, 3)])
    figures.tick_params(length=0, labelsize="small")
    if odds_ratio:
        _use_ratio_axis(ax, estimates.max() / estimates.min())
    unit = ("odds ratio" if odds_ratio else "log odds") + " per SD" * (deviations is not None)
    level = f"{100 * (1 - summary._alpha):g}%"
    ax.set_xlabel(literal(f"{unit} against {summary._reference}, with {level} interval"))
    return ax


def _deviations(X: Any, names: list[str]) -> Floats:
    scaler = StandardScaler(with_mean=False).fit(X)
    # Where the model or the data has no names, positions must do.
    is_named = hasattr(scaler, "feature_names_in_") and names[0] != "x0"
    if scaler.n_features_in_ != len(names) or (is_named and term_names(scaler) != names):
        raise ValueError(f"per_sd must have the model's columns, in order: {names}.")
    # The variance of a constant can be rounding, which the scaler tells by giving it the scale 1.
    return np.where(scaler.scale_ == np.sqrt(scaler.var_), scaler.scale_, 0.0)


def _interval(middle: float, low: float, high: float) -> str:
    """With digits enough to tell the ends apart, as an odds ratio of 1.0002 needs."""
    digits = 3
    while digits < 12 and high - low < abs(middle) * 10.0 ** (2 - digits):
        digits += 1
    return f"{middle:.{digits}g}  [{low:.{digits}g}, {high:.{digits}g}]".replace("-", "−")


def _use_ratio_axis(ax: Axes, span: float) -> None:
    ax.set_xscale("log")
    if span < 1000:
        even = MaxNLocator(6, steps=[1, 2, 5, 10])
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if span > 5 else even)
        ax.xaxis.set_major_formatter("{x:.10g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
