"""Draws a plot as lines of text, with no need of a display."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from residql.display.plots.axes import ticks
from residql.display.plots.canvas import Canvas, inked
from residql.display.plots.cloud import known
from residql.display.plots.glyphs import (
    ASCII,
    GROUP_INKS,
    QUIET,
    UNICODE,
    Glyphs,
    is_crowded,
    line_glyph,
    line_ink,
    painted,
    rule_glyph,
    spacing,
)
from residql.display.plots.marks import (
    Band,
    Bars,
    Density,
    Intervals,
    Line,
    Mark,
    Panel,
    Plot,
    Points,
    Rule,
    pair_place,
)
from residql.display.text import Style, clipped, visible, width_of, wrap

_NARROWEST, _GUTTER = 36, 3
_WIDEST_TICK = 12
PaintedLine = tuple[str, int]  # a line, which may be painted, and its width in cells


def draw(plot: Plot, style: Style) -> Iterator[str]:
    glyphs = UNICODE if style.unicode else ASCII
    plot = replace(plot, panels=tuple(_simplified(panel, plot) for panel in plot.panels))
    if plot.layout == "grid":
        lines = _grid(plot.panels, style, glyphs)
    else:
        lines = _lineup(plot.panels, style, glyphs) if plot.layout == "lineup" else _pairs(plot.panels, style, glyphs)
    yield from (line.rstrip() for line in lines)
    yield from _key(plot, style, glyphs)


def _simplified(panel: Panel, plot: Plot) -> Panel:
    """Less what would be a tangle in so few cells: groups' bands, and the smoother's trimmings in a small panel."""

    def kept(mark: Mark) -> bool:
        if plot.layout == "pairs":
            return isinstance(mark, Points | Density)
        if isinstance(mark, Band):
            return mark.group is None and (mark.role != "smoother" or len(plot.panels) == 1)
        return True

    marks = list(filter(kept, panel.marks))
    if not any(isinstance(mark, Points) for mark in marks):
        marks += [_beads(mark, mark.group) for mark in marks if isinstance(mark, Line) and mark.group is not None]
    return replace(panel, marks=tuple(marks))


def _beads(line: Line, group: int) -> Points:
    """A group's shape at a few places on its line, which without colour nothing else would tell from the others."""
    at = np.searchsorted(line.x, np.linspace(line.x[0], line.x[-1], 4)).clip(max=len(line.x) - 1)
    return known(Points(line.x[at], line.y[at], groups=np.full(len(at), group)))


def _fitted(text: str, width: int) -> str:
    text = visible(text)
    if width_of(text) <= width:
        return text
    text = text[:width]
    while text and width_of(text) > width - 2:
        text = text[:-1]
    return f"{text}.."[:width]


def _piece(text: str, width: int, style: Style, role: str = "") -> PaintedLine:
    text = _fitted(text, width)
    return style.paint(text, role), width_of(text)


def _beside(blocks: Sequence[Sequence[PaintedLine]], width: int) -> Iterator[str]:
    for pieces in zip_longest(*blocks, fillvalue=("", 0)):
        yield "".join(text + " " * (width - size) for text, size in pieces)


def _grid(panels: Sequence[Panel], style: Style, glyphs: Glyphs) -> Iterator[str]:
    columns = 2 if len(panels) > 1 and style.width >= 2 * _NARROWEST + _GUTTER else 1
    width = (style.width - _GUTTER * (columns - 1)) // columns
    for start in range(0, len(panels), columns):
        row = panels[start : start + columns]
        yield from [""] if start else []
        yield from _beside([_heading(panel, width, style) for panel in row], width + _GUTTER)
        height = max(len(panel.y.levels) * panel.strips for panel in row) or (17 if len(panels) == 1 else 11)
        yield from _beside([_framed(panel, width, height, style, glyphs) for panel in row], width + _GUTTER)


def _heading(panel: Panel, width: int, style: Style) -> list[PaintedLine]:
    pieces = [_piece(line, width, style, "bold") for line in wrap(panel.title, width)]
    tag = f"{panel.verdict}: " if panel.verdict else ""
    said = [_piece(line, width, style) for line in wrap(panel.finding, width)] if panel.subtitle else []
    if tag and said:
        said[0] = said[0][0].replace(tag.strip(), style.paint(tag.strip(), tag[:-2]), 1), said[0][1]
    return pieces + said


def _quiet(text: str, style: Style) -> str:
    return inked(text, QUIET if style.colour else "")


