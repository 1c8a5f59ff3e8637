"""Whether the predictions are off: overall, for a group, along a predictor, or over time."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from residql.diagnose.checker import inapplicable
from residql.diagnose.finding import Finding, Verdict
from residql.diagnose.monitor.shifts import FEWEST_ROWS, SUGGESTIVE, CaseScores, Shift
from residql.diagnose.phrases import columns_of, exprs_of, percent, sentence
from residql.engine.arrays import Mask
from residql.engine.distributions import t_two_sided
from residql.formula.terms import label
from residql.model.grouping import crossed
from residql.model.held_out import origin_of
from residql.model.loaded import is_loaded
from residql.model.model import Model
from residql.search.rows import Explanatory
from residql.syntax.expressions import Expr, Name
from residql.syntax.printer import quoted_text
from residql.words import counted, number

# Each concern's share of the false alarms, and the least shift that matters to it, in residual SDs.
LEVELS = {"bias": 0.02, "groups": 0.008, "linearity": 0.008, "drift": 0.006}
_MATTERS = {"bias": 0.1, "groups": 0.25, "linearity": 0.25, "drift": 0.25}
_FEW_CODES = 12
_MOST = 0.6  # of the clearest shift, for the overall one to be told first
_RIVAL = 0.8  # of the clearest shift's statistic, for another account of it to be worth telling
_ALL_WELL = {
    "groups": "No group's predictions are off.",
    "linearity": "The predictions are not off along any predictor.",
    "drift": "The errors do not drift with time or row order.",
}
_NOTHING = {
    "groups": f"There is no group of {FEWEST_ROWS} rows or more.",
    "linearity": "No number varies over enough rows.",
    "drift": "The rows are too few, or sorted by the response.",
}


class Watched(NamedTuple):
    concern: str
    variable: Explanatory
    known: Mask
    wanted: bool = True  # false for a column that neither the model nor the user named


class Found(NamedTuple):
    errors: CaseScores
    shift: Shift
    wanted: bool = True


def bias_findings(
    model: Model, asked: Sequence[str], against: Sequence[Expr], only: bool = False, strict: float = 1.0
) -> list[Finding]:
    """The clearest comes first. `against` are watched too and, with `only`, no other unused column is.

    `strict` scales the levels of the tests.
    """
    parts = [CaseScores(own) for own in (model, model.chance) if own]
    watched = {errors: list(_watched(errors, against, only)) for errors in parts}

    def worst(concern: str, less: Found | None = None) -> Found | None:
        if concern == "bias":
            tried = [(errors, errors.within(errors.cases.drawn), True) for errors in parts]
        else:
            tried = [
                (errors, errors.along(own.variable, own.known, _part(less, errors)), own.wanted)
                for errors in parts
                for own in watched[errors]
                if own.concern == concern
            ]
        found = [Found(errors, shift, wanted) for errors, shift, wanted in tried if shift]
        found = [
            own._replace(shift=own.shift._replace(p_value=min(own.shift.p_value * len(found), 1))) for own in found
        ]
        return min(found, key=lambda own: (verdict(concern, own) != "problem", -_clarity(own)), default=None)

    def verdict(concern: str, found: Found) -> Verdict:
        shift = found.shift
        size = abs(shift.size) / shift.unit / _MATTERS[concern] / (1 if shift.others is None else 2)
        if shift.p_value < LEVELS[concern] * strict:
            return "problem" if size >= 1 and (found.wanted or _is_new(found)) else "note" if size >= 0.5 else "ok"
        return "unclear" if shift.p_value < SUGGESTIVE and size >= 1 and found.wanted else "ok"

    worsts = {concern: worst(concern) for concern in LEVELS if concern in asked}
    problems = {concern: own for concern, own in worsts.items() if own and verdict(concern, own) == "problem"}
    lead = max(problems, key=lambda concern: _clarity(problems[concern]), default=None)
    if lead and "bias" in problems and abs(problems["bias"].shift.size) > _MOST * abs(problems[lead].shift.size):
        lead = "bias"
    findings = []
    for concern, found in worsts.items():
        if found is None:
            few = Finding(concern, "skipped", f"{counted(model.whole.n, 'row')} cannot show it.")
            findings.append(few if concern == "bias" else inapplicable(concern, _NOTHING[concern]))
            continue
        finding = _finding(concern, found, verdict(concern, found), model)
        if lead and concern not in (lead, "bias") and finding.verdict != "ok":
            left = worst(concern, problems[lead])
            if left and left.shift.p_value > LEVELS[concern]:
                source = "the overall bias" if lead == "bias" else f"the bias {_where(problems[lead])}"
                rival = lead != "bias" and _clarity(found) > _RIVAL * _clarity(problems[lead])
                said = (finding.headline, f"That may come from {source}.") if rival else (f"Only {source} shows.",)
                finding = finding.saying(*said, verdict="note" if rival else "ok", cause=lead)
        findings.append(finding)
    return sorted(findings, key=lambda finding: finding.concern != lead)


def _part(found: Found | None, errors: CaseScores) -> Shift | None:
    return found.shift if found and found.errors is errors else None


def _clarity(found: Found) -> float:
    return abs(found.shift.statistic)


def _watched(errors: CaseScores, against: Sequence[Expr], only: bool) -> Iterator[Watched]:
    cases, model = errors.cases, errors.model
    clock, everywhere = model.table.implied.clock, np.ones(len(cases.rows), dtype=bool)
    exposure = [cases.predictor(offset.children[0]) for offset in model.recipe.offsets if model.recipe.width]
    absorbed = [cases.predictor(own) for expr in model.spec.absorbed for own in crossed(expr)]
    named = dict.fromkeys([*cases.predictors, *exposure, *absorbed, *map(cases.predictor, against)])
    for own in (*named, *(() if only else (own for own in cases.unused if own not in named))):
        known = everywhere if own.levels else everywhere & cases.known(own)
        timed = own.kind == "date" or own.expr == Name(clock.time or "")
        grouping = own.levels or own in absorbed or (own.distinct <= (2 if own in named else _FEW_CODES) and not timed)
        if own.distinct < 2 or (grouping and own.columns and set(own.columns) <= set(errors.grouped_by)):
            continue
        if grouping or timed or own in named:
            concern = "groups" if grouping else "drift" if timed else "linearity"
            yield Watched(concern, _as_levels(own) if grouping else own, known, own in named or timed)
    if (len(cases.predictors) != 1 or model.recipe.offsets) and np.ptp(cases.linear.values):
        yield Watched("linearity", cases.linear, everywhere)
    steps = np.sign(np.diff(cases.response[cases.drawn]))
    if abs(steps.sum()) < 0.9 * np.abs(steps).sum():
        yield Watched("drift", Explanatory(None, cases.rows.astype(np.float64)), everywhere)


def _as_levels(own: Explanatory) -> Explanatory:
    if own.levels:
        return own
    first = np.unique(own.codes, return_index=True)[1].tolist()
    return Explanatory(own.expr, own.codes.astype(np.float64), tuple(map(own.spelled_at, first)), own.kind)


def _is_new(found: Found) -> bool:
    """Whether a bias by a column that the model leaves out was absent when it was fitted.

    Without the fitted rows, the sign of that is a bias overall: one that was always there is offset by other groups.
    """
    errors, shift, origin = found.errors, found.shift, origin_of(found.errors.model)
    assert shift.along and shift.along.expr
    before = None
    if not is_loaded(origin) and set(shift.along.columns) <= origin.table.columns.keys():
        fitted = CaseScores(origin)
        own, level = (
            _as_levels(fitted.cases.predictor(shift.along.expr)),
            shift.along.spelled_at(int(shift.rows.argmax())),
        )
        before = fitted.within(own.codes == own.levels.index(level)) if level in own.levels else None
    if before:
        return bool((shift.size - before.size) * np.sign(shift.size) > 2.33 * np.hypot(shift.own, before.own))
    overall = errors.within(errors.cases.drawn)
    return bool(overall and overall.size * shift.size > 0 and t_two_sided(overall.statistic, np.inf) < 0.05)


def _finding(concern: str, found: Found, verdict: Verdict, model: Model) -> Finding:
    errors, shift = found.errors, found.shift
    finding = Finding(
        concern,
        verdict,
        method="mean error over its standard error",
        statistic=float(shift.statistic),
        p_value=shift.p_value,
        effect=float(shift.size / shift.unit),
        kind="shift",
        of_chance=errors.model is model.chance,
    )
    missed = partial(_missed, errors)
    if concern == "bias":
        rows = counted(errors.model.observations, "positive row" if errors.model.chance else "row")
        said = f"Over {'a sample of the' if errors.cases.is_sample else 'all'} {rows}, {missed(shift.rows)}"
        return finding.saying(f"{said}{', which is within chance or too little to matter' * (verdict == 'ok')}.")
    if verdict == "ok":
        return finding.saying(_ALL_WELL[concern])
    said = f"{_where(found)}, {missed(shift.rows)}"
    if shift.others is not None:
        said += f"; {_where(found, shift.others)}, {missed(shift.others)}"
    unused = "" if found.wanted else f"The model does not use {label(exprs_of(shift.along)[0])}."
    old = "Nothing shows that this is new since the fit." if verdict == "note" and not found.wanted else ""
    about = exprs_of(shift.along)
    headline = f"Among positive amounts, {said}." if errors.model.chance else f"{sentence(said)}."
    return finding.saying(headline, unused, old, variables=columns_of(shift.along), about=about)


def _where(found: Found, rows: Mask | None = None) -> str:
    cases, along = found.errors.cases, found.shift.along
    assert along is not None
    places = np.flatnonzero(found.shift.rows if rows is None else rows)
    low, high = (int(places[end(along.values[places])]) for end in (np.argmin, np.argmax))
    if along.expr is None and along is not cases.linear:
        return f"in rows {cases.rows[low]} to {cases.rows[high]}"
    ends = along.spelled_at(low), along.spelled_at(high)
    if along is cases.linear:
        least, most = np.sort(cases.model.scale.inverse(along.values[[low, high]]))
        ends = number(least, 3), number(most, 3)
    span = f"{ends[0]} to {ends[1]}" if ends[0] != ends[1] else ends[0]
    count = "the rows" if cases.is_sample else f"the {counted(len(places), 'row')}"
    name = "the prediction" if along is cases.linear else along.name
    return f"in {count} where {name} is {quoted_text(span) if along.kind == 'text' else span}"


def _missed(errors: CaseScores, rows: Mask) -> str:
    """A clause on how these rows' responses compare with their predictions."""
    model, fitted, design = errors.model, errors.cases.fitted, errors.cases.fitted.design
    trials = design.precisions if design.precisions is not None and model.family.discrete else 1.0
    weights, name = (errors.counts * trials)[rows], model.response.name
    observed, predicted = (float(np.average(own[rows], weights=weights)) for own in (fitted.observed, fitted.fitted))
    if model.family.name == "binomial":
        return f"the share with {name} is {percent(observed)}, against a predicted {percent(predicted)}"
    if model.family.link.steps:
        return f"{name} averages {number(observed, 3)}, against a predicted {number(predicted, 3)}"
    gap, shift = observed - predicted, errors.within(rows)
    if shift and (errors.clipped or model.method.centre != "mean" or not model.family.is_normal):
        gap = shift.size
    side = "above" if gap > 0 else "below"
    if [step.kind for step in model.scale.steps] == ["log"]:
        size = percent(abs(float(np.expm1(gap)))) if gap < 1 else f"a factor of {number(np.exp(gap), 2)}"
        return f"{name} is typically {size} {side} its prediction"
    latent = "latent " * (not model.family.is_normal)
    return f"{latent}{label(model.spec.formula.left)} averages {number(abs(gap), 2)} {side} its prediction"
