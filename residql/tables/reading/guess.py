"""Columns that a file's two ends show to be plain numbers, which polars can then parse as it reads."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from residql.tables.reading import dates, numbers
from residql.tables.reading.cells import Row, at, is_gap, is_number
from residql.tables.reading.options import ReadOptions

EXACT_BELOW = 2**53
STORED = "stored"  # in place of a decimal mark, for numbers that were never text
_WHOLE = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,14})").fullmatch
_PLAIN = re.compile(numbers.PLAIN).fullmatch
_WITH_COMMA = r"^-?(?:0|[1-9][0-9]*)(?:,[0-9]+)?$"
_UNPADDED = r"^[-+]?(?:0|[1-9][0-9]*)$"
_JUDGED = 100


class Guess(NamedTuple):
    """It is checked against every cell, and dropped wherever it fails."""

    mark: str | None  # the decimal mark; None for whole numbers
    gap: str | None = None  # how the column spells a missing value
    digits: int = 1  # of the shortest whole number; a smaller value may have had zeros in front
    may_turn_decimal: bool = True  # false where 1.234 might be a thousand

    def parsed(self, cells: pl.Series) -> pl.Series | None:
        """Text or numbers as numbers, or None if the guess does not hold."""
        values = cells
        if cells.dtype == pl.String:
            cells = cells.replace(self.gap, None) if self.gap else cells
            if self.mark == ",":
                if not cells.str.contains(_WITH_COMMA).all():
                    return None
                cells = cells.str.replace(",", ".", literal=True)
            values = cells.cast(pl.Float64, strict=False)
            if values.null_count() > cells.null_count():
                return None
        if self.mark or values.null_count() == len(values):
            return values
        if not is_whole(values):
            return values if self.may_turn_decimal else None
        low, high = extent(values)
        padded = self.digits > 1 and 0 <= low < 10 ** (self.digits - 1)
        if padded and cells.dtype == pl.String:
            padded = not cells.str.contains(_UNPADDED).all()
        return None if padded or max(-low, high) >= EXACT_BELOW else values


def is_whole(values: pl.Series) -> bool:
    return bool((values.floor() == values).all())


def extent(values: pl.Series) -> tuple[float, float]:
    low, high = values.min(), values.max()
    return (low, high) if isinstance(low, float) and isinstance(high, float) else (0.0, 0.0)


def guesses_of(rows: Sequence[Row], names: Sequence[str], separator: str, options: ReadOptions) -> dict[str, Guess]:
    rows = rows[:: len(rows) // _JUDGED + 1]
    commas = any("," in cell and is_number(cell) for row in rows for cell in row)
    trusted = options.decimal == "." or (options.decimal is None and separator != ";" and not commas)
    guesses = {}
    for position, name in enumerate(names):
        written = {at(row, position) for row in rows} - {""}
        gaps = {cell for cell in written if is_gap(cell) or (cell in options.missing and not _PLAIN(cell))}
        cells, gap = written - gaps, min(gaps, default=None)
        if not cells or len(gaps) > 1 or _may_be_dates(cells, options):
            continue
        wholes = [cell for cell in cells if _WHOLE(cell)]
        if len(wholes) == len(cells):
            widths = set(map(len, cells))
            # Codes that are padded with zeros have one width. Widths that run on are those of plain numbers.
            guesses[name] = Guess(None, gap, 1 if min(widths) + 1 in widths else min(widths), trusted)
            continue
        mark = _evident_mark(cells.difference(wholes), trusted and (separator == "," or not wholes))
        if mark and options.decimal in (None, mark):
            guesses[name] = Guess(mark, gap)
    return guesses


def _evident_mark(cells: set[str], trusted: bool) -> str | None:
    if any(cell.isdigit() for cell in cells):  # a code, or too long to hold
        return None
    evident = not all(re.match(numbers.TWO_WAY, cell) for cell in cells)
    if all(map(_PLAIN, cells)):
        return "." if trusted or evident else None
    return "," if evident and all(re.match(_WITH_COMMA, cell) for cell in cells) else None


def _may_be_dates(cells: set[str], options: ReadOptions) -> bool:
    return options.dates is not None and dates.formatted(pl.Series(list(cells)), options.dates).count() > 0
