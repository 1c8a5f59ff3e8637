"""`improve`."""

from dataclasses import replace

from residql.display.views.improve import improvement_view
from residql.errors import ResidqlError
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.held_out import Audit
from residql.select.improve import procedure
from residql.syntax.statements import Statement


def improve(context: Context, statement: Statement) -> Result:
    if isinstance(model := context.model(), Audit):
        message = f"{model.name} is an audit of another tool's predictions, so it has no terms to revise"
        raise ResidqlError(message, "`check residuals` says what they miss")
    found = procedure.improve(model, context.new_model_name())
    if found.changed:
        context.keep_model(found.model)
    elif (given := statement.clauses.as_) and given.name != found.name:
        # A script goes on to use the name, whichever way the search went.
        context.keep_model(found.model.named(given.name))
        found = replace(found, name=given.name, verdict=f"{found.verdict} It is now also called {given.name}.")
    else:  # not kept afresh, which would forget its validation
        context.workspace = replace(context.workspace, model=found.name)
    return Result("improve", found, lambda: improvement_view(found), found.notes, "rows", "explain")
