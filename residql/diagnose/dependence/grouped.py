"""Dependence within groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from residql.diagnose.checker import Checker
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import exprs_of, on_errors, row_weights
from residql.diagnose.thresholds import CORRELATION, grade
from residql.model.spec import ModelSpec
from residql.search.dependence import Grouped, Serial, find_grouped, find_serial, related_levels
from residql.search.edits import adding, call
from residql.search.rows import Explanatory
from residql.words import number

_FEW_GROUPS = 8  # with fewer, each gets its own level
_LASTING = 0.75  # a correlation
_BIASED = 0.15  # of a slope


def clustered_over(checker: Checker, group: Explanatory) -> bool:
    """Whether the model's standard errors are clustered, with each of these groups inside one cluster."""
    errors = checker.model.spec.errors
    if errors is None or errors.function != "cluster":
        return False
    return any(_nests(own, group) for own in map(checker.cases.predictor, errors.arguments))


def _nests(outer: Explanatory, inner: Explanatory) -> bool:
    return len(np.unique(inner.codes * (outer.distinct + 1) + outer.codes)) == inner.distinct


def answered(checker: Checker, finding: Finding, still: str) -> Finding:
    assert checker.model.sandwich is not None
    return finding.adding(
        f"The standard errors ({checker.model.sandwich.label}) allow for this; {still}.", verdict="note"
    )


def absorbing(checker: Checker, group: Explanatory) -> Iterator[ModelSpec]:
    """A level for each group, where the estimator can have one."""
    spec = checker.model.spec
    if group.expr and group.expr not in spec.absorbed and spec.estimator_name in (None, "poisson", "random"):
        estimator = None if spec.estimator_name == "random" else spec.estimator
        yield (revised := replace(spec, absorbed=(*spec.absorbed, group.expr), estimator=estimator))
        series = checker.evidence.dependence.group
        if series and series.expr and series.distinct >= _FEW_GROUPS and not spec.errors:
            yield revised.using(call("cluster", series.expr))  # each series' errors may still carry over
            order = checker.evidence.order
            if order and order.within is group and order.time and order.time.expr:
                yield replace(revised, absorbed=(*revised.absorbed, order.time.expr)).using(call("cluster", group.expr))


def _would_absorb_a_term(checker: Checker, group: Explanatory) -> bool:
    return any(_nests(own, group) for own in checker.cases.predictors)


def clustering(checker: Checker, group: Explanatory) -> Iterator[ModelSpec]:
    """Beside any one kind of cluster that is there already."""
    spec = checker.model.spec
    known = spec.errors.arguments if spec.errors and spec.errors.function == "cluster" else ()
    if group.expr and group.distinct >= _FEW_GROUPS and len(known) < 2:
        coarser = known and _nests(group, checker.cases.predictor(known[0]))
        yield spec.using(call("cluster", *(() if coarser else known), group.expr))


def _remedies(checker: Checker, group: Explanatory, needs_levels: bool) -> Iterator[ModelSpec]:
    spec, cases = checker.model.spec, checker.cases
    if group.expr is None or not cases.complete(group.expr):
        return
    if group.distinct < _FEW_GROUPS and len(group.columns) == 1 and group not in cases.predictors:
        yield adding(spec, group.expr if group.levels else call("factor", group.expr))
    if (needs_levels or spec.absorbed or group.distinct < _FEW_GROUPS) and not _would_absorb_a_term(checker, group):
        yield from (levelled := list(absorbing(checker, group)))
        if needs_levels and levelled:  # nothing else would mend the slopes
            return
    if spec.estimator is None and not spec.absorbed:
        yield spec.using(call("random", group.expr))
    yield from clustering(checker, group)


def _on_related_levels(checker: Checker, group: Explanatory, grouped: Grouped | None) -> Finding | None:
    """Neither a random intercept nor clustered errors mend slopes that mix differences between groups with changes."""
    fit = checker.evidence.fit.whitened(grouped)
    if checker.cases.is_sample and checker.cases.size < 3 * group.distinct:
        return None
    gain, change = related_levels(checker.cases, fit, group)
    if grade("independence", gain.p_value, change / _BIASED) != "problem" or not any(absorbing(checker, group)):
        return None
    finding = Finding("independence", "problem", "", "Mundlak's test", gain.statistic, gain.p_value, change)
    return finding.saying(
        f"The levels of {group.name} go with the predictors, so the slopes mix differences between them with changes "
        "within them.",
        variables=group.columns,
        kind="levels",
        about=exprs_of(group),
        remedies=lambda: absorbing(checker, group),
    )


