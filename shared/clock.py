"""A clock for durations, which nobody can set."""

import sys
import time


def steady_s() -> float:
    """Seconds from some fixed moment. Unlike `time.monotonic`, it runs on while the machine sleeps."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    elif sys.platform == "darwin":  # noqa: RET505 (mypy reads the platforms only so)
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    else:
        return time.monotonic()
