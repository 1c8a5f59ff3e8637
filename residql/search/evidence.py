"""The one staged search. Each fault is sought with the others allowed for, so that none is taken for another."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.model.model import Model
from residql.search.auxiliary import Auxiliary
from residql.search.codes import SentinelCode, missing_codes
from residql.search.dependence import Dependence, find_dependence
from residql.search.link import on_normal_scale, settled
from residql.search.mean import Feature, Mean, MeanSearch
from residql.search.order import Order, order_of
from residql.search.rows import Cases, Explanatory, cases_of, once_per_model
from residql.search.significance import SUGGESTIVE
from residql.search.spread import Spread, find_spread
from residql.search.stories import Logs, Rival, beyond_logs, likeliest_story
from residql.search.strays import FAR, NO_ROWS, Strays, peel

_ROUNDS = 3
_WORTH_WEIGHTING = 1.25  # the SD ratio
_GROSS = 8.0  # SDs: so far out that a row is no evidence of a fan
_ALL_BUT = 0.001  # of the residual variance: what a curve leaves below this is the spline's own error


class Evidence(NamedTuple):
    cases: Cases
    search: MeanSearch
    raw: Auxiliary  # the model as it stands
    base: Auxiliary  # without the strays, and with the spread and the dependence allowed for
    mean: Mean  # the same, with the bends and products too
    codes: tuple[SentinelCode, ...]  # their rows are set aside throughout
    strays: Strays
    pivots: Strays  # the strays that are remote in a predictor
    logs: Logs | None  # a scale on which far rows would be in line
    rival: Rival | None
    spread: Spread
    order: Order | None
    given: Explanatory | None  # the groups that it was asked to allow for
    dependence: Dependence
    noiseless: bool  # whether next to nothing is left

    @property
    def fit(self) -> Auxiliary:
        return self.mean.fit

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.mean.features

    def apart_from(self, *predictors: Explanatory) -> Auxiliary:
        """`fit`, without the feature in these predictors."""
        others = (own.columns for own in self.features if set(own.predictors) != set(predictors))
        return settled(self.cases, self.base.plus(*others))


@once_per_model
def evidence_of(model: Model) -> Evidence:
    cases = cases_of(model)
    return gather(cases, order_of(cases))


@np.errstate(all="ignore")
def gather(cases: Cases, order: Order | None, group: Explanatory | None = None) -> Evidence:
    """Sets strays aside and adds features; then, in turn, whitens, weights and searches again until nothing changes."""
    stages = _Stages(cases)
    start, story, search = stages.start, stages.story, stages.search
    strays = unweighted = stages.uncoded(story.strays)
    base, spread, dependence = stages.without(start, strays), Spread(), Dependence()
    mean = story.mean if np.array_equal(base.keep, story.mean.fit.keep) else search(base)
    shape, rho_of_spread = None, 0.0
    for round_ in range(_ROUNDS):
        is_plain = base.scale is None and base.whitener is None
        shaped = mean.fit if is_plain else settled(cases, start.plus(*(own.columns for own in mean.features)))
        reshaped = shape != (shape := {(feature.predictors, len(feature.columns)) for feature in mean.features})
        if round_ and reshaped:
            unweighted = stages.peeled(shaped)
        flat = stages.without(shaped, unweighted)
        floor = (_ALL_BUT if mean.features else 1e-16) * stages.without(start, unweighted).sse
        noiseless = flat.sse < max(floor, 1e-20 * stages.raw.sse) or _only_rounding(cases)
        if noiseless or round_ == _ROUNDS - 1:
            break
        dependence = stages.dependence(mean.fit.whitened(None) if round_ else flat, order, group)
        whitener = dependence.whitener
        rho, scale = whitener.rho if whitener else 0.0, base.scale
        if reshaped or abs(rho - rho_of_spread) > 0.15:
            (spread, scale, strays), rho_of_spread = stages.spread(flat.whitened(whitener), unweighted), rho
        revised = stages.without(start, strays).scaled(scale).whitened(whitener)
        same_rho = abs(rho - getattr(base.whitener, "rho", 0.0)) < 0.05
        if scale is base.scale and same_rho and np.array_equal(revised.keep, base.keep):
            break
        base, mean = revised, search(revised)
    is_pivot = strays.among(story.pivots.positions)
    if noiseless:
        spread, dependence, strays = Spread(), Dependence(), Strays() if _only_rounding(cases) else strays
    elif mean.features:  # the final curve may meet some strays, or be too uncertain there to contradict them
        errors = on_normal_scale(cases, mean.fit)
        strays = strays.where(is_pivot | (np.abs(errors.adjusted[strays.positions]) > FAR * errors.sigma))
    pivots = strays.where(strays.among(story.pivots.positions))
    found = (stages.codes, strays, pivots, story.logs, story.rival, spread, order, group, dependence, noiseless)
    return Evidence(cases, search, stages.raw, base, mean, *found)


class _Stages:
    """What every round of the search starts from, and its steps."""

    def __init__(self, cases: Cases) -> None:
        self.cases, self.search, self.raw = cases, MeanSearch(cases), Auxiliary.of(cases)
        start, self.codes = self.raw, tuple(missing_codes(cases))
        if not cases.has_constant:
            start = start.plus(cases.whitened(np.ones((1, len(cases.rows)))))
        self._coded = np.concatenate([NO_ROWS, *(code.positions for code in self.codes)])
        if Strays(self._coded).others(cases.drawn).sum() < len(start.columns) + 5:  # too few rows would be left
            self.codes, self._coded = (), NO_ROWS
        self.start = start.keeping(Strays(self._coded).others(cases.drawn))
        self.story = likeliest_story(cases, self.start, self.search)

    def uncoded(self, strays: Strays) -> Strays:
        return strays.where(~strays.among(self._coded))

    def without(self, fit: Auxiliary, strays: Strays) -> Auxiliary:
        return fit.keeping(strays.others(self.start.keep))

    def peeled(self, fit: Auxiliary) -> Strays:
        """Pivots stay aside, unless they are only the wide end of a fan."""
        pivots = self.story.pivots
        pivots = pivots.where(
            np.abs(pivots.distances) > FAR * (1 if fit.scale is None else fit.scale[pivots.positions])
        )
        found = peel(self.cases, self.without(fit, pivots), self.story.apart)
        return self.uncoded(pivots.joined(beyond_logs(found, self.story.logs)))

    def dependence(self, fit: Auxiliary, order: Order | None, group: Explanatory | None) -> Dependence:
        found, logs = find_dependence(self.cases, fit, order, group), self.story.logs
        if found.whitener and logs and logs.is_better:  # a wrong scale leaves runs in sorted rows
            rescaled = find_dependence(self.cases, logs.fit, order, found.group)
            return found if rescaled.whitener else rescaled
        return found

    def spread(self, fit: Auxiliary, strays: Strays) -> tuple[Spread, Floats | None, Strays]:
        """The spread, the scale if it is worth weighting by, and the rows that are still strays under that."""
        if self.cases.is_binary:
            return Spread(), None, strays
        gross = strays.where((np.abs(strays.distances) > _GROSS) | strays.among(self.story.pivots.positions))
        for _ in range(_ROUNDS):
            errors = on_normal_scale(self.cases, self.without(fit, strays))
            judged = gross.others(self.start.keep) | errors.keep
            spread = find_spread(self.cases, errors, gate=2 * SUGGESTIVE, judged=judged)
            if spread.p_value >= SUGGESTIVE or spread.ratio <= _WORTH_WEIGHTING:
                return spread, None, strays
            before, strays = strays, self.peeled(fit.whitened(None).scaled(spread.scale))
            if len(before.positions) - len(strays.positions) < 3:  # else the wide end was cut short
                break
        return spread, spread.scale, strays


def _only_rounding(cases: Cases) -> bool:
    """Whether a nearly exact fit misses by no more than rounding the response to its decimals would."""
    y, sigma = cases.fitted.observed, cases.model.sigma
    if cases.root_weights is not None or sigma > 0.01 * y.std():
        return False
    units = y / 10.0 ** np.ceil(np.log10(3 * sigma))  # rounding has an SD of a little under a third of a unit
    return bool((np.abs(units - np.rint(units)) < 1e-6).all())
