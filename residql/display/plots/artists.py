"""Each mark, drawn on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm

from residql.display.plots.lettering import INK, QUIET, lettered
from residql.display.plots.marks import (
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
from residql.engine.arrays import Floats

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
GROUP_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#999999")
GROUP_SHAPES = "o^sDvPX*"
_AREAS = (1.0, 1.3, 0.8, 0.8, 1.3, 1.3, 1.3, 2.0)  # that make the shapes look alike in size
BLUE, _RED, _GREY = GROUP_COLOURS[0], GROUP_COLOURS[5], "#7d8794"
SHADES = LinearSegmentedColormap.from_list("density", ["#c6dff0", "#4f9fd0", "#0a3a60"])
GREYS = LinearSegmentedColormap.from_list("behind groups", ["#e2e5e9", "#8d96a1"])
_LINES: dict[str, tuple[str, float, Any]] = {
    "smoother": (_RED, 1.7, "-"),
    "fit": (INK, 1.6, "-"),
    "mean": (_RED, 1.6, (0, (4, 1.5))),
    "reference": (_GREY, 1.0, "-"),
    "contour": (_GREY, 1.0, (0, (4, 3))),
}
_BANDS = {"smoother": (_RED, 0.15), "confidence": (INK, 0.2), "prediction": (_GREY, 0.13), "envelope": (_GREY, 0.2)}
_LEADER = {"color": QUIET, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
_RASTER_FROM = 1500
_RINGED_FROM = 100  # rows, among which a label alone does not say which point it names
Box = tuple[float, float, float, float]  # left, bottom, right, top


def line_style(mark: Line | Rule | Intervals) -> dict[str, Any]:
    colour, width, dashes = _LINES[mark.role]
    group = None if isinstance(mark, Rule) else mark.group
    return {"color": colour if group is None else GROUP_COLOURS[group], "linewidth": width, "linestyle": dashes}


def band_style(mark: Band) -> dict[str, Any]:
    colour, alpha = _BANDS[mark.role]
    own = mark.group is not None
    return {
        "facecolor": colour if mark.group is None else GROUP_COLOURS[mark.group],
        "alpha": alpha * (0.8 if own else 1),
        "linewidth": 0,
    }


def paint(axes: Axes, panel: Panel, small: bool) -> None:
    dense = any(isinstance(mark, Density) for mark in panel.marks)
    crowded = any(isinstance(mark, Density | Bars) for mark in panel.marks)
    rows = 1000 if crowded else sum(len(mark.x) for mark in panel.marks if isinstance(mark, Points))
    size = float(np.clip(130 / max(rows, 1) ** 0.42, 6, 30)) * (0.45 if small else 1)
    placed: list[Box] = []
    for mark in panel.marks:
        match mark:
            case Points():
                _points(axes, mark, size)
            case Labels():
                _labels(axes, mark, panel, placed)
                if mark.rows is not None and rows > _RINGED_FROM:
                    axes.scatter(mark.x, mark.y, size + 14, "none", edgecolors=INK, linewidths=0.7, zorder=5)
            case _:
                _paint(axes, mark, panel, dense)


def _paint(axes: Axes, mark: Mark, panel: Panel, dense: bool) -> None:
    behind = 2.5 if dense else 1.5  # the points, but not the shading
    match mark:
        case Rule():
            (axes.axhline if mark.axis == "y" else axes.axvline)(mark.at, zorder=behind, **line_style(mark))
        case Line():
            axes.plot(mark.x, mark.y, marker="", zorder=behind if mark.role == "reference" else 4, **line_style(mark))
        case Band():
            reach = panel.y.high - panel.y.low
            low, high = (np.clip(edge, panel.y.low - reach, panel.y.high + reach) for edge in (mark.low, mark.high))
            fill = band_style(mark)
            if mark.role == "smoother" and np.nanmean(high - low) > reach / 2:  # it would flood the panel
                fill["alpha"] /= 2
            axes.fill_between(mark.x, low, high, zorder=behind - 0.2, **fill)
        case Intervals():
            colour, many = line_style(mark)["color"], len(mark.x) > 20
            axes.vlines(mark.x, mark.low, mark.high, colors=colour, linewidth=1 if many else 2, zorder=4)
            axes.scatter(
                mark.x, mark.y, 14 if many else 42, colour, marker="D", edgecolors="white", linewidths=0.7, zorder=5
            )
        case PointRanges():
            colour, shape = GROUP_COLOURS[mark.group or 0], GROUP_SHAPES[mark.group or 0]
            axes.hlines(mark.y, mark.low, mark.high, colors=colour, linewidth=1.6, zorder=4)
            axes.scatter(mark.x, mark.y, 30 * _AREAS[mark.group or 0], colour, marker=shape, linewidths=0, zorder=5)
        case Density():
            extent = (mark.x_edges[0], mark.x_edges[-1], mark.y_edges[0], mark.y_edges[-1])
            grouped = any(isinstance(own, Points) and own.groups is not None for own in panel.marks)
            norm, counts = PowerNorm(0.6, 1, max(int(mark.counts.max()), 2)), np.ma.masked_equal(mark.counts, 0)
            axes.imshow(
                counts,
                GREYS if grouped else SHADES,
                norm,
                aspect="auto",
                interpolation="nearest",
                origin="lower",
                extent=extent,
                zorder=2,
            )
        case Stems():
            colours = BLUE if mark.groups is None else [GROUP_COLOURS[group] for group in mark.groups]
            axes.vlines(mark.x, 0, mark.y, colors=colours, linewidth=1.6 if len(mark.x) <= 100 else 0.7, zorder=3)
            if len(mark.x) <= 100:
                _points(axes, Points(mark.x, mark.y, groups=mark.groups), 14)
        case Bars():
            stacked, floors = len(mark.counts) > 1, mark.counts.cumsum(axis=0) - mark.counts
            middles, widths = (
                (mark.edges[:-1] + mark.edges[1:]) / 2,
                np.diff(mark.edges) * (0.8 if panel.x.levels else 1),
            )
            for counts, floor, colour in zip(mark.counts, floors, GROUP_COLOURS, strict=False):
                held = counts > 0
                style: dict[str, Any] = {
                    "color": colour if stacked else "#6fb0d8",
                    "edgecolor": "white",
                    "linewidth": 0.5,
                }
                axes.bar(middles[held], counts[held], widths[held], floor[held], zorder=2, **style)


def _points(axes: Axes, mark: Points, size: float) -> None:
    count = len(mark.x)
    style: dict[str, Any] = {"linewidths": 0, "rasterized": count > _RASTER_FROM, "zorder": 3, "clip_on": False}
    style["alpha"] = float(np.clip(2.4 / max(count, 1) ** 0.2, 0.5, 0.85))
    if mark.groups is None:
        axes.scatter(mark.x, mark.y, size, BLUE, marker="o", **style)
        return
    # In several coats, so that the last group does not bury the others.
    coats = 5 if count > 200 else 1
    for coat in range(coats):
        x, y, groups = (values[coat::coats] for values in (mark.x, mark.y, mark.groups))
        for group in np.unique(groups).tolist():
            own, area = groups == group, size * _AREAS[group]
            axes.scatter(x[own], y[own], area, GROUP_COLOURS[group], marker=GROUP_SHAPES[group], **style)


def _labels(axes: Axes, mark: Labels, panel: Panel, placed: list[Box]) -> None:
    """Each goes on the nearest side of its point that is inside the panel, clear of other labels, and hides least."""
    figure, share = axes.get_figure(root=True), axes.get_position()
    assert figure is not None
    # In points, and only roughly, since the layout is not settled yet.
    width, height = figure.get_size_inches() * 72 * (share.width, share.height)

    def spots(own: Points | Labels) -> tuple[Floats, Floats]:
        across, up = (
            (own.x - panel.x.low) / (panel.x.high - panel.x.low),
            (own.y - panel.y.low) / (panel.y.high - panel.y.low),
        )
        return across * width, up * height

    dots = [spots(own) for own in panel.marks if isinstance(own, Points)]

    def cost(box: Box, rise: float) -> float:
        x0, y0, x1, y1 = box
        outside = x0 < 0 or x1 > width + 3 or y0 < -2 or y1 > height + 2
        clashes = any(x0 < right and left < x1 and y0 < top and low < y1 for left, low, right, top in placed)
        hidden = sum(int(((x > x0 - 2) & (x < x1 + 2) & (y > y0 - 1) & (y < y1 + 1)).sum()) for x, y in dots)
        return 100 * outside + 50 * clashes + min(hidden, 2) + (rise / 9) ** 2 / 2

    for x, y, text, left, bottom in zip(mark.x, mark.y, mark.texts, *spots(mark), strict=True):
        size = 5.4 * len(text)
        sides = {
            (dx, dy): (left + dx, bottom + dy - 4.4, left + dx + size, bottom + dy + 4.4)
            for dy in (0, 9, -9, 19, -19, 29, -29)
            for dx in (5, -5 - size)
        }
        (dx, dy), box = min(sides.items(), key=lambda side: cost(side[1], side[0][1]))
        placed.append(box)
        note = axes.annotate(
            xy=(x, y),
            xytext=(5 if dx > 0 else -5, dy),
            textcoords="offset points",
            ha="left" if dx > 0 else "right",
            va="center",
            zorder=6,
            arrowprops={"arrowstyle": "-", "relpos": (int(dx < 0), 0.5), **_LEADER} if dy else None,
            bbox={"boxstyle": "round,pad=0.08", "facecolor": "white", "linewidth": 0, "alpha": 0.6},
            **lettered(text, 8, QUIET if mark.rows is None else INK),
        )
        note.set_in_layout(False)
