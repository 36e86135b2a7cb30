"""The routes that tell what each room is playing: once, or as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from humdinger.server.api.authentication import REVOCATION_POLL_S, authenticate, is_paired
from humdinger.server.api.http import NO_STORE, json_response, state_of
from humdinger.shared.messages import Plays

_KEEP_ALIVE_S = 15.0


async def now_playing(request: Request) -> Response:
    """`GET /api/now-playing`: the play under way in each room."""
    await authenticate(request)
    return json_response(_plays(request))


async def events(request: Request) -> Response:
    """`GET /api/events`: that reply at once and at each change, until the client is revoked."""
    changes = _changes(request, await authenticate(request))
    return StreamingResponse(changes, headers=NO_STORE | {"X-Accel-Buffering": "no"}, media_type="text/event-stream")


def _plays(request: Request) -> Plays:
    return Plays(list(state_of(request).history.now_playing.values()))


async def _changes(request: Request, client_id: str) -> AsyncIterator[bytes]:
    sent, sent_s = None, 0.0
    while not state_of(request).stop.is_set() and await is_paired(request, client_id):
        playing = _plays(request)
        summary = [(play.agent, play.started_at) for play in playing.plays]
        if summary != sent or time.monotonic() - sent_s > _KEEP_ALIVE_S:
            yield b"data: " + msgspec.json.encode(playing) + b"\n\n" if summary != sent else b":\n\n"
            sent, sent_s = summary, time.monotonic()
        await asyncio.sleep(REVOCATION_POLL_S)
