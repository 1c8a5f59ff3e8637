"""The one fold: summarise each block of rows, then merge the summaries in block order."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from functools import cache, reduce
from itertools import chain, islice, repeat
from typing import Any, Protocol, TypeVar

import numpy as np

from residql.engine.blas import one_blas_thread
from residql.engine.clock import checkpoint

Item = TypeVar("Item")
Item_co = TypeVar("Item_co", covariant=True)
Summary = TypeVar("Summary")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(_CORES, 8)  # each holds a block, so this also bounds memory
_WAVE = 16
_LARGEST_REUSED = 16 << 20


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

    _reuse_freed_memory()
    remaining = chain(first, remaining)
    pool = ThreadPoolExecutor(WORKERS, "residql")
    try:
        # The first wave is short, for a reader who wants only the first rows.
        for size in chain([WORKERS], repeat(_WAVE)):
            if not (wave := list(islice(remaining, size))):
                break
            with one_blas_thread():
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
def _reuse_freed_memory() -> None:
    """glibc hands each large array back to the system, to be faulted in again, until it has freed a larger one."""
    np.empty(_LARGEST_REUSED, dtype=np.uint8)
