"""Opens a sheet of a workbook. Its layout and its text cells are judged as those of a CSV file are."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import fastexcel
import polars as pl

from residql.errors import ResidqlError
from residql.tables.reading.cells import Row, filled, is_value
from residql.tables.reading.content import Spooled, Stored, unreadable
from residql.tables.reading.footer import data_end
from residql.tables.reading.guess import STORED, Guess, is_whole
from residql.tables.reading.layout import distinct_names, layout_of
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.survey import Cells, Sheet, without_blank_rows
from residql.words import exact_number, listing

_END_ROWS = 500
_A_TABLE = 3


class _Grid(NamedTuple):
    label: str
    text: dict[str, pl.Series]
    numbers: dict[str, pl.Series]  # the columns that the workbook itself stores as numbers
    blank: int

    def first_read(self) -> Cells:
        guesses = {name: Guess(None if _is_countable(values) else STORED) for name, values in self.numbers.items()}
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

    best: tuple[int, str, pl.DataFrame] | None = None
    for title in _candidates(book, label, options.sheet):
        text = cells(title, dtypes="string")
        if (merit := _merit(_rows(text.head(_END_ROWS)))) > (best[0] if best else 0):
            best = merit, title, text
        if merit == _A_TABLE:
            break
    if best is None:
        return None
    _, title, text = best
    head = _rows(text.head(_END_ROWS + (options.header or 0)))
    layout = layout_of(head, range(1, len(head) + 1), options, label)
    body = text.slice(layout.start)
    tail = _rows(body.tail(_END_ROWS))
    kept, below = data_end(tail, text.width, len(tail) == body.height)
    height = body.height - len(tail) + kept
    names, repeats = distinct_names(layout.names)
    exact = cells(title, dtypes="float").slice(layout.start, height)
    written = {
        name: _in_full(own.alias("cell"), values.alias("cell"))
        for name, own, values in zip(names, body.head(height), exact, strict=True)
    }
    written, blank = without_blank_rows(written)
    # Only columns that read as numbers are asked about: fastexcel logs a warning for one that is empty.
    plain = [position for position, name in enumerate(names) if _all_numbers(written[name]) and not options.dates]
    asked = {
        "schema_sample_rows": None,
        "skip_rows": layout.start,
        "n_rows": height,
        "use_columns": lambda column: column.index in plain,
    }
    stored = cells(title, **asked).dtypes if plain else []
    numbers = {
        names[position]: written[names[position]].cast(pl.Float64)
        for position, dtype in zip(plain, stored, strict=True)
        if dtype.is_numeric()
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
            sorted(titles, key=lambda title: book.load_sheet(title, n_rows=0, dtypes="string").visible != "visible")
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


def _all_numbers(text: pl.Series) -> bool:
    return 0 < text.cast(pl.Float64, strict=False).count() == text.count()


def _merit(rows: Sequence[Row]) -> int:
    """A cover sheet, with its few lines of text, ranks below a table."""
    if sum(any(map(is_value, row)) for row in rows) > 2:
        return _A_TABLE
    return 2 if sum(filled(row) > 1 for row in rows) > 1 else int(any(map(any, rows)))


def _is_countable(values: pl.Series) -> bool:
    return is_whole(values) and bool((values.abs() < 9e18).all())
