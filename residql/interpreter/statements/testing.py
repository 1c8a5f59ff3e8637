"""`test` and `impact`."""

from residql import limits
from residql.display.views.estimates import estimates_view
from residql.display.views.testing import impact_view, tested_view
from residql.errors import ResidqlError
from residql.formula.function import whole_number
from residql.formula.selection import RowList
from residql.infer.classical import run
from residql.infer.classical.registry import TESTS
from residql.infer.coefficients import Coefficients
from residql.infer.parts import require_coefficients
from residql.infer.wald import estimate, wald_test
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.syntax.expressions import Binary, Call, Name, Unary
from residql.syntax.printer import text_of
from residql.syntax.statements import ListStatement
from residql.words import unknown


def run_test(context: Context, statement: ListStatement) -> Result:
    typed, *others = statement.items
    if isinstance(typed, Binary | Unary) or others:
        return _hypotheses(context, statement)
    word = typed.function if isinstance(typed, Call) else typed.name if isinstance(typed, Name) else text_of(typed)
    name, arguments = word.lower(), typed.arguments if isinstance(typed, Call) else ()
    if name not in TESTS:
        error = unknown("test", word, TESTS, typed.span)
        own = context.model() if context.workspace.model else None
        if own and own.recipe.width and (word == "coef" or Coefficients(own).find(text_of(typed))):
            error.hint = f"to test a coefficient, write `test {text_of(typed)} = 0`"
        raise error
    if len(arguments) > TESTS[name].takes_lags:
        message = f"`{name}` takes {'one number of lags' if TESTS[name].takes_lags else 'nothing'} in brackets"
        raise ResidqlError(message, f"write `{TESTS[name].usage}`", typed.span)
    model = context.model()
    lags = whole_number(model.evaluator, arguments[0], "the number of lags", 1, limits.LAG) if arguments else 1
    found = run.run_test(model, name, statement.clauses.vs, lags)
    return Result("test", found, lambda: tested_view(found), found.notes)


def _hypotheses(context: Context, statement: ListStatement) -> Result:
    if vs := statement.clauses.vs:
        raise ResidqlError("a test of coefficients takes no `vs`", "write `test a = b`", vs[0].span)
    found = wald_test(context.model(), statement.items)
    return Result("test", found, lambda: tested_view(found), found.notes)


def estimate_functions(context: Context, statement: ListStatement) -> Result:
    found = estimate(context.model(), statement.items, context.options.level)
    return Result("estimate", found, lambda: estimates_view(found), found.notes, "rows")


def impact(context: Context, statement: ListStatement) -> Result:
    from residql.diagnose import deletion_impact

    require_coefficients(model := context.model())
    found = deletion_impact.impact(model, RowList.typed(statement.items, model.table) if statement.items else None)
    return Result("impact", found, lambda: impact_view(found), found.notes, "coefficients")
