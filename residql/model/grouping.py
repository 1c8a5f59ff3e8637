"""The groups of a column, known by their labels, so that they mean the same in any table and any process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.fold import add
from residql.formula.evaluate import Evaluator
from residql.formula.resolve import needs_of
from residql.syntax.expressions import Expr
from residql.tables.block import Block
from residql.tables.table import Table


@dataclass(frozen=True, eq=False)
class Grouping:
    expr: Expr
    labels: tuple[str, ...] | Floats  # sorted; text, or the values of any other kind

    @classmethod
    def of(cls, expr: Expr, evaluator: Evaluator, rows: Table) -> "Grouping":
        def distinct(block: Block) -> tuple[list[str], list[Floats]]:
            values = evaluator(expr, block)
            return (list(values.present_levels()), []) if values.kind == "text" else ([], [np.unique(values.data)])

        texts, numbers = rows.fold(distinct, add, needs_of(expr))
        return cls(expr, tuple(sorted(set(texts))) if texts else np.unique(np.concatenate(numbers)))

    def __len__(self) -> int:
        return len(self.labels)

    def codes(self, evaluator: Evaluator, block: Block) -> Integers:
        """Each row's position in `labels`; -1 for a gap, or a group that was not seen."""
        values = evaluator(self.expr, block)
        if isinstance(self.labels, tuple):
            values = values.as_categories()
            known = tuple(self._positions.get(level, -1) for level in values.levels)
            return np.nan_to_num(values.by_level(known), nan=-1).astype(np.int64)
        at = np.searchsorted(self.labels, values.data).clip(max=len(self) - 1)
        return np.where(self.labels[at] == values.data, at, -1)

    @cached_property
    def _positions(self) -> dict[object, int]:
        return {label: at for at, label in enumerate(self.labels)}
