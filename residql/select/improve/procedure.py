"""Diagnose, search, recheck the finalists, and fit the winner on every row."""

import math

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
from residql.words import counted

# What a change of form can cure. Outliers and dependence need the user's knowledge of the rows.
_CURABLE = frozenset(("linearity", "interaction", "variance", "normality"))
_PROBLEM_PRICE = 2.0
_FEWEST_SPARE_ROWS = 5
_MOST_WITHOUT_A_LEAD = 100
_UNMEASURED = (math.nan, math.nan)
_OPTIMISTIC = (
    "These rows chose this model, so its p-values, intervals and error are optimistic. Confirm it on new rows, with "
    "`validate on TABLE`."
)


class _Finalist:
    """Fitted and rechecked only if it comes to matter."""

    def __init__(self, original: Model, before: Diagnosis, entry: Entry) -> None:
        self.entry, self._original = entry, original
        self.objection = entry.objection
        self.model = original if entry.spec == original.spec else None  # a revision is fitted on the sample
        self.diagnosis = before if self.model else None

    def recheck(self) -> None:
        if self.diagnosis is None and not self.objection:
            try:
                self.model = on_sample(self._original, self.entry.spec)
                self.diagnosis = check(self.model, fixes=False)
            except ResidqlError as error:
                checkpoint()
                self.objection = f"it cannot be fitted: {error.message}"

    @property
    def rank(self) -> float:
        """Until it is rechecked, as though it had every problem."""
        doubts = _doubts(self.diagnosis) if self.diagnosis else _CURABLE
        return self.entry.score + _PROBLEM_PRICE * len(doubts)

    def candidate(self, winner: "_Finalist") -> Candidate:
        spec, problems = self.entry.spec, self.diagnosis.problems if self.diagnosis else None
        note = self.objection if self.entry.score < winner.entry.score else None
        formula, statement = formula_text(spec.formula), spec.statement(self._original.table)
        return Candidate(formula, statement, self.entry.score, problems, self is winner, note)


def improve(model: Model, name: str) -> Improvement:
    """`name` is for the revision, if there is one."""
    before = check(model, fixes=False)
    if reason := _why_not(model, before):
        return _outcome(model, model, before, f"{model.name} is unchanged: {reason}.", (), (), [])
    doubts = _doubts(before)
    sound = _CURABLE.isdisjoint(before.problems)
    entries = shortlist(model, sound)
    judge = entries[0].judge
    # A pile of zeros is reported as a floor, which hides any curve from `check`.
    if not sound or "groups" in before.problems:
        entries += log_link_rival(model, entries[0])
    finalists = [_Finalist(model, before, entry) for entry in sorted(entries, key=lambda entry: entry.score)]
    best, winner, errors = _first_that_holds(model, finalists, name)
    rows = tuple(each.candidate(winner) for each in finalists)
    notes = [] if sound else judge.space.held_back
    if judge.bench.n < model.n:
        notes.append(f"The search used {judge.bench.n:,} of the {model.n:,} rows; the model is fitted on them all.")
    if best is model:
        return _outcome(model, model, before, _unchanged(model, before, doubts), (), rows, notes)
    steps = steps_to(winner.entry.judge, winner.entry.trial, winner.entry.written, model.spec)
    verdict = f"{best.name} revises {model.name} in {counted(len(steps), 'step')}, and is now the current model."
    return _outcome(model, best, before, verdict, steps, rows, [_OPTIMISTIC, *notes], errors)


def _doubts(found: Diagnosis) -> frozenset[str]:
    return _CURABLE.intersection(each.concern for each in found.findings if each.verdict in ("problem", "unclear"))


def _why_not(model: Model, found: Diagnosis) -> str | None:
    if model.exact:
        return "it fits exactly, so there is nothing left to explain"
    if model.df_residual < _FEWEST_SPARE_ROWS:
        return f"{counted(model.n, 'row')} are too few to tell one form of it from another"
    if len(model.recipe.predictors) > _MOST_WITHOUT_A_LEAD and not (found.problems or _doubts(found)):
        return "`check` finds no problem, and its predictors are too many to search without a lead"
    return None


def _leader(finalists: list[_Finalist]) -> _Finalist:
    """They come in order of score. The original is among them, and is never objected to."""
    leader: _Finalist | None = None
    for each in finalists:
        if leader is None or each.entry.score < leader.rank:
            each.recheck()
            if not each.objection and (leader is None or each.rank < leader.rank):
                leader = each
    assert leader is not None
    return leader


def _first_that_holds(model: Model, finalists: list[_Finalist], name: str) -> tuple[Model, _Finalist, Errors]:
    while (leader := _leader(finalists)).model is not model:
        assert leader.model is not None
        try:
            errors, leader.objection = held_out(model, leader.model, leader.entry)
            if leader.objection:
                continue
            if leader.model.table is model.table:
                return leader.model.named(name), leader, errors
            return fit(leader.entry.spec, model.table, model.functions, name), leader, errors
        except ResidqlError as error:
            checkpoint()
            leader.objection = error.message
    return model, leader, _UNMEASURED


def _unchanged(model: Model, found: Diagnosis, doubts: frozenset[str]) -> str:
    if found.problems:
        left = "a problem" if len(found.problems) == 1 else "problems"
        return f"{model.name} is unchanged: `check` finds {left}, but no revision that was tried does clearly better."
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
    remaining = tuple(finding for finding in after.findings if finding.verdict in ("problem", "unclear"))
    unused = (each for each in after.findings if each.concern == "omitted" and each.verdict == "note")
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
        remaining=remaining,
        suggestions=tuple(unused),
        notes=tuple(notes),
        model=best,
    )
