"""The range for one new value: the classical one, unless the rows clearly contradict a single normal spread."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, inner_products
from residql.engine.covariance import Covariance, sandwich_root
from residql.engine.distributions import t_multiplier
from residql.model.model import Model, NewRows
from residql.predict.levels import error_sd, knows_groups, within_df
from residql.predict.row_spread import RowSpread, one_minus_h_of, spreads_of
from residql.search.rows import cases_of
from residql.search.significance import CLEAR
from residql.tables.block import Block
from residql.words import listing

ROWS_FOR_QUANTILES = 100
_NOT_NORMAL = 1.16  # Anderson and Darling's statistic at p = 0.005 (D'Agostino and Stephens 1986)
_WORTH_FOLLOWING = 1.2  # the ratio of the wide end's SD to the narrow end's
_SCORES = np.linspace(-4, 4, 161)


class Ranges(NamedTuple):
    """With neither a spread nor quantiles, the range is the family's own."""

    spread: RowSpread | None = None
    quantiles: Floats | None = None  # of prediction errors over their SDs, at evenly spaced normal scores
    df: float = np.inf  # on which each row's SD rests
    covariance: Covariance | None = None  # of the coefficients under that spread, where the model's own ignores it

    def limits(
        self, model: Model, block: Block, new: NewRows, error: Floats, own: Floats, level: Any
    ) -> tuple[Floats, Floats]:
        """On the linear predictor's scale, given its standard error and the SD that the model gives each row.

        Each limit has `(1 - level) / 2` beyond it, so under a negative level they change places. It may be one
        number, or one for each row.
        """
        linear, error = new.linear, self.covariance.standard_errors(new.x) if self.covariance else error
        sd, df, of_levels = own, min(self.df, model.covariance.df), model.level_variance(new.codes)
        if self.spread:  # a new group's level is no part of the row's own error
            before, after = error_sd(model, block), self.spread.of_errors(model, block, linear)
            sd, of_levels = np.sqrt(own**2 - before**2 + after**2), of_levels * (after / before) ** 2
        if new.codes is not None:
            error = np.sqrt(error**2 + of_levels)
        if new.codes is not None and knows_groups(model):
            df = np.where(new.codes[:, 0] < 0, df, min(self.df, within_df(model)))  # type: ignore[assignment]
        if self.quantiles is None:
            return model.family.new_value_limits(linear, error, sd, level, df)
        reach = -special.ndtri((1 - level) / 2)
        low, middle, high = (_at_scores(np.asarray(own), _SCORES, self.quantiles) for own in (-reach, 0 * reach, reach))
        total, doubt = np.sqrt(sd * sd + error * error), np.abs(t_multiplier(level, df)) * error
        # A short tail says nothing of the fit's own error, which far from the fitted rows is the larger part.
        below, above = (np.sign(reach) * np.maximum(abs(end - middle) * total, doubt) for end in (low, high))
        centre = linear + middle * total
        return centre - below, centre + above

    def note(self, model: Model) -> str | None:
        follows = ["the residuals' own quantiles"] * (self.quantiles is not None)
        if self.spread:
            names = self.spread._replace(follows_levels=False).names(model)
            follows.append(f"how the size of the errors, whatever its cause, changes with {names}")
        if not follows:
            return None
        return (
            f'The range for one new value follows {listing(follows)}; `with range = "normal"` gives the classical one.'
        )


def ranges_of(model: Model) -> Ranges:
    """Learned once for each model."""
    if "ranges" not in model.smearings:
        with np.errstate(all="ignore"):
            model.smearings["ranges"] = _learned(model) if model.family.is_normal and not model.exact else Ranges()
    found: Ranges = model.smearings["ranges"]
    return found


def _learned(model: Model) -> Ranges:
    spreads, fitted = spreads_of(model), cases_of(model).fitted
    found, z = Ranges(), spreads.residuals[spreads.used]
    sd = spreads.modelled.own(model, fitted.block)
    if spread := spreads.clear(CLEAR["variance"], _WORTH_FOLLOWING):
        learned = spread.learned
        multiplier = learned.sd(learned.inputs(model.evaluator, fitted.block, fitted.linear))
        # Its fit discounts the largest residuals, and so runs a little low.
        shortfall = float(
            np.sqrt(np.average((z / multiplier[spreads.used]) ** 2, weights=spreads.weights[spreads.used]))
        )
        spread, multiplier = spread._replace(learned=learned.times(shortfall)), multiplier * shortfall
        found = Ranges(spread, None, model.df_residual / learned.parameters, _covariance(model, multiplier))
        sd = sd * multiplier
    if len(z) < ROWS_FOR_QUANTILES:
        return found
    # Each row's error when it is left out of the fit, over the SD that a range would give it.
    error = np.nan_to_num(
        found.covariance.standard_errors(fitted.x) if found.covariance else fit_error(model, fitted.x)
    )
    of_levels = model.level_variance(model.codes(fitted.block)) * (sd / spreads.modelled.own(model, fitted.block)) ** 2
    one_minus_h = one_minus_h_of(model, fitted)
    z = fitted.residual / np.sqrt((sd * one_minus_h) ** 2 + (error**2 + of_levels) * one_minus_h)
    ordered = np.flatnonzero(spreads.used)[np.argsort(z[spreads.used])]
    if not _anderson_darling(z[ordered]) > _NOT_NORMAL:
        return found
    weights = spreads.weights[ordered]
    ranks = (weights.cumsum() - weights / 2) / weights.mean() + 0.5
    scores = special.ndtri(ranks / (len(ranks) + 1))  # a new value is below the i-th with that chance
    return found._replace(quantiles=_at_scores(_SCORES, scores, z[ordered]))


def fit_error(model: Model, x: Floats, found: Floats | None = None) -> Floats:
    """Of the columns' part of the linear predictor. A range needs one even where too few clusters can show it."""
    found = model.covariance.standard_errors(x) if found is None else found
    if model.covariance.clusters and np.isnan(found).any():
        return np.where(np.isnan(found), model.estimate.covariance.standard_errors(x), found)
    return found


def _covariance(model: Model, multiplier: Floats) -> Covariance | None:
    """None where the model's own will do: it is robust, or the rows are so many that it hardly counts."""
    cases = cases_of(model)
    if model.sandwich or not model.method.ordinary or model.lam is not None or cases.is_sample:
        return None
    meat = inner_products(cases.fitted.influence.basis * (model.sigma * multiplier)[:, None])
    return Covariance(sandwich_root(model.estimate.solved.solution.inverse_root, meat), model.df_residual)


def _at_scores(wanted: Floats, scores: Floats, quantiles: Floats) -> Floats:
    """Past the last score, a tail goes on at its average slope from the middle."""
    inside = np.clip(wanted, scores[0], scores[-1])
    middle, found = np.interp(0, scores, quantiles), np.interp(inside, scores, quantiles)
    return np.where(inside == wanted, found, middle + (found - middle) * wanted / np.where(inside, inside, 1))


def _anderson_darling(ordered: Floats) -> float:
    n = len(ordered)
    z = (ordered - ordered.mean()) / ordered.std(ddof=1)
    return float(-n - np.arange(1, 2 * n, 2) @ (special.log_ndtr(z) + special.log_ndtr(-z[::-1])) / n)
