"""The page's routes."""

from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket

from humdinger.server.service import api
from humdinger.server.service.pump import pump, turn_of
from humdinger.server.session.conversation import Conversation
from humdinger.server.session.state import AppState
from humdinger.server.web import media, session
from humdinger.server.web.comparison import melody_under
from humdinger.server.web.hearing import TAKE_BYTES, SoundCodec, query_recording, teach_take
from humdinger.shared.features.pitch import PITCH
from humdinger.shared.messages import Name, StartQuery, StartTake, Text

_LARGEST_RECORDING_BYTES = 100_000_000
_UPLOAD_S = 300.0


class _Hum(msgspec.Struct):
    take: Annotated[bytes, msgspec.Meta(max_length=TAKE_BYTES)]
    track: Text | None = None
    title: Name | None = None

    def __post_init__(self) -> None:
        if len(self.take) % PITCH.itemsize:
            raise ValueError("take must be as a final ranking gave it")


_hums = msgspec.json.Decoder(_Hum)


async def _listen(socket: WebSocket) -> None:
    await socket.accept()
    codec = SoundCodec(api.token_of(socket))
    await pump(socket, Conversation(api.keeper_of(socket), api.address_of(socket)), codec.decode, codec.encode)


async def _query(request: Request) -> Response:
    client_id = await api.authorise(request)
    start = api.read_parameters(request, StartQuery)
    async with turn_of(f"{client_id} uploads"):  # Recordings wait in memory, never on disk.
        recording = await api.read_bytes(request, _LARGEST_RECORDING_BYTES, _UPLOAD_S)
        return await api.respond(client_id, query_recording, api.keeper_of(request), start, recording)


async def _teach(request: Request) -> Response:
    client_id = await api.authorise(request)
    hum = await api.read_body(request, _hums)
    return await api.respond(client_id, teach_take, api.keeper_of(request), StartTake(hum.track, hum.title), hum.take)


async def _melody(request: Request) -> Response:
    client_id = await api.authorise(request)
    return await api.respond(client_id, _notes, api.keeper_of(request), await api.read_body(request, _hums))


def _notes(state: AppState, hum: _Hum) -> dict[str, object]:
    snapshot = state.snapshot
    return {
        "notes": melody_under(snapshot.melody, snapshot.resolve(hum.track or "").id, np.frombuffer(hum.take, PITCH))
    }


_files = GZipMiddleware(StaticFiles(directory=Path(__file__).with_name("static"), html=True))

ROUTES = [
    Route("/session", session.session, methods=["GET", "POST"]),
    Route("/api/invite", session.invite, methods=["POST"]),
    WebSocketRoute("/api/listen", _listen),
    Route("/api/query", _query, methods=["POST"]),
    Route("/api/teach", _teach, methods=["POST"]),
    Route("/api/melody", _melody, methods=["POST"]),
    Route("/api/tracks/{track_id}/audio", media.audio),
    Route("/api/tracks/{track_id}/cover", media.cover),
    Route("/api/playlist.m3u8", media.playlist),
    Route("/", _files),
    Route("/{name}.{suffix}", _files),
]
