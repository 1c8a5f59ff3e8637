"""Where each series of a table ends, and the rows on either side of that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.tables.block import Block, Needs
from residql.tables.cadence import Cadence, cadence_of
from residql.tables.table import RowFilter, Table

_TIMES_SEEN = 5_000
_ON_THE_CLOCK = Needs(ordered=True)


class Ends(NamedTuple):
    """The key of each series and its last step, in the order that the series first appear."""

    keys: Integers
    steps: Integers


def ends_of(table: Table, known: Sequence[RowFilter]) -> Ends:
    """Among the rows that these filters keep."""

    def latest(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.group_by("key").agg(pl.col("step").max(), pl.col("row").min())

    def job(block: Block) -> list[pl.DataFrame]:
        ticks = block.ticks
        rows = pl.DataFrame({"key": ticks.series, "step": ticks.steps, "row": block.rows})
        return [latest(rows.filter(ticks.steps >= 0))]

    found = latest(pl.concat(table.restricted(*known).fold(job, add, _ON_THE_CLOCK))).sort("row")
    return Ends(found.get_column("key").to_numpy(), found.get_column("step").to_numpy())


def rows_around(
    table: Table, ends: Ends, names: Sequence[str], depth: int, steps: int
) -> tuple[Integers, pl.DataFrame]:
    """The rows from `depth` steps up to each end to `steps` after it, and their places in a `Layout`."""
    order = np.argsort(ends.keys)
    keys = ends.keys[order]

    def job(block: Block) -> tuple[list[Integers], list[pl.DataFrame]]:
        ticks = block.ticks
        series = order[np.minimum(np.searchsorted(keys, ticks.series), len(keys) - 1)]
        place = ticks.steps - ends.steps[series] + depth - 1
        near = (ends.keys[series] == ticks.series) & (ticks.steps >= 0) & (place >= 0) & (place < depth + steps)
        return [(series * (depth + steps) + place)[near]], [block.where(near).frame(names)]

    places, frames = table.fold(job, add, Needs(frozenset(names)) | _ON_THE_CLOCK)
    return np.concatenate(places), pl.concat(frames, how="vertical_relaxed")


def unchanging(table: Table, names: Sequence[str]) -> list[str]:
    """The columns that have one value in each series."""

    def job(block: Block) -> list[pl.DataFrame]:
        columns = [own.alias(f"c{at}") for at, own in enumerate(block.frame(names))]
        return [extremes(pl.DataFrame([pl.Series("key", block.ticks.series), *columns, *map(_upper, columns)]))]

    def extremes(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.group_by("key").agg(pl.col("^c[0-9]+$").min(), pl.col("^c[0-9]+ upper$").max())

    found = extremes(pl.concat(table.fold(job, add, Needs(frozenset(names)) | _ON_THE_CLOCK), how="vertical_relaxed"))
    return [name for at, name in enumerate(names) if found[f"c{at}"].equals(found[f"c{at} upper"])]


def _upper(column: pl.Series) -> pl.Series:
    return column.alias(f"{column.name} upper")


class Times(NamedTuple):
    grid: Floats  # a row for each series, of its last time and those to come
    beyond: Mask  # where they are later than any of the table's
    cadence: Cadence


def times_after(table: Table, time: str, ends: Ends, steps: int) -> Times:
    """The table's own times while they last, and then more at the same step."""
    first, times = 0, table.timeline.times
    if times is None:  # each row is a step
        first = max(int(ends.steps[0]) - _TIMES_SEEN, 0)

        def job(block: Block) -> list[Floats]:
            return [block.column(time).data[(block.rows > first) & (block.rows <= ends.steps[0] + steps + 1)]]

        times = np.concatenate(table.fold(job, add, Needs(frozenset([time]))))
    if len(times) < 2:
        raise ResidqlError(
            f"`{time}` has only one value, so the clock has no step to go on by", "`time` sets the clock"
        )
    cadence = cadence_of(times[-_TIMES_SEEN:], table.columns[time].kind, steps)
    places = ends.steps[:, None] - first + np.arange(steps + 1)
    return Times(np.append(times, cadence.following)[places], places >= len(times), cadence)
