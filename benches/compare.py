"""The speed tables: ferrofit beside the fastest peer, through Python, in one run.

Usage: python benches/compare.py [--only TEXT] [--write]
"""

import argparse
import functools
import tempfile
from pathlib import Path

import ferrofit
import judge
import numpy as np
import one_row
import publish
import tags_and_streams
import workloads
from race import TOLERANCES, Entry, Race, note
from rows import LOGISTIC, TABLES, Row
from timing import median_seconds

ROUNDS = 7
#: The seconds after which a row's turns may stop.
PATIENCE = 5
#: A peer that is this many times slower than the best so far is out of the race.
HOPELESS = 1.6
#: The seconds that a logistic peer may take, since at a tight tolerance liblinear may never end.
LONGEST = 90


def qualified_peers(race: Race) -> list[Entry]:
    is_solved = race.row.model == LOGISTIC and race.row.work == "fit"
    peers: list[Entry] = []
    # Peers of one name need the same tolerance on any version.
    enough: dict[str, float] = {}
    for name in race.row.peers:
        solver = name.split(",")[0]
        tolerances = [tol for tol in TOLERANCES if tol <= enough.get(solver, 1)]
        limit = min([LONGEST, *(HOPELESS * peer.warm_up for peer in peers)]) if is_solved else None
        for peer in race.peer(name, tolerances if is_solved else [None], limit):
            peers.append(peer)
            enough[solver] = peer.tol or 1
    return peers


def accuracy(race: Race, peer: Entry, usual: Entry | None) -> tuple[str, str]:
    """How right we and the peer are, and how right scikit-learn is at its defaults."""
    if not judge.has_objective(race.row):
        return judge.agreement(race.row, race.data, race.ours.evidence, peer.evidence), ""
    values = np.array([race.objective_of(entry) for entry in (race.ours, peer, usual or peer)])
    gaps = values / min(*values, judge.tightest(race.row, race.data)) - 1
    return f"{gaps[0]:.0e}; {gaps[1]:.0e}", f"{gaps[2]:.0e}"


def measure(row: Row, scratch: Path) -> publish.Measurement | None:
    with Race(row, scratch) as race:
        if not (peers := qualified_peers(race)):
            return None
        race.take_turns([race.ours, *peers] if len(peers) > 1 else [], 1, PATIENCE)
        note(
            "  "
            + ", ".join(f"{p.name} ({p.threads}) {publish.duration(p.seconds())}" for p in peers)
        )
        best = min(peer.seconds() for peer in peers)
        peers = sorted(peers, key=Entry.seconds)[:3]
        peers = [peer for peer in peers if peer.seconds() < HOPELESS * best]
        usuals = []
        if (row.model, row.work) == (LOGISTIC, "fit") and "ferroml" not in row.peers:
            usuals = race.peer("liblinear" if row.params.get("l1_ratio") else "lbfgs", [None], None)
        race.take_turns([race.ours, *peers, *usuals], ROUNDS - 1, PATIENCE)
        peer, usual = min(peers, key=Entry.seconds), min(usuals, key=Entry.seconds, default=None)
        agreement, usual_gap = accuracy(race, peer, usual)
        return publish.Measurement(
            label=row.label(),
            ours=race.ours.timings(),
            peer_name=f"{peer.name} ({peer.threads})",
            peer=peer.timings(),
            accuracy=agreement,
            usual=f"{publish.duration(usual.seconds())}, {usual_gap}" if usual else "",
            memory=race.ours.worker.ask("memory", row.work),
        )


def kde_growth(scratch: Path) -> str:
    X, y, _ = workloads.load("tall-10", scratch)
    models = [ferrofit.KernelNB().fit(X[:rows], y[:rows]) for rows in (10_000, 1_000_000)]
    calls = [functools.partial(model.predict_proba, X[-100_000:]) for model in models]
    small, large = np.median([[median_seconds(call) for call in calls] for _ in range(ROUNDS)], 0)
    return (
        f"`KernelNB` trained on 1,000,000 rows of tall-10 takes **{large / small:.2f}×** as long "
        "to predict 100,000 rows as when trained on 10,000."
    )


#: The parts of the page that are not races of one row.
SECTIONS = {
    "growth": kde_growth,
    "tags": tags_and_streams.tags,
    "streams": tags_and_streams.streams,
    "one-row": one_row.table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="the rows whose label has this; or a section's name"
    )
    parser.add_argument("--write", action="store_true", help="update those rows in the docs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in TABLES.items():
            for row in (row for row in rows if options.only in row.label() or options.only == name):
                note(row.label())
                if not (measurement := measure(row, Path(folder))):
                    continue
                verdict = "short of" if measurement.ratio() < row.must else "meets"
                print(measurement.line(), f"{verdict} {row.must}×; goal {row.goal}×", flush=True)
                if options.write:
                    publish.write_row(name, measurement, [row.label() for row in rows])
        for name, section in SECTIONS.items():
            if options.only in ("", name):
                print(text := section(Path(folder)))
                if options.write and text:
                    publish.write(name, text)
    if options.write:
        publish.write("machine", publish.machine())


if __name__ == "__main__":
    main()
