"""Opens a sheet of a workbook. Its layout and its text cells are judged as those of a CSV file are."""

from collections.abc import Collection
from typing import Any, NamedTuple

import fastexcel
import polars as pl

from residql.errors import ResidqlError
from residql.tables.reading.cells import Row
from residql.tables.reading.content import Spooled, Stored, unreadable
from residql.tables.reading.footer import data_end
from residql.tables.reading.guess import Guess, is_whole
from residql.tables.reading.layout import distinct_names, layout_of
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.survey import Cells, Sheet, without_blank_rows
from residql.words import exact_number, listing

_END_ROWS = 500


class _Grid(NamedTuple):
    label: str
    text: dict[str, pl.Series]
    numbers: dict[str, pl.Series]  # the columns that the workbook itself stores as numbers
    blank: int

    def first_read(self) -> Cells:
        guesses = {name: Guess(None if _is_countable(values) else ".") for name, values in self.numbers.items()}
        return Cells(self, self.text | self.numbers, guesses, self.blank)

    def read(self, names: Collection[str], as_text: Collection[str]) -> dict[str, pl.Series]:
        return {name: cells for name, cells in self.text.items() if name in names}

    def joined(self, later: Any) -> "_Grid":
        raise AssertionError("a sheet is one piece")


def open_sheet(content: Stored | Spooled, options: ReadOptions) -> Sheet | None:
    """None if it holds nothing."""
    options.allow("a workbook", "sheet", "header", "decimal", "missing", "dates", "text")
    try:
        return _opened(fastexcel.read_excel(content.read(0, content.size)), content.label, options)
    except fastexcel.FastExcelError as error:
        raise unreadable(content.label, error) from None


def _opened(book: fastexcel.ExcelReader, label: str, options: ReadOptions) -> Sheet | None:
    def cells(sheet: str, **how: Any) -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, **{"skip_rows": 0, **how}).to_polars()

    for title in _candidates(book, label, options.sheet):
        if (text := cells(title, dtypes="string")).width and any(map(any, head := _rows(text.head(_END_ROWS)))):
            break
    else:
        return None
    if options.header:
        head = _rows(text.head(_END_ROWS + options.header))
    layout = layout_of(head, range(1, len(head) + 1), options, label)
    body = text.slice(layout.start)
    tail = _rows(body.tail(_END_ROWS))
    kept, below = data_end(tail, text.width, len(tail) == body.height)
    height = body.height - len(tail) + kept
    names, repeats = distinct_names(layout.names)
    stored = cells(title, schema_sample_rows=None, skip_rows=layout.start, n_rows=height) if height else body.clear()
    exact = cells(title, dtypes="float").slice(layout.start, height)
    written = {
        name: _in_full(own.alias("cell"), values.alias("cell"))
        for name, own, values in zip(names, body.head(height), exact, strict=True)
    }
    written, blank = without_blank_rows(written)
    numbers = {
        name: values.alias("cell").filter(~pl.int_range(height, eager=True).is_in(blank.tolist()))
        for name, own, values in zip(names, stored, exact, strict=True)
        if own.dtype.is_numeric() and not options.dates and _all_stored(written[name], own)
    }
    others = [f'"{other}"' for other in book.sheet_names if other != title]
    chosen = f'Read the sheet "{title}"; `load ... with sheet` chooses {listing(others, "or")}.'
    notes = [*([chosen] if others and options.sheet is None else []), *layout.notes, *repeats, *below]
    unnamed = frozenset(name for name, own in zip(names, layout.names, strict=True) if not own)
    return Sheet(label, names, unnamed, "", [_Grid(label, written, numbers, len(blank))], None, notes)


def _candidates(book: fastexcel.ExcelReader, label: str, sheet: str | int | None) -> list[str]:
    titles = book.sheet_names
    if sheet is None:
        return (
            sorted(titles, key=lambda title: book.load_sheet(title, n_rows=0).visible != "visible")
            if titles[1:]
            else titles
        )
    if isinstance(sheet, int) and sheet <= len(titles):
        return [titles[sheet - 1]]
    if found := [title for title in titles if title.strip().casefold() == str(sheet).strip().casefold()]:
        return found
    choices = listing((f'"{title}"' for title in titles), "or", 20)
    raise ResidqlError(f'"{label}" has no sheet "{sheet}"', f"choose {choices}")


def _rows(frame: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in frame.iter_rows()]


def _in_full(text: pl.Series, values: pl.Series) -> pl.Series:
    """fastexcel rounds a number when it gives it as text."""
    rounded = (text.cast(pl.Float64, strict=False) != values).fill_null(False)
    if not rounded.any():
        return text
    return text.scatter(rounded.arg_true(), [exact_number(value) for value in values.filter(rounded)])


def _all_stored(text: pl.Series, values: pl.Series) -> bool:
    """False for a column with TRUE among its numbers, which fastexcel would count as 1."""
    return text.cast(pl.Float64, strict=False).count() >= values.count()


def _is_countable(values: pl.Series) -> bool:
    return is_whole(values) and bool((values.abs() < 9e18).all())