def _framed(panel: Panel, width: int, height: int, style: Style, glyphs: Glyphs) -> list[PaintedLine]:
    if not panel.marks:
        return []
    found = ticks(panel.y, height if panel.y.levels else height // 2)
    up = [
        (at, clipped(visible(text), width // 3) if panel.strips else _fitted(text, _WIDEST_TICK)) for at, text in found
    ]
    margin = max((width_of(text) for _, text in up), default=0) + 1
    canvas = painted(panel, width - margin - 1, height, glyphs)
    ticked = {int(canvas.row(at)): text for at, text in up}
    pieces = [_piece(panel.y.label, width, style, "quiet")]
    for row, line in enumerate(canvas.lines(style.colour)):
        text = ticked.get(row, "")
        edge = " " * (margin - 1 - width_of(text)) + f"{text} {glyphs.left_tick if row in ticked else glyphs.upright}"
        pieces.append((_quiet(edge, style) + line, width))
    rule, under = _under(panel, canvas, margin + 1, glyphs)
    name = _fitted(panel.x.label, canvas.width)
    centred = " " * (margin + 1 + (canvas.width - width_of(name)) // 2) + name
    return pieces + [(_quiet(line, style), width_of(line)) for line in (" " * margin + rule, under, centred)]


def _under(panel: Panel, canvas: Canvas, indent: int, glyphs: Glyphs) -> tuple[str, str]:
    """The x axis and its ticks' texts, less any that would touch the one before."""
    found = ticks(panel.x, canvas.width // (5 if panel.x.levels else 6))
    if not panel.x.levels:
        found = ticks(panel.x, max(canvas.width // max([6, *(len(text) + 2 for _, text in found)]), 1))
    room = max(canvas.width // len(found) - 1, 3) if panel.x.levels else canvas.width
    rule, under = [glyphs.across] * canvas.width, ""
    for at, text in found:
        text, column = _fitted(text, room), int(canvas.column(at))
        start = max(min(indent + column - (width_of(text) - 1) // 2, indent + canvas.width - width_of(text)), 0)
        if not under or start > width_of(under):
            under += " " * (start - width_of(under)) + text
            rule[column] = glyphs.under_tick
    return glyphs.corner + "".join(rule), under


def _small(panel: Panel, width: int, height: int, style: Style, glyphs: Glyphs) -> list[PaintedLine]:
    """A panel with no ticks."""
    lines = painted(panel, width - 1, height, glyphs).lines(style.colour)
    framed = [(_quiet(glyphs.upright, style) + line, width) for line in lines]
    return [*framed, (_quiet(glyphs.corner + glyphs.across * (width - 1), style), width)]


def _lineup(panels: Sequence[Panel], style: Style, glyphs: Glyphs) -> Iterator[str]:
    columns = max(style.width // 20, 1)
    width = style.width // columns - 1
    for start in range(0, len(panels), columns):
        row = panels[start : start + columns]
        blocks = [[_piece(own.title, width, style, "bold"), *_small(own, width, 7, style, glyphs)] for own in row]
        yield from _beside(blocks, width + 1)


def _pairs(panels: Sequence[Panel], style: Style, glyphs: Glyphs) -> Iterator[str]:
    size = pair_place(len(panels) - 1)[0] + 1
    width = style.width // size - 1
    for row in range(size):
        own = [panel for at, panel in enumerate(panels) if pair_place(at)[0] == row]
        yield _piece(own[0].y.label, style.width, style, "bold")[0]
        blocks = [_small(panel, width, max(min(width // 3, 10), 5), style, glyphs) for panel in own]
        for block, panel in zip(blocks, own, strict=True):
            block.append(_piece(f" {panel.x.label}", width, style, "quiet"))
        yield from _beside(blocks, width + 1)


def _key(plot: Plot, style: Style, glyphs: Glyphs) -> Iterator[str]:
    marks = [mark for panel in plot.panels for mark in panel.marks]
    entries: dict[str, tuple[str, str]] = {}
    crowded, shown = any(map(is_crowded, plot.panels)), any(isinstance(mark, Points) for mark in marks)
    for mark in marks:
        if isinstance(mark, Density):
            entries["few to many rows"] = glyphs.shades, ""
        elif isinstance(mark, Rule) and mark.name:
            entries[mark.name] = rule_glyph(mark, glyphs), QUIET
        elif isinstance(mark, Intervals):
            entries[mark.name] = (
                glyphs.estimate if shown or mark.group is None else glyphs.upright,
                line_ink(mark) if mark.group is None else "",
            )
        elif isinstance(mark, Line | Band) and mark.name:
            step = spacing(mark, glyphs)
            glyph = line_glyph(mark, glyphs, crowded) or ("⠂" if step else "⠒")
            entries[mark.name] = f"{glyph}{' ' * (step - 1)}{glyph}", line_ink(mark) if mark.group is None else ""
    yield from _flowed([(*drawn, name) for name, drawn in entries.items()], style)
    if plot.legend:
        shapes = glyphs.stacks if any(isinstance(mark, Bars) for mark in marks) else glyphs.groups
        groups = [(shapes[at], GROUP_INKS[at], level) for at, level in enumerate(plot.legend.levels)]
        yield from _flowed([("", "", f"{plot.legend.title}:"), *groups], style)


def _flowed(entries: Sequence[tuple[str, str, str]], style: Style) -> Iterator[str]:
    line, used = "", 0
    for sample, ink, name in entries:
        name = f"{' ' if sample else ''}{_fitted(name, style.width - 8)}"
        size = 2 + len(sample) + width_of(name)
        if used + size > style.width:
            yield line
            line, used = "", 0
        line, used = f"{line}  {inked(sample, ink if style.colour else '')}{name}", used + size
    if line:
        yield line
