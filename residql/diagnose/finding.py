"""What `check` returns."""

from dataclasses import dataclass, field
from typing import Literal

from residql.model.spec import ModelSpec

Verdict = Literal["problem", "unclear", "note", "ok", "skipped"]
VERDICTS: tuple[Verdict, ...] = ("problem", "unclear", "note", "ok", "skipped")  # the gravest first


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
    cause: str | None = None  # the concern of which this is a side effect
    applies: bool = field(default=True, repr=False)  # false where it is skipped because the model cannot have it


@dataclass(frozen=True)
class Diagnosis:
    model: str
    problems: tuple[str, ...]  # the one to fix first is in front
    largest: tuple[int, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()
