"""Predictions for any block of rows, in the response's own units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.engine.covariance import Covariance
from residql.engine.distributions import t_multiplier
from residql.engine.lazy import cached
from residql.formula.recipe import Remark
from residql.formula.terms import label
from residql.model.model import Model
from residql.predict.response import refuse_hidden_transform
from residql.predict.smeared import Smeared, reach_of
from residql.predict.smearing import Smearing, smearing_of
from residql.tables.block import Block, Needs
from residql.words import listing

NO_MEAN = "no mean exists here: the errors reach the pole of the inverse transform"
ARE_CLIPPED = "of the smeared values are clipped at the root's zero"
_CLIPPED = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


class Predicted(NamedTuple):
    """NaN wherever there is no number; `remarks` say why."""

    fitted: Floats  # on the model's scale
    median: Floats  # NaN under a log link, whose fit says nothing of it
    estimate: Floats
    conf_low: Floats
    conf_high: Floats
    pred_low: Floats
    pred_high: Floats
    remarks: list[Remark]

    @property
    def reasons(self) -> list[str]:
        """Why some rows have no estimate."""
        lost = ~np.isfinite(self.estimate)
        return [text for rows, text in self.remarks if rows.any() and lost[rows].all() and "extrapolation" not in text]


class Estimates(NamedTuple):
    """Estimates in a form that can be averaged or compared before their errors are found."""

    x: Floats
    linear: Floats
    inverted: Floats
    estimate: Floats
    gradient: Floats  # a row for each parameter of `Predictor.covariance`
    spread: Floats  # as smeared; empty without smearing
    remarks: list[Remark]


@dataclass(frozen=True, eq=False)
class Predictor:
    model: Model
    estimand: str
    smearing: Smearing | None = None

    @property
    def method(self) -> str | None:
        return self.smearing and self.smearing.method

    @property
    def needs(self) -> Needs:
        return self.model.recipe.needs | self.model.spread_needs

    @property
    def covariance(self) -> Covariance:
        return (self.smearing or self.model).covariance

    @cached
    def smeared(self) -> Smeared:
        assert self.smearing
        return self.smearing.smeared(self.model.scale)

    @property
    def factor(self) -> float | None:
        """The mean over the median, where one number gives that for every row."""
        if not (self.smearing and self.smeared.log and self.smearing.spread.is_even):
            return None
        return float(self.smeared.relative(np.array([self.smearing.spread.typical]))[0, 0])

    def estimates(self, block: Block) -> Floats:
        """The estimates alone."""
        linear = self.model.new_rows(block).linear
        found = self.model.scale.inverse(linear)
        if smearing := self.smearing:
            spread = smearing.spread.sd(self.model, block, linear)
            found = self.smeared(linear, spread, found, slopes=False)[0]
        return finite(found)

    def with_gradient(self, block: Block, plain_too: bool = True) -> Estimates:
        """Without `plain_too`, a fit that is only inverted gets `x` in its gradient's place."""
        model, smearing = self.model, self.smearing
        new = model.new_rows(block)
        x, linear, remarks = new.x, new.linear, new.obstacles
        inverted = model.scale.inverse(linear)
        remarks = remarks + self._extrapolations(block, linear) + self._out_of_reach(linear, inverted)
        if smearing is None:
            gradient = x.T * np.nan_to_num(1 / model.scale.slope(inverted), posinf=0, neginf=0) if plain_too else x.T
            inverted = finite(inverted)
            return Estimates(x, linear, inverted, inverted, gradient, linear[:0], remarks)
        own, learned, v = smearing.spread.with_columns(model, block, linear)
        spread = own * learned
        found = self.smeared(linear, spread, inverted)
        gradient, p = np.empty((len(smearing.covariance.root), len(block))), x.shape[1]
        np.multiply(x.T, found[1], out=gradient[:p])
        np.concatenate([[found[1] * spread], v * (found[2] / 2), found[3:]], out=gradient[p:])
        remarks += self._on_smearing(linear, spread, found[0])
        return Estimates(x, linear, finite(inverted), finite(found[0]), gradient, spread, remarks)

    def __call__(self, block: Block, level: float = 0.95) -> Predicted:
        model, smearing, found = self.model, self.smearing, self.with_gradient(block, plain_too=False)
        linear, covariance, own = found.linear, model.covariance, model.spread(block)
        spread = own
        if smearing and smearing.spread.learned.follows:
            covariance = Covariance(
                smearing.covariance.root[: found.x.shape[1]], smearing.covariance.df, covariance.unknown
            )
            spread = np.where(np.isnan(own), np.nan, found.spread)
        error = covariance.standard_errors(found.x)
        if smearing:
            conf_low, conf_high = self.limits(found.estimate, found.gradient, level)
        else:
            reach = t_multiplier(level, covariance.df) * error
            conf_low, conf_high = self._inverted(linear - reach, linear + reach)
        new_low, new_high = self._inverted(*model.family.new_value_limits(linear, error, spread, level, covariance.df))
        limits, remarks, given = [conf_low, conf_high, new_low, new_high], found.remarks, ~np.isnan(linear)
        if not np.isfinite(sum(limit.sum() for limit in limits)):
            unbounded = np.logical_or.reduce(np.isinf(limits)) & ~np.isnan(found.inverted)
            remarks += self._on_limits(given, error, own, unbounded)
            stuck = np.isnan(conf_low) & ~np.isnan(error + found.estimate) & (not model.exact)
            remarks.append((stuck, "no interval: the estimate is at the edge of what the response can be"))
            limits = [finite(limit) for limit in limits]
        fitted = model.family.link.inverse(linear)
        return Predicted(finite(fitted), self.medians(found.inverted), found.estimate, *limits, remarks)  # type: ignore[call-arg, arg-type]

    def medians(self, inverted: Floats) -> Floats:
        return inverted if self.model.family.is_normal else np.full(len(inverted), np.nan)

    def limits(self, estimate: Floats, gradient: Floats, level: float) -> tuple[Floats, Floats]:
        """By the delta method on the model's scale, so that the limits are values that the response can take."""
        scale, covariance = self.model.scale, self.covariance
        reach = t_multiplier(level, covariance.df) * covariance.standard_errors(gradient.T)
        centre, reach = scale.forward(estimate), reach * np.abs(scale.slope(estimate))
        return self._inverted(centre - reach, centre + reach)

    def _inverted(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        scale = self.model.scale
        low, high = scale.inverse(low), scale.inverse(high)
        return (low, high) if scale.increasing else (high, low)

    def _extrapolations(self, block: Block, linear: Floats) -> list[Remark]:
        return [(rows & ~np.isnan(linear), text) for rows, text in self.model.recipe.extrapolations(block)]

    @cached
    def _reach(self) -> tuple[float, float]:
        return reach_of(self.model.scale)

    def _out_of_reach(self, linear: Floats, inverted: Floats) -> list[Remark]:
        remarks, lost = [], ~np.isfinite(inverted) & ~np.isnan(linear)
        if lost.any():
            remarks.append((lost, f"the fit here matches no finite value of {self.model.response.name}"))
        if (past := ((linear < self._reach[0]) | (linear > self._reach[1])) & ~lost).any():
            left = label(self.model.spec.formula.left)
            remarks.append((past, f"the fit is past any value of {left}, so the median is clipped"))
        return remarks

    def _on_smearing(self, linear: Floats, spread: Floats, means: Floats) -> list[Remark]:
        remarks, given = [], np.isfinite(means)
        if not given.all() and (pole := self.smeared.at_pole(linear, spread)).any():
            remarks.append((pole, NO_MEAN))
        if (shares := self.smeared.clipped(linear, spread)) is not None:
            bands = np.searchsorted(_CLIPPED, shares) * given
            for band in np.flatnonzero(np.bincount(bands)[1:]).tolist():
                text = f"over {100 * _CLIPPED[band]:g}% {ARE_CLIPPED}"
                remarks.append((bands == band + 1, text))
        return remarks

    def _on_limits(self, given: Mask, error: Floats, own: Floats, unbounded: Mask) -> list[Remark]:
        model = self.model
        if model.exact:
            return [(given, "the fit is exact, so there are no intervals")]
        lacking = f"the spread needs a usable {listing(sorted(model.spread_needs.columns))}"
        assumed = (
            ", and the mean is for a typical spread" if self.smearing and self.smearing.spread.follows_model else ""
        )
        return [
            (given & np.isnan(error), "no interval: it rests on a row at leverage 1"),
            (given & np.isnan(own), f"{lacking}, so there is no range for a new value{assumed}"),
            (given & unbounded, "a limit is unbounded"),
        ]


def finite(values: Floats) -> Floats:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, np.nan)


def predictor_of(model: Model, mean: bool = False, method: str | None = None, as_typed: bool = False) -> Predictor:
    """With `mean`, smears wherever inverting the fit would give something else.

    A derived response that hides a log or a root is then refused, unless its own mean is wanted (`as_typed`).
    """
    if not mean:
        return Predictor(model, model.estimand)
    if not as_typed:
        refuse_hidden_transform(model)
    if model.estimand == "mean" or model.exact:
        return Predictor(model, "mean")
    return Predictor(model, "mean", smearing_of(model, method))
