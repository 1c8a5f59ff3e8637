"""The groups of a column, known by their labels, so that they mean the same in any table and any process."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.groups import Distinct
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.resolve import needs_of
from residql.formula.terms import term_label
from residql.syntax.expressions import Binary, Call, Expr
from residql.tables.block import Block
from residql.tables.table import Table
from residql.tables.values import Kind, Values, spelled, text_keys


def crossed(expr: Expr) -> tuple[Expr, ...]:
    """The columns of `a:b`. Each is taken as categories, so `factor` adds nothing."""
    if isinstance(expr, Binary) and expr.operator == ":":
        return crossed(expr.left) + crossed(expr.right)
    return crossed(expr.arguments[0]) if isinstance(expr, Call) and expr.function == "factor" else (expr,)


@dataclass(frozen=True, eq=False)
class SortedLabels:
    """The distinct values of one column, sorted."""

    kind: Kind
    values: tuple[str, ...] | Floats

    def __len__(self) -> int:
        return len(self.values)

    def positions(self, values: Values) -> Integers:
        """-1 for a gap, or a value that is not among them."""
        if isinstance(self.values, tuple) or values.kind == "text":
            values, (hashes, places) = values.as_categories(), self._by_text
            at = _found(hashes, text_keys(values.levels))
            return np.append(np.where(at < 0, -1, places[at]), -1)[np.fmax(values.data, -1).astype(np.int64)]
        if self._by_offset is None:
            return _found(self.values, values.data)
        with np.errstate(invalid="ignore"):
            at = self._by_offset.take((values.data - self.values[0]).astype(np.int64), mode="clip")
        found = self.values.take(at) == values.data
        return at if found.all() else np.where(found, at, -1)

    def texts(self) -> Sequence[str]:
        return self.values if isinstance(self.values, tuple) else [spelled(self.kind, v) for v in self.values.tolist()]

    def keeping(self, kept: Mask) -> "SortedLabels":
        if isinstance(self.values, tuple):
            return SortedLabels(self.kind, tuple(compress(self.values, kept.tolist())))
        return SortedLabels(self.kind, self.values[kept])

    @cached_property
    def _by_text(self) -> tuple[Integers, Integers]:
        """Sorted hashes, which are never stored, and their labels' places. A large dictionary is much slower."""
        order = (hashes := text_keys(self.texts())).argsort()
        return hashes[order], order

    @cached_property
    def _by_offset(self) -> Integers | None:
        """A table that spares the search, where the labels are whole numbers close together."""
        offsets = np.asarray(self.values) - self.values[0]
        if offsets[-1] > 16 * len(self) + 10_000 or (offsets % 1).any():
            return None
        table = np.zeros(int(offsets[-1]) + 1, dtype=np.int64)
        table[offsets.astype(np.int64)] = np.arange(len(self))
        return table

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups of a column, or of several crossed."""

    expr: Expr
    labels: tuple[SortedLabels, ...]  # for each column
    # For each column after the first, the pairs that occur of a group of the earlier columns and a label of its own.
    pairs: tuple[Integers, ...] = ()

    def __len__(self) -> int:
        return len(self.pairs[-1] if self.pairs else self.labels[0])

    @property
    def columns(self) -> tuple[Expr, ...]:
        return crossed(self.expr)

    @property
    def name(self) -> str:
        return term_label(self.columns)

    def codes(self, evaluator: Evaluator, block: Block) -> Integers:
        """Each row's group; -1 for a gap, or a group that was not seen."""
        keys = self._keys(evaluator, block)
        return _found(self.pairs[-1], keys) if self.pairs else keys

    def texts(self) -> pl.Series:
        """Each group's label. Those of crossed columns are joined by a colon."""
        texts = [pl.Series(own.texts(), dtype=pl.String) for own in self.labels]
        joined = texts[0]
        for pairs, own in zip(self.pairs, texts[1:], strict=True):
            joined = joined.gather(pairs // len(own)) + ":" + own.gather(pairs % len(own))
        return joined

    def keeping(self, kept: Mask) -> "Grouping":
        if self.pairs:
            return replace(self, pairs=(*self.pairs[:-1], self.pairs[-1][kept]))
        return replace(self, labels=(self.labels[0].keeping(kept),))

    def _keys(self, evaluator: Evaluator, block: Block) -> Integers:
        """Each row's key among the last column's pairs, which need not be known yet."""
        keys, *later = (
            own.positions(evaluator(expr, block)) for own, expr in zip(self.labels, crossed(self.expr), strict=False)
        )
        for at, positions in enumerate(later):
            earlier = _found(self.pairs[at - 1], keys) if at else keys
            keys = np.where((earlier < 0) | (positions < 0), -1, earlier * len(self.labels[at + 1]) + positions)
        return keys

    def _crossed_with(self, labels: SortedLabels, evaluator: Evaluator, rows: Table) -> "Grouping":
        wider = replace(self, labels=(*self.labels, labels))
        pairs = rows.fold(lambda block: Distinct.of(wider._keys(evaluator, block)), Distinct.merge, needs_of(self.expr))
        return replace(wider, pairs=(*self.pairs, pairs.values()))


def _found(known: Integers | Floats, keys: Integers | Floats) -> Integers:
    """Each key's place, or -1. Searched in order, the keys stay within the processor's cache."""
    order, places = keys.argsort(), np.empty(len(keys), dtype=np.int64)
    at = np.searchsorted(known, keys := keys[order]).clip(max=len(known) - 1)
    places[order] = np.where(known[at] == keys, at, -1)
    return places


def groupings(exprs: Sequence[Expr], evaluator: Evaluator, rows: Table) -> tuple[Grouping, ...]:
    """The groups in these rows, none of which may lack a value."""
    columns = list(dict.fromkeys(column for expr in exprs for column in crossed(expr)))

    def distinct(block: Block) -> list[tuple[Kind, Any]]:
        found: list[tuple[Kind, Any]] = []
        for column in columns:
            values = evaluator(column, block)
            if values.data.ndim > 1:
                raise ResidqlError(f"`{term_label((column,))}` is a curve, and cannot name groups", span=column.span)
            own = Distinct.of(values.data)
            texts = values.kind == "text" and set(
                map(values.levels.__getitem__, own.values().astype(np.int64).tolist())
            )
            found.append((values.kind, own if texts is False else texts))
        return found

    def merge(a: list[tuple[Kind, Any]], b: list[tuple[Kind, Any]]) -> list[tuple[Kind, Any]]:
        pairs = zip(a, b, strict=True)
        return [(kind, own.__ior__(more) if kind == "text" else own.merge(more)) for (kind, own), (_, more) in pairs]

    labels = {
        column: SortedLabels(kind, tuple(sorted(own)) if kind == "text" else own.values() + 0.0)
        for column, (kind, own) in zip(columns, rows.fold(distinct, merge, needs_of(*columns)), strict=True)
    }
    found = []
    for expr in exprs:
        first, *later = crossed(expr)
        grouping = Grouping(expr, (labels[first],))
        for column in later:
            grouping = grouping._crossed_with(labels[column], evaluator, rows)
        found.append(grouping)
    return tuple(found)
