"""Many shapes beside scikit-learn, in search of those on which it is faster. Also checks growth.

Usage: python benches/sweep.py [--only PATTERN] [--write]
"""

import argparse
import functools
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ferrofit
import numpy as np
import publish
import workloads
from race import CORES, PEER_GAP, TOLERANCES, Entry, Race, note
from rows import LOGISTIC, Row
from timing import median_seconds
from worker import peak_bytes

#: A peer is cut short once it has taken this many times as long as we did.
FAR_BEHIND = 3
#: The latest outcome of each row, so that a part of the sweep can be repeated alone.
KEPT = workloads.ROOT / "build/sweep.json"

SMALL = ["100 × 2 in 2", "100 × 50 in 3", "1,000 × 20 in 100", "5,000 × 10 in 10"]
WIDE = ["100 × 5,000 in 2", "2,000 × 2,000 in 2", "1,000 × 5,000 in 10", "wide", "genes"]
LARGE = ["5,000 × 300 in 30", "100,000 × 3 in 2", "100,000 × 500 in 2", "1,000,000 × 10 in 10"]
FORMS = [f"200,000 × 30 in 3, {form}" for form in workloads.FORMS]
TEXT = ["words", "chars", "word counts", "hashed words", "mislabelled words"]
TOPICS = ["docstrings", "docstring counts"]
MANY_CLASSES = ["digits", "mnist", "docstrings", "flights in 4", "one-hot letter"]
ONE_HOT = ["flights", "flights in 4"]
TWO_CLASSES = [*TEXT, *WIDE[:2], *WIDE[3:], "cancer", "flights", "100,000 × 30 in 2, sparse"]
L1 = {"l1_ratio": 1, "solver": "liblinear"}
SOFTMAX_L1 = {"l1_ratio": 1, "solver": "saga"}


def _rows(model: str, data: list[str], peers: list[str], **params: Any) -> list[Row]:
    variant = ", ".join(f"{k}={v}" for k, v in params.items() if k != "solver")
    return [Row(model, name, "fit", peers, params=params, variant=variant) for name in data]


SOLVERS, SKLEARN = ["lbfgs", "newton-cg"], ["scikit-learn"]
ROWS = [
    *_rows("GaussianNB", [*SMALL, *WIDE[:3], *LARGE, *FORMS[:3]], SKLEARN),
    *_rows("MultinomialNB", TEXT + TOPICS, SKLEARN),
    *_rows("BernoulliNB", TEXT + TOPICS, SKLEARN),
    *_rows(LOGISTIC, [*SMALL, *WIDE, *LARGE, *FORMS, *TEXT, *TOPICS, *ONE_HOT], SOLVERS),
    *_rows(LOGISTIC, [*WIDE, *TEXT, *TOPICS, "letter"], SOLVERS, C=1000),
    *(row for C in (1, 100) for row in _rows(LOGISTIC, TWO_CLASSES, ["liblinear"], C=C, **L1)),
    *_rows(LOGISTIC, [*MANY_CLASSES, "10,000 × 20 in 50"], ["saga"], **SOFTMAX_L1),
    *(
        row
        for C in (1, 100)
        for row in _rows("LinearSVC", [*WIDE, *TEXT, *TOPICS], ["liblinear"], C=C)
    ),
    *_rows("LinearSVC", ["words", "wide", "cancer", "flights"], ["liblinear"], penalty="l1"),
    *_rows("LinearSVC", ["mislabelled words"], ["liblinear"], penalty="l1", C=100),
    *_rows("SVC", [*SMALL, *WIDE[:2], "genes", "word counts"], SKLEARN),
    *_rows("SVC", ["overlap", "banana", "digits"], SKLEARN, C=1000),
    *_rows(
        "SVC", ["overlap", "cancer", "digits", "genes", "words"], SKLEARN, kernel="linear", C=100
    ),
]

GROWTH = {
    "rows": ["1,000,000 × 20", "10,000,000 × 20"],
    "columns": ["100,000 × 100", "100,000 × 1,000"],
}
COUNTING = ["MultinomialNB", "BernoulliNB", "CategoricalNB"]
GROWING = ["GaussianNB", "KernelNB", "WeightedNB", *COUNTING, LOGISTIC, "LinearSVC"]


class Outcome(NamedTuple):
    """scikit-learn's times over ours. Infinity means cut short, or never as accurate."""

    row: Row
    ours: float
    at_equal_accuracy: float
    at_defaults: float
    default_gap: float
    predicting: float | None

    def __str__(self) -> str:
        ratios = (self.at_equal_accuracy, self.at_defaults, self.predicting or np.inf)
        equal, usual, predicting = (publish.times(r) if r < np.inf else "-" for r in ratios)
        return (
            f"{self.row.label():68}{publish.duration(self.ours):>9}  equal {equal:>6}  "
            f"default {usual:>6} (gap {self.default_gap:6.0e})  predict {predicting:>6}"
        )


