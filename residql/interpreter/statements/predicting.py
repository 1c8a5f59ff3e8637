"""`predict` and `smear predict`."""

from residql.display.views.predict import prediction_view
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.learn import learn
from residql.formula.resolve import columns_in, resolve
from residql.formula.selection import select
from residql.formula.typed import typed_values
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.model import Model
from residql.predict.groups import Groups
from residql.predict.new_table import ready
from residql.predict.prediction import Prediction, left_out, predict_at, predict_averages, predict_rows
from residql.predict.predictor import Predictor, predictor_of
from residql.predict.settings import Grid, as_kind, crossed, refuse_unused
from residql.predict.smearing import METHODS
from residql.syntax.expressions import Name
from residql.syntax.printer import text_of
from residql.syntax.statements import Clauses, Statement
from residql.tables.block import Needs
from residql.tables.table import Table
from residql.words import counted, unknown


def predict(context: Context, statement: Statement) -> Result:
    model, clauses, level = context.model(), statement.clauses, context.options.level
    if clauses.at and clauses.on:
        raise ResidqlError("`at` and `on` both say which rows to predict", "keep one of them", clauses.on.span)
    grid, smear, later = _grid(context, model), statement.verb == "smear", list[str]()
    table = _selected(context, model, context.table() if clauses.on else model.rows, later)
    predictor = predictor_of(model, smear, _method(clauses))
    found = _predicted(context, predictor, table, grid, level)
    if smear and not predictor.smearing:
        why = "the fit is exact" if model.estimand != "mean" else "this model's fit is already a mean"
        later.append(f"There is nothing to smear: {why}.")
    suggestion = "smear predict" if found.estimand == "median" else None
    return Result("predict", found, lambda: prediction_view(found), [*found.notes, *later], "rows", suggestion)


def _predicted(context: Context, predictor: Predictor, table: Table, grid: Grid, level: float) -> Prediction:
    clauses = context.statement.clauses
    if not (grid or clauses.by):
        return predict_rows(predictor, table, level, fitted=not clauses.on)
    if not (clauses.by or clauses.where or left_out(predictor, grid)):
        return predict_at(predictor, grid, level)
    table = ready(predictor.model, table)
    return predict_averages(predictor, table, grid, _groups(context, table, grid) if clauses.by else None, level)


def _method(clauses: Clauses) -> str | None:
    if not clauses.using:
        return None
    word = clauses.using[0]
    if len(clauses.using) > 1:
        raise ResidqlError("`smear predict` takes one method", span=clauses.using[1].span)
    if not (isinstance(word, Name) and word.name.lower() in METHODS):
        raise unknown("smearing method", text_of(word), METHODS, word.span)
    return word.name.lower()


def _grid(context: Context, model: Model) -> Grid:
    values, spans = {}, {}
    for typed, expr in context.statement.clauses.at:
        name = context.column(typed, model.table)
        if name in values:
            raise ResidqlError(
                f"`{name}` is given twice", f"list its values together: {text_of(typed)} = [1, 2]", typed.span
            )
        values[name] = as_kind(typed_values(expr, context.functions), model.table.columns[name], expr.span)
        spans[name] = typed.span
    refuse_unused(model, spans)
    return crossed(values)


def _selected(context: Context, model: Model, table: Table, notes: list[str]) -> Table:
    where = context.statement.clauses.where
    if where is None:
        return table
    readied = ready(model, table)  # the condition may read the model's derived columns
    selection = select(readied, context.functions, where)
    if undecided := selection.undecided.total:
        named = selection.undecided.named(table)
        notes.append(f"Left out {counted(undecided, 'row')} where the `where` condition is missing: {named}.")
    if not readied.restricted(*selection.filters).fold(len, max, Needs()):
        raise ResidqlError(f"no rows are left after `where {text_of(where)}`", span=where.span)
    return table.restricted(*selection.filters)


def _groups(context: Context, table: Table, grid: Grid) -> Groups:
    clauses = context.statement.clauses
    exprs = list(dict.fromkeys(resolve(expr, table, context.functions) for expr in clauses.by))
    for expr in exprs:
        if clauses.by_percent or not columns_in(expr):
            raise ResidqlError("`by` needs a column to group the rows by", "as in `predict by region`", expr.span)
        if isinstance(expr, Name) and expr.name in grid:
            raise ResidqlError(f"`{expr.name}` is in both `at` and `by`", "keep one of them", expr.span)
    groups = Groups.of(exprs, learn(exprs, Evaluator(context.functions), table), table)
    if not groups.positions:
        raise ResidqlError(f"{table.name} has no rows to average")
    return groups
