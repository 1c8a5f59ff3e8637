"""Shows that a slow statement is still running."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle

from residql.display.text import Style, clipped, visible

_PATIENCE, _FRAME = 1.0, 0.1  # seconds
_ERASE = "\r\x1b[K"


@contextmanager
def progress(statement: str) -> Iterator[None]:
    """One line on a terminal's standard error, which is erased afterwards."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield
        return
    done = threading.Event()
    drawing = threading.Thread(target=_draw, args=(statement, done), name="residql progress", daemon=True)
    drawing.start()
    try:
        yield
    finally:
        done.set()
        drawing.join()


def _draw(statement: str, done: threading.Event) -> None:
    started = time.monotonic()
    if done.wait(_PATIENCE):
        return
    style = Style.of(sys.stderr)
    label = clipped(style.spell(visible(" ".join(statement.split()))), style.width - 28)
    with suppress(OSError):
        for spinner in cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if style.unicode else "|/-\\"):
            line = f"{spinner} {label}  {time.monotonic() - started:.0f} s, Ctrl-C stops"
            print(_ERASE + style.paint(line, "quiet"), end="", file=sys.stderr, flush=True)
            if done.wait(_FRAME):
                break
        print(_ERASE, end="", file=sys.stderr, flush=True)
