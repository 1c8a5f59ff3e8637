"""Forecasts by simulation, for counts and for lags that enter on another scale than the response's."""

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.distributions import least_whole
from residql.engine.least_squares import triangle
from residql.model.model import Model, NewRows
from residql.predict.forecast.carried import Carried
from residql.predict.forecast.layout import SeriesLayout
from residql.predict.forecast.linear import shortfall_of
from residql.predict.predictor import Predicted, Predictor
from residql.tables.block import Block

PATHS = 2_000  # at the estimates, for the mean; and as many again at drawn coefficients, for the limits


def cells_for(layout: SeriesLayout) -> int:
    """What one series takes."""
    return 2 * PATHS * (layout.width + len(layout.model.coefficients))


def forecast_simulated(predictor: Predictor, layout: SeriesLayout, level: float, seed: int) -> tuple[Block, Predicted]:
    """Also gives the rows of the first path. Every series has the same draws, so none depends on the others."""
    model, count, carried, rng = predictor.model, layout.series, Carried.of(layout), np.random.default_rng(seed)
    root = model.covariance.root
    root = triangle(root.T).T if root.shape[1] > len(root) else root
    draws = np.column_stack([_scores(rng) for _ in range(root.shape[1] + 2)])
    changes = np.concatenate([np.zeros((PATHS, len(root))), draws[:, 2:] @ root.T])
    rho = carried.rho + np.append(np.zeros(PATHS), draws[:, 0] * carried.rho_error)[:, None]
    state = carried.error - changes @ carried.x.T
    fresh = np.where(carried.known, np.sqrt(1 - carried.rho**2), 1)
    found, reach = np.full((7, count, layout.steps), np.nan), special.ndtri((1 + level) / 2)
    pushes, latest = np.zeros((PATHS, 1)), np.full((3, PATHS, count), np.nan)

    def respond(step: int, block: Block) -> Floats:
        nonlocal state, fresh, pushes, latest
        new, scores = model.new_rows(block), np.tile(_scores(rng), 2)[:, None]
        linear = new.linear + np.einsum("psk,pk->ps", new.x.reshape(2 * PATHS, count, -1), changes).ravel()
        linear += np.repeat(np.append(np.zeros(PATHS), draws[:, 1]), count) * np.sqrt(model.level_variance(new.codes))
        if carried.rho:
            state, fresh = rho * state + fresh * scores, np.sqrt(1 - carried.rho**2)
            values = means = model.scale.inverse(linear + (state * carried.spread[:, step]).ravel())
        else:
            values = _drawn(predictor, block, new._replace(linear=linear), np.repeat(special.ndtr(scores), count))
            means = predictor.estimates(block, linear)
        (plain, doubted), (drawn, widened) = (own.reshape(2, PATHS, count) for own in (means, values))
        # A mean that one path decides is none. For the rest, a path that has run away stays where it was last seen.
        mean = np.where(2 * np.abs(plain).max(axis=0) > np.abs(plain).sum(axis=0), np.nan, plain.mean(axis=0))
        lost = np.isnan([doubted, drawn, widened]) & np.isfinite(drawn).any(axis=0)
        doubted, drawn, widened = latest = np.where(lost, latest, [doubted, drawn, widened])
        pushes = pushes + scores[:PATHS]
        median = np.median(drawn, axis=0)
        shortfall, widening = _widening(model, drawn, widened, draws, pushes)
        error = np.sqrt(_explained(_tamed(doubted - plain), draws)) * shortfall * model.scale.slope(mean)
        low, high = (model.scale.inverse(model.scale.forward(mean) + side * reach * error) for side in (-1, 1))
        beyond = (special.ndtr(-reach * widening) * PATHS).astype(np.intp)
        ends = np.take_along_axis(np.sort(widened, axis=0), np.array([beyond, PATHS - 1 - beyond]), axis=0)
        fitted = model.response.transform.forward(median if model.family.is_normal else mean)
        found[:, :, step] = fitted, predictor.medians(median), mean, low, high, *ends
        return values

    block = layout.run(2 * PATHS, respond)
    return block, Predicted(*found.reshape(7, -1), [])  # type: ignore[call-arg]


def _scores(rng: np.random.Generator) -> Floats:
    """The normal distribution's quantiles, shuffled, so that each step has exactly its mean and spread."""
    return rng.permutation(special.ndtri((np.arange(PATHS) + 0.5) / PATHS))


def _drawn(predictor: Predictor, block: Block, new: NewRows, shares: Floats) -> Floats:
    """New values of the response, each with this share of its distribution below it."""
    model, family = predictor.model, predictor.model.family
    spread = model.spread(block)
    if not (family.discrete and getattr(family, "whole", True)):
        certain, none = new._replace(x=0 * new.x), np.zeros(len(block))
        return model.scale.inverse(predictor.ranges.limits(model, block, certain, none, spread, 2 * shares - 1)[1])
    weights = None if family.name == "negbin" else model.weights(block)
    exposure = np.ones(len(block)) if weights is None else weights

    def enough(counts: Floats, at: np.ndarray) -> np.ndarray:
        at_most = family.cumulative(counts / exposure[at], new.linear[at], spread[at])[1]
        return np.asarray((counts >= 0) & (at_most >= shares[at]))

    return least_whole(enough, family.link.inverse(new.linear) * exposure + 0 * spread) / exposure


def _tamed(values: Floats) -> Floats:
    """With the furthest paths drawn in, since a few that run away would decide any moment."""
    low, middle, high = np.sort(values, axis=0)[[PATHS // 20, PATHS // 2, -1 - PATHS // 20]]
    return np.clip(values, middle - 2 * (high - low), middle + 2 * (high - low))


def _explained(changes: Floats, draws: Floats) -> Floats:
    """The variance of the paths' changes that is linear in the draws, less the share that is only their noise."""
    changes = changes - changes.mean(axis=0)
    slopes = draws.T @ changes / PATHS
    return np.maximum((slopes**2).sum(axis=0) - changes.var(axis=0) * draws.shape[1] / PATHS, 0)


def _widening(model: Model, drawn: Floats, widened: Floats, draws: Floats, pushes: Floats) -> tuple[Floats, Floats]:
    """For understated persistence, as in a linear forecast: of the mean's error, and of the range's normal score.

    `pushes` are each path's scores so far, summed.
    """
    drawn, widened = (_tamed(model.scale.forward(own) if model.family.is_normal else own) for own in (drawn, widened))
    departures, changes = drawn - drawn.mean(axis=0), widened - drawn
    variance, of_fit = departures.var(axis=0), _explained(changes, draws)
    doubt = _explained(2 * departures * changes, draws) / variance**2
    drifts = np.sqrt(model.n * of_fit) / np.abs((departures * pushes).mean(axis=0))
    shortfall = shortfall_of(drifts, np.nan_to_num(doubt))
    widening = np.sqrt((variance * shortfall + of_fit * shortfall**2) / (variance + of_fit))
    return shortfall, np.nan_to_num(widening, nan=1.0)
