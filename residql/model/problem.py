"""A model's rows as blocks of numbers, which an estimator may fold over as often as it needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from residql.engine.arrays import Integers, Mask
from residql.engine.fold import Summary, add, fold, run_job
from residql.errors import ResidqlError, Span
from residql.formula.faults import Tally
from residql.model.equation import Design, Equation
from residql.model.factors import informative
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

    def restricted(self, keep: RowFilter) -> "Problem":
        """The same frozen recipe, on some of its rows. A row left alone in its level stays, to estimate it."""
        levels = informative(self.spec, self.evaluator, self.rows.restricted(keep), keep_singletons=True)
        fewer = replace(self, filters=(*self.filters, keep, *levels.filters), factors=levels.factors)

        def counts(design: Design) -> tuple[int, float]:
            weight = self.spec.case_weights and self.evaluator.numbers(
                self.spec.case_weights.arguments[0], design.block
            )
            return len(design.y), float(weight.data.sum()) if weight else len(design.y)

        n, total_weight = fewer.fold(counts, add)
        return replace(fewer, n=n, total_weight=total_weight)

    def refuse_rows(self, wrong: Callable[[Design], Mask], message: str, hint: str, span: Span | None) -> None:
        """If there are any such rows. `message` ends with their names."""
        rows = self.fold(lambda design: Tally.of(design.block.rows[wrong(design)]), Tally.merge)
        if rows.total:
            raise ResidqlError(f"{message} in {rows.named(self.table)}", hint, span)

    def fold(
        self,
        job: Callable[[Design], Summary],
        merge: Callable[[Summary, Summary], Summary],
        also: Needs | None = None,
    ) -> Summary:
        """`also` is whatever else the job reads from each block."""
        needs = self.needs | also if also else self.needs
        same_blocks = needs[1:] == self.needs[1:]
        if self._held is not None and same_blocks:
            return fold(self._held, job, merge)
        equation, coded = self.equation, self._codes if same_blocks else None

        def design_of(block: Block) -> Design:
            design = Design(equation, block)
            if coded is not None and len(block):
                key = (int(block.rows[0]), len(block))
                design.codes = coded[key] if key in coded else coded.setdefault(key, design.codes)
            return design

        def on_block(block: Block) -> Summary:
            if needs.ordered and len(equation.pieces(block)) > 1:
                block = block.take(block.clock_order())
            return reduce(merge, (run_job(job, design_of(piece)) for piece in equation.pieces(block)))

        return self.rows.fold(on_block, merge, needs)

    @cached_property
    def _codes(self) -> dict[tuple[int, int], Integers] | None:
        """In memory, each block's levels are looked up once for all the passes."""
        return {} if self.factors and self.table.source.in_memory else None

    @cached_property
    def _held(self) -> list[Design] | None:
        """A small design is built once for all its passes."""
        if not self.table.source.in_memory or self.n * self.recipe.width > _HELD_CELLS:
            return None
        return list(self.rows.map(self.design, self.needs))
