"""Runs one classical test, once it is known to apply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from residql.errors import ResidqlError
from residql.formula.resolve import needs_of
from residql.formula.terms import label
from residql.infer.classical.outcome import Outcome, Question
from residql.infer.classical.registry import TESTS
from residql.model.model import Model
from residql.model.variables import Variables
from residql.syntax.expressions import Expr
from residql.syntax.printer import text_of


@dataclass(frozen=True)
class Tested:
    name: str
    method: str
    model: str
    statistic: float
    df: tuple[float, ...]
    p_value: float
    reading: str
    estimate: float | None
    rows: tuple[int, ...]
    notes: tuple[str, ...]


def run_test(model: Model, name: str, against: Sequence[Expr] = (), lags: int = 1) -> Tested:
    """`against` is a `vs` clause as typed."""
    entry = TESTS[name]
    if against and not entry.takes_column:
        raise ResidqlError(f"`{name}` takes no `vs`", f"write `{entry.usage}`", against[0].span)
    _refuse_estimator(model, name)
    variables = _complete(Variables.beside(model, against)) if against else None
    if model.exact:
        why = "The fit is exact, so there are no residuals to test."
        return Tested(name, entry.title, model.name, math.nan, (), math.nan, "Nothing to test.", None, (), (why,))
    question = Question(name, variables.model if variables else model, variables, lags)
    found: Outcome = getattr(import_module(f"{__package__}.{entry.module}"), name)(question)
    notes = (*found.notes, *_caveats(model, name))
    return Tested(name, entry.title, model.name, *found[:-1], notes)


def _refuse_estimator(model: Model, name: str) -> None:
    entry = TESTS[name]
    if reason := model.method.unsupported.get(entry.concern):
        raise ResidqlError(f"`{name}` does not apply to {model.name}: {reason}", "`check residuals` judges the rest")
    if model.spec.weighting == "frequency":
        message = f"`{name}` takes each row as one observation, and {model.name} has frequency weights"
        raise ResidqlError(message, f"`check {entry.concern}` judges this fit")
    if not (model.ordinary or entry.any_estimator):
        message = f"`{name}` is a test of plain least squares, and {model.name} {_how_fitted(model)}"
        raise ResidqlError(message, f"`check {entry.concern}` judges this fit")
    if entry.instead and model.spec.absorbed:
        raise ResidqlError(f"`{name}` cannot allow for absorbed effects", f"`test {entry.instead}` can")


def _how_fitted(model: Model) -> str:
    return "has sampling weights" if model.spec.case_weights else f"is fitted by {model.method.label}"


def _complete(variables: Variables) -> Variables:
    model = variables.model
    for expr in variables.exprs:
        if needs_of(expr) == needs_of(model.response.expr):
            message = f"residuals always follow the response, so a test against `{label(expr)}` would mislead"
            raise ResidqlError(message, "write `vs fitted`", expr.span)
        if (gaps := variables.gaps(expr)).total:
            message = f"`{label(expr)}` has no value in {gaps.named(model.table)}, which the fit uses"
            hint = f"fit without them first, as with `where not missing({text_of(expr)})`"
            raise ResidqlError(message, hint, expr.span)
    return variables


def _caveats(model: Model, name: str) -> list[str]:
    notes = []
    if not model.ordinary:
        notes.append(f"The p-value is approximate, since this model {_how_fitted(model)}.")
    elif model.spec.weights and name != "wooldridge":
        notes.append("Each residual is multiplied by the root of its weight.")
    if model.chance:
        notes.append("The residuals are those of the positive amounts.")
    if model.sandwich and TESTS[name].concern in model.sandwich.answers:
        notes.append(f"The standard errors ({model.sandwich.label}) already allow for this; residuals are unchanged.")
    elif model.sandwich:
        notes.append("This is the classical test: it does not use the model's robust standard errors.")
    return notes
