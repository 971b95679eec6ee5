"""The Rust extension. Tables are in C order, and all but predictions come out flattened."""

from collections.abc import Callable, Sequence
from typing import Any, Final, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "MOST_CELLS",
    "VERSION",
    "Halt",
    "Model",
    "Reader",
    "Sources",
    "are_all_text",
    "categorical_fit",
    "check_class_totals",
    "check_finite",
    "check_matrix",
    "class_moments",
    "class_priors",
    "count_cells",
    "count_model",
    "ensure_room_for_labels",
    "gaussian_model",
    "kde_brackets",
    "kde_copies",
    "kde_fit",
    "kde_fit_summaries",
    "kde_lowest_hashes",
    "kde_merge",
    "kde_model",
    "kde_near_quartiles",
    "kde_neighbours",
    "kde_summarise",
    "kde_varying",
    "linear_model",
    "linear_svc_fit",
    "logistic_fit",
    "logistic_fit_side_by_side",
    "logistic_infer",
    "logistic_paths",
    "merge_moments",
    "mixed_model",
    "number_items",
    "number_objects",
    "poisson_fit",
    "remote_fit",
    "remote_sum",
    "renumber",
    "sample_columns",
    "sample_fit",
    "scaled_gamma",
    "score_leads",
    "set_thread_limit",
    "sgd_fit",
    "shortcuts",
    "smooth_counts",
    "smooth_moments",
    "stop_workers",
    "svc_fit",
    "svc_model",
    "svc_search",
    "switch_off_shortcuts",
    "thread_limit",
    "typical_squared_distance",
    "vector_level",
    "weighted_fit",
    "weighted_model",
]

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.uintp]
_Codes: TypeAlias = NDArray[np.uint32]
#: A named tuple, which Rust reads by its fields' names.
_Record: TypeAlias = tuple[Any, ...]
_Matrix: TypeAlias = NDArray[np.floating[Any]] | _Record
_Named: TypeAlias = dict[str, Any]

MOST_CELLS: Final[int]
VERSION: Final[str]

@final
class Model:
    def respond(self, x: _Matrix, response: str) -> NDArray[Any]: ...
    def explain(self, x: _Matrix) -> _Floats: ...

@final
class Halt:
    def __new__(cls) -> Self: ...
    def obey(self) -> None: ...
    def call(self) -> None: ...

@final
class Reader:
    def __new__(
        cls, columns: int, names: list[Any] | None, table: _Record | None = None
    ) -> Self: ...
    def read(self, rows: object, names: list[Any] | None = None) -> NDArray[Any] | None: ...

@final
class Sources:
    def __new__(
        cls, state: dict[str, Any], names: Sequence[str], containers: Sequence[Any]
    ) -> Self: ...
    def are_in(self, state: dict[str, Any]) -> bool: ...

