"""A long tail on one side, or heavy tails on both."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from residql.diagnose.checker import Checker, too_little_left
from residql.diagnose.concerns.influence import pulling
from residql.diagnose.concerns.omitted import marking_strays
from residql.diagnose.concerns.variance import grows_with_the_mean
from residql.diagnose.finding import VERDICTS, Finding, Verdict
from residql.diagnose.phrases import Z95, percent
from residql.diagnose.shape import heavy_tails_p_value, shape_of, skew_statistic
from residql.diagnose.thresholds import KURTOSIS, SHARE, SKEWNESS, grade
from residql.engine.arrays import Floats
from residql.engine.distributions import chi_squared_upper
from residql.model.spec import ModelSpec
from residql.search.edits import call
from residql.search.link import on_normal_scale
from residql.search.rows import Explanatory
from residql.search.significance import CLEAR, SUGGESTIVE
from residql.search.spread import find_spread
from residql.syntax.expressions import Expr
from residql.words import number

_FEWEST = 8


class Tail(NamedTuple):
    verdict: Verdict
    side: int  # 1 for a long upper tail, -1 for a long lower one, 0 for both
    statistic: float
    p_value: float
    needs_its_tip: bool = False  # whether it is clear only with the rows that were set aside


def _skew(values: Floats) -> Tail:
    skewness = shape_of(values).skewness
    side = 1 if skewness >= 0 else -1
    statistic = skew_statistic(values, side)
    p_value = chi_squared_upper(statistic, 1)
    return Tail(grade("normality", p_value, abs(skewness) / SKEWNESS), side, statistic, p_value)


def tail_of(checker: Checker) -> Tail:
    """Judged without the strays, so that a lone row is not taken for a tail."""
    evidence = checker.evidence
    fit, far = on_normal_scale(checker.cases, evidence.fit), evidence.strays.distances
    if fit.df < _FEWEST or evidence.noiseless:
        return Tail("skipped", 0, 0.0, 1.0)
    values = fit.standardized
    (skewness, kurtosis), skew = shape_of(values), _skew(values)
    if skew.verdict != "problem" and len(far) and len(values) < 300 and not len(evidence.pivots.positions):
        # In few rows, those set aside may be most of the evidence for a tail.
        rival = _skew(fit.keeping(checker.cases.drawn).standardized)
        if rival.side == skew.side and (far * skew.side > 0).all() and skew.p_value < SUGGESTIVE:
            skew = min(skew, rival._replace(needs_its_tip=True), key=lambda tail: VERDICTS.index(tail.verdict))
    if len(far) and checker.once(_hidden_driver):  # the strays are then the wide end of a mixture
        skewness, kurtosis = shape_of(values := fit.keeping(checker.cases.drawn).standardized)
    p_value = min(heavy_tails_p_value(kurtosis, len(values)) * 4, 1.0)  # it has a quarter of the concern's level
    heavy = Tail(grade("normality", p_value, kurtosis / KURTOSIS * (2 if len(far) else 1)), 0, kurtosis, p_value)
    if heavy.verdict == "problem" and abs(skewness) < np.sqrt(kurtosis) / 2:
        return heavy
    return min(skew, heavy, key=lambda tail: VERDICTS.index(tail.verdict))


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    if checker.evidence.noiseless:
        return too_little_left("normality")
    if (tail := checker.once(tail_of)).verdict == "skipped":
        return Finding("normality", "skipped", "There are too few rows to show a shape.")
    values = on_normal_scale(checker.cases, checker.evidence.raw).standardized
    skewness, kurtosis = shape_of(values)
    method = "likelihood ratio test of skew" if tail.side else "Anscombe-Glynn test of kurtosis"
    effect = skewness if tail.side else kurtosis
    finding = Finding("normality", tail.verdict, "", method, tail.statistic, tail.p_value, effect)
    if checker.first_problem("groups"):
        return checker.side_effect(finding, "The residuals are not normal", "groups")
    # A shape that shows only once other faults are allowed for can wait until they are mended.
    shows = skewness * tail.side > SKEWNESS / 2 if tail.side else kurtosis > KURTOSIS / 2
    shows &= tail.verdict == "problem" or not checker.wrecked
    if tail.verdict == "ok" or not shows or checker.once(pulling) or checker.evidence.codes:
        return _apparent(checker, finding, values)
    if marking := checker.once(marking_strays):
        message = f"The residuals are not normal, but that comes from leaving out {marking[0].predictor.name}."
        return finding.saying(message, verdict="note", cause="outliers")
    if tail.side > 0 and grows_with_the_mean(checker) and checker.first_problem("variance"):
        message = (
            "The residuals have a long upper tail, which with a spread that follows the mean marks a skewed response."
        )
        return finding.saying(message, verdict="note", cause="variance")
    if cause := checker.first_problem("linearity", "interaction", "variance"):
        return checker.side_effect(
            finding, f"The residuals look {'skewed' if tail.side else 'heavy-tailed'}", cause, sure=False
        )
    if abs(skewness) < 0.75 * SKEWNESS if tail.side else kurtosis < KURTOSIS:
        finding, tail = replace(finding, verdict="note"), tail._replace(verdict="note")
    have = "may have" if tail.verdict == "unclear" else "have"
    if tail.side:
        long, short = ("above", "below") if tail.side > 0 else ("below", "above")
        beyond = [percent(float(np.mean(values * side > Z95))) for side in (tail.side, -tail.side)]
        shape = f"a long {'upper' if tail.side > 0 else 'lower'} tail (skewness {number(skewness, 2)})"
        missed = f": {beyond[0]} of rows lie over 2 SDs {long} the fit and {beyond[1]} {short}, not 2.5% each"
        finding = finding.saying(f"The residuals {have} {shape}{missed * (beyond[0] != beyond[1])}.")
    else:
        finding = finding.saying(
            f"The residuals {have} heavy tails (excess kurtosis {number(kurtosis, 2)}): "
            f"{percent(float(np.mean(np.abs(values) > 3)))} of rows lie over 3 SDs out, not 0.3%."
        )
    if tail.verdict == "note":
        return finding.adding("That is too little to matter much.")
    if answer := checker.model.method.answers.get("normality"):
        return finding.adding(f"{answer}.", verdict="note")
    if (model := checker.model).family.name == "censored":
        at_zero = model.response.extent.low == 0 and np.isinf(model.family.support[1])
        biased = "A censored fit assumes normal errors, so its slopes may be biased."
        return finding.adding(biased, remedies=checker.families.two_parts if at_zero else tuple)
    if model.spec.estimator or model.spec.absorbed:  # the remedies are other estimators, so none can be added
        return finding.adding(
            "The standard errors hold, and ranges follow the shape, given rows enough.", verdict="note"
        )
    driver = checker.once(_hidden_driver)
    cost = "So a few rows count for much, and the slopes are less precise than they could be."
    why = f"The spread depends on {driver.name}, which is not in the model, and that may be why." if driver else cost
    changes = {"variables": driver.columns, "kind": "mixture"} if driver else {}
    return finding.adding(why, remedies=lambda: _remedies(checker, driver), **changes)


def _hidden_driver(checker: Checker) -> Explanatory | None:
    """An unused column on which the spread depends. A mixture of spreads has heavy tails."""
    fit = checker.evidence.fit
    spread = find_spread(checker.cases, fit, [own for own in checker.cases.unused if len(own.levels) <= 12], gate=0)
    # A column that the response itself makes, such as its square, would pass too, so the mean must not follow it.
    found = spread.p_value < CLEAR["variance"] and spread.statistic > SHARE * fit.size
    return spread.drivers[0] if found and fit.gain(spread.drivers[0].contrasts).net_share < SHARE else None


def _apparent(checker: Checker, finding: Finding, values: Floats) -> Finding:
    """A shape that a QQ plot shows is put down to whichever fault accounts for it."""
    skewness, kurtosis = shape_of(values)
    skewed = abs(skewness) > SKEWNESS and chi_squared_upper(len(values) * skewness**2 / 6, 1) < CLEAR["normality"]
    heavy = kurtosis > KURTOSIS and heavy_tails_p_value(kurtosis, len(values)) < CLEAR["normality"]
    causes = ("influence", "outliers", "linearity", "interaction", "variance")
    if (skewed or heavy) and (cause := checker.first_problem(*causes)):
        return checker.side_effect(finding, f"The residuals look {'skewed' if skewed else 'heavy-tailed'}", cause)
    if finding.verdict != "ok":
        finding = Finding("normality", "ok", effect=skewness)
    said = "Apart from a few rows, the residuals" if skewed or heavy else "The residuals"
    return checker.nothing(finding.saying(f"{said} are close to normal."))


def _remedies(checker: Checker, driver: Explanatory | None) -> Iterator[ModelSpec]:
    spec = checker.model.spec
    if driver and driver.expr and checker.cases.complete(driver.expr):
        yield spec.using(call("variance", driver.expr))
    if checker.finding("normality").verdict == "problem":
        yield spec.using(call("huber"))
