"""A few rows far from the pattern of the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.concerns.influence import changes_the_fit, effect_of_leaving_out, impact_of, pivots
from residql.diagnose.concerns.normality import tail_of
from residql.diagnose.finding import Finding, Verdict
from residql.diagnose.inquiry import Inquiry, side_effect, too_little_left
from residql.diagnose.phrases import sentence
from residql.diagnose.thresholds import CLEAR
from residql.engine.arrays import Integers, Mask
from residql.engine.distributions import t_two_sided
from residql.syntax.expressions import Expr
from residql.words import number

_METHOD = "generalised ESD test"
_GAP = 2.5  # a row this many times as far out as the next is no part of a tail
_MOST_LISTED = 100


def judge(inquiry: Inquiry, against: Sequence[Expr]) -> Finding:
    peeled = inquiry.evidence.peeled
    if not len(peeled.positions):
        return too_little_left("outliers") if inquiry.evidence.noiseless else _none_found(inquiry)
    distance = abs(float(peeled.distances[0]))
    finding = Finding("outliers", "note", "", _METHOD, distance, float(peeled.p_values[0]), distance)
    finding = replace(finding, rows=inquiry.rows(peeled.positions[:_MOST_LISTED]))
    far = sentence(inquiry.named(peeled.positions)) + (" lies" if len(peeled.positions) == 1 else " lie") + " far out"
    chosen = ~np.isin(peeled.positions, pivots(inquiry))
    if not chosen.any():
        return side_effect(finding, far, "influence")
    chosen &= ~_tips_of_curves(inquiry)
    if not chosen.any():
        return side_effect(finding, far, "linearity")
    tail = tail_of(inquiry) if inquiry.evidence.fit.df >= 8 and not inquiry.evidence.noiseless else None
    tailed = tail is not None and tail.verdict == "problem" and not tail.needs_its_tip
    if tailed or inquiry.first_problem("groups"):
        chosen &= _isolated(inquiry)
        if not chosen.any() and not inquiry.first_problem("groups"):
            message = f"{far}, but no farther than a long tail reaches."
            return replace(finding, message=message, cause="normality")
        if not chosen.any():
            return side_effect(finding, far, "groups")
    clear = chosen & (peeled.p_values < CLEAR["outliers"])
    verdict: Verdict = "problem" if clear.any() else "unclear"
    chosen = clear if clear.any() else chosen
    positions, distances = peeled.positions[chosen], peeled.distances[chosen]
    message = f"{_described(inquiry, positions, float(distances[0]))} {effect_of_leaving_out(inquiry, positions)}"
    rows, size = inquiry.rows(positions[:_MOST_LISTED]), abs(float(distances[0]))
    finding = replace(finding, statistic=size, effect=size, p_value=float(peeled.p_values[chosen][0]), rows=rows)
    if answer := inquiry.model.method.answers.get("outliers"):
        return replace(finding, message=f"{_described(inquiry, positions, float(distances[0]))} {answer}.")
    advice = "Look for a mistake in the data"
    if inquiry.model.spec.estimator is None and verdict == "problem":
        advice += "; if there is none, `using huber` limits the pull"
    urgent = changes_the_fit(inquiry, positions)
    return replace(finding, verdict=verdict, message=f"{message} {advice}.", fix=impact_of(rows), urgent=urgent)


def _none_found(inquiry: Inquiry) -> Finding:
    fit = inquiry.evidence.fit
    worst = float(np.abs(fit.adjusted).max()) / fit.sigma
    p_value = min(inquiry.model.n * float(t_two_sided(worst, max(fit.df - 1, 1))), 1.0)
    finding = Finding("outliers", "ok", "No row stands apart from the rest.", _METHOD, worst, p_value, worst)
    return inquiry.nothing(finding, enough=8)


def _tips_of_curves(inquiry: Inquiry) -> Mask:
    """Which of the peeled rows lie at the very end of a curve that is already steep, and carry it on."""
    evidence = inquiry.evidence
    positions, tips = evidence.peeled.positions, np.zeros(len(evidence.peeled.positions), dtype=bool)
    for bend in evidence.mean.features:
        if bend.concern == "linearity" and bend.p_value < CLEAR["linearity"] and inquiry.first_problem("linearity"):
            at_end = (0.5 - np.abs(bend.predictors[0].ranks[positions] - 0.5)) * len(evidence.fit.keep) < 3
            followed = evidence.fit.whiten(evidence.fit.explained)[positions] / evidence.fit.sigma
            tips |= at_end & (followed * np.sign(evidence.peeled.distances) > np.abs(evidence.peeled.distances) / 2)
    return tips


def _isolated(inquiry: Inquiry) -> Mask:
    """Which of the peeled rows lie beyond a wide gap."""
    evidence = inquiry.evidence
    sizes = np.append(np.abs(evidence.peeled.distances), np.abs(evidence.fit.standardized).max())
    gaps = np.flatnonzero(sizes[:-1] > _GAP * sizes[1:])
    return np.arange(len(sizes) - 1) <= gaps.max(initial=-1)


def _described(inquiry: Inquiry, positions: Integers, distance: float) -> str:
    subject, model, at = inquiry.subject, inquiry.model, positions[0]
    expected = subject.fitted.linear + subject.unweighted(inquiry.evidence.fit.explained)
    usual = float(model.scale.inverse(expected[at : at + 1])[0])
    values = (
        f"{model.response.name} is {number(float(subject.response[at]))} where the other rows suggest "
        f"{number(usual, 3)}"
    )
    out = f"{number(abs(distance), 2)} SDs" if abs(distance) < 1000 else "over 1,000 SDs"
    if len(positions) == 1:
        return f"{sentence(inquiry.named(positions))} is {out} out: {values}."
    return f"{sentence(inquiry.named(positions))} lie far out. In row {subject.rows[at]}, by {out}, {values}."
