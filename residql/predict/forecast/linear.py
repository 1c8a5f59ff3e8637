"""Forecasts that are linear in the errors to come, so that their variance is a sum of squared impulse responses.

The responses are measured, by running a path with one error at each step. So any way of writing a lag will do.
"""

from typing import NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance
from residql.engine.distributions import t_multiplier
from residql.engine.seeds import uniform_by_number
from residql.model.model import Model, NewRows
from residql.predict.forecast.carried import Carried
from residql.predict.forecast.feedback import least_lags
from residql.predict.forecast.layout import SeriesLayout
from residql.predict.predictor import Predicted, Predictor
from residql.predict.residuals import Residuals
from residql.predict.smeared import Smeared
from residql.tables.block import Block

_PROBES = 8
_NUDGE = 1e-6
_LEAST_SMEARED = 0.25  # of the variance of the errors to come
# Persistence is underestimated (Kendall 1954), and with it the variance far ahead: by about this many times the
# squared relative error of that variance. The mean's own variance grows as the square of the persistence, and so
# takes the factor twice. scripts/simulations/forecast.py shows its worth.
_SHORTFALL, _MOST_DOUBT, _MOST_DRIFTS = 1.5, 0.5, 3


class Responses(NamedTuple):
    """Each array starts with an axis of series and one of steps."""

    block: Block  # the rows to come, on the path with no errors
    carried: Carried
    impulses: Floats  # of each step to an error at each step
    moving: np.ndarray  # the columns that read the response
    columns: Floats  # how an error at each step moves each of those


def cells_for(layout: SeriesLayout) -> int:
    """What one series takes."""
    steps, k = layout.steps, len(layout.model.coefficients)
    cells = steps * steps * (len(_moving(layout)) + 4) + (steps + _PROBES) * (layout.width + 2 * k)
    limits.enforce(
        cells, limits.FORECAST_CELLS, "so many steps with so many lags take {} cells", "forecast fewer steps"
    )
    return cells


def _moving(layout: SeriesLayout) -> np.ndarray:
    model, feedback = layout.model, layout.feedback
    moves = np.zeros(model.recipe.width, dtype=bool)
    for term in model.recipe.terms if feedback else ():
        moves[term.start : term.stop] = feedback and feedback.column in least_lags(model, term.exprs, layout.columns)
    return np.flatnonzero(moves[model.estimate.solved.solution.kept])


def responses_of(layout: SeriesLayout) -> Responses | None:
    """None where paths with many large errors show that their effects do not add."""
    model, count, steps, carried = layout.model, layout.series, layout.steps, Carried.of(layout)
    moving, shift = _moving(layout), carried.shift
    if not layout.feedback or model.exact:
        block = layout.run(1, lambda step, rows: model.scale.inverse(model.new_rows(rows).linear + shift[:, step]))
        impulses = np.broadcast_to(np.eye(steps), (count, steps, steps))
        return Responses(block, carried, impulses, moving[:0], np.empty((count, steps, steps, 0)))
    unit = float(np.median(carried.spread))
    probes = 8 * uniform_by_number(np.arange(_PROBES * steps)).reshape(_PROBES, steps) - 4
    probes[:2] = [[-2.5], [2.5]]
    errors = np.concatenate([np.zeros((1, steps)), np.eye(steps), probes]) * unit
    values, columns = np.empty((count, steps, len(errors))), np.empty((count, steps, steps, len(moving)))

    def respond(step: int, rows: Block) -> Floats:
        new = model.new_rows(rows)
        own = new.linear.reshape(-1, count) + shift[:, step] + errors[:, step, None]
        x = new.x[:, moving].reshape(len(errors), count, -1)
        values[:, step], columns[:, step] = own.T, np.swapaxes(x[1 : steps + 1] - x[0], 0, 1) / unit
        return model.scale.inverse(own.ravel())

    block = layout.run(len(errors), respond)
    moved = (values[..., 1:] - values[..., :1]) / unit
    impulses, probed = moved[..., :steps], moved[..., steps:]
    dust = 1e-6 * (1 + np.abs(probed)) + 1e-12 * steps * np.abs(values[..., :1]) / unit
    adds = (np.abs(np.nan_to_num(impulses) @ probes.T - probed) <= dust) | np.isnan(values[..., :1])
    return Responses(block, carried, np.nan_to_num(impulses), moving, np.nan_to_num(columns)) if adds.all() else None


