"""The picture of each class's fitted distributions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._columns import column_labels, term_names
from ferrofit._extras import needs_extra
from ferrofit._figures import add_legend, require
from ferrofit._input.tables import read_columns
from ferrofit._naive_bayes.base import NaiveBayes
from ferrofit._naive_bayes.kernel import KernelNB
from ferrofit._naive_bayes.mixed import MixedNB
from ferrofit._plots.panels import (
    add_note,
    draw_bars,
    draw_lines,
    find_features,
    label_categories,
    label_numbers,
    name_axis,
    panels,
)
from ferrofit._plots.piped import takes_pipelines
from ferrofit._plots.spread import Spread, bin_edges, lattice_step
from ferrofit._review.wording import spelling_of
from ferrofit._validation import Floats, unmasked

with needs_extra("plot"):
    from matplotlib.axes import Axes

#: More whole numbers than this are too close together to tell from a line.
_MOST_LATTICE_POINTS = 400


@takes_pipelines
def densities(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    features: Sequence[Any] | None = None,
    ax: Any = None,
) -> NDArray[Any]:
    """Draw each class's fitted density, in one panel for each feature.

    A long tail is left off the axis, and a note says how much that hides. Where one value holds
    most of the rows, the heights are on a log axis. Whole numbers show the density averaged
    around each, because the ripples between them describe no possible value. Gaps are left out,
    a time's density is per second, and of many categories the 12 commonest are shown.

    Parameters
    ----------
    model : GaussianNB, KernelNB, MixedNB or Pipeline
        A fitted model, or a pipeline that ends in one.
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
    require(model, NaiveBayes, "a naive Bayes model with densities, such as MixedNB,")
    chosen, names = find_features(model, features), term_names(model)
    columns = None if X is None else read_columns(model, X, reset=False)
    axes = panels(len(chosen), ax)
    for panel, position in zip(axes, chosen, strict=True):
        feature, spelling = _Feature(model, position), spelling_of(model, position)
        if feature.kind == "categorical":
            categories = model.categories_[column_labels(model)[position]]
            chances = feature.at(np.arange(len(categories), dtype=np.float64))
            shown = label_categories(panel, categories, model.class_prior_ @ chances)
            handles = draw_bars(panel, np.arange(len(shown)), chances[:, shown])
        elif feature.kind == "poisson":
            handles = draw_bars(panel, counts := feature.grid(), feature.at(counts))
        else:
            cells = None if columns is None else columns[position].numbers(spelling)
            handles = _draw_numbers(panel, feature, cells, y, model.classes_)
        is_discrete = feature.kind in ("categorical", "poisson")
        panel.set_ylabel("probability" if is_discrete else "density")
        name_axis(panel, names[position], spelling)
        if panel.get_yscale() == "linear":
            _start_at_zero(panel)
        if panel is axes[0]:
            add_legend(panel, handles, list(model.classes_), fontsize="small")
    return axes


def _start_at_zero(ax: Axes) -> None:
    """Unlike `set_ylim`, this leaves the top free to grow for a panel that shares the axis."""
    for line in ax.lines:
        line.sticky_edges.y[:] = [0]
    ax.update_datalim([(0, 0)], updatex=False)
    ax.autoscale_view(scalex=False)


