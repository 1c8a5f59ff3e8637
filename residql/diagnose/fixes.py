"""Gives a finding its fix: the search's best move, or the first of its own remedies that clears it when tried."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from residql.diagnose.checker import Checker
from residql.diagnose.finding import Finding
from residql.diagnose.thresholds import FEWEST_DF
from residql.model.spec import ModelSpec
from residql.search.evidence import evidence_of
from residql.search.families import refitted
from residql.search.moves import fixes
from residql.syntax.expressions import Call, Expr, walk
from residql.tables.clock import Clock

_OF_FORM = ("linearity", "interaction", "variance", "normality")
_OF_FAMILY = ("yes or no", "limit", "zeros")  # gone from any model that is made for them
_OF_THE_MEAN = ("season", "trend", "break", "levels")
_FAILED = 1.0
_TRIAL_ROWS = 2000
_MOST_TRIALS = 4
_MUCH_LESS = 0.6
_IN_PART = "The fix removes only part of it."


def with_fix(checker: Checker, finding: Finding, against: Sequence[Expr], sized: bool = True) -> Finding:
    if finding.fix or finding.cause or (finding.verdict not in ("problem", "unclear") and finding.concern != "omitted"):
        return finding
    if finding.concern in _OF_FORM and not finding.kind:
        among = [checker.cases.predictor(expr) for expr in finding.about]
        shares = checker.families.shares
        moves = [] if shares else fixes(evidence_of(checker.model), finding.concern, among)
        for spec in [shares] if shares else [own.spec for own in moves[:1]]:
            left = _left(checker, finding, spec, against) if sized and finding.verdict == "problem" else 0
            caveat = "" if not left else _IN_PART if left < _MUCH_LESS else "The fix is only a first step."
            return _offering(checker, finding.adding(caveat), spec)
    tried = []
    for revision in islice((own for own in finding.remedies() if own != checker.model.spec), _MOST_TRIALS):
        if not (left := _left(checker, finding, revision, against)):
            return _offering(checker, finding, revision)
        tried.append((left, revision))
    partial = [revision for left, revision in tried if left < _MUCH_LESS and finding.verdict == "problem"]
    if finding.kind in _OF_THE_MEAN and finding.verdict == "problem":  # what shows next may be another of its kind
        partial += [revision for left, revision in tried if left != _FAILED]
    return _offering(checker, finding.adding(_IN_PART), partial[0]) if partial else finding


def _offering(checker: Checker, finding: Finding, revision: ModelSpec) -> Finding:
    spec, caveat = checker.model.spec, ""
    if _only_errors_differ(revision, spec):
        caveat = "The fix corrects only the standard errors."
    elif revision.estimator != spec.estimator and revision.estimator and revision.estimator.function == "huber":
        caveat = "The fix makes the slopes more precise, but it estimates a typical value and not a mean."
    fix = revision.refit_from(spec)
    if clock := _clock_for(finding, revision):
        fix = f"{clock.statement} on {checker.model.table.typed}; {fix}"
    return finding.adding(caveat, fix=fix, revision=revision)


def _clock_for(finding: Finding, revision: ModelSpec) -> Clock | None:
    exprs = (revision.estimator, revision.errors, *(part for _, part in revision.formula.right))
    words = {node.function for expr in exprs if expr for node in walk(expr) if isinstance(node, Call)}
    return finding.clock if words & {"ar1", "hac", "lag"} else None


def _left(checker: Checker, finding: Finding, revision: ModelSpec, against: Sequence[Expr]) -> float:
    """The share of the fault that a revision leaves. It is 1 if the revision cannot be fitted."""
    concern = finding.concern
    trial = checker.once(_trial, revision, concern == "independence", _clock_for(finding, revision))
    if isinstance(trial, float):
        return trial
    if concern == "omitted" or concern in trial.model.method.answers or finding.kind in _OF_FAMILY:
        return 0.0
    after = trial.finding(concern, against)
    if after.verdict not in ("problem", finding.verdict):
        return 0.0
    if after.kind != finding.kind and concern == "independence":  # one pattern is gone, and another shows
        return _MUCH_LESS / 2
    sizes = [abs(np.log(own.effect or 1) if concern == "variance" else own.effect or 0) for own in (after, finding)]
    return float((sizes[0] + 1e-9) / (sizes[1] + 1e-9))


def _trial(checker: Checker, revision: ModelSpec, whole: bool, clock: Clock | None) -> Checker | float:
    """1 if the revision fails, and 0 if it fits exactly. Thinning would break up groups, so they are kept `whole`."""
    cases = checker.cases if whole else checker.cases.thinned(max(_TRIAL_ROWS, 4 * len(checker.cases.x)))
    if not (revised := refitted(cases, revision, clock)):
        return _FAILED
    if revised.exact or revised.df_residual < FEWEST_DF:
        return float(not revised.exact or revised.df_residual < 1)
    return Checker(evidence_of(revised), checker.judges)


def _only_errors_differ(revision: ModelSpec, spec: ModelSpec) -> bool:
    return revision.errors != spec.errors and replace(revision, errors=spec.errors) == spec
