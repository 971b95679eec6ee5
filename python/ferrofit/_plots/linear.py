"""Pictures of logistic regressions."""

import itertools
import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from ferrofit._columns import term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import add_legend, label_rows, literal, one_axes, require
from ferrofit._logistic.cv import LogisticRegressionCV
from ferrofit._logistic.linear import LogisticClassifier
from ferrofit._logistic.sgd import SGDLogisticRegression
from ferrofit._logistic.summary import COLUMNS, LogisticSummary
from ferrofit._parameters import BOOLEAN, check_parameter
from ferrofit._pipelines import through
from ferrofit._validation import Compressed, Floats, unmasked

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

_MOST_NAMED = 10
#: A log axis overflows not far beyond the exponential of this.
_LARGEST_LOG_ODDS = 200


def coefficients(
    summary: LogisticSummary,
    *,
    odds_ratio: bool = False,
    per_sd: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw logistic coefficients with their confidence intervals, leaving out intercepts.

    Each has its figures beside it, and its dot is hollow if the interval allows for no effect.

    Parameters
    ----------
    summary : LogisticSummary
        The result of `ferrofit.logistic_summary`.
    odds_ratio : bool, default=False
        Whether to draw odds ratios, on a log axis, in place of log odds.
    per_sd : array-like of shape (n_samples, n_features), optional
        Data as `logistic_summary` took it, usually the training rows. Each effect is then that
        of one standard deviation of its column, so that different units can be compared.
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
    """
    require(summary, LogisticSummary, "the result of logistic_summary")
    check_parameter("coefficients", "odds_ratio", odds_ratio, BOOLEAN)
    classes, first = summary._classes(), int(summary._has_intercept)
    tables = summary._table.reshape(len(classes), -1, len(COLUMNS))[:, first:]
    names = [term for _, term in summary._rows[first : first + tables.shape[1]]]
    estimates = tables[..., [COLUMNS.index(name) for name in ("coef", "ci_low", "ci_high")]]
    if per_sd is not None:
        deviations = _deviations(_as_the_model_sees(per_sd, summary), names)
        # A constant column is an intercept by another name.
        varies = (deviations > 0) | (not deviations.any())
        estimates = (estimates * deviations[:, np.newaxis])[:, varies]
        names = list(itertools.compress(names, varies))
    is_clear = (estimates[..., 1] > 0) | (estimates[..., 2] < 0)
    if odds_ratio:
        if np.abs(estimates).max() > _LARGEST_LOG_ODDS:
            raise ValueError("An odds ratio is too extreme to draw; pass per_sd=X, or rescale X.")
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
    measure = ("odds ratio" if odds_ratio else "log odds") + " per SD" * (per_sd is not None)
    level = f"{100 * (1 - summary._alpha):g}%"
    ax.set_xlabel(literal(f"{measure} against {summary._reference}, with {level} interval"))
    return ax


def _as_the_model_sees(X: Any, summary: LogisticSummary) -> Any:
    """The coefficients are in the units that come out of any pipeline's steps."""
    X, steps = unmasked(X), summary._steps
    if steps is None:
        raise ValueError(
            "per_sd needs the steps of the model's pipeline, which a pickled summary has lost. "
            "Call logistic_summary again."
        )
    is_transformed = steps and summary._span and _are_equal(X, summary._span.X)
    return X if is_transformed else through(steps, X)[0]


def _are_equal(given: Any, cells: Any) -> bool:
    if np.shape(given) != cells.shape:
        return False
    cells = cells.to_csr() if isinstance(cells, Compressed) else cells
    if sparse.issparse(given) or sparse.issparse(cells):
        return sparse.issparse(given) and not (sparse.csr_array(cells) != given).nnz
    return np.array_equal(given, cells)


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


def _score_of(model: LogisticClassifier, label: Any) -> tuple[int, Any]:
    """Which set of coefficients belongs to a class, and that class. By default, the last."""
    classes = model.classes_.tolist()[-len(model.intercept_) :]
    if label is not None and label not in classes:
        raise ValueError(f"label={label!r} has no coefficients; choose among {classes}.")
    score = len(classes) - 1 if label is None else int(classes.index(label))
    return score, classes[score]


def regularization_path(
    model: LogisticRegressionCV, *, label: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw each coefficient, averaged over the folds, against `C`, and mark the chosen `C`.

    Parameters
    ----------
    model : LogisticRegressionCV
        A fitted model. The path is that of its chosen `l1_ratio`.
    label : class, optional
        Whose coefficients to draw, beyond two classes. By default, the last class's.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import ferrofit.plot
    >>> model = ferrofit.LogisticRegressionCV(l1_ratios=[1]).fit(*load_iris(return_X_y=True))
    >>> ferrofit.plot.regularization_path(model).get_xscale()
    'log'
    """
    require(model, LogisticRegressionCV, "a LogisticRegressionCV")
    if isinstance(model.coefs_paths_, dict):
        raise ValueError("regularization_path needs a fit with use_legacy_attributes=False.")
    (score, owner), order = _score_of(model, label), np.argsort(model.Cs_)
    ratio = np.abs(model.l1_ratios_ - model.l1_ratio_).argmin()
    path = model.coefs_paths_[:, ratio].mean(axis=0)[order, score, : model.n_features_in_]
    named, names = np.argsort(-np.abs(path[-1]))[:_MOST_NAMED], term_names(model)
    ax = one_axes(ax)
    if path.shape[1] > _MOST_NAMED:
        ax.plot(model.Cs_[order], np.delete(path, named, axis=1), color="0.8", linewidth=0.8)
    handles = [*ax.plot(model.Cs_[order], path[:, named]), ax.axvline(model.C_, color="k", ls=":")]
    labels = [*(names[feature] for feature in named), f"chosen C = {model.C_:.3g}"]
    add_legend(ax, handles, labels, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set(xscale="log", xlabel="C", ylabel=literal(f"coefficient for {owner}"))
    return ax


def loss_curve(model: SGDLogisticRegression, *, ax: Axes | None = None) -> Axes:
    """Draw the training loss against the epoch.

    Parameters
    ----------
    model : SGDLogisticRegression
        A fitted model.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import ferrofit.plot
    >>> model = ferrofit.SGDLogisticRegression().fit([[0], [1]], [0, 1])
    >>> ferrofit.plot.loss_curve(model).get_xlabel()
    'epoch'
    """
    require(model, SGDLogisticRegression, "an SGDLogisticRegression")
    ax, losses = one_axes(ax), model.loss_curve_
    ax.plot(range(1, len(losses) + 1), losses)
    scale = "log" if 0 < 100 * min(losses) < max(losses) else "linear"
    ax.set(xlabel="epoch", ylabel="mean log loss", yscale=scale)
    return ax


def weights_image(
    model: LogisticClassifier,
    shape: tuple[int, int] | None = None,
    *,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the coefficients of a model of pixels as an image: red for a class, blue against it.

    Parameters
    ----------
    model : LogisticRegression, LogisticRegressionCV or SGDLogisticRegression
        A fitted model.
    shape : (rows, columns), optional
        The shape of an image. By default, a square.
    label : class, optional
        Whose coefficients to draw, beyond two classes. By default, the last class's.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import ferrofit.plot
    >>> model = ferrofit.LogisticRegression().fit(*load_digits(return_X_y=True))
    >>> ferrofit.plot.weights_image(model, label=3).get_title()
    'Weights for 3'
    """
    require(model, LogisticClassifier, "a logistic regression")
    features, (score, owner) = model.n_features_in_, _score_of(model, label)
    shape = shape or (math.isqrt(features), math.isqrt(features))
    if math.prod(shape) != features:
        raise ValueError(f"{features} features do not fill {shape}; pass shape=(rows, columns).")
    weights, ax = model._weights(features)[0][score].reshape(shape), one_axes(ax, width=4.8)
    limit = np.abs(weights).max() or 1.0
    ax.figure.colorbar(ax.imshow(weights, cmap="RdBu_r", vmin=-limit, vmax=limit), ax=ax)
    ax.set(title=literal(f"Weights for {owner}"), xticks=[], yticks=[])
    return ax
