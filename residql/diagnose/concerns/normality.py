"""A long tail on one side, or heavy tails on both."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from residql.diagnose.concerns.variance import grows_with_the_mean
from residql.diagnose.dependence.time import LAG_ONE
from residql.diagnose.finding import VERDICTS, Finding, Verdict
from residql.diagnose.inquiry import Inquiry, side_effect, too_little_left
from residql.diagnose.phrases import Z95, percent
from residql.diagnose.predictors import Predictor
from residql.diagnose.revisions import call, rescaled
from residql.diagnose.stages.peel import credit_for_peeling
from residql.diagnose.stages.shape import heavy_tails_p_value, refitted_skew_evidence, shape_of, skew_evidence
from residql.diagnose.stages.spread import strongest_trend
from residql.diagnose.thresholds import CLEAR, KURTOSIS, SHARE, SKEWNESS, SUGGESTIVE, grade
from residql.diagnose.unused import complete
from residql.diagnose.working import Working
from residql.engine.arrays import Floats
from residql.engine.distributions import chi_squared_upper
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Expr
from residql.words import number

_FEWEST = 8
_FEW = 300


class Tail(NamedTuple):
    verdict: Verdict
    side: int  # 1 for a long upper tail, -1 for a long lower one, 0 for both
    effect: float  # the skewness, or the excess kurtosis
    statistic: float
    p_value: float
    needs_its_tip: bool = False  # whether it is clear only with the rows that were set aside


def tail_of(inquiry: Inquiry) -> Tail:
    """Judged without the outliers, so that a lone row is not taken for a tail."""
    evidence = inquiry.evidence
    values, far = evidence.fit.standardized, evidence.peeled.distances
    skewness, kurtosis = shape_of(values)
    skew = _skew(evidence.fit)
    if skew.verdict != "problem" and len(far) and len(values) < _FEW:
        # In few rows, those set aside may be most of the evidence for a tail. The better account of them wins.
        whole = evidence.fit.keeping(inquiry.subject.drawn)
        rival = _skew(whole, credit_for_peeling(whole, evidence.fit))
        if rival.verdict == "problem" and rival.side == skew.side and skew.statistic > 1:
            skew = rival._replace(needs_its_tip=True)
        elif (far * skew.side > 0).all() and skew.p_value < SUGGESTIVE and rival.effect * skew.side > SKEWNESS:
            skew = skew._replace(verdict="problem", effect=rival.effect, needs_its_tip=True)
    p_value = min(heavy_tails_p_value(kurtosis, len(values)) * 4, 1.0)
    if evidence.fit.rho and p_value < SUGGESTIVE:  # taking differences turns a step into a spike
        kurtosis = min(kurtosis, shape_of(evidence.fit.correlated(0.0).standardized).kurtosis * 3)
    size = kurtosis / KURTOSIS * (2 if len(far) else 1)
    heavy = Tail(grade("normality", p_value, size), 0, kurtosis, kurtosis, p_value)
    if heavy.verdict == "problem" and abs(skewness) < np.sqrt(kurtosis) / 2:
        return heavy
    return min(skew, heavy, key=lambda tail: VERDICTS.index(tail.verdict))


def _skew(fit: Working, handicap: float = 0.0) -> Tail:
    values = fit.standardized
    skewness = shape_of(values).skewness
    side = 1 if skewness >= 0 else -1
    statistic, size = skew_evidence(values, side), abs(skewness) / SKEWNESS
    if 0.8 < statistic < 10 and 8 * fit.solution.rank <= fit.size <= 120 and fit.free.all():
        refitted = refitted_skew_evidence(fit.residual[fit.keep], fit.basis[:, fit.keep], side)
        statistic, size = max(statistic, refitted), max(size, refitted / 10)
    statistic = max(statistic - max(handicap - 6, 0), 0.0)
    p_value = chi_squared_upper(statistic, 1)
    return Tail(grade("normality", p_value, size), side, skewness, statistic, p_value)


def judge(inquiry: Inquiry, against: Sequence[Expr]) -> Finding:
    if inquiry.evidence.noiseless:
        return too_little_left("normality")
    if inquiry.evidence.fit.df < _FEWEST:
        return Finding("normality", "skipped", "There are too few rows to show a shape.")
    tail = tail_of(inquiry)
    method = "likelihood ratio test of skew" if tail.side else "Anscombe-Glynn test of kurtosis"
    message = "The residuals are close to normal."
    finding = Finding("normality", tail.verdict, message, method, tail.statistic, tail.p_value, tail.effect)
    if inquiry.first_problem("groups"):
        return side_effect(finding, "The residuals are not normal", "groups")
    if tail.verdict == "ok":
        return _apparent(inquiry, finding) or inquiry.nothing(finding)
    if tail.side > 0 and _skewed_response(inquiry):
        message = "The residuals have a long upper tail, which with the growing spread marks a skewed response."
        return replace(finding, verdict="note", message=message, cause="variance")
    if not tail.side and _has_steps(inquiry):
        return side_effect(finding, "The residuals look heavy-tailed", "independence", sure=False)
    values = _with_their_tail(inquiry)
    have = "may have" if tail.verdict == "unclear" else "have"
    shape, evidence = shape_of(values), inquiry.evidence
    adjusted = evidence.mean.features or evidence.fit.scale is not None or evidence.fit.rho
    opening = "With the other faults allowed for, the residuals" if adjusted else "The residuals"
    if tail.side:
        long, short = ("above", "below") if tail.side > 0 else ("below", "above")
        beyond = [percent(float(np.mean(values * side > Z95))) for side in (tail.side, -tail.side)]
        message = (
            f"{opening} {have} a long {'upper' if tail.side > 0 else 'lower'} tail (skewness "
            f"{number(shape.skewness, 2)})"
        )
        missed = (
            f": {beyond[0]} of rows fall {long} their 95% prediction limits and {beyond[1]} {short}, not 2.5% each."
        )
        message += missed if beyond[0] != beyond[1] else "."
    else:
        message = (
            f"{opening} {have} heavy tails (excess kurtosis {number(shape.kurtosis, 2)}): "
            f"{percent(float(np.mean(np.abs(values) > 3)))} of rows lie over 3 SDs out, not 0.3%."
        )
    if answer := inquiry.model.method.answers.get("normality"):
        return replace(finding, verdict="note", message=f"{message} {answer}, but prediction intervals are still off.")
    if driver := _hidden_driver(inquiry):
        message += f" The spread depends on {driver.name}, which is not in the model, and that may be why."
        return replace(finding, message=message, variables=driver.columns)
    if len(values) >= 100:
        message += " With this many rows, that hardly affects the coefficients' intervals."
    return replace(finding, message=message)


def _has_steps(inquiry: Inquiry) -> bool:
    """The shape is read from differences of neighbours, where each step between groups or eras is a spike."""
    if not (inquiry.evidence.fit.rho and inquiry.first_problem("independence")):
        return False
    return inquiry.finding("independence").method != LAG_ONE


def _hidden_driver(inquiry: Inquiry) -> Predictor | None:
    """An unused column on which the spread depends. A mixture of spreads has heavy tails."""
    fit, columns = inquiry.evidence.fit, [unused.predictor for unused in inquiry.unused if not unused.grouping]
    if not columns:
        return None
    trend = strongest_trend(fit.adjusted, inquiry.subject.drawn & fit.free, columns)
    return trend.driver if trend.p_value < CLEAR["variance"] and trend.share > SHARE else None


def _with_their_tail(inquiry: Inquiry) -> Floats:
    fit = inquiry.evidence.fit
    values = fit.adjusted[inquiry.subject.drawn & fit.free]
    if np.abs(inquiry.evidence.peeled.distances).max(initial=0) > 15:
        values = fit.standardized
    return (values - values.mean()) / values.std()


def _skewed_response(inquiry: Inquiry) -> bool:
    positive = inquiry.model.response.extent.low >= 0 and not inquiry.model.scale.steps
    return positive and bool(inquiry.first_problem("variance")) and grows_with_the_mean(inquiry)


def _apparent(inquiry: Inquiry, finding: Finding) -> Finding | None:
    """A shape that a QQ plot shows, but that another fault accounts for."""
    evidence = inquiry.evidence
    if evidence.fit is evidence.raw:
        return None
    values = evidence.raw.standardized
    skewness, kurtosis = shape_of(values)
    skewed = abs(skewness) > SKEWNESS and chi_squared_upper(len(values) * skewness**2 / 6, 1) < CLEAR["normality"]
    if not (skewed or (kurtosis > KURTOSIS and heavy_tails_p_value(kurtosis, len(values)) < CLEAR["normality"])):
        return None
    cause = inquiry.first_problem("influence", "outliers", "linearity", "interaction", "variance")
    return (
        side_effect(finding, f"The residuals look {'skewed' if skewed else 'heavy-tailed'}", cause) if cause else None
    )


def remedies(inquiry: Inquiry, against: Sequence[Expr]) -> Iterator[ModelSpec]:
    spec = inquiry.model.spec
    driver = _hidden_driver(inquiry) if spec.estimator is None else None
    if driver and driver.expr and complete(inquiry.subject, driver.expr):
        yield spec.using(call("variance", driver.expr))
    if tail_of(inquiry).side > 0:
        yield from rescaled(inquiry)
    if spec.estimator is None and inquiry.finding("normality").verdict == "problem":
        yield spec.using(call("huber"))
