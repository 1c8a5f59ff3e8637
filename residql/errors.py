"""The one kind of refusal that users see."""

from typing import Any, NamedTuple


class Span(NamedTuple):
    """A stretch of a script. It holds its text, since a model outlives the script that fitted it."""

    start: int
    end: int
    source: str

    def through(self, last: "Span") -> "Span":
        return Span(self.start, last.end, self.source)


class ResidqlError(Exception):
    """What went wrong in the user's words, where in the script, and a way forward."""

    def __init__(self, message: str, hint: str | None = None, span: Span | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.span = span

    @property
    def line(self) -> int | None:
        return self.span.source.count("\n", 0, self.span.start) + 1 if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.start - self.span.source.rfind("\n", 0, self.span.start) if self.span else None

    def to_dict(self) -> dict[str, Any]:
        place = {"line": self.line, "column": self.column}
        return {"kind": "error", "message": self.message, "hint": self.hint, **place, "notes": []}

    def __str__(self) -> str:
        return f"{self.message} ({self.hint})" if self.hint else self.message


class InternalError(ResidqlError):
    """A fault in residql, not in the script. Its `__cause__` is the original exception."""
