"""How a model's rows depend on one another, for whatever else is estimated from them."""

from residql.model.model import Model
from residql.model.standard_errors import Sandwich, sandwich_for
from residql.syntax.expressions import Call


def sandwich_of(model: Model) -> Sandwich | None:
    """How to sum influence values; None where the model says that its rows are independent, with known spread.

    A random intercept makes the rows of a group alike, as clustering does.
    """
    estimator, own = model.spec.estimator, model.sandwich
    if estimator and estimator.function == "random" and not (own and "independence" in own.answers):
        return sandwich_for(Call("cluster", estimator.arguments), model.evaluator)
    return own
