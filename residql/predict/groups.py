"""The groups that `by` makes, in level order."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Integers
from residql.formula.evaluate import Evaluator
from residql.formula.resolve import needs_of
from residql.formula.terms import label
from residql.syntax.expressions import Expr
from residql.tables.block import Block, Needs
from residql.tables.table import Table
from residql.tables.values import Kind, Values

Level = tuple[bool, float, str]  # whether it is missing, its number or rank, and its text; these sort in level order
Key = tuple[Level, ...]


class Groups(NamedTuple):
    """Rows where a column is missing form a group of their own, after the others."""

    evaluator: Evaluator
    exprs: tuple[Expr, ...]
    kinds: tuple[Kind, ...]
    positions: dict[Key, int]

    @classmethod
    def of(cls, exprs: Sequence[Expr], evaluator: Evaluator, table: Table) -> "Groups":
        def job(block: Block) -> tuple[tuple[Kind, ...], set[Key]]:
            columns = _columns(exprs, evaluator, block)
            return tuple(column.kind for column in columns), set(_keys(columns)[0])

        def merge(
            a: tuple[tuple[Kind, ...], set[Key]], b: tuple[object, set[Key]]
        ) -> tuple[tuple[Kind, ...], set[Key]]:
            a[1].update(b[1])
            limits.enforce(len(a[1]), limits.GRID_ROWS, "`by` makes at least {} groups", span=exprs[0].span)
            return a

        kinds, keys = table.fold(job, merge, needs_of(*exprs))
        return cls(evaluator, tuple(exprs), kinds, {key: at for at, key in enumerate(sorted(keys))})

    @property
    def needs(self) -> Needs:
        return needs_of(*self.exprs)

    def codes(self, block: Block) -> Integers:
        keys, which = _keys(_columns(self.exprs, self.evaluator, block))
        return np.array([self.positions[key] for key in keys], dtype=np.int64)[which]

    def columns(self) -> dict[str, Values]:
        """Each group's value of each column."""
        found = {}
        for expr, kind, levels in zip(self.exprs, self.kinds, zip(*self.positions, strict=True), strict=True):
            numbers = [at if kind == "text" else level[1] for at, level in enumerate(levels)]
            data = np.where([level[0] for level in levels], np.nan, numbers)
            found[label(expr)] = Values(kind, data, tuple(level[2] for level in levels) if kind == "text" else ())
        return found


def _columns(exprs: Sequence[Expr], evaluator: Evaluator, block: Block) -> list[Values]:
    found = [evaluator(expr, block) for expr in exprs]
    return [v if v.data.ndim == 1 else evaluator.numbers(expr, block) for expr, v in zip(exprs, found, strict=True)]


def _keys(columns: list[Values]) -> tuple[list[Key], Integers]:
    """The distinct keys, and each row's position among them."""
    which = np.zeros(len(columns[0].data), dtype=np.int64)
    for column in columns:
        distinct, codes = np.unique(column.data, return_inverse=True)
        _, first, which = np.unique(which * len(distinct) + codes, return_index=True, return_inverse=True)
    levels = [[_level(column, value) for value in column.data[first].tolist()] for column in columns]
    return list(zip(*levels, strict=True)), which


def _level(column: Values, value: float) -> Level:
    if math.isnan(value):
        return True, 0.0, ""
    if column.kind != "text":
        return False, value, ""
    return False, column.ranks[int(value)] if column.ranks else 0.0, column.levels[int(value)]
