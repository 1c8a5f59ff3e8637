"""Columns that a `vs` or `by` clause sets beside a model's fitted rows."""

from collections.abc import Sequence
from typing import NamedTuple

from residql.engine.arrays import Floats
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.faults import Tally
from residql.formula.learn import learn
from residql.formula.resolve import columns_in, needs_of, resolve
from residql.formula.terms import label
from residql.model.model import Model
from residql.syntax.expressions import Expr, Name
from residql.syntax.printer import text_of
from residql.tables.block import Block, Derived, Needs
from residql.tables.values import Column, Values
from residql.words import listing


class Variables(NamedTuple):
    model: Model  # its table also has `row` and `fitted`, where it had no columns of those names
    exprs: tuple[Expr, ...]
    evaluator: Evaluator

    @classmethod
    def beside(cls, model: Model, typed: Sequence[Expr]) -> "Variables":
        model = _with_own_columns(model, columns_in(*typed))
        exprs = tuple(resolve(expr, model.table, model.functions) for expr in typed)
        for expr in exprs:
            if not columns_in(expr):
                raise ResidqlError(f"a column is needed here, not `{text_of(expr)}`", span=expr.span)
        return cls(model, exprs, learn(exprs, Evaluator(model.functions), model.rows))

    @property
    def name(self) -> str:
        return listing(map(label, self.exprs), "or")

    @property
    def needs(self) -> Needs:
        return needs_of(*self.exprs)

    def numbers(self, block: Block) -> Floats:
        """Of the first variable."""
        return self.evaluator.numbers(self.exprs[0], block).data

    def gaps(self, expr: Expr) -> Tally:
        evaluator = self.evaluator
        return self.model.rows.fold(
            lambda block: Tally.of(block.rows[evaluator(expr, block).absent]), Tally.merge, self.needs
        )

    def require_order(self) -> None:
        """Refuses anything but one variable that rows can be sorted by."""
        expr, *others = self.exprs
        if others:
            raise ResidqlError("rows can be put in order by only one column", span=others[0].span)
        evaluator = self.evaluator

        def unordered(block: Block) -> bool:
            values = evaluator(expr, block)
            return values.kind == "text" and values.ranks is None

        if self.model.rows.fold(unordered, max, self.needs):
            message = f"`{label(expr)}` holds categories, which have no order"
            raise ResidqlError(message, "name a column of numbers or dates, or `row`", expr.span)


def _with_own_columns(model: Model, wanted: Sequence[str]) -> Model:
    table = model.table
    own = {
        "row": (lambda block: Values("number", block.rows.astype(float)), Needs()),
        "fitted": (lambda block: Values("number", model.new_rows(block).linear), model.recipe.needs),
    }
    for name, (compute, needs) in own.items():
        if name in wanted and not table.match(name):
            table = table.with_derived(Derived(Column(name, "number"), Name(name), compute, needs))
    return model if table is model.table else model.on_wider(table)
