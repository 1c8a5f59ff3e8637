"""The one variance model: `log variance = v'gamma`, fitted by gamma regression of squared residuals (Harvey 1976)."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, inner_products
from residql.engine.fold import Fold, add
from residql.engine.least_squares import regress

_STEPS = 100


class LogVariance(NamedTuple):
    coefficients: Floats  # zero for a column that repeats earlier ones
    objective: float  # sum(log variance + squares / variance): minus twice the normal log likelihood, less a constant
    rank: int
    converged: bool


def fit_log_variance(
    blocks: Fold[tuple[Floats, Floats]], start: Floats | None = None, tolerance: float = 1e-8
) -> LogVariance:
    """Each block is (v, squared residuals). The first column of v is constant, and the others are of about unit size.

    The objective is convex, so Newton's method with halving finds its minimum, unless some rows that v can single out
    have residuals of exactly zero.
    """

    def totals(block: tuple[Floats, Floats]) -> tuple[Floats, float, int]:
        v, squares = block
        return inner_products(v), float(squares.sum()), len(squares)

    def derivatives(gamma: Floats) -> tuple[float, Floats, Floats]:
        def job(block: tuple[Floats, Floats]) -> tuple[float, Floats, Floats]:
            v, squares = block
            log_variance = v @ gamma
            ratio = squares * np.exp(-log_variance)
            curvature = inner_products(v * ratio[:, None], v)
            return float(log_variance.sum() + ratio.sum()), inner_products(ratio - 1, v), curvature

        return blocks(job, add)

    gram, total, size = blocks(totals, add)
    kept = regress(gram, np.zeros(len(gram))).kept
    free = np.ix_(kept, kept)
    gamma = np.zeros(len(gram))
    if not total > 0:
        return LogVariance(gamma, -np.inf, len(kept), converged=False)
    if start is None:
        gamma[0] = np.log(total / size)
    else:
        gamma[kept] = start[kept]
    objective, score, curvature = derivatives(gamma)
    for _ in range(_STEPS):
        step = np.zeros_like(gamma)
        step[kept] = np.linalg.solve(curvature[free] + 1e-6 * gram[free], score[kept])
        if score @ step < tolerance:
            return LogVariance(gamma + step, objective, len(kept), converged=True)
        step /= max(1.0, float(np.sqrt(step @ gram @ step / size)))
        for _ in range(30):
            trial = derivatives(gamma + step)
            if trial[0] <= objective + 1e-13 * (abs(objective) + size):
                break
            step /= 2
        else:
            break
        gamma, (objective, score, curvature) = gamma + step, trial
    return LogVariance(gamma, objective, len(kept), converged=False)
