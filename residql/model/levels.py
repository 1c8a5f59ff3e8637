"""A smaller sample for a model whose category has hundreds of levels, each of them a column."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Mask
from residql.engine.seeds import uniform_by_number
from residql.formula.coding import Variable
from residql.model.model import Model

_AFFORDABLE, _WANTED = 1e9, 1.5e8  # rows times columns squared
_FEWEST_LEVELS, _FEWEST_SPARE_ROWS = 100, 1000
_SEED = 3


class SomeLevels(NamedTuple):
    category: Variable
    levels: tuple[str, ...]  # the base is among them
    rows: Mask  # of the model's sample


def some_levels(model: Model) -> SomeLevels | None:
    """A random choice of whole levels, since fewer rows of each would leave as many columns. None if all will do."""
    sample, absorbed = model.sample, model.many_levels
    if absorbed is None or len(sample.fitted) * model.recipe.width**2 <= _AFFORDABLE:
        return None
    (category,) = absorbed.term.variables
    codes = category.codes(model.evaluator(category.base, sample.fitted.block)).astype(np.int64)
    order = np.append(0, 1 + uniform_by_number(np.arange(1, len(category.levels)), _SEED).argsort())
    rows = np.bincount(codes[sample.drawn], minlength=len(order))[order].cumsum()
    columns = len(absorbed.dense_at) + np.arange(len(order))
    enough = (rows * columns**2 >= _WANTED) & (rows - columns >= _FEWEST_SPARE_ROWS)
    enough[:_FEWEST_LEVELS] = False
    if not enough.any():
        return None
    kept = order[: int(enough.argmax())]
    return SomeLevels(category, tuple(category.levels[at] for at in kept.tolist()), sample.drawn & np.isin(codes, kept))
