"""How predictions move with an estimated Box-Cox lambda, so that its error can count in their intervals.

The model is fitted again at a nearby lambda. At a fixed lambda the coefficients rest on the fitted values, and lambda
rests on the residuals, so the two errors are taken to be independent.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, inner_products
from residql.engine.covariance import Covariance
from residql.engine.fold import add
from residql.engine.indicated import scaled_rows
from residql.engine.levels import LevelSums
from residql.formula.transforms import Chain, box_cox
from residql.model.boxcox import Profile
from residql.model.effects import Effects
from residql.model.equation import Design
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.predict.joint import widened
from residql.predict.residuals import Residuals, counts_of
from residql.predict.row_spread import RowSpread
from residql.predict.smeared import Smeared
from residql.tables.block import Block

_STEP = 0.25  # in standard errors of lambda; upwards, which is away from any pole


class NearbyPower(NamedTuple):
    lam: float
    shift: Floats  # in the coefficients; `shifted` below is the rows' columns times this
    residuals: tuple[Residuals, Residuals] | None = None  # over their SDs, at the estimated lambda and at this one
    levels: Floats | None = None  # the shift in the response's part of each absorbed or random level

    def of_levels(self, model: Model, block: Block) -> Floats | float:
        """What the rows' levels add to `shifted`."""
        codes = model.codes(block)
        return 0.0 if codes is None or self.levels is None else np.append(self.levels, 0)[codes].sum(axis=1)

    def scale(self, model: Model) -> Chain:
        return Chain((*model.scale.steps[:-1], box_cox(self.lam)))

    def linear_slope(self, model: Model, shifted: Floats, linear: Floats) -> Floats:
        """How far the inverted fit moves for one standard error of lambda, measured on the model's scale."""
        moved = model.scale.forward(self.scale(model).inverse(linear + shifted))
        return np.where(np.isfinite(moved), moved - linear, 0) / _STEP

    def mean_slope(self, model: Model, shifted: Floats, linear: Floats, sd: Floats) -> Floats:
        """How far the smeared mean moves for one standard error of lambda."""
        assert self.residuals
        ends = zip((model.scale, self.scale(model)), self.residuals, (linear, linear + shifted), strict=True)
        here, there = (Smeared(scale, z)(at, sd, scale.inverse(at), slopes=False)[0] for scale, z, at in ends)
        slope: Floats = (there - here) / _STEP
        return slope


def nearby_power(model: Model, spread: RowSpread | None = None) -> NearbyPower | None:
    """None unless lambda was estimated. With a spread, it serves smeared means too."""
    if model.lam is None or model.exact or not model.family.is_normal:
        return None
    if "lambda" not in model.smearings:
        model.smearings["lambda"] = _refitted(model, model.lam)
    nearby: NearbyPower = model.smearings["lambda"]
    if spread is None:
        return nearby
    fitted, drawn = model.sample.fitted, model.sample.drawn
    sd = spread.of_residuals(model, fitted)
    moved = _change(model, nearby, fitted.design) - fitted.x @ nearby.shift - nearby.of_levels(model, fitted.block)
    weights = counts_of(fitted)[drawn]
    here, there = (Residuals.of((own / sd)[drawn], weights) for own in (fitted.residual, fitted.residual + moved))
    return nearby._replace(residuals=(here, there))


def with_lambda(model: Model, covariance: Covariance) -> Covariance:
    """With one more parameter, the last before any chance's: lambda in its own standard errors."""
    at = len(covariance.root) - (len(model.chance.coefficients) if model.chance else 0)
    root = np.insert(np.pad(covariance.root, ((0, 0), (0, 1))), at, 0, axis=0)
    root[at, -1] = 1
    return widened(covariance, root)


def _refitted(model: Model, lam: float) -> NearbyPower:
    below, top, above = Profile(model.problem, model.spec.formula.left.children[0])(lam + np.array([-0.02, 0, 0.02]))
    error = 0.02 / np.sqrt(max(2 * top - below - above, 1e-4))
    nearby = NearbyPower(lam + _STEP * float(error), np.empty(0))

    change, effects = partial(_change, model, nearby), model.effects

    def job(fitted: Fitted) -> Floats:
        own = change(fitted.design) * counts_of(fitted)
        if effects is None:
            return inner_products(fitted.whitened_x, fitted.whiten_new(own))
        return inner_products(scaled_rows(fitted.x, fitted.root_weights), scaled_rows(own, fitted.root_weights))

    inverse_root = model.estimate.solved.solution.inverse_root
    shift = inverse_root @ (model.fold(job, add) @ inverse_root)
    return nearby._replace(shift=shift, levels=_level_parts(model, effects, change) if effects else None)


def _level_parts(model: Model, effects: Effects, values: Callable[[Design], Floats]) -> Floats:
    """What these values hold of each level."""
    if model.spec.absorbed:
        from residql.model.absorbed import solve_within

        solved = solve_within(model.problem, lambda design: ([values(design)], design.root_weights)).solved
        assert solved.effects
        return solved.effects.values + solved.effects.slopes @ solved.coefficients

    def sums(design: Design) -> LevelSums:
        return LevelSums(design.codes, len(effects.values), values(design)[:, None], design.weights)

    return effects.variance.own * model.problem.fold(sums, LevelSums.merge).totals()[:, 0]


def _change(model: Model, nearby: NearbyPower, design: Design) -> Floats:
    """In the left side."""
    response = model.evaluator.numbers(model.response.expr, design.block).data
    return nearby.scale(model).forward(response) - design.y
