"""Turns a column's cells into its values, in the one way that was decided for the whole column."""

from typing import Literal, NamedTuple

import polars as pl

from residql.tables.reading import dates, numbers
from residql.tables.reading.cells import is_number
from residql.tables.values import Column


class Conversion(NamedTuple):
    column: Column
    to: Literal["text", "whole", "number", "boolean", "date", "moment"] = "text"
    way: str = "."  # a decimal mark, "duration", an order of day and month, or a date format
    missing: tuple[str, ...] = ()
    tidy: bool = False  # whether text is known to need no trimming and to hold no missing marks
    first_year: int | None = None  # of the hundred in which two-digit years fall

    @property
    def numeric(self) -> bool:
        return self.to in ("whole", "number")

    def applied(self, cells: pl.Series) -> pl.Series:
        """`cells` are text, or for a numeric column may be numbers already."""
        if cells.dtype == pl.String and not self.tidy:
            cells = tidied(cells) if self.to == "text" else cells.str.strip_chars()
            cells = cells.set(cells.is_in(["", *self.missing]), None)
        if self.way == "duration":
            return numbers.seconds_of(cells)
        if self.numeric:
            return self._numbers(cells)
        if self.to == "boolean":
            return cells.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        if self.to == "text":
            return cells
        moments = dates.dates_of(cells, self.way, self.first_year)
        return moments.cast(pl.Date) if self.to == "date" else moments

    def _numbers(self, cells: pl.Series) -> pl.Series:
        values = numbers.numbers_of(cells, self.way) if cells.dtype == pl.String else cells
        values = without_marks(values, self.missing, self.way)
        if self.to == "number":
            return values
        whole = values.cast(pl.Int64, strict=False)
        if cells.dtype != pl.String:
            return whole
        return cells.cast(pl.Int64, strict=False).fill_null(whole).set(whole.is_null(), None)  # exact past 2^53


def tidied(cells: pl.Series) -> pl.Series:
    """Text that looks the same is the same level, however its accents and spaces were typed."""
    return cells.str.strip_chars().str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def without_marks(values: pl.Series, missing: tuple[str, ...], mark: str = ".") -> pl.Series:
    """A numeric mark is matched by value, so -999 also covers -999.0."""
    written = [text for text in missing if is_number(text)]
    if not written:
        return values
    cells = pl.Series(written)
    codes = cells.cast(pl.Float64, strict=False).fill_null(numbers.numbers_of(cells, mark)).drop_nulls()
    codes = codes.cast(values.dtype if values.dtype.is_float() else pl.Float64)
    return values.set(values.cast(codes.dtype).is_in(codes.to_list()), None)
