"""Cross-validation without refits: one pass keeps a triangle for each fold, and all but one are merged.

Each fit is of the whole model's residuals, so it gives the shift in the linear predictor when that fold is left out.
"""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.indicated import (
    GroupedTriangle,
    Indicated,
    Matrix,
    PartialFactor,
    kept_columns,
    merge_factors,
    partial_factor,
)
from residql.engine.least_squares import solve
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.select.splits import Partition

_MOST_AS_COLUMNS = 60
_MOST_MEANS = 4_000_000  # in each fold


class FoldFits(NamedTuple):
    """For each fold, two combinations of the columns: the shift, and one that is 0 wherever a row can be predicted."""

    slopes: Floats  # by combination, fold and column
    by_level: Floats  # by combination, fold and level, where a category's columns are held as codes

    def shifts(self, columns: Matrix, parts: Integers) -> Floats:
        dense = columns.dense if isinstance(columns, Indicated) else columns

        def combined(which: int) -> Floats:
            found: Floats = np.take_along_axis(self.slopes[which] @ dense.T, parts[None, :], axis=0)[0]
            return found + self.by_level[which, parts, columns.codes] if isinstance(columns, Indicated) else found

        return np.where(np.abs(combined(1)) > 1e-6, np.nan, combined(0)) if self.slopes[1].any() else combined(0)


def has_triangles(model: Model) -> bool:
    """Of absorbed effects, the largest is held as codes and any others as columns, so those must have few levels."""
    if not (model.factors and model.spec.absorbed):
        return True
    *others, largest = sorted(model.factors.sizes)
    return sum(others) <= _MOST_AS_COLUMNS and largest * (model.recipe.width + sum(others) + 1) <= _MOST_MEANS


def columns_of(model: Model, fitted: Fitted) -> Matrix:
    """With those of any absorbed levels."""
    if not (model.factors and model.spec.absorbed):
        return fitted.columns
    sizes = list(model.factors.sizes)
    codes, largest = fitted.design.codes - np.cumsum([0, *sizes[:-1]]), int(np.argmax(sizes))
    others = (codes[:, at] == np.arange(1, size)[:, None] for at, size in enumerate(sizes) if at != largest)
    dense = np.concatenate([kept_columns(fitted.design.x, model.estimate.solved.solution.kept).T, *others]).T
    width = dense.shape[1]
    return Indicated(dense, sizes[largest] + np.arange(width), codes[:, largest], sizes[largest] + width)


def fold_fits(model: Model, split: Partition) -> FoldFits:
    def job(fitted: Fitted) -> list[PartialFactor]:
        """The first is of the rows that are only ever fitted."""
        parts = np.nan_to_num(split.part_of(fitted.block) + 1, nan=split.parts + 1).astype(np.int16)
        order, stops = np.argsort(parts, kind="stable"), np.bincount(parts, minlength=split.parts + 2).cumsum()
        x, residual, root = columns_of(model, fitted), fitted.working_residual[order], fitted.root_weights
        ordered: Any = x[order] if isinstance(x, Indicated) else x.T.take(order, axis=1).T
        root = None if root is None else root[order]
        pieces = map(slice, [0, *stops[:-2]], stops[:-1])
        return [
            partial_factor(ordered[own], residual[own], root_weights=None if root is None else root[own])
            for own in pieces
        ]

    factors = model.fold(job, lambda a, b: list(map(merge_factors, a, b)), split.needs)
    trained = list(accumulate(factors[:-1], merge_factors))
    if not split.forward:
        later = list(accumulate(factors[:1:-1], merge_factors))[::-1]
        trained[:-1] = map(merge_factors, trained, later)
    slopes, by_level = zip(*map(_solved, trained), strict=True)
    return FoldFits(np.stack(slopes, axis=1), np.stack(by_level, axis=1))


def _solved(factor: PartialFactor) -> tuple[Floats, Floats]:
    """With codes, the slopes come from what varies within levels, and each level then has its own mean."""
    if not isinstance(factor, GroupedTriangle):
        return _combinations(factor), np.empty((2, 0))
    within = factor.within.copy()
    lengths = np.sqrt(np.sum(within**2, axis=0) + factor.weights @ factor.means**2)
    within[:, np.linalg.norm(within, axis=0) < 1e-9 * lengths] = 0
    slopes = _combinations(within)
    by_level = np.array([factor.means[:, -1], np.zeros(len(factor.weights))]) - slopes @ factor.means[:, :-1].T
    by_level[0, factor.weights == 0] = np.nan
    return slopes, by_level


def _combinations(factor: Floats) -> Floats:
    width = factor.shape[1] - 1
    solution, found = solve(factor, width), np.zeros((2, width))
    found[0, solution.kept] = solution.coefficients[:, 0]
    dropped = np.delete(np.arange(width), solution.kept)
    found[1, dropped] = np.sqrt(np.arange(2.0, len(dropped) + 2))  # unlike sizes, so that none cancel
    found[1, solution.kept] = -solution.repeats @ found[1, dropped]
    return found
