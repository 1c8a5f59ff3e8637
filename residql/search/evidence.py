"""The one staged search. Each fault is sought with the others allowed for, so that none is taken for another."""

from typing import NamedTuple

import numpy as np

from residql.model.model import Model
from residql.search.auxiliary import Auxiliary
from residql.search.codes import Code, missing_codes
from residql.search.dependence import Dependence, Serial, find_dependence, find_serial
from residql.search.mean import Feature, Mean, MeanSearch
from residql.search.order import Order, order_of
from residql.search.rows import Cases, Predictor, cases_of, once_per_model
from residql.search.significance import CLEAR, SUGGESTIVE
from residql.search.spread import Spread, find_spread
from residql.search.stories import Logs, Rival, beyond_logs, likeliest_story
from residql.search.strays import FAR, NO_ROWS, Strays, on_normal_scale, peel

_ROUNDS = 3
_WORTH_WEIGHTING = 1.25  # the SD ratio
_ALL_BUT = 0.001  # of the residual variance: what a curve leaves below this is the spline's own error


class Evidence(NamedTuple):
    cases: Cases
    search: MeanSearch
    raw: Auxiliary  # the model as it stands
    base: Auxiliary  # without the strays, and with the spread and the dependence allowed for
    mean: Mean  # the same, with the bends and products too
    codes: tuple[Code, ...]  # their rows are set aside throughout
    strays: Strays
    pivots: Strays  # the strays that are remote in a predictor
    logs: Logs | None  # a scale on which far rows would be in line
    rival: Rival | None
    spread: Spread
    order: Order | None
    given: Predictor | None  # the groups that it was asked to allow for
    dependence: Dependence
    noiseless: bool  # whether next to nothing is left

    @property
    def fit(self) -> Auxiliary:
        return self.mean.fit

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.mean.features

    def apart_from(self, *predictors: Predictor) -> Auxiliary:
        """`fit`, without the feature in these predictors."""
        return self.base.plus(*(own.columns for own in self.features if set(own.predictors) != set(predictors)))


@once_per_model
def evidence_of(model: Model) -> Evidence:
    cases = cases_of(model)
    return gather(cases, order_of(cases))


