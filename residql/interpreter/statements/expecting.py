"""`expect COND`."""

import math

import numpy as np
import polars as pl

from residql.display.document import Entry
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.resolve import columns_in, resolve
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.held_out import Audit
from residql.model.model import Model
from residql.model.summary import Coefficient, FitSummary, summarise
from residql.syntax.expressions import Call, Expr, Name
from residql.syntax.printer import text_of
from residql.syntax.statements import SubjectStatement
from residql.tables.table import Table
from residql.words import listing, number

FIGURES = (
    "n",
    "df_residual",
    "sigma",
    "sse",
    "correlation",
    "r_squared",
    "adj_r_squared",
    "f_statistic",
    "f_p_value",
    "log_likelihood",
    "aic",
    "bic",
    "rho",
    "theta",
    "within_r_squared",
)
VALIDATION_FIGURES = ("rmse", "mae", "bias", "coverage", "unscored", "log_loss", "brier", "auc")
OF_A_TERM = {"coef": "estimate", **{field: field for field in Coefficient._fields[2:]}}


def gate_result(passed: bool, message: str) -> Result:
    entry = Entry("passed" if passed else "failed", "", message)
    return Result("expect", {"passed": passed, "message": message}, lambda: [entry])


def expect_condition(context: Context, statement: SubjectStatement) -> Result:
    assert statement.subject is not None
    model = context.model()
    fit = summarise(model)
    validated = context.workspace.validations.get(model.name)
    figures = {name: getattr(validated.found, name) for name in VALIDATION_FIGURES} if validated else {}
    if isinstance(model, Audit) and not validated:
        from residql.diagnose.monitor.audit import accuracy_of

        figures |= accuracy_of(model)._asdict()
    figures |= {name: getattr(fit, name) for name in FIGURES}
    if isinstance(model, Audit):  # its R squared is the square of no correlation
        figures["correlation"] = math.nan
    condition = _with_figures(statement.subject, model, fit, figures)
    table = Table.of(
        f"the figures of {model.name}", pl.DataFrame({k: np.array([v], float) for k, v in figures.items()})
    )
    condition = resolve(condition, table, context.functions)
    used = {name: float(figures[name]) for name in columns_in(condition)}
    outcome = Evaluator(context.functions).condition(condition, table.whole()).data[0]
    passed = bool(outcome == 1 and not any(map(math.isnan, used.values())))
    values = listing(f"{name} is {'undefined' if math.isnan(v) else number(v, 6)}" for name, v in used.items())
    return gate_result(passed, f"expect {text_of(statement.subject)}{f': {values}' if values else ''}")


def _with_figures(expr: Expr, model: Model, fit: FitSummary, figures: dict[str, float]) -> Expr:
    """Makes each `coef("term")` one more figure."""
    if isinstance(expr, Call) and expr.function in OF_A_TERM:
        from residql.infer.coefficients import Coefficients

        known = Coefficients(model)
        row = (*fit.coefficients, *fit.chance)[known.one(known.argument(expr), expr)]
        figures[text_of(expr)] = getattr(row, OF_A_TERM[expr.function])
        return Name(text_of(expr), span=expr.span)
    if isinstance(expr, Name) and expr.name in VALIDATION_FIGURES and expr.name not in figures:
        message = f"`{expr.name}` comes from a validation, and {fit.name} has had none"
        raise ResidqlError(message, "run `validate` first", expr.span)
    return expr.with_children(tuple([_with_figures(child, model, fit, figures) for child in expr.children]))
