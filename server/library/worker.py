"""A low-priority process that reads files, so that one which crashes or hangs a decoder costs only itself."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from humdinger.shared.errors import UnreadableFileError

STALL_S = 120.0
"""A job that shows no progress for this long has hung. The first one also compiles kernels."""

_Result = TypeVar("_Result")


class Worker:
    """Runs jobs one at a time. The process starts with the first job, and again after it has died."""

    def __init__(self, stall_s: float = STALL_S) -> None:
        self._stall_s = stall_s
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._held_end = self._context.Pipe(duplex=False)
        self._process: ProcessPoolExecutor | None = None

    def run(self, job: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call `job(*arguments, heartbeat)`, which must call `heartbeat()` as it makes progress."""
        for _ in range(2):  # The first death may be no fault of the file's.
            if self._held_end.closed:
                raise InterruptedError
            self._process = self._process or ProcessPoolExecutor(1, self._context, _prepare, (self._lifeline,))
            try:
                return self._process.submit(_watched, self._stall_s, job, *arguments).result()
            except BrokenProcessPool:
                self._process = None
        raise UnreadableFileError("crashes or hangs the decoder; replace the file")

    def close(self) -> None:
        """End the process at once, from any thread."""
        self._held_end.close()


def _prepare(lifeline: Any) -> None:
    def exit_when_cut() -> None:
        multiprocessing.connection.wait([lifeline])
        os._exit(0)

    threading.Thread(target=exit_when_cut, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    if sys.platform != "win32":
        os.nice(15)


def _watched(stall_s: float, job: Callable[..., _Result], *arguments: Any) -> _Result:
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123

        def heartbeat() -> None:
            # This watchdog needs no interpreter, so it fires even while C code is stuck.
            faulthandler.dump_traceback_later(stall_s, exit=True, file=nowhere)

        heartbeat()
        try:
            return job(*arguments, heartbeat)
        finally:
            faulthandler.cancel_dump_traceback_later()
