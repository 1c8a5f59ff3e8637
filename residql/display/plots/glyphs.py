"""Each mark, drawn in characters."""

import math
from typing import NamedTuple

import numpy as np

from residql.display.plots.canvas import Canvas
from residql.display.plots.marks import (
    STRIPS_SHARE,
    Band,
    Bars,
    Density,
    Intervals,
    Labels,
    Line,
    Mark,
    Panel,
    PointRanges,
    Points,
    Rule,
    Stems,
)
from residql.display.text import visible, width_of

# The nearest of 256 colours to Okabe and Ito's. Shapes differ too, so nothing rests on colour alone.
GROUP_INKS = tuple(f"38;5;{code}" for code in (32, 214, 36, 175, 117, 166, 185, 245))
QUIET = "2"
_CROWD = 150
_ROLE_INKS = {"smoother": "38;5;166", "fit": "38;5;32", "mean": "38;5;166", "confidence": "38;5;32"}


class Glyphs(NamedTuple):
    points: str  # one row, then more
    groups: str
    shades: str
    bars: str  # from an eighth of a cell to a whole one
    stacks: str
    across: str
    upright: str
    corner: str
    left_tick: str
    under_tick: str
    estimate: str
    dashes: tuple[str, str]  # across, and upright
    lines: dict[str, str]  # by role; any other is drawn in braille


UNICODE = Glyphs(
    "•●", "●▲■◆○△□◇", "░▒▓█", "▁▂▃▄▅▆▇█", "█░▓▒#%+=", "─", "│", "└", "┤", "┬", "━", ("╌", "╎"), {"mean": "~"},
)  # fmt: skip
ASCII = Glyphs(
    "oO", "ox+#%&$?", ":+#@", "___=####", "#x+o%&$?", "-", "|", "+", "+", "+", "=", (".", ":"),
    {"smoother": "*", "fit": "=", "mean": "~", "reference": "-", "confidence": ":", "band": ".", "contour": "."},
)  # fmt: skip


def line_ink(mark: Line | Band | Intervals) -> str:
    if isinstance(mark, Band) and mark.role != "confidence":
        return QUIET
    return _ROLE_INKS.get(mark.role, QUIET) if mark.group is None else GROUP_INKS[mark.group]


def is_crowded(panel: Panel) -> bool:
    rows = sum(len(mark.x) for mark in panel.marks if isinstance(mark, Points))
    return rows > _CROWD or any(isinstance(mark, Density) for mark in panel.marks)


def line_glyph(mark: Line | Band, glyphs: Glyphs, crowded: bool) -> str | None:
    """None for braille, which is too fine to see against a crowd."""
    solid = crowded and isinstance(mark, Line) and mark.role in ("smoother", "fit")
    faint = isinstance(mark, Band) and mark.role != "confidence"
    return glyphs.lines.get("band" if faint else mark.role, glyphs.estimate if solid else None)


def rule_glyph(mark: Rule, glyphs: Glyphs) -> str:
    across, upright = (glyphs.across, glyphs.upright) if mark.role == "reference" else glyphs.dashes
    return across if mark.axis == "y" else upright


def spacing(mark: Line | Band, glyphs: Glyphs) -> int:
    """The columns from one dot to the next, or 0 for an unbroken line."""
    if isinstance(mark, Line) and mark.role != "contour":
        return 0
    return 2 if glyphs is ASCII or mark.role == "prediction" else 1


def painted(panel: Panel, width: int, height: int, glyphs: Glyphs) -> Canvas:
    canvas, crowded = Canvas(width, height, panel.x, panel.y), is_crowded(panel)

    def depth(mark: Mark) -> float:
        """A few points stand in front of the lines. A crowd of them would hide the lines, so it stands behind."""
        if isinstance(mark, Labels | Intervals):
            return 5 if isinstance(mark, Labels) else 4
        if isinstance(mark, Line) and mark.role in _ROLE_INKS:
            return (3 if crowded else 1) - (mark.role == "mean") / 2
        return 0 if isinstance(mark, Rule | Band | Line) else 2

    for mark in sorted(panel.marks, key=depth):
        _paint(canvas, mark, glyphs, crowded)
    return canvas


def _paint(canvas: Canvas, mark: Mark, glyphs: Glyphs, crowded: bool) -> None:
    match mark:
        case Rule("y", at) if 0 <= canvas.down(at) <= canvas.height:
            canvas.put((canvas.row(at), slice(None)), rule_glyph(mark, glyphs), QUIET)
        case Rule("x", at) if 0 <= canvas.across(at) <= canvas.width:
            canvas.put((slice(None), canvas.column(at)), rule_glyph(mark, glyphs), QUIET)
        case Band() | Line():
            for y in (mark.low, mark.high) if isinstance(mark, Band) else (mark.y,):
                canvas.curve(mark.x, y, line_ink(mark), line_glyph(mark, glyphs, crowded), spacing(mark, glyphs))
        case Intervals():
            _intervals(canvas, mark, glyphs)
        case PointRanges():
            _ranges(canvas, mark, glyphs)
        case Points():
            _points(canvas, mark, glyphs)
        case Density():
            _density(canvas, mark, glyphs)
        case Stems():
            _stems(canvas, mark, glyphs)
        case Bars():
            _bars(canvas, mark, glyphs)
        case Labels():
            for x, y, text in zip(mark.x.tolist(), mark.y.tolist(), map(visible, mark.texts), strict=True):
                ink, brief = QUIET if mark.rows is None else "1", text.partition(" ")[0]
                if not canvas.label(x, y, text, width_of(text), ink):
                    canvas.label(x, y, brief, len(brief), ink)


