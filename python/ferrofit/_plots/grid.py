"""A picture of an SVM search."""

import math

import numpy as np

from ferrofit._extras import needs_extra
from ferrofit._figures import literal, one_axes, require
from ferrofit._plots.piped import takes_pipelines
from ferrofit._svm.cv import SVCCV
from ferrofit._svm.grid import mean_scores
from ferrofit._validation import Floats

with needs_extra("plot"):
    from matplotlib import colormaps
    from matplotlib.axes import Axes
    from matplotlib.colors import Normalize
    from matplotlib.patches import Rectangle

#: The most cells along a side that have room for their figures.
_MOST_LABELLED = 10


@takes_pipelines
def search_grid(model: SVCCV, *, ax: Axes | None = None) -> Axes:
    """Draw the mean held-out score of every `C` and `gamma`, and frame the chosen pair.

    The colours span the better three quarters of the scores, so that a few hopeless settings do
    not make all the good ones look alike.

    Parameters
    ----------
    model : SVCCV or Pipeline
        A fitted search.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import ferrofit.plot
    >>> model = ferrofit.SVCCV().fit(*load_iris(return_X_y=True))
    >>> ferrofit.plot.search_grid(model).get_xlabel()
    'C'
    """
    require(model, SVCCV, "an SVCCV")
    rows, columns = np.argsort(model.gammas_), np.argsort(model.Cs_)
    gammas, Cs = model.gammas_[rows], model.Cs_[columns]
    means = mean_scores(model.scores_)[np.ix_(rows, columns)]
    known = means[np.isfinite(means)] if np.isfinite(means).any() else np.zeros(1)
    least, floor, best = np.quantile(known, [0, 0.25, 1])
    norm = Normalize(floor if floor < best else least, best)
    ax = one_axes(ax, height=min(1.4 + 0.55 * len(gammas), 5.5))
    colours = colormaps["viridis"].with_extremes(bad="0.85")
    image = ax.imshow(means, colours, norm, aspect="auto", origin="lower")
    name = model.scoring if isinstance(model.scoring, str) else "score"
    label = literal(f"mean {'accuracy' if model.scoring is None else name}")
    extend = "min" if least < floor < best else "neither"
    ax.figure.colorbar(image, ax=ax, label=label, extend=extend)
    labelled = np.isfinite(means) & (max(means.shape) <= _MOST_LABELLED)
    for (row, column), mean in zip(np.argwhere(labelled), means[labelled], strict=True):
        ink = "k" if norm(mean) > 0.6 else "w"
        ax.text(column, row, f"{mean:#.3g}", color=ink, ha="center", va="center", fontsize="small")
    corner = np.searchsorted(Cs, model.C_) - 0.5, np.searchsorted(gammas, model.gamma_) - 0.5
    frame = Rectangle((float(corner[0]), float(corner[1])), 1, 1, fill=False, color="r", lw=2.5)
    ax.add_patch(frame).set(clip_on=False, zorder=3)
    ax.set_xticks(*_ticks(Cs))
    ax.set(xlabel="C", title=f"chosen: C = {model.C_:.3g}", yticks=[])
    if model._has_gamma():
        ax.set_yticks(*_ticks(gammas))
        ax.set(ylabel="gamma", title=f"{ax.get_title()}, gamma = {model.gamma_:.3g}")
    return ax


def _ticks(values: Floats) -> tuple[range, list[str]]:
    places = range(0, len(values), math.ceil(len(values) / _MOST_LABELLED))
    return places, [f"{float(f'{values[place]:.3g}'):g}" for place in places]
