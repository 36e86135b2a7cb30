"""The routes that carry requests, queries and taught hums to the session layer."""

from typing import Annotated

import msgspec
import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.websockets import WebSocket

from humdinger.server.api.audio_query import TAKE_BYTES, ListenCodec, query_recording, teach_take
from humdinger.server.api.authentication import authenticate, token_of
from humdinger.server.api.http import address_of, json_response, read_body, read_bytes, read_parameters, state_of
from humdinger.server.api.jobs import job_slots, run_job
from humdinger.server.api.websocket import Decode, Encode, serve_websocket
from humdinger.server.search.melody import SEARCH as MELODY_SEARCH
from humdinger.server.search.melody.comparison import melody_under
from humdinger.server.session.handlers import new_conversation
from humdinger.server.session.requests import answer
from humdinger.shared import messages, protocol
from humdinger.shared.features.pitch import PITCH

_LARGEST_RECORDING_BYTES = 100_000_000
_UPLOAD_S = 300.0


class _TakeForm(msgspec.Struct):
    take: Annotated[bytes, msgspec.Meta(max_length=TAKE_BYTES)]
    track: messages.Text | None = None
    title: messages.Name | None = None

    def __post_init__(self) -> None:
        if len(self.take) % PITCH.itemsize:
            raise ValueError("take must be as a final ranking gave it")


_requests: msgspec.json.Decoder[messages.Request] = msgspec.json.Decoder(messages.Request)
_take_forms = msgspec.json.Decoder(_TakeForm)


async def agent(socket: WebSocket) -> None:
    """The agents' websocket, which speaks the protocol of docs/protocol.md."""
    await _converse(socket, lambda frame: [protocol.decode_from_client(frame)], protocol.encode)


async def listen(socket: WebSocket) -> None:
    """The websocket `/api/listen`: one live query from a client that sends audio."""
    codec = ListenCodec(token_of(socket))
    await _converse(socket, codec.decode, codec.encode)


async def ask(request: Request) -> Response:
    """`POST /api`: answer one of the protocol's requests."""
    client_id, state = await authenticate(request), state_of(request)
    message = await read_body(request, _requests)
    return json_response(await run_job(request, client_id, lambda: answer(state, message)))


async def query(request: Request) -> Response:
    """`POST /api/query`: the final ranking for an uploaded audio file."""
    client_id, state = await authenticate(request), state_of(request)
    start = read_parameters(request, messages.StartQuery)
    async with job_slots(client_id, "uploads"):  # Recordings wait in memory, never on disk.
        recording = await read_bytes(request, _LARGEST_RECORDING_BYTES, _UPLOAD_S)
        return json_response(await run_job(request, client_id, lambda: query_recording(state, start, recording)))


async def teach(request: Request) -> Response:
    """`POST /api/teach`: store a hum as an example of a track or of a new tune."""
    client_id, state = await authenticate(request), state_of(request)
    form = await read_body(request, _take_forms)
    start = messages.StartTake(form.track, form.title)
    return json_response(await run_job(request, client_id, lambda: teach_take(state, start, form.take)))


async def melody(request: Request) -> Response:
    """`POST /api/melody`: a track's notes, aligned with a hum."""
    client_id, snapshot = await authenticate(request), state_of(request).snapshot
    form = await read_body(request, _take_forms)

    def notes() -> object:
        track = snapshot.resolve(form.track or "")
        return melody_under(snapshot.index(MELODY_SEARCH), track.id, np.frombuffer(form.take, PITCH))

    return json_response({"notes": await run_job(request, client_id, notes)})


async def _converse(socket: WebSocket, decode: Decode, encode: Encode) -> None:
    await socket.accept()
    await serve_websocket(socket, new_conversation(state_of(socket), address_of(socket)), decode, encode)
