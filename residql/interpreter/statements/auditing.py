"""`audit`, and the `on` and `where` clauses that put a model on other rows."""

from dataclasses import replace

from residql.formula.terms import label
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.held_out import Audit
from residql.model.model import Model
from residql.syntax.printer import text_of
from residql.syntax.statements import FormulaStatement


def model_on_rows(context: Context) -> Model:
    """The statement's model: on its own rows, unless `on` or `where` names others."""
    model, clauses = context.model(), context.statement.clauses
    if not (clauses.on or clauses.where):
        return model
    from residql.diagnose.monitor.placed import placed
    from residql.predict.new_table import ready

    table = context.table() if clauses.on else model.table
    return replace(placed(model, context.selected(ready(model, table, response=True))), where=clauses.where)


def rows_clauses(context: Context) -> str:
    """Those that were typed, each after a space."""
    typed = {"on": context.statement.clauses.on, "where": context.statement.clauses.where}
    return "".join(f" {word} {text_of(expr)}" for word, expr in typed.items() if expr)


def audit_predictions(context: Context, statement: FormulaStatement) -> Result:
    from residql.diagnose.monitor.audit import audit

    assert statement.formula is not None
    clauses, name = statement.clauses, context.new_model_name()
    model = audit(statement.formula, context.table(), context.functions, name, clauses.where, clauses.vs)
    context.keep_model(model)
    return audit_result(model)


def audit_result(model: Audit) -> Result:
    from residql.diagnose.monitor.audit import accuracy_of
    from residql.display.views.audit import audit_view

    found = accuracy_of(model)
    about = {"name": model.name, "formula": model.formula, "statement": model.statement, "table": model.table.name}
    value = {**about, "n": model.n, **found._asdict(), "watched": tuple(map(label, model.watched))}
    return Result("audit", value, lambda: audit_view(model, found), model.notes, suggestion="check residuals")