def _points(canvas: Canvas, mark: Points, glyphs: Glyphs) -> None:
    counts = canvas.counts(mark.x, mark.y)
    free = (counts > 0) & (~canvas.taken | (mark.groups is not None))  # a lone row does not break up the shading
    if mark.groups is None:
        many = max(2, np.quantile(counts[counts > 0], 0.6)) if len(mark.x) else 2
        canvas.put(free, [glyphs.points[int(count >= many)] for count in counts[free]])
    elif len(mark.x):
        each = [canvas.counts(mark.x, mark.y, mark.groups == group) for group in range(mark.groups.max() + 1)]
        commonest = np.argmax(each, axis=0)
        for group in range(len(each)):
            canvas.put(free & (commonest == group), glyphs.groups[group], GROUP_INKS[group])
    canvas.taken |= free


def _density(canvas: Canvas, mark: Density, glyphs: Glyphs) -> None:
    """Each bin is shared among finer places, since bins and cells do not line up."""
    x, y = (np.linspace(edges[0], edges[-1], 8 * len(edges) - 7)[1::2] for edges in (mark.x_edges, mark.y_edges))
    shares = np.kron(mark.counts, np.full((4, 4), 1 / 16))
    counts = canvas.counts(np.tile(x, len(y)), np.repeat(y, len(x)), shares.ravel())
    held = counts > 0
    steps = (np.sqrt(counts[held] / max(counts.max(), 1)) * len(glyphs.shades)).astype(np.int64)
    canvas.put(held, [glyphs.shades[min(step, len(glyphs.shades) - 1)] for step in steps])
    canvas.taken |= held


def _intervals(canvas: Canvas, mark: Intervals, glyphs: Glyphs) -> None:
    """Where no rows are drawn to show a group's shape, its estimates take it."""
    glyph = glyphs.estimate if mark.group is None or canvas.taken.any() else glyphs.groups[mark.group]
    for x, y, low, high in zip(mark.x, mark.y, mark.low, mark.high, strict=True):
        if np.isfinite(low + high):
            rows = np.arange(int(canvas.row(high)), int(canvas.row(low)) + 1)
            canvas.put((rows[~canvas.taken[rows, canvas.column(x)]], canvas.column(x)), glyphs.upright, line_ink(mark))
        if np.isfinite(y):
            canvas.put((canvas.row(y), canvas.column(x)), glyph, line_ink(mark))


def _ranges(canvas: Canvas, mark: PointRanges, glyphs: Glyphs) -> None:
    ink, names = GROUP_INKS[mark.group or 0], np.round(mark.y)
    lines = names + (mark.y - names) / STRIPS_SHARE  # each has a whole line
    for x, y, low, high in zip(mark.x, lines, mark.low, mark.high, strict=True):
        if np.isfinite(low + high):
            canvas.put(
                (canvas.row(y), slice(int(canvas.column(low)), int(canvas.column(high)) + 1)), glyphs.across, ink
            )
        canvas.put((canvas.row(y), canvas.column(x)), glyphs.groups[mark.group or 0], ink)


def _stems(canvas: Canvas, mark: Stems, glyphs: Glyphs) -> None:
    base = int(canvas.row(0.0))
    for at in np.argsort(np.abs(mark.y)).tolist():
        row, column = int(canvas.row(mark.y[at])), canvas.column(mark.x[at])
        group = None if mark.groups is None else int(mark.groups[at])
        ink, stem = "" if group is None else GROUP_INKS[group], slice(min(row, base), max(row, base) + 1)
        canvas.put((stem, column), glyphs.upright, ink)
        canvas.put((row, column), glyphs.points[0] if group is None else glyphs.groups[group], ink)
        canvas.taken[stem, column] = True


def _bars(canvas: Canvas, mark: Bars, glyphs: Glyphs) -> None:
    tops = canvas.height - canvas.down(mark.counts.cumsum(axis=0).astype(np.float64))
    edges = np.round(canvas.across(mark.edges)).astype(np.int64).clip(0, canvas.width - 1)
    gap = int(np.diff(edges).min() > 2)
    for at in np.argsort(tops[-1]).tolist():
        columns, top = slice(edges[at], max(edges[at + 1] - gap, edges[at] + 1)), float(tops[-1, at])
        for level in range(min(math.ceil(top - 1e-9), canvas.height)):
            filled, row = min(top - level, 1.0), canvas.height - 1 - level
            if len(tops) == 1:
                canvas.put((row, columns), glyphs.bars[max(round(filled * 8), 1) - 1])
            else:
                group = int(np.searchsorted(tops[:, at], level + filled / 2))
                canvas.put((row, columns), glyphs.stacks[group], GROUP_INKS[group])
            canvas.taken[row, columns] = True
