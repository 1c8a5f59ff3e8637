"""Gives a finding its fix: the search's best move, or the first of its own remedies that clears it when tried."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from residql.diagnose.checker import Checker
from residql.diagnose.finding import Finding
from residql.diagnose.thresholds import FEWEST_DF
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.search.evidence import evidence_of
from residql.search.families import refitted
from residql.search.moves import fixes
from residql.syntax.expressions import Call, Expr, walk
from residql.tables.clock import Clock

_OF_FORM = ("linearity", "interaction", "variance", "normality")
_OF_FAMILY = ("yes or no", "limit", "zeros")  # gone from any model that is made for them
_OF_THE_MEAN = (
    "season",
    "trend",
    "break",
    "levels",
    "grouped",
    "offset",
)  # what shows once one is mended may be another
_TRIAL_ROWS = 2000
_MOST_TRIALS = 4
_MUCH_LESS = 0.6
_IN_PART = "The fix removes only part of it."


def with_fix(checker: Checker, finding: Finding, against: Sequence[Expr], sized: bool = True) -> Finding:
    if finding.fix or finding.cause or (finding.verdict not in ("problem", "unclear") and finding.concern != "omitted"):
        return finding
    is_problem = finding.verdict == "problem"
    for revision in _moves(checker, finding):
        if not sized or _fitted(checker, finding, revision):
            left = _left(checker, finding, revision, against) if sized and is_problem else 0
            caveat = "" if not left else _IN_PART if left < _MUCH_LESS else "The fix is only a first step."
            return _offering(checker, finding.adding(caveat), revision)
    partial = None
    for revision in islice((own for own in finding.remedies() if own != checker.model.spec), _MOST_TRIALS):
        if not _fitted(checker, finding, revision):
            continue
        if not (left := _left(checker, finding, revision, against)):
            return _offering(checker, finding, revision)
        if is_problem and (left < _MUCH_LESS or finding.kind in _OF_THE_MEAN):
            partial = partial or revision
    return _offering(checker, finding.adding(_IN_PART), partial) if partial else finding


def _moves(checker: Checker, finding: Finding) -> Iterator[ModelSpec]:
    if finding.concern in _OF_FORM and not finding.kind and (checker.model.recipe.width or checker.model.spec.absorbed):
        yield from filter(None, [checker.families.shares])
        among = [checker.cases.predictor(expr) for expr in finding.about]
        yield from (move.spec for move in fixes(evidence_of(checker.model), finding.concern, among))


def _offering(checker: Checker, finding: Finding, revision: ModelSpec) -> Finding:
    spec, caveat = checker.model.spec, ""
    if revision.errors != spec.errors and replace(revision, errors=spec.errors) == spec:
        caveat = "The fix corrects only the standard errors."
    elif revision.estimator_name == "huber" != spec.estimator_name:
        caveat = "The fix makes the slopes more precise, but it estimates a typical value and not a mean."
    return revised(checker.model, finding.adding(caveat), revision)


def revised(model: Model, finding: Finding, revision: ModelSpec) -> Finding:
    """With the statements that turn this model into the revision."""
    fix = revision.refit_from(model.spec)
    if clock := _clock_for(finding, revision):
        fix = f"{clock.statement} on {model.table.typed}; {fix}"
    return replace(finding, fix=fix, revision=revision)


def _clock_for(finding: Finding, revision: ModelSpec) -> Clock | None:
    exprs = (revision.estimator, revision.errors, *(part for _, part in revision.formula.right))
    words = {node.function for expr in exprs if expr for node in walk(expr) if isinstance(node, Call)}
    return finding.clock if words & {"ar1", "hac", "lag"} else None


def _fitted(checker: Checker, finding: Finding, revision: ModelSpec) -> Model | None:
    """Thinning would break up groups, so for dependence the cases are kept whole."""
    return checker.once(_trial, revision, finding.concern == "independence", _clock_for(finding, revision))


def _trial(checker: Checker, revision: ModelSpec, whole: bool, clock: Clock | None) -> Model | None:
    """None if it cannot be fitted, or would leave too few rows to judge it by."""
    cases = checker.cases
    fewer = cases if whole else cases.thinned(max(_TRIAL_ROWS / cases.information, 4 * len(cases.x)))
    model = refitted(fewer, revision, clock) or (None if fewer is cases else refitted(cases, revision, clock))
    return model if model and model.df_residual >= (1 if model.exact else FEWEST_DF) else None


def _checker_of(checker: Checker, model: Model) -> Checker:
    return Checker(evidence_of(model), checker.judges)


def _left(checker: Checker, finding: Finding, revision: ModelSpec, against: Sequence[Expr]) -> float:
    """The share of the fault that a revision leaves."""
    concern, model = finding.concern, _fitted(checker, finding, revision)
    assert model is not None
    if model.exact or concern == "omitted" or concern in model.method.answers or finding.kind in _OF_FAMILY:
        return 0.0
    after = checker.once(_checker_of, model).finding(concern, against)
    if after.verdict not in ("problem", finding.verdict):
        return 0.0
    if (after.kind, after.about) != (
        finding.kind,
        finding.about,
    ) and concern == "independence":  # one pattern is gone, and another shows
        return _MUCH_LESS / 2
    sizes = [abs(np.log(own.effect or 1) if concern == "variance" else own.effect or 0) for own in (after, finding)]
    return float((sizes[0] + 1e-9) / (sizes[1] + 1e-9))
