"""`explain`."""

import math

from residql.display.views.explain import explanation_view
from residql.errors import ResidqlError
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.predict import explain as effects
from residql.predict.contrasts import Step
from residql.syntax.expressions import literal_number
from residql.syntax.statements import NameStatement


def explain(context: Context, statement: NameStatement) -> Result:
    model, options = context.model(), context.options
    column = context.column(statement.name, model.table) if statement.name else None
    in_units = options.word("unit", ("units",)) is not None
    found = effects.explain(model, column, _step(statement), in_units, options.level)
    return Result("explain", found, lambda: explanation_view(found), found.notes, "effects")


def _step(statement: NameStatement) -> Step | None:
    by, percent = statement.clauses.by, statement.clauses.by_percent
    if not by:
        return None
    size, example = literal_number(by[0]), "as in `explain speed by 10` or `explain speed by 10%`"
    if size is None or len(by) > 1:
        raise ResidqlError("`by` takes one number here: the size of the step", example, by[-1].span)
    if statement.name is None:
        raise ResidqlError("a step belongs to one predictor, so name it", example, by[0].span)
    if size == 0 or not math.isfinite(size) or (percent and size <= -100):
        wanted = "a percentage above -100, and not 0" if percent else "a finite number, and not 0"
        raise ResidqlError(f"the step must be {wanted}", example, by[0].span)
    return Step(size, percent)
