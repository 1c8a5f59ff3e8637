"""Opens a sheet of a workbook. Its layout and its text cells are judged as those of a CSV file are."""

import io
from collections.abc import Collection, Sequence
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any, NamedTuple
from zipfile import BadZipFile

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from residql.errors import ResidqlError
from residql.tables.reading.cells import Row, filled, is_value
from residql.tables.reading.content import Spooled, Stored, unreadable
from residql.tables.reading.footer import data_end
from residql.tables.reading.guess import STORED, Guess, is_whole
from residql.tables.reading.layout import distinct_names, layout_of
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.sections import AHEAD, other_table_note, starts_table, title_of
from residql.tables.reading.strays import without_strays
from residql.tables.reading.survey import ParsedCells, Sheet, without_blank_rows
from residql.words import counted, exact_number, listing

_END_ROWS = 500
_A_TABLE = 3
_DAY_ZERO = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}  # of Excel's two calendars

_Values = list[list[Any]]  # rows of cells as the workbook stores them, with None for an empty one or an error


class _Grid(NamedTuple):
    label: str
    text: dict[str, pl.Series]
    numbers: dict[str, pl.Series]  # the columns that the workbook itself stores as numbers
    blank: int

    def first_read(self) -> ParsedCells:
        guesses = {name: Guess(None if _is_countable(values) else STORED) for name, values in self.numbers.items()}
        return ParsedCells(self, self.text | self.numbers, guesses, self.blank)

    def read(self, names: Collection[str], as_text: Collection[str]) -> dict[str, pl.Series]:
        return {name: cells for name, cells in self.text.items() if name in names}

    def joined(self, later: Any) -> "_Grid":
        raise AssertionError("a sheet is one piece")


def open_sheet(content: Stored | Spooled, options: ReadOptions) -> Sheet | None:
    """None if it holds nothing."""
    options.allow("a workbook", "sheet", "header", "decimal", "missing", "dates", "text")
    data, label = content.read(0, content.size), content.label
    best: tuple[int, str, _Values, list[str]] | None = None
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for title in _candidates(book, label, options.sheet):
            tidy, notes = without_strays(data, title, label)
            values, merged = _values(CalamineWorkbook.from_filelike(io.BytesIO(tidy)) if notes else book, title)
            if (merit := _merit(_rows(values[:_END_ROWS]))) > (best[0] if best else 0):
                best = merit, title, values, notes + merged
            if merit == _A_TABLE:
                break
    except (CalamineError, BadZipFile) as error:
        raise unreadable(label, error) from None
    if best is None:
        return None
    _, title, values, notes = best
    if options.sheet is None and (others := [f'"{other}"' for other in book.sheet_names if other != title]):
        notes.insert(0, f'Read the sheet "{title}"; `load ... with sheet` chooses {listing(others, "or")}.')
    return _table(values, label, options, notes)


def _table(values: _Values, label: str, options: ReadOptions, notes: list[str]) -> Sheet:
    head = _rows(values[: _END_ROWS + (options.header or 0)])
    layout = layout_of(head, range(1, len(head) + 1), options, label)
    other = layout.other or _later_table(values, len(head) - AHEAD, layout.names, head[layout.start :])
    body = values[layout.start : other]
    if other:
        above = _rows(body[-AHEAD:])
        body = body[: len(body) - len(above) + title_of(above, len(above))]
    # Of a run of empty rows one is enough, however far down a note stands.
    written = (p for p in range(len(body) - 1, -1, -1) if _count(body[p]) or (p and _count(body[p - 1])))
    last = sorted(islice(written, _END_ROWS))
    kept, below = data_end(_rows([body[p] for p in last]), len(layout.names), len(last) < _END_ROWS)
    body = body[: last[kept - 1] + 1 if kept else 0]
    names, repeats = distinct_names(layout.names)
    columns = dict(zip(names, zip(*body, strict=True) if body else [()] * len(names), strict=False))
    unnamed = frozenset(name for name, own in zip(names, layout.names, strict=True) if not own)
    columns = {name: cells for name, cells in columns.items() if name not in unnamed or _count(cells)}
    stored = [name for name, cells in columns.items() if _are_numbers(cells)]
    text, blank = without_blank_rows({name: _text(cells, name in stored) for name, cells in columns.items()})
    numbers = {name: text[name].cast(pl.Float64) for name in stored if not options.dates}
    notes = [*notes, *layout.notes, *repeats, *below, *([other_table_note(other + 1)] if other else [])]
    return Sheet(label, list(columns), unnamed, "", [_Grid(label, text, numbers, len(blank))], None, notes)


