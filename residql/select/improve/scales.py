"""The scales on which a response could be modelled."""

from typing import NamedTuple

import numpy as np

from residql.diagnose.revisions import call, power
from residql.formula.response import peel
from residql.formula.transforms import Chain
from residql.select.improve.bench import Bench
from residql.syntax.expressions import Binary, Expr, Number, Unary

# Few rows cannot tell these from a curve, and they extrapolate much worse.
_ODD_SCALES = ("cube root", "square", "reciprocal")
_ROWS_FOR_ODD_SCALES = 25


class Scale(NamedTuple):
    kind: str
    left: Expr
    transform: Chain
    price: float  # in deviance


def scales_of(bench: Bench) -> tuple[tuple[Scale, ...], str | None]:
    """The model's own scale and then the others, and what kept any usual ones out."""
    model = bench.model
    response, extent = model.response, model.response.extent
    own, y, name = Scale("own", model.spec.formula.left, response.transform, 0), response.expr, response.name
    if model.method.link.steps:
        return (own,), f"{name} was not transformed, since the model already takes the log of its mean."
    if bench.values(y).kind == "date" or len(np.unique(bench.numbers(y))) < 3:
        return (own,), None
    through_zero = model.estimate.constant is None
    positive, negative = (clear and not through_zero for clear in (extent.low > 0, extent.high < 0))
    offered: list[tuple[str, Expr, float]] = [("plain", y, 4)]
    if positive:
        offered += [("log", call("log", y), 4)]
    if extent.low >= 0:
        offered += [("root", call("sqrt", y), 6), ("cube root", call("cbrt", y), 10)]
    if positive:
        offered += [("reciprocal", Binary("/", Number(1.0), y), 9), ("square", power(y, 2), 12)]
        if extent.high < 1:
            offered += [("logit", call("logit", y), 6)]
    if negative:
        offered += [("log", call("log", Unary("-", y)), 5), ("root", call("sqrt", Unary("-", y)), 7)]
    scales = [own]
    offered = [each for each in offered if bench.n >= _ROWS_FOR_ODD_SCALES or each[0] not in _ODD_SCALES]
    flipped = extent._replace(total=-extent.total, low=-extent.high, high=-extent.low)
    extents = {y: extent, Unary("-", y): flipped}
    for kind, left, price in offered:
        transform = peel(left, model.evaluator, {left: extent} | extents).transform
        if _outline(transform) != _outline(own.transform):
            scales.append(Scale(kind, left, transform, price))
    reason = None
    if extent.low < 0 <= extent.high:
        reason = f"No log or root of {name} was tried, since it has negative values."
    elif through_zero:
        reason = "No logs or splines were tried, since a model with no intercept must pass through zero."
    elif extent.low == 0:
        reason = f"No log of {name} was tried, since it has zeros."
    return tuple(scales), reason


def _outline(transform: Chain) -> list[tuple[str, tuple[float, ...]]]:
    """What a transform does, apart from a last change of units: `log10(y)` is `log(y)`, but `log(y + 1)` is not."""
    steps = list(transform.steps)
    while steps and steps[-1].kind == "affine":
        steps.pop()
    return [(step.kind, step.parameters) for step in steps]