class _Sum(NamedTuple):
    """A weighted sum of independent errors: its SD, and the shares of their skewness and kurtosis that it keeps."""

    sd: Floats
    skew: Floats
    tails: Floats

    @classmethod
    def of(cls, weights: Floats, stationary: bool) -> "_Sum":
        """`stationary` errors are themselves such sums, so their shape is already that of a forecast's."""
        squares = weights * weights
        variance = squares.sum(axis=-1).ravel()
        skew, tails = ((squares * own).sum(axis=-1).ravel() for own in (weights, squares))
        ones = np.ones(len(variance))
        return cls(np.sqrt(variance), *((ones, ones) if stationary else (skew / variance**1.5, tails / variance**2)))

    def blended(self, normal: Floats, own: Floats, mirrored: Floats) -> Floats:
        """A figure for the sum, from those for normal errors, the model's own, and their mirror image."""
        return normal + self.skew * (own - mirrored) / 2 + self.tails * ((own + mirrored) / 2 - normal)


def forecast_linear(predictor: Predictor, found: Responses, level: float) -> Predicted:
    model, block, carried, impulses = predictor.model, found.block, found.carried, found.impulses
    shape, new, ranges = impulses.shape[:2], model.new_rows(block), predictor.ranges
    linear, own = new.linear + carried.shift.ravel(), model.spread(block)
    spread = own if ranges.spread is None else ranges.spread.sd(model, block, linear) + 0 * own
    if carried.rho:  # whose sigma is that of maximum likelihood
        spread = spread * np.sqrt(model.n / model.df_residual)
    errors = _errors(carried, spread.reshape(shape), carried.rho)
    ahead = _Sum.of(impulses @ errors, bool(carried.rho))
    doubt = _doubt(predictor, found, errors, spread.reshape(shape))
    error, for_range = (
        _error_of_mean(model, covariance, found, new)
        for covariance in (model.covariance, ranges.covariance or model.estimate.covariance)
    )
    for_range = for_range if ranges.covariance else np.where(np.isnan(error), for_range, error)
    # A mean alone has an error of the errors' summed weight over root n; a trend has twice that, and twice the bias.
    drifts = np.sqrt(model.n) * for_range / np.abs((impulses @ errors).sum(axis=-1)).ravel()
    shortfall, unwidened = shortfall_of(drifts, doubt), for_range
    error, for_range = error * shortfall, for_range * shortfall
    df = 2 / (doubt + 2 / min(ranges.df, model.covariance.df, 1e9))
    reach = t_multiplier(level, df)
    low, high = -reach, reach
    if ranges.quantiles is not None:
        none = np.zeros(len(block))
        ends = ranges.limits(model, block, new._replace(x=0 * new.x, linear=linear), none, own, level)
        (below, above), normal = ((end - linear) / spread for end in ends), t_multiplier(level, np.inf)
        low, high = (
            low + normal + ahead.blended(-normal, below, -above),
            high - normal + ahead.blended(normal, above, -below),
        )
    total = np.sqrt(ahead.sd**2 * shortfall + for_range**2) + 0 * own
    median = estimate = model.scale.inverse(linear)
    centre = linear
    if predictor.smearing:
        estimate, on_linear, on_spread = _smeared(predictor, found, linear, unwidened)
        error = np.hypot(on_linear * error, on_spread / np.sqrt(2 * df)) * np.abs(model.scale.slope(estimate))
        centre = model.scale.forward(estimate)
    pairs = (centre - reach * error, centre + reach * error), (linear + low * total, linear + high * total)
    limits = [model.scale.inverse(end) for pair in pairs for end in pair[:: 1 if model.scale.increasing else -1]]
    return Predicted(linear, median, estimate, *limits, [])  # type: ignore[call-arg, arg-type]