def shortcuts() -> list[tuple[str, str]]: ...
def switch_off_shortcuts(names: Sequence[str]) -> None: ...
def thread_limit() -> int: ...
def set_thread_limit(threads: int) -> None: ...
def stop_workers() -> None: ...
def vector_level() -> str: ...
def check_matrix(x: _Matrix) -> None: ...
def number_items(items: NDArray[np.uint8]) -> tuple[_Codes, _Indices]: ...
def are_all_text(objects: NDArray[np.object_]) -> bool: ...
def number_objects(objects: NDArray[np.object_]) -> tuple[_Codes, _Indices]: ...
def renumber(numbers: _Codes, table: Sequence[int]) -> None: ...
def class_moments(data: _Record) -> _Named: ...
def merge_moments(first: _Floats, second: _Floats) -> _Floats: ...
def smooth_moments(moments: _Floats, var_smoothing: float, min_std: float) -> _Named: ...
def kde_fit(data: _Record, bandwidth: str | _Floats, adjust: float) -> _Named: ...
def kde_summarise(data: _Record, fineness: Sequence[int]) -> tuple[_Floats, _Floats]: ...
def kde_merge(parts: Sequence[_Record], fineness: Sequence[int]) -> tuple[_Floats, _Floats]: ...
def kde_brackets(summaries: _Record) -> _Floats: ...
def kde_near_quartiles(data: _Record, brackets: _Floats) -> tuple[_Floats, _Floats]: ...
def kde_neighbours(data: _Record, probes: _Floats) -> list[list[list[int]]]: ...
def kde_varying(neighbours: list[list[list[int]]], features: int) -> list[int]: ...
def kde_lowest_hashes(data: _Record, most: int) -> list[NDArray[np.uint64]] | None: ...
def kde_copies(
    totals: Sequence[float], different: Sequence[float], shared: Sequence[float]
) -> list[float] | None: ...
def kde_fit_summaries(
    summaries: _Record,
    near_quartiles: _Record | None,
    copies: Sequence[float] | None,
    bandwidth: str | _Floats,
    adjust: float,
) -> tuple[_Named, _Floats]: ...
def class_priors(given: _Floats | None, totals: _Floats) -> _Floats: ...
def categorical_fit(data: _Record, sizes: Sequence[int], alpha: float) -> _Floats: ...
def poisson_fit(data: _Record, alpha: float) -> _Floats: ...
def count_cells(data: _Record, family: _Record, min_categories: Sequence[int]) -> _Named: ...
def smooth_counts(
    counts: _Record,
    family: _Record,
    alpha: _Floats,
    priors: Sequence[float] | None,
    vocabulary: tuple[int, Sequence[float]] | None,
) -> _Named: ...
def ensure_room_for_labels(labels: int, numbers_each: int) -> None: ...
def score_leads(models: Sequence[Model], x: _Matrix) -> _Floats | None: ...
def linear_svc_fit(data: _Record, settings: _Record, verbose: bool) -> _Named: ...
def logistic_fit(
    data: _Record,
    offsets: _Floats | None,
    settings: _Record,
    start: _Record | None,
    verbose: bool,
) -> _Named: ...
def logistic_fit_side_by_side(
    first: _Record, others: Sequence[_Record], settings: _Record
) -> list[_Named]: ...
def logistic_paths(
    data: _Record,
    offsets: _Floats | None,
    test_weights: _Floats,
    folds: Sequence[_Record],
    settings: Sequence[_Record],
    verbose: bool,
) -> list[list[_Named]]: ...
def logistic_infer(
    data: _Record, offsets: _Floats | None, weights: _Record, question: _Record
) -> _Named: ...
def check_class_totals(totals: Sequence[float]) -> None: ...
def check_finite(x: _Matrix) -> None: ...
def sample_columns(x: _Matrix, settings: _Record) -> _Named: ...
def sample_fit(data: _Record, loss: str, settings: _Record) -> _Named: ...
def remote_fit(
    ask: Callable[[_Named], _Floats],
    survey: _Named,
    loss: str,
    settings: _Record,
    start: _Record | None,
    verbose: bool,
) -> _Named: ...
def remote_sum(
    data: _Record, loss: str, scaling: tuple[_Floats, _Floats] | None, message: _Named
) -> _Floats: ...
def sgd_fit(data: _Record, schedule: _Record, start: _Record | None) -> _Named: ...
def scaled_gamma(data: _Record) -> float: ...
def svc_fit(data: _Record, kernel: _Record, settings: _Record, verbose: bool) -> _Named: ...
def svc_search(
    data: _Record,
    kernel: _Record,
    settings: _Record,
    grid: _Record,
    report: Callable[[int, int, int, _Codes, _Floats, float], None],
    verbose: bool,
) -> None: ...
def typical_squared_distance(data: _Record) -> float: ...
def weighted_fit(
    data: _Record, settings: _Record
) -> tuple[list[dict[str, Any]], list[tuple[int, int]]]: ...
def gaussian_model(means: _Floats, variances: _Floats, priors: _Floats) -> Model: ...
def kde_model(arrays: _Record, priors: _Floats) -> Model: ...
def mixed_model(
    distributions: Sequence[str],
    members: Sequence[Model],
    log_chances: _Floats,
    sizes: Sequence[int],
    rates: _Floats,
    priors: _Floats,
) -> Model: ...
def weighted_model(
    tables: _Record, forecast: tuple[Sequence[tuple[int, int]], _Record] | None
) -> Model: ...
def count_model(logs: _Record, family: _Record) -> Model: ...
def linear_model(coefficients: _Floats, intercepts: _Floats) -> Model: ...
def svc_model(
    arrays: _Record, vectors: _Matrix | None, columns: int, per_class: bool, break_ties: bool
) -> Model: ...
