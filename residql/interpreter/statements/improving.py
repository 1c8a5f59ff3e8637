"""`improve`."""

from dataclasses import replace

from residql.display.views.improve import improvement_view
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.select.improve import procedure
from residql.syntax.statements import Statement


def improve(context: Context, statement: Statement) -> Result:
    found = procedure.improve(context.model(), context.new_model_name())
    if found.changed:
        context.keep_model(found.model)
    elif (given := statement.clauses.as_) and given.name != found.name:
        # A script goes on to use the name, whichever way the search went.
        context.keep_model(found.model.named(given.name))
        found = replace(found, name=given.name, verdict=f"{found.verdict} It is now also called {given.name}.")
    else:  # not kept afresh, which would forget its validation
        context.workspace = replace(context.workspace, model=found.name)
    return Result("improve", found, lambda: improvement_view(found), found.notes, "rows", "explain")
