"""Learns how to turn a model's fit into a mean: which method, why, and its numbers."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance
from residql.errors import ResidqlError
from residql.formula.transforms import Chain
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.predict.power import NearbyPower, nearby_power
from residql.predict.residuals import Residuals
from residql.predict.row_spread import RowSpread, spreads_of
from residql.predict.smeared import Lognormal, Smeared, logged
from residql.predict.totals import Miss, worst_miss
from residql.predict.uncertainty import measure, residuals_of
from residql.search.rows import cases_of
from residql.search.significance import CLEAR
from residql.syntax.printer import text_of
from residql.words import number, p_value

METHODS = ("duan", "lognormal", "variance")
_ROWS_TO_DOUBT = 10_000  # past this, whatever the search misses is too small to matter
# A modelled spread may raise the sample's RMSE by this share, or its squared errors by this many standard errors.
_LOSS, _LOSS_IN_ERRORS = 0.03, 1.5
_NEARER = 1.5  # of two methods that both miss, the later is taken only if it is this many times nearer

AS_MODELLED = "modelled"  # a method for callers that cannot afford to search for a spread


class Smearing(NamedTuple):
    method: str
    spread: RowSpread
    residuals: Residuals  # each over its own row's SD
    covariance: Covariance
    power: NearbyPower | None
    reason: str = ""
    warning: str | None = None  # that the means do not add up to the data

    def smeared(self, scale: Chain) -> Smeared:
        return (Lognormal if self.method == "lognormal" else Smeared)(scale, self.residuals)


def smearing_of(model: Model, method: str | None) -> Smearing:
    """Learned once for each model. Threads that race each learn it, and agree."""
    key = method or "default"
    if key not in model.smearings:
        if method == "lognormal" and not logged(model.scale):
            message = f"`lognormal` is for a logged response, and `{text_of(model.spec.formula.left)}` is not one"
            raise ResidqlError(message, "leave out `using`, and the method is chosen from the residuals")
        with np.errstate(all="ignore"):
            model.smearings[key] = _as_asked(model, method) if method else _chosen(model)
    found: Smearing = model.smearings[key]
    return found


def smearing_for_means(model: Model, method: str | None) -> Smearing:
    """The same means, for a caller that makes no intervals. Its covariance may lack the smearing's own part."""
    if (method or "default") in model.smearings:
        return smearing_of(model, method)
    with np.errstate(all="ignore"):
        return _as_asked(model, method, intervals=False) if method else _chosen(model, intervals=False)


def _gate(model: Model) -> float:
    """Looser than `check`'s: pooling wrongly biases a mean, while modelling needlessly only widens its interval.

    In a handful of rows that width is too great, and in many, what is barely significant is too small to matter.
    """
    rows = cases_of(model).size
    return float(np.clip(min(rows / 100, 125 / rows), 0.01, 0.4))


def _tried(
    model: Model,
    method: str,
    spread: RowSpread,
    intervals: bool,
    with_selection_error: bool = True,
    clear: RowSpread | None = None,
) -> tuple[Smearing, Miss]:
    if intervals and with_selection_error and model.observations <= _ROWS_TO_DOUBT:
        spread = spreads_of(model).with_selection_error(spread)
    if intervals:
        smearing = Smearing(
            method, spread, *measure(model, spread, centred=method != "lognormal"), nearby_power(model, spread)
        )
    else:
        smearing = Smearing(method, spread, residuals_of(model, spread), model.covariance, None)
    smeared = smearing.smeared(model.scale)
    means, noise = partial(_means, model, smeared, spread), partial(_noise, model, smeared, spread)
    return smearing, worst_miss(model, means, clear, noise)


def _means(model: Model, smeared: Smeared, spread: RowSpread, fitted: Fitted) -> Floats:
    sd = spread.sd(model, fitted.block, fitted.linear)
    means: Floats = smeared(fitted.linear, sd, model.scale.inverse(fitted.linear), slopes=False)[0]
    return means


def _noise(model: Model, smeared: Smeared, spread: RowSpread, fitted: Fitted) -> tuple[Floats, Floats]:
    sd = spread.sd(model, fitted.block, fitted.linear)
    found = np.nan_to_num(smeared(fitted.linear, sd, model.scale.inverse(fitted.linear)))
    return smeared.new_value_sd(found), found[1]


def _as_asked(model: Model, method: str, intervals: bool = True) -> Smearing:
    spreads = spreads_of(model)
    spread = spreads.modelled
    if method == "lognormal":
        spread = spread._replace(follows_levels=spreads.pooled.follows_levels)
        reason = "The lognormal formula, as asked: it assumes normal errors."
    elif method == AS_MODELLED:
        method, reason = "variance", "Smearing by the model's own spread."
    elif method == "duan":
        caution = ", though the model says that the spread differs" if spread.follows_model else ""
        spread, reason = spreads.pooled, f"Duan's smearing, as asked: one spread for all rows{caution}."
    else:
        if spreads.test.trends and (spreads.test.p_value < _gate(model) or not spread.follows_model):
            spread = spreads.searched(_gate(model))
        reason = f"Variance smearing, as asked: the residual spread {_follows(model, spread, 'follows')}."
    smearing, miss = _tried(model, method, spread, intervals, with_selection_error=method == "variance")
    return smearing._replace(reason=reason, warning=_warning(model, miss, asked=True))


