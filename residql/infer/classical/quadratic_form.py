"""The exact distribution of a weighted sum of chi-squared variables."""

import numpy as np

from residql.engine.arrays import Floats

_STEP = 0.02


def chance_negative(weights: Floats) -> float:
    """P(sum of weights * z^2 < 0), for independent standard normal z.

    The moment generating function is inverted along a line through its saddle point, which keeps the
    relative accuracy of far tails.
    """
    if weights.sum() < 0:
        return 1 - chance_negative(-weights)
    if weights.min() >= 0:
        return 0.0
    line = np.linspace(0, 1, 1001)[1:-1] / (2 * weights.min())
    shift = line[np.argmin(-np.log1p(-2 * np.outer(line, weights)).sum(axis=1) / 2 - np.log(-line))]
    width = 1 / np.sqrt(2 * np.sum((weights / (1 - 2 * shift * weights)) ** 2) + shift**-2)
    steps = np.arange(_STEP / 2, 50, _STEP)
    points = shift + 1j * width * np.sinh(steps)
    heights = np.exp(-np.log(1 - 2 * np.outer(points, weights)).sum(axis=1) / 2) / -points
    return float(np.clip(heights.real @ np.cosh(steps) * width * _STEP / np.pi, 0, 1))
