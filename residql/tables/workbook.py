"""Rows to an Excel workbook. Every cell is written with its type, so text never becomes a formula or a link."""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import date, datetime
from decimal import Decimal
from typing import Any, BinaryIO

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError, FileSizeError

from residql import limits
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.tables.cells import by_column, flat

_HINT = "write a .csv or .parquet file, which has no such limit"
_FIRST_DAY = (1900, 3)  # Excel has no earlier dates, or has them one day out
_WHOLE_DIGITS = 15


class _Exact(float):
    """xlsxwriter formats a number to 16 digits, and some need 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


def refuse_long(count: int) -> None:
    limits.enforce(count, limits.EXCEL_ROWS, "this Excel sheet would have {} rows under its header", _HINT)


def write_workbook(batches: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    # Rows wait on disk until the book is closed: beside it, since a session may write nowhere else.
    # The folder is named before it is made, so that it is removed however soon a signal comes.
    scratch = f"{file.name}.rows"
    with ExitStack() as cleaning:
        cleaning.callback(shutil.rmtree, scratch, ignore_errors=True)
        os.mkdir(scratch, 0o700)
        book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True})
        sheet = _Sheet(book)
        with closing(sheet):
            for batch in batches:
                sheet.extend(batch)
            try:
                book.close()
            except FileCreateError as error:
                raise error.args[0] from None
            except FileSizeError:
                raise ResidqlError("these rows are more than an Excel file can hold", _HINT) from None


class _Sheet:
    def __init__(self, book: Any) -> None:
        self._cells = book.add_worksheet()
        self._cells.freeze_panes(1, 0)
        self._plain, self._bold = book.add_format(), book.add_format({"bold": True})
        self._day = book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._row = 0

    def extend(self, batch: pl.DataFrame) -> None:
        if not self._row:
            self._head(batch)
        refuse_long(self._row - 1 + batch.height)
        for values in by_column(batch, flat).iter_rows():
            checkpoint()
            for column, value in enumerate(values):
                if value is not None:
                    self._put(column, value)
            self._row += 1

    def close(self) -> None:
        self._cells.fh.close()

    def _head(self, batch: pl.DataFrame) -> None:
        limits.enforce(batch.width, limits.EXCEL_COLUMNS, "this Excel sheet would have {} columns", _HINT)
        for column, (name, dtype) in enumerate(batch.schema.items()):
            self._cells.set_column(column, column, min(max(len(name) + 2, 20 if dtype == pl.Datetime else 12), 40))
            self._put_text(column, name, self._bold)
        self._row = 1

    def _put(self, column: int, value: Any) -> None:
        """What Excel cannot hold as a number or a date goes in as text."""
        if isinstance(value, bool):
            self._cells.write_boolean(self._row, column, value)
        elif isinstance(value, float | Decimal) and math.isfinite(value):
            self._cells.write_number(self._row, column, _Exact(value))
        elif isinstance(value, int) and abs(value) < 10**_WHOLE_DIGITS:
            self._cells.write_number(self._row, column, value)
        elif isinstance(value, date) and (value.year, value.month) >= _FIRST_DAY:
            style = self._moment if isinstance(value, datetime) else self._day
            self._cells.write_datetime(self._row, column, value, style)
        else:
            self._put_text(column, str(value), self._plain)

    def _put_text(self, column: int, text: str, style: Any) -> None:
        if len(text) > limits.EXCEL_CHARACTERS:
            what = f"the cell in row {self._row + 1:,}, column {column + 1} of this Excel sheet has {{}} characters"
            limits.enforce(len(text), limits.EXCEL_CHARACTERS, what, _HINT)
        if text.startswith("<r>"):  # xlsxwriter would take it for its own markup, and write it unescaped
            self._cells.write_rich_string(self._row, column, text[:1], style, text[1:])
        else:
            self._cells.write_string(self._row, column, text, style)
