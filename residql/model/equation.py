"""What a model says of any row, before anything is estimated: its left side, its columns and its weights."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.indicated import Matrix
from residql.engine.lazy import cached
from residql.formula.evaluate import Evaluator
from residql.formula.recipe import Recipe
from residql.formula.resolve import needs_of
from residql.formula.response import Response
from residql.model.indicators import ManyLevels, many_levels_in
from residql.model.spec import ModelSpec
from residql.tables.block import Block, Needs

_BLOCK_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Equation:
    """Frozen on the fitted rows, of which it holds none."""

    spec: ModelSpec  # with names resolved and `.` written out
    n: int
    recipe: Recipe
    spread_recipe: Recipe | None  # of `using variance(...)`
    response: Response

    @property
    def evaluator(self) -> Evaluator:
        return self.recipe.evaluator

    @cached_property
    def needs(self) -> Needs:
        """What a fitted row is read from."""
        spec = self.spec
        extra = [argument for call in (spec.estimator, spec.errors) if call for argument in call.arguments]
        return self.recipe.needs | needs_of(spec.formula.left, *extra, *filter(None, [spec.weights]))

    @cached_property
    def many_levels(self) -> ManyLevels | None:
        """A random intercept mixes each group's rows, which codes cannot express."""
        mixes = self.spec.estimator and self.spec.estimator.function == "random"
        return None if mixes else many_levels_in(self.recipe)

    @cached_property
    def equation(self) -> "Equation":
        """This much alone, for what must not keep a table alive or send it to a worker."""
        return Equation(**self.fields_of(Equation))

    def design(self, block: Block) -> "Design":
        return Design(self.equation, block)

    def weights(self, block: Block) -> Floats | None:
        return None if self.spec.weights is None else self.evaluator.numbers(self.spec.weights, block).data

    def linear(self, block: Block, columns: Matrix, coefficients: Floats) -> Floats:
        """The linear predictor of these rows. Nothing else multiplies columns by coefficients to get it."""
        return columns @ coefficients

    def pieces(self, block: Block) -> list[Block]:
        """A block, split if its design matrix would be very large."""
        step = _BLOCK_CELLS // self.recipe.width
        return (
            [block] if len(block) <= step else [block.take(slice(at, at + step)) for at in range(0, len(block), step)]
        )

    def fields_of(self, kind: type) -> dict[str, Any]:
        """The fields that it has from `kind`: its own class, or a base."""
        return {field.name: getattr(self, field.name) for field in fields(kind)}

    def __getstate__(self) -> dict[str, Any]:
        """Without what it has cached, which may hold rows."""
        return self.fields_of(type(self))


class Design:
    """One block as numbers. Nothing is computed until it is asked for."""

    def __init__(self, equation: Equation, block: Block) -> None:
        self.block = block
        self._equation = equation
        self.y = equation.evaluator.numbers(equation.spec.formula.left, block).data
        self.weights = equation.weights(block)

    @cached
    def x(self) -> Floats:
        """Every column of the recipe, shifted."""
        return self._equation.recipe.matrix(self.block)

    @cached
    def columns(self) -> Matrix:
        """`x`, in whichever form is quicker to multiply and factor."""
        coded = self._equation.many_levels
        return coded.matrix(self.block) if coded else self.x

    @property
    def root_weights(self) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights)

    def linear(self, coefficients: Floats) -> Floats:
        """For a coefficient on every column of the recipe."""
        return self._equation.linear(self.block, self.columns, coefficients)
