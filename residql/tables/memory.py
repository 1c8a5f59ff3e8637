"""How much memory this process may use."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from residql.engine.fold import WORKERS

_ASSUMED = 8e9
# Libraries, and each thread's stack and heap, take up addresses without using memory.
_RESERVED, _RESERVED_FOR_A_CORE = 1_100_000_000, 300_000_000
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_allowed() -> float:
    """In bytes: the least of the machine's, its container's and the process's own limit."""
    if sys.platform == "win32":
        return _ASSUMED
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_DATA)[0]]
    if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
        reserved = _RESERVED + _RESERVED_FOR_A_CORE * WORKERS
        limits.append(max(addresses - reserved, addresses // 32))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)
