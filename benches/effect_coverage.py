"""How often the 95 % intervals of a `WeightedNB`'s effects hold the truth, by simulation.

A constant can move between terms, so each true effect is given the model's mean over the training
rows. A line of the table is judged against the truth's mean over its rows, and a band at the values
of training rows. Lines that are a whole column are left out, since they cannot miss.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from ferrofit import WeightedNB
from ferrofit._review.intervals import Intervals
from ferrofit._review.terms import Events, Terms

KINDS = ("smooth", "steps", "null", "common", "rare", "pair", "band")
#: The first part of a column's name is its kind.
EFFECTS = {
    "smooth_line": lambda x: 0.7 * x,
    "smooth_wave": lambda x: 0.6 * np.sin(2 * x),
    "steps": lambda x: 1.0 * (x > 0.5) - 0.7 * (x < -1),
    "null": lambda x: 0 * x,
}


class Setting(NamedTuple):
    rows: int
    trials: int
    intercept: float = -0.5
    #: That of every two columns of numbers.
    correlation: float = 0.0
    classes: int = 2
    weights: str = ""
    has_pair: bool = False
    spare_columns: int = 0
    strength: float = 1.0
    #: Whether the only effects are two lines with opposite slopes.
    cancels: bool = False


SETTINGS = {
    "200 rows": Setting(200, 200),
    "2,000 rows": Setting(2000, 100),
    "50,000 rows": Setting(50_000, 40),
    "about 40 events in 2,000 rows": Setting(2000, 100, intercept=-4.6),
    "about 400 events in 20,000 rows": Setting(20_000, 40, intercept=-4.6),
    "correlations of 0.6, 2,000 rows": Setting(2000, 100, correlation=0.6),
    "correlations of 0.9, 2,000 rows": Setting(2000, 100, correlation=0.9),
    "correlations of 0.9, 50,000 rows": Setting(50_000, 40, correlation=0.9),
    "correlations of 0.98, 20,000 rows": Setting(20_000, 40, correlation=0.98),
    "opposite effects at 0.9, 2,000 rows": Setting(2000, 100, correlation=0.9, cancels=True),
    "opposite effects at 0.98, 20,000 rows": Setting(20_000, 40, correlation=0.98, cancels=True),
    "40 more null columns, 2,000 rows": Setting(2000, 40, spare_columns=40),
    "effects 4 times as strong, 2,000 rows": Setting(2000, 100, strength=4),
    "survey weights, 2,000 rows": Setting(2000, 100, weights="survey"),
    "balancing weights, 2,000 rows": Setting(2000, 100, intercept=-3, weights="balancing"),
    "three classes, 2,000 rows": Setting(2000, 100, classes=3),
    "a pair, 5,000 rows": Setting(5000, 60, has_pair=True),
}


def draw(rng: np.random.Generator, setting: Setting) -> tuple[pd.DataFrame, Any, pd.DataFrame]:
    """A table, its classes, and what each term adds to the last class's logit in each row."""
    rows, shared = setting.rows, np.sqrt(setting.correlation) * rng.normal(size=setting.rows)
    X, truth = pd.DataFrame(), pd.DataFrame()
    spare = {f"null_{number}": EFFECTS["null"] for number in range(setting.spare_columns)}
    for name, effect in (EFFECTS | spare).items():
        X[name] = shared + np.sqrt(1 - setting.correlation) * rng.normal(size=rows)
        truth[name] = effect(X[name])
    for name, shares in ("common", np.ones(4)), ("rare", 1 / np.arange(1, 41) ** 1.5):
        codes = rng.choice(len(shares), rows, p=shares / shares.sum())
        X[name], truth[name] = [f"c{code}" for code in codes], rng.normal(0, 0.6, 40)[codes]
    if setting.cancels:
        truth *= 0
        truth["smooth_line"], truth["smooth_wave"] = 1.5 * X.smooth_line, -1.5 * X.smooth_wave
    if setting.has_pair:
        truth["smooth_line × null"] = 0.5 * X.smooth_line * X.null
    truth *= setting.strength
    logits = np.outer(truth.sum(axis=1) + setting.intercept, np.linspace(0, 1, setting.classes))
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), truth


