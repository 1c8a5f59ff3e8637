"""`check` and `expect no problems`."""

from dataclasses import replace

from residql.diagnose.finding import Diagnosis, Finding
from residql.diagnose.monitor.judging import judged
from residql.diagnose.monitor.registry import HELD_OUT_CONCERNS
from residql.diagnose.registry import CONCERNS
from residql.display.views.check import diagnosis_view
from residql.formula.resolve import resolve
from residql.interpreter.result import Result
from residql.interpreter.statements.auditing import model_on_rows, rows_clauses
from residql.interpreter.statements.expecting import gate_result
from residql.interpreter.workspace import Context
from residql.model.held_out import is_held_out
from residql.syntax.expressions import Name
from residql.syntax.printer import quoted_name
from residql.syntax.statements import NamesStatement
from residql.words import listing, unknown

_EVERYTHING = "residuals"


def _concerns(statement: NamesStatement) -> list[str]:
    """Empty where all are meant."""
    for name in statement.names:
        if name.name not in (known := (_EVERYTHING, *CONCERNS, *HELD_OUT_CONCERNS)):
            raise unknown("concern", name.name, known, name.span)
    names = [name.name for name in statement.names]
    return [] if _EVERYTHING in names else names


def _diagnosis(context: Context, statement: NamesStatement, fixes: bool) -> Diagnosis:
    model, concerns, columns = model_on_rows(context), _concerns(statement), list(statement.clauses.vs)
    has_row = "row" in map(str.casefold, model.table.columns)
    if (concerns == ["independence"] or is_held_out(model)) and columns == [Name("row")] and not has_row:
        columns = []  # as in `plot residuals vs row`; row order is the default here
    return judged(model, concerns, [resolve(expr, model.table, context.functions) for expr in columns], fixes)


def check_model(context: Context, statement: NamesStatement) -> Result:
    found = _diagnosis(context, statement, fixes=True)
    if found.model != context.workspace.model:
        suffix = f" of {quoted_name(found.model)}"
        found = replace(found, findings=tuple(_of_model(f, suffix) for f in found.findings))
    fixes = {finding.concern: finding.fix for finding in found.findings}
    suggestion = next(filter(None, map(fixes.get, found.problems)), None)
    shown = replace(found, model=found.model + rows_clauses(context))
    return Result("check", found, lambda: diagnosis_view(shown), found.notes, "findings", suggestion)


def _of_model(finding: Finding, suffix: str) -> Finding:
    """A fault in the data is looked into in the table, which is no model's."""
    return replace(finding, fix=finding.fix + suffix) if finding.fix and finding.kind != "data" else finding


def expect_no_problems(context: Context, statement: NamesStatement) -> Result:
    """A concern that this model cannot have fails the gate only where it is asked about by name."""
    found, named = _diagnosis(context, statement, fixes=False), _concerns(statement)
    by_concern = {finding.concern: finding for finding in found.findings}
    reasons: dict[str, list[str]] = {}
    for finding in found.findings:
        if finding.verdict == "skipped" and (named or finding.applies):
            reasons.setdefault(finding.message, []).append(finding.concern)
    failures = [f"{concern} is a problem. {by_concern[concern].message}" for concern in found.problems]
    if not failures:
        failures = [f"{listing(names, most=11)} could not be checked. {reason}" for reason, names in reasons.items()]
    unclear = [finding.concern for finding in found.findings if finding.verdict == "unclear"]
    passed = f"none found{f', though {listing(unclear)} could not be settled' if unclear else ''}"
    asked = "expect no problems" + (" in " + ", ".join(named) if named else "") + rows_clauses(context)
    return gate_result(not failures, f"{asked}: {' '.join(failures) or passed}")
