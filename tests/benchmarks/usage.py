"""What a process uses: memory, threads and file descriptors."""

import threading
from contextlib import contextmanager

import psutil


def private_mb(pid):
    """Resident memory that is not mapped from a file, which the system cannot drop and read again."""
    memory = psutil.Process(pid).memory_info()
    return (memory.rss - memory.shared) / 1e6


def usage(pid):
    """Private memory in MB, threads and open descriptors."""
    process = psutil.Process(pid)
    return round(private_mb(pid)), process.num_threads(), process.num_fds()


@contextmanager
def sampled_mb(pid):
    """Yields a list that grows by one `private_mb` every 10 ms."""
    samples, over = [private_mb(pid)], threading.Event()

    def sample():
        while not over.wait(0.01):
            samples.append(private_mb(pid))

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        over.set()
        thread.join()
