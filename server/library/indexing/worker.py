"""A low-priority process that reads files, so that one which crashes or hangs a decoder costs only itself.

`multiprocessing`, and pools built on it such as Pebble, do not serve: they allow no children to a daemon such as a
Dask worker, and their jobs outlive a parent that is killed.
"""

import ctypes
import faulthandler
import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Protocol, TypeVar, cast

from humdinger.shared.errors import LibraryError, TransientReadError, UnreadableFileError
from humdinger.shared.standard_streams import detach_stdin, point_at_null

STALL_S = 120.0
"""A job that shows no progress for this long has hung. It must allow a slow NAS to compile the kernels."""
IDLE_S = 60.0
"""A process that gets no job for this long ends. That frees its memory, and costs the next job a second or two."""

_NICENESS = 15
_WINDOWS_IDLE_PRIORITY = 0x40
_ENVIRONMENT = {
    # There is one worker a core already.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Or glibc gives each chunk's arrays back to the system, and faulting them in again takes a tenth of the time.
    "MALLOC_MMAP_THRESHOLD_": str(30 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(100 << 20),
}
# How a process ends on a bad pointer, instruction or division; the last is Windows' access violation. Any other end,
# such as SIGKILL or SIGABRT, is also what a lack of memory looks like.
_CRASH_STATUSES = (-signal.SIGSEGV, -signal.SIGILL, -signal.SIGFPE, 0xC0000005)
_WATCHDOG_REPORT = b"Timeout"
_PIPE_BROKE = (EOFError, OSError, pickle.UnpicklingError)

_Result = TypeVar("_Result")


class Heartbeat(Protocol):
    """A job's way of resetting the watchdog that ends a hung worker."""

    def __call__(self, extra_s: float = 0.0) -> None:
        """Say that the job makes progress, and how much longer than usual its next step may take."""


class WorkerClosedError(Exception):
    """The job was cut short on purpose, which says nothing about its file."""


class Worker:
    """A child process that runs jobs one at a time. It starts with the first job, and again after it has ended."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def run(self, job: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call `job(*arguments, heartbeat)` in the process, and return its result.

        A crash or a hang is an `UnreadableFileError`. The job's own `UnreadableFileError` or `LibraryError` passes
        through. Any other failure may be the machine's, and is a `TransientReadError`.
        """
        order = pickle.dumps((job, arguments))
        if not any(self._hand_over(order) for _ in range(2)):  # The process may have ended while idle.
            raise LibraryError("An indexing process cannot start; check the free memory, or install Humdinger again.")
        outcome = self._await_outcome()
        if isinstance(outcome, TransientReadError):
            self._end()  # It may be left with half-loaded libraries, which would fail every later job.
        if self._closed:
            raise WorkerClosedError
        if isinstance(outcome, UnreadableFileError | LibraryError):
            raise outcome
        return cast(_Result, outcome)

    def close(self) -> None:
        """End the process at once, from any thread."""
        self._closed = True
        self._end()

    def _hand_over(self, order: bytes) -> bool:
        """Whether the process has taken the job. Until it has, its death is no fault of the file's."""
        try:
            self._start()
            _send(order, self._orders)
            return bool(pickle.load(self._answers))
        except _PIPE_BROKE:
            self._end()
            return False

    def _await_outcome(self) -> Any:
        has_hung = False
        with suppress(*_PIPE_BROKE):
            if not (has_hung := self._answers.peek().startswith(_WATCHDOG_REPORT)):
                return pickle.load(self._answers)
        if self._end() in _CRASH_STATUSES or has_hung:
            return UnreadableFileError("crashes or hangs the decoder; replace the file")
        return TransientReadError("was being read by a process that was killed or gave up; check the free memory")

    def _start(self) -> None:
        with self._lock:
            if self._closed:
                raise WorkerClosedError
            if not self._process:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.work({STALL_S}, {IDLE_S})"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
                )
                self._orders = cast(IO[bytes], self._process.stdin)
                self._answers = cast(io.BufferedReader, self._process.stdout)

    def _end(self) -> int | None:
        """Kill the process, and return its exit status."""
        with self._lock:
            process, self._process = self._process, None
            if process:
                process.kill()
                with suppress(subprocess.TimeoutExpired):  # One that waits for a dead share cannot even be killed.
                    return process.wait(1)
            return None


def work(stall_s: float, idle_s: float) -> None:
    """The child's main loop. Pickled jobs come on standard input, and outcomes leave on standard output."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _yield_to_others()
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[detach_stdin(), orders], daemon=True).start()
    answers = os.fdopen(os.dup(1), "wb")
    point_at_null(1)  # What a library prints must not pass for an answer.

    def heartbeat(extra_s: float = 0.0) -> None:
        # This watchdog needs no interpreter, so it fires even while C code is stuck. Its report is the answer.
        faulthandler.dump_traceback_later(stall_s + extra_s, exit=True, file=answers)

    with suppress(queue.Empty, BrokenPipeError):
        while True:
            job, arguments = pickle.loads(orders.get(timeout=idle_s))
            _send(True, answers)
            heartbeat()
            outcome = _outcome(job, *arguments, heartbeat)
            faulthandler.cancel_dump_traceback_later()
            _send(outcome, answers)
    os._exit(0)


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _listen(pipe: IO[bytes], orders: queue.SimpleQueue[bytes]) -> None:
    """Pass the orders on, and end with the parent, even in the middle of a job."""
    with suppress(*_PIPE_BROKE):
        while True:
            orders.put(pickle.load(pipe))
    os._exit(0)


def _outcome(job: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return job(*arguments)
    except (UnreadableFileError, LibraryError) as error:
        return error
    except Exception as error:  # No one file may stop the rest, whatever it does to a library.
        return TransientReadError(f"could not be analysed ({cause_of(error)}); it will be tried again")


def cause_of(error: BaseException) -> str:
    """An unforeseen error, short enough for a message of one line."""
    return " ".join(traceback.format_exception_only(error)[0].split())[:200]


def _yield_to_others() -> None:
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetPriorityClass(ctypes.c_void_p(-1), _WINDOWS_IDLE_PRIORITY)  # -1 is this process.
    else:
        os.nice(_NICENESS)