def in_groups(checker: Checker, group: Explanatory) -> Finding:
    evidence, cases = checker.evidence, checker.cases
    # A spline in something that is constant within groups would soak up their differences.
    fit = (
        evidence.base if group.distinct < 30 and not checker.first_problem("linearity", "interaction") else evidence.fit
    )
    fit = fit.whitened(None).scaled(None).keeping(fit.keep & cases.known(group))
    if fit.df < 3 or not (found := find_grouped(fit, group)):
        if group.distinct > 1 and fit.size - group.distinct >= 5:
            return Finding("independence", "ok", f"The model already gives each {group.name} its own level.")
        return Finding("independence", "skipped", f"Too few rows share a value of {group.name}, or all do.")
    serial = evidence.base.whitener
    if isinstance(serial, Serial) and group.distinct < min(_FEW_GROUPS, fit.size / 20):  # long series drift apart
        levels = cases.whitened(1.0 * (group.codes == np.arange(1, group.distinct)[:, None]))
        drift = find_serial(fit.plus(levels), serial.links)
        found = replace(found, p_value=max(found.p_value, fit.whitened(drift).gain(levels).p_value))
    # In large groups even a slight likeness adds up. A sample of whole groups has them at their full size.
    scaled_up = checker.model.n / cases.size if cases.whole_groups is not group else 1.0
    size = scaled_up * cases.size / group.distinct
    verdict = grade(
        "independence",
        found.p_value,
        found.rho * max(2 / CORRELATION, 2 * (size - 1) * (found.rho > 0.01 * cases.information)),
    )
    seen = find_grouped(evidence.raw.keeping(cases.drawn & cases.known(group)), group)
    rho = seen.rho if seen and seen.rho > found.rho / 2 else found.rho
    finding = Finding(
        "independence", verdict, "", "F test between groups", found.statistic, found.p_value, rho, group.columns
    )
    if checker.model.spec.groups == (group.expr,) and not checker.model.spec.absorbed:
        related = _on_related_levels(checker, group, None)
        allowed = Finding("independence", "ok", f"The model already gives each {group.name} a random level.")
        return related.adding("A random intercept assumes that they do not.") if related else allowed
    if verdict == "ok":
        return finding.saying(
            f"Rows with the same {group.name} are no more alike than others, or too slightly to matter."
        )
    have = {"problem": "have", "unclear": "may have", "note": "have slightly"}[verdict]
    allowing = "" if seen and rho == seen.rho else ", once the other faults are allowed for"
    finding = finding.saying(
        f"Rows with the same {group.name} {have} similar residuals (correlation {number(rho, 2)}{allowing}).",
        kind="grouped",
        about=exprs_of(group),
    )
    if verdict == "note":
        return finding
    related = _on_related_levels(checker, group, found)
    if clustered_over(checker, group):
        if related:
            within = f"To compare rows only within them, add `| {group.name}`."
            return answered(checker, finding, "the slopes are unchanged").adding(related.message, within)
        return answered(checker, finding, "the estimates are still less precise than they could be")
    shared = np.array([np.sum(np.bincount(group.codes, own) ** 2) for own in row_weights(evidence.raw)])
    inflation = 1 + rho * (shared - 1) * scaled_up
    if rho < CORRELATION / 2 and not related and len(inflation) and inflation.max() < 1.2:
        return finding.adding("That is too little to matter much.", verdict="note")
    # In a panel whose units differ this much, slopes from within them are the safe choice, and cost little.
    order = evidence.order
    needs_levels = bool(order and order.time and (order.time is group or (order.within is group and rho > _LASTING)))
    finding = replace(finding, remedies=lambda: _remedies(checker, group, needs_levels or bool(related)))
    return finding.adding(on_errors(inflation), related.message if related else "")
