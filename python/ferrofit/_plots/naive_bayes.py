"""Pictures of naive Bayes models."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._columns import column_labels, column_positions, term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import add_legend, label_rows, literal, one_axes, require
from ferrofit._naive_bayes.base import NaiveBayes
from ferrofit._naive_bayes.columns import read_columns
from ferrofit._validation import Floats

with needs_extra("plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes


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
    features : name, or list of names or indices, optional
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
    require(model, NaiveBayes, "a naive Bayes model")
    labels, names = column_labels(model), term_names(model)
    features = [features] if isinstance(features, str) else features
    chosen = column_positions(labels if features is None else features, labels, "features")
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


def _panels(count: int) -> NDArray[Any]:
    if not count:
        raise ValueError("features is empty; name at least one, or leave it out to draw all.")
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
        rates, reach = first[:, own], 4 * np.sqrt(first[:, own]) + 1
        return np.unique(_spanning(np.maximum(rates - reach, 0), rates + reach).round())
    if kind == "gaussian":
        means, reach = first[:, own], 4 * np.sqrt(rest[0][:, own])
        return _spanning(means - reach, means + reach)
    samples = [first.values[start : start + size] for start, size, _ in first.places[:, own]]
    # Quantiles crowd under the peaks, which may be narrow beside a class's own range.
    levels = np.linspace(0.001, 0.999, 100)
    inner = np.array([np.quantile(values if len(values) else [0.0], levels) for values in samples])
    reach = 3 * first.bandwidths[:, own]
    low, high = np.clip([inner[:, 0] - reach, inner[:, -1] + reach], *first.bounds[own])
    return np.union1d(_spanning(low, high), inner)


def _spanning(low: Floats, high: Floats) -> Floats:
    """Points across all classes, and across each, so that a narrow class is not stepped over."""
    return np.union1d(np.linspace(low.min(), high.max(), 400), np.linspace(low, high, 101))


def _histograms(ax: Axes, values: Floats, y: Any, classes: NDArray[Any]) -> None:
    observed = ~np.isnan(values)
    groups = {"0.5": observed}
    if y is not None:
        groups = {f"C{k}": observed & (np.ravel(y) == label) for k, label in enumerate(classes)}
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
    require(model, NaiveBayes, "a naive Bayes model")
    if np.ndim(row) == 1 and hasattr(row, "to_frame"):
        # A series has lost the column types, and an interval is read only as a category.
        kinds = zip(row.index, getattr(model, "distributions_", {}).values(), strict=False)
        types = {name: "category" for name, kind in kinds if kind == "categorical"}
        row = row.to_frame().T.infer_objects().astype(types)
    elif np.ndim(row) == 1:
        row = [list(row)]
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
    label_rows(ax, [name for name, _ in bars])
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    title = f"Evidence for {model.classes_[best]} against {model.classes_[second]}"
    ax.set(title=literal(title), xlabel="log odds")
    return ax
