"""`using huber`: Huber's (1981) M-estimate with the scale re-estimated by the MAD, as `MASS::rlm` fits it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance
from residql.engine.fold import Summary, add
from residql.engine.least_squares import inverse_triangle, triangle
from residql.engine.quantiles import quantiles
from residql.model.equation import Design
from residql.model.estimators.ordinary import not_converged, reweighted, share_explained, start_for, weighted_residual
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.model.solving import factor_of
from residql.words import counted

_BEND = 1.345
_MAD_OF_NORMAL = 0.6745
_STEPS = 500


class Huber(Method):
    label = "Huber's robust regression"
    centre = "robust"
    ordinary = False
    answers = dict.fromkeys(("outliers", "normality"), "`huber` limits how hard any one residual pulls on the fit")

    def __init__(self, scale: float) -> None:
        self.limit = _BEND * scale

    def score(self, whitened: Floats) -> Floats:
        return np.clip(whitened, -self.limit, self.limit)


def estimate(problem: Problem) -> Estimate:
    start = found = start_for(problem)
    for _ in range(_STEPS):
        before = found.solved.coefficients
        scale = float(quantiles(partial(_sizes, problem, before), problem.n, [0.5])[0]) / _MAD_OF_NORMAL
        if scale <= 1e-10 * start.sigma:
            why = "half the rows lie exactly on one fit, so the robust scale is zero"
            raise not_converged(problem, why, "fit by least squares; `check outliers` names the other rows")
        method = Huber(scale)
        found = reweighted(problem, method, partial(_root_weights, before, method.limit))
        solution = found.solved.solution
        step = solution.root @ (found.solved.coefficients - before)[solution.kept]
        if np.linalg.norm(step) <= 1e-8 * scale * np.sqrt(problem.n):
            return _with_errors(problem, start, found, method, scale)
    raise not_converged(problem, f"the estimates still moved after {_STEPS} steps", "try a model with fewer terms")


def _sizes(
    problem: Problem,
    coefficients: Floats,
    job: Callable[[Floats], Summary],
    merge: Callable[[Summary, Summary], Summary],
) -> Summary:
    return problem.fold(lambda design: job(np.abs(weighted_residual(design, coefficients))), merge)


def _root_weights(coefficients: Floats, limit: float, design: Design) -> Floats:
    robust = np.sqrt(limit / np.maximum(np.abs(weighted_residual(design, coefficients)), limit))
    return robust if design.root_weights is None else robust * design.root_weights


def _with_errors(problem: Problem, start: Estimate, found: Estimate, method: Huber, scale: float) -> Estimate:
    """Huber's corrected covariance. Leverage stays that of least squares: robust weights are not variances."""
    coefficients, n, df = found.solved.coefficients, problem.n, problem.n - start.solved.df
    solution = start.solved.solution

    def sums(design: Design) -> tuple[float, float, int]:
        residual = weighted_residual(design, coefficients)
        score = method.score(residual)
        return float(residual @ residual), float(score @ score), int((np.abs(residual) <= method.limit).sum())

    def curvature(design: Design) -> Floats:
        inside = np.abs(weighted_residual(design, coefficients)) <= method.limit
        return triangle(method.whiten(design, design.x[:, solution.kept], design.root_weights)[inside])

    sse, score_squares, inside = problem.fold(sums, add)
    share = inside / n
    kappa = 1 + start.solved.df * (1 - share) / ((n - 1) * share)
    error_scale = np.sqrt(score_squares / df) * kappa / share
    bread = inverse_triangle(factor_of(problem, curvature)) if problem.spec.errors else None
    return start._replace(
        method=method,
        solved=start.solved._replace(coefficients=coefficients),
        sse=sse,
        sigma=scale,
        covariance=Covariance(solution.inverse_root * error_scale, df),
        r_squared=share_explained(problem, start, coefficients),
        explained=None,
        log_likelihood=np.nan,
        bread=bread,
        notes=(f"sigma is a robust scale, and {counted(n - inside, 'row')} counted for less than full weight.",),
    )
