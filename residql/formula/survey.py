"""The first pass of a fit: which rows are usable, and each variable's range or levels on them."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Mask
from residql.engine.moments import Extent
from residql.formula.evaluate import Evaluator
from residql.formula.faults import DomainViolations, Tally, merge_violations, violations_in
from residql.formula.resolve import needs_of
from residql.formula.terms import label
from residql.syntax.expressions import Expr, Name
from residql.tables.block import Block
from residql.tables.table import RowFilter, Table
from residql.tables.values import Kind, Values


class VariableSummary(NamedTuple):
    """What one expression holds."""

    kind: Kind
    width: int | None  # of a spline or season
    extent: Extent
    levels: dict[str, float]  # each category's rank, which is 0 for plain text

    def merge(self, other: "VariableSummary") -> "VariableSummary":
        return VariableSummary(self.kind, self.width, self.extent.merge(other.extent), self.levels | other.levels)

    @property
    def sorted_levels(self) -> tuple[str, ...]:
        return tuple(sorted(self.levels, key=lambda level: (self.levels[level], level)))


class Request(NamedTuple):
    required: tuple[Expr, ...]  # a row that lacks any of these is left out
    coded: frozenset[Expr]  # those whose levels are wanted, if they are categories
    watched: tuple[Expr, ...]  # further expressions whose range is wanted
    weights: Expr | None

    def usable(self, evaluator: Evaluator) -> RowFilter:
        return RowFilter(partial(self._complete, evaluator), needs_of(*self.required))

    def _complete(self, evaluator: Evaluator, block: Block) -> Mask:
        gone = np.zeros(len(block), dtype=bool)
        for expr in self.required:
            gone |= evaluator(expr, block).missing
        if self.weights is not None:
            gone |= evaluator.numbers(self.weights, block).data == 0
        return ~gone


class Survey(NamedTuple):
    selected: int
    missing: Tally
    gaps: frozenset[Expr]  # the expressions that are missing somewhere
    weightless: Tally
    negative: Tally
    violations: DomainViolations
    variable_summaries: dict[Expr, VariableSummary]

    @property
    def usable(self) -> int:
        return self.selected - self.missing.total - self.weightless.total

    def merge(self, other: "Survey") -> "Survey":
        variable_summaries = {
            expr: seen.merge(other.variable_summaries[expr]) for expr, seen in self.variable_summaries.items()
        }
        for expr, seen in variable_summaries.items():
            _refuse_many_levels(expr, len(seen.levels))
        return Survey(
            self.selected + other.selected,
            self.missing.merge(other.missing),
            self.gaps | other.gaps,
            self.weightless.merge(other.weightless),
            self.negative.merge(other.negative),
            merge_violations(self.violations, other.violations),
            variable_summaries,
        )


def survey(request: Request, evaluator: Evaluator, rows: Table) -> Survey:
    def job(block: Block) -> Survey:
        evaluated = _evaluated(request.required, evaluator, block)
        doubtful = (expr for expr in evaluated if not (isinstance(expr, Name) and block.is_finite(expr.name)))
        gaps = {expr: evaluated[expr].missing for expr in doubtful if math.isnan(evaluated[expr].data.sum())}
        missing = np.any(list(gaps.values()), axis=0) if gaps else np.zeros(len(block), dtype=bool)
        usable, weightless, negative = ~missing, Tally(), Tally()
        if request.weights is not None:
            weights = evaluator.numbers(request.weights, block).data
            weightless, negative = (Tally.of(block.rows[usable & flag]) for flag in (weights == 0, weights < 0))
            usable &= weights != 0
        violations = violations_in(evaluated.values(), usable, block, evaluator)
        evaluated |= {expr: evaluator(expr, block) for expr in request.watched if expr not in evaluated}
        kept = None if usable.all() else np.flatnonzero(usable)
        variable_summaries = {
            expr: _summarise(expr, values if kept is None else values.take(kept), expr in request.coded)
            for expr, values in evaluated.items()
        }
        found = frozenset(expr for expr, mask in gaps.items() if mask.any())
        return Survey(
            len(block), Tally.of(block.rows[missing]), found, weightless, negative, violations, variable_summaries
        )

    return rows.fold(job, Survey.merge, needs_of(*request.required, *request.watched))


def _evaluated(exprs: tuple[Expr, ...], evaluator: Evaluator, block: Block) -> dict[Expr, Values]:
    found, width = {}, 0
    for expr in exprs:
        found[expr] = values = evaluator(expr, block)
        width += values.data.shape[1] if values.data.ndim > 1 else 0
        limits.enforce(width, limits.MODEL_COLUMNS, "this model's curves need at least {} columns", span=expr.span)
    return found


def _summarise(expr: Expr, values: Values, coded: bool) -> VariableSummary:
    if values.data.ndim > 1:
        return VariableSummary(values.kind, values.data.shape[1], Extent(), {})
    extent = Extent.of(values.data)
    if math.isnan(extent.total):
        values = values.take(np.flatnonzero(~values.absent))
        extent = Extent.of(values.data)
    levels = values.present_levels() if coded else {}
    _refuse_many_levels(expr, len(levels))
    return VariableSummary(values.kind, None, extent, levels)


def _refuse_many_levels(expr: Expr, count: int) -> None:
    if count > limits.MODEL_COLUMNS:
        name = label(expr)
        hint = f"if it names groups, absorb them, as in `y ~ x | {name}`"
        what = "has at least {} levels, each a column of the model"
        limits.enforce(count, limits.MODEL_COLUMNS, f"`{name}` {what}", hint, expr.span)
