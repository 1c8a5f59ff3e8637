"""Functions that round, bound or draw numbers, row by row."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from residql.engine.seeds import uniform_by_number
from residql.formula.arithmetic import checked
from residql.formula.function import Evaluates, Function, whole_number
from residql.formula.library.numbers import elementwise
from residql.syntax.expressions import Call
from residql.tables.block import Block
from residql.tables.values import Values

_MOST_COMPARED = 100
# Past any seed of `validate`, or rows held out by a draw would also fill whole folds.
_SEEDS = 2**32


def _extreme(pick: np.ufunc) -> Callable[[Evaluates, Call, Block], Values]:
    def apply(evaluator: Evaluates, call: Call, block: Block) -> Values:
        inputs = [evaluator.numbers(argument, block) for argument in call.arguments]
        dated = all(values.kind == "date" for values in inputs)
        return checked(call, reduce(pick, (values.data for values in inputs)), inputs, "date" if dated else "number")

    return apply


def _round(evaluator: Evaluates, call: Call, block: Block) -> Values:
    given = call.arguments[1:]
    digits = whole_number(evaluator, given[0], "the number of digits", -15, 15) if given else 0
    return elementwise(lambda values: np.round(values, digits) + 0.0)(evaluator, call, block)


def _uniform(evaluator: Evaluates, call: Call, block: Block) -> Values:
    seed = whole_number(evaluator, call.arguments[0], "a seed", 1, _SEEDS) if call.arguments else 1
    return Values("number", uniform_by_number(block.rows, _SEEDS + seed))


ALL = (
    Function(
        "min(a, b, ...)",
        "The least of these, in each row.",
        "fit medv ~ min(lstat, 20) on boston",
        _extreme(np.minimum),
        (2, _MOST_COMPARED),
    ),
    Function(
        "max(a, b, ...)",
        "The greatest of these, in each row. `max(x - 10, 0)` lets a slope change at 10.",
        "fit medv ~ lstat + max(lstat - 10, 0) on boston",
        _extreme(np.maximum),
        (2, _MOST_COMPARED),
    ),
    Function(
        "round(x[, digits])",
        "x to so many decimals (none by default). As in R, a half goes to the even neighbour.",
        "derive tonnes = round(wt * 0.4536, 1) on mtcars",
        _round,
        (1, 2),
    ),
    Function("floor(x)", "x rounded down.", "derive decade = 10 * floor(age / 10) on cps1985", elementwise(np.floor)),
    Function("ceil(x)", "x rounded up.", "derive week = ceil(time / 7) on chickweight", elementwise(np.ceil)),
    Function(
        "uniform([seed])",
        "A draw from 0 to 1 for each row number, the same wherever it is written. Another seed gives other draws.",
        "derive held = uniform() < 0.2 on boston",
        _uniform,
        (0, 1),
    ),
)
