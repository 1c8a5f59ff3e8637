"""Sizes and consequences, in the words that findings use."""

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.formula.terms import label
from residql.model.model import Model
from residql.search.auxiliary import Auxiliary
from residql.search.rows import Explanatory
from residql.search.stories import Logs
from residql.syntax.expressions import Expr
from residql.words import listing, number

Z95 = float(special.ndtri(0.975))


def percent(share: float) -> str:
    if share < 0.0001:
        return "0%"
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{100 * share:.0f}%" if share >= 0.0095 else f"{number(100 * share, 1)}%"


def times(ratio: float) -> str:
    return f"{number(ratio, 2)} times"


def coverage(understated: float) -> str:
    """What a 95% interval covers when the true SD is this many times the one that it assumes."""
    return percent(float(2 * special.ndtr(Z95 / understated) - 1))


def _is_logged(model: Model) -> bool:
    return [step.kind for step in model.scale.steps] == ["log"]


def amount(model: Model, change: float) -> str:
    """A change in the linear predictor: a percentage on a log scale, and otherwise a plain number."""
    if _is_logged(model):
        return percent(abs(float(np.expm1(change)))) if change < 0.65 else f"a factor of {number(np.exp(change), 2)}"
    return number(abs(change), 3)


def missed_by(model: Model, fitted: float, residual: float) -> str:
    """A clause on where some rows lie, from their mean fit and their mean residual on the model's scale."""
    side = "above" if residual > 0 else "below"
    if model.family.name == "binomial":
        return f"the chance is about {percent(fitted + residual)} where the fit gives {percent(fitted)}"
    if not _is_logged(model):
        return f"{label(model.spec.formula.left)} is about {number(abs(residual), 2)} {side} the fit"
    ratio = float(np.exp(residual)) if model.family.is_normal else max(1 + residual / fitted, 0.01)
    return (
        f"{model.response.name} is about {times(ratio) if ratio >= 2 else f'{percent(abs(ratio - 1))} {side}'} the fit"
    )


def logs_named(model: Model, logs: Logs) -> str:
    names = [model.response.name] * logs.of_response + [own.name for own in logs.predictors]
    return listing((f"log({name})" for name in names), most=4)


def columns_of(*predictors: Explanatory | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for predictor in predictors if predictor for name in predictor.columns))


def exprs_of(*predictors: Explanatory | None) -> tuple[Expr, ...]:
    return tuple(predictor.expr for predictor in predictors if predictor and predictor.expr)


def sentence(text: str) -> str:
    """For text that starts with one of our own words, never with a user's name."""
    return text[0].upper() + text[1:]


def row_weights(raw: Auxiliary) -> Floats:
    """How much each row's error counts in each coefficient, scaled to length 1."""
    weights = raw.masked(raw.solution.inverse_root @ raw.basis)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def on_errors(inflation: Floats) -> str:
    """From each coefficient's true variance over the one reported."""
    understated = float(np.sqrt(inflation.max(initial=0)))
    if not understated:  # there are no coefficients
        return ""
    if understated < 0.9:
        return "So the standard errors are too large."
    if understated < 1.05:
        return (
            "So the estimates are less precise than they could be, and predictions ignore what other rows could tell."
        )
    return (
        f"So standard errors should be up to {times(understated)} as large, and 95% intervals cover as little as "
        f"{coverage(understated)}."
    )
