"""Functions that make categories, or choose by a condition."""

from itertools import pairwise

import numpy as np

from residql.engine.quantiles import quantiles
from residql.errors import ResidqlError
from residql.formula.arithmetic import days_of, is_blank, only_where, wrong_kind
from residql.formula.function import Evaluates, Function, TrainingData, whole_number
from residql.syntax.expressions import Call, Items, Text
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.values import Values, spelled
from residql.words import number

_MOST_CUTS = 100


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


def _learn_cut(training: TrainingData) -> tuple[float, ...]:
    given, extent = training.call.arguments[1], training.moments.extent
    if isinstance(given, Items):
        breaks = [
            days_of(item.value, item) if isinstance(item, Text) else training.evaluator.constant(item)
            for item in given.items
        ]
        if not breaks or (np.diff(breaks) <= 0).any():
            raise ResidqlError("the breaks of `cut` must rise", "as in `cut(x, [2, 4])`", given.span)
        return tuple(breaks)
    count = whole_number(training.evaluator, given, "the number of groups", 2, _MOST_CUTS)
    found = np.unique(quantiles(training.values, extent.size, (np.arange(1, count) / count).tolist()))
    if len(found := found[found < extent.high]) < count - 1:
        message = f"`{text_of(training.call.arguments[0])}` has too many equal values to cut into {count} equal groups"
        raise ResidqlError(message, "ask for fewer, or give the breaks, as in `cut(x, [0, 5])`", training.call.span)
    return tuple(found.tolist())


def _cut(evaluator: Evaluates, call: Call, block: Block) -> Values:
    values, breaks = evaluator.numbers(call.arguments[0], block), evaluator.state(call) or (0.0,)
    ends = [spelled("date", end) for end in breaks] if values.kind == "date" else _told_apart(breaks)
    levels = (f"up to {ends[0]}", *(f"{low} to {high}" for low, high in pairwise(ends)), f"over {ends[-1]}")
    codes = np.where(values.absent, np.nan, np.searchsorted(breaks, values.data))
    return Values("text", codes, levels, tuple(np.arange(1.0, len(levels) + 1).tolist()), values.faults)


def _told_apart(breaks: tuple[float, ...]) -> list[str]:
    spellings = ([number(end, digits) for end in breaks] for digits in (6, 10, 17))
    return next(ends for ends in spellings if len(set(ends)) == len(ends))


ALL = (
    Function(
        'factor(x[, base = "a"])',
        "x as categories, each compared with the base: by default, the first in sorted order.",
        "fit mpg ~ wt + factor(cyl, base = 8) on mtcars",
        _factor,
        (1, 2),
    ),
    Function(
        "cut(x, breaks)",
        "x as categories: split at a list of breaks, or into so many groups of equal counts. A value on a break goes "
        "in the lower group, as in R.",
        "fit mpg ~ cut(wt, [2.5, 3.5]) + cut(hp, 3) on mtcars",
        _cut,
        (2, 2),
        learn=_learn_cut,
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
