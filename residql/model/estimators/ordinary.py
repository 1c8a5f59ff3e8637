"""Least squares, with any weights given and any `smooth` terms penalised."""

from collections.abc import Callable
from functools import partial

import numpy as np

from residql.engine.arrays import EPSILON, Floats
from residql.engine.covariance import Covariance
from residql.engine.fold import Summary, add
from residql.engine.indicated import PartialFactor, partial_factor, scaled_rows
from residql.engine.refinement import refine
from residql.errors import ResidqlError
from residql.model.absorbed import UNRESOLVED, solve_within
from residql.model.equation import Design
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.model.solving import Solved, factor_of, is_smooth, solve_factor

_ALWAYS_REFINED_CELLS = 20_000
_ILL_CONDITIONED = 1e4

RootWeights = Callable[[Design], Floats | None]


class Penalised(Method):
    label = "penalised least squares"
    ordinary = False


def estimate(problem: Problem) -> Estimate:
    smooth = any(is_smooth(variable.base) for variable in problem.recipe.variables)
    method = Penalised() if smooth else Method()
    found = _absorbing(problem, method) if problem.spec.absorbed else reweighted(problem, method, refined=not smooth)
    return found._replace(explained=None) if smooth else found


def _absorbing(problem: Problem, method: Method) -> Estimate:
    width, left = problem.recipe.width, problem.left_extent
    centre = 0.0 if problem.recipe.offsets else min(max(left.mean, left.low), left.high)
    within = solve_within(problem, lambda design: ([design.target - centre], design.root_weights))
    solved = within.finished(problem.n)
    assert solved.effects is not None and problem.factors is not None
    solved.effects.values[problem.factors.spans[0]] += centre
    df = problem.observations - solved.df
    dust = UNRESOLVED / 100 * within.lengths[width] + 16 * EPSILON * left.magnitude * np.sqrt(within.weight)
    exact = bool(df < 1e-6 or np.sqrt(solved.sse) <= dust)
    sse = 0.0 if exact else solved.sse
    sigma = float(np.sqrt(sse / df)) if df >= 1e-6 else np.nan
    total = within.lengths[width] ** 2 - within.mean**2 * within.weight
    left_by_levels = float(within.factor[:, width] @ within.factor[:, width])
    return Estimate(
        method,
        solved,
        sse,
        sigma,
        Covariance(solved.solution.inverse_root * (np.nan if exact else sigma), df),
        r_squared=max(1 - sse / total, 0) if total > dust**2 else np.nan,
        exact=exact,
        explained=max(left_by_levels - sse, 0),
        within_r_squared=max(1 - sse / left_by_levels, 0) if left_by_levels > dust**2 else np.nan,
    )


