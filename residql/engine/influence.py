"""Leverage and leave-one-out figures, without refits (Belsley, Kuh and Welsch 1980)."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.indicated import Indicated, Matrix, squared_lengths
from residql.engine.lazy import cached

_FULL_LEVERAGE = 1 - 1e-10
_MOST_APPROXIMATED = 0.9


class AbsorbedLeverage(NamedTuple):
    """What absorbed effects add."""

    leverage: Floats
    exact: bool
    parameters: float  # theirs and the columns'


class Influence:
    """One block of a solved problem, whose rows are already scaled by their root weights.

    What is undefined for a row, as at leverage 1 or in an exact fit (`sigma` of 0), is NaN.
    """

    def __init__(
        self,
        x: Matrix,
        residual: Floats,
        inverse_root: Floats,
        sigma: float,
        df: float,
        weights: Floats | None = None,
        levels: AbsorbedLeverage | None = None,
    ) -> None:
        """`weights` are any that the fit gave the rows but that `x` and `residual` are not scaled by."""
        self.weights = weights
        self.levels = levels
        self.x = x
        self.residual = residual
        self.inverse_root = inverse_root
        self.sigma = sigma or np.nan
        self.df = df

    @cached
    def basis(self) -> Floats:
        """These rows of `Q = X R^-1`."""
        return self.x @ self.inverse_root if isinstance(self.x, Indicated) else (self.inverse_root.T @ self.x.T).T

    @cached
    def column_leverage(self) -> Floats:
        """The squared length of each row of `basis`."""
        if isinstance(self.x, Indicated):
            return squared_lengths(self.x, self.inverse_root)
        return np.einsum("ij,ij->i", self.basis, self.basis)

    @cached
    def leverage(self) -> Floats:
        weights = 1.0 if self.weights is None else self.weights
        leverage = self.column_leverage * weights
        if self.levels and self.levels.exact:
            leverage += self.levels.leverage * weights
        elif self.levels:  # an approximation must not pin a row
            leverage += (1 - leverage) * np.minimum(self.levels.leverage * weights, _MOST_APPROXIMATED)
        leverage[leverage > _FULL_LEVERAGE] = 1
        return leverage

    @cached
    def pinned(self) -> Mask:
        """Rows that the fit must pass through."""
        return self.leverage == 1

    @cached
    def one_minus_h(self) -> Floats:
        return np.where(self.pinned, np.nan, 1 - self.leverage)

    @cached
    def standardized(self) -> Floats:
        return self.residual / (self.sigma * np.sqrt(self.one_minus_h))

    @cached
    def sigma_without(self) -> Floats:
        if self.df <= 1:
            return np.full(len(self.residual), np.nan)
        return self.sigma * np.sqrt(np.maximum(self.df - self.standardized**2, 0) / (self.df - 1))

    @property
    def studentized(self) -> Floats:
        return self.standardized * self.sigma / self.sigma_without

    @property
    def pull(self) -> Floats:
        """How far a row moves its own fitted value, in standard errors, for each SD of its residual."""
        return np.sqrt(self.leverage / self.one_minus_h * (1.0 if self.weights is None else self.weights))

    @property
    def cooks_distance(self) -> Floats:
        parameters = self.levels.parameters if self.levels else self.x.shape[1]
        return (self.standardized * self.pull) ** 2 / parameters

    @property
    def coefficient_shifts(self) -> Floats:
        """For each row, the coefficients with it less the coefficients without it."""
        weighted = self.residual if self.weights is None else self.residual * self.weights
        return (self.basis * (weighted / self.one_minus_h)[:, None]) @ self.inverse_root.T


def largest(sizes: Floats, count: int) -> Integers:
    """Positions of the `count` largest sizes, largest first and earlier first among equals. NaN never counts."""
    least = np.partition(np.fmax(sizes, -np.inf), -count)[-count] if len(sizes) > 4 * count else -np.inf
    known = np.flatnonzero(sizes >= least)
    return known[np.argsort(-sizes[known], kind="stable")[:count]]
