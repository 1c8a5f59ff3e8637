"""What `check` returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from residql.model.spec import ModelSpec
from residql.syntax.expressions import Expr
from residql.tables.clock import Clock

Verdict = Literal["problem", "unclear", "note", "ok", "skipped"]
VERDICTS: tuple[Verdict, ...] = ("problem", "unclear", "note", "ok", "skipped")  # the gravest first


@dataclass(frozen=True)
class Finding:
    concern: str
    verdict: Verdict
    message: str = ""
    method: str | None = None
    statistic: float | None = None
    p_value: float | None = None
    effect: float | None = None
    variables: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    fix: str | None = None
    cause: str | None = None  # the concern of which this is a side effect
    # The rest are for other statements, and are no part of the result.
    revision: ModelSpec | None = field(default=None, repr=False)  # what `fix` would fit, if it is a `refit`
    clock: Clock | None = field(default=None, repr=False)  # to be set first, if a fix follows the clock
    kind: str = field(default="", repr=False)  # which of the concern's faults it is, such as "serial" or "cap"
    about: tuple[Expr, ...] = field(default=(), repr=False)  # what the residuals were found to follow
    applies: bool = field(default=True, repr=False)  # false where it is skipped because the model cannot have it
    of_chance: bool = field(default=False, repr=False)  # whether it is about a two-part model's chance
    urgent: bool = field(default=True, repr=False)  # false for a fault in the data that leaves the fit as it is
    opening: int | None = field(default=None, repr=False)  # the length of the message's first sentence
    remedies: Callable[[], Iterable[ModelSpec]] = field(default=tuple, repr=False, compare=False)  # yet to be tried

    @property
    def headline(self) -> str:
        return self.message[: self.opening]

    @property
    def gravity(self) -> int:
        """Lower is graver."""
        return VERDICTS.index(self.verdict)

    def saying(self, headline: str, *more: str, **changes: Any) -> "Finding":
        return replace(self, message=headline, opening=len(headline)).adding(*more, **changes)

    def adding(self, *sentences: str, **changes: Any) -> "Finding":
        message, opening = " ".join(filter(None, [self.message, *sentences])), self.opening or len(self.message)
        return replace(self, message=message, opening=opening, **changes)


@dataclass(frozen=True)
class Diagnosis:
    model: str
    problems: tuple[str, ...]  # the one to fix first is in front
    largest: tuple[int, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()
