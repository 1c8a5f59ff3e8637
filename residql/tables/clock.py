"""A table's clock, and where it puts each row: in which series, and at which step."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Integers, Mask
from residql.syntax.printer import quoted_name
from residql.words import listing


class Clock(NamedTuple):
    """Plain data. With no `time`, the rows are in order as they stand."""

    time: str | None = None
    groups: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.groups if self.time is None else (self.time, *self.groups)

    @property
    def statement(self) -> str:
        """The `time` that sets it, less any `on`."""
        time = "row" if self.time is None else "`row`" if self.time.lower() == "row" else quoted_name(self.time)
        return f"time {time}" + (f" by {', '.join(map(quoted_name, self.groups))}" if self.groups else "")

    @property
    def described(self) -> str:
        order = "in row order" if self.time is None else f"in order of {self.time}"
        return order + (f" within each {listing(self.groups)}" if self.groups else "")


class Ticks(NamedTuple):
    """For each of some rows, a key for its series and its step. Both mean the same in any block."""

    series: Integers
    steps: Integers  # -1 where the row's time or group is missing

    def take(self, index: Integers | Mask | slice) -> "Ticks":
        return Ticks(self.series[index], self.steps[index])

    def order(self) -> Integers:
        """The positions of the rows that have a time: series by series as they first appear, each in order of time."""
        known = np.flatnonzero(self.steps >= 0)
        return known[np.argsort(self.take(known).line(0), kind="stable")]

    def line(self, apart: int) -> Integers:
        """The series laid end to end on one axis, more than `apart` steps from each other."""
        starts = np.flatnonzero(np.diff(self.series, prepend=self.series[:1] - 1))
        if len(starts) < 2:
            return self.steps
        _, first, which = np.unique(self.series[starts], return_index=True, return_inverse=True)
        codes = np.repeat(np.argsort(np.argsort(first))[which], np.diff(starts, append=len(self.series)))
        return np.asarray(codes * (self.steps.max() + apart + 2) + self.steps)

    def gaps(self) -> Integers:
        """For rows in order, the steps since the row before; 0 where a series starts."""
        joined = np.diff(self.series, prepend=self.series[:1] - 1) == 0
        return np.diff(self.steps, prepend=0) * joined


class TickIndex:
    """Finds the row of a chunk that is so many steps before another."""

    def __init__(self, ticks: Ticks) -> None:
        self.ticks = ticks
        self._line = ticks.line(0)
        known = np.flatnonzero(ticks.steps >= 0)
        self.order = known[np.argsort(self._line[known], kind="stable")]
        self._sorted = self._line[self.order]
        self.ranks = np.full(len(self._line), len(self.order))
        self.ranks[self.order] = np.arange(len(self.order))

    def earlier(self, positions: Integers, steps: int | Integers) -> tuple[Integers, Mask]:
        """Where there is no such row, the position is the row's own."""
        if not len(self.order):
            return positions, np.zeros(len(positions), dtype=bool)
        wanted, possible = self._line[positions] - steps, self.ticks.steps[positions] >= steps
        ranks = np.clip(self.ranks[positions] - steps, 0, len(self.order) - 1)  # right unless the series has a gap
        missed = possible & (self._sorted[ranks] != wanted)
        ranks[missed] = np.searchsorted(self._sorted, wanted[missed])
        exists = possible & (self._sorted[ranks] == wanted)
        return np.where(exists, self.order[ranks], positions), exists
