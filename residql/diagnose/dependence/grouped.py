"""Dependence within groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from residql.diagnose.checker import Checker
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import exprs_of, on_errors, row_weights
from residql.diagnose.thresholds import CORRELATION, grade
from residql.model.spec import ModelSpec
from residql.search.dependence import find_grouped
from residql.search.edits import adding, call
from residql.search.rows import Predictor
from residql.words import number

_FEW_GROUPS = 8  # with fewer, each gets its own level


def clustered_over(checker: Checker, group: Predictor) -> bool:
    """Whether the model's standard errors are clustered, with each of these groups inside one cluster."""
    errors = checker.model.spec.errors
    if errors is None or errors.function != "cluster":
        return False
    cells = (group.codes * (own.distinct + 1) + own.codes for own in map(checker.cases.predictor, errors.arguments))
    return any(len(np.unique(own)) == group.distinct for own in cells)


def answered(checker: Checker, finding: Finding, still: str) -> Finding:
    assert checker.model.sandwich is not None
    return finding.adding(
        f"The standard errors ({checker.model.sandwich.label}) allow for this; {still}.", verdict="note"
    )


def group_remedies(checker: Checker, group: Predictor) -> Iterator[ModelSpec]:
    spec, cases = checker.model.spec, checker.cases
    if group.expr is None or not cases.complete(group.expr):
        return
    if group.distinct < _FEW_GROUPS:
        yield adding(spec, group.expr if group.levels else call("factor", group.expr))
        return
    if spec.estimator is None:
        yield spec.using(call("random", group.expr))
    yield spec.using(call("cluster", group.expr))


def in_groups(checker: Checker, group: Predictor) -> Finding:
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
    # In large groups even a slight likeness adds up. A sample of whole groups has them at their full size.
    scaled_up = checker.model.n / cases.size if not cases.whole_groups else 1.0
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
    if clustered_over(checker, group):
        return answered(checker, finding, "the estimates are still less precise than they could be")
    shared = np.array([np.sum(np.bincount(group.codes, own) ** 2) for own in row_weights(evidence.raw)])
    finding = replace(finding, remedies=lambda: group_remedies(checker, group))
    return finding.adding(on_errors(1 + rho * (shared - 1) * scaled_up))
