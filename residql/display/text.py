"""Draws a document as text for a terminal or a pipe."""

import locale
import os
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TextIO

from residql.display.document import Code, Document, Element, Entry, Grid, Heading, Note, Paragraph, Picture
from residql.errors import ResidqlError, Span
from residql.syntax.statements import CLAUSE_WORDS, RUNS_ON

_CODES = {"bold": "1", "quiet": "2", "code": "36", "problem": "1;31", "unclear": "33", "note": "34", "ok": "32"}
_CODES |= {"passed": "32", "failed": "1;31", "error": "1;31", "skipped": "2"}
# Control characters, and those that reorder text.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII_BARS = str.maketrans("▁▂▃▄▅▆▇█", "._-=+*%#")
_WIDEST_CELL, _NARROWEST_LABEL = 40, 16
_STATEMENT_PIECE = re.compile(r"""\s*(?:#.*|(?:`[^`]*`|"[^"]*"|'[^']*'|\S)+)""")


class Style(NamedTuple):
    width: int = 80
    colour: bool = False
    unicode: bool = True

    @classmethod
    def of(cls, stream: TextIO) -> "Style":
        terminal, unicode = stream.isatty(), _shows_unicode(stream)
        colour = terminal and unicode and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        width = min(max(os.get_terminal_size(stream.fileno()).columns or 80, 40), 100) if terminal else 80
        return cls(width, colour, unicode)

    def paint(self, text: str, role: str) -> str:
        return f"\x1b[{_CODES[role]}m{text}\x1b[0m" if self.colour and role in _CODES else text

    def spell(self, text: str) -> str:
        """Without Unicode, each character past ASCII becomes its escape."""
        return text if self.unicode else text.translate(_ASCII_BARS).encode("ascii", "backslashreplace").decode()


def _shows_unicode(stream: TextIO) -> bool:
    """Python writes UTF-8 even under LC_ALL=C, so the locale is asked too, unless the user has chosen."""
    chosen = os.name == "nt" or os.environ.get("PYTHONIOENCODING") or os.environ.get("PYTHONUTF8") == "1"
    # Under LANG=C alone it changes the locale as well (PEP 538).
    coerced = sys.flags.utf8_mode and os.environ.get("LANG") in ("C", "POSIX") and not os.environ.get("LC_ALL")
    in_locale = "utf" in locale.getencoding().lower() and not coerced
    return "utf" in (stream.encoding or "").lower() and bool(chosen or in_locale)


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


def wrap_statement(text: str, width: int) -> list[str]:
    """Breaks a long line only where the language reads on, so that it can still be pasted."""
    text = visible(text)
    if width_of(text) <= width:
        return [text]
    runs: list[str] = []
    previous = ""
    for piece in _STATEMENT_PIECE.findall(text):
        word = piece.strip()
        after = previous.endswith((",", ";")) or previous in RUNS_ON
        before = word.removeprefix("[") in CLAUSE_WORDS  # a usage line puts its clauses in brackets
        if not runs or ((after or before) and not word.startswith("#") and not word.endswith("]")):
            runs.append("")
        runs[-1] += piece
        previous = word
    lines = runs[:1] or [""]
    for run in runs[1:]:
        if width_of(lines[-1] + run) <= width:
            lines[-1] += run
        else:
            lines.append(run.lstrip() if lines[-1].endswith(";") else f"  {run.lstrip()}")
    return lines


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


def clipped(text: str, width: int) -> str:
    """The middle goes, since the names of terms differ at their ends."""
    if width_of(text) <= width:
        return text
    half = max(width - 3, 0) // 2
    return f"{_leading(text, half)}...{_leading(text[::-1], half)[::-1]}"


def _leading(text: str, width: int) -> str:
    text = text[: max(width, 0)]
    while width_of(text) > width:
        text = text[:-1]
    return text


def render_error(error: ResidqlError, style: Style, origin: str = "") -> str:
    """The cause, the place with the span marked, and the hint."""
    first, *rest = wrap(style.spell(error.message), style.width - 7)
    lines = [f"{style.paint('error:', 'error')} {first}", *(f"       {line}" for line in rest)]
    if error.span and error.column:
        place = f"{style.spell(visible(origin))}, line {error.line}" if origin else f"line {error.line}"
        lines += [style.paint(f"  at {place}:", "quiet"), *_marked(error.span, error.column - 1, style)]
    if error.hint:
        first, *rest = wrap(style.spell(error.hint), style.width - 8)
        lines += [f"  hint: {first}", *(f"        {line}" for line in rest)]
    return "\n".join(lines)


def _marked(span: Span, offset: int, style: Style) -> tuple[str, str]:
    """The span's line, or as much of it around the span as fits, and carets under the span."""
    line = span.source[span.start - offset :].partition("\n")[0].replace("\t", " ")
    end, room = offset + span.end - span.start, style.width - 4
    before, marked, after = (style.spell(visible(part)) for part in (line[:offset], line[offset:end], line[end:]))
    if (
        width_of(before + marked) > room - 3
        and width_of(before + marked + after) > room
        and width_of(before) > room / 2
    ):
        before = "..." + _leading(before[::-1], room // 2)[::-1]
    shown = before + marked + after
    if width_of(shown) > room:
        shown = _leading(shown, room - 3) + "..."
    carets = "^" * max(min(width_of(marked), room - width_of(before)), 1)
    return f"    {shown}", f"    {' ' * width_of(before)}{style.paint(carets, 'error')}"
