"""Lays a table's rows out on its clock: finds the steps, whether the rows are in order, and any repeated time."""

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from residql.engine.arrays import Floats, Integers, Mask
from residql.errors import ResidqlError
from residql.tables.block import Block, Needs
from residql.tables.clock import Clock, Ticks
from residql.words import counted, listing, rows_named

if TYPE_CHECKING:
    from residql.tables.table import Table


@dataclass(frozen=True, eq=False)
class Timeline:
    clock: Clock
    in_order: bool = True  # whether each series is one run of rows, in order of time
    times: Floats | None = None  # the distinct ones; None where each row is a step after the one before
    steps: Integers | None = None  # of every row, under `time row` with groups whose rows are apart
    series: int = 1
    untimed: int = 0  # rows whose time or group is missing

    @property
    def is_row_order(self) -> bool:
        return self.in_order and not self.clock.groups

    def ticks(self, block: Block) -> Ticks:
        """Reads the clock's columns."""
        series, known = series_keys(block, self.clock.groups)
        if self.times is not None and self.clock.time is not None:
            times = block.column(self.clock.time).data
            return Ticks(series, np.where(known & np.isfinite(times), np.searchsorted(self.times, times), -1))
        return Ticks(series, np.where(known, block.rows - 1 if self.steps is None else self.steps[block.rows - 1], -1))


def series_keys(block: Block, groups: tuple[str, ...]) -> tuple[Integers, Mask]:
    """A key for each row's series, and whether the row has one."""
    keys, known = np.zeros(len(block), dtype=np.int64), np.ones(len(block), dtype=bool)
    for at, name in enumerate(groups):
        values = block.column(name)
        present = np.flatnonzero(~values.absent)
        known &= ~values.absent
        if at:
            keys = pl.Series(keys).hash(0).to_numpy().view(np.int64).copy()
        keys[present] += values.take(present).group_keys()
    return keys, known


class _Runs(NamedTuple):
    """Consecutive rows, as runs of one series each."""

    runs: list[Integers]  # the key of each
    first: tuple[int, int, float]  # the row, key and time at each end
    last: tuple[int, int, float]
    stray: int | None  # the first row with no time, or with one no later than that of the row before
    times: list[Floats]


def _stretch(block: Block, clock: Clock) -> _Runs | None:
    if not len(block):
        return None
    keys, known = series_keys(block, clock.groups)
    times = block.rows.astype(float) if clock.time is None else block.column(clock.time).data
    starts = np.append(True, keys[1:] != keys[:-1])
    strays = block.rows[~(known & np.isfinite(times) & (starts | (np.diff(times, prepend=0) > 0)))]
    first, last = ((int(block.rows[at]), int(keys[at]), float(times[at])) for at in (0, -1))
    distinct = [np.unique(times)] if clock.time and clock.groups else []
    return _Runs([keys[starts]], first, last, int(strays[0]) if len(strays) else None, distinct)


def _joined(a: _Runs | None, b: _Runs | None) -> _Runs | None:
    if a is None or b is None:
        return a or b
    continues = a.last[1] == b.first[1]
    seam = b.first[0] if continues and not a.last[2] < b.first[2] else None
    times = a.times + b.times
    if sum(map(len, times[1:])) > sum(map(len, times[:1])):  # seldom enough that many distinct times stay cheap
        times = [np.unique(np.concatenate(times))]
    runs = [*a.runs, b.runs[0][continues:], *b.runs[1:]]
    return _Runs(runs, a.first, b.last, a.stray or seam or b.stray, times)


def timeline_of(table: "Table", clock: Clock) -> Timeline:
    """`table` has all its rows."""
    needs = Needs(frozenset(clock.columns))
    found = table.fold(lambda block: _stretch(block, clock), _joined, needs) if clock.columns else None
    if found is None:
        return Timeline(clock)
    runs = np.concatenate(found.runs)
    if found.stray is None and len(np.unique(runs)) == len(runs):
        times = reduce(np.union1d, found.times) if found.times else None
        return Timeline(clock, True, times, None, len(runs))
    return _out_of_order(table.held(needs, clock, found.stray).whole(), clock, table)


def _out_of_order(block: Block, clock: Clock, table: "Table") -> Timeline:
    keys, known = series_keys(block, clock.groups)
    count = len(np.unique(keys[known]))
    if clock.time is None:
        steps = pl.DataFrame({"key": keys}).select(pl.int_range(pl.len()).over("key")).to_series().to_numpy()
        return Timeline(clock, False, None, steps, count, int((~known).sum()))
    times = block.column(clock.time).data
    untimed = int((~(known & np.isfinite(times))).sum())
    timeline = Timeline(clock, False, np.unique(times[np.isfinite(times)]), None, count, untimed)
    ticks = timeline.ticks(block)
    ticks = ticks.take(timed := np.flatnonzero(ticks.steps >= 0))
    if not len(timed):
        raise ResidqlError(f"no row of {table.name} has a value of {listing(f'`{name}`' for name in clock.columns)}")
    line = ticks.line(0)
    if len(repeated := (ordered := np.sort(line))[1:][np.diff(ordered) == 0]):
        first = line[np.isin(line, repeated)][0]
        raise _repeats(block.take(timed[line == first]), clock, table, len(np.unique(repeated)) - 1)
    return timeline


def _repeats(alike: Block, clock: Clock, table: "Table", others: int) -> ResidqlError:
    from residql.tables.implied_clock import series_columns

    assert clock.time is not None
    values = listing(f"{name} {alike.column(name).spelled_at(0)}" for name in clock.columns)
    more = f"; so it is with {counted(others, 'more time')}" if others else ""
    hint = (
        "a series has one row for each time: remove the repeats, add to `by` what tells them apart, or use `time row`"
    )
    if (groups := series_columns(table, clock.time)) and groups != clock.groups:
        hint = f"if each {listing(groups)} is a series, type `{Clock(clock.time, groups).statement} on {table.typed}`"
    return ResidqlError(f"{rows_named(alike.rows.tolist())} of {table.name} have the same time, {values}{more}", hint)
