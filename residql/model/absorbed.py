"""Least squares with absorbed effects (Frisch and Waugh 1933; Lovell 1963).

One pass gathers each level's sums, from which the levels are solved for every column. A second takes them out of the
columns, and factors what is left.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.crosstabs import Crosstabs
from residql.engine.least_squares import merge_triangles, triangle
from residql.engine.levels import LevelSums, LevelVariance, indicators
from residql.errors import ResidqlError
from residql.model.effects import Effects
from residql.model.equation import Design
from residql.model.factors import Factors
from residql.model.problem import Problem
from residql.model.solving import Solved, solve_factor
from residql.words import listing

if TYPE_CHECKING:
    from residql.engine.absorption import LevelEquations

UNRESOLVED = 1e-7  # a column that keeps less than this share of its length lies in the levels

# A block's responses, and its rows' root weights.
ResponsesOf = Callable[[Design], tuple[list[Floats], Floats | None]]


class ColumnSums(NamedTuple):
    """`D'WX`, `D'WD` and the diagonal of `X'WX`, for the indicators D of the levels and some columns X."""

    levels: LevelSums
    pairs: Crosstabs
    squares: Floats

    @classmethod
    def of(cls, factors: Factors, codes: Integers, columns: Floats, root_weights: Floats | None) -> "ColumnSums":
        weights = np.ones(len(codes)) if root_weights is None else root_weights**2
        return cls(
            LevelSums(codes, len(factors.counts), columns, None if root_weights is None else weights),
            Crosstabs(codes, weights, factors.sizes),
            weights @ (columns * columns),
        )

    def merge(self, other: "ColumnSums") -> "ColumnSums":
        return ColumnSums(self.levels.merge(other.levels), self.pairs.merge(other.pairs), self.squares + other.squares)

    def solved(self, factors: Factors) -> tuple["LevelEquations", Floats]:
        from residql.engine.absorption import LevelEquations, NotConverged  # scipy.sparse is slow to import

        equations = LevelEquations(*self.pairs.waiting(), factors.sizes, self.pairs.tables)
        try:
            return equations, equations.solve(self.levels.totals(), np.sqrt(self.squares))
        except NotConverged:
            message = f"the levels of {listing(factors.names)} are too weakly linked to be told apart"
            raise ResidqlError(message, "absorb fewer of them", factors.groupings[0].expr.span) from None


class Within(NamedTuple):
    solved: Solved  # of the first response; its effects have no variance yet
    factor: Floats  # of the swept columns and responses
    lengths: Floats  # of those before the sweep
    mean: float  # of the first response
    equations: "LevelEquations"

    @property
    def weight(self) -> float:
        return self.equations.total

    def finished(self, rows: int) -> Solved:
        """The solution with the levels' variance and links, which predictions and leverage need."""
        assert self.solved.effects is not None
        effects = replace(self.solved.effects, variance=self.equations.variance(rows), idle=self.equations.idle())
        return self.solved._replace(effects=effects)


def column_sums(responses: ResponsesOf, design: Design) -> ColumnSums:
    assert design.factors is not None
    return ColumnSums.of(design.factors, design.codes, *_stacked(responses, design))


def _stacked(responses: ResponsesOf, design: Design) -> tuple[Floats, Floats | None]:
    (own, root_weights), width = responses(design), design.x.shape[1]
    columns = np.empty((len(design.y), width + len(own)))  # by rows, as sparse products want them
    columns[:, :width], columns[:, width:] = design.x, np.transpose(own)
    return columns, root_weights


def solve_within(problem: Problem, responses: ResponsesOf, sums: ColumnSums | None = None) -> Within:
    """`sums` are those of the first pass, if it has been made."""
    factors, width = problem.factors, problem.recipe.width
    assert factors is not None

    def swept(design: Design) -> Floats:
        columns, root_weights = _stacked(responses, design)
        columns -= indicators(design.codes, len(levels)) @ levels
        return triangle(columns, root_weights=root_weights)

    sums = sums or problem.fold(partial(column_sums, responses), ColumnSums.merge)
    equations, levels = sums.solved(factors)
    lengths, mean = np.sqrt(sums.squares), sums.levels.totals()[factors.spans[0], width].sum() / equations.total
    del sums
    factor = problem.fold(swept, merge_triangles)
    floor = (UNRESOLVED + problem.recipe.shifts.noise) * lengths[:width]
    left = np.linalg.norm(factor[:, :width], axis=0)
    factor[:, np.flatnonzero(left <= floor)] = 0
    df = len(levels) - len(factors.sizes) + 1  # as fixest counts them
    if df + width >= problem.observations and (root := equations.variance(problem.n).root) is not None:
        df = max(factors.sizes) + root.shape[1]  # that count is too high for nested factors, and here it would matter
    solved = solve_factor(problem, factor, None, floor / np.maximum(left, 1e-300) * (left > floor), df)
    slopes = np.ascontiguousarray(levels[:, :width])
    values, magnitudes = levels[:, width] - slopes @ solved.coefficients, lengths[:width] / np.sqrt(equations.total)
    effects = Effects(values, equations.weights, slopes, LevelVariance(np.empty(0)), df, magnitudes)
    return Within(solved._replace(effects=effects), factor, lengths, float(mean), equations)


def swept_among(design: Design, columns: Floats, root_weights: Floats | None) -> Floats:
    """Columns less their fit on the levels, within this one block."""
    assert design.factors is not None
    counts = np.bincount(design.codes.ravel(), minlength=len(design.factors.counts)).astype(np.float64)
    own, codes = design.factors.keeping(counts > 0, counts), (np.cumsum(counts > 0) - 1)[design.codes]
    matrix = columns.reshape(len(codes), -1)
    levels = ColumnSums.of(own, codes, matrix, root_weights).solved(own)[1]
    swept: Floats = matrix - indicators(codes, len(levels)) @ levels
    swept[:, np.linalg.norm(swept, axis=0) <= UNRESOLVED * np.linalg.norm(matrix, axis=0)] = 0
    return swept.reshape(columns.shape)
