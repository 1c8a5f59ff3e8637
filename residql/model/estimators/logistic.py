"""`using logistic`: the log odds of an event are linear. A share is of as many trials as its weight."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.distributions import count_cumulative, least_whole, t_multiplier
from residql.errors import ResidqlError
from residql.formula.transforms import LOGIT, Chain
from residql.model.estimators.glm import Diverged, Generalised, estimate_from, refuse_transform, reweight
from residql.model.family import Family
from residql.model.method import Estimate
from residql.model.problem import Problem
from residql.syntax.printer import text_of
from residql.words import listing

_SURE = 300.0  # log odds past which nothing changes, and short of which nothing overflows


@dataclass(frozen=True)
class Binomial(Family):
    name = "binomial"
    link = Chain((LOGIT,))
    discrete = True
    fixed_dispersion = True

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def root_weights(self, linear: Floats) -> Floats | None:
        half = np.exp(-np.minimum(np.abs(linear), _SURE) / 2)
        return half / (1 + half * half)

    def working_residual(self, y: Floats, linear: Floats) -> Floats:
        odds = np.exp(np.clip(linear, -_SURE, _SURE))
        return y * (1 + 1 / odds) - (1 - y) * (1 + odds)

    def deviance(self, y: Floats, linear: Floats) -> Floats:
        loss = np.log1p(np.exp(-np.abs(linear))) + np.maximum(linear, 0) - y * linear
        if (shares := (y > 0) & (y < 1)).any():
            loss[shares] -= special.entr(y[shares]) + special.entr(1 - y[shares])
        return 2 * loss

    def saturated(self, y: Floats, spread: Floats) -> Floats:
        found, shares = np.zeros(len(y)), (y > 0) & (y < 1)
        y, trials = y[shares], spread[shares] ** -2.0
        ways = -special.betaln(trials * y + 1, trials * (1 - y) + 1) - np.log1p(trials)
        found[shares] = ways - trials * (special.entr(y) + special.entr(1 - y))
        return found

    def cumulative(self, y: Floats, linear: Floats, spread: Floats) -> tuple[Floats, Floats]:
        trials, against = np.maximum(np.rint(spread**-2.0), 1), special.expit(-linear)
        if (trials == 1).all():
            return against * (y > 0.5), np.where(y > 0.5, 1.0, against)
        events = np.rint(y * trials)
        below, most = (
            np.where(own < 0, 0.0, np.where(own < trials, special.betainc(trials - own, own + 1, against), 1.0))
            for own in (events - 1, events)
        )
        return below, most

    def new_value_limits(
        self, linear: Floats, error: Floats, spread: Floats, level: float, df: float
    ) -> tuple[Floats, Floats]:
        """Shares of so many trials. One trial has the limits 0 and 1, unless an outcome is rarer than a tail."""
        trials, reach, chance = np.maximum(np.rint(spread**-2.0), 1), t_multiplier(level, df), special.expit(linear)
        if not (trials > 1).any():
            tail, ends = special.ndtr(-reach), (trials * np.inf + 0 * (linear + error))
            return np.where(1 - chance < tail, ends, -ends), np.where(chance < tail, -ends, ends)
        rarer = np.minimum(chance, 1 - chance)
        mean, each = trials * rarer, rarer * (1 - rarer)
        variance = trials * each + trials * (trials - 1) * (each * error) ** 2

        def share(score: float) -> Floats:
            wanted, guess = special.ndtr(score), np.maximum(mean + score * np.sqrt(variance), 0)
            count = least_whole(lambda count, at: count_cumulative(count, mean[at], variance[at]) >= wanted, guess)
            return special.logit(np.minimum(count / trials, 1))

        low, high = share(-reach), share(reach)
        return np.where(linear < 0, low, -high), np.where(linear < 0, high, -low)


def estimate(problem: Problem) -> Estimate:
    _refuse_unfit(problem)
    try:
        found = reweight(problem, Binomial())
    except Diverged as diverged:
        event, several = text_of(problem.response.expr).replace("`", ""), len(diverged.columns) > 1
        message = f"{listing(diverged.columns)} {'separate' if several else 'separates'} the outcomes: "
        message += (
            f"`{event}` is certain in some rows, so {'their estimates are' if several else 'its estimate is'} infinite"
        )
        hint = "leave the term out, merge such groups with others, or leave their rows out with `where`"
        raise ResidqlError(message, hint, problem.spec.formula.left.span) from None
    return estimate_from(problem, Generalised(Binomial(), "logistic regression", parameters=0), found)


def _refuse_unfit(problem: Problem) -> None:
    refuse_transform(problem)
    left = problem.spec.formula.left
    seen, name = problem.recipe.variable_summaries[left], text_of(left)
    extent = seen.extent
    if extent.low < 0 or extent.high > 1:
        hint = f"name the event, as in `fit {name} > {extent.mean:.3g} ~ ...`"
        hint += "; a count of events is `events / trials`, with `weights trials`"
        message = f"`logistic` needs 0 and 1, or shares between them, but `{name}` is outside these"
        problem.refuse_rows(lambda design: (design.y < 0) | (design.y > 1), message, hint, left.span)
    if extent.high == 0 or extent.low == 1:
        message = f"the event `{name}` {'always' if extent.low else 'never'} happens in the fitted rows"
        raise ResidqlError(message, "`logistic` needs both outcomes", left.span)
    if problem.spec.weights is None and seen.kind != "boolean":
        hint = f"give the number of trials with `weights`; without one, fit `logit({name})` by least squares"
        message = f"`{name}` is neither 0 nor 1"
        problem.refuse_rows(lambda design: design.y % 1 > 0, message, hint, left.span)
