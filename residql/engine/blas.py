"""Holds BLAS to one thread. Its own threads slow small matrices down, and compete with the fold's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_holding = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, and only its setter can restore it. So a later caller leaves it alone."""
    if not _holding.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1):
            yield
    finally:
        _holding.release()


@cache
def _controller() -> Any:
    import scipy.linalg.lapack  # noqa: F401  (its BLAS must be loaded before the controller looks)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
