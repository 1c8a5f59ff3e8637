"""A column made from an expression."""

from collections.abc import Mapping

from residql.formula.evaluate import Evaluator
from residql.formula.faults import Offences, merge_offences, offences_in, refuse_offences
from residql.formula.function import Function
from residql.formula.learn import learn
from residql.formula.resolve import needs_of, resolve
from residql.syntax.expressions import Expr
from residql.tables.block import Block, Derived
from residql.tables.table import Table
from residql.tables.values import Column, Kind, Values


def derive(name: str, typed: Expr, table: Table, functions: Mapping[str, Function]) -> Derived:
    """A column that any block can compute. What its functions learn is frozen now."""
    expr = resolve(typed, table, functions)
    evaluator = learn([expr], Evaluator(functions), table)

    def compute(block: Block) -> Values:
        values = evaluator(expr, block)
        return values if values.data.ndim == 1 else evaluator.numbers(expr, block)

    def inspect(block: Block) -> tuple[Kind, Offences]:
        values = compute(block)
        return values.kind, offences_in([values], values.absent, block, evaluator)

    kind, offences = table.fold(inspect, lambda a, b: (a[0], merge_offences(a[1], b[1])), needs_of(expr))
    refuse_offences(offences, evaluator, table)
    # On new rows a fault becomes a gap, since the expression's own columns may not be there to name.
    return Derived(Column(name, kind), expr, lambda block: compute(block)._replace(faults=()), needs_of(expr))
