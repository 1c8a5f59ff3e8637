"""What each search for dependence returns."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from residql.diagnose.finding import Finding
from residql.diagnose.phrases import coverage, times
from residql.diagnose.predictors import Predictor
from residql.diagnose.subject import Subject
from residql.diagnose.working import Working
from residql.engine.arrays import Floats, Mask
from residql.model.spec import ModelSpec


class Dependence(NamedTuple):
    finding: Finding  # its message says only what was seen
    consequence: str = ""
    remedies: Callable[[], Iterator[ModelSpec]] = lambda: iter(())
    answered: bool = False  # by the model's own standard errors
    still: str = "predictions still ignore what a row's neighbours could tell"


def unchecked(reason: str, applies: bool = True) -> Dependence:
    return Dependence(Finding("independence", "skipped", reason, applies=applies))


def known(subject: Subject, *predictors: Predictor | None) -> Mask:
    """Rows with a time, a group or a place."""
    gaps = [subject.values(predictor.expr).absent for predictor in predictors if predictor and predictor.expr]
    return ~np.any(gaps, axis=0)


def pulls_of(raw: Working) -> Floats:
    """How much each row's error counts in each coefficient, scaled to length 1."""
    pulls = raw.masked(raw.solution.inverse_root @ raw.basis)
    return pulls / np.linalg.norm(pulls, axis=1, keepdims=True)


def on_errors(inflation: Floats) -> str:
    """From each coefficient's true variance over the one reported."""
    understated = float(np.sqrt(inflation.max()))
    if understated < 1.05:
        return "So the standard errors are unreliable, and mostly too large."
    return (
        f"So standard errors should be up to {times(understated)} as large, and 95% intervals cover as little as "
        f"{coverage(understated)}."
    )
