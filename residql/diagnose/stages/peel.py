"""Finds rows that lie far from the rest, by Rosner's (1983) generalised ESD on prediction errors."""

from typing import NamedTuple

import numpy as np
from scipy import special

from residql.diagnose.subject import Subject
from residql.diagnose.working import Working
from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.distributions import t_two_sided
from residql.engine.influence import largest

_PEELED_AT = 0.02
_STILL_FAR = 3.0  # SDs
# Real errors are never quite normal, and in a million rows that alone would make outliers.
_TAIL_DF = 40


class Peeled(NamedTuple):
    positions: Integers  # the farthest first
    distances: Floats  # signed, in SDs of the other rows
    p_values: Floats  # allowing for every fitted row having been looked at

    def others(self, drawn: Mask) -> Mask:
        keep = drawn.copy()
        keep[self.positions] = False
        return keep

    def still_far(self, fit: Working) -> "Peeled":
        """Less those that the final curve meets, or that lie where it is too uncertain to contradict them."""
        far = np.abs(fit.adjusted[self.positions]) > _STILL_FAR * fit.sigma
        return Peeled(self.positions[far], self.distances[far], self.p_values[far])


NOTHING = Peeled(np.empty(0, np.int64), np.empty(0), np.empty(0))


def peel(subject: Subject, fit: Working) -> Peeled:
    """Suspects are set aside together, so that they cannot hide each other, and let back in from the nearest out."""
    suspects = _suspects(subject, fit)
    if not len(suspects):
        return NOTHING
    keep = fit.keep.copy()
    keep[suspects] = False
    rest = fit.keeping(keep)
    if rest.df < 2:
        return NOTHING
    suspects = suspects[np.argsort(np.abs(rest.adjusted[suspects]))]
    errors, counts = rest.adjusted[suspects], fit.keep[suspects]
    squares = errors**2 * counts
    df = rest.df + np.cumsum(counts) - counts
    nearer = np.concatenate([[0.0], np.cumsum(squares)[:-1]])
    sigmas = np.sqrt(np.maximum(rest.sse + nearer, 1e-24 * fit.sse) / df)
    allowance = np.sqrt((1 - 2 / np.maximum(df, _TAIL_DF)) / (1 - 2 / _TAIL_DF))
    p_values = _looks(subject, suspects) * t_two_sided(errors / sigmas * allowance, np.minimum(df, _TAIL_DF))
    p_values = np.minimum.accumulate(np.where(_possible(subject, suspects), p_values, 1.0))
    far = (p_values < _PEELED_AT) & _possible(subject, suspects)
    if not far.any():
        return NOTHING
    return Peeled(suspects[far][::-1], (errors[far] / sigmas[far][0])[::-1], p_values[far][::-1])


def _suspects(subject: Subject, fit: Working) -> Integers:
    sizes = np.abs(fit.adjusted)
    judged = sizes[fit.keep & fit.free]
    if fit.df < 3:
        return NOTHING.positions
    typical = np.partition(judged, at := int(0.7 * len(judged)))[at] / 1.036
    bar = max(2.7, -0.75 * special.ndtri(_PEELED_AT / subject.model.n)) * min(typical, fit.sigma)
    most = max(fit.df // 5, 1) + len(sizes) - fit.size
    suspects = largest(np.where(sizes > bar * np.where(fit.leverage > 0.4, 0.7, 1), sizes, np.nan), most)
    # A knot of rows with unusual predictors draws the fit to itself, and so has small residuals.
    remote = fit.free & (fit.leverage > max(4 * fit.solution.rank / fit.size, 0.05))
    if 1 < np.count_nonzero(remote) <= fit.df // 8:
        return np.union1d(suspects, np.flatnonzero(remote))
    return suspects


def _looks(subject: Subject, positions: Integers) -> Floats:
    """How many rows each was the worst of. One with remote predictors stood out before its residual was seen."""
    total, leverage = subject.model.n, subject.fitted.influence.leverage[positions]
    return np.where(leverage > max(0.4, 6 * len(subject.x) / total), min(total, 4), total)


def credit_for_peeling(whole: Working, rest: Working) -> float:
    """How much better, in twice the log likelihood, a few outliers explain the rows than plain normal errors do."""
    price = 2 * np.log(whole.size) + 3
    return max(whole.df * float(np.log(whole.sse / rest.sse)) - price * (whole.size - rest.size), 0.0)


def _possible(subject: Subject, positions: Integers) -> Mask:
    """Under a log link a long upper tail is expected, so a row must also be far on Wilson and Hilferty's scale."""
    if not subject.model.method.link.steps:
        return np.ones(len(positions), dtype=bool)
    relative = subject.fitted.working_residual[positions]
    variation = subject.unweighted(np.ones(len(subject.rows)))[positions]
    normal = (np.cbrt(1 + relative) - 1) * 3 / variation + variation / 3
    return np.abs(normal) > -special.ndtri(_PEELED_AT / subject.model.n)
