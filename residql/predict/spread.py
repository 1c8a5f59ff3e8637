"""How the residual spread differs from row to row: what the model says, times a log-linear part learned here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.formula.coding import Variable
from residql.formula.evaluate import Evaluator
from residql.formula.recipe import Recipe
from residql.formula.terms import label
from residql.model.model import Model
from residql.syntax.expressions import Call, Expr
from residql.tables.block import Block

FITTED, WEIGHTS = "the fitted value", "the weights"
LINE, RANK, BEND, WAVES = (0,), (1,), (2,), (3, 4)  # a number's columns
_KNOT_SHARES = np.array([0, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1])
_KNOT_ROWS = 2_000
_LEAST_IN_LEVEL, _MOST_LEVELS, _MOST_VARIABLES = 4, 60, 40


class Place(NamedTuple):
    """Rows, with all that their spread may depend on."""

    evaluator: Evaluator
    block: Block
    linear: Floats
    own: Floats  # the SD that the model gives them


class Source(NamedTuple):
    """Something that the spread may follow. `columns` gives a row for each column, held within the fitted range."""

    name: str
    columns: Callable[[Place], Floats]
    curved: bool = False  # whether its columns are LINE, RANK, BEND and WAVES


Part = tuple[Source, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Spread:
    typical: float  # the root mean square of the model's own SD
    follows_model: bool = False
    parts: tuple[Part, ...] = ()
    gamma: Floats | None = None  # of the log variance, on a constant and the parts' columns
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def place(self, model: Model, block: Block, linear: Floats) -> Place:
        """A row whose weight is unknown is taken to be typical."""
        if not self.follows_model:
            return Place(model.evaluator, block, linear, np.full(len(block), self.typical))
        own = model.spread(block)
        return Place(model.evaluator, block, linear, np.where(np.isfinite(own), own, self.typical))

    def columns(self, place: Place) -> Floats:
        chosen = [source.columns(place)[list(rows)] for source, rows in self.parts]
        return np.nan_to_num(np.concatenate([np.ones((1, len(place.own))), *chosen]), copy=False)

    def learned(self, columns: Floats) -> Floats | float:
        """What multiplies the model's own SD."""
        return 1.0 if self.gamma is None else np.exp(np.clip(self.gamma @ columns, *self.bounds) / 2)

    def __call__(self, place: Place) -> Floats:
        return place.own if self.gamma is None else place.own * self.learned(self.columns(place))

    def with_gamma(self, gamma: Floats, columns: Floats) -> "Spread":
        """No new row is given a spread beyond those of these fitted ones."""
        fitted = gamma @ columns
        return replace(self, gamma=gamma, bounds=(float(fitted.min()), float(fitted.max())))


def sources_of(model: Model, place: Place) -> list[Source]:
    """The predictors, the fitted value where it is more than one of them, and the model's own spread."""
    found = list(_of_recipe(model.recipe, place))
    if len(found) > 1:
        found += _of_number(FITTED, lambda at: at.linear, place)
    if model.spec.weights:
        found += _of_number(WEIGHTS, lambda at: np.log(at.own), place)
    return found


def modelled_part(model: Model, place: Place) -> tuple[Part, ...]:
    """The terms of `using variance(...)`. Their slopes are the fit's, but are uncertain like any others."""
    recipe = model.problem.spread_recipe
    if recipe is None or recipe.width < 2:
        return ()
    source = _clipped("the terms of `variance`", lambda at: recipe.matrix(at.block).T[1:], place)
    return ((source, tuple(range(recipe.width - 1))),)


def product_of(first: Part, second: Part) -> Source:
    def columns(place: Place) -> Floats:
        a, b = (source.columns(place)[list(LINE if source.curved else rows)] for source, rows in (first, second))
        return (a[:, None] * b).reshape(len(a) * len(b), len(place.own))

    return Source("", columns)


def _of_recipe(recipe: Recipe, place: Place) -> Iterator[Source]:
    variables = {_within(variable): variable for variable in recipe.variables}
    for expr, variable in list(variables.items())[:_MOST_VARIABLES]:
        if variable.levels:
            yield from _of_levels(variable, place)
        elif variable.labels and expr == variable.base:
            yield _clipped(label(expr), lambda at, expr=expr: at.evaluator(expr, at.block).data.T[:2], place)  # type: ignore[misc]
        else:
            yield from _of_number(label(expr), lambda at, expr=expr: at.evaluator.numbers(expr, at.block).data, place)  # type: ignore[misc]


def _within(variable: Variable) -> Expr:
    """A spline stands for the number inside it."""
    base = variable.base
    return base.arguments[0] if isinstance(base, Call) and base.function in ("spline", "smooth") else base


def _clipped(name: str, read: Callable[[Place], Floats], place: Place) -> Source:
    seen = read(place)
    low, high, mean = (summary(seen, axis=1, keepdims=True) for summary in (np.min, np.max, np.mean))
    size = np.where(high > low, high - low, 1)
    return Source(name, lambda at: (np.clip(read(at), low, high) - mean) / size)


def _of_levels(variable: Variable, place: Place) -> Iterator[Source]:
    """A level with too few rows for a spread of its own shares that of the commonest."""

    def codes(at: Place) -> Floats:
        return variable.codes(at.evaluator(variable.base, at.block))

    counts = np.bincount(codes(place).astype(np.intp))
    common = np.argsort(-counts, kind="stable")[1:_MOST_LEVELS]
    common = common[counts[common] >= _LEAST_IN_LEVEL, None]
    if len(common):
        yield Source(label(variable.base), lambda at: (codes(at) == common).astype(np.float64))


def _of_number(name: str, read: Callable[[Place], Floats], place: Place) -> Iterator[Source]:
    """Bends are polynomials in the rank, so that a few far rows cannot decide them."""
    seen = read(place)
    ordered = np.sort(seen[:: max(len(seen) // _KNOT_ROWS, 1)])
    knots = ordered[np.rint(_KNOT_SHARES * (len(ordered) - 1)).astype(np.intp)]
    knots[[0, -1]] = low, high = seen.min(), seen.max()
    if not high - low > 1e-12 * abs(high):
        return
    knots, which = np.unique(knots, return_inverse=True)
    ranks = np.bincount(which, 2 * _KNOT_SHARES - 1) / np.bincount(which)
    mean, sd = seen.mean(), seen.std()

    def columns(at: Place) -> Floats:
        values = np.clip(read(at), low, high)
        rank = np.interp(values, knots, ranks)
        square = rank * rank
        return np.array([(values - mean) / sd, rank, square, rank * (square - 0.6), square * (square - 6 / 7)])

    yield Source(name, columns, curved=True)
