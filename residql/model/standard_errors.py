"""Sandwich standard errors: hc0 to hc3 (MacKinnon and White 1985), clustered, and Newey and West's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Floats, inner_products
from residql.formula.evaluate import Evaluator
from residql.formula.function import whole_number
from residql.model.fitted import Fitted
from residql.syntax.expressions import Call


class Meat(NamedTuple):
    matrix: Floats  # with its small-sample correction
    df: float
    notes: tuple[str, ...] = ()


class Sandwich(ABC):
    """Sums per-row scores, of any width, in the way that one kind of standard error asks.

    Anything estimated from the fitted rows can use it, by passing its own influence values as the scores.
    """

    answers: tuple[str, ...] = ("variance", "independence")  # the concerns that it makes standard errors robust to

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def summarise(self, fitted: Fitted, scores: Floats) -> Any: ...

    def merge(self, first: Any, second: Any) -> Any:
        return first.merge(second)

    @abstractmethod
    def finish(self, summary: Any, n: int, df: float) -> Meat:
        """From the merged summary, the rows and the residual df."""

    @property
    def leverage_power(self) -> float:
        """Residuals are first divided by (1 - leverage) to this power."""
        return 0

    @property
    def independent(self) -> bool:
        """Whether it takes rows to be independent, so that its summary is just `scores.T @ scores`."""
        return "independence" not in self.answers

    def inflation(self, fitted: Fitted) -> Floats | float:
        """What multiplies each row's score: 0 at leverage 1, where a residual says nothing, and any case weight."""
        own = np.fmax(fitted.influence.one_minus_h**-self.leverage_power, 0) if self.leverage_power else 1.0
        if (weights := fitted.design.case_weights) is None:
            return own
        # Copies of a row add their squared scores, unless they share a cluster.
        return own * (np.sqrt(weights) if self.independent and fitted.design.weighting == "frequency" else weights)


@dataclass(frozen=True)
class Heteroskedastic(Sandwich):
    kind: str
    answers = ("variance",)

    @property
    def label(self) -> str:
        return self.kind.upper()

    @property
    def leverage_power(self) -> float:
        return {"hc2": 0.5, "hc3": 1.0}.get(self.kind, 0)

    def summarise(self, fitted: Fitted, scores: Floats) -> Floats:
        return inner_products(scores)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second

    def finish(self, summary: Floats, n: int, df: float) -> Meat:
        return Meat(summary * n / df if self.kind == "hc1" else summary, df)


def sandwich_for(call: Call, evaluator: Evaluator) -> Sandwich:
    if call.function == "cluster":
        from residql.model.clusters import Clustered

        return Clustered(tuple(dict.fromkeys(call.arguments)), evaluator)
    if call.function == "hac":
        from residql.model.newey_west import NeweyWest

        return NeweyWest(whole_number(evaluator, call.arguments[0], "the lag of `hac`", 0, limits.LAG))
    return Heteroskedastic(call.function)
