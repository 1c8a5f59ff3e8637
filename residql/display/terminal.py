"""Draws a document as text for a terminal or a pipe."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from residql.display.document import Code, Document, Element, Entry, Grid, Heading, Note, Paragraph, Picture
from residql.display.text import Style, clipped, visible, width_of, wrap, wrap_statement

_WIDEST_CELL, _NARROWEST_LABEL = 40, 16


def render(document: Document, style: Style) -> str:
    blocks = []
    for kind, group in groupby(document if style.unicode else [_spelled(part, style) for part in document], type):
        elements = list(group)
        if kind is Entry:
            blocks.append("\n".join(_entries([e for e in elements if isinstance(e, Entry)], style)))
        else:
            blocks.append(("\n\n" if kind is Grid else "\n").join("\n".join(_lines(e, style)) for e in elements))
    return style.spell("\n\n".join(blocks))


def _spelled(part: Any, style: Style) -> Any:
    """Escapes are wider than what they stand for, so they go in before anything is measured."""
    if isinstance(part, str):
        return style.spell(part)
    if isinstance(part, Picture) or not isinstance(part, list | tuple):
        return part
    parts = [_spelled(inner, style) for inner in part]
    return type(part)(*parts) if hasattr(part, "_fields") else parts


def _lines(element: Element, style: Style) -> Iterator[str]:
    match element:
        case Heading(text):
            yield from (style.paint(line, "bold") for line in wrap(text, style.width))
        case Paragraph(text, quiet):
            yield from (style.paint(line, "quiet" if quiet else "") for line in wrap(text, style.width))
        case Code(text):
            for line in text.split("\n"):
                yield from (f"  {style.paint(part, 'code')}" for part in wrap_statement(line, style.width - 2))
        case Note(text):
            first, *rest = wrap(text, style.width - 6)
            yield f"{style.paint('note:', 'note')} {first}"
            yield from (f"      {line}" for line in rest)
        case Grid():
            yield from _grid(element, style)
        case Picture(plot):
            from residql.display.plots.terminal import draw

            yield from draw(plot, style)


def _entries(entries: Sequence[Entry], style: Style) -> Iterator[str]:
    tag_width = max(len(entry.tag) for entry in entries)
    title_width = min(max(width_of(visible(entry.title)) for entry in entries), style.width // 3)
    indent = 2 + (tag_width + 1 if tag_width else 0) + (title_width + 2 if title_width else 0)
    for entry in entries:
        room = style.width - indent
        body = wrap(entry.text, room) if entry.text else []
        body += [style.paint(line, "quiet") for line in wrap(entry.detail, room)] if entry.detail else []
        if entry.code:
            lead = f"{entry.lead}: "
            first, *rest = (style.paint(line, "code") for line in wrap_statement(entry.code, room - len(lead)))
            body += [lead + first, *(" " * len(lead) + line for line in rest)]
        tag = style.paint(entry.tag, entry.tag) + " " * (tag_width + 1 - len(entry.tag)) if tag_width else ""
        title = visible(entry.title)
        head = f"  {tag}{style.paint(title, 'bold')}"
        if body and not title:
            head += body.pop(0) if not title_width else " " * (title_width + 2) + body.pop(0)
        elif body and width_of(title) <= title_width:
            head += " " * (title_width + 2 - width_of(title)) + body.pop(0)
        yield head
        yield from (" " * indent + line for line in body)


def _grid(grid: Grid, style: Style) -> Iterator[str]:
    """Columns that do not fit, even when closed up, go on below with the first column repeated."""
    widest = min(_WIDEST_CELL, style.width - 4 - _NARROWEST_LABEL)
    cells = [[clipped(visible(cell), widest) for cell in row] for row in (grid.header, *grid.rows)]
    room = style.width - 4 - max((width_of(cell) for row in cells for cell in row[1:]), default=0)
    cells = [[*(clipped(cell, room) for cell in row[:1]), *row[1:]] for row in cells]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    spare = style.width - 2 - sum(widths)
    between = " " if len(widths) - 1 <= spare < 2 * (len(widths) - 1) else "  "
    panels, used = [[0]], 2 + (widths[0] if widths else 0)
    for column, width in enumerate(widths[1:], 1):
        if used + len(between) + width > style.width and len(panels[-1]) > 1:
            panels.append([0])
            used = 2 + widths[0]
        panels[-1].append(column)
        used += len(between) + width
    for panel in panels if widths else ():
        if panel is not panels[0]:
            yield ""
        for row in cells:
            gaps = [" " * (widths[at] - width_of(row[at])) for at in panel]
            padded = (gap + row[at] if grid.numeric[at] else row[at] + gap for at, gap in zip(panel, gaps, strict=True))
            yield style.paint(f"  {between.join(padded)}".rstrip(), "bold" if row is cells[0] else "")
    if grid.caption:
        yield from (f"  {style.paint(line, 'quiet')}" for line in wrap(grid.caption, style.width - 2))
