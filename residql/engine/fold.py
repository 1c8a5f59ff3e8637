"""The one fold: summarise each block of rows, then merge the summaries in block order."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from functools import cache, reduce
from itertools import chain, islice
from typing import Any, Protocol, TypeVar

import numpy as np

from residql.engine.clock import checkpoint

Item = TypeVar("Item")
Item_co = TypeVar("Item_co", covariant=True)
Summary = TypeVar("Summary")

WORKERS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_WAVE = 8 * WORKERS
_blas_setting = threading.Lock()


class Fold(Protocol[Item_co]):
    """Runs `job` on each block, wherever the blocks are. A job must not start a fold of its own."""

    def __call__(
        self, job: Callable[[Item_co], Summary], merge: Callable[[Summary, Summary], Summary], /
    ) -> Summary: ...


def fold(
    items: Iterable[Item], job: Callable[[Item], Summary], merge: Callable[[Summary, Summary], Summary]
) -> Summary:
    return reduce(merge, ordered_map(items, job))


def fold_over(*items: Item) -> Fold[Item]:
    """The fold of blocks that are already in hand."""
    return lambda job, merge: fold(items, job, merge)


def ordered_map(items: Iterable[Item], job: Callable[[Item], Summary]) -> Iterator[Summary]:
    """Results in order. Blocks go to threads a wave at a time, so memory is bounded and no lock outlives a yield."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2:
        yield from [run_job(job, item) for item in first]
        return
    from concurrent.futures import ThreadPoolExecutor

    remaining = chain(first, remaining)
    pool = ThreadPoolExecutor(WORKERS, "residql")
    try:
        while wave := list(islice(remaining, _WAVE)):
            # Only the thread that set a BLAS limit can restore it, and the setting is the whole process's.
            with _blas_setting, _blas().limit(limits=1, user_api="blas"):
                running = [pool.submit(copy_context().run, run_job, job, item) for item in wave]
                done = [future.result() for future in running]
            yield from done
    finally:
        pool.shutdown(cancel_futures=True)


def run_job(job: Callable[[Item], Summary], item: Item) -> Summary:
    checkpoint()
    with np.errstate(all="ignore"):
        return job(item)


def add(first: Any, second: Any) -> Any:
    """Merges sums: numbers, arrays, lists (joined), or tuples of these."""
    if isinstance(first, tuple):
        return tuple(add(a, b) for a, b in zip(first, second, strict=True))
    return first + second


@cache
def _blas() -> Any:
    import scipy.linalg.lapack  # noqa: F401  (its BLAS must be loaded before the controller looks)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
