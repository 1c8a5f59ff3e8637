"""Diagnose, search, recheck the finalists, and fit the winner on every row."""

import math
from typing import NamedTuple

from residql.diagnose.check import check
from residql.diagnose.finding import Diagnosis
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.model.fit import fit
from residql.model.model import Model
from residql.select.improve.means import Errors, held_out, log_link_rival
from residql.select.improve.outcome import Candidate, Figures, Improvement, Step
from residql.select.improve.shortlist import Entry, on_sample, shortlist
from residql.select.improve.steps import steps_to
from residql.syntax.printer import formula_text
from residql.words import counted, listing

# What a change of form can cure. Outliers and dependence need the user's knowledge of the rows.
_CURABLE = frozenset(("linearity", "interaction", "variance", "normality"))
_PROBLEM_PRICE = 3.0
_FEWEST_SPARE_ROWS = 5
_UNMEASURED = (math.nan, math.nan)
_OPTIMISTIC = (
    "These rows chose this model, so its p-values, intervals and error are optimistic. Confirm it on new rows, with "
    "`validate on TABLE`."
)


class _Finalist(NamedTuple):
    entry: Entry
    model: Model | None  # on the sample
    problems: tuple[str, ...]
    objection: str | None

    @property
    def rank(self) -> float:
        return self.entry.score + _PROBLEM_PRICE * len(_CURABLE.intersection(self.problems))


def improve(model: Model, name: str) -> Improvement:
    """`name` is for the revision, if there is one."""
    before = check(model, fixes=False)
    if reason := _why_not(model):
        return _outcome(model, model, before, f"{model.name} is unchanged: {reason}.", (), (), [])
    doubts = {finding.concern for finding in before.findings if finding.verdict in ("problem", "unclear")}
    entries = shortlist(model, sound=not doubts & _CURABLE)
    judge = entries[0].judge
    if doubts & _CURABLE:
        entries += log_link_rival(model, entries[0])
    finalists = sorted((_rechecked(model, before, entry) for entry in entries), key=lambda each: each.rank)
    best, winner, errors = _first_that_holds(model, finalists, name)
    rows = tuple(_candidate(model, each, each is winner, each.rank < winner.rank) for each in finalists)
    notes = [judge.space.untried] if judge.space.untried and (doubts & _CURABLE) else []
    if judge.bench.n < model.n:
        notes.append(f"The search used {judge.bench.n:,} of the {model.n:,} rows; the model is fitted on them all.")
    if best is model:
        return _outcome(model, model, before, _unchanged(model, before, doubts), (), rows, notes)
    steps = steps_to(winner.entry.judge, winner.entry.trial, winner.entry.written, model.spec)
    verdict = f"{best.name} revises {model.name} in {counted(len(steps), 'step')}, and is now the current model."
    return _outcome(model, best, before, verdict, steps, rows, [_OPTIMISTIC, *notes], errors)


def _why_not(model: Model) -> str | None:
    if model.exact:
        return "it fits exactly, so there is nothing left to explain"
    if model.df_residual < _FEWEST_SPARE_ROWS:
        return f"{counted(model.n, 'row')} are too few to tell one form of it from another"
    return None


def _rechecked(model: Model, before: Diagnosis, entry: Entry) -> _Finalist:
    if entry.spec == model.spec:
        return _Finalist(entry, model, before.problems, None)
    try:
        revised = on_sample(model, entry.spec)
    except ResidqlError as error:
        checkpoint()
        return _Finalist(entry, None, (), f"it cannot be fitted: {error.message}")
    return _Finalist(entry, revised, check(revised, fixes=False).problems, entry.objection)


def _first_that_holds(model: Model, finalists: list[_Finalist], name: str) -> tuple[Model, _Finalist, Errors]:
    """Any finalist that is passed over is given its objection."""
    for at, each in enumerate(finalists):
        if each.model is model:
            return model, each, _UNMEASURED
        if each.model is None or each.objection:
            continue
        try:
            errors, objection = held_out(model, each.model, each.entry)
            if not objection:
                whole = each.model.table is model.table
                best = each.model.named(name) if whole else fit(each.entry.spec, model.table, model.functions, name)
                return best, each, errors
        except ResidqlError as error:
            checkpoint()
            objection = error.message
        finalists[at] = each._replace(objection=objection)
    raise AssertionError("the original is always a finalist")


def _candidate(model: Model, each: _Finalist, chosen: bool, ahead: bool) -> Candidate:
    spec, parameters = each.entry.spec, each.model.parameters if each.model else math.nan
    note = each.objection if ahead or each.model is None else None
    formula, statement = formula_text(spec.formula), spec.statement(model.table)
    return Candidate(formula, statement, parameters, each.entry.score, each.problems, chosen, note)


def _unchanged(model: Model, found: Diagnosis, doubts: set[str]) -> str:
    if found.problems:
        return (
            f"{model.name} is unchanged: no transform, curve, interaction or variance model of its own columns does "
            f"clearly better, and `check` still finds fault with {listing(found.problems)}."
        )
    said = "`check` finds no clear problem" if doubts else "`check` finds no problem"
    return f"{model.name} is unchanged: {said}, and no revision does clearly better."


def _figures(model: Model, found: Diagnosis, rmse: float) -> Figures:
    deviance, size = -2 * model.log_likelihood, model.parameters
    aic, bic = deviance + 2 * size, deviance + math.log(model.n) * size
    return Figures(model.name, model.formula, model.statement, size, aic, bic, rmse, found.problems)


def _outcome(
    model: Model,
    best: Model,
    before: Diagnosis,
    verdict: str,
    steps: tuple[Step, ...],
    rows: tuple[Candidate, ...],
    notes: list[str],
    errors: Errors = _UNMEASURED,
) -> Improvement:
    after = check(best)
    return Improvement(
        changed=best is not model,
        name=best.name,
        formula=best.formula,
        statement=best.statement,
        response=model.response.name,
        verdict=verdict,
        steps=steps,
        before=_figures(model, before, errors[0]),
        after=_figures(best, after, errors[1]),
        rows=rows,
        remaining=tuple(finding for finding in after.findings if finding.verdict in ("problem", "unclear")),
        suggestions=tuple(each for each in after.findings if each.concern == "omitted" and each.verdict == "note"),
        notes=tuple(notes),
        model=best,
    )
