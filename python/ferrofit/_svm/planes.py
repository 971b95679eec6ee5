"""The planes that the support vectors of a linear kernel add up to."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ferrofit._validation import Floats


def pair_planes(duals: Floats, counts: NDArray[Any], vectors: Any) -> Any:
    """A row for each pair of classes, which is sparse if `vectors` is."""
    owners = np.arange(len(counts)).repeat(counts)
    weights = [
        duals[second - 1] * (owners == first) + duals[first] * (owners == second)
        for first, second in combinations(range(len(counts)), 2)
    ]
    container = type(vectors) if sparse.issparse(vectors) else np.array
    # Each pair's weights sum to zero, so an offset can be left out of the sum.
    return container(np.array(weights)) @ _without_offsets(vectors)


def _without_offsets(vectors: Any) -> Any:
    """The rows less the first, in those columns where that fills no empty cell."""
    if not sparse.issparse(vectors):
        return vectors - vectors[:1]
    rows = vectors.copy()
    rows.sum_duplicates()
    _, firsts, columns, counts = np.unique(rows.indices, True, True, True)
    rows.data -= np.where(counts == rows.shape[0], rows.data[firsts], 0)[columns]
    return rows
