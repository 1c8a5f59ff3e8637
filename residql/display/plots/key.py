"""The key under a figure."""

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from residql.display.plots.artists import GREYS, GROUP_COLOURS, GROUP_SHAPES, SHADES, band_style, line_style
from residql.display.plots.axes import shortened
from residql.display.plots.lettering import QUIET, lettered
from residql.display.plots.marks import Band, Bars, Density, Intervals, Line, Plot, Rule
from residql.display.text import visible


def keys_of(plot: Plot) -> list[list[tuple[Artist, str]]]:
    """What the lines and bands are, and then the groups."""
    marks = [mark for panel in plot.panels for mark in panel.marks]
    named: dict[str, Artist] = {}
    for mark in marks:
        if isinstance(mark, Density):
            named["darker is more rows"] = Patch(facecolor=(GREYS if plot.legend else SHADES)(0.5), linewidth=0)
        elif isinstance(mark, Band | Line | Rule | Intervals) and mark.name:
            named[mark.name] = _sample(mark)
    keys = [[(artist, name) for name, artist in named.items()]] if named else []
    if plot.legend:
        shapes = "s" * len(GROUP_SHAPES) if any(isinstance(mark, Bars) for mark in marks) else GROUP_SHAPES
        groups: list[tuple[Artist, str]] = [
            (Line2D([], [], color=colour, marker=shape, markersize=6, linestyle=""), shortened(visible(level), 30))
            for level, colour, shape in zip(plot.legend.levels, GROUP_COLOURS, shapes, strict=False)
        ]
        keys.append([(Line2D([], [], visible=False), f"{shortened(visible(plot.legend.title), 30)}:"), *groups])
    return keys


def _sample(mark: Band | Line | Rule | Intervals) -> Artist:
    """Grey, where each group has one in its own colour."""
    style = band_style(mark) if isinstance(mark, Band) else line_style(mark)
    if not isinstance(mark, Rule) and mark.group is not None:
        style["facecolor" if isinstance(mark, Band) else "color"] = QUIET
    if isinstance(mark, Intervals):
        return Line2D([], [], marker="D", markersize=5, color=style["color"], linestyle="")
    return Patch(**style) if isinstance(mark, Band) else Line2D([], [], marker="", **style)


def columns_for(names: list[str], inches: float) -> int:
    def letters(columns: int) -> int:
        return sum(max(map(len, names[column::columns])) + 8 for column in range(columns))

    return next((columns for columns in range(len(names), 0, -1) if letters(columns) <= inches * 15.5), 1)


def add_key(figure: Figure, key: list[tuple[Artist, str]], columns: int, height: float) -> None:
    # matplotlib fills a legend by columns, and a key is read by rows.
    key = [entry for column in range(columns) for entry in key[column::columns]]
    legend = figure.legend(
        [artist for artist, _ in key],
        ["x"] * len(key),
        loc="lower center",
        bbox_to_anchor=(0.5, height),
        ncols=columns,
        frameon=False,
        fontsize=8.3,
        borderaxespad=0,
        borderpad=0.2,
        columnspacing=1.4,
        handletextpad=0.5,
    )
    legend.set_in_layout(False)
    for text, (_, name) in zip(legend.get_texts(), key, strict=True):
        text.set(**lettered(name, 8.3, QUIET))
