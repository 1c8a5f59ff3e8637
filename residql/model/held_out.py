"""Models whose rows did not make their predictions."""

from dataclasses import dataclass, replace

from residql.model.model import Model
from residql.syntax.expressions import Expr, Formula
from residql.syntax.printer import formula_text, text_of
from residql.tables.table import Table


@dataclass(frozen=True, eq=False)
class OutOfSample(Model):
    """Its estimates are those of `origin`. Its rows are those of `asked` that have both a prediction and a response."""

    origin: Model
    asked: Table
    where: Expr | None = None  # what chose those rows

    @property
    def df_residual(self) -> float:
        return self.origin.df_residual

    @property
    def formula(self) -> str:
        return self.origin.formula

    @property
    def judged_on(self) -> str:
        """The clauses that name its rows."""
        return f"on {self.table.typed}" + (f" where {text_of(self.where)}" if self.where else "")


@dataclass(frozen=True, eq=False)
class Audit(Model):
    """Another tool's predictions, as a model whose only term is an offset."""

    predicted: Expr
    vs: tuple[Expr, ...]  # as they were named
    watched: tuple[Expr, ...]
    corrected: Model | None  # the response on the predictions and the watched columns, where the rows allow that

    @property
    def formula(self) -> str:
        return formula_text(Formula(self.spec.formula.left, (("+", self.predicted),)))

    @property
    def statement(self) -> str:
        vs = f" vs {', '.join(map(text_of, self.vs))}" if self.vs else ""
        where = f" where {text_of(self.spec.where)}" if self.spec.where else ""
        return f"audit {self.formula}{vs} on {self.table.typed}{where}"

    def on_wider(self, table: Table) -> "Audit":
        return replace(self, table=table, corrected=self.corrected and self.corrected.on_wider(table))


def origin_of(model: Model) -> Model:
    return model.origin if isinstance(model, OutOfSample) else model


def is_held_out(model: Model) -> bool:
    return isinstance(model, OutOfSample | Audit)
