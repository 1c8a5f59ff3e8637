"""What `check` returns."""

import re
from dataclasses import dataclass, field
from typing import Literal

from residql.model.spec import ModelSpec

Verdict = Literal["problem", "unclear", "note", "ok", "skipped"]
VERDICTS: tuple[Verdict, ...] = ("problem", "unclear", "note", "ok", "skipped")  # the gravest first
_SENTENCE_END = re.compile(r"(?<=\.) (?![^(]*\))")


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
    urgent: bool = field(default=True, repr=False)  # false for a fault in the data that leaves the fit as it is

    @property
    def headline(self) -> str:
        """The message's first sentence. A stop inside brackets is part of a row's label."""
        return _SENTENCE_END.split(self.message, maxsplit=1)[0]


@dataclass(frozen=True)
class Diagnosis:
    model: str
    problems: tuple[str, ...]  # the one to fix first is in front
    largest: tuple[int, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()
