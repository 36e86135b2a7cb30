"""Rate limiting. It holds a sender back rather than refuse it, so an honest burst is only late."""

import asyncio
import time


class RateLimiter:
    """A token bucket that lets a second's worth of events through at once, and the rest at `per_s`."""

    def __init__(self, per_s: float) -> None:
        self._step_s = 1 / per_s
        self._due_s = 0.0

    def delay_s(self, now_s: float) -> float:
        """Count one event, and return how long it must wait."""
        self._due_s = max(self._due_s, now_s - 1) + self._step_s
        return max(0.0, self._due_s - now_s)

    def is_used(self) -> bool:
        """Whether the bucket is not full; a full one can be thrown away."""
        return self._due_s > time.monotonic() - 1

    async def wait(self) -> None:
        """Count one event, and sleep until it may pass."""
        await asyncio.sleep(self.delay_s(time.monotonic()))