def _chosen(model: Model, intervals: bool = True) -> Smearing:
    """The first method, in the order that the residuals suggest, whose means add up; or else one much nearer."""
    spreads, gate = spreads_of(model), _gate(model)
    order: list[Callable[[], RowSpread]] = [lambda: spreads.modelled] * (spreads.modelled != spreads.pooled) + [
        lambda: spreads.pooled
    ]
    suggested = spreads.test.p_value < gate
    varies = suggested and spreads.holds_in_all_rows(spreads.searched(gate))
    misleads = varies and _predicts_worse(model, spreads.searched(gate), order[0]())
    if spreads.test.trends and not misleads:
        order.insert(0 if varies else len(order), lambda: spreads.searched(gate))
    clear = spreads.searched(gate) if spreads.test.p_value < CLEAR["variance"] and varies and not misleads else None
    trials: list[tuple[Smearing, Miss]] = []
    for spread in (own() for own in order):
        trials.append(_tried(model, "duan" if spread.is_even else "variance", spread, intervals, clear=clear))
        # Chance excuses only the method that the residuals suggest. Another must match the data outright.
        if not trials[0][1].fails or trials[-1][1].size <= 1:
            break
    (best, miss), (nearest, least) = trials[0], min(trials, key=lambda trial: trial[1].size)
    if miss.fails and least.size <= max(1, miss.size / _NEARER):
        best, miss = nearest, least._replace(fails=least.size > 1)
    name = "Duan's smearing" if best.method == "duan" else "Variance smearing"
    if best is not trials[0][0]:
        other = "one pooled spread" if trials[0][0].method == "duan" else "a spread that varies"
        reason = f"{name}, which is nearer to the data: with {other} the means {trials[0][1]}."
    elif suggested and not varies and best.spread.is_even:
        reason = f"{name}. The residual spread seems to vary in a sample, but not in all the rows."
    elif misleads:
        reason = (
            f"{name}. The residual spread may follow {spreads.searched(gate).names(model)} "
            f"(p {p_value(spreads.test.p_value)}), but means that allow for this are further from the data."
        )
    else:
        reason = _reason(model, best.spread)
    return best._replace(reason=reason, warning=_warning(model, miss, asked=False))


def _predicts_worse(model: Model, spread: RowSpread, simpler: RowSpread) -> bool:
    """Whether the sample's squared errors are larger with this spread, by more than a little and more than chance.

    Where the model overshoots, its residuals are large, and a spread that followed them would raise the mean further.
    A spread that only tells groups apart cannot single those rows out, and each group's total is judged anyway.
    """
    cases, losses = cases_of(model), []
    fitted, drawn, counts = cases.fitted, cases.drawn, spreads_of(model).weights[cases.drawn]
    learned = spread.learned
    if len(learned.groupings(learned.inputs(model.evaluator, fitted.block, fitted.linear))) >= len(learned.follows):
        return False
    for own in (spread, simpler):
        residuals = Residuals.of((fitted.residual / own.of_residuals(model, fitted))[drawn], counts)
        losses.append(
            (cases.response - _means(model, Smeared(model.scale, residuals), own, fitted))[drawn] ** 2 * counts
        )
    extra, base = np.nan_to_num(losses[0] - losses[1]), np.nansum(losses[1])
    return bool(extra.sum() > max(2 * _LOSS * base, _LOSS_IN_ERRORS * extra.std() * np.sqrt(len(extra))))


def _reason(model: Model, spread: RowSpread) -> str:
    test = spreads_of(model).test
    tested = f"(p {p_value(test.p_value)})"
    if spread.is_even:
        if not test.trends:
            return "Duan's smearing, since these rows cannot show whether the spread varies."
        return f"Duan's smearing, since the residual spread shows no sign of varying {tested}."
    if not spread.learned.follows:
        return f"Variance smearing, since the residual spread {_follows(model, spread, 'follows')}."
    if test.p_value < CLEAR["variance"]:
        return f"Variance smearing, since the residual spread {_follows(model, spread, 'follows')} {tested}."
    return (
        f"Variance smearing, as a precaution: the residual spread {_follows(model, spread, 'may follow')} {tested}. "
        "That is too weak for `check` to call a fault, but allowing for it costs a mean little if it is only chance."
    )


def _follows(model: Model, spread: RowSpread, verb: str) -> str:
    if spread.is_even:
        return "has nothing to follow"
    fitted = model.sample.fitted
    sd = spread.sd(model, fitted.block, fitted.linear)
    return f"{verb} {spread.names(model)}, with an SD from {number(sd.min(), 2)} to {number(sd.max(), 2)}"


def _warning(model: Model, miss: Miss, asked: bool) -> str | None:
    if not miss.fails:
        return None
    lead = (
        "These means do not match the data"
        if asked
        else "No smearing method matches these data, so do not rely on these means"
    )
    ways = ["Without `using`, the method is chosen from the data"] if asked else []
    if (low := model.response.extent.low) >= 0:
        using = "two_part(gamma)" if model.chance or not (low or model.spec.groups) else "poisson, hc3"
        ways.append(f"`refit {text_of(model.response.expr)} ~ . using {using}` models the mean itself")
    return f"{lead}: they {miss}. {'; '.join([*ways, '`check residuals` may show why'])}."
