"""Removes the odd cell far from a sheet's table. The reader makes room for every cell between, and would run out."""

import io
import re
import zlib
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from residql.errors import ResidqlError
from residql.words import listing

_FILLED_CELL = r'<(?:\w+:)?c\s(?:[^>]*\s)?r="[A-Z]{1,3}[0-9]{1,7}"(?:[^>]*[^/>])?>\s*<[^/]'
_ROOMY, _SPARSE = 2_000_000, 50  # a sheet may span this many cells, or this many for each one that is filled
_FAR = {"row": 1000, "column": 100}
_MOST = 100


def without_strays(data: bytes, title: str, label: str) -> tuple[bytes, list[str]]:
    """The workbook, and a note if cells were taken from this sheet. Only .xlsx files are looked into."""
    try:
        archive = ZipFile(io.BytesIO(data))
        path = _path_of(archive, title)
        sheet = archive.read(path)
    except (BadZipFile, KeyError, StopIteration, ElementTree.ParseError, zlib.error):
        return data, []  # another format, or damage that the reader will report
    cells = _filled(sheet)
    if cells.is_empty():
        return data, []
    far = pl.any_horizontal(pl.col(axis) > _last_before_gap(cells[axis], gap) for axis, gap in _FAR.items())
    strays = cells.filter(far)["name"]
    if not 0 < len(strays) <= min(_MOST, cells.height / 3) or not _is_compact(cells.filter(~far)):
        if _is_compact(cells):
            return data, []
        corner = cells.sort(pl.col("row") * pl.col("column"))["name"][-1]
        message = f'the sheet "{title}" of "{label}" is mostly empty, but has cells as far out as {corner}'
        raise ResidqlError(message, "delete the cells outside the table, or copy the table to a new sheet")
    names = "|".join(strays).encode()
    sheet = re.sub(rb'(?s)<((?:\w+:)?c)\s[^>]*?\br="(?:%s)".*?</\1>' % names, b"", sheet)
    copy = io.BytesIO()
    with ZipFile(copy, "w") as tidy:
        for name in archive.namelist():
            tidy.writestr(name, sheet if name == path else archive.read(name))
    return copy.getvalue(), [f"Left out what stands far outside the table, in {listing(strays)}."]


def _path_of(archive: ZipFile, title: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    key = next(
        value for own in sheets if own.get("name") == title for name, value in own.items() if name.endswith("}id")
    )
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _filled(sheet: bytes) -> pl.DataFrame:
    """The name, row and column of each cell that holds something."""
    tags = pl.Series([sheet.decode(errors="replace")]).str.extract_all(_FILLED_CELL)[0]
    letters = pl.col("name").str.strip_chars_end("0123456789").str.pad_start(3, "9")
    column = sum((letters.str.slice(k, 1).str.to_integer(base=36) - 9) * 26 ** (2 - k) for k in range(3))
    row = pl.col("name").str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64)
    return pl.DataFrame({"name": tags.str.extract(r'\br="(\w+)"')}).with_columns(row=row, column=column)


def _is_compact(cells: pl.DataFrame) -> bool:
    spans = [np.ptp(cells[axis].to_numpy()) + 1 for axis in _FAR]
    return bool(np.prod(spans) <= max(_ROOMY, _SPARSE * cells.height))


def _last_before_gap(places: pl.Series, gap: int) -> int:
    """The end of the run that holds the middle cell."""
    later = np.unique(np.sort(places.to_numpy())[(len(places) - 1) // 2 :])
    return int(later[np.argmax(np.diff(later, append=np.inf) > gap)])
