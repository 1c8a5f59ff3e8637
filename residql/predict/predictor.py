"""Predictions for any block of rows, in the response's own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Mask
from residql.engine.covariance import Covariance, StandardErrors
from residql.engine.lazy import cached
from residql.errors import ResidqlError
from residql.formula.terms import label
from residql.formula.transforms import Chain
from residql.model.model import Model, NewRows
from residql.predict.cloud import Cloud
from residql.predict.joint import covariance_of
from residql.predict.levels import Sparse, knows_groups, level_gradient, with_levels
from residql.predict.power import NearbyPower, nearby_power, with_lambda
from residql.predict.ranges import Ranges, fit_error, ranges_of
from residql.predict.recorded import recorded_mean
from residql.predict.remarks import Remark
from residql.predict.response import refuse_hidden_transform
from residql.predict.smeared import Smeared, reach_of
from residql.predict.smearing import Smearing, smearing_for_means, smearing_of
from residql.predict.support import attainable, unbounding, with_zeros
from residql.tables.block import Block, Needs
from residql.words import listing

ARE_CLIPPED = "of the smeared values are clipped at the root's zero"
_AT_POLE = "no mean exists here: the errors reach the pole of the inverse transform"
_CLIPPED = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


class Predicted(NamedTuple):
    """NaN wherever there is no number; `remarks` say why."""

    fitted: Floats  # on the model's scale
    median: Floats  # NaN under a link or with a chance of 0, where the fit is no median
    estimate: Floats
    conf_low: Floats
    conf_high: Floats
    pred_low: Floats
    pred_high: Floats
    remarks: list[Remark]

    @property
    def reasons(self) -> list[str]:
        """Why some rows have no estimate."""
        return [remark.text for remark in self.remarks if remark.is_reason and remark.rows.any()]


class Estimates(NamedTuple):
    """Estimates in a form that can be averaged or compared before their errors are found."""

    linear: Floats
    inverted: Floats
    estimate: Floats
    gradient: Floats  # a row for each parameter of `Predictor.covariance`; the model's coefficients come first
    remarks: list[Remark]
    on_levels: Sparse | None = None  # the gradient on any absorbed or random levels


class Slopes(NamedTuple):
    """Estimates, and their derivatives before those are carried back to the coefficients."""

    estimate: Floats
    on_linear: tuple[Floats, ...]  # one for each of `Predictor.fits`
    rest: Floats  # a row for each parameter that is no coefficient; these follow the first fit's coefficients


@dataclass(frozen=True, eq=False)
class Predictor:
    """All that it holds was learned beforehand, so its methods may run inside a fold, and on a worker."""

    model: Model
    estimand: str
    smearing: Smearing | None = None
    power: NearbyPower | None = None
    ranges: Ranges = Ranges()  # noqa: RUF009
    cloud: Cloud | None = None  # where rows far outside it are to be marked
    joint: Covariance | None = None  # where an estimate rests on more than the coefficients, and is not smeared
    unseen: "Predictor | None" = None  # for the rows of groups that a random intercept has not seen

    @property
    def method(self) -> str | None:
        return self.smearing and self.smearing.method

    @property
    def fits(self) -> tuple[Model, ...]:
        """Those whose linear predictors the estimates rest on: the model, and then any chance that it is not 0."""
        return (self.model, self.model.chance) if self.model.chance else (self.model,)

    @property
    def needs(self) -> Needs:
        return self.model.recipe.needs | self.model.spread_needs

    @property
    def censored(self) -> bool:
        return self.model.family.name == "censored"

    @property
    def inverts(self) -> bool:
        """Whether an estimate is just the linear predictor, inverted."""
        return not (self.smearing or self.model.chance or self.censored)

    @cached
    def covariance(self) -> Covariance:
        """Of everything that the estimates rest on."""
        own = self.smearing.covariance if self.smearing else self.joint or self.model.covariance
        return with_lambda(self.model, own) if self.power else own

    @cached
    def smeared(self) -> Smeared:
        assert self.smearing
        return self.smearing.smeared(self.model.scale)

    @property
    def factor(self) -> float | None:
        """The mean over the median, where one number gives that for every row."""
        if self.model.chance or not (self.smearing and self.smeared.log and self.smearing.spread.is_even):
            return None
        return float(self.smeared.relative(np.array([self.smearing.spread.typical]))[0, 0])

    def estimates(self, block: Block, linear: Floats | None = None) -> Floats:
        """The estimates alone, at the rows' own linear predictor unless another is given."""
        model = self.model
        linear = model.new_rows(block).linear if linear is None else linear
        found = self._recorded(linear)[0] if self.censored else model.scale.inverse(linear)
        if smearing := self.smearing:
            found = self.smeared(linear, smearing.spread.sd(model, block, linear), found, slopes=False)[0]
        return finite(found * special.expit(model.chance.new_rows(block).linear) if model.chance else found)

    def at_linear(self, block: Block, linears: Sequence[Floats], shifted: Floats | None = None) -> Slopes:
        """Given the linear predictor of each of `fits` on these rows, and `x @ power.shift` if that is at hand."""
        model, linear = self.model, linears[0]
        if shifted is None:
            shifted = model.new_rows(block).x @ self.power.shift if self.power else linear
        shifted = shifted + self.power.of_levels(model, block) if self.power else shifted
        estimate = model.scale.inverse(linear)
        if self.smearing:
            own, learned, v = self.smearing.spread.with_columns(model, block, linear)
            sd = own * learned * self.smearing.spread.for_levels(model, block)[1]
            found = self.smeared(linear, sd, estimate)
            estimate, slope, rest = found[0], found[1], [[found[1] * sd], v * (found[2] / 2), found[3:]]
            rest += [[self.power.mean_slope(model, shifted, linear, sd)]] if self.power else []
        elif self.censored:
            estimate, slope, on_sigma = self._recorded(linear)
            rest = [[on_sigma]]
        else:
            slope = np.nan_to_num(1 / model.scale.slope(estimate), posinf=0, neginf=0)
            rest = [np.empty((0, len(block)))]
            rest += [[self.power.linear_slope(model, shifted, linear) * slope]] if self.power else []
        if not model.chance:
            return Slopes(finite(estimate), (slope,), np.concatenate(rest))
        chance = special.expit(linears[1])
        estimate = finite(chance * estimate)
        return Slopes(estimate, (chance * slope, estimate * (1 - chance)), chance * np.concatenate(rest))

    def _recorded(self, linear: Floats) -> Floats:
        return recorded_mean(self.model.scale, self.model.family.support, self.model.sigma, linear)

    def with_gradient(self, block: Block) -> Estimates:
        return self._with_gradient(block, [fit.new_rows(block) for fit in self.fits])

    def _with_gradient(self, block: Block, news: Sequence[NewRows]) -> Estimates:
        found, linear, p = self.at_linear(block, [new.linear for new in news]), news[0].linear, news[0].x.shape[1]
        gradient = np.empty((len(self.covariance.root), len(block)))
        np.multiply(news[0].x.T, found.on_linear[0], out=gradient[:p])
        gradient[p : p + len(found.rest)] = found.rest
        if self.model.chance:
            gradient[p + len(found.rest) :] = news[1].x.T * found.on_linear[1]
        inverted = self.model.scale.inverse(np.clip(linear, *self.model.family.support) if self.censored else linear)
        remarks = self._on_fit(block, news[0], inverted) + self._on_smearing(block, linear, found.estimate)
        on_levels = level_gradient(self.model, news[0].codes, found.on_linear[0])
        return Estimates(linear, finite(inverted), found.estimate, gradient, remarks, on_levels)

    def __call__(self, block: Block, level: float = 0.95) -> Predicted:
        found = self._predicted(block, level)
        if self.unseen is None or not (new := np.any([r.rows for r in found.remarks if r.kind == "group"], 0)).any():
            return found
        numbers = np.array(found[:-1])
        numbers[:, new] = self.unseen(block.where(new), level)[:-1]
        return Predicted(*numbers, found.remarks)  # type: ignore[call-arg]

    def _predicted(self, block: Block, level: float) -> Predicted:
        model, news = self.model, [fit.new_rows(block) for fit in self.fits]
        new = news[0]
        linear, own, errors = new.linear, model.spread(block), model.covariance.errors(new.x)
        error = fit_error(model, new.x, errors.std_error)
        if self.power:
            shifted = new.x @ self.power.shift + self.power.of_levels(model, block)
            of_lambda = self.power.linear_slope(model, shifted, linear)
            error, errors = np.hypot(error, of_lambda), errors._replace(std_error=np.hypot(errors.std_error, of_lambda))
        if self.inverts:
            inverted, errors = model.scale.inverse(linear), with_levels(model, errors, level_gradient(model, new.codes))
            found = Estimates(linear, finite(inverted), finite(inverted), new.x.T, self._on_fit(block, new, inverted))
            conf_low, conf_high = self._inverted(linear - (reach := errors.reach(level)), linear + reach)
        else:
            found = self._with_gradient(block, news)
            errors = self.errors(found.gradient, found.on_levels)
            if self.censored:
                conf_low, conf_high = self._recorded_limits(linear, errors, error, level)
            else:
                conf_low, conf_high = self.limits(found.estimate, errors, level)

        def ranges(level: float | Floats) -> tuple[Floats, Floats]:
            return self._inverted(*self.ranges.limits(model, block, new, error, own, level))

        new_low, new_high = with_zeros(ranges, special.expit(news[1].linear), level) if model.chance else ranges(level)
        limits = [conf_low, conf_high, *(attainable(model, block, limit) for limit in (new_low, new_high))]
        remarks = found.remarks + on_errors(errors)
        if self.cloud:
            marked = np.any([remark.rows for remark in remarks if remark.kind == "extrapolation"], axis=0)
            text = "extrapolation: no fitted row comes near this combination of values"
            x = model.for_new_groups().new_rows(block).x if knows_groups(model) else new.x
            remarks.append(Remark(self.cloud.outside(x) & ~marked, "extrapolation", text))
        if not np.isfinite(sum(limit.sum() for limit in limits)):
            remarks += self._on_limits(found, errors, own, limits)
            limits = [finite(limit) for limit in limits]
        fitted = model.family.link.inverse(linear)
        return Predicted(finite(fitted), self.medians(found.inverted), found.estimate, *limits, remarks)  # type: ignore[call-arg, arg-type]

    def medians(self, inverted: Floats) -> Floats:
        symmetric = self.censored or (self.model.family.is_normal and not self.model.chance)
        return inverted if symmetric else np.full(len(inverted), np.nan)

    def errors(self, gradient: Floats, on_levels: Sparse | None = None) -> StandardErrors:
        """Of estimates or their averages, given the gradients as `Estimates` has them."""
        return with_levels(self.model, self.covariance.errors(gradient.T), on_levels)

    def limits(self, estimate: Floats, errors: StandardErrors, level: float) -> tuple[Floats, Floats]:
        """By the delta method, on a scale that keeps the limits to values that a mean can take."""
        scale = self._interval_scale
        centre, reach = scale.forward(estimate), errors.reach(level) * scale.slope(estimate)
        return scale.inverse(centre - reach), scale.inverse(centre + reach)

    def _recorded_limits(
        self, linear: Floats, errors: StandardErrors, error: Floats, level: float
    ) -> tuple[Floats, Floats]:
        """The mean flattens towards a bound, so its error is taken on the latent scale, where `error` is the fit's."""
        slope = np.abs(self._recorded(linear)[1])
        latent = np.where(slope > 0, errors.std_error / slope, error + 0 * errors.std_error)
        reach = errors._replace(std_error=latent).reach(level)
        low, high = np.sort([self._recorded(linear + side * reach)[0] for side in (-1, 1)], axis=0)
        return low, high

    @cached
    def _interval_scale(self) -> Chain:
        model = self.model
        if not (model.chance or self.censored):
            return model.scale
        ends = np.clip(self._reach, *model.family.support) if self.censored else np.array(self._reach)
        low, high = np.sort(model.scale.inverse(ends)).tolist()
        return unbounding(0.0 if model.chance else low, high)

    def _inverted(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        scale = self.model.scale
        low, high = scale.inverse(low), scale.inverse(high)
        return (low, high) if scale.increasing else (high, low)

    @cached
    def _reach(self) -> tuple[float, float]:
        return reach_of(self.model.scale)

    def _on_fit(self, block: Block, new: NewRows, inverted: Floats) -> list[Remark]:
        model, linear, given = self.model, new.linear, ~np.isnan(new.linear)
        remarks = [Remark(rows, "obstacle", text) for rows, text in new.obstacles]
        remarks += [Remark(rows & given, "extrapolation", text) for rows, text in model.recipe.extrapolations(block)]
        if new.codes is not None and model.factors and knows_groups(model):
            text = f"predicted as a new {model.factors.names[0]}"
            remarks.append(Remark((new.codes[:, 0] < 0) & given, "group", text))
        if (lost := ~np.isfinite(inverted) & given).any():
            remarks.append(Remark(lost, "obstacle", f"the fit here matches no finite value of {model.response.name}"))
        if not self.censored and (past := ((linear < self._reach[0]) | (linear > self._reach[1])) & ~lost).any():
            text = f"the fit is past any value of {label(model.spec.formula.left)}, so the median is clipped"
            remarks.append(Remark(past, "limits", text))
        return remarks

    def _on_smearing(self, block: Block, linear: Floats, means: Floats) -> list[Remark]:
        if self.censored:
            return [Remark(np.isnan(means) & np.isfinite(linear), "pole", _AT_POLE)]
        if not self.smearing or self.smeared.log:
            return []
        remarks, given, sd = [], np.isfinite(means), self.smearing.spread.sd(self.model, block, linear)
        if not given.all() and (pole := self.smeared.at_pole(linear, sd)).any():
            remarks.append(Remark(pole, "pole", _AT_POLE))
        if (shares := self.smeared.clipped(linear, sd)) is not None:
            bands = np.searchsorted(_CLIPPED, shares) * given
            for band in np.flatnonzero(np.bincount(bands)[1:]).tolist():
                remarks.append(Remark(bands == band + 1, "clipped", f"over {100 * _CLIPPED[band]:g}% {ARE_CLIPPED}"))
        return remarks

    def _on_limits(self, found: Estimates, errors: StandardErrors, own: Floats, limits: list[Floats]) -> list[Remark]:
        model, given = self.model, ~np.isnan(found.linear)
        if model.exact:
            return [Remark(given, "limits", "the fit is exact, so there are no intervals")]
        lacking = f"the spread needs a usable {listing(sorted(model.spread_needs.columns))}"
        assumed = bool(self.smearing and self.smearing.spread.follows_model) * ", and the mean is for a typical spread"
        stuck = np.isnan(limits[0]) & ~np.isnan(errors.std_error + found.estimate)
        said: list[tuple[Mask, str]] = [
            (np.isnan(own), f"{lacking}, so there is no range for a new value{assumed}"),
            (np.logical_or.reduce(np.isinf(limits)) & ~np.isnan(found.inverted), "a limit is unbounded"),
            (stuck, "no interval: the estimate is at the edge of what the response can be"),
        ]
        return [Remark(given & rows, "limits", text) for rows, text in said]


def on_errors(errors: StandardErrors) -> list[Remark]:
    """Why intervals are lacking, or wider than usual."""
    said = [(rows, f"no interval: {why}") for rows, why in errors.reasons]
    given = ~np.isnan(errors.std_error)
    said += [
        (rows & given, f"the interval allows for resting on few clusters of {of}") for rows, of in errors.corrected
    ]
    merged: dict[str, Mask] = {}
    for rows, text in said:
        merged[text] = rows | merged.get(text, False)
    return [Remark(rows, "limits", text) for text, rows in merged.items()]


def finite(values: Floats) -> Floats:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, np.nan)


