"""`using mm`: Yohai's (1987) MM-estimate, as `robustbase::lmrob` fits it. Up to half the rows may be bad."""

from functools import partial

import numpy as np

from residql.engine.arrays import Floats, inner_products
from residql.engine.covariance import Covariance, sandwich_root
from residql.engine.fold import add
from residql.engine.indicated import scaled_rows
from residql.engine.least_squares import inverse_triangle, regress
from residql.engine.robust import MM_TUNING, S_TUNING, bisquare_loss, bisquare_slope, bisquare_weight, mm_fit
from residql.engine.seeds import uniform_by_number
from residql.model.equation import Design
from residql.model.estimators.ordinary import not_converged, reweighted, share_explained, start_for, weighted_residual
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.words import counted

_STARTING_ROWS = 50_000
_STEPS = 500


class Bisquare(Method):
    label = "MM robust regression"
    centre = "robust"
    ordinary = False
    answers = dict.fromkeys(("outliers", "influence", "normality"), "`mm` gives no weight to rows far from the rest")

    def __init__(self, scale: float) -> None:
        self.scale = scale

    def score(self, whitened: Floats) -> Floats:
        return whitened * bisquare_weight(whitened / self.scale)


def estimate(problem: Problem) -> Estimate:
    start = start_for(problem)
    coefficients, initial, scale = _high_breakdown(problem, start)
    if not scale:
        why = "half the rows lie exactly on one fit, so the robust scale is zero"
        raise not_converged(problem, why, "fit by least squares; `check outliers` names the other rows")
    method = Bisquare(scale)
    for _ in range(_STEPS):
        solved = reweighted(problem, method, partial(_root_weights, coefficients, scale)).solved
        step = solved.solution.root @ (solved.coefficients - coefficients)[solved.solution.kept]
        coefficients = solved.coefficients
        if np.linalg.norm(step) <= 1e-7 * scale * np.sqrt(problem.n):
            return _with_errors(problem, start, method, coefficients, initial)
    raise not_converged(problem, f"the estimates still moved after {_STEPS} steps", "try a model with fewer terms")


def _high_breakdown(problem: Problem, start: Estimate) -> tuple[Floats, Floats, float]:
    """The MM- and S-estimates and their scale, as corrections to least squares, on every row or else a sample."""
    kept, plain = start.solved.solution.kept, start.solved.coefficients

    def sampled(design: Design) -> list[Floats]:
        some = problem.design(design.block.where(uniform_by_number(design.block.rows) < _STARTING_ROWS / problem.n))
        return [np.column_stack([scaled_rows(some.x[:, kept], some.root_weights), weighted_residual(some, plain)])]

    rows = np.concatenate(problem.fold(sampled, add))
    own = regress(rows[:, :-1], rows[:, -1]).kept
    if len(rows) <= 2 * len(own):
        raise not_converged(problem, "it needs over twice as many rows as coefficients", "use fewer terms, or `huber`")
    found = mm_fit(rows[:, own], rows[:, -1])
    final, initial = plain.copy(), plain.copy()
    final[kept[own]] += found.coefficients
    initial[kept[own]] += regress(rows[:, own], rows[:, -1] - found.s_residual).coefficients[:, 0]
    return final, initial, found.scale


def _root_weights(coefficients: Floats, scale: float, design: Design) -> Floats:
    """A trace of weight stays with every row, so that a level whose rows are all far out is still fitted."""
    scaled = weighted_residual(design, coefficients) / scale
    robust = np.maximum(np.sqrt(bisquare_weight(scaled)), 1e-6 / np.maximum(np.abs(scaled), 1))
    return scaled_rows(robust, design.root_weights)


def _with_errors(
    problem: Problem, start: Estimate, method: Bisquare, coefficients: Floats, initial: Floats
) -> Estimate:
    """Croux, Dhaene and Hoorelbeke's (2003) sandwich, which allows for the estimated scale and for unequal spread."""
    solution, scale, n = start.solved.solution, method.scale, problem.n

    def sums(design: Design) -> tuple[Floats, Floats, Floats, Floats]:
        basis = scaled_rows(design.x[:, solution.kept], design.root_weights) @ solution.inverse_root
        final, first = (weighted_residual(design, own) / scale for own in (coefficients, initial))
        slope, psi, loss = bisquare_slope(final), final * bisquare_weight(final), bisquare_loss(first)
        loss_slope = 6 * (first / S_TUNING) ** 2 * bisquare_weight(first, S_TUNING)
        totals = np.sum([loss_slope, loss**2 - 0.25, final**2, np.abs(final) >= MM_TUNING], axis=1)
        along = np.array([slope * final, psi * loss]) @ basis
        return inner_products(basis * slope[:, None], basis), inner_products(basis * psi[:, None]), along, totals

    curvature, meat, (on_scale, with_loss), (loss_slope, loss_variance, squares, rejected) = problem.fold(sums, add)
    penalty = inner_products(start.solved.penalty_rows @ solution.inverse_root)
    through_scale = on_scale / loss_slope
    shared = np.outer(through_scale, with_loss)
    meat = meat + penalty + loss_variance * np.outer(through_scale, through_scale) - shared - shared.T
    try:
        bread = solution.inverse_root @ inverse_triangle(np.linalg.cholesky(curvature + penalty).T)
    except np.linalg.LinAlgError:
        raise not_converged(problem, "some term rests only on rows that it sets aside", "use fewer terms") from None
    notes = [f"sigma is a robust scale, and {counted(int(rejected), 'row')} got no weight."]
    if n > _STARTING_ROWS:
        notes.append(f"The scale and the starting fit come from a sample of about {_STARTING_ROWS:,} rows.")
    return start._replace(
        method=method,
        solved=start.solved._replace(coefficients=coefficients),
        sse=float(squares * scale**2),
        sigma=scale,
        covariance=Covariance(sandwich_root(scale * bread @ bread.T @ solution.root.T, meat), n - start.solved.df),
        r_squared=share_explained(problem, start, coefficients),
        explained=None,
        correction=None,
        log_likelihood=np.nan,
        bread=bread,
        notes=tuple(notes),
    )
