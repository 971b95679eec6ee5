"""Estimators as JSON and arrays. Decoding builds nothing but the types that are listed here.

Each value is JSON's own null, boolean, number, string or list, or an object with one of these keys:

| key | content |
|---|---|
| `array` | the name of an array in the archive, which holds `0.npy`, `1.npy` and so on |
| `scalar` | a NumPy scalar, as an array of no dimensions |
| `float` | "inf", "-inf" or "nan" |
| `tuple`, `objects` | a list, for a tuple or an array of objects |
| `dict` | a list of pairs of key and value |
| `csr_array`, `csr_matrix` | data, indices, index pointer and shape |
| `random_state` | the state of a `numpy.random.RandomState` |
| `splitter` | the name and arguments of one of `_SPLITTERS` |
| `estimator`, `part` | a nested model; an object of scikit-learn's, as `parts.py` takes it apart |

A model's "state" is what its `_layout` lists: the public fitted attributes, and those below. What
can be rebuilt, such as `KernelNB`'s tables, is not stored, and so can change without a new format.

- `GaussianNB`: `_moments` is the weight, mean and unsmoothed variance, by class and feature.
- `KernelNB`: `_values` is the sorted samples, end to end. `_places` has each one's start, length,
  and 1 if as many weights follow it. `_log_scales` is each feature's centre and width on its
  logarithmic scale, or zeros. `_bounds`, `_kernel`, `_min_density` and `_rtol` are as fitted.
- `MixedNB`: `_gaussian`, `_kde`, `_log_chances` and `_rates` model each kind of column.
- `MixedNB` and `WeightedNB`: `_spellings` has, by position, the kind, pattern and unit of each
  column that is not plain numbers or categories.
- `WeightedNB`: `_starts` is where each column's levels start. `_knots`, `_shares` and `_evidence`
  are each level's value (NaN for gaps), share of the weight, and evidence for each class. `_places`
  is where it lies among its column's bins (NaN for nowhere). `_pairs` has each pair's columns, and
  `_pair_shares` and `_pair_evidence` its cells, with the second column's bin changing fastest.
- `WeightedNB` also has such a table for each calendar part. `_read_from`, `_parts`, `_spans`,
  `_zones` and `_silences` are as in `_naive_bayes/readings.py`, and `_special` has each column's
  codes. `_tallies`, `_groups` and `_overlaps` are as in src/naive_bayes/weighted/tallies/. Any
  `_forecast` is its switches, and a dict of the attributes in `_naive_bayes/fits.py`.
- Both logistic regressions: `_has_offset` is whether the fit had one.
- The kernel SVMs: `_kernel`, `_gamma`, `_coef0`, `_degree` and `_calibration` are as fitted.
  `_planes` has each pair's plane, if a linear kernel's dual coefficients cannot carry it.
  `_training_rows` is null, but a pickle holds a callable kernel's rows there.

Format 2 added `solver_`, `_has_offset`, `alpha_` and `alphas_`. The estimators' `_migrate` methods
supply those, and all that format 3 added.
"""

import datetime
import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import model_selection

import ferrofit
from ferrofit._base import FORMAT, Layout, Predictor, Table
from ferrofit._input.keyed import BY_CLASS, BY_COLUMN, without_pandas
from ferrofit._one_vs_rest.classifier import OneVsRestClassifier
from ferrofit._persistence.parts import put_together, take_apart
from ferrofit._validation import Compressed, as_floats, compress

_SPLITTERS = {
    kind.__name__: kind
    for kind in (
        model_selection.KFold,
        model_selection.StratifiedKFold,
        model_selection.GroupKFold,
        model_selection.StratifiedGroupKFold,
        model_selection.ShuffleSplit,
        model_selection.StratifiedShuffleSplit,
        model_selection.TimeSeriesSplit,
    )
}
_SPARSE = {"csr_array": sparse.csr_array, "csr_matrix": sparse.csr_matrix}


def _public_estimator(name: str) -> type[Predictor] | None:
    kind = getattr(ferrofit, name) if name in ferrofit.__all__ else None
    return kind if isinstance(kind, type) and issubclass(kind, Predictor) else None


def _full_layout(model: Predictor) -> Layout:
    return model._shared_layout() | model._layout()


def _fits(value: Any, form: Any) -> bool:
    if isinstance(form, list):
        return isinstance(value, list) and len(value) == len(form) and all(map(_fits, value, form))
    if not isinstance(form, Table):
        return isinstance(value, form)
    is_table = isinstance(value, np.ndarray) or sparse.issparse(value)
    if not (is_table and value.dtype.kind in form.kinds and value.ndim == len(form.shape)):
        return False
    return all(n in (None, m) for n, m in zip(form.shape, value.shape, strict=True))


def _check_layout(model: Predictor) -> None:
    for name, form in _full_layout(model).items():
        if not _fits(getattr(model, name), form):
            raise ValueError(f"{name} does not have the type and shape that the model needs")


def _try_out(model: Predictor) -> None:
    """Predict one row, so that Rust checks how the arrays fit together."""
    if isinstance(model, OneVsRestClassifier):
        model._check_parts()
        return
    if model.n_features_in_ > 1 << 24:
        return
    # These are cells as Rust reads them, so a zero is the first of any categories.
    model._derived().model.respond(np.zeros((1, model.n_features_in_)), "scores")


class Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}

    def estimator(self, model: Predictor, *, is_parameter: bool = False) -> dict[str, Any]:
        name = type(model).__name__
        if _public_estimator(name) is not type(model):
            raise TypeError(
                f"save takes one of ferrofit's own estimators, not {name}. Store a pipeline or a "
                "subclass with pickle or skops."
            )
        model._check_parameters()
        params = self._entries(model.get_params(deep=False))
        if is_parameter and not model.__sklearn_is_fitted__():
            return {"class": name, "params": params, "state": {}}
        model._check_fitted()
        _check_layout(model)
        state = self._entries({name: getattr(model, name) for name in _full_layout(model)})
        return {"class": name, "params": params, "state": state}

    def _entries(self, values: Mapping[str, Any]) -> dict[str, Any]:
        encoded = {}
        for name, value in values.items():
            try:
                has_labels = name in (*BY_CLASS, *BY_COLUMN)
                encoded[name] = self._value(without_pandas(value) if has_labels else value)
            except TypeError as error:
                is_replaceable = not name.endswith("_") and name != "kernel"
                cure = f"replace it first, with set_params({name}=...), or " * is_replaceable
                raise ValueError(
                    f"{name} holds {error}, and a model file holds only plain data. To store "
                    f"this model, {cure}use pickle."
                ) from None
        return encoded

    def _value(self, value: Any) -> Any:
        kind = type(value).__name__
        match value:
            case np.generic():
                return {"scalar": self._value(np.asarray(value))}
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case datetime.date() | datetime.time() | datetime.timedelta():
                # Only special_values holds these, and it reads their text in the same way.
                return str(value)
            case list() | range():
                return [self._value(item) for item in value]
            case set() | frozenset():
                return self._value(sorted(value, key=str))
            case tuple():
                return {"tuple": self._value(list(value))}
            case Mapping():
                return {"dict": [self._value(list(pair)) for pair in value.items()]}
            case np.ndarray() if value.dtype.kind in "OT" and value.ndim == 1:
                return {"objects": self._value(value.tolist())}
            case np.ndarray() if value.dtype.kind in "biufSUMm":
                self.arrays[name := str(len(self.arrays))] = value
                return {"array": name}
            case np.random.RandomState():
                return {"random_state": self._value(value.get_state())}
            case Predictor():
                return {"estimator": self.estimator(value, is_parameter=True)}
        if (part := take_apart(value)) is not None:
            return {"part": self._value(part)}
        if sparse.issparse(value):
            rows = compress(value).to_csr()
            parts = [rows.data, rows.indices, rows.indptr, rows.shape]
            return {"csr_matrix" if sparse.isspmatrix(value) else "csr_array": self._value(parts)}
        if _SPLITTERS.get(kind) is type(value):
            settings = {
                name: getattr(value, name) for name in inspect.signature(type(value)).parameters
            }
            return {"splitter": self._value([kind, settings])}
        if hasattr(value, "__array__") and not isinstance(value, np.ndarray):
            return self._value(np.asarray(value))
        raise TypeError("a callable" if callable(value) else f"a value of type {kind}")


class Decoder:
    def __init__(self, arrays: dict[str, NDArray[Any]], version: int) -> None:
        self._arrays, self._version = arrays, version

    def estimator(self, encoded: dict[str, Any], *, is_parameter: bool = False) -> Predictor:
        if (kind := _public_estimator(encoded["class"])) is None:
            raise ValueError(f"this release has no {encoded['class']!r}; upgrade ferrofit")
        params, state = (
            {name: self._value(value) for name, value in encoded[part].items()}
            for part in ("params", "state")
        )
        model = kind(**params)
        model._check_parameters()
        if is_parameter and not state:
            return model
        if shadowing := [name for name in state if hasattr(model, name)]:
            raise ValueError(f"{shadowing} are not fitted attributes")
        model.__dict__.update(state)
        if unknown := state.keys() - _full_layout(model).keys():
            raise ValueError(f"{sorted(unknown)} are not fitted attributes")
        if self._version < FORMAT:
            model._migrate(self._version)
        _check_layout(model)
        model.__setstate__({})
        _try_out(model)
        return model

    def _value(self, encoded: Any) -> Any:
        if isinstance(encoded, list):
            return [self._value(item) for item in encoded]
        if not isinstance(encoded, dict):
            return encoded
        [(tag, content)] = encoded.items()
        if tag == "estimator":
            return self.estimator(content, is_parameter=True)
        content = self._value(content)
        match tag:
            case "array":
                return self._arrays.pop(content)
            case "scalar":
                return content[()]
            case "float":
                return float(content)
            case "tuple":
                return tuple(content)
            case "dict":
                return dict(content)
            case "objects":
                return np.fromiter(content, dtype=object, count=len(content))
            case "random_state":
                return _random_state(content)
            case "part":
                return put_together(*content)
            case "splitter":
                return _SPLITTERS[content[0]](**content[1])
            case "csr_array" | "csr_matrix":
                data, indices, indptr, shape = content
                return Compressed(as_floats(data), indices, indptr, shape, "csr").to_csr(
                    _SPARSE[tag]
                )
        raise ValueError(f"{tag!r} is not a known kind of value")


def _random_state(state: Any) -> np.random.RandomState:
    # NumPy reads its table at this position without checking it.
    if not (isinstance(state, tuple) and 0 <= state[2] <= 624):
        raise ValueError("random_state is not the state of a Mersenne Twister")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator
