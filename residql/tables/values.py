"""One block of one column, as numbers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from residql.engine.arrays import Floats, Integers, Mask
from residql.syntax.expressions import Expr
from residql.words import exact_number

Kind = Literal["number", "boolean", "date", "text"]
Index = Integers | slice

_MICROSECONDS_A_DAY = 86_400e6


class Column(NamedTuple):
    name: str
    kind: Kind
    defect: tuple[str, str | None] | None = None  # the message and hint that refuse any use of it
    levels: tuple[str, ...] = ()  # in their order, where the file declares one
    codes: tuple[float, ...] | None = None  # the number that each of those levels labels
    convertible: bool = False  # whether `number`, `text` and `date` may read its cells despite the defect


class Fault(NamedTuple):
    """Rows where `expr` has no finite value, though nothing is missing."""

    expr: Expr
    rows: Mask


class Values(NamedTuple):
    """NaN is missing. Booleans are 0 and 1, dates count days from 1970, and text holds positions in `levels`.

    Text that stands for numbers, such as a month, has `ranks`: the number of each level, which also orders them.
    A spline's `data` has a column for each basis function.
    """

    kind: Kind
    data: Floats
    levels: tuple[str, ...] = ()
    ranks: tuple[float, ...] | None = None
    faults: tuple[Fault, ...] = ()
    ordered: bool = False  # whether `levels` are in a declared order, though they stand for no numbers

    def take(self, index: Index) -> "Values":
        faults = tuple(Fault(fault.expr, fault.rows[index]) for fault in self.faults)
        return self._replace(data=self.data[index], faults=faults)

    @property
    def absent(self) -> Mask:
        """Rows with no value, whether missing or faulty."""
        gaps = np.isnan(self.data)
        return np.asarray(gaps.any(axis=1)) if gaps.ndim == 2 else gaps

    @property
    def missing(self) -> Mask:
        gaps = self.absent
        for fault in self.faults:
            gaps &= ~fault.rows
        return gaps

    def by_level(self, numbers: "list[float] | tuple[float, ...] | Floats") -> Floats:
        """For text: the number given for each row's level."""
        return np.append(numbers, np.nan)[np.fmax(self.data, -1).astype(np.int64)]

    def as_categories(self) -> "Values":
        """Any kind as text, with a level for each value that occurs."""
        if self.kind == "text":
            return self
        distinct = np.unique(self.data[~self.absent]) + 0.0
        codes = np.where(self.absent, np.nan, np.searchsorted(distinct, self.data))
        ranks = tuple(distinct.tolist())
        return Values("text", codes, tuple(spelled(self.kind, rank) for rank in ranks), ranks, self.faults)

    def present_levels(self) -> dict[str, float]:
        """The categories that occur, each with its rank. Numbers and dates have none."""
        if self.kind not in ("text", "boolean"):
            return {}
        own = self.as_categories()
        present = np.flatnonzero(np.bincount(own.data[~own.absent].astype(np.int64))).tolist()
        return {own.levels[at]: own.ranks[at] if own.ranks else float(at if own.ordered else 0) for at in present}

    def group_keys(self) -> Integers:
        """A key for each row that is the same for equal values in any block. Nothing may be missing."""
        if self.kind != "text":
            return (self.data + 0.0).view(np.int64)
        return text_keys(self.levels)[self.data.astype(np.int64)]

    def spelled_at(self, position: int) -> str:
        value = float(self.data[position])
        if np.isnan(value):
            return "missing"
        return self.levels[int(value)] if self.kind == "text" else spelled(self.kind, value)

    def series(self, name: str) -> pl.Series:
        series = pl.Series("values", self.data, nan_to_null=True)
        if self.kind == "text":
            series = pl.Series([*self.levels, None], dtype=pl.String).gather(series.cast(pl.Int64))
        elif self.kind == "boolean":
            series = series.cast(pl.Boolean)
        elif self.kind == "date":
            series = (series * _MICROSECONDS_A_DAY).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
            if not (self.data % 1 > 0).any():
                series = series.cast(pl.Date)
        return series.alias(name)


def text_keys(texts: Sequence[str]) -> Integers:
    """Hashes, which differ between versions of polars and so must not be stored."""
    return pl.Series(texts, dtype=pl.String).hash(0).to_numpy().view(np.int64)


def spelled(kind: Kind, value: float) -> str:
    if kind == "boolean":
        return "true" if value else "false"
    if kind == "date" and abs(value) < 1e7:
        return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
    return exact_number(value)


def column_of(name: str, dtype: pl.DataType) -> Column:
    if dtype.is_numeric() or dtype == pl.Null:
        return Column(name, "number")
    if dtype == pl.Boolean:
        return Column(name, "boolean")
    if dtype in (pl.Date, pl.Datetime):
        return Column(name, "date")
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return Column(name, "text")
    message = f"`{name}` holds values of type {dtype.base_type()}, which a model cannot use"
    return Column(name, "text", (message, "convert it to numbers, text or dates"))


def values_of(series: pl.Series, column: Column) -> Values:
    kind = column.kind
    if series.dtype == pl.Float64:
        return Values(kind, series.to_numpy())
    series = series.alias("values")  # polars reads a name such as ^a$ as a pattern
    if kind == "text":
        text = series.cast(pl.String)
        levels = column.levels or text.unique().drop_nulls().sort()
        codes = text.cast(pl.Enum(levels)).to_physical()
        names = tuple(levels.to_list()) if isinstance(levels, pl.Series) else levels
        return Values(kind, codes.to_numpy().astype(np.float64), names, column.codes, (), bool(column.levels))
    if series.dtype == pl.Datetime:
        return Values(kind, series.dt.replace_time_zone(None).dt.epoch("us").to_numpy() / _MICROSECONDS_A_DAY)
    return Values(kind, series.cast(pl.Float64).to_numpy())
