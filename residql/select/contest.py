"""Held-out error of several models on the same folds, with the noise in each difference."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.distributions import t_multiplier
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.model.model import Model
from residql.predict.predictor import Predictor
from residql.select.scores import means_of, observed_in, refitted, scoring_needs
from residql.select.splits import Split
from residql.tables.block import Block, Needs
from residql.words import counted

Sums = tuple[int, Floats, Floats, Floats]  # the first three of a Contest, and each model's rows with no mean


class Contest(NamedTuple):
    """Errors are in `unit`s, since their fourth powers are summed. A model that could not take part has NaN."""

    n: int
    squares: Floats  # each model's squared errors, summed
    gaps: Floats  # for each pair, the squared differences of their squared errors, summed
    unit: float
    notes: tuple[str, ...]

    @property
    def rmse(self) -> Floats:
        return self.unit * np.sqrt(self.squares / self.n) if self.n else np.full(len(self.squares), np.nan)

    def beyond_noise(self, better: int, worse: int) -> bool:
        """A paired t test at 5% on the rows' squared errors."""
        lead = (self.squares[worse] - self.squares[better]) / self.n
        if self.n < 2 or lead <= 1e-9 * self.squares[worse] / self.n + 1e-24:
            return False
        variance = max(self.gaps[better, worse] / self.n - lead**2, 0) / (self.n - 1)
        return bool(lead > t_multiplier(0.95, self.n - 1) * np.sqrt(variance))


def contest(models: Sequence[Model], split: Split) -> Contest:
    """The models have the same rows. Each is scored only on rows that all of them can predict."""
    count, unit = len(models), models[0].response.extent.magnitude or 1.0
    failures: dict[int, str] = {}
    # A model that drops out may have cost the others some rows, so they start again.
    while (sums := _over_parts(models, split, unit, failures)) is None:
        if len(failures) == count:
            sums = (0, np.zeros(count), np.zeros((count, count)), np.zeros(count))
            break
    n, squares, gaps, _ = sums
    squares[list(failures)] = np.nan
    notes = [f"{models[at].name} has no held-out error: {why}." for at, why in sorted(failures.items())]
    if len(failures) < count and n < models[0].n:
        lost = counted(models[0].n - n, "row")
        notes.append(f"Held-out error omits {lost} that some model cannot predict, as with a level seen only there.")
    return Contest(n, squares, gaps, unit, tuple(notes))


def _over_parts(models: Sequence[Model], split: Split, unit: float, failures: dict[int, str]) -> Sums | None:
    """None as soon as another model has been added to `failures`."""
    found = []
    for part in range(split.parts):
        predictors = {}
        for at in sorted(set(range(len(models))) - failures.keys()):
            try:
                predictors[at] = means_of(refitted(models[at], split.training(part)))
            except ResidqlError as error:
                checkpoint()  # a time limit is no fault of this model's
                failures[at] = f"in one fold, {error.message}"
                return None
        needs = reduce(Needs.__or__, map(scoring_needs, predictors.values()))
        job = partial(_sums, predictors, len(models), unit)
        found.append(models[0].rows.restricted(split.held_out(part)).fold(job, add, needs))
        if meanless := np.flatnonzero(found[-1][3]).tolist():
            failures.update(dict.fromkeys(meanless, "its transform leaves some rows with no finite mean"))
            return None
    return reduce(add, found)


def _sums(predictors: dict[int, Predictor], count: int, unit: float, block: Block) -> Sums:
    squares, meanless = np.zeros((count, len(block))), np.zeros(count)
    for at, predictor in predictors.items() if len(block) else ():
        squares[at] = ((predictor.estimates(block) - observed_in(predictor.model, block)) / unit) ** 2
        if (lost := np.isnan(squares[at])).any():
            meanless[at] = np.isfinite(predictor.model.new_rows(block.where(lost)).x).all(axis=1).sum()
    squares = squares[:, ~np.isnan(squares).any(axis=0)]
    gaps = np.array([((squares - own) ** 2).sum(axis=1) for own in squares])
    return squares.shape[1], squares.sum(axis=1), gaps, meanless
