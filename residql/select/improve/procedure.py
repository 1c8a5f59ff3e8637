"""Chooses between a new family and a new form, and reports what came of it."""

import math
from collections.abc import Sequence

from residql.diagnose.check import check
from residql.diagnose.finding import Diagnosis
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.model.model import Model
from residql.search.climb import MOST_ADDED
from residql.search.ranking import AS_GOOD
from residql.select.improve.held_out import HeldOut
from residql.select.improve.outcome import Figures, Improvement
from residql.select.improve.route import CURABLE, Route, by_family, by_form, family_fault, with_counts_mended
from residql.select.likelihood import atoms
from residql.words import counted

_FEWEST_SPARE_ROWS = 5
_OPTIMISTIC = (
    "These rows chose this model, so its p-values, intervals and error are optimistic. Confirm it on new rows, with "
    "`validate on TABLE`."
)


def improve(model: Model, name: str) -> Improvement:
    """`name` is for the revision, if there is one."""
    before = check(model, sized=False)
    if reason := _why_not(model):
        return _outcome(model, model, before, before, f"{model.name} is unchanged: {reason}.", Route(model.spec))
    route, held_out = _best_route(model, before)
    if not route.steps:
        return _outcome(model, model, before, before, _unchanged(model, before), route)
    route, best, after = with_counts_mended(route, held_out)
    best, notes = best.named(name), [_OPTIMISTIC, *route.notes]
    if model.df_residual - best.df_residual >= MOST_ADDED - 1 and model.n == best.n:
        notes.append(f"One search adds at most {MOST_ADDED} coefficients; `improve` again to go further.")
    if held_out.split.related:
        notes.append(f"The rows are related, so the held-out error comes from {held_out.split.description}.")
    verdict = f"{best.name} revises {model.name} in {counted(len(route.steps), 'step')}, and is now the current model."
    errors = held_out.figures(model.spec, route.spec) if best.response.expr == model.response.expr else ({}, {})
    return _outcome(model, best, before, after, verdict, route._replace(notes=tuple(notes)), errors)


def _why_not(model: Model) -> str | None:
    if model.exact:
        return "it fits exactly, so there is nothing left to explain"
    if model.df_residual < _FEWEST_SPARE_ROWS:
        return f"{counted(model.observations, 'row')} are too few to tell one form of it from another"
    return None


def _best_route(model: Model, found: Diagnosis) -> tuple[Route, HeldOut]:
    """Another family, if `check` calls for one and its means end as good as those of any new form."""
    held_out, fault = HeldOut(model), family_fault(model, found)
    yes_or_no = any(own.kind == "yes or no" for own in found.findings)

    def by_form_instead() -> Route:
        """No new form keeps a chance between 0 and 1."""
        return Route(model.spec) if yes_or_no else by_form(model, found, held_out)

    if not (fault and fault.revision):
        return by_form_instead(), held_out
    try:
        cured = held_out.on_every_row(fault.revision)
        if cured.response.expr != model.response.expr:  # two codes have become an event, with errors of its own
            return by_family(model, fault, cured, held_out := HeldOut(cured)), held_out
        route = by_family(model, fault, cured, held_out)
        plain = by_form_instead()
        if all(held_out.serves(route.spec, rival, AS_GOOD) for rival in (model.spec, plain.spec)):
            return route, held_out
        why = "its means are worse on rows held out"
    except ResidqlError as error:
        checkpoint()  # running out of time is no fault of the family
        held_out, why = HeldOut(model), error.message
        plain = by_form_instead()
    return plain._replace(notes=(*plain.notes, f"`{fault.fix}` was not taken: {why}.")), held_out


def _unchanged(model: Model, found: Diagnosis) -> str:
    if found.problems:
        left = "a problem" if len(found.problems) == 1 else "problems"
        return f"{model.name} is unchanged: `check` finds {left}, but no revision that was tried does clearly better."
    doubts = any(each.verdict == "unclear" and each.concern in CURABLE for each in found.findings)
    return (
        f"{model.name} is unchanged: `check` finds no {'clear ' * doubts}problem, and no revision does clearly better."
    )


def _figures(model: Model, found: Diagnosis, errors: dict[str, float]) -> Figures:
    deviance, size = -2 * model.log_likelihood, model.parameters
    rmse, log_loss = (errors.get(name, math.nan) for name in ("rmse", "log_loss"))
    aic, bic = deviance + 2 * size, deviance + math.log(model.whole.observations) * size
    return Figures(model.name, model.formula, model.statement, size, aic, bic, rmse, log_loss, found.problems)


def _outcome(
    model: Model,
    best: Model,
    before: Diagnosis,
    after: Diagnosis,
    verdict: str,
    route: Route,
    errors: Sequence[dict[str, float]] = ({}, {}),
) -> Improvement:
    checked = {model.statement: before.problems, best.statement: after.problems}
    return Improvement(
        changed=best is not model,
        name=best.name,
        formula=best.formula,
        statement=best.statement,
        response=model.response.name,
        verdict=verdict,
        steps=route.steps,
        before=_figures(model, before, errors[0]),
        after=_figures(best, after, errors[1]),
        rows=tuple(row._replace(problems=checked.get(row.statement)) for row in route.rows),
        remaining=tuple(finding for finding in after.findings if finding.verdict in ("problem", "unclear")),
        suggestions=tuple(each for each in after.findings if each.concern == "omitted" and each.verdict == "note"),
        notes=route.notes,
        model=best,
        likelihoods_compare=atoms(best) == atoms(model),
    )
