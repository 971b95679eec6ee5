"""Turns measurements into the table and the chart of the performance page."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path
from statistics import median
from typing import NamedTuple

from workloads import ROOT

PEERS = ["scikit-learn-intelex", "glum", "skglm", "KDEpy", "ferroml", "snapml"]


class Measurement(NamedTuple):
    label: str
    ours: list[float]
    peer_name: str
    peer: list[float]
    must: float
    goal: float
    memory: float
    limit: float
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
            f"{median(m.ours) / m.limit:.1f}",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    if growth is not None:
        lines += [
            "",
            f"`KernelNB` trained on 1,000,000 rows of tall-10 takes **{growth:.2f}×** as long to "
            "predict 100,000 rows as when trained on 10,000 (must: at most 2).",
        ]
    return "\n".join([*lines, "", _setting(limits)])


def _rows(text: str) -> dict[tuple[str, str], str]:
    """The lines of a table, header included, by their work and their targets."""
    lines = [line for line in text.splitlines() if line.startswith("|")]
    return {(line.split("|")[1], line.split("|")[5]): line for line in lines}


def write(name: str, text: str, is_whole: bool) -> None:
    page = ROOT / "docs/performance.md"
    start, end = f"<!-- {name}: written by benches/compare.py -->\n", "\n<!-- end -->"
    before, rest = page.read_text(encoding="utf-8").split(start)
    old, after = rest.split(end, 1)
    if not is_whole:
        text = "\n".join((_rows(old) | _rows(text)).values()) + old[old.index("\n\n") :]
    page.write_text(f"{before}{start}{text}{end}{after}", encoding="utf-8")
    cells = [line.strip("| ").split(" | ") for line in _rows(text).values()]
    if name == "real":
        _chart([row for row in cells[2:] if "fit" in row[0]])


def _chart(rows: list[list[str]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.5, 4.8), layout="constrained")
    ax = figure.subplots()
    works, ratios = [row[0] for row in rows], [row[3].split("**")[1] for row in rows]
    families = [work.split(":")[0] for work in works]
    colours = [f"C{list(dict.fromkeys(families)).index(family)}" for family in families]
    bars = ax.barh(works, [float(ratio[:-1]) for ratio in ratios], color=colours)
    labels = [f"{ratio} {row[2].split()[0]}" for ratio, row in zip(ratios, rows, strict=True)]
    ax.bar_label(bars, labels, padding=3, fontsize=8)
    ax.axvline(1, color="0.2", linewidth=0.8)
    ax.invert_yaxis()
    ax.margins(x=0.22, y=0.01)
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("times as fast as the named peer")
    figure.savefig(ROOT / "docs/speed.png", dpi=110)
