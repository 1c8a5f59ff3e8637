"""What an entry in the function registry is."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from residql.engine.arrays import Floats
from residql.engine.fold import Fold
from residql.engine.moments import Moments
from residql.errors import ResidqlError
from residql.formula.transforms import Step
from residql.syntax.expressions import Call, Expr
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.values import Values


class Evaluates(Protocol):
    def __call__(self, expr: Expr, block: Block) -> Values: ...

    def numbers(self, expr: Expr, block: Block) -> Values: ...

    def constant(self, expr: Expr) -> float: ...

    def state(self, call: Call) -> Any: ...


class TrainingData(NamedTuple):
    """What a function may learn from: its first argument on the fitted rows."""

    call: Call
    evaluator: Evaluates
    values: Fold[Floats]
    moments: Moments


class Function(NamedTuple):
    usage: str
    about: str
    example: str
    apply: Callable[[Evaluates, Call, Block], Values]
    arity: tuple[int, int] = (1, 1)
    domain: str | None = None  # as in "needs positive values"
    learn: Callable[[TrainingData], Any] | None = None
    steps: Callable[[Evaluates, Call], tuple[Step, ...]] | None = None  # where it can be undone
    unreadable: Callable[[Call, str], str] | None = None  # for a conversion: the hint on a cell that it cannot read

    @property
    def name(self) -> str:
        return self.usage.partition("(")[0]


def whole_number(evaluator: Evaluates, expr: Expr, what: str, least: int, most: int) -> int:
    value = evaluator.constant(expr)
    if not (value.is_integer() and least <= value <= most):
        raise ResidqlError(
            f"{what} must be a whole number from {least} to {most:,}, not {text_of(expr)}", span=expr.span
        )
    return int(value)
