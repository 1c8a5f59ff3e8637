"""Draws a plot as a matplotlib Figure. Nothing here but `show_window` touches pyplot, and nothing sets rcParams."""

import math
from io import BytesIO
from itertools import chain
from typing import Any

import residql.display.plots.backend  # noqa: F401

# isort: split
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Scale
from matplotlib.axis import XAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter

from residql.display.plots.artists import paint
from residql.display.plots.axes import shortened, ticks
from residql.display.plots.key import add_key, columns_for, keys_of
from residql.display.plots.lettering import QUIET, lettered
from residql.display.plots.marks import Axis, Panel, Plot, pair_place
from residql.display.text import clipped, visible, wrap
from residql.errors import ResidqlError

_VERDICT_COLOURS = {"problem": "#b3400a", "unclear": "#8a6100"}
_RULES = "#c3c9d1"
_LINE = 0.165  # inches, for a line of a subtitle


def figure_of(plot: Plot, figure: Figure | None = None, bare: bool = False) -> Figure:
    """A `bare` figure has no titles or notes, for a page that sets them in its own type."""
    if figure is None:
        figure = Figure()
        FigureCanvasAgg(figure)
    small = plot.layout != "grid"
    rows, columns, width, height = _shape(plot, bare)
    letters = int(width * columns * 13.6)
    said = [] if bare else wrap(plot.subtitle, letters) if plot.subtitle else []
    title = [] if bare else wrap(shortened(plot.title, 2 * letters - 60), int(letters * 0.74))
    notes = [] if bare else [line for note in plot.notes for line in wrap(note, int(letters * 1.15))]
    subtitles = [[] if bare else _subtitle(panel, int((width - 0.75) * 14.6)) for panel in plot.panels]
    lines = [max(map(len, subtitles[row * columns : (row + 1) * columns]), default=0) for row in range(rows)]
    keys = keys_of(plot)
    key_columns = [columns_for([name for _, name in key], width * columns) for key in keys]
    key_heights = [0.2 * math.ceil(len(key) / across) + 0.04 for key, across in zip(keys, key_columns, strict=True)]
    top = 0.23 * len(title) + _LINE * len(said) + (0.14 if title else 0)
    bottom = 0.145 * len(notes) + (0.1 if notes else 0.02)
    total = height * rows + _LINE * sum(lines) + top + bottom + sum(key_heights)
    figure.set_size_inches(width * columns, total)
    figure.set_facecolor("white")
    floor = (bottom + sum(key_heights)) / total
    pad = 0.05 if small else 0.09
    figure.set_layout_engine("constrained", rect=(0, floor, 1, 1 - top / total - floor), w_pad=pad, h_pad=pad)
    grid = figure.add_gridspec(rows, columns)
    for at, (panel, subtitle) in enumerate(zip(plot.panels, subtitles, strict=True)):
        row, column = pair_place(at) if plot.layout == "pairs" else divmod(at, columns)
        axes = figure.add_subplot(grid[row, column], facecolor="white")
        ticked = (row == rows - 1, column == 0) if plot.layout == "pairs" else (not small, not small)
        _panel(axes, panel, ticked, small, width)
        if plot.layout == "lineup":
            _title(axes, panel, [], 0, width)
        elif not small and not bare:
            _title(axes, panel, subtitle, lines[row], width)
    left = 0.12 / (width * columns)
    _text(figure, left, 1 - 0.1 / total, "top", lettered("\n".join(title), 11.5, bold=True))
    _text(figure, left, 1 - (0.12 + 0.23 * len(title)) / total, "top", lettered("\n".join(said), 9, QUIET))
    _text(figure, left, 0.07 / total, "bottom", lettered("\n".join(notes), 7.8, QUIET))
    for key, across, own in zip(keys[::-1], key_columns[::-1], key_heights[::-1], strict=True):
        add_key(figure, key, across, bottom / total)
        bottom += own
    return figure


def _shape(plot: Plot, bare: bool) -> tuple[int, int, float, float]:
    """Rows and columns of panels, and the inches of each."""
    count = len(plot.panels)
    if plot.layout == "lineup":
        return math.ceil(count / 5), 5, 1.9, 1.6
    if plot.layout == "pairs":
        size = pair_place(count - 1)[0] + 1
        return size, size, min(3.6, 10 / size), min(2.9, 8.5 / size)
    if count == 1 and (strips := plot.panels[0].strips):
        return 1, 1, 7.0, 1.5 + len(plot.panels[0].y.levels) * (0.16 + 0.1 * strips)
    if count == 1:
        return (1, 1, 4.8, 3.3) if bare else (1, 1, 7.0, 4.4)
    columns = 2 if count <= 4 else 3
    return math.ceil(count / columns), columns, 5.0 if columns == 2 else 4.2, 3.5 if columns == 2 else 3.1


