"""Counts over every row: those outside their ranges, and those unlike any that the model was fitted on."""

from collections import Counter
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.diagnose.checker import inapplicable
from residql.diagnose.finding import Finding, Verdict
from residql.diagnose.monitor.placed import is_impossible
from residql.diagnose.monitor.shifts import SUGGESTIVE, WILD, CaseScores
from residql.diagnose.phrases import percent, sentence
from residql.engine.arrays import Floats
from residql.engine.fold import add
from residql.formula.faults import Tally
from residql.formula.resolve import columns_in
from residql.model.fitted import Fitted
from residql.model.grouping import crossed
from residql.model.held_out import OutOfSample
from residql.model.model import Fit
from residql.predict.cloud import Cloud, cloud_of
from residql.predict.predictor import predictor_of
from residql.syntax.expressions import Name
from residql.tables.block import Block
from residql.tables.values import spelled
from residql.words import counted, listing, number

_LEVEL = 0.95
_CLEAR = {"coverage": 0.006, "extrapolation": 0.002}
_MORE_MISSES, _MORE_UNLIKE = 0.03, 0.05  # shares of the rows, beyond what is expected, that matter
_UNHEARD_OF = 7.0  # as a quantile residual
_SWAMPS = 0.75  # of the squared error, which heavy tails alone seldom give to wild rows
_MOST_TRIALS = 100_000  # past this, the doubt in the expected share is all that counts


def coverage(model: OutOfSample) -> Finding:
    origin, whole = model.origin, model.whole
    if origin.family.name == "binomial" and origin.spec.weights is None:
        return inapplicable("coverage", "One yes or no has no range.")
    predictor = predictor_of(origin)

    def counts(block: Block) -> Floats:
        found, y = predictor(block, _LEVEL), origin.evaluator.numbers(origin.response.expr, block).data
        weights, room = whole.case_weights(block), 1e-9 * np.abs(y)  # a limit that is a count must hold that count
        flags = (np.isfinite(found.estimate), y < found.pred_low - room, y > found.pred_high + room)
        weights = np.ones(len(y)) if weights is None else weights
        return np.array([*(weights @ flag for flag in flags), weights @ weights])

    def on_block(block: Block) -> Floats:
        return np.sum([counts(piece) for piece in origin.pieces(block)], axis=0)

    total, below, above, squares = whole.rows.fold(on_block, add, predictor.needs | whole.needs | model.needs)
    design_effect = CaseScores(model).design_effect
    trials = (total**2 / squares if whole.spec.weighting == "sampling" else total) / design_effect
    missed, stated = (below + above) / total, 1 - _LEVEL
    # The limits are estimates too: at worst, quantiles of the fitted rows, whose coverage has this beta distribution.
    known = origin.df_residual / design_effect + 1
    fewer, more = _tails(missed, trials, stated * known, _LEVEL * known)
    said = f"The 95% ranges hold {percent(1 - missed)} of the {counted(whole.observations, 'row')}"
    found = Finding("coverage", _verdict("coverage", more, missed - stated, _MORE_MISSES), effect=1 - missed)
    found = found.adding(method="beta-binomial test", statistic=1 - missed, p_value=more)
    if found.verdict != "ok":
        return found.saying(f"{said}: {percent(below / total)} fall below them and {percent(above / total)} above.")
    if fewer < _CLEAR["coverage"] and missed < stated / 3 and not (whole.family.discrete or predictor.censored):
        return found.saying(f"{said}, so they are wider than these rows need.", verdict="note", p_value=fewer)
    return found.saying(f"{said}.")


def outliers(model: OutOfSample) -> Finding:
    """Only wild rows, since those that are merely far out count against the ranges' coverage."""
    sigma, normal = model.sigma, model.family.is_normal

    def job(fitted: Fitted) -> tuple[Tally, Floats]:
        squares = (fitted.whitened_residual / sigma) ** 2
        wild = (squares > WILD**2) & (normal or np.abs(fitted.quantile_residual) > _UNHEARD_OF)
        return Tally.of(fitted.rows[wild]), np.array([squares @ wild, squares.sum()])

    rows, (own, total) = model.fold(job, lambda a, b: (a[0].merge(b[0]), a[1] + b[1]))
    if not rows.total:
        return Finding("outliers", "ok").saying(f"No row is over {WILD:g} SDs from its prediction.")
    verdict: Verdict = "problem" if own > _SWAMPS * total and model.method.centre == "mean" else "note"
    said = f"{sentence(rows.named(model.table))} {'is' if rows.total == 1 else 'are'} over {WILD:g} SDs out"
    found = Finding("outliers", verdict, effect=own / total, rows=rows.first, kind="data")
    return found.saying(f"{said}, with {percent(own / total)} of the squared error.", "Check the data there.")


class _Unlike(NamedTuple):
    rows: Tally
    total: int
    later: int  # those that only lie past the end of a column which counts time
    gaps: int  # those that lack a predictor
    impossible: int
    reasons: Counter[str]

    def merge(self, other: "_Unlike") -> "_Unlike":
        return _Unlike(self.rows.merge(other.rows), *add(self[1:], other[1:]))


def extrapolation(model: OutOfSample) -> Finding:
    origin, times = model.origin, _times(model)
    if not (origin.recipe.width or origin.spec.absorbed):
        return inapplicable("extrapolation", "Nothing is known of the rows that made the predictions.")
    job = partial(_unlike, origin.fit, times, cloud_of(origin))
    found = model.asked.fold(
        lambda block: reduce(_Unlike.merge, map(job, origin.pieces(block))),
        _Unlike.merge,
        model.needs | model.whole.needs,
    )
    return min(_on_values(model, found, times), _on_gaps(model, found), key=lambda finding: finding.gravity)


