"""Dependence within groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from residql.diagnose.clusters import clustering
from residql.diagnose.dependence.found import Dependence, known, on_errors, pulls_of, unchecked
from residql.diagnose.finding import Finding
from residql.diagnose.inquiry import Inquiry
from residql.diagnose.predictors import Predictor
from residql.diagnose.revisions import adding, call
from residql.diagnose.thresholds import GROUP_CORRELATION, grade
from residql.diagnose.unused import complete
from residql.engine.arrays import Integers
from residql.model.spec import ModelSpec
from residql.words import number

_FEW_GROUPS = 8


def codes_of(group: Predictor) -> Integers:
    return group.codes if group.levels else np.unique(group.values, return_inverse=True)[1]


def clustered_over(inquiry: Inquiry, codes: Integers) -> bool:
    """Whether the model's standard errors are clustered, with each of these groups inside one cluster."""
    errors = inquiry.model.spec.errors
    if errors is None or errors.function != "cluster":
        return False
    clusters = codes_of(inquiry.subject.predictor(errors.arguments[0]))
    cluster_of = np.zeros(codes.max() + 1, dtype=np.int64)
    cluster_of[codes] = clusters
    return bool((cluster_of[codes] == clusters).all())


def group_remedies(inquiry: Inquiry, group: Predictor) -> Iterator[ModelSpec]:
    spec = inquiry.model.spec
    if group.expr is None or not complete(inquiry.subject, group.expr):
        return
    if group.distinct < _FEW_GROUPS:
        yield adding(
            spec,
            group.expr
            if inquiry.subject.values(group.expr).kind in ("text", "boolean")
            else call("factor", group.expr),
        )
        return
    if spec.estimator is None:
        yield spec.using(call("random", group.expr))
    yield spec.using(call("cluster", group.expr))


def in_groups(inquiry: Inquiry, group: Predictor) -> Dependence:
    evidence, codes = inquiry.evidence, codes_of(group)
    # A spline in something that is constant within groups would soak up their differences.
    fit = (
        evidence.base if group.distinct < 30 and not inquiry.first_problem("linearity", "interaction") else evidence.fit
    )
    fit = fit.correlated(0.0).scaled(None).keeping(fit.keep & known(inquiry.subject, group))
    if fit.df < 3 or not (found := clustering(fit, codes)):
        if group.distinct > 1 and fit.size - group.distinct >= 5:
            return Dependence(
                Finding("independence", "ok", f"The model already gives each {group.name} its own level.")
            )
        return unchecked(f"Too few rows share a value of {group.name}, or all do.")
    # In large groups even a slight likeness adds up.
    size = inquiry.model.n / found.groups
    matters = max(
        found.correlation / GROUP_CORRELATION / 2, found.correlation * (size - 1) / 0.5 * (found.correlation > 0.01)
    )
    verdict = grade("independence", found.p_value, matters)
    message, method = f"Rows with the same {group.name} are no more alike than others.", "F test between groups"
    finding = Finding(
        "independence", verdict, message, method, found.statistic, found.p_value, found.correlation, group.columns
    )
    if verdict == "ok":
        return Dependence(finding)
    are = {"problem": "have", "unclear": "may have", "note": "have slightly"}[verdict]
    message = f"Rows with the same {group.name} {are} similar residuals (correlation {number(found.correlation, 2)})."
    shared = np.array([np.sum(np.bincount(codes, pull) ** 2) for pull in pulls_of(evidence.raw)])
    consequence = on_errors(1 + found.correlation * (shared - 1) * inquiry.model.n / inquiry.subject.size)
    return Dependence(
        replace(finding, message=message),
        consequence,
        lambda: group_remedies(inquiry, group),
        clustered_over(inquiry, codes),
        "the estimates are still less precise than they could be",
    )
