"""Rows with unusual predictors that pull the fit toward themselves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.checker import Checker
from residql.diagnose.finding import Finding
from residql.diagnose.mistakes import on_codes, on_slip
from residql.diagnose.phrases import columns_of, logs_named, sentence
from residql.diagnose.thresholds import COOKS_DISTANCE, ENOUGH_DF
from residql.diagnose.without import Removal, every_row_like, removal
from residql.engine.arrays import Integers
from residql.engine.influence import largest
from residql.search.edits import call
from residql.search.significance import CLEAR
from residql.search.stories import is_past_a_gap
from residql.search.strays import remote_among, remoteness
from residql.syntax.expressions import Expr, Name
from residql.words import listing

_DECIDES_ALONE = 0.98  # leverage
_DECISIVE = 5.0  # Cook's distance


def pulling(checker: Checker) -> tuple[Integers, Removal] | None:
    """The strays that are remote in a predictor, if together they move the fit a long way."""
    evidence, strays = checker.evidence, checker.evidence.strays
    remote = remote_among(checker.cases, evidence.base.keep, strays.positions) & (strays.p_values < CLEAR["outliers"])
    if not remote.any():
        return None
    # The rest of a knot of remote rows, some of which may fall short of the mark.
    remote |= remote_among(checker.cases, evidence.base.keep, strays.positions, 0.5) & (remote.sum() > 1)
    positions = strays.positions[remote & ~tips_of_curves(checker)]
    if not len(positions):
        return None
    without = removal(checker, every_row_like(checker, positions))
    return (positions, without) if without.cooks_distance > COOKS_DISTANCE else None


def tips_of_curves(checker: Checker) -> np.ndarray:
    """Which strays lie at the very end of a curve that is already steep, and carry it on."""
    evidence, strays = checker.evidence, checker.evidence.strays
    tips, fit = np.zeros(len(strays.positions), dtype=bool), evidence.fit
    for bend in evidence.features:
        if bend.concern == "linearity" and bend.p_value < CLEAR["linearity"] and checker.first_problem("linearity"):
            at_end = (0.5 - np.abs(bend.predictors[0].ranks[strays.positions] - 0.5)) * len(fit.keep) < 3
            followed = fit.whiten(fit.explained)[strays.positions] / fit.sigma
            tips |= at_end & (followed * np.sign(strays.distances) > np.abs(strays.distances) / 2)
    return tips & ~strays.among(evidence.pivots.positions)


def advised(checker: Checker, finding: Finding, positions: Integers, without: Removal, method: str) -> Finding:
    """Says what else could explain some strays, and what to do. `method` is the estimator that would resist them."""
    model, logs, them = checker.model, checker.evidence.logs, without.them
    finding = replace(finding, rows=tuple(without.rows.tolist()), fix=without.statement, urgent=without.matters)
    if finding.verdict == "problem" and (slip := on_slip(checker, finding, positions, without)):
        return slip
    if answer := model.method.answers.get(finding.concern):
        return finding.adding(f"{answer}.", verdict="note", fix=None)
    advice = f"Look into {them}"
    if logs and np.isin(positions, logs.positions).all():
        either = "so the rows cannot say whether the data or the form is at fault"
        advice = f"With {logs_named(model, logs)} the others would predict {them}, {either}. {advice}"
    elif (rival := checker.evidence.rival) and rival.features:
        names = listing(dict.fromkeys(own.name for feature in rival.features for own in feature.predictors))
        advice = f"A curve in {names} would explain the residuals about as well. {advice}"
    elif finding.concern == "influence" and len(finding.variables) == 1 and _could_be_a_bend(checker, positions):
        advice = f"A sharp bend at that end of {finding.variables[0]} would look the same. {advice}"
    resists = model.spec.estimator is None or (model.spec.estimator.function, method) == ("huber", "mm")
    resists &= not (model.spec.absorbed or model.spec.case_weights)
    if not resists or finding.verdict != "problem" or not without.changes:
        return finding.adding(without.said, f"{advice}.")
    if method == "mm" and len(positions) > 1:
        revision = model.spec.using(call(method))
        finding = replace(finding, fix=revision.refit_from(model.spec), revision=revision)
    return finding.adding(without.said, f"{advice}; `using {method}` limits the pull.")


def _could_be_a_bend(checker: Checker, positions: Integers) -> bool:
    """Whether these rows all miss on one side, and come straight after the others in some predictor."""
    keep, strays = checker.evidence.base.keep, checker.evidence.strays
    remote = [own for own in checker.cases.numbers if (remoteness(own, keep, positions) > 1).all()]
    sides = np.unique(np.sign(strays.distances[strays.among(positions)]))
    return len(sides) == len(remote) == 1 and not is_past_a_gap(remote[0], keep, positions)


def _about(checker: Checker, finding: Finding, positions: Integers, rows: Integers) -> tuple[Finding, str]:
    """The finding with its rows and their most unusual predictor, and a clause that names both."""
    cases, at = checker.cases, positions[:1]
    others = checker.evidence.base.keep & ~np.isin(np.arange(len(cases.rows)), positions)
    distances = {own: float(remoteness(own, others, positions).min()) for own in cases.numbers}
    odd = max(distances, key=distances.__getitem__, default=None)
    if odd is None or (distances[odd] < 0.3 and len(cases.predictors) > 1):
        unusual, odd = "an unusual mix of predictors", None
    else:
        unusual = f"an unusual {odd.name} ({'such as ' * (len(rows) > 1)}{odd.spelled_at(at[0])})"
    opening = f"{sentence(checker.named(rows))} {'has' if len(rows) == 1 else 'have'} {unusual}"
    return replace(finding, rows=tuple(rows.tolist()), variables=columns_of(odd)), opening


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    cases, model = checker.cases, checker.model
    influence = cases.fitted.influence
    distances = np.nan_to_num(
        influence.cooks_distance * (model.method.score(influence.residual) / influence.residual) ** 2
    )
    worst = float(distances.max())
    finding = Finding("influence", "ok", "No row decides the fit.", "Cook's distance", worst, None, worst)
    if coded := on_codes(checker, "influence"):
        return coded
    if pulled := checker.once(pulling):
        positions, without = pulled
        found, opening = _about(checker, finding, positions, without.rows)
        if checker.first_problem("groups") and checker.finding("groups").kind == "limit":
            return checker.side_effect(found, f"{opening}, far from the fit", "groups", sure=False)
        if not model.family.is_normal and checker.first_problem("variance"):  # the family gives it too much weight
            return checker.side_effect(found, f"{opening}, far from the fit", "variance", sure=False)
        pulls = "pulls the fit toward itself" if len(without.rows) == 1 else "together pull the fit toward themselves"
        size = without.cooks_distance
        found = found.saying(f"{opening} and {pulls}.", verdict="problem", statistic=size, effect=size)
        return advised(checker, found, positions, without, "mm")
    alone = np.flatnonzero(influence.leverage > _DECIDES_ALONE)
    if len(positions := _not_in_small_levels(checker, alone)) and cases.numbers and model.df_residual >= 8:
        found, opening = _about(checker, finding, positions, cases.rows[positions])
        leverage, fix = float(influence.leverage[positions].max()), Removal(cases.rows[positions], 0, ()).statement
        if not checker.evidence.codes and not (leverage < 1 and checker.first_problem("linearity")):
            rests = "A slope rests on that alone, and no other row can check it."
            found = replace(found, method="leverage", statistic=leverage, effect=leverage, fix=fix)
            return found.saying(f"{opening}, so the fit must pass through it.", rests, verdict="problem")
    positions = largest(np.where(distances > min(worst / 3, COOKS_DISTANCE), distances, np.nan), 10)
    if worst > COOKS_DISTANCE or (worst > COOKS_DISTANCE / 2 and checker.evidence.raw.df >= ENOUGH_DF):
        return _on_distance(checker, finding, positions)
    if len(alone):
        message = f"The fit must pass through {checker.named(cases.rows[alone])}, so a mistake there would not show."
        return finding.saying(message, verdict="note", rows=tuple(cases.rows[alone].tolist()))
    return checker.nothing(finding, enough=8)


def _not_in_small_levels(checker: Checker, positions: Integers) -> Integers:
    for predictor in checker.cases.predictors if len(positions) else ():
        if predictor.levels or set(predictor.ordered[[0, -1]]) == {0, 1}:
            positions = positions[np.bincount(predictor.codes)[predictor.codes[positions]] > 2]
    return positions


def _on_distance(checker: Checker, finding: Finding, positions: Integers) -> Finding:
    """Rows that count for much, though they are not clearly out of line."""
    distances = checker.cases.fitted.influence.cooks_distance[positions]
    if large := bool(distances[0] > COOKS_DISTANCE):
        positions = positions[distances > COOKS_DISTANCE]
    elif not (large := len(positions) > 1 and removal(checker, checker.cases.rows[positions[:2]]).cooks_distance > 1):
        positions = positions[:1]
    rows = checker.cases.rows[positions := positions[: 10 if distances[0] > COOKS_DISTANCE else 2]]
    found, opening = _about(checker, finding, positions, rows)
    outlying = np.isin(rows, checker.finding("outliers").rows) & bool(checker.first_problem("outliers"))
    cause = None if outlying.all() else checker.first_problem("linearity", "interaction", "variance")
    if causes := ["outliers"] * bool(outlying.any()) + [cause] * bool(cause):
        moves = f"{sentence(checker.named(rows))} {'moves' if len(rows) == 1 else 'move'} the fit a long way"
        return checker.side_effect(found, moves, *filter(None, causes)) if large else finding
    without = removal(checker, rows)
    found = found.saying(f"{opening}, and much rests on {without.them}.", without.said, fix=without.statement)
    for own in (own for own in checker.cases.numbers if own.columns == found.variables and isinstance(own.expr, Name)):
        if own.values.min() > 0 and own.values[positions].min() > 3 * np.median(own.values):
            found = found.adding(f"With log({own.name}), no one row would count for so much.")
    if distances[0] > _DECISIVE and without.matters and without.can_be_fitted and checker.evidence.raw.df >= ENOUGH_DF:
        return replace(found, verdict="problem")
    return replace(found, verdict="unclear" if large else "note")
