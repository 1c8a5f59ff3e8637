"""Walks an expression over a block of rows. No text is ever handed to Python."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.formula.arithmetic import ARITHMETIC, checked, comparable, compare, is_blank, logical, truth, wrong_kind
from residql.formula.function import Function
from residql.formula.library import FUNCTIONS
from residql.syntax.expressions import (
    Binary,
    Call,
    Dot,
    Expr,
    Items,
    Name,
    Number,
    Text,
    Unary,
    literal_number,
    walk,
)
from residql.syntax.printer import text_of
from residql.tables.block import Block, Chunk
from residql.tables.values import Fault, Values

# Words that mean a constant wherever no column has their name. The resolver makes each a call, such as `true()`.
CONSTANTS = {"true": ("boolean", 1.0), "false": ("boolean", 0.0), "NA": ("number", np.nan), "pi": ("number", np.pi)}
_GIVING_DATES = {("+", True, False), ("+", False, True), ("-", True, False)}


def loose_block(size: int, columns: Mapping[str, Values] | None = None) -> Block:
    """Rows that belong to no table."""
    return Block(Chunk(_NO_COLUMNS, np.arange(1, size + 1)), slice(None), {}, columns)


_NO_COLUMNS = pl.DataFrame()


class Evaluator:
    """Evaluates resolved expressions. `learned` is what each call that learns from data has frozen."""

    def __init__(self, functions: Mapping[str, Function], learned: Mapping[Call, Any] | None = None) -> None:
        self.functions = functions
        self.learned = learned or {}

    def __getstate__(self) -> dict[str, Any]:
        """The built-in functions go by name."""
        hosted = {name: function for name, function in self.functions.items() if name not in FUNCTIONS}
        return vars(self) | {"functions": hosted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, functions={**FUNCTIONS, **state["functions"]})

    def knowing(self, call: Call, state: Any) -> "Evaluator":
        return Evaluator(self.functions, {**self.learned, call: state})

    def state(self, call: Call) -> Any:
        return self.learned.get(call)

    def __call__(self, expr: Expr, block: Block) -> Values:
        match expr:
            case Call() | Unary() | Binary() if block.held and (held := block.held.get(text_of(expr))):
                return held
            case Name(name):
                values = block.column(name)
                return values if block.is_finite(name) else _finite(expr, values)
            case Number(value):
                return Values("number", np.full(len(block), value))
            case Text(text):
                return Values("text", np.zeros(len(block)), (text,))
            case Call(function) if function in CONSTANTS:
                kind, constant = CONSTANTS[function]
                return Values(kind, np.full(len(block), constant))  # type: ignore[arg-type]
            case Call(function):
                checkpoint()
                return self.functions[function].apply(self, expr, block)
            case Unary("not", operand):
                values = self.condition(operand, block)
                return values._replace(data=1 - values.data)
            case Unary(_, operand):
                values = self.numbers(operand, block)
                return Values("number", -values.data, faults=values.faults)
            case Binary():
                return self._binary(expr, block)
            case Dot():
                raise ResidqlError(
                    "`.` has no meaning here", "it stands for terms, or for a side in `refit`", expr.span
                )
        raise _misplaced_list(expr)

    def numbers(self, expr: Expr, block: Block) -> Values:
        """A single column that arithmetic can use."""
        values = self(expr, block)
        if values.data.ndim > 1:
            message = f"`{text_of(expr)}` is several columns, so it cannot be used in arithmetic"
            raise ResidqlError(message, "use it as a term of its own, or interact it with `:`", expr.span)
        if values.kind != "text":
            return values
        if values.ranks is None:
            example = f' such as "{values.levels[0]}"' if values.levels else ""
            raise wrong_kind(expr, values, "number", f"it holds categories{example}; compare it to one with `=`")
        return Values("number", values.by_level(values.ranks), faults=values.faults)

    def condition(self, expr: Expr, block: Block) -> Values:
        values = self(expr, block)
        if values.kind != "boolean" and not is_blank(values):
            raise wrong_kind(expr, values, "boolean", f"compare it with something, as in `{text_of(expr, 6)} = ...`")
        return values

    def constant(self, expr: Expr) -> float:
        if isinstance(expr, Number):
            return expr.value
        if is_fixed(expr) and np.isfinite(value := float(self.numbers(expr, loose_block(1)).data[0])):
            return value
        raise ResidqlError(f"a fixed number is needed here, not `{text_of(expr)}`", span=expr.span)

    def _binary(self, expr: Binary, block: Block) -> Values:
        checkpoint()
        operator = expr.operator
        if operator in ("and", "or"):
            return logical(operator, self.condition(expr.left, block), self.condition(expr.right, block))
        if operator in ARITHMETIC:
            return self._arithmetic(expr, block)
        if operator == "in":
            return self._membership(expr, block)
        if operator == ":":
            hint = "multiply with `*`; a range is written 1..10"
            raise ResidqlError("`:` joins the terms of a formula, and is not arithmetic", hint, expr.span)
        if operator == "..":
            raise _misplaced_list(expr)
        return compare(expr, self._single(expr.left, block), self._single(expr.right, block))

    def _single(self, expr: Expr, block: Block) -> Values:
        if isinstance(expr, Call) and expr.function == "NA":
            raise ResidqlError("nothing equals a missing value", "test for one with `missing(x)`", expr.span)
        values = self(expr, block)
        return values if values.data.ndim == 1 else self.numbers(expr, block)

    def _arithmetic(self, expr: Binary, block: Block) -> Values:
        left, right = self.numbers(expr.left, block), self.numbers(expr.right, block)
        data = ARITHMETIC[expr.operator](left.data, expr.right.value if isinstance(expr.right, Number) else right.data)
        if expr.operator == "^":  # NaN^0 and 1^NaN are 1 in floating point
            data[left.absent | right.absent] = np.nan
        dated = (expr.operator, left.kind == "date", right.kind == "date") in _GIVING_DATES
        return checked(expr, data, (left, right), "date" if dated else "number")

    def _membership(self, expr: Binary, block: Block) -> Values:
        left, choices = self._single(expr.left, block), expr.right
        if not (isinstance(choices, Items) or is_range(choices)):
            raise ResidqlError("`in` needs a list or a range", 'as in `g in ["a", "b"]` or `x in 1..10`', choices.span)
        found = truth(np.zeros(len(block), dtype=bool), left)
        literals, others = _sorted_out(choices.items if isinstance(choices, Items) else (choices,))
        for listed in literals:
            found = logical("or", found, truth(np.isin(*comparable(expr, left, listed)), left))
        for item in others:
            checkpoint()
            ends = [self._single(end, block) for end in (item.children if is_range(item) else (item, item))]
            (a, first), (b, last) = (comparable(expr, left, end) for end in ends)
            within = ((a >= first) & (b <= last)) | ((a <= first) & (b >= last))
            found = logical("or", found, truth(within, left, *ends))
        return found


def _sorted_out(items: Sequence[Expr]) -> tuple[list[Values], list[Expr]]:
    """Plain numbers and plain text, each as one column so that a long list is matched at once; and the rest."""
    numbers, texts, others = [], [], []
    for item in items:
        if isinstance(item, Text):
            texts.append(item.value)
        elif (number := literal_number(item)) is not None:
            numbers.append(number)
        else:
            others.append(item)
    columns = Values("number", np.array(numbers)), Values("text", np.arange(len(texts), dtype=float), tuple(texts))
    return [values for values in columns if len(values.data)], others


def is_fixed(expr: Expr) -> bool:
    """Whether it has the same value in every row."""
    return not any(
        isinstance(node, Name) or (isinstance(node, Call) and node.function == "uniform") for node in walk(expr)
    )


def is_range(expr: Expr) -> bool:
    return isinstance(expr, Binary) and expr.operator == ".."


def _finite(expr: Expr, values: Values) -> Values:
    """An infinity in a column is a fault; NaN is missing."""
    if np.isfinite(values.data.sum()) or not (infinite := np.isinf(values.data)).any():
        return values
    return values._replace(data=np.where(infinite, np.nan, values.data), faults=(Fault(expr, infinite),))


def _misplaced_list(expr: Expr) -> ResidqlError:
    hint = "lists and ranges go after `in`, in `table` and in `at`"
    return ResidqlError("a list of values has no meaning here", hint, expr.span)
