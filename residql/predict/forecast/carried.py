"""What `ar1` errors carry from a series' last row into those to come."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.predict.forecast.layout import SeriesLayout


class Carried(NamedTuple):
    """With no `ar1`, or no last residual, nothing is carried."""

    rho: float
    rho_error: float
    known: Mask  # for each series
    error: Floats  # the last residual, in its SDs
    x: Floats  # that row's columns, in the same units
    spread: Floats  # a row for each series: the SD of each error to come

    @classmethod
    def of(cls, layout: SeriesLayout) -> "Carried":
        model, last, facts = layout.model, layout.last, dict(layout.model.estimate.facts)
        rho = facts.get("rho", 0.0)
        new, own = model.new_rows(last), np.nan_to_num(model.spread(last), nan=model.sigma)
        error = (
            (model.evaluator.numbers(model.spec.formula.left, last).data - new.linear) / own if rho else own * np.nan
        )
        known = np.isfinite(error)
        spread = model.spread(layout.block(layout.future)).reshape(layout.series, -1)
        spread = np.where(np.isnan(spread), own[:, None], spread)
        x = np.where(known[:, None], new.x / own[:, None], 0)
        return cls(rho, facts.get("standard error of rho", 0.0), known, np.where(known, error, 0), x, spread)

    @property
    def shares(self) -> Floats:
        """How much of `error` is left at each step."""
        return np.nan_to_num(self.spread) * self.rho ** np.arange(1, self.spread.shape[1] + 1)

    @property
    def shift(self) -> Floats:
        return self.shares * self.error[:, None]
