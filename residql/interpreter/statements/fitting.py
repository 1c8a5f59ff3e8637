"""`fit`, `refit` and `use`."""

from dataclasses import replace

from residql.display.document import Paragraph
from residql.display.views.fit import fit_view
from residql.formula.terms import substitute
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.fit import fit
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.model.summary import summarise
from residql.syntax.expressions import Dot, Expr, Name
from residql.syntax.statements import Clauses, FormulaStatement, NameStatement
from residql.tables.table import Table

_NONE = Name("none")


def fit_result(model: Model, level: float) -> Result:
    summary, fitted = summarise(model, level), model.fit
    return Result("fit", summary, lambda: fit_view(summary, fitted), summary.notes, "coefficients", "check residuals")


def fit_model(context: Context, statement: FormulaStatement) -> Result:
    assert statement.formula is not None
    spec = ModelSpec(statement.formula, absorbed=statement.absorbed)
    return _fitted(context, _with_clauses(spec, statement.clauses), context.table())


def refit_model(context: Context, statement: FormulaStatement) -> Result:
    old = context.model()
    spec, table = old.spec, context.table() if statement.clauses.on else old.table
    if table.source is not old.table.source:
        spec = replace(spec, without=())
    if statement.formula:
        spec = replace(spec, formula=substitute(statement.formula, spec.formula))
    return _fitted(context, _with_clauses(_absorbing(spec, statement.absorbed), statement.clauses), table)


def use_model(context: Context, statement: NameStatement) -> Result:
    model = context.model(statement.name)
    context.workspace = replace(context.workspace, model=model.name)
    said = Paragraph(f"The current model is {model.name}: {model.formula}")
    return Result("use", {"name": model.name, "formula": model.formula}, lambda: [said])


def _absorbing(spec: ModelSpec, typed: tuple[Expr, ...]) -> ModelSpec:
    """Without a `|` the effects stay. After one, `.` stands for them."""
    listed = (own for expr in typed for own in (spec.absorbed if isinstance(expr, Dot) else [expr]))
    return replace(spec, absorbed=() if typed == (_NONE,) else tuple(listed)) if typed else spec


def _with_clauses(spec: ModelSpec, clauses: Clauses) -> ModelSpec:
    if clauses.where:
        spec = replace(spec, where=None if clauses.where == _NONE else clauses.where)
    if clauses.weights:
        spec = spec.weighted(None if clauses.weights == _NONE else clauses.weights)
    if clauses.without:
        spec = replace(spec, without=() if clauses.without == (_NONE,) else clauses.without)
    if clauses.using:
        spec = replace(spec, estimator=None, errors=None).using(*(() if clauses.using == (_NONE,) else clauses.using))
    return spec


def _fitted(context: Context, spec: ModelSpec, table: Table) -> Result:
    level = context.options.level
    model = fit(spec, table, context.functions, context.new_model_name())
    context.keep_model(model)
    return fit_result(model, level)
