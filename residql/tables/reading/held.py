"""Columns that are in memory already, as the contents of a table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from residql.engine.fold import ordered_map
from residql.tables.reading.conversion import without_marks
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.survey import Contents, ParsedCells, Sheet, survey
from residql.words import unknown

IF_CATEGORIES = "if these are categories, name the column in `load ... with text = ...`"


class Held(NamedTuple):
    frame: pl.DataFrame

    @property
    def height(self) -> int:
        return self.frame.height

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame([self.frame.get_column(name) for name in names])


class _Written(NamedTuple):
    label: str
    cells: dict[str, pl.Series]

    def first_read(self) -> ParsedCells:
        return ParsedCells(self, self.cells, {})

    def read(self, names: Collection[str], as_text: Collection[str]) -> dict[str, pl.Series]:
        return {name: self.cells[name] for name in names}

    def joined(self, later: Any) -> "_Written":
        raise AssertionError("these cells are one piece")


def judged(label: str, cells: Mapping[str, pl.Series], options: ReadOptions) -> tuple[Contents, pl.DataFrame]:
    """Columns of text, decided as those of a CSV file are."""
    piece = _Written(label, {name: own.alias("values") for name, own in cells.items()})
    contents = survey([Sheet(label, list(cells), frozenset(), ",", [piece], None, ())], options, ordered_map, True)
    return contents, contents.parts[0].read(list(cells))


def kept_as_text(options: ReadOptions, names: Collection[str]) -> set[str]:
    """The columns that the option `text` names."""
    spellings = {name.casefold(): name for name in names} | {name: name for name in names}
    for typed in options.text:
        if typed.casefold() not in spellings:
            raise unknown("column", typed, names, where=" for the option `text`")
    return {spellings.get(typed) or spellings[typed.casefold()] for typed in options.text}


def unmarked(values: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """With gaps where the option `missing` says."""
    if values.dtype.is_numeric():
        return without_marks(values, missing)
    return values.set(values.is_in(missing), None) if missing and values.dtype == pl.String else values
