"""What `check` returns."""

from dataclasses import dataclass, field
from typing import Literal

from residql.model.spec import ModelSpec

Verdict = Literal["problem", "unclear", "note", "ok", "skipped"]
CONCERNS = ("linearity", "variance", "normality", "outliers")


@dataclass(frozen=True)
class Finding:
    concern: str
    verdict: Verdict
    message: str
    method: str | None = None
    statistic: float | None = None
    p_value: float | None = None
    effect: float | None = None
    variables: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    fix: str | None = None
    revision: ModelSpec | None = field(default=None, repr=False)  # what `fix` would fit, if it is a `refit`


@dataclass(frozen=True)
class Diagnosis:
    model: str
    problems: tuple[str, ...]  # the one to fix first is in front
    largest: tuple[int, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()
