"""`check` and `expect no problems`."""

from residql.diagnose.check import check
from residql.diagnose.finding import CONCERNS, Diagnosis
from residql.display.views.check import diagnosis_view
from residql.interpreter.result import Result
from residql.interpreter.statements.expecting import gate_result
from residql.interpreter.workspace import Context
from residql.syntax.statements import NamesStatement
from residql.words import listing, unknown


def _diagnosis(context: Context, statement: NamesStatement) -> Diagnosis:
    model = context.model()
    for name in statement.names:
        if name.name not in ("residuals", *CONCERNS):
            raise unknown("concern", name.name, ["residuals", *CONCERNS], name.span)
    return check(model, [name.name for name in statement.names if name.name != "residuals"])


def check_model(context: Context, statement: NamesStatement) -> Result:
    found = _diagnosis(context, statement)
    return Result("check", found, lambda: diagnosis_view(found), found.notes, "findings")


def expect_no_problems(context: Context, statement: NamesStatement) -> Result:
    found = _diagnosis(context, statement)
    if all(finding.verdict == "skipped" for finding in found.findings):
        return gate_result(False, "expect no problems: nothing could be checked")
    return gate_result(not found.problems, f"expect no problems: found {listing(found.problems) or 'none'}")
