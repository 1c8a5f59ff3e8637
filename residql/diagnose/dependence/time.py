"""Dependence in time or in row order: a break, a season, a trend, or errors that carry over."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from residql.diagnose.dependence.found import Dependence, known, on_errors, pulls_of, unchecked
from residql.diagnose.dependence.grouped import clustered_over, codes_of, group_remedies, in_groups
from residql.diagnose.dependence.patterns import Pattern, best_pattern
from residql.diagnose.finding import Finding
from residql.diagnose.inquiry import Inquiry, inapplicable, side_effect
from residql.diagnose.phrases import columns_of, percent
from residql.diagnose.predictors import Predictor
from residql.diagnose.revisions import adding, call, with_unused
from residql.diagnose.stages.serial import Serial, find_serial
from residql.diagnose.thresholds import CLEAR, CORRELATION, SHARE, grade
from residql.diagnose.unused import complete
from residql.diagnose.working import Links
from residql.formula.resolve import columns_in
from residql.limits import LAG
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Call, Expr, Name
from residql.words import number

LAG_ONE = "lag-1 correlation"
_FEWEST = 10


def in_row_order(inquiry: Inquiry) -> Dependence:
    evidence = inquiry.evidence
    if evidence.links is None:
        reason = "The rows are sorted by the response, so their order says nothing. Name a time or a group with `vs`."
        return Dependence(inapplicable("independence", reason))
    if min(len(evidence.links.later), evidence.fit.df + 2) < _FEWEST:
        return unchecked("There are too few rows to compare neighbours.")
    finding = _finding(evidence.serial, "the one in the row before")
    if finding.verdict == "ok":
        return Dependence(_apparent(inquiry, finding, evidence.links) or finding)
    found = _carried_over(inquiry, finding, evidence.serial, evidence.links, in_order=True)
    if finding.verdict != "problem" or evidence.serial.rho < 0:
        return found
    if grouped := _runs_of_a_group(inquiry, evidence.links):
        return grouped
    if pattern := _pattern_in_rows(inquiry, evidence.links, _clock(inquiry)):
        return _patterned(inquiry, finding, pattern, found)
    return found._replace(
        remedies=lambda: (spec for specs in (with_unused(inquiry, 0.3), found.remedies()) for spec in specs)
    )


def season_in(inquiry: Inquiry, time: Predictor) -> Pattern | None:
    """The season in this predictor that `in_row_order` would name."""
    serial, links = inquiry.evidence.serial, inquiry.evidence.links
    if links is None or serial.rho < 0 or _finding(serial, "").verdict != "problem" or _clock(inquiry) is not time:
        return None
    pattern = _pattern_in_rows(inquiry, links, time)
    return pattern if pattern and pattern.repeats else None


def _pattern_in_rows(inquiry: Inquiry, links: Links, clock: Predictor | None) -> Pattern | None:
    pattern = best_pattern(inquiry, np.flatnonzero(inquiry.evidence.fit.keep), links, clock)
    return pattern if pattern and pattern.share >= SHARE else None


def in_time(inquiry: Inquiry, time: Predictor, within: Predictor | None = None) -> Dependence:
    evidence = inquiry.evidence
    fit = evidence.fit.correlated(0.0).keeping(evidence.fit.keep & known(inquiry.subject, time, within))
    series = np.zeros(len(fit.keep), dtype=np.int64) if within is None else codes_of(within)
    order = np.lexsort((time.values, series))
    order = order[fit.keep[order]]
    joined = series[order[1:]] == series[order[:-1]]
    if inquiry.subject.note and len(order) > 1:  # a sample has long gaps between its runs
        gaps = np.diff(time.values[order])
        joined &= gaps <= 5 * np.median(gaps)
    links = Links(order[:-1][joined], order[1:][joined])
    if min(len(links.later), fit.df + 2) < _FEWEST:
        return unchecked(f"Too few rows follow one another in {time.name}.")
    serial = find_serial(fit, links)
    before = f"the one before it in {time.name}" + (f" for the same {within.name}" if within else "")
    finding = replace(_finding(serial, before), variables=columns_of(*filter(None, [within, time])))
    in_order = bool(np.mean(np.abs(links.later - links.earlier) <= 2) > 0.9)
    found = _carried_over(inquiry, finding, serial, links, in_order)
    if within is not None:
        return found._replace(
            remedies=lambda: (spec for spec in group_remedies(inquiry, within) if spec.errors),
            answered=clustered_over(inquiry, series),
        )
    pattern = best_pattern(inquiry, order, links, time)
    if pattern and (
        finding.verdict == "problem" or (pattern.p_value < CLEAR["independence"] and pattern.share >= SHARE)
    ):
        return _patterned(inquiry, finding, pattern, found)
    return found


def _finding(serial: Serial, before: str) -> Finding:
    verdict = grade("independence", serial.p_value, abs(serial.rho) / CORRELATION)
    verb = "resemble" if serial.rho > 0 else "swing away from"
    how = {"problem": "tends to", "unclear": "may", "note": "tends slightly to", "ok": ""}[verdict]
    message = f"Each residual {how} {verb} {before} (correlation {number(serial.rho, 2)})."
    if verdict == "ok":
        message = f"No residual is tied to {before}."
    return Finding("independence", verdict, message, LAG_ONE, serial.statistic, serial.p_value, serial.rho)


def _carried_over(inquiry: Inquiry, finding: Finding, serial: Serial, links: Links, in_order: bool) -> Dependence:
    if finding.verdict not in ("problem", "unclear"):
        return Dependence(finding)
    spec, n = inquiry.model.spec, inquiry.model.n
    if not set(columns_in(spec.formula.left)).isdisjoint(columns_of(*filter(_is_lag, inquiry.subject.numbers))):
        consequence = "With the response's own past as a predictor, that biases the coefficients."
        return Dependence(finding, consequence, lambda: _further_lags(inquiry))
    pulls = pulls_of(inquiry.evidence.raw)
    both = serial.rho * np.einsum("ij,ij->i", pulls[:, links.earlier], pulls[:, links.later])
    consequence = on_errors((1 + both) / (1 - both))
    # Andrews's (1991) lag for a first-order autoregression.
    lags = 1.1447 * (4 * serial.rho**2 / (1 - serial.rho**2) ** 2 * n) ** (1 / 3)
    hac = spec.using(call("hac", int(np.clip(lags, 1, min(n // 4, LAG // 10)))))
    errors = spec.errors.function if spec.errors else None
    answered = in_order and errors == "hac"
    if spec.errors and errors == "cluster":
        clusters = codes_of(inquiry.subject.predictor(spec.errors.arguments[0]))
        answered = bool(np.mean(clusters[links.earlier] == clusters[links.later]) >= 0.5)
    if not in_order:
        consequence += " Sort the rows by time, and `using hac(k)` will allow for it."
    return Dependence(finding, consequence, lambda: iter([hac] if in_order and errors != "cluster" else []), answered)


def _is_lag(predictor: Predictor) -> bool:
    def lagged(expr: Expr) -> bool:
        return (isinstance(expr, Call) and expr.function == "lag") or any(map(lagged, expr.children))

    return predictor.expr is not None and lagged(predictor.expr)


def _further_lags(inquiry: Inquiry) -> Iterator[ModelSpec]:
    """Errors that carry over are the same as one more lag of everything."""
    spec = inquiry.model.spec
    own = call("lag", spec.formula.left, 2)
    yield adding(spec, own)
    others = [call("lag", p.expr) for p in inquiry.subject.numbers if p.expr and not _is_lag(p)]
    yield adding(spec, *others)
    yield adding(spec, own, *others)


def _apparent(inquiry: Inquiry, finding: Finding, links: Links) -> Finding | None:
    """Runs of residuals that a curve leaves in sorted rows."""
    if inquiry.evidence.mean.features and (cause := inquiry.first_problem("linearity", "interaction")):
        raw = find_serial(inquiry.evidence.raw, links)
        if raw.p_value < CLEAR["independence"] and raw.rho > CORRELATION:
            return side_effect(finding, "Neighbouring rows have similar residuals", cause)
    return None


def _runs_of_a_group(inquiry: Inquiry, links: Links) -> Dependence | None:
    """Neighbouring rows may be alike only because they are listed group by group."""
    estimator, fit = inquiry.model.spec.estimator, inquiry.evidence.fit.correlated(0.0)
    groups = [u.predictor for u in inquiry.unused if u.predictor.levels and u.p_value < CLEAR["omitted"]]
    if estimator and estimator.function == "random":
        group = inquiry.subject.predictor(estimator.arguments[0])
        if np.mean(codes_of(group)[links.earlier] == codes_of(group)[links.later]) >= 0.5:
            return _within(inquiry, group, links)
    for group in groups:
        across = group.codes[links.earlier] != group.codes[links.later]
        if np.mean(across) > 0.5 or not isinstance(group.expr, Name):
            continue
        means = np.bincount(group.codes, fit.masked(fit.residual)) / np.bincount(group.codes)
        if np.mean(means[group.codes] ** 2) / fit.sigma**2 > 0.4 * inquiry.evidence.serial.rho:
            found = in_groups(inquiry, group)
            if found.finding.verdict == "problem":
                return found
    return None


def _within(inquiry: Inquiry, group: Predictor, links: Links) -> Dependence:
    """What a random intercept leaves."""
    serial = inquiry.evidence.serial
    finding = _finding(serial, f"the one before it for the same {group.name}")
    return _carried_over(inquiry, finding, serial, links, in_order=True)._replace(
        remedies=lambda: (spec for spec in group_remedies(inquiry, group) if spec.errors)
    )


def _clock(inquiry: Inquiry) -> Predictor | None:
    """A column that rises with the rows, by which a break or a season could be named in a fix."""
    subject = inquiry.subject
    others = [unused.predictor for unused in inquiry.unused]
    for predictor in sorted([*subject.numbers, *others], key=lambda predictor: predictor.kind != "date"):
        steps = np.diff(predictor.values)
        if not predictor.levels and (usual := np.median(steps)) > 0 and steps.min() >= 0:
            regular = np.mean(np.abs(steps - usual) < 0.1 * usual) > 0.7
            if regular or predictor.kind == "date":
                return predictor
    return None


def _patterned(inquiry: Inquiry, finding: Finding, pattern: Pattern, serial: Dependence) -> Dependence:
    def remedies() -> Iterator[ModelSpec]:
        spec = inquiry.model.spec
        if not finding.variables:
            yield from with_unused(inquiry, 0.8 * pattern.share)
        if pattern.term is not None and complete(inquiry.subject, pattern.term):
            yield (revised := adding(spec, pattern.term))
            yield from (replace(revised, errors=other.errors) for other in serial.remedies())
        else:
            yield from serial.remedies()

    found = Finding(
        "independence",
        "problem",
        pattern.message,
        pattern.method,
        pattern.statistic,
        pattern.p_value,
        pattern.share,
        pattern.columns,
        inquiry.rows(pattern.positions),
    )
    consequence = (
        f"That is {percent(pattern.share)} of the residual variance, and predictions and standard errors ignore it."
    )
    answered = serial.answered and pattern.term is None
    return Dependence(found, consequence, remedies, answered)