def reweighted(
    problem: Problem, method: Method, root_weights: RootWeights | None = None, refined: bool = False
) -> Estimate:
    """One weighted fit. `root_weights` stand in for those of the design."""
    shifts, left = problem.recipe.shifts, problem.left_extent
    # Taking out the response's own offset keeps the digits that vary.
    centre = 0.0 if shifts.constant is None or problem.recipe.offsets else min(max(left.mean, left.low), left.high)

    def block_factor(design: Design) -> PartialFactor:
        scales = root_weights(design) if root_weights else design.root_weights
        ones = [np.ones(len(design.y))] if shifts.constant is None else []
        return partial_factor(design.columns, design.target - centre, *ones, root_weights=scales)

    factor = factor_of(problem, block_factor)
    solved = solve_factor(problem, factor)
    solution, width = solved.solution, problem.recipe.width
    ones_length = np.linalg.norm(factor[:, -1] if shifts.constant is None else factor[:, :width] @ shifts.constant)
    constant = constant_of(problem, solved, float(ones_length))
    coefficients, sse, correction = solved.coefficients, solved.sse, None
    if centre and constant is not None:
        coefficients = coefficients.copy()
        coefficients[solution.kept] += centre * constant
    lengths = np.linalg.norm(factor[:, :width], axis=0)
    dust = 16 * EPSILON * left.magnitude * ones_length + (16 * EPSILON + shifts.noise) * lengths @ np.abs(
        solved.coefficients
    )
    # On large data the extra pass is spent only where plain QR would lose digits that matter.
    doubtful = solution.condition > _ILL_CONDITIONED or np.sqrt(sse) < 1e6 * dust
    if refined and (doubtful or problem.n * width <= _ALWAYS_REFINED_CELLS):
        steps = 2 if solution.condition > _ILL_CONDITIONED else 1
        blocks = partial(_kept_columns, problem, solved)
        correction, sse = refine(blocks, coefficients[solution.kept], solution.inverse_root, steps)
    df = problem.observations - solved.df
    exact = bool(df < 1e-6 or np.sqrt(sse) <= dust)
    sse = 0.0 if exact else sse
    sigma = float(np.sqrt(sse / df)) if df >= 1e-6 else np.nan
    explained = _explained(solved, constant) + (float(solution.sse[0]) - solved.sse)
    varies = left.low < left.high or bool(problem.recipe.offsets) or (constant is None and left.magnitude > 0)
    return Estimate(
        method,
        solved._replace(coefficients=coefficients),
        sse,
        sigma,
        Covariance(solution.inverse_root * (np.nan if exact else sigma), df),
        r_squared=explained / (explained + sse) if varies and explained + sse else np.nan,
        r_squared_kind="uncentred" if constant is None else "centred",
        exact=exact,
        constant=constant,
        correction=correction,
        explained=explained,
    )


def constant_of(problem: Problem, solved: Solved, ones_length: float) -> Floats | None:
    """The kept columns' combination that is 1. Unless the coding shows one, the last response solved is all ones."""
    solution, known = solved.solution, problem.recipe.shifts.constant
    if known is not None:
        return known[solution.kept] + solution.repeats @ known[solved.dropped]
    return solution.coefficients[:, -1] if np.sqrt(solution.sse[-1]) <= 1e-9 * ones_length else None


def _explained(solved: Solved, constant: Floats | None) -> float:
    """The fitted values' sum of squares about their mean, found without a subtraction of sums."""
    projection = solved.solution.projections[:, 0]
    if constant is not None:
        if len(constant) == 1:
            return 0.0
        level = solved.solution.root @ constant
        projection = projection - level * (level @ projection) / (level @ level)
    return float(projection @ projection)


def _kept_columns(
    problem: Problem,
    solved: Solved,
    job: Callable[[tuple[Floats, Floats, Floats | None]], Summary],
    merge: Callable[[Summary, Summary], Summary],
) -> Summary:
    kept = solved.solution.kept
    return problem.fold(lambda design: job((design.x[:, kept], design.target, design.weights)), merge)


def start_for(problem: Problem) -> Estimate:
    """The least-squares fit that an iterative estimator starts from."""
    start = reweighted(problem, Method())
    if start.exact and problem.spec.estimator:
        message = f"the fit is exact, so `{problem.spec.estimator.function}` has no residuals to work from"
        raise ResidqlError(message, "fit it without `using`", problem.spec.estimator.span)
    return start


def weighted_residual(design: Design, coefficients: Floats) -> Floats:
    return scaled_rows(design.y - design.linear(coefficients), design.root_weights)


def share_explained(problem: Problem, start: Estimate, coefficients: Floats) -> float:
    """R squared for any coefficients, under the weights that the user gave. `start` is the least-squares fit."""

    def squares(design: Design) -> float:
        residual = weighted_residual(design, coefficients)
        return float(residual @ residual)

    return 1 - problem.fold(squares, add) / (start.sse + (start.explained or 0.0))


def not_converged(problem: Problem, why: str, hint: str) -> ResidqlError:
    call = problem.spec.estimator
    assert call is not None
    return ResidqlError(f"`{call.function}` did not converge: {why}", hint, call.span)
