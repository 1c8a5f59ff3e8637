"""`predict` and `smear predict`."""

from dataclasses import replace
from functools import partial

from residql.display.views.predict import prediction_view
from residql.errors import ResidqlError
from residql.formula.resolve import columns_in
from residql.formula.typed import typed_values
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.model import Model
from residql.predict.groups import Groups
from residql.predict.levels import knows_groups
from residql.predict.new_table import is_lacking, ready
from residql.predict.prediction import Prediction, left_out, predict_at, predict_averages, predict_rows
from residql.predict.predictor import Predictor, predictor_of
from residql.predict.settings import ReferenceGrid, as_kind, crossed, inputs_of, refuse_unused
from residql.predict.smearing import METHODS
from residql.syntax.expressions import Name
from residql.syntax.printer import text_of
from residql.syntax.statements import Clauses, Statement
from residql.tables.table import Table
from residql.words import listing, unknown


def predict(context: Context, statement: Statement) -> Result:
    model, clauses, level = context.model(), statement.clauses, context.options.level
    if clauses.at and clauses.on:
        raise ResidqlError("`at` and `on` both say which rows to predict", "keep one of them", clauses.on.span)
    grid, smear, later = _grid(context, model), statement.verb == "smear", list[str]()
    table = context.table() if clauses.on else model.whole.rows
    if clauses.where:  # which may read the model's derived columns
        table = context.selected(table, ready(model, table))
    if _leaves_out_groups(context, model, grid, table):
        later.append(f"Each prediction is for a new {listing(model.factors.names if model.factors else ())}.")
        model = model.for_new_groups()
        table = model.rows if table is context.model().rows else table
    if clauses.by:
        context.options.refuse("range", "with `by`, since an average has no range for one new value")
    ranges = context.options.modelled_range and not clauses.by
    learn = partial(predictor_of, mean=smear, method=_method(clauses), ranges=ranges)
    predictor = learn(model)
    if knows_groups(model) and (clauses.on or grid) and not clauses.by:
        predictor = replace(predictor, unseen=learn(model.for_new_groups()))
    found = _predicted(context, predictor, table, grid, level)
    if smear and not predictor.smearing:
        why = "the fit is exact" if model.exact and model.estimand != "mean" else "`predict` already gives the mean"
        later.append(f"There is nothing to smear: {why}.")
    suggestion = "smear predict" if found.estimand == "median" else None
    return Result("predict", found, lambda: prediction_view(found), [*found.notes, *later], "rows", suggestion)


def _leaves_out_groups(context: Context, model: Model, grid: ReferenceGrid, table: Table) -> bool:
    """As asked, or because the rows to predict name no group of the random intercept."""
    clauses, columns = context.statement.clauses, columns_in(*model.recipe.groups)
    asked = context.options.word("group", ("known", "new"))
    if asked and not knows_groups(model):
        why = "absorbed effects say nothing of a new level" if model.spec.absorbed else "this model has no groups"
        raise ResidqlError(f"`group` is for a random intercept, and {why}", "fit with `using random(g)`")
    if asked or not knows_groups(model):
        return asked == "new"
    if clauses.on:
        return any(is_lacking(ready(model, table), name) for name in columns)
    return bool(grid) and not (clauses.by or clauses.where) and grid.keys().isdisjoint(inputs_of(model, columns, grid))


def _predicted(context: Context, predictor: Predictor, table: Table, grid: ReferenceGrid, level: float) -> Prediction:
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


def _grid(context: Context, model: Model) -> ReferenceGrid:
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


def _groups(context: Context, table: Table, grid: ReferenceGrid) -> Groups:
    groups = context.groups(table)
    for expr in groups.exprs:
        if isinstance(expr, Name) and expr.name in grid:
            raise ResidqlError(f"`{expr.name}` is in both `at` and `by`", "keep one of them", expr.span)
    return groups
