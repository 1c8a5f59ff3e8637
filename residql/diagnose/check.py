"""Judges a model's residuals: what is wrong, whether it matters, and what would fix it."""

from collections.abc import Sequence

import numpy as np

from residql.diagnose.concerns import JUDGES, REMEDIES, TAKE_COLUMNS
from residql.diagnose.finding import VERDICTS, Diagnosis, Finding
from residql.diagnose.fixes import Trials
from residql.diagnose.inquiry import Inquiry
from residql.diagnose.registry import CONCERNS
from residql.diagnose.thresholds import FEWEST_DF
from residql.engine.influence import largest
from residql.errors import ResidqlError
from residql.model.model import Model
from residql.syntax.expressions import Expr
from residql.words import counted, listing

# Faults in the data come before faults in the mean, and those before faults in the errors.
_FIX_FIRST = ("influence", "outliers", "groups", "linearity", "interaction", "variance", "independence", "normality")


def check(model: Model, concerns: Sequence[str] = (), against: Sequence[Expr] = (), fixes: bool = True) -> Diagnosis:
    """`concerns` defaults to all; `against` is a resolved `vs` clause; without `fixes`, none is tried or offered."""
    asked = tuple(dict.fromkeys(concerns or CONCERNS))
    if against and not any(concern in TAKE_COLUMNS for concern in asked):
        hint = f"`vs` goes with {listing(TAKE_COLUMNS, 'or')}"
        raise ResidqlError(f"{listing(asked)} cannot be checked against a column", hint, against[0].span)
    with np.errstate(all="ignore"):
        if reason := _unjudgeable(model):
            return Diagnosis(model.name, (), _largest(model), tuple(Finding(name, "skipped", reason) for name in asked))
        inquiry = Inquiry(model, JUDGES)
        used = {concern: _columns_for(inquiry, concern, against, alone=bool(concerns)) for concern in asked}
        found = {concern: inquiry.finding(concern, used[concern]) for concern in asked}
        if fixes:
            trials = Trials(inquiry, JUDGES)
            for concern in sorted(found.keys() & REMEDIES.keys(), key=list(REMEDIES).index):
                finding = found[concern]
                if finding.verdict in ("problem", "unclear") or (concern, finding.verdict) == ("omitted", "note"):
                    found[concern] = trials.fixed(finding, REMEDIES[concern](inquiry, used[concern]), used[concern])
        notes = tuple(filter(None, [inquiry.subject.note]))
        return Diagnosis(model.name, _in_order(list(found.values())), _largest(model), tuple(found.values()), notes)


def _unjudgeable(model: Model) -> str | None:
    if model.exact:
        return "The fit is exact, so there are no residuals to judge."
    if model.df_residual < FEWEST_DF:
        size = f"{counted(model.n, 'row')} and {counted(round(model.n - model.df_residual), 'coefficient')}"
        return f"With {size}, the residuals are too few to judge."
    return None


def _columns_for(inquiry: Inquiry, concern: str, against: Sequence[Expr], alone: bool) -> Sequence[Expr]:
    """`check residuals vs z` adds z to the usual search; `check variance vs z` looks at z alone."""
    if not against or concern not in TAKE_COLUMNS:
        return ()
    if alone:
        return against
    return min(against, (), key=lambda columns: VERDICTS.index(inquiry.finding(concern, columns).verdict))


def _in_order(findings: list[Finding]) -> tuple[str, ...]:
    """A fix that clears several problems comes first, since it may well explain the rest."""
    problems = [finding for finding in findings if finding.verdict == "problem"]

    def rank(finding: Finding) -> tuple[bool, int, int]:
        shared = sum(other.revision == finding.revision for other in problems) if finding.revision else 1
        return not finding.urgent, -shared, _FIX_FIRST.index(finding.concern)

    return tuple(finding.concern for finding in sorted(problems, key=rank))


def _largest(model: Model) -> tuple[int, ...]:
    if model.exact:
        return ()
    fitted = model.sample.fitted
    return tuple(fitted.rows[largest(np.abs(fitted.whitened_residual), 3)].tolist())
