"""Forecasts by simulation, for counts and for lags that enter on another scale than the response's."""

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.distributions import least_whole
from residql.engine.least_squares import triangle
from residql.model.model import NewRows
from residql.predict.forecast.carried import Carried
from residql.predict.forecast.layout import Layout
from residql.predict.predictor import Predicted, Predictor
from residql.tables.block import Block

PATHS = 2_000  # at the estimates, for the mean; and as many again at drawn coefficients, for the limits


def cells_for(layout: Layout) -> int:
    """What one series takes."""
    return 2 * PATHS * (layout.width + len(layout.model.coefficients))


def forecast_simulated(predictor: Predictor, layout: Layout, level: float, seed: int) -> tuple[Block, Predicted]:
    """Also gives the rows of the first path. Every series has the same draws, so none depends on the others."""
    model, count, carried, rng = predictor.model, layout.series, Carried.of(layout), np.random.default_rng(seed)
    root = model.covariance.root
    root = triangle(root.T).T if root.shape[1] > len(root) else root
    draws = np.column_stack([_scores(rng) for _ in range(root.shape[1] + 2)])
    changes = np.concatenate([np.zeros((PATHS, len(root))), draws[:, 2:] @ root.T])
    rho = carried.rho + np.append(np.zeros(PATHS), draws[:, 0] * carried.rho_error)[:, None]
    state = carried.error - changes @ carried.x.T
    fresh = np.where(carried.known, np.sqrt(1 - carried.rho**2), 1)
    found, tail = np.full((7, count, layout.steps), np.nan), (1 - level) / 2

    def respond(step: int, block: Block) -> Floats:
        nonlocal state, fresh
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
        mean = plain.mean(axis=0)
        low, high = _limits_of_mean(predictor, mean, doubted - plain, draws, level)
        median, ends = np.median(drawn, axis=0), np.quantile(widened, [tail, 1 - tail], axis=0, method="inverted_cdf")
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


def _limits_of_mean(
    predictor: Predictor, mean: Floats, changes: Floats, draws: Floats, level: float
) -> tuple[Floats, Floats]:
    """The mean's slopes are those of the paths' changes on the draws, less the share that is only their noise."""
    slopes = draws.T @ changes / PATHS
    variance = (slopes**2).sum(axis=0) - changes.var(axis=0) * draws.shape[1] / PATHS
    scale, reach = predictor.model.scale, special.ndtri((1 + level) / 2) * np.sqrt(np.maximum(variance, 0))
    centre, reach = scale.forward(mean), reach * scale.slope(mean)
    return scale.inverse(centre - reach), scale.inverse(centre + reach)
