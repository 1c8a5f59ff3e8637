"""Predictions averaged over rows: within groups, and with some predictors set or changed."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Floats, Integers
from residql.engine.clock import checkpoint
from residql.engine.levels import indicators
from residql.formula.resolve import columns_in, needs_of
from residql.model.model import Model
from residql.predict.groups import Groups
from residql.predict.levels import Sparse
from residql.predict.new_table import is_lacking
from residql.predict.predictor import ARE_CLIPPED, Predicted, Predictor, finite, on_errors
from residql.predict.remarks import Kind, Remark
from residql.predict.settings import ReferenceGrid, set_to, size_of
from residql.syntax.expressions import Expr
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.table import Table

_CELLS = 1_000_000
_COUNT, _SKIPPED, _WEIGHT, _LINEAR, _GRADIENT = 0, 1, 2, 3, 8  # positions among the fields of `Averages`

# Gives a block under each of some cases: the rows repeated, and for each row its case.
CasesOf = Callable[[Block], Iterator[tuple[Block, Integers]]]
Flags = dict[tuple[Kind, str], Floats]  # for each remark, how many rows of each cell have it
_Sums = tuple[Floats, Flags, Sparse]


class Averages(NamedTuple):
    """Each has an entry for every cell: the cases within each group."""

    rows: Floats
    skipped: Floats  # rows left out since they cannot be predicted, or have no weight
    weight: Floats  # of the rows that are averaged; their number, unless they are weighted
    linear: Floats
    fitted: Floats
    inverted: Floats
    estimate: Floats
    observed: Floats
    gradient: Floats
    remarks: list[Remark]
    on_levels: Sparse | None  # the gradient on any absorbed or random levels

    def predicted(self, predictor: Predictor, level: float) -> Predicted:
        errors = predictor.errors(self.gradient, self.on_levels)
        low, high = map(finite, predictor.limits(self.estimate, errors, level))
        none, explained = np.full(len(low), np.nan), np.any([rows for rows, _ in errors.reasons], axis=0)
        open_ended = np.isnan(low + high) & ~np.isnan(self.estimate) & ~explained
        remarks = [*self.remarks, *on_errors(errors), Remark(open_ended, "limits", "a limit is undefined or unbounded")]
        medians = predictor.medians(self.inverted)
        return Predicted(self.fitted, medians, self.estimate, low, high, none, none, remarks)


def weight_of(model: Model, table: Table) -> Expr | None:
    """What averages over a ready table are weighted by. The rows of a table that lacks the weights count alike."""
    weight = model.averaging_weight
    return None if weight is None or any(is_lacking(table, name) for name in columns_in(weight)) else weight


def weights_in(model: Model, weight: Expr | None, block: Block) -> Floats | None:
    """0 where a row has no usable weight."""
    if weight is None:
        return None
    given = model.evaluator.numbers(weight, block).data
    return np.where(np.isfinite(given) & (given > 0), given, 0)


def weighting_notes(model: Model, table: Table) -> list[str]:
    """How averages over a ready table treat the model's weights, if it has any."""
    if model.spec.weight is None:
        return []
    name = text_of(model.spec.weight)
    if weight_of(model, table):
        return [f"Averages are weighted by {name}."]
    if model.averaging_weight:
        return [f"Averages are unweighted, since {table.name} has no {name}."]
    return [f"Averages are unweighted, since `weights {name}` are inverse variances."]


