"""Statistics of rows in the clock's order, each row with the few before it, merged across blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.fold import add
from residql.tables.block import Block
from residql.tables.clock import Ticks


@dataclass(frozen=True)
class Timed:
    """Values of rows that are in order: series by series, each in order of time."""

    values: Floats
    ticks: Ticks | None = None  # None where each row simply follows the one before

    @classmethod
    def of(cls, block: Block, values: Floats) -> "Timed":
        """Where the clock is only the order of the rows, those that are left out leave no gap, as in R."""
        order = block.clock_order()
        return cls(values[order], block.ticks.take(order) if block.chunk.clock.columns else None)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: slice | Mask) -> "Timed":
        return Timed(self.values[index], self.ticks and self.ticks.take(index))

    def __add__(self, later: "Timed") -> "Timed":
        ticks = self.ticks and later.ticks and Ticks(*map(np.append, self.ticks, later.ticks))
        return Timed(np.concatenate([self.values, later.values]), ticks)

    def copy(self) -> "Timed":
        return Timed(self.values.copy(), self.ticks and Ticks(*map(np.copy, self.ticks)))

    def gaps(self) -> Integers:
        """The steps since the row before; 0 where a series starts."""
        return np.minimum(np.arange(len(self)), 1) if self.ticks is None else self.ticks.gaps()

    def line(self, reach: int) -> Integers:
        """Places on one axis, where rows that are further apart than `reach`, or in different series, stay so."""
        gaps = self.gaps()
        return np.cumsum(np.where((gaps > 0) & (gaps <= reach), gaps, reach + 1))


class Stretch(NamedTuple):
    """Consecutive rows. The `head` rows are not yet in `total`, since the rows before them are still to come."""

    total: Any
    head: Timed
    tail: Timed


@dataclass(frozen=True)
class Windows:
    """`summarise` is given consecutive rows, and how many of the first are there only to be looked back on."""

    lags: int
    summarise: Callable[[Timed, int], Any]
    combine: Callable[[Any, Any], Any] = add

    def of(self, rows: Timed) -> Stretch:
        total = self.summarise(rows, self.lags) if len(rows) > self.lags else None
        return Stretch(total, rows[: self.lags].copy(), self._last(rows).copy())

    def merge(self, earlier: Stretch, later: Stretch) -> Stretch:
        total = self._combined(earlier.total, self.of(earlier.tail + later.head).total, later.total)
        return Stretch(total, (earlier.head + later.head)[: self.lags], self._last(earlier.tail + later.tail))

    def finish(self, whole: Stretch) -> Any:
        """The total over every row."""
        return self._combined(self.summarise(whole.head, 0), whole.total)

    def _last(self, rows: Timed) -> Timed:
        return rows[max(len(rows) - self.lags, 0) :]

    def _combined(self, total: Any, *later: Any) -> Any:
        for part in later:
            if part is not None:
                total = part if total is None else self.combine(total, part)
        return total
