"""Stat keys: a file's size and times as one string, which differs after any change to the file."""

import os
from pathlib import Path


def stat_key_of(status: os.stat_result) -> str:
    """The key for a result of `stat`. The catalogue stores these, so their form must stay.

    Taggers can keep a file's size and put back its modification time, but not its ctime. Never pass a result of
    `fstat`: on Windows, from Python 3.12 on, its `st_ctime` is another time than that of `stat`.
    """
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def stat_key_at(path: Path) -> str | None:
    """The key of a file or folder, or None if it cannot be reached."""
    try:
        return stat_key_of(path.stat())
    except OSError:
        return None
