"""Invertible steps, each beside its inverse, and chains of them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats

Map = Callable[[Floats], Floats]


class Step(NamedTuple):
    """`low` and `high` bound what `forward` can give. Past them, the inverse stays at its limit: zero, or infinity."""

    kind: str
    forward: Map
    inverse: Map
    slope: Map
    parameters: tuple[float, ...] = ()
    increasing: bool = True
    low: float = -math.inf
    high: float = math.inf

    def undo(self, values: Floats) -> Floats:
        bounded = self.low > -math.inf or self.high < math.inf
        return self.inverse(np.clip(values, self.low, self.high) if bounded else values)


def affine(scale: float, shift: float = 0.0) -> Step:
    return Step(
        "affine",
        lambda y: scale * y + shift,
        lambda z: (z - shift) / scale,
        lambda y: np.full_like(y, scale),
        (scale, shift),
        increasing=scale > 0,
    )


def power(exponent: float) -> Step:
    """Of values that are not negative."""
    return Step(
        "power",
        lambda y: y**exponent,
        lambda z: np.abs(z) ** (1 / exponent),
        lambda y: exponent * y ** (exponent - 1),
        (exponent,),
        increasing=exponent > 0,
        low=0.0,
    )


def signed_power(exponent: float) -> Step:
    return Step(
        "signed_power",
        lambda y: np.sign(y) * np.abs(y) ** exponent,
        lambda z: np.sign(z) * np.abs(z) ** (1 / exponent),
        lambda y: exponent * np.abs(y) ** (exponent - 1),
        (exponent,),
    )


def box_cox(lam: float) -> Step:
    if lam == 0:
        return LOG
    return Step(
        "boxcox",
        lambda y: np.expm1(lam * np.log(y)) / lam,
        lambda z: np.exp(np.log1p(np.maximum(lam * z, -1)) / lam),
        lambda y: y ** (lam - 1),
        (lam,),
        low=-1 / lam if lam > 0 else -math.inf,
        high=-1 / lam if lam < 0 else math.inf,
    )


LOG = Step("log", np.log, np.exp, lambda y: 1 / y)
EXP = Step("exp", np.exp, np.log, np.exp, low=0.0)
ASINH = Step("asinh", np.arcsinh, np.sinh, lambda y: 1 / np.hypot(1, y))
LOGIT = Step("logit", lambda y: np.log(y) - np.log1p(-y), lambda z: 1 / (1 + np.exp(-z)), lambda y: 1 / (y * (1 - y)))


class Chain(NamedTuple):
    """From the response's own units to the model's scale, innermost step first."""

    steps: tuple[Step, ...] = ()

    def forward(self, values: Floats) -> Floats:
        for step in self.steps:
            values = step.forward(values)
        return values

    def inverse(self, values: Floats) -> Floats:
        for step in reversed(self.steps):
            values = step.undo(values)
        return values

    def slope(self, values: Floats) -> Floats:
        """The derivative of `forward`."""
        product = np.ones_like(values)
        for position, step in enumerate(self.steps, 1):
            product = product * step.slope(values)
            if position < len(self.steps):
                values = step.forward(values)
        return product

    @property
    def increasing(self) -> bool:
        return sum(not step.increasing for step in self.steps) % 2 == 0

    @property
    def bends(self) -> tuple[Step, ...]:
        """The steps that are more than a change of units. Without any, mean and median invert alike."""
        return tuple(step for step in self.steps if step.kind != "affine")
