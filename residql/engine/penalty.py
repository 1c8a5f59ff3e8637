"""Penalised least squares from the data's triangle alone, with smoothness chosen by REML."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.least_squares import Solution, solve, solve_independent, triangle

_STEPS = 300
_RANGE = 1e9


class PenalisedSolution(NamedTuple):
    solution: Solution  # of the data with the penalty's rows below it
    freedom: Floats  # each kept column's effective degrees of freedom
    rows: Floats  # each sqrt(lambda) D, on the kept columns
    log_penalty: float  # the log determinant of the penalty, less a constant


def solve_penalised(
    factor: Floats, width: int, roots: Sequence[Floats], n: int, noise: Floats, dispersion: float | None = None
) -> PenalisedSolution:
    """Minimises `|y - Xb|^2 + sum(lambda_j |D_j b|^2)`. The D's are `roots`, which share no column.

    The lambdas follow the Fellner-Schall update (Wood and Fasiolo 2017).
    """
    rows = [np.pad(root, ((0, 0), (0, len(factor) - width))) for root in roots]
    ranks = np.array([len(root) for root in roots])
    sizes = [np.sum(factor[:, :width][:, root.any(axis=0)] ** 2) / np.sum(root**2) for root in roots]
    typical = np.where(np.array(sizes) > 0, sizes, 1.0)
    strengths = typical.copy()
    judged = solve(_stacked(factor, rows, strengths), width, noise)
    kept = judged.kept
    used = np.concatenate([kept, np.arange(width, len(factor))])
    wanted = strengths
    for _ in range(_STEPS):
        checkpoint()
        strengths = wanted
        solution = solve_independent(triangle(_stacked(factor, rows, strengths)[:, used]), len(kept))
        b = solution.coefficients[:, 0]
        roughness = np.array([np.sum((root[:, kept] @ b) ** 2) for root in roots])
        shrinkage = strengths * [np.sum((root[:, kept] @ solution.inverse_root) ** 2) for root in roots]
        variance = dispersion or solution.sse[0] / max(n - len(kept) + ranks.sum(), 1)
        wanted = variance * np.maximum(ranks - shrinkage, 0) / np.maximum(roughness, 1e-300)
        # A curve that is all but a line and still straightening goes to the limit, or rounding would stop it.
        straight = ranks - shrinkage < np.where(wanted > strengths, 1e-3, 1e-7)
        wanted = np.clip(np.where(straight, np.inf, wanted), typical / _RANGE, typical * _RANGE)
        # Measured in degrees of freedom, so that a smooth that is already a line counts as settled.
        if np.max(np.abs(np.log(wanted / strengths)) * np.minimum(shrinkage, ranks - shrinkage)) < 1e-7:
            break
    data = factor[:width, kept] @ solution.inverse_root
    freedom = np.einsum("ij,ji->i", solution.inverse_root @ data.T, factor[:width, kept])
    scaled = np.concatenate(
        [np.sqrt(strength) * root[:, kept] for strength, root in zip(strengths, roots, strict=True)]
    )
    found = solution._replace(kept=kept, repeats=judged.repeats)
    return PenalisedSolution(found, freedom, scaled, float(ranks @ np.log(strengths)))


def _stacked(factor: Floats, rows: Sequence[Floats], strengths: Floats) -> Floats:
    return triangle(np.concatenate([factor, *(np.sqrt(s) * row for s, row in zip(strengths, rows, strict=True))]))
