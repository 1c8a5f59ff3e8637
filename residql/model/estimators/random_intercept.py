"""`using random(g)`: a random intercept for each group, by REML.

Two passes give the groups' means and the triangle of what varies within them. Every trial value of the variance ratio
is then solved from those alone.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from residql.engine.arrays import Floats, Integers
from residql.engine.clock import checkpoint
from residql.engine.covariance import Covariance
from residql.engine.fold import add
from residql.engine.groups import GroupSums
from residql.engine.indicated import scaled_rows
from residql.engine.least_squares import triangle
from residql.errors import ResidqlError
from residql.formula.terms import label
from residql.model.equation import Design
from residql.model.estimators.ordinary import not_converged, share_explained, start_for
from residql.model.grouping import Grouping
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.model.solving import Solved, factor_of, solve_factor
from residql.tables.block import Block
from residql.words import number

_LOG_RATIOS = np.arange(-14.0, 29.0, 2.0)
_STEP = 0.02


class Groups:
    """Each group's weight, and its weighted means of the design's columns and the response."""

    def __init__(self, problem: Problem, offset: Floats) -> None:
        assert problem.spec.estimator is not None
        self._evaluator = problem.evaluator
        self.grouping = Grouping.of(problem.spec.estimator.arguments[0], problem.evaluator, problem.rows)
        self.name = label(self.grouping.expr)

        def sums(design: Design) -> GroupSums:
            values = np.column_stack([np.ones(len(design.y)), design.x, design.y - design.linear(offset)])
            return GroupSums.of(self.of(design.block), scaled_rows(values, design.weights))

        totals = problem.fold(sums, GroupSums.merge).totals()[1]
        self.sizes, self.means = totals[:, 0], totals[:, 1:] / totals[:, :1]

    def of(self, block: Block) -> Integers:
        return self.grouping.codes(self._evaluator, block)


class RandomIntercept(Method):
    ordinary = False
    parameters = 2

    def __init__(self, groups: Groups, ratio: float, solved: Solved, shift: Floats) -> None:
        self.label = f"a random intercept for each {groups.name}, by REML"
        self._groups, self._ratio = groups, ratio
        # Taking this share of its group's mean from each row leaves independent errors (Fuller and Battese 1973).
        share = 1 - 1 / np.sqrt(1 + ratio * groups.sizes)
        self._column_means = share[:, None] * groups.means[:, solved.solution.kept]
        self._residual_means = share * (groups.means[:, -1] - groups.means[:, :-1] @ shift)

    def whiten(self, design: Design, columns: Floats, root_weights: Floats | None) -> Floats:
        means = self._column_means if columns.ndim == 2 else self._residual_means
        return super().whiten(design, columns - means[self._groups.of(design.block)], root_weights)

    def relative_spread(self, block: Block, weights: Floats | None) -> Floats:
        return np.sqrt(super().relative_spread(block, weights) ** 2 + self._ratio)


def estimate(problem: Problem) -> Estimate:
    start, n = start_for(problem), problem.n
    offset = start.solved.coefficients
    if start.solved.penalised:  # a penalty acts on the whole coefficient, not on a change in it
        offset = np.zeros_like(offset)
    groups = Groups(problem, offset)

    def within_factor(design: Design) -> Floats:
        columns = np.column_stack([design.x, design.y - design.linear(offset)])
        return triangle(columns - groups.means[groups.of(design.block)], root_weights=design.root_weights)

    within = factor_of(problem, within_factor)
    term_df, between_df = _degrees_of_freedom(problem, start.solved, groups, within)

    def solved_at(ratio: float) -> tuple[Solved, float]:
        checkpoint()
        between = groups.means * np.sqrt(groups.sizes / (1 + ratio * groups.sizes))[:, None]
        return solve_factor(problem, triangle(np.concatenate([within, between]))), np.log1p(ratio * groups.sizes).sum()

    def restricted(ratio: float) -> float:
        solved, log_determinant = solved_at(ratio)
        return solved.restricted(n) + log_determinant

    def full(ratio: float) -> float:
        solved, log_determinant = solved_at(ratio)
        return float(n * (np.log(2 * np.pi * solved.sse / n) + 1) + log_determinant)

    ratio = _best_ratio(problem, restricted, float(groups.sizes.mean()))
    solved, _ = solved_at(ratio)
    sigma = float(np.sqrt(solved.sse / (n - solved.df)))
    log_weights = problem.fold(lambda d: 0.0 if d.weights is None else float(np.log(d.weights).sum()), add)
    coefficients = offset + solved.coefficients
    share = ratio / (ratio + n / groups.sizes.sum())
    return Estimate(
        RandomIntercept(groups, ratio, solved, solved.coefficients),
        solved._replace(coefficients=coefficients),
        solved.sse,
        sigma,
        Covariance(solved.solution.inverse_root * sigma, between_df),
        r_squared=share_explained(problem, start, coefficients),
        r_squared_kind=start.r_squared_kind,
        constant=start.constant,
        log_likelihood=(log_weights - full(_best_ratio(problem, full, float(groups.sizes.mean())))) / 2,
        term_df=term_df,
        facts=(("groups", len(groups.sizes)), ("SD between groups", sigma * ratio**0.5)),
        notes=(
            f"Differences between the groups of {groups.name} make up {number(100 * share, 2)}% of the residual "
            "variance. sigma is the SD within a group, predictions are for a new group, and AIC uses full likelihood.",
        ),
    )


def _degrees_of_freedom(problem: Problem, start: Solved, groups: Groups, within: Floats) -> tuple[Floats, float]:
    """Pinheiro and Bates's (2000, 2.4.2) rule: a term that is constant within groups is tested among the groups."""
    varies = np.linalg.norm(within[:, :-1], axis=0) > 1e-9 * np.linalg.norm(
        groups.means[:, :-1] * groups.sizes[:, None] ** 0.5, axis=0
    )
    inner = np.zeros(len(varies), dtype=bool)
    for term in problem.recipe.terms:
        inner[term.start : term.stop] = varies[term.start : term.stop].any()
    count, inner_df = len(groups.sizes), float(start.freedom[inner[start.solution.kept]].sum())
    within_df, between_df = problem.n - count - inner_df, count - (start.df - inner_df)
    span = problem.spec.estimator.span if problem.spec.estimator else None
    if within_df < 1:
        message = f"the groups of {groups.name} have too few rows to tell their spread from the rows' own"
        raise ResidqlError(message, "a random intercept needs groups of two rows or more", span)
    if between_df < 1:
        message = f"nothing is left to vary between the groups of {groups.name}"
        raise ResidqlError(message, "it needs more groups than there are terms that are constant within them", span)
    inner[0] |= problem.recipe.intercept
    return np.where(inner, within_df, between_df), between_df


def _best_ratio(problem: Problem, criterion: Callable[[float], float], group_size: float) -> float:
    """The ratio of the variance between groups to that within them."""

    def at(log_ratio: float) -> float:
        return criterion(float(np.exp(log_ratio)) / group_size)

    best = int(np.argmin([at(value) for value in _LOG_RATIOS]))
    if best == len(_LOG_RATIOS) - 1:
        raise not_converged(problem, "nothing varies within the groups", "fit one row for each group")
    if best == 0:
        return 0.0
    bounds = _LOG_RATIOS[best - 1], _LOG_RATIOS[best + 1]
    found = float(minimize_scalar(at, bounds=bounds, method="bounded", options={"xatol": 1e-6}).x)
    return float(np.exp(_polished(at, _polished(at, found)))) / group_size


def _polished(criterion: Callable[[float], float], near: float) -> float:
    """One Newton step. Comparing values finds a minimum to only half the digits that its slope does."""
    values = np.array([criterion(near + steps * _STEP) for steps in range(-2, 3)])
    slope, curvature = values @ [1, -8, 0, 8, -1], values @ [-1, 16, -30, 16, -1]
    return near - _STEP * slope / curvature if abs(slope) < curvature else near
