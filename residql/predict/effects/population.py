"""The rows that a question is averaged over, and their groups."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from residql.engine.arrays import Mask
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.formula.resolve import needs_of
from residql.model.model import Model
from residql.predict.averages import weight_of, weighting_notes, weights_in
from residql.predict.groups import Groups
from residql.predict.new_table import ready
from residql.tables.block import Block
from residql.tables.table import RowFilter, Table
from residql.tables.values import Values
from residql.words import counted, listing


class Population(NamedTuple):
    model: Model
    table: Table | None = None  # ready for the model, and restricted; None for all the fitted rows
    groups: Groups | None = None
    named: str | None = None  # the table, where it is not the model's own
    where: str | None = None

    @property
    def rows(self) -> Table:
        return self.table or self.model.whole.rows

    @property
    def group_count(self) -> int:
        return len(self.groups.positions) if self.groups else 1

    @property
    def is_part(self) -> bool:
        return bool(self.groups or self.where)

    @property
    def described(self) -> str:
        rows = f"the rows of {self.named}" if self.named else "the fitted rows"
        return rows + f" where {self.where}" * bool(self.where) + " in each group" * bool(self.groups)

    def columns(self) -> dict[str, Values]:
        """Each group's value of each column of `by`."""
        return self.groups.columns() if self.groups else {}

    def series(self, taken: Collection[str], repeats: int = 1) -> list[pl.Series]:
        """The same as columns of output, beside those whose names are `taken`."""
        every = np.arange(self.group_count).repeat(repeats)
        return [own.take(every).series(name + "_input" * (name in taken)) for name, own in self.columns().items()]

    def levels(self) -> list[list[str]]:
        """The same, spelled, for each group."""
        columns = self.columns().values()
        spelled = [["missing" if gap else own.spelled_at(at) for at, gap in enumerate(own.absent)] for own in columns]
        return [[own[at] for own in spelled] for at in range(self.group_count)]

    def places(self) -> list[str]:
        """The rows of each group, as in "region is North"; empty for all the rows."""
        names, where = list(self.columns()), [self.where] if self.where else []
        return [listing([*where, *map(" is ".join, zip(names, own, strict=True))]) for own in self.levels()]

    def notes(self) -> list[str]:
        return weighting_notes(self.model, self.rows)


def ready_to_vary(model: Model, table: Table) -> Table:
    """Another table, in which the model's derived columns follow their inputs even if it has them stored."""
    table = ready(model, table)
    for name, derived in model.table.derived.items():
        inputs = [(table.columns.get(own), model.table.columns[own]) for own in derived.needs.columns]
        if name in table.columns and all(own and own.kind == fitted.kind for own, fitted in inputs):
            others = {other: own for other, own in table.derived.items() if other != name}
            table = replace(table, derived={**others, name: derived})
    return table


def predictable(model: Model, table: Table) -> tuple[Table, list[str]]:
    """The rows of a ready table that have a prediction and any weight, and a note on the rest."""
    weight = weight_of(model, table)

    def keeps(block: Block) -> Mask:
        found = np.concatenate([np.isfinite(model.new_rows(piece).linear) for piece in model.pieces(block)])
        weights = weights_in(model, weight, block)
        return found if weights is None else found & (weights > 0)

    lacking = "cannot be predicted" + " or lack a weight" * bool(weight)
    return only(table, RowFilter(keeps, model.recipe.needs | needs_of(*filter(None, [weight]))), lacking)


def only(table: Table, wanted: RowFilter, lacking: str) -> tuple[Table, list[str]]:
    """The wanted rows, and a note on the rest, of which `lacking` is said."""

    def job(block: Block) -> tuple[int, int]:
        return len(block), int(np.count_nonzero(wanted.keeps(block)))

    total, kept = table.fold(job, add, wanted.needs)
    if not kept:
        why = f"those of {table.name} {lacking}" if total else f"{table.name} has none"
        raise ResidqlError(f"there are no rows to average over: {why}", "`predict` gives the reason for each row")
    return table.restricted(wanted), [f"Left out {total - kept:,} of {counted(total, 'row')}, which {lacking}."] * (
        kept < total
    )