def fit(rng: np.random.Generator, setting: Setting, X: pd.DataFrame, y: Any) -> tuple[Any, Any]:
    weights = np.ones(len(y))
    if setting.weights == "survey":
        weights = np.exp(0.7 * rng.normal(size=len(y)) + 0.3 * X.smooth_line.to_numpy())
    elif setting.weights == "balancing":
        weights = 1 / np.bincount(y)[y]
    return WeightedNB().fit(X, y, weights), weights


def rows_on(line: Any, cells: Any) -> Any:
    if np.isnan(line.lower):
        return cells == line.level
    return (line.lower < cells) & (cells <= line.upper)


def rows_between(text: str, cells: Any) -> Any:
    ends = [float(own) for own in text.strip("(]≤> ").split(",")]
    lower, upper = {"≤": [-np.inf, *ends], ">": [*ends, np.inf], "(": ends}[text[0]]
    return (lower < cells) & (cells <= upper)


def judge(rng: np.random.Generator, setting: Setting) -> Iterator[tuple[str, bool, float]]:
    """The kind of each interval of one fit, whether it holds the truth, and its width."""
    X, y, truth = draw(rng, setting)
    (model, weights), label = fit(rng, setting, X, y), setting.classes - 1
    table, terms, events = (
        model.effects_table(label=label),
        Terms.of(model),
        Events.of(model, label),
    )
    intervals = Intervals(model, terms, events, 0.05)
    truth *= 1 if setting.classes == 2 else 0.5
    cells = {name: np.array(X[name].tolist()) for name in X}
    names = [*X, *(" × ".join(pair) for pair in model.interactions_)]
    for name, lines in table[table.share > 0].groupby("term"):
        if name not in truth or name not in names:
            continue
        true = truth[name].to_numpy()
        true = true - np.average(true, weights=weights) + lines.share @ lines.log_odds
        for line in lines.itertuples() if len(lines) > 1 else ():
            if name in X:
                kind, rows = name.split("_")[0], rows_on(line, cells[name])
            else:
                sides = zip(line.level.split(" & "), name.split(" × "), strict=True)
                kind, rows = "pair", np.all([rows_between(own, cells[at]) for own, at in sides], 0)
            if rows.any():
                mean = np.average(true[rows], weights=weights[rows])
                yield kind, line.ci_low <= mean <= line.ci_high, line.ci_high - line.ci_low
        if name in EFFECTS:
            reading = terms.readings[names.index(name)]
            bounds = (reading.logits @ events.contrasts + intervals.band(reading))[:, :-1, 0]
            low, high = (np.interp(X[name][:50], reading.knots, own) for own in bounds)
            for own in zip((low <= true[:50]) & (true[:50] <= high), high - low, strict=True):
                yield "band", *own


def coverage(setting: Setting, seed: int = 0) -> dict[str, tuple[float, float]]:
    """For each kind of interval, the share that hold the truth, and their median width."""
    rng, found = np.random.default_rng(seed), defaultdict(list)
    for _ in range(setting.trials):
        for kind, *outcome in judge(rng, setting):
            found[kind].append(outcome)
    return {kind: (np.mean(own, 0)[0], np.median(own, 0)[1]) for kind, own in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", default=[""], help="run settings whose names have these"
    )
    parser.add_argument("--effort", type=float, default=1.0, help="scale the number of trials")
    arguments = parser.parse_args()
    print("Percent covered (median width)\n")
    print(f"| table | {' | '.join(KINDS)} |\n|---|{'--:|' * len(KINDS)}")
    for title, own in SETTINGS.items():
        if any(word in title for word in arguments.words):
            found = coverage(own._replace(trials=round(arguments.effort * own.trials)))
            cells = {
                kind: f"{100 * share:.0f} ({width:.2f})" for kind, (share, width) in found.items()
            }
            print(f"| {title} | {' | '.join(cells.get(kind, '') for kind in KINDS)} |", flush=True)
