"""`using negbin`: counts whose variance is `mean + mean^2 / theta`, by maximum likelihood, as in `MASS::glm.nb`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.distributions import count_cumulative, count_limits, t_multiplier
from residql.engine.fold import add
from residql.engine.indicated import scaled_rows
from residql.model.equation import Design
from residql.model.estimators.glm import STEPS, Diverged, Generalised, estimate_from, keeps_moving, reweight
from residql.model.estimators.log_link import refuse_negative
from residql.model.estimators.ordinary import not_converged
from residql.model.family import LogLinear, Poisson, floored
from residql.model.method import Estimate
from residql.model.problem import Problem
from residql.syntax.printer import text_of

_AS_POISSON = 1e7  # times the mean, for theta


@dataclass(frozen=True)
class NegativeBinomial(LogLinear):
    name = "negbin"
    discrete = True
    canonical = False
    fixed_dispersion = True

    theta: float

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.theta

    def root_weights(self, linear: Floats) -> Floats | None:
        return (np.exp(-floored(linear)) + 1 / self.theta) ** -0.5

    def deviance(self, y: Floats, linear: Floats) -> Floats:
        mean = np.exp(raised := floored(linear))
        surprise = special.xlogy(y, y / mean) + y * (raised - linear)
        return 2 * (surprise - (y + self.theta) * np.log1p((y - mean) / (mean + self.theta)))

    def saturated(self, y: Floats, spread: Floats) -> Floats:
        """As in R, a weight multiplies the row's log density."""
        theta = self.theta
        ways = -special.betaln(theta, y + 1) - np.log(y + theta)
        return (ways - theta * np.log1p(y / theta) + special.xlogy(y, y / (y + theta))) / spread**2

    def cumulative(self, y: Floats, linear: Floats, spread: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(floored(linear))
        below, most = (count_cumulative(own, mean, self.variance(mean) * spread**2) for own in (y - 1, y))
        return below, most

    def new_value_limits(
        self, linear: Floats, error: Floats, spread: Floats, level: float, df: float
    ) -> tuple[Floats, Floats]:
        mean = np.exp(floored(linear))
        variance = self.variance(mean) * spread**2 + (mean * error) ** 2 * (1 + 1 / self.theta)
        low, high = count_limits(mean, variance, t_multiplier(level, df))
        return np.log(low), np.log(high)


def estimate(problem: Problem) -> Estimate:
    refuse_negative(problem, zeros=True)
    left = problem.spec.formula.left
    message = f"`negbin` needs counts, but `{text_of(left)}` is not a whole number"
    hint = "for a rate, fit the count with `+ offset(log(exposure))`; `using poisson, hc3` accepts amounts"
    problem.refuse_rows(lambda design: design.y % 1 > 0, message, hint, left.span)
    largest = _AS_POISSON * max(problem.response.extent.mean, 1)
    try:
        found = reweight(problem, Poisson())
        theta = min(_by_moments(problem, found.solved.coefficients), largest)
        for _ in range(STEPS):
            before, coefficients = theta, found.solved.coefficients
            theta = theta if theta == largest else _likeliest(problem, coefficients, theta, largest)
            found = reweight(problem, NegativeBinomial(theta), coefficients)
            if abs(1 / theta - 1 / before) < 1e-7 * (1 / theta + 1e4 / largest):
                break
        else:
            raise not_converged(problem, "theta keeps moving", "`using poisson, hc3` needs no theta")
    except Diverged as diverged:
        raise keeps_moving(problem, diverged, "0") from None
    made = estimate_from(problem, Generalised(NegativeBinomial(theta), "negative binomial regression"), found)
    notes = ("These counts vary no more than Poisson counts do, so theta has no bound: `using poisson` will serve.",)
    return made._replace(facts=(("theta", theta), *made.facts), notes=notes * (theta == largest))


def _by_moments(problem: Problem, coefficients: Floats) -> float:
    """Theta as `sum(mean^2) / sum((y - mean)^2 - y)`; infinite where the counts vary no more than Poisson counts."""

    def sums(design: Design) -> Floats:
        mean = np.exp(design.linear(coefficients))
        return scaled_rows(np.column_stack([mean**2, (design.y - mean) ** 2 - design.y]), design.weights).sum(axis=0)

    squares, excess = problem.fold(sums, add)
    return float(squares / excess) if excess > 0 else np.inf


def _likeliest(problem: Problem, coefficients: Floats, theta: float, largest: float) -> float:
    """Newton's method on log theta, with the means held."""

    def derivatives(theta: float, design: Design) -> Floats:
        y, mean = design.y, np.exp(design.linear(coefficients))
        counts, which = np.unique(y + theta, return_inverse=True)  # the special functions are slow, and counts repeat
        rise = (special.digamma(counts) - special.digamma(theta))[which]
        bend = (special.zeta(2, counts) - special.zeta(2, theta))[which]
        first = rise - np.log1p(mean / theta) + (mean - y) / (mean + theta)
        second = bend + mean / (theta * (mean + theta)) - (mean - y) / (mean + theta) ** 2
        return scaled_rows(np.column_stack([first, second]), design.weights).sum(axis=0)

    for _ in range(STEPS):
        first, second = problem.fold(partial(derivatives, theta), add)
        curvature = first + theta * second
        step = float(np.clip(-first / curvature, -1, 1) if curvature < 0 else np.sign(first))
        theta = min(theta * float(np.exp(step)), largest)
        if abs(step) < 1e-4 or theta == largest:
            break
    return theta
