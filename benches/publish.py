"""Turns measurements into the table and the chart of the performance page."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path
from statistics import median
from typing import NamedTuple

from workloads import ROOT

PEERS = ["scikit-learn-intelex", "glum", "skglm", "KDEpy", "snapml"]


class Measurement(NamedTuple):
    label: str
    ours: list[float]
    peer_name: str
    peer: list[float]
    must: float
    goal: float
    memory: float
    limit: float | None
    accuracy: str

    def ratio(self) -> float:
        return median(self.peer) / median(self.ours)


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-4 else ("µs", 1e-6)
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def _timing(times: list[float]) -> str:
    return f"{duration(median(times))} ±{(max(times) - min(times)) / 2 / median(times):.0%}"


def _times(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 20 else f"{ratio:.1f}×"


def _setting(limits: tuple[float, float]) -> str:
    from ferrofit._runtime import environment

    info, cpu = Path("/proc/cpuinfo"), platform.processor()
    if info.exists() and (named := re.search(r"model name\s*: (.*)", info.read_text())):
        cpu = named[1]
    own = environment()
    installed = {
        distribution.name: distribution.version for distribution in metadata.distributions()
    }
    versions = [
        f"{name} {own[name]}" for name in ("ferrofit", "python", "numpy", "scipy", "scikit-learn")
    ]
    versions += [f"{name} {installed[name]}" for name in PEERS if name in installed]
    return (
        f"Measured on {os.cpu_count()} cores of an {cpu} ({own['vector level']}, {own['system']}), "
        f"which read {limits[0] / 1e9:.0f} GB/s and reached {limits[1] / 1e9:.0f} GFLOP/s.\n"
        f"Versions: {', '.join(versions)}."
    )


def table(
    measurements: list[Measurement], growth: float | None, limits: tuple[float, float]
) -> str:
    lines = [
        "| work | ferrofit | fastest peer (threads) | ratio | must / goal | accuracy | memory "
        "| × limit |",
        "|---|--:|---|--:|--:|---|--:|--:|",
    ]
    for m in measurements:
        cells = [
            m.label,
            _timing(m.ours),
            f"{m.peer_name} {_timing(m.peer)}",
            f"**{_times(m.ratio())}**" + " (short)" * (m.ratio() < m.must),
            f"{m.must:g} / {m.goal:g}",
            m.accuracy,
            f"{m.memory / 1e6:.1f} MB",
            "" if m.limit is None else f"{median(m.ours) / m.limit:.1f}",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    if growth is not None:
        lines += [
            "",
            f"`KernelNB` trained on 1,000,000 rows of tall-10 takes **{growth:.2f}×** as long to "
            "predict 100,000 rows as when trained on 10,000 (must: at most 2).",
        ]
    return "\n".join([*lines, "", _setting(limits)])


def write(text: str, measurements: list[Measurement]) -> None:
    page = ROOT / "docs/performance.md"
    start, end = "<!-- written by benches/compare.py -->", "<!-- end -->"
    before, rest = page.read_text().split(start)
    page.write_text(f"{before}{start}\n{text}\n{end}{rest.split(end)[1]}")
    _chart([m for m in measurements if "fit" in m.label and "SciPy" not in m.peer_name])


def _chart(measurements: list[Measurement]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.5, 4.2), layout="constrained")
    ax = figure.subplots()
    families = list(dict.fromkeys(m.label.split(":")[0] for m in measurements))
    colours = [f"C{families.index(m.label.split(':')[0])}" for m in measurements]
    bars = ax.barh(
        [m.label for m in measurements], [m.ratio() for m in measurements], color=colours
    )
    labels = [f"{_times(m.ratio())} {m.peer_name.split()[0]}" for m in measurements]
    ax.bar_label(bars, labels, padding=3, fontsize=8)
    ax.axvline(1, color="0.2", linewidth=0.8)
    ax.invert_yaxis()
    ax.margins(x=0.22, y=0.01)
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("times as fast as the fastest peer")
    figure.savefig(ROOT / "docs/speed.png", dpi=110)
