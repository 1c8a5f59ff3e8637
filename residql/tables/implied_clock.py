"""The clock of a table that was given none: a sole column of dates or years, a panel's, or the order of the rows."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from residql.engine.arrays import Floats
from residql.errors import ResidqlError
from residql.tables.block import Block, Needs
from residql.tables.clock import Clock
from residql.words import listing

if TYPE_CHECKING:
    from residql.tables.table import Table

_LOOKED_AT = 50_000
_YEAR_WORDS = {"year", "yr", "fy", "fyear", "jahr", "annee", "année", "ano", "año", "anno"}
_CALENDAR_WORDS = {"month", "mon", "mo", "quarter", "qtr", "week", "wk", "day", "weekday", "hour", "hr", "minute"}
_TIME_WORDS = {"time", "t", "period", "wave", "visit", "date"} | _YEAR_WORDS | _CALENDAR_WORDS
_CALENDAR_LEVELS = {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"}
_CALENDAR_LEVELS |= {"q1", "q2", "q3", "q4"}


class Implied(NamedTuple):
    clock: Clock  # the likeliest, even where there is a doubt
    doubt: tuple[str, str] | None = None  # why it may not be taken for granted, and the hint

    def certain(self) -> Clock:
        if self.doubt:
            raise ResidqlError(*self.doubt)
        return self.clock


def implied_clock(table: "Table") -> Implied:
    """`table` has all its rows. Its first rows decide; the timeline then checks every one."""
    dated, named = _time_columns(table)
    times = {name: _looked_at(table, name, [name]).to_series().to_numpy() for name in (*dated, *named)}
    dated = [name for name in dated if table.columns[name].kind == "date" or _are_years(name, times[name])]
    distinct = {name: len(np.unique(own)) for name, own in times.items()}
    sole = [name for name in dated if distinct[name] == len(times[name]) > 1]
    if in_order := [name for name in sole if (np.diff(times[name]) > 0).all()]:
        return Implied(Clock(in_order[0]))
    repeating = [name for name in (*dated, *named) if 1 < distinct[name] < len(times[name])]
    if not any((np.diff(times[name]) < 0).all() for name in sole):
        for name in sorted(repeating, key=lambda name: (name not in dated, -distinct[name])):
            if groups := series_columns(table, name):
                return _panel(table, Clock(name, groups))
    if sole:
        return _one_of(table, sole, times)
    for name in (name for name in dated if name in repeating):
        if doubt := _out_of_row_order(table, name, times[name]):
            return Implied(Clock(), doubt)
    return Implied(Clock())


def _panel(table: "Table", clock: Clock) -> Implied:
    message = f"{table.name} looks like a panel, with a series for each {listing(clock.groups)}, and has no clock"
    hint = f"type `{clock.statement} on {table.typed}` first, or `time row` if its rows are one series as they stand"
    return Implied(clock, (message, hint))


def _one_of(table: "Table", sole: list[str], times: dict[str, Floats]) -> Implied:
    """Several columns will do if they put the rows in the same order."""
    clock = Clock(sole[0])
    if all(np.array_equal(np.argsort(times[name]), np.argsort(times[sole[0]])) for name in sole[1:]):
        return Implied(clock)
    message = f"the rows of {table.name} could be put in order by {listing(sole, 'or')}"
    return Implied(clock, (message, f"choose one first, as in `{clock.statement} on {table.typed}`, or `time row`"))


def _out_of_row_order(table: "Table", name: str, times: Floats) -> tuple[str, str] | None:
    """A time that repeats, and that runs backwards or starts again, shows that the rows are not one series."""
    moves = np.diff(times)
    rises, falls = int((moves > 0).sum()), int((moves < 0).sum())
    if falls and rises > 2 * falls and len(np.unique(times)) <= 0.75 * len(times):
        message = f"{table.name} looks like several series, since {name} starts again, and has no clock"
        way = f"`{Clock(name).statement} by GROUP on {table.typed}`, naming what tells the series apart"
    elif falls > 2 * rises + 1:
        message = f"{table.name} lists its latest {name} first, and has no clock"
        way = "`time COLUMN`, with a column that differs in every row (`derive` can make one)"
    else:
        return None
    return message, f"type {way}; or `time row` if its rows are one series as they stand"


def series_columns(table: "Table", time: str) -> tuple[str, ...]:
    """The column, or two, whose values each have a time only once, and too seldom twice for that to be chance."""
    usable = [name for name, own in table.columns.items() if name != time and not own.defect and own.kind != "date"]
    frame = _looked_at(table, time, [time, *(name for name in usable if not _looks_back(table, name))])
    counts = {own.name: own.n_unique() for own in frame if own.name != time and _could_group(own)}
    names = sorted(counts, key=lambda name: (counts[name], table.columns[name].kind != "text"))
    calendar = [name for name in (time, *names) if _is_calendar_part(frame.get_column(name))]
    parts = [name for name in calendar if name != time]
    if parts and not _pairs(frame, time, *parts):  # years and their months are one series
        return ()
    names = [name for name in names if name not in calendar]
    by_time, every = _pairs(frame, time), frame.height * (frame.height - 1) // 2
    texts = [name for name in names if table.columns[name].kind == "text"][:8]
    for within in ([], parts) if parts else ([],):
        for groups in (*((name,) for name in names), *combinations(texts, 2)):
            repeats = _pairs(frame, time, *within, *groups)
            by_chance = _pairs(frame, *groups) * (_pairs(frame, time, *within) if within else by_time) / every
            is_grid = len(groups) == 1 and counts[groups[0]] * frame.get_column(time).n_unique() == frame.height
            if (is_grid and not repeats) or by_chance > 6 + 10 * repeats:
                return groups
    return ()


def _pairs(frame: pl.DataFrame, *names: str) -> int:
    """How many pairs of rows agree in all these columns."""
    keys = pl.DataFrame([frame.get_column(name).alias(f"c{at}") for at, name in enumerate(names)])
    sizes = keys.group_by(keys.columns).len().get_column("len").to_numpy().astype(np.int64)
    return int(sizes @ (sizes - 1)) // 2


def _could_group(column: pl.Series) -> bool:
    column = column.alias("values")
    whole = not column.dtype.is_float() or (column.drop_nans() % 1 == 0).all()
    return bool(whole) and 1 < column.n_unique() < len(column) and column.null_count() <= len(column) / 10


def _is_calendar_part(column: pl.Series) -> bool:
    if _words(column.name) & _TIME_WORDS:
        return True
    levels = column.alias("values").drop_nulls().unique().head(13)
    return not levels.dtype.is_numeric() and {str(level)[:3].lower() for level in levels} <= _CALENDAR_LEVELS


def _words(name: str) -> set[str]:
    """In the singular."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return {word.removesuffix("s") for word in words}


