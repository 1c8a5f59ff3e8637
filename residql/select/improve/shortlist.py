"""Runs the search, and keeps the revisions that earn their place."""

import math
from typing import NamedTuple

from residql.diagnose.thresholds import SPREAD_RATIO
from residql.errors import ResidqlError
from residql.model.fit import fit
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.select.improve.bench import Bench
from residql.select.improve.dependence import whitener_for
from residql.select.improve.judge import Judge, Trial
from residql.select.improve.search import as_it_stands, best_on_each_scale, reconsidered
from residql.select.improve.space import Draft, Space
from residql.select.improve.steps import spread_ratio

# To change a model in which `check` finds no problem takes this much more evidence, and this much deviance a row.
_SOUND_MARGIN, _SOUND_SHARE = 3.5, 0.02
_RELINEARISATIONS = 3


class Entry(NamedTuple):
    judge: Judge
    trial: Trial
    written: Draft  # the trial's draft, less any variance terms that are not worth writing
    spec: ModelSpec
    score: float  # less the original's
    objection: str | None


def shortlist(model: Model, sound: bool) -> list[Entry]:
    """The model as it is, and the best revision on each scale. The best score is first."""
    judge, trials = _searched(model)
    space, standing = judge.space, as_it_stands(judge)
    bar, zero = judge.standing(standing), judge.standing(judge.start)
    with_intercept = math.inf
    if model.estimate.constant is None:
        with_intercept = min(judge.score_with_intercept(trial) for trial in (standing, trials[0]))

    def entry(trial: Trial) -> Entry:
        draft, score, objection = trial.draft, judge.standing(trial), None
        if not space.writes_spread or (any(draft.spreads) and spread_ratio(judge, trial) < SPREAD_RATIO):
            draft = draft.evenly_spread
        if sound and draft != space.start:
            rival, its = (standing, bar) if draft.revises_mean else (judge.start, zero)
            saved = _deviance(judge, rival) - _deviance(judge, trial)
            if score > its - _SOUND_MARGIN or saved < _SOUND_SHARE * judge.bench.n:
                objection = "it gains too little to change a sound model"
            elif model.sandwich and not draft.revises_mean:
                objection = "the robust standard errors already allow for the unequal spread"
        if draft != space.start and score > with_intercept + _SOUND_MARGIN:
            objection = "it only stands in for the intercept that the model lacks"
        return Entry(judge, trial, draft, space.spec(draft), score - zero, objection)

    entries: dict[ModelSpec, Entry] = {}
    for each in sorted(map(entry, [judge.start, standing, *trials]), key=lambda each: each.score):
        entries.setdefault(each.spec, each)
    return list(entries.values())


def on_sample(model: Model, spec: ModelSpec) -> Model:
    return fit(spec, model.sample.table, model.functions)


def _deviance(judge: Judge, trial: Trial) -> float:
    return trial.found.deviance + judge.in_own_units(trial)


def _searched(model: Model) -> tuple[Judge, list[Trial]]:
    space = Space(Bench(model))
    judge, guide = Judge(space, model), model
    trials = best_on_each_scale(judge)
    # Under a link the search works on a linear likeness of the model, which is best taken at the answer.
    for _ in range(_RELINEARISATIONS if model.method.link.steps else 0):
        if (spec := space.spec(trials[0].draft)) == guide.spec:
            break
        try:
            guide = on_sample(model, spec)
        except ResidqlError:
            break
        judge = Judge(space, guide)
        trials = best_on_each_scale(judge)
    return _allowing_for_dependence(judge, guide, trials) if trials[0].draft.revises_mean else (judge, trials)


def _allowing_for_dependence(plain: Judge, guide: Model, trials: list[Trial]) -> tuple[Judge, list[Trial]]:
    """A needless curve hides some of the dependence and a missing one adds to it, so it is measured twice."""
    space, bench = plain.space, plain.bench
    if not (least := whitener_for(bench, trials[0].found.residual)):
        return plain, trials
    judge = Judge(space, guide, whitener_for(bench, plain.start.found.residual) or least)
    wary = reconsidered(judge, trials, 2)
    if wary[0].draft.revises_mean and (unwhitened := plain.trial(wary[0].draft, None)):
        judge = Judge(space, guide, whitener_for(bench, unwhitened.found.residual) or least)
        wary = reconsidered(judge, wary, 1)
    return judge, wary
