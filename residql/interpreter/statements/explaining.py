"""`explain`, `contrast`, `suppose` and `solve`."""

import math
from dataclasses import replace

import numpy as np

from residql.display.views.explain import contrasts_view, explanation_view, scenario_view, solutions_view
from residql.errors import ResidqlError
from residql.formula.derive import derive
from residql.formula.evaluate import is_fixed
from residql.formula.resolve import columns_in, resolve
from residql.formula.terms import label
from residql.formula.typed import typed_values
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.model import Model
from residql.predict.effects import calibration, scenario
from residql.predict.effects.contrast import contrast
from residql.predict.effects.counterfactuals import Increment
from residql.predict.effects.explain import explain as effects_of
from residql.predict.effects.population import Population, predictable, ready_to_vary
from residql.predict.effects.sentences import is_chance
from residql.predict.predictor import predictor_of
from residql.predict.settings import as_kind, crossed, refuse_unused
from residql.syntax.expressions import Binary, Expr, Name, literal_number
from residql.syntax.printer import quoted_name, quoted_text, text_of
from residql.syntax.statements import NameStatement, SubjectStatement, Suppose
from residql.tables.block import Derived, Needs
from residql.tables.table import Table
from residql.tables.values import Column


def explain(context: Context, statement: NameStatement) -> Result:
    model, options, step = context.model(), context.options, _step(statement)
    column = context.column(statement.name, model.table) if statement.name else None
    in_units = options.word("unit", ("units",)) is not None
    if step:  # the rest of `by` are groups
        clauses = statement.clauses
        context.statement = replace(statement, clauses=clauses._replace(by=clauses.by[1:], by_percent=False))
    found = effects_of(model, column, step, in_units, options.level, _grouped(context, _population(context)))
    return Result("explain", found, lambda: explanation_view(found), found.notes, "effects")


def contrast_levels(context: Context, statement: SubjectStatement) -> Result:
    model = context.model()
    assert statement.subject is not None
    factors = [resolve(expr, model.table, context.functions) for expr in _crossed(statement.subject)]
    if len(set(factors)) < len(factors):
        raise ResidqlError("a category is named twice", "keep one of them", statement.subject.span)
    found = contrast(_grouped(context, _population(context)), factors, context.options.level)
    return Result("contrast", found, lambda: contrasts_view(found), found.notes, "rows")


def suppose(context: Context, statement: Suppose) -> Result:
    population, changes, spans = _population(context), {}, {}
    for typed, expr in statement.changes:
        if (name := context.column(typed, population.model.table)) in changes:
            raise ResidqlError(f"`{name}` is changed twice", "keep one of them", typed.span)
        changes[name], spans[name] = _new_values(context, name, expr, population.rows), typed.span
    table, notes = scenario.changeable(population, changes)
    found = scenario.suppose(_grouped(context, population._replace(table=table)), changes, spans, context.options.level)
    return Result("suppose", found, lambda: scenario_view(found), [*notes, *found.notes], "rows")


def solve(context: Context, statement: NameStatement) -> Result:
    model, values, spans = context.model(), {}, {}
    assert statement.name is not None
    column, response = context.column(statement.name, model.table), _response_names(model)
    example = f"as in `solve {quoted_name(column)} at {quoted_name(response[0])} = {model.response.extent.mean:.3g}`"
    for typed, expr in statement.clauses.at:
        is_target = typed.name in response or any(own in response for own in model.table.match(typed.name)[:1])
        name = "" if is_target else context.column(typed, model.table)
        if name in values or name == column:
            raise ResidqlError(f"`{typed.name}` is given twice", example, typed.span)
        values[name] = typed_values(expr, context.functions)
        if not is_target:
            values[name], spans[name] = as_kind(values[name], model.table.columns[name], expr.span), typed.span
        elif values[name].kind != "number" or values[name].absent.any():
            raise ResidqlError("the response to reach must be a number", example, expr.span)
    if "" not in values:
        raise ResidqlError("`solve` needs the response to reach", example, statement.name.span)
    refuse_unused(model, {column: statement.name.span, **spans})
    ranges, given = context.options.modelled_range, dict(crossed(values))
    targets = given.pop("").data
    found = calibration.solve(predictor_of(model, ranges=ranges), column, targets, given, context.options.level)
    return Result("solve", found, lambda: solutions_view(found), found.notes, "rows")


def _population(context: Context) -> Population:
    """The rows that `on` and `where` choose."""
    model, clauses = context.model(), context.statement.clauses
    if not (clauses.on or clauses.where):
        return Population(model)
    table = context.selected(ready_to_vary(model, context.table()) if clauses.on else model.whole.rows)
    if clauses.on:
        table, notes = predictable(model, table)
        context.notes += notes
    where = text_of(clauses.where) if clauses.where else None
    return Population(model, table, None, table.name if clauses.on else None, where)


def _grouped(context: Context, population: Population) -> Population:
    return population._replace(groups=context.groups(population.rows)) if context.statement.clauses.by else population


def _step(statement: NameStatement) -> Increment | None:
    by, percent = statement.clauses.by, statement.clauses.by_percent
    if not by or (size := literal_number(by[0])) is None:
        return None
    example = "as in `explain speed by 10`, `explain speed by 10%` or `explain speed by 10, region`"
    if statement.name is None:
        raise ResidqlError("a step belongs to one predictor, so name it", example, by[0].span)
    if size == 0 or not math.isfinite(size) or (percent and size <= -100):
        wanted = "a percentage above -100, and not 0" if percent else "a finite number, and not 0"
        raise ResidqlError(f"the step must be {wanted}", example, by[0].span)
    return Increment(size, percent)


def _crossed(expr: Expr) -> list[Expr]:
    return (
        [*_crossed(expr.left), *_crossed(expr.right)] if isinstance(expr, Binary) and expr.operator == ":" else [expr]
    )


def _new_values(context: Context, name: str, expr: Expr, table: Table) -> Derived:
    if isinstance(expr, Name) and not table.match(expr.name) and context.model().table.columns[name].kind == "text":
        raise ResidqlError(
            f"there is no column `{expr.name}`", f"a level goes in quotes: {quoted_text(expr.name)}", expr.span
        )
    if not is_fixed(expr):
        return derive(name, expr, table, context.functions)
    value = typed_values(expr, context.functions)
    if len(value.data) > 1:
        hint = f"`smear predict at {quoted_name(name)} = {text_of(expr)}` gives the mean at each"
        raise ResidqlError("`suppose` takes one new value for each row, and not a list", hint, expr.span)
    return Derived(Column(name, value.kind), expr, lambda block: value.take(np.zeros(len(block), np.int64)), Needs())


def _response_names(model: Model) -> list[str]:
    """What `at` may call the response: its name, the one column behind a chance, or the word itself."""
    columns = [name for name in columns_in(model.response.expr) if name not in model.recipe.predictors]
    names = [label(model.response.expr), *(columns[:1] if is_chance(model) and len(columns) == 1 else ())]
    word = [] if model.table.match("response") else ["response"]
    return [*names, *word] if isinstance(model.response.expr, Name) else [*names[1:], *word, names[0]]
