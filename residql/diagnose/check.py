"""Judges a model's residuals: what is wrong, whether it matters, and what would fix it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.checker import Checker
from residql.diagnose.concerns import JUDGES, TAKE_COLUMNS, independence
from residql.diagnose.finding import Diagnosis, Finding
from residql.diagnose.fixes import revised, with_fix
from residql.diagnose.registry import CONCERNS
from residql.diagnose.thresholds import FEWEST_DF
from residql.engine.influence import largest
from residql.errors import ResidqlError
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.search.evidence import evidence_of
from residql.syntax.expressions import Expr
from residql.words import counted, listing

# Faults in the data come before faults in the mean, and those before faults in the errors.
_FIX_FIRST: tuple[str, ...] = ("omitted", "influence", "outliers", "groups")
_FIX_FIRST += ("linearity", "interaction", "variance", "independence", "normality")
_OF_CHANCE = ("linearity", "interaction", "independence", "omitted")


@np.errstate(all="ignore")
def check(
    model: Model, concerns: Sequence[str] = (), against: Sequence[Expr] = (), fixes: bool = True, sized: bool = True
) -> Diagnosis:
    """`concerns` defaults to all; `against` is a resolved `vs` clause; without `fixes`, none is tried or offered.

    Without `sized`, the search's moves are offered as ever, but no refit measures how much of a fault each leaves.
    """
    asked = tuple(dict.fromkeys(concerns or CONCERNS))
    if against and not any(concern in TAKE_COLUMNS for concern in asked):
        hint = f"`vs` goes with {listing(TAKE_COLUMNS, 'or')}"
        raise ResidqlError(f"{listing(asked)} cannot be checked against a column", hint, against[0].span)
    if reason := _unjudgeable(model):
        return Diagnosis(model.name, (), _largest(model), tuple(Finding(name, "skipped", reason) for name in asked))
    checker, found = _findings(model, asked, against, not concerns, fixes, sized)
    if model.chance and (of_chance := [concern for concern in asked if concern in _OF_CHANCE]):
        others = {
            own.concern: own for own in _findings(model.chance, of_chance, against, not concerns, fixes, sized)[1]
        }
        found = [_graver_part(model, own, others.get(own.concern)) for own in found]
    return Diagnosis(model.name, _in_order(found, model.spec), _largest(model), tuple(found), tuple(_notes(checker)))


def _findings(
    model: Model, asked: Sequence[str], against: Sequence[Expr], whole: bool, fixes: bool, sized: bool
) -> tuple[Checker, list[Finding]]:
    """`check residuals vs z`, which is `whole`, adds z to the usual search; `check variance vs z` looks at z alone."""
    checker = Checker(evidence_of(model), JUDGES)
    if against and whole and checker.finding("independence", against).verdict in ("problem", "unclear"):
        checker = checker.once(independence.along, tuple(against))  # the rest are judged with that allowed for
    found = []
    for concern in asked:
        columns = tuple(against) if concern in TAKE_COLUMNS else ()
        if whole and checker.finding(concern).gravity < checker.finding(concern, columns).gravity:
            columns = ()
        finding = checker.finding(concern, columns)
        tried_on = independence.on_linked_rows(checker, columns) if concern == "independence" else checker
        found.append(replace(with_fix(tried_on, finding, columns, sized) if fixes else finding, remedies=tuple))
    return checker, found


def _graver_part(model: Model, amount: Finding, chance: Finding | None) -> Finding:
    """Of a two-part model, whose parts share their terms and standard errors."""
    if chance is None or chance.gravity >= amount.gravity or chance.verdict == "ok":
        return amount
    found = chance.adding(f"This is in the chance that {model.response.name} is positive.", of_chance=True)
    if not (own := chance.revision):
        return found
    formula = replace(own.formula, left=model.spec.formula.left)
    return revised(model, found, replace(model.spec, formula=formula, where=own.where, errors=own.errors))


def _unjudgeable(model: Model) -> str | None:
    if model.exact:
        return "The fit is exact, so there are no residuals to judge."
    if model.df_residual < FEWEST_DF:
        size = f"{counted(model.n, 'row')} and {counted(round(model.n - model.df_residual), 'coefficient')}"
        return f"With {size}, the residuals are too few to judge."
    return None


def _in_order(findings: list[Finding], spec: ModelSpec) -> tuple[str, ...]:
    """After faults in the data, a fix that clears several problems comes first: it may explain the rest."""
    problems = [finding for finding in findings if finding.verdict == "problem"]

    def rank(finding: Finding) -> tuple[bool, bool, bool, int, int]:
        shared = sum(other.revision == finding.revision for other in problems) if finding.revision else 1
        place = _FIX_FIRST.index(finding.concern)
        if finding.concern == "independence" and finding.revision and finding.revision.absorbed != spec.absorbed:
            place = _FIX_FIRST.index("groups")  # it changes what every slope means
        return finding.kind != "mistake", not finding.urgent, place > _FIX_FIRST.index("groups"), -shared, place

    return tuple(finding.concern for finding in sorted(problems, key=rank))


def _largest(model: Model) -> tuple[int, ...]:
    if model.exact:
        return ()
    fitted = model.sample.fitted
    return tuple(fitted.rows[largest(np.abs(fitted.whitened_residual), 3)].tolist())


def _notes(checker: Checker) -> Iterator[str]:
    cases, model = checker.cases, checker.model
    if cases.is_sample:
        sample = f"a sample of {len(cases.rows):,} of the {model.observations:,} rows"
        yield f"Patterns are judged on {sample}. Counts and named rows come from them all."
    if model.spec.weighting == "sampling":
        yield "The spread is judged with the sampling weights, and other patterns with each row counting once."
