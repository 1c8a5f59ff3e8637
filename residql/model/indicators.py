"""Finds a category with so many levels that its indicators are better held as codes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Integers
from residql.engine.indicated import Indicated
from residql.formula.coding import CodedTerm
from residql.formula.recipe import Recipe
from residql.tables.block import Block

MANY_LEVELS = 24


class ManyLevels(NamedTuple):
    term: CodedTerm
    rest: Recipe  # of every other term
    dense_at: Integers

    def matrix(self, block: Block) -> Indicated:
        """As `Recipe.matrix`. Where the level is missing or unseen, the other columns hold the NaN."""
        (variable,), (skip,) = self.term.variables, self.term.skips
        levels = variable.codes(self.rest.evaluator(variable.base, block))
        dense, unknown = self.rest.matrix(block), np.isnan(levels)
        dense[unknown] = np.nan
        width = len(self.dense_at) + self.term.stop - self.term.start
        codes = np.where(levels >= skip, levels - skip + self.term.start, width).astype(np.int64)
        return Indicated(dense, self.dense_at, codes, width)


def many_levels_in(recipe: Recipe) -> ManyLevels | None:
    plain = [term for term in recipe.terms if len(term.variables) == 1 and term.variables[0].levels]
    term = max(plain, key=lambda term: term.stop - term.start, default=None)
    if term is None or (count := term.stop - term.start) < MANY_LEVELS or count == recipe.width:
        return None
    others = tuple(
        other if other.start < term.start else other._replace(start=other.start - count, stop=other.stop - count)
        for other in recipe.terms
        if other is not term
    )
    return ManyLevels(
        term, replace(recipe, terms=others), np.delete(np.arange(recipe.width), slice(term.start, term.stop))
    )
