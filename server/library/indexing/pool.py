"""Where files are read: a `concurrent.futures.Executor` whose threads each wait for a `Worker`."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol, TypeVar

from humdinger.server.kernels.parallel import CORES
from humdinger.server.library.indexing.worker import Worker, WorkerClosedError

_Result = TypeVar("_Result")


class Pool(Protocol):
    """This machine's cores, or a cluster's."""

    def width(self) -> int:
        """How many jobs can run at once just now. Raises `LibraryError` if none ever will."""

    def run(self, files: Sequence[Path], job: Callable[..., _Result], *arguments: Any) -> _Result:
        """`Worker.run`, from any number of threads, for a job that reads these files."""


class Workers:
    """As many workers as there are jobs at once."""

    def __init__(self, new_worker: Callable[[], Worker] = Worker) -> None:
        self._new_worker = new_worker
        self._lock = threading.Lock()
        self._all: list[Worker] = []
        self._idle: list[Worker] = []
        self._closed = False

    def run(self, job: Callable[..., _Result], *arguments: Any) -> _Result:
        with self._lock:
            if self._closed:
                raise WorkerClosedError
            if not self._idle:
                self._all.append(self._new_worker())
                self._idle.append(self._all[-1])
            worker = self._idle.pop()
        try:
            return worker.run(job, *arguments)
        finally:
            self._idle.append(worker)

    def close(self) -> None:
        """Cut all jobs short, and take no more."""
        with self._lock:
            self._closed = True
        while self._all:
            self._all.pop().close()


class LocalPool:
    """One worker for each core."""

    def __init__(self, new_worker: Callable[[], Worker]) -> None:
        self._executor: Executor = ThreadPoolExecutor(CORES, "reading")
        self._workers = Workers(new_worker)

    def width(self) -> int:
        return CORES

    def run(self, files: Sequence[Path], job: Callable[..., _Result], *arguments: Any) -> _Result:
        return self._executor.submit(self._workers.run, job, *arguments).result()

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
        self._workers.close()
