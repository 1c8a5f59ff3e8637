"""A costly function of two numbers at many points, from its values at a few (Chebyshev interpolation)."""

from collections.abc import Callable
from functools import cache

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint

_POINTS = 16
_TOLERANCE = 2e-8
# Clipping at a root's zero leaves a kink at every residual. Among many points, chasing those costs more than it gains.
_MANY, _TOLERANCE_FOR_MANY = 2_000, 1e-5


def interpolated(compute: Callable[[Floats, Floats], Floats], a: Floats, b: Floats) -> Floats:
    """`compute` gives several rows of output, a column for each point. The error of the first row is controlled."""
    return _within(_TOLERANCE_FOR_MANY if len(a) > _MANY else _TOLERANCE, compute, a, b)


def _within(tolerance: float, compute: Callable[[Floats, Floats], Floats], a: Floats, b: Floats) -> Floats:
    """Wherever the series has not converged, the points are halved and each half is tried alone."""
    if len(a) < 2:
        return compute(a, b)
    (grid_a, unit_a), (grid_b, unit_b) = _axis(a), _axis(b)
    size = len(grid_a) * len(grid_b)
    if size == 1:
        value = compute(grid_a, grid_b)
        return np.broadcast_to(value, (len(value), len(a)))
    if len(a) <= 2 * size:
        return compute(a, b)
    checkpoint()
    values = compute(grid_a.repeat(len(grid_b)), np.tile(grid_b, len(grid_a))).reshape(-1, len(grid_a), len(grid_b))
    series = _to_series(len(grid_a)) @ values @ _to_series(len(grid_b)).T
    tail_a, tail_b = np.abs(series[0, _POINTS - 2 :]).sum(), np.abs(series[0, :, _POINTS - 2 :]).sum()
    sizes = np.abs(values[0])
    crosses_zero = values[0].min() < 0 < values[0].max()
    if np.isfinite(series).all() and tail_a + tail_b <= tolerance * (sizes.mean() if crosses_zero else sizes.min()):
        along_a, along_b = _polynomials(unit_a, len(grid_a)), _polynomials(unit_b, len(grid_b))
        if len(grid_a) == 1:
            return series[:, 0] @ along_b
        return np.array([np.einsum("bn,bn->n", output.T @ along_a, along_b) for output in series])
    order = np.argpartition(b if len(grid_a) == 1 or tail_b > tail_a else a, len(a) // 2)
    found = np.empty((len(values), len(a)))
    for half in np.array_split(order, 2):
        found[:, half] = _within(tolerance, compute, a[half], b[half])
    return found


def _axis(values: Floats) -> tuple[Floats, Floats]:
    """The grid over these values, and the values on a scale from -1 to 1."""
    low, high = values.min(), values.max()
    if low == high:
        return values[:1], values
    middle, half = (low + high) / 2, (high - low) / 2
    return middle + half * _nodes(_POINTS), (values - middle) / half


def _nodes(count: int) -> Floats:
    return np.cos(np.pi * (np.arange(count) + 0.5) / count, dtype=np.float64)


def _polynomials(unit: Floats, count: int) -> Floats:
    return np.asarray(np.polynomial.chebyshev.chebvander(unit, count - 1).T, np.float64)


@cache
def _to_series(count: int) -> Floats:
    return np.asarray(np.linalg.inv(_polynomials(_nodes(count), count).T), np.float64)
