"""Sharing one query's kernels between the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import takewhile
from typing import TypeVar

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# numba's own pool would not do: without OpenMP or TBB it aborts when two queries use it at once.
_pool = ThreadPoolExecutor(CORES, "kernel")

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class ParallelMap:
    """The calling thread, and as many helpers as make up so many cores."""

    def __init__(self, cores: int = CORES) -> None:
        self._cores = cores
        self._cancelled = False

    def run(self, work: Callable[[Iterator[_Job]], _Result], jobs: Sequence[_Job]) -> list[_Result]:
        """Call `work` in each thread, with one queue of the jobs, and wait for all."""
        queue = iter(jobs)

        def take_part() -> _Result:
            return work(takewhile(lambda _: not self._cancelled, queue))

        helpers = [_pool.submit(take_part) for _ in range(1, min(self._cores, len(jobs)))]
        results = [take_part(), *(helper.result() for helper in helpers if not helper.cancel())]
        if self._cancelled:
            raise CancelledError
        return results

    def cancel(self) -> None:
        """From any thread: `run` raises `CancelledError` after the jobs in hand."""
        self._cancelled = True
