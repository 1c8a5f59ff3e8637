"""Functions that make categories, or choose by a condition."""

import numpy as np

from residql.errors import ResidqlError
from residql.formula.arithmetic import is_blank, only_where, wrong_kind
from residql.formula.function import Evaluates, Function
from residql.syntax.expressions import Call
from residql.tables.block import Block
from residql.tables.values import Values


def _single(evaluator: Evaluates, call: Call, position: int, block: Block) -> Values:
    values = evaluator(call.arguments[position], block)
    return values if values.data.ndim == 1 else evaluator.numbers(call.arguments[position], block)


def _factor(evaluator: Evaluates, call: Call, block: Block) -> Values:
    return _single(evaluator, call, 0, block).as_categories()


def _missing(evaluator: Evaluates, call: Call, block: Block) -> Values:
    values = evaluator(call.arguments[0], block)
    return Values("boolean", np.where(values.absent & ~values.missing, np.nan, values.missing), faults=values.faults)


def _if(evaluator: Evaluates, call: Call, block: Block) -> Values:
    condition, *branches = (_single(evaluator, call, position, block) for position in range(3))
    if condition.kind != "boolean" and not is_blank(condition):
        raise wrong_kind(call.arguments[0], condition, "boolean")
    given = zip(call.arguments[1:], branches, strict=True)
    kinds = {values.kind for expr, values in given if expr != Call("NA", ())}
    levels = tuple(sorted({level for values in branches for level in values.levels}))
    if "text" in kinds and len(kinds) > 1:
        if not any(map(is_blank, branches)):
            raise ResidqlError("`if` gives text in one case and a number in the other", "make both alike", call.span)
        kinds = {"text"}
    position = {level: float(at) for at, level in enumerate(levels)}
    yes, no = (v.by_level([position[level] for level in v.levels]) if v.kind == "text" else v.data for v in branches)
    taken = (condition.data == 1, condition.data == 0)
    faults = condition.faults + only_where(branches[0], taken[0]) + only_where(branches[1], taken[1])
    data = np.where(taken[0], yes, np.where(taken[1], no, np.nan))
    return Values(kinds.pop() if len(kinds) == 1 else "number", data, levels, faults=faults)


ALL = (
    Function(
        'factor(x[, base = "a"])',
        "x as categories, each compared with the base: by default, the first in sorted order.",
        "fit mpg ~ wt + factor(cyl, base = 8) on mtcars",
        _factor,
        (1, 2),
    ),
    Function(
        "missing(x)",
        "True where x is missing.",
        "fit Temp ~ Wind on airquality where not missing(Ozone)",
        _missing,
    ),
    Function(
        "if(condition, a, b)",
        "a where the condition holds, and b elsewhere.",
        'derive pace = if(speed > 15, "fast", "slow") on cars',
        _if,
        (3, 3),
    ),
)
