"""The distribution of standardised residuals, in a size that does not grow with the rows."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.model.fitted import Fitted

EXACT_UP_TO = 1_000
# Bins are even in asinh(z): a 64th of an SD wide in the middle, and wider in the tails, where few residuals share one.
_PER_UNIT, _REACH = 64, 768
_CENTRES = np.sinh(np.arange(-_REACH, _REACH + 1) / _PER_UNIT)


class Residuals(NamedTuple):
    points: Floats  # in rising order
    shares: Floats

    @classmethod
    def of(cls, z: Floats, counts: Floats | None = None) -> "Residuals":
        if len(z) > EXACT_UP_TO:
            return cls.from_bins(binned(z, counts))
        order, counts = np.argsort(z), np.ones(len(z)) if counts is None else counts
        return cls(z[order], counts[order] / counts.sum())

    @classmethod
    def from_bins(cls, sums: Floats) -> "Residuals":
        """Two points for each bin, with its first three moments: Gauss's rule, whose error is of fourth order."""
        used = sums[0] > 0
        count = sums[0, used]
        mean, second, third = sums[1:, used] / count
        variance = second - mean**2
        varies = variance > 1e-9 * second
        sd = np.sqrt(np.where(varies, variance, 0))
        half_skew = np.where(varies, third - 3 * mean * second + 2 * mean**3, 0) / np.where(varies, 2 * sd**3, 1)
        reach = np.hypot(1, half_skew)
        points = _CENTRES[used] + mean + sd * np.array([half_skew - reach, half_skew + reach])
        shares = count / count.sum() * np.array([reach + half_skew, reach - half_skew]) / (2 * reach)
        return cls(points.T.ravel(), shares.T.ravel())

    def share_below(self, limits: Floats) -> Floats:
        return np.append(0, self.shares.cumsum())[np.searchsorted(self.points, limits)]


def counts_of(fitted: Fitted) -> Floats:
    """How many rows each stands for."""
    return np.ones(len(fitted)) if fitted.design.case_weights is None else fitted.design.case_weights


def binned(z: Floats, counts: Floats | None = None) -> Floats:
    """Each bin's count and sums of three powers. Those of different blocks add."""
    bins = np.clip(np.rint(np.arcsinh(z) * _PER_UNIT), -_REACH, _REACH).astype(np.intp) + _REACH
    offsets = z - _CENTRES[bins]
    first = offsets if counts is None else offsets * counts
    second = first * offsets
    return np.array([np.bincount(bins, power, len(_CENTRES)) for power in (counts, first, second, second * offsets)])
