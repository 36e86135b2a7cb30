import faulthandler
import os
import re
import signal
import threading
import time
from contextlib import closing

import psutil
import pytest

from humdinger.server.library.indexing import worker
from humdinger.server.library.indexing.pool import LocalPool
from humdinger.server.library.indexing.worker import Worker, WorkerClosedError
from humdinger.shared.errors import LibraryError, UnreadableFileError
from tests.product import wait_for


def crash(_):
    faulthandler.disable()
    os.kill(os.getpid(), signal.SIGSEGV)


def hang(_):
    re.match("(a+)+$", "a" * 99 + "b")  # In C, and holding the interpreter's lock.


def fail(_):
    raise MemoryError("too much")


def plod(seconds, heartbeat):
    heartbeat(extra_s=60 * seconds)
    time.sleep(seconds)
    return os.nice(0)


def test_a_bad_job_costs_only_itself_and_a_slow_one_is_left_alone(monkeypatch):
    monkeypatch.setattr(worker, "STALL_S", 1.0)
    with closing(Worker()) as process:
        for job, reason in ((crash, "crashes or hangs"), (hang, "crashes or hangs"), (fail, "MemoryError: too much")):
            with pytest.raises(UnreadableFileError, match=reason):
                process.run(job)
        assert process.run(plod, 1.2) == min(19, os.nice(0) + 15)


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
