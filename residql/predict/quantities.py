"""Estimates with their gradients, from which every question gets its errors, limits and tests by the delta method."""

import math
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance
from residql.engine.distributions import t_multiplier, t_two_sided
from residql.model.model import Fit


class Errors(NamedTuple):
    std_error: Floats
    df: Floats
    why: list[str | None]  # there is no standard error


class Inference(NamedTuple):
    """An entry in each for every quantity; NaN where there is none."""

    estimate: Floats
    std_error: Floats
    statistic: Floats
    p_value: Floats
    conf_low: Floats
    conf_high: Floats
    why: list[str | None]


class Quantities(NamedTuple):
    """Functions of a fit's parameters. An estimate is NaN where the rows cannot give it."""

    fit: Fit
    estimate: Floats
    gradient: Floats  # a row for each quantity, over the parameters of `covariance`; the coefficients come first
    covariance: Covariance

    @classmethod
    def of_columns(cls, fit: Fit, changes: Floats, fixed: Floats | float = 0.0) -> "Quantities":
        """What these changes in the recipe's columns add to the linear predictor, beside a `fixed` amount."""
        solved = fit.estimate.solved
        kept, own, repeats = changes[:, solved.solution.kept], changes[:, solved.dropped], solved.solution.repeats
        typical = np.linalg.norm(solved.solution.root, axis=0) / np.sqrt(fit.n)
        # A change is estimable only if it moves each redundant column along with those that it repeats.
        size = np.abs(own) + np.max(np.abs(kept) / typical, axis=1, keepdims=True, initial=0) * (
            typical @ np.abs(repeats)
        )
        estimable = (np.abs(own - kept @ repeats) <= 1e-6 * size).all(axis=1)
        return cls(fit, np.where(estimable, kept @ fit.coefficients + fixed, np.nan), kept, fit.covariance)

    def take(self, index: np.ndarray | slice) -> "Quantities":
        return self._replace(estimate=self.estimate[index], gradient=self.gradient[index])

    def minus(self, other: "Quantities") -> "Quantities":
        return self._replace(estimate=self.estimate - other.estimate, gradient=self.gradient - other.gradient)

    def times(self, factors: Floats) -> "Quantities":
        return self._replace(estimate=self.estimate * factors, gradient=self.gradient * factors[:, None])

    def errors(self) -> Errors:
        errors, df = self.covariance.standard_errors(self.gradient), np.full(len(self.estimate), self.covariance.df)
        term_df = self.fit.estimate.term_df
        if term_df is not None and not self.fit.sandwich:
            moved = self.gradient[:, : len(self.fit.coefficients)] != 0
            df = np.where(moved, term_df[self.fit.estimate.solved.solution.kept], term_df.max()).min(axis=1)
        why = "the fit is exact" if self.fit.exact else "it rests on a row at leverage 1"
        errors = np.where(np.isnan(self.estimate), np.nan, errors)
        return Errors(errors, df, [why if math.isnan(error) else None for error in errors.tolist()])

    def inference(self, level: float) -> Inference:
        """Each against zero: t, or z where the degrees of freedom are infinite."""
        estimate, (errors, df, why) = self.estimate, self.errors()
        statistic, reach = estimate / np.where(errors > 0, errors, np.nan), t_multiplier(level, df) * errors
        return Inference(
            estimate, errors, statistic, t_two_sided(statistic, df), estimate - reach, estimate + reach, why
        )
