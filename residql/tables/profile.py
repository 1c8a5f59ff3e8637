"""What `describe` says of each column."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Integers
from residql.engine.fold import add
from residql.engine.moments import Moments
from residql.tables.block import Block, Needs
from residql.tables.table import Table
from residql.tables.values import Column, Values, spelled

BINS = 10
_MOST_LEVELS = 1_000
_SUMMARY_WIDTH = 35


class ColumnProfile(NamedTuple):
    column: str
    type: str
    missing: int
    min: float | None  # of a date, in days from 1970
    mean: float | None
    max: float | None
    sd: float | None
    skew: float | None
    levels: int | None  # of text; None where there are too many to count
    summary: str  # in words: a date's range, or the commonest levels
    histogram: tuple[int, ...]


@dataclass(frozen=True)
class TableProfile:
    name: str
    n: int
    rows: tuple[ColumnProfile, ...]
    notes: tuple[str, ...]


class _Count(NamedTuple):
    missing: int
    infinite: int
    moments: Moments
    levels: Counter[str] | None

    @classmethod
    def of(cls, values: Values) -> "_Count":
        finite = values.data[np.isfinite(values.data)]
        missing = int(values.absent.sum())
        levels: Counter[str] | None = None
        if values.kind == "text" and len(values.levels) <= _MOST_LEVELS:
            counts = np.bincount(finite.astype(np.int64), minlength=len(values.levels)).tolist()
            levels = +Counter(dict(zip(values.levels, counts, strict=True)))
        return cls(missing, len(values.data) - missing - len(finite), Moments.of(finite), levels)

    def merge(self, other: "_Count") -> "_Count":
        levels = None if self.levels is None or other.levels is None else self.levels + other.levels
        levels = levels if levels is None or len(levels) <= _MOST_LEVELS else None
        return _Count(
            self.missing + other.missing, self.infinite + other.infinite, self.moments.merge(other.moments), levels
        )


def profile(table: Table) -> TableProfile:
    names = [name for name, column in table.columns.items() if not column.defect]
    needs = Needs(frozenset(names))

    def first_pass(block: Block) -> tuple[int, list[_Count]]:
        return len(block), [_Count.of(block.column(name)) for name in names]

    def merge(a: tuple[int, list[_Count]], b: tuple[int, list[_Count]]) -> tuple[int, list[_Count]]:
        return a[0] + b[0], [first.merge(second) for first, second in zip(a[1], b[1], strict=True)]

    n, counted = table.fold(first_pass, merge, needs)
    counts = dict(zip(names, counted, strict=True))

    def bars(block: Block) -> tuple[Integers, ...]:
        return tuple(_bars(block.column(name), counts[name].moments) for name in names)

    histograms = dict(zip(names, table.fold(bars, add, needs), strict=True))
    rows = tuple(_profile(column, counts.get(name), histograms.get(name)) for name, column in table.columns.items())
    defects = tuple(f"{column.defect[0]}." for column in table.columns.values() if column.defect)
    return TableProfile(table.name, n, rows, defects)


def _bars(values: Values, moments: Moments) -> Integers:
    low, high = moments.extent.low / 2, moments.extent.high / 2  # halved, so that their difference cannot overflow
    if values.kind == "text" or not low < high:
        return np.zeros(0, dtype=np.int64)
    shares = (values.data[np.isfinite(values.data)] / 2 - low) / (high - low)
    return np.bincount(np.minimum(shares * BINS, BINS - 1).astype(np.int64), minlength=BINS)


def _profile(column: Column, count: _Count | None, bars: Integers | None) -> ColumnProfile:
    blank = ColumnProfile(column.name, column.kind, 0, None, None, None, None, None, None, "", ())
    if count is None or bars is None:
        return blank._replace(type="unusable")
    blank, extent = blank._replace(missing=count.missing), count.moments.extent
    if column.kind == "text":
        if count.levels is None:
            return blank._replace(summary=f"over {_MOST_LEVELS:,} levels")
        commonest = sorted(count.levels.items(), key=lambda pair: (-pair[1], pair[0]))
        listed = [f"{level} ({size:,})" for level, size in commonest[:4]]
        while len(listed) > 1 and len(", ".join(listed)) > _SUMMARY_WIDTH:
            listed.pop()
        summary = ", ".join(listed) + ", ..." * (len(commonest) > len(listed))
        return blank._replace(
            levels=len(commonest), summary=summary, histogram=tuple(size for _, size in commonest[:BINS])
        )
    summary = f"{count.infinite:,} infinite" if count.infinite else ""
    if not extent.size:
        return blank._replace(summary=summary)
    if column.kind == "date":
        summary = f"{spelled('date', extent.low)} to {spelled('date', extent.high)}"
    elif column.kind == "boolean":
        summary = f"true ({extent.total:,.0f}), false ({extent.size - extent.total:,.0f})"
    figures = (extent.low, extent.mean, extent.high, count.moments.sd, count.moments.skew)
    return ColumnProfile(*blank[:3], *figures, None, summary, tuple(bars.tolist()))