def _subtitle(panel: Panel, letters: int) -> list[str]:
    return [shortened(line, letters) for line in wrap(panel.finding, letters)[:5]] if panel.subtitle else []


def _text(figure: Figure, x: float, y: float, anchor: str, style: dict[str, Any]) -> None:
    if style["text"]:
        figure.text(x, y, "", va=anchor, linespacing=1.3).set(**style)


def _title(axes: Axes, panel: Panel, subtitle: list[str], room: int, width: float) -> None:
    """`room` is for the longest subtitle in the row, so that titles line up."""
    title = lettered(shortened(visible(panel.title), int(width * 10)), 10, bold=True)
    axes.set_title("", loc="left", pad=(7 if room else 4) + room * _LINE * 72).set(**title)
    if subtitle:
        style = lettered("\n".join(subtitle), 8.6, _VERDICT_COLOURS.get(panel.verdict or "", QUIET))
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "top"}
        note = axes.annotate(xy=(0, 1), xytext=(0, 2.5 + room * _LINE * 72), linespacing=1.25, **place, **style)
        note.set_in_layout(False)


def _panel(axes: Axes, panel: Panel, ticked: tuple[bool, bool], small: bool, width: float) -> None:
    if not panel.marks:
        axes.set_axis_off()
        return
    paint(axes, panel, small)
    axes.set(xlim=(panel.x.low, panel.x.high), ylim=(panel.y.low, panel.y.high), axisbelow=True)
    for side, spine in axes.spines.items():
        spine.set(visible=small or side in ("left", "bottom"), edgecolor=_RULES, linewidth=0.8)
    axes.tick_params(color=_RULES, length=3)
    axes.grid(False) if small else axes.grid(True, color="#edf0f3", linewidth=0.7, linestyle="-")
    for scale, axis, shown, inches in zip(
        (axes.xaxis, axes.yaxis), (panel.x, panel.y), ticked, (width, width * 0.62), strict=True
    ):
        if shown:
            _scale(scale, axis, inches, named=bool(panel.strips))
        else:
            scale.set_major_locator(NullLocator())


def _scale(scale: Scale, axis: Axis, inches: float, named: bool) -> None:
    """A `named` axis has room for every level, in full."""
    across = isinstance(scale, XAxis)
    scale.label.set(**lettered(shortened(visible(axis.label), int(inches * 12.5)), 9.3))
    if axis.kind in ("number", "whole"):  # matplotlib's own ticks follow a zoom
        most = int(min(inches * (1.4 if across else 2.2), 7)) + 1
        scale.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=axis.kind == "whole"))
        formatter = ScalarFormatter(useMathText=False, usetex=False)
        formatter.set_powerlimits((-5, 7))
        scale.set_major_formatter(formatter)
        for text in (scale.get_offset_text(), *chain.from_iterable(_tick_texts(scale))):
            text.set(**lettered("", 8.3, QUIET))
        return
    most = len(axis.levels) if named else int(inches * (5 if axis.levels else 1 if across else 1.8))
    found = ticks(axis, max(most, 2))
    texts = [clipped(visible(text), 44) if named else shortened(visible(text), 18) for _, text in found]
    styles = [lettered(text, 8.3, QUIET) for text in texts]
    # The text goes to the formatter, which would otherwise replace it at each draw.
    scale.set_ticks([at for at, _ in found], [style.pop("text") for style in styles])
    slanted = across and (max(map(len, texts), default=0) + 1) * len(texts) > (inches - 0.6) * 14
    for (near, far), style in zip(_tick_texts(scale), styles, strict=True):
        near.set(**style, **({"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}))
        far.set(**style)


def _tick_texts(scale: Scale) -> list[tuple[Text, Text]]:
    """On both sides of the panel. The far one is hidden, but a host that is given the figure can show it."""
    return [(tick.label1, tick.label2) for tick in scale.get_major_ticks()]


def image_of(plot: Plot, kind: str, bare: bool = False) -> bytes:
    """`kind` is png, svg or pdf. No date is stamped in, so the same plot gives the same file."""
    figure, file = figure_of(plot, bare=bare), BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    dpi = 200 if bare and plot.layout == "grid" else 150
    figure.savefig(file, format=kind, dpi=dpi, facecolor="white", transparent=False, metadata=undated)
    return file.getvalue()


def show_window(plot: Plot) -> None:
    """Returns when the window is closed."""
    from matplotlib import pyplot

    hint = 'leave `window` out to draw in the terminal, or add `to "plot.png"`'
    try:
        figure = pyplot.figure()
    except ImportError as error:
        raise ResidqlError(f"no window can be opened with matplotlib's backend: {error}", hint) from None
    try:
        if figure.canvas.required_interactive_framework is None:
            raise ResidqlError("no window can be opened, for want of a display or of Tk, Qt or GTK", hint)
        figure_of(plot, figure)
        pyplot.show(block=True)
    finally:
        pyplot.close(figure)
