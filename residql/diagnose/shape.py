"""The shape of a set of residuals."""

from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats

_SHIFTS = np.array([0.08, 0.25, 0.7, 2.0, 6.0, 25.0])[:, None]


class Shape(NamedTuple):
    skewness: float
    kurtosis: float  # in excess of a normal distribution's


def shape_of(values: Floats) -> Shape:
    centred = values - values.sum() / len(values)
    squares = centred * centred
    variance = squares.sum() / len(values) + 1e-150
    third, fourth = squares @ centred / len(values), squares @ squares / len(values)
    return Shape(float(third / variance**1.5), float(fourth / variance**2 - 3))


def skew_statistic(values: Floats, side: float) -> float:
    """Twice the log likelihood ratio of a shifted lognormal, with its long tail on this side, to a normal.

    It reads the short tail as well as the long one, and so sees more in a few rows than the third moment does.
    """
    size = len(values)
    if size > 1000:  # here the third moment is enough, and a short tail's last row should not decide
        return max(side * shape_of(values).skewness, 0.0) ** 2 * size / 6
    lifted = side * values / (values.std() + 1e-150)
    logs = np.log(lifted - lifted.min() + _SHIFTS)
    ratio = -size * np.log(logs.var(axis=1) + 1e-300) - 2 * logs.sum(axis=1)
    return max(float(ratio.max()), 0.0)


def heavy_tails_p_value(kurtosis: float, size: int) -> float:
    """One-sided, by Anscombe and Glynn's (1983) approximation."""
    n = float(size)
    if n < 8:
        return 1.0
    spread = np.sqrt(24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5)))
    excess = max((kurtosis + 6 / (n + 1)) / spread, 0.0)
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9)) * np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    normal = (1 - 2 / (9 * a) - np.cbrt((1 - 2 / a) / (1 + excess * np.sqrt(2 / (a - 4))))) / np.sqrt(2 / (9 * a))
    return float(special.ndtr(-normal))
