"""Operators on columns. A result with no finite value is a fault, which is never confused with a missing value."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.errors import ResidqlError
from residql.syntax.expressions import Binary, Expr
from residql.syntax.printer import text_of
from residql.tables.values import Fault, Kind, Values
from residql.words import unknown

ARITHMETIC: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
COMPARISONS: dict[str, Any] = {
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+(?:Z|[+-][\d:]+)?)?")
_KIND_WORDS = {"number": "a number", "boolean": "true or false", "date": "a date", "text": "text"}


def checked(expr: Expr, data: Floats, inputs: Sequence[Values], kind: Kind = "number") -> Values:
    """The result of `expr`: absent where an input is, and a fault where it alone is not finite."""
    faults = tuple(fault for values in inputs for fault in values.faults)
    if np.isfinite(data.sum()):
        return Values(kind, data, faults=faults)
    broken = ~np.isfinite(data)
    fresh = broken.copy()
    for values in inputs:
        fresh &= ~values.absent
    if fresh.any():
        faults += (Fault(expr, fresh),)
    return Values(kind, np.where(broken, np.nan, data), faults=faults)


def is_blank(values: Values) -> bool:
    """A column with no values at all is read as numbers, but may stand for any kind."""
    return values.kind == "number" and values.data.ndim == 1 and bool(values.missing.all())


def truth(holds: Mask, *inputs: Values) -> Values:
    data = holds.astype(np.float64)
    for values in inputs:
        data[values.absent] = np.nan
    return Values("boolean", data, faults=tuple(fault for values in inputs for fault in values.faults))


def only_where(values: Values, matters: Mask) -> tuple[Fault, ...]:
    """The faults on rows where these values are used."""
    return tuple(Fault(fault.expr, fault.rows & matters) for fault in values.faults)


def logical(operator: str, left: Values, right: Values) -> Values:
    """Three-valued: one false settles `and` and one true settles `or`, so `y > 0 and log(y) < 3` has no fault."""
    decisive = float(operator == "or")
    settled = (left.data == decisive) | (right.data == decisive)
    data = np.where(settled, decisive, left.data * 0 + right.data)
    return Values("boolean", data, faults=pooled(only_where(left, ~settled) + only_where(right, ~settled)))


def pooled(faults: Iterable[Fault]) -> tuple[Fault, ...]:
    """One fault for each cause, however often it is met."""
    rows: dict[Expr, Mask] = {}
    for fault in faults:
        rows[fault.expr] = rows[fault.expr] | fault.rows if fault.expr in rows else fault.rows
    return tuple(Fault(*pair) for pair in rows.items())


def compare(expr: Binary, left: Values, right: Values) -> Values:
    a, b = comparable(expr, left, right)
    return truth(COMPARISONS[expr.operator](a, b), left, right)


def comparable(expr: Binary, left: Values, right: Values) -> tuple[Floats, Floats]:
    """Both sides as numbers that order as the values do."""
    if left.kind == right.kind == "text" and left.ranks is right.ranks is None:
        declared = left.levels if left.ordered else right.levels if right.ordered else ()
        levels = dict.fromkeys([*declared, *sorted({*left.levels, *right.levels})])
        order = {level: float(rank) for rank, level in enumerate(levels)}
        return left.by_level([order[level] for level in left.levels]), right.by_level([order[x] for x in right.levels])
    return _as_numbers(expr, left, right), _as_numbers(expr, right, left)


def _as_numbers(expr: Binary, side: Values, other: Values) -> Floats:
    if side.kind != "text":
        return side.data
    if side.ranks is not None:
        return side.by_level(side.ranks)
    if other.kind == "date":
        return side.by_level([days_of(level, expr) for level in side.levels])
    if other.ranks is not None:
        known = dict(zip(other.levels, other.ranks, strict=True))
        return side.by_level([known[x] if x in known else _rank_of(x, expr, other.levels) for x in side.levels])
    if is_blank(other):
        return np.full_like(side.data, np.nan)
    hint = "put text in quotes, and leave numbers, true and false bare"
    raise ResidqlError(f"`{text_of(expr)}` compares text with {_KIND_WORDS[other.kind]}", hint, expr.span)


def _rank_of(text: str, expr: Expr, levels: Sequence[str]) -> float:
    """The number that a level stands for, though no row of this block has it."""
    if text in ("true", "false"):
        return float(text == "true")
    if ISO_DATE.fullmatch(text):
        return days_of(text, expr)
    try:
        return float(text)
    except ValueError:
        raise unknown("level", text, levels, expr.span, f" to compare with in `{text_of(expr)}`") from None


def days_of(text: str, expr: Expr) -> float:
    from datetime import datetime

    try:
        moment = datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        raise ResidqlError(f'"{text}" is not a date', 'write it year first, as in "2024-03-31"', expr.span) from None
    return (moment - datetime(1970, 1, 1)).total_seconds() / 86_400


def wrong_kind(expr: Expr, values: Values, wanted: Kind, hint: str | None = None) -> ResidqlError:
    message = f"`{text_of(expr)}` is {_KIND_WORDS[values.kind]}, where {_KIND_WORDS[wanted]} is needed"
    return ResidqlError(message, hint, expr.span)