def predictor_of(
    model: Model,
    mean: bool = False,
    method: str | None = None,
    as_typed: bool = False,
    ranges: bool = True,
    intervals: bool = True,
) -> Predictor:
    """With `mean`, smears wherever inverting the fit would give something else.

    A derived response that hides a log or a root is then refused, unless its own mean is wanted (`as_typed`). Without
    `ranges`, nothing is learned about the range for one new value, which is then the classical one. `two_part` and
    `censored` always give the mean, since their inverted fits describe only some rows. Without `intervals`,
    only `estimates` and `ranges` may be used.
    """
    if mean and not as_typed:
        refuse_hidden_transform(model)
    censored = model.family.name == "censored"
    if censored and method:
        hint = "leave out `using`: the mean as recorded comes from the model's own normal errors"
        raise ResidqlError(f"`{method}` needs every row's residual, and a censored row has none", hint)
    mean = mean or censored or model.chance is not None
    smears = mean and model.estimand != "mean" and not (model.exact or censored)
    smearing = (smearing_of if intervals else smearing_for_means)(model, method) if smears else None
    return Predictor(
        model,
        "mean" if mean else model.estimand,
        smearing,
        smearing.power if smearing else nearby_power(model),
        ranges_of(model) if ranges else Ranges(),
        joint=None if smearing else covariance_of(model),
    )
