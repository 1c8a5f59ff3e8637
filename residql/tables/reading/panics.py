"""Keeps polars' own report of a damaged file off the screen, since the refusal that follows says the same."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_STDERR = 2


@contextmanager
def panics_unprinted() -> Iterator[None]:
    """Rust writes straight to the process's standard error. That is left alone if a host's thread might be using it."""
    others = (thread for thread in threading.enumerate() if thread is not threading.current_thread())
    with ExitStack() as restoring:
        if all(thread.name.startswith("residql") for thread in others):
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # there may be no standard error at all
                kept = os.dup(_STDERR)
                restoring.callback(os.close, kept)
                restoring.callback(os.dup2, kept, _STDERR)
                os.dup2(nowhere.fileno(), _STDERR)
        yield
