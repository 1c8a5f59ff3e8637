"""The few values of each covariate at which its effects are given, so that a saved model needs no rows for them."""

import math
from typing import NamedTuple

import numpy as np

from residql.formula.terms import label
from residql.model.model import Model
from residql.syntax.expressions import Expr
from residql.tables.values import Values

_SHARES = (0.1, 0.5, 0.9)


class CovariateSummary(NamedTuple):
    typical: Values  # a category's levels, or a number's low, middle and high values; for a season, its mean of zero
    low: float = math.nan
    high: float = math.nan
    two_valued: bool = False


def summary_of(model: Model, expr: Expr) -> CovariateSummary:
    """Learned once for each model."""
    known: dict[str, CovariateSummary] = model.smearings.setdefault("covariates", {})
    if (name := label(expr)) not in known:
        known[name] = _summarised(model.whole, expr)
    return known[name]


def _summarised(model: Model, expr: Expr) -> CovariateSummary:
    block = model.sample.fitted.block
    values = model.evaluator(expr, block)._replace(faults=())
    if values.data.ndim > 1:
        return CovariateSummary(values._replace(data=np.zeros((1, values.data.shape[1]))))
    distinct = np.unique(values.data[~values.absent])
    if not len(distinct):
        return CovariateSummary(values._replace(data=np.full(1, np.nan)))
    seen = model.recipe.variable_summaries.get(expr)
    low, high = (seen.extent.low, seen.extent.high) if seen else (float(distinct[0]), float(distinct[-1]))
    chosen = distinct
    if values.kind in ("number", "date"):
        used, weights = model.sample.drawn & ~values.absent, model.case_weights(block)
        order = np.argsort(values.data[used])
        reached = np.cumsum(np.ones(len(order)) if weights is None else weights[used][order])
        places = np.searchsorted(reached, np.rint(np.array(_SHARES) * (reached[-1] - 1)), side="right")
        chosen = np.unique(values.data[used][order[places.clip(max=len(order) - 1)]])
        if len(chosen) < len(_SHARES):
            chosen = np.unique(distinct[[0, len(distinct) // 2, -1]])
        elif values.kind == "number":  # shortened, to a hundredth of their spread
            chosen = np.round(chosen, 2 - math.floor(math.log10(np.diff(chosen).min()))).clip(low, high)
    return CovariateSummary(values._replace(data=chosen), low, high, bool(np.isin(distinct, (low, high)).all()))
