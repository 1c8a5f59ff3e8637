"""Held-out error of several models on the same folds, with the noise in each difference."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.distributions import t_multiplier
from residql.errors import ResidqlError
from residql.select.folds import Folds, Predicts
from residql.select.scores import Scores, ScoringRule
from residql.select.splits import Partition
from residql.tables.block import Block, Needs


class Totals(NamedTuple):
    """Over the rows that every model can predict. Losses are in a unit of their own, since their squares are summed."""

    scores: tuple[Scores, ...]
    by_part: Floats  # for each part, its weight and each model's loss
    products: Floats  # of the same, summed over rows
    lacks_mean: tuple[bool, ...]

    def merge(self, other: "Totals") -> "Totals":
        scores = tuple(map(Scores.merge, self.scores, other.scores))
        lacking = tuple(map(any, zip(self.lacks_mean, other.lacks_mean, strict=True)))
        return Totals(scores, self.by_part + other.by_part, self.products + other.products, lacking)


class Contest(NamedTuple):
    scores: tuple[Scores, ...]  # empty for a model that could not take part
    criterion: str  # the figure that ranks them
    totals: Totals | None
    split: Partition
    failures: dict[int, str]

    @property
    def errors(self) -> list[float]:
        return [own.figures[self.criterion] for own in self.scores]

    def beyond_noise(self, better: int, worse: int) -> bool:
        """A paired t test of the losses at 5%. Where rows are related, each part counts as one."""
        assert self.totals is not None
        by_part = self.totals.by_part[self.totals.by_part[:, 0] > 0]
        sums, contrast = by_part.sum(axis=0), np.zeros(by_part.shape[1])
        first, second = (1 + at - sum(own < at for own in self.failures) for at in (better, worse))
        count, lead = len(by_part) if self.split.related else self.scores[better].n, sums[second] - sums[first]
        if count < 2 or lead <= 1e-9 * sums[second] + 1e-24 * sums[0]:
            return False
        contrast[[0, first, second]] = -lead / sums[0], -1, 1
        products = by_part.T @ by_part if self.split.related else self.totals.products
        variance = max(float(contrast @ products @ contrast), 0.0) * count / (count - 1)
        return bool(lead > t_multiplier(0.95, count - 1) * np.sqrt(variance))


def contest(entrants: Sequence[Folds]) -> Contest:
    """They have the same rows and split. Chances are ranked by log loss, and all else by squared error."""
    log = all(own.model.family.name == "binomial" for own in entrants)
    failures: dict[int, str] = {}
    # A model that drops out may have cost the others some rows, so they start again.
    while (totals := _over_parts(entrants, log, failures)) is None and len(failures) < len(entrants):
        pass
    found = iter(totals.scores if totals else ())
    scores = tuple(Scores() if at in failures else next(found) for at in range(len(entrants)))
    return Contest(scores, "log_loss" if log else "rmse", totals, entrants[0].split, failures)


def _over_parts(entrants: Sequence[Folds], log: bool, failures: dict[int, str]) -> Totals | None:
    """None as soon as another model has been added to `failures`."""
    present = [at for at in range(len(entrants)) if at not in failures]
    model, split, found = entrants[0].model, entrants[0].split, []
    rule, unit = (
        ScoringRule.of(*(own.model for own in entrants)),
        1.0 if log else model.response.extent.magnitude or 1.0,
    )
    for part in [None] if all(entrants[at].shared for at in present) else range(split.parts):
        predicts: list[Predicts] = []
        for at in present:
            try:
                predicts.append(entrants[at].predicts(part or 0))
            except ResidqlError as error:
                checkpoint()  # a time limit is no fault of this model's
                failures[at] = f"in one fold, {error.message}"
                return None
        needs = reduce(Needs.__or__, (own.needs for own in predicts), split.needs | rule.needs)
        job = partial(_totals, rule, split, part, predicts, log, unit)
        found.append(split.rows_of(model, part).fold(job, Totals.merge, needs))
        if lacking := [at for at, lacks in zip(present, found[-1].lacks_mean, strict=True) if lacks]:
            failures.update(dict.fromkeys(lacking, "its transform leaves some rows with no finite mean"))
            return None
    return reduce(Totals.merge, found)


def _totals(
    rule: ScoringRule,
    split: Partition,
    part: int | None,
    predicts: list[Predicts],
    log: bool,
    unit: float,
    block: Block,
) -> Totals:
    count = len(predicts)
    if not len(block):
        return Totals(
            (Scores(),) * count, np.zeros((split.parts, count + 1)), np.zeros((count + 1,) * 2), (False,) * count
        )
    found, weights = [own.job(block) for own in predicts], split.weights(rule, part, block)
    losses = np.array([np.ones(len(block)), *(own.losses(log) / unit**2 for own in found)])
    keep = np.isfinite(losses.sum(axis=0) + weights)
    scores = tuple(rule.scores(own, weights, keep) for own in found)
    losses = losses if keep.all() else losses[:, keep]
    weighted = losses * weights[keep]
    parts = split.part_of(block)[keep].astype(np.int64)
    by_part = np.column_stack([np.bincount(parts, own, split.parts) for own in weighted]).astype(float)
    return Totals(
        scores, by_part, weighted @ (losses if rule.repeats else weighted).T, tuple(own.lacks_mean for own in found)
    )
