"""Rows as they would be with some covariates set or stepped, and the part of a linear predictor that this moves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.model.model import Fit
from residql.predict.effects.covariates import Covariate, Covariates
from residql.tables.block import Block
from residql.tables.values import Values


class Increment(NamedTuple):
    size: float
    percent: bool = False

    def applied(self, values: Values) -> Values:
        return values._replace(data=values.data * (1 + self.size / 100) if self.percent else values.data + self.size)


class Counterfactual(NamedTuple):
    """Some covariates with one value each, and then perhaps an increment in one."""

    fixed: tuple[tuple[Covariate, Values], ...] = ()
    stepped: tuple[Covariate, Increment] | None = None

    @property
    def moved(self) -> list[Covariate]:
        return [own for own, _ in (*self.fixed, *filter(None, [self.stepped]))]

    def fixing(self, covariate: Covariate, value: Values) -> "Counterfactual":
        return self._replace(fixed=(*self.fixed, (covariate, value)))

    def applied(self, covariates: Covariates, block: Block) -> Block:
        every = np.zeros(len(block), dtype=np.int64)
        if self.fixed:
            block = covariates.moved(block, [(own, value.take(every)) for own, value in self.fixed])
        if self.stepped:
            own, increment = self.stepped
            block = covariates.moved(block, [(own, increment.applied(covariates.model.evaluator(own.expr, block)))])
        return block


AS_OBSERVED = Counterfactual()


class MovedTerms:
    """The terms and offsets of a fit that some covariates move, which can be evaluated without the rest."""

    def __init__(self, fit: Fit, moved: Sequence[Covariate]) -> None:
        terms, columns = [], list[int]()
        for term in (fit.recipe.terms[at] for at in sorted({at for own in moved for at in own.terms})):
            terms.append(term._replace(start=len(columns), stop=len(columns) + term.stop - term.start))
            columns += range(term.start, term.stop)
        solved, self._width = fit.estimate.solved, fit.recipe.width
        self.columns = np.array([*columns, self._width])  # among the recipe's; the offsets' sum follows those
        self.coefficients: Floats = np.append(solved.coefficients[self.columns[:-1]], 1.0)
        positions = np.full(self._width + 1, -1)
        positions[solved.solution.kept] = np.arange(len(solved.solution.kept))
        self.is_kept = positions[self.columns] >= 0
        self.among_kept = positions[self.columns][self.is_kept]
        offsets = tuple(dict.fromkeys(offset for own in moved for offset in own.offsets))
        self._recipe = replace(fit.recipe, terms=tuple(terms), offsets=offsets)

    def values(self, block: Block) -> Floats:
        """A row for each of `columns`."""
        offset = self._recipe.offset(block)
        return np.concatenate([self._recipe.matrix(block).T, [np.zeros(len(block)) if offset is None else offset]])

    def widened(self, values: Floats) -> Floats:
        """Such rows as columns: one for each of the recipe's, and the offsets' last."""
        found = np.zeros((values.shape[1], self._width + 1))
        found[:, self.columns] = values.T
        return found
