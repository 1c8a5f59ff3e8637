"""A table: stored rows, the columns derived from them, and any restriction to some of the rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from residql.engine.arrays import Integers, Mask
from residql.engine.fold import Summary, add, ordered_map
from residql.errors import ResidqlError
from residql.syntax.expressions import Name
from residql.syntax.printer import quoted_name, quoted_text
from residql.tables.block import Block, Chunk, Derived, Needs
from residql.tables.clock import Clock
from residql.tables.implied_clock import Implied, implied_clock
from residql.tables.rows import Rows
from residql.tables.source import BLOCK_ROWS, MemorySource, Source
from residql.tables.timeline import Timeline, timeline_of
from residql.tables.values import Column
from residql.words import listing, unknown

_SMALL = 50_000


class RowFilter(NamedTuple):
    keeps: Callable[[Block], Mask]
    needs: Needs = Needs()


def among(rows: Sequence[int] | Integers) -> RowFilter:
    return RowFilter(partial(_among, rows))


def _among(rows: Sequence[int] | Integers, block: Block) -> Mask:
    return np.isin(block.rows, rows)


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    source: Source
    derived: Mapping[str, Derived] = field(default_factory=dict)
    filters: tuple[RowFilter, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # `x` and `y` of a bundled table
    notes: tuple[str, ...] = ()  # what was decided in reading it
    path: str | None = None  # as typed, where the table has no other name
    origin: "Table | None" = None  # the table that this one was gathered from
    files: tuple[Path, ...] = ()  # those that it was read from, resolved
    stamps: tuple[object, ...] = ()  # their sizes and times then
    script: tuple[str, ...] = ()  # the statements that make its stored rows again, where a script did
    index: frozenset[str] = frozenset()  # the columns that were a pandas index, or R's row names
    clock: Clock | None = None  # as `time` set it

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame) -> "Table":
        return cls(name, MemorySource(frame))

    @property
    def height(self) -> int:
        """The last row number."""
        return (self.origin or self).source.height

    @property
    def typed(self) -> str:
        """As it is written after `on`."""
        return quoted_text(self.path) if self.path else quoted_name(self.name)

    @property
    def is_small(self) -> bool:
        return self.source.in_memory and self.source.height <= _SMALL

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        return {**self.source.columns, **{name: derived.column for name, derived in self.derived.items()}}

    def match(self, name: str) -> list[str]:
        """The columns that a typed name could mean."""
        if name in self.columns:
            return [name]
        folded = _folded(name)
        found = [own for own in self.columns if _folded(own) == folded]
        return found or ([self.aliases[name]] if name in self.aliases else [])

    def find(self, name: Name) -> Column:
        found = self.match(name.name)
        if not found:
            raise unknown("column", name.name, self.columns, name.span, f" in {self.name}")
        if len(found) > 1:
            options = listing((f"`{own}`" for own in found), "or")
            raise ResidqlError(f"`{name.name}` could mean {options}", "type its letter case exactly", name.span)
        return self.columns[found[0]]

    def with_derived(self, derived: Derived) -> "Table":
        return replace(self, derived={**self.derived, derived.column.name: derived})

    def restricted(self, *filters: RowFilter) -> "Table":
        """Only these rows, under their own numbers."""
        return replace(self, filters=(*self.filters, *filters))

    @property
    def unrestricted(self) -> "Table":
        """All the rows, of which these may be a sample or a validation fold."""
        return replace(self.origin or self, filters=(), derived=self.derived, clock=self.clock)

    @property
    def implied(self) -> Implied:
        """The clock that was set, or else the likeliest. It never refuses."""
        if self.clock is not None:
            return Implied(self.clock)
        dates = tuple(own.compute for own in self.derived.values() if own.column.kind == "date")
        found: Implied = self._remembered((self.typed, dates), implied_clock)
        return found

    @cached_property
    def timeline(self) -> Timeline:
        """Refuses a panel that has no clock, repeated times, and rows that cannot be put in order."""
        clock = self.implied.certain()
        derived = tuple(own.compute for name, own in self.derived.items() if name in clock.columns)
        found: Timeline = self._remembered((clock, derived), lambda table: timeline_of(table, clock))
        return found

    def _remembered(self, key: tuple[object, ...], find: Callable[["Table"], Any]) -> Any:
        known = (self.origin or self).source.clocks
        if key not in known:
            known[key] = find(self.unrestricted)
        return known[key]

    def held(self, needs: Needs, clock: Clock, stray: int | None = None) -> "Table":
        """The table with these columns in memory, where its rows can be taken in the clock's order."""
        source = self.source.held(self.stored(needs).columns)
        if source is None:
            where = f": row {stray:,} has no time, or none later than the row before" if stray else ""
            message = f"{self.name} is too large to sort, and its rows are not {clock.described}{where}"
            by = listing((*clock.groups, *filter(None, [clock.time])), "and then")
            raise ResidqlError(message, f"sort the file by {by}, with one row for each time; then any size will do")
        return replace(self, source=source)

    def everything(self) -> Needs:
        return Needs(frozenset(self.columns))

    def stored(self, needs: Needs) -> Needs:
        """`needs` in terms of the stored columns."""
        back = dict.fromkeys(needs.columns, needs.lookback)
        for name in reversed(list(self.derived)):  # each is derived only from earlier ones
            if name in back:
                inner = self.derived[name].needs
                reach = back[name] + inner.lookback
                back |= {column: max(reach, back.get(column, 0)) for column in (name, *inner.columns)}
        columns = frozenset(back.keys() - self.derived.keys())
        return Needs(columns, max(back.values(), default=needs.lookback), needs.ordered)

    def fold(
        self, job: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary], needs: Needs
    ) -> Summary:
        needs = self._with_filters(needs)
        if needs.timed and not self.timeline.in_order:
            return reduce(merge, self._out_of_order(job, needs))
        return self.source.fold(self._on_chunks(job, needs), merge, needs)

    def map(self, job: Callable[[Block], Summary], needs: Needs) -> Iterator[Summary]:
        needs = self._with_filters(needs)
        if needs.timed and not self.timeline.in_order:
            return self._out_of_order(job, needs)
        return self.source.map(self._on_chunks(job, needs), needs)

    def _out_of_order(self, job: Callable[[Block], Summary], needs: Needs) -> Iterator[Summary]:
        """A row may look back on any other, so every block is a part of one chunk."""
        timeline = self.timeline
        source = self.held(needs, timeline.clock).source
        assert isinstance(source, MemorySource)
        whole = source.whole.on(lambda: timeline, self.derived)
        index, starts = whole.tick_index, range(0, source.height, BLOCK_ROWS)
        assert index is not None
        if len(starts) < 2:
            parts: Iterable[Chunk] = [whole]
        elif needs.ordered:
            order = np.append(index.order, np.flatnonzero(index.ticks.steps < 0))
            parts = (whole.part(np.sort(order[start : start + BLOCK_ROWS])) for start in starts)
        else:
            parts = (whole.part(slice(start, start + BLOCK_ROWS)) for start in starts)
        return ordered_map(parts, self._on_chunks(job, needs))

    def emit(self, job: Callable[[Block], pl.DataFrame], needs: Needs, count: int) -> Rows:
        """Per-row output. Where there is much, it is made a block at a time as it is read, since few rows are shown."""
        needs = needs._replace(ordered=False)
        if self.is_small:
            return Rows.of(pl.concat(self.map(job, needs), how="vertical_relaxed"))
        return Rows(lambda: self.map(job, needs), count)

    def gather(self, wanted: RowFilter, needs: Needs) -> "Table":
        """The wanted rows as a table in memory, with their numbers and the earlier rows that `needs` looks back on."""
        stored = self._read(needs)
        names = [name for name in self.source.columns if name in stored.columns]

        def pieces(block: Block) -> list[tuple[Integers, Integers, pl.DataFrame]]:
            reach = np.zeros(len(block.chunk.rows), dtype=bool)
            reach[block.index] = True
            for steps in range(1, stored.lookback + 1):
                reach[block.earlier(steps)[0].index] = True
            positions = np.flatnonzero(reach)
            frame = pl.DataFrame([block.chunk.frame.get_column(name) for name in names])
            return [(block.rows, block.chunk.rows[positions], frame[positions] if names else frame)]

        chosen, numbers, frames = zip(*self.restricted(wanted).fold(pieces, add, needs), strict=True)
        rows, first = np.unique(np.concatenate(numbers), return_index=True)
        frame = pl.concat(frames, how="vertical_relaxed")[first] if names else pl.DataFrame(height=len(rows))
        source = MemorySource(frame, {name: self.source.columns[name] for name in names}, rows)
        filters = (among(np.concatenate(chosen)),) if stored.lookback else ()
        return replace(self, source=source, filters=filters, origin=self.origin or self)

    def whole(self) -> Block:
        """A table in memory as one block."""
        assert isinstance(self.source, MemorySource)
        return self._on_chunks(lambda block: block, Needs())(self.source.whole)

    @cached_property
    def label_column(self) -> str | None:
        """The first text column whose values all differ."""
        if self.origin:
            return self.origin.label_column
        text = (name for name, column in self.source.columns.items() if column.kind == "text" and not column.defect)
        return next((name for name in text if self.source.all_differ(name)), None)

    def useless(self, column: Column) -> str | None:
        """Why a column can tell a model nothing, as in "which is empty"; None if it might."""
        name = column.name
        if name in self.index:
            return "is the index"
        if column.defect or name in self.derived:
            return None
        if column.kind == "text" and (self.origin or self).source.all_differ(name):
            return "has a different value in every row"
        count = (self.origin or self).source.distinct(name, 2)
        return "is empty" if count == 0 else "has only one value" if count == 1 and column.kind == "text" else None

    def labels(self, rows: Iterable[int]) -> dict[int, str]:
        name, wanted = self.label_column, list(rows)
        if name is None or not wanted or name not in self.source.columns:
            return {}

        def found(chunk: Chunk) -> list[tuple[int, str]]:
            positions = np.flatnonzero(np.isin(chunk.rows, wanted)).tolist()
            return [(int(chunk.rows[at]), chunk.frame.get_column(name)[at]) for at in positions]

        return {row: label for row, label in self.source.fold(found, add, Needs(frozenset([name]))) if label}

    def _with_filters(self, needs: Needs) -> Needs:
        return self._read(reduce(Needs.__or__, (row_filter.needs for row_filter in self.filters), needs))

    def _read(self, needs: Needs) -> Needs:
        """The stored columns, with those of the clock if it is followed."""
        stored = self.stored(needs)
        if not stored.timed or self.timeline.is_row_order:
            return stored
        return stored | self.stored(Needs(frozenset(self.timeline.clock.columns)))

    def _on_chunks(self, job: Callable[[Block], Summary], needs: Needs) -> Callable[[Chunk], Summary]:
        derived, filters = self.derived, self.filters
        timeline: Callable[[], Timeline] | None = None
        if needs.timed:
            timeline = partial(_itself, self.timeline)
        elif self.source.in_memory:  # such a block may be kept, and asked for a lag later
            timeline = partial(getattr, self, "timeline")

        def on_chunk(chunk: Chunk) -> Summary:
            block = Block(chunk.on(timeline, derived) if timeline else chunk, chunk.own, derived)
            for row_filter in filters:
                block = block.where(row_filter.keeps(block))
            return job(block)

        return on_chunk


def _itself(timeline: Timeline) -> Timeline:
    return timeline


def _folded(name: str) -> str:
    from unicodedata import normalize

    return normalize("NFC", name).casefold().strip()
