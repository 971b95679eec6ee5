"""Each expression of a formula, evaluated as columns of numbers or as levels."""

import builtins
import copy
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from formulaic.utils.cast import as_columns
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval
from numpy.typing import NDArray
from scipy import sparse

from ferrofit._formula.cells import Cells, Reading, complete_rows, take, unseen_level, whole
from ferrofit._formula.dialect import AS_NUMBER, as_number
from ferrofit._formula.grammar import Expression, outside_the_frame
from ferrofit._input.categories import listed


class _Marked(NamedTuple):
    """The arguments of a formula's `C`."""

    data: Any
    contrasts: Any = None
    levels: Iterable[Any] | None = None


def names_in_scope(context: Mapping[str, Any]) -> dict[str, Any]:
    plain = {name: getattr(builtins, name) for name in ("abs", "bool", "float", "int", "str")}
    plain |= {"list": list, "range": range, "round": round}
    return {**plain, **TRANSFORMS, "pd": pd, "C": _Marked, AS_NUMBER: as_number, **context}


@dataclass
class Factor:
    """Its values are each row's position among the `levels`, or else a table of numbers."""

    expression: Expression
    readings: dict[str, Reading]
    context: dict[str, Any]
    #: What transforms have learnt, such as a spline's knots.
    state: dict[str, Any] = field(default_factory=dict)
    levels: list[Any] | None = None
    contrasts: Any = None
    #: Of the columns of numbers, and the one to leave out if they add up to a constant.
    names: list[str] = field(default_factory=list)
    redundant: int | None = None

    @classmethod
    def of(cls, expression: Expression, readings: dict[str, Reading], context: Any) -> "Factor":
        """It keeps only what it needs, and a copy of any list that the caller may yet edit."""
        own = {name: context[name] for name in expression.others if name in context}
        own |= {k: copy.copy(v) for k, v in own.items() if isinstance(v, list | dict | np.ndarray)}
        return cls(expression, {name: readings[name] for name in expression.uses}, own)

    @property
    def name(self) -> str:
        return self.expression.text

    @property
    def spans_a_constant(self) -> bool:
        return self.levels is not None or self.redundant is not None

    @property
    def baseline(self) -> Any:
        """The level that treatment coding leaves out, or else the first."""
        assert self.levels is not None
        if not isinstance(self.contrasts, TreatmentContrasts):
            return self.levels[0]
        coded = set(self.contrasts.get_coding_column_names(self.levels, True))
        return next(level for level in self.levels if level not in coded)

    def fit(self, every: Cells, fitted: Cells) -> NDArray[Any]:
        """Learn any knots from `every` row, as R and statsmodels do, and the rest from `fitted`."""
        try:
            return self._fit(every, fitted)
        except ValueError as error:
            # Only a failure tells a column from a list of knots or a lookup that is as long.
            rows = len(next(iter(every.values())))
            for name, value in self.context.items():
                if isinstance(value, Sized) and len(value) == rows:
                    raise outside_the_frame(name) from error
            raise

    def _fit(self, every: Cells, fitted: Cells) -> NDArray[Any]:
        scope = names_in_scope(self.context)
        if any(hasattr(scope[own], "__is_stateful_transform__") for own in self.expression.others):
            own = {name: every[name] for name in self.readings}
            self._evaluate(take(own, complete_rows(own)))
        result = self._evaluate(fitted)
        if isinstance(result, _Marked):
            self._learn_levels(result)
        else:
            self._learn_columns(result)
        values = self._checked(self._values(result), fitted)
        # Unlike `bs`, these do not say that they hold a constant.
        if (
            self.expression.others & {"cc", "cr", "cs"}
            and self.names
            and np.allclose(values.sum(axis=1), 1)
        ):
            self.redundant = 0
        self._check_rows_stand_alone(fitted, values)
        return values

    def values(self, cells: Cells) -> NDArray[Any]:
        return self._checked(self.unchecked(cells), cells)

    def unchecked(self, cells: Cells) -> NDArray[Any]:
        return self._values(self._evaluate(cells))

    def columns(self, values: NDArray[Any], is_reduced: bool) -> Any:
        """The values in the model's coding, as a sparse matrix."""
        if self.levels is not None:
            coding = self.contrasts.get_coding_matrix(self.levels, is_reduced, sparse=True)
            return sparse.csr_array(coding, dtype=np.float64)[values]
        is_kept = [not is_reduced or own != self.redundant for own in range(values.shape[1])]
        return sparse.csr_array(values[:, is_kept])

    def column_names(self, is_reduced: bool) -> list[str]:
        if self.levels is None:
            return [n for j, n in enumerate(self.names) if not is_reduced or j != self.redundant]
        form = self.contrasts.get_factor_format(self.levels, is_reduced)
        fields = self.contrasts.get_coding_column_names(self.levels, is_reduced)
        return [form.format(name=self.name, field=own) for own in fields]

    def _evaluate(self, cells: Cells) -> Any:
        """Levels come back marked, and numbers as they are, with formulaic's notes on them."""
        data = {name: reading.series(cells[name]) for name, reading in self.readings.items()}
        scope = LayeredMapping(LayeredMapping(data, name="data"), names_in_scope(self.context))
        try:
            with np.errstate(all="ignore"):
                result: Any = (
                    data[self.name]
                    if (code := self.expression.code) is None
                    else stateful_eval(code, scope, {}, self.state, ModelSpec(formula=[]))
                )
        except Exception as error:
            raise ValueError(f"{self.name} cannot be evaluated: {error}") from error
        notes = getattr(result, "__formulaic_metadata__", None)
        if notes and notes.kind.value == "categorical":
            return _Marked(result.__wrapped__)
        is_flat = getattr(result, "ndim", None) == 1
        return _Marked(result) if is_flat and result.dtype.kind in "bOUT" else result

    def _learn_levels(self, marked: _Marked) -> None:
        present = pd.Categorical(marked.data).remove_unused_categories().categories.tolist()
        seen = set(present)
        order = present if marked.levels is None else [o for o in marked.levels if o in seen]
        self.levels, contrasts = whole(order), marked.contrasts
        if contrasts is None or isinstance(contrasts, type):
            contrasts = (contrasts or TreatmentContrasts)()
        self.contrasts = (
            contrasts if isinstance(contrasts, Contrasts) else CustomContrasts(contrasts)
        )
        if len(self.levels) < 2:
            raise ValueError(
                f"{self.name!r} needs two levels, but the rows without gaps have only "
                f"{listed(self.levels)}. Correct it, or take it out of the formula."
            )
        try:
            self.column_names(True), self.columns(np.arange(len(self.levels)), True)
        except (ValueError, IndexError) as error:
            raise ValueError(
                f"{self.name} cannot be coded: {error} Its levels are {listed(self.levels)}."
            ) from error

    def _learn_columns(self, result: Any) -> None:
        notes, columns = getattr(result, "__formulaic_metadata__", None), as_columns(result)
        if not isinstance(columns, dict):
            self.names = [self.name]
            return
        form = notes.format if notes else "{name}[{field}]"
        self.names = [form.format(name=self.name, field=own) for own in columns]
        if notes and notes.spans_intercept:
            self.redundant = list(columns).index(notes.drop_field)

    def _values(self, result: Any) -> NDArray[Any]:
        if self.levels is not None:
            found = pd.Categorical(result.data if isinstance(result, _Marked) else result)
            # The last is for a gap, whose code is -1.
            places = [*pd.Index(self.levels, tupleize_cols=False).get_indexer(found.categories), -1]
            codes = np.array(places)[found.codes]
            if len(unseen := np.flatnonzero((codes < 0) & (found.codes >= 0))):
                raise unseen_level(self.name, whole(found[unseen[:1]].tolist())[0], self.levels)
            return np.asarray(codes)
        columns = as_columns(result)
        columns = columns.values() if isinstance(columns, dict) else [columns]
        arrays = [np.asarray(getattr(own, "__wrapped__", own)) for own in columns]
        if any(own.ndim != 1 or own.dtype.kind not in "biufMm" for own in arrays):
            raise ValueError(f"{self.name} must give a number or a level for each row.")
        return np.column_stack([_as_numbers(own) for own in arrays])

    def _checked(self, values: NDArray[Any], cells: Cells) -> NDArray[Any]:
        if len(values) != len(cells[next(iter(self.readings))]):
            raise ValueError(f"{self.name} must give a number or a level for each row.")
        is_bad = values < 0 if self.levels is not None else ~np.isfinite(values).all(axis=1)
        if len(rows := np.flatnonzero(is_bad)):
            where = " and ".join(
                f"{name!r} is {reading.series(cells[name][rows[:1]]).tolist()[0]!r}"
                for name, reading in self.readings.items()
            )
            raise ValueError(
                f"{self.name} has no finite value where {where}. Change the expression, or leave "
                "such rows out."
            )
        return values

    def _check_rows_stand_alone(self, cells: Cells, values: NDArray[Any]) -> None:
        """With `x - x.mean()`, a new row's prediction would depend on the rows beside it."""
        if all(uses <= {"alone", "C", "quoted"} for uses in self.expression.uses.values()):
            return
        table, sizes = values.reshape(len(values), -1), np.abs(values).max(axis=0)
        ends = [
            end(own) for end in (np.argmin, np.argmax) for own in (table[:, 0], *cells.values())
        ]
        for row in {0, len(table) - 1, *map(int, ends)}:
            try:
                alone = self.unchecked(take(cells, [row])).ravel()
            except ValueError:
                alone = np.full(1, np.nan)
            if len(alone) != table.shape[1] or not np.all(abs(alone - table[row]) <= 1e-9 * sizes):
                raise ValueError(
                    f"{self.name} depends on the other rows, so it could not be repeated for new "
                    "ones. Use center(), scale() or fixed numbers, or add it as a column."
                )


def _as_numbers(values: NDArray[Any]) -> NDArray[np.float64]:
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "us")
    return np.asarray(
        values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values, float
    )
