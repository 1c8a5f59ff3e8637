"""Where rows are stored. Statistics are written against `Source`, and do not know which kind they run on."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
import polars as pl

from residql.engine.arrays import Integers
from residql.engine.fold import Summary, fold, ordered_map
from residql.tables.block import Chunk, Needs
from residql.tables.values import Column, column_of

BLOCK_ROWS = 16_384


class Source(Protocol):
    """Yields at least one chunk, even if it is empty, and numbers rows from 1."""

    @property
    def columns(self) -> Mapping[str, Column]: ...

    @property
    def height(self) -> int: ...

    @property
    def in_memory(self) -> bool: ...

    @property
    def clocks(self) -> dict[Hashable, Any]:
        """What has been worked out about the order of its rows, kept for every table that shares them."""

    def held(self, names: Collection[str]) -> "MemorySource | None":
        """At least these columns in memory; None if they would not fit."""

    def fold(
        self, job: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary], needs: Needs
    ) -> Summary: ...

    def map(self, job: Callable[[Chunk], Summary], needs: Needs) -> Iterator[Summary]: ...

    def all_differ(self, name: str) -> bool:
        """Whether a text column could label the rows."""

    def distinct(self, name: str, most: int) -> int:
        """How many different values a column has, counting no further than `most`."""


class MemorySource:
    in_memory = True

    def __init__(
        self, frame: pl.DataFrame, columns: Mapping[str, Column] | None = None, rows: Integers | None = None
    ) -> None:
        """`columns` is given where the reader knows more than the types say; `rows` where these are a sample."""
        self.frame = frame
        self.columns = columns or {name: column_of(name, dtype) for name, dtype in frame.schema.items()}
        self.height = frame.height
        self._rows = np.arange(1, frame.height + 1) if rows is None else rows
        self.clocks: dict[Hashable, Any] = {}

    def held(self, names: Collection[str]) -> "MemorySource":
        return self

    def fold(
        self, job: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary], needs: Needs
    ) -> Summary:
        return fold(self._split(needs.lookback), job, merge)

    def map(self, job: Callable[[Chunk], Summary], needs: Needs) -> Iterator[Summary]:
        return ordered_map(self._split(needs.lookback), job)

    def all_differ(self, name: str) -> bool:
        series = self.frame.get_column(name).alias("values").drop_nulls()
        return len(series) > 1 and all(part.n_unique() == len(part) for part in (series.head(1000), series))

    def distinct(self, name: str, most: int) -> int:
        series = self.frame.get_column(name).alias("values")
        for part in (series.head(100), series):
            if (count := len(different(part))) >= most:
                break
        return min(count, most)

    @cached_property
    def whole(self) -> Chunk:
        return Chunk(self.frame, self._rows, columns=self.columns)

    @cached_property
    def _plain_chunks(self) -> list[Chunk]:
        """Kept, so that each column is converted once however many passes read it."""
        return list(self._chunks(0))

    def _split(self, lookback: int) -> Iterable[Chunk]:
        if self.height <= BLOCK_ROWS:
            return [self.whole]
        return self._chunks(lookback) if lookback else self._plain_chunks

    def _chunks(self, lookback: int) -> Iterator[Chunk]:
        return chunks_of(self.frame, self._rows, lookback, columns=self.columns)

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name not in ("whole", "_plain_chunks")}
        return kept | {"clocks": {}}


def different(series: pl.Series) -> pl.Series:
    """The values that occur, once each."""
    series = series.alias("values")
    present = (series.fill_nan(None) if series.dtype.is_float() else series).drop_nulls()
    return present.unique() if len(present) else present


def chunks_of(
    frame: pl.DataFrame, rows: Integers, lookback: int, lead: int = 0, columns: Mapping[str, Column] | None = None
) -> Iterator[Chunk]:
    """At least one. The frame's first `lead` rows are only looked back on."""
    for start, end in pairwise(_edges(frame, lead, len(rows))):
        first = max(start - lookback, 0)
        yield Chunk(frame.slice(first, end - first), rows[first:end], start - first, columns)


def _edges(frame: pl.DataFrame, start: int, end: int) -> list[int]:
    """Blocks end where polars' own chunks do, if those are of a useful size, so that numbers need no copying."""
    numbers = next((series for series in frame if series.dtype == pl.Float64), None)
    edges = [start]
    for stop in [end] if numbers is None else accumulate(numbers.chunk_lengths()):
        last = edges[-1]
        if stop == end or stop - last >= BLOCK_ROWS // 2:
            count = max(round((stop - last) / BLOCK_ROWS + 0.2), 1)
            edges += [last + (stop - last) * step // count for step in range(1, count + 1)]
        if stop == end:
            break
    return edges