@np.errstate(all="ignore")
def gather(cases: Cases, order: Order | None, group: Predictor | None = None) -> Evidence:
    """Sets strays aside and adds features; then, in turn, whitens, weights and searches again until nothing changes."""
    raw = start = Auxiliary.of(cases)
    if cases.model.estimate.constant is None:
        start = raw.plus(cases.weighted(np.ones((1, len(cases.rows)))))
    codes, search = tuple(missing_codes(cases)), MeanSearch(cases)
    coded = np.concatenate([NO_ROWS, *(code.positions for code in codes)])
    if np.count_nonzero(usable := Strays(coded).others(cases.drawn)) < len(start.columns) + 5:
        codes, coded, usable = (), NO_ROWS, cases.drawn
    start = start.keeping(usable)
    story = likeliest_story(cases, start, search)
    mean, even = story.mean, story.strays.where(~story.strays.among(coded))
    pivots = story.pivots.where(~story.pivots.among(coded))
    strays, spread, dependence = even, Spread(), Dependence()
    base = start.keeping(strays.others(usable))
    if not np.array_equal(base.keep, mean.fit.keep):
        mean = search(base)

    def peeled(fit: Auxiliary) -> Strays:
        """Pivots stay aside, unless they are only the wide end of a fan."""
        errors = np.abs(pivots.distances) / (1 if fit.scale is None else fit.scale[pivots.positions])
        still = pivots.where(errors > FAR)
        found = peel(cases, fit.keeping(still.others(usable)), story.apart)
        return still.joined(beyond_logs(found.where(~found.among(coded)), story.logs))

    def shape_of(mean: Mean) -> set[object]:
        return {(feature.predictors, len(feature.columns)) for feature in mean.features}

    shape, whitened_by = None, 0.0
    for round_ in range(_ROUNDS):
        shaped = start.plus(*(feature.columns for feature in mean.features))
        reshaped = shape != (shape := shape_of(mean))
        if round_ and reshaped:
            even = peeled(shaped)
        plain = base.scale is None and base.whitener is None
        flat = (mean.fit if plain else shaped).keeping(even.others(usable))
        floor = (_ALL_BUT if mean.features else 1e-16) * start.keeping(flat.keep).sse
        noiseless = flat.sse < max(floor, 1e-20 * raw.sse) or _only_rounding(cases)
        if noiseless or round_ == _ROUNDS - 1:
            break
        dependence = find_dependence(cases, mean.fit.whitened(None) if round_ else flat, order, group)
        if dependence.whitener and story.logs and story.logs.is_better:  # a wrong scale leaves runs in sorted rows
            rescaled = find_dependence(cases, story.logs.fit, order, dependence.group)
            dependence = dependence if rescaled.whitener else rescaled
        whitener = _drift_for_a_curve(dependence.serial, base, mean) or dependence.whitener
        rho, scale = whitener.rho if whitener else 0.0, base.scale
        if reshaped or abs(rho - whitened_by) > 0.15:
            judged = Strays(
                np.concatenate([pivots.positions, story.apart if len(story.apart) > 3 else NO_ROWS])
            ).others(usable)
            errors = on_normal_scale(cases, flat.whitened(whitener))
            spread, whitened_by = find_spread(cases, errors, gate=2 * SUGGESTIVE, judged=judged), rho
            scale = spread.scale if spread.p_value < SUGGESTIVE and spread.ratio > _WORTH_WEIGHTING else None
            strays = even if scale is None else peeled(shaped.scaled(scale))
        keep, before = strays.others(usable), getattr(base.whitener, "rho", 0.0)
        if scale is base.scale and abs(rho - before) < 0.05 and np.array_equal(keep, base.keep):
            break
        base = start.keeping(keep).scaled(scale).whitened(whitener)
        mean = search(base)
    if noiseless:
        spread, dependence, strays = Spread(), Dependence(), Strays() if _only_rounding(cases) else strays
    elif mean.features:  # the final curve may meet some strays, or be too uncertain there to contradict them
        errors = on_normal_scale(cases, mean.fit)
        strays = strays.where(
            (np.abs(errors.adjusted) > FAR * errors.sigma)[strays.positions] | strays.among(pivots[0])
        )
    pivots = strays.where(strays.among(pivots.positions))
    return Evidence(
        cases,
        search,
        raw,
        base,
        mean,
        codes,
        strays,
        pivots,
        story.logs,
        story.rival,
        spread,
        order,
        group,
        dependence,
        noiseless,
    )


def _drift_for_a_curve(serial: Serial | None, base: Auxiliary, mean: Mean) -> Serial | None:
    """In a few sorted rows a spline can follow drifting errors. Then the drift is removed if it explains as much."""
    added = len(mean.fit.columns) - len(base.columns)
    if not serial or not added or base.size >= 300 or serial.p_value > 0.15 or serial.rho < 0:
        return None
    plain = base.whitened(None)
    alone = find_serial(plain, serial.links)
    if alone.p_value > CLEAR["independence"] or alone.rho <= serial.rho:
        return None
    by_drift = plain.whitened(alone).sse * (1 - alone.rho**2)
    return alone if base.size * np.log(by_drift / mean.fit.whitened(None).sse) < 2.5 * added else None


def _only_rounding(cases: Cases) -> bool:
    """Whether a nearly exact fit misses by no more than rounding the response to its decimals would."""
    y, sigma = cases.fitted.observed, cases.model.sigma
    if cases.root_weights is not None or sigma > 0.01 * y.std():
        return False
    units = y / 10.0 ** np.ceil(np.log10(3 * sigma))  # rounding has an SD of a little under a third of a unit
    return bool((np.abs(units - np.rint(units)) < 1e-6).all())
