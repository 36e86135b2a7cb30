"""Limits on rate. They hold a sender back rather than refuse it, so an honest burst is only late."""

import asyncio
import time


class RateLimiter:
    """Lets a second's worth through at once, and the rest at `per_s`."""

    def __init__(self, per_s: float) -> None:
        self._step_s = 1 / per_s
        self._due_s = 0.0

    def delay_s(self, now_s: float) -> float:
        """Count one more, and say how long it must wait."""
        self._due_s = max(self._due_s, now_s - 1) + self._step_s
        return max(0.0, self._due_s - now_s)

    def is_used(self) -> bool:
        """Whether it differs from a new one."""
        return self._due_s > time.monotonic() - 1

    async def wait(self) -> None:
        await asyncio.sleep(self.delay_s(time.monotonic()))
