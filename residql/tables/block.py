"""Blocks of rows: what every job in a fold is handed."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from residql.engine.arrays import Integers, Mask
from residql.syntax.expressions import Expr
from residql.tables.values import Column, Index, Values, column_of, values_of


class Needs(NamedTuple):
    """What a pass reads: these columns, and this many rows before each block."""

    columns: frozenset[str] = frozenset()
    lookback: int = 0

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(self.columns | other.columns, max(self.lookback, other.lookback))


class Derived(NamedTuple):
    """A column computed from others, whenever a block is asked for it."""

    column: Column
    expr: Expr
    compute: Callable[["Block"], Values]
    needs: Needs


class Chunk:
    """Stored rows, in order of their numbers. The first `lead` are there only for `lag` to look back on."""

    def __init__(
        self, frame: pl.DataFrame, rows: Integers, lead: int = 0, columns: Mapping[str, Column] | None = None
    ) -> None:
        self.frame = frame
        self.rows = rows
        self.lead = lead
        self._declared = columns or {}
        self._converted: dict[str, Values] = {}
        self._finite: set[str] = set()

    def values(self, name: str) -> Values:
        if name not in self._converted:
            series = self.frame.get_column(name)
            declared = self._declared.get(name)
            values = values_of(series, declared if declared and declared.levels else column_of(name, series.dtype))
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
            self._columns[name] = derived.compute(self) if derived else self.chunk.values(name).take(self.index)
        return self._columns[name]

    def is_finite(self, name: str) -> bool:
        """Whether a column that has been read is known to have no gap or infinity, so that no pass need search it."""
        return name not in self.held and name not in self.derived and self.chunk.is_finite(name)

    @property
    def positions(self) -> Integers:
        """Where these rows are in the chunk."""
        return np.arange(len(self.chunk.rows))[self.index]

    def take(self, index: Index) -> "Block":
        held = {name: values.take(index) for name, values in self.held.items()}
        return Block(self.chunk, self.positions[index], self.derived, held)

    def where(self, keep: Mask) -> "Block":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def holding(self, columns: Mapping[str, Values]) -> "Block":
        """The same rows with these columns replaced. Derived columns follow; earlier rows, and so lags, do not."""
        return Block(self.chunk, self.index, self.derived, {**self.held, **columns})

    def earlier(self, steps: int) -> tuple["Block", Mask]:
        """The rows numbered `steps` before these, whether filtered out or not, and which of them exist."""
        wanted = self.rows - steps
        positions = np.searchsorted(self.chunk.rows, wanted)
        return Block(self.chunk, positions, self.derived), self.chunk.rows[positions] == wanted

    def frame(self, names: Iterable[str]) -> pl.DataFrame:
        """These columns in the table's own types."""
        return pl.DataFrame([self._series(name) for name in names])

    def _series(self, name: str) -> pl.Series:
        if name in self.held or name in self.derived:
            return self.column(name).series(name)
        return self.chunk.frame.get_column(name).alias("values")[self.index].alias(name)
