"""Sizes and consequences, in the words that findings use."""

import numpy as np
from scipy import special

from residql.diagnose.predictors import Predictor
from residql.formula.terms import label
from residql.model.model import Model
from residql.words import number

Z95 = float(special.ndtri(0.975))


def percent(share: float) -> str:
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{100 * share:.0f}%" if share >= 0.0095 else f"{number(100 * share, 1)}%"


def times(ratio: float) -> str:
    return f"{number(ratio, 2)} times"


def coverage(understated: float) -> str:
    """What a 95% interval covers when the true SD is this many times the one that it assumes."""
    return percent(float(2 * special.ndtr(Z95 / understated) - 1))


def amount(model: Model, change: float) -> str:
    """A change in the linear predictor: a percentage on a log scale, and otherwise a plain number."""
    if [step.kind for step in model.scale.steps] == ["log"]:
        return percent(abs(float(np.expm1(change)))) if change < 1 else f"a factor of {number(np.exp(change), 2)}"
    return number(abs(change), 3)


def missed_by(model: Model, residual: float) -> str:
    """A clause on where the rows lie, from their mean working residual."""
    side, name = "above" if residual > 0 else "below", model.response.name
    if model.method.link.steps:
        ratio = max(1 + residual, 0.01)
    elif [step.kind for step in model.scale.steps] == ["log"]:
        ratio = float(np.exp(residual))
    else:
        return f"{label(model.spec.formula.left)} is about {number(abs(residual), 2)} {side} the fit"
    return f"{name} is about {times(ratio) if ratio >= 2 else f'{percent(abs(ratio - 1))} {side}'} the fit"


def columns_of(*predictors: Predictor) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for predictor in predictors for name in predictor.columns))


def sentence(text: str) -> str:
    """For text that starts with one of our own words, never with a user's name."""
    return text[0].upper() + text[1:]
