"""The attributes that hold one fit of a `WeightedNB`: its main one, or that of its forecast."""

import math
from typing import Any

from ferrofit._base import Layout, Table


def fit_layout(columns: int, classes: int) -> Layout:
    return {
        "weights_": Table((columns,)),
        "_starts": Table((None,), "u"),
        "_knots": Table((None,)),
        "_shares": Table((None,)),
        "_evidence": Table((None, classes)),
        "_places": Table((None,)),
        "_pairs": Table((None, 2), "u"),
        "_pair_shares": Table((None,)),
        "_pair_evidence": Table((None, classes)),
        "_read_from": Table((None,), "u"),
        "_parts": Table((None,), "u"),
        "_spans": Table((None, 2)),
        "_zones": Table((None, 3)),
        "_silences": list,
        # These are for the intervals, as src/naive_bayes/weighted/tallies/ describes them.
        "_tallies": Table((None, None)),
        "_groups": Table((None,), "u"),
        "_overlaps": Table((None, None)),
    }


def fit_state(flat: dict[str, Any], columns: int, classes: int) -> dict[str, Any]:
    """Those attributes, from the `flat` arrays that Rust returns."""
    side = math.isqrt(len(flat["overlaps"]))
    return {
        "weights_": flat["weights"][:columns],
        "_starts": flat["starts"],
        "_knots": flat["knots"],
        "_shares": flat["shares"],
        "_evidence": flat["evidence"].reshape(-1, classes),
        "_places": flat["places"],
        "_pairs": flat["pairs"].reshape(-1, 2),
        "_pair_shares": flat["pair_shares"],
        "_pair_evidence": flat["pair_evidence"].reshape(-1, classes),
        "_read_from": flat["sources"],
        "_parts": flat["parts"],
        "_spans": flat["spans"].reshape(-1, 2),
        "_zones": flat["zones"].reshape(-1, 3),
        "_silences": flat["silences"],
        "_tallies": flat["tallies"].reshape(-1, 3 * classes + 1),
        "_groups": flat["groups"],
        "_overlaps": flat["overlaps"].reshape(side, side),
    }
