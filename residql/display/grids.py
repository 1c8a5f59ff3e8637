"""Rows and records as grids, shortened where they are long."""

from collections.abc import Iterable, Sequence
from typing import Any

from residql.display.document import HOW_TO_SAVE, Grid
from residql.tables.rows import Rows
from residql.words import counted, number, p_value

_ALL_UP_TO, _SHOWN, _COLUMNS = 20, 10, 24


def cell(value: Any, column: str = "") -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return p_value(value) if column == "p_value" else number(value)
    return ", ".join(map(cell, value)) if isinstance(value, list | tuple) else str(value)


def grid_of(header: Sequence[str], records: Iterable[Sequence[Any]], caption: str | None = None) -> Grid:
    rows = [list(record) for record in records]
    numeric = [not any(isinstance(row[at], str | list | tuple) for row in rows) for at in range(len(header))]
    return Grid(header, [[cell(*pair) for pair in zip(row, header, strict=True)] for row in rows], numeric, caption)


def grid_of_rows(
    rows: Rows, columns: Sequence[str] | None = None, most: int = _ALL_UP_TO, labels: Sequence[str] = ()
) -> Grid:
    """`labels` tell the rows apart, so a time such as 1961.25 keeps its fraction."""
    frame = rows.head(rows.count if rows.count <= most else _SHOWN)
    names = list(frame.columns if columns is None else columns)
    hidden = [counted(rows.count - frame.height, "more row")] if rows.count > frame.height else []
    hidden += [counted(len(names) - _COLUMNS, "more column")] if len(names) > _COLUMNS else []
    caption = f"... and {' and '.join(hidden)}. {HOW_TO_SAVE}" if hidden else None
    shown = [frame.get_column(name).to_list() for name in names[:_COLUMNS]]
    grid = grid_of(names[:_COLUMNS], zip(*shown, strict=True), caption)
    lines = [
        [
            number(value, 6) if name in labels and isinstance(value, float) and 1e3 <= value < 1e4 else text
            for name, value, text in zip(grid.header, record, line, strict=True)
        ]
        for record, line in zip(zip(*shown, strict=True), grid.rows, strict=True)
    ]
    return grid._replace(rows=lines)
