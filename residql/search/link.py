"""Under a link the auxiliary regression is one step of Fisher scoring. Here the further steps are taken.

One step from a fit that lacks a strong curve leaves an error of its own, which looks like an interaction.
"""

from dataclasses import replace

import numpy as np

from residql.engine.arrays import Floats
from residql.search.auxiliary import Auxiliary, Gain
from residql.search.rows import Cases

_STEPS = 8
_REACH = 6.0  # beyond the model's own linear predictors, so that a term which separates the rows stays finite
_SETTLED = 0.1  # a step's gain in chi-square


def linear_of(cases: Cases, fit: Auxiliary) -> Floats:
    return cases.fitted.linear if fit.linear is None else fit.linear


def _deviance(cases: Cases, fit: Auxiliary, linear: Floats) -> float:
    """Of the kept rows, in units of the model's dispersion."""
    each = cases.model.family.deviance(cases.fitted.observed, linear) / cases.spread**2
    return float(each[fit.keep].sum())


def _expanded(cases: Cases, fit: Auxiliary, linear: Floats) -> Auxiliary:
    family, own = cases.model.family, cases.fitted.linear
    working = linear - own + family.working_residual(cases.fitted.observed, linear)
    link_scale = family.root_weights(own) / family.root_weights(linear)  # type: ignore[operator]
    return replace(fit, response=cases.weighted(working) / cases.model.sigma, linear=linear, link_scale=link_scale)


def settled(cases: Cases, fit: Auxiliary) -> Auxiliary:
    """The same regression, expanded where the likelihood of its columns is highest."""
    if cases.model.family.is_normal:
        return fit
    plain, own, linear = fit.scaled(None).whitened(None), cases.fitted.linear, linear_of(cases, fit)
    reach = _REACH * max(cases.model.sigma if cases.model.family.name == "censored" else 1.0, own.std() / 2)
    deviance = _deviance(cases, fit, linear)
    for _ in range(_STEPS):
        step = np.clip(own + cases.unweighted(plain.explained), own.min() - reach, own.max() + reach) - linear
        tries = ((moved, _deviance(cases, fit, moved)) for moved in (linear + step / 2**k for k in range(6)))
        moved, after = next((pair for pair in tries if pair[1] < deviance), (linear, deviance))
        if deviance - after < _SETTLED * min(plain.sigma, 1) ** 2:
            break
        linear, deviance, plain = moved, after, _expanded(cases, plain, moved)
    return plain.scaled(fit.scale).whitened(fit.whitener)


def by_likelihood(cases: Cases, fit: Auxiliary, block: Floats, gain: Gain) -> Gain:
    """A score test that shows anything is replaced by the likelihood ratio, which one unlikely row cannot decide."""
    if cases.model.family.is_normal or not gain.df or gain.share * max(fit.sse, fit.df) < 2 * gain.df + 2:
        return gain
    plain = settled(cases, fit.scaled(None).whitened(None))
    wider = settled(cases, plain.plus(block))
    drop = max(_deviance(cases, fit, linear_of(cases, plain)) - _deviance(cases, fit, linear_of(cases, wider)), 0.0)
    share = drop / (drop + max(gain.df_left, 1) * (1.0 if cases.is_binary else wider.sigma**2))
    # The likelihood knows nothing of a modelled spread or of dependence.
    return gain._replace(share=share if fit.scale is None and fit.whitener is None else min(share, gain.share))


def on_normal_scale(cases: Cases, fit: Auxiliary) -> Auxiliary:
    """The same regression, of residuals that are normal if the model's family is right."""
    if cases.model.family.is_normal:
        return fit
    if fit.linear is None or fit.link_scale is None:
        return replace(fit, response=cases.scores)
    shift = cases.weighted(fit.linear - cases.fitted.linear) / cases.model.sigma
    return replace(fit, response=shift + cases.scores_at(fit.linear) * fit.link_scale)
