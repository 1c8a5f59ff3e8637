"""A table that is too large to hold, or that a cluster reads: independent parts, read again on every pass."""

import os
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate, chain
from operator import methodcaller
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from residql.engine.fold import Item, Summary, add, run_job
from residql.errors import ResidqlError
from residql.tables.block import Chunk, Needs
from residql.tables.memory import memory_allowed
from residql.tables.source import MemorySource, chunks_of, different
from residql.tables.values import Column

STREAM_ABOVE = "RESIDQL_STREAM_ABOVE"
_ALWAYS_STREAMED, _SHARE_OF_MEMORY = 2e9, 0.125  # reading a file takes about twice its size
_HASHES_KEPT = 2_000_000
_HELD_SHARE, _TEXT_CELLS, _ORDER_CELLS = 0.25, 3, 8  # sorting takes about as much as 8 columns of numbers


class Part(Protocol):
    """Some consecutive rows. It pickles, and reads itself wherever it is."""

    @property
    def height(self) -> int: ...

    def read(self, names: Sequence[str]) -> pl.DataFrame: ...


class Runner(Protocol):
    """Gives each item's result, in order: `ordered_map` on threads, or a `Cluster`."""

    def __call__(self, items: Iterable[Item], job: Callable[[Item], Summary], /) -> Iterator[Summary]: ...


def stream_above() -> float:
    """The size in bytes past which a table is streamed."""
    if not (setting := os.environ.get(STREAM_ABOVE)):
        return min(_ALWAYS_STREAMED, _SHARE_OF_MEMORY * memory_allowed())
    if not (size := re.fullmatch(r"\s*([0-9]+\.?[0-9]*) *([kmgt]?)b?\s*", setting.lower())):
        raise ResidqlError(f'{STREAM_ABOVE} must be a size, not "{setting}"', "as in 200MB or 4GB")
    return float(size[1]) * 1000 ** " kmgt".index(size[2] or " ")


class _Task(NamedTuple):
    parts: Sequence[Part]  # the last is the one to work on; any others hold the rows that it looks back on
    rows_before: int

    def chunks(self, names: Sequence[str], lookback: int) -> Iterator[Chunk]:
        *earlier, part = self.parts
        lead = min(lookback, self.rows_before)
        rows = np.arange(self.rows_before - lead, self.rows_before + part.height) + 1
        if not names:
            return chunks_of(pl.DataFrame(height=len(rows)), rows, lookback, lead)
        frame = pl.concat([*(own.read(names).tail(lead) for own in earlier), part.read(names)])
        return chunks_of(frame.tail(len(rows)), rows, lookback, lead)


class StreamedSource:
    in_memory = False

    def __init__(self, columns: Mapping[str, Column], parts: Sequence[Part], run: Runner) -> None:
        self.columns = columns
        self.height = sum(part.height for part in parts)
        self._parts = [part for part in parts if part.height] or parts[:1]
        self._run = run
        self._differ: dict[str, bool] = {}
        self._distinct: dict[tuple[str, int], int] = {}
        self._held = MemorySource(pl.DataFrame(height=0))
        self.clocks: dict[Hashable, Any] = {}

    def held(self, names: Collection[str]) -> MemorySource | None:
        if self._held.height and self._held.columns.keys() >= set(names):
            return self._held
        for wanted in ({*names, *self._held.columns}, set(names)):
            cells = sum(_TEXT_CELLS if self.columns[name].kind == "text" else 1 for name in wanted)
            if 8 * self.height * (cells + _ORDER_CELLS) <= _HELD_SHARE * memory_allowed():
                columns = {name: column for name, column in self.columns.items() if name in wanted}
                frames = self._run(self._parts, methodcaller("read", list(columns)))
                self._held = MemorySource(pl.concat(frames) if columns else pl.DataFrame(height=self.height), columns)
                return self._held
        return None

    def fold(
        self, job: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary], needs: Needs
    ) -> Summary:
        return reduce(merge, self._over_parts(job, partial(reduce, merge), needs))

    def map(self, job: Callable[[Chunk], Summary], needs: Needs) -> Iterator[Summary]:
        return chain.from_iterable(self._over_parts(job, list, needs))

    def all_differ(self, name: str) -> bool:
        """Past some millions of rows only a share of the values is compared, though each with every row."""
        if name not in self._differ:
            share = self.height // _HASHES_KEPT + 1

            def hashes(chunk: Chunk) -> tuple[int, list[Any]]:
                keys = chunk.frame.get_column(name).alias("values").drop_nulls().cast(pl.String).hash(0).to_numpy()
                return len(keys), [keys[keys % share == 0]]

            differ = self._on_first_part(name, lambda values: values.drop_nulls().is_unique().all())
            if differ:
                count, found = self.fold(hashes, add, Needs(frozenset([name])))
                keys = np.concatenate(found)
                differ = count > 1 and len(np.unique(keys)) == len(keys)
            self._differ[name] = differ
        return self._differ[name]

    def distinct(self, name: str, most: int) -> int:
        if (name, most) not in self._distinct:
            found = self._on_first_part(name, lambda values: different(values).head(most))
            if len(found) < most:
                found = self.fold(
                    lambda chunk: different(chunk.frame.get_column(name)).head(most),
                    lambda first, second: different(pl.concat([first, second])).head(most),
                    Needs(frozenset([name])),
                )
            self._distinct[name, most] = len(found)
        return self._distinct[name, most]

    def _on_first_part(self, name: str, job: Callable[[pl.Series], Summary]) -> Summary:
        (found,) = self._run(self._parts[:1], lambda part: job(part.read([name]).to_series().alias("values")))
        return found

    def _over_parts(
        self, job: Callable[[Chunk], Any], combine: Callable[[Iterator[Any]], Summary], needs: Needs
    ) -> Iterator[Summary]:
        names = [name for name in self.columns if name in needs.columns]

        def on_task(task: _Task) -> Summary:
            return combine(run_job(job, chunk) for chunk in task.chunks(names, needs.lookback))

        return self._run(self._tasks(needs.lookback), on_task)

    def _tasks(self, lookback: int) -> Iterator[_Task]:
        starts = list(accumulate((part.height for part in self._parts), initial=0))
        first = 0
        for position in range(len(self._parts)):
            while first < position and starts[position] - starts[first + 1] >= lookback:
                first += 1
            yield _Task(self._parts[first : position + 1], starts[position])

    def __getstate__(self) -> dict[str, Any]:
        """A job takes its model, and so the source, to a worker. It starts no fold there, so the parts stay behind."""
        return {name: vars(self)[name] for name in ("columns", "height", "_differ", "_distinct") if name in vars(self)}
