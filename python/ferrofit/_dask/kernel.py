"""Kernel densities from summaries of bounded size. `src/naive_bayes/kde/blocks` has the method.

The first read summarises each class's values of each column. The second finds the exact quartiles,
makes a finer summary where the kernels prove too narrow for the first, and looks for rows that are
nearly copies. If there may be copies, the third counts them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ferrofit import _ferrofit
from ferrofit._base import atomic
from ferrofit._columns import column_labels
from ferrofit._dask import copies
from ferrofit._dask.copies import Neighbours, RowHashes
from ferrofit._dask.reading import FEW_AT_ONCE, Block, Bulky, Census, Job, TrainingBlocks
from ferrofit._dask.rows import Probes
from ferrofit._naive_bayes.kernel import KernelNB
from ferrofit._targets import TrainingSet
from ferrofit._validation import Floats, as_floats
from ferrofit._warn import warn

#: How many bandwidths the values that a summary joins may span. A kink or a step needs fewer.
_WIDEST_RUN = {"gaussian": 1.0, "epanechnikov": 1 / 8, "triangular": 1 / 8, "uniform": 1 / 200}
#: A finer summary has at most so many times the points.
_FINEST = 16

_Results: TypeAlias = dict[Any, Any]
#: Does the jobs in one read of the kernels' columns.
Read: TypeAlias = Callable[[dict[Any, Job]], _Results]


class Summaries(NamedTuple):
    """A summary of each class and feature, as Rust reads them."""

    points: Floats
    #: Shaped (classes, features, 4), and zero for an empty summary.
    facts: Floats

    @staticmethod
    def of(fineness: list[int], data: TrainingSet) -> "Summaries":
        points, facts = _ferrofit.kde_summarise(data, fineness)
        return Summaries(points, facts.reshape(data.n_classes, -1, 4))

    @staticmethod
    def near_quartiles(brackets: Floats, data: TrainingSet) -> "Summaries":
        points, facts = _ferrofit.kde_near_quartiles(data, brackets.copy())
        return Summaries(points, facts.reshape(data.n_classes, -1, 4))

    @staticmethod
    def merged(fineness: list[int], parts: list["Summaries"]) -> "Summaries":
        points, facts = _ferrofit.kde_merge([part.aligned() for part in parts], fineness)
        return Summaries(points, facts.reshape(parts[0].facts.shape))

    def aligned(self) -> "Summaries":
        """An array that came over the network may lie at any address."""
        return Summaries(*(np.require(array, requirements=["C", "A"]) for array in self))


@dataclass(frozen=True)
class Outline(Bulky):
    """What one read shows of the kernels' columns, with nothing known beforehand."""

    census: Census
    summaries: Summaries
    hashes: RowHashes
    #: Only if there were probes by then.
    neighbours: Neighbours | None

    @staticmethod
    def of(data: TrainingSet, census: Census, probes: Floats | None = None) -> "Outline":
        return Outline(
            census,
            Summaries.of([1] * data.X.shape[1], data),
            RowHashes.of(copies.FEW_HASHES, (), data),
            None if probes is None else copies.find_neighbours(probes, data),
        )

    @staticmethod
    def merged(parts: list["Outline"]) -> "Outline":
        census = Census.merged([part.census for part in parts])
        summaries, hashes, classes = [], [], census.classes
        for part in parts:
            facts = part.census.spread(part.summaries.facts, classes)
            summaries.append(part.summaries._replace(facts=facts))
            hashes.append(part.hashes.spread(part.census.places(classes), len(classes)))
        neighbours = [part.neighbours for part in parts if part.neighbours is not None]
        return Outline(
            census,
            Summaries.merged([1] * facts.shape[1], summaries),
            RowHashes.merged(hashes),
            copies.merged_neighbours(neighbours) if neighbours else None,
        )


@atomic
def fit_kernel(estimator: KernelNB, blocks: TrainingBlocks) -> KernelNB:
    check_bandwidth(estimator.bandwidth)
    outline, probes = blocks.read(_first_look, _merged_looks, FEW_AT_ONCE).compute()
    outline.census.describe(estimator)
    read = partial(blocks.do, partial(_rows, outline.census.classes))
    return fit_densities(estimator, column_labels(estimator), outline, as_floats(probes.X), read)