class _Feature:
    """One feature's distributions under all classes."""

    def __init__(self, model: NaiveBayes, position: int) -> None:
        self.model, self.position, self.n_classes = model, position, len(model.classes_)
        self.kind = "kde" if isinstance(model, KernelNB) else "gaussian"
        #: The estimator that holds the feature's numbers, and the feature's place in them.
        self.holder: Any = model
        self.own = position
        if isinstance(model, MixedNB):
            self.kind = list(model.distributions_.values())[position]
            self.holder = {"gaussian": model._gaussian, "kde": model._kde}.get(self.kind, model)
            self.own = model._positions(self.kind).index(position)

    def at(self, points: Floats) -> Floats:
        """The densities, shaped (classes, points)."""
        if not len(points):
            return np.empty((self.n_classes, 0))
        cells = np.full((len(points), self.model.n_features_in_), np.nan)
        cells[:, self.position] = points
        logs = self.model._derived().model.explain(cells).reshape(len(points), self.n_classes, -1)
        return np.exp(logs[:, :, self.position].T)

    def around(self, points: Floats, step: int) -> Floats:
        """The mean densities over a `step` around each point."""
        offsets = step * ((np.arange(51) + 0.5) / 51 - 0.5)
        values = self.at(np.add.outer(points, offsets).ravel())
        return np.asarray(values.reshape(self.n_classes, len(points), -1).mean(axis=2))

    def samples(self) -> list[Spread]:
        """The training values of each class that has any, if the model keeps them."""
        if self.kind != "kde":
            return []
        estimate = self.holder._estimate()
        values, places = estimate.values, estimate.places[:, self.own].tolist()
        return [
            Spread(
                values[start:][:size], values[start + size :][:size] if weighted else np.ones(size)
            )
            for start, size, weighted in places
            if size
        ]

    def grid(self) -> Floats:
        """Points that span every class."""
        holder, own = self.holder, self.own
        if self.kind == "poisson":
            rates = holder._rates[:, own]
            reach = 4 * np.sqrt(rates) + 1
            return np.unique(_spanning(np.maximum(rates - reach, 0), rates + reach).round())
        if self.kind == "gaussian":
            means, reach = np.asarray(holder.theta_)[:, own], 4 * np.sqrt(holder.var_)[:, own]
            return _spanning(means - reach, means + reach)
        # Quantiles crowd under the peaks, which may be narrow beside a class's own range.
        levels = np.linspace(0.001, 0.999, 100)
        inner = np.array([sample.quantiles(levels) for sample in self.samples()] or [0 * levels])
        estimate = holder._estimate()
        reach = 3 * estimate.bandwidths[:, own]
        low, high = np.clip([inner[:, 0] - reach, inner[:, -1] + reach], *estimate.bounds[own])
        return np.union1d(_spanning(low, high), inner)


def _spanning(low: Floats, high: Floats) -> Floats:
    """Points across all classes, and across each, so that a narrow class is not stepped over."""
    return np.union1d(np.linspace(low.min(), high.max(), 400), np.linspace(low, high, 101))


def _draw_numbers(
    ax: Axes, feature: _Feature, cells: Floats | None, y: Any, classes: NDArray[Any]
) -> list[Any]:
    groups = {} if cells is None else _groups(cells, y, classes)
    samples, grid = feature.samples() or list(groups.values()), feature.grid()
    if not samples:
        return draw_lines(ax, grid, feature.at(grid))
    low, high = _crop(ax, samples)
    step = lattice_step(np.concatenate([own.values for own in (*samples, *groups.values())]))
    label_numbers(ax, bool(step))
    rows = sum(group.weights.sum() for group in groups.values())
    edges = bin_edges(low, high, step, min(40, 5 + int(rows) // 10))
    for colour, (values, weights) in groups.items():
        shares, widths = (
            np.histogram(values, edges, weights=weights)[0] / weights.sum(),
            np.diff(edges),
        )
        ax.bar(edges[:-1], shares / widths, widths, align="edge", color=colour, alpha=0.25)
    if feature.kind == "kde" and high - low < step * _MOST_LATTICE_POINTS:
        grid = np.arange(low, high + step / 2, step, dtype=np.float64)
        curves = feature.around(grid, step)
    else:
        grid = np.union1d(grid, np.linspace(low, high, 400))
        curves = feature.at(grid)
    handles = draw_lines(ax, grid, curves)
    if any(sample.is_one_spike() for sample in samples):
        peak = ax.get_ylim()[1]
        ax.set(yscale="log", ylim=(1e-4 * peak, 2 * peak))
    return handles


def _groups(cells: Floats, y: Any, classes: NDArray[Any]) -> dict[str, Spread]:
    """The values behind each histogram, by its colour."""
    groups = {"0.5": cells}
    if y is not None:
        groups = {f"C{k}": cells[np.ravel(unmasked(y)) == label] for k, label in enumerate(classes)}
    return {colour: Spread.of(own) for colour, own in groups.items() if not np.isnan(own).all()}


def _crop(ax: Axes, samples: list[Spread]) -> tuple[float, float]:
    """Leave long tails off the axis. Returns the range of the values that remain."""
    values, weights = map(np.concatenate, zip(*samples, strict=True))
    bulks = np.array([sample.bulk() for sample in samples])
    low, high = bulks.min(), bulks.max()
    if not 0 < high - low < np.ptp(values) / 2:
        return values.min(), values.max()
    margin = max(0.05 * (high - low), 0.5 * lattice_step(values))
    ax.set_xlim(low - margin, high + margin)
    hidden = weights[(values < low) | (values > high)].sum() / weights.sum()
    add_note(ax, f"{100 * hidden:.2g}% of values lie beyond the axis")
    return low, high
