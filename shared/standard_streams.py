"""Standard input, output and error, where they are closed, full, or a pipe from a parent process."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF, errno.EIO)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Prepare the three streams for a command. Output that cannot be written ends it with one line and status 1."""
    # A closed descriptor's number would go to the next file opened. Writing to a closed output must still fail.
    for name, access, mode in (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        yield
    except OSError as error:
        if error.filename or error.errno not in _WRITE_ERRORS:
            raise
        with suppress(OSError):
            print(f"Cannot write the output ({error.strerror}); check where it is redirected.", file=sys.stderr)
        raise SystemExit(1) from error
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # Python would try again at exit, and print a second error.
                point_at_null(stream.fileno())


def detach_stdin() -> BinaryIO:
    """Move standard input to a descriptor of its own, on which a thread may safely wait.

    On Windows, importing numpy or scipy hangs while a thread waits on descriptor 0 (numpy/numpy#24290).
    """
    detached = os.fdopen(os.dup(0), "rb")
    point_at_null(0)
    return detached


def point_at_null(descriptor: int) -> None:
    """Make a file descriptor refer to the null device."""
    os.dup2(null := os.open(os.devnull, os.O_RDWR), descriptor)
    os.close(null)
