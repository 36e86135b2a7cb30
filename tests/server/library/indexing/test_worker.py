import faulthandler
import os
import re
import signal
import threading
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from humdinger.server.library.indexing import worker
from humdinger.server.library.indexing.pool import LocalPool
from humdinger.server.library.indexing.worker import Worker, WorkerClosedError
from humdinger.shared.errors import LibraryError, TransientReadError, UnreadableFileError
from tests.product import wait_for


def crash(_):
    faulthandler.disable()
    os.kill(os.getpid(), signal.SIGSEGV)


def hang(_):
    re.match("(a+)+$", "a" * 99 + "b")  # In C, and holding the interpreter's lock.


def fail(_):
    raise MemoryError("too much")


def end(signal_number, _):
    os.kill(os.getpid(), signal_number)


def plod(seconds, heartbeat):
    heartbeat(extra_s=60 * seconds)
    time.sleep(seconds)
    return os.nice(0)


def test_a_bad_job_costs_only_itself_and_a_slow_one_is_left_alone(monkeypatch):
    monkeypatch.setattr(worker, "STALL_S", 1.0)
    with closing(Worker()) as process:
        for job in (crash, hang):
            with pytest.raises(UnreadableFileError, match="crashes or hangs") as raised:
                process.run(job)
            assert raised.type is UnreadableFileError
        assert process.run(plod, 1.2) == min(19, os.nice(0) + 15)


def test_what_a_lack_of_memory_does_to_a_job_blames_no_file():
    with closing(Worker()) as process:
        for order, reason in (([fail], "MemoryError: too much"), ([end, signal.SIGKILL], "was killed")):
            with pytest.raises(TransientReadError, match=reason):
                process.run(*order)


def reads_null(_):
    return os.path.samestat(os.fstat(0), Path(os.devnull).stat())


def test_no_thread_waits_on_standard_input():
    with closing(Worker()) as process:
        assert process.run(reads_null)


def test_a_process_that_cannot_start_blames_no_file():
    class BrokenInstall:
        def __reduce__(self):
            return os._exit, (1,)

    with closing(Worker()) as process, pytest.raises(LibraryError, match="cannot start"):
        process.run(BrokenInstall())


def test_closing_cuts_a_job_short_without_blaming_its_file():
    pool = LocalPool(Worker)
    threading.Timer(0.1, pool.close).start()
    with pytest.raises(WorkerClosedError):
        pool.run([], plod, 1000)


def chatter(_):
    print("Not an answer.", flush=True)
    return os.getpid()


def test_an_idle_process_ends_and_the_next_job_starts_another(monkeypatch):
    monkeypatch.setattr(worker, "IDLE_S", 0.2)
    with closing(Worker()) as process:
        first = psutil.Process(process.run(chatter))
        wait_for(lambda: first.status() == psutil.STATUS_ZOMBIE, "the process to end")
        assert process.run(chatter) != first.pid
