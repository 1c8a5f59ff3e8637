"""A column made from an expression."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from residql import limits
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.faults import DomainViolations, merge_violations, refuse_violations, violations_in
from residql.formula.function import Function
from residql.formula.learn import learn
from residql.formula.resolve import needs_of, resolve
from residql.syntax.expressions import Call, Expr, Name
from residql.syntax.printer import text_of
from residql.tables.block import Block, Derived
from residql.tables.table import Table
from residql.tables.values import Column, Kind, Values


class _Cost(NamedTuple):
    """Of an expression with the derived columns in it written out. Each lag works its column out afresh."""

    depth: int = 1
    lags: int = 0


@dataclass(frozen=True, eq=False)
class _Computation:
    expr: Expr
    evaluator: Evaluator
    cost: _Cost

    def values(self, block: Block) -> Values:
        values = self.evaluator(self.expr, block)
        return values if values.data.ndim == 1 else self.evaluator.numbers(self.expr, block)

    def __call__(self, block: Block) -> Values:
        """On new rows a fault becomes a gap, since the expression's own columns may not be there to name."""
        return self.values(block)._replace(faults=())


def derive(name: str, typed: Expr, table: Table, functions: Mapping[str, Function]) -> Derived:
    """A column that any block can compute. What its functions learn is frozen now."""
    expr = resolve(typed, table, functions)
    cost, needs = _affordable(expr, table), needs_of(expr)
    if isinstance(expr, Call) and expr.function == "factor" and len(expr.arguments) > 1:
        hint = f"choose it in the formula, as in `fit y ~ {text_of(expr)}`"
        raise ResidqlError("a base level belongs to a model, not to a column", hint, expr.span)
    evaluator = learn([expr], Evaluator(functions), table)
    computation = _Computation(expr, evaluator, cost)

    def inspect(block: Block) -> tuple[Kind, DomainViolations]:
        values = computation.values(block)
        return values.kind, violations_in([values], values.absent, block, evaluator)

    kind, violations = table.fold(inspect, lambda a, b: (a[0], merge_violations(a[1], b[1])), needs)
    refuse_violations(violations, evaluator, table)
    return Derived(Column(name, kind), expr, computation, needs)


def restored(column: Column, expr: Expr, evaluator: Evaluator, table: Table) -> Derived:
    """A saved model's column, whose functions have already learned all that they need."""
    return Derived(column, expr, _Computation(expr, evaluator, _affordable(expr, table)), needs_of(expr))


def evaluator_of(derived: Derived) -> Evaluator:
    assert isinstance(derived.compute, _Computation)
    return derived.compute.evaluator


def _cost_of(expr: Expr, table: Table) -> _Cost:
    if isinstance(expr, Name) and expr.name in table.derived:
        compute = table.derived[expr.name].compute
        inner = compute.cost if isinstance(compute, _Computation) else _Cost()
        return inner._replace(depth=inner.depth + 1)
    costs = [_cost_of(child, table) for child in expr.children]
    is_lag = isinstance(expr, Call) and expr.function == "lag"
    return _Cost(1 + max((cost.depth for cost in costs), default=0), is_lag + sum(cost.lags for cost in costs))


def _affordable(expr: Expr, table: Table) -> _Cost:
    cost = _cost_of(expr, table)
    hint = "save the table with `to` and `load` it, so that its derived columns are stored ones"
    written = "with the derived columns that it reads written out, this one"
    limits.enforce(cost.depth, limits.NESTING, f"{written} is nested {{}} deep", hint, expr.span)
    limits.enforce(cost.lags, limits.DERIVED_LAGS, f"{written} takes {{}} lags", hint, expr.span)
    limits.enforce(len(table.derived) + 1, limits.MADE_COLUMNS, "this table would have {} derived columns", hint)
    lookback = table.stored(needs_of(expr)).lookback
    limits.enforce(lookback, limits.LAG, "this column looks back {} rows in all", span=expr.span)
    return cost
