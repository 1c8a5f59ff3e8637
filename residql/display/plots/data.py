"""`plot data`: a histogram, a scatter, or columns in pairs. Bars and density count every row."""

from collections.abc import Mapping, Sequence

import numpy as np

from residql.display.plots.axes import holding, panel
from residql.display.plots.bins import bars, bin_counts, bin_edges
from residql.display.plots.cloud import POINTS_UP_TO, THINNED, BinnedCounts, known, merge_cells
from residql.display.plots.columns import AxisMapper, Columns, read_columns
from residql.display.plots.marks import Axis, Mark, Panel, Plot, Points
from residql.display.plots.variables import apart, spread, trends
from residql.engine.arrays import Integers
from residql.engine.fold import add
from residql.formula.evaluate import Evaluator
from residql.formula.function import Function
from residql.formula.learn import learn
from residql.formula.terms import label
from residql.syntax.expressions import Expr
from residql.tables.block import Block
from residql.tables.table import Table
from residql.tables.values import spelled
from residql.words import counted, listing, number

_MOST_PAIRED = 6
AxisPair = tuple[Expr, Expr]  # across, then up


def data_plot(table: Table, exprs: Sequence[Expr], by: Expr | None, functions: Mapping[str, Function]) -> Plot:
    """One expression makes a histogram; two a scatter, the first upward; more, every pair."""
    shown = exprs[:_MOST_PAIRED]
    evaluator = learn([*shown, *filter(None, [by])], Evaluator(functions), table)
    columns = read_columns(table, shown, by, evaluator)
    notes = [
        f"Left out {counted(columns.n - seen.extent.size, 'row')} where {label(expr)} has no value."
        for expr, seen in columns.seen.items()
        if seen.extent.size < columns.n
    ]
    if left := exprs[_MOST_PAIRED:]:
        notes.append(f"There is no room for {listing(map(label, left))}; `plot data Y vs X` draws any pair.")
    if len(shown) == 1:
        panels = [_histogram(columns, shown[0])]
    else:
        # Reversed, so that the first, which is a model's response, is upward along the bottom row.
        order = [*shown[1:], shown[0]]
        pairs = [(across, up) for at, up in enumerate(order) for across in order[:at]]
        panels = _scatters(columns, pairs)
        if columns.n > POINTS_UP_TO and by:
            notes.append(THINNED)
        if len(columns.sample) < columns.n:
            notes.append(f"Trends are from a sample of {len(columns.sample):,} of the {columns.n:,} rows.")
    return Plot(
        "data",
        f"{table.name}: {counted(columns.n, 'row')}",
        tuple(panels),
        layout="pairs" if len(panels) > 1 else "grid",
        legend=columns.reader.legend,
        notes=tuple(notes),
    )


def _histogram(columns: Columns, expr: Expr) -> Panel:
    reader, seen = columns.reader, columns.seen[expr]
    axis, sample = reader.axes[expr], reader.places(expr, columns.sample)
    extent, stacks = seen.extent, len(reader.legend.levels) if reader.legend else 1
    if axis.levels:
        edges, said = (
            np.linspace(-0.5, len(axis.levels) - 0.5, len(axis.levels) + 1),
            f"{counted(len(axis.levels), 'level')}.",
        )
    else:
        edges = bin_edges(sample[np.isfinite(sample)], extent.low, extent.high, seen.whole and extent.magnitude < 1e12)
        low, high = (spelled("date", end) if axis.kind == "date" else number(end) for end in (extent.low, extent.high))
        said = f"From {low} to {high}" + ("." if axis.kind == "date" else f", with mean {number(extent.mean)}.")

    def count(block: Block) -> Integers:
        values, groups = reader.places(expr, block), reader.groups(block)
        return bin_counts(values, edges, groups, stacks)

    marks = bars(edges, columns.table.fold(count, add, reader.needs))
    return panel(f"Distribution of {axis.label}", axis, Axis("rows", "whole", low=0.0), marks, said)


def _points(reader: AxisMapper, block: Block, pairs: Sequence[AxisPair], spaced: bool = True) -> list[Points]:
    places, groups = {expr: reader.places(expr, block) for expr in reader.axes}, reader.groups(block)
    found = []
    for x, y in pairs:
        up = spread(reader.axes[y], places[y], block.rows, seed=4) if spaced else places[y]
        points = Points(places[x], up, block.rows, groups)
        found.append(known(apart(reader.axes[x], points, reader.legend) if spaced else points))
    return found


def _scatters(columns: Columns, pairs: Sequence[AxisPair]) -> list[Panel]:
    reader = columns.reader
    samples = _points(reader, columns.sample, pairs)
    clouds: list[list[Mark]] = [[points] for points in samples]
    if len(columns.sample) > POINTS_UP_TO:
        spans = [(columns.span(x), columns.span(y)) for x, y in pairs]
        grids = columns.table.fold(
            lambda block: [
                BinnedCounts.of(own, *span) for own, span in zip(_points(reader, block, pairs), spans, strict=True)
            ],
            merge_cells,
            reader.needs,
        )
        clouds = [cells.marks(sample) for cells, sample in zip(grids, samples, strict=True)]
    axes = {expr: holding(axis, np.array(columns.span(expr))) for expr, axis in reader.axes.items()}
    panels = []
    for (x, y), marks, points in zip(pairs, clouds, _points(reader, columns.sample, pairs, spaced=False), strict=True):
        if not axes[y].levels:
            marks += [mark for mark in trends(axes[x], points, reader.legend) if len(pairs) == 1 or mark.mark != "band"]
        panels.append(panel(f"{axes[y].label} against {axes[x].label}", axes[x], axes[y], marks))
    return panels
