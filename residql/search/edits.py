"""Small edits of a model's formula."""

from collections.abc import Mapping
from dataclasses import replace

from residql.model.spec import ModelSpec
from residql.syntax.expressions import Binary, Call, Expr, Number


def call(function: str, *arguments: Expr | float) -> Call:
    return Call(function, tuple(each if isinstance(each, Expr) else Number(float(each)) for each in arguments))


def power(expr: Expr, exponent: int) -> Expr:
    return Binary("^", expr, Number(float(exponent)))


def adding(spec: ModelSpec, *parts: Expr) -> ModelSpec:
    listed = tuple(pair for pair in spec.formula.right if pair[1] != Number(1.0))
    fresh = [part for part in parts if ("+", part) not in listed]
    return replace(spec, formula=replace(spec.formula, right=listed).plus(*fresh))


def swapping(spec: ModelSpec, new: Mapping[Expr, Expr]) -> ModelSpec:
    """Puts each new variable wherever the old one stands as a term, or in an interaction."""

    def swapped(part: Expr) -> Expr:
        if isinstance(part, Binary) and part.operator in ("+", "-", "*", ":"):
            return part.with_children((swapped(part.left), swapped(part.right)))
        return new.get(part, part)

    right = tuple((sign, swapped(part)) for sign, part in spec.formula.right)
    return replace(spec, formula=replace(spec.formula, right=right))
