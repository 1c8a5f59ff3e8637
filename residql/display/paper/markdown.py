"""A table in Markdown, as GitHub, pandoc and Quarto read it."""

import re
from html import escape

from residql.display.document import PaperTable, TableRow
from residql.display.paper.padding import padded_lines
from residql.display.text import visible, width_of

# Markup, and what would start a link, a citation or a dash.
_ACTIVE = re.compile(r"[\\`*\[\]{}|~^$#@]|:(?=//)|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|(?<=-)-", re.IGNORECASE)


def file_of(table: PaperTable) -> bytes:
    """Markdown has one line of header, so any others follow the rule."""
    labels = [_text(line.label) if line.cells else f"*{_text(line.label)}*" for line in table.lines]
    width, lines = max(*map(width_of, labels), 3), padded_lines(table, _text)
    blank = [" " * width_of(cell) for cell in lines[0]]
    rows = [
        TableRow(label + " " * (width - width_of(label)), cells or blank)
        for label, cells in zip(labels, lines, strict=True)
    ]
    rows.insert(1, TableRow(":" + "-" * (width - 1), [f":{'-' * max(len(cell) - 2, 1)}:" for cell in blank]))
    body = "\n".join(f"| {' | '.join(map(str, (row.label, *row.cells)))} |" for row in rows)
    return ("\n\n".join([body, *map(_text, table.notes)]) + "\n").encode()


def _text(text: str) -> str:
    return escape(_ACTIVE.sub(r"\\\g<0>", visible(text)), quote=False)
