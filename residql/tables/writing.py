"""Rows to files."""

from pathlib import Path

from residql.errors import ResidqlError
from residql.tables.rows import Rows


def write_rows(rows: Rows, path: Path) -> None:
    raise ResidqlError("writing rows with `to` is not built yet")
