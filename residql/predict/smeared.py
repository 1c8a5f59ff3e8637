"""The mean of `inverse(linear + spread * z)` over a distribution of z, and what moves it."""

import math
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.engine.lazy import cached
from residql.formula.transforms import Chain
from residql.predict.interpolation import interpolated
from residql.predict.residuals import Residuals

MOMENTS = 3
_NUDGE = 0.01
# A residual that falls just short of a pole would swamp all the others, so the pole must lie this much further out.
_POLE_MARGIN = 1.1


class Logged(NamedTuple):
    """A response that is logged, so that it is `floor` plus a multiple of `exp(growth * linear)`."""

    growth: float
    floor: float


def logged(scale: Chain) -> Logged | None:
    kinds = [step.kind for step in scale.steps]
    if [step.kind for step in scale.bends] != ["log"]:
        return None
    before, after = Chain(scale.steps[: kinds.index("log")]), scale.steps[kinds.index("log") + 1 :]
    return Logged(1 / math.prod(step.parameters[0] for step in after), float(before.inverse(np.zeros(1))[0]))


def reach_of(scale: Chain) -> tuple[float, float]:
    """The values of the linear predictor that a response can give. Past them the inverse stays at its limit."""
    everything = ends = np.array([-np.inf, np.inf])
    for step in scale.steps:
        if np.isfinite(ends).any():
            ends = everything if step.kind == "host" else np.sort(step.forward(ends))
        # A bound outside a step's domain is no bound at all.
        ends = np.clip(everything if np.isnan(ends).any() else ends, step.low, step.high)
    return float(ends[0]), float(ends[1])


def powers(z: Floats) -> Floats:
    squares = z * z
    return np.array([z, squares, squares * z])


class Smeared:
    """Duan's (1983) estimator, for any spread.

    Its rows of output are the mean, then the mean's slopes on the linear predictor, on the log of the spread and on
    each of the first `MOMENTS` moments of z, then the SD of what those moments leave unexplained.
    """

    def __init__(self, scale: Chain, residuals: Residuals) -> None:
        self.scale = scale
        self.residuals = residuals
        self.log = logged(scale)
        self._reach = reach_of(scale)

    def __call__(self, linear: Floats, spread: Floats, median: Floats, slopes: bool = True) -> Floats:
        """NaN where there is no mean. Without `slopes`, only the first row."""
        known = np.isfinite(linear + spread) & ~self.at_pole(linear, spread)
        if not known.all():
            found = np.full((MOMENTS + 4 if slopes else 1, len(linear)), np.nan)
            found[:, known] = self(linear[known], spread[known], median[known], slopes)
            return found
        if self.log is None:
            return interpolated(lambda a, b: self._summed(a, b, slopes), linear, spread)
        found = self.relative(spread, slopes) * (median - self.log.floor)
        found[0] += self.log.floor
        return found

    def relative(self, spread: Floats, slopes: bool = False) -> Floats:
        """For a logged response the linear predictor factors out, and the first row is the smearing factor."""
        return interpolated(lambda a, b: self._summed(a, b, slopes), np.zeros(len(spread)), spread)

    def new_value_sd(self, found: Floats) -> Floats:
        """Of one value about its mean, given every row of output."""
        explained = np.linalg.qr((self._moments[0] * np.sqrt(self.residuals.shares)).T, mode="r") @ found[3:-1]
        return np.sqrt((explained**2).sum(axis=0) + found[-1] ** 2)

    def at_pole(self, linear: Floats, spread: Floats) -> Mask:
        if self.log:
            return np.zeros(len(linear), dtype=bool)
        ends = self.scale.inverse(linear + _POLE_MARGIN * spread * self.residuals.points[[0, -1], None])
        return ~np.isfinite(ends).all(axis=0) & np.isfinite(linear + spread)

    def clipped(self, linear: Floats, spread: Floats) -> Floats | None:
        """The share of each row's smeared values that fall past a root's zero; None if the response has no root."""
        low, high = self._reach
        if low == -math.inf and high == math.inf:
            return None
        below = self.residuals.share_below
        return below((low - linear) / spread) + 1 - below((high - linear) / spread)

    def _inverse(self, values: Floats) -> Floats:
        return np.exp(self.log.growth * values) if self.log else self.scale.inverse(values)

    def _summed(self, linear: Floats, spread: Floats, slopes: bool) -> Floats:
        z, shares = self.residuals
        at = linear[:, None] + spread[:, None] * z
        values = self._inverse(at)
        mean = values @ shares
        if not slopes:
            return mean[None, :]
        nudge = _NUDGE * spread[:, None]
        rises = (self._inverse(at + nudge) - self._inverse(at - nudge)) / (2 * nudge)
        moments, projection = self._moments
        values = values - mean[:, None]
        on_moments = values @ projection
        rest = np.sqrt((values - on_moments @ moments) ** 2 @ shares)
        return np.array([mean, rises @ shares, rises @ (shares * z) * spread, *on_moments.T, rest])

    @cached
    def _moments(self) -> tuple[Floats, Floats]:
        """The centred powers of z, and the matrix that regresses any function of z on them."""
        z, shares = self.residuals
        moments = powers(z)
        moments -= (moments @ shares)[:, None]
        roots = np.sqrt(shares)
        sizes = np.sqrt(moments**2 @ shares)[:, None] + 1e-6
        return moments, roots[:, None] * np.linalg.pinv(moments * roots / sizes, 1e-6) / sizes.T


class Lognormal(Smeared):
    """`exp(linear + spread^2 / 2)`, which rests on the second moment alone."""

    def _summed(self, linear: Floats, spread: Floats, slopes: bool) -> Floats:
        assert self.log
        variance, none = (self.log.growth * spread) ** 2, np.zeros(len(spread))
        rows = [none + 1, none + self.log.growth, variance, none, variance / 2, none, none]
        return np.exp(variance / 2) * np.array(rows if slopes else rows[:1])
