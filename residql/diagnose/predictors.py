"""A column that residuals can be set against."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.lazy import cached
from residql.formula.resolve import columns_in
from residql.formula.terms import label
from residql.model.model import Model
from residql.syntax.expressions import Call, Expr
from residql.tables.block import Block
from residql.tables.values import Kind, Values, spelled
from residql.words import number


def ranks_of(values: Floats) -> Floats:
    """Between 0 and 1, with ties sharing their middle."""
    order = np.argsort(values)
    ordered, size = values[order], len(values)
    places = np.arange(0.5, size)
    if not (fresh := ordered[1:] != ordered[:-1]).all():
        edges = np.flatnonzero(np.concatenate([[True], fresh, [True]]))
        places = np.repeat((edges[:-1] + edges[1:]) / 2, np.diff(edges))
    ranks = np.empty(size)
    ranks[order] = places / size
    return ranks


@dataclass(frozen=True, eq=False)
class Predictor:
    """Numbers, or positions in `levels`. Nothing is missing."""

    expr: Expr | None  # None for the fitted values
    values: Floats
    levels: tuple[str, ...] = ()
    kind: Kind = "number"

    @classmethod
    def of(cls, expr: Expr, values: Values) -> "Predictor":
        """A gap becomes a level of its own, or the median."""
        gaps = values.absent
        if values.kind in ("text", "boolean"):
            categories = values.as_categories()
            names = (*categories.levels, "missing")
            codes = np.where(gaps, len(names) - 1, categories.data).astype(np.int64)
            present = np.bincount(codes) > 0
            levels = tuple(names[at] for at in np.flatnonzero(present).tolist())
            return cls(expr, (np.cumsum(present, dtype=np.float64) - 1)[codes], levels, values.kind)
        data = values.data
        if gaps.any():
            data = np.where(gaps, 0.0 if gaps.all() else np.median(data[~gaps]), data)
        return cls(expr, data, kind=values.kind)

    @cached
    def name(self) -> str:
        return "the fitted value" if self.expr is None else label(self.expr)

    @cached
    def columns(self) -> tuple[str, ...]:
        return () if self.expr is None else columns_in(self.expr)

    @cached
    def codes(self) -> Integers:
        return self.values.astype(np.int64)

    @cached
    def ranks(self) -> Floats:
        return ranks_of(self.values)

    @cached
    def ordered(self) -> Floats:
        return np.sort(self.values)

    @cached
    def distinct(self) -> int:
        return len(self.levels) or 1 + int(np.count_nonzero(self.ordered[1:] != self.ordered[:-1]))

    @cached
    def standard(self) -> Floats:
        centred = self.values - self.ordered[len(self.values) // 2]
        centred -= centred.sum() / len(centred)
        return centred / (np.sqrt(centred @ centred / len(centred)) or 1.0)

    @cached
    def contrasts(self) -> Floats:
        """As rows: the standardised number, or a centred indicator of each level but the first."""
        if not self.levels:
            return self.standard[None, :]
        indicators = self.codes == np.arange(1, len(self.levels))[:, None]
        return indicators - indicators.mean(axis=1, keepdims=True)

    def quantiles(self, shares: Floats) -> Floats:
        return self.ordered[np.rint(shares * (len(self.values) - 1)).astype(np.int64)]

    def spelled_at(self, position: int) -> str:
        value = float(self.values[position])
        if self.levels:
            return self.levels[int(value)]
        return spelled("date", value) if self.kind == "date" else number(value, 3)


def predictors_of(model: Model, block: Block) -> Iterator[Predictor]:
    """Each thing that the terms are made from, once: `x` stands for `x^2` and `spline(x, 3)` too."""
    seen = set()
    for variable in model.recipe.variables:
        expr = variable.base
        if variable.labels:
            if not (isinstance(expr, Call) and expr.function in ("spline", "smooth")):
                continue
            expr = expr.arguments[0]
        if expr not in seen:
            seen.add(expr)
            values = model.evaluator(expr, block) if variable.levels else model.evaluator.numbers(expr, block)
            if (predictor := Predictor.of(expr, values)).distinct > 1:
                yield predictor
