"""The Rust extension. Tables are in C order, and all but predictions come out flattened."""

from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "VERSION",
    "bayes_explain",
    "bayes_respond",
    "bernoulli_contrast",
    "categorical_fit",
    "check_matrix",
    "class_moments",
    "class_priors",
    "count_cells",
    "count_respond",
    "gaussian_shortcut",
    "kde_aids",
    "kde_fit",
    "linear_respond",
    "linear_scaling",
    "linear_shortcut",
    "linear_svc_fit",
    "logistic_fit",
    "logistic_fit_remote",
    "logistic_infer",
    "logistic_paths",
    "logistic_sum",
    "merge_moments",
    "number_items",
    "number_objects",
    "poisson_fit",
    "renumber",
    "scaled_gamma",
    "set_thread_limit",
    "sgd_fit",
    "smooth_counts",
    "smooth_moments",
    "stop_workers",
    "svc_fit",
    "svc_respond",
    "thread_limit",
    "vector_level",
    "weighted_explain",
    "weighted_fit",
    "weighted_respond",
]

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.uintp]
_Codes: TypeAlias = NDArray[np.uint32]
_Record: TypeAlias = tuple[Any, ...]
_Matrix: TypeAlias = NDArray[np.floating[Any]] | _Record
_Training: TypeAlias = tuple[_Matrix, _Codes, int, _Floats | None]
_Weights: TypeAlias = tuple[_Floats, _Floats]
_Fitted: TypeAlias = tuple[_Floats, _Floats, int, str]
_Kernel: TypeAlias = tuple[str, float, float, int]

VERSION: Final[str]

def thread_limit() -> int: ...
def set_thread_limit(threads: int) -> None: ...
def stop_workers() -> None: ...
def vector_level() -> str: ...
def check_matrix(x: _Matrix) -> None: ...
def number_items(items: NDArray[np.uint8]) -> tuple[_Codes, _Indices]: ...
def number_objects(objects: NDArray[np.object_]) -> tuple[_Codes, _Indices]: ...
def renumber(numbers: _Codes, table: Sequence[int]) -> None: ...
def class_moments(data: _Training, missing_allowed: bool) -> tuple[_Floats, _Floats]: ...
def merge_moments(first: _Floats, second: _Floats) -> _Floats: ...
def smooth_moments(
    moments: _Floats, var_smoothing: float, min_std: float
) -> tuple[_Floats, _Floats, float, list[int]]: ...
def kde_fit(
    data: _Training, bandwidth: str | _Floats, adjust: float
) -> tuple[_Floats, _Indices, _Floats]: ...
def kde_aids(estimate: _Record) -> tuple[_Floats, _Indices]: ...
def class_priors(given: _Floats | None, totals: _Floats) -> _Floats: ...
def categorical_fit(data: _Training, sizes: Sequence[int], alpha: float) -> _Floats: ...
def poisson_fit(data: _Training, alpha: float) -> _Floats: ...
def bayes_respond(
    parts: Sequence[tuple[_Record, _Matrix]], priors: _Floats, response: str
) -> NDArray[Any]: ...
def bayes_explain(part: tuple[_Record, _Matrix], out: _Floats) -> None: ...
def gaussian_shortcut(state: dict[str, Any], x: object, response: str) -> NDArray[Any] | None: ...
def linear_shortcut(state: dict[str, Any], x: object, response: str) -> NDArray[Any] | None: ...
def count_cells(
    data: _Training, family: _Record, min_categories: Sequence[int]
) -> tuple[_Floats, _Floats, list[int]]: ...
def smooth_counts(
    counts: _Record, family: _Record, alpha: _Floats, priors: Sequence[float] | None
) -> tuple[_Floats, _Floats]: ...
def bernoulli_contrast(log_chances: _Floats, features: int) -> tuple[_Floats, _Floats]: ...
def count_respond(
    logs: _Record,
    family: _Record,
    contrast: tuple[_Floats, _Floats] | None,
    x: _Matrix,
    response: str,
) -> NDArray[Any]: ...
def linear_svc_fit(data: _Training, settings: _Record, verbose: bool) -> _Fitted: ...
def linear_respond(weights: _Weights, x: _Matrix, response: str) -> NDArray[Any]: ...
def logistic_fit(
    data: _Training,
    offsets: _Floats | None,
    settings: _Record,
    start: _Weights | None,
    verbose: bool,
) -> _Fitted: ...
def logistic_paths(
    data: _Training,
    offsets: _Floats | None,
    test_weights: _Floats,
    folds: Sequence[tuple[_Indices, _Indices]],
    settings: Sequence[_Record],
    verbose: bool,
) -> list[list[tuple[_Fitted, float]]]: ...
def logistic_infer(
    data: _Training, offsets: _Floats | None, weights: _Weights, question: _Record
) -> tuple[_Floats, _Floats, list[float], list[float] | None]: ...
def linear_scaling(x: _Matrix, is_centred: bool) -> _Floats: ...
def logistic_fit_remote(
    ask: Callable[[_Record], _Floats],
    survey: tuple[Sequence[float], Sequence[float], int],
    settings: _Record,
    start: _Weights | None,
    verbose: bool,
) -> _Fitted: ...
def logistic_sum(data: _Training, message: _Record) -> _Floats: ...
def sgd_fit(
    data: _Training, schedule: _Record, start: _Weights | None
) -> tuple[_Floats, _Floats, list[float]]: ...
def scaled_gamma(data: _Training) -> float: ...
def svc_fit(
    data: _Training, kernel: _Kernel, settings: _Record, verbose: bool
) -> tuple[tuple[_Indices, _Indices, _Floats, _Floats, _Floats], list[int], bool]: ...
def svc_respond(
    kernel: _Kernel,
    arrays: _Record,
    vectors: _Matrix | None,
    x: _Matrix,
    question: tuple[str, bool, bool],
) -> NDArray[Any]: ...
def weighted_fit(
    data: _Training, categorical: Sequence[int], adjust: float
) -> dict[str, NDArray[Any]]: ...
def weighted_respond(tables: _Record, x: _Matrix, response: str) -> NDArray[Any]: ...
def weighted_explain(tables: _Record, x: _Matrix) -> _Floats: ...
