"""Lays out the rows to be forecast: their times, their groups, and the predictors that a table gives them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from residql import limits
from residql.engine.arrays import Integers, Mask
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.formula.resolve import needs_of
from residql.formula.selection import select
from residql.model.loaded import is_loaded
from residql.model.model import Model
from residql.predict.forecast.feedback import feedback_of, least_lags
from residql.predict.forecast.history import Ends, Times, ends_of, rows_around, times_after, unchanging
from residql.predict.forecast.layout import SeriesLayout
from residql.predict.new_table import missing_column, ready
from residql.predict.settings import as_kind
from residql.syntax.expressions import Name
from residql.syntax.printer import quoted_name
from residql.tables.block import Block, Needs
from residql.tables.clock import Clock
from residql.tables.table import RowFilter, Table
from residql.tables.values import Column, Values, column_of, values_of
from residql.words import counted, listing

_SAME_TIME = 0.07  # of a step, since a time such as 1961.08 may have been rounded


class Future:
    """`reads` is all that a prediction reads. A loaded model takes its history from `given` too."""

    def __init__(self, model: Model, reads: Needs, steps: int, given: Table | None) -> None:
        self._model, self._steps = model, steps
        self.notes: list[str] = []
        self._table, self._given = (_history_in(model, given), None) if is_loaded(model) else (model.table, given)
        self.clock = clock = self._table.timeline.clock
        response, terms = model.response.expr, model.recipe
        exprs = [*(variable.expr for variable in terms.variables), *terms.offsets, *terms.groups]
        own = {response.name} if isinstance(response, Name) else set()
        stops = {*clock.columns, *(name for name in model.table.derived.keys() - own if given and given.match(name))}
        feedback = feedback_of(model, exprs, stops)
        if feedback and feedback.path:
            exprs.append(response)
        elif feedback:
            stops |= own
        lags = least_lags(model, exprs, stops)
        self.inputs = [name for name in lags if name not in clock.columns and name != (feedback and feedback.column)]
        self.current = [name for name in self.inputs if not lags[name]]  # those that are read at their own time
        others = least_lags(model, [response, *map(Name, sorted(reads.columns))], stops)
        names = list(dict.fromkeys([*clock.columns, *lags, *others]))
        self._depth = depth = model.table.stored(reads | needs_of(response)).lookback + 1
        ends = self._ends()
        places, frame = rows_around(self._table, ends, names, depth, steps)
        self._count = len(ends.keys)
        self._places = np.arange(self._count * (depth + steps)).reshape(self._count, -1)
        self._cells = _placed(frame, places, self._places.size)
        if self.inputs and (later := int((places % (depth + steps) >= depth).sum())):
            self.notes.append(f"{self._table.name} already has {later:,} of these rows, whose predictors are used.")
        self._carry(clock.groups)
        self._times = times_after(self._table, clock.time, ends, steps) if clock.time else None
        chosen = self._overlay(self._given, names) if self._given else np.ones(self._count, dtype=bool)
        self._places = self._places[chosen]
        fixed = self._fill({name: lags[name] for name in self.inputs})
        self.assumed = [name for name in self.inputs if lags[name] < steps and name not in fixed]
        columns = {name: _values(self._cells[name][self._places.ravel()], self._table.columns[name]) for name in names}
        if self._times and clock.time:
            columns[clock.time] = self._timed(columns[clock.time], self._times, chosen)
        self.layout = SeriesLayout(model, columns, len(self._places), depth, steps, feedback)
        self._refuse_lacking({name: lags[name] for name in self.inputs})

    def _ends(self) -> Ends:
        """A series ends at the last value of its response that the fit's `where` keeps."""
        model, table = self._model, self._table
        known = [RowFilter(partial(_has_response, model), needs_of(model.response.expr))]
        if model.spec.where and not is_loaded(model):
            known += select(table, model.functions, model.spec.where).filters
        ends = ends_of(table, known)
        if not len(ends.keys):
            raise ResidqlError(f"no row of {table.name} has both a time and a value of {model.response.name}", _HISTORY)
        hint = "forecast fewer steps, or fit fewer series"
        limits.enforce(len(ends.keys) * self._steps, limits.FORECAST_ROWS, "this forecast would have {} rows", hint)
        cells = len(ends.keys) * (self._depth + self._steps)
        limits.enforce(cells, 10 * limits.FORECAST_ROWS, "with the history for its lags, it would need {} rows", hint)
        return ends

    def _carry(self, names: Sequence[str]) -> None:
        """Each series' last value stands wherever it has none."""
        last = np.repeat(self._places[:, self._depth - 1], self._places.shape[1])
        sources = np.arange(self._count * self._places.shape[1])
        sources[self._places.ravel()] = last
        self._cells |= {name: _either(self._cells[name], self._cells[name][sources]) for name in names}

    def _overlay(self, given: Table, names: Sequence[str]) -> Mask:
        """Takes what the table gives for the rows to come. Returns the series that it covers."""
        clock, table = self.clock, self._table
        found = {name: given.find(Name(name)) for name in names if given.match(name)}
        if not found:
            message = f"{given.name} has none of the columns that this forecast reads: {listing(names)}"
            raise ResidqlError(message, "leave out `on`" if not self.inputs else "name its columns as the model does")
        for column in found.values():
            if column.defect:
                raise ResidqlError(*column.defect)
        limits.enforce(given.height, 10 * limits.FORECAST_ROWS, "the table of future values has {} rows")

        def job(block: Block) -> list[pl.DataFrame]:
            own = {name: as_kind(block.column(found[name].name), table.columns[name], None) for name in found}
            return [pl.DataFrame([values.series(name) for name, values in own.items()])]

        parts = given.fold(job, add, Needs(frozenset(own.name for own in found.values())))
        frame = pl.concat(parts, how="vertical_relaxed")
        rows, series = self._series_of(frame, [name for name in clock.groups if name in found])
        if not len(rows):
            what = f"no row for any {listing(clock.groups)} of {table.name}" if frame.height else "no rows"
            raise ResidqlError(f"{given.name} has {what}", "give it a row for each time to be forecast")
        chosen = np.bincount(series, minlength=self._count) > 0
        if not chosen.all():
            self.notes.append(f"{given.name} has rows for {chosen.sum():,} of the {self._count:,} series.")
        if self._times and clock.time in found:
            step = self._steps_by_time(_values(frame[clock.time], table.columns[clock.time]).data[rows], series)
        else:
            step = pl.DataFrame({"s": series}).select(pl.int_range(pl.len()).over("s")).to_series().to_numpy()
        wanted = (step >= 0) & (step < self._steps)
        places = self._places[series[wanted], self._depth + step[wanted]]
        if len(np.unique(places)) < len(places):
            hint = f"give it one row for each {listing(clock.columns)}"
            raise ResidqlError(f"{given.name} has more than one row for the same time in a series", hint)
        given_cells = _placed(frame[rows[wanted]], places, self._places.size)
        self._cells |= {
            name: _either(own, self._cells[name]) for name, own in given_cells.items() if name not in clock.columns
        }
        return chosen

    def _series_of(self, frame: pl.DataFrame, groups: Sequence[str]) -> tuple[Integers, Integers]:
        """Pairs of a row and a series. A row that names no group stands for every series."""
        last = self._places[:, self._depth - 1]
        keys = [f"g{at}" for at in range(len(groups))]
        ours = pl.DataFrame({"series": np.arange(self._count)})
        theirs = pl.DataFrame({"row": np.arange(frame.height)})
        ours = ours.with_columns(self._cells[name][last].alias(key) for name, key in zip(groups, keys, strict=True))
        theirs = theirs.with_columns(frame[name].alias(key) for name, key in zip(groups, keys, strict=True))
        if not groups:
            hint = f"give it a column {listing(self.clock.groups)}, or only the rows to come"
            limits.enforce(
                frame.height * self._count, 10 * limits.FORECAST_ROWS, "its rows make {} for all series", hint
            )
        pairs = (theirs.join(ours, on=keys) if keys else theirs.join(ours, how="cross")).sort("series", "row")
        return pairs["row"].to_numpy(), pairs["series"].to_numpy()

    def _steps_by_time(self, times: np.ndarray, series: Integers) -> Integers:
        """Each row's step, or -1. A clock that has not kept to one step goes on by these rows' own times."""
        assert self._times is not None
        grid, beyond, cadence = self._times
        known = grid[~beyond].max()
        later = np.unique(times[times > known])
        if not cadence.even and len(later) >= (needed := int(beyond.sum(axis=1).max())) > 0:
            grid = np.where(beyond, later[:needed][np.maximum(np.cumsum(beyond, axis=1) - 1, 0)], grid)
            self._times = Times(grid, beyond, cadence._replace(even=True))
        every = np.unique(grid)
        nearest = np.searchsorted((every[1:] + every[:-1]) / 2, np.nan_to_num(times))
        step = nearest - np.searchsorted(every, grid[:, 0])[series] - 1
        return np.where(np.abs(times - every[nearest]) <= _SAME_TIME * np.diff(every).min(), step, -1)

    def _fill(self, lags: dict[str, int]) -> list[str]:
        """What never changes within a series, such as a firm's sector, stays as it is."""
        lacking = [name for name, lag in lags.items() if self._cells[name][self._wanted(lag).ravel()].has_nulls()]
        if fixed := unchanging(self._table, lacking) if self.clock.groups and lacking else []:
            self._carry(fixed)
            self.notes.append(f"Each series keeps its {listing(fixed)}, which never changed within one.")
        return fixed

    def _wanted(self, lag: int) -> Integers:
        return self._places[:, self._depth : self._depth + max(self._steps - lag, 0)]

    def _timed(self, values: Values, times: Times, chosen: Mask) -> Values:
        data = values.data.reshape(len(self._places), -1).copy()
        data[:, self._depth :] = times.grid[chosen, 1:]
        if not times.cadence.even and times.beyond[chosen].any():
            step = times.cadence.step
            self.notes.append(f"{self.clock.time} has not kept to one step, so it goes on by its usual one: {step}.")
        if np.ptp(times.grid[chosen, 0]) > 0:
            self.notes.append("The series end at different times, and each is forecast from its own end.")
        return values._replace(data=data.ravel())

    def _refuse_lacking(self, lags: dict[str, int]) -> None:
        """A value that only some series lack leaves their rows empty, with a note on each."""
        layout, clock = self.layout, self.clock
        for name, lag in lags.items():
            absent = layout.columns[name].absent.reshape(layout.series, -1)[:, self._depth :][
                :, : max(self._steps - lag, 0)
            ]
            if not absent.size or not (everywhere := absent.all(axis=0)).any():
                continue
            step = int(np.argmax(everywhere))
            when = f"step {step + 1}"
            if clock.time:
                when = f"{clock.time} {layout.columns[clock.time].spelled_at(self._depth + step)}"
            source = f"{self._given.name} gives none" if self._given else "no table gives one"
            ways = [f"give a row for each time to come, as in `forecast {self._steps} on future`"]
            ways += [f"`forecast {step + lag}` goes as far as is known"] if step + lag else []
            if not clock.time and self._table.columns[name].kind in ("number", "date"):
                ways.append(f"if {name} is the time, type `{Clock(name, clock.groups).statement}` first")
            message = f"forecasting {counted(self._steps, 'step')} needs `{name}` at {when}, and {source}"
            raise ResidqlError(message, "; ".join(ways))