def _candidates(book: CalamineWorkbook, label: str, sheet: str | int | None) -> list[str]:
    titles = book.sheet_names
    if sheet is None:
        grids = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
        return [own.name for own in sorted(grids, key=lambda own: own.visible != SheetVisibleEnum.Visible)]
    if isinstance(sheet, int) and sheet <= len(titles):
        return [titles[sheet - 1]]
    if found := [title for title in titles if title.strip().casefold() == str(sheet).strip().casefold()]:
        return found
    choices = listing((f'"{title}"' for title in titles), "or", 20)
    raise ResidqlError(f'"{label}" has no sheet "{sheet}"', f"choose {choices}")


def _values(book: CalamineWorkbook, title: str) -> tuple[_Values, list[str]]:
    """From row 1 and the first column in use. A cell that is merged down some rows holds its value in each."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    top, left = sheet.start or (0, 0)
    values: _Values = [[None] * sheet.width] * top + sheet.to_python(empty_as_none=True)
    spread = [
        (row, column - left, values[first][column - left])
        for (first, column), (last, _) in merged
        if 0 <= column - left < sheet.width
        for row in range(first + 1, min(last + 1, len(values)))
        if _count(values[row]) and values[first][column - left] is not None
    ]
    for row, column, value in spread:
        values[row][column] = value
    return values, [f"Filled {counted(len(spread), 'cell')} from the merged cells that cover them."] if spread else []


def _later_table(values: _Values, start: int, names: Row, sample: Sequence[Row]) -> int | None:
    """The row of names of another table, below the rows that the layout was found in."""
    for position in range(max(start, _END_ROWS - AHEAD), len(values)):
        set_off = _count(values[position - 1]) < 2 <= _count(values[position])
        if set_off and starts_table(_rows(values[position - 3 : position + AHEAD]), 3, names, sample):
            return position
    return None


def _count(row: Sequence[Any]) -> int:
    return len(row) - row.count(None)


def _rows(values: _Values) -> list[Row]:
    return [["" if cell is None else _spelled(cell).strip() for cell in row] for row in values]


def _are_numbers(cells: Sequence[Any]) -> bool:
    kinds = set(map(type, cells)) - {type(None)}
    return bool(kinds) and kinds <= {int, float}


def _text(cells: Sequence[Any], numeric: bool) -> pl.Series:
    if numeric:
        return pl.Series("cell", cells, pl.Float64).cast(pl.String).str.strip_suffix(".0")
    if any(isinstance(cell, time) for cell in cells):  # a clock's format shows 25 hours as a time on the first day
        cells = [c - _DAY_ZERO[c.year] if isinstance(c, datetime) and c.year in _DAY_ZERO else c for c in cells]
    return pl.Series(
        "cell", [cell if cell is None or type(cell) is str else _spelled(cell) for cell in cells], pl.String
    )


def _spelled(cell: Any) -> str:
    """As a CSV file would hold it, with every digit."""
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}{str(rest)[1:]}"
    if isinstance(cell, float):
        return exact_number(cell)
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _merit(rows: Sequence[Row]) -> int:
    """A cover sheet, with its few lines of text, ranks below a table."""
    if sum(any(map(is_value, row)) for row in rows) > 2:
        return _A_TABLE
    return 2 if sum(filled(row) > 1 for row in rows) > 1 else int(any(map(any, rows)))


def _is_countable(values: pl.Series) -> bool:
    return is_whole(values) and bool((values.abs() < 9e18).all())