def outcome(row: Row, scratch: Path) -> Outcome:
    with Race(row, scratch, CORES) as race:
        race.take_turns([race.ours], 1, 1)
        limit = FAR_BEHIND * race.ours.seconds()
        usuals = race.peer(row.peers[0], [None], limit)
        usual = min(usuals, key=Entry.seconds, default=None)
        gap = race.gap(usual) if usual else np.nan
        equals = usuals if gap <= PEER_GAP else []
        if race.objective and not equals:
            # What is cut short at its defaults would take longer still.
            names = row.peers if usual else row.peers[1:]
            equals = [peer for name in names for peer in race.peer(name, TOLERANCES[1:], limit)]
        rivals = [
            peer
            for peer in {id(p): p for p in usuals + equals}.values()
            if peer.warm_up < 2 * limit
        ]
        race.take_turns([race.ours, *rivals], 3 if limit < 1 and rivals else bool(rivals), 1)
        ours, predicting = race.ours.seconds(), None
        if usual:
            predicting = usual.worker.ask("time", "predict") / race.ours.worker.ask(
                "time", "predict"
            )
        equal, default = (min(map(Entry.seconds, own), default=np.inf) for own in (equals, usuals))
        return Outcome(row, ours, equal / ours, default / ours, gap, predicting)


def summary(outcomes: list[Outcome]) -> Iterator[str]:
    lists = {
        "At equal accuracy": [(o, o.at_equal_accuracy) for o in outcomes],
        "At scikit-learn's defaults": [(o, o.at_defaults) for o in outcomes],
        "In `predict`": [(o, o.predicting) for o in outcomes if o.predicting],
    }
    for title, ratios in lists.items():
        losses = sorted((pair for pair in ratios if pair[1] < 1), key=lambda pair: pair[1])
        yield f"**{title}, we are slower on {len(losses) or 'none'} of {len(ratios)}.**"
        if not losses:
            closest, ratio = min(ratios, key=lambda pair: pair[1])
            yield f"The closest is {closest.row.label()}, at {publish.times(ratio)}.\n"
            continue
        yield "\n| shape | our fit | ratio | scikit-learn's excess at its defaults |"
        yield "|---|--:|--:|--:|"
        for lost, ratio in losses:
            label, ours = lost.row.label(), publish.duration(lost.ours)
            yield f"| {label} | {ours} | {ratio:.2f}× | {max(lost.default_gap, 0):.0e} |"
        yield ""


def growth() -> Iterator[str]:
    columns = [_growths(shapes) for shapes in GROWTH.values()]
    titles = (f"the {axis} of {shapes[0]}" for axis, shapes in GROWTH.items())
    yield f"| time; memory, for ten times | {' | '.join(titles)} |"
    yield "|---|--:|--:|"
    for name, *cells in zip(GROWING, *columns, strict=True):
        yield f"| `{name}` | {' | '.join(cells)} |"


def _growths(shapes: list[str]) -> list[str]:
    """For each model, the time and the memory of the second shape over those of the first."""
    tables, cells = [workloads.generated(f"{shape} in 2")[:2] for shape in shapes], []
    for name in GROWING:
        own = [(np.floor(np.abs(X)), y) for X, y in tables] if name in COUNTING else tables
        fits = [functools.partial(getattr(ferrofit, name)().fit, *table) for table in own]
        small, large = (peak_bytes(fit) for fit in fits)
        # The sizes take turns, so that a change in the machine's speed reaches both.
        turns: list[list[float]] = []
        while len(turns) < 5 and np.sum(turns) < 15:
            turns.append([median_seconds(fit) for fit in fits])
        times = np.median(turns, axis=0)
        note(f"{name}, {shapes[0]}: " + " and ".join(map(publish.duration, times)))
        cells.append(f"{times[1] / times[0]:.1f}×; {large / max(small, 1):.1f}×")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the rows' labels; or growth")
    parser.add_argument("--write", action="store_true", help="put the outcomes into the docs")
    options = parser.parse_args()
    KEPT.parent.mkdir(exist_ok=True)
    kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        for row in (row for row in ROWS if re.search(options.only, row.label())):
            note(str(measured := outcome(row, Path(scratch))))
            kept[row.label()] = measured[1:]
            KEPT.write_text(json.dumps(kept))
    outcomes = [Outcome(row, *kept[row.label()]) for row in ROWS if row.label() in kept]
    sections = {"sweep": summary(outcomes)} if outcomes else {}
    if re.search(options.only, "growth"):
        sections["more data"] = growth()
    for name, lines in sections.items():
        print(text := "\n".join(lines).strip())
        if options.write:
            publish.write(name, text)


if __name__ == "__main__":
    main()
