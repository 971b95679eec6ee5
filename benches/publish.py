"""Turns measurements into the tables and the chart of the performance page."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from race import NEWEST_PYTHON
from timing import median_seconds
from workloads import ROOT

PAGE = ROOT / "docs/performance.md"
PEERS = ["scikit-learn-intelex", "glum", "skglm", "KDEpy", "ferroml", "snapml", "interpret-core"]
HEADER = [
    "| work | ferrofit | fastest peer (threads) | ratio | accuracy | at defaults | MB |",
    "|---|--:|---|--:|---|---|--:|",
]
CHARTED = ["real", "texts"]
#: These rows are not fits of real data, or race another kind of model.
NOT_CHARTED = re.compile(", predict_proba|wide|probe|overlap|WeightedNB|our SVC")


class Measurement(NamedTuple):
    label: str
    ours: list[float]
    peer_name: str
    peer: list[float]
    accuracy: str
    #: scikit-learn's time and accuracy at its defaults, if it is not at them as the peer.
    usual: str
    memory: float

    def ratio(self) -> float:
        return median(self.peer) / median(self.ours)

    def line(self) -> str:
        spread = max((max(own) - min(own)) / 2 / median(own) for own in (self.ours, self.peer))
        cells = [
            self.label,
            duration(median(self.ours)),
            self.peer_name,
            f"**{times(self.ratio())}**" + f" ±{spread:.0%}" * (spread > 0),
            self.accuracy,
            self.usual,
            f"{self.memory / 1e6:.0f}",
        ]
        return f"| {' | '.join(cells)} |"


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-4 else ("µs", 1e-6)
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def times(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 20 else f"{ratio:.1f}×"


def machine() -> str:
    from ferrofit._runtime import environment

    info, cpu = Path("/proc/cpuinfo"), platform.processor()
    if info.exists() and (named := re.search(r"model name\s*: (.*)", info.read_text())):
        cpu = named[1]
    values, square = np.ones(50_000_000), np.ones((2000, 2000))
    reading = values.nbytes / min(median_seconds(lambda: values @ values) for _ in range(5))
    multiplying = 2 * 2000**3 / min(median_seconds(lambda: square @ square) for _ in range(5))
    own = environment()
    versions = [f"{name} {own[name]}" for name in ("python", "numpy", "scipy", "scikit-learn")]
    for name in PEERS:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    for name, *command in (
        ("glmnet", "Rscript", "-e", "cat(format(packageVersion('glmnet')))"),
        (
            '"newest" is scikit-learn',
            NEWEST_PYTHON,
            "-c",
            "import sklearn as s; print(s.__version__)",
        ),
    ):
        with suppress(OSError, subprocess.CalledProcessError):
            versions.append(f"{name} {subprocess.check_output(command, text=True).strip()}")
    return (
        f"Measured on {os.cpu_count()} cores of an {cpu} ({own['vector level']}, {own['system']}), "
        f"on which BLAS read {reading / 1e9:.0f} GB/s and reached {multiplying / 1e9:.0f} "
        f"GFLOP/s.\nVersions: {', '.join(versions)}."
    )


def _parts(section: str) -> tuple[str, str, str]:
    """The page before a section's text, that text, and the page after it."""
    pattern = rf"(.*<!-- {section}: written by benches/\w+\.py -->\n)(.*?)(<!-- end -->.*)"
    found = re.fullmatch(pattern, PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert found, f"{PAGE} has no section {section}"
    return found[1], found[2], found[3]


def write(section: str, text: str) -> None:
    before, _, after = _parts(section)
    PAGE.write_text(f"{before}\n{text}\n\n{after}", encoding="utf-8")


def write_row(section: str, measurement: Measurement, labels: list[str]) -> None:
    """Put one row into the table whose rows are `labels`."""
    lines = [*_parts(section)[1].splitlines(), measurement.line()]
    by_label = {line.split("|")[1].strip(): line for line in lines if line.startswith("|")}
    lines = [by_label[label] for label in labels if label in by_label]
    write(section, "\n".join(HEADER + lines))
    if section in CHARTED:
        lines = [line for name in CHARTED for line in _parts(name)[1].splitlines() if "**" in line]
        rows = sorted((line.strip("| ").split(" | ") for line in lines), key=_model_of)
        _chart([row for row in rows if not NOT_CHARTED.search(row[0])])


def _model_of(row: list[str]) -> str:
    return row[0].split(":")[0]


def _chart(rows: list[list[str]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.5, 0.22 * len(rows) + 0.7), layout="constrained")
    ax = figure.subplots()
    works, ratios = [row[0] for row in rows], [row[3].split("**")[1] for row in rows]
    families = list(map(_model_of, rows))
    colours = [f"C{list(dict.fromkeys(families)).index(family)}" for family in families]
    bars = ax.barh(works, [float(ratio[:-1]) for ratio in ratios], color=colours)
    peers = [re.split(r",| \(", row[2])[0] for row in rows]
    ax.bar_label(bars, list(map(" ".join, zip(ratios, peers, strict=True))), padding=3, fontsize=8)
    ax.axvline(1, color="0.2", linewidth=0.8)
    ax.invert_yaxis()
    ax.margins(x=0.22, y=0.01)
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("fitting real data: times as fast as the fastest peer")
    figure.savefig(ROOT / "docs/speed.png", dpi=110)
