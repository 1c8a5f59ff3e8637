"""A log-linear model of the residual variance, as plain data that can be replayed on any rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.formula.evaluate import Evaluator
from residql.syntax.expressions import Expr
from residql.tables.block import Block

# Each predictor's numbers, or its positions in a part's levels. NaN is unknown, and None is the linear predictor.
Inputs = Mapping[Expr | None, Floats]


class Curve(NamedTuple):
    """A function of one number: straight between the knots, and flat beyond them."""

    expr: Expr | None
    knots: Floats
    basis: Floats  # each column's height at each knot; 0 is a typical row's
    slopes: Floats
    ridge: float = 0.0  # the penalty on each slope, in rows

    def columns(self, inputs: Inputs) -> Floats:
        return np.array([self._along(heights, inputs) for heights in self.basis])

    def effect(self, inputs: Inputs) -> Floats:
        return self._along(self.slopes @ self.basis, inputs)

    def _along(self, heights: Floats, inputs: Inputs) -> Floats:
        found = np.interp(inputs[self.expr], self.knots, heights)
        return np.nan_to_num(found) if np.isnan(found.sum()) else found


class LevelEffects(NamedTuple):
    """An effect for each level of a category, and 0 for any other level."""

    expr: Expr
    levels: tuple[str, ...]
    slopes: Floats
    ridge: float = 0.0

    def columns(self, inputs: Inputs) -> Floats:
        return np.asarray(inputs[self.expr] == np.arange(len(self.levels))[:, None], np.float64)

    def effect(self, inputs: Inputs) -> Floats:
        return np.append(self.slopes, 0)[np.fmax(inputs[self.expr], -1).astype(np.intp)]


class Product(NamedTuple):
    """The product of two parts' effects: Tukey's (1949) one degree of freedom for an interaction."""

    first: Curve | LevelEffects
    second: Curve | LevelEffects
    slopes: Floats
    ridge: float = 0.0

    def columns(self, inputs: Inputs) -> Floats:
        return (self.first.effect(inputs) * self.second.effect(inputs))[None, :]

    def effect(self, inputs: Inputs) -> Floats:
        return self.slopes @ self.columns(inputs)


SpreadTerm = Curve | LevelEffects | Product


class SpreadModel(NamedTuple):
    """The log variance is a constant plus the parts' effects, and that sum is held within `bounds`."""

    parts: tuple[SpreadTerm, ...] = ()
    constant: float = 0.0
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    def follows(self) -> tuple[Expr | None, ...]:
        return tuple(dict.fromkeys(p.expr for p in self.parts if not isinstance(p, Product) and p.slopes.any()))

    @property
    def ridges(self) -> Floats:
        """The penalty on each of `columns`."""
        return np.concatenate([[0.0], *(np.full(len(part.slopes), part.ridge) for part in self.parts)])

    @property
    def slopes(self) -> Floats:
        return np.concatenate([[self.constant], *(part.slopes for part in self.parts)])

    @property
    def parameters(self) -> int:
        """Counting a category's levels as it would unshrunk ones."""
        return 1 + sum(len(part.slopes) - isinstance(part, LevelEffects) for part in self.parts)

    def times(self, factor: float) -> "SpreadModel":
        """With every SD multiplied by this."""
        shift = 2 * float(np.log(factor))
        return self._replace(constant=self.constant + shift, bounds=(self.bounds[0] + shift, self.bounds[1] + shift))

    def without_levels(self) -> "SpreadModel":
        return self._replace(parts=tuple(part for part in self.parts if not isinstance(part, LevelEffects)))

    def groupings(self, inputs: Inputs) -> list[Integers]:
        """Each row's group, under each category and each number that has only two values."""
        found = {}
        for part in self.parts:
            if isinstance(part, LevelEffects):
                found[part.expr] = np.fmax(inputs[part.expr], -1).astype(np.int64) + 1
            elif isinstance(part, Curve) and part.expr and len(part.knots) == 2:
                found[part.expr] = (inputs[part.expr] > part.knots[0]).astype(np.int64)
        return list(found.values())

    def inputs(self, evaluator: Evaluator, block: Block, linear: Floats) -> Inputs:
        found: dict[Expr | None, Floats] = {None: linear}
        for part in self.parts:
            if isinstance(part, LevelEffects):
                categories = evaluator(part.expr, block).as_categories()
                position = {level: float(at) for at, level in enumerate(part.levels)}
                found[part.expr] = categories.by_level([position.get(level, np.nan) for level in categories.levels])
            elif isinstance(part, Curve) and part.expr is not None:
                found[part.expr] = evaluator.numbers(part.expr, block).data
        return found

    def unbounded(self, inputs: Inputs) -> Floats:
        """The log variance, before it is held within its bounds."""
        return sum((part.effect(inputs) for part in self.parts), np.full(len(inputs[None]), self.constant))

    def sd(self, inputs: Inputs) -> Floats:
        return np.exp(np.clip(self.unbounded(inputs), *self.bounds) / 2)

    def columns(self, inputs: Inputs) -> Floats:
        """A row for the constant, and one for each slope."""
        return np.concatenate([np.ones((1, len(inputs[None]))), *(part.columns(inputs) for part in self.parts)])
