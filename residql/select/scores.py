"""The error of predicted means on rows that were not fitted."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Mask
from residql.formula.resolve import needs_of
from residql.formula.terms import label
from residql.model.model import Model
from residql.syntax.expressions import Expr
from residql.tables.block import Block, Needs

_MOST_REASONS = 4
_LOGIT_DIGITS = 5  # chances that agree this far count as tied, which bounds what a long table must remember


class Predictions(NamedTuple):
    """For one block of rows that the fit never saw. NaN wherever there is no number."""

    observed: Floats
    mean: Floats
    bounded: Mask  # whether it has a range for one new value
    covered: Mask
    reasons: Sequence[str] = ()  # why rows have no mean
    lacks_mean: bool = False  # whether the transform leaves a row with none, though it has a fit

    def losses(self, log: bool) -> Floats:
        """Each row's squared error or, for chances, its log loss. That is NaN unless the chance is between 0 and 1."""
        if not log:
            return (self.mean - self.observed) ** 2
        chance = np.where((self.mean >= 0) & (self.mean <= 1), self.mean.clip(1e-15, 1 - 1e-15), np.nan)
        return -self.observed * np.log(chance) - (1 - self.observed) * np.log1p(-chance)


class Ranks(NamedTuple):
    """The weight of events and of the other cases at each distinct predicted chance, in rising order."""

    keys: Floats
    events: Floats
    others: Floats

    @classmethod
    def of(cls, keys: Floats, events: Floats, others: Floats) -> "Ranks":
        distinct, at = np.unique(keys, return_inverse=True)
        return cls(distinct, *(np.bincount(at, own, len(distinct)).astype(float) for own in (events, others)))

    def merge(self, other: "Ranks") -> "Ranks":
        return Ranks.of(*map(np.concatenate, zip(self, other, strict=True)))

    @property
    def auc(self) -> float:
        """The chance that an event was given a higher chance than a case without one; a tie counts as half."""
        pairs = float(self.events.sum() * self.others.sum())
        return float(self.events @ (self.others.cumsum() - self.others / 2)) / pairs if pairs else math.nan


class Scores(NamedTuple):
    """Weighted sums. Those of the response are taken about the `ScoringRule`'s centre."""

    n: int = 0
    sums: Floats = np.zeros(10)
    ranks: Ranks | None = None  # for a yes-or-no response
    reasons: tuple[str, ...] = ()  # why rows went unscored

    def merge(self, other: "Scores") -> "Scores":
        ranks = self.ranks.merge(other.ranks) if self.ranks and other.ranks else self.ranks or other.ranks
        reasons = tuple(dict.fromkeys(self.reasons + other.reasons))[:_MOST_REASONS]
        return Scores(self.n + other.n, self.sums + other.sums, ranks, reasons)

    @property
    def figures(self) -> dict[str, float]:
        """NaN where a figure does not apply, or no row was scored."""
        with np.errstate(all="ignore"):
            bias, mae, square, centre, about, bounded, covered, log_loss, brier = self.sums[1:] / self.sums[0]
            variance = max(about - centre**2, 0) * np.divide(self.n, self.n - 1)
            found = {"rmse": np.sqrt(square), "mae": mae, "bias": bias, "coverage": covered / bounded}
        found |= {"sd": np.sqrt(variance), "log_loss": log_loss, "brier": brier}
        return {name: float(value) for name, value in found.items()} | {
            "auc": self.ranks.auc if self.ranks else math.nan
        }


class ScoringRule(NamedTuple):
    """What is measured, and how much each row counts. Models that are compared share one."""

    centre: float
    chances: bool  # whether the response is yes or no, or a share of trials
    weighted_as: Model | None  # the model whose weights say what a row stands for

    @classmethod
    def of(cls, *models: Model) -> "ScoringRule":
        weighted = next((model for model in models if _case_weight(model)), None)
        return cls(models[0].response.extent.mean, any(map(_is_yes_or_no, models)), weighted)

    @property
    def weight(self) -> Expr | None:
        return _case_weight(self.weighted_as) if self.weighted_as else None

    @property
    def repeats(self) -> bool:
        """Whether a weight is a number of rows."""
        return bool(self.weighted_as and self.weighted_as.spec.weighting == "frequency")

    @property
    def needs(self) -> Needs:
        return needs_of(*filter(None, [self.weight]))

    def weights(self, block: Block) -> Floats:
        if not (self.weighted_as and self.weight):
            return np.ones(len(block))
        given = self.weighted_as.evaluator.numbers(self.weight, block).data
        return np.where(given > 0, given, np.nan)

    def scores(self, found: Predictions, weights: Floats | None = None, keep: Mask | None = None) -> Scores:
        weights = np.ones(len(found.mean)) if weights is None else weights
        keep = np.isfinite(found.mean - found.observed + weights) if keep is None else keep
        if not keep.all():
            found = found._replace(**{name: getattr(found, name)[keep] for name in found._fields[:4]})
            weights = weights[keep]
        observed, mean = found[:2]
        errors, about = mean - observed, observed - self.centre
        columns = [errors, np.abs(errors), errors**2, about, about**2, found.bounded, found.covered]
        ranks = None
        if self.chances:
            # A share stands for events and other cases, whose errors differ.
            columns += [found.losses(log=True), errors**2 + observed * (1 - observed)]
            keys = special.logit(mean.clip(0, 1)).clip(-50, 50).round(_LOGIT_DIGITS) + (mean - mean.clip(0, 1))
            ranks = Ranks.of(keys, weights * observed, weights * (1 - observed))
        sums = [weights.sum(), *(weights @ column for column in columns), *[math.nan] * 2 * (not self.chances)]
        return Scores(round(sums[0]) if self.repeats else len(observed), np.array(sums), ranks, tuple(found.reasons))

    def notes(self, *models: Model) -> list[str]:
        if self.weight and not self.repeats:
            return [f"Each row's error is weighted by {label(self.weight)}."]
        if not self.weight and any(model.spec.weights for model in models):
            return ["Weights shape each fit, but every row's error counts the same."]
        return []


def _is_yes_or_no(model: Model) -> bool:
    if model.family.name == "binomial":
        return True
    extent = model.response.extent
    return (extent.low, extent.high) == (0, 1) and not (observed_in(model, model.sample.fitted.block) % 1).any()


def _case_weight(model: Model) -> Expr | None:
    """As in averages, and a share counts for its trials."""
    return model.spec.weight if model.family.name == "binomial" else model.averaging_weight


def observed_in(model: Model, block: Block) -> Floats:
    return model.evaluator.numbers(model.response.expr, block).data
