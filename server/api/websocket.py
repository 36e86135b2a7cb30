"""Carrying a conversation over a websocket, within the limits on rate and idle time."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from humdinger.server.api.connection_limiter import GREETING_S
from humdinger.server.api.jobs import job_slots
from humdinger.server.api.rate_limiter import RateLimiter
from humdinger.server.session.conversation import Conversation, State
from humdinger.shared import protocol
from humdinger.shared.errors import ProtocolError
from humdinger.shared.messages import Features, FromClient, FromServer

IDLE_S = 120.0
MESSAGES_PER_S = 1000

_TICK_S = 0.5  # A silent conversation is checked this often, so that a revocation ends it within a second.
_ROUND_S = 30.0  # Of sound. A long file is taken in pieces, so that the queue keeps moving.
# When the queue is full the socket is not read, which holds the sender back, and its pings too. So it holds minutes
# of features, for the time that a slow machine takes to compile its kernels.
_QUEUE_BYTES = 2**20
_QUEUE_FRAMES = 5000

Frame = bytes | str
Decode = Callable[[Frame], Iterable[FromClient]]
Encode = Callable[[FromServer], Frame]


async def serve_websocket(socket: WebSocket, conversation: Conversation, decode: Decode, encode: Encode) -> None:
    """Carry a conversation over an accepted websocket until either side ends it.

    `decode` and `encode` are called in order, and off the event loop.
    The features that arrive during one round of work are handled together in the next, and no round starts until the
    last one's replies are sent. So a slow server ranks less often, a slow client is sent less, and nothing queues up.
    """
    queue = _ReceiveQueue()
    reader = asyncio.create_task(queue.fill(socket))
    try:
        with suppress(WebSocketDisconnect, TimeoutError, RuntimeError):  # The client left, or stopped reading.
            await _converse(socket, conversation, queue, decode, encode)
    finally:
        reader.cancel()
        if conversation.state is State.MONITORING:
            await asyncio.to_thread(conversation.close)


class _ReceiveQueue:
    """The frames that have arrived and are not yet handled. It is bounded, which gives backpressure."""

    def __init__(self) -> None:
        self.heard_s = time.monotonic()
        self.client_left = False
        self._frames: deque[Frame] = deque()
        self._bytes = 0
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()

    async def fill(self, socket: WebSocket) -> None:
        """Read frames until the client leaves."""
        rate_limiter = RateLimiter(MESSAGES_PER_S)
        while (event := await socket.receive())["type"] == "websocket.receive":
            self._frames.append(frame := event.get("text") or event.get("bytes") or b"")
            self._bytes += len(frame)
            self.heard_s = time.monotonic()
            self._arrived.set()
            await rate_limiter.wait()
            while self._bytes > _QUEUE_BYTES or len(self._frames) > _QUEUE_FRAMES:
                self._taken.clear()
                await self._taken.wait()
        self.client_left = True
        self._arrived.set()

    async def peek(self) -> list[Frame]:
        """All waiting frames, which stay in the queue; an empty list if none comes within `_TICK_S`."""
        if not self._frames and not self.client_left:
            self._arrived.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK_S):
                    await self._arrived.wait()
        return list(self._frames)

    def drop(self, count: int) -> None:
        """Remove the oldest frames."""
        if count:
            self._bytes -= sum(len(self._frames.popleft()) for _ in range(count))
            self.heard_s = time.monotonic()  # The client is not idle while it waits for us.
            self._taken.set()


async def _converse(
    socket: WebSocket, conversation: Conversation, queue: _ReceiveQueue, decode: Decode, encode: Encode
) -> None:
    def work(frames: list[Frame]) -> tuple[int, list[Frame]]:
        """Take frames up to the first that is not features, so that a round has one answer to work out at most."""
        messages: list[FromClient] = []
        taken, decode_error = 0, None
        try:
            while taken < len(frames) and _has_room(messages):
                messages += decode(frames[taken])
                taken += 1
        except ProtocolError as error:
            decode_error = error
        return taken, list(map(encode, conversation.handle(messages, decode_error)))

    began_s = time.monotonic()
    while conversation.state is not State.CLOSED:
        frames = await queue.peek()
        if queue.client_left:
            return
        if overdue := _overdue(conversation, time.monotonic() - began_s, time.monotonic() - queue.heard_s):
            conversation.close()
            taken, replies = 0, [encode(protocol.as_reply(overdue))]
        else:
            async with job_slots(conversation.client_id or conversation.address):
                taken, replies = await asyncio.to_thread(work, frames)
        queue.drop(taken)
        async with asyncio.timeout(IDLE_S):
            for reply in replies:
                await (socket.send_text(reply) if isinstance(reply, str) else socket.send_bytes(reply))
    async with asyncio.timeout(GREETING_S):
        await socket.close(1008)


def _has_room(messages: list[FromClient]) -> bool:
    if not messages:
        return True
    first, last = messages[0], messages[-1]
    return isinstance(first, Features) and isinstance(last, Features) and last.heard_s - first.heard_s < _ROUND_S


def _overdue(conversation: Conversation, open_s: float, idle_s: float) -> ProtocolError | None:
    if conversation.state is State.GREETING and open_s > GREETING_S:
        return ProtocolError(f"No greeting within {GREETING_S:.0f} s; send hello first.")
    if conversation.state is not State.MONITORING and idle_s > IDLE_S:
        return ProtocolError(f"Nothing was sent for {IDLE_S:.0f} s; connect again.")
    return None
