"""The parity report, and its tables for the terminal."""

from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ferrofit._parity.compare import Result

_VERDICTS = {
    "agree": Text("agree:", "green"),
    "reference failed": Text("the reference failed:", "yellow"),
    "disagree": Text("DISAGREE:", "bold red"),
}


@dataclass(frozen=True)
class Report:
    source: str
    target: str
    classes: list[Any]
    positive: Any
    train_rows: int
    test_rows: int
    seed: int
    environment: dict[str, str]
    notes: list[str]
    results: list[Result]
    agrees: bool


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1e3:#.3g}".rstrip(".") + " ms"


def ratio(speedup: float) -> str:
    return f"{speedup:.0f}x" if speedup >= 10 else f"{speedup:.2g}x"


def print_report(report: Report) -> None:
    # Markup is off, and users' text goes through repr, so that none of it can act on the terminal.
    console = Console(markup=False, highlight=False, emoji=False)
    # Left to write by itself, rich exits with 1 on a closed pipe.
    with console.capture() as captured:
        _write(report, console)
    print(captured.get(), end="")


def _write(report: Report, console: Console) -> None:
    machine = report.environment
    judged = (
        f"{len(report.classes)} classes: counts are summed, and precision, recall and F1 averaged"
        if report.positive is None
        else f"positive class {report.positive!r}"
    )
    console.print(f"Parity on {report.source!r}", style="bold")
    console.print(f"Target {report.target!r}, {judged}")
    console.print(
        f"{report.train_rows:,} training and {report.test_rows:,} test rows, seed {report.seed}"
    )
    console.print(
        f"ferrofit {machine['ferrofit']} ({machine['vector level']}, "
        f"{machine['threads']} thread(s)), "
        f"scikit-learn {machine['scikit-learn']}, SciPy {machine['scipy']}"
    )
    for note in report.notes:
        console.print(f"- {note}")
    for result in report.results:
        console.print()
        console.print(_table(result))
        console.print(
            _VERDICTS[result.verdict],
            f"{result.differing_predictions} differing predictions; largest {result.compared}",
            f"difference {result.largest_difference:.1e}, allowed {result.tolerance:.0e}",
            soft_wrap=True,
        )
        for note in result.notes:
            console.print(f"- {note}")
    console.print()
    if failed := [
        result.model for result in report.results if result.verdict == "reference failed"
    ]:
        console.print(f"The reference failed in: {', '.join(failed)}.", style="bold yellow")
    if report.agrees and failed:
        console.print("No fault was found in ferrofit.", style="bold green")
    elif report.agrees:
        console.print("Every model agrees with its reference.", style="bold green")
    elif all(result.agrees for result in report.results):
        console.print("A model has no verdict; see the notes at the top.", style="bold yellow")
    else:
        wrong = ", ".join(result.model for result in report.results if not result.agrees)
        console.print(f"Disagreement in: {wrong}.", style="bold red")


def _table(result: Result) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(result.title, min_width=22)
    for heading in ("ferrofit", result.reference_name, "speed-up"):
        table.add_column(heading, justify="right", min_width=8 if heading == "speed-up" else 15)
    sides = (result.ferrofit, result.reference)
    table.add_row("fit", *(duration(side.fit_seconds) for side in sides), ratio(result.fit_speedup))
    predictions = (duration(side.predict_seconds) for side in sides)
    table.add_row("predict", *predictions, ratio(result.predict_speedup))
    counts = ("/".join(str(side.scores[key]) for key in ("tp", "tn", "fp", "fn")) for side in sides)
    table.add_row("TP/TN/FP/FN", *counts)
    for name in ("accuracy", "error", "precision", "recall", "F1"):
        table.add_row(name, *(f"{side.scores[name.lower()]:.6f}" for side in sides))
    return table
