"""`plot` and `plot data`."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from residql.display.plots.data import data_plot
from residql.display.plots.marks import Intervals, Line, Plot, PointRanges, Points, Stems
from residql.display.plots.registry import DEFAULT_PLOT, PLOTS
from residql.display.plots.scene import ROW, Scene
from residql.display.views.plot import plot_view
from residql.errors import ResidqlError
from residql.formula.resolve import columns_in, resolve
from residql.formula.selection import select
from residql.interpreter.guard import guarded
from residql.interpreter.result import Result
from residql.interpreter.statements.auditing import model_on_rows
from residql.interpreter.usage import refuse_unused
from residql.interpreter.workspace import Context
from residql.syntax.expressions import Expr, Name
from residql.syntax.printer import quoted_name
from residql.syntax.statements import NameStatement, SubjectStatement
from residql.tables.atomic import written_whole
from residql.tables.rows import Rows
from residql.tables.table import Table
from residql.words import listing, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf")
_MOST_PAIRED_LEVELS = 12


class PlotResult(Result):
    """Its table is the points that are drawn."""

    def __init__(self, plot: Plot, drawn: bool) -> None:
        super().__init__("plot", plot, lambda: plot_view(plot, drawn), plot.notes)
        self._plot = plot

    @property
    def rows(self) -> Rows:
        schema = {"panel": pl.String, "row": pl.Int64, "x": pl.Float64, "y": pl.Float64}
        curves = self._plot.plot in ("effect", "binned", "calibration")
        parts = [
            {"panel": panel.title, "row": getattr(mark, "rows", None), "x": mark.x, "y": mark.y}
            for panel in self._plot.panels
            for mark in panel.marks
            if (isinstance(mark, Points | Stems | PointRanges) or (curves and isinstance(mark, Line | Intervals)))
            and len(mark.x)
            and getattr(mark, "role", None) != "reference"
        ]
        return Rows.of(pl.concat([pl.DataFrame(schema=schema), *(pl.DataFrame(part).cast(schema) for part in parts)]))  # type: ignore[arg-type]

    @cached_property
    def figure(self) -> "Figure":
        from residql.display.plots.figure import figure_of

        with guarded(None):
            return figure_of(self._plot)

    def save(self, path: Path) -> None:
        from residql.display.plots.figure import image_of

        image = image_of(self._plot, _format(path))
        with written_whole(path) as file:
            file.write(image)


def _format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise ResidqlError(
            f'a picture cannot be written as "{path.name}"', f"end its name in {listing(_FORMATS, 'or')}"
        )
    return path.suffix.lower()[1:]


def _refuse_early(context: Context) -> None:
    if to := context.statement.clauses.to:
        _format(context.destination(to))
    if context.options.flag("window") and context.files.confined:
        hint = "the host can show `result.figure`"
        raise ResidqlError("an embedded session opens no window", hint, context.options.given["window"].span)


def _result(context: Context, plot: Plot) -> Result:
    if window := context.options.flag("window"):
        from residql.display.plots.figure import show_window

        show_window(plot)
    return PlotResult(plot, drawn=not (window or context.statement.clauses.to))


def _one(context: Context, clause: str, typed: Sequence[Expr], table: Table) -> Expr | None:
    """The clause's one expression. `row` and `fitted` mean what they say, unless a column has that name."""
    if len(typed) > 1:
        raise ResidqlError(f"a plot takes one column after `{clause}`", "draw one plot for each", typed[1].span)
    if not typed:
        return None
    word = typed[0].name if isinstance(typed[0], Name) and clause == "vs" and context.statement.verb == "plot" else ""
    if word in ("row", "fitted") and not table.match(word):
        return ROW if word == "row" else None
    return _varying(context, typed[0], table)


def _varying(context: Context, typed: Expr, table: Table) -> Expr:
    expr = resolve(typed, table, context.functions)
    if not columns_in(expr) or context.statement.clauses.by_percent:
        raise ResidqlError("a column is needed here, not a fixed value", "a column's name takes no quotes", typed.span)
    return expr


def plot_model(context: Context, statement: NameStatement) -> Result:
    name, clauses = statement.name, statement.clauses
    kind = name.name if name else "residuals" if clauses.vs else DEFAULT_PLOT
    if name and kind not in PLOTS:
        error, table = unknown("plot", kind, [*PLOTS, "data"], name.span), context.workspace.table
        if table and table.match(kind):
            error.hint = f"`plot data {quoted_name(kind)}` draws that column"
        raise error
    usage = PLOTS[kind].usage
    refuse_unused(
        statement, f"plot {kind}", usage, ("of", "to", "window", *(() if kind == "coefficients" else ("on", "where")))
    )
    _refuse_early(context)
    model, options = model_on_rows(context), context.options
    if kind == "coefficients":
        from residql.display.plots.coefficients import coefficients
        from residql.interpreter.statements.tabulating import side_by_side

        return _result(context, coefficients(*side_by_side(context)))
    vs, by = _one(context, "vs", clauses.vs, model.table), _one(context, "by", clauses.by, model.table)
    if clauses.vs and vs is None and "| row" not in usage:
        raise ResidqlError(f"`plot {kind}` is not drawn against fitted values", f"write `{usage}`", clauses.vs[0].span)
    return _result(context, Scene(model, vs, by, options.seed, options.flag("reveal"), level=options.level).draw(kind))


def plot_data(context: Context, statement: SubjectStatement) -> Result:
    clauses = statement.clauses
    if clauses.of and clauses.on:
        raise ResidqlError("`plot data` takes `on` or `of`, not both", "`of` means that model's table", clauses.of.span)
    _refuse_early(context)
    table = context.model().table if clauses.of and not clauses.on else context.table()
    vs, by = _one(context, "vs", clauses.vs, table), _one(context, "by", clauses.by, table)
    if statement.subject:
        exprs = [_varying(context, statement.subject, table), *filter(None, [vs])]
    elif vs:
        raise ResidqlError("nothing is named to draw against this", "write `plot data Y vs X`", vs.span)
    else:
        exprs = [expr for expr in _paired(context, table) if expr != by] or _paired(context, table)
    rows = table.restricted(*select(table, context.functions, clauses.where).filters)
    return _result(context, data_plot(rows, exprs, by, context.functions))


def _paired(context: Context, table: Table) -> list[Expr]:
    """The model's columns if it was fitted on this table, and otherwise all that can be drawn."""
    model = context.model() if context.workspace.models else None
    if model and model.table.source is table.source:
        return [Name(name) for name in dict.fromkeys((*columns_in(model.response.expr), *model.recipe.predictors))]

    def drawable(name: str) -> bool:
        column = table.columns[name]
        if column.defect or table.useless(column):
            return False
        stored = column.kind == "text" and name not in table.derived
        return not stored or table.source.distinct(name, _MOST_PAIRED_LEVELS + 1) <= _MOST_PAIRED_LEVELS

    names = list(filter(drawable, table.columns))
    if not names:
        raise ResidqlError(f"{table.name} has no numbers, dates or few categories to draw", "name a column to count")
    return [Name(name) for name in (names[-1], *names[:-1])] if len(names) <= 6 else [Name(name) for name in names]
