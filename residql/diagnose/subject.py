"""The rows of a model that are judged, as arrays. Matrices have a row for each column of the design."""

import numpy as np

from residql.diagnose.predictors import Predictor, predictors_of
from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.influence import largest
from residql.engine.lazy import cached
from residql.engine.seeds import uniform_by_number
from residql.model.levels import some_levels
from residql.model.model import Model
from residql.syntax.expressions import Expr
from residql.tables.values import Values

_WORK = 1e9  # rows times columns squared
_RUN = 40
_EXTREMES = 40
_ROUNDING_SD = 0.33  # in units of the last decimal: a little over the root of 1/12


def some_runs(rows: Integers, wanted: float) -> Mask:
    """About this many of the rows, in runs of neighbours."""
    return uniform_by_number(rows // _RUN, seed=2) < wanted / len(rows)


class Subject:
    """Patterns are estimated on the `drawn` rows. The others are here only to be judged as outliers."""

    def __init__(self, model: Model) -> None:
        self.model = model
        fitted, drawn = model.sample.fitted, model.sample.drawn
        self.note = model.sample.note
        width, some = len(model.coefficients), some_levels(model)
        self.places = np.arange(len(fitted))  # in the model's sample
        if len(fitted) > 1.5 * (affordable := max(_WORK / width**2, 4 * width)) or some:
            influence = fitted.influence
            drawn = some.rows if some else drawn & some_runs(fitted.rows, affordable)
            chosen = drawn.copy()
            for sizes in (np.abs(influence.standardized), influence.cooks_distance, influence.leverage):
                chosen[largest(sizes, _EXTREMES)] = True
            fitted, drawn = model.fitted(fitted.block.where(chosen)), drawn[chosen]
            self.places = self.places[chosen]
            self.note = (
                f"With {width:,} columns, judged on a sample of {len(fitted):,} of the {model.n:,} rows, "
                "with the most extreme of them all included."
            )
        self.fitted, self.drawn, self.rows = fitted, drawn, fitted.rows
        self.size = int(drawn.sum())
        self.residual = fitted.whitened_residual / model.sigma
        self.root_weights = fitted.root_weights
        self.x = fitted.whitened_x.T
        self.lacks_constant = model.estimate.constant is None

    @cached
    def predictors(self) -> tuple[Predictor, ...]:
        return tuple(predictors_of(self.model, self.fitted.block))

    @cached
    def numbers(self) -> tuple[Predictor, ...]:
        return tuple(predictor for predictor in self.predictors if not predictor.levels)

    @cached
    def level(self) -> Predictor:
        return Predictor(None, self.fitted.linear)

    @cached
    def response(self) -> Floats:
        """In its own units."""
        return self.model.evaluator.numbers(self.model.response.expr, self.fitted.block).data

    @cached
    def only_rounding(self) -> bool:
        """Whether a nearly exact fit misses by no more than rounding the response to its decimals would."""
        y, sigma = self.fitted.observed, self.model.sigma
        if self.root_weights is not None or sigma > 0.01 * y.std():
            return False
        units = y / 10.0 ** np.ceil(np.log10(sigma / _ROUNDING_SD))
        return bool((np.abs(units - np.rint(units)) < 1e-6).all())

    def values(self, expr: Expr) -> Values:
        values = self.model.evaluator(expr, self.fitted.block)
        return values if values.data.ndim == 1 else self.model.evaluator.numbers(expr, self.fitted.block)

    def predictor(self, expr: Expr) -> Predictor:
        known = (predictor for predictor in self.predictors if predictor.expr == expr)
        return next(known, None) or Predictor.of(expr, self.values(expr))

    def weighted(self, columns: Floats) -> Floats:
        """New columns, on the scale of `x`."""
        return columns if self.root_weights is None else columns * self.root_weights

    def unweighted(self, residuals: Floats) -> Floats:
        """From the scale of `residual` to that of the linear predictor."""
        return self.model.sigma * (residuals if self.root_weights is None else residuals / self.root_weights)

    def lowest(self, expr: Expr) -> float:
        """Over every fitted row, not only these. NaN where that is not known."""
        seen = self.model.recipe.sightings.get(expr)
        return seen.extent.low if seen and seen.kind == "number" and not seen.width else np.nan
