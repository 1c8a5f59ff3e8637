"""`using random(g)`: a random intercept for each group, by REML.

Two passes give the groups' means and the triangle of what varies within them. Every trial value of the variance ratio
is then solved from those alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from residql.engine.arrays import Floats, Mask
from residql.engine.clock import checkpoint
from residql.engine.covariance import Covariance, Stratum
from residql.engine.fold import add
from residql.engine.indicated import scaled_rows
from residql.engine.least_squares import triangle
from residql.engine.levels import LevelSums, LevelVariance
from residql.errors import ResidqlError
from residql.model.effects import Effects
from residql.model.equation import Design
from residql.model.estimators.ordinary import not_converged, share_explained, start_for
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.model.solving import Solved, factor_of, solve_factor
from residql.words import number

_LOG_RATIOS = np.arange(-14.0, 29.0, 2.0)
_STEP = 0.02


class GroupMeans(NamedTuple):
    """Each group's weight, and its weighted means of the design's columns and the response."""

    name: str
    sizes: Floats
    means: Floats

    @classmethod
    def of(cls, problem: Problem, offset: Floats) -> "GroupMeans":
        assert problem.factors is not None
        count = len(problem.factors.counts)

        def sums(design: Design) -> LevelSums:
            values = np.column_stack([np.ones(len(design.y)), design.x, design.y - design.linear(offset)])
            return LevelSums(design.codes, count, values, design.weights)

        totals = problem.fold(sums, LevelSums.merge).totals()
        return cls(problem.factors.names[0], totals[:, 0], totals[:, 1:] / totals[:, :1])


@dataclass(frozen=True, eq=False)
class RandomIntercept(Method):
    """Taking a share of its group's mean from each row leaves independent errors (Fuller and Battese 1973)."""

    column_shares: Floats  # what is taken from the kept columns, in each group
    residual_shares: Floats
    label: str
    between: float

    ordinary = False
    parameters = 2

    def whiten(self, design: Design, columns: Floats, root_weights: Floats | None) -> Floats:
        shares = self.column_shares if columns.ndim == 2 else self.residual_shares
        return scaled_rows(columns - shares[design.codes[:, 0]], root_weights)

    def whiten_new(self, design: Design, columns: Floats, root_weights: Floats | None) -> Floats:
        matrix = np.column_stack([np.ones(len(columns)), columns])
        sums = LevelSums(design.codes, len(self.residual_shares), matrix, design.weights).totals()[design.codes[:, 0]]
        shares = _share(self.between, sums[:, :1]) * sums[:, 1:] / sums[:, :1]
        return scaled_rows(columns - shares.reshape(columns.shape), root_weights)


def _share(ratio: float, sizes: Floats) -> Floats:
    return 1 - 1 / np.sqrt(1 + ratio * sizes)


def estimate(problem: Problem) -> Estimate:
    start, n = start_for(problem), problem.n
    offset = start.solved.coefficients
    if start.solved.penalised:  # a penalty acts on the whole coefficient, not on a change in it
        offset = np.zeros_like(offset)
    groups = GroupMeans.of(problem, offset)

    def within_factor(design: Design) -> Floats:
        columns = np.column_stack([design.x, design.y - design.linear(offset)])
        return triangle(columns - groups.means[design.codes[:, 0]], root_weights=design.root_weights)

    within = factor_of(problem, within_factor)
    inner, within_df, between_df = _degrees_of_freedom(problem, start.solved, groups, within)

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
    columns, residuals = groups.means[:, :-1], groups.means[:, -1] - groups.means[:, :-1] @ solved.coefficients
    taken, label = _share(ratio, groups.sizes), f"a random intercept for each {groups.name}, by REML"
    # The best linear unbiased prediction of a level is this part of its group's mean residual (Henderson 1975).
    trust = ratio * groups.sizes / (1 + ratio * groups.sizes)
    effects = Effects(trust * residuals, groups.sizes, trust[:, None] * columns, LevelVariance(trust / groups.sizes))
    within_terms = Stratum(inner[solved.solution.kept], within_df)
    inner[0] |= problem.recipe.intercept
    return Estimate(
        RandomIntercept(taken[:, None] * columns[:, solved.solution.kept], taken * residuals, label, ratio),
        solved._replace(coefficients=coefficients, effects=effects),
        solved.sse,
        sigma,
        Covariance(solved.solution.inverse_root * sigma, between_df, within=within_terms),
        r_squared=share_explained(problem, start, coefficients),
        r_squared_kind=start.r_squared_kind,
        constant=start.constant,
        log_likelihood=(log_weights - full(_best_ratio(problem, full, float(groups.sizes.mean())))) / 2,
        term_df=np.where(inner, within_df, between_df),
        facts=(("groups", len(groups.sizes)), ("SD between groups", sigma * ratio**0.5)),
        notes=(
            f"Differences between the groups of {groups.name} make up {number(100 * share, 2)}% of the residual "
            "variance. sigma is the SD within a group, and AIC uses full likelihood.",
        ),
    )


def _degrees_of_freedom(
    problem: Problem, start: Solved, groups: GroupMeans, within: Floats
) -> tuple[Mask, float, float]:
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
    return inner, within_df, between_df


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
