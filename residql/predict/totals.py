"""Holds predicted means to the data: they should add up to the observed total, overall and along the fitted values."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.model.fitted import Fitted
from residql.model.standard_errors import Sandwich
from residql.words import number

_PARTS = ("lowest", "second", "third", "highest")
_ROWS_TO_SPLIT = 80
# In standard errors. A right model's overall total strays less than these suggest, since its smearing is learned from
# the same rows. The parts are several, and totals of skewed values stray further than normal theory says.
_OVERALL, _IN_PART = 2.0, 4.0
_NEGLIGIBLE = 0.03


class Miss(NamedTuple):
    """The place where predicted and observed means differ most."""

    size: float  # above 1, more than chance explains
    predicted: float
    observed: float
    where: str

    @property
    def fails(self) -> bool:
        return self.size > 1

    def __str__(self) -> str:
        return f"average {number(self.predicted)} {self.where}, where the data average {number(self.observed)}"


def worst_miss(means: Floats, observed: Floats, fitted: Fitted, sandwich: Sandwich | None) -> Miss:
    """Rows that have no mean are left out of both totals."""
    known, n = np.isfinite(means), len(means)
    members = known[None, :]
    if n >= _ROWS_TO_SPLIT:
        cuts = np.sort(fitted.linear)[np.arange(1, len(_PARTS)) * n // len(_PARTS)]
        members = np.concatenate([members, known & (np.searchsorted(cuts, fitted.linear) == np.arange(4)[:, None])])
    inside, means = members.astype(np.float64), np.where(known, means, 0)
    counts = np.maximum(inside.sum(axis=1), 1)
    predicted, seen = inside @ means / counts, inside @ observed / counts
    errors = inside * (observed - means)
    squares = np.einsum("ij,ij->i", errors, errors)
    # A few wild means must not widen the allowance that they are judged by.
    variance = np.minimum(squares, np.einsum("ij,ij->i", inside, (observed - seen[:, None]) ** 2))
    if sandwich and "independence" in sandwich.answers:
        errors -= inside * (seen - predicted)[:, None]
        together = sandwich.finish(sandwich.summarise(fitted, errors.T), n, n).matrix.diagonal()
        variance *= np.fmax(together / np.einsum("ij,ij->i", errors, errors), 1)
    chance = np.append(_OVERALL, np.full(len(counts) - 1, _IN_PART)) * np.sqrt(variance) / counts
    floor = _NEGLIGIBLE * np.maximum(inside @ np.abs(observed) / counts, np.abs(observed).mean() / 4)
    sizes = np.nan_to_num(np.abs(predicted - seen) / np.maximum(chance, floor)) * (counts >= 10)
    at = 0 if sizes[0] > 1 else int(np.argmax(sizes))
    where = f"in the {_PARTS[at - 1]} quarter of the fitted values" if at else "over the fitted rows"
    return Miss(float(sizes.max()), float(predicted[at]), float(seen[at]), where)
