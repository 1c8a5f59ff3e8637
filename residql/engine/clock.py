"""A host's time limit. Long work calls `checkpoint` between steps."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from residql.errors import ResidqlError

_deadline: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)


@contextmanager
def time_limit(seconds: float | None, started: float) -> Iterator[None]:
    """`started` is a reading of `time.monotonic`."""
    token = _deadline.set(None if seconds is None else (started + seconds, seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def checkpoint() -> None:
    if (limit := _deadline.get()) and time.monotonic() > limit[0]:
        raise ResidqlError(f"stopped at the time limit of {limit[1]:g} seconds", "try fewer rows or a smaller model")
