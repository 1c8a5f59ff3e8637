"""`forecast`."""

from residql import limits
from residql.display.views.predict import prediction_view
from residql.errors import ResidqlError
from residql.formula.function import whole_number
from residql.formula.resolve import columns_in
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.predict.forecast import run
from residql.predict.predictor import predictor_of
from residql.syntax.statements import SubjectStatement


def forecast(context: Context, statement: SubjectStatement) -> Result:
    model, typed, options = context.model(), statement.subject, context.options
    assert typed is not None
    if columns_in(typed):
        raise ResidqlError(
            "`forecast` takes the number of steps", "as in `forecast 12`, or `forecast 12 of m1`", typed.span
        )
    steps = whole_number(model.evaluator, typed, "the number of steps", 1, limits.FORECAST_STEPS)
    predictor = predictor_of(model, mean=True, as_typed=True, ranges=options.modelled_range)
    given = context.table() if statement.clauses.on else None
    found = run.forecast(predictor, steps, given, options.level, options.seed)
    return Result("forecast", found, lambda: prediction_view(found), found.notes, "rows")
