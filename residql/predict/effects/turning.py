"""Where a fitted curve stops rising and starts to fall, or the reverse."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.predict.effects.comparisons import columns_along
from residql.predict.effects.counterfactuals import Counterfactual
from residql.predict.effects.covariates import Covariate, Covariates
from residql.predict.quantities import Quantities
from residql.tables.values import Values

_POINTS = 201
_MOST = 3


class Turn(NamedTuple):
    at: float
    low: float
    high: float
    peak: bool  # of the linear predictor
    clear: bool  # whether the curve clearly leaves it on both sides


def turns(covariates: Covariates, covariate: Covariate, given: Counterfactual, level: float) -> list[Turn]:
    """Within the fitted range. Of several, only the clear ones are kept, since a flexible curve has ripples."""
    model, (typical, low, high, _) = covariates.model, covariates.summary(covariate)

    def columns(at: Floats) -> Floats:
        return columns_along(covariates, covariate, given, Values(typical.kind, at))

    coefficients, grid = np.append(model.estimate.solved.coefficients, 1.0), np.linspace(low, high, _POINTS)
    x, gap = columns(grid), grid[1] - grid[0]
    rises = np.diff(x, axis=0) @ coefficients
    rises[np.abs(rises) <= 1e-10 * np.abs(rises).max()] = 0
    moving = np.flatnonzero(rises)
    # A turn that falls midway between two points leaves one flat step. A longer one is a plateau.
    places = moving[1:][(rises[moving[1:]] * rises[moving[:-1]] < 0) & (np.diff(moving) <= 2)].tolist()
    found = []
    for before, place, after in zip([0, *places], places, [*places[1:], _POINTS - 1], strict=False):
        at = grid[place]
        for reach in (gap, gap / 20):
            near = columns(at + reach * np.array([-1.0, 0.0, 1.0]))
            slope, bend = (near[2] - near[0]) / 2, (near[2] - 2 * near[1] + near[0]) @ coefficients
            at -= reach * np.clip(np.nan_to_num(slope @ coefficients / bend), -1, 1)
        changes = np.array([slope, x[before] - x[place], x[after] - x[place]])
        tested = Quantities.of_columns(model, changes[:, :-1], changes[:, -1]).inference(level)
        margin = reach * (tested.conf_high[0] - tested.conf_low[0]) / 2 / abs(bend)  # by the delta method
        clear = model.exact or bool((tested.conf_low * tested.conf_high > 0)[1:].all())
        if np.isfinite(tested.estimate[1]):
            found.append(Turn(float(at), float(at - margin), float(at + margin), bool(rises[place] < 0), clear))
    return found if len(found) == 1 else [turn for turn in found if turn.clear][:_MOST]
