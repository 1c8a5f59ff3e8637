"""Reads what `plot data` draws: each expression's range or levels on every row, and a sample of the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from residql import limits
from residql.display.plots.axes import span_of
from residql.display.plots.cloud import AxisLimits
from residql.display.plots.marks import Axis, Legend
from residql.display.plots.variables import MOST_GROUPS, PlotGroups, axis_for, places
from residql.engine.arrays import Floats, Integers
from residql.engine.moments import Extent
from residql.engine.seeds import uniform_by_number
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.resolve import needs_of
from residql.formula.terms import label
from residql.syntax.expressions import Expr
from residql.tables.block import Block, Needs
from residql.tables.table import RowFilter, Table
from residql.tables.values import Values

_SAMPLED, _MOST_LEVELS = 20_000, 500


class ColumnSummary(NamedTuple):
    kind: str
    extent: Extent
    levels: dict[str, float]
    whole: bool  # whether every value is a whole number

    def merge(self, other: "ColumnSummary") -> "ColumnSummary":
        return ColumnSummary(
            self.kind, self.extent.merge(other.extent), self.levels | other.levels, self.whole and other.whole
        )


class Census(NamedTuple):
    n: int
    seen: dict[Expr, ColumnSummary]
    firsts: dict[str, int]  # a row for each of the first values of `by`, so that the sample lacks no group

    def merge(self, other: "Census") -> "Census":
        seen = {expr: _few_levels(expr, own.merge(other.seen[expr])) for expr, own in self.seen.items()}
        more = other.firsts if len(self.firsts) <= 2 * MOST_GROUPS else {k: v for k, v in other.firsts.items() if not k}
        return Census(self.n + other.n, seen, more | self.firsts)


def _few_levels(expr: Expr, seen: ColumnSummary) -> ColumnSummary:
    if len(seen.levels) > _MOST_LEVELS:
        hint = "choose some of them with `where`"
        limits.enforce(
            len(seen.levels), _MOST_LEVELS, f"`{label(expr)}` has at least {{}} levels to draw", hint, expr.span
        )
    return seen


def single(evaluator: Evaluator, expr: Expr, block: Block) -> Values:
    """One column, or the refusal of a spline."""
    values = evaluator(expr, block)
    return values if values.data.ndim == 1 else evaluator.numbers(expr, block)


class AxisMapper(NamedTuple):
    """Places any block's rows on the axes and in the groups."""

    evaluator: Evaluator
    axes: dict[Expr, Axis]
    by: Expr | None
    grouping: PlotGroups | None

    @property
    def needs(self) -> Needs:
        return needs_of(*self.axes, *filter(None, [self.by]))

    def places(self, expr: Expr, block: Block) -> Floats:
        return places(self.axes[expr], self.evaluator(expr, block))

    @property
    def legend(self) -> Legend | None:
        return self.grouping.legend if self.grouping else None

    def groups(self, block: Block) -> Integers | None:
        return self.grouping.codes(self.evaluator(self.by, block)) if self.grouping and self.by else None


class Columns(NamedTuple):
    table: Table
    n: int
    seen: dict[Expr, ColumnSummary]
    reader: AxisMapper
    sample: Block

    def span(self, expr: Expr) -> AxisLimits:
        axis, extent = self.reader.axes[expr], self.seen[expr].extent
        return (-0.5, len(axis.levels) - 0.5) if axis.levels else span_of(np.array([extent.low, extent.high]))


def read_columns(table: Table, exprs: Sequence[Expr], by: Expr | None, evaluator: Evaluator) -> Columns:
    needs = needs_of(*exprs, *filter(None, [by]))

    def see(expr: Expr, block: Block) -> ColumnSummary:
        values = single(evaluator, expr, block)
        present = values.data[~values.absent]
        whole = bool((present == np.floor(present)).all())
        return _few_levels(expr, ColumnSummary(values.kind, Extent.of(present), values.present_levels(), whole))

    def count(block: Block) -> Census:
        firsts = _firsts(single(evaluator, by, block), block) if by else {}
        return Census(len(block), {expr: see(expr, block) for expr in exprs}, firsts)

    n, seen, firsts = table.fold(count, Census.merge, needs)
    if not n:
        raise ResidqlError(f"no row of {table.name} is left to draw", "loosen the `where`" if table.filters else None)
    for expr, own in seen.items():
        if not own.extent.size:
            raise ResidqlError(f"`{label(expr)}` has no value in any of these rows", span=expr.span)
        if own.extent.magnitude > 1e150:
            raise ResidqlError(f"the values of `{label(expr)}` are too large to draw", "change its units", expr.span)
    share, kept = _SAMPLED / min((own.extent.size for own in seen.values()), default=n), list(firsts.values())
    share = min(share, 10 * _SAMPLED / n)
    wanted = RowFilter(lambda block: (uniform_by_number(block.rows) < share) | np.isin(block.rows, kept))
    sample = table.gather(wanted, needs).whole()
    axes = {expr: axis_for(label(expr), own.kind, own.levels) for expr, own in seen.items()}
    grouping = PlotGroups.of(label(by), evaluator(by, sample)) if by else None
    return Columns(table, n, seen, AxisMapper(evaluator, axes, by, grouping), sample)


def _firsts(values: Values, block: Block) -> dict[str, int]:
    """A gap, which sorts last, goes under the empty text."""
    first = np.unique(values.data, return_index=True)[1].tolist()
    absent = values.absent
    return {
        "" if absent[at] else f"={values.spelled_at(at)}": int(block.rows[at])
        for at in first[: MOST_GROUPS + 1] + first[-1:]
    }
