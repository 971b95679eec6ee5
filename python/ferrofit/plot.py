"""Pictures of fitted models. Each function takes `ax=`, and returns the axes that it drew on.

For confusion matrices, ROC curves, calibration and decision boundaries, scikit-learn's displays
work on every ferrofit estimator.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._extras import needs_extra
from ferrofit._figures import add_legend, literal, one_axes
from ferrofit._logistic.cv import LogisticRegressionCV
from ferrofit._logistic.linear import LinearClassifier
from ferrofit._logistic.sgd import SGDLogisticRegression
from ferrofit._logistic.summary import COLUMNS, LogisticSummary, term_names
from ferrofit._naive_bayes.base import NaiveBayes
from ferrofit._naive_bayes.columns import read_columns
from ferrofit._validation import Floats, column_labels, column_position

with needs_extra("plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes

__all__ = [
    "coefficients",
    "densities",
    "evidence",
    "loss_curve",
    "regularization_path",
    "weights_image",
]

_MOST_NAMED = 10


def densities(
    model: NaiveBayes,
    X: Any = None,
    y: Any = None,
    *,
    features: Sequence[Any] | None = None,
    ax: Any = None,
) -> NDArray[Any]:
    """Draw each class's fitted density, in one panel for each feature.

    Parameters
    ----------
    model : GaussianNB, KernelNB or MixedNB
        A fitted model.
    X, y : array-like, optional
        Data to show as histograms behind the densities: by class, if `y` is given.
    features : list of names or indices, optional
        The features to draw. By default, all.
    ax : Axes or array of Axes, optional
        One for each feature.

    Returns
    -------
    ndarray of Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import ferrofit.plot
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> len(ferrofit.plot.densities(ferrofit.KernelNB().fit(X, y), X, y))
    4
    """
    _require(model, NaiveBayes, "a naive Bayes model")
    labels, names = column_labels(model), term_names(model)
    chosen = [
        column_position(f, labels, "features") for f in (labels if features is None else features)
    ]
    axes = _panels(len(chosen)) if ax is None else np.ravel(ax)
    if len(axes) < len(chosen):
        raise ValueError(f"ax has {len(axes)} axes, but {len(chosen)} features need one each.")
    columns = None if X is None else read_columns(model, X, reset=False)
    for panel, position in zip(axes, chosen, strict=False):
        kind, grid, curves = _curves(model, position)
        is_discrete = kind in ("categorical", "poisson")
        if columns is not None and not is_discrete:
            _histograms(panel, columns[position].numbers(), y, model.classes_)
        handles: list[Any] = []
        for number, curve in enumerate(curves):
            if is_discrete:
                width = 0.8 / len(curves)
                centres = grid - 0.4 + (number + 0.5) * width
                handles.append(panel.bar(centres, curve, width, color=f"C{number}"))
            else:
                handles += panel.plot(grid, curve, color=f"C{number}")
        if kind == "categorical":
            panel.set_xticks(grid, map(literal, model.categories_[labels[position]]))
        panel.set(
            xlabel=literal(names[position]), ylabel="probability" if is_discrete else "density"
        )
        panel.set_ylim(bottom=0)
        if panel is axes[0]:
            add_legend(panel, handles, list(model.classes_), fontsize="small")
    return axes[: len(chosen)]


def _require(model: Any, kind: type, description: str) -> None:
    if not isinstance(model, kind):
        raise TypeError(f"This plot needs {description} from ferrofit, not {type(model).__name__}.")
    getattr(model, "_check_fitted", bool)()


def _panels(count: int) -> NDArray[Any]:
    columns = min(count, 2 if count == 4 else 3)
    rows = math.ceil(count / columns)
    size = (3.8 * columns, 2.7 * rows)
    axes = np.ravel(pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1])
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def _curves(model: NaiveBayes, position: int) -> tuple[str, Floats, Floats]:
    """A feature's kind, points that span it, and each class's density there."""
    family, positions = next(part for part in model._families() if position in part[1])
    own = positions.index(position)
    grid = _grid(family, own)
    cells = np.full((len(grid), len(positions)), np.nan)
    cells[:, own] = grid
    out = np.empty((len(grid), len(model.classes_), len(positions)))
    if len(grid):
        _ferrofit.bayes_explain((family, cells), out)
    return family[0], grid, np.exp(out[:, :, own].T)


def _grid(family: tuple[Any, ...], own: int) -> Floats:
    kind, first, *rest = family
    if kind == "categorical":
        return np.arange(rest[0][own], dtype=np.float64)
    if kind == "poisson":
        top = first[:, own].max() + 4 * math.sqrt(first[:, own].max()) + 1
        return np.unique(np.linspace(0, top, 200).round())
    if kind == "gaussian":
        means, reach = first[:, own], 4 * np.sqrt(rest[0][:, own])
        return np.linspace((means - reach).min(), (means + reach).max(), 400)
    samples = [first.values[start : start + size] for start, size, _ in first.places[:, own]]
    values, reach = np.concatenate(samples), 3 * first.bandwidths[:, own].max()
    ends = np.quantile(values, [0.001, 0.999]) if len(values) else np.zeros(2)
    low, high = np.clip(ends + np.array([-reach, reach]), *first.bounds[own])
    return np.linspace(float(low), float(high), 400)


def _histograms(ax: Axes, values: Floats, y: Any, classes: NDArray[Any]) -> None:
    observed = ~np.isnan(values)
    groups = {"0.5": observed}
    if y is not None:
        groups = {f"C{k}": observed & (np.asarray(y) == label) for k, label in enumerate(classes)}
    edges = np.histogram_bin_edges(values[observed], min(40, 5 + len(values) // 10)).tolist()
    for colour, rows in groups.items():
        if rows.any():
            ax.hist(values[rows], edges, density=True, color=colour, alpha=0.25)


def evidence(model: NaiveBayes, row: Any, *, ax: Axes | None = None) -> Axes:
    """Draw what each feature adds to one prediction's log odds against the runner-up.

    Parameters
    ----------
    model : GaussianNB, KernelNB or MixedNB
        A fitted model.
    row : array-like or data frame of shape (1, n_features)
        The row to explain. Its 20 strongest features get a bar each.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import ferrofit.plot
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> ferrofit.plot.evidence(ferrofit.GaussianNB().fit(X, y), X.iloc[[60]]).get_title()
    'Evidence for 1 against 2'
    """
    _require(model, NaiveBayes, "a naive Bayes model")
    if np.ndim(row) == 1:
        row = row.to_frame().T.infer_objects() if hasattr(row, "to_frame") else [list(row)]
    likelihoods = model.feature_log_likelihood(row)
    if len(likelihoods) != 1 or len(model.classes_) < 2:
        raise ValueError("evidence explains one row, for a model of at least two classes.")
    best, second = np.argsort(-model.predict_log_proba(row)[0], kind="stable")[:2]
    with np.errstate(invalid="ignore", divide="ignore"):
        leads = np.nan_to_num(
            likelihoods[0, best] - likelihoods[0, second], posinf=np.inf, neginf=-np.inf
        )
        prior = np.log(model.class_prior_[best] / model.class_prior_[second])
    order, names = np.argsort(-np.abs(leads), kind="stable"), term_names(model)
    bars = [(names[feature], leads[feature]) for feature in order[:20]]
    bars += [("(other features)", leads[order[20:]].sum())] * (len(order) > 20) + [
        ("(prior)", prior)
    ]
    lengths = np.array([length for _, length in bars])
    # A zero density is infinite evidence, which is drawn a little longer than the longest bar.
    limit = 1.2 * np.abs(lengths[np.isfinite(lengths)]).max(initial=1.0)
    ax = one_axes(ax, 1.5 + 0.3 * len(bars))
    colours = [f"C{best if length >= 0 else second}" for length in lengths]
    drawn = ax.barh(range(len(bars)), lengths.clip(-limit, limit), color=colours)
    ax.bar_label(drawn, [f"{length:.2f}" for length in lengths], padding=3, fontsize="small")
    _label_rows(ax, [name for name, _ in bars])
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    title = f"Evidence for {model.classes_[best]} against {model.classes_[second]}"
    ax.set(title=literal(title), xlabel="log odds")
    return ax


def _label_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), map(literal, names))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.axvline(0, color="0.4", linewidth=0.8)


def coefficients(summary: LogisticSummary, *, ax: Axes | None = None) -> Axes:
    """Draw logistic coefficients with their confidence intervals, leaving out intercepts.

    Parameters
    ----------
    summary : LogisticSummary
        The result of `ferrofit.logistic_summary`.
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
    _require(summary, LogisticSummary, "the result of logistic_summary")
    classes, first = summary._classes(), int(summary._has_intercept)
    tables = summary._table.reshape(len(classes), -1, len(COLUMNS))[:, first:]
    names = [term for _, term in summary._rows[first : first + tables.shape[1]]]
    ax = one_axes(ax, 1.3 + len(names) * (0.15 + 0.15 * len(classes)))
    handles = []
    for number, table in enumerate(tables):
        rows = np.arange(len(names)) + 0.6 * ((number + 0.5) / len(classes) - 0.5)
        margins = table[:, COLUMNS.index("ci_high")] - table[:, 0]
        handles.append(
            ax.errorbar(table[:, 0], rows, xerr=margins, fmt="o", markersize=4, capsize=3)
        )
    add_legend(ax, handles, classes)
    _label_rows(ax, names)
    level = f"{100 * (1 - summary._alpha):g}%"
    ax.set_xlabel(literal(f"log odds against {summary._reference}, with {level} interval"))
    return ax


