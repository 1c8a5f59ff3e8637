"""A model's rows as blocks of numbers, which an estimator may fold over as often as it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

from residql.engine.fold import Summary, fold, run_job
from residql.model.equation import Design, Equation
from residql.model.indicators import ManyLevels
from residql.tables.block import Block, Needs
from residql.tables.table import RowFilter, Table

_HELD_CELLS = 3_000_000


@dataclass(frozen=True, eq=False)
class Problem(Equation):
    table: Table
    filters: tuple[RowFilter, ...]  # together they keep the rows that are fitted
    notes: tuple[str, ...]

    @cached_property
    def rows(self) -> Table:
        return self.table.restricted(*self.filters)

    @property
    def absorbed(self) -> ManyLevels | None:
        return self.many_levels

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
        equation = self.equation

        def on_block(block: Block) -> Summary:
            return reduce(merge, (run_job(job, Design(equation, piece)) for piece in equation.pieces(block)))

        return self.rows.fold(on_block, merge, needs)

    @cached_property
    def _held(self) -> list[Design] | None:
        """A small design is built once for all its passes."""
        if not self.table.source.in_memory or self.n * self.recipe.width > _HELD_CELLS:
            return None
        return list(self.rows.map(self.design, self.needs))
