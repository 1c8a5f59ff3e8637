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
    parameters: tuple[float, ...] = ()
    increasing: bool = True
    low: float = -math.inf
    high: float = math.inf
    hosted: tuple[Map, Map, Map] | None = None  # a host's own function, inverse and slope

    def forward(self, values: Floats) -> Floats:
        return (self.hosted or _MAPS[self.kind])[0](values, *self.parameters)

    def inverse(self, values: Floats) -> Floats:
        return (self.hosted or _MAPS[self.kind])[1](values, *self.parameters)

    def slope(self, values: Floats) -> Floats:
        return (self.hosted or _MAPS[self.kind])[2](values, *self.parameters)

    def undo(self, values: Floats) -> Floats:
        bounded = self.low > -math.inf or self.high < math.inf
        return self.inverse(np.clip(values, self.low, self.high) if bounded else values)


# Each kind's function, its inverse and its derivative.
_MAPS: dict[str, tuple[Callable[..., Floats], ...]] = {
    "affine": (lambda y, a, b: a * y + b, lambda z, a, b: (z - b) / a, lambda y, a, b: np.full_like(y, a)),
    "power": (lambda y, k: y**k, lambda z, k: np.abs(z) ** (1 / k), lambda y, k: k * y ** (k - 1)),
    "signed_power": (
        lambda y, k: np.sign(y) * np.abs(y) ** k,
        lambda z, k: np.sign(z) * np.abs(z) ** (1 / k),
        lambda y, k: k * np.abs(y) ** (k - 1),
    ),
    "boxcox": (
        lambda y, lam: np.expm1(lam * np.log(y)) / lam,
        lambda z, lam: np.exp(np.log1p(np.maximum(lam * z, -1)) / lam),
        lambda y, lam: y ** (lam - 1),
    ),
    "log": (np.log, np.exp, lambda y: 1 / y),
    "exp": (np.exp, np.log, np.exp),
    "asinh": (np.arcsinh, np.sinh, lambda y: 1 / np.hypot(1, y)),
    "logit": (lambda y: np.log(y) - np.log1p(-y), lambda z: 1 / (1 + np.exp(-z)), lambda y: 1 / (y * (1 - y))),
}
LOG, EXP, ASINH, LOGIT = Step("log"), Step("exp", low=0.0), Step("asinh"), Step("logit")


def affine(scale: float, shift: float = 0.0) -> Step:
    return Step("affine", (scale, shift), increasing=scale > 0)


def power(exponent: float) -> Step:
    """Of values that are not negative."""
    return Step("power", (exponent,), increasing=exponent > 0, low=0.0)


def signed_power(exponent: float) -> Step:
    return Step("signed_power", (exponent,))


def box_cox(lam: float) -> Step:
    if lam == 0:
        return LOG
    return Step("boxcox", (lam,), low=-1 / lam) if lam > 0 else Step("boxcox", (lam,), high=-1 / lam)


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