def _on_gaps(model: OutOfSample, found: _Unlike) -> Finding:
    """The fit had at most as many as the rows that it left out."""
    fitted, share = model.origin.whole.n, found.gaps / found.total
    left_out = max(model.origin.table.height - fitted, 0) + 1
    p = _tails(share, found.total, left_out, fitted)[1]
    verdict = _verdict("extrapolation", p, share - left_out / (left_out + fitted), _MORE_UNLIKE)
    said = f"A predictor is missing in {counted(found.gaps, 'row')} ({percent(share)}), more often than in the fit."
    return Finding("extrapolation", verdict, said, "beta-binomial test", share, p, share, kind="data")


def _on_values(model: OutOfSample, found: _Unlike, times: tuple[str, ...]) -> Finding:
    origin = model.origin
    # A like row passes one end of a column's range once in n + 1, and has a new level at most that often for each.
    chances = 1.0 + sum(len(variable.levels) or 2 for variable in origin.recipe.variables)
    chances += sum(origin.factors.sizes) if origin.factors and origin.spec.absorbed else 0
    known, share = origin.n + 1, found.rows.total / found.total
    chances = min(chances, 0.9 * known)
    p = _tails(share, found.total, chances, known - chances)[1]
    verdict = _verdict("extrapolation", p, share - chances / known, _MORE_UNLIKE)
    finding = Finding("extrapolation", verdict, "", "beta-binomial test", share, p, share, rows=found.rows.first)
    finding = replace(finding, kind="data") if found.impossible else finding  # which no refit would accept
    later = f"In {counted(found.later, 'row')}, {listing(times, 'or')} is later than any that was fitted." * (
        found.later > 0
    )
    if verdict == "ok" and (later or not found.rows.total):
        return finding.saying(later or "Every row is like some that were fitted.", verdict="note" if later else "ok")
    verb = "is" if found.rows.total == 1 else "are"
    said = f"{counted(found.rows.total, 'row')} ({percent(share)}) {verb} unlike any that the model was fitted on"
    reasons = "; ".join(f"{reason} ({counted(count, 'row')})" for reason, count in found.reasons.most_common(3))
    named = f"See {Tally(found.rows.total, found.rows.first[:5]).named(model.table)}."
    return finding.saying(f"{said}{', as chance allows' * (verdict == 'ok')}.", f"Why: {reasons}.", named, later)


def _times(model: OutOfSample) -> tuple[str, ...]:
    """The predictors that count time, in which new rows are bound to be later."""
    recipe, clocks = model.recipe, (model.origin.table.implied.clock.time, model.table.implied.clock.time)
    numbers = columns_in(*(variable.expr for variable in recipe.variables if not variable.levels))
    return tuple(name for name in numbers if name in clocks or recipe.variable_summaries[Name(name)].kind == "date")


def _unlike(fit: Fit, times: tuple[str, ...], cloud: Cloud, block: Block) -> _Unlike:
    impossible = is_impossible(fit, block) & (fit.chance.design(block).y == 1 if fit.chance else True)
    new, recipe = fit.new_rows(block), fit.recipe
    later, gaps = np.zeros((2, len(block)), dtype=bool)
    for expr in (*(own.base for own in recipe.variables), *(own for each in recipe.groups for own in crossed(each))):
        gaps |= fit.evaluator(expr, block).missing
    reasons = [(rows & ~gaps, text) for rows, text in new.obstacles]
    for name in columns_in(*(variable.expr for variable in recipe.variables if not variable.levels)):
        seen, values = recipe.variable_summaries[Name(name)], block.column(name)
        if seen.kind in ("number", "date") and values.kind != "text":
            ends, above = (seen.extent.low, seen.extent.high), values.data > seen.extent.high
            low, high = (spelled("date", end) if seen.kind == "date" else number(end, 6) for end in ends)
            later |= above & (name in times)
            outside = (values.data < ends[0]) | (above & (name not in times))
            reasons.append((outside, f"{name} is outside its fitted range of {low} to {high}"))
    reasons.append((impossible, f"the model rules out the value of {fit.response.name}"))
    rows = np.any([rows for rows, _ in reasons], axis=0)
    reasons.append((cloud.outside(new.x) & ~(rows | later), "no fitted row comes near this combination of values"))
    counts = Counter({text: int(own.sum()) for own, text in reasons})
    unlike = Tally.of(block.rows[rows | reasons[-1][0]])
    return _Unlike(unlike, len(block), int(later.sum()), int(gaps.sum()), int(impossible.sum()), +counts)


def _verdict(concern: str, p_value: float, excess: float, matters: float) -> Verdict:
    if p_value < _CLEAR[concern]:
        return "problem" if excess >= matters else "note" if excess >= matters / 2 else "ok"
    return "unclear" if p_value < SUGGESTIVE and excess >= matters else "ok"


def _tails(share: float, trials: float, a: float, b: float) -> tuple[float, float]:
    """The chances of a share so low, and so high, where each trial's chance is one draw from Beta(a, b)."""
    n = max(round(min(trials, _MOST_TRIALS)), 1)
    counts, seen = np.arange(n + 1), round(share * n)
    logs = special.betaln(counts + a, n - counts + b) - special.betaln(counts + 1, n - counts + 1)
    chances = np.exp(logs - special.logsumexp(logs))
    return min(float(chances[: seen + 1].sum()), 1.0), min(float(chances[seen:].sum()), 1.0)
