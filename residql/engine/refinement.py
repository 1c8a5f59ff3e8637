"""Iterative refinement with compensated sums, which are portable where `longdouble` is not."""

import math

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.fold import Fold, add

WeightedArrays = tuple[Floats, Floats, Floats | None]  # x, y, weights


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """Veltkamp's split into two parts of 26 bits, whose products are exact."""
    spread = values * 134217729.0
    high = spread - (spread - values)
    return high, values - high


def precise_product(matrix: Floats, vector: Floats) -> tuple[Floats, Floats]:
    """`matrix @ vector` as high + low, good to about 28 digits (Dekker 1971; Rump, Ogita and Oishi 2008)."""
    products = matrix * vector
    (a_high, a_low), (b_high, b_low) = _halves(matrix), _halves(vector)
    errors = ((a_high * b_high - products) + a_high * b_low + a_low * b_high) + a_low * b_low
    # Rounded to one shared grid, the products add up without error.
    grid = np.ldexp(2.0, np.frexp(np.abs(products).sum(axis=1))[1])[:, None]
    coarse = (products + grid) - grid
    return coarse.sum(axis=1), ((products - coarse) + errors).sum(axis=1)


def _two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def refine(
    problem: Fold[WeightedArrays], coefficients: Floats, inverse_root: Floats, steps: int
) -> tuple[Floats, float]:
    """What to add to `coefficients`, kept apart so that no digit is lost, and the residual sum of squares.

    This is Björck's corrected seminormal equations, with residuals and their products in twice the precision.
    """
    correction, sse = np.zeros_like(coefficients), 0.0

    def gradient(block: WeightedArrays) -> tuple[list[Floats], float]:
        x, y, weights = block
        fitted, fitted_low = precise_product(x, coefficients)
        rough, lost = _two_sum(y, -fitted)
        residual, residual_low = _two_sum(rough, lost - fitted_low - x @ correction)
        weighted, weighted_low = (residual, residual_low) if weights is None else weights * [residual, residual_low]
        high, low = precise_product(x.T, weighted)
        return [high, low + x.T @ weighted_low], float(weighted @ residual)

    for _ in range(steps):
        parts, squares = problem(gradient, add)
        step = np.array([math.fsum(column) for column in np.array(parts).T.tolist()]) @ inverse_root
        correction = correction + inverse_root @ step
        sse = max(squares - float(step @ step), 0.0)
    return correction, sse
