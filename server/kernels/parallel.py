"""A thread pool that shares one query's kernels between the cores."""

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
    """A cancellable work queue, served by the calling thread and by pool threads, `cores` in all."""

    def __init__(self, cores: int = CORES) -> None:
        self._cores = cores
        self._cancelled = False

    def run(self, work: Callable[[Iterator[_Job]], _Result], jobs: Sequence[_Job]) -> list[_Result]:
        """Call `work` once in each thread, with one shared iterator of the jobs, and return each call's result."""
        queue = iter(jobs)

        def take_part() -> _Result:
            return work(takewhile(lambda _: not self._cancelled, queue))

        helpers = [_pool.submit(take_part) for _ in range(1, min(self._cores, len(jobs)))]
        results = [take_part(), *(helper.result() for helper in helpers if not helper.cancel())]
        if self._cancelled:
            raise CancelledError
        return results

    def cancel(self) -> None:
        """Make `run` raise `CancelledError` after the jobs in hand. Any thread may call it."""
        self._cancelled = True
