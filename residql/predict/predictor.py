"""Predictions for any block of rows, in the response's own units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.distributions import t_multiplier
from residql.errors import ResidqlError
from residql.formula.recipe import Remark
from residql.formula.response import layers
from residql.model.model import Model
from residql.syntax.expressions import Name
from residql.syntax.printer import text_of
from residql.tables.block import Block, Needs


class Predicted(NamedTuple):
    """NaN wherever there is no number; `remarks` say why."""

    fitted: Floats  # on the model's scale
    median: Floats
    estimate: Floats
    conf_low: Floats
    conf_high: Floats
    pred_low: Floats
    pred_high: Floats
    remarks: list[Remark]


@dataclass(frozen=True, eq=False)
class Predictor:
    model: Model
    estimand: str
    method: str | None
    residuals: Floats | None

    @property
    def needs(self) -> Needs:
        return self.model.recipe.needs | self.model.spread_needs

    def estimates(self, block: Block) -> Floats:
        """The estimates alone."""
        return self._back(self.model.new_rows(block).x @ self.model.coefficients)

    def __call__(self, block: Block, level: float = 0.95) -> Predicted:
        model = self.model
        x, obstacles = model.new_rows(block)
        linear, error, df = x @ model.coefficients, model.covariance.standard_errors(x), model.covariance.df
        reach = t_multiplier(level, df) * error
        order = slice(None, None, 1 if model.scale.increasing else -1)
        conf_low, conf_high = (self._back(linear - reach), self._back(linear + reach))[order]
        limits = model.method.new_value_limits(linear, error, model.spread(block), level, df)
        pred_low, pred_high = map(model.scale.inverse, limits[order])
        remarks = obstacles + model.recipe.extrapolations(block)
        median = model.scale.inverse(linear)
        return Predicted(linear, median, self._back(linear), conf_low, conf_high, pred_low, pred_high, remarks)

    def _back(self, linear: Floats) -> Floats:
        inverse = self.model.scale.inverse
        if self.residuals is None:
            return inverse(linear)
        if [step.kind for step in self.model.scale.steps] == ["log"]:
            return np.exp(linear) * np.exp(self.residuals).mean()
        return np.array([inverse(value + self.residuals).mean() for value in linear.tolist()])


def predictor_of(model: Model, mean: bool = False, method: str | None = None) -> Predictor:
    """With `mean`, smears wherever inverting the fit would give a median (Duan 1983)."""
    derived = model.table.derived.get(model.response.expr.name) if isinstance(model.response.expr, Name) else None
    if mean and derived and len(layers(derived.expr, model.evaluator)) > 1:
        raise ResidqlError("the response hides a transform", f"fit {text_of(derived.expr)} ~ ... instead")
    if not (mean and model.response.transform.bends):
        return Predictor(model, model.estimand, None, None)
    return Predictor(model, "mean", "duan", np.concatenate(model.fold(lambda rows: [rows.residual], list.__add__)))
