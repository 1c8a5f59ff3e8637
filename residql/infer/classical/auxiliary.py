"""The second regressions that tests are built on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.least_squares import solve
from residql.formula.recipe import Recipe
from residql.model.prepare import prepare
from residql.model.spec import ModelSpec
from residql.model.variables import Variables
from residql.syntax.expressions import Formula


class ExtraSumOfSquares(NamedTuple):
    """What further columns add to a regression."""

    df: int
    explained: float
    left: float

    @classmethod
    def of(cls, factor: Floats, known: int) -> "ExtraSumOfSquares":
        """From the triangle of `known` columns, then the further ones, then the response. Repeats do not count."""
        solution = solve(factor, len(factor) - 1)
        added = solution.projections[solution.kept >= known, 0]
        return cls(len(added), float(added @ added), float(solution.sse[0]))

    @property
    def share(self) -> float:
        return self.explained / (self.explained + self.left)


def recipe_of(variables: Variables) -> Recipe:
    """An intercept and the variables, coded as a model would code them."""
    model = variables.model
    formula = Formula(model.response.expr, tuple(("+", expr) for expr in variables.exprs))
    return prepare(ModelSpec(formula), model.rows, model.functions).recipe


def in_slices(job: Callable[[slice], Floats], height: int, width: int) -> list[Floats]:
    """Keeps a wide matrix from being built for a whole block at once."""
    step = max(2_000_000 // width, width)
    return [job(np.s_[start : start + step]) for start in range(0, max(height, 1), step)]