def at_points(predictor: Predictor, grid: ReferenceGrid) -> CasesOf:
    """Every row at every point of the grid. Small blocks are repeated, to spare calls."""
    points, rows = size_of(grid), _CELLS // len(predictor.covariance.root)

    def cases(block: Block) -> Iterator[tuple[Block, Integers]]:
        step = max(rows // max(len(block), 1), 1)
        for start in range(0, points, step):
            chosen = np.arange(start, min(start + step, points))
            repeated, case = block.take(np.tile(np.arange(len(block)), len(chosen))), chosen.repeat(len(block))
            yield set_to(repeated, {name: values.take(case) for name, values in grid.items()}), case

    return cases


def average(
    predictor: Predictor,
    table: Table,
    cases: CasesOf | None = None,
    count: int = 1,
    groups: Groups | None = None,
    observed: bool = False,
) -> Averages:
    """One fold over `table`, with `count` cases.

    Rows as they stand are left out where they cannot be predicted. Under `cases` any such row leaves its cell without
    a number, since averages over different rows could not be compared. Each row keeps its own weight in every case.
    """
    model, cells = predictor.model, count * (len(groups.positions) if groups else 1)
    limits.enforce(cells, limits.GRID_ROWS, "this makes {} averages", "ask for fewer values or groups")
    width, weight = _GRADIENT + len(predictor.covariance.root), weight_of(model, table)

    def job(whole: Block) -> _Sums:
        sums, remarks, on_levels = np.zeros((width, cells)), Flags(), 0
        for piece in model.pieces(whole) if len(whole) else ():
            first = groups.codes(piece) * count if groups else np.zeros(len(piece), dtype=np.int64)
            weights = weights_in(model, weight, piece)
            for block, case in cases(piece) if cases else [(piece, np.zeros_like(first))]:
                checkpoint()
                found, cell = predictor.with_gradient(block), np.resize(first, len(case)) + case
                kept = np.ones(len(cell), dtype=bool) if cases else ~np.isnan(found.linear)
                if weights is not None:
                    kept &= np.resize(weights > 0, len(cell))
                seen = (
                    model.evaluator.numbers(model.response.expr, block).data if observed else np.full(len(cell), np.nan)
                )
                fitted = model.family.link.inverse(found.linear)
                rows: list[np.ndarray] = [kept, ~kept, kept, found.linear, fitted, found.inverted, found.estimate, seen]
                rows += list(found.gradient)
                if not kept.all():
                    rows[_LINEAR:] = [np.where(kept, row, 0) for row in rows[_LINEAR:]]
                if weights is not None:
                    rows[_WEIGHT:] = [row * np.resize(weights, len(cell)) for row in rows[_WEIGHT:]]
                sums += _by_cell(rows, cell, cells)
                if found.on_levels is not None:
                    on_levels += (
                        indicators(cell[kept, None], cells, 1.0 * rows[_WEIGHT][kept]).T @ found.on_levels[kept]
                    )
                for flagged, kind, text in found.remarks:
                    key = kind, f"some {ARE_CLIPPED}" if kind == "clipped" else text
                    remarks.setdefault(key, np.zeros(cells))[:] += np.bincount(cell[flagged], minlength=cells)
        return sums, remarks, on_levels

    def merge(a: _Sums, b: _Sums) -> _Sums:
        what = "these averages have at least {} slopes on the levels"
        limits.enforce(getattr(a[2], "nnz", 0), limits.KEPT_CELLS, what, "ask for fewer values or groups")
        return a[0] + b[0], a[1] | {key: a[1].get(key, 0) + flags for key, flags in b[1].items()}, a[2] + b[2]

    needs = predictor.needs | needs_of(*[model.response.expr] * observed, *(groups.exprs if groups else ()))
    needs |= needs_of(*filter(None, [weight]))
    sums, flags, on_levels = table.fold(job, merge, needs)
    with np.errstate(all="ignore"):
        means = finite(sums / sums[_WEIGHT])
        on_levels = None if isinstance(on_levels, int) else (on_levels * (1 / sums[_WEIGHT])[:, None]).tocsr()
    rows = sums[_COUNT] + sums[_SKIPPED]
    remarks = [Remark(counts == rows, kind, text) for (kind, text), counts in flags.items()]
    for (kind, text), counts in flags.items():
        remarks.append(Remark((counts > 0) & (counts < rows), kind, f"in some rows, {text}"))
    return Averages(*sums[:_LINEAR], *means[_LINEAR:_GRADIENT], means[_GRADIENT:], remarks, on_levels)  # type: ignore[call-arg]


def _by_cell(rows: list[np.ndarray], cell: Integers, cells: int) -> Floats:
    sums = np.zeros((len(rows), cells))
    if cell.min() == cell.max():
        sums[:, cell[0]] = [row.sum() for row in rows]
    else:
        sums[:] = [np.bincount(cell, row, cells) for row in rows]
    return sums
