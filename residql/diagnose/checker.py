"""One model's findings, made on demand so that a concern can ask whether another is the cause of what it sees."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from residql.diagnose.finding import Finding, Verdict
from residql.diagnose.phrases import percent
from residql.diagnose.thresholds import ENOUGH_DF, GLARING, SHARE, grade
from residql.engine.arrays import Floats, Integers
from residql.engine.lazy import cached
from residql.search.evidence import Evidence
from residql.search.families import Families
from residql.search.link import by_likelihood
from residql.search.significance import CLEAR
from residql.syntax.expressions import Expr
from residql.words import counted, listing, rows_named

Judge = Callable[["Checker", Sequence[Expr]], Finding]
Found = TypeVar("Found")

_CAUSES = {
    "groups": "the stripes",
    "bands": "the bands",
    "zeros": "the zeros",
    "offset": "the offset",
    "intercept": "the missing intercept",
    "outliers": "the outliers",
    "influence": "the influential rows",
    "linearity": "the curve",
    "interaction": "the missing interaction",
    "variance": "the unequal spread",
    "normality": "the long tail",
    "independence": "the dependence between rows",
}


class Checker:
    def __init__(self, evidence: Evidence, judges: Mapping[str, Judge]) -> None:
        self.evidence, self.cases, self.model, self.judges = evidence, evidence.cases, evidence.cases.model, judges
        self.families = Families(evidence)
        self._known: dict[object, Any] = {}

    def once(self, compute: Callable[..., Found], *arguments: object) -> Found:
        """`compute(self, *arguments)`, remembered."""
        if (key := (compute, arguments)) not in self._known:
            self._known[key] = compute(self, *arguments)
        found: Found = self._known[key]
        return found

    def finding(self, concern: str, against: Sequence[Expr] = ()) -> Finding:
        if reason := self.model.method.unsupported.get(concern):
            return inapplicable(concern, f"Not checked, since {reason}.")
        return self.once(self.judges[concern], tuple(against))

    def grade(self, concern: str, p_value: float, size: float) -> Verdict:
        """Where a few rows wreck the fit, another fault is sure only if it is glaring."""
        verdict = grade(concern, p_value, size)
        return "unclear" if verdict == "problem" and p_value > CLEAR[concern] * GLARING and self.wrecked else verdict

    def size_of(self, share: float) -> float:
        """A share of the residual variance, as a multiple of the least that matters."""
        return share / (SHARE * self.cases.information)

    @cached
    def wrecked(self) -> bool:
        evidence, flat = self.evidence, self.evidence.fit.scaled(None).whitened(None)
        if evidence.codes or len(evidence.pivots.positions):
            return True
        return (
            len(evidence.strays.positions) > 0
            and flat.sse < flat.keeping(self.cases.drawn).sse / 2 > evidence.raw.sse / 4
        )

    def swamped_by(self) -> str | None:
        """A fault in the mean that is nearly all of the residual variance, so that little can be said of the rest."""
        cause, raw = self.first_problem("linearity", "interaction"), self.evidence.raw
        return (
            cause if cause and raw.plus(*(own.columns for own in self.evidence.features)).sse < raw.sse / 10 else None
        )

    def first_problem(self, *concerns: str) -> str | None:
        return next((concern for concern in concerns if self.finding(concern).verdict == "problem"), None)

    def side_effect(self, finding: Finding, appearance: str, *causes: str, sure: bool = True) -> Finding:
        """`appearance` is a clause, such as "The residuals look skewed"."""
        source = listing(map(self._cause_named, causes))
        message = f"{appearance}, but that {'comes' if sure else 'may come'} from {source}."
        return finding.saying(message, verdict="note", cause=causes[0], fix=None, revision=None)

    def _cause_named(self, concern: str) -> str:
        kind = self.finding(concern).kind if concern in ("groups", "linearity") else ""
        return f"the {self.families.limits[0].word}" if kind == "limit" else _CAUSES.get(kind) or _CAUSES[concern]

    def nothing(self, finding: Finding, enough: int = ENOUGH_DF) -> Finding:
        """An `ok`, unless there are too few rows for that to mean much."""
        if self.evidence.raw.df >= enough:
            return finding
        return finding.saying(
            f"Nothing shows, but {counted(self.cases.size, 'row')} are too few to know.", verdict="skipped"
        )

    def share_of(self, columns: Floats, adjusted: float) -> str:
        """What these columns would remove from the fit on screen, unless other faults swamp that."""
        raw = self.evidence.raw
        own = by_likelihood(self.cases, raw, columns, raw.gain(columns))
        if (plain := own.net_share) >= min(SHARE, adjusted / 2):
            return f"{percent(plain)} of the residual variance"
        return f"{percent(adjusted)} of the variance that the other faults leave"

    def named(self, rows: Integers) -> str:
        """The first few of these row numbers, in order and with their labels."""
        rows = distinct(rows)
        first = np.sort(rows[:5]).tolist()
        return rows_named(first, self.cases.sample.table.labels(first), len(rows))


def distinct(rows: Integers) -> Integers:
    """In their order. A row with a frequency is among the cases several times."""
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def inapplicable(concern: str, reason: str) -> Finding:
    return Finding(concern, "skipped", reason, applies=False)


def too_little_left(concern: str) -> Finding:
    return Finding(concern, "skipped", "Next to no scatter is left to judge, beyond rounding and any other faults.")
