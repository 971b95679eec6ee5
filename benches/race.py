"""Brings the contenders of one row to the start, at equal accuracy, and times them in turns."""

import os
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import judge
import workloads
from contenders import OWN_THREADS, SERIAL, WARM_UP
from rows import NEWEST, Row
from worker import Worker

CORES = os.cpu_count() or 1
#: A peer counts when its objective is within this of ours, relatively.
PEER_GAP = 1e-6
#: A fit of more seconds than this is timed once, without a warm-up.
ONCE_ONLY = 15
TOLERANCES = [1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8]
NEWEST_PYTHON = os.environ.get("NEWEST_PYTHON", str(workloads.ROOT / "build/newest/bin/python"))

_idle: dict[tuple[str, str, int], list[Worker]] = {}


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Entry:
    """A contender that has been fitted once."""

    name: str
    threads: int
    worker: Worker
    tol: float | None = None
    evidence: Any = None
    warm_up: float = 0.0
    times: list[float] = field(default_factory=list)

    def timings(self) -> list[float]:
        return self.times or [self.warm_up]

    def seconds(self) -> float:
        return statistics.median(self.timings())

    def pool(self) -> list[Worker]:
        return _pool(self.name, self.threads)


def _pool(name: str, threads: int) -> list[Worker]:
    """Idle workers. Libraries with threads of their own never share one."""
    return _idle.setdefault((_python(name), name * (name in OWN_THREADS), threads), [])


def _python(name: str) -> str:
    return NEWEST_PYTHON if name.endswith(NEWEST) else sys.executable


class Race:
    def __init__(self, row: Row, scratch: Path, cores: int = CORES) -> None:
        self.row, self.scratch, self.cores = row, scratch, cores
        self.data, self.entries = workloads.load(row.data, scratch), list[Entry]()
        self.ours = self.fit(self.enter("ferrofit", cores), None, None)
        self.objective = self.objective_of(self.ours) if judge.has_objective(row) else None

    def __enter__(self) -> "Race":
        return self

    def __exit__(self, *_: object) -> None:
        for entry in self.entries.copy():
            self.leave(entry)

    def enter(self, name: str, threads: int) -> Entry:
        idle = _pool(name, threads)
        worker = idle.pop() if idle else Worker(_python(name), threads)
        self.entries.append(Entry(name, threads, worker))
        self.entries[-1].worker.ask("load", self.row, name.removesuffix(NEWEST), self.scratch)
        return self.entries[-1]

    def leave(self, entry: Entry) -> None:
        self.entries = [other for other in self.entries if other is not entry]
        if entry.worker.is_alive():
            entry.worker.ask("release")
            entry.pool().append(entry.worker)

    def fit(self, entry: Entry, tol: float | None, seconds: float | None) -> Entry:
        limit = seconds and seconds + WARM_UP.get(entry.name, 0.5)
        entry.tol, entry.warm_up = tol, entry.worker.ask("fit", tol, seconds=limit)
        entry.evidence = entry.worker.ask("evidence")
        return entry

    def objective_of(self, entry: Entry) -> float:
        return judge.objective(self.row, self.data, entry.evidence)

    def gap(self, entry: Entry) -> float:
        """How far the entry's objective is above ours, relatively."""
        return self.objective_of(entry) / self.objective - 1 if self.objective else 0.0

    def peer(self, name: str, tolerances: list[Any], seconds: float | None) -> list[Entry]:
        """The peer at one thread and at all, with the first of `tolerances` that is enough.

        A fit that takes over `seconds` is cut short, and its entry left out.
        """
        entries, tolerances = [], tolerances.copy()
        is_serial = name.split(",")[0] in SERIAL
        for threads in [1] if is_serial else sorted({self.cores, 1}, reverse=True):
            try:
                entry = self.enter(name, threads)
                while tolerances:
                    self.fit(entry, tolerances[0], seconds)
                    if tolerances[0] is None or self.gap(entry) <= PEER_GAP:
                        entries.append(entry)
                        break
                    if not tolerances.pop(0) > TOLERANCES[-1]:
                        note(f"  {name} never came within {PEER_GAP} of the optimum")
            except TimeoutError:
                note(f"  {name} ({threads}) took over {seconds:.2g} s")
            except (RuntimeError, FileNotFoundError) as error:
                note(f"  {name} did not run: {error}")
                break
        return entries

    def take_turns(self, entries: list[Entry], rounds: int, patience: float) -> None:
        """Stops early after `patience` seconds: at three rounds, or at one if that took so long."""
        running, start = [own for own in entries if own.warm_up < ONCE_ONLY], time.perf_counter()
        for done in range(1, rounds + 1):
            for entry in running:
                time.sleep(0.15)  # The last contender's threads may still be spinning.
                entry.times.append(entry.worker.ask("time", self.row.work))
            spent = time.perf_counter() - start
            if spent > patience and (done >= 3 or spent > 1.5 * patience * done):
                return
