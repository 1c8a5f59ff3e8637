"""How well a design predicts each row from the others, in a way that no one row can decide.

Each row is scored by the density that the fit to the other rows gives it. So a term that only serves to reach a far
point gains nothing. Errors are normal with a log-linear variance, but for one in a hundred that may be anywhere, so an
outlier costs every candidate about the same.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Integers
from residql.engine.least_squares import regress
from residql.engine.log_variance import fit_log_variance

_STRAY_SHARE, _STRAY_WIDTH = 0.01, 4.0  # strays follow a Cauchy distribution this many SDs wide
_MOST_STRAYS = 0.06
_STEPS, _SETTLED = 12, 0.25
_LOG_TWO_PI = float(np.log(2 * np.pi))
_SKEWS = np.array([0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])


class Target(NamedTuple):
    """A response on one scale."""

    values: Floats
    precision: Floats  # the roots of the weights that are fixed in advance
    robust: bool  # whether a row may be taken for a stray
    whiten: Callable[[Floats], Floats]  # takes out any dependence between rows


class Assessment(NamedTuple):
    deviance: float  # minus twice the log density, on the target's scale
    kept: Integers
    residual: Floats  # each row's error when it is left out, in SDs
    miss_sd: Floats  # that SD
    variance: Floats  # as modelled, before weights
    trust: Floats  # the chance that each row is no stray

    @property
    def excess_spread(self) -> float:
        """How much more than normal errors these would favour a variance model by chance (Koenker 1981)."""
        squares = self.trust * self.residual**2
        return max(1.0, float(squares.var() / max(squares.mean() ** 2, 1e-300)) / 2)


def assess(x: Floats, spread: Floats, target: Target, start: Assessment | None) -> Assessment:
    """`spread` holds the variance model's columns, without a constant. `start` is that of a like design."""
    n, both = len(x), np.column_stack([x, target.values])
    v = np.column_stack([np.ones(n), spread]) if spread.shape[1] else None
    # Rounding error is no evidence: designs that fit exactly all score alike.
    floor = (1e-9 * float(np.std(target.values * target.precision)) + 1e-14 * float(np.abs(both[:, -1]).mean())) ** 2
    variance, trust = (start.variance, start.trust) if start else (np.ones(n), np.ones(n))
    if v is None:
        variance = np.full(n, variance.mean())
    deviance, gamma = np.inf, None
    for step in range(_STEPS):
        white = target.whiten(both * (target.precision / np.sqrt(variance))[:, None])
        solution = regress(white[:, :-1], white[:, -1], np.sqrt(trust))
        basis = (white[:, :-1] if solution.rank == x.shape[1] else white[:, solution.kept]) @ solution.inverse_root
        reach = np.einsum("ij,ij->i", basis, basis)
        rest = np.maximum(1 - trust * reach, 1e-8)
        widening = 1 + reach / rest
        squares = ((errors := (white[:, -1] - basis @ solution.projections[:, 0]) / rest) ** 2) / widening * variance
        if start is None and step == 0 and target.robust:
            variance = np.full(n, max(np.median(squares) / 0.455, 0.05 * squares.mean()) + floor)
            trust = _density(squares / variance, True)[1]
            errors = errors / np.sqrt(variance)
        # A trace of the old variance keeps rows that are fitted exactly from driving the new one to zero.
        expected = trust * squares + (1 - trust) * variance + floor
        before = variance
        if v is None:
            variance = np.full(n, expected.mean())
        else:
            block = (v, expected + 1e-4 * np.minimum(variance, expected.mean()))
            gamma = fit_log_variance(lambda job, merge, block=block: job(block), gamma, 0.5).coefficients
            variance = np.exp(v @ gamma)
        residual = errors * np.sqrt(before / variance / widening)
        log_density, trust = _density(residual**2, target.robust)
        miss_sd = np.sqrt(variance * widening) / target.precision
        last, deviance = deviance, 2 * float(np.log(miss_sd).sum() - log_density.sum())
        if not abs(last - deviance) > _SETTLED * max(1, n / 1000):
            break
    return Assessment(deviance if np.isfinite(deviance) else np.inf, solution.kept, residual, miss_sd, variance, trust)


def _density(squares: Floats, robust: bool) -> tuple[Floats, Floats]:
    """The log density of standardised errors, and the chance that each is no stray."""
    normal = -0.5 * (squares + _LOG_TWO_PI)
    if not robust:
        return normal, np.ones(len(squares))
    usual = (1 - _STRAY_SHARE) * np.exp(normal)
    total = usual + _STRAY_SHARE / (np.pi * _STRAY_WIDTH) / (1 + squares / _STRAY_WIDTH**2)
    trust = np.maximum(usual / total, 1e-12)
    most = max(1, round(_MOST_STRAYS * len(squares)))
    if np.count_nonzero(trust < 0.5) > most:  # so many are no strays, but a shape that the model has missed
        trust[np.argsort(squares)[:-most]] = 1
    return np.log(total), trust


def gain_from_skew(found: Assessment) -> float:
    """The deviance saved by letting the errors be skewed: a lognormal, shifted, with its tail on either side."""
    usual = np.abs(found.residual) < 8
    residual = found.residual[usual]
    if len(residual) < 20 or not residual.std() > 0:
        return 0.0
    plain = -2 * float(_density(residual**2, True)[0].sum())
    side = residual * np.sign(np.mean(np.clip(residual, -3, 3) ** 3) or 1.0)
    # The threshold is kept clear of the least error, at which the likelihood has no bound.
    skews = np.minimum(_SKEWS, 0.97 / max(-float(side.min()), 1e-9))
    logs = np.log1p(np.unique(skews)[:, None] * side)
    sizes = np.log(logs.var(axis=1) / np.unique(skews) ** 2)
    return max(0.0, plain - float((len(side) * (sizes + 1 + _LOG_TWO_PI) + 2 * logs.sum(axis=1)).min()))


def floor_deviance(found: Assessment, rows: Integers, headroom: Floats) -> float:
    """What the deviance gains when these rows count as "at most `headroom` above their value", and not as points."""
    residual, sd = found.residual[rows], found.miss_sd[rows]
    below = (1 - _STRAY_SHARE) * special.ndtr(residual + headroom / sd) + _STRAY_SHARE / 20
    return 2 * float((_density(residual**2, True)[0] - np.log(sd) - np.log(below)).sum())