_HISTORY = "give it the latest rows, and then any rows to come with the response left empty"


def _has_response(model: Model, block: Block) -> Mask:
    return ~model.evaluator(model.response.expr, block).absent


def _history_in(model: Model, given: Table | None) -> Table:
    """The table with the model's columns, on the model's clock unless it has its own."""
    if given is None:
        hint = f"name a table, as in `forecast 3 on {quoted_name(model.table.name)}`: {_HISTORY}"
        raise ResidqlError("a loaded model holds no rows to forecast from", hint)
    table, clock = ready(model, given, response=True), model.table.implied.clock
    lacking = {name: own for name, own in model.table.columns.items() if name not in table.columns}
    added = {name: model.table.derived.get(name) or missing_column(own) for name, own in lacking.items()}
    stored = {name: own for name, own in added.items() if name not in model.table.derived}
    table = replace(table, derived={**stored, **table.derived, **added})
    if given.clock or not clock.columns:
        return table
    if absent := sorted(model.table.stored(Needs(frozenset(clock.columns) & added.keys())).columns & stored.keys()):
        raise ResidqlError(f"{given.name} has no column `{absent[0]}`, which the model's clock needs", _HISTORY)
    return replace(table, clock=clock)


def _placed(frame: pl.DataFrame, places: Integers, size: int) -> dict[str, pl.Series]:
    """Each column with its rows at these places, and missing at all others."""
    sources = np.full(size, frame.height)
    sources[places] = np.arange(frame.height)
    return {own.name: own.alias("values").extend_constant(None, 1)[sources] for own in frame}


def _either(first: pl.Series, second: pl.Series) -> pl.Series:
    return pl.select(pl.coalesce(pl.lit(first), pl.lit(second))).to_series()


def _values(cells: pl.Series, column: Column) -> Values:
    declared = column.levels and set(cells.alias("values").drop_nulls().unique()) <= set(column.levels)
    return values_of(cells, column if declared else column_of(column.name, cells.dtype))
