"""Which comparisons describe a covariate's effect: each level, each group, or low, middle and high values."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.formula.evaluate import loose_block
from residql.formula.terms import label
from residql.predict.effects.changes import Pair
from residql.predict.effects.counterfactuals import AS_OBSERVED, Counterfactual, Increment, MovedTerms
from residql.predict.effects.covariates import Covariate, Covariates
from residql.tables.block import Block
from residql.tables.values import Values

_MOST_GROUPS = 24
_PROBES = 101
_PHASES = 1_440


class Comparison(NamedTuple):
    covariate: Covariate
    before: Counterfactual
    after: Counterfactual
    given: Counterfactual  # the moderators
    varies: bool  # whether the change in the linear predictor may differ from row to row
    increment: Increment | None = None
    at: Values | None = None  # where the increment starts, if that matters
    levels: tuple[str, str] | None = None  # the base, and the level compared with it
    flips: bool = False  # whether the increment takes a column of zeros and ones from 0 to 1

    @property
    def pair(self) -> Pair:
        return Pair(self.before, self.after, (self.covariate,))


def comparisons(
    covariates: Covariates, covariate: Covariate, increment: Increment | None, overall: bool
) -> Iterator[Comparison]:
    """With `overall`, one for each level or number, with everything else as it is in each row."""
    groups, varies = moderator_values(covariates, covariate)
    if overall:
        groups, varies = [AS_OBSERVED], bool(covariates.moderators(covariate))
    if covariate.levels is not None:
        base, *others = each(covariate.levels)
        for given in groups:
            before = given.fixing(covariate, base)
            for other in others:
                names = base.spelled_at(0), other.spelled_at(0)
                yield Comparison(covariate, before, given.fixing(covariate, other), given, varies, levels=names)
    elif covariate.is_season:
        yield from (_trough_to_peak(covariates, covariate, given, varies) for given in groups)
    else:
        increment, summary = increment or default_increment(covariates, covariate), covariates.summary(covariate)
        straight = is_straight(covariates, covariate, increment)
        # A number with two values has nowhere to step from but the lower.
        switch, typical = summary.two_valued, each(summary.typical)
        flips = increment == Increment(1.0) and typical[0].kind == "number" and summary[1:] == (0, 1, True)
        starts = typical[:1] if switch else [None] if straight or overall else typical
        varies |= overall and not (straight or switch)
        for given, start in product(groups, starts):
            before = given if start is None else given.fixing(covariate, start)
            after, at = before._replace(stepped=(covariate, increment)), None if straight or overall else start
            yield Comparison(covariate, before, after, given, varies, increment, at, flips=flips)


def moderator_values(covariates: Covariates, covariate: Covariate) -> tuple[list[Counterfactual], bool]:
    """Every combination of them. The flag says that some moderators were left out, as making too many."""
    moderators = sorted(covariates.moderators(covariate), key=lambda other: other.levels is None)
    choices, count = [], 1
    for other in moderators:
        if not other.is_season and count * len((values := covariates.summary(other).typical).data) <= _MOST_GROUPS:
            count *= len(values.data)
            choices.append([(other, value) for value in each(values)])
    groups = [Counterfactual(fixed) if fixed else AS_OBSERVED for fixed in product(*choices)]
    return groups, len(choices) < len(moderators)


def default_increment(covariates: Covariates, covariate: Covariate) -> Increment:
    """1% of what is logged, and otherwise 1, unless that leaves a function's domain."""
    _, low, high, _ = covariates.summary(covariate)
    if covariates.is_logged(covariate) and low > 0:
        return Increment(1.0, percent=True)
    if np.isfinite(_changes(covariates, covariate, Increment(1.0))).all() or not high > low:
        return Increment(1.0)
    return Increment(10.0 ** math.floor(math.log10((high - low) / 20)))


def is_straight(covariates: Covariates, covariate: Covariate, increment: Increment) -> bool:
    """Whether the increment changes the linear predictor alike from any value."""
    own, terms = set(covariate.variables), covariates.model.recipe.terms
    if any(len(own.intersection(terms[at].variables)) > 1 for at in covariate.terms):
        return False
    changes = _changes(covariates, covariate, increment)
    return bool((np.ptp(changes, axis=1) <= 1e-7 * np.abs(changes).max(axis=1)).all()) if changes.size else True


def columns_along(covariates: Covariates, covariate: Covariate, given: Counterfactual, values: Values) -> Floats:
    """The recipe's columns that it moves, and then the offsets, at each of these values; the rest are zero."""
    rows = given.applied(covariates, covariates.typical_rows([covariate], len(values.data)))
    terms = MovedTerms(covariates.model, [covariate])
    return terms.widened(terms.values(rows.holding({covariate.name: values})))


def each(values: Values) -> list[Values]:
    return [values.take(slice(at, at + 1)) for at in range(len(values.data))]


def _changes(covariates: Covariates, covariate: Covariate, increment: Increment) -> Floats:
    """What the increment does to each column of its variables and offsets, from values across its range."""
    (typical, low, high, two_valued), evaluator = covariates.summary(covariate), covariates.model.evaluator
    starts = typical
    if typical.kind != "text" and not two_valued:
        starts = typical._replace(data=np.append(typical.data, np.linspace(low, high, _PROBES)))
    rows = covariates.typical_rows([covariate], len(starts.data))

    def columns(block: Block) -> Floats:
        found = [evaluator(own.base, block).data ** own.power for own in covariate.variables]
        return np.column_stack(found + [evaluator(own, block).data for own in covariate.offsets]).T

    before, after = (columns(rows.holding({covariate.name: own})) for own in (starts, increment.applied(starts)))
    return (after - before)[:, np.isfinite(before).all(axis=0)]


def _trough_to_peak(covariates: Covariates, covariate: Covariate, given: Counterfactual, varies: bool) -> Comparison:
    model, (time, period, *_) = covariates.model, covariate.expr.children
    length, first = model.evaluator.constant(period), model.recipe.variable_summaries[time]
    times = Values(first.kind, first.extent.low + np.arange(_PHASES) * length / _PHASES)
    waves = model.evaluator(covariate.expr, loose_block(_PHASES, {label(time): times}))
    linear = columns_along(covariates, covariate, given, waves)[:, :-1] @ model.estimate.solved.coefficients
    ends = np.array([np.argmin(linear), np.argmax(linear)])
    trough, peak = (given.fixing(covariate, wave) for wave in each(waves.take(ends)))
    moments = times.take(ends)
    digits = 0 if length > (3 if first.kind == "date" else 20) else 2
    moments = moments._replace(data=np.round(moments.data, digits))
    names = f"its trough (as at {moments.spelled_at(0)})", f"its peak (as at {moments.spelled_at(1)})"
    return Comparison(covariate, trough, peak, given, varies, levels=names)
