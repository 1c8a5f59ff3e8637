"""What `describe` says of each column."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Integers
from residql.engine.fold import Summary, add
from residql.engine.moments import Moments
from residql.tables.block import Block, Needs
from residql.tables.table import Table
from residql.tables.values import Column, Index, Values, spelled

BINS = 10
Cell = tuple[str, int]  # a column, and a group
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
    n: int = 0  # the rows described, those where it is missing included
    group: str | None = None


class Split(NamedTuple):
    columns: tuple[str, ...]  # that make them
    names: Sequence[str]
    codes: Callable[[Block], Integers]  # each row's position in `names`
    needs: Needs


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


def profile(table: Table, groups: Split | None = None) -> TableProfile:
    """With `groups`, each column is described within each of them, and their histograms share one axis."""
    named = groups.columns if groups else ()
    names = [name for name, column in table.columns.items() if not column.defect and name not in named]
    needs = Needs(frozenset(names)) | (groups.needs if groups else Needs())
    labels: Sequence[str | None] = groups.names if groups else [None]

    def by_group(summary: Callable[[str, Values], Summary], block: Block) -> dict[Cell, Summary]:
        codes = groups.codes(block) if groups else None
        members: dict[int, Index] = (
            {0: slice(None)} if codes is None else {at: np.flatnonzero(codes == at) for at in set(codes.tolist())}
        )
        return {
            (name, at): summary(name, block.column(name).take(rows)) for name in names for at, rows in members.items()
        }

    def fold(
        summary: Callable[[str, Values], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> dict[Cell, Summary]:
        def merged(a: dict[Cell, Summary], b: dict[Cell, Summary]) -> dict[Cell, Summary]:
            return a | {key: merge(a[key], own) if key in a else own for key, own in b.items()}

        return table.fold(partial(by_group, summary), merged, needs)

    counts = fold(lambda name, values: _Count.of(values), _Count.merge)
    whole = {name: reduce(Moments.merge, (counts[name, at].moments for at in range(len(labels)))) for name in names}
    histograms = fold(lambda name, values: _bars(values, whole[name]), add)
    rows = tuple(
        _profile(column, counts.get((name, at)), histograms.get((name, at)))._replace(group=label)
        for name, column in table.columns.items()
        if name not in named
        for at, label in enumerate(labels)
    )
    defects = tuple(f"{column.defect[0]}." for column in table.columns.values() if column.defect)
    n = table.fold(len, add, Needs()) if table.filters else table.height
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
    extent = count.moments.extent
    blank = blank._replace(missing=count.missing, n=count.missing + count.infinite + extent.size)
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
    return ColumnProfile(*blank[:3], *figures, None, summary, tuple(bars.tolist()), blank.n)
