"""The weighted, and perhaps penalised, least-squares step that every estimator is built on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.indicated import PartialFactor, merge_factors, whole_factor
from residql.engine.least_squares import Solution, solve, triangle
from residql.errors import ResidqlError
from residql.formula.recipe import Recipe
from residql.model.effects import Effects
from residql.model.equation import Design
from residql.model.problem import Problem
from residql.syntax.expressions import Call


class Solved(NamedTuple):
    solution: Solution  # its `kept` numbers the recipe's columns, in the order that they were judged
    dropped: Integers
    coefficients: Floats  # for every column of the recipe; 0 where one is dropped
    freedom: Floats  # each kept column's degrees of freedom: 1, or less under a penalty
    sse: float  # without the penalty
    penalty_rows: Floats  # their product with the kept coefficients, squared and summed, is the penalty
    log_penalty: float
    effects: Effects | None = None

    @property
    def df(self) -> float:
        """Those of absorbed levels included."""
        return float(self.freedom.sum()) + (self.effects.df if self.effects else 0)

    @property
    def parameters(self) -> Floats:
        """As `Design.linear` takes them."""
        return np.concatenate([self.coefficients, self.effects.values]) if self.effects else self.coefficients

    @property
    def penalised(self) -> bool:
        return len(self.penalty_rows) > 0

    def to_terms(self, recipe: Recipe) -> Floats:
        """Maps the kept coefficients to one for each of `recipe.names`. A redundant column's row is NaN."""
        back, kept, dropped = recipe.shifts.back, self.solution.kept, self.dropped
        matrix = back[:, kept]
        if matrix[dropped].any():
            # A shift drew on a dropped column, whose part must pass to the columns that it repeats.
            idle = back[:, dropped] - matrix @ self.solution.repeats
            matrix = matrix - idle @ np.linalg.solve(idle[dropped], matrix[dropped])
        matrix[dropped] = np.nan
        return matrix

    def restricted(self, n: int) -> float:
        """Minus twice the REML log likelihood of n rows, less a constant."""
        solution = self.solution
        log_information = 2 * np.log(np.abs(solution.root.diagonal())).sum() - self.log_penalty
        return float((n - solution.rank + len(self.penalty_rows)) * np.log(solution.sse[0]) + log_information)


def factor_of(problem: Problem, job: Callable[[Design], PartialFactor]) -> Floats:
    """The triangle of all blocks, from each block's."""
    return whole_factor(problem.fold(job, merge_factors))


def solve_factor(
    problem: Problem, factor: Floats, dispersion: float | None = None, noise: Floats | None = None, used: float = 0
) -> Solved:
    """Solves from the triangle of the recipe's columns and one or more responses. Smooths use any known dispersion.

    Where absorbed effects were taken out of the columns, that has left `noise` in them and `used` degrees of freedom.
    """
    recipe = problem.recipe
    width, order = recipe.width, recipe.shifts.order
    if (np.diff(order) < 0).any():
        factor = triangle(factor[:, order], factor[:, width:])
    noise = (recipe.shifts.noise if noise is None else noise)[order]
    roots = [root[:, order] for root in penalty_roots(recipe)]
    if roots:
        from residql.engine.penalty import solve_penalised

        solution, freedom, penalty_rows, log_penalty = solve_penalised(
            factor, width, roots, int(problem.observations - used), noise, dispersion
        )
    else:
        solution = solve(factor, width, noise)
        freedom, penalty_rows, log_penalty = np.ones(solution.rank), np.empty((0, solution.rank)), 0.0
    if width and not (solution.rank or used):
        raise ResidqlError("every term of this model is 0 in the fitted rows", "`~ 1` fits a mean alone")
    dropped = np.delete(order, solution.kept) if solution.rank < width else order[:0]
    coefficients = np.zeros(width)
    coefficients[order[solution.kept]] = solution.coefficients[:, 0]
    kept = order[solution.kept]
    sse = max(float(solution.sse[0] - np.sum((penalty_rows @ coefficients[kept]) ** 2)), 0.0)
    return Solved(solution._replace(kept=kept), dropped, coefficients, freedom, sse, penalty_rows, log_penalty)


def is_smooth(expr: object) -> bool:
    return isinstance(expr, Call) and expr.function == "smooth"


def penalty_roots(recipe: Recipe) -> list[Floats]:
    """One for each smooth curve: `g:smooth(x)` has a curve for each level."""
    roots = []
    for term in recipe.terms:
        smooths = [at for at, variable in enumerate(term.variables) if is_smooth(variable.base)]
        if len(smooths) > 1:
            hint = "add them, or interact one of them with a plain column"
            raise ResidqlError(f"`{term.label}` crosses two smooths", hint, term.exprs[0].span)
        for at in smooths:
            curves: dict[tuple[int, ...], list[int]] = {}
            for column, choice in enumerate(term.choices(), term.start):
                curves.setdefault(choice[:at] + choice[at + 1 :], []).append(column)
            own = recipe.evaluator.learned[term.variables[at].base].roughness_root  # type: ignore[index]
            for columns in curves.values():
                roots.append(np.zeros((len(own), recipe.width)))
                roots[-1][:, columns] = own
    return roots
