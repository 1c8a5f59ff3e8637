"""The distribution of a response about its mean, and the link from that mean to the linear predictor."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.distributions import t_multiplier
from residql.formula.transforms import LOG, Chain


@dataclass(frozen=True)
class Family:
    """Normal errors about the linear predictor itself. The variance is `sigma^2 * variance(mean) / weight`."""

    name: ClassVar[str] = "normal"
    link: ClassVar[Chain] = Chain()
    support: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    discrete: ClassVar[bool] = False

    @property
    def is_normal(self) -> bool:
        return self.name == "normal"

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def root_weights(self, linear: Floats) -> Floats | None:
        """One over the SD of the working residual, up to sigma; None where that is 1."""
        return None

    def working_residual(self, y: Floats, linear: Floats) -> Floats:
        """The residual on the linear predictor's scale."""
        return y - linear

    def deviance(self, y: Floats, linear: Floats) -> Floats:
        """Of each row, at weight 1."""
        return (y - linear) ** 2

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
    support = (0.0, math.inf)
    power: ClassVar[int]

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    def root_weights(self, linear: Floats) -> Floats | None:
        return np.exp(linear * (1 - self.power / 2))

    def working_residual(self, y: Floats, linear: Floats) -> Floats:
        return y * np.exp(-linear) - 1

    def new_value_limits(
        self, linear: Floats, error: Floats, spread: Floats, level: float, df: float
    ) -> tuple[Floats, Floats]:
        """Of the gamma distribution with the new value's mean and variance, that of the estimate included."""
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

    def deviance(self, y: Floats, linear: Floats) -> Floats:
        ratio = y * np.exp(-linear)
        return 2 * (ratio - 1 - np.log(ratio))


@dataclass(frozen=True)
class Poisson(LogLinear):
    name = "poisson"
    power = 1
    discrete = True

    def deviance(self, y: Floats, linear: Floats) -> Floats:
        mean = np.exp(linear)
        return 2 * (special.xlogy(y, y / mean) - (y - mean))
