"""Judges a model's residuals: what is wrong, whether it matters, and what would fix it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.checker import Checker
from residql.diagnose.concerns import JUDGES, TAKE_COLUMNS, independence
from residql.diagnose.finding import Diagnosis, Finding
from residql.diagnose.fixes import with_fix
from residql.diagnose.registry import CONCERNS
from residql.diagnose.thresholds import FEWEST_DF
from residql.engine.influence import largest
from residql.errors import ResidqlError
from residql.model.model import Model
from residql.search.evidence import evidence_of
from residql.syntax.expressions import Expr
from residql.words import counted, listing

# Faults in the data come before faults in the mean, and those before faults in the errors.
_FIX_FIRST = ("influence", "outliers", "groups", "linearity", "interaction", "variance", "independence", "normality")


@np.errstate(all="ignore")
def check(model: Model, concerns: Sequence[str] = (), against: Sequence[Expr] = (), fixes: bool = True) -> Diagnosis:
    """`concerns` defaults to all; `against` is a resolved `vs` clause; without `fixes`, none is tried or offered."""
    asked = tuple(dict.fromkeys(concerns or CONCERNS))
    if against and not any(concern in TAKE_COLUMNS for concern in asked):
        hint = f"`vs` goes with {listing(TAKE_COLUMNS, 'or')}"
        raise ResidqlError(f"{listing(asked)} cannot be checked against a column", hint, against[0].span)
    if reason := _unjudgeable(model):
        return Diagnosis(model.name, (), _largest(model), tuple(Finding(name, "skipped", reason) for name in asked))
    checker = Checker(evidence_of(model), JUDGES)
    if against and not concerns and checker.finding("independence", against).verdict in ("problem", "unclear"):
        checker = checker.once(independence.along, tuple(against))  # the rest are judged with that allowed for
    found = []
    for concern in asked:
        columns = tuple(against) if concern in TAKE_COLUMNS else ()
        # `check residuals vs z` adds z to the usual search; `check variance vs z` looks at z alone.
        if not concerns and checker.finding(concern).gravity < checker.finding(concern, columns).gravity:
            columns = ()
        finding = checker.finding(concern, columns)
        found.append(replace(with_fix(checker, finding, columns) if fixes else finding, remedies=tuple))
    return Diagnosis(model.name, _in_order(found), _largest(model), tuple(found), _notes(checker))


def _unjudgeable(model: Model) -> str | None:
    if model.exact:
        return "The fit is exact, so there are no residuals to judge."
    if model.df_residual < FEWEST_DF:
        size = f"{counted(model.n, 'row')} and {counted(round(model.n - model.df_residual), 'coefficient')}"
        return f"With {size}, the residuals are too few to judge."
    return None


def _in_order(findings: list[Finding]) -> tuple[str, ...]:
    """After faults in the data, a fix that clears several problems comes first: it may explain the rest."""
    problems = [finding for finding in findings if finding.verdict == "problem"]

    def rank(finding: Finding) -> tuple[bool, bool, bool, int, int]:
        shared = sum(other.revision == finding.revision for other in problems) if finding.revision else 1
        place = _FIX_FIRST.index(finding.concern)
        return finding.kind != "mistake", not finding.urgent, place > _FIX_FIRST.index("groups"), -shared, place

    return tuple(finding.concern for finding in sorted(problems, key=rank))


def _largest(model: Model) -> tuple[int, ...]:
    if model.exact:
        return ()
    fitted = model.sample.fitted
    return tuple(fitted.rows[largest(np.abs(fitted.whitened_residual), 3)].tolist())


def _notes(checker: Checker) -> tuple[str, ...]:
    cases = checker.cases
    if not cases.is_sample:
        return ()
    sample = f"a sample of {len(cases.rows):,} of the {cases.model.n:,} rows"
    return (f"Patterns are judged on {sample}. Counts and named rows come from them all.",)
