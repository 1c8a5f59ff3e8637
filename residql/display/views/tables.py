"""Tables: one just made, a description of one, or rows that a statement gave."""

import math

from residql.display.document import Document, Element, Heading, Paragraph
from residql.display.grids import grid_of, grid_of_rows
from residql.tables.profile import ColumnProfile, TableProfile
from residql.tables.rows import Rows
from residql.words import counted, listing

BARS = " ▁▂▃▄▅▆▇█"


def rows_view(title: str, rows: Rows, most: int = 20) -> Document:
    return [Heading(title), grid_of_rows(rows, most=most)]


def table_view(name: str, n: int, kinds: dict[str, str]) -> Document:
    columns = listing((f"{column} ({kind})" if kind != "number" else column for column, kind in kinds.items()), most=30)
    return [Paragraph(f"{name}: {counted(n, 'row')} of {columns}.")]


def derived_view(table: str, name: str, kind: str) -> Document:
    return [Paragraph(f"{table} has a new column, {name}{f' ({kind})' * (kind != 'number')}.")]


def profile_view(table: TableProfile) -> Document:
    numbers = [row for row in table.rows if row.type == "number"]
    others = [row for row in table.rows if row.type != "number" or row.summary]
    columns = len({row.column for row in table.rows})
    document: list[Element] = [Heading(f"{table.name}: {counted(table.n, 'row')}, {counted(columns, 'column')}")]
    grouped = any(row.group is not None for row in table.rows)
    lead = ("column", "group", "n") if grouped else ("column",)

    def named(row: ColumnProfile) -> tuple[object, ...]:
        return (row.column, row.group, row.n)[: len(lead)]

    if numbers:
        header = (*lead, "missing", "min", "mean", "max", "sd", "skew", "histogram")
        cells = ((*named(row), *row[2:7], row.skew and round(row.skew, 2), _spark(row)) for row in numbers)
        document.append(grid_of(header, cells))
    if others:
        header = (*lead, "type", "missing", "levels", "values")
        document.append(grid_of(header, ((*named(row), *row[1:3], row.levels, row.summary) for row in others)))
    return document


def _spark(row: ColumnProfile) -> str:
    return "".join(BARS[math.ceil(count / max(*row.histogram, 1) * (len(BARS) - 1))] for count in row.histogram)
