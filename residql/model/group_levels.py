"""The levels of absorbed effects or of a random intercept, as `show groups` lists them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from residql.engine.arrays import Floats, Integers
from residql.errors import ResidqlError
from residql.model.effects import Effects
from residql.model.model import Fit
from residql.model.summary import term_estimates
from residql.words import listing

_ALIKE = 1e-5


class GroupLevels(NamedTuple):
    frame: pl.DataFrame  # group, level, n, estimate; std_error of random levels; set, if some cannot be compared
    notes: tuple[str, ...]


def group_levels(fit: Fit) -> GroupLevels:
    """Each level's size and estimate, on the scale of the linear predictor."""
    factors, effects = fit.factors, fit.effects
    if factors is None or effects is None:
        hint = "absorb them, as in `y ~ x | g`, or add `using random(g)`"
        raise ResidqlError(f"`{fit.formula}` has no groups", hint)
    frame = pl.DataFrame(
        {
            "group": pl.Series(factors.names).gather(np.repeat(np.arange(len(factors.sizes)), factors.sizes)),
            "level": pl.concat([grouping.texts() for grouping in factors.groupings]),
            "n": np.rint(factors.counts).astype(np.int64),
        }
    )
    if not fit.spec.absorbed:
        errors = fit.sigma * np.sqrt(effects.variance.own)
        note = "Each level is a difference from the intercept, drawn towards 0 the more, the fewer rows it has."
        return GroupLevels(frame.with_columns(estimate=effects.values, std_error=errors), (note,))
    values, (first, *later), notes = _beside_typed_terms(fit, effects), factors.spans, []
    for span in later:
        values[first] += values[span.start]
        values[span] -= values[span.start]
    frame = frame.with_columns(estimate=values)
    if later:
        others = listing(factors.names[1:])
        notes.append(f"The levels of {factors.names[0]} hold the intercept; those of {others} start from 0.")
    if (
        effects.idle is not None
        and (sets := np.concatenate([_sets(effects.idle[at]) for at in factors.spans])).max() > 1
    ):
        frame = frame.with_columns(set=sets)
        notes.append("The rows do not link all the levels. Two levels of a group can be compared only within a set.")
    return GroupLevels(frame, tuple(notes))


def _beside_typed_terms(fit: Fit, effects: Effects) -> Floats:
    """The levels that go with the terms as typed. The fit's own go with its shifted columns."""
    assert fit.factors is not None
    shifts = fit.recipe.shifts
    shifted = np.linalg.solve(shifts.back, np.nan_to_num(term_estimates(fit)))
    values = effects.values - effects.slopes @ (shifted - fit.estimate.solved.coefficients)
    values[fit.factors.spans[0]] += shifts.absorbed @ shifted
    return values


def _sets(idle: Floats) -> Integers:
    """Numbered from 1, in order of first appearance. Levels that idle changes move alike have a known difference."""
    sets = np.zeros(len(idle), dtype=np.int64)
    for change in idle.T:
        order = np.lexsort((change, sets))
        sets[order] = np.cumsum(np.append(0, (np.diff(change[order]) > _ALIKE) | (np.diff(sets[order]) > 0)))
    return np.unique(sets, return_index=True)[1].argsort().argsort()[sets] + 1
