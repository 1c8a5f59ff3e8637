"""The mean of a censored response as it is recorded: of `inverse(clip(linear + sigma z))`, for a normal z."""

import math
from functools import cache

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.formula.transforms import Chain
from residql.predict.interpolation import interpolated
from residql.predict.smeared import logged, reach_of

_NODES = 48
_REACH = 8.5  # SDs, past which a normal tail adds nothing
_SHORT_OF_POLE = 4.5  # SDs: a pole further out is no more than the normal curve's own guess


def recorded_mean(scale: Chain, bounds: tuple[float, float], sigma: float, linear: Floats) -> Floats:
    """Rows for the mean and its slopes on the latent mean and on log sigma; NaN where the errors reach a pole."""
    ends = np.array(reach_of(scale))
    low, high = np.clip(ends, *bounds)
    poles = np.isfinite(ends) & np.isinf(scale.inverse(np.array([low, high])))
    log = logged(scale)
    below, above = np.where(poles, _SHORT_OF_POLE, _REACH + (abs(log.growth) * sigma if log else 0))
    tails = scale.inverse(np.clip(linear + sigma * np.array([[-below], [above]]), low, high))
    found, known = np.full((3, len(linear)), np.nan), np.isfinite(tails).all(axis=0) & np.isfinite(linear)

    def integrated(linear: Floats, _: Floats) -> Floats:
        """Gauss's rule between the bounds, and the mass beyond each. The slopes are by Stein's identity."""
        edges = np.clip((np.array([[low], [high]]) - linear) / sigma, -below, above)
        (nodes, weights), half = _gauss(), (edges[1] - edges[0]) / 2
        z, centre = edges[0] + half * (1 + nodes[:, None]), scale.inverse(np.clip(linear, low, high))
        inside, outside = (scale.inverse(np.clip(linear + sigma * own, low, high)) - centre for own in (z, edges))
        inside *= _density(z) * weights[:, None] * half
        pulls = outside * _density(edges) * np.array([[-1], [1]])
        mean = centre + inside.sum(axis=0) + outside[0] * special.ndtr(edges[0]) + outside[1] * special.ndtr(-edges[1])
        on_linear = (np.sum(inside * z, axis=0) + pulls.sum(axis=0)) / sigma
        return np.array([mean, on_linear, np.sum(inside * (z * z - 1), axis=0) + np.sum(pulls * edges, axis=0)])

    found[:, known] = interpolated(integrated, linear[known], np.zeros(np.count_nonzero(known)))
    found[0] = np.clip(found[0], *np.sort(scale.inverse(np.array([low, high]))))
    return found


def _density(z: Floats) -> Floats:
    return np.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@cache
def _gauss() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(_NODES)
