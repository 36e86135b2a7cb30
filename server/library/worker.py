"""A low-priority process that reads files, so that one which crashes or hangs a decoder costs only itself."""

import ctypes
import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Protocol, TypeVar, cast

from humdinger.shared.errors import LibraryError, UnreadableFileError

STALL_S = 120.0
"""A job that shows no progress for this long has hung. The first one also compiles kernels."""

_NICENESS = 15
_WINDOWS_IDLE_PRIORITY = 0x40

_Result = TypeVar("_Result")


class Heartbeat(Protocol):
    def __call__(self, extra_s: float = 0.0) -> None:
        """Say that the job makes progress, and how much longer than usual its next step may take."""


class WorkerClosedError(Exception):
    """The job was cut short on purpose, which says nothing about its file."""


class Worker:
    """Runs jobs one at a time. The process starts with the first job, and again after it has died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: BaseProcess | None = None
        self._closed = False

    def run(self, job: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call `job(*arguments, heartbeat)`, which is given a `Heartbeat`.

        Whatever goes wrong in it is an `UnreadableFileError`.
        """
        if not any(self._hand_over(job, arguments) for _ in range(2)):  # The process may have been killed while idle.
            raise LibraryError("An indexing process cannot start; check the free memory, or install Humdinger again.")
        try:
            outcome = self._pipe.recv()
        except (EOFError, OSError):
            self._end()
            outcome = UnreadableFileError("crashes or hangs the decoder; replace the file")
        if self._closed:
            raise WorkerClosedError
        if isinstance(outcome, UnreadableFileError):
            raise outcome
        return cast(_Result, outcome)

    def close(self) -> None:
        """End the process at once, from any thread."""
        self._closed = True
        self._end()

    def _hand_over(self, *order: Any) -> bool:
        """Whether the process has taken the job. Until it has, its death is no fault of the file's."""
        self._start()
        try:
            self._pipe.send(order)
            return bool(self._pipe.recv())
        except (EOFError, OSError):
            self._end()
            return False

    def _start(self) -> None:
        with self._lock:
            if self._closed:
                raise WorkerClosedError
            if not self._process:
                context = multiprocessing.get_context("spawn")
                self._pipe, its_end = context.Pipe()
                with its_end:
                    process = context.Process(target=_work, args=(its_end, STALL_S), daemon=True)
                    process.start()
                self._process = process

    def _end(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.join(1)  # One that waits for a dead share cannot even be killed.
                self._process = None


def _work(pipe: Connection, stall_s: float) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _yield_to_others()
    nowhere = os.open(os.devnull, os.O_WRONLY)

    def heartbeat(extra_s: float = 0.0) -> None:
        # This watchdog needs no interpreter, so it fires even while C code is stuck.
        faulthandler.dump_traceback_later(stall_s + extra_s, exit=True, file=nowhere)

    try:
        while True:
            job, arguments = pipe.recv()
            pipe.send(True)
            heartbeat()
            outcome = _outcome(job, *arguments, heartbeat)
            faulthandler.cancel_dump_traceback_later()
            pipe.send(outcome)
    except (EOFError, ConnectionError):  # The parent has gone.
        return


def _outcome(job: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return job(*arguments)
    except UnreadableFileError as error:
        return error
    except Exception as error:  # No one file may stop the rest, whatever it does to a library.
        cause = traceback.format_exception_only(error)[-1].strip()[:200]
        return UnreadableFileError(f"could not be analysed ({cause}); replace the file")


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _yield_to_others() -> None:
    # There is one worker a core already. numpy loads with the first job, and reads these then.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetPriorityClass(ctypes.c_void_p(-1), _WINDOWS_IDLE_PRIORITY)  # -1 is this process.
    else:
        os.nice(_NICENESS)
