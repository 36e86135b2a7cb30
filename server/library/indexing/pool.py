"""Pools of workers, on which files are identified and analysed."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from humdinger.server.kernels.parallel import CORES
from humdinger.server.library.indexing.worker import Worker, WorkerClosedError

_Result = TypeVar("_Result")


class Pool(Protocol):
    """Runs jobs on this machine's cores, or on a cluster's."""

    def width(self) -> int:
        """How many jobs can run at once just now. Raises `LibraryError` if none ever will."""

    def run(self, files: Sequence[Path], job: Callable[..., _Result], *arguments: Any) -> _Result:
        """`Worker.run`, from any number of threads, for a job that reads these files."""


class LocalPool:
    """A `Pool` of up to `width` workers on this machine, each started when it is first needed."""

    def __init__(self, new_worker: Callable[[], Worker] = Worker, width: int = CORES) -> None:
        self._workers = [new_worker() for _ in range(width)]
        self._idle = list(self._workers)
        self._free = threading.Semaphore(width)
        self._closed = False

    def width(self) -> int:
        """The number of workers."""
        return len(self._workers)

    def run(self, files: Sequence[Path], job: Callable[..., _Result], *arguments: Any) -> _Result:
        """Wait for a free worker, and run the job on it."""
        with self._free:
            if self._closed:
                raise WorkerClosedError
            worker = self._idle.pop()  # The one used last, whose process is the likeliest to be running.
            try:
                return worker.run(job, *arguments)
            finally:
                self._idle.append(worker)

    def close(self) -> None:
        """Cut all jobs short, and take no more."""
        self._closed = True
        for worker in self._workers:
            worker.close()
