"""Takes the search's moves, starting with the one that `check` offers, as far as they pay on rows held out."""

import math
from collections.abc import Iterator, Sequence

from residql.diagnose.check import check
from residql.diagnose.finding import Diagnosis
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.model.fit import fit
from residql.model.model import Model
from residql.search.climb import MOST_ADDED
from residql.search.moves import Move, Search, search_of
from residql.search.ranking import AS_GOOD, Finalist
from residql.select.improve.held_out import HeldOut
from residql.select.improve.outcome import Figures, Improvement, Revision, Step
from residql.select.improve.steps import steps_of, untried
from residql.syntax.printer import formula_text
from residql.words import counted

# What a change of form can cure. Outliers and dependence need the user's knowledge of the rows.
_CURABLE = frozenset(("linearity", "interaction", "variance", "normality"))
_FEWEST_SPARE_ROWS = 5
_SOUND_MARGIN = 4.0  # what a revision must gain, beyond its price, where `check` finds no problem that it could cure
_OPTIMISTIC = (
    "These rows chose this model, so its p-values, intervals and error are optimistic. Confirm it on new rows, with "
    "`validate on TABLE`."
)


def improve(model: Model, name: str) -> Improvement:
    """`name` is for the revision, if there is one."""
    before = check(model)
    if reason := _why_not(model):
        return _outcome(model, model, before, f"{model.name} is unchanged: {reason}.")
    search, held_out = search_of(model), HeldOut(model)
    sound, first = _CURABLE.isdisjoint(before.problems), _first_fix(model, before)
    best, moves, objections = model, list[Move](), dict[Finalist, str]()
    for finalist in search.finalists:
        unchanged = finalist.candidate == search.candidates.start
        if sound and unchanged:
            break
        if sound and finalist.score > -_SOUND_MARGIN:
            objections[finalist] = "it gains too little to change a sound model"
            continue
        try:
            if moves := _paying(search.path(finalist.candidate, first, spread=not sound), held_out):
                best = held_out.fitted(moves[-1].spec)
                best = best.named(name) if best.n == model.n else fit(best.spec, model.table, model.functions, name)
                break
            objections[finalist] = "its means are worse on rows held out"
        except ResidqlError as error:
            checkpoint()
            moves, objections[finalist] = [], error.message
        if unchanged:
            break
    rows = tuple(_revisions(search, model, moves, objections))
    notes = [] if sound else list(untried(search))
    if search.cases.is_sample:
        notes.append(f"The search used {search.cases.size:,} of the {model.n:,} rows; the model is fitted on them all.")
    if not moves:
        return _outcome(model, model, before, _unchanged(model, before), rows=rows, notes=notes)
    if model.df_residual - best.df_residual >= MOST_ADDED - 1:
        notes.append(f"One search adds at most {MOST_ADDED} coefficients; `improve` again to go further.")
    verdict = f"{best.name} revises {model.name} in {counted(len(moves), 'step')}, and is now the current model."
    steps, notes = steps_of(search, moves), [_OPTIMISTIC, *notes]
    if held_out.split.related:
        notes.append(f"The rows are related, so the held-out error comes from {held_out.split.description}.")
    return _outcome(model, best, before, verdict, steps, rows, notes, held_out.figures(moves[-1].spec))


def _why_not(model: Model) -> str | None:
    if model.exact:
        return "it fits exactly, so there is nothing left to explain"
    if model.df_residual < _FEWEST_SPARE_ROWS:
        return f"{counted(model.n, 'row')} are too few to tell one form of it from another"
    return None


def _first_fix(model: Model, found: Diagnosis) -> Move | None:
    """The move that `check` offers for its first problem of form."""
    findings = {finding.concern: finding for finding in found.findings}
    offered = (findings[concern].revision for concern in found.problems if concern in _CURABLE)
    spec = next(filter(None, offered), None)
    return search_of(model).offered.get(spec) if spec else None


def _paying(path: list[Move], held_out: HeldOut) -> list[Move]:
    """The longest start of the path whose means are no worse than the model's own, or than before a last reweighting.

    A new scale or spread mends the intervals, so it is worth having even where the means are only as good.
    """
    for size in range(len(path), 0, -1):
        moves, last = path[:size], path[size - 1]
        mends = any(move.kind in ("response", "method", "variance") for move in moves)
        if last.kind == "variance" and size > 1 and not held_out.serves(last.spec, moves[-2].spec, AS_GOOD):
            continue
        if all(held_out.serves(last.spec, rival, AS_GOOD if mends else 1.0) for rival in held_out.rivals):
            return moves
    return []


def _revisions(search: Search, model: Model, moves: list[Move], objections: dict[Finalist, str]) -> Iterator[Revision]:
    """The finalists, with the model that was taken in the place of the one that it came from."""
    taken = moves[-1].spec if moves else model.spec
    scale = moves[-1].candidate.scale if moves else None
    chosen = next(
        own
        for own in search.finalists
        if (own not in objections and own.candidate.scale is scale)
        or (not moves and own.candidate == search.candidates.start)
    )
    for finalist in search.finalists:
        spec = taken if finalist is chosen else search.candidates.spec(finalist.candidate)
        note = objections.get(finalist) or (
            "its means are worse on rows left out" if finalist.worse else None
        )
        note = note if finalist.score < chosen.score else None
        yield Revision(
            formula_text(spec.formula), spec.statement(model.table), finalist.score, None, finalist is chosen, note
        )


def _unchanged(model: Model, found: Diagnosis) -> str:
    if found.problems:
        left = "a problem" if len(found.problems) == 1 else "problems"
        return f"{model.name} is unchanged: `check` finds {left}, but no revision that was tried does clearly better."
    doubts = any(each.verdict == "unclear" and each.concern in _CURABLE for each in found.findings)
    return (
        f"{model.name} is unchanged: `check` finds no {'clear ' * doubts}problem, and no revision does clearly better."
    )


def _figures(model: Model, found: Diagnosis, errors: dict[str, float]) -> Figures:
    deviance, size = -2 * model.log_likelihood, model.parameters
    rmse, log_loss = (errors.get(name, math.nan) for name in ("rmse", "log_loss"))
    aic, bic = deviance + 2 * size, deviance + math.log(model.n) * size
    return Figures(model.name, model.formula, model.statement, size, aic, bic, rmse, log_loss, found.problems)


def _outcome(
    model: Model,
    best: Model,
    before: Diagnosis,
    verdict: str,
    steps: tuple[Step, ...] = (),
    rows: tuple[Revision, ...] = (),
    notes: Sequence[str] = (),
    errors: Sequence[dict[str, float]] = ({}, {}),
) -> Improvement:
    after = before if best is model else check(best)
    checked = {model.statement: before.problems, best.statement: after.problems}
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
        rows=tuple(row._replace(problems=checked.get(row.statement)) for row in rows),
        remaining=tuple(finding for finding in after.findings if finding.verdict in ("problem", "unclear")),
        suggestions=tuple(each for each in after.findings if each.concern == "omitted" and each.verdict == "note"),
        notes=tuple(notes),
        model=best,
    )
