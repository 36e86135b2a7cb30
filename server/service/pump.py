"""Carrying a conversation over a websocket, within the limits on rate and idle time."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from weakref import WeakValueDictionary

from starlette.websockets import WebSocket, WebSocketDisconnect

from humdinger.server.conversation import Conversation
from humdinger.shared import protocol
from humdinger.shared.errors import HumdingerError, ProtocolError
from humdinger.shared.messages import FromClient, FromServer

GREETING_S = 10.0
IDLE_S = 120.0
MESSAGES_PER_S = 2000

_TICK_S = 1.0
_INBOX_MESSAGES = 32  # When it is full the socket is not read, which holds the sender back.
_JOBS_PER_CLIENT = 2

Decode = Callable[[bytes | str], Iterable[FromClient]]
Encode = Callable[[FromServer], bytes | str]

_turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


def turn_of(client_id: str) -> asyncio.Semaphore:
    """However many connections a client opens, it cannot take all the threads."""
    return _turns.setdefault(client_id, asyncio.Semaphore(_JOBS_PER_CLIENT))


async def pump(socket: WebSocket, conversation: Conversation, decode: Decode, encode: Encode) -> None:
    """Run until either side ends it.

    Whatever arrives during one round of work is handled together in the next, and no round starts until the last
    one's replies are sent. So a slow server ranks less often, a slow client is sent less, and nothing queues up.
    """
    inbox: asyncio.Queue[bytes | str | ProtocolError | None] = asyncio.Queue(_INBOX_MESSAGES)
    reader = asyncio.create_task(_read(socket, inbox))
    try:
        with suppress(WebSocketDisconnect, TimeoutError, RuntimeError):  # The client left, or stopped reading.
            await _converse(socket, conversation, inbox, decode, encode)
    finally:
        reader.cancel()
        with suppress(HumdingerError):
            await asyncio.to_thread(conversation.close)


async def _converse(
    socket: WebSocket,
    conversation: Conversation,
    inbox: "asyncio.Queue[bytes | str | ProtocolError | None]",
    decode: Decode,
    encode: Encode,
) -> None:
    def work(frames: list[bytes | str | ProtocolError]) -> list[bytes | str]:
        messages: list[FromClient] = []
        try:
            for frame in frames:
                if isinstance(frame, ProtocolError):
                    raise frame
                messages += decode(frame)
            replies = conversation.handle(messages)
        except ProtocolError as error:
            replies = conversation.handle(messages) + ([] if conversation.over else [protocol.as_reply(error)])
            conversation.over = True
        return list(map(encode, replies))

    began_s = heard_s = time.monotonic()
    while not conversation.over:
        frames = []
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK_S):
                frames.append(await inbox.get())
                heard_s = time.monotonic()
        frames += [inbox.get_nowait() for _ in range(inbox.qsize())]
        if None in frames:
            return
        if not conversation.client_id and time.monotonic() - began_s > GREETING_S:
            frames.append(ProtocolError(f"No greeting within {GREETING_S:.0f} s; send hello first."))
        elif not conversation.is_monitoring and time.monotonic() - heard_s > IDLE_S:
            frames.append(ProtocolError(f"Nothing was sent for {IDLE_S:.0f} s; connect again."))
        async with turn_of(conversation.client_id or ""):
            replies = await asyncio.to_thread(work, [frame for frame in frames if frame is not None])
        async with asyncio.timeout(IDLE_S):
            for reply in replies:
                await (socket.send_text(reply) if isinstance(reply, str) else socket.send_bytes(reply))
    await socket.close(1008)


async def _read(socket: WebSocket, inbox: "asyncio.Queue[bytes | str | ProtocolError | None]") -> None:
    second, count = 0, 0
    while (event := await socket.receive())["type"] == "websocket.receive":
        now = int(time.monotonic())
        second, count = now, count + 1 if now == second else 1
        if count > MESSAGES_PER_S:
            await inbox.put(ProtocolError(f"More than {MESSAGES_PER_S} messages a second; send fewer, larger ones."))
            return
        await inbox.put(event.get("text") or event.get("bytes") or b"")
    await inbox.put(None)
