"""Estimates with their gradients, from which every question gets its errors, limits and tests by the delta method."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance
from residql.engine.distributions import t_multiplier, t_two_sided
from residql.engine.few_clusters import FEW
from residql.model.model import Model
from residql.predict.levels import Sparse, with_levels
from residql.words import listing, number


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
    df: Floats
    why: list[str | None]


class Quantities(NamedTuple):
    """Functions of a fit's parameters. An estimate is NaN where the rows cannot give it."""

    fit: Model
    estimate: Floats
    gradient: Floats  # a row for each quantity, over the parameters of `covariance`; the coefficients come first
    covariance: Covariance
    on_levels: Sparse = None  # likewise, and sparse, over any absorbed or random levels that they move with
    doubt: Floats | float = 0.0  # a further standard error, of what the parameters leave out

    @classmethod
    def of_columns(cls, fit: Model, changes: Floats, fixed: Floats | float = 0.0) -> "Quantities":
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
        on_levels = None if self.on_levels is None else self.on_levels[index]
        return self._replace(estimate=self.estimate[index], gradient=self.gradient[index], on_levels=on_levels)

    def minus(self, other: "Quantities") -> "Quantities":
        on_levels = None if self.on_levels is None else self.on_levels - other.on_levels
        return Quantities(
            self.fit, self.estimate - other.estimate, self.gradient - other.gradient, self.covariance, on_levels
        )

    def errors(self) -> Errors:
        fit, found = self.fit, with_levels(self.fit, self.covariance.errors(self.gradient), self.on_levels)
        errors = np.where(np.isnan(self.estimate), np.nan, np.hypot(found.std_error, np.nan_to_num(self.doubt)))
        why: list[str | None] = [None] * len(errors)
        for at in np.flatnonzero(np.isnan(errors)).tolist():
            reasons = (text for lost, text in found.reasons if lost[at])
            why[at] = "the fit is exact" if fit.exact else next(reasons, "the model has no standard error for it")
        return Errors(errors, found.df, why)

    def inference(self, level: float) -> Inference:
        """Each against zero: t, or z where the degrees of freedom are infinite."""
        estimate, (errors, df, why) = self.estimate, self.errors()
        statistic, reach = estimate / np.where(errors > 0, errors, np.nan), t_multiplier(level, df) * errors
        p_values = t_two_sided(statistic, df)
        return Inference(estimate, errors, statistic, p_values, estimate - reach, estimate + reach, df, why)


def on_few_clusters(covariance: Covariance, dfs: Iterable[float]) -> list[str]:
    """A note, if these degrees of freedom show that the small-sample correction was made."""
    least = min((df for df in dfs if df < covariance.df), default=None)
    if least is None or not covariance.clusters:
        return []
    names = listing((own.name for own in covariance.clusters), "or")
    return [
        f"An answer here rests in effect on fewer than {FEW} clusters of {names}, "
        f"so it takes Bell and McCaffrey's correction, with as few as {number(least, 2)} degrees of freedom."
    ]
