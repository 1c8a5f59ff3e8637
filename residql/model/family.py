"""The distribution of a response about its mean, and the link from that mean to the linear predictor."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Mask
from residql.engine.distributions import count_cumulative, count_limits, t_multiplier
from residql.formula.transforms import LOG, Chain

_LEAST_LOG = -300.0


def floored(linear: Floats) -> Floats:
    """A log mean, raised to where its exponential does not underflow. A remote row of 0 may lie far below that."""
    return np.maximum(linear, _LEAST_LOG)


@dataclass(frozen=True)
class Family:
    """Normal errors about the linear predictor itself. The variance is `sigma^2 * variance(mean) / weight`."""

    name: ClassVar[str] = "normal"
    link: ClassVar[Chain] = Chain()
    discrete: ClassVar[bool] = False
    canonical: ClassVar[bool] = True  # whether reweighting is Newton's method, which doubles its digits at each step
    fixed_dispersion: ClassVar[bool] = False  # whether sigma is 1, and not estimated

    @property
    def support(self) -> tuple[float, float]:
        return -math.inf, math.inf

    @property
    def is_normal(self) -> bool:
        return self.name == "normal"

    def has_density(self, y: Floats) -> Mask:
        """Where the likelihood is a density, which a transform rescales, and not a chance."""
        return np.ones(len(y), bool)

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def root_weights(self, linear: Floats) -> Floats | None:
        """One over the SD of the working residual, up to sigma; None where that is 1."""
        return None

    def working_residual(self, y: Floats, linear: Floats) -> Floats:
        """The residual on the linear predictor's scale."""
        return y - linear

    def deviance(self, y: Floats, linear: Floats) -> Floats:
        """Each row's deviance, at weight 1."""
        return (y - linear) ** 2

    def saturated(self, y: Floats, spread: Floats) -> Floats:
        """Each row's log density where the mean is the row's own value. `spread` is `sigma / sqrt(weight)`."""
        return -np.log(math.sqrt(2 * math.pi) * spread)

    def cumulative(self, y: Floats, linear: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The chances of a value below y, and of one at most y."""
        share = special.ndtr((y - linear) / spread)
        return share, share

    def new_value_limits(
        self, linear: Floats, error: Floats, spread: Floats, level: float, df: float
    ) -> tuple[Floats, Floats]:
        """Limits on the linear predictor's scale, given its standard error and `sigma / sqrt(weight)`."""
        reach = t_multiplier(level, df) * np.sqrt(error**2 + spread**2)
        return linear - reach, linear + reach


@dataclass(frozen=True)
class LogLinear(Family):
    """A log link, with a variance that is a power of the mean."""

    link = Chain((LOG,))
    power: ClassVar[int]

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    def root_weights(self, linear: Floats) -> Floats | None:
        return np.exp(floored(linear) * (1 - self.power / 2))

    def working_residual(self, y: Floats, linear: Floats) -> Floats:
        return y * np.exp(-floored(linear)) - 1

    def new_value_limits(
        self, linear: Floats, error: Floats, spread: Floats, level: float, df: float
    ) -> tuple[Floats, Floats]:
        """Quantiles of the gamma with the new value's mean and variance, that of the estimate included."""
        relative = spread**2 * np.exp(linear * (self.power - 2))
        shape = 1 / (relative + error**2 * (1 + relative))
        tail = special.ndtr(-t_multiplier(level, df))
        low, high = (linear + np.log(special.gammaincinv(shape, share) / shape) for share in (tail, 1 - tail))
        # Small counts are often exactly 0, which a gamma distribution never is.
        return np.where(self.discrete & (np.exp(-1 / relative) > tail), -np.inf, low), high


@dataclass(frozen=True)
class Gamma(LogLinear):
    name = "gamma"
    power = 2
    canonical = False

    def deviance(self, y: Floats, linear: Floats) -> Floats:
        ratio = y * np.exp(-linear)
        return 2 * (ratio - 1 - np.log(ratio))

    def saturated(self, y: Floats, spread: Floats) -> Floats:
        shape = spread**-2.0
        return shape * (np.log(shape) - 1) - np.log(y) - special.gammaln(shape)

    def cumulative(self, y: Floats, linear: Floats, spread: Floats) -> tuple[Floats, Floats]:
        share = special.gammainc(spread**-2.0, y * np.exp(-linear) / spread**2)
        return share, share


@dataclass(frozen=True)
class Poisson(LogLinear):
    """Only the mean and variance are assumed. Where a distribution is needed, it is one that has those."""

    name = "poisson"
    power = 1
    discrete = True

    whole: bool = False  # whether the response times its weight is a count, and not an amount
    dispersion: float = 1.0

    def deviance(self, y: Floats, linear: Floats) -> Floats:
        mean = np.exp(raised := floored(linear))
        return 2 * (special.xlogy(y, y / mean) + y * (raised - linear) - (y - mean))

    def saturated(self, y: Floats, spread: Floats) -> Floats:
        return np.full(len(y), np.nan)

    def cumulative(self, y: Floats, linear: Floats, spread: Floats) -> tuple[Floats, Floats]:
        if not self.whole:  # in units of the dispersion, an amount is spread as a Poisson count is
            count, mean = y / spread**2, np.exp(floored(linear)) / spread**2
            share = special.gammaincc(np.where(y > 0, count + 0.5, 1), mean)
            return share * (y > 0), share
        exposure = self.dispersion / spread**2
        count, mean = np.rint(y * exposure), np.exp(floored(linear)) * exposure
        below, most = (count_cumulative(own, mean, self.dispersion * mean) for own in (count - 1, count))
        return below, most

    def new_value_limits(
        self, linear: Floats, error: Floats, spread: Floats, level: float, df: float
    ) -> tuple[Floats, Floats]:
        if not self.whole:
            return super().new_value_limits(linear, error, spread, level, df)
        exposure = self.dispersion / spread**2
        mean = np.exp(floored(linear)) * exposure
        low, high = count_limits(mean, self.dispersion * mean + (mean * error) ** 2, t_multiplier(level, df))
        return np.log(low / exposure), np.log(high / exposure)
