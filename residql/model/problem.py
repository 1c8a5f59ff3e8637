"""A model's rows as blocks of numbers, which an estimator may fold over as often as it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.fold import Summary, fold, run_job
from residql.engine.indicated import Matrix
from residql.engine.lazy import cached
from residql.formula.evaluate import Evaluator
from residql.formula.recipe import Recipe
from residql.formula.resolve import needs_of
from residql.formula.response import Response
from residql.model.absorb import Absorbed, absorbed_in
from residql.model.spec import ModelSpec
from residql.tables.block import Block, Needs
from residql.tables.table import RowFilter, Table

_HELD_CELLS = 3_000_000
_BLOCK_CELLS = 4_000_000


class Design:
    """One block as numbers. Nothing is computed until it is asked for."""

    def __init__(self, problem: "Problem", block: Block) -> None:
        self.block = block
        self._recipe, self._absorbed = problem.recipe, problem.absorbed
        self.y = problem.evaluator.numbers(problem.spec.formula.left, block).data
        self.weights = problem.weights(block)

    @cached
    def x(self) -> Floats:
        """Every column of the recipe, shifted."""
        return self._recipe.matrix(self.block)

    @cached
    def columns(self) -> Matrix:
        """`x`, in whichever form is quicker to multiply and factor."""
        return self._absorbed.matrix(self.block) if self._absorbed else self.x

    @property
    def root_weights(self) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights)


@dataclass(frozen=True, eq=False)
class Problem:
    spec: ModelSpec  # with names resolved and `.` written out
    table: Table
    filters: tuple[RowFilter, ...]  # together they keep the rows that are fitted
    n: int
    recipe: Recipe
    spread_recipe: Recipe | None  # of `using variance(...)`
    evaluator: Evaluator
    response: Response
    notes: tuple[str, ...]

    @cached_property
    def rows(self) -> Table:
        return self.table.restricted(*self.filters)

    @cached_property
    def needs(self) -> Needs:
        spec = self.spec
        extra = [argument for call in (spec.estimator, spec.errors) if call for argument in call.arguments]
        return self.recipe.needs | needs_of(spec.formula.left, *extra, *filter(None, [spec.weights]))

    @cached_property
    def absorbed(self) -> Absorbed | None:
        """A random intercept mixes each group's rows, which codes cannot express."""
        mixes = self.spec.estimator and self.spec.estimator.function == "random"
        return None if mixes else absorbed_in(self.recipe)

    def design(self, block: Block) -> Design:
        return Design(self, block)

    def weights(self, block: Block) -> Floats | None:
        return None if self.spec.weights is None else self.evaluator.numbers(self.spec.weights, block).data

    def pieces(self, block: Block) -> list[Block]:
        """A block, split if its design matrix would be very large."""
        step = _BLOCK_CELLS // self.recipe.width
        return (
            [block] if len(block) <= step else [block.take(slice(at, at + step)) for at in range(0, len(block), step)]
        )

    def fold(
        self,
        job: Callable[[Design], Summary],
        merge: Callable[[Summary, Summary], Summary],
        also: Needs | None = None,
    ) -> Summary:
        """`also` is whatever else the job reads from each block."""
        needs = self.needs | also if also else self.needs
        if self._held is not None and needs.lookback == self.needs.lookback:
            return fold(self._held, job, merge)

        def on_block(block: Block) -> Summary:
            return reduce(merge, (run_job(job, self.design(piece)) for piece in self.pieces(block)))

        return self.rows.fold(on_block, merge, needs)

    @cached_property
    def _held(self) -> list[Design] | None:
        """A small design is built once for all its passes."""
        if not self.table.source.in_memory or self.n * self.recipe.width > _HELD_CELLS:
            return None
        return list(self.rows.map(self.design, self.needs))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_held"}
