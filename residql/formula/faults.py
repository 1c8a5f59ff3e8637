"""Counts the rows that something is wrong with, and refuses values outside a function's domain."""

from collections.abc import Iterable
from typing import NamedTuple

from residql.engine.arrays import Integers, Mask
from residql.errors import ResidqlError
from residql.formula.arithmetic import pooled
from residql.formula.evaluate import Evaluator
from residql.syntax.expressions import Binary, Call, Expr
from residql.syntax.printer import quoted_text, text_of
from residql.tables.block import Block
from residql.tables.table import Table
from residql.tables.values import Values
from residql.words import rows_named

_NAMED = 10


class Tally(NamedTuple):
    """How many rows, and the first few."""

    total: int = 0
    first: tuple[int, ...] = ()

    @classmethod
    def of(cls, rows: Integers) -> "Tally":
        return cls(len(rows), tuple(rows[:_NAMED].tolist()))

    def merge(self, other: "Tally") -> "Tally":
        return Tally(self.total + other.total, (self.first + other.first)[:_NAMED])

    def named(self, table: Table) -> str:
        return rows_named(self.first, table.labels(self.first), self.total)


class DomainViolation(NamedTuple):
    """The rows in which one expression has no finite value."""

    rows: Tally
    low: float  # the range of the value that caused it
    high: float
    cell: str = ""  # the first that a conversion could not read

    def merge(self, other: "DomainViolation") -> "DomainViolation":
        return DomainViolation(
            self.rows.merge(other.rows), min(self.low, other.low), max(self.high, other.high), self.cell
        )


DomainViolations = dict[Expr, DomainViolation]


def violations_in(evaluated: Iterable[Values], matters: Mask, block: Block, evaluator: Evaluator) -> DomainViolations:
    found: DomainViolations = {}
    for expr, faulty in pooled(fault for values in evaluated for fault in values.faults):
        rows = faulty & matters
        if rows.any() and isinstance(expr, Call) and evaluator.functions[expr.function].unreadable:
            cell = evaluator(_cause(expr), block).spelled_at(int(rows.argmax()))
            found[expr] = DomainViolation(Tally.of(block.rows[rows]), 0.0, 0.0, cell)
        elif rows.any():
            cause = evaluator.numbers(_cause(expr), block).data[rows]
            found[expr] = DomainViolation(Tally.of(block.rows[rows]), float(cause.min()), float(cause.max()))
    return found


def merge_violations(first: DomainViolations, second: DomainViolations) -> DomainViolations:
    return first | {expr: first[expr].merge(found) if expr in first else found for expr, found in second.items()}


def _cause(expr: Expr) -> Expr:
    if isinstance(expr, Binary):
        return expr.right if expr.operator == "/" else expr.left
    return expr.children[0] if expr.children else expr


def refuse_violations(
    violations: DomainViolations, evaluator: Evaluator, table: Table, response: Iterable[Expr] = ()
) -> None:
    """`response` lists the layers of the left side, where there are more ways out."""
    for expr, violation in violations.items():
        cause, rows = text_of(_cause(expr)), violation.rows.named(table)
        function = evaluator.functions[expr.function] if isinstance(expr, Call) else None
        leave = f"leave them out with `without rows {', '.join(map(str, violation.rows.first[:3]))}`"
        if not expr.children:
            hint = (
                f"correct the data, or {leave}"
                if violation.rows.total <= 3
                else "correct the data, or mark them missing"
            )
            raise ResidqlError(f"`{cause}` is infinite in {rows}", hint, expr.span)
        state = _state(violation)
        if function and function.unreadable and isinstance(expr, Call):
            cell = quoted_text(violation.cell[:40]) + ("" if violation.rows.total == 1 else " and other cells")
            message, hint = f"`{text_of(expr)}` cannot read {cell} in {rows}", function.unreadable(expr, violation.cell)
        elif function and function.name == "lag":
            message = f"`{text_of(expr)}` has no finite value in {rows}"
            hint = f"`{cause}` has none in the earlier rows that these look back on; correct those, or {leave}"
        elif function and function.domain:
            message = f"`{function.name}` needs {function.domain}, but `{cause}` is {state} in {rows}"
            hint = _ways_out(function.name, cause, violation, expr in response)
        elif isinstance(expr, Binary) and expr.operator == "/" and state == "0":
            message = f"`{text_of(expr)}` divides by zero in {rows}"
            hint = f"`where {cause} != 0` leaves them out, and then the model says nothing of such rows"
        else:
            message = f"`{text_of(expr)}` has no finite value in {rows}"
            hint = f"`{cause}` is {state} there; rescale it, or leave such rows out with `where`"
        raise ResidqlError(message, hint, expr.span)


def _state(violation: DomainViolation) -> str:
    if violation.low == violation.high:
        return f"{violation.low:g}"
    if violation.high <= 0:
        return "negative" if violation.high < 0 else "0 or negative"
    return "out of range"


def _ways_out(function: str, cause: str, violation: DomainViolation, is_response: bool) -> str:
    if function == "logit":
        return (
            f"divide a percentage by 100; `where {cause} > 0 and {cause} < 1` leaves out the ends, which biases a mean"
        )
    least = {"sqrt": ">= 0", "log1p": "> -1"}.get(function, "> 0")
    dropping = f"`where {cause} {least}` leaves those rows out, so the model says nothing of them"
    if violation.low != 0:
        return f"`cbrt({cause})` and `asinh({cause})` accept any sign, but are harder to read; {dropping}"
    ways = [
        f"`sqrt({cause})` and `cbrt({cause})` accept zeros, but their effects are not percentages",
        dropping,
        f"`log({cause} + 1)` keeps them, but its results depend on the units of {cause}",
    ]
    if is_response:
        ways.insert(0, f"`fit {cause} ~ ... using poisson, hc3` keeps the zeros and still gives percentage effects")
        ways.insert(0, f"`fit {function}({cause}) ~ ... using two_part` models the zeros and the amounts apart")
    return "; ".join(ways)
