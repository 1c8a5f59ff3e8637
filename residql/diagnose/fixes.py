"""Tries revisions on the sample, and offers the first that clears a finding without causing another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from residql.diagnose.finding import Finding
from residql.diagnose.inquiry import Inquiry, Judge
from residql.diagnose.subject import some_runs
from residql.diagnose.thresholds import FEWEST_DF
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.model.fit import fit
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Expr
from residql.tables.table import among

_TRIAL_ROWS = 2000
_MOST_TRIALS = 5
_MUCH_LESS = 0.6
_WATCHED = ("linearity", "interaction", "variance", "normality", "outliers")


class Trials:
    """Each revision is fitted once, however many findings propose it."""

    def __init__(self, inquiry: Inquiry, judges: Mapping[str, Judge]) -> None:
        self._inquiry, self._judges = inquiry, judges
        self._tried: dict[tuple[ModelSpec, bool], Inquiry | None] = {}
        self._adopted: list[ModelSpec] = []

    def fixed(self, finding: Finding, revisions: Iterable[ModelSpec], against: Sequence[Expr]) -> Finding:
        """A rescaling that already serves another finding is tried first, so that one fix can do for both."""
        spec = self._inquiry.model.spec
        adopted = self._adopted if finding.concern in _WATCHED else []
        shared = [other for other in adopted if other.formula.left != spec.formula.left]
        partial: tuple[float, ModelSpec] | None = None
        for revision in islice(self._fresh(shared, revisions), _MOST_TRIALS):
            left = self._left(finding, revision, against)
            if left == 0:
                return self._offering(finding, revision)
            if left < _MUCH_LESS and (partial is None or left < 0.7 * partial[0]):
                partial = left, revision
        if partial and finding.verdict == "problem":
            return self._offering(
                replace(finding, message=f"{finding.message} The fix removes only part of it."), partial[1]
            )
        return finding

    def _fresh(self, *sources: Iterable[ModelSpec]) -> Iterable[ModelSpec]:
        seen = {self._inquiry.model.spec}
        for revisions in sources:
            for revision in revisions:
                if revision not in seen:
                    seen.add(revision)
                    yield revision

    def _offering(self, finding: Finding, revision: ModelSpec) -> Finding:
        self._adopted.append(revision)
        spec, message = self._inquiry.model.spec, finding.message
        if finding.concern == "variance" and _only_errors_differ(revision, spec):
            message += " The fix corrects only the standard errors."
        elif revision.estimator != spec.estimator and revision.estimator and revision.estimator.function == "huber":
            message += " The fix makes the slopes more precise, but no longer estimates a mean."
        return replace(finding, message=message, fix=revision.refit_from(spec), revision=revision)

    def _left(self, finding: Finding, revision: ModelSpec, against: Sequence[Expr]) -> float:
        """The share of the fault that a revision leaves. It is 1 if the revision fails or does harm."""
        spec, concern = self._inquiry.model.spec, finding.concern
        trial = self._trial(revision, whole=concern == "independence")
        if trial is None:
            return 1.0
        model = trial.model
        if model.exact or concern == "omitted":  # its own F test was the trial, and the revision does fit
            return 0.0
        if _only_errors_differ(revision, spec):
            return 0.0 if model.sandwich and concern in model.sandwich.answers else 1.0
        if concern in model.method.answers and not _more_precise(model, self._inquiry.model):
            return 1.0
        after = trial.finding(concern, against)
        if after.cause or (after.verdict == "skipped" and after.p_value is None and not self._vanished(trial, after)):
            return 1.0
        reshapes = revision.formula.left != spec.formula.left or model.method.link != self._inquiry.model.method.link
        if reshapes and any(self._is_new(trial, other) for other in _WATCHED if other != concern):
            return 1.0
        if after.verdict not in ("problem", finding.verdict):
            return 0.0
        if concern == "independence" and after.method != finding.method:  # the pattern is gone, and another shows
            return _MUCH_LESS / 2
        return _size(after) / _size(finding)

    @staticmethod
    def _vanished(trial: Inquiry, after: Finding) -> bool:
        return not after.applies or trial.evidence.noiseless

    def _is_new(self, trial: Inquiry, concern: str) -> bool:
        after, before = trial.finding(concern), self._inquiry.finding(concern)
        if after.verdict != "problem" or before.verdict == "problem":
            return False
        # A long tail that was put down to another fault was there already.
        return not (concern == "normality" and before.cause and (after.effect or 0) * (before.effect or 0) > 0)

    def _trial(self, revision: ModelSpec, whole: bool) -> Inquiry | None:
        """`whole` keeps every sampled row, since thinning would break up groups and neighbours."""
        model, subject = self._inquiry.model, self._inquiry.subject
        rows, table = subject.rows[subject.drawn], model.sample.table
        wanted = max(_TRIAL_ROWS, 4 * len(subject.x))
        thinned = not whole and len(rows) > 1.5 * wanted
        if (revision, thinned) not in self._tried:
            if thinned or subject.note:
                table = table.restricted(among(rows[some_runs(rows, wanted)] if thinned else rows))
            try:
                revised = fit(revision, table, model.functions)
            except ResidqlError:
                checkpoint()  # running out of time is no fault of the revision
                self._tried[revision, thinned] = None
            else:
                usable = revised.df_residual >= (1 if revised.exact else FEWEST_DF)
                self._tried[revision, thinned] = Inquiry(revised, self._judges) if usable else None
        return self._tried[revision, thinned]


def _only_errors_differ(revision: ModelSpec, spec: ModelSpec) -> bool:
    return revision.errors != spec.errors and replace(revision, errors=spec.errors) == spec


def _size(finding: Finding) -> float:
    effect = finding.effect or 1e-9
    return abs(float(np.log(effect)) if finding.concern == "variance" else effect)


def _more_precise(revised: Model, model: Model) -> bool:
    """Whether the coefficients' standard errors are smaller, row for row."""

    def typical_error(of: Model) -> float:
        x = of.sample.fitted.x[:200]
        return float(np.nanmedian(of.covariance.standard_errors(x)) * np.sqrt(of.n))

    return typical_error(revised) < typical_error(model)