def _looks_back(table: "Table", name: str) -> bool:
    return table.stored(Needs(frozenset([name]))).lookback > 0


def _time_columns(table: "Table") -> tuple[list[str], list[str]]:
    """Those that may be dates or years, and other numbers that are named as times are."""
    usable = [own for own in table.columns.values() if not own.defect and not _looks_back(table, own.name)]
    numbers = [own.name for own in usable if own.kind == "number" and own.name not in table.derived]

    def years(block: Block) -> list[str]:
        values = {name: (data := block.column(name).data)[~np.isnan(data)] for name in numbers}
        return [name for name, own in values.items() if len(own) and 1500 <= own.min() <= own.max() <= 2200]

    dated = [own.name for own in usable if own.kind == "date"] + next(table.map(years, Needs(frozenset(numbers))))
    return dated, [name for name in numbers if name not in dated and _words(name) & _TIME_WORDS]


def _are_years(name: str, values: Floats) -> bool:
    """Numbers of that size are years if they are named so, or evenly spaced by no more than a year."""
    steps = np.diff(np.unique(values))
    if _words(name) & _TIME_WORDS:
        return True
    return len(steps) > 1 and steps.min() <= 1 and bool(np.mean(steps < 1.1 * steps.min()) >= 0.9)


def _looked_at(table: "Table", time: str, names: Sequence[str]) -> pl.DataFrame:
    """Rows that have a time, with that as a number: the first that are at the first row's time, and the first others.

    So a large panel shows both its groups and its times, whichever it is sorted by.
    """

    def timed(block: Block) -> tuple[Block, Floats]:
        times = block.column(time).data
        return block.where(np.isfinite(times)), times[np.isfinite(times)]

    def first(block: Block) -> Floats:
        return timed(block)[1][:1]

    start = next((float(own[0]) for own in table.map(first, Needs(frozenset([time]))) if len(own)), np.nan)

    def job(block: Block) -> pl.DataFrame:
        block, times = timed(block)
        return pl.DataFrame([pl.Series(time, times), *block.frame(name for name in names if name != time)])

    def wanted() -> Iterator[pl.DataFrame]:
        at_start = others = 0
        for frame in table.map(job, Needs(frozenset(names))):
            starts = frame.get_column(time).to_numpy() == start
            keep = np.where(starts, at_start < _LOOKED_AT, others < _LOOKED_AT)
            at_start, others = at_start + int(starts.sum()), others + int((~starts).sum())
            yield frame.filter(keep)
            if min(at_start, others) >= _LOOKED_AT:
                return

    return pl.concat(wanted(), how="vertical_relaxed")
