"""The routes that take sound or a hum: live and uploaded queries, teaching, and the melody under a hum."""

from typing import Annotated

import msgspec
import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.websockets import WebSocket

from humdinger.server.api import http
from humdinger.server.api.audio_query import TAKE_BYTES, ListenCodec, query_recording, teach_take
from humdinger.server.api.comparison import melody_under
from humdinger.server.api.websocket import job_slots, serve_websocket
from humdinger.server.search.melody import SEARCH as MELODY_SEARCH
from humdinger.server.session.conversation import Conversation
from humdinger.server.session.state import AppState
from humdinger.shared.features.pitch import PITCH
from humdinger.shared.messages import Name, StartQuery, StartTake, Text

_LARGEST_RECORDING_BYTES = 100_000_000
_UPLOAD_S = 300.0


class _TakeForm(msgspec.Struct):
    take: Annotated[bytes, msgspec.Meta(max_length=TAKE_BYTES)]
    track: Text | None = None
    title: Name | None = None

    def __post_init__(self) -> None:
        if len(self.take) % PITCH.itemsize:
            raise ValueError("take must be as a final ranking gave it")


_take_forms = msgspec.json.Decoder(_TakeForm)


async def listen(socket: WebSocket) -> None:
    await socket.accept()
    codec = ListenCodec(http.token_of(socket))
    await serve_websocket(
        socket, Conversation(http.state_of(socket), http.address_of(socket)), codec.decode, codec.encode
    )


async def query(request: Request) -> Response:
    client_id = await http.authorise(request)
    start = http.read_parameters(request, StartQuery)
    async with job_slots(f"{client_id} uploads"):  # Recordings wait in memory, never on disk.
        recording = await http.read_bytes(request, _LARGEST_RECORDING_BYTES, _UPLOAD_S)
        return await http.respond(client_id, query_recording, http.state_of(request), start, recording)


async def teach(request: Request) -> Response:
    client_id = await http.authorise(request)
    hum = await http.read_body(request, _take_forms)
    return await http.respond(client_id, teach_take, http.state_of(request), StartTake(hum.track, hum.title), hum.take)


async def melody(request: Request) -> Response:
    client_id = await http.authorise(request)
    return await http.respond(client_id, _notes, http.state_of(request), await http.read_body(request, _take_forms))


def _notes(state: AppState, hum: _TakeForm) -> dict[str, object]:
    snapshot = state.snapshot
    return {
        "notes": melody_under(
            snapshot.index(MELODY_SEARCH), snapshot.resolve(hum.track or "").id, np.frombuffer(hum.take, PITCH)
        )
    }
