"""Held-out error of several models on the same folds, with the noise in each difference."""

from collections.abc import Sequence
from functools import partial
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

Sums = tuple[int, Floats, Floats]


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
    count, unit, rows = len(models), models[0].response.extent.magnitude or 1.0, models[0].rows
    failures: dict[int, str] = {}
    sums: Sums = (0, np.zeros(count), np.zeros((count, count)))
    part = 0
    while part < split.parts and len(failures) < count:
        predictors, failed = {}, len(failures)
        for at in sorted(set(range(count)) - failures.keys()):
            try:
                predictors[at] = means_of(refitted(models[at], split.training(part)))
            except ResidqlError as error:
                checkpoint()  # a time limit is no fault of this model's
                failures[at] = f"{models[at].name} has no held-out error: in one fold, {error.message}."
        if len(failures) > failed and part:  # it may have cost the others some rows
            part, sums = 0, (0, np.zeros(count), np.zeros((count, count)))
            continue
        needs = Needs()
        for predictor in predictors.values():
            needs |= scoring_needs(predictor)
        if predictors:
            job = partial(_sums, predictors, count, unit)
            sums = add(sums, rows.restricted(split.held_out(part)).fold(job, add, needs))
        part += 1
    n, squares, gaps = sums
    squares[list(failures)] = np.nan
    notes = list(failures.values())
    if len(failures) < count and n < models[0].n:
        lost = counted(models[0].n - n, "row")
        notes.append(
            f"Held-out error leaves out {lost} that some model cannot predict, as with a level seen only there."
        )
    return Contest(n, squares, gaps, unit, tuple(notes))


def _sums(predictors: dict[int, Predictor], count: int, unit: float, block: Block) -> Sums:
    squares = np.zeros((count, len(block)))
    for at, predictor in predictors.items() if len(block) else ():
        squares[at] = ((predictor.estimates(block) - observed_in(predictor.model, block)) / unit) ** 2
    squares = squares[:, ~np.isnan(squares).any(axis=0)]
    return squares.shape[1], squares.sum(axis=1), np.array([((squares - own) ** 2).sum(axis=1) for own in squares])
