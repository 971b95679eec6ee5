"""What copies of rows cost `WeightedNB` and `KernelNB`, on both sides of each rule's thresholds.

Each line has the held-out log loss with the copies, and with one row of each person, which no leak
can reach. Where the first is well above the second, the copies vouched for each other.
"""

import argparse
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tables
from boosting import split_table
from ferrofit import KernelNB, WeightedNB
from sklearn.metrics import log_loss


class Panel(NamedTuple):
    """People with several rows each, whose class depends on their first column."""

    people: int = 500
    columns: int = 6
    #: How many categories a column has. With none, the columns are measurements.
    categories: int = 0
    #: A person has any one of these numbers of rows.
    copies: tuple[int, ...] = (4,)
    varying: str = "id"
    #: The chance that a row has its person's class, and not a fresh draw.
    loyalty: float = 1.0
    #: The share of the people who have zeros in all their columns.
    crowd: float = 0.0

    def draw(self, rng: np.random.Generator) -> tuple[pd.DataFrame, Any, Any]:
        """The rows, their labels, and the person of each."""
        shape = (self.people, self.columns)
        cells = rng.integers(self.categories, size=shape) if self.categories else rng.random(shape)
        cells[rng.random(self.people) < self.crowd] = 0
        chances = 0.3 + 0.4 * cells[:, 0] / max(self.categories - 1, 1)
        people = np.arange(self.people).repeat(rng.choice(self.copies, self.people))
        own, fresh = rng.random(self.people)[people], rng.random(len(people))
        y = np.where(rng.random(len(people)) < self.loyalty, own, fresh) < chances[people]
        X = pd.DataFrame(cells[people]).add_prefix("x")
        X = X.astype("category") if self.categories else X
        return with_varying(X, people, self.varying, rng), y, people


def with_varying(X: pd.DataFrame, people: Any, names: str, rng: np.random.Generator) -> Any:
    columns = {
        "id": [f"id {own:x}" for own in rng.integers(2**60, size=len(X))],
        "row": np.arange(len(X)) / len(X),
        "time": rng.random(len(X)),
        "day": rng.integers(365, size=len(X)),
        "weekday": rng.integers(7, size=len(X)),
        "visit": np.arange(len(X)) - np.searchsorted(people, people),
    }
    return X.assign(**{name: columns[name] for name in names.split()})


def panels() -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """The constants that a panel tests, its model, and how it differs from the default."""
    for spare in (19, 14, 8, 3):
        yield "LEAST_SIZE", WeightedNB(), {"copies": (1,) * spare + (4,)}
    for loyalty in (0.0, 0.4, 0.6, 0.8):
        yield "LEAST_AGREEMENT", WeightedNB(), {"loyalty": loyalty}
    for varying in ("id visit", "id row time day visit", "id row time day weekday visit"):
        yield "MOST_VARYING", WeightedNB(), {"varying": varying}
    for change in ({"people": 12}, {"people": 20}, {"people": 40}, {"crowd": 0.01}, {"crowd": 0.5}):
        yield "FEWEST_FAMILIES", WeightedNB(), change
    for columns, categories in (6, 10), (4, 10), (3, 10), (2, 30), (3, 5), (2, 5), (1, 50):
        for copies in (2,), (4,), (1, 2, 3, 4, 5, 6, 7):
            for varying in ("", "id", "row", "id time", "visit", "weekday", "row day visit"):
                change = {"columns": columns, "categories": categories, "copies": copies}
                yield "CHANCE, LEAST_COPIES", WeightedNB(), change | {"varying": varying}
    for copies in (3, 5, 30):
        for varying in ("", "row", "time visit"):
            yield "FEWEST_COPIES", KernelNB(), {"copies": (copies,), "varying": varying}


def losses(model: Any, panel: Panel, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    (X, y, people), (X_test, y_test, _) = panel.draw(rng), panel._replace(people=1000).draw(rng)
    singles = pd.Series(people).sample(frac=1, random_state=seed).drop_duplicates().index
    return [
        log_loss(y_test, model.fit(X.iloc[rows], y[rows]).predict_proba(X_test))
        for rows in (slice(None), singles)
    ]


def public_losses(entry: str) -> dict[str, Any]:
    """A table's loss; with an ID; and with 1 to 7 copies of each row, without and with IDs."""
    (X, X_test, y, y_test), rng = split_table(entry, 0), np.random.default_rng(0)
    once, row = np.arange(min(len(X), 1000)), {"table": tables.load(entry)[0]}
    copied = once.repeat(rng.integers(1, 8, len(once)))
    for title, people, varying in (
        ("plain", once, ""),
        ("id", once, "id"),
        ("copies", copied, ""),
        ("copies, id", copied, "id"),
        ("copies, row, visit", copied, "row visit"),
    ):
        model = WeightedNB().fit(with_varying(X.iloc[people], people, varying, rng), y[people])
        queries = with_varying(X_test, np.arange(len(X_test)) // 4, varying, rng)
        row[title] = log_loss(y_test, model.predict_proba(queries), labels=model.classes_)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--public", action="store_true", help="copy the rows of public tables")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if options.public:
        results = pd.DataFrame(map(public_losses, tables.HELD_OUT))
        print(results.to_string(index=False, float_format="%.3f"))
        return
    for constants, model, change in panels():
        found = [losses(model, Panel(**change), seed) for seed in range(options.seeds)]
        copied, single = np.mean(found, axis=0)
        print(f"{copied:.3f} {single:.3f}  {constants}: {change}")


if __name__ == "__main__":
    main()
