"""Scores drafts: the deviance of rows left out, plus the price of every change. Lower is better."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.least_squares import regress
from residql.errors import ResidqlError
from residql.formula.recipe import Recipe
from residql.model.model import Model
from residql.select.improve.dependence import Whitener, independent
from residql.select.improve.likelihood import Assessment, Target, assess, floor_deviance, gain_from_skew
from residql.select.improve.space import COLUMN_PRICE, Draft, Space

# Rows beyond this many add no weight, so that a change must be large enough to matter, and not only be real.
_CONVINCING_ROWS = 3000
_SKEW_PRICE, _SPREAD_OF_MEAN_PRICE = 12.0, 10.0
# A few rows can be made to look like anything, so each coefficient past their share must earn much more.
_ROWS_A_COEFFICIENT, _CROWDING_PRICE, _FEWEST_SPARE_ROWS = 3.5, 8.0, 5


class Trial(NamedTuple):
    draft: Draft
    recipe: Recipe
    x: Floats
    found: Assessment
    score: float  # compares with others on the same scale


class Judge:
    """Under a link, `guide` is the fit about which the mean is made linear."""

    def __init__(self, space: Space, guide: Model, whiten: Whitener = independent) -> None:
        self.space, self.bench = space, space.bench
        self.whiten = whiten
        self._guide = guide
        self._trials: dict[Draft, Trial | None] = {}
        self._standings: dict[Draft, float] = {}
        self._targets: dict[int, Target] = {}
        self._response = self.bench.numbers(guide.response.expr)
        self.two_valued = len(np.unique(self._response)) < 3
        n = self.bench.n
        # With few rows to spare, a deviance overstates the evidence.
        self.weight = min(1.0, _CONVINCING_ROWS / n) * max(n - self.bench.df - 1, 1) / n
        self._own_size: tuple[int, int] | None = None
        start = self.trial(space.start, None)
        assert start is not None
        self.start = start
        self._own_size = len(start.found.kept), start.recipe.width - len(start.found.kept)

    def target(self, scale: int) -> Target:
        if scale not in self._targets:
            bench, linked = self.bench, bool(self._guide.method.link.steps)
            precision = None if bench.weights is None else np.sqrt(bench.weights)
            values = self.space.scales[scale].transform.forward(self._response)
            if linked:
                fitted = self._guide.fitted(bench.block)
                values, precision = fitted.linear + fitted.working_residual, fitted.root_weights
            # Counts and costs are skewed by nature, and to doubt their upper tail would bend the mean.
            robust = not (linked or self.two_valued)
            self._targets[scale] = Target(
                values, np.ones(bench.n) if precision is None else precision, robust, self.whiten
            )
        return self._targets[scale]

    def trial(self, draft: Draft, near: Trial | None) -> Trial | None:
        """None for a draft that these rows cannot support. `near` is a like draft on the same scale."""
        if draft not in self._trials:
            checkpoint()
            try:
                self._trials[draft] = self._tried(draft, near)
            except (ResidqlError, np.linalg.LinAlgError):
                if draft == self.space.start:
                    raise
                checkpoint()  # the time limit is not a fault of the draft
                self._trials[draft] = None
        return self._trials[draft]

    def _tried(self, draft: Draft, near: Trial | None) -> Trial | None:
        space, bench = self.space, self.bench
        if near and (near.draft.forms, near.draft.crosses) == (draft.forms, draft.crosses):
            recipe, x = near.recipe, near.x
        else:
            recipe = bench.recipe(space.terms(draft))
            x = recipe.matrix(bench.block)
        spread = bench.columns([*space.own_spread, *space.added_spread(draft)]).T
        found = assess(x, spread, self.target(draft.scale), near.found if near else None)
        rank = len(found.kept)
        own_rank, own_idle = self._own_size or (rank, recipe.width - rank)
        saturated = rank > max(own_rank, bench.n - _FEWEST_SPARE_ROWS)
        if self._own_size and (saturated or recipe.width - rank > own_idle or not np.isfinite(found.deviance)):
            return None
        # On the model's own scale its terms are the user's choice, so to drop one earns nothing.
        added = rank - own_rank if draft.scale else max(rank - own_rank, 0)
        crowding = max(rank - max(own_rank, int((bench.n + 0.5) / _ROWS_A_COEFFICIENT)), 0)
        price = space.mean_price(draft) + COLUMN_PRICE * added + _CROWDING_PRICE * crowding
        price += space.spread_price(draft) * found.excess_spread
        return Trial(draft, recipe, x, found, self.weight * found.deviance + price)

    def score_with_intercept(self, trial: Trial) -> float:
        """For a model that has none."""
        spread = self.bench.columns([*self.space.own_spread, *self.space.added_spread(trial.draft)]).T
        found = assess(np.column_stack([np.ones(self.bench.n), trial.x]), spread, self.target(trial.draft.scale), None)
        return self.standing(trial) + self.weight * (found.deviance - trial.found.deviance) + COLUMN_PRICE

    def in_own_units(self, trial: Trial) -> float:
        """What to add to a trial's deviance so that it compares across scales: chiefly the Jacobian."""
        if self._guide.method.link.steps:
            return 0.0
        y, transform = self._response, self.space.scales[trial.draft.scale].transform
        if self._guide.response.extent.low != 0 or len(self.space.scales) == 1 or y.all():
            return -2 * float(np.log(np.abs(transform.slope(y))).sum())
        # A root is vertical at zero, so a zero counts as any value too small to record.
        headroom = np.abs(np.diff(transform.forward(np.array([0, y[y > 0].min() / 2]))))
        zeros = floor_deviance(trial.found, np.flatnonzero(y == 0), headroom)
        return zeros - 2 * float(np.log(np.abs(transform.slope(y[y > 0]))).sum())

    def standing(self, trial: Trial) -> float:
        """A score that compares across scales.

        Neither skew alone, nor a spread that follows the mean, is a reason to bend a mean that is straight. So each is
        allowed for, at a price, though no formula says it.
        """
        if trial.draft not in self._standings:
            rivals = [trial, *self._with_spread_of_mean(trial)] if len(self.space.scales) > 1 else []
            scores = [
                each.score + self.weight * self.in_own_units(each) - max(self.weight * skew - _SKEW_PRICE, 0)
                for each, skew in [(rival, gain_from_skew(rival.found)) for rival in rivals] or [(trial, 0.0)]
            ]
            self._standings[trial.draft] = min(scores)
        return self._standings[trial.draft]

    def _with_spread_of_mean(self, trial: Trial) -> list[Trial]:
        space, target, before = self.space, self.target(trial.draft.scale), trial.found
        if not any(trial.draft.spreads) or space.scales[trial.draft.scale].transform.bends:
            return []
        fitted = (
            trial.x[:, before.kept]
            @ regress(trial.x[:, before.kept], target.values, np.sqrt(before.trust) / before.miss_sd).coefficients[:, 0]
        )
        level = np.log(fitted) if fitted.min() > 0 else fitted
        spread = np.column_stack([self.bench.columns(space.own_spread).T, (level - level.mean()) / (level.std() or 1)])
        found = assess(trial.x, spread, target, before)
        price = _SPREAD_OF_MEAN_PRICE * found.excess_spread - space.spread_price(trial.draft) * before.excess_spread
        return [
            trial._replace(found=found, score=trial.score + self.weight * (found.deviance - before.deviance) + price)
        ]
