"""What a live loop waits for: blocks from the microphone, and replies from the server."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from humdinger.agent.capture.microphone import BLOCK_S, STALL_S, STALLED, Block
from humdinger.shared.errors import HumdingerError, MicrophoneError

if TYPE_CHECKING:
    from humdinger.agent.network.client import Connection

_MOST_BLOCKS = round(30 / BLOCK_S)
_BLOCKS_AT_ONCE = 64  # More catches up with fewer rankings, but makes larger messages.


class EventQueue:
    """One queue for microphone blocks and server replies, so that a live loop can wait for both.

    While nobody takes from it, as when connecting, it keeps the latest 30 s of sound.
    """

    def __init__(self) -> None:
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._last_block_s = time.monotonic()

    @property
    def is_caught_up(self) -> bool:
        """Whether at most one event is waiting."""
        return self._events.qsize() < 2

    def deliver(self, block: Block) -> None:
        """Add a block, from the audio thread. If the queue is full, the oldest block is dropped."""
        if self._events.qsize() >= _MOST_BLOCKS and not isinstance(oldest := self._events.get(), Block):
            self._events.put(oldest)
        self._last_block_s = time.monotonic()
        self._events.put(block)

    def drop_if_stale(self) -> bool:
        """Empty the queue if it has overflowed, and return whether it had."""
        stale = self._events.qsize() >= _MOST_BLOCKS
        if stale:
            self._events = queue.SimpleQueue()
        return stale

    def follow(self, connection: "Connection") -> None:
        """Start a thread that queues the connection's replies, and the error that ends it."""

        def receive() -> None:
            try:
                while True:
                    self._events.put(connection.receive(object, None))
            except HumdingerError as error:
                self._events.put(error)

        threading.Thread(target=receive, daemon=True).start()

    def take(self) -> tuple[list[Block], list[Any]]:
        """Wait for something, and return the blocks and replies that have come. Errors are raised here."""
        blocks: list[Block] = []
        replies: list[Any] = []
        try:
            event = self._events.get(timeout=STALL_S)
            while True:
                if isinstance(event, HumdingerError):
                    raise event
                (blocks if isinstance(event, Block) else replies).append(event)
                if len(blocks) >= _BLOCKS_AT_ONCE:
                    break
                event = self._events.get_nowait()
        except queue.Empty:
            if not blocks and time.monotonic() - self._last_block_s >= STALL_S:
                raise MicrophoneError(STALLED) from None
        return blocks, replies

    def replies(self) -> Iterator[Any]:
        """Yield the replies as they come, and discard the sound."""
        while True:
            if isinstance(event := self._events.get(), HumdingerError):
                raise event
            if not isinstance(event, Block):
                yield event