def _score_of(model: LinearClassifier, label: Any) -> int:
    """Which set of coefficients belongs to a class. By default, the last."""
    classes = model.classes_.tolist()[-len(model.intercept_) :]
    if label is not None and label not in classes:
        raise ValueError(f"label={label!r} has no coefficients; choose among {classes}.")
    return len(classes) - 1 if label is None else int(classes.index(label))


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
    _require(model, LogisticRegressionCV, "a LogisticRegressionCV")
    if isinstance(model.coefs_paths_, dict):
        raise ValueError("regularization_path needs a fit with use_legacy_attributes=False.")
    score, order = _score_of(model, label), np.argsort(model.Cs_)
    ratio = np.abs(model.l1_ratios_ - model.l1_ratio_).argmin()
    path = model.coefs_paths_[:, ratio].mean(axis=0)[order, score, : model.n_features_in_]
    named, names = np.argsort(-np.abs(path[-1]))[:_MOST_NAMED], term_names(model)
    ax = one_axes(ax)
    if path.shape[1] > _MOST_NAMED:
        ax.plot(model.Cs_[order], np.delete(path, named, axis=1), color="0.8", linewidth=0.8)
    handles = [*ax.plot(model.Cs_[order], path[:, named]), ax.axvline(model.C_, color="k", ls=":")]
    labels = [*(names[feature] for feature in named), f"chosen C = {model.C_:.3g}"]
    add_legend(ax, handles, labels, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    owner = model.classes_[-len(model.intercept_) :][score]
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
    _require(model, SGDLogisticRegression, "an SGDLogisticRegression")
    ax, losses = one_axes(ax), model.loss_curve_
    ax.plot(range(1, len(losses) + 1), losses)
    scale = "log" if 0 < 100 * min(losses) < max(losses) else "linear"
    ax.set(xlabel="epoch", ylabel="mean log loss", yscale=scale)
    return ax


def weights_image(
    model: LinearClassifier,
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
    _require(model, LinearClassifier, "a logistic regression")
    features, score = model.n_features_in_, _score_of(model, label)
    shape = shape or (math.isqrt(features), math.isqrt(features))
    if math.prod(shape) != features:
        raise ValueError(f"{features} features do not fill {shape}; pass shape=(rows, columns).")
    weights, ax = model._weights(features)[0][score].reshape(shape), one_axes(ax)
    limit = np.abs(weights).max() or 1.0
    ax.figure.colorbar(ax.imshow(weights, cmap="RdBu_r", vmin=-limit, vmax=limit), ax=ax)
    owner = model.classes_[-len(model.intercept_) :][score]
    ax.set(title=literal(f"Weights for {owner}"), xticks=[], yticks=[])
    return ax
