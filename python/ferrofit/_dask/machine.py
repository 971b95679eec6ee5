"""One linear problem, and the sums over a block that its optimiser asks for."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ferrofit import _ferrofit
from ferrofit._dask.reading import Block
from ferrofit._dask.support import Support
from ferrofit._logistic.regression import FitSettings
from ferrofit._targets import TrainingSet
from ferrofit._validation import Compressed, Floats, Matrix, as_floats, compress


@dataclass(frozen=True)
class Machine:
    """A logistic regression, or one class of a `LinearSVC` against the rest."""

    loss: Literal["log", "squared_hinge"]
    classes: NDArray[Any]
    class_weights: Floats
    support: Support
    #: The class that faces all the others, if any does.
    singled_out: int | None = None

    def posed(self, data: TrainingSet) -> TrainingSet:
        """The rows with this problem's columns, weights and classes."""
        return self._labelled(data._replace(X=self.support.cells(data.X)))

    def _labelled(self, data: TrainingSet) -> TrainingSet:
        if np.any(self.class_weights != 1):
            data = data.reweighted(self.class_weights)
        if self.singled_out is None:
            return data
        return data._replace(codes=(data.codes == self.singled_out).astype(np.uint32), n_classes=2)

    def totals(self, class_totals: Floats) -> Floats:
        """The weight of each class of this problem."""
        count = len(self.classes)
        one_row_each = np.empty((count, 0)), np.arange(count, dtype=np.uint32), count, class_totals
        return self._labelled(TrainingSet(*one_row_each)).class_totals()


@dataclass(frozen=True)
class Scaling:
    """How workers centre and scale their rows. Sparse rows are not scaled, and seldom centred."""

    centres: Any
    scales: Floats | None

    @staticmethod
    def of(columns: dict[str, Any]) -> "Scaling":
        if columns["is_sparse"]:
            return Scaling(sparse.csr_array(columns["centres"][None]), None)
        return Scaling(columns["centres"], columns["scales"])


def block_sum(machine: Machine, scaling: Scaling, message: dict[str, Any], block: Block) -> Floats:
    data = machine.posed(block.read(machine.classes)[0])
    message = aligned(message)
    if scaling.scales is None:
        data = data._replace(X=_centred(data.X, scaling.centres))
        return _ferrofit.remote_sum(data, machine.loss, None, message)
    vectors = as_floats(scaling.centres), as_floats(scaling.scales)
    return _ferrofit.remote_sum(data, machine.loss, vectors, message)


def added(parts: list[Floats]) -> Floats:
    return as_floats(sum(parts[1:], parts[0]))


def aligned(record: dict[str, Any]) -> dict[str, Any]:
    """An array that came over the network may lie at any address."""
    return {
        name: np.require(value, requirements=["C", "A"]) if isinstance(value, np.ndarray) else value
        for name, value in record.items()
    }


def aligned_settings(settings: FitSettings) -> FitSettings:
    return FitSettings(**aligned(settings._asdict()))


def _centred(cells: Matrix, centres: Any) -> Compressed:
    if isinstance(cells, Compressed) and not centres.nnz:
        return cells
    rows = cells.to_csr() if isinstance(cells, Compressed) else sparse.csr_array(cells)
    return compress(rows - sparse.csr_array(np.ones((rows.shape[0], 1))) @ centres)
