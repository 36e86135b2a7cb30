"""Sharing one query's kernels between the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# numba's own pool would not do: without OpenMP or TBB it aborts when two queries use it at once.
_pool = ThreadPoolExecutor(CORES, "kernel")


def across_cores(work: Callable[[int, int], None]) -> None:
    """Call `work(part, parts)` for every part at once, one per core, and wait for all."""
    others = [_pool.submit(work, part, CORES) for part in range(1, CORES)]
    work(0, CORES)
    for other in others:
        other.result()