def shortfall_of(drifts: Floats, doubt: Floats) -> Floats:
    """What the variance of the errors to come, and the standard error of the mean, are multiplied by."""
    return 1 + _SHORTFALL * np.clip(np.nan_to_num(drifts), 1, _MOST_DRIFTS) * np.clip(doubt, 0, _MOST_DOUBT)


def _errors(carried: Carried, spread: Floats, rho: float) -> Floats:
    """Each error to come, as a sum of independent ones with an SD of 1. `rho` is varied with their sizes held."""
    steps = np.arange(spread.shape[1])
    fresh = np.full(spread.shape, np.sqrt(1 - carried.rho**2))
    fresh[~carried.known, 0] = 1
    return np.nan_to_num(spread)[:, :, None] * np.tril(rho ** np.abs(steps[:, None] - steps)) * fresh[:, None, :]


def _error_of_mean(model: Model, covariance: Covariance, found: Responses, new: NewRows) -> Floats:
    """By the delta method: for the coefficients, for rho, and for the series' own level."""
    carried, impulses = found.carried, found.impulses
    count, steps = impulses.shape[:2]
    x = np.nan_to_num(new.x).reshape(count, steps, -1) - carried.shares[:, :, None] * carried.x[:, None, :]
    on_rho = carried.shift * np.arange(1, steps + 1) * carried.rho_error / (carried.rho or 1)
    on_level = np.sqrt(np.nan_to_num(model.level_variance(new.codes)) + np.zeros(count * steps)).reshape(count, steps)
    others = np.linalg.norm(impulses @ np.stack([on_rho, on_level], axis=-1), axis=-1).ravel()
    return np.hypot(covariance.standard_errors((impulses @ x).reshape(count * steps, new.x.shape[1])), others)


def _doubt(predictor: Predictor, found: Responses, errors: Floats, spread: Floats) -> Floats:
    """The squared relative error of each forecast's variance, from that of the lags' coefficients and of rho."""
    model, carried, impulses = predictor.model, found.carried, found.impulses
    weights = impulses @ errors
    variance, back = (weights**2).sum(axis=-1).ravel(), weights @ np.swapaxes(errors, 1, 2)
    slopes = np.zeros((len(variance), len(model.coefficients)))
    for at, column in enumerate(found.moving):
        slopes[:, column] = 2 * (back * (impulses @ found.columns[..., at])).sum(axis=-1).ravel()
    nudged = ((impulses @ _errors(carried, spread, carried.rho + _NUDGE)) ** 2).sum(axis=-1).ravel()
    error = np.hypot(
        model.estimate.covariance.standard_errors(slopes), (nudged - variance) / _NUDGE * carried.rho_error
    )
    return np.minimum(np.nan_to_num(error / variance) ** 2, _MOST_DOUBT)


def _smeared(predictor: Predictor, found: Responses, linear: Floats, error: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean over all the errors to come, and its slopes on the linear predictor and on the log of their spread.

    The fit's own `error` already raises the inverted fit on average, so that much less is left to smear.
    """
    model, smearing, carried = predictor.model, predictor.smearing, found.carried
    assert smearing is not None
    spread = smearing.spread.sd(model, found.block, linear).reshape(found.impulses.shape[:2])
    ahead = _Sum.of(found.impulses @ _errors(carried, spread, carried.rho), bool(carried.rho))
    sd = np.sqrt(np.fmax(ahead.sd**2 - error**2, _LEAST_SMEARED * ahead.sd**2))
    points, shares = smearing.residuals.points, smearing.residuals.shares
    mean = float(points @ shares)  # which a robust fit leaves away from 0
    if not carried.rho:
        linear = linear + mean * (found.impulses @ np.nan_to_num(spread)[:, :, None]).ravel()
    points = points - mean
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    normal = Residuals(nodes * np.sqrt(points**2 @ shares), weights / weights.sum())
    kinds = (normal, Residuals(points, shares), Residuals(-points[::-1], shares[::-1]))
    usual, own, mirrored = (Smeared(model.scale, z)(linear, sd, model.scale.inverse(linear)) for z in kinds)
    blended = ahead.blended(usual[0], own[0], mirrored[0])
    return np.where(np.isnan(blended), own[0], blended), own[1], own[2]
