"""The one catalogue of the scales on which a response could be modelled."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.formula.response import peel
from residql.formula.transforms import Chain
from residql.model.family import Family, Poisson
from residql.model.spec import ModelSpec
from residql.search.edits import call
from residql.search.rows import Cases
from residql.syntax.expressions import Binary, Expr, Number, Unary

# What a change of scale must earn: a deviance, and a share of the residual variance.
_PRICES = {
    "plain": (4.0, 0.0),
    "log": (4.0, 0.0),
    "poisson": (4.0, 0.0),
    "logit": (6.0, 0.0),
    "root": (7.0, 0.02),
    "reciprocal": (18.0, 0.05),
    "cube root": (20.0, 0.1),
}
_CHOSEN = 0.02  # a further share, to leave a transform that the user chose
_ODD = ("reciprocal", "cube root")
_FEW_ZEROS = 0.02
_SMALL_COUNT = 10


class Scale(NamedTuple):
    kind: str
    left: Expr
    transform: Chain
    family: Family
    price: float = 0.0
    share: float = 0.0

    @property
    def is_odd(self) -> bool:
        """Whether it is so hard to read that it is worth having only if it needs no curves or products."""
        return self.kind in _ODD

    @property
    def chain(self) -> Chain:
        """From the response's own units to the linear predictor."""
        return Chain(self.transform.steps + self.family.link.steps)

    @property
    def multiplies(self) -> bool:
        """Whether effects act by ratios, so that a remote row's prediction can run away."""
        return any(step.kind == "log" or not step.increasing for step in self.chain.bends)

    def growth(self, power: float) -> float:
        """The power at which the mean goes on where the linear predictor has this one. An exponential counts as 2."""
        exponents = [step.parameters[0] if step.parameters else 1.0 for step in self.chain.bends]
        return power * (2.0 if self.multiplies else 1 / max(math.prod(exponents), 0.25))

    def applied(self, spec: ModelSpec) -> ModelSpec:
        spec = replace(spec, formula=replace(spec.formula, left=self.left))
        if self.kind != "poisson":
            return spec
        return spec.using(call("poisson"), spec.errors or call("hc3"))

    def log_jacobian(self, y: Floats) -> float:
        """What makes deviances on different scales comparable.

        For counts it is that of Nelder and Pregibon's (1987) extended quasi-likelihood. As there, a zero counts as a
        sixth of the least value above it.
        """
        if y.min() == 0 < y.max():
            y = np.maximum(y, y[y > 0].min() / 6)
        return float(np.sum(np.log(np.abs(self.transform.slope(y))) - np.log(self.family.variance(y)) / 2))


def scales_of(cases: Cases) -> list[Scale]:
    """The model's own scale, and then the others that every fitted row allows."""
    model, values = cases.model, cases.response
    response, extent, y = model.response, model.response.extent, model.response.expr
    own = Scale("own", model.spec.formula.left, response.transform, model.family)
    if not model.family.is_normal or cases.values(y).kind == "date" or len(np.unique(values)) < 3:
        return [own]
    free = cases.has_constant  # a log would undo a fit that is meant to pass through zero
    whole = not (values % 1).any()
    counts = whole and np.median(values) <= _SMALL_COUNT
    linked = free and model.spec.estimator is None and extent.low >= 0 and (counts or extent.low == 0)
    offered: list[tuple[str, Expr]] = [("plain", y)]
    if free and extent.low > 0:
        offered += [("log", call("log", y)), ("reciprocal", Binary("/", Number(1.0), y))]
        # Far below 1 a logit is a log, and nothing says that the response is a share.
        offered += [("logit", call("logit", y))] * bool(extent.high < 1 and np.quantile(values, 0.9) > 0.5)
    if extent.low >= 0 and np.mean(values == 0) <= _FEW_ZEROS:
        offered += [("root", call("sqrt", y)), ("cube root", call("cbrt", y))]
    if free and extent.high < 0:
        offered += [("log", call("log", Unary("-", y)))]
    extents = {y: extent, Unary("-", y): extent._replace(total=-extent.total, low=-extent.high, high=-extent.low)}
    scales = [own]
    for kind, left in offered:
        transform = peel(left, model.evaluator, {left: extent} | extents).transform
        if _outline(transform) != _outline(own.transform):
            price, share = _PRICES[kind]
            share += _CHOSEN * bool(own.transform.bends)
            scales.append(Scale(kind, left, transform, own.family, price, share))
    scales += [Scale("poisson", y, Chain(), Poisson(), *_PRICES["poisson" if whole else "root"])] * bool(linked)
    # An offset is in the units of the linear predictor.
    return [each for each in scales if not model.recipe.offsets or each.chain.steps == own.chain.steps]


def _outline(transform: Chain) -> list[tuple[str, tuple[float, ...]]]:
    """What a transform does, apart from a last change of units: `log10(y)` is `log(y)`, but `log(y + 1)` is not."""
    steps = list(transform.steps)
    while steps and steps[-1].kind == "affine":
        steps.pop()
    return [(step.kind, step.parameters) for step in steps]
