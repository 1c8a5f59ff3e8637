"""`using variance(...)`: the mean and a log-linear variance, together by maximum likelihood."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.fold import Summary
from residql.engine.log_variance import fit_log_variance
from residql.formula.recipe import Recipe
from residql.model.equation import Design
from residql.model.estimators.ordinary import not_converged, reweighted, share_explained, start_for
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.tables.block import Block

_STEPS = 200
_WIDEST = 2 * np.log(1e7)  # in log variance


class SpreadColumns(NamedTuple):
    """The variance model's columns, centred and scaled on the fitted rows."""

    recipe: Recipe
    low: Floats
    high: Floats
    means: Floats

    @classmethod
    def of(cls, recipe: Recipe, problem: Problem) -> "SpreadColumns":
        def summary(design: Design) -> Floats:
            v = recipe.matrix(design.block)
            return np.array([v.sum(axis=0), v.min(axis=0, initial=np.inf), v.max(axis=0, initial=-np.inf)])

        def merge(a: Floats, b: Floats) -> Floats:
            return np.array([a[0] + b[0], np.minimum(a[1], b[1]), np.maximum(a[2], b[2])])

        total, low, high = problem.fold(summary, merge)
        return cls(recipe, low, high, np.append(0, total[1:] / problem.n))

    @property
    def scales(self) -> Floats:
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    def __call__(self, block: Block) -> Floats:
        """Held within the fitted range, since an exponential extrapolates wildly."""
        return (np.clip(self.recipe.matrix(block), self.low, self.high) - self.means) / self.scales


class ModelledVariance(Method):
    label = "weighted least squares, with the variance modelled"
    ordinary = False

    def __init__(self, columns: SpreadColumns, slopes: Floats, rank: int) -> None:
        self.columns = columns
        self.slopes = slopes
        self.parameters = rank
        self.needs = columns.recipe.needs

    def root_weights(self, design: Design, linear: Floats) -> Floats:
        return self.inverse_spread(design)

    def inverse_spread(self, design: Design) -> Floats:
        return 1 / self.relative_spread(design.block, design.weights)

    def relative_spread(self, block: Block, weights: Floats | None) -> Floats:
        return super().relative_spread(block, weights) * np.exp(self.columns(block)[:, 1:] @ self.slopes / 2)


def estimate(problem: Problem) -> Estimate:
    assert problem.spread_recipe is not None
    start = found = start_for(problem)
    columns = SpreadColumns.of(problem.spread_recipe, problem)
    gamma: Floats | None = None
    for _ in range(_STEPS):
        spread = fit_log_variance(partial(_squares, problem, columns, found.solved.coefficients), gamma, 1e-12)
        settled = gamma is not None and np.abs(spread.coefficients - gamma).max() < 1e-8
        gamma = spread.coefficients
        if not spread.converged or np.abs(gamma[1:]).sum() > _WIDEST * len(gamma[1:]) ** 0.5:
            break
        method = ModelledVariance(columns, gamma[1:], spread.rank)
        found = reweighted(problem, method, method.inverse_spread)
        if found.exact or found.solved.solution.rank < start.solved.solution.rank:
            break
        if settled:
            slopes = (gamma / columns.scales @ columns.recipe.shifts.back.T)[1:] / 2
            names = [f"slope of log SD on {name}" for name in columns.recipe.names[1:]]
            r_squared = share_explained(problem, start, found.solved.coefficients)
            return found._replace(
                r_squared=r_squared, explained=None, facts=tuple(zip(names, slopes.tolist(), strict=True))
            )
    why = "the variance of some rows runs to zero, since the fit can pass through them exactly"
    raise not_converged(problem, why, "give `variance` fewer terms, or write `using hc3`")


def _squares(
    problem: Problem,
    columns: SpreadColumns,
    coefficients: Floats,
    job: Callable[[tuple[Floats, Floats]], Summary],
    merge: Callable[[Summary, Summary], Summary],
) -> Summary:
    def on_design(design: Design) -> Summary:
        squares = (design.y - design.linear(coefficients)) ** 2
        return job((columns(design.block), squares if design.weights is None else squares * design.weights))

    return problem.fold(on_design, merge)
