"""Makes Ctrl-C safe at any moment."""

import _thread
import signal
import threading
from types import FrameType

_RETRY = 0.05  # seconds
_waiting: list[threading.Timer] = []


def defer_during_imports() -> None:
    """A compiled library that is stopped half imported cannot be imported again, so the interrupt waits for it."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, _on_interrupt)


def _on_interrupt(number: int, frame: FrameType | None) -> None:
    while _waiting:
        _waiting.pop().cancel()
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    if frame is None:
        raise KeyboardInterrupt
    retry = threading.Timer(_RETRY, _thread.interrupt_main)
    _waiting.append(retry)
    retry.start()
