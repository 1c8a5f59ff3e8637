"""One model under examination: its evidence, and the findings made so far."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.evidence import Evidence, gather
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import percent
from residql.diagnose.subject import Subject
from residql.diagnose.thresholds import ENOUGH_DF
from residql.diagnose.unused import Unused, unused_columns
from residql.engine.arrays import Integers
from residql.engine.lazy import cached
from residql.model.model import Model
from residql.syntax.expressions import Expr
from residql.words import counted, listing, rows_named

Judge = Callable[["Inquiry", Sequence[Expr]], Finding]

_CAUSES = {
    "groups": "the bands or stripes",
    "outliers": "the outliers",
    "influence": "the influential rows",
    "linearity": "the curve",
    "interaction": "the missing interaction",
    "variance": "the unequal spread",
    "independence": "the dependence between rows",
}


class Inquiry:
    """Findings are made on demand, so a concern can ask whether another is the cause of what it sees."""

    def __init__(self, model: Model, judges: Mapping[str, Judge]) -> None:
        self.model = model
        self.subject = Subject(model)
        self._judges = judges
        self._findings: dict[tuple[str, tuple[Expr, ...]], Finding] = {}

    @cached
    def evidence(self) -> Evidence:
        return gather(self.subject)

    @cached
    def unused(self) -> list[Unused]:
        """What the model leaves out, the most telling first."""
        return unused_columns(self.subject, self.evidence)

    def finding(self, concern: str, against: Sequence[Expr] = ()) -> Finding:
        key = concern, tuple(against)
        if key not in self._findings:
            if reason := self.model.method.unsupported.get(concern):
                self._findings[key] = inapplicable(concern, f"Not checked, since {reason}.")
            else:
                self._findings[key] = self._judges[concern](self, against)
        return self._findings[key]

    def first_problem(self, *concerns: str) -> str | None:
        return next((concern for concern in concerns if self.finding(concern).verdict == "problem"), None)

    def nothing(self, finding: Finding, enough: int = ENOUGH_DF) -> Finding:
        """An `ok`, unless there are too few rows for that to mean much."""
        if self.evidence.raw.df >= enough:
            return finding
        message = f"Nothing shows, but {counted(self.subject.size, 'row')} are too few to know."
        return replace(finding, verdict="skipped", message=message)

    def of_the_variance(self, share: float) -> str:
        fit = self.evidence.fit
        allowing = ", with the other faults allowed for" if fit.scale is not None or fit.rho else ""
        return f"{percent(share)} of the residual variance{allowing}"

    def distorted_by(self) -> str | None:
        """A fault in the mean, where the method's own weights depend on the mean being right."""
        estimator = self.model.spec.estimator
        reweighted = self.model.method.link.steps or (estimator and estimator.function == "random")
        return self.first_problem("linearity", "interaction") if reweighted else None

    def rows(self, positions: Integers) -> tuple[int, ...]:
        return tuple(self.subject.rows[positions].tolist())

    def named(self, positions: Integers, most: int = 5) -> str:
        """The first few rows, in order and with their labels."""
        rows = np.sort(self.subject.rows[positions[:most]]).tolist()
        return rows_named(rows, self.model.sample.table.labels(rows), len(positions))


def inapplicable(concern: str, reason: str) -> Finding:
    return Finding(concern, "skipped", reason, applies=False)


def too_little_left(concern: str) -> Finding:
    return Finding(concern, "skipped", "Next to no scatter is left to judge, beyond rounding and any other faults.")


def side_effect(finding: Finding, appearance: str, *causes: str, sure: bool = True) -> Finding:
    """`appearance` is a clause, such as "The residuals look skewed"."""
    source = listing(_CAUSES[cause] for cause in causes)
    message = f"{appearance}, but that {'comes' if sure else 'may come'} from {source}."
    return replace(finding, verdict="note", message=message, cause=causes[0], fix=None)