def check_bandwidth(bandwidth: Any) -> None:
    if callable(bandwidth):
        raise ValueError(
            "bandwidth cannot be a function on Dask, where no worker has all of a class's values. "
            "Pass 'silverman', 'scott' or 'sj', or the numbers that the function gives on a sample."
        )


def _first_look(block: Block) -> tuple[Outline, Probes]:
    data, census = block.read()
    return Outline.of(data, census), Probes.of(data.X, data, block.number)


def _merged_looks(parts: list[tuple[Outline, Probes]]) -> tuple[Outline, Probes]:
    return Outline.merged([part[0] for part in parts]), Probes.merged([part[1] for part in parts])


def _rows(classes: NDArray[Any], block: Block) -> TrainingSet:
    return block.read(classes)[0]


def fit_densities(
    model: KernelNB, labels: Sequence[Any], outline: Outline, probes: Floats, read: Read
) -> KernelNB:
    """Fit from the `outline` and two more reads at most, or one if it has the neighbours."""
    totals = outline.census.totals.copy()
    bandwidth = model._prepare(totals, labels)
    is_rule, repeats = isinstance(bandwidth, str), outline.hashes.copies(totals)

    def estimate(found: _Results) -> tuple[dict[str, Any], Floats]:
        """The model's arrays, and each column's widest run over the widest that is allowed."""
        summaries, near = found.get("summaries", outline.summaries), found.get("quartiles")
        arrays, runs = _ferrofit.kde_fit_summaries(
            summaries.aligned(), near and near.aligned(), repeats, bandwidth, model.adjust
        )
        return arrays, runs.reshape(len(totals), -1).max(axis=0) / _WIDEST_RUN[model.kernel]

    jobs = _second_look(outline.summaries, *estimate({}), is_rule)
    if is_rule and repeats is not None:
        found, repeats = _read_with_copies(outline, probes, read, jobs)
    else:
        found = read(jobs)
    arrays, excess = estimate(found)
    model._adopt(arrays, labels)
    if excess.max() > 1:
        warn(
            f"The kernels of column {labels[int(excess.argmax())]!r} are too narrow for a summary "
            "of bounded size, so probabilities may differ from those of a fit in memory by over "
            "1e-3. Raise adjust or bandwidth, and prefer the Gaussian kernel."
        )
    return model


def _read_with_copies(
    outline: Outline, probes: Floats, read: Read, jobs: dict[Any, Job]
) -> tuple[_Results, list[float] | None]:
    """The results of the `jobs`, and how many rows make one observation in each class."""
    totals, features = outline.census.totals, probes.shape[1]
    found: _Results = {"neighbours": outline.neighbours or [], (): outline.hashes}
    if outline.neighbours is None and features > 1:
        search = Job(partial(copies.find_neighbours, probes), copies.merged_neighbours)
        found, jobs = found | read(jobs | {"neighbours": search}), {}
    # Rows are counted without the columns in which their copies vary, and failing that with all.
    varying = tuple(_ferrofit.kde_varying(found["neighbours"], features))
    counts = {
        columns: Job(partial(RowHashes.of, copies.MANY_HASHES, columns), RowHashes.merged)
        for columns in (varying, ())
        if columns or outline.hashes.leave_doubt(totals)
    }
    found |= read(jobs | counts)
    repeats = found[varying].copies(totals)
    return found, repeats if max(repeats) > 1 else found[()].copies(totals)


def _second_look(
    summaries: Summaries, rough: dict[str, Any], excess: Floats, is_rule: bool
) -> dict[Any, Job]:
    jobs = {}
    if excess.max() > 1:
        finer = np.where(excess > 1, 2 * excess, 1).clip(max=_FINEST).astype(int).tolist()
        jobs["summaries"] = Job(partial(Summaries.of, finer), partial(Summaries.merged, finer))
    # A logarithmic scale takes its bandwidth from the standard deviation alone.
    is_plain = rough["log_scales"][1::2] == 0
    if is_rule and np.any(is_plain & (excess > 0)):
        brackets = _ferrofit.kde_brackets(summaries.aligned())
        merge = partial(Summaries.merged, [1] * len(is_plain))
        jobs["quartiles"] = Job(partial(Summaries.near_quartiles, brackets), merge)
    return jobs
