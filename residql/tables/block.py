"""Blocks of rows: what every job in a fold is handed."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from residql.engine.arrays import Integers, Mask
from residql.syntax.expressions import Expr
from residql.tables.clock import Clock, TickIndex, Ticks
from residql.tables.values import Column, Index, Values, column_of, values_of

if TYPE_CHECKING:
    from residql.tables.timeline import Timeline


class Needs(NamedTuple):
    """What a pass reads: these columns, and the rows up to this many steps of the clock before each block."""

    columns: frozenset[str] = frozenset()
    lookback: int = 0
    ordered: bool = False  # whether each block must come after the last on the clock; its own rows keep their order

    @property
    def timed(self) -> bool:
        return self.ordered or self.lookback > 0

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(self.columns | other.columns, max(self.lookback, other.lookback), self.ordered or other.ordered)


class Derived(NamedTuple):
    """A column computed from others, whenever a block is asked for it."""

    column: Column
    expr: Expr
    compute: Callable[["Block"], Values]
    needs: Needs


class Chunk:
    """Stored rows, in order of their numbers. Those outside `own` are there only for `lag` to look back on."""

    def __init__(
        self, frame: pl.DataFrame, rows: Integers, lead: int = 0, columns: Mapping[str, Column] | None = None
    ) -> None:
        self.frame = frame
        self.rows = rows
        self.own: Index = slice(lead, None)
        self._declared = columns or {}
        self._converted: dict[str, Values] = {}
        self._finite: set[str] = set()
        self._is_shared = False
        self._clock: tuple[Callable[[], Timeline], Mapping[str, Derived]] | None = None
        self._indexes: dict[Timeline, TickIndex] = {}

    def part(self, own: Index) -> "Chunk":
        """Some rows of a whole table, any other row of which they may look back on."""
        part = copy(self)
        part.own, part._is_shared = own, True
        return part

    def on(self, timeline: Callable[[], "Timeline"], derived: Mapping[str, Derived]) -> "Chunk":
        """The same rows, on a clock that is asked for only if it is needed."""
        timed = copy(self)
        timed._clock = timeline, derived
        return timed

    @property
    def clock(self) -> Clock:
        return Clock() if self._clock is None else self._clock[0]().clock

    @property
    def tick_index(self) -> TickIndex | None:
        """None where each row is one step after that with the number before."""
        if self._clock is None or (timeline := self._clock[0]()).is_row_order:
            return None
        if timeline not in self._indexes:
            self._indexes[timeline] = TickIndex(timeline.ticks(Block(self, slice(None), self._clock[1])))
        return self._indexes[timeline]

    def take(self, name: str, index: Index) -> Values:
        if self._is_shared and (series := self.frame.get_column(name)).dtype in (pl.String, pl.Categorical):
            # A block's text has only its own levels, since jobs work through them all.
            return values_of(series.alias("values")[index], self._column(name))
        return self.values(name).take(index)

    def _column(self, name: str) -> Column:
        declared = self._declared.get(name)
        return declared if declared and declared.levels else column_of(name, self.frame.get_column(name).dtype)

    def values(self, name: str) -> Values:
        if name not in self._converted:
            values = values_of(self.frame.get_column(name), self._column(name))
            if np.isfinite(values.data.sum()):
                self._finite.add(name)
            self._converted[name] = values
        return self._converted[name]

    def is_finite(self, name: str) -> bool:
        """Whether a column that has been read is known to have no gap or infinity."""
        return name in self._finite


class Block:
    """Some rows of a chunk. `held` columns stand in for the stored or derived ones of the same name."""

    def __init__(
        self, chunk: Chunk, index: Index, derived: Mapping[str, Derived], held: Mapping[str, Values] | None = None
    ) -> None:
        self.chunk = chunk
        self.index = index
        self.derived = derived
        self.held = held or {}
        self.rows: Integers = chunk.rows[index]
        self._columns = dict(self.held)

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, name: str) -> Values:
        if name not in self._columns:
            derived = self.derived.get(name)
            self._columns[name] = derived.compute(self) if derived else self.chunk.take(name, self.index)
        return self._columns[name]

    def is_finite(self, name: str) -> bool:
        """Whether a column that has been read is known to have no gap or infinity, so that no pass need search it."""
        return name not in self.held and name not in self.derived and self.chunk.is_finite(name)

    @property
    def positions(self) -> Integers:
        """Where these rows are in the chunk."""
        index = self.index
        return np.arange(*index.indices(len(self.chunk.rows))) if isinstance(index, slice) else index

    def take(self, index: Index) -> "Block":
        held = {name: values.take(index) for name, values in self.held.items()}
        return Block(self.chunk, self.positions[index], self.derived, held)

    def where(self, keep: Mask) -> "Block":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def holding(self, columns: Mapping[str, Values]) -> "Block":
        """The same rows with these columns replaced. Derived columns follow; earlier rows, and so lags, do not."""
        return Block(self.chunk, self.index, self.derived, {**self.held, **columns})

    @property
    def ticks(self) -> Ticks:
        """Where these rows are on the table's clock. The pass's needs must be `timed`."""
        index = self.chunk.tick_index
        return Ticks(np.zeros(len(self), np.int64), self.rows - 1) if index is None else index.ticks.take(self.index)

    def clock_order(self) -> Index:
        """The positions that put these rows series by series, each in order of time. Any with no time come last."""
        index = self.chunk.tick_index
        if index is None or (np.diff(ranks := index.ranks[self.index]) > 0).all():
            return slice(None)
        return np.argsort(ranks, kind="stable")

    def earlier(self, steps: int | Integers) -> tuple["Block", Mask]:
        """The rows `steps` before these on the clock, whether filtered out or not, and which of them exist."""
        if (index := self.chunk.tick_index) is not None:
            positions, exists = index.earlier(self.positions, steps)
            return Block(self.chunk, positions, self.derived), exists
        wanted = self.rows - steps
        positions = np.searchsorted(self.chunk.rows, wanted)
        return Block(self.chunk, positions, self.derived), self.chunk.rows[positions] == wanted

    def frame(self, names: Iterable[str]) -> pl.DataFrame:
        """These columns in the table's own types."""
        names, stored = list(names), self.chunk.frame
        if names and names == stored.columns and not self.held and self.derived.keys().isdisjoint(names):
            return stored[self.index]
        return pl.DataFrame([self._series(name) for name in names])

    def _series(self, name: str) -> pl.Series:
        if name in self.held or name in self.derived:
            return self.column(name).series(name)
        return self.chunk.frame.get_column(name).alias("values")[self.index].alias(name)
