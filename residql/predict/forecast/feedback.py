"""Which columns a forecast reads, how far back, and which of them it must itself fill in."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.errors import ResidqlError
from residql.formula.library.numbers import lag_steps
from residql.formula.resolve import operands
from residql.formula.transforms import Chain
from residql.model.model import Model
from residql.syntax.expressions import Binary, Call, Expr, Name, Unary, walk
from residql.syntax.printer import text_of
from residql.tables.block import Block


def least_lags(model: Model, exprs: Iterable[Expr], given: Collection[str]) -> dict[str, int]:
    """The shortest lag at which each column is read. Derived columns are written out, unless they are `given`."""
    least: dict[str, int] = defaultdict(lambda: np.iinfo(np.int64).max)
    waiting = [(expr, 0) for expr in exprs][::-1]
    while waiting:
        expr, lag = waiting.pop()
        if not isinstance(expr, Name):
            lag += lag_steps(model.evaluator, expr) if _is_lag(expr) else 0  # type: ignore[arg-type]
            waiting += [(child, lag) for child in operands(expr)][::-1]
        elif lag < least[expr.name]:
            least[expr.name] = lag
            if expr.name not in given and expr.name in model.table.derived:
                waiting.append((model.table.derived[expr.name].expr, lag))
    return {name: lag for name, lag in least.items() if name in given or name not in model.table.derived}


def _is_lag(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.function == "lag"


class Feedback(NamedTuple):
    """The column whose lags are among the terms, and how each new value of the response gives one of that."""

    column: str
    lag: int  # the shortest
    path: tuple[tuple[Expr, int], ...] = ()  # from the response inwards: each operation, and which operand leads on

    def solved(self, model: Model, block: Block, values: Floats) -> Floats:
        for node, at in self.path:
            if isinstance(node, Call):
                steps = model.functions[node.function].steps
                assert steps is not None
                values = Chain(steps(model.evaluator, node)).inverse(values)
            elif isinstance(node, Binary):
                other = model.evaluator.numbers(node.children[1 - at], block).data
                values = _undone(node.operator, at == 0, values, other)
            else:
                values = -values
        return values


def _undone(operator: str, first: bool, values: Floats, other: Floats) -> Floats:
    if operator == "+":
        return values - other
    if operator == "*":
        return values / other
    if operator == "-":
        return values + other if first else other - values
    return values * other if first else other / values


def feedback_of(model: Model, exprs: Iterable[Expr], given: Collection[str]) -> Feedback | None:
    """The response's own column or, as in `I(y - lag(y)) ~ lag(y)`, the first that it is made from."""
    response = model.response.expr
    own = [response.name] if isinstance(response, Name) else []
    read = least_lags(model, exprs, {*given, *own})
    if (found := _first_column(model, response, given)) and found[1] and read.get(found[0]):
        column, path = found
        if not all(_can_undo(model, node, at, column, given) for node, at in path):
            message = f"a forecast of `{text_of(response)}` gives no value of {column}, whose lags the model reads"
            hint = f"lag the response itself: `derive z = {text_of(response)}`, and then `fit z ~ lag(z)`"
            raise ResidqlError(message, hint)
        return Feedback(column, least_lags(model, exprs, given)[column], path)
    return next((Feedback(name, read[name]) for name in own if read.get(name)), None)


def _first_column(model: Model, expr: Expr, given: Collection[str]) -> tuple[str, tuple[tuple[Expr, int], ...]] | None:
    if isinstance(expr, Name):
        derived = None if expr.name in given else model.table.derived.get(expr.name)
        return _first_column(model, derived.expr, given) if derived else (expr.name, ())
    for at, child in enumerate(() if _is_lag(expr) else operands(expr)):
        if found := _first_column(model, child, given):
            return found[0], ((expr, at), *found[1])
    return None


def _can_undo(model: Model, node: Expr, at: int, column: str, given: Collection[str]) -> bool:
    calls = [own for own in walk(node) if isinstance(own, Call) and own.function in model.functions]
    if any(model.functions[own.function].learn and own not in model.evaluator.learned for own in calls):
        return False
    if isinstance(node, Call):
        return at == 0 and model.functions[node.function].steps is not None
    if isinstance(node, Binary):
        others = least_lags(model, [node.children[1 - at]], given)
        return node.operator in ("+", "-", "*", "/") and others.get(column) != 0
    return isinstance(node, Unary) and node.operator == "-"
