"""Count, range, mean, spread and skew of a column, merged across blocks (Pébay 2008)."""

import math
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats


class Extent(NamedTuple):
    """The cheap part of `Moments`: enough to centre a column and to know its range."""

    size: int = 0
    total: float = 0.0
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, values: Floats) -> "Extent":
        if not len(values):
            return cls()
        return cls(len(values), float(values.sum()), float(values.min()), float(values.max()))

    def merge(self, other: "Extent") -> "Extent":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Extent(self.size + other.size, self.total + other.total, low, high)

    @property
    def mean(self) -> float:
        return self.total / self.size if self.size else math.nan

    @property
    def magnitude(self) -> float:
        return max(abs(self.low), abs(self.high))


class Moments(NamedTuple):
    extent: Extent = Extent()
    squares: float = 0.0  # about the mean, as are the cubes
    cubes: float = 0.0

    @classmethod
    def of(cls, values: Floats) -> "Moments":
        extent = Extent.of(values)
        centred = values - extent.mean
        squared = centred * centred
        return cls(extent, squared.sum(), np.sum(squared * centred))

    def merge(self, other: "Moments") -> "Moments":
        a, b = self.extent.size, other.extent.size
        if not (a and b):
            return self if a else other
        gap, n = np.float64(other.extent.mean - self.extent.mean), a + b
        cubes = gap**3 * a * b * (a - b) / n**2 + 3 * gap * (a * other.squares - b * self.squares) / n
        squares = self.squares + other.squares + gap**2 * a * b / n
        return Moments(self.extent.merge(other.extent), squares, self.cubes + other.cubes + cubes)

    @property
    def sd(self) -> float:
        return math.sqrt(self.squares / (self.extent.size - 1)) if self.extent.size > 1 else math.nan

    @property
    def skew(self) -> float:
        if not self.extent.low < self.extent.high:
            return math.nan
        return float(np.sqrt(self.extent.size) * self.cubes / np.float64(self.squares) ** 1.5)
