"""Makes Ctrl-C, and a request to end, safe and heard at any moment. Only the command may, since it owns its process."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class _Ended(SystemExit):
    """Unwinds the stack, which removes any half-written file. Nothing on the way takes a SystemExit for an error."""


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """SIGTERM and SIGHUP still end the process, but after it has tidied up. A second one ends it at once."""
    known = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
    numbers = [number for number in known if signal.getsignal(number) is signal.SIG_DFL]  # nohup ignores SIGHUP
    received: list[int] = []

    def on_signal(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        raise _Ended(128 + number)

    for number in numbers:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def handled() -> Iterator[None]:
    """For the life of the command. Afterwards Ctrl-C just ends the process, as nothing is left to catch it."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # a background job ignores it
        yield
        return
    signal.signal(signal.SIGINT, _on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def break_waits() -> None:
    """Importing polars makes system calls resume after Ctrl-C, so that a wait on a pipe could not be stopped."""
    if sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, True)


def _on_interrupt(number: int, frame: FrameType | None) -> None:
    """A compiled library that is stopped half imported cannot be imported again, so an import may finish first."""
    importing = None
    while frame:
        importing = frame if frame.f_code.co_filename.startswith("<frozen importlib") else importing
        frame = frame.f_back
    if importing is None:
        raise KeyboardInterrupt

    def watch(current: FrameType, event: str, argument: object) -> None:
        if current is importing and event == "return":
            raise KeyboardInterrupt  # which also ends the watch

    sys.setprofile(watch)
