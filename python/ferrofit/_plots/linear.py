"""Pictures of linear models."""

import math
from typing import Any

import numpy as np

from ferrofit._columns import term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import add_legend, literal, one_axes, require
from ferrofit._linear import LinearClassifier
from ferrofit._logistic.cv import LogisticRegressionCV
from ferrofit._logistic.sgd import SGDLogisticRegression
from ferrofit._plots.coefficients import place_of
from ferrofit._plots.piped import takes_pipelines

with needs_extra("plot"):
    from matplotlib.axes import Axes

_MOST_NAMED = 10


def _score_of(model: LinearClassifier, label: Any) -> tuple[int, Any]:
    """Which set of coefficients belongs to a class, and that class. By default, the last."""
    classes = model.classes_.tolist()[-len(model.intercept_) :]
    score = place_of(label, classes)
    return score, classes[score]


@takes_pipelines
def regularization_path(model: Any, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """Draw each coefficient, averaged over the folds, against `C`, and mark the chosen `C`.

    Parameters
    ----------
    model : LogisticRegressionCV or Pipeline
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


@takes_pipelines
def loss_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the training loss against the epoch.

    Parameters
    ----------
    model : SGDLogisticRegression or Pipeline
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


@takes_pipelines
def weights_image(
    model: Any,
    shape: tuple[int, int] | None = None,
    *,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the coefficients of a model of pixels as an image: red for a class, blue against it.

    Parameters
    ----------
    model : linear model or Pipeline
        A fitted logistic regression or `LinearSVC`.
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
    require(model, LinearClassifier, "a logistic regression or a LinearSVC")
    features, (score, owner) = model.n_features_in_, _score_of(model, label)
    shape = shape or (math.isqrt(features), math.isqrt(features))
    if math.prod(shape) != features:
        raise ValueError(f"{features} features do not fill {shape}; pass shape=(rows, columns).")
    weights, ax = model._weights(features)[0][score].reshape(shape), one_axes(ax, width=4.8)
    limit = np.abs(weights).max() or 1.0
    ax.figure.colorbar(ax.imshow(weights, cmap="RdBu_r", vmin=-limit, vmax=limit), ax=ax)
    ax.set(title=literal(f"Weights for {owner}"), xticks=[], yticks=[])
    return ax
