"""`using two_part`: a logistic fit of whether an amount is positive, and a fit of the amount where it is."""

from dataclasses import replace

from residql.errors import ResidqlError
from residql.model.estimators import log_link, ordinary
from residql.model.method import Estimate
from residql.model.outcomes import is_positive
from residql.model.problem import Problem
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Call, Formula, Name
from residql.syntax.printer import text_of


def estimate(problem: Problem) -> Estimate:
    """The fit of the amount, on the positive rows."""
    call = problem.spec.estimator
    assert call is not None
    if call.arguments not in ((), (Name("gamma"),)):
        raise ResidqlError("`two_part` is written `two_part` or `two_part(gamma)`", span=call.span)
    found = log_link.estimate_gamma(problem) if call.arguments else ordinary.estimate(problem)
    found.method.label = f"logistic regression for a positive amount, and {found.method.label} for its size"
    return found


def chance_spec(amounts: Problem) -> ModelSpec:
    """The logistic model of a positive amount. It drops inverse-variance weights, which are the amounts' own."""
    spec = amounts.spec
    event = Call("I", (is_positive(spec, amounts.evaluator.functions),), span=spec.formula.left.span)
    logistic = Call("logistic", (), span=spec.estimator.span if spec.estimator else None)
    return replace(spec, formula=Formula(event, spec.formula.right), estimator=logistic, weights=None)


def refuse_unfit(rows: Problem) -> None:
    """`rows` are all that are fitted, zeros included."""
    amount = rows.response.expr.children[0]
    name = text_of(amount)
    message, hint = f"`two_part` needs zeros and positive amounts, but `{name}` is negative", "fit it by least squares"
    rows.refuse_rows(lambda design: rows.evaluator.numbers(amount, design.block).data < 0, message, hint, amount.span)
    if rows.response.extent.low == 1:
        hint = "without zeros one part will do: leave out `using two_part`, or write `using gamma`"
        raise ResidqlError(f"`{name}` is never 0 in the fitted rows", hint, amount.span)
