"""Which rows a statement means: `where` and `without rows`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Integers, Mask
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.faults import DomainViolations, Tally, merge_violations, refuse_violations, violations_in
from residql.formula.function import Function
from residql.formula.learn import learn
from residql.formula.resolve import needs_of, resolve
from residql.syntax.expressions import Binary, Expr, literal_number
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.table import RowFilter, Table
from residql.words import counted


class RowList(NamedTuple):
    """Row numbers and ranges of them, as runs in order of their starts."""

    starts: Integers
    ends: Integers

    @classmethod
    def typed(cls, exprs: Sequence[Expr], table: Table) -> "RowList":
        runs = sorted(_run(expr, table) for item in exprs for expr in getattr(item, "items", (item,)))
        starts, ends = np.array(runs, dtype=np.int64).reshape(-1, 2).T
        return cls(starts, np.maximum.accumulate(ends))

    def holds(self, rows: Integers) -> Mask:
        return rows <= np.append(self.ends, 0)[np.searchsorted(self.starts, rows, side="right") - 1]

    def lacks(self, block: Block) -> Mask:
        return ~self.holds(block.rows)


def _run(expr: Expr, table: Table) -> tuple[int, int]:
    ends = expr.children if isinstance(expr, Binary) and expr.operator == ".." else (expr, expr)
    numbers = []
    for end in ends:
        value = literal_number(end)
        if value is None or not value.is_integer():
            raise ResidqlError(f"`{text_of(end)}` is not a row number", "write rows as 23, 49 or as 1..10", end.span)
        if not 1 <= value <= table.height:
            hint = f"{table.name} has {counted(table.height, 'row')}, numbered from 1"
            raise ResidqlError(f"there is no row {text_of(end)}", hint, end.span)
        numbers.append(int(value))
    return min(numbers), max(numbers)


class Selection(NamedTuple):
    filters: tuple[RowFilter, ...]
    where: Expr | None  # resolved
    undecided: Tally  # rows left out because the condition is missing there


def select(
    table: Table, functions: Mapping[str, Function], where: Expr | None, without: Sequence[Expr] = ()
) -> Selection:
    filters: list[RowFilter] = []
    if without:
        filters.append(RowFilter(RowList.typed(without, table).lacks))
    if where is None:
        return Selection(tuple(filters), None, Tally())
    condition, rest = resolve(where, table, functions), table.restricted(*filters)
    evaluator = learn([condition], Evaluator(functions), table.unrestricted)

    def inspect(block: Block) -> tuple[DomainViolations, Tally]:
        values = evaluator.condition(condition, block)
        return violations_in([values], values.absent, block, evaluator), Tally.of(block.rows[values.missing])

    def merge(a: tuple[DomainViolations, Tally], b: tuple[DomainViolations, Tally]) -> tuple[DomainViolations, Tally]:
        return merge_violations(a[0], b[0]), a[1].merge(b[1])

    violations, undecided = rest.fold(inspect, merge, needs_of(condition))
    refuse_violations(violations, evaluator, table)
    filters.append(RowFilter(partial(_holds, condition, evaluator), needs_of(condition)))
    return Selection(tuple(filters), condition, undecided)


def _holds(condition: Expr, evaluator: Evaluator, block: Block) -> Mask:
    return evaluator(condition, block).data == 1
