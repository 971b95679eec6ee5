"""The parity report as a picture."""

from pathlib import Path

import numpy as np
from sklearn.metrics import ConfusionMatrixDisplay

from ferrofit._extras import needs_extra
from ferrofit._figures import literal
from ferrofit._parity.contests import CONTESTS
from ferrofit._parity.report import Report, ratio

with needs_extra("plot"):
    from matplotlib.backend_bases import FigureCanvasBase
    from matplotlib.figure import Figure


def check_path(path: Path) -> None:
    """Refuse what `draw` would, before the long run."""
    if not path.parent.is_dir():
        raise ValueError(f"--plot: the folder {str(path.parent)!r} does not exist.")
    formats = sorted(FigureCanvasBase.get_supported_filetypes())
    if path.suffix[1:].lower() not in ("", *formats):
        raise ValueError(f"--plot cannot write {path.suffix!r}; use one of {', '.join(formats)}.")


def draw(report: Report, path: Path) -> None:
    """Draw both sides' confusion matrices for each model, above the speed-ups."""
    count, labels = len(report.results), [literal(label) for label in report.classes]
    side = min(2.4 + 0.2 * len(labels), 6.0)
    figure = Figure(figsize=(max(side * count, 5), 2 * side + 2.8), layout="constrained")
    grid = figure.add_gridspec(3, count, height_ratios=[side, side, 2.4])
    for column, result in enumerate(report.results):
        shown = ["outside", "inside"] if CONTESTS[result.model].is_one_class else labels
        sides = [("ferrofit", result.ferrofit), (result.reference_name, result.reference)]
        for row, (name, scores) in enumerate(sides):
            ax = figure.add_subplot(grid[row, column])
            ConfusionMatrixDisplay(np.array(scores.confusion), display_labels=shown).plot(
                ax=ax,
                cmap="Blues",
                colorbar=False,
                values_format="d",
                include_values=len(shown) <= 12,
                xticks_rotation="vertical" if len("".join(shown)) > 20 else "horizontal",
            )
            ax.set_title(f"{result.title}\n{name}", fontsize="medium")

    ax = figure.add_subplot(grid[2, :])
    speedups = {
        "fit": [result.fit_speedup for result in report.results],
        "predict": [result.predict_speedup for result in report.results],
    }
    for offset, (name, values) in zip((-0.2, 0.2), speedups.items(), strict=True):
        bars = ax.bar(np.arange(count) + offset, np.subtract(values, 1), 0.38, bottom=1, label=name)
        ax.bar_label(bars, [ratio(value) for value in values])
    ax.set_xticks(range(count), [result.title for result in report.results])
    ax.set(yscale="log", ylabel="times as fast as the reference")
    ax.margins(y=0.2)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.suptitle(literal(f"Parity on {report.source}"))
    figure.savefig(path, dpi=110)
