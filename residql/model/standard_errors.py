"""Sandwich standard errors: hc0 to hc3 (MacKinnon and White 1985), clustered, and Newey and West's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Floats, inner_products
from residql.engine.covariance import LaggedProducts
from residql.engine.fold import add
from residql.engine.groups import GroupSums
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.function import whole_number
from residql.formula.terms import label
from residql.model.fitted import Fitted
from residql.syntax.expressions import Call
from residql.words import counted

_FEW_CLUSTERS = 20


class Meat(NamedTuple):
    matrix: Floats  # with its small-sample correction
    df: float
    notes: tuple[str, ...] = ()


class Sandwich(NamedTuple):
    """Sums per-row scores, of any width, in the way that one kind of standard error asks.

    Anything estimated from the fitted rows can use it, by passing its own influence values as the scores.
    """

    label: str
    answers: tuple[str, ...]  # the concerns that it makes the standard errors robust to
    leverage_power: float  # residuals are first divided by (1 - leverage) to this power
    summarise: Callable[[Fitted, Floats], Any]
    merge: Callable[[Any, Any], Any]
    finish: Callable[[Any, int, float], Meat]  # from the merged summary, the rows and the residual df

    @property
    def independent(self) -> bool:
        """Whether it takes rows to be independent, so that its summary is just `scores.T @ scores`."""
        return "independence" not in self.answers

    def inflation(self, fitted: Fitted) -> Floats | float:
        """0 for a row at leverage 1, whose residual says nothing."""
        return np.fmax(fitted.influence.slack**-self.leverage_power, 0) if self.leverage_power else 1.0


def sandwich_for(call: Call, evaluator: Evaluator) -> Sandwich:
    if call.function == "cluster":
        return _clustered(call, evaluator)
    if call.function == "hac":
        lags = whole_number(evaluator, call.arguments[0], "the lag of `hac`", 0, limits.LAG)
        return Sandwich(
            f"Newey-West, {counted(lags, 'lag')}",
            ("variance", "independence"),
            0,
            lambda fitted, scores: LaggedProducts.of(scores, lags),
            LaggedProducts.merge,
            lambda products, n, df: Meat(products.total * n / df, df),
        )
    return heteroskedastic(call.function)


def heteroskedastic(kind: str) -> Sandwich:
    return Sandwich(
        kind.upper(),
        ("variance",),
        {"hc2": 0.5, "hc3": 1.0}.get(kind, 0),
        lambda fitted, scores: inner_products(scores),
        add,
        lambda total, n, df: Meat(total * n / df if kind == "hc1" else total, df),
    )


def _clustered(call: Call, evaluator: Evaluator) -> Sandwich:
    (group,) = call.arguments

    def summarise(fitted: Fitted, scores: Floats) -> GroupSums:
        return GroupSums.of(evaluator(group, fitted.block).group_keys(), scores)

    def finish(sums: GroupSums, n: int, df: float) -> Meat:
        totals = sums.totals()[1]
        count = len(totals)
        if count < 2:
            message = f"`{label(group)}` has one value in the fitted rows, and clustered errors need several"
            raise ResidqlError(message, "cluster by a column with many groups", call.span)
        few = f"With only {count} clusters these standard errors are rough, and often too small."
        correction = count / (count - 1) * (n - 1) / df
        return Meat(totals.T @ totals * correction, count - 1, (few,) if count < _FEW_CLUSTERS else ())

    return Sandwich(f"clustered by {label(group)}", ("variance", "independence"), 0, summarise, GroupSums.merge, finish)
