"""The error of predicted means on rows that were not fitted."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Mask
from residql.model.model import Model
from residql.tables.block import Block

_MOST_REASONS = 4
_LOGIT_DIGITS = 5  # chances that agree this far count as tied, which bounds what a long table must remember


class Predictions(NamedTuple):
    """For one block of rows that the fit never saw. NaN wherever there is no number."""

    observed: Floats
    mean: Floats
    weights: Floats  # how many cases each row stands for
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
    """Weighted sums. Those of the response are taken about `centre`."""

    n: int = 0
    sums: Floats = np.zeros(10)  # noqa: RUF009
    ranks: Ranks | None = None  # for a yes-or-no response
    reasons: tuple[str, ...] = ()  # why rows went unscored

    @classmethod
    def of(cls, model: Model, found: Predictions, chances: bool = False, keep: Mask | None = None) -> "Scores":
        keep = np.isfinite(found.mean - found.observed + found.weights) if keep is None else keep
        if not keep.all():
            found = found._replace(**{name: getattr(found, name)[keep] for name in found._fields[:5]})
        observed, mean, weights = found[:3]
        errors, about = mean - observed, observed - model.response.extent.mean
        columns = [errors, np.abs(errors), errors**2, about, about**2, found.bounded, found.covered]
        ranks = None
        if chances:
            # A share stands for events and other cases, whose errors differ.
            columns += [found.losses(log=True), errors**2 + observed * (1 - observed)]
            keys = special.logit(mean.clip(0, 1)).clip(-50, 50).round(_LOGIT_DIGITS) + (mean - mean.clip(0, 1))
            ranks = Ranks.of(keys, weights * observed, weights * (1 - observed))
        sums = [weights.sum(), *(weights @ column for column in columns), *[math.nan] * 2 * (not chances)]
        return cls(len(observed), np.array(sums), ranks, tuple(found.reasons))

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
        return {name: float(value) for name, value in found.items()} | {"auc": self.ranks.auc if self.ranks else math.nan}


def is_yes_or_no(model: Model) -> bool:
    extent = model.response.extent
    if model.family.name == "binomial":
        return True
    return (extent.low, extent.high) == (0, 1) and not (observed_in(model, model.sample.fitted.block) % 1).any()


def observed_in(model: Model, block: Block) -> Floats:
    return model.evaluator.numbers(model.response.expr, block).data


def case_weights_in(model: Model, block: Block) -> Floats:
    return np.ones(len(block))
