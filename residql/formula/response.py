"""Peels the invertible steps off a formula's left side. What is left is the response."""

import math
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

from residql.engine.moments import Extent
from residql.formula import transforms
from residql.formula.evaluate import Evaluator, is_fixed
from residql.formula.host import vetted
from residql.formula.terms import label
from residql.formula.transforms import Chain, Step, affine, power
from residql.syntax.expressions import Binary, Call, Expr, Unary


class Response(NamedTuple):
    expr: Expr
    transform: Chain  # from the response to the left side
    extent: Extent  # on the fitted rows

    @property
    def name(self) -> str:
        return label(self.expr)


def layers(left: Expr, evaluator: Evaluator) -> list[Expr]:
    """The left side and each expression within it that might be the response, outermost first."""
    found = [left]
    while (inner := _inner(found[-1], evaluator)) is not None:
        found.append(inner)
    return found


def peel(left: Expr, evaluator: Evaluator, extents: Mapping[Expr, Extent]) -> Response:
    """Goes as deep as `extents` does, since whether a step such as `y^2` can be undone depends on what reaches it."""
    expr, *inner = layers(left, evaluator)
    steps: tuple[Step, ...] = ()
    for layer in takewhile(extents.__contains__, inner):
        extent = extents[layer]
        found = _steps(expr, evaluator, extent.low, extent.high)
        if found is None:
            break
        if found and found[0].kind == "host":
            found = (vetted(found[0], expr, extent),)
        expr, steps = layer, found + steps
    return Response(expr, Chain(steps), extents[expr])


def _inner(expr: Expr, evaluator: Evaluator) -> Expr | None:
    match expr:
        case Call(name, (first, *_)) if name in evaluator.functions and evaluator.functions[name].steps:
            return first
        case Unary("-", operand):
            return operand
        case Binary("+" | "-" | "*" | "/" | "^", left, right) if is_fixed(left) != is_fixed(right):
            return right if is_fixed(left) else left
    return None


def _steps(expr: Expr, evaluator: Evaluator, low: float, high: float) -> tuple[Step, ...] | None:
    """The steps that `expr` applies to values from `low` to `high`, or None if they cannot be undone."""
    if isinstance(expr, Call):
        steps = evaluator.functions[expr.function].steps
        return steps(evaluator, expr) if steps else None
    if not isinstance(expr, Binary):
        return (affine(-1.0),)
    varies_first = not is_fixed(expr.left)
    constant = evaluator.constant(expr.right if varies_first else expr.left)
    match expr.operator, varies_first:
        case "+", _:
            return (affine(1.0, constant),)
        case "-", _:
            return (affine(1.0, -constant) if varies_first else affine(-1.0, constant),)
        case _ if constant == 0:
            return None
        case "*", _:
            return (affine(constant),)
        case "/", True:
            return (affine(1 / constant),)
        case "/", False:
            reciprocal = _power_steps(-1.0, low, high)
            return (*reciprocal, affine(constant)) if reciprocal and constant != 1 else reciprocal
        case _, True:
            return _power_steps(constant, low, high)
    return (affine(math.log(constant)), transforms.EXP) if 0 < constant != 1 else None


def _power_steps(exponent: float, low: float, high: float) -> tuple[Step, ...] | None:
    odd = exponent % 2 == 1
    if exponent == 1:
        return ()
    if odd and exponent > 0:
        return (transforms.signed_power(exponent),)
    if low >= 0:
        return (power(exponent),)
    if high <= 0:
        return (affine(-1.0), power(exponent), affine(-1.0 if odd else 1.0))
    return None
