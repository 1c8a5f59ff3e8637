"""Predictions along one predictor, for pictures."""

from collections.abc import Mapping

import numpy as np

from residql.engine.arrays import Floats
from residql.model.model import Model
from residql.predict.averages import at_points, average
from residql.predict.prediction import left_out
from residql.predict.predictor import Predicted, Predictor
from residql.predict.settings import crossed, grid_block, size_of
from residql.tables.table import RowFilter, Table, among
from residql.tables.values import Values

_ROWS, _FEWEST_ROWS, _CELLS = 500, 100, 50_000


def curve(
    predictor: Predictor,
    column: str,
    along: Values | Floats,
    level: float = 0.95,
    holding: Mapping[str, Values] | None = None,
    within: RowFilter | None = None,
) -> Predicted:
    """A prediction at each value of `along`, with the columns of `holding` at their one value each.

    Any other predictors are averaged over some hundreds of the fitted rows (those `within` a group, if it is given),
    and then there are no limits for a new value.
    """
    model = predictor.model
    values = along if isinstance(along, Values) else Values(model.table.columns[column].kind, np.asarray(along, float))
    grid = crossed({**(holding or {}), column: values})
    with np.errstate(all="ignore"):
        if not left_out(predictor, grid):
            return predictor(grid_block(model, grid), level)
        rows = typical_rows(predictor, most_rows(model), within)
        return average(predictor, rows, at_points(predictor, grid), size_of(grid)).predicted(predictor, level)


def most_rows(model: Model) -> int:
    """That a curve averages over."""
    return max(min(_ROWS, _CELLS // max(model.recipe.width, 1)), _FEWEST_ROWS)


def typical_rows(predictor: Predictor, most: int, within: RowFilter | None = None) -> Table:
    """Fitted rows, evenly spaced in their fitted values so that an average over them is close to that over all."""
    sample = predictor.model.whole.sample
    kept = sample.drawn & within.keeps(sample.fitted.block) if within else sample.drawn
    rows = sample.fitted.rows[kept]
    if len(rows) > most:
        rows = rows[
            np.argsort(sample.fitted.linear[kept])[((np.arange(most) + 0.5) * len(rows) / most).astype(np.intp)]
        ]
    return sample.table.restricted(among(rows))
