"""Whether a model still holds on other rows, and what an outside model's predictions lack."""

from collections.abc import Iterator, Sequence

import numpy as np

from residql.diagnose.check import check
from residql.diagnose.concerns import TAKE_COLUMNS
from residql.diagnose.finding import Diagnosis, Finding
from residql.diagnose.monitor.bias import LEVELS, bias_findings
from residql.diagnose.monitor.lacks import with_remedy
from residql.diagnose.monitor.registry import OF_AN_AUDIT, ON_OTHER_ROWS
from residql.diagnose.monitor.rows import coverage, extrapolation, outliers
from residql.engine.influence import largest
from residql.errors import ResidqlError
from residql.formula.resolve import columns_in
from residql.model.held_out import Audit, OutOfSample
from residql.search.rows import cases_of
from residql.syntax.expressions import Expr
from residql.syntax.printer import text_of
from residql.words import listing

_AUDIT_SHARE = 0.4  # of the levels for bias, since an audit's other concerns raise false alarms too


@np.errstate(all="ignore")
def check_held_out(
    model: OutOfSample | Audit, concerns: Sequence[str] = (), against: Sequence[Expr] = (), fixes: bool = True
) -> Diagnosis:
    known, where = (ON_OTHER_ROWS, "on other rows") if isinstance(model, OutOfSample) else (OF_AN_AUDIT, "in an audit")
    for concern in (concern for concern in concerns if concern not in known):
        raise ResidqlError(f"`{concern}` is not judged {where}", f"choose from {listing(known, 'or')}")
    asked = tuple(dict.fromkeys(concerns or known))
    take_columns = [concern for concern in known if concern in ("groups", "drift", *TAKE_COLUMNS)]
    if against and not set(asked) & set(take_columns):
        hint = f"`vs` goes with {listing(take_columns, 'or')}"
        raise ResidqlError(f"{listing(asked)} cannot be checked against a column", hint, against[0].span)
    found = _on_rows(model, asked, against) if isinstance(model, OutOfSample) else _of_audit(model, asked, against)
    first = {finding.concern: finding for finding in found if finding.concern in asked}  # the first to fix leads
    if fixes:
        first = {concern: with_remedy(model, finding) for concern, finding in first.items()}
    problems = tuple(concern for concern, finding in first.items() if finding.verdict == "problem")
    fitted = model.sample.fitted
    worst = tuple(fitted.rows[largest(np.abs(fitted.whitened_residual), 3)].tolist())
    return Diagnosis(model.name, problems, worst, tuple(first[concern] for concern in asked), tuple(_notes(model)))


def _on_rows(model: OutOfSample, asked: Sequence[str], against: Sequence[Expr]) -> Iterator[Finding]:
    if LEVELS.keys() & set(asked):
        origin = model.origin
        watched = origin.watched if isinstance(origin, Audit) else ()
        present = [expr for expr in watched if set(columns_in(expr)) <= model.table.columns.keys()]
        yield from bias_findings(model, asked, [*present, *against], only=isinstance(origin, Audit))
    yield from (judge(model) for judge in (outliers, coverage, extrapolation) if judge.__name__ in asked)


def _of_audit(model: Audit, asked: Sequence[str], against: Sequence[Expr]) -> Iterator[Finding]:
    """Shifts are sought in the errors themselves, and other patterns once straight corrections are allowed for."""
    if model.exact:
        yield from (Finding(name, "skipped", "The predictions are exact, so there are no errors.") for name in asked)
        return
    usual = [concern for concern in asked if concern not in ("bias", "drift")]
    others = {name: Finding(name, "skipped", "The rows are too few to judge this.") for name in usual}
    if model.corrected and usual:
        own = check(model.corrected, usual, against if {*usual} & {*TAKE_COLUMNS} else (), fixes=False)
        # Past its headline a finding speaks of coefficients and their errors, which an audit does not have.
        others = {one.concern: one.saying(one.headline, fix=None, revision=None) for one in own.findings}
        others = {name: others[name] for name in (*own.problems, *others)}
    for shift in bias_findings(model, asked, [*model.watched, *against], only=True, strict=_AUDIT_SHARE):
        other = others.pop(shift.concern, shift)
        yield other if other.gravity < shift.gravity and not (other.verdict == "ok" and shift.applies) else shift
    yield from others.values()


def _notes(model: OutOfSample | Audit) -> Iterator[str]:
    yield from model.notes if isinstance(model, OutOfSample) else ()
    if (cases := cases_of(model)).is_sample:
        sample = f"a sample of {len(cases.rows):,} of the {model.observations:,} rows"
        yield f"Bias is judged on {sample}. Counts and named rows come from them all."
    if isinstance(model, OutOfSample) and not model.asked.filters:
        if model.table.source is model.origin.table.source:
            yield f"{model.name} was fitted on rows of this table, which flatter it. `where` chooses the others."
        elif where := model.origin.spec.where:
            yield f"{model.name} was fitted `where {text_of(where)}`, and these are all the rows of {model.table.name}."
