"""Keeps limits to the values that a response can take."""

import math
from collections.abc import Callable

import numpy as np

from residql.engine.arrays import Floats
from residql.formula.transforms import LOG, LOGIT, Chain, affine
from residql.model.model import Model
from residql.tables.block import Block

_ROUNDING = 1e-12  # the share of a value that a transform and its inverse may lose


def unbounding(low: float, high: float) -> Chain:
    """From between these bounds to the whole line."""
    if math.isfinite(high - low):
        return Chain((affine(1 / (high - low), -low / (high - low)), LOGIT))
    if math.isfinite(low):
        return Chain((affine(1.0, -low), LOG))
    return Chain((affine(-1.0, high), LOG) if math.isfinite(high) else ())


def with_zeros(
    ranges: Callable[[float | Floats], tuple[Floats, Floats]], chance: Floats, level: float
) -> tuple[Floats, Floats]:
    """The range of a value that is 0, or with this chance an amount that has these `ranges` at each level."""
    tail = (1 - level) / 2
    below, above = 1 - (1 - tail) / chance, tail / chance  # the shares of the amounts that lie beyond each limit
    high = ranges(1 - 2 * np.where(above < 1, above, tail))[1]
    low = ranges(1 - 2 * np.where(below > 0, below, tail))[0] if (below > 0).any() else high
    zero = np.where(np.isnan(high), np.nan, 0.0)
    return np.where(below > 0, low.clip(0), zero), np.where(above < 1, high.clip(0), zero)


def attainable(model: Model, block: Block, limits: Floats) -> Floats:
    """A limit that is a count or a bound but for rounding is made exactly that, so that such a value lies within it."""
    if model.family.discrete:
        weights = model.weights(block) if model.family.name != "negbin" else None
        exposure = 1.0 if weights is None else weights
        exact = [np.rint(limits), np.rint(limits * exposure) / exposure]
    elif model.family.name == "censored":
        exact = [np.full(len(limits), bound) for bound in (model.response.extent.low, model.response.extent.high)]
    else:
        return limits
    for values in exact:
        limits = np.where(np.abs(limits - values) <= _ROUNDING * np.abs(values), values, limits)
    return limits
