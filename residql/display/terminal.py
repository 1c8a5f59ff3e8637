"""Draws a document as text for a terminal or a pipe."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any

from residql.display.document import (
    Code,
    Document,
    Element,
    Entry,
    Grid,
    Heading,
    Note,
    PaperTable,
    Paragraph,
    Picture,
    TableRow,
)
from residql.display.paper.padding import padded_lines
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
        case PaperTable():
            yield from _paper_table(element, style)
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
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    room = style.width - 2 - sum(width + 2 for width in widths[1 : grid.together])
    above: dict[int, str] = {}
    if grid.together and room >= _NARROWEST_LABEL:
        for at, row in enumerate((grid.header, *grid.rows)):
            cells[at][0] = visible(row[0])
            if width_of(cells[at][0]) > room:
                above[at], cells[at][0] = cells[at][0], ""
    else:
        room = style.width - 4 - max(widths[1:], default=0)
        cells = [[*(clipped(cell, room) for cell in row[:1]), *row[1:]] for row in cells]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    spare = style.width - 2 - sum(widths)
    between = " " if len(widths) - 1 <= spare < 2 * (len(widths) - 1) else "  "
    for count, panel in enumerate(_panels(widths, len(between), style.width - 2)):
        if count:
            yield ""
        for place, row in enumerate(cells):
            if place in above:
                yield f"  {clipped(above[place], style.width - 2)}"
            gaps = [" " * (widths[at] - width_of(row[at])) for at in panel]
            padded = (gap + row[at] if grid.numeric[at] else row[at] + gap for at, gap in zip(panel, gaps, strict=True))
            yield style.paint(f"  {between.join(padded)}".rstrip(), "" if place else "bold")
    if grid.caption:
        yield from (f"  {style.paint(line, 'quiet')}" for line in wrap(grid.caption, style.width - 2))


def _panels(widths: Sequence[int], gap: int, room: int) -> list[list[int]]:
    """Runs of columns that fit side by side, each led by the first."""
    if not widths:
        return []
    panels, used = [[0]], widths[0]
    for column, width in enumerate(widths[1:], 1):
        if used + gap + width > room and len(panels[-1]) > 1:
            panels.append([0])
            used = widths[0]
        panels[-1].append(column)
        used += gap + width
    return panels


def _paper_table(table: PaperTable, style: Style) -> Iterator[str]:
    """A label that is too long takes a line of its own, and columns that do not fit go on below."""
    widest, room = style.width // 2 - 4, style.width - 2
    header = [TableRow(own.label, [clipped(visible(str(cell)), widest) for cell in own.cells]) for own in table.header]
    table = table._replace(header=header)
    lines = list(zip((visible(own.label) for own in table.lines), padded_lines(table, visible), strict=True))
    sizes = [width_of(label) for label, cells in lines if cells and width_of(label) <= widest]
    widths = [max(sizes, default=0), *map(width_of, lines[0][1])]
    starts = set(accumulate(map(len, (header, *table.sections))))
    for count, panel in enumerate(_panels(widths, 2, room)):
        length = min(sum(widths[at] + 2 for at in panel) - 2, room)
        rule = style.paint(f"  {('─' if style.unicode else '-') * length}", "quiet")
        yield from ("", rule) if count else (rule,)
        filled = [bool(cells) and any(cells[at - 1].strip() for at in panel[1:]) for _, cells in lines]
        for place, (label, cells) in enumerate(lines):
            rest_is_filled = any(filled[place : min(start for start in starts if start > place)])  # of its section
            if place in starts and rest_is_filled:
                yield rule
            if not (filled[place] if cells else rest_is_filled):
                continue
            if not cells or width_of(label) > widths[0]:
                yield f"  {clipped(label, room)}"
                label = ""
            if cells:
                parts = [label + " " * (widths[0] - width_of(label)), *(cells[at - 1] for at in panel[1:])]
                yield style.paint(f"  {'  '.join(parts)}".rstrip(), "bold" if place < len(header) else "")
        yield rule
    yield from (f"  {style.paint(line, 'quiet')}" for note in table.notes for line in wrap(note, room))
