"""`WeightedNB`'s recipe for times, with pandas' calendar and least squares in place of its own."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ferrofit._parity.copies import Integers
from ferrofit._parity.levels import Levels
from ferrofit._parity.weighted import ReferenceWeightedNB
from ferrofit._validation import Floats

_BLOCKS, _YEAR = 13, 365.25 * 86_400
_WIDTHS = {"hour": 24, "weekday": 7, "month": 12}


def _seconds(times: "pd.Series[Any]") -> Floats:
    instants = times if times.dt.tz is None else times.dt.tz_convert(None)
    return np.asarray((instants.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def _part(times: "pd.Series[Any]", name: str) -> Floats:
    values = {"hour": times.dt.hour, "weekday": times.dt.day_of_week, "month": times.dt.month - 1}
    return np.asarray(values[name].to_numpy(dtype=float))


def _means(places: Integers, values: Floats, length: int) -> Floats:
    """The mean of the rows of `values` at each place, or zero where there is none."""
    return np.asarray(pd.DataFrame(values).groupby(places).mean().reindex(range(length)).fillna(0))


def _strays(column: Floats) -> Floats:
    """The few distinct times that a void longer than the range of the others parts from them."""
    distinct = np.unique(column[~np.isnan(column)])
    if len(distinct) < 3:
        return distinct[:0]
    few = max(min(len(distinct) // 20, 16), 1)
    void = max(np.ptp(distinct[few:-few]), 20 * _YEAR * (len(distinct) < 20))
    runs = np.r_[0, np.cumsum(np.diff(distinct) > void)]
    return np.asarray(distinct[runs != runs[few]])


def _time_range(levels: Levels, share: float = 0.01) -> Floats:
    """The first and the last time, without this share of the rows at either end."""
    reached = levels.shares[: len(levels.knots)].cumsum()
    ends = reached[-1] * (np.array([share, 1 - share]) - 1e-9)
    return np.asarray(levels.knots[reached.searchsorted(ends)])


class _TimeLevels(Levels):
    """A stray time has a level of its own. Beyond the range of a "passing" time, there is none.

    A "lifelong" time ends as numbers do, and all the usual times of a "flat" one have one level.
    """

    def __init__(self, column: Floats, codes: NDArray[Any], kind: str) -> None:
        self.strays, self.kind = _strays(column), kind
        usual = np.where(np.isin(column, self.strays), np.nan, column)
        self._first, self._last = -np.inf, np.inf
        if kind == "passing":
            first, last = _time_range(Levels(usual, codes))
            last = usual[usual <= last + 0.05 * (last - first)].max()
            usual, self._first, self._last = (
                usual.clip(max=last),
                np.nanmin(usual) - 1.5,
                last + 1.5,
            )
        super().__init__(0 * usual if kind == "flat" else usual, codes)
        self.of_row += np.isnan(usual) * self.strays.searchsorted(column)
        levels = np.arange(len(self.shares) + len(self.strays))
        self.shares = np.bincount(self.of_row, minlength=len(levels)) / len(column)
        self.pools = np.r_[self.pools, levels[len(self.pools) :]]

    def without_strays(self, times: "pd.Series[Any]") -> "pd.Series[Any]":
        return times.mask(np.isin(_seconds(times), self.strays))

    def beyond(self, column: Floats) -> NDArray[np.bool_]:
        is_outside = (column <= self._first) | (column >= self._last)
        return np.asarray(is_outside & ~np.isin(column, self.strays))

    def is_at(self, level: int, column: NDArray[Any]) -> Any:
        place = level - len(self.knots)
        return column == self.strays[place] if place < len(self.strays) else np.isnan(column)

    def read(self, table: Floats, column: NDArray[Any]) -> Any:
        found = super().read(table[[*range(len(self.knots)), -1]], column)
        for level, stray in enumerate(self.strays, len(self.knots)):
            found[column == stray] = table[level]
        return found * ~self.beyond(column)[:, np.newaxis]


def _read_times(columns: dict[int, Floats], codes: NDArray[Any]) -> dict[int, _TimeLevels]:
    times = {j: _TimeLevels(own, codes, "lifelong") for j, own in columns.items()}
    spreads = {j: np.ptp(_time_range(own, 0.25)) for j, own in times.items() if own.knots.size}
    longest = max(4 * _YEAR, 2 * min(filter(None, spreads.values()), default=0))
    passing = [j for j, spread in spreads.items() if spread <= longest]
    return times | {j: _TimeLevels(columns[j], codes, "passing") for j in passing}


class _Cycles:
    """The rows with a time, in a table of blocks of days, weeks or years by a part's values."""

    def __init__(self, times: "pd.Series[Any]", name: str, levels: Levels) -> None:
        self.rows, self._width = np.flatnonzero(times.notna()), _WIDTHS[name]
        local = times.iloc[self.rows].dt.tz_localize(None)
        seconds = np.floor(_seconds(local))
        days = seconds // 86_400
        cycles = {"hour": days, "weekday": (days + 3) // 7, "month": local.dt.year - 1970}[name]
        self.values = _part(local, name).astype(np.intp)
        self._cells = np.asarray(cycles, np.intp) % _BLOCKS * self._width + self.values
        self._shares = np.bincount(self._cells, minlength=_BLOCKS * self._width) / len(days)
        first, last = _time_range(levels)
        self._times = self._table((seconds.clip(first, last) - first) / max(last - first, 1))

    def _table(self, by_row: Floats) -> Floats:
        return _means(self._cells, by_row, len(self._shares)).reshape(_BLOCKS, self._width, -1)

    def analyse(self, by_row: Floats, trend: float) -> tuple[Floats, Floats, Floats]:
        """For each series: the values' effects, the squares they explain, and the residuals."""
        table, shares = self._table(by_row), self._shares.reshape(_BLOCKS, -1, 1)

        def mean(cells: Floats, axis: int) -> Any:
            sums, totals = (own.sum(axis, keepdims=True) for own in (shares * cells, shares))
            return sums / totals.clip(1e-300)

        def product(first: Floats, second: Floats) -> Any:
            return np.sum(shares * first * second, axis=(0, 1))

        times = self._times - mean(self._times, 0)
        table = table - trend * self._times * product(times, table) / (
            product(times, times) + 1e-12
        )
        table -= mean(table, 1)
        before, effects = product(table, table), np.zeros(table.shape[1:])
        for _ in range(20):
            effects += (own := mean(table, 0)[0])
            table -= own + mean(table - own, 1)
        return effects, before - product(table, table), table * np.sqrt(shares)

    def recur(self, truth: Floats) -> bool:
        is_held = self._shares.reshape(_BLOCKS, -1) > 0
        between = is_held.any(axis=0).sum() - 1
        shares = self._shares.reshape(_BLOCKS, -1)
        replicates = 1 / np.sum(shares**2 / shares.sum(axis=0).clip(1e-300))
        spare_cells = is_held.sum() - is_held.any(axis=1).sum() - between
        within = min(spare_cells, between * (replicates - 1)) - 1
        truth = truth[self.rows][:, truth[self.rows].any(axis=0)]

        def is_telling(trend: float) -> bool:
            _, explained, residuals = self.analyse(truth / np.sqrt(truth.mean(axis=0)), trend)
            squares = np.sum(residuals**2) + 1e-12
            if (ratio := explained.sum() / between / (squares / within)) <= 2:
                return False
            lasting = max(np.sum(residuals[:, 1:] * residuals[:, :-1]) / squares, 0) ** 2
            free = (truth.shape[1] - 1) * (1 - lasting) / (1 + lasting)
            (first, second), root = 2 / (9 * free * np.array([between, within])), np.cbrt(ratio)
            return bool((1 - second) * root - 1 + first > 2.5 * np.sqrt(first + second * root**2))

        return bool(min(between, within) >= 1) and is_telling(0) and is_telling(1)


class ReferenceTimedNB(ReferenceWeightedNB):
    """Also takes the columns of times in a frame."""

    def fit(self, X: Any, y: NDArray[Any]) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        is_time = [dtype.kind == "M" for dtype in getattr(X, "dtypes", ())]
        self._times = _read_times(
            {int(j): _seconds(X.iloc[:, j]) for j in np.flatnonzero(is_time)}, codes
        )
        #: The column, the name and the cycles of each calendar part that recurs.
        self._calendar: list[tuple[int, str, _Cycles]] = []
        for j, levels in self._times.items():
            times = levels.without_strays(X.iloc[:, j])
            for name in _WIDTHS if times.notna().any() else ():
                if (cycles := _Cycles(times, name, levels)).recur(np.eye(codes.max() + 1)[codes]):
                    self._calendar.append((j, name, cycles))
        parts = {(j, name): n for n, (j, name, _) in enumerate(self._calendar, X.shape[1])}
        self._sources = [j for j, _ in parts]
        self._barred = [{parts.get((j, own)) for own in ("weekday", "month")} for j in self._times]
        super().fit(X, y)
        passing = [j for j, own in self._times.items() if own.kind == "passing"]
        self._telling = list(filter(self._matters, passing))
        self._forecast = self._flattened(passing, X, codes) if self._telling else None
        return self

    def _matters(self, time: int) -> bool:
        tables = [(self._effects[time], self._levels[time].shares)]
        tables += [(own.table, own.shares) for own in self._pairs if time in own.columns]
        return bool(
            sum(np.sum(shares * own.var(axis=-1) * own.shape[-1]) for own, shares in tables) > 0.01
        )

    def _flattened(self, times: list[int], X: Any, codes: NDArray[Any]) -> Self:
        twin = copy.deepcopy(self)
        for j in times:
            twin._times[j] = twin._levels[j] = _TimeLevels(_seconds(X.iloc[:, j]), codes, "flat")
            twin._observations.levels[j] = twin._levels[j].of_row
        twin._fit_levels(self._readings(X))
        return twin

    def _readings(self, X: Any) -> list[NDArray[Any]]:
        columns = super()._readings(X)
        for j in self._times:
            columns[j] = _seconds(X.iloc[:, j])
        for j, name, _ in self._calendar:
            values = _part(self._times[j].without_strays(X.iloc[:, j]), name)
            columns.append(values.astype(object) if name == "weekday" else values)
        return columns

    def _cut(self, position: int, column: NDArray[Any], codes: NDArray[Any]) -> Levels:
        return self._times.get(position) or super()._cut(position, column, codes)

    def _rebase(self, shares: Floats) -> None:
        levels, effects = self._levels, self._effects
        parts = list(enumerate(self._calendar, len(levels) - len(self._calendar)))
        for part, (j, _, cycles) in parts:
            curve = effects[j][levels[j].of_row[cycles.rows]]
            recurring = cycles.analyse(curve, 1)[0][cycles.values]
            for own, sign in ((j, -1), (part, 1)):
                places = levels[own].of_row[cycles.rows]
                effects[own] += sign * _means(places, recurring, len(effects[own]))
        super()._rebase(shares)
        # What a part says of the rows without a time belongs to their own levels.
        for part, (j, _, _) in parts:
            is_apart = np.arange(len(effects[j])) >= len(levels[j].knots)
            effects[j][is_apart & (levels[j].shares > 0)] += effects[part][-1]
            effects[part][-1] = 0

    def predict_proba(self, X: Any) -> Floats:
        chances = super().predict_proba(X)
        if self._forecast is None:
            return chances
        switches = np.zeros(len(chances), dtype=bool)
        for j in self._telling:
            levels, times = self._times[j], _seconds(X.iloc[:, j])
            switches |= levels.beyond(times)
            for level in range(len(levels.knots), len(levels.shares)):
                if levels.shares[level] == 0 or len(self._telling) == 1:
                    switches |= levels.is_at(level, times)
        later = ReferenceWeightedNB.predict_proba(self._forecast, X)
        return np.where(switches[:, np.newaxis], later, chances)
