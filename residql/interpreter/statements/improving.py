"""`improve`."""

from residql.display.views.improve import improvement_view
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.select.improve import procedure
from residql.syntax.statements import Statement


def improve(context: Context, statement: Statement) -> Result:
    found = procedure.improve(context.model(), context.new_model_name())
    context.keep_model(found.model)
    return Result("improve", found, lambda: improvement_view(found), found.notes, "rows", "explain")
