"""Draws a document as text for a terminal or a pipe."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TextIO

from residql.display.document import Code, Document, Element, Entry, Grid, Heading, Note, Paragraph, Picture
from residql.errors import ResidqlError

_CODES = {"bold": "1", "quiet": "2", "code": "36", "problem": "1;31", "unclear": "33", "note": "34", "ok": "32"}
_CODES |= {"passed": "32", "failed": "1;31", "error": "1;31", "skipped": "2"}
# Control characters, and those that reorder text.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII_BARS = str.maketrans("▁▂▃▄▅▆▇█", "._-=+*%#")
_WIDEST_CELL = 32


class Style(NamedTuple):
    width: int = 80
    colour: bool = False
    unicode: bool = True

    @classmethod
    def of(cls, stream: TextIO) -> "Style":
        terminal = stream.isatty()
        colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        width = min(max(shutil.get_terminal_size().columns, 40), 100) if terminal else 80
        return cls(width, colour, "utf" in (stream.encoding or "").lower())

    def paint(self, text: str, role: str) -> str:
        return f"\x1b[{_CODES[role]}m{text}\x1b[0m" if self.colour and role in _CODES else text


def visible(text: str) -> str:
    """Users' text, with anything that a terminal would act on spelled out instead."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(int(wcswidth(text)), 0)


def wrap(text: str, width: int) -> list[str]:
    """Breaks lines at spaces only, so that a name or a number is never split."""
    lines, used = [""], 0
    for word in visible(text).split(" "):
        size = width_of(word)
        if used and used + 1 + size > width:
            lines.append(word)
            used = size
        else:
            lines[-1] += f" {word}" if used else word
            used += size + bool(used)
    return lines


def render(document: Document, style: Style) -> str:
    blocks = []
    for kind, group in groupby(document, type):
        elements = list(group)
        if kind is Entry:
            blocks.append("\n".join(_entries([e for e in elements if isinstance(e, Entry)], style)))
        else:
            blocks.append(("\n\n" if kind is Grid else "\n").join("\n".join(_lines(e, style)) for e in elements))
    text = "\n\n".join(blocks)
    return text if style.unicode else text.translate(_ASCII_BARS)


def _lines(element: Element, style: Style) -> Iterator[str]:
    match element:
        case Heading(text):
            yield from (style.paint(line, "bold") for line in wrap(text, style.width))
        case Paragraph(text, quiet):
            yield from (style.paint(line, "quiet" if quiet else "") for line in wrap(text, style.width))
        case Code(text):
            yield from (f"  {style.paint(visible(line), 'code')}" for line in text.split("\n"))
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
        body += [f"{entry.lead}: {style.paint(visible(entry.code), 'code')}"] if entry.code else []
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
    """Columns that do not fit go on below, with the first column repeated."""
    cells = [[_clipped(visible(cell)) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    panels, used = [[0]], 2 + (widths[0] if widths else 0)
    for column, width in enumerate(widths[1:], 1):
        if used + 2 + width > style.width and len(panels[-1]) > 1:
            panels.append([0])
            used = 2 + widths[0]
        panels[-1].append(column)
        used += 2 + width
    for panel in panels if widths else ():
        if panel is not panels[0]:
            yield ""
        for row in cells:
            gaps = [" " * (widths[at] - width_of(row[at])) for at in panel]
            padded = (gap + row[at] if grid.numeric[at] else row[at] + gap for at, gap in zip(panel, gaps, strict=True))
            yield style.paint(f"  {'  '.join(padded)}".rstrip(), "bold" if row is cells[0] else "")
    if grid.caption:
        yield from (f"  {style.paint(line, 'quiet')}" for line in wrap(grid.caption, style.width - 2))


def _clipped(cell: str) -> str:
    """The middle goes, since the names of terms differ at their ends."""
    half = _WIDEST_CELL // 2
    return cell if len(cell) <= _WIDEST_CELL + 8 else f"{cell[: half + 2]}...{cell[-half - 2 :]}"


def render_error(error: ResidqlError, style: Style, origin: str = "") -> str:
    """The cause, the place with the span marked, and the hint."""
    first, *rest = wrap(error.message, style.width - 7)
    lines = [f"{style.paint('error:', 'error')} {first}", *(f"       {line}" for line in rest)]
    if error.span and error.column:
        source, offset = error.span.source, error.column - 1
        line = source[error.span.start - offset :].partition("\n")[0].replace("\t", " ")
        start = max(0, offset - style.width // 2) if len(line) > style.width - 4 else 0
        shown = line[start : start + style.width - 4]
        before, marked = shown[: offset - start], shown[offset - start :][: error.span.end - error.span.start]
        marks = " " * width_of(visible(before)) + style.paint("^" * max(width_of(visible(marked)), 1), "error")
        place = f"{visible(origin)}, line {error.line}" if origin else f"line {error.line}"
        lines += [style.paint(f"  at {place}:", "quiet"), f"    {visible(shown)}", f"    {marks}"]
    if error.hint:
        first, *rest = wrap(error.hint, style.width - 8)
        lines += [f"  hint: {first}", *(f"        {line}" for line in rest)]
    return "\n".join(lines)
