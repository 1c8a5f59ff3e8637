"""The rows that the search works on, and the columns of any term on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.moments import Extent
from residql.engine.seeds import uniform_by_number
from residql.formula.coding import split_power
from residql.formula.evaluate import Evaluator
from residql.formula.learn import column_fold, learn
from residql.formula.recipe import Recipe
from residql.formula.survey import Sighting
from residql.formula.terms import Term, Terms
from residql.model.levels import some_levels
from residql.model.model import Model
from residql.syntax.expressions import Expr
from residql.tables.block import Block
from residql.tables.table import among
from residql.tables.values import Values

# Rows times predictors. A wide model is searched on fewer rows, but never on fewer than a verdict needs.
_CELLS, _FEWEST_ROWS, _ROWS_A_COLUMN = 60_000, 4000, 10
_RUN, _SEED = 20, 5  # rows are thinned in runs, so that serial correlation can still be seen


class _Remembering(Evaluator):
    """Evaluates each expression once on one block."""

    def __init__(self, evaluator: Evaluator, block: Block) -> None:
        super().__init__(evaluator.functions, evaluator.learned)
        self._block = block
        self._known: dict[Expr, Values] = {}

    def __call__(self, expr: Expr, block: Block) -> Values:
        if block is not self._block:
            return super().__call__(expr, block)
        if (values := self._known.get(expr)) is None:
            values = self._known[expr] = super().__call__(expr, block)
        return values


class Bench:
    """A fair draw from the fitted rows: a sample's extreme rows would make every model look long-tailed."""

    def __init__(self, model: Model) -> None:
        sample, recipe = model.sample, model.recipe
        rows, chosen = sample.fitted.rows, sample.drawn
        self._sightings, self.df, width = dict(recipe.sightings), model.estimate.solved.df, recipe.width
        if some := some_levels(model):
            seen, dropped = self._sightings[some.category.base], len(some.category.levels) - len(some.levels)
            self._sightings[some.category.base] = seen._replace(levels={own: seen.levels[own] for own in some.levels})
            chosen, self.df, width = some.rows, self.df - dropped, width - dropped
        most = max(_CELLS // max(len(recipe.predictors), 1), _FEWEST_ROWS, _ROWS_A_COLUMN * width)
        if (drawn := int(chosen.sum())) > 1.2 * most:
            chosen = chosen & (uniform_by_number(rows // _RUN, _SEED) < most / drawn)
        self.model = model
        self.block = sample.fitted.block.where(chosen)
        self.n = len(self.block)
        self.weights = model.problem.weights(self.block)
        self.table = replace(sample.table, filters=(among(self.block.rows),))
        self._evaluator = _Remembering(model.evaluator, self.block)
        self._columns: dict[int, tuple[Expr, Floats]] = {}

    def values(self, expr: Expr) -> Values:
        return self._evaluator(expr, self.block)

    def numbers(self, expr: Expr) -> Floats:
        return self._evaluator.numbers(expr, self.block).data

    def extent(self, expr: Expr) -> Extent:
        """On every fitted row, since a transform must hold for rows that the search does not see."""
        model = self.model
        seen = model.recipe.sightings.get(expr)
        if seen and seen.kind != "text":
            return seen.extent
        return column_fold(expr, model.evaluator, model.rows)(Extent.of, Extent.merge)

    def recipe(self, terms: Terms) -> Recipe:
        for term in terms.terms:
            for variable in term:
                self._meet(split_power(variable)[0])
        return Recipe.of(terms, self._evaluator, self._sightings)

    def columns(self, terms: Sequence[Term]) -> Floats:
        """What these terms add to a model that has their lower-order terms, with a row for each column."""
        return np.concatenate([self.term_columns(term) for term in terms] or [np.empty((0, self.n))])

    def term_columns(self, term: Term) -> Floats:
        if len(term) > 1:
            first, rest = self.term_columns(term[:1]), self.term_columns(term[1:])
            return (first[:, None, :] * rest).reshape(-1, self.n)
        # By identity, since hashing a tree is slow and the search asks for the same few trees thousands of times.
        if (known := self._columns.get(id(term[0]))) is None:
            known = self._columns[id(term[0])] = term[0], self._variable_columns(term[0])
        return known[1]

    def _variable_columns(self, variable: Expr) -> Floats:
        base, power = split_power(variable)
        if power > 1:
            return self.term_columns((base,)) ** power
        self._meet(base)
        if self._sightings[base].levels:
            columns = self.recipe(Terms(((base,),), True, ())).matrix(self.block).T[1:]
        else:
            columns = self.values(base).data.reshape(self.n, -1).T
        if self.model.estimate.constant is not None:
            columns = columns - columns.mean(axis=1, keepdims=True)
        size = np.abs(columns).max(axis=1, keepdims=True)
        return columns / np.where(size > 0, size, 1)

    def _meet(self, base: Expr) -> None:
        """Learns a new number or spline. The search makes no new categories."""
        if base not in self._sightings:
            self._evaluator.learned = learn([base], self._evaluator, self.table).learned
            data = self.values(base).data
            width, extent = (data.shape[1], Extent()) if data.ndim > 1 else (None, Extent.of(data))
            self._sightings[base] = Sighting("number", width, extent, {})
